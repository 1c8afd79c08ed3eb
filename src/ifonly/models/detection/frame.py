"""Readings with the operating regime and the wander taken out, in standard units."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ifonly.data.regimes import Regimes
from ifonly.data.stretches import robust_scale
from ifonly.errors import IfonlyError
from ifonly.models.detection import roles
from ifonly.models.detection.history import History

_FARTHEST = 1e6  # standard deviations
_STILL = 2e-4  # of a constant's value: its standard unit
_SHORTEST_TO_WANDER = 8  # steps in a window


class Placed(NamedTuple):
    """Consecutive rows in a `Frame`."""

    levels: np.ndarray  # (rows, channels) how far each is from where it belongs
    series: np.ndarray  # (rows, sensors, then inputs and regimes) what is predicted, and from what
    regime: np.ndarray  # (rows,)
    switched: np.ndarray  # (rows,) the regime or a switch changed at this row


@dataclass(frozen=True, eq=False)
class Frame:
    """Sensors are predicted. Inputs and constants are only held to their range."""

    regimes: Regimes
    resting: np.ndarray  # (regimes, channels) it holds still there, as a flow does in a stop
    sensors: np.ndarray  # positions among the channels, as are the next two
    inputs: np.ndarray  # stated settings, and switches
    switches: np.ndarray
    wandering: np.ndarray  # sensors that are followed by their changes
    ties: np.ndarray  # (wandering, channels) how far each goes along with those
    centre: np.ndarray  # (channels,) of what the regimes leave
    scale: np.ndarray  # (channels,)
    level_weight: np.ndarray  # (channels,) low for one that wanders, and 0 for a running total

    @classmethod
    def fit(cls, history: History, stated: Sequence[int] | None) -> "Frame":
        """`stated` are the positions of the settings, or None to find them."""
        switches = roles.find_switches(history)
        settings = roles.find_settings(history, switches) if stated is None else stated
        at = history.sample(most=20_000)
        rows = history.rows[at]
        regimes = Regimes.from_values(rows[:, :, None], settings)
        inputs = np.union1d(switches, np.array(stated or [], np.int64))
        left = _less_regimes(regimes, inputs, rows)
        varies = ~regimes.constant
        varies[inputs] = False
        if not varies.any():
            raise IfonlyError(
                "No sensor is left to learn from: each channel is constant, is a setting, only "
                "switches or counts time. Add one that measures something."
            )
        still = np.maximum(_STILL * np.abs(rows).mean(axis=0, dtype=float), 1e-9)
        spread = left.std(axis=0)
        # A sensor that idles in half the rows has next to no median deviation.
        scale = np.where(varies, np.maximum(robust_scale(left), _winsorised_spread(left)), still)
        scale[inputs] = np.maximum(spread, still)[inputs]
        none, width = np.zeros(0, np.int64), rows.shape[1]
        sensors, centre = np.flatnonzero(varies), np.median(left, axis=0)
        ties, weight = np.zeros((0, width)), np.ones(width)
        resting = roles.find_resting(history, regimes)
        frame = cls(regimes, resting, sensors, inputs, switches, none, ties, centre, scale, weight)
        if history.stretches.length < _SHORTEST_TO_WANDER:
            return frame
        return frame._with_wander((left - centre) / scale, history.stretches.unit[at])

    def _with_wander(self, levels: np.ndarray, unit: np.ndarray) -> "Frame":
        free, among_sensors = roles.find_wander(levels[:, self.sensors], unit)
        wandering, ties = self.sensors[free], np.zeros((len(free), len(self.scale)))
        ties[:, self.sensors] = among_sensors
        weight, tied = self.level_weight.copy(), ties.any(axis=0)
        left = levels[:, tied] - levels[:, wandering] @ ties[:, tied]
        weight[tied] = 1 / np.maximum(robust_scale(left), 1e-3)
        steps = np.diff(levels[:, wandering], axis=0)[np.diff(unit) == 0]
        is_total = (steps >= 0).all(axis=0)
        # The level of one that wanders is counted in whole ranges of its history.
        weight[wandering] = np.where(is_total, 0, 1 / np.ptp(levels[:, wandering], axis=0))
        return replace(self, wandering=wandering, ties=ties, level_weight=weight)

    @property
    def width(self) -> int:
        """The columns of `Placed.series`."""
        return len(self.sensors) + len(self.inputs) + len(self.regimes) - 1

    def place(self, rows: np.ndarray) -> Placed:
        """Raw (rows, channels). The first row's changes are unknown, and count as none."""
        with np.errstate(over="ignore"):
            levels = (_less_regimes(self.regimes, self.inputs, rows) - self.centre) / self.scale
        levels.clip(-_FARTHEST, _FARTHEST, out=levels)
        moving = levels
        if len(self.wandering):
            free = levels[:, self.wandering]
            levels -= free @ self.ties
            moving = levels.copy()
            moving[:, self.wandering] = np.diff(free, axis=0, prepend=free[:1])
        regime, switched = self.states(rows)
        series = moving.take(np.r_[self.sensors, self.inputs], axis=1)
        if len(self.regimes) > 1:
            series = np.hstack([series, regime[:, None] == np.arange(1, len(self.regimes))])
        return Placed(levels * self.level_weight, series, regime, switched)

    def states(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`Placed.regime` and `Placed.switched`."""
        regime = self.regimes.assign(rows.T)
        states = np.c_[regime, rows[:, self.switches]]
        return regime, np.r_[False, (states[1:] != states[:-1]).any(axis=1)]


def _less_regimes(regimes: Regimes, inputs: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Sensors less their regime's level. Inputs stay whole, since they drive the sensors."""
    left = rows - regimes.centre_and_scale(rows.T)[0].T
    left[:, inputs] = rows[:, inputs]
    return left


def _winsorised_spread(rows: np.ndarray) -> np.ndarray:
    return rows.clip(*np.quantile(rows, [0.05, 0.95], axis=0)).std(axis=0)
