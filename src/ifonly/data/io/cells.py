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
    | {"unavailable", "calc failed", "scan off", "not connect", "pt created", "intf shut"}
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
_ERROR = re.compile(r"#-\d+|#[\w/]+[!?]|##+|-?1\.#[A-Z]+0*|Err:\d+")
_NUMBER_LIKE = re.compile(rf"[-+−({SIGNS} ]*[.,]?\d[\d.,'’\s]*([eE][+-]?\d+)?[-){SIGNS} ]*")


def as_text(cells: pd.Series) -> pd.Series:
    """Missing cells stay missing, which pandas 2 would spell out."""
    return cells.astype(str).where(cells.notna())


def is_no_reading(cell: str) -> bool:
    """Whether a cell is one of those words, or an error such as #DIV/0! or #-1."""
    return cell.casefold() in NO_READING or bool(_ERROR.fullmatch(cell))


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
    codes, distinct = pd.factorize(cells)  # Most cells recur, and each is read once.
    rows, cells = cells.index, pd.Series(distinct, dtype=str)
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
    return numbers.reindex(codes).set_axis(rows)


def mixes_thousands(cells: pd.Series) -> bool:
    """Whether whole numbers stand beside such as 1.020, as they do where that is a thousand."""
    distinct = pd.Series(cells.dropna().unique(), dtype=str)
    bare = distinct.str.fullmatch(r"\s*-?[1-9]\d{0,2}\s*").any()
    return bool(bare) and len(reads_both_ways(distinct)) > 0


def sign_of(cells: pd.Series, name: str) -> str | None:
    """The currency or percent sign that texts carry, which is their unit."""
    distinct = pd.Series(cells.dropna().unique(), dtype=str)
    signs = [sign for sign in SIGNS if distinct.str.contains(sign, regex=False).any()]
    if len(signs) > 1:
        raise IfonlyError(f"{name!r} mixes {' and '.join(signs)}. Use one unit throughout.")
    shares = distinct[distinct.str.fullmatch(r"\s*-?0?[.,]\d*[1-9]\d*\s*")]
    if signs == ["%"] and len(shares):
        raise IfonlyError(
            f"{name!r} has percentages and also {shares.iloc[0]!r}, which may be a share or a "
            "percentage. Write them all one way."
        )
    return signs[0] if signs else None


def _plain(cells: pd.Series) -> pd.Series:
    if not cells.str.contains(r"[^\d.,eE+-]|-$", na=False).any():
        return cells
    cells = cells.str.normalize("NFKC").str.strip()
    for form, plain in _RESPELLINGS:
        cells = cells.str.replace(form, plain, regex=True)
    return cells


def _shown(plain: pd.Series) -> list[Decimal]:
    point, comma = (plain.str.fullmatch(form, na=False) for form in _FORMS.values())
    only = (point & ~comma, comma & ~point)
    return [mark for mark, cells in zip(_FORMS, only, strict=True) if cells.any()]
