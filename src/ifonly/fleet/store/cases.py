"""What a run writes into a study, and what `Study` reads from it."""

import sqlite3
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from ifonly.counterfactuals.result.explanation import Explanation
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError
from ifonly.fleet.digests import window_digests
from ifonly.fleet.manifest import Manifest
from ifonly.fleet.store import blobs
from ifonly.fleet.store.database import Database
from ifonly.models.loading import load_model
from ifonly.models.model import Model

_LARGEST_MODEL = 2**29  # bytes; a larger one stays outside the study
_UNFINISHED = "status IN ('pending', 'failed')"
CASES = """
SELECT id AS "case", source, position, name, unit, time, first, last, alarms, verdict, confidence,
    doubt, status, remedy, sentence, changed, distance, strangeness, fault, answer, (
        SELECT group_concat(json_extract(record, '$.text'), char(10)) FROM answers
        WHERE case_id = cases.id AND kind = 'note' AND NOT undone
    ) AS notes
FROM cases JOIN records USING (id) ORDER BY id
"""
EDITS = """
SELECT case_id AS "case", rank, channel, start, stop, kind, measure, before, after, share, phrase
FROM edits ORDER BY case_id, rank
"""


class CaseStore(Database):
    """A run's manifest, reference and cases. Whatever writes is called within a `transaction`."""

    def begin(self, manifest: Manifest, reference: Windows, model: Model) -> None:
        """Tie the study to a run. The model is stored if opening it runs no code."""
        self._insert("plan", [(*manifest.encode(), *_model_file(model))])
        self._insert("reference", ((None, blobs.pack_windows(b)) for b in reference.batches()))

    def manifest(self) -> Manifest | None:
        """None if the run was stopped before it had found its alarms."""
        rows = self._rows("SELECT record, probes FROM plan")
        return Manifest.decode(*rows[0]) if rows else None

    def reference(self) -> Windows:
        rows = self._rows("SELECT windows FROM reference ORDER BY id")
        return blobs.join([blobs.unpack_windows(blob) for (blob,) in rows])

    def model(self, folder: Path) -> Any:
        """The model in the study, or None. An ONNX model is a path, in `folder`."""
        [(suffix, content)] = self._rows("SELECT model_suffix, model FROM plan")
        if suffix not in (".ifonly", ".onnx"):
            return None
        (path := folder / f"model{suffix}").write_bytes(content)
        return load_model(path)

    def add_notes(self, notes: Iterable[str]) -> None:
        self._insert("notes", ((None, note) for note in notes))

    def notes(self) -> list[str]:
        return [note for (note,) in self._rows("SELECT note FROM notes")]

    def add_course(self, life: int, points: Sequence[tuple[Any, float]]) -> None:
        self._insert("courses", [(None, life, msgspec.json.encode(points).decode())])

    def add_case(self, unit: Any, life: int | None, first: Any) -> int:
        """Open an episode, which `set_window` and `add_alarms` then fill. Gives its number."""
        return self._rows(
            "INSERT INTO cases (source, position, name, unit, life, first, alarms, doubt) "
            "VALUES ('', 0, '', ?, ?, ?, 0, 0) RETURNING id",
            [unit, life, first],
        )[0]["id"]

    def set_window(self, case: int, window: Windows, source: str, position: int, name: str) -> None:
        """Make `window` the one that is explained for its episode."""
        self._rows(
            "UPDATE cases SET source = ?, position = ?, name = ?, time = ? WHERE id = ?",
            [source, position, name, *blobs.end_times(window), case],
        )
        blob = blobs.pack_windows(window)
        self._rows("REPLACE INTO records (id, window) VALUES (?, ?)", [case, blob])

    def add_alarms(
        self, case: int, alarms: Windows, source: str, positions: Sequence[int], doubt: float
    ) -> None:
        """Lengthen an episode. `doubt` is the sum over `alarms`."""
        times = blobs.end_times(alarms)
        self._rows(
            "UPDATE cases SET last = ?1, alarms = alarms + ?2, "
            "doubt = round((doubt * alarms + ?3) / (alarms + ?2), 5) WHERE id = ?4",
            [times[-1], len(alarms), doubt, case],
        )
        columns = zip(positions, times, window_digests(alarms), strict=True)
        self._insert("alarms", ((None, case, source, *alarm) for alarm in columns))

    def unfinished(self) -> Iterator[tuple[int, bytes]]:
        """Each such case with its packed window, looked up only when it is wanted."""
        case = 0
        while rows := self._rows(
            f"SELECT id, window FROM cases JOIN records USING (id) WHERE id > ? AND {_UNFINISHED} "
            "ORDER BY id LIMIT 1",
            [case],
        ):
            case, window = rows[0]
            yield case, window

    def finish(self, case: int, columns: dict[str, Any]) -> None:
        """Record a case's result, unless a second run on the same study got there first."""
        columns = columns | {"id": case}
        if self._rows(
            "UPDATE cases SET status = :status, verdict = :verdict, remedy = :remedy "
            f"WHERE id = :id AND {_UNFINISHED} RETURNING id",
            columns,
        ):
            self._rows(
                "UPDATE records SET sentence = :sentence, confidence = :confidence, "
                "changed = :changed, distance = :distance, strangeness = :strangeness, "
                "fault = :fault, explanation = :explanation WHERE id = :id",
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

    def explanations(self) -> Iterator[Explanation]:
        case = 0
        while rows := self._rows(
            "SELECT id, explanation FROM records WHERE id > ? AND explanation IS NOT NULL "
            "ORDER BY id LIMIT 32",
            [case],
        ):
            case = rows[-1]["id"]
            yield from (blobs.unpack_explanation(row["explanation"]) for row in rows)

    def counts(self) -> Counter[str]:
        rows = self._rows("SELECT status, sum(cases) FROM tally GROUP BY status")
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


def _model_file(model: Model) -> tuple[str | None, bytes | None]:
    if model.card:
        with tempfile.TemporaryDirectory() as folder:
            model.wrapped.save(path := Path(folder, "model.ifonly"))
            return path.suffix, path.read_bytes()
    if (
        isinstance(file := model.wrapped, str | PathLike)
        and Path(file).stat().st_size < _LARGEST_MODEL
    ):
        return ".onnx", Path(file).read_bytes()
    return None, None
