"""A daily file of 05.11.2026 does not tell day from month, but that of the 13th beside it does."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from ifonly.data.io.stamps import AmbiguousDates
from ifonly.data.io.tables import read_panel
from ifonly.data.names import natural_order
from ifonly.errors import IfonlyError

_Read = TypeVar("_Read")
_MOST_ASKED, _ENOUGH = 60, 3  # files, and those among them that must agree
_YEAR_LAST = re.compile(r"(?<!\d)(?<!\d[-_.])(\d\d?)[-_.](\d\d?)[-_.]((?:19|20)\d\d)(?!\d)")


def oldest_first(names: Collection[str]) -> list[str]:
    """Names in their natural order, but with "31.10.2026" before "01.11.2026"."""
    dates = [date for name in names for date in _YEAR_LAST.findall(name)]
    firsts, seconds = ({int(date[place]) for date in dates} for place in (0, 1))
    # Where neither passes 12, the day is the one that changes more often.
    month_first = max(firsts, default=0) <= 12 and (
        max(seconds, default=0) > 12 or len(seconds) > len(firsts)
    )
    form = r"\3-\1-\2" if month_first else r"\3-\2-\1"
    return sorted(names, key=lambda name: natural_order(_YEAR_LAST.sub(form, name)))


class DateOrder:
    """Reads a folder's ambiguous files in the order that its other files show."""

    def __init__(
        self, files: Callable[[], dict[str, Path]], tell: Callable[[list[str]], None]
    ) -> None:
        self._files, self._tell = files, tell
        self._order: str | None = None
        self._asked: list[Path] = []

    def read(self, read: Callable[..., _Read], options: dict[str, Any]) -> _Read:
        """`read` takes the `options` of `read_table`."""
        try:
            return read(**options)
        except AmbiguousDates:
            self._order = self._order or self._shown(options)
            if self._order is None:
                raise
        self._tell([f"Read dates {self._order}, as other files in the folder have them."])
        return read(**options | {"dates": self._order})

    def _shown(self, options: dict[str, Any]) -> str | None:
        if (paths := list(self._files().values())) == self._asked:
            return None
        self._asked, shown = paths, []
        for path in paths[:: len(paths) // _MOST_ASKED | 1]:
            fitting = []
            for order in ("day-first", "month-first"):
                with suppress(IfonlyError, OSError):
                    read_panel(path, **options | {"dates": order})
                    fitting.append(order)
            if len(fitting) == 1:
                shown += fitting
            if len(shown) == _ENOUGH:
                break
        return shown[0] if len(set(shown)) == 1 else None
