"""An estimator's predictions of rows that it was not fitted on, beside its naive rivals."""

import numpy as np
import pandas as pd

from ifonly.backtesting.naive import naive_forecasts
from ifonly.data.seasons import seasons
from ifonly.validation.checks import step_name
from ifonly.validation.estimators.design import Design
from ifonly.validation.estimators.folds import Fold, tested_rows
from ifonly.validation.inference import Uncertainty


class OutOfSample:
    """Arrays have an entry for each of `rows`, the design's rows that some fold tested."""

    def __init__(
        self, design: Design, folds: list[Fold], predicted: np.ndarray, season: int | None
    ) -> None:
        self.design, self.folds, self.predicted = design, folds, predicted
        self.rows = rows = tested_rows(folds)
        self.actual, self.ticks = design.actual[rows], design.ticks[rows]
        self.times = design.times[rows]
        self.fold_numbers = np.searchsorted([test.start for _, test in folds], rows, "right")
        series = design.series
        periods = [season] if season else seasons(series.panel, series.target[series.recorded])
        naive = naive_forecasts(
            series,
            series.target,
            design.rows[rows],
            design.horizon,
            periods,
            step_name(series.panel.clock, series.panel.time),
        )
        self.rivals = {name: _rmse(values - self.actual) for name, values in naive.items()}
        self.baseline = min(self.rivals, key=self.rivals.__getitem__)
        self.naive = naive[self.baseline]
        self.errors, self.naive_errors = predicted - self.actual, self.naive - self.actual
        self.loss, self.naive_loss = self.errors**2, self.naive_errors**2

    def bias(self) -> float:
        """The mean error, or 0 if chance explains it."""
        spread = Uncertainty.of_sums(self.errors[:, None], self.ticks, self.design.horizon)
        return float(self.errors.mean()) if abs(self.errors.sum()) > spread.margins[0] else 0.0

    def accuracy(self) -> dict[str, float]:
        """The usual scores."""
        misses, scale = np.abs(self.errors), self._training_steps()
        varies = np.ptp(self.actual) > 0
        both_vary = varies and np.ptp(self.predicted) > 0
        return {
            "MAE": misses.mean(),
            "RMSE": _rmse(self.errors),
            "MASE": np.mean(misses[scale > 0] / scale[scale > 0]) if (scale > 0).any() else np.nan,
            "R2": 1 - self.loss.mean() / self.actual.var() if varies else np.nan,
            "correlation": np.corrcoef(self.actual, self.predicted)[0, 1] if both_vary else np.nan,
        }

    def _training_steps(self) -> np.ndarray:
        """For each tested row, the mean step of its own series in the fold's training rows."""
        series, rows = self.design.series, self.design.rows
        units = series.units[rows]
        steps = np.abs(self.design.actual - series.last_known(series.target, rows, 1))
        scales = []
        for train, test in self.folds:
            totals = np.bincount(units[train], steps[train], units.max() + 1)
            counts = np.bincount(units[train], minlength=len(totals))
            scales.append((totals / np.maximum(counts, 1))[units[test]])
        return np.concatenate(scales)

    def predictions(self) -> pd.DataFrame:
        """A row for each prediction."""
        series = self.design.series
        table = pd.DataFrame({"time": self.times, "fold": self.fold_numbers})
        table = table.assign(actual=self.actual, predicted=self.predicted)
        if series.panel.unit is not None:
            table["unit"] = series.panel.ids[series.units[self.design.rows[self.rows]]]
        return table

    def by_fold(self) -> pd.DataFrame:
        """Where each fold trained and tested, and its skill."""
        edges = np.array([(a.start, a.stop - 1, b.start, b.stop - 1) for a, b in self.folds])
        names = ("train_start", "train_end", "test_start", "test_end")
        times = {name: self.design.times[rows] for name, rows in zip(names, edges.T, strict=True)}
        table = pd.DataFrame(times, pd.RangeIndex(1, len(edges) + 1, name="fold"))
        losses = pd.DataFrame({"own": self.loss, "naive": self.naive_loss})
        sums = losses.groupby(self.fold_numbers).sum()
        return table.assign(skill=1 - sums["own"] / sums["naive"])


def _rmse(errors: np.ndarray) -> float:
    return float(np.sqrt(np.mean(errors**2)))
