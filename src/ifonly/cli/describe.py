"""`ifonly describe`: what was understood of a file, and what to run next."""

from dataclasses import asdict
from pathlib import Path
from typing import Literal

from ifonly.cli.console import tell
from ifonly.cli.options import Json
from ifonly.cli.outputs import deliver
from ifonly.cli.reading import Reading


def describe(
    data: Path,
    /,
    *,
    unit: str | None = None,
    time: str | None = None,
    layout: Literal["channels_first", "channels_last"] | None = None,
    json: Json = False,
    reading: Reading = Reading(),
) -> None:
    """Show what was understood of a file, and what to run next.

    Examples:

        ifonly describe export.csv

        ifonly describe historian.csv --dates month-first --resample 5s

        ifonly describe bearing.mat --sample-rate 12000

    Parameters
    ----------
    data
        A table, a recording, a file of windows, or a folder of like files.
    unit
        The column of machine or series ids, if it is not found.
    time
        The column of times or cycle numbers, if it is not found.
    layout
        The axis order of a 3-D array in an .npy or .npz file.
    """
    from ifonly.description import summary

    description = summary.describe(data, unit=unit, time=time, layout=layout, **asdict(reading))
    tell(description.facts.get("notes", ()))
    deliver(description, json, None)
