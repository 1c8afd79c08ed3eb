"""How cases and incidents are written, as episodes grow, split and merge."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ifonly.data.windows import Windows
from ifonly.fleet.store import blobs
from ifonly.fleet.store.groups import GroupStore
from ifonly.fleet.store.machines import Machine
from ifonly.fleet.timebase import Timebase

_ORDERS = {"last": "key DESC", "strongest": "coalesce(lead, 9e99), key"}
_KEYLESS = "until IS NULL AND life IS NOT NULL"
_OF_UNIT = "CAST(unit AS TEXT) IS CAST(?1 AS TEXT)"
_ADOPTABLE = f"""
SELECT alarms.id, case_id, alarms.digest FROM alarms JOIN cases ON cases.id = case_id
WHERE key IS NULL AND alarms.digest IN (SELECT value FROM json_each(?2)) AND {_KEYLESS}
ORDER BY {_OF_UNIT} DESC, alarms.id
"""
_ADOPT = """
UPDATE cases SET life = ?2, unit = ?3,
    since = min(coalesce(since, ?4), ?4), until = max(coalesce(until, ?4), ?4),
    picked = iif(digest = ?6 AND picked IS NULL, ?4, picked),
    time = iif(digest = ?6 AND picked IS NULL, ?5, time)
WHERE id = ?1
"""
_SUMS = """
UPDATE cases SET
    (alarms, doubt, since, until) = (
        SELECT count(*), round(avg(doubt), 5), min(key), max(key) FROM alarms WHERE case_id = ?1
    ),
    first = (SELECT time FROM alarms WHERE case_id = ?1 ORDER BY key LIMIT 1),
    last = (SELECT time FROM alarms WHERE case_id = ?1 ORDER BY key DESC LIMIT 1)
