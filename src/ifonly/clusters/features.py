"""The features that a tree may cut on, in corrected physical units."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ifonly.clusters.rule import Condition
from ifonly.clusters.scaler import SensorScaler, blocks
from ifonly.data.windows import Windows
from ifonly.numerics.features import WindowFeatures


class RuleFeatures:
    """Each sensor's window features, and where its trend leads in half a window.

    Wear models weigh level and slope together, which a tree could only imitate by a staircase.
    """

    def __init__(self, windows: Windows, scaler: SensorScaler) -> None:
        length, sensors, (step, unit) = windows.length, scaler.sensors, _step(windows)
        self._scaler, self._basic = scaler, WindowFeatures(length, step, unit)
        basic = self._basic.describe(
            [windows.channels[c] for c in sensors], [windows.physical_units[c] for c in sensors]
        )
        self._means, self._slopes = (
            [column for column, feature in enumerate(basic) if feature.key == key]
            for key in ("mean", "slope")
        )
        ahead = length // 2
        self._reach = ((length - 1) / 2 + ahead) * step  # from the middle of the window
        name = f"trend projected {self._basic.span(ahead)} ahead"
        trends = [replace(basic[column], key="trend", name=name) for column in self._means]
        self.columns = [replace(f, channel=int(sensors[f.channel])) for f in basic + trends]

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Raw windows to (n, features)."""
        table = np.empty((len(values), len(self.columns)))
        for rows in blocks(values):
            basic = self._basic.compute(self._scaler.corrected(values[rows]))
            trends = basic[:, self._means] + basic[:, self._slopes] * self._reach
            table[rows] = np.hstack([basic, trends])
        return table

    def unmet(self, conditions: Iterable[Condition], row: np.ndarray) -> tuple[Condition, ...]:
        """Those that another window does not meet, with that window's values."""
        read = (replace(c, value=float(row[self.columns.index(c.feature)])) for c in conditions)
        return tuple(cut for cut in read if not cut.met)


def _step(windows: Windows) -> tuple[float, str]:
    """How long one step is, and in what."""
    if windows.sample_rate:
        return 1 / windows.sample_rate, "s"
    if windows.times is None or windows.times.shape[1] < 2:
        return 1.0, "step"
    step = np.sort(np.diff(windows.times[0]))[windows.times.shape[1] // 2 - 1]
    if windows.clock and windows.clock.step_name in ("week", "month", "quarter"):
        return 1.0, windows.clock.step_name
    if windows.times.dtype.kind != "M":
        return (1.0, windows.time_name) if step == 1 else (1.0, "step")
    seconds = float(step / np.timedelta64(1, "s"))
    spans = {"day": 86400, "h": 3600, "min": 60}
    unit = next((unit for unit, span in spans.items() if seconds >= span), "s")
    return seconds / spans.get(unit, 1), unit
