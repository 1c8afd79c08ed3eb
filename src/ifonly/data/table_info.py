"""What a file tells of its table beyond the cells."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from typing import Any

import pandas as pd

from ifonly.errors import IfonlyError


@dataclass
class TableInfo:
    """Readers fill it in. It crosses to users and back as a DataFrame's `attrs`, only here."""

    physical_units: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    source: str = ""  # the file's name, without its folder
    unit: Any = None  # the columns that the format defines
    time: Any = None
    other_times: list[str] = field(default_factory=list)  # columns that tell the time again
    codes: list[float] = field(default_factory=list)  # the format's own for a missing reading
    settings: list[str] = field(default_factory=list)
    sample_rate: float | None = None
    rpm: dict[str, float] = field(default_factory=dict)  # the shaft speed that each file states
    tags: tuple[str, str] | None = None  # the columns of names and values, in a long form
    held: bool = False  # a log of changes: each value holds until the next row
    recording: bool = False  # a sampled signal, even if its rate is not stated
    rate_in_doubt: str | None = None  # a file whose length hints at another rate than the rest

    @classmethod
    def of(cls, table: pd.DataFrame) -> "TableInfo":
        """What `shown_on` left on a table, or on one that this was derived from."""
        return cls(**{f.name: table.attrs[f.name] for f in fields(cls) if f.name in table.attrs})

    def shown_on(self, table: pd.DataFrame) -> pd.DataFrame:
        """`table`, with what is known in its `attrs`."""
        known = {name: told for name, told in vars(self).items() if told not in (None, "", [], {})}
        known = {name: told for name, told in known.items() if told is not False}
        table.attrs = known | {"notes": self.notes, "physical_units": self.physical_units}
        return table


@contextmanager
def explained_by(notes: Sequence[str]) -> Iterator[None]:
    """Attach the notes on reading to a refusal, since they often explain it."""
    try:
        yield
    except IfonlyError as error:
        for note in notes:
            if note not in getattr(error, "__notes__", ()):
                error.add_note(note)
        raise


Contents = tuple[pd.DataFrame, TableInfo]
"""What the reader of a format gives."""
