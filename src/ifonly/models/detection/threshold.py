"""Sets the threshold on held-out windows, and tests it on windows that did not set it."""

from dataclasses import dataclass

import numpy as np

from ifonly.models.detection.signs import BRIEF, SHIFT, Layout, score_of

_ENOUGH_EVENTS = 10  # separate ones, for a quantile to be read off and not extended to
_WIDEST_TAIL = 0.2
_HEAVY_TAIL = 6.0  # standard deviations
_SURE = 0.95


@dataclass(frozen=True)
class FalseAlarms:
    """What the threshold did on normal windows that neither taught the detector nor set it."""

    asked: float  # the share of windows
    windows: int
    alarms: int
    episodes: int  # runs of alarms; overlapping windows repeat each other
    low: float  # the true share lies between these two, each with 95% confidence
    high: float

    @property
    def measured(self) -> float:
        return self.alarms / self.windows

    @property
    def confirmed(self) -> bool:
        """Whether the test agrees with the rate asked, and rules out three times as many."""
        return self.low <= self.asked and self.high <= 3 * self.asked


def calibrate(
    layout: Layout, sizes: np.ndarray, fold: np.ndarray, ends: np.ndarray, length: int, rate: float
) -> tuple[np.ndarray, np.ndarray, float, FalseAlarms]:
    """Each sign's scale, each family's divisor, the threshold and its test."""
    from scipy.special import gammaincinv

    parts = [np.flatnonzero(fold == number) for number in np.unique(fold)]
    powers = np.array([np.square(np.square(sizes[part], dtype=float)).sum(0) for part in parts])
    counts = np.array([len(part) for part in parts])
    separate = np.diff(ends, prepend=ends[0] - length).clip(max=length).sum() / length

    def scale_from(folds: np.ndarray) -> np.ndarray:
        return layout.scale(powers[folds].sum(axis=0) / max(counts[folds].sum(), 1))

    def strongest(part: int, folds: np.ndarray) -> np.ndarray:
        """(windows, families), scaled by the other folds, as new windows will be."""
        scale = scale_from(folds[folds != part]).astype(sizes.dtype)
        return layout.strongest(sizes[parts[part]] / scale)

    def limits_from(folds: np.ndarray) -> tuple[np.ndarray, float]:
        """A divisor for each family, and the threshold."""
        signs = np.concatenate([strongest(part, folds) for part in folds])
        enough = separate * len(signs) / len(ends)
        tails = np.array([_quantile(family, rate, enough) for family in signs.T])
        # A family with a heavy tail, as from spikes, must not raise the limit of the others.
        divisors = np.maximum(tails / min(tails[SHIFT] or tails[BRIEF] or 1, _HEAVY_TAIL), 1)
        return divisors, _quantile(score_of(signs / divisors), rate, enough)

    every = np.arange(len(parts))
    scores = np.empty(len(ends))
    for number, part in enumerate(parts):
        divisors, threshold = limits_from(every[every != number])
        scores[part] = score_of(strongest(number, every) / divisors) / threshold
    alarms = scores > 1
    episodes = _episodes(ends[alarms], length)
    # Too few alarms to tell how long one lasts: the highest scores tell.
    high = ends[scores >= np.quantile(scores, 1 - _tail(rate, separate))]
    lasting = alarms.sum() / episodes if episodes >= 3 else len(high) / _episodes(high, length)
    lasting = max(lasting, alarms.sum() / max(episodes, 1))
    least = gammaincinv(episodes, 1 - _SURE) * alarms.sum() / episodes if episodes else 0
    most = gammaincinv(episodes + 1, _SURE) * lasting
    shares = float(least / len(ends)), float(min(most / len(ends), 1))
    test = FalseAlarms(rate, len(ends), int(alarms.sum()), episodes, *shares)
    divisors, threshold = limits_from(every)
    return scale_from(every), divisors, threshold, test


def _tail(rate: float, separate: float) -> float:
    """The smallest share of the scores that `separate` windows' worth of rows can show."""
    return max(rate, min(_ENOUGH_EVENTS / separate, _WIDEST_TAIL))


def _quantile(scores: np.ndarray, rate: float, separate: float) -> float:
    """The score that `rate` of windows exceed. Beyond what was seen, the tail is exponential."""
    tail = _tail(rate, separate)
    start = np.quantile(scores, 1 - tail)
    return float(start + (scores[scores >= start] - start).mean() * np.log(tail / rate))


def _episodes(ends: np.ndarray, length: int) -> int:
    return int(np.count_nonzero(np.diff(ends) >= length)) + bool(len(ends))
