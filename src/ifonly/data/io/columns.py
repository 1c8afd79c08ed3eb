"""Deciding whether a column holds numbers, truth values or text."""

import pandas as pd

from ifonly.data.io.cells import NO_READING, Decimal, as_text, looks_numeric, to_numbers
from ifonly.data.names import plays
from ifonly.errors import listing
from ifonly.text import counted


def typed(pieces: list[pd.Series], name: str, mark: Decimal | None, notes: list[str]) -> pd.Series:
    """One column from its pieces: numbers if most cells are, else truth values or text."""
    parsed = [piece for piece in pieces if piece.dtype.kind in "iuf"]
    if len(parsed) == len(pieces):
        return pd.concat(pieces)
    text = pd.concat([_tidy(piece) for piece in pieces if piece.dtype.kind not in "iuf"])
    opening = [cell for cell in text.dropna().head(1000) if cell.casefold() not in NO_READING]
    if opening and {cell.casefold() for cell in opening} <= {"true", "false"} and not parsed:
        truth = text.str.lower().map({"true": True, "false": False})
        if truth.count() == text.count():
            return truth.astype(float if truth.hasnans else bool)
    if any(map(pd.Series.count, parsed)) or 2 * sum(map(looks_numeric, opening)) >= len(opening):
        values = to_numbers(text, mark, name)
        odd = text[values.isna()].dropna()
        odd = odd[~odd.str.lower().isin(NO_READING)]
        column = pd.concat([*parsed, values]).sort_index()
        allowed = 0 if plays(name, "unit") else column.count()
        if len(odd) <= allowed and (column.count() or not text.count()):
            if len(odd):
                notes.append(
                    f"{name!r} has {counted(len(odd), 'cell')} with no number, read as missing: "
                    f"{listing(odd.unique(), 3)}."
                )
            return column
    as_written = [as_text(piece.convert_dtypes()) for piece in parsed]
    return pd.concat([*as_written, text]).sort_index()


def _tidy(piece: pd.Series) -> pd.Series:
    """Ids that look the same must be the same, whatever their padding, spaces and accents."""
    text = as_text(piece)
    if text.str.contains("[^ -~]", na=False).any():
        text = text.str.normalize("NFC").str.replace("\0", "").str.replace("\u00a0", " ")
    text = text.str.strip()
    return text.where(text != "")
