"""Numbers as people and spreadsheets write them."""

import re
from typing import Literal

import numpy as np
import pandas as pd

from ifonly.errors import IfonlyError

Decimal = Literal["point", "comma"]

NO_READING = frozenset(
    {"", "-", "--", "---", "?", "na", "n/a", "nan", "-nan", "nat", "<na>", "null", "none", "#n/a"}
    | {"bad", "bad input", "no data", "i/o timeout", "comm fail", "shutdown", "error"}
)
"""Words that stand for a missing number. In a column of text they stay text."""

SIGNS = "$€£¥%"
_FORMS: dict[Decimal, str] = {
    "point": r"[+-]?((\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?|\.\d+)([eE][+-]?\d+)?",
    "comma": r"[+-]?((\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?|,\d+)([eE][+-]?\d+)?",
}
_RESPELLINGS = [
    ("−", "-"),
    (rf"\s*[{SIGNS}]\s*", ""),
    *[(r"(\d)[ '’](\d\d\d)", r"\1\2")] * 2,  # One pass takes out every other space in millions.
    (r"^\((.*)\)$", r"-\1"),
    (r"^(.+)-$", r"-\1"),
]
_NUMBER_LIKE = re.compile(rf"[-+−({SIGNS} ]*[.,]?\d[\d.,'’\s]*([eE][+-]?\d+)?[-){SIGNS} ]*")


def as_text(cells: pd.Series) -> pd.Series:
    """Missing cells stay missing, which pandas 2 would spell out."""
    return cells.astype(str).where(cells.notna())


def looks_numeric(cell: str) -> bool:
    return bool(_NUMBER_LIKE.fullmatch(cell)) or cell.casefold() in ("inf", "-inf")


def decimal_mark(cells: pd.Series) -> Decimal | None:
    """The mark that these texts show to be the decimal one, if they show just one."""
    shown = _shown(_plain(cells))
    return shown[0] if len(shown) == 1 else None


def reads_both_ways(cells: pd.Series) -> pd.Series:
    """The texts, such as 1,234, whose value depends on which mark is the decimal one."""
    return cells[_plain(cells).str.fullmatch(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", na=False)]


def to_numbers(cells: pd.Series, mark: Decimal | None, name: str) -> pd.Series:
    """Texts as floats, with NaN for those that are no number.

    `mark` is the file's decimal mark, for a column that does not show its own.
    """
    plain = _plain(cells)
    shown = _shown(plain)
    if len(shown) == 1:
        mark = shown[0]
    elif len(doubtful := reads_both_ways(cells)) and (mark is None or shown):
        raise IfonlyError(
            f"In {name!r}, the mark in {doubtful.iloc[0]!r} could set off decimals or thousands. "
            "Give --decimal point or --decimal comma, and use one mark throughout."
        )
    numbers = pd.Series(np.nan, cells.index)
    for each in shown or [mark or "point"]:
        fitting = plain[plain.str.fullmatch(_FORMS[each], na=False)]
        digits = fitting.str.replace("," if each == "point" else ".", "").str.replace(",", ".")
        numbers[fitting.index] = digits.astype(float)
    return numbers


def _plain(cells: pd.Series) -> pd.Series:
    cells = cells.str.normalize("NFKC").str.strip()
    for form, plain in _RESPELLINGS:
        cells = cells.str.replace(form, plain, regex=True)
    return cells


def _shown(plain: pd.Series) -> list[Decimal]:
    point, comma = (plain.str.fullmatch(form, na=False) for form in _FORMS.values())
    only = (point & ~comma, comma & ~point)
    return [mark for mark, cells in zip(_FORMS, only, strict=True) if cells.any()]
