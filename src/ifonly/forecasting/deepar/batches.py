"""Series as dense arrays: those of similar length share a batch, lined up at their last step."""

from dataclasses import dataclass

import numpy as np

from ifonly.forecasting.deepar.distributions import distribution_of
from ifonly.forecasting.deepar.schema import Schema, encode
from ifonly.forecasting.inputs.dataset import History

_CELLS = 40_000  # per batch, which bounds the memory of every pass


@dataclass(frozen=True)
class SeriesBatch:
    """Some series, padded in front with missing steps."""

    rows: np.ndarray  # (series,) positions among all the ids
    present: np.ndarray  # (series, steps): false on the padding
    target: np.ndarray  # (series, steps): NaN where it cannot be learned from
    scale: np.ndarray  # (series, 1) of the target
    controls: np.ndarray  # (series, steps, controls) in sizes, NaN where missing
    sizes: np.ndarray  # (series, controls)
    known: np.ndarray  # (series, steps, known): calendar and covariates
    static: np.ndarray  # (series, static)

    @property
    def seen(self) -> np.ndarray:
        return ~np.isnan(self.target)

    @property
    def scored(self) -> np.ndarray:
        """Steps that can be predicted: the first value of a series has nothing before it."""
        return self.seen & (self.seen.cumsum(1) > 1)


def make_batches(history: History, schema: Schema) -> list[SeriesBatch]:
    distribution = distribution_of(schema)
    distribution.check(history.target.dropna().to_numpy())
    target, by_series = history.usable_target.to_numpy(), history.table.groupby(history.series)
    filled = by_series[schema.names.covariates].ffill().to_numpy()
    covariates = encode(schema.covariates, filled).astype(np.float32)
    static = encode(schema.static, by_series[schema.names.static].first().to_numpy())
    controls = history.controls.to_numpy()
    lengths, last = history.lengths, history.last
    starts = np.searchsorted(history.series, np.arange(len(lengths) + 1))
    # A series' padding depends on its own length alone, and so then does its forecast.
    widths = np.ceil(16 * 1.2 ** np.ceil(np.log(1 + lengths / 16) / np.log(1.2))).astype(int)
    batches = []
    for width in np.unique(widths):
        alike = np.flatnonzero(widths == width)
        for rows in np.array_split(alike, min(len(alike), 1 + len(alike) * width // _CELLS)):
            source = np.concatenate([np.arange(starts[row], starts[row + 1]) for row in rows])
            cells = np.searchsorted(rows, history.series[source]), -1 - history.ages[source]
            y = _spread(target[source], cells, width, np.nan)
            c = _spread(controls[source], cells, width, np.nan)
            sizes = np.stack([item.sizes(c[..., j]) for j, item in enumerate(schema.controls)], 1)
            waves = schema.calendar(last[rows], np.arange(1 - width, 1))
            known = np.dstack([waves, _spread(covariates[source], cells, width, 0)])
            present = np.arange(width) >= width - lengths[rows, None]
            scale = distribution.scale(y)[:, None]
            batches.append(
                SeriesBatch(rows, present, y, scale, c / sizes[:, None], sizes, known, static[rows])
            )
    return batches


def _spread(values: np.ndarray, cells: tuple, width: int, blank: float) -> np.ndarray:
    dense = np.full((cells[0][-1] + 1, width, *values.shape[1:]), blank, values.dtype)
    dense[cells] = values
    return dense
