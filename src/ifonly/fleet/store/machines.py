"""What a study knows of its sources and of each machine."""

import sqlite3
from collections.abc import Iterable
from dataclasses import astuple, dataclass, field
from typing import Any

import msgspec
import numpy as np

from ifonly.fleet.manifest import Manifest
from ifonly.fleet.store.cases import CaseStore
from ifonly.fleet.store.series import VERDICT, Series, reading_type
from ifonly.fleet.timebase import Timebase

LASTS = 3
_MOST_POINTS, _NEARBY_WINDOWS = 1000, 2000
_LATEST_INCIDENTS = """
SELECT machine, case_id, incidents.since, raised, cleared, answer, sentence FROM machines
JOIN incidents ON incidents.id = (
    SELECT id FROM incidents WHERE machine = machines.id ORDER BY raised DESC LIMIT 1
) JOIN cases ON cases.id = case_id JOIN records ON records.id = case_id
"""


@dataclass
class Settings:
    """What a study remembers between runs."""

    timebase: Timebase | None = None
    runs: int = 0  # those that brought something
    deliveries: int = 0
    reading: bool = False  # a run has begun to read, and has not come to the end
    lasts: int = LASTS
    silent_after: float | None = None  # seconds
    seen_cases: int = 0  # those that there were when a group was first named
    identity: str = ""  # sets its messages apart from other studies'; empty until it is watched
    told_unusable: dict[int, float] = field(default_factory=dict)  # by machine, when that was sent
    told_left_out: tuple[int, float] = (0, 0.0)  # how many files, and when that was last sent


@dataclass
class Machine:
    """One life of one unit. Its times are keys."""

    id: int
    unit: Any  # as written; None where the rows have no ids
    source: str  # of its latest rows
    name: str
    first: float  # row
    last: float
    judged: float | None = None  # the end of its last window that the model answered
    kept: float | None = None  # readings before this have been dropped
    phase: int | None = None  # the steps on which its windows end, modulo the stride
    stride: float | None = None  # in steps, between windows that came ready cut
    trouble: str = ""  # why its last row is not judged
    stretches: int = 0  # of windows with no reading left out between them
    calm: float | None = None  # the end of its first window without an alarm
    unconfirmed: int = 0  # recent alarms that have not lasted
    heard: float | None = None  # when its latest rows came, in seconds since 1970
    advance: float | None = None  # how far they moved it on
    run: int = 0  # in which they came
    delivery: int = 0
    missed: bool = False  # others that came with them have reported again
    retired: bool = False


