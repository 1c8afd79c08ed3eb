"""What every source gives, and what it is told."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from ifonly.data.panel import Panel
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError
from ifonly.models.model import Model
from ifonly.progress import Progress


class SourceDown(IfonlyError):
    """A folder or a database cannot be reached now, and may be later."""


@dataclass(frozen=True)
class Delivery:
    """Rows or windows from one file or query, with the bookmark to store once they are in."""

    name: str
    bookmark: Any
    data: Panel | Windows | None = None
    how: Literal["whole", "appended", "given"] = "given"  # all of a file, its new lines, or neither
    arrived: float | None = None  # seconds since 1970
    note: str = ""  # why there is no data, or not all
    if_refused: Any = None  # the bookmark for data that the study cannot use; None ends the run


@dataclass(frozen=True)
class Request:
    """What a study tells a source."""

    model: Model
    like: Windows  # one window of the reference
    bookmarks: dict[str, bytes]
    reading: dict[str, Any]  # the options of `read_table` that the study was made with
    progress: Progress


class Source(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def options(self) -> dict[str, Any]:
        """The stride and the options for reading, which a study remembers."""

    def deliveries(self, request: Request) -> Iterator[Delivery]: ...
