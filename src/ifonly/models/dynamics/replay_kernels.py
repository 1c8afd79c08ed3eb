"""Runs the channels' equations forward, a step at a time."""

import numpy as np

from ifonly.numerics.compiling import compiled


@compiled
def run(
    rows: np.ndarray,
    surprises: np.ndarray,
    given: np.ndarray,
    order: np.ndarray,
    counts: np.ndarray,
    sources: np.ndarray,
    lags: np.ndarray,
    weights: np.ndarray,
    biases: np.ndarray,
    heights: np.ndarray,
) -> None:
    """Fill in `surprises` where a reading is `given`, and elsewhere the reading in `rows`.

    Before the first row, each channel is taken to have stood at its first reading.
    """
    for step in range(len(rows)):
        for channel in order:
            expected = 0.0
            for unit in range(weights.shape[1]):
                if unit and heights[channel, unit] == 0:
                    break
                total = biases[channel, unit]
                for term in range(counts[channel]):
                    when = max(step - lags[channel, term], 0)
                    total += weights[channel, unit, term] * rows[when, sources[channel, term]]
                expected += heights[channel, unit] * np.tanh(total) if unit else total
            if given[step, channel]:
                surprises[step, channel] = rows[step, channel] - expected
            else:
                rows[step, channel] = min(max(expected + surprises[step, channel], -1e12), 1e12)