class MachineStore(CaseStore):
    """Sources, machines, and each machine's readings and verdicts."""

    def settings(self) -> Settings:
        [(record,)] = self._rows("SELECT record FROM settings")
        return msgspec.json.decode(record, type=Settings)

    def set_settings(self, settings: Settings) -> None:
        self._rows("UPDATE settings SET record = ?", [msgspec.json.encode(settings).decode()])

    def is_blank(self) -> bool:
        """Whether it holds nothing that ties it to a model or to options."""
        tables = " UNION ALL ".join(f"SELECT 1 FROM {t}" for t in ("origins", "cases", "courses"))
        return not self._rows(f"{tables} LIMIT 1")

    def begun(self) -> Manifest | None:
        """The manifest that a run must agree with, or None if there is no file or it is blank."""
        if not self.path.exists():
            return None
        self.create()
        return None if self.is_blank() else self.manifest()

    def bookmarks(self) -> dict[str, bytes]:
        """How far each source has been read, in JSON of its own kind."""
        rows = self._rows("SELECT name, CAST(bookmark AS BLOB) FROM sources")
        return dict(map(tuple, rows))

    def mark(self, source: str, bookmark: Any, note: str = "") -> int:
        """Record how far a source has been read, and give its number."""
        self._rows("DELETE FROM notes WHERE instr(note, ?) = 1", [f"Left out {source}:"])
        return self._rows(
            "INSERT INTO sources VALUES (NULL, ?1, ?2, ?3) "
            "ON CONFLICT DO UPDATE SET bookmark = ?2, note = ?3 RETURNING id",
            [source, msgspec.json.encode(bookmark).decode(), note],
        )[0][0]

    def drop_notes(self, sources: Iterable[str]) -> None:
        """For files that are gone. Should one come back, it is looked at again."""
        self._rows(
            "UPDATE sources SET note = '', "
            "bookmark = json_remove(bookmark, '$.stamp', '$.refused') "
            "WHERE note != '' AND name IN (SELECT value FROM json_each(?))",
            [msgspec.json.encode(list(sources)).decode()],
        )

    def refusals(self) -> list[str]:
        """The notes on files that were left out, without those on files that wait."""
        rows = self._rows(
            "SELECT note FROM sources WHERE json_extract(bookmark, '$.refused') != ''"
        )
        return [note for (note,) in rows]

    def source_name(self, source: int) -> str:
        return self._rows("SELECT name FROM sources WHERE id = ?", [source])[0][0]

    def machines(self) -> list[Machine]:
        return [Machine(*row) for row in self._rows("SELECT * FROM machines ORDER BY id")]

    def next_machine(self) -> int:
        """A number that no machine has, nor any life of a study of version 2."""
        highest = "SELECT max(id) AS n FROM machines UNION SELECT max(life) FROM courses"
        return self._rows(f"SELECT coalesce(max(n), 0) + 1 FROM ({highest})")[0][0]

    def save_machines(self, machines: list[Machine]) -> None:
        for row in map(astuple, machines):
            self._rows(f"REPLACE INTO machines VALUES ({','.join('?' * len(row))})", row)

    def rename_unit(self, machine: Machine) -> None:
        self._rows("UPDATE cases SET unit = ? WHERE life = ?", [machine.unit, machine.id])

    def retire(self, machine: int) -> None:
        self._rows("UPDATE machines SET retired = 1 WHERE id = ?", [machine])

    def origins(self, source: int) -> set[int]:
        """The machines of which a source has held rows."""
        rows = self._rows("SELECT machine FROM origins WHERE source = ?", [source])
        return {machine for (machine,) in rows}

    def add_origins(self, source: int, machines: set[int]) -> None:
        self._insert("origins", ((source, m) for m in sorted(machines - self.origins(source))))

    def readings(self, channels: int) -> Series:
        return Series(self, "readings", reading_type(channels))

    @property
    def verdicts(self) -> Series:
        return Series(self, "verdicts", VERDICT)

    def levels(self, machine: int, near: float | None = None) -> list[tuple[Any, float]]:
        """Times, each with the model's answer, over a machine's life or the part `near` a key.

        A long course is thinned to the worst window of each stretch, so that no alarm drops out.
        """
        span = (-np.inf, np.inf, 0) if near is None else (near, near, _NEARBY_WINDOWS)
        said, timebase = self.verdicts.load(machine, *span), self.settings().timebase
        if not len(said := said[np.isfinite(said["level"])]) or timebase is None:
            return []
        stretches = np.array_split(np.arange(len(said)), min(len(said), _MOST_POINTS))
        kept = said[[rows[said["lead"][rows].argmin()] for rows in stretches]]
        return list(zip(timebase.shown(kept["key"]), kept["level"].tolist(), strict=True))

    def latest_incidents(self) -> dict[int, sqlite3.Row]:
        """By machine, with the answer and the sentence of the incident's case."""
        return {row["machine"]: row for row in self._rows(_LATEST_INCIDENTS)}

    def incidents(self, machine: int, since: float = -np.inf) -> list[sqlite3.Row]:
        """Those of a machine that had not cleared before the key `since`, oldest first."""
        return self._rows(
            "SELECT * FROM incidents WHERE machine = ? AND (cleared IS NULL OR cleared >= ?) "
            "ORDER BY raised",
            [machine, since],
        )
