"""Numbers, counts and tables as people read them."""

import math
import re
import shlex
import sys
from collections.abc import Iterable, Sequence
from typing import Any


def number(value: float, resolution: float | None = None) -> str:
    """`value` to three digits, or finely enough to show two digits of a `resolution`.

    A reading of 1419.63 that moved by 4.2 prints as 1419.6 with `resolution=4.2`.
    """
    if not math.isfinite(value):
        return "–"
    largest = max(abs(value), abs(resolution or 0))
    if largest == 0:
        return "0"
    size = math.floor(math.log10(largest))
    last = math.floor(math.log10(abs(resolution))) - 1 if resolution else size - 2
    if not -5 <= size < 12:
        return f"{round(value, -last):.{max(size - last, 0)}e}"
    return f"{round(value, max(-last, 0)) + 0:.{max(-last, 0)}f}"


def quantity(value: float, unit: str = "", resolution: float | None = None) -> str:
    """A number with its physical unit, if it has one."""
    return f"{number(value, resolution)} {unit}".rstrip()


def against_threshold(score: float, threshold: float) -> str:
    """Such as "score 3.10, threshold 2.00", with the digits to show which is higher."""
    near = 10 * abs(score - threshold)
    fine = near if near < abs(threshold) / 10 else None
    return f"score {number(score, fine)}, threshold {number(threshold, fine)}"


def counted(count: int, noun: str) -> str:
    """Such as "1 row" and "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def joined(words: Iterable[str]) -> str:
    """Such as "a, b and c"."""
    *others, last = list(words) or [""]
    return f"{', '.join(others)} and {last}" if others else last


def text_table(
    rows: Sequence[Sequence[str]], right: Iterable[int] = (), indent: str = "  "
) -> list[str]:
    """A line for each row, with the columns lined up. Those at the positions `right` end flush."""
    widths, right = [max(map(len, column)) for column in zip(*rows, strict=True)], set(right)
    forms = [f"{'>' if place in right else '<'}{width}" for place, width in enumerate(widths)]
    return [(indent + "  ".join(map(format, row, forms))).rstrip() for row in rows]


def command_line(words: Iterable[object]) -> str:
    """A command to paste. cmd.exe knows only double quotes, so those are used where they do."""
    return " ".join(_shell_word(str(word)) for word in words)


def _shell_word(word: str) -> str:
    windows = sys.platform == "win32"
    # PowerShell takes a bare comma for a list.
    if re.fullmatch(r"[\w+=:./\\-]+" if windows else r"[\w@%+=:,./-]+", word):
        return word
    if windows:  # Backslashes count double only before a quote.
        return '"' + re.sub(r'(\\+)(?="|$)', r"\1\1", word).replace('"', '""') + '"'
    return shlex.quote(word) if re.search(r'["$`\\!]', word) else f'"{word}"'


def class_name(label: Any) -> str:
    return label if isinstance(label, str) and not label.isdecimal() else f"class {label}"


def quoted_class(label: Any) -> str:
    """A class within a sentence: 'healthy', or class 1."""
    return repr(label) if class_name(label) == label else class_name(label)
