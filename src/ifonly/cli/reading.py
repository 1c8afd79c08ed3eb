"""The options by which every command reads a table and cuts it into windows."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from ifonly.cli.console import tell
from ifonly.data.names import names_in

if TYPE_CHECKING:
    from ifonly.data.panel import Panel
    from ifonly.data.windows import Windows


@Parameter(name="*", group="Reading the file")
@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read a table.

    Parameters
    ----------
    dates
        Which comes first in a date such as 01/02/2024, where the file does not show it.
    decimal
        The decimal mark in a number such as 1,234, where the file does not show it.
    missing
        Codes for a missing reading, as in --missing=-200,9999, or 'none' to keep every number.
        By default, codes that lie far from all other readings are found and reported.
    resample
        Put the rows on a regular grid with this step, such as 10min, or 1 for cycle numbers.
    max_gap
        The longest gap that --resample fills, such as 1h. By default three steps.
    aggregate
        What --resample keeps of a step: mean, sum, max, min or last, for all numbers or by
        column, as in sales=sum,fault=max. By default the mean, but flags and states are kept.
    timezone
        The zone of the file's clock, such as Europe/Berlin, so that a clock change is no gap.
    sample_rate
        Samples per second, for a signal without a time column. Where a folder's files
        differ, name the exceptions, as in 12000,Normal*=48000. All come down to the lowest.
    sheet
        The sheet of a workbook, or the file in a zip or tar archive.
    separator
        The character between cells, or tab or space, if it is not found.
    encoding
        The text encoding, such as cp1251, if it is neither Unicode nor Windows-1252.
    """

    dates: Literal["day-first", "month-first", "year-first"] | None = None
    decimal: Literal["point", "comma"] | None = None
    missing: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    resample: str | None = None
    max_gap: str | None = None
    aggregate: str | None = None
    timezone: str | None = None
    sample_rate: str | None = None
    sheet: str | None = None
    separator: str | None = None
    encoding: str | None = None

    def panel(
        self, path: Path, unit: str | None = None, time: str | None = None, readings: Any = ()
    ) -> "Panel":
        """Read the table, and tell what was done to it. `readings` are neither unit nor time."""
        from ifonly.data.io.tables import read_panel
        from ifonly.data.panel import Panel

        panel = read_panel(path, unit=unit, time=time, **asdict(self))
        panel = Panel.from_table(panel, readings=readings)
        tell(panel.info.notes)
        return panel

    def plan(self, path: Path, unit: str | None) -> Any:
        """A table of settings as a DataFrame, with its ids in `unit` if it has that column."""
        from ifonly.data.io.tables import read_table

        table = read_table(path, expected=(unit, None), **asdict(self))
        tell(table.attrs["notes"])
        return table


@Parameter(name="*", group="Cutting windows")
@dataclass(frozen=True, kw_only=True)
class Windowing:
    """How to get windows from a table or an archive.

    Parameters
    ----------
    unit
        The column of machine or series ids, or 'none' for a single series.
    time
        The column of times or cycle numbers.
    length
        Samples in a window. By default the model's own, or for training one that suits the data.
    stride
        Samples from one window to the next. By default 1, or an eighth of a length from 256 up.
    channels
        The columns to use, separated by commas. By default all numeric ones.
        For an archive, the names of its channels.
    label
        The column of labels.
    layout
        The axis order of a 3-D array in an .npy or .npz file.
    """

    unit: str | None = None
    time: str | None = None
    length: int | None = None
    stride: int | None = None
    channels: str | None = None
    label: str | None = None
    layout: Literal["channels_first", "channels_last"] | None = None

    def keywords(self) -> dict[str, Any]:
        """The options as `read_windows` takes them."""
        channels = None if self.channels is None else names_in(self.channels)
        return asdict(self) | {"channels": channels}

    def windows(self, path: Path, reading: Reading) -> "Windows":
        """Read the file's windows, and tell what was done and left out."""
        from ifonly.data.io.archives import read_windows

        windows = read_windows(path, **self.keywords(), **asdict(reading))
        tell(windows.left_out)
        return windows
