"""Finds cases and machines by their names, as people type them."""

import re
import unicodedata
from collections.abc import Callable


def ranker(text: str) -> Callable[[str, str], int | None] | None:
    """How well a name and its file match the text: 0 is best, and None is no match.

    "7" finds "engine 7, up to cycle 95" first, then "engine 3, up to cycle 7", then "engine 76".
    """
    if not (wanted := _plain(text)):
        return None
    whole = re.compile(rf"(?<!\w){re.escape(wanted)}(?!\w)")
    words = wanted.split()

    def rank(name: str, source: str = "") -> int | None:
        name = _plain(name)
        both, unit = f"{name} {_plain(source)}", name.partition(", ")[0]
        if wanted not in both and not all(word in unit for word in words):
            return None
        ways = f" {unit}".endswith(f" {wanted}"), whole.search(unit), whole.search(both)
        return next(place for place, found in enumerate((*ways, wanted in both, True)) if found)

    return rank


def _plain(text: str) -> str:
    """Without case, accents or idle spaces."""
    if not text.isascii():
        letters = unicodedata.normalize("NFKD", text)
        text = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return " ".join(text.casefold().split())
