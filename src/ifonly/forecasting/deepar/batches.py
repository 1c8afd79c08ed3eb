"""Series as dense arrays: those of similar length share a batch, lined up at their last step."""

from dataclasses import dataclass, fields

import numpy as np

from ifonly.forecasting.deepar.distributions import distribution_of
from ifonly.forecasting.deepar.schema import Schema, encode
from ifonly.forecasting.inputs.dataset import History
from ifonly.forecasting.responses.rivals import Rivalry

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
    rivals: np.ndarray  # (series, steps, controls), as `Rivalry` gives them
    times: np.ndarray  # (series, steps) on the wall clock, in steps
    clock: np.ndarray  # (series,): the number of the last step

    def __getitem__(self, series: slice | np.ndarray) -> "SeriesBatch":
        return SeriesBatch(*(getattr(self, field.name)[series] for field in fields(self)))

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
    rivals = np.zeros(controls.shape, np.float32)
    if schema.groups:
        rivals[:] = Rivalry(history, schema.controls, schema.groups).past()
    lengths, last = history.lengths, history.last
    clock = np.floor(schema.clock.ticks(last) / schema.clock.step + 0.37).astype(int)  # no ties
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
            own = rows, present, y, scale, c / sizes[:, None], sizes, known, static[rows]
            times = schema.clock.phases(last[rows], np.arange(1 - width, 1))
            others = _spread(rivals[source], cells, width, 0)
            batches.append(SeriesBatch(*own, others, times, clock[rows]))
    return batches


def some_series(batches: list[SeriesBatch], cells: int) -> list[SeriesBatch]:
    """A random sample with about so many steps in all, or the same list if that is all it has."""
    sizes = np.concatenate([[batch.target.shape[1]] * len(batch.rows) for batch in batches])
    if sizes.sum() <= cells:
        return batches
    order = np.random.default_rng(0).permutation(len(sizes))
    chosen = np.isin(np.arange(len(sizes)), order[: 1 + (sizes[order].cumsum() < cells).sum()])
    ends = np.cumsum([len(batch.rows) for batch in batches])[:-1]
    parts = [batch[kept] for batch, kept in zip(batches, np.split(chosen, ends), strict=True)]
    alike = [[p for p in parts if p.target.shape[1] == size] for size in np.unique(sizes[chosen])]
    names = [field.name for field in fields(SeriesBatch)]
    return [
        SeriesBatch(*(np.concatenate([getattr(part, name) for part in same]) for name in names))
        for same in alike
    ]


def _spread(values: np.ndarray, cells: tuple, width: int, blank: float) -> np.ndarray:
    dense = np.full((cells[0][-1] + 1, width, *values.shape[1:]), blank, values.dtype)
    dense[cells] = values
    return dense
