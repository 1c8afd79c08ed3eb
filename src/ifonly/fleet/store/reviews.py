"""What the review writes into a study, and the queue and labels that it reads."""

import sqlite3
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import msgspec
import pandas as pd

from ifonly.fleet.store.groups import GroupStore

_NEAREST_FILES, _NEAREST_EPISODES = 12, 200
_SEARCHED = "status IN ('found', 'blind spot', 'not found')"
# The cases as they stand under the experts' constraints. One whose edit may break them is
# 'outdated' until it has been revised, and shows nothing of the run's explanation.
_CURRENT = """
WITH checked AS (
    SELECT cases.*, revised.status AS new_status, revised.remedy AS new_remedy,
        revised.sentence AS new_sentence, revised.channels,
        :constraints != '' AND revised.status IS NULL AND (cases.status = 'blind spot' OR EXISTS (
            SELECT 1 FROM edits
            WHERE case_id = cases.id AND channel IN (SELECT value FROM json_each(:limited))
        )) AND cases.status != 'withdrawn' AS outdated
    FROM cases LEFT JOIN revised ON case_id = cases.id AND constraints = :constraints
        AND NOT (withheld AND :has_model)
), current AS (
    SELECT id, life, name, source, first, last, alarms, doubt, status, answer, cause, outdated,
        iif(outdated, 'outdated', coalesce(new_status, status)) AS result,
        iif(outdated, '', coalesce(new_remedy, remedy)) AS remedy, channels, new_sentence
    FROM checked
)
"""
_ROW = "id, name, source, first, last, alarms, doubt, result, answer, remedy, cause"
_FILTERS = {
    "answer": "answer = :answer",
    "status": "result = :status",
    "channel": """NOT outdated AND iif(
        channels IS NULL,
        EXISTS (SELECT 1 FROM edits WHERE case_id = current.id AND channel = :channel),
        :channel IN (SELECT value FROM json_each(channels))
    )""",
    "cases": "id IN (SELECT value FROM json_each(:cases))",
}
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


class Limits(NamedTuple):
    """The experts' constraints as revised explanations are filed under them."""

    constraints: str = ""
    limited: str = "[]"  # their channels, in JSON
    has_model: bool = False


_NO_LIMITS = Limits()


class ReviewStore(GroupStore):
    """The cases with the experts' answers, each a record in JSON that names its kind."""

    def add_answer(self, case: int, record: str) -> int:
        [(number,)] = self._rows(
            "INSERT INTO answers (case_id, kind, record) "
            "VALUES (?1, json_extract(?2, '$.kind'), ?2) RETURNING id",
            [case, record],
        )
        self._settle(case)
        return number

    def set_undone(self, case: int, number: int, undone: bool) -> bool:
        """Withdraw an answer or bring it back, and tell whether that changed it."""
        changed = self._rows(
            "UPDATE answers SET undone = ?1 WHERE id = ?2 AND case_id = ?3 AND undone != ?1 "
            "RETURNING id",
            [undone, number, case],
        )
        self._settle(case)
        return bool(changed)

    def answers(self, *, case: int | None = None, kind: str | None = None) -> list[sqlite3.Row]:
        """The standing answers to one case, or else of one kind, oldest first."""
        column, value = ("kind", kind) if case is None else ("case_id", case)
        return self._rows(
            'SELECT answers.id, case_id AS "case", revision, given, record FROM answers '
            f"JOIN cases ON cases.id = case_id WHERE {column} = ? AND undone = 0 ORDER BY 1",
            [value],
        )

    def queue(
        self,
        count: int,
        limits: Limits = _NO_LIMITS,
        rank: Callable[[str, str], int | None] | None = None,
        **filters: str,
    ) -> list[sqlite3.Row]:
        """The most doubtful cases that pass the filters. It costs the same in any study.

        `rank` takes a case's name and source. Lower ranks come first, and None is left out.
        """
        conditions = [_FILTERS[name] for name, value in filters.items() if value]
        if not filters.get("status"):
            conditions.append(_SEARCHED)
        order = "doubt DESC, id"
        with self._connection() as db:
            if rank:
                db.create_function("rank_of", 2, rank)
                conditions.append("rank_of(name, source) IS NOT NULL")
                order = f"rank_of(name, source), {order}"
            query = f"SELECT {_ROW} FROM current WHERE {' AND '.join(conditions)} ORDER BY {order}"
            values = filters | limits._asdict() | {"count": count}
            return db.execute(f"{_CURRENT} {query} LIMIT :count", values).fetchall()

    def machine_cases(self, machine: int, limits: Limits) -> list[sqlite3.Row]:
        """The latest first."""
        return self._current(
            f"SELECT {_ROW} FROM current WHERE life = :life "
            "AND status NOT IN ('already', 'withdrawn') ORDER BY last DESC",
            limits,
            life=machine,
        )

    def outcomes(self, cases: Sequence[int], limits: Limits) -> dict[int, sqlite3.Row]:
        """By case, its row in the queue with any sentence that has replaced the run's."""
        query = f"SELECT {_ROW}, new_sentence FROM current WHERE {_FILTERS['cases']}"
        rows = self._current(query, limits, cases=msgspec.json.encode(cases).decode())
        return {row["id"]: row for row in rows}

    def outdated(self, limits: Limits) -> list[int]:
        """The cases that are still to revise, in the order of the queue."""
        query = "SELECT id FROM current WHERE outdated ORDER BY answer != 'open', doubt DESC, id"
        return [case for (case,) in self._current(query, limits)] if limits.constraints else []

    def answer_counts(self) -> dict[str, int]:
        """Explained cases by answer, and those that are pending or have failed."""
        rows = self._rows(
            f"SELECT iif({_SEARCHED}, answer, status), sum(cases) FROM tally "
            f"WHERE {_SEARCHED} OR status IN ('pending', 'failed') GROUP BY 1"
        )
        kinds = "open", "agreed", "wrong", "pending", "failed"
        return dict.fromkeys(kinds, 0) | dict(map(tuple, rows))

    def revised(self, case: int, limits: Limits) -> sqlite3.Row | None:
        """Its `explanation` is empty where that is the run's without the edits that break them."""
        query = "SELECT * FROM revised WHERE case_id = ? AND constraints = ?"
        return next(iter(self._rows(query, [case, limits.constraints])), None)

    def add_revised(self, case: sqlite3.Row, limits: Limits, **columns: Any) -> None:
        """Nothing is stored if a run has given the case another window in the meantime."""
        self._rows(
            "REPLACE INTO revised SELECT id, :constraints, :explanation, :status, :remedy, "
            ":sentence, :channels, :withheld FROM cases WHERE id = :id AND digest IS :digest",
            columns | limits._asdict() | {"id": case["id"], "digest": case["digest"]},
        )

    def group_names(self, cases: Sequence[int]) -> dict[str, list[int]]:
        """The cases by the name that an expert gave them, which is empty for the others."""
        names: dict[str, list[int]] = {}
        for case in cases:
            names.setdefault(self.case(case)["group_name"] or "", []).append(case)
        return names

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

    def _current(self, query: str, limits: Limits, **values: Any) -> list[sqlite3.Row]:
        return self._rows(f"{_CURRENT} {query}", values | limits._asdict())

    def _settle(self, case: int) -> None:
        self._rows(
            "UPDATE cases SET revision = revision + 1, answer = coalesce((SELECT kind FROM answers "
            "WHERE case_id = ?1 AND kind IN ('agreed', 'wrong') AND NOT undone ORDER BY id DESC), "
            "'open') WHERE id = ?1",
            [case],
        )
