"""A study file, as it is read: its explanations, tables and page."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ifonly.counterfactuals.result.explanation import Explanation
from ifonly.data.io.export import write_table
from ifonly.fleet import database
from ifonly.fleet.overview import Overview
from ifonly.fleet.packing import unpack_explanation
from ifonly.fleet.plan import Plan
from ifonly.fleet.remedies import Group
from ifonly.storage.files import PathLike
from ifonly.storage.records import as_json

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CASES = """
SELECT id AS "case", source, position, name, unit, time, first, last, alarms, verdict, confidence,
    doubt, status, remedy, sentence, changed, distance, strangeness, fault, answer, (
        SELECT group_concat(json_extract(record, '$.text'), char(10)) FROM answers
        WHERE case_id = cases.id AND kind = 'note' AND NOT undone
    ) AS notes
FROM cases JOIN records USING (id) ORDER BY id
"""
_EDITS = """
SELECT case_id AS "case", rank, channel, start, stop, kind, measure, before, after, share, phrase
FROM edits ORDER BY case_id, rank
"""


class Study:
    """The results of `explain_fleet`. Every call reads the file afresh, even while a run goes on.

    Opening a study needs no model and runs no code. Iterating over it gives its `explanations`
    one at a time.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).absolute()

    @classmethod
    def open(cls, path: PathLike) -> "Study":
        """Open a study file, and bring one from an older ifonly up to date."""
        database.migrate(Path(path))
        return cls(path)

    @property
    def explanations(self) -> list[Explanation]:
        """Those of the finished cases, in the order of the alarms. Failed cases have none."""
        return list(self)

    def __iter__(self) -> Iterator[Explanation]:
        case = 0
        while True:
            with database.reading(self.path) as db:
                rows = db.execute(
                    "SELECT id, explanation FROM records WHERE id > ? AND explanation IS NOT NULL "
                    "ORDER BY id LIMIT 32",
                    [case],
                ).fetchall()
            if not rows:
                return
            case = rows[-1]["id"]
            yield from (unpack_explanation(row["explanation"]) for row in rows)

    @property
    def counts(self) -> Counter[str]:
        """Cases by status: found, blind spot, not found, already, failed or pending."""
        with database.reading(self.path) as db:
            rows = db.execute("SELECT status, sum(cases) FROM tally GROUP BY status")
            return +Counter(dict(map(tuple, rows)))

    @property
    def groups(self) -> list[Group]:
        """The cases by what would have cleared them, the largest group first."""
        return self._overview().groups

    def table(self) -> pd.DataFrame:
        """One row for each case, finished or not. docs/fleet.md lists the columns."""
        return self.query(_CASES)

    def edits(self) -> pd.DataFrame:
        """One row for each edited stretch, with the number of its case."""
        return self.query(_EDITS)

    def query(self, sql: str) -> pd.DataFrame:
        """The result of a SELECT on the tables that docs/formats.md describes."""
        with database.reading(self.path) as db:
            db.execute("PRAGMA query_only = ON")
            cursor = db.execute(sql)
            table = pd.DataFrame(map(tuple, cursor), columns=[c[0] for c in cursor.description])
        for name in table:
            kind = pd.api.types.infer_dtype(table[name])
            if kind == "string" and name in ("time", "first", "last"):
                table[name] = pd.to_datetime(table[name], format="ISO8601")
            elif kind in ("mixed", "mixed-integer"):  # files may differ in their kind of id
                table[name] = table[name].astype("str")
        return table

    def export(self, path: PathLike) -> None:
        """Write `table` as CSV or Parquet, according to the suffix."""
        write_table(self.table(), path)

    def plot(self, ax: Any = None) -> "Figure":
        """Which channels the edits change, against time."""
        from ifonly.fleet.plots import plot_channels

        return plot_channels(self._overview(), ax)

    def to_html(self, path: PathLike | None = None) -> str:
        """The offline fleet page, also written to `path` if one is given."""
        return self._overview().page(path)

    def to_json(self, path: PathLike | None = None) -> str:
        """The summary as JSON, also written to `path` if one is given."""
        return as_json("ifonly-fleet", 1, self._overview().record(), path)

    def __str__(self) -> str:
        return str(self._overview())

    def __repr__(self) -> str:
        return f"Study({str(self.path)!r}, {dict(self.counts)})"

    def _repr_html_(self) -> str:
        from ifonly.report.html import notebook_frame

        return notebook_frame(self.to_html())

    def _overview(self) -> Overview:
        with database.reading(self.path) as db:
            plan = Plan.read(db)
            notes = [row[0] for row in db.execute("SELECT note FROM notes")]
        # Cases first: a run may finish more in between, and those edits are then left out.
        cases, edits = self.table().set_index("case"), self.edits()
        found = cases.index[cases["status"] == "found"]
        return Overview(plan, cases, edits[edits["case"].isin(found)], notes)
