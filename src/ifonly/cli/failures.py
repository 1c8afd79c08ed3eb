"""The options that tell units that failed from those that still run."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from cyclopts import Parameter

from ifonly.cli.reading import Windowing
from ifonly.data.names import names_in
from ifonly.errors import IfonlyError

if TYPE_CHECKING:
    from ifonly.data.windows import Windows


@Parameter(name="*", group="Units that still run")
@dataclass(frozen=True, kw_only=True)
class Failures:
    """By default each unit fails on its last row.

    Parameters
    ----------
    running
        The units that still ran on their last row: their ids, separated by commas; 'all'; 'none';
        or a column that says 1, yes or running there.
    failed
        Or else those that failed: their ids, or a column that says 1, yes or failed.
    """

    running: str | None = None
    failed: str | None = None

    def read(
        self, windowing: Windowing, cut: Callable[[Windowing], "Windows"]
    ) -> tuple["Windows", dict[str, Any]]:
        """The windows from `cut`, and the keywords that mark their units."""
        windows, keywords = cut(windowing), dict[str, Any]()
        ids = set() if windows.unit_ids is None else set(map(str, set(windows.unit_ids.tolist())))
        for option, text in vars(self).items():
            if text is None or text.casefold() in ("all", "none") or text in windows.channels:
                keywords[option] = text
            elif "," in text or text in ids or text.isdecimal():
                keywords[option] = names_in(text)
            elif windowing.label is None:  # a column of words, or one that the model does not read
                windows, keywords[option] = cut(replace(windowing, label=text)), "label"
            else:
                raise IfonlyError(f"--{option} is about failures, so leave out --label.")
        return windows, keywords
