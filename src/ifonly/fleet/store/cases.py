"""What a run writes into a study, and what `Study` reads from it."""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ifonly.counterfactuals.result.explanation import Explanation
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError
from ifonly.fleet.manifest import Manifest
from ifonly.fleet.store import blobs
from ifonly.fleet.store.database import Database
from ifonly.models.loading import load_model
from ifonly.models.model import Model

if TYPE_CHECKING:
    from ifonly.causes.diagnosis import Diagnosis

_LARGEST_MODEL = 2**29  # bytes; a larger one stays outside the study
_UNFINISHED = "status IN ('pending', 'failed')"
CASES = """
SELECT id AS "case", source, position, name, unit, time, first, last, alarms, verdict, confidence,
    doubt, status, remedy, sentence, changed, distance, strangeness, fault, answer, (
        SELECT group_concat(json_extract(record, '$.text'), char(10)) FROM answers
        WHERE case_id = cases.id AND kind = 'note' AND NOT undone
    ) AS notes, model, (SELECT name FROM machines WHERE id = life) AS machine, clears, cause
FROM cases JOIN records USING (id)
WHERE status != 'withdrawn'
    OR EXISTS (SELECT 1 FROM answers WHERE case_id = cases.id AND NOT undone)
ORDER BY id
"""
EDITS = """
SELECT case_id AS "case", rank, channel, start, stop, kind, measure, before, after, share, phrase
FROM edits ORDER BY case_id, rank
"""


class CaseStore(Database):
    """A run's manifest, reference and cases. Whatever writes is called within a `transaction`."""

    def set_plan(self, manifest: Manifest, model: Model) -> None:
        """Tie the study to a run. The model is stored if opening it runs no code."""
        file = model.as_file()
        stored = file if file and len(file[1]) < _LARGEST_MODEL else (None, None)
        self._rows("DELETE FROM plan")
        self._insert("plan", [(*manifest.encode(), *stored)])

    def set_reference(self, reference: Windows) -> None:
        self._rows("DELETE FROM reference")
        self._insert("reference", ((None, blobs.pack_windows(b)) for b in reference.batches()))

    def manifest(self) -> Manifest | None:
        """None if the first run was stopped at its very start."""
        rows = self._rows("SELECT record, probes FROM plan")
        return Manifest.decode(*rows[0]) if rows else None

    def reference(self) -> Windows:
        rows, manifest = self._rows("SELECT windows FROM reference ORDER BY id"), self.manifest()
        assert manifest is not None
        windows = blobs.join([blobs.unpack_windows(blob) for (blob,) in rows])
        settings = tuple(manifest.explainer["settings"])
        return windows.replace(settings=settings, source=manifest.shape.reference)

    def model(self, folder: Path) -> Any:
        """The model in the study, or None. An ONNX model is a path, in `folder`."""
        [(suffix, content)] = self._rows("SELECT model_suffix, model FROM plan")
        if suffix not in (".ifonly", ".onnx"):
            return None
        (path := folder / f"model{suffix}").write_bytes(content)
        return load_model(path)

    def notes(self) -> list[str]:
        """On the files that were left out, or wait."""
        rows = self._rows(
            "SELECT note FROM notes UNION ALL SELECT note FROM sources WHERE note != ''"
        )
        return [note for (note,) in rows]

    def unfinished(self, failed: bool = True) -> list[int]:
        """The cases that are still to explain, with or without those that have failed before."""
        rows = self._rows(f"SELECT id, status FROM cases WHERE {_UNFINISHED} ORDER BY id")
        return [case for case, status in rows if failed or status == "pending"]

    def finish(self, case: int, columns: dict[str, Any]) -> None:
        """Record a case's result, unless a second run on the same study got there first."""
        columns = columns | {"id": case}
        if self._rows(
            "UPDATE cases SET status = :status, verdict = :verdict, remedy = :remedy, "
            "model = :model, cause = :cause, cause_channel = :cause_channel, clears = :clears "
            f"WHERE id = :id AND {_UNFINISHED} RETURNING id",
            columns,
        ):
            self._rows(
                "UPDATE records SET sentence = :sentence, confidence = :confidence, "
                "changed = :changed, distance = :distance, strangeness = :strangeness, "
                "fault = :fault, explanation = :explanation, diagnosis = :diagnosis WHERE id = :id",
                columns,
            )
            self._insert("edits", ((case, i, *edit) for i, edit in enumerate(columns["edits"])))

    def case(self, number: int) -> sqlite3.Row:
        """Its columns in `cases` and in `records`."""
        query = "SELECT * FROM cases JOIN records USING (id) WHERE id = ?"
        if not (rows := self._rows(query, [min(number, 2**62)])):
            raise IfonlyError(f"The study has no case {number}. Pick one from the queue.")
        return rows[0]

    def window(self, case: int) -> Windows:
        return blobs.unpack_windows(self.case(case)["window"])

    def diagnosis(self, case: int) -> "Diagnosis | None":
        from ifonly.causes.diagnosis import Diagnosis  # slow to import

        blob = self.case(case)["diagnosis"]
        return None if blob is None else Diagnosis.from_json(blobs.decompress(blob).decode())

    def explanations(self) -> Iterator[Explanation]:
        case = 0
        while rows := self._rows(
            "SELECT id, explanation FROM records JOIN cases USING (id) WHERE id > ? "
            "AND explanation IS NOT NULL AND status != 'withdrawn' ORDER BY id LIMIT 32",
            [case],
        ):
            case = rows[-1]["id"]
            yield from (blobs.unpack_explanation(row["explanation"]) for row in rows)

    def counts(self) -> Counter[str]:
        rows = self._rows(
            "SELECT status, sum(cases) FROM tally WHERE status != 'withdrawn' GROUP BY status"
        )
        return +Counter(dict(map(tuple, rows)))

    def query(self, sql: str) -> pd.DataFrame:
        """The result of a statement that may only read."""
        with self._connection() as db:
            db.execute("PRAGMA query_only = ON")
            cursor = db.execute(sql)
            table = pd.DataFrame(map(tuple, cursor), columns=[c[0] for c in cursor.description])
        for name in table:
            column, kind = table[name], pd.api.types.infer_dtype(table[name])
            if kind == "string" and name in ("time", "first", "last"):
                table[name] = pd.to_datetime(column, format="ISO8601")
            elif kind in ("mixed", "mixed-integer"):  # files may differ in their kind of id
                table[name] = column.astype("str").where(column.notna())
        return table
