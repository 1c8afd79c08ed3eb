"""Finds the alarms in a source, and writes one case for each episode of them."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ifonly.counterfactuals.explainer import Explainer
from ifonly.counterfactuals.reference import name_of
from ifonly.counterfactuals.target_region import TargetRegion
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError
from ifonly.fleet.digests import plain_ids
from ifonly.fleet.sources import Folder, InMemory
from ifonly.fleet.store.blobs import end_times, stored_times
from ifonly.fleet.store.cases import CaseStore
from ifonly.fleet.uncertainty import DoubtScorer
from ifonly.progress import Progress
from ifonly.text import counted

PICKS = ("first", "strongest", "last", "alarms", "windows")
_COURSE_POINTS = 400


class _Verdicts(NamedTuple):
    """For each window of a file. One on which the model failed has a lead of NaN."""

    lead: np.ndarray
    verdict: np.ndarray  # a class's position
    level: np.ndarray  # what a timeline shows: the target's probability, or the output


@dataclass
class _UnitState:
    """Where one unit stood at the end of the last file that had it."""

    life: int
    end: Any
    stride: Any = None
    case: int | None = None  # the episode that was going on
    verdict: int = -1
    lead: float = 0.0  # of that episode's strongest alarm


class _Episode(NamedTuple):
    """The part of an episode that lies in one file."""

    rows: np.ndarray
    unit: _UnitState | None = None
    case: int | None = None  # if it began in an earlier file
    lead: float = np.inf  # of its strongest alarm there
    lasts: bool = False  # to the unit's last window


class AlarmScan:
    """Writes the cases of a source into a study, holding one file in memory at a time."""

    def __init__(
        self, store: CaseStore, explainer: Explainer, region: TargetRegion, pick: str
    ) -> None:
        self._store, self._explainer, self._pick = store, explainer, pick
        self._region = region
        self._doubt = DoubtScorer(explainer.reference, region.leads)
        self._units: dict[Any, _UnitState] = {}
        self._lives = itertools.count(1)

    def run(self, source: InMemory | Folder, progress: Progress) -> None:
        notes, holes, used = [], [], False
        files = source.windows(self._explainer.model, self._explainer.reference.example, progress)
        for file, windows in files:
            if isinstance(windows, IfonlyError):
                notes.append(f"Left out {file}: {windows}")
                continue
            used = True
            if len(windows):
                self._add(file, windows)
            if file and windows.holes:
                holes.append(f"{file}: {windows.holes[0]}")
        if not used:
            cause = notes[0] if notes else "They hold too few rows."
            raise IfonlyError(f"None of the files gave a window. {cause}")
        if holes:
            notes.append(f"There are holes in {counted(len(holes), 'file')}, as in {holes[0]}")
        self._store.add_notes(notes)

    def _add(self, file: str, windows: Windows) -> None:
        said = _Verdicts(*np.hstack([self._ask(batch.values) for batch in windows.batches()]))
        doubts, alarms = np.zeros(len(windows)), said.lead <= 0
        doubts[alarms] = self._doubt(windows[alarms], said.lead[alarms])
        episodes = sorted(self._episodes(windows, said), key=lambda episode: episode.rows[0])
        for rows, unit, earlier, lead, lasts in episodes:
            strongest = rows[said.lead[rows].argmin()]
            stronger = earlier is None or said.lead[strongest] < lead
            picked = {"strongest": strongest, "last": rows[-1]}.get(self._pick, rows[0])
            case = earlier or self._open(windows[rows[0]], unit)
            if not earlier or self._pick == "last" or (self._pick == "strongest" and stronger):
                window = windows[picked]
                self._store.set_window(case, window, file, int(picked), _name(window, file, picked))
            self._store.add_alarms(case, windows[rows], file, rows.tolist(), doubts[rows].sum())
            if unit and lasts:
                unit.case, unit.verdict = case, said.verdict[picked]
                unit.lead = min(said.lead[strongest], lead)

    def _ask(self, values: np.ndarray) -> np.ndarray:
        """The rows of `_Verdicts`. A batch on which the model fails is halved to find the cause."""
        try:
            if not np.isfinite(values).all():
                raise IfonlyError("not finite")
            answers = self._explainer.model(values)
        except IfonlyError:
            if len(values) == 1:
                return np.full((3, 1), np.nan)
            return np.hstack([self._ask(half) for half in np.array_split(values, 2)])
        lead, level = self._region.lead(answers), self._region.confidence(answers)
        if answers.verdicts is None or not self._region.goal.is_class:
            assert answers.values is not None
            return np.stack([lead, np.zeros(len(lead)), answers.values.mean(1)])
        return np.stack([lead, answers.verdicts, np.where(np.isnan(level), lead > 0, level)])

    def _episodes(self, windows: Windows, said: _Verdicts) -> Iterator[_Episode]:
        wanted = ~(said.lead > 0) | (self._pick == "windows")
        starts, ends = windows.starts, windows.ends
        if starts is None or ends is None:
            yield from map(_Episode, np.flatnonzero(wanted)[:, None])
            return
        ids = pd.Series(
            np.zeros(len(ends)) if windows.unit_ids is None else plain_ids(windows.unit_ids)
        )
        for unit_id, rows in ids.groupby(ids, sort=False).indices.items():
            rows = rows[np.argsort(ends[rows], kind="stable")]
            unit, first = self._units.get(unit_id), ends[rows[0]]
            if unit is None or unit.end.dtype.kind != ends.dtype.kind or first <= unit.end:
                unit = self._units[unit_id] = _UnitState(next(self._lives), first)
            alarm, verdicts = said.lead[rows] <= 0, said.verdict[rows]
            joined = _advance(unit, starts[rows], ends[rows], windows.length)
            joined &= alarm & np.r_[unit.case is not None, alarm[:-1]]
            joined &= verdicts == np.r_[unit.verdict, verdicts[:-1]]
            joined &= self._pick not in ("alarms", "windows")
            edges = np.r_[0, np.flatnonzero(~joined[1:]) + 1, len(rows)]
            for start, stop in itertools.pairwise(edges):
                if wanted[rows[start]]:
                    earlier = (unit.case, unit.lead) if joined[start] else (None, np.inf)
                    yield _Episode(
                        rows[start:stop], unit, *earlier, stop == len(rows) and alarm[-1]
                    )
            unit.case = None
            self._trace(unit.life, ends[rows], said.lead[rows], said.level[rows])

    def _trace(self, life: int, ends: np.ndarray, leads: np.ndarray, levels: np.ndarray) -> None:
        """Thin a course to the worst window of each stretch, so that no alarm drops out."""
        if len(known := np.flatnonzero(np.isfinite(levels))):
            stretches = np.array_split(known, min(len(known), _COURSE_POINTS))
            kept = [rows[leads[rows].argmin()] for rows in stretches]
            points = zip(stored_times(ends[kept]), levels[kept].tolist(), strict=True)
            self._store.add_course(life, list(points))

    def _open(self, first: Windows, unit: _UnitState | None) -> int:
        unit_id = None if first.unit_ids is None else plain_ids(first.unit_ids).item()
        return self._store.add_case(unit_id, unit.life if unit else None, end_times(first)[0])


def _advance(unit: _UnitState, starts: np.ndarray, ends: np.ndarray, length: int) -> np.ndarray:
    """Move a unit on. Marks the windows that keep its rhythm, with no reading left out before."""
    steps, spans = np.diff(ends, prepend=unit.end), ends - starts
    if len(ends) > 1:
        unit.stride = np.sort(steps[1:])[(len(ends) - 2) // 2]
    unit.end, tick = ends[-1], spans / max(length - 1, 1)
    return (steps <= spans + 1.5 * tick) & (unit.stride is None or steps <= 1.5 * unit.stride)


def _name(window: Windows, file: str, position: int) -> str:
    place = f"window {position}" if window.ends is None else ""
    return ", ".join(
        filter(None, [file if window.unit_ids is None else "", name_of(window), place])
    )
