"""What every answer of the forecaster can do: print, tabulate, plot and export itself."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from ifonly.errors import IfonlyError, listing
from ifonly.forecasting.history import History
from ifonly.report.html import notebook_frame, render
from ifonly.storage import records
from ifonly.storage.files import PathLike, delivered
from ifonly.text import number

if TYPE_CHECKING:
    from matplotlib.figure import Figure

JSON_VERSION = 1
_SHOWN_ROWS = 100


@dataclass(frozen=True, repr=False, eq=False)
class Result(ABC):
    """An answer about the series of one history. Plots show one series, by default the first."""

    title: ClassVar[str]
    caption: ClassVar[str]
    history: History
    notes: list[str]

    @property
    def ids(self) -> np.ndarray:
        """The series' ids, sorted. Every array of the result has them on its first axis."""
        return self.history.ids.to_numpy()

    @property
    @abstractmethod
    def headline(self) -> str:
        """The answer in a sentence."""

    @abstractmethod
    def to_frame(self) -> pd.DataFrame:
        """The answer as a long table."""

    @abstractmethod
    def plot(self, ax: Any = None, id: object = None) -> "Figure":
        """Draw the series `id`."""

    def __str__(self) -> str:
        return "\n".join([self.headline, *self.notes])

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.headline}>"

    def to_dict(self) -> dict[str, Any]:
        """What `to_json` writes."""
        return {
            "format": f"ifonly.{type(self).__name__.lower()}",
            "version": JSON_VERSION,
            "headline": self.headline,
            "notes": self.notes,
            "rows": records.rows(self.to_frame()),
        }

    def to_json(self, path: PathLike | None = None) -> str:
        """The headline, the notes and the rows of `to_frame`, also written to `path` if given."""
        return delivered(json.dumps(self.to_dict(), indent=1, allow_nan=False), path)

    def to_html(self, path: PathLike | None = None) -> str:
        """An offline page, also written to `path` if given."""
        return page([self], path)

    def _repr_html_(self) -> str:
        return notebook_frame(self.to_html())

    def _keys(self, times: np.ndarray | None = None) -> pd.DataFrame:
        """The id column, and the time column for `times` (series, steps)."""
        names, steps = self.history.names, 1 if times is None else times.shape[1]
        keys = {} if names.unit is None else {names.unit: self.ids.repeat(steps)}
        keys |= {} if times is None else {names.time: pd.Index(times.ravel())}
        return pd.DataFrame(keys, index=range(len(self.ids) * steps))

    def _subject(self) -> str:
        """The target's name, with the series that it is about."""
        names, count = self.history.names, len(self.ids)
        if count > 1:
            return f"{names.target} over all {count} series"
        if names.unit is None:
            return names.target
        kind = "" if isinstance(self.ids[0], str) else "series "
        return f"{names.target} of {kind}{self.ids[0]}"


def page(
    results: Sequence[Result],
    path: PathLike | None = None,
    tiles: Sequence[tuple[str, str, str, str]] = (),
    others: pd.DataFrame | None = None,
) -> str:
    """One section for each result; the first gives the page its headline."""
    from ifonly.report.theme import svg

    return render(
        "ifonly.forecasting",
        "forecast.html",
        path,
        sections=[(item, svg(item.plot()), _shown(item.to_frame())) for item in results],
        tiles=tiles,
        others=None if others is None else _shown(others),
    )


def with_columns(keys: pd.DataFrame, *groups: dict[str, Any]) -> pd.DataFrame:
    """`keys` and more columns. One whose name a user's column has taken gains an underscore."""
    frame = keys.copy()
    for name, values in (item for group in groups for item in group.items()):
        frame[f"{name}_" if name in frame else name] = np.ravel(values)
    return frame


def interval(samples: np.ndarray, level: float) -> np.ndarray:
    """The central `level` of the paths (axis 1), as low and high on a new first axis."""
    if not 0 < level < 1:
        raise IfonlyError(f"An interval's level lies between 0 and 1, such as 0.8, not {level}.")
    return np.quantile(samples, [(1 - level) / 2, (1 + level) / 2], axis=1)


def support_notes(history: History, supported: np.ndarray) -> list[str]:
    if supported.all():
        return []
    series = history.ids[~supported.all(1)]
    where = f" (series {listing(series, 5)})" if len(history.ids) > 1 else ""
    return [
        f"The history does not support {(~supported).sum()} of the {supported.size} steps{where}: "
        "the controls were seldom or never set so in such a state. The answer there is a guess."
    ]


def _shown(frame: pd.DataFrame) -> dict[str, Any]:
    top, cells = frame.head(_SHOWN_ROWS), []
    for _, values in top.items():
        if values.dtype.kind == "f":
            cells.append([number(value) for value in values])
        else:
            cells.append(values.replace({True: "yes", False: "no"} if values.dtype == bool else {}))
    return {
        "header": list(top.columns),
        "rows": list(zip(*(pd.Series(column).astype(str) for column in cells), strict=True)),
        "hidden": len(frame) - len(top),
    }
