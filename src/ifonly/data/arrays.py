"""The checks of windows that a user has already cut, and of what goes with them."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ifonly.data import limits
from ifonly.data.names import one_or_many
from ifonly.errors import IfonlyError, listing, match_name

Layout = Literal["channels_first", "channels_last"]
PhysicalUnits = Mapping[str, str] | Sequence[str]


def channels_first(values: ArrayLike, layout: Layout | None) -> np.ndarray:
    if layout not in (None, "channels_first", "channels_last"):
        raise IfonlyError(f"Unknown layout {layout!r}. Use 'channels_first' or 'channels_last'.")
    try:
        array = np.asarray(values)
        if array.dtype.kind not in "fbiuO":
            raise TypeError(f"their type is {array.dtype}")
        array = array if array.dtype.kind == "f" else array.astype(float)
    except (TypeError, ValueError) as error:
        raise IfonlyError(f"Windows must be real numbers, all of one length: {error}.") from error
    if array.ndim not in (2, 3) or array.size == 0:
        raise IfonlyError(
            f"The windows have shape {array.shape}. Give at least one, as (n, time), "
            "(n, channels, time) or (n, time, channels)."
        )
    if array.ndim == 2:
        array = array[:, None]
    elif layout is None:
        raise IfonlyError(
            f"An array of shape {array.shape} needs its layout: 'channels_first' for "
            "(n, channels, time) or 'channels_last' for (n, time, channels)."
        )
    elif layout == "channels_last":
        array = array.transpose(0, 2, 1)
    limits.check_length(array.shape[2])
    broken = np.flatnonzero(~np.isfinite(array).all(axis=(1, 2)))
    if len(broken):
        raise IfonlyError(
            f"There are NaN or infinite values in window {listing(broken, 5)}. "
            "Fill them, or leave those windows out."
        )
    return np.ascontiguousarray(array)


def unnamed_channels(count: int) -> tuple[str, ...]:
    """What an array's channels are called when nobody names them."""
    return ("signal",) if count == 1 else tuple(f"channel_{i}" for i in range(count))


def one_each(items: ArrayLike | None, count: int, name: str) -> np.ndarray | None:
    if items is None:
        return None
    array = np.asarray(items)
    if array.shape != (count,) or pd.isna(array).any():
        raise IfonlyError(
            f"There are {count} windows, but {name} has shape {array.shape} or missing values. "
            "Give one for each window."
        )
    return array


def physical_units(
    channels: Sequence[str], given: PhysicalUnits | None, known: Mapping[str, str]
) -> tuple[str, ...]:
    units = [known.get(channel, "") for channel in channels]
    if isinstance(given, Mapping):
        for name, unit in given.items():
            units[match_name(name, channels, "channel in physical_units")] = unit
    elif given is not None:
        units = one_or_many(given)
        if len(units) != len(channels):
            raise IfonlyError(
                f"physical_units has {len(units)} entries for {len(channels)} channels. "
                "Give one for each, or a mapping from channel to unit."
            )
    return tuple(units)
