"""Numbers, counts and tables as people read them."""

import math
import re
import shlex
import sys
from collections.abc import Iterable, Sequence
from typing import Any

_GROUPED_FROM = 10_000


def number(value: float, resolution: float | None = None) -> str:
    """`value` to three digits, or finely enough to show two digits of a `resolution`.

    A reading of 1419.63 that moved by 4.2 prints as 1419.6 with `resolution=4.2`. From 10,000
    up, thousands are set apart.
    """
    if not math.isfinite(value):
        return "–"
    largest = max(abs(value), abs(resolution or 0))
    if largest == 0:
        return "0"
    size = math.floor(math.log10(largest))
    last = round(math.log10(last_digit(resolution))) if resolution else size - 2
    if not -5 <= size < 12:
        return f"{round(value, -last):.{max(size - last, 0)}e}"
    places = max(-last, 0)
    value = round(value, places) + 0
    return f"{value:{_grouping(value)}.{places}f}"


def _grouping(value: float) -> str:
    return "," if abs(value) >= _GROUPED_FROM else ""


def last_digit(resolution: float) -> float:
    """What the second digit of `resolution` is worth."""
    return 10.0 ** (math.floor(math.log10(abs(resolution))) - 1)


def exact(value: float) -> str:
    """A number that the user gave, in full: 1,500,000 and 0.25."""
    return f"{value:{_grouping(value)}.12g}"


def rounded(value: float, digits: int = 6) -> str:
    """As "g" formats it, but a large number is in full: 1,461,010 and 0.25."""
    return exact(float(f"{value:.{digits}g}"))


def percent(share: float) -> str:
    """Such as 38% and 1.7%. It reads 0% or 100% only where it is."""
    if 0.995 <= share < 1:
        return "over 99%"
    if 0 < share < 0.0005:
        return "under 0.1%"
    return f"{share:.1%}" if 0 < share < 0.0995 else f"{share:,.0%}"


def quantity(value: float, unit: str = "", resolution: float | None = None) -> str:
    """A number with its physical unit, if it has one."""
    return f"{number(value, resolution)} {unit}".rstrip()


def with_unit(name: str, unit: str) -> str:
    """Such as "speed (m/s)", for an axis or a title."""
    return f"{name} ({unit})" if unit else name


def against_threshold(score: float, threshold: float) -> str:
    """Such as "score 3.10, threshold 2.00", with the digits to show which is higher."""
    near = 10 * abs(score - threshold)
    fine = near if near < abs(threshold) / 10 else None
    return f"score {number(score, fine)}, threshold {number(threshold, fine)}"


def counted(count: int, noun: str) -> str:
    """Such as "1 row" and "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def joined(words: Iterable[str], conjunction: str = "and", most: int | None = None) -> str:
    """Such as "a, b and c", or with `most=1`, "a and 2 more"."""
    words = list(words)
    if most is not None and len(words) > most:
        words[most:] = [f"{len(words) - most:,} more"]
    *others, last = words or [""]
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def as_option(keyword: str) -> str:
    """A keyword such as max_gap, as the command line spells it."""
    return f"--{keyword.replace('_', '-')}"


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


def plain_label(label: Any) -> str:
    """A class as one would type it. A column with blanks turns 1 into 1.0, the same class."""
    return f"{label:.15g}" if isinstance(label, float) else str(label)


def class_name(label: Any) -> str:
    return label if isinstance(label, str) and not label.isdecimal() else f"class {label}"


def quoted_class(label: Any) -> str:
    """A class within a sentence: 'healthy', or class 1."""
    return repr(label) if class_name(label) == label else class_name(label)
