"""How controls act on the target: a curve for the same step, and a tail over later ones."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from ifonly.forecasting.deepar.lags import LagFilter
from ifonly.forecasting.inputs.controls import Control

# As lag and decay. The first is the shape by which a series may differ from the others.
CARRY_OVER = [LagFilter(*form) for form in [(1, 0.6), (1, 0), (2, 0), (3, 0), (1, 0.8), (1, 0.92)]]


@dataclass(frozen=True)
class ControlResponse:
    """The columns whose weighted sum is the controls' effect.

    For each control: its slope, a bend at each knot, and the carry-over shapes. Then one product
    for each pair of controls.
    """

    controls: list[Control]

    @cached_property
    def pairs(self) -> list[tuple[int, int]]:
        # A product could turn a control's effect against its declared sign.
        free = [j for j, control in enumerate(self.controls) if not control.sign]
        return list(combinations(free, 2))

    @cached_property
    def curves(self) -> list[slice]:
        """Each control's columns for the same step."""
        curves, start = [], 0
        for control in self.controls:
            curves.append(slice(start, start + 1 + len(control.knots)))
            start = curves[-1].stop + len(CARRY_OVER)
        return curves

    @cached_property
    def tails(self) -> list[slice]:
        """Each control's columns for carry-over."""
        return [slice(curve.stop, curve.stop + len(CARRY_OVER)) for curve in self.curves]

    @property
    def width(self) -> int:
        return self.tails[-1].stop + len(self.pairs)

    def standardise(self, controls: np.ndarray) -> np.ndarray:
        """Controls on the last axis, from sizes to standard units."""
        parts = [item.standardise(controls[..., j]) for j, item in enumerate(self.controls)]
        return np.stack(parts, -1)

    def columns(self, doses: np.ndarray, usual: np.ndarray) -> np.ndarray:
        """(..., steps, controls) in standard units to (..., steps, columns).

        All are zero while a series stays at its `usual` doses, as it does where one is NaN.
        """
        extra = np.nan_to_num(doses - usual).astype(np.float32)
        parts = []
        for j, control in enumerate(self.controls):
            above = usual[..., j, None] - control.standardise(control.knots)
            bends = np.maximum(extra[..., j, None] + above, 0) - np.maximum(above, 0)
            parts += [extra[..., j], *np.moveaxis(bends.astype(np.float32), -1, 0)]
            parts += [(1 - lag.decay) * lag.sums(extra[..., j], -1) for lag in CARRY_OVER]
        parts += [extra[..., j] * extra[..., k] for j, k in self.pairs]
        return np.stack(parts, -1)

    def constrain(self, weights: np.ndarray) -> np.ndarray:
        """Weights (..., columns and any more) made to obey the declared signs.

        Each piece of the curve keeps the sign, and carry-over may cancel it but never reverse it.
        """
        weights = weights.copy()
        for control, curve, tail in zip(self.controls, self.curves, self.tails, strict=True):
            if not control.deviation:
                weights[..., curve.start : tail.stop] = 0
            elif control.sign:
                slopes = np.maximum(control.sign * weights[..., curve].cumsum(-1), 0)
                weights[..., curve] = control.sign * np.diff(slopes, prepend=0)
                built_up = [(1 - lag.decay) * lag.kernel(64).cumsum() for lag in CARRY_OVER]
                against = (-control.sign * weights[..., tail] @ np.array(built_up)).max(-1)
                room = slopes.min(-1)
                share = np.divide(room, against, out=np.ones_like(room), where=against > room)
                weights[..., tail] *= share[..., None]
        return weights
