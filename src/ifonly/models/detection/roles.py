"""What each channel does in normal running: switch, set the regime, or wander."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ifonly.data.overlap import FEWEST_GROUPS
from ifonly.data.regimes import Regimes
from ifonly.data.stretches import robust_scale
from ifonly.models.detection.history import FOLDS, History

_SHORTEST_STAY = 10  # steps, on average, for a value or level to count as held
_MOST_LEVELS, _MOST_SETTINGS = 8, 3
_TELLING = 0.5  # of another channel's variance, explained by a setting's level
_COMMANDING = 0.95  # the same, for a setting that may change at every step
_SLOW_SHARE = 0.4  # of a channel's variance, lying between the fifths of the history
_BLOCKS = 40
_LASTING_STATE = 0.04  # of the rows; a rarer one may be a trip


def find_switches(history: History) -> np.ndarray:
    """Channels that hold a value and then jump, such as on/off states and setpoints."""
    at = history.sample(1)
    rows = history.rows
    moving = (rows[at] != rows[at - 1]).mean(axis=0)
    found = []
    for channel in np.flatnonzero(moving < 1 / _SHORTEST_STAY):
        column = rows[history.kept, channel]
        changes = np.flatnonzero(np.diff(column))
        if not len(changes):
            continue
        jump = np.median(np.abs(column[changes + 1] - column[changes]))
        stays = np.diff(np.r_[-1, changes, len(column) - 1])
        # A coarse sensor holds its value too, but it creeps, or flickers in its last digit.
        if jump > column.std() / 2 and np.quantile(stays, 0.25, method="lower") >= 3:
            found.append(channel)
    return np.array(found, np.int64)


def find_resting(history: History, regimes: Regimes) -> np.ndarray:
    """For each regime, the channels that mostly hold still in it but move in another."""
    at = history.sample(1, 20_000)
    moved = pd.DataFrame(history.rows[at] != history.rows[at - 1])
    moving = moved.groupby(regimes.assign(history.rows[at].T)).mean().reindex(range(len(regimes)))
    return (moving < moving.max() / 2).to_numpy()


def find_settings(history: History, switches: np.ndarray) -> list[int]:
    """The few channels whose separate levels, visited again and again, move other channels."""
    at = history.sample(1, 10_000)
    now, before = history.rows[at].astype(float), history.rows[at - 1]
    levels = {}
    for channel in range(now.shape[1]):
        if len(edges := _edges(now[:, channel])):
            level = np.searchsorted(edges, now[:, channel])
            whole = np.searchsorted(edges, history.rows[history.kept, channel])
            stays = np.mean(level == np.searchsorted(edges, before[:, channel]))
            if channel in switches or np.count_nonzero(np.diff(whole)) >= 2 * len(edges) + 2:
                levels[channel] = level, _TELLING if stays > 1 - 1 / _SHORTEST_STAY else _COMMANDING
    found: list[int] = []
    left, total = now - now.mean(axis=0), now.var(axis=0)
    while levels and len(found) < _MOST_SETTINGS:
        gains, spread = {}, left.var(axis=0)
        varies = spread > 1e-12 * total
        for channel, (level, enough) in levels.items():
            share = _means_by(level, left).var(axis=0) / np.where(varies, spread, np.inf)
            # What sets a regime has sharper levels than what follows it.
            sharpness, share[channel] = round(share[channel], 6), 0
            if share.max() > enough:
                gains[channel] = channel in switches, sharpness, share.sum()
        if not gains:
            break
        found.append(max(gains, key=gains.__getitem__))
        left -= _means_by(levels.pop(found[-1])[0], left)
    return found


def _edges(column: np.ndarray) -> np.ndarray:
    """The values that part a channel's levels, where gaps far wider than its noise do."""
    marks = np.quantile(column, np.linspace(0.005, 0.995, 100), method="nearest")
    gaps = np.flatnonzero(np.diff(marks) > 0.05 * np.ptp(marks))
    gaps = gaps[(gaps > 0) & (gaps < len(marks) - 2)]
    edges = (marks[gaps] + marks[gaps + 1]) / 2
    if not 0 < len(edges) < _MOST_LEVELS:
        return edges[:0]
    within = column - _means_by(np.searchsorted(edges, column), column[:, None])[:, 0]
    return edges[np.diff(marks)[gaps] > 2 * within.std()]


