"""Finds the alarms in a source, and writes one case for each episode of them."""

import itertools
import json
import sqlite3
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ifonly.counterfactuals.explainer import Explainer
from ifonly.counterfactuals.goals import Band
from ifonly.counterfactuals.reference import window_name
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError
from ifonly.fleet import packing
from ifonly.fleet.doubt import Doubt
from ifonly.fleet.packing import plain
from ifonly.fleet.sources import Folder, Given, Piece, conform
from ifonly.progress import Progress
from ifonly.text import counted

PICKS = ("first", "strongest", "last", "alarms", "windows")
_HOLES = ("No window covers", "No window spans")
_COURSE_POINTS = 400
_SAMPLES_AT_ONCE = 2**20


class _Verdicts(NamedTuple):
    """For each window of a piece. One on which the model failed has a lead of NaN."""

    lead: np.ndarray
    verdict: np.ndarray  # a class's position
    level: np.ndarray  # what a timeline shows: the target's probability, or the output


@dataclass
class _Life:
    """Where one unit stood at the end of the last file that had it."""

    number: int
    end: Any
    stride: Any = None
    case: int | None = None  # the episode that was going on
    verdict: int = -1
    lead: float = 0.0  # of that episode's strongest alarm


class Scan:
    """Writes the cases of a source into a study, holding one piece in memory at a time."""

    def __init__(
        self, db: sqlite3.Connection, explainer: Explainer, target: Any, pick: str
    ) -> None:
        self._db, self._explainer, self._pick = db, explainer, pick
        destination = explainer.destination(target)
        self._goal, self._doubt = destination.goal, Doubt(explainer, destination.leads)
        self._lives: dict[Any, _Life] = {}
        self._life_numbers = itertools.count(1)

    def run(self, source: Given | Folder, progress: Progress) -> None:
        problems, holes, used = [], [], 0
        for done, piece in enumerate(source):
            progress("Finding the alarms", done, len(getattr(source, "files", "-")))
            if piece.windows is not None:
                try:
                    piece = piece._replace(windows=conform(piece.windows, self._explainer))
                except IfonlyError as error:
                    piece = Piece(piece.source, None, str(error))
            if piece.windows is None:
                problems.append(f"Left out {piece.source}: {piece.problem}")
            else:
                used += 1
                self._add(piece.source, piece.windows)
                lost = [note for note in piece.windows.left_out if note.startswith(_HOLES)]
                holes += [f"{piece.source}: {lost[0]}"] if lost and piece.source else []
        if not used:
            cause = problems[0] if problems else "They hold too few rows."
            raise IfonlyError(f"None of the files gave a window. {cause}")
        if holes:
            problems.append(f"There are holes in {counted(len(holes), 'file')}, as in {holes[0]}")
        self._db.executemany("INSERT INTO notes (note) VALUES (?)", zip(problems))

    def _add(self, source: str, windows: Windows) -> None:
        if not len(windows):
            return
        size = max(1, _SAMPLES_AT_ONCE // windows.values[0].size)
        parts = [self._ask(windows.values[i : i + size]) for i in range(0, len(windows), size)]
        said = _Verdicts(*np.concatenate(parts, axis=1))
        doubts, alarms = np.zeros(len(windows)), np.flatnonzero(said.lead <= 0)
        doubts[alarms] = self._doubt(windows, alarms, said.lead[alarms])
        if windows.times is None:
            kept = np.flatnonzero(~(said.lead > 0) | (self._pick == "windows"))
            episodes = [(rows, None, False, False) for rows in kept[:, None]]
        else:
            episodes = self._episodes(windows, said)
        going_on: dict[int, tuple[Any, Any, float]] = {}
        for rows, life, continues, lasts in sorted(episodes, key=lambda episode: episode[0][0]):
            strongest = rows[said.lead[rows].argmin()]
            picked = {"strongest": strongest, "last": rows[-1]}.get(self._pick, rows[0])
            case = life.case if life and continues else self._open(windows, rows[0], life)
            stronger = not (life and continues) or said.lead[strongest] < life.lead
            if not continues or self._pick == "last" or (self._pick == "strongest" and stronger):
                self._choose(case, source, windows[picked], picked)
            self._extend(case, source, windows, rows, doubts[rows].sum())
            if life and lasts:
                lead = said.lead[strongest] if stronger else life.lead
                going_on[life.number] = case, said.verdict[picked], lead
        for unit in pd.unique(_unit_ids(windows)) if windows.times is not None else ():
            life = self._lives[unit]
            life.case, life.verdict, life.lead = going_on.get(life.number, (None, -1, 0.0))

    def _ask(self, values: np.ndarray) -> np.ndarray:
        """The rows of `_Verdicts`. A batch on which the model fails is halved to find the cause."""
        try:
            if not np.isfinite(values).all():
                raise IfonlyError("not finite")
            answers = self._explainer.box(values)
        except IfonlyError:
            if len(values) == 1:
                return np.full((3, 1), np.nan)
            return np.hstack([self._ask(half) for half in np.array_split(values, 2)])
        lead, level = self._goal.lead(answers), self._goal.confidence(answers)
        if answers.verdicts is None or isinstance(self._goal.target, Band):
            assert answers.values is not None
            return np.stack([lead, np.zeros(len(lead)), answers.values.mean(1)])
        return np.stack([lead, answers.verdicts, np.where(np.isnan(level), lead > 0, level)])

    def _episodes(self, windows: Windows, said: _Verdicts) -> list[Any]:
        """Each run's rows and life, and whether it began earlier and lasts to the unit's end."""
        assert windows.times is not None
        episodes, ids = [], pd.Series(_unit_ids(windows))
        for unit, rows in ids.groupby(ids, sort=False).indices.items():
            rows = rows[np.argsort(windows.times[rows, -1], kind="stable")]
            times, life = windows.times[rows], self._lives.get(unit)
            ends = times[:, -1]
            if life is None or life.end.dtype.kind != ends.dtype.kind or ends[0] <= life.end:
                life = self._lives[unit] = _Life(next(self._life_numbers), ends[0])
            steps = np.diff(ends, prepend=life.end)
            if len(rows) > 1:
                life.stride = np.sort(steps[1:])[(len(rows) - 2) // 2]
            tick = (ends - times[:, 0]) / max(times.shape[1] - 1, 1)
            # Next in the unit's own rhythm, with no reading left out between the two windows.
            near = steps <= ends - times[:, 0] + 1.5 * tick
            near &= life.stride is None or steps <= 1.5 * life.stride
            alarm, verdicts = said.lead[rows] <= 0, said.verdict[rows]
            joined = near & alarm & np.r_[life.case is not None, alarm[:-1]]
            joined &= verdicts == np.r_[life.verdict, verdicts[:-1]]
            joined &= self._pick not in ("alarms", "windows")
            for run in np.split(np.arange(len(rows)), np.flatnonzero(~joined[1:]) + 1):
                if self._pick == "windows" or not said.lead[rows[run[0]]] > 0:
                    lasts = run[-1] == len(rows) - 1 and alarm[-1]
                    episodes.append((rows[run], life, bool(joined[run[0]]), lasts))
            life.end = ends[-1]
            self._trace(life.number, ends, said.lead[rows], said.level[rows])
        return episodes

    def _trace(self, life: int, ends: np.ndarray, leads: np.ndarray, levels: np.ndarray) -> None:
        """Thin a course to the worst window of each stretch, so that no alarm drops out."""
        known = np.flatnonzero(np.isfinite(levels))
        if len(known):
            stretches = np.array_split(known, min(len(known), _COURSE_POINTS))
            kept = [rows[leads[rows].argmin()] for rows in stretches]
            points = list(zip(_stamps(ends[kept]), levels[kept].tolist(), strict=True))
            self._db.execute("INSERT INTO courses VALUES (NULL, ?, ?)", [life, json.dumps(points)])

    def _open(self, windows: Windows, row: int, life: _Life | None) -> Any:
        unit = None if windows.unit_ids is None else plain(windows.unit_ids[[row]]).item()
        return self._db.execute(
            "INSERT INTO cases (source, position, name, unit, life, first, alarms, doubt) "
            "VALUES ('', 0, '', ?, ?, ?, 0, 0)",
            [unit, life and life.number, _end_stamps(windows, [row])[0]],
        ).lastrowid

    def _choose(self, case: Any, source: str, window: Windows, position: int) -> None:
        """Make `window` the one that is explained for its episode."""
        unit = None if window.unit_ids is None else window.unit_ids[0]
        name = window_name(window, unit, None if window.times is None else window.times[0, -1])
        if window.times is None:
            name = f"{name}, window {position}".removeprefix(", ")
        if unit is None and source:
            name = f"{source}, {name}"
        self._db.execute(
            "UPDATE cases SET source = ?, position = ?, name = ?, time = ? WHERE id = ?",
            [source, int(position), name, _end_stamps(window, [0])[0], case],
        )
        blob = packing.pack_windows(window)
        self._db.execute("REPLACE INTO records (id, window) VALUES (?, ?)", [case, blob])

    def _extend(
        self, case: Any, source: str, windows: Windows, rows: np.ndarray, doubt: float
    ) -> None:
        stamps = _end_stamps(windows, rows)
        self._db.execute(
            "UPDATE cases SET last = ?1, alarms = alarms + ?2, "
            "doubt = round((doubt * alarms + ?3) / (alarms + ?2), 5) WHERE id = ?4",
            [stamps[-1], len(rows), float(doubt), case],
        )
        digests = packing.window_digests(windows.values[row] for row in rows)
        self._db.executemany(
            "INSERT INTO alarms VALUES (NULL, ?, ?, ?, ?, ?)",
            ((case, source, *alarm) for alarm in zip(rows.tolist(), stamps, digests, strict=True)),
        )


def _unit_ids(windows: Windows) -> np.ndarray:
    return np.zeros(len(windows)) if windows.unit_ids is None else plain(windows.unit_ids)


def _end_stamps(windows: Windows, rows: Any) -> list[Any]:
    return [None] * len(rows) if windows.times is None else _stamps(windows.times[rows, -1])


def _stamps(times: np.ndarray) -> list[Any]:
    """Numbers as they are, and dates as ISO 8601 text."""
    return (times.astype(str) if times.dtype.kind == "M" else times).tolist()
