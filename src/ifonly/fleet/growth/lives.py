"""Which machine a unit's rows belong to: one that the study knows, or a new life."""

import re
from collections import defaultdict
from collections.abc import Callable
from difflib import get_close_matches
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Any, Literal

import numpy as np

from ifonly.fleet.store.machines import Machine, MachineStore

Overlap = Literal["none", "alike", "other"]
_DATE = re.compile(
    r"(?<!\d)(\d{4}[-_./]?\d\d[-_./]?\d\d|\d\d?[-_.]\d\d?[-_.]\d{4}|\d{4}[-_./]\d\d(?!\d))"
    r"([T_ -]\d\d([-_.:h]?\d\d){1,2})?(?!\d)"
)
_LAST_NUMBER = re.compile(r"\d+(?=\D*$)")
_COMPARED = 4  # machines without ids, to see whether a file repeats or continues one


class Lives:
    """The study's machines, during one delivery.

    Rows with an id and dates belong to the machine of that id. Cycle numbers that start again with
    other readings begin a new life. Rows without an id go by their file's name and by their times.
    """

    def __init__(self, store: MachineStore, source: str, number: int, dated: bool) -> None:
        self.all = store.machines()
        self._store, self._source, self._dated = store, source, dated
        self._own = store.origins(number) if source else set()
        self._next = store.next_machine()
        self._by_unit: dict[str | None, list[Machine]] = defaultdict(list)
        for machine in reversed(self.all):
            self._by_unit[None if machine.unit is None else str(machine.unit)].append(machine)

    def find(
        self, unit: Any, noun: str, keys: np.ndarray, overlap: Callable[[Machine], Overlap]
    ) -> Machine:
        """`overlap` compares these rows with those that a machine has at the same times."""
        known = self._by_unit[None if unit is None else str(unit)]
        if not known and isinstance(unit, str) and unit.isdecimal():
            known = self._unpadded(unit, noun)
        if own := [machine for machine in known if machine.id in self._own]:
            return own[0]

        def met(machine: Machine) -> Overlap:
            apart = keys[0] > machine.last or keys[-1] < machine.first
            return "none" if apart else overlap(machine)

        found = self._nameless(known, met) if unit is None else self._named(known, keys, met)
        if found is None:
            name = PurePosixPath(self._source).with_suffix("").as_posix() if self._source else noun
            name = _DATE.sub("", name).strip("-_./ ") or noun if unit is None else f"{noun} {unit}"
            if unit is not None and known and not any(map(self._beside, known)):
                name += f" ({'/'.join(_site(self._source)) or self._source})"
            found = Machine(self._next, unit, self._source, name, float(keys[0]), -np.inf)
            self._next += 1
            self.all.append(found)
        return found

    def _unpadded(self, unit: str, noun: str) -> list[Machine]:
        """A study of version 2 has "007" as 7, and so do the rows recovered from it."""
        recovered = [
            m for m in self._by_unit[str(int(unit))] if m.unit == int(unit) and not m.source
        ]
        if not (recovered and (manifest := self._store.manifest()) and manifest.data):
            return []
        for machine in recovered:
            machine.unit, machine.name = unit, f"{noun} {unit}"
            self._store.rename_unit(machine)
        return recovered

    def _beside(self, machine: Machine) -> bool:
        """Whether its rows came from the same folder. Two sites may use the same ids."""
        return _site(machine.source) == _site(self._source)

    def _named(
        self, known: list[Machine], keys: np.ndarray, met: Callable[[Machine], Overlap]
    ) -> Machine | None:
        known = sorted(known, key=lambda machine: not self._beside(machine))
        if not known or (self._dated and self._beside(known[0])):
            return known[0] if known else None
        meetings = [met(machine) for machine in known]
        if "alike" in meetings:
            return known[meetings.index("alike")]
        again = keys[0] <= known[0].first and len(keys) > 1
        if meetings[0] == "none" or (self._beside(known[0]) and not again):
            return known[0]
        known[0].retired = known[0].retired or self._beside(known[0])
        return None

    def _nameless(self, known: list[Machine], met: Callable[[Machine], Overlap]) -> Machine | None:
        if len(known) == 1 and not self._source:
            return known[0]
        family = [machine for machine in known if _family(machine.source) == _family(self._source)]
        by_source = {machine.source: machine for machine in reversed(family or known)}
        for source in get_close_matches(self._source, by_source, _COMPARED, cutoff=0):
            meeting = met(machine := by_source[source])
            if meeting == "alike" or (meeting == "none" and (family or len(known) == 1)):
                return machine
        return None


@lru_cache(2**14)
def _site(source: str) -> tuple[str, ...]:
    """A file's folders, but for those that name a date or a part of a dataset."""
    folders = PurePosixPath(source).parent.parts
    return tuple(f for f in folders if not (_DATE.search(f) or f.isdecimal() or "=" in f))


@lru_cache(2**14)
def _family(source: str) -> str:
    """A file's name without its date or, if it has none, without its last number."""
    path = PurePosixPath(source or ".")
    stem, dates = _DATE.subn("", str(path.parent / path.stem))
    return stem if dates else str(path.parent / _LAST_NUMBER.sub("", path.stem))


def compared(old: np.ndarray, new: np.ndarray) -> Overlap:
    """For two sets of readings or verdicts. A correction leaves most rows or some sensor alone."""
    _, ours, theirs = np.intersect1d(old["key"], new["key"], True, return_indices=True)
    if not len(ours):
        return "none"
    field = "values" if "values" in (old.dtype.names or ()) else "digest"
    before, now = (part.reshape(len(ours), -1) for part in (old[field][ours], new[field][theirs]))
    same = (before == now) | ((before != before) & (now != now))
    varied = (np.diff(np.sort(now, axis=0), axis=0) > 0).sum(0) >= min(8, len(now) / 2)
    alike = same.all(1).mean() >= 0.5 or (len(now) > 2 and (varied & (same.mean(0) > 0.9)).any())
    return "alike" if alike else "other"
