"""Why a model broke: a feed that died, inputs that moved, or a relation that changed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from ifonly.text import number, percent
from ifonly.validation.inference import LeastSquares

FEWEST_ROWS = 8
MOST_ROWS = 20_000  # on each side of a break
MOST_NAMED = 2
_FACTORS = (10, 60, 100, 1000, 3600, 10**6, 1.609, 2.205, 3.281, 3.6, 14.5, 25.4)
_UNITS = [(factor, 0.0, f"multiplied by {factor:,}") for factor in _FACTORS]
_UNITS += [(1 / factor, 0.0, f"divided by {factor:,}") for factor in _FACTORS]
_UNITS += [
    (1.8, 32.0, "turned from °C into °F"),
    (1 / 1.8, -32 / 1.8, "turned from °F into °C"),
    (1.0, 273.15, "turned from °C into kelvin"),
    (1.0, -273.15, "turned from kelvin into °C"),
]


@dataclass(frozen=True)
class Reason:
    """What happened to `column` at a break. `summary` is a clause, and `evidence` a longer one."""

    kind: Literal["missing", "frozen", "unit", "moved", "relation"]
    column: str
    summary: str
    evidence: str

    @property
    def is_feed(self) -> bool:
        """Whether the data broke, and not the model."""
        return self.kind in ("missing", "frozen", "unit")


@dataclass(frozen=True)
class Readings:
    """Columns of numbers, with each row's tick and series. A series' rows are in time order."""

    columns: Mapping[str, np.ndarray]
    ticks: np.ndarray
    units: np.ndarray

    def sides(self, start: int, tick: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows before and after `tick`, by series, and as near to it as will fit."""
        sides = []
        for low, high, sign in ((start, tick, -1), (tick, stop, 1)):
            rows = np.flatnonzero((self.ticks >= low) & (self.ticks < high))
            if len(rows) > MOST_ROWS:
                away = sign * (self.ticks[rows] - tick)
                reach = np.quantile(away[:: len(rows) // MOST_ROWS], MOST_ROWS / len(rows))
                rows = rows[away <= max(reach, FEWEST_ROWS)]
            sides.append(rows[np.argsort(self.units[rows], kind="stable")])
        return sides[0], sides[1]


@dataclass(frozen=True)
class Circumstances:
    """The `feeds` as they were recorded, and the `features` that each prediction was made from.

    `actual` and `errors`, which are NaN where it was not tested, go with the features. `sources`
    names the feed behind each feature that has another name. `outputs` are the feeds that hold
    predictions. `has_slopes` is false for classes, which move by no amount.
    """

    target: str
    feeds: Readings
    features: Readings
    actual: np.ndarray
    errors: np.ndarray
    sources: Mapping[str, str] = field(default_factory=dict)
    outputs: tuple[str, ...] = ()
    has_slopes: bool = True


def find_reasons(seen: Circumstances, start: int, tick: int, stop: int) -> list[Reason]:
    """For a break at `tick`, between those at `start` and `stop`. A dead feed explains the rest."""
    before, after = seen.feeds.sides(start, tick, stop)
    if min(len(before), len(after)) < FEWEST_ROWS:
        return []
    units = seen.feeds.units
    faults = (
        _feed_fault(name, values[before], values[after], units[before], units[after])
        for name, values in seen.feeds.columns.items()
    )
    if dead := [fault for fault in faults if fault]:
        # Predictions go wrong along with the input that they are made from.
        return ([fault for fault in dead if fault.column not in seen.outputs] or dead)[:4]
    before, after = seen.features.sides(start, tick, stop)
    if min(len(before), len(after)) < FEWEST_ROWS or not seen.features.columns:
        return []
    rows = np.r_[before, after]
    table = pd.DataFrame({name: part[rows] for name, part in seen.features.columns.items()})
    table = table.where(np.isfinite(table))
    is_after, series = np.arange(len(rows)) >= len(before), seen.features.units[rows]
    usual = table[~is_after].groupby(series[~is_after]).mean().reindex(series).set_axis(table.index)
    offsets = (table - usual).fillna(0)
    moved = _moved(seen, table, offsets, rows, is_after)
    steady = [name for name in table if seen.sources.get(name, name) not in moved]
    changed = _relations(seen, offsets, steady, rows, is_after) if seen.has_slopes else []
    # The target's own past moves whenever anything else does.
    changed = [one for one in changed if not (moved and one.column == seen.target)]
    return (changed or list(moved.values()))[:MOST_NAMED]


def _feed_fault(
    name: str, before: np.ndarray, after: np.ndarray, *units: np.ndarray
) -> Reason | None:
    gaps = [np.mean(~np.isfinite(side)) for side in (before, after)]
    if gaps[1] > max(gaps[0] + 0.25, 2 * gaps[0]):
        was, now = map(percent, gaps)
        evidence = f"{name} is missing in {now} of rows, against {was} before."
        return Reason("missing", name, f"{name} went missing", evidence)
    moves = [
        np.abs(np.diff(side))[np.diff(own) == 0]
        for side, own in zip((before, after), units, strict=True)
    ]
    moves = [side[np.isfinite(side)] for side in moves]
    if min(map(len, moves)) < FEWEST_ROWS - 1:
        return None
    before, after = before[np.isfinite(before)], after[np.isfinite(after)]
    still = [np.mean(side == 0) for side in moves]
    longest = [np.diff(np.flatnonzero(np.r_[1, side, 1])).max() for side in moves]
    if still[1] > still[0] + 0.25 * (1 - still[0]) and longest[1] >= max(2 * longest[0], 6):
        values, counts = np.unique(after, return_counts=True)
        stuck = f" at {number(values[counts.argmax()])}" if counts.max() > len(after) / 2 else ""
        evidence = (
            f"{name} is frozen{stuck}: it repeats its last value in {percent(still[1])} of rows, "
            f"against {percent(still[0])} before."
        )
        return Reason("frozen", name, f"{name} froze", evidence)
    paces = [np.minimum(side, np.quantile(side, 0.8)).mean() for side in moves]
    if min(paces) > 0 and (how := _conversion(before, after, paces[1] / paces[0])):
        evidence = (
            f"{name} seems to be in another unit: it reads as if {how}, typically "
            f"{number(np.median(after))} against {number(np.median(before))} before."
        )
        return Reason("unit", name, f"{name} changed its unit", evidence)
    return None


def _conversion(before: np.ndarray, after: np.ndarray, faster: float) -> str | None:
    """The change of unit that explains both the new level and how much `faster` it now moves."""
    (low, centre, high), middle = np.quantile(before, [0.05, 0.5, 0.95]), np.median(after)
    if not (spread := (high - low) / 3.3):
        return None

    def misfit(factor: float, offset: float) -> float:
        level = ((middle - offset) / factor - centre) / spread
        return float((level / 1.2) ** 2 + (np.log(faster / factor) / 0.2) ** 2)

    # Around zero, a small factor cannot be told from a signal that merely swings more.
    told = [unit for unit in _UNITS if abs(centre) > 2 * spread or not 0.11 < unit[0] < 9]
    factor, offset, text = min(told, key=lambda unit: misfit(*unit[:2]))
    shifted = (np.log(faster) / 0.2) ** 2 if factor != 1 else np.inf
    fits = misfit(factor, offset)
    return text if fits < min(9, shifted) and misfit(1, 0) > fits + 16 else None


def _moved(
    seen: Circumstances,
    table: pd.DataFrame,
    offsets: pd.DataFrame,
    rows: np.ndarray,
    is_after: np.ndarray,
) -> dict[str, Reason]:
    """Inputs that left their range, where the errors did not grow as much within it."""
    found, sizes = {}, np.abs(seen.errors[rows])
    tested = np.isfinite(sizes)
    if not (tested & is_after).any() or not (tested & ~is_after).any():
        return {}
    low, high = np.quantile(offsets[~is_after], [0.01, 0.99], axis=0)
    outside = (offsets < low) | (offsets > high)
    usual, now = sizes[tested & ~is_after].mean(), sizes[tested & is_after].mean()
    early, late = np.array_split(np.argsort(seen.features.ticks[rows[~is_after]]), 2)
    for name, share in outside[is_after].mean().sort_values(ascending=False).items():
        source, values = seen.sources.get(name, name), offsets[name].to_numpy()
        if share < 0.25 or source == seen.target or source in found:
            continue
        inside = sizes[tested & is_after & ~outside[name].to_numpy()]
        if len(inside) >= FEWEST_ROWS and inside.mean() - usual > 0.6 * (now - usual):
            continue
        # A counter or a trend always leaves its range, and did so before without harm.
        past = values[~is_after]
        if np.mean((past[late] < past[early].min()) | (past[late] > past[early].max())) > 0.5:
            continue
        first, last = np.nanquantile(table[name][~is_after], [0.01, 0.99])
        evidence = (
            f"{source} has moved: {percent(share)} of its values lie outside the earlier range of "
            f"{number(first)} to {number(last)}, and it is typically "
            f"{number(table[name][is_after].median())}."
        )
        found[source] = Reason("moved", source, f"{source} left its usual range", evidence)
    return found


def _relations(
    seen: Circumstances,
    offsets: pd.DataFrame,
    names: list[str],
    rows: np.ndarray,
    is_after: np.ndarray,
) -> list[Reason]:
    """The features, among `names`, that the misses since the break follow and earlier ones not."""
    features, actual, misses = offsets.to_numpy(), seen.actual[rows], -seen.errors[rows]
    series = seen.features.units[rows]
    known = ~is_after & np.isfinite(actual)
    if not names or known.sum() < features.shape[1] + FEWEST_ROWS:
        return []
    actual = actual - pd.Series(np.where(known, actual, np.nan)).groupby(series).transform("mean")
    actual = actual.to_numpy()
    slopes = LeastSquares(features[known], actual[known]).coefficients
    tested = np.isfinite(misses)
    if (tested & known).sum() < features.shape[1] + FEWEST_ROWS or seen.sources:
        misses, tested = actual, np.isfinite(actual)  # a model that is refitted hides the change
    earlier = LeastSquares(features[tested & known], misses[tested & known]).coefficients
    if (later := tested & is_after).sum() < FEWEST_ROWS:
        return []
    left = misses[later] - features[later] @ earlier
    raw = offsets[names].to_numpy()[later]
    raw, left = raw - raw.mean(axis=0), left - left.mean()
    free, goal, picked = raw, left, list[int]()
    while len(picked) < MOST_NAMED:
        squares = (free**2).sum(axis=0)
        usable = squares > 1e-9 * (raw**2).sum(axis=0)
        shares = usable * (left @ free) ** 2 / np.maximum(squares * (left @ left), 1e-300)
        best, share = int(shares.argmax()), min(shares.max(), 1 - 1e-9)
        if share < 0.1:
            break
        taken = free[:, best] / np.sqrt(squares[best])
        left = left - taken * (taken @ left)
        # Two series that both move slowly agree by chance.
        memory = np.clip(_memory(left) * _memory(taken), 0, 0.99)
        independent = (len(left) - 2) * (1 - memory) / (1 + memory)
        if independent * share / (1 - share) < 11 + 2 * np.log(len(names)):
            break
        picked.append(best)
        free = free - np.outer(taken, taken @ free)
    changes = np.linalg.lstsq(raw[:, picked], goal)[0] if picked else []
    reasons: dict[str, Reason] = {}
    for place, change in zip(picked, changes, strict=True):
        name = names[place]
        source, was = seen.sources.get(name, name), slopes[offsets.columns.get_loc(name)]
        what = "its own past" if source == seen.target else source
        now, then = number(was + change, change), number(was, change)
        evidence = f"one more unit of {name} moves {seen.target} by {now}, against {then} before."
        summary = f"{seen.target} follows {what} differently"
        reasons.setdefault(source, Reason("relation", source, summary, evidence))
    return list(reasons.values())


def _memory(values: np.ndarray) -> float:
    return float(values[1:] @ values[:-1] / max(values @ values, 1e-300))
