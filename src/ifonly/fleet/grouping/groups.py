"""A study's cases in groups: by their patterns and causes, and under the experts' names."""

from collections import Counter
from dataclasses import dataclass, field
from math import comb

import numpy as np
import pandas as pd

from ifonly.fleet.grouping import modes
from ifonly.fleet.grouping.wording import pattern_words
from ifonly.fleet.manifest import Captions, Manifest
from ifonly.fleet.remedies import Remedy, remedies
from ifonly.fleet.store.groups import GroupStore

FAINT = "no clear pattern"
_NOTES = 5
_ESTABLISHED = 3  # cases
_BY_CHANCE = 0.01


@dataclass(frozen=True, eq=False)
class Mode:
    """The part of a `Group` that needs no explanations. `departure` is (channels, features)."""

    name: str
    named: bool
    new: bool
    pattern: str
    cause: str
    members: list[int] = field(repr=False)
    notes: list[str]
    departure: np.ndarray = field(repr=False)


@dataclass(frozen=True, eq=False)
class Group(Mode):
    """A fault mode: cases that depart from normal in the same way.

    Attributes
    ----------
    name, named
        The name that an expert gave, and True; or else its cause or its pattern in short.
    new
        It has no name, and its cases all came late in the study or after groups were first named,
        or it is one or two cases that fit no other group.
    pattern, cause
        Such as "T50 and Ps30 up; phi down". Under a detector, the cause that most cases share.
    members, notes
        The numbers of its cases, and the five latest notes on any of them.
    departure
        The mean pattern, as (channels, features), in standard deviations of healthy windows. The
        first three features are a channel's level, its slow swings and its noise.
    cases, alarms, units, share
        How many it covers, and its share of all cases. `units` is 0 where they have no ids.
    remedies, remedy, when
        What would have cleared its cases, the commonest first. Of that one, words such as "a lower
        T50 and Ps30", and "in the last 8 cycles", which holds for four in five.
    example, sentence
        The number of a case with an edit of typical size, and its explanation.
    """

    cases: int
    alarms: int
    units: int
    share: float
    remedies: list[Remedy] = field(repr=False)
    remedy: str
    when: str
    example: int
    sentence: str

    @classmethod
    def of(cls, mode: Mode, cases: pd.DataFrame, edits: pd.DataFrame, shape: Captions) -> "Group":
        """`cases` are all that are in a group, indexed by number."""
        own = cases.loc[mode.members]
        ways = remedies(edits[edits["case"].isin(mode.members)], shape)
        changed = own["changed"][own["status"] == "found"].sort_values(kind="stable")
        example = changed.index[len(changed) // 2] if len(changed) else own["alarms"].idxmax()
        return cls(
            **vars(mode),
            cases=len(own),
            alarms=int(own["alarms"].sum()),
            units=own["unit"].nunique(),
            share=len(own) / len(cases),
            remedies=ways,
            remedy=ways[0].remedy if ways else "",
            when=ways[0].when if ways else "",
            example=int(example),
            sentence=own["sentence"].fillna("")[example],
        )

    def __str__(self) -> str:
        cleared = f", cleared mainly by {self.remedy} {self.when}" if self.remedy else ""
        return f"{self.share:.0%} {self.name}{cleared}"


def fault_modes(store: GroupStore) -> list[Mode]:
    """The largest first, and last the cases that are too faint to tell."""
    manifest, rows, notes = store.manifest(), store.patterns(), store.case_notes()
    if manifest is None or not rows:
        return []
    cases = pd.DataFrame(map(tuple, rows), columns=rows[0].keys())
    patterns = np.frombuffer(b"".join(cases["pattern"]), "<f2").astype(np.float32)
    patterns = patterns.reshape(len(cases), len(manifest.channels), -1)
    causes = pd.Index(manifest.channels).get_indexer(cases["cause_channel"])
    points, sizes = modes.directions(patterns, causes)
    numbers = modes.find_modes(points, sizes, cases["machine"].to_numpy())
    keys: dict[str | int, list[int]] = {}
    for row, key in enumerate(_with_names(numbers, cases["group_name"], points)):
        keys.setdefault(key, []).append(row)
    order = sorted(keys, key=lambda key: (key == modes.UNCLEAR, -len(keys[key])))
    taken = Counter(key for key in keys if isinstance(key, str))
    seen, largest = store.settings().seen_cases or np.inf, max(map(len, keys.values()))
    found = []
    for key in order:
        members, departure = sorted(cases["id"][keys[key]].tolist()), patterns[keys[key]].mean(0)
        faint, cause = key == modes.UNCLEAR, _cause(cases.iloc[keys[key]])
        name = key if isinstance(key, str) else _new_name(faint, cause, departure, manifest, taken)
        unfamiliar = members[0] > seen or len(members) < _ESTABLISHED <= largest
        unfamiliar |= _came_late(members, cases["id"])
        own = set(members)
        found.append(
            Mode(
                name=name,
                named=name == key,
                new=unfamiliar and not faint and name != key,
                pattern=FAINT if faint else pattern_words(departure, manifest, 6),
                cause=cause,
                members=members,
                notes=[f"{where}: {text}" for case, where, text in notes if case in own][:_NOTES],
                departure=departure,
            )
        )
    return found


def _came_late(members: list[int], numbers: pd.Series) -> bool:
    """Whether a group began in the latter half of the cases, and too late for that to be chance."""
    since, count = int((numbers >= members[0]).sum()), len(members)
    rare = comb(since, count) / comb(len(numbers), count) < _BY_CHANCE
    return rare and 2 * since <= len(numbers)


def _with_names(numbers: np.ndarray, names: pd.Series, points: np.ndarray) -> list[str | int]:
    """A named case keeps its name. Another takes that of the named cases of its mode it is like."""
    keys, named = numbers.astype(object), names.notna().to_numpy()
    for number in set(numbers[named]) - {modes.UNCLEAR}:
        own = numbers == number
        codes, known = pd.factorize(names[own & named])
        given, others = np.eye(len(known))[codes], np.flatnonzero(own & ~named)
        likeness = modes.likeness_to(points[others], given.T @ points[own & named])
        # A stray case must not lend its name to a whole mode.
        fits = (likeness.max(1) > modes.FITS) | (2 * len(others) <= own.sum())
        for row, code in zip(others[fits], likeness[fits].argmax(1), strict=True):
            keys[row] = known[code]
    keys[named] = names[named].to_numpy(object)
    return keys.tolist()


def _cause(cases: pd.DataFrame) -> str:
    """Where most cases with a cause agree on its channel. Long episodes tell its kind best."""
    counts = cases["cause_channel"].value_counts()
    if counts.empty or 2 * counts.iloc[0] <= max(counts.sum(), len(cases) / 2):
        return ""
    agreeing = cases[cases["cause_channel"] == counts.index[0]]
    return str(agreeing.groupby("cause")["alarms"].sum().idxmax())


def _new_name(
    faint: bool, cause: str, departure: np.ndarray, manifest: Manifest, taken: Counter[str]
) -> str:
    name = FAINT if faint else cause or pattern_words(departure, manifest, 2)
    taken[name] += 1
    return name if taken[name] == 1 else f"{name} ({taken[name]})"
