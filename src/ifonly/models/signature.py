"""The windows that a model says it takes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ifonly.data.arrays import unnamed_channels
from ifonly.data.clock import Clock
from ifonly.data.names import one_or_many
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError, listing, match_name
from ifonly.numerics.thinning import thinned

_DAY = 86_400
_TIMED_WINDOWS = 200
_STEP_RATIOS = 0.8, 1.25  # between which two sampling steps count as the same


@dataclass(frozen=True)
class Signature:
    """What a model takes. Whatever it does not say is empty.

    Attributes
    ----------
    channels, physical_units
        In the order of the model's input.
    length
        The samples in a window.
    step
        The time between samples, in seconds if the times were dates.
    settings
        The channels that set the operating regime.
    unit, time
        The columns of ids and of times in the table that it learnt from.
    clock
        That table's, if it had opening hours, which a short record would not show.
    """

    channels: tuple[str, ...] = ()
    physical_units: tuple[str, ...] = ()
    length: int | None = None
    step: float | None = None
    settings: tuple[str, ...] = ()
    unit: str | None = None
    time: str | None = None
    clock: Clock | None = None

    @classmethod
    def of(cls, windows: Windows) -> "Signature":
        """That of a model which learns from these windows."""
        return cls(
            channels=windows.channels,
            physical_units=windows.physical_units,
            length=windows.length,
            step=step_of(windows),
            settings=windows.settings,
            unit=None if windows.unit_ids is None else windows.unit_name,
            time=windows.time_name if windows.timed else None,
            clock=windows.clock if windows.clock and windows.clock.hours else None,
        )

    @property
    def names_channels(self) -> bool:
        return bool(self.channels) and not is_unnamed(self.channels)

    def arrange(self, windows: Windows) -> Windows:
        """`windows` with these channels in this order, and these settings. Others are refused."""
        if not self.channels:
            return windows
        windows = self.in_order(windows)
        units = zip(windows.channels, windows.physical_units, self.physical_units, strict=True)
        for name, given, learnt in units:
            if given and learnt and given != learnt:
                raise IfonlyError(
                    f"{name!r} is in {given}, but the model learnt it in {learnt}. Convert it."
                )
        self._check_step(windows)
        settings = tuple(windows.channels[self.channels.index(name)] for name in self.settings)
        return windows if settings == windows.settings else windows.replace(settings=settings)

    def in_order(self, windows: Windows) -> Windows:
        """`windows` with these channels, found by name where both sides have names."""
        if len(windows.channels) == len(self.channels) and is_unnamed(windows.channels):
            windows = windows.replace(channels=self.channels, physical_units=self.physical_units)
        elif self.names_channels:
            windows = windows.with_channels(self.channels, "channel of the model")
        self.check_shape(windows.shape)
        return windows

    def check_shape(self, shape: tuple[int, ...]) -> None:
        if shape[1:] != (len(self.channels), self.length):
            raise IfonlyError(
                f"The model takes windows as (n, {len(self.channels)}, {self.length}), with "
                f"channels {listing(self.channels, 4)}, not {shape}. Cut them that way."
            )

    def _check_step(self, windows: Windows) -> None:
        step = step_of(windows)
        if not step or not self.step or _STEP_RATIOS[0] < step / self.step < _STEP_RATIOS[1]:
            return
        if step == _DAY and 1 < self.step / step < 1.5:  # version 1 files count weekends in
            return
        # Version 1 files count weeks and months, or Unix times in their own unit, as plain numbers.
        numbered = self.step == 1 and step >= 7 * _DAY
        if numbered or np.isclose(self.step / step, [1e6, 1e9], rtol=0.01).any():
            return
        if rate := windows.sample_rate:
            raise IfonlyError(
                f"This signal is at {rate:g} Hz, but the model learnt at {1 / self.step:g} Hz. "
                "Check --sample-rate, use --resample with the model's rate, or train again."
            )
        raise IfonlyError(
            f"These samples lie {step:.3g} apart, but the model learnt from ones "
            f"{self.step:.3g} apart (seconds, for dates). Use --resample, or train again."
        )


def step_of(windows: Windows) -> float | None:
    """The usual time between samples, in seconds for dates; None where rows have no time."""
    if windows.sample_rate:
        return 1 / windows.sample_rate
    if not len(windows) or not windows.timed:
        return None
    times = thinned(windows, _TIMED_WINDOWS).times
    # A night, a weekend or a clock change is no step, and written times may be rounded.
    steps = as_numbers(np.diff(times))
    steps = steps[steps > 0]
    usual = np.quantile(steps, 0.25, method="lower") if len(steps) else 0
    return float(steps[steps < 1.5 * usual].mean()) if usual else None


def as_numbers(spans: np.ndarray) -> np.ndarray:
    """Differences of times as floats, in seconds for dates."""
    return spans / np.timedelta64(1, "s") if spans.dtype.kind == "m" else spans.astype(float)


def is_unnamed(channels: tuple[str, ...]) -> bool:
    """Whether these are the names that an array's channels get when nobody names them."""
    return channels == unnamed_channels(len(channels))


def values_of(windows: Windows | np.ndarray) -> np.ndarray:
    return windows.values if isinstance(windows, Windows) else windows


def check_finite(windows: np.ndarray) -> None:
    if windows.dtype.kind not in "fiub" or not np.isfinite(windows).all():
        raise IfonlyError("The windows hold NaN, infinity or text. Give finite numbers.")


def settings_among(windows: Windows, names: Sequence[str]) -> tuple[str, ...]:
    """The settings that a user named, spelt as the channels are."""
    names = one_or_many(names)
    return tuple(windows.channels[match_name(n, windows.channels, "setting")] for n in names)
