"""What every answer is: a frozen record with its sources, shown as text, JSON or a page."""

import datetime
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module, metadata
from itertools import zip_longest
from typing import TYPE_CHECKING, Any, ClassVar

from ifonly.report.blocks import Chart, Section, Table, Text, Tile
from ifonly.storage import records
from ifonly.storage.files import PathLike
from ifonly.text import exact, text_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@cache
def installed_version() -> str:
    return metadata.version("ifonly")


@dataclass(frozen=True)
class Provenance:
    """Where a result came from. What is not known is empty.

    Attributes
    ----------
    data, model
        Their names. A file is named without its folder.
    options
        The options that shaped the answer, as plain values.
    version, date
        The release of ifonly that made it, and the day, such as "2024-03-31".
    """

    data: str = ""
    model: str = ""
    options: Mapping[str, Any] = field(default_factory=dict)
    version: str = field(default_factory=installed_version)
    date: str = field(default_factory=lambda: datetime.date.today().isoformat())

    def __str__(self) -> str:
        options = ", ".join(f"{key}={_worded(value)}" for key, value in self.options.items())
        parts = {"Data": self.data, "Model": self.model, "Options": options}
        named = [f"{label}: {text}." for label, text in parts.items() if text]
        made = f"Made by ifonly {self.version}".rstrip()
        if self.date:
            made += f" on {self.date}"
        return " ".join([*named, f"{made}."])


def _worded(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}: {_worded(part)}" for key, part in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_worded, value))}]"
    return exact(value) if isinstance(value, float) else str(value)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result(ABC):
    """An answer. Print it, or call `to_json`, `to_html` or `plot`; a notebook shows its page."""

    json_format: ClassVar[str]
    json_version: ClassVar[int] = 1
    plots_module: ClassVar[str]  # whose functions take a result; it is loaded only to draw

    provenance: Provenance = field(default_factory=Provenance)

    @property
    @abstractmethod
    def headline(self) -> str:
        """The answer in a sentence."""

    @property
    @abstractmethod
    def title(self) -> str:
        """What the page is called."""

    @abstractmethod
    def sections(self) -> Sequence[Section]:
        """The body of the page."""

    @abstractmethod
    def _record(self) -> dict[str, Any]:
        """The keys of the JSON that are this kind of result's own."""

    @property
    def lead(self) -> str:
        """A line above the headline that sets the scene, if one is needed."""
        return ""

    def tiles(self) -> Sequence[Tile]:
        """The few figures that matter most."""
        return []

    def __str__(self) -> str:
        opening = [line for line in (self.lead, self.headline) if line]
        tiles = text_table([tile[:3] for tile in self.tiles()], right=[1])
        body = [list(_lines(section)) for section in self.sections() if section.printed]
        return "\n\n".join("\n".join(lines) for lines in (opening, tiles, *body) if lines)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.headline}>"

    def to_dict(self) -> dict[str, Any]:
        """What `to_json` writes."""
        stamp = {"format": self.json_format, "version": self.json_version}
        stamp |= {"lead": self.lead} if self.lead else {}
        return stamp | {"headline": self.headline, "provenance": self.provenance} | self._record()

    def to_json(self, path: PathLike | None = None) -> str:
        """The result for other programs, also written to `path` if one is given."""
        return records.to_json(self.to_dict(), path)

    def to_html(self, path: PathLike | None = None) -> str:
        """One offline page, also written to `path` if one is given."""
        from ifonly.report.html import render

        return render("ifonly.report", "result.html", path, result=self)

    def _repr_html_(self) -> str:
        from ifonly.report.html import notebook_frame

        return notebook_frame(self.to_html())

    def draw(self, chart: Chart, **options: Any) -> "Figure":
        """Draw one of the result's charts."""
        subject = self if chart.of is None else chart.of
        plots = import_module(getattr(subject, "plots_module", self.plots_module))
        return getattr(plots, chart.plot)(subject, **chart.options, **options)


def _lines(section: Section) -> Iterator[str]:
    for block in section.blocks:
        if isinstance(block, Text):
            yield str(block)
        elif isinstance(block, Table):
            cells = [
                line
                for row in (block.header, *block.rows)
                for line in zip_longest(*(str(cell).split("\n") for cell in row), fillvalue="")
            ]
            width = len(block.header)
            yield from text_table(cells, right=range(width - block.numeric, width))
        elif isinstance(block, Section) and block.printed:
            yield from _lines(block)
