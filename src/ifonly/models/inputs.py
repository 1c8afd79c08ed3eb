"""The axis orders in which users hold windows, and the check of one window where it enters."""

from typing import Any

import numpy as np
import pandas as pd

from ifonly.data.panel import Panel
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError
from ifonly.models.signature import is_unnamed
from ifonly.models.tables import cut_like

LAYOUTS = ("channels_first", "channels_last", "time_only")


def to_layout(windows: np.ndarray, layout: str) -> np.ndarray:
    """A view of (..., channels, time) in another layout."""
    if layout == "time_only":
        return windows[..., 0, :]
    return windows.swapaxes(-1, -2) if layout == "channels_last" else windows


def from_layout(windows: np.ndarray, layout: str) -> np.ndarray:
    """A view as (..., channels, time) of what is in `layout`."""
    return windows[..., None, :] if layout == "time_only" else to_layout(windows, layout)


def as_window(x: Any, like: Windows, layout: str) -> tuple[Windows, np.ndarray]:
    """One window with the names and units of `like`, and the array that the user holds.

    Of a table, it is the window that ends at the last row.
    """
    wanted = to_layout(np.empty(like.shape[1:]), layout).shape
    if isinstance(x, pd.DataFrame | Panel):
        x = cut_like(like, x).pick()
    if isinstance(x, Windows):
        if len(x) != 1:
            raise IfonlyError(
                f"Give one window, not {len(x)}: windows[i], or windows.pick(unit_id). "
                "ifonly.explain_fleet explains many."
            )
        named = not (is_unnamed(x.channels) or is_unnamed(like.channels))
        case = x.with_channels(like.channels) if named else x
        held = to_layout(case.values[0], layout)
    else:
        case = like[0].replace(times=None, unit_ids=None, labels=None, rows=None, last_times=None)
        case, held = case.replace(filled=None, rpm=None), np.asarray(x)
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
    return case.replace(values=values, filled=case.filled, earlier=case.earlier, **names), held