def _means_by(group: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return pd.DataFrame(rows).groupby(group).transform("mean").to_numpy()


def find_wander(rows: np.ndarray, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The channels that wander freely, and how far each other channel goes along with them.

    A channel wanders if the history is too short to show its range. One that follows such a
    channel, as a bearing's temperature follows the air's, is judged against it instead. `rows` are
    centred, and in order. The ties are (wandering, channels).
    """
    rows = rows.clip(*np.quantile(rows, [0.02, 0.98], axis=0))
    unit = pd.factorize(unit)[0]
    place = pd.Series(unit).groupby(unit).cumcount().to_numpy() / np.bincount(unit)[unit]
    # Many units show how far each may stray alone, so only what they share is wander.
    record = unit if unit.max() + 1 < FEWEST_GROUPS else np.zeros_like(unit)
    fifth = record * FOLDS + (place * FOLDS).astype(int)

    def slow_share(some: np.ndarray) -> np.ndarray:
        some = some - _means_by(record, some)
        slow = _means_by(fifth, some).var(axis=0) * FOLDS / (FOLDS - 1)
        return slow / np.maximum(some.var(axis=0), 1e-12)

    blocks = pd.DataFrame(rows).groupby([record, (place * _BLOCKS).astype(int)]).mean()
    changes = blocks.groupby(level=0).diff().dropna().to_numpy()
    share, free = slow_share(rows), list[int]()
    for channel in np.argsort(-share)[: np.count_nonzero(share > _SLOW_SHARE)]:
        tie = _ties(changes, free, [channel])
        if not tie.any() or slow_share(rows[:, [channel]] - rows[:, free] @ tie) > _SLOW_SHARE:
            free.append(channel)
    ties = _ties(changes, free, list(range(rows.shape[1])))
    ties[:, free] = 0
    return np.array(free, np.int64), ties


def _ties(changes: np.ndarray, free: list[int], others: list[int]) -> np.ndarray:
    """Slopes on the `free` channels, from changes between blocks: any two trends look related."""
    ties, left = np.zeros((len(free), len(others))), changes[:, others]
    drivers, each = changes[:, free], np.arange(len(others))
    sizes = np.square(drivers).sum(axis=0)[:, None] + 1e-12
    for _ in range(min(len(free), 3)):
        slopes = drivers.T @ left / sizes
        best = (slopes**2 * sizes).argmax(axis=0)
        slope = slopes[best, each]
        slope *= slope**2 * sizes[best, 0] > _TELLING * np.square(left).sum(axis=0)
        ties[best, each] += slope
        left = left - drivers[:, best] * slope
    return ties


def wild_rows(history: History, stated: Sequence[int]) -> np.ndarray:
    """Rows so far from all others that a first fit is better without them.

    Those at a rare level of a `stated` setting, as in a stop, are a regime instead.
    """
    sample = history.rows[history.sample()]
    centre, scale = np.median(sample, axis=0), robust_scale(sample)
    limits = centre - 6 * scale, centre + 6 * scale
    far = (history.rows < limits[0]) | (history.rows > limits[1])
    switches = find_switches(history)
    in_rare_regime = far[:, list(stated)].any(axis=1)
    far[:, switches] = False
    wild = far[:, far.mean(axis=0) < 0.1].any(axis=1) & ~in_rare_regime
    for switch in switches:  # what goes with one of its lasting states is that state's normal
        states = pd.Series(wild).groupby(history.rows[:, switch])
        is_lasting = states.transform("size") > _LASTING_STATE * len(wild)
        wild = wild & ~(is_lasting & (states.transform("mean") > 0.5)).to_numpy()
    return wild if wild.mean() < 0.2 else np.zeros_like(wild)
