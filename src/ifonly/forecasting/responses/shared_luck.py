"""Luck that series share, read from their surprises. No grouping has to be named.

It counts twice. Series that move together are fewer witnesses of an effect than they seem, and
their paths must move together for a sum to have the right interval.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import convolve1d
from scipy.sparse import csr_array
from scipy.special import ndtri

_WINDOW = 400  # steps from which the factors are found
_MOST_FACTORS, _MOST_LAGS = 30, 12
_MOST_SHARED = 0.97  # of a series' variance
_RING, _STRETCH = 256, 16  # past steps that shape the paths, and future ones drawn together
OWN_DRAWS = _RING
_OWN_STEPS = 3.0  # of imagined luck of its own, added to each series' surprises


@dataclass(frozen=True)
class Factors:
    """The strongest patterns in which some batches of series have been surprised together."""

    loadings: list[np.ndarray]  # by batch, (series, factors)
    slots: list[np.ndarray]  # by batch, (series, steps): each step's place among all the times
    memory: np.ndarray  # (factors, lags): autocorrelations, with lag zero in the middle

    @classmethod
    def find(cls, surprises: list[np.ndarray], clocks: list[np.ndarray]) -> "Factors | None":
        """From batches of surprises (NaN if unknown), and the number of each series' last step."""
        times = [
            last[:, None] + np.arange(1 - part.shape[1], 1)
            for part, last in zip(surprises, clocks, strict=True)
        ]
        distinct = np.unique(np.concatenate([np.unique(part) for part in times]))
        slots = [np.searchsorted(distinct, part) for part in times]
        table = _fullest_window(surprises, slots, len(distinct))
        loadings, scores = _principal_factors(table)
        if not len(scores):
            return None
        lags = min(_MOST_LAGS, table.shape[1] // 4)
        products = [(scores[:, k:] * scores[:, : -k or None]).sum(1) for k in range(lags + 1)]
        memory = np.transpose(products / products[0]) * (1 - np.arange(lags + 1) / (lags + 1))
        ends = np.cumsum([len(part) for part in surprises])[:-1]
        return cls(np.split(loadings, ends), slots, np.c_[memory[:, :0:-1], memory])

    @property
    def crowd(self) -> float:
        """How many series count as one witness of what acts on them as their shared luck does."""
        return 1 + float((np.vstack(self.loadings) ** 2).sum(0).max())

    def every(self, stride: int) -> "Factors":
        """For only some of the batches."""
        return Factors(self.loadings[::stride], self.slots[::stride], self.memory)

    def excess(self, slopes: Iterable[np.ndarray]) -> np.ndarray:
        """What shared luck adds to the covariance of `sum(slopes × surprises)`.

        `slopes` are by batch, as (series, steps, columns). The surprises have unit variance.
        """
        count, span = len(self.memory), 1 + max(part.max() for part in self.slots)
        sums, own = np.zeros(()), np.zeros(())
        for part, loadings, slots in zip(slopes, self.loadings, self.slots, strict=True):
            flat = part.reshape(slots.size, -1)
            targets = (slots[..., None] + span * np.arange(count)).ravel()
            shares = loadings.astype(flat.dtype).repeat(slots.shape[1], 0)
            starts = np.arange(slots.size + 1) * count
            gather = csr_array((shares.ravel(), targets, starts), (slots.size, span * count))
            sums = sums + gather.T @ flat
            weighted = flat * np.linalg.norm(shares, axis=1, keepdims=True)
            own = own + weighted.T @ weighted
        by_factor = zip(sums.reshape(count, span, -1), self.memory, strict=True)
        return (
            sum(part.T @ convolve1d(part, lags, 0, mode="constant") for part, lags in by_factor)
            - own
        )


def discounted(
    curvature: np.ndarray, score: np.ndarray, excess: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """A likelihood with the same peak, and the sandwich's covariance in place of its own."""
    if excess is None:
        return curvature, score
    slack = np.diag(1e-6 * np.diag(curvature) + 1e-9)
    trust = np.linalg.solve(curvature + excess + slack, curvature).T
    kept = trust @ curvature
    return (kept + kept.T) / 2, trust @ score


def shared_normals(
    surprises: np.ndarray,
    clock: np.ndarray,
    own: np.ndarray,
    seed: list[int],
    shape: tuple[int, int],
) -> np.ndarray:
    """Luck (series, paths, steps), as alike between series and steps as their `surprises` were.

    Each path weighs past times at random, and every series takes the same mix of its own surprises
    after those times. So a series needs to know of no other. For each, the steps are independent
    and standard normal, and spread evenly over the paths. `own` is `OWN_DRAWS` normals by series.
    """
    (paths, steps), rng = shape, np.random.default_rng(seed)
    recent = _standardised(surprises[:, -_RING:])
    ring = own * np.sqrt(_OWN_STEPS / _RING)
    places = (clock[:, None] + np.arange(-recent.shape[1], 0)) % _RING
    ring[np.arange(len(ring))[:, None], places] += recent
    windows = ring[:, (np.arange(min(steps, _STRETCH))[:, None] + np.arange(_RING)) % _RING]
    values, vectors = np.linalg.eigh(windows @ windows.swapaxes(1, 2))
    windows = (vectors / np.sqrt(values)[:, None]) @ vectors.swapaxes(1, 2) @ windows
    mixes = rng.standard_normal((-(-steps // _STRETCH), _RING, paths), np.float32)
    drawn = (windows.astype(np.float32)[:, None] @ mixes).reshape(len(ring), -1, paths)[:, :steps]
    strata = ndtri((np.arange(paths) + rng.uniform(1e-4, 1 - 1e-4, (steps, paths))) / paths)
    luck = np.empty(drawn.shape)
    np.put_along_axis(luck, drawn.argsort(-1), strata[None], -1)
    return luck.swapaxes(1, 2)


def _standardised(surprises: np.ndarray) -> np.ndarray:
    """Each row with mean 0 and variance 1 over its known steps, and 0 at the others."""
    known = ~np.isnan(surprises)
    count = np.maximum(known.sum(1, keepdims=True), 1)
    centred = np.nan_to_num(surprises - np.nansum(surprises, 1, keepdims=True) / count)
    return centred / np.sqrt((centred**2).sum(1, keepdims=True) / count + 0.01)


def _fullest_window(surprises: list[np.ndarray], slots: list[np.ndarray], span: int) -> np.ndarray:
    """All the series at the times that most of them cover, as (series, steps)."""
    pairs, width = list(zip(surprises, slots, strict=True)), min(span, _WINDOW)
    counts = np.bincount(np.hstack([slot[~np.isnan(part)] for part, slot in pairs]), minlength=span)
    start = span - width - np.convolve(counts, np.ones(width), "valid")[::-1].argmax()
    tables = []
    for part, slot in pairs:
        table = np.full((len(part), width), np.nan)
        rows, steps = np.nonzero((start <= slot) & (slot < start + width))
        table[rows, slot[rows, steps] - start] = part[rows, steps]
        tables.append(table)
    return np.vstack(tables)


def _principal_factors(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Loadings (series, factors) and scores (factors, steps) of what stands out from chance.

    The first is what all series share alike, which shows far sooner than an unknown pattern.
    """
    known, values = ~np.isnan(table), _standardised(table)
    counts, sums = known.sum(0), values.sum(0)
    pairs, loadings, scores = (counts * (counts - 1.0)).sum(), [], []
    if pairs < 20:
        return np.zeros((len(table), 0)), np.zeros((0, 1))
    common = (sums @ sums - (values**2).sum()) / pairs
    if common > 1.5 * np.sqrt(2 / pairs):
        mean = sums / np.maximum(counts, 1)
        loadings.append(np.full(len(table), np.sqrt(common)))
        scores.append(mean)
        values = (values - mean) * known
    wide = len(values) < values.shape[1]
    powers, vectors = np.linalg.eigh(values @ values.T if wide else values.T @ values)
    edge = 1.1 * (1 + np.sqrt(min(values.shape) / max(values.shape))) ** 2  # Marchenko and Pastur's
    for rank in range(1, min(_MOST_FACTORS, len(powers) - 1)):
        noise = powers[:-rank].mean()
        if powers[-rank] <= edge * noise + 1e-6:
            break
        score = vectors[:, -rank] @ values / np.sqrt(powers[-rank]) if wide else vectors[:, -rank]
        real = np.sqrt((1 - noise / powers[-rank]) / np.maximum(known.sum(1), 1))
        loadings.append(values @ score * real)
        scores.append(score)
    found = np.reshape(loadings, (-1, len(table))).T
    shared = np.maximum((found**2).sum(1, keepdims=True) / _MOST_SHARED, 1)
    return found / np.sqrt(shared), np.array(scores)
