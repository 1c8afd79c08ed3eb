"""What the other series of a group do with their controls."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ifonly.forecasting.inputs.controls import Control
from ifonly.forecasting.inputs.dataset import History


def group_sizes(history: History) -> dict[str, int]:
    """The series in each group, by its name."""
    if history.names.group is None:
        return {}
    counts = history.labels(history.names.group).astype(str).value_counts()
    return {str(name): int(count) for name, count in counts.items()}


@dataclass(frozen=True)
class Rivalry:
    """The mean, over a series' rivals, of how far their doses lie from their usual ones.

    A group keeps the size that it was fitted with, so a rival that a later history leaves out
    counts as doing what it usually does.
    """

    history: History
    controls: list[Control]
    sizes: dict[str, int]

    def past(self) -> np.ndarray:
        """For each row of the history, as (rows, controls)."""
        history = self.history
        return self._others(history.series, -history.ages, history.controls.to_numpy())

    def planned(self, plan: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Under `plan` (series, steps, controls), whose NaN are as they were, or else as usual."""
        history, (count, _, width) = self.history, plan.shape
        values, known = plan.copy(), history.controls.to_numpy()
        within = (-history.ages >= steps[0]) & (-history.ages <= steps[-1])
        cells = history.series[within], -history.ages[within] - steps[0]
        values[cells] = np.where(np.isnan(plan[cells]), known[within], plan[cells])
        # Series that end at different times meet each other's past.
        series = np.r_[np.arange(count).repeat(len(steps)), history.series[~within]]
        offsets = np.r_[np.tile(steps, count), -history.ages[~within]]
        others = self._others(series, offsets, np.r_[values.reshape(-1, width), known[~within]])
        return others[: count * len(steps)].reshape(plan.shape)

    def _others(self, series: np.ndarray, offsets: np.ndarray, values: np.ndarray) -> np.ndarray:
        history = self.history
        labels = history.labels(history.names.group).astype(str)
        fitted = labels.map(self.sizes).fillna(0).to_numpy(float)
        rivals = np.maximum(np.maximum(fitted, labels.map(labels.value_counts())) - 1, 1)
        past = history.controls
        usual = past.groupby(history.series).mean().to_numpy()
        used = past.abs().where(past != 0).groupby(history.series).mean().to_numpy()
        units = np.array(
            [
                item.sizes(used[:, j, None]) * (item.deviation or np.inf)
                for j, item in enumerate(self.controls)
            ]
        ).T
        extra = np.nan_to_num((values - usual[series]) / units[series])
        keys = [pd.factorize(labels)[0][series], offsets - history.behind[series]]
        totals = pd.DataFrame(extra).groupby(keys).transform("sum").to_numpy()
        return (totals - extra) / np.asarray(rivals)[series, None]
