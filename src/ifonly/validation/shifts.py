"""Lasting steps in the mean of a series, told from the swells that a series has by itself.

Errors come in calm and stormy spells, and a test that takes them as independent sees a break in
every spell. So steps compete with spells: the series is whitened by each of a few ARMA(1, 1)
filters, and the steps and the filter with the best penalised likelihood are kept.
"""

from itertools import pairwise

import numpy as np
from scipy.signal import lfilter

MOST_STEPS = 6
# In twice the log likelihood. benchmarks/audit_quality.py measures the false alarms they give.
STEP_PRICE = 20.0
SPELL_PRICE = 7.0
AMID_SPELLS = 6.0  # more for each step, as a series with spells may have longer ones than it shows
_FILTERS = (  # the AR and MA weights; the first leaves the series as it is
    *((weight, 0.0) for weight in (0.0, 0.35, 0.65, 0.9, 1.0)),
    *((0.8, 0.6), (0.9, 0.78), (0.95, 0.6), (0.95, 0.8), (0.96, 0.89), (0.99, 0.85), (1.0, 0.4)),
)
_SPELLS = np.arange(len(_FILTERS)) > 0
STEADY_RUN, LATEST = 400, 200  # values
_SURE = 1.35  # times the step that would be found half of the time


def find_steps(values: np.ndarray, shortest: int, price: float = STEP_PRICE) -> list[int]:
    """The first position after each step, in order. Steps lie at least `shortest` apart."""
    if len(values) < 4 * shortest or values.std() <= 1e-9 * np.abs(values).max():
        return []
    values = (values - values.mean()) / values.std()
    places = _candidates(values, shortest)
    grams, kept = _grams(values, places), list(range(len(places)))
    best, most, prices = [], -np.inf, price + AMID_SPELLS * _SPELLS
    while True:
        left, costs = _fit(grams, kept)
        chosen = [places[number] for number in kept]
        doubts = _doubts(values, chosen)
        paid = SPELL_PRICE * _SPELLS + prices * doubts.sum()
        if (score := (-len(values) * np.log(left) - paid).max()) >= most:
            best, most = chosen, score
        if not kept:
            return _settled(values, best, shortest)
        without = -len(values) * np.log(left[:, None] + costs) - paid[:, None]
        del kept[int((without + np.outer(prices, doubts)).max(axis=0).argmax())]


def late_rise(values: np.ndarray, shortest: int, limit: float) -> int | None:
    """Where the latest values rose by `limit` standard errors, after a long run without spells.

    Such a run rules spells out, and there are few places to try, so less evidence will do.
    """
    if len(values) < STEADY_RUN or not values.std():
        return None
    values = (values - values.mean()) / values.std()
    late = np.arange(shortest, max(min(LATEST, len(values) // 3), shortest + 1))
    sums, squares = (part[::-1].cumsum()[late - 1] for part in (values, values**2))
    after, before = sums / late, -sums / (len(values) - late)
    usual = np.maximum((len(values) - squares) / (len(values) - late) - before**2, 1e-9)
    doubted = np.maximum(usual, (2 * usual + squares / late - after**2) / 3)
    rises = (after - before) / np.sqrt(doubted * (1 / late + 1 / (len(values) - late)))
    if rises.max() < limit:
        return None
    place = len(values) - int(late[rises.argmax()])
    left = _fit(_grams(values[:place], []), [])[0]
    return place if place * np.log(left[0] / left.min()) < SPELL_PRICE / 2 else None


def best_step(values: np.ndarray, shortest: int) -> int:
    """Where one step fits best, for a change that is already known to have happened."""
    return _split(np.r_[0, values.cumsum()], 0, len(values), min(shortest, len(values) // 2))[1]


def smallest_step(values: np.ndarray, found: list[int], place: int, price: float) -> float:
    """How large a further step at `place` must be for `find_steps` to find it in most series."""
    rest = np.concatenate([part - part.mean() for part in np.split(values, found)])
    if not rest.any():
        return 0.0
    grams = _grams(rest / rest.std(), [place])
    free = grams[:, 1:, 1:] - grams[:, 1:, :1] * grams[:, :1, 1:] / grams[:, :1, :1]
    step, left = free[:, 0, 0], free[:, 1, 1]
    without = np.exp(SPELL_PRICE * _SPELLS / len(rest))
    paid = without * np.exp((price + AMID_SPELLS * _SPELLS) / len(rest))
    needed = (left * paid).min() / without
    return float(_SURE * rest.std() * np.sqrt(((needed - left) / step).max()))


def _split(sums: np.ndarray, start: int, stop: int, shortest: int) -> tuple[float, int]:
    """What the best step between `start` and `stop` takes from the squares, and its place."""
    counts = np.arange(shortest, stop - start - shortest + 1)
    if not len(counts):
        return 0.0, start
    share = counts / (stop - start)
    excess = sums[start + counts] - sums[start] - share * (sums[stop] - sums[start])
    gains = excess**2 / (counts * (1 - share))
    return float(gains.max()), start + int(counts[gains.argmax()])


def _candidates(values: np.ndarray, shortest: int) -> list[int]:
    sums, edges = np.r_[0, values.cumsum()], [0, len(values)]
    splits = {(0, len(values)): _split(sums, 0, len(values), shortest)}
    while len(edges) < MOST_STEPS + 2:
        start, stop = max(splits, key=splits.__getitem__)
        gain, place = splits.pop((start, stop))
        if gain < 1e-9:
            break
        edges.append(place)
        splits |= {side: _split(sums, *side, shortest) for side in ((start, place), (place, stop))}
    return sorted(edges)[1:-1]


def _settled(values: np.ndarray, places: list[int], shortest: int) -> list[int]:
    """Each step at its best place between its neighbours."""
    sums, edges = np.r_[0, values.cumsum()], [0, *places, len(values)]
    for number in range(1, len(edges) - 1):
        edges[number] = _split(sums, edges[number - 1], edges[number + 1], shortest)[1]
    return edges[1:-1]


def _grams(values: np.ndarray, places: list[int]) -> np.ndarray:
    """For each filter, the products of a constant, the steps and the values, all whitened."""
    columns = np.vstack([np.arange(len(values)) >= np.c_[[0, *places]], values])
    whitened = np.stack([lfilter([1, -ar], [1, -ma], columns) for ar, ma in _FILTERS])
    return whitened @ whitened.transpose(0, 2, 1)


def _fit(grams: np.ndarray, kept: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """For each filter, the squares that the `kept` steps leave, and what each of them saves."""
    used = np.array([0, *(number + 1 for number in kept)])
    inverse, moments = np.linalg.inv(grams[:, used[:, None], used]), grams[:, used, -1]
    weights = np.einsum("fij,fj->fi", inverse, moments)
    left = np.maximum(grams[:, -1, -1] - (weights * moments).sum(axis=1), 1e-6)
    return left, (weights**2 / np.einsum("fii->fi", inverse))[:, 1:]


def _doubts(values: np.ndarray, places: list[int]) -> np.ndarray:
    """A step costs more if its shorter side is unusually varied, as a few outliers make it."""
    edges = np.array([0, *places, len(values)])
    counts = np.diff(edges)
    means = np.add.reduceat(values, edges[:-1]) / counts
    variances = np.add.reduceat(values**2, edges[:-1]) / counts - means**2
    shorter = [min(pair, key=counts.__getitem__) for pair in pairwise(range(len(counts)))]
    usual = max(float(variances @ counts) / len(values), 1e-9)
    return np.maximum((2 + variances[shorter] / usual) / 3, 1)