WHERE id = ?1 AND EXISTS (SELECT 1 FROM alarms WHERE case_id = ?1) RETURNING *
"""


class EpisodeStore(GroupStore):
    """Whatever writes is called within a `transaction`."""

    def cases_from(self, machine: int, key: float) -> list[sqlite3.Row]:
        """A machine's cases that end at `key` or later."""
        return self._rows(
            "SELECT id, since, until, answer FROM cases "
            "WHERE life = ? AND until >= ? AND status != 'withdrawn' ORDER BY since",
            [machine, key],
        )

    def untimed_cases(self, source: str) -> list[sqlite3.Row]:
        """Those of a file, and those without a source: version 2 names none for a single file."""
        return self._rows(
            "SELECT id, source, position, digest FROM cases "
            "WHERE life IS NULL AND source IN (?, '') AND status != 'withdrawn'",
            [source],
        )

    def add_case(self, unit: Any, life: int | None, model: str) -> int:
        """Open an episode, which `add_alarms` and `set_window` then fill. Gives its number."""
        return self._rows(
            "INSERT INTO cases (source, position, name, unit, life, alarms, doubt, model) "
            "VALUES ('', 0, '', ?, ?, 0, 0, ?) RETURNING id",
            [unit, life, model],
        )[0]["id"]

    def add_alarms(self, case: int, alarms: Iterable[Sequence[Any]]) -> None:
        """Each has a source, position, time, digest, key, lead and doubt."""
        self._insert("alarms", ((None, case, *alarm) for alarm in alarms))

    def drop_alarms(self, case: int, since: float) -> None:
        self._rows(
            "DELETE FROM alarms WHERE case_id = ? AND coalesce(key, 9e99) >= ?", [case, since]
        )

    def sum_up(self, case: int) -> sqlite3.Row | None:
        """Bring a case into line with its alarms, and give it. With none left, it is withdrawn."""
        if rows := self._rows(_SUMS, [case]):
            return rows[0]
        self._rows(
            "UPDATE cases SET status = 'withdrawn', alarms = 0, revision = revision + 1 "
            "WHERE id = ?",
            [case],
        )
        return None

    def candidates(self, case: sqlite3.Row, pick: str, stage: int) -> Iterator[sqlite3.Row]:
        """A case's alarms, the one to explain first. A window that an expert has judged stays."""
        select = "SELECT * FROM alarms WHERE case_id = ?"
        if case["answer"] != "open":
            yield from self._rows(f"{select} AND key = ?", [case["id"], case["picked"]])
        if pick == "settled":
            yield from self._rows(
                f"{select} ORDER BY key LIMIT 1 OFFSET ?", [case["id"], stage - 1]
            )
        with self._connection() as db:
            yield from db.execute(f"{select} ORDER BY {_ORDERS.get(pick, 'key')}", [case["id"]])

    def strongest_first(self, case: int) -> Iterator[sqlite3.Row]:
        """Where a model is equally sure of many alarms, a fault has gone furthest in the last."""
        with self._connection() as db:
            yield from db.execute(
                "SELECT key, digest FROM alarms WHERE case_id = ? "
                "ORDER BY coalesce(lead, 9e99), key DESC",
                [case],
            )

    def set_window(self, alarm: sqlite3.Row, window: Windows, name: str, model: str) -> None:
        """Make `window` the one that is explained for its case. Any earlier explanation goes."""
        self._rows(
            "UPDATE cases SET source = :source, position = :position, time = :time, picked = :key, "
            "revision = revision + (digest IS NOT NULL AND status != 'pending'), digest = :digest, "
            "name = :name, model = :model, status = 'pending', remedy = '', cause = NULL, "
            "cause_channel = NULL, clears = 0 WHERE id = :case_id",
            dict(alarm) | {"name": name, "model": model},
        )
        case, packed = alarm["case_id"], blobs.pack_windows(window)
        self._rows("REPLACE INTO records (id, window) VALUES (?, ?)", [case, packed])
        for table in ("edits", "revised"):
            self._rows(f"DELETE FROM {table} WHERE case_id = ?", [case])

    def set_position(self, case: int, position: int) -> None:
        self._rows("UPDATE cases SET position = ? WHERE id = ?", [position, case])

    def version_2_time(self, unit: Any) -> Any:
        """The time of one of a unit's cases of version 2, or None."""
        rows = self._rows(f"SELECT time FROM cases WHERE {_KEYLESS} AND {_OF_UNIT} LIMIT 1", [unit])
        return rows[0][0] if rows else None

    def has_version_2_cases(self) -> bool:
        """Whether a case of version 2 has yet to meet its readings."""
        return bool(self._rows(f"SELECT 1 FROM cases WHERE {_KEYLESS} LIMIT 1"))

    def adopt(self, machine: Machine, verdicts: np.ndarray, timebase: Timebase) -> None:
        """Give a machine the cases of version 2 that have some of its windows.

        They are known by their readings, as ids and times may be read otherwise than they were.
        """
        keys = dict(verdicts[["digest", "key"]].tolist())
        for alarm, case, digest in self._rows(_ADOPTABLE, [machine.unit, json.dumps(list(keys))]):
            if (key := keys.pop(digest, None)) is not None:
                [time] = timebase.shown([key])
                self._rows("UPDATE alarms SET key = ?, time = ? WHERE id = ?", [key, time, alarm])
                self._rows(_ADOPT, [case, machine.id, machine.unit, key, time, digest])

    def set_incident(
        self, number: int | None, machine: int, since: float, raised: float, cleared: float | None
    ) -> None:
        """Add an incident, or move one. It stays told if it was."""
        self._rows(
            "INSERT INTO incidents (id, machine, case_id, since, raised, cleared) "
            "SELECT ?1, ?2, id, ?3, ?4, ?5 FROM cases "
            "WHERE life = ?2 AND until >= ?4 AND status != 'withdrawn' ORDER BY until LIMIT 1 "
            "ON CONFLICT DO UPDATE SET case_id = excluded.case_id, since = ?3, raised = ?4, "
            "cleared = ?5",
            [number, machine, since, raised, cleared],
        )

    def drop_incident(self, number: int) -> None:
        self._rows("DELETE FROM incidents WHERE id = ?", [number])
