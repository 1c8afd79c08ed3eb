"""What the review writes into a study, and the queue and labels that it reads."""

import sqlite3
from typing import Any

import msgspec
import pandas as pd

from ifonly.fleet.store.machines import MachineStore

_NEAREST_FILES, _NEAREST_EPISODES = 12, 200
_SEARCHED = "status IN ('found', 'blind spot', 'not found')"
_FILTERS = {
    "answer": "answer = :answer",
    "status": "status = :status",
    "channel": "EXISTS (SELECT 1 FROM edits WHERE case_id = id AND channel = :channel)",
    "text": "instr(lower(name || ' ' || source), lower(:text))",
}
# The run's remedy is not shown where it touches a channel that has since been constrained.
_QUEUE = """
SELECT id, name, source, alarms, doubt, status, answer, iif(EXISTS (
    SELECT 1 FROM edits WHERE case_id = cases.id AND channel IN (
        SELECT json_extract(record, '$.channel') FROM answers
        WHERE kind = 'impossible' AND undone = 0
    )
), '', remedy) AS remedy
FROM cases WHERE {} ORDER BY doubt DESC, id LIMIT :count
"""
_COURSE = """
SELECT * FROM (
    SELECT id, points FROM courses WHERE life = ?1 AND json_extract(points, '$[0][0]') <= ?2
    ORDER BY id DESC LIMIT ?3
) UNION ALL SELECT * FROM (
    SELECT id, points FROM courses WHERE life = ?1 AND json_extract(points, '$[0][0]') > ?2
    ORDER BY id LIMIT ?3
) ORDER BY id
"""
_LABELS = """
WITH standing AS (
    SELECT case_id, record, max(id) FROM answers
    WHERE kind IN ('agreed', 'wrong') AND NOT undone GROUP BY case_id
)
SELECT cases.id AS "case", alarms.source, alarms.position, unit, alarms.time, verdict, answer,
    iif(answer = 'wrong', json_extract(record, '$.label'), verdict) AS label, alarms.digest,
    alarms.time IS cases.time AND alarms.digest = cases.digest AS shown
FROM standing JOIN cases ON cases.id = standing.case_id JOIN alarms ON alarms.case_id = cases.id
WHERE shown OR json_extract(record, '$.scope') = 'episode' ORDER BY cases.id, alarms.id
"""


class ReviewStore(MachineStore):
    """The cases with the experts' answers, each a record in JSON that names its kind."""

    def add_answer(self, case: int, record: str) -> int:
        [(number,)] = self._rows(
            "INSERT INTO answers (case_id, kind, record) "
            "VALUES (?1, json_extract(?2, '$.kind'), ?2) RETURNING id",
            [case, record],
        )
        self._settle(case)
        return number

    def undo_answer(self, case: int, number: int) -> bool:
        """Whether the answer still stood."""
        stood = self._rows(
            "UPDATE answers SET undone = 1 WHERE id = ? AND case_id = ? AND NOT undone "
            "RETURNING id",
            [number, case],
        )
        self._settle(case)
        return bool(stood)

    def answers(self, *, case: int | None = None, kind: str | None = None) -> list[sqlite3.Row]:
        """The standing answers to one case, or else of one kind, oldest first."""
        column, value = ("kind", kind) if case is None else ("case_id", case)
        return self._rows(
            'SELECT answers.id, case_id AS "case", revision, given, record FROM answers '
            f"JOIN cases ON cases.id = case_id WHERE {column} = ? AND undone = 0 ORDER BY 1",
            [value],
        )

    def queue(self, count: int, **filters: str) -> list[sqlite3.Row]:
        """The most doubtful cases that pass the filters. It costs the same in any study."""
        conditions = [_FILTERS[name] for name, value in filters.items() if value]
        if not filters.get("status"):
            conditions.append(_SEARCHED)
        return self._rows(_QUEUE.format(" AND ".join(conditions)), filters | {"count": count})

    def answer_counts(self) -> dict[str, int]:
        rows = self._rows(f"SELECT answer, sum(cases) FROM tally WHERE {_SEARCHED} GROUP BY answer")
        return dict.fromkeys(("open", "agreed", "wrong"), 0) | dict(map(tuple, rows))

    def revised(self, case: int, constraints: str) -> bytes | None:
        """The packed explanation of a case under these constraints, if one has been made."""
        query = "SELECT explanation FROM revised WHERE case_id = ? AND constraints = ?"
        return next((blob for (blob,) in self._rows(query, [case, constraints])), None)

    def add_revised(self, case: int, constraints: str, explanation: bytes) -> None:
        self._rows(
            "REPLACE INTO revised (case_id, constraints, explanation) VALUES (?, ?, ?)",
            [case, constraints, explanation],
        )

    def course(self, case: sqlite3.Row) -> list[Any]:
        """Times, each with the model's answer, over the part of a unit's life around a case."""
        if case["picked"] is not None:
            return self.levels(case["life"], near=case["picked"])
        rows = self._rows(_COURSE, [case["life"], case["time"], _NEAREST_FILES])
        return [point for row in rows for point in msgspec.json.decode(row["points"])]

    def episodes_near(self, case: sqlite3.Row, start: Any, end: Any) -> list[sqlite3.Row]:
        return self._rows(
            "SELECT id, name, first, last, answer FROM cases WHERE life = ? "
            "AND status NOT IN ('already', 'withdrawn') "
            "AND last >= ? AND first <= ? ORDER BY abs(id - ?) LIMIT ?",
            [case["life"], start, end, case["id"], _NEAREST_EPISODES],
        )

    def labels(self) -> pd.DataFrame:
        """Each window on which a verdict stands, with its digest and whether it was `shown`."""
        return self.query(_LABELS)

    def _settle(self, case: int) -> None:
        self._rows(
            "UPDATE cases SET revision = revision + 1, answer = coalesce((SELECT kind FROM answers "
            "WHERE case_id = ?1 AND kind IN ('agreed', 'wrong') AND NOT undone ORDER BY id DESC), "
            "'open') WHERE id = ?1",
            [case],
        )
