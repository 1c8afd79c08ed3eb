"""Each case's pattern of departure, and the names that experts have given to groups."""

import sqlite3
from collections.abc import Sequence

import numpy as np

from ifonly.data.windows import Windows
from ifonly.fleet.store import blobs
from ifonly.fleet.store.machines import MachineStore

_LARGEST = 6e4  # that half precision holds
_GROUPED = """
SELECT id, coalesce(life, -id) AS machine, alarms, cause, cause_channel, group_name, pattern
FROM patterns JOIN cases USING (id)
WHERE pattern IS NOT NULL AND status NOT IN ('already', 'withdrawn') ORDER BY life, since, id
"""
_NOTES = """
SELECT case_id, name, json_extract(record, '$.text') FROM answers JOIN cases ON cases.id = case_id
WHERE kind = 'note' AND undone = 0 ORDER BY answers.id DESC
"""


class GroupStore(MachineStore):
    """Whatever writes is called within a `transaction`."""

    def strongest_digest(self, case: int) -> int | None:
        rows = self._rows("SELECT digest FROM strongest WHERE id = ?", [case])
        return rows[0][0] if rows else None

    def set_strongest(self, case: int, digest: int, window: Windows) -> None:
        packed = blobs.pack_windows(window)
        self._rows("REPLACE INTO strongest VALUES (?, ?, ?)", [case, digest, packed])
        self._rows(
            "INSERT INTO patterns (id) VALUES (?) ON CONFLICT DO UPDATE SET stale = 1", [case]
        )

    def strongest_window(self, case: int) -> Windows:
        """In a case of version 2, the picked one."""
        rows = self._rows("SELECT window FROM strongest WHERE id = ?", [case])
        return blobs.unpack_windows(rows[0][0]) if rows else self.window(case)

    def baseline(self, life: int | None) -> Windows | None:
        """The first window of a machine on which there was no alarm, if the study knows one."""
        rows = self._rows("SELECT window FROM baselines WHERE machine = ?", [life])
        return blobs.unpack_windows(rows[0][0]) if rows else None

    def set_baseline(self, machine: int, window: Windows) -> None:
        self._rows("REPLACE INTO baselines VALUES (?, ?)", [machine, blobs.pack_windows(window)])
        own = "SELECT id FROM cases WHERE life = ?"
        self._rows(f"UPDATE patterns SET stale = 1 WHERE id IN ({own})", [machine])

    def outdate_patterns(self) -> None:
        self._rows("UPDATE patterns SET stale = 1")

    def stale_patterns(self) -> list[sqlite3.Row]:
        return self._rows("SELECT id, life, unit FROM patterns JOIN cases USING (id) WHERE stale")

    def set_pattern(self, case: int, pattern: np.ndarray) -> None:
        """A window that is not finite has none."""
        whole = np.isfinite(pattern).all()
        packed = pattern.clip(-_LARGEST, _LARGEST).astype("<f2").tobytes() if whole else None
        self._rows("UPDATE patterns SET pattern = ?, stale = 0 WHERE id = ?", [packed, case])

    def alarm_digests(self) -> list[sqlite3.Row]:
        """The case and digest of every alarm, in the order of each episode."""
        return self._rows(
            "SELECT case_id, alarms.digest FROM alarms JOIN cases ON cases.id = case_id "
            "WHERE status != 'already' ORDER BY alarms.id"
        )

    def patterns(self) -> list[sqlite3.Row]:
        """Those of all alarms, machine by machine in the order of time."""
        return self._rows(_GROUPED)

    def case_notes(self) -> list[sqlite3.Row]:
        """The case, its name and the text of each note, the latest first."""
        return self._rows(_NOTES)

    def name_cases(self, cases: Sequence[int], name: str) -> None:
        for case in cases:
            self.case(case)
            self._rows("UPDATE cases SET group_name = nullif(?, '') WHERE id = ?", [name, case])
        if not (settings := self.settings()).seen_cases:
            [(settings.seen_cases,)] = self._rows("SELECT max(id) FROM cases")
            self.set_settings(settings)
