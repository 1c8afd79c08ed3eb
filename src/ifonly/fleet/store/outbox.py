"""Incidents that nobody has been told of, and messages on their way."""

import sqlite3

from ifonly.fleet.store.groups import GroupStore

_UNTOLD = """
SELECT incidents.*, machines.name, retired, status, verdict, sentence FROM incidents
JOIN machines ON machines.id = machine JOIN cases ON cases.id = case_id
JOIN records ON records.id = case_id WHERE NOT told ORDER BY incidents.id
"""


class Outbox(GroupStore):
    """A message is written in the transaction that marks its incident as told, and sent later."""

    def untold(self) -> list[sqlite3.Row]:
        """With the machine's name, and the status, verdict and sentence of the case."""
        return self._rows(_UNTOLD)

    def set_told(self, incident: int) -> None:
        self._rows("UPDATE incidents SET told = 1 WHERE id = ?", [incident])

    def has_told(self) -> bool:
        return bool(self._rows("SELECT 1 FROM incidents WHERE told LIMIT 1"))

    def add_message(self, name: str, case: int | None, title: str, body: str) -> None:
        self._rows(
            "INSERT OR IGNORE INTO messages (id, case_id, title, body) VALUES (?, ?, ?, ?)",
            [name, case, title, body],
        )

    def unsent(self) -> list[sqlite3.Row]:
        """Those that have failed least come first, so that a refused one holds up no other."""
        return self._rows("SELECT * FROM messages WHERE sent IS NULL ORDER BY failures, rowid")

    def note_failure(self, message: str) -> None:
        self._rows("UPDATE messages SET failures = failures + 1 WHERE id = ?", [message])

    def note_reached(self, message: str, tag: str) -> None:
        self._rows("UPDATE messages SET reached = reached || ' ' || ? WHERE id = ?", [tag, message])

    def note_sent(self, message: str) -> None:
        self._rows(
            "UPDATE messages SET sent = strftime('%Y-%m-%dT%H:%M:%SZ'), reached = '' WHERE id = ?",
            [message],
        )
