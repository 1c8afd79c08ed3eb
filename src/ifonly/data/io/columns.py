"""Deciding whether a column holds numbers, truth values or text."""

import pandas as pd

from ifonly.data.io import ids
from ifonly.data.io.cells import (
    NO_READING,
    Decimal,
    as_text,
    is_no_reading,
    looks_numeric,
    to_numbers,
)
from ifonly.errors import listing
from ifonly.text import counted

MOST_STATES = 12
_MOST_ERROR_WORDS = 3


def typed(
    pieces: list[pd.Series],
    name: str,
    mark: Decimal | None,
    notes: list[str],
    naming: ids.Naming | None = None,
) -> pd.Series:
    """One column from its pieces: numbers if it is a sensor's, else truth values or text."""
    parsed, text = _parted(pieces)
    if text is None:
        return pd.concat(pieces)
    opening = [cell for cell in text.dropna().head(1000) if not is_no_reading(cell)]
    if opening and {cell.casefold() for cell in opening} <= {"true", "false"} and not parsed:
        truth = text.str.lower().map({"true": True, "false": False})
        if truth.count() == text.count():
            return truth.astype(float if truth.hasnans else bool)
    if naming and ids.stays_text(text, naming):
        return _written(parsed, text)
    words = {cell for cell in opening if not looks_numeric(cell)}
    if len(words) > max(len(opening) / 2, _MOST_ERROR_WORDS) and not parsed:
        return text
    if opening and not parsed and not any(map(looks_numeric, text.dropna().unique()[:1000])):
        return text
    values = to_numbers(text, mark, name)
    odd = text[values.isna()].dropna()
    odd = odd[~odd.str.lower().isin(NO_READING)]
    column = pd.concat([*parsed, values]).sort_index()
    if not _is_sensor(column.dropna(), odd, text.count()):
        return _written(parsed, text)
    if len(odd):
        notes.append(
            f"{name!r} has {counted(len(odd), 'cell')} with no number, read as missing: "
            f"{listing(odd.unique(), 3)}."
        )
    return column


def mixed(pieces: list[pd.Series], name: str, mark: Decimal | None) -> pd.Series:
    """One column in which each cell is a number or else its text."""
    parsed, text = _parted(pieces)
    if text is not None:
        values = to_numbers(text, mark, name)
        parsed.append(values.astype(object).where(values.notna(), text.astype(object)))
    return pd.concat(parsed).sort_index()


def _parted(pieces: list[pd.Series]) -> tuple[list[pd.Series], pd.Series | None]:
    """The pieces that are numbers already, and all the others as one text."""
    others = [_tidy(piece) for piece in pieces if piece.dtype.kind not in "iuf"]
    parsed = [piece for piece in pieces if piece.dtype.kind in "iuf"]
    return parsed, pd.concat(others) if others else None


def _written(parsed: list[pd.Series], text: pd.Series) -> pd.Series:
    return pd.concat([*(as_text(piece.convert_dtypes()) for piece in parsed), text]).sort_index()


def _is_sensor(numbers: pd.Series, odd: pd.Series, texts: int) -> bool:
    """Whether the `odd` words stand for lost readings among these numbers."""
    words = odd.unique()
    if all(map(is_no_reading, words)):
        return bool(len(numbers) or len(odd) or not texts)
    measured = (numbers % 1 != 0).any() or numbers.nunique() > MOST_STATES
    if not measured and odd.str.fullmatch(r"[A-Za-z]+[-_ ]?\d+|\d+[A-Za-z]").all():
        return False  # codes, such as 0, 1 and E7
    return len(odd) <= len(numbers) or bool(measured and len(words) <= _MOST_ERROR_WORDS)


def _tidy(piece: pd.Series) -> pd.Series:
    """Ids that look the same must be the same, whatever their padding, spaces and accents."""
    text = as_text(piece)
    if text.str.contains("[^ -~]", na=False).any():
        text = text.str.normalize("NFC").str.replace("\0", "").str.replace("\u00a0", " ")
    text = text.str.strip()
    return text.where(text != "")
