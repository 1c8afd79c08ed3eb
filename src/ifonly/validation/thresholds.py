"""The thresholds at which alarms are tried, and the one of them to recommend.

`peaks` are the highest scores before each failure, and `calm` the scores of healthy running.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

from ifonly.numerics.thinning import thinned

MOST_THRESHOLDS = 40  # from the failures' peaks, and as many from the other scores


def worth_trying(peaks: np.ndarray, calm: np.ndarray, given: float | None) -> list[float]:
    """Round numbers between the scores at which something changes, in rising order."""
    calm = np.sort(thinned(calm, 200_000))
    tops = np.geomspace(1, max(len(calm), 1), MOST_THRESHOLDS).astype(int)[: len(calm)]
    marks = peaks
    if len(peaks):
        marks = np.quantile(peaks, np.linspace(0, 1, MOST_THRESHOLDS), method="lower")
    scores = np.unique(np.r_[calm, peaks])
    above = np.searchsorted(scores, np.concatenate([marks, calm[-tops]]))
    limits = {float(scores[-1]), *([] if given is None else [float(given)])}
    above = above[above > 0]
    if len(scores) > 2:
        limits |= {float(f"{even:.2g}") for even in np.linspace(scores[0], scores[-1], 21)[1:-1]}
    return sorted({*limits, *map(round_between, scores[above - 1], scores[above])})


def round_between(low: float, high: float) -> float:
    """The shortest number near the middle that `high` lies above and `low` does not."""
    rounded = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(1, 17))
    return next((limit for limit in rounded if low <= limit < high), float(low))


def safest_threshold(
    table: pd.DataFrame, peaks: np.ndarray, calm: np.ndarray, miss_cost: float
) -> float:
    """Of the thresholds that catch as many as the cheapest, the best for failures yet to come.

    The cheapest lies just under some failure's peak, and the next failure's may be a little lower.
    """
    alike = table[table["caught"] == table["caught"].iloc[table["cost"].argmin()]]
    if len(alike) == 1 or not len(calm) or not alike["caught"].iloc[0]:
        return float(alike["cost"].idxmin())
    blur = 0.03 * abs(np.median(peaks) - np.median(thinned(calm, 10_000))) + 1e-300
    peaks = np.sort(peaks)[-alike["caught"].iloc[0] :][:100]
    risk = expit((alike.index.to_numpy()[:, None] - peaks) / blur).sum(axis=1)
    return float((alike["cost"] + miss_cost * risk).idxmin())
