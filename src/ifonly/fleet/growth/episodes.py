"""One case for each episode of alarms. A case keeps its number as its episode changes."""

import itertools
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from ifonly.data.naming import name_of
from ifonly.data.windows import Windows
from ifonly.fleet.digests import plain_ids
from ifonly.fleet.store.episodes import EpisodeStore
from ifonly.fleet.store.machines import Machine
from ifonly.fleet.timebase import Timebase

PICKS = ("first", "settled", "strongest", "last", "alarms", "windows")
_EARLY = 3  # alarms; by default the first message is sent here


class Change(NamedTuple):
    """A machine's verdicts up to its last. Those from the key `since` on may have changed."""

    machine: Machine
    verdicts: np.ndarray
    since: float
    window: Callable[..., Windows | None]  # by its key, unless its readings are gone


@dataclass
class _Episode:
    change: Change
    alarms: np.ndarray
    case: int | None


class Episodes:
    """Writes the cases of one delivery."""

    def __init__(self, store: EpisodeStore, pick: str, model: str, settled: int) -> None:
        """`settled` counts the alarms after which a fault fills half a window."""
        self._stages = _EARLY, max(settled, _EARLY)
        self._store, self._pick, self._model = store, pick, model
        self._source_name = cache(store.source_name)

    def settle(self, changes: list[Change], timebase: Timebase, order: str) -> None:
        """New cases are numbered by the field `order` of their first verdict."""
        episodes = [episode for change in changes for episode in self._matched(change)]
        for episode in sorted(episodes, key=lambda episode: episode.alarms[order][0]):
            machine, _, since, window = episode.change
            case = episode.case or self._store.add_case(machine.unit, machine.id, self._model)
            alarms = episode.alarms[episode.alarms["key"] >= since]
            self._add_alarms(case, alarms, timebase.shown(alarms["key"]), alarms["key"].tolist())
            self._pick_window(case, window)

    def settle_untimed(self, windows: Windows, verdicts: np.ndarray) -> None:
        """Windows without times form no episodes: each alarm is a case."""
        for row in np.flatnonzero(self._wanted(verdicts)):
            window = windows[row]
            unit = None if window.unit_ids is None else plain_ids(window.unit_ids).item()
            case = self._store.add_case(unit, None, self._model)
            self._add_alarms(case, verdicts[[row]], [None], [None])
            self._pick_window(case, lambda *_, window=window, **__: window)  # type: ignore[misc]

    def _wanted(self, verdicts: np.ndarray) -> np.ndarray:
        return ~(verdicts["lead"] > 0) | (self._pick == "windows")

    def _matched(self, change: Change) -> list[_Episode]:
        """The episodes that the change touches, each with the case that it had."""
        start = np.searchsorted(change.verdicts["key"], change.since)
        said = change.verdicts[max(start - 1, 0) :]  # an episode may run on from the last unchanged
        earliest = said["key"][0] if start else change.since
        cases, wanted = self._store.cases_from(change.machine.id, earliest), self._wanted(said)
        for case in cases:
            self._store.drop_alarms(case["id"], change.since)
        alarm = said["lead"] <= 0
        joined = said["joined"][1:] & alarm[1:] & alarm[:-1] & (np.diff(said["verdict"]) == 0)
        joined &= self._pick not in ("alarms", "windows")
        episodes, left = [], []
        edges = np.r_[0, np.flatnonzero(~joined) + 1, len(said)] if wanted.any() else ()
        for first, stop in itertools.pairwise(edges):
            if wanted[first]:
                low, high = said["key"][[first, stop - 1]]
                while cases and cases[0]["until"] < low:
                    left.append(cases.pop(0))
                same = cases[: bisect_right(cases, high, key=itemgetter("since"))]
                if low >= change.since:  # where episodes merge, an expert's answer lives on
                    same.sort(key=lambda case: (case["answer"] == "open", case["id"]))
                if same:
                    cases.remove(same[0])
                episodes.append(_Episode(change, said[first:stop], same[0]["id"] if same else None))
        for case in (*left, *cases):
            self._store.sum_up(case["id"])
        return episodes

    def _add_alarms(self, case: int, alarms: np.ndarray, times: list, keys: list) -> None:
        sources = map(self._source_name, alarms["source"].tolist())
        position, digest, lead, doubt = (
            alarms[name].tolist() for name in ("position", "digest", "lead", "doubt")
        )
        rows = zip(sources, position, times, digest, keys, lead, doubt, strict=True)
        self._store.add_alarms(case, rows)

    def _pick_window(self, number: int, window_at: Callable[..., Windows | None]) -> None:
        case = self._store.sum_up(number)
        assert case is not None
        # In stages, so that a growing episode is explained three times at the most.
        stage = max((count for count in self._stages if count <= case["alarms"]), default=1)
        for alarm in self._store.candidates(case, self._pick, stage):
            if (alarm["key"], alarm["digest"]) == (case["picked"], case["digest"]):
                if alarm["position"] != case["position"]:  # late rows came before it
                    self._store.set_position(number, alarm["position"])
                break
            if (window := window_at(alarm["key"], with_past=True)) is not None:
                name = _name(window, alarm["source"], alarm["position"])
                self._store.set_window(alarm, window, name, self._model)
                break
        known = self._store.strongest_digest(number)
        for alarm in self._store.strongest_first(number):
            if alarm["digest"] == known:
                break
            if (window := window_at(alarm["key"])) is not None:
                self._store.set_strongest(number, alarm["digest"], window)
                break


def _name(window: Windows, file: str, position: int) -> str:
    place = f"window {position}" if window.ends is None else ""
    return ", ".join(
        filter(None, [file if window.unit_ids is None else "", name_of(window), place])
    )
