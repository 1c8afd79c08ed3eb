"""LabVIEW's measurement files (.lvm): text in segments, each under a header of its own."""

import io
import re
from pathlib import Path

from ifonly.data.io.cells import Decimal
from ifonly.data.io.delimited import opened_text, read_stream
from ifonly.data.io.ids import Stated
from ifonly.data.table_info import Contents
from ifonly.errors import IfonlyError

_END_OF_HEADER = "***End_of_Header***"
_TIME = "X_Value"


def read_labview(path: Path, encoding: str | None, stated: Stated) -> Contents:
    """The segments as one table, without the columns that LabVIEW leaves empty."""
    with opened_text(path, encoding) as stream:
        lines = stream.read().splitlines()
    separator = "," if any(re.match("Separator.Comma", line) for line in lines[:20]) else "\t"
    settings: dict[str, list[str]] = {}
    names, rows, in_header = "", [], True
    for line in lines:
        key = line.partition(separator)[0]
        if key == _END_OF_HEADER:
            in_header = False
        elif key == _TIME:
            if names not in ("", line):
                raise IfonlyError(
                    f"The segments of {path.name} differ in their channels. Part them."
                )
            names = line
        elif in_header or key in ("Channels", "Notes", "Test_Name", "***Start_Special***"):
            in_header = key != "***End_Special***" or not names
            settings.setdefault(key, line.split(separator)[1:])
        elif line.strip(separator):
            rows.append(line)
    if not any(line.startswith(_END_OF_HEADER) for line in lines):
        rows = [line for line in lines if not line.startswith(_TIME)]
    mark: Decimal | None = None
    if written := settings.get("Decimal_Separator"):
        mark = "comma" if written[0] == "," else "point"
    text = io.StringIO("\n".join([names, *rows] if names else rows))
    table, info = read_stream(text, separator, mark, stated)
    units = zip(names.split(separator)[1:], settings.get("Y_Unit_Label", ()), strict=False)
    info.physical_units = {name: unit for name, unit in units if unit} | info.physical_units
    table = table.dropna(axis=1, how="all")
    # With a time column for each channel, the first speaks for all.
    info.other_times = [name for name in table if name.startswith(f"{_TIME}_")]
    in_seconds = settings.get("X_Dimension", ["Time"])[0] == "Time"
    if _TIME in table:
        info.time = _TIME
        info.physical_units |= {_TIME: "s"} if in_seconds else {}
    elif in_seconds and re.fullmatch(
        r"[\d.,]+(E[+-]?\d+)?", step := [*settings.get("Delta_X", ()), ""][0]
    ):
        seconds = float(step.replace(",", "."))
        info.sample_rate = 1 / seconds if seconds else None
    return table, info
