"""Ids and labels, which stay as they were written: 007 is not 7, and 1.10 is not 1.1."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal

import pandas as pd

from ifonly.data.io.cells import NO_READING, looks_numeric
from ifonly.data.names import plays

Naming = Literal["id", "label", "likely id", "likely label"]
Stated = Mapping[str, Naming]
"""The columns that the user named as the unit or the label."""

_ID_NAME = re.compile(
    r"(?i:(line|site|station|shop|plant|serial|batch|lot|well|meter|customer|article|brand|zip"
    r"|sensor|channel|tag|node|code)[\W_]?(id|no|nr|number|code)?|.*[\W_](id|code))|.*[a-z]I[Dd]"
)
_BLANKS = frozenset({"na", "n/a", "nan", "<na>", "null", "#n/a", "-", "?"})
_PLAIN = r"0|-?[1-9]\d{0,14}"
_PADDED = r"0\d+|\d{16,}"  # A float holds no more than 15 digits.
_DOTTED = r"\d+[.,]\d*[1-9]\d*"
_MOST_CLASSES = 50


def naming(name: str, stated: Stated, sample: Sequence[str] = ()) -> Naming | None:
    """What a column may name, by the user's word, by its header or by its first cells."""
    for given, role in stated.items():
        if given.strip().casefold() == name.casefold():
            return role
    if plays(name, "label"):
        return "likely label"
    if plays(name, "unit") or _ID_NAME.fullmatch(name):
        return "likely id"
    distinct = set(sample) - {""}
    if distinct and all(map(str.isdecimal, distinct)):
        padded = {len(cell) for cell in distinct if re.fullmatch(_PADDED, cell)}
        # Readings are padded to one width, which only larger numbers pass.
        return "likely id" if padded and min(map(len, distinct)) < max(padded) else None
    dotted = [cell for cell in distinct if cell[-1] == "0" and cell.rstrip("0") in distinct]
    twins = any(re.fullmatch(_DOTTED, cell) for cell in dotted)
    return "likely id" if twins and _laid_out_as_ids(pd.Series(sample)) else None


def stays_text(cells: pd.Series, role: Naming) -> bool:
    """Whether numbers would lose some of what these texts say. Plain whole numbers lose nothing."""
    cells = cells.dropna()
    distinct = pd.Series(cells.unique(), dtype=str)
    distinct = distinct[~distinct.str.lower().isin(NO_READING if role == "likely id" else _BLANKS)]
    odd = distinct[~distinct.str.fullmatch(rf"({_PLAIN})([.,]0{{1,2}})?")]
    if odd.empty or role == "id":
        return not odd.empty
    if role != "label" and 2 * len(distinct) > max(len(cells), 16):
        return False
    dotted = odd[odd.str.fullmatch(_DOTTED)]
    twins = dotted.str.rstrip("0").duplicated().any() and len(distinct) <= _MOST_CLASSES
    if twins or odd.str.fullmatch(_PADDED).any():
        return True
    if role == "likely id" and len(dotted):
        return _laid_out_as_ids(cells)
    words = odd[[not looks_numeric(cell) or cell.isalnum() for cell in odd]]
    if role != "label":
        words = words[~words.str.startswith("#")]
    few = len(distinct) <= _MOST_CLASSES or role == "likely id"
    return len(words) > 0 and dotted.empty and few


def filled_down(cells: pd.Series) -> pd.Series:
    """Each id repeated down its block, where it stands only at the top, as in merged cells."""
    given = cells.dropna()
    sparse = 0 < 2 * len(given) <= len(cells) and given.index[0] == cells.index[0]
    return cells.ffill() if sparse and given.is_unique else cells


def _laid_out_as_ids(cells: pd.Series) -> bool:
    """Whether each value has one block of rows, or all take turns."""
    codes, distinct = pd.factorize(cells)
    count = len(distinct)
    if not 1 < count <= len(codes) / 2:
        return False
    blocks = (codes[1:] != codes[:-1]).sum() == count - 1
    return bool(blocks or (codes[count:] == codes[:-count]).all())
