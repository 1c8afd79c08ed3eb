"""Sets of series whose lengths may differ, checked and laid out for the compiled loops."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, get_args

import numpy as np

from ifonly.errors import IfonlyError

Layout = Literal["channels_first", "channels_last"]
LARGEST_VALUE = 1e150  # squares of larger numbers overflow
_SHAPES = "(n, channels, time), (n, time), or a list of (channels, time) arrays"


@dataclass(frozen=True)
class Series:
    """Series i is `steps[starts[i] : starts[i] + lengths[i]]`, as (time, channels) in float64."""

    steps: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> "Series":
        """From a trusted (n, time, channels) array."""
        n, length, channels = values.shape
        steps = np.require(values, np.float64, ["C", "W"]).reshape(-1, channels)
        return cls(steps, np.arange(n) * length, np.full(n, length))

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: Any) -> "Series":
        """Some of the series. Their steps are shared, not copied."""
        return Series(self.steps, self.starts[rows], self.lengths[rows])

    @property
    def channels(self) -> int:
        return self.steps.shape[1]

    def stretched(self, rows: Any, length: int) -> np.ndarray:
        """Series as (..., length, channels). Steps are repeated, which DTW does not notice."""
        within = np.arange(length) * self.lengths[rows, None] // length
        return self.steps[self.starts[rows, None] + within]


def read_series(data: Any, name: str, layout: Layout = "channels_first") -> Series:
    """Check a user's series. A flat list of numbers is one series."""
    if layout not in get_args(Layout):
        raise IfonlyError(f"Unknown layout {layout!r}. Use 'channels_first' or 'channels_last'.")
    last = layout == "channels_last" and not hasattr(data, "channels")  # Windows know their own
    if isinstance(getattr(data, "values", None), np.ndarray):  # Windows, or a pandas table
        data = data.values
    if isinstance(data, np.ndarray) and data.dtype == object:
        data = data.tolist()
    if isinstance(data, list | tuple) and data and np.iterable(data[0]):
        items = [_numbers(item, name) for item in data]
        series = _joined([np.atleast_2d(item.T if last else item) for item in items], name)
    else:
        values = _numbers(data, name)
        if not 1 <= values.ndim <= 3 or values.size == 0:
            raise IfonlyError(f"{name} has shape {values.shape}: pass {_SHAPES}, none empty.")
        if values.ndim < 3:
            values, last = values.reshape(-1, values.shape[-1], 1), True
        series = Series.of(values if last else values.transpose(0, 2, 1))
    if series.lengths.max() == 1:
        fix = "longer series"
        if series.channels > 1:
            fix = f"layout={'channels_first' if last else 'channels_last'!r}, if it has that order"
        raise IfonlyError(f"Each series of {name} is one step long, so none can warp: give {fix}.")
    if not -LARGEST_VALUE < series.steps.min() <= series.steps.max() < LARGEST_VALUE:
        step = np.argmin((np.abs(series.steps) < LARGEST_VALUE).all(axis=1))
        raise IfonlyError(
            f"Series {np.searchsorted(series.starts, step, 'right') - 1} of {name} holds a value "
            f"that is missing, infinite or beyond {LARGEST_VALUE:g}: fill it in, or pass series "
            "of unequal length as a list, without padding."
        )
    return series


def unwrapper(*given: Any) -> Callable[[Any], Any]:
    """What gives Windows the channels of the first by name, and directions that never leap.

    Other series pass as they are.
    """
    windows = [data for data in given if hasattr(data, "directions")]
    if not windows:
        return _as_given
    return partial(_unwrapped, windows[0].channels, windows[0].directions(*windows[1:]))


def _as_given(data: Any) -> Any:
    return data


def _unwrapped(channels: tuple[str, ...], directions: Any, data: Any) -> Any:
    if not hasattr(data, "directions"):
        return data
    data = data.with_channels(channels) if set(data.channels) == set(channels) else data
    return (
        data.replace(values=directions.unwrapped(data.values))
        if data.channels == channels
        else data
    )


def _numbers(data: Any, name: str) -> np.ndarray:
    try:
        values = np.asarray(data)
        return values if values.dtype.kind in "biuf" else np.array(values.tolist(), np.float64)
    except (TypeError, ValueError) as error:
        raise IfonlyError(f"{name} must hold real numbers, as {_SHAPES}.") from error


def _joined(items: list[np.ndarray], name: str) -> Series:
    for row, item in enumerate(items):
        if item.ndim != 2 or item.size == 0 or len(item) != len(items[0]):
            raise IfonlyError(
                f"Series {row} of {name} has shape {item.shape}: each must be (channels, time), "
                "not empty, and with as many channels as the first."
            )
    lengths = np.array([item.shape[1] for item in items])
    steps = np.ascontiguousarray(np.concatenate([item.T for item in items], dtype=np.float64))
    return Series(steps, np.cumsum(lengths) - lengths, lengths)
