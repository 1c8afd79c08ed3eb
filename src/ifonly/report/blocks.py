"""The parts that a result is laid out in. They hold plain text, which pages escape."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, NamedTuple

import pandas as pd

Tone = Literal["", "muted", "note", "good", "caution", "bad"]


class Tile(NamedTuple):
    """One figure at the top of a page."""

    label: str
    value: str
    note: str = ""
    tone: Tone = ""


class Text(NamedTuple):
    """A paragraph. A tone other than "muted" frames it, and `advice` follows in bold.

    As a table's cell, it is marked in its tone.
    """

    text: str
    tone: Tone = ""
    advice: str = ""

    def __str__(self) -> str:
        return f"{self.text} {self.advice}".rstrip()


class Bar(float):
    """A table's cell: a share, which a page also draws as a bar."""

    def __str__(self) -> str:
        return f"{self:.0%}"


class Table(NamedTuple):
    """Worded cells, of one line or several. The last `numeric` columns align right."""

    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    numeric: int = 0

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "Table":
        """The index as the first column, and the figures beside it."""
        header = [frame.index.name or "", *frame.columns]
        return cls(header, list(frame.itertuples()), len(frame.columns))


@dataclass(frozen=True)
class Chart:
    """A figure, by the name of the function that draws it in its result's module of plots.

    The function is called with the result, or with `of` if that is given, and with `options`.
    An `of` that has a `plots_module` of its own is drawn by that.
    Only a page draws it, so text and JSON never load matplotlib.
    """

    plot: str
    caption: str = ""
    _: KW_ONLY
    of: Any = None
    options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Section:
    """A titled part of a page, which may hold further ones. Blocks that are None are skipped."""

    title: str
    blocks: Sequence["Text | Table | Chart | Section | None"]
    _: KW_ONLY
    folded: bool = False  # closed until the reader opens it
    printed: bool = False  # the terminal shows its texts and tables too
