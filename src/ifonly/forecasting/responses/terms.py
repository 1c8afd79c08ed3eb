"""The parts that a response may have beyond its curve for the same step."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from ifonly.forecasting.inputs.controls import Control
from ifonly.forecasting.responses.filters import inertia

Kind = Literal["dose", "bends", "season", "run", "exposure", "era", "rivals", "covariate"]
GATES = ("season", "run", "exposure", "era")
ACTIVE = 0.25  # standard deviations from rest, past which a campaign is on
NEVER = 1e9  # a hurdle that no weight clears, for a term that is there for its doubt alone
_MOST_HARMONICS = 8
_NEXT_ORDER = 0.12  # the usual size of each order of an expansion, against the one before


@dataclass(frozen=True)
class Drivers:
    """What a response answers to. Doses are controls in standard units.

    Leading axes broadcast, and the last are (steps, controls).
    """

    doses: np.ndarray  # NaN where unknown
    usual: np.ndarray  # each series' mean
    rest: np.ndarray  # where each control stays between campaigns
    times: np.ndarray  # (..., steps), in steps since a fixed origin
    rivals: np.ndarray  # the others' doses in the group, less their usual ones
    earlier: np.ndarray | None = None  # the `active` doses before the first step

    @cached_property
    def extra(self) -> np.ndarray:
        return np.nan_to_num(self.doses - self.usual).astype(np.float32)

    @cached_property
    def active(self) -> np.ndarray:
        return np.nan_to_num(self.doses - self.rest).astype(np.float32)

    def bends(self, j: int, knots: np.ndarray) -> list[np.ndarray]:
        """How far control `j` has moved from its usual dose past each knot."""
        above = [(self.usual[..., j] - knot).astype(np.float32) for knot in knots]
        return [np.maximum(self.extra[..., j] + gap, 0) - np.maximum(gap, 0) for gap in above]

    def run(self, j: int) -> np.ndarray:
        """For how many steps control `j` has been on without a break, before each step."""
        on, steps = np.abs(self.active[..., j]) > ACTIVE, np.arange(self.doses.shape[-2])
        start = np.zeros((*on.shape[:-1], 1), int)
        if self.earlier is not None:
            start += (np.abs(self.earlier[..., ::-1, j]) > ACTIVE).cumprod(-1).sum(-1)[..., None]
        began = np.concatenate([-start, np.where(on, -start, steps + 1)[..., :-1]], -1)
        return steps - np.maximum.accumulate(began, -1)

    def exposure(self, j: int, memory: float, orders: int) -> list[np.ndarray]:
        """How much of control `j` there has lately been, from 0 to 1, and further orders."""
        felt = np.tanh(np.abs(self.active[..., j]))
        parts = inertia(felt, 1, memory, orders)
        if self.earlier is None:
            return parts
        past, steps = np.tanh(np.abs(self.earlier[..., j])), felt.shape[-1]
        left = inertia(
            np.concatenate([past, np.zeros((*past.shape[:-1], steps))], -1), 1, memory, orders
        )
        return [part + old[..., -steps:] for part, old in zip(parts, left, strict=True)]


@dataclass(frozen=True)
class Term:
    """A few columns: one signal, which acts after `lag` steps and then fades by `decay`.

    | Kind | Signal | Settings |
    |---|---|---|
    | dose, rivals, covariate | The series' own dose, its rivals', or a covariate | |
    | bends | The dose past each knot | The knots |
    | season | The dose times each wave of a cycle | The cycle's steps |
    | run | The dose, fading with each step of a campaign | The fade |
    | exposure | The dose times a fading mean of earlier ones | That mean's decay |
    | era | The dose before each of some times | Those times |
    """

    kind: Kind
    source: int  # the position of the control, or of the covariate among the known columns
    lag: int = 0
    decay: float = 0.0
    settings: tuple[float, ...] = ()
    orders: int = 1
    size: float = 1.0  # the prior deviation of its weights
    local: int = 0  # so many of its first columns differ between series
    hurdle: float = 0.0  # as in `Priors`
    lead: tuple[float, ...] = ()  # a mix of its columns that comes first, to differ as one

    @property
    def identity(self) -> tuple:
        return self.kind, self.source, self.lag, self.decay, self.settings

    @property
    def scale(self) -> float:
        """Of its columns, so that no weight need be large."""
        return max(self.size, 1)

    @cached_property
    def shares(self) -> np.ndarray:
        """Each column's prior deviation, over the `size`."""
        if self.kind == "season":
            smooth = 1.25 if self.settings[0] > 30 else 0.5
            shares = self._harmonics.repeat(2) ** -smooth
        elif self.kind in ("bends", "era"):
            shares = np.ones(len(self.settings))
        else:
            shares = _NEXT_ORDER ** np.arange(self.orders)
        return np.r_[1, shares] if self.lead else shares

    @property
    def width(self) -> int:
        return len(self.shares)

    def columns(self, drivers: Drivers) -> list[np.ndarray]:
        """Each as (..., steps)."""
        j = self.source
        if self.kind in ("dose", "rivals"):
            return self.filtered((drivers.extra if self.kind == "dose" else drivers.rivals)[..., j])
        if self.kind == "bends":
            signals = drivers.bends(j, np.array(self.settings))
        else:
            # Less its mean, a dose times a function of time holds none of what all series share.
            dose = (drivers.extra if self.kind in ("season", "era") else drivers.active)[..., j]
            signals = [dose * gate.astype(np.float32) for gate in self._gates(drivers)]
        return [self.scale * inertia(signal, self.lag, self.decay)[0] for signal in signals]

    def filtered(self, signal: np.ndarray) -> list[np.ndarray]:
        return inertia(self.scale * signal, self.lag, self.decay, self.orders)

    def kernels(self, steps: int) -> np.ndarray:
        """What one dose adds to each filter's output, as (orders, steps)."""
        orders = 1 if self.kind in GATES else self.orders
        return self.scale * np.array(inertia(np.eye(1, steps)[0], self.lag, self.decay, orders))

    def extremes(self) -> np.ndarray:
        """A gate's values (columns, cases) in cases among which any mix has its least and most."""
        setting = self.settings[0]
        if self.kind == "season":
            count = round(setting) if setting % 1 == 0 and setting < 200 else 200
            return np.array(self._waves(np.arange(count) * setting / count))
        if self.kind == "era":
            return np.tri(self.width, self.width + 1)
        if self.kind == "run":
            return np.array(self._fades(np.arange(200)))
        spell = np.r_[np.ones(200), np.zeros(200)]
        return np.array(inertia(spell, 1, setting, self.orders))

    def _gates(self, drivers: Drivers) -> list[np.ndarray]:
        if self.kind == "season":
            return self._waves(drivers.times)
        if self.kind == "era":
            return [drivers.times < time for time in self.settings]
        if self.kind == "run":
            return self._fades(drivers.run(self.source))
        return drivers.exposure(self.source, self.settings[0], self.orders)

    @property
    def _harmonics(self) -> np.ndarray:
        return np.arange(1.0, min(self.settings[0] // 2, _MOST_HARMONICS) + 1)

    def _waves(self, times: np.ndarray) -> list[np.ndarray]:
        angle = (2 * np.pi * (times / self.settings[0] % 1)).astype(np.float32)
        waves = [wave(k * angle) for k in self._harmonics.tolist() for wave in (np.sin, np.cos)]
        return [np.stack(waves, -1) @ self.lead, *waves] if self.lead else waves

    def _fades(self, run: np.ndarray) -> list[np.ndarray]:
        fade, steps = self.settings[0], np.arange(run.max() + 1)
        slope = (1 - fade) * steps * fade ** np.maximum(steps - 1, 0)
        return [table[run] for table in (fade**steps, slope)[: self.orders]]


def resting(controls: list[Control], doses: np.ndarray) -> np.ndarray:
    """Zero for a control such as a discount, else each series' median: (series, 1, controls)."""
    off = [item.low == 0 and 0 in item.levels for item in controls]
    zero = np.where(off, [item.standardise(0) for item in controls], np.nan)
    if np.isnan(zero).any():
        return np.where(np.isnan(zero), np.nanmedian(doses, 1, keepdims=True), zero)
    return np.tile(zero, (len(doses), 1, 1))
