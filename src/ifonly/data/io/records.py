"""Which of a folder's files continue each other in time, and so are one machine's record."""

import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise, takewhile
from typing import Any

import numpy as np
import pandas as pd

_PERIOD = re.compile(
    r"""(?ix)
    (?<!\d) (?:19|20)\d\d [-_./\ ]? [01]\d
        (?: [-_./\ ]? [0-3]\d (?: [T_\ -]? \d\d (?:[-_.h]?\d\d){1,2} )? )? (?!\d)
    | (?<!\d) \d\d? [-_.] \d\d? [-_.] (?:19|20)\d\d (?!\d)
    | (?<![a-z]) (?:day|week|month|hour|shift) [-_\ ]? \d+
    | (?<![a-z]) (?:mon|tues|wednes|thurs|fri|satur|sun)day (?![a-z])"""
)
_WORDS = re.compile(r"\d+|[^\W\d_]+")
_MOST_WORDS = 12
_ROLLOVER_SECONDS = 600  # that a logger may lose between two files


@dataclass(frozen=True)
class Extent:
    """A file's times in order, as plain numbers, and a hash of each row."""

    times: np.ndarray
    hashes: np.ndarray
    dated: bool

    @classmethod
    def of(cls, table: pd.DataFrame, time: Any) -> "Extent | None":
        if time is None or not table[time].count():
            return None
        table = table.dropna(subset=[time]).sort_values(time, kind="stable")
        dated = table[time].dtype.kind == "M"
        times = table[time].to_numpy("M8[us]").astype(int) / 1e6 if dated else table[time]
        return cls(np.asarray(times, float), row_hashes(table), dated)


def join_files(extents: dict[str, Extent | None]) -> dict[str, list[str]]:
    """Each record's name, with its files in the order of time.

    Files are one record where each takes up as the last leaves off, or repeats its last rows.
    If their names differ only in a date or a day's number, there may be any gap between them.
    A file without times is a record by itself.
    """
    timed = {name: extent for name, extent in extents.items() if extent is not None}
    order = sorted(timed, key=lambda name: (timed[name].times[0], timed[name].times[-1]))

    def grouped(keys: dict[str, Any], any_gap: bool = False) -> list[list[str]]:
        groups = defaultdict(list)
        for name in order:
            groups[keys[name]].append(name)
        records = []
        for names in groups.values():
            joined = _run_on([timed[name] for name in names], any_gap)
            records += [names] if joined else [[name] for name in names]
        return records

    records = grouped({name: _PERIOD.sub("\0", name) for name in timed}, any_gap=True)
    if len(records) == len(timed):
        # Some part of the names may tell the machine: try each way to leave the rest out.
        words = {name: _WORDS.findall(name) for name in timed}
        cuts = range(min(max(map(len, words.values()), default=0), _MOST_WORDS) + 1)
        trials = [{name: tuple(own[:cut]) for name, own in words.items()} for cut in cuts]
        trials += [{name: tuple(own[cut:]) for name, own in words.items()} for cut in cuts]
        trials += [{n: (*own[:cut], *own[cut + 1 :]) for n, own in words.items()} for cut in cuts]
        records = min(map(grouped, trials), key=len)
    named = {name: [name] for name in extents if name not in timed}
    for names in records:
        title = _shared_name(names)
        is_taken = title in named or (title in extents and title not in names)
        named[names[0] if is_taken else title] = names
    return named


def row_hashes(table: pd.DataFrame) -> np.ndarray:
    """Equal for equal rows, though one file holds whole numbers where another holds floats."""
    numbers = dict.fromkeys(table.select_dtypes(["number", "bool"]), float)
    return pd.util.hash_pandas_object(table.astype(numbers), index=False).to_numpy()


def _run_on(files: list[Extent], any_gap: bool) -> bool:
    """Whether files, in the order of their first times, never disagree and mostly meet."""
    if len(files) < 2 or len({file.dated for file in files}) > 1:
        return False
    moves = np.concatenate([np.diff(file.times[:1000]) for file in files[:20]])
    if not (moves > 0).any():  # a file for each moment
        moves = np.diff([file.times[0] for file in files])
    if not (moves > 0).any():
        return False
    reach = max(3 * np.median(moves[moves > 0]), np.quantile(moves, 0.99))
    meetings = []
    for earlier, later in pairwise(files):
        gap = later.times[0] - earlier.times[-1]
        # The last row of an export may be unfinished, so it need not come back the same.
        shared = later.hashes[later.times < earlier.times[-1]]
        if len(shared) and np.isin(shared, earlier.hashes).mean() < 0.9:
            return False
        if later.times[-1] > earlier.times[-1]:
            rollover = min(np.ptp(earlier.times) / 50, _ROLLOVER_SECONDS) * earlier.dated
            meetings.append(gap <= max(reach, rollover))
        elif not len(shared):
            return False
    return bool(meetings) and (any_gap or 2 * sum(meetings) > len(meetings) - (len(meetings) > 1))


def _shared_start(lists: list[list[str]]) -> list[str]:
    alike = takewhile(lambda words: len(set(words)) == 1, zip(*lists, strict=False))
    return [words[0] for words in alike]


def _shared_name(names: list[str]) -> str:
    """What the files' names have in common, in whole words."""
    if len(names) == 1:
        return names[0]
    pieces = [re.split(r"(\d+|[\W_]+)", _PERIOD.sub("", name)) for name in names]
    head = _shared_start(pieces)
    tail = _shared_start([own[len(head) :][::-1] for own in pieces])[::-1]
    shared = re.sub(r"([-_ ./])[-_ ./]+|\(\)", r"\1", "".join([*head, *tail]))
    return shared.strip("-_ ./(") or names[0]
