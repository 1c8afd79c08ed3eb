"""Taking out the rows of an export that are not data."""

import re

import pandas as pd

from ifonly.data.io.cells import looks_numeric
from ifonly.data.io.stamps import looks_dated

_MOST_FOOTER_ROWS = 20
_FOOTER = re.compile(r"(?i)\$RT_\w+\$|((grand )?totals?|sum|summe|average|mean|min|max|count):?")


def without_header(chunk: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Files that were pasted together repeat their header."""
    places = [place for place, name in enumerate(names) if name]
    if any(chunk[place].dtype.kind != "O" for place in places):
        return chunk
    same = [chunk[place].astype(str).str.strip("\ufeff ") == names[place] for place in places]
    return chunk[~pd.concat(same, axis=1).all(axis=1)]


def without_empty_rows(chunk: pd.DataFrame) -> pd.DataFrame:
    return chunk.dropna(how="all") if chunk[0].hasnans else chunk


def drop_footer(chunks: list[pd.DataFrame], valued: list[int]) -> list[str]:
    """Take totals, remarks and empty rows off the end, and give the first cell of each."""
    footers: list[str] = []
    while chunks and len(footers) < _MOST_FOOTER_ROWS:
        if (last := chunks[-1].last_valid_index()) is None:
            chunks.pop()
            continue
        chunk = chunks[-1] = chunks[-1].loc[:last]
        cells = chunk.iloc[-1].dropna()
        place, first = cells.index[0], cells.iloc[0]
        if not isinstance(first, str) or (chunk[place] == first).sum() > 1:
            break
        first = first.strip()
        is_remark = place in valued or len(cells) == 1 < chunk.shape[1]
        if (
            looks_numeric(first)
            or looks_dated(first)
            or not (is_remark or _FOOTER.fullmatch(first))
        ):
            break
        footers.insert(0, first)
        chunks[-1] = chunk.iloc[:-1]
    return footers
