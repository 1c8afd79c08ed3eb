"""Files and tables, cut into the windows that a model's signature asks for."""

from collections.abc import Sequence
from typing import Any, Literal

import pandas as pd

from ifonly.data import roles
from ifonly.data.io.archives import check_no_layout, is_archive, read_windows
from ifonly.data.io.tables import read_table
from ifonly.data.panel import Panel
from ifonly.data.windows import Layout, Windows
from ifonly.errors import IfonlyError
from ifonly.models.signature import Signature
from ifonly.storage.files import PathLike

_CUTTING = ("length", "stride", "channels", "label")


def cut_for(
    own: Signature,
    table: pd.DataFrame | Panel,
    *,
    unit: str | None = None,
    time: str | None = None,
    length: int | None = None,
    stride: int | Literal["auto"] | None = None,
    channels: Sequence[str] | None = None,
    label: str | None = None,
) -> Windows:
    """As `Windows.from_table`, but the length is never guessed."""
    if own.length and length not in (None, own.length):
        raise IfonlyError(f"The model takes windows of {own.length}. Leave out --length.")
    if (length := own.length or length) is None:
        raise IfonlyError("Say how many rows make a window, as in --length 30.")
    columns = table.table if isinstance(table, Panel) else roles.flattened(table)
    panel = Panel.from_table(table, **_unit_and_time(own, columns, unit, time))
    if own.step and panel.info.recording and "time" not in columns:
        raise IfonlyError(
            f"The model learnt from signals at {1 / own.step:g} Hz, and this file does not state "
            "its rate. Give it with --sample-rate."
        )
    return Windows.from_table(
        panel,
        length=length,
        stride="auto" if stride is None else stride,
        channels=channels or (own.channels if own.names_channels else None),
        label=label,
    )


def read_for(own: Signature, path: PathLike, layout: Layout | None, **options: Any) -> Windows:
    """As `read_windows`. A table is cut by `cut_for`."""
    if is_archive(path, options.get("length")):
        return read_windows(path, layout, **options)
    check_no_layout(layout)
    named = {name: options.pop(name, None) for name in ("unit", "time")}
    cutting = {name: options.pop(name, None) for name in _CUTTING}
    options.setdefault("wide", True)
    if options.get("resample") and (own.unit or own.time):
        table = _resampled(own, path, named, options)
    else:
        table = read_table(path, **named, **options)
    windows = cut_for(own, table, **named, **cutting)
    return windows.replace(left_out=(*table.attrs["notes"], *windows.left_out))


def _resampled(own: Signature, path: PathLike, named: Any, options: Any) -> pd.DataFrame:
    """By the model's unit and time columns, or by those of them that the file has."""
    try:
        columns = _unit_and_time(own, (own.unit, own.time), **named)
        return read_table(path, **columns, **options)
    except IfonlyError:
        plain = read_table(path, **options | {"resample": None, "max_gap": None})
        return read_table(path, **_unit_and_time(own, plain, **named), **options)


def _unit_and_time(own: Signature, columns: Any, unit: Any, time: Any) -> dict[str, Any]:
    """Fill in what the user left out. One machine's export may well lack the unit column."""
    return {
        "unit": unit or (own.unit if own.unit in columns else None),
        "time": time or (own.time if own.time in columns else None),
    }
