"""Makes edits of one window obey the rules, in raw units and in the dtype they are delivered in."""

from collections.abc import Callable

import numpy as np

from ifonly.counterfactuals.constraint_arrays import ConstraintArrays
from ifonly.counterfactuals.reference import Reference, recorded_decimals
from ifonly.errors import IfonlyError, cause

_PASSES = 3  # rules that pull against each other settle, or the edit is dropped


class Repair:
    """Moves a batch of edited windows to the nearest allowed ones, and says which are allowed.

    Edited samples land on the grid that the sensor records on (its decimals, or its two levels),
    so an export at the file's own precision changes nothing. They stay within the range that it
    has recorded: power is not edited to below zero.
    """

    def __init__(
        self,
        rules: ConstraintArrays,
        window: np.ndarray,
        reference: Reference,
        as_given: Callable[[np.ndarray], np.ndarray],
    ) -> None:
        self.rules, self.window, self._as_given = rules, window, as_given
        decimals, levels = reference.decimals, reference.levels
        self._real = real = window.astype(float)
        decimals = np.where(rules.related, np.nan, np.maximum(decimals, recorded_decimals(window)))
        decimals[rules.whole | (window.dtype.kind != "f")] = 0
        self.gridded = ~np.isnan(decimals)
        self._per_unit = 10.0 ** decimals[self.gridded, None]
        on_levels = ((real == levels[:, :1]) | (real == levels[:, 1:])).all(1) & ~rules.related
        self._switches = np.flatnonzero(on_levels | rules.on_off)
        self._levels = np.where(np.isnan(levels), [0, 1], levels)[self._switches, :, None]

        self._seen = (
            np.minimum(reference.extremes[0], real),
            np.maximum(reference.extremes[1], real),
        )
        self._directions = reference.regimes.directions
        for channel, *_ in self._directions:  # an edit may pass north
            self._seen[0][channel], self._seen[1][channel] = -np.inf, np.inf
        reach = rules.max_change[:, None]
        way = rules.direction[:, None]
        self._low = np.maximum(rules.bounds[:, :1], real - np.where(way > 0, 0, reach))
        self._high = np.minimum(rules.bounds[:, 1:], real + np.where(way < 0, 0, reach))
        if window.dtype.kind != "f":
            self._low = self._low.clip(min=np.iinfo(window.dtype).min)
            self._high = self._high.clip(max=np.iinfo(window.dtype).max)
        self._limited = bool(np.isfinite([self._low, self._high]).any())
        # Aim a little inside each limit, so that rounding and the cast cannot cross it.
        grain = np.zeros_like(real[:, :1])
        if window.dtype.kind == "f":
            grain += 4 * np.finfo(window.dtype).eps * np.abs(real).max(1, keepdims=True)
        grain[decimals == 0] = 0
        self._aim_low = self._on_grid(self._low + grain, np.ceil)
        self._aim_high = self._on_grid(self._high - grain, np.floor)
        self._aim_step = self._on_grid(rules.max_step[:, None] - 4 * grain, np.floor).clip(min=0)
        self.editable = rules.editable & (self._aim_low <= self._aim_high)
        self._stepped = np.flatnonzero(np.isfinite(rules.max_step))
        self._coupled = bool(len(self._stepped) or rules.related.any() or rules.together)

    def __call__(self, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For raw offsets (n, channels, time): the edited windows, and which obey every rule."""
        values = self._confine((self._real + offsets).clip(*self._seen))
        for _ in range(_PASSES if self._coupled else 0):
            self._keep_relations(values)
            self._limit_steps(values)
            values = self._confine(values)
            for group in self.rules.together:
                moved = values[:, group].astype(self.window.dtype) != self.window[group]
                all_moved = moved.all(1, keepdims=True)
                values[:, group] = np.where(all_moved, values[:, group], self._real[group])
        if self._directions:
            on_scale = self._on_grid(self._directions.wrapped(values), np.rint)
            values = np.where(values == self._real, values, on_scale)
        windows = values.astype(self.window.dtype)
        np.copyto(windows, self.window, where=windows == self.window)  # keeps the sign of a zero
        return windows, self._obeys(windows)

    def allows(self, windows: np.ndarray) -> np.ndarray:
        """Which of someone else's edited windows obey every rule without repair."""
        wrong = ~self.rules.editable | (self.rules.whole[:, None] & (windows != windows.round()))
        neither = (windows[:, self._switches, None] != self._levels.astype(windows.dtype)).all(2)
        wrong[:, self._switches] |= neither & self.rules.on_off[self._switches, None]
        return self._obeys(windows) & ~(wrong & (windows != self.window)).any((1, 2))

    def _on_grid(self, values: np.ndarray, rounding: Callable[..., np.ndarray]) -> np.ndarray:
        rows = slice(None) if self.gridded.all() else self.gridded  # a slice copies nothing
        scaled = values[..., rows, :] * self._per_unit
        values[..., rows, :] = np.divide(rounding(scaled, out=scaled), self._per_unit, out=scaled)
        return values

    def _confine(self, values: np.ndarray) -> np.ndarray:
        untouched = (values == self._real) | ~self.editable
        if self._limited:
            # Clipping towards a real value on the limit must give that very value back.
            untouched |= (values > self._real) & (self._high == self._real)
            untouched |= (values < self._real) & (self._low == self._real)
            values = values.clip(self._aim_low, self._aim_high)
        values = self._on_grid(values, np.rint)
        if len(self._switches):
            off, on = self._levels[:, 0], self._levels[:, 1]
            values[:, self._switches] = np.where(
                values[:, self._switches] > (off + on) / 2, on, off
            )
        np.copyto(values, self._real, where=untouched)
        return values

    def _keep_relations(self, values: np.ndarray) -> None:
        for weights in self.rules.sums:
            shares = weights[:, None] * self.editable
            shares = shares / np.maximum((shares**2).sum(0), np.finfo(float).tiny)
            values -= (weights @ (values - self._real))[:, None] * shares
        for group in self.rules.magnitudes:
            free, real, part = self.editable[group], self._real[group], values[:, group]
            now = ((part * free) ** 2).sum(1, keepdims=True)
            ratio = np.sqrt(((real * free) ** 2).sum(0) / np.maximum(now, 1e-300))
            moved = (part != real).any(1, keepdims=True) & (now > 0)
            values[:, group] = np.where(moved & free, part * ratio, real)

    def _limit_steps(self, values: np.ndarray) -> None:
        """Replace each too steep passage by the middle of the steepest allowed envelopes."""
        for channel in self._stepped:
            row, real = values[:, channel], self._real[channel]
            limit = self._aim_step[channel]
            touched = _either_end(row != real)
            allowed = np.where(touched, limit, np.maximum(limit, np.abs(np.diff(real))))
            climb = np.pad(allowed.cumsum(1), ((0, 0), (1, 0)))
            middle = (_envelope(row, climb) - _envelope(-row, climb)) / 2
            rounding = 1e-12 * (np.abs(row).max(initial=0) + climb.max(initial=0))
            values[:, channel] = np.where(np.abs(middle - row) > rounding, middle, row)

    def _obeys(self, windows: np.ndarray) -> np.ndarray:
        moved = windows != self.window
        allowed = moved.any((1, 2))
        values = windows.astype(float) if self._limited or self._coupled else windows
        values = self._directions.beside(values, self._real)
        if self._limited:
            allowed &= ~(moved & ((values < self._low) | (values > self._high))).any((1, 2))
        for channel in self._stepped:
            steep = (
                np.abs(np.diff(self._directions.unwrapped(values)[:, channel]))
                > self.rules.max_step[channel]
            )
            allowed &= ~(steep & _either_end(moved[:, channel])).any(1)
        for group in self.rules.together:
            allowed &= (moved[:, group].all(1) == moved[:, group].any(1)).all(1)
        precision = 4 * np.finfo(windows.dtype).eps + 1e-12 if windows.dtype.kind == "f" else 1e-12
        for weights in self.rules.sums:
            drift = np.abs(weights @ (values - self._real))
            allowed &= (drift <= precision * (np.abs(weights) @ np.abs(values))).all(1)
        for group in self.rules.magnitudes:
            before = np.linalg.norm(self._real[group], axis=0)
            drift = np.abs(np.linalg.norm(values[:, group], axis=1) - before)
            allowed &= (drift <= precision * before).all(1)
        if self.rules.predicate is not None:
            for row in np.flatnonzero(allowed):
                try:
                    allowed[row] = bool(self.rules.predicate(self._as_given(windows[row])))
                except Exception as error:
                    raise IfonlyError(
                        f"The predicate failed ({cause(error)}). It takes one "
                        "window, laid out like the one being explained, and returns True or False."
                    ) from error
        return allowed


def _either_end(moved: np.ndarray) -> np.ndarray:
    return moved[:, 1:] | moved[:, :-1]


def _envelope(rows: np.ndarray, climb: np.ndarray) -> np.ndarray:
    """The highest signal under `rows` whose steps are no larger than those of `climb`."""
    forward = np.minimum.accumulate(rows - climb, axis=1) + climb
    backward = np.minimum.accumulate((rows + climb)[:, ::-1], axis=1)[:, ::-1] - climb
    return np.minimum(forward, backward)
