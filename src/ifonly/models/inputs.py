"""Checks the reference and the window as users give them, once, where they enter."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError, match_name
from ifonly.models.signature import is_unnamed
from ifonly.models.trained import TrainedModel

LAYOUTS = ("channels_first", "channels_last", "time_only")


def to_layout(windows: np.ndarray, layout: str) -> np.ndarray:
    """A view of (..., channels, time) in another layout."""
    if layout == "time_only":
        return windows[..., 0, :]
    return windows.swapaxes(-1, -2) if layout == "channels_last" else windows


def from_layout(windows: np.ndarray, layout: str) -> np.ndarray:
    """A view as (..., channels, time) of what is in `layout`."""
    return windows[..., None, :] if layout == "time_only" else to_layout(windows, layout)


@dataclass(frozen=True)
class Given:
    """Real windows, with the axis order in which the user and their model hold them."""

    windows: Windows
    layout: str  # one of LAYOUTS
    settings: Sequence[str] = ()  # the channels that the model itself takes as settings


def as_reference(
    reference: Any, layout: str | None, channels: Sequence[str] | None, model: Any = None
) -> Given:
    """Windows or an array. With Windows, `layout` is the model's and `channels` picks some.

    A `model` from `train` knows its channels, and gets them in its own order.
    """
    if isinstance(reference, pd.DataFrame):
        raise IfonlyError("The reference is a table. Cut it first with ifonly.Windows.from_table.")
    if layout is not None:
        layout = LAYOUTS[match_name(layout, LAYOUTS, "layout")]
    if isinstance(reference, Windows):
        if not len(reference):
            raise IfonlyError("The reference is empty. Give real windows to compare with.")
        windows = reference if channels is None else reference.with_channels(channels)
    else:
        stated: Any = None if layout == "time_only" else layout
        windows = Windows.from_array(reference, layout=stated, channels=channels)
        layout = "time_only" if np.ndim(reference[0]) == 1 else layout
    settings = []
    if isinstance(model, TrainedModel):
        windows = model.arrange(windows)
        settings = [windows.channels[model.card.channels.index(n)] for n in model.card.settings]
    if layout == "time_only" and len(windows.channels) > 1:
        raise IfonlyError("The layout 'time_only' is for one channel. Pick one, or another layout.")
    return Given(windows, layout or "channels_first", settings)


def as_window(x: Any, like: Windows, layout: str) -> tuple[Windows, np.ndarray]:
    """One window with the names and units of `like`, and the array that the user holds."""
    wanted = to_layout(np.empty(like.shape[1:]), layout).shape
    if isinstance(x, Windows):
        if len(x) != 1:
            raise IfonlyError(
                f"Give one window, not {len(x)}: windows[i], or windows.pick(unit_id). "
                "ifonly.explain_fleet explains many."
            )
        named = not (is_unnamed(x.channels) or is_unnamed(like.channels))
        case = x.with_channels(like.channels) if named else x
        held = to_layout(case.values[0], layout)
    elif isinstance(x, pd.DataFrame):
        raise IfonlyError("The window is a table. Cut it first with ifonly.Windows.from_table.")
    else:
        case = like[0].replace(times=None, unit_ids=None, labels=None, rows=None, last_times=None)
        held = np.asarray(x)
    if held.shape not in (wanted, (1, *wanted)):
        raise IfonlyError(
            f"The window has shape {held.shape}, but those of the reference have {wanted}. "
            "Give one window in the same layout."
        )
    if held.dtype.kind not in "fiu" or not np.isfinite(held).all():
        raise IfonlyError("The window holds NaN, infinity or no numbers. Fill it or pick another.")
    for name, own, usual in zip(
        like.channels, case.physical_units, like.physical_units, strict=True
    ):
        if own and usual and own != usual:
            raise IfonlyError(f"{name!r} is in {own}, but in {usual} in the reference. Convert it.")
    held = held.copy()
    values = from_layout(held.reshape(wanted), layout)[None]
    units = like.physical_units if any(like.physical_units) else case.physical_units
    names = {"channels": like.channels, "physical_units": units, "settings": like.settings}
    return case.replace(values=values, **names), held


def matched(windows: Windows, like: Windows, model: Any = None) -> Windows:
    """Windows with the channels of `like`, in its order. Other lengths or units are refused."""
    as_window(windows[0], like, "channels_first")
    unnamed = is_unnamed(windows.channels) or is_unnamed(like.channels)
    windows = as_reference(windows, None, None if unnamed else like.channels, model).windows
    return replace(windows, channels=like.channels)
