"""A study file, as it is read: its explanations, tables and page."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ifonly.counterfactuals.result.explanation import Explanation
from ifonly.data.io.export import write_table
from ifonly.fleet.overview import CHANNELS, FleetOverview
from ifonly.fleet.remedies import Group
from ifonly.fleet.store.cases import CASES, EDITS, CaseStore
from ifonly.report.result import Provenance
from ifonly.storage.files import PathLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Study:
    """The results of `explain_fleet`. Every call reads the file afresh, even while a run goes on.

    Opening a study needs no model and runs no code. Iterating over it gives its `explanations`
    one at a time.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).absolute()
        self._store = CaseStore(self.path)

    @classmethod
    def open(cls, path: PathLike) -> "Study":
        """Open a study file, and bring one from an older ifonly up to date."""
        CaseStore(Path(path)).migrate()
        return cls(path)

    @property
    def explanations(self) -> list[Explanation]:
        """Those of the finished cases, in the order of the alarms. Failed cases have none."""
        return list(self)

    def __iter__(self) -> Iterator[Explanation]:
        return self._store.explanations()

    @property
    def counts(self) -> Counter[str]:
        """Cases by status: found, blind spot, not found, already, failed or pending."""
        return self._store.counts()

    @property
    def groups(self) -> list[Group]:
        """The cases by what would have cleared them, the largest group first."""
        return self.overview().groups

    def table(self) -> pd.DataFrame:
        """One row for each case, finished or not. docs/fleet.md lists the columns."""
        return self.query(CASES)

    def edits(self) -> pd.DataFrame:
        """One row for each edited stretch, with the number of its case."""
        return self.query(EDITS)

    def query(self, sql: str) -> pd.DataFrame:
        """The result of a SELECT on the tables that docs/formats.md describes."""
        return self._store.query(sql)

    def export(self, path: PathLike) -> None:
        """Write `table` as CSV or Parquet, according to the suffix."""
        write_table(self.table(), path)

    def overview(self) -> FleetOverview:
        """The study as it stands now, as one result. The text, page and JSON come from it."""
        manifest = self._store.manifest()
        # Cases first: a run may finish more in between, and those edits are then left out.
        cases, edits = self.table().set_index("case"), self.edits()
        return FleetOverview(
            manifest=manifest,
            cases=cases,
            edits=edits[edits["case"].isin(cases.index[cases["status"] == "found"])],
            notes=self._store.notes(),
            provenance=manifest.provenance if manifest else Provenance(),
        )

    def plot(self, ax: Any = None) -> "Figure":
        """Which channels the edits change, against time."""
        return self.overview().draw(CHANNELS, ax=ax)

    def to_html(self, path: PathLike | None = None) -> str:
        """The offline fleet page, also written to `path` if one is given."""
        return self.overview().to_html(path)

    def to_json(self, path: PathLike | None = None) -> str:
        """The summary as JSON, also written to `path` if one is given."""
        return self.overview().to_json(path)

    def __str__(self) -> str:
        return str(self.overview())

    def __repr__(self) -> str:
        return f"Study({str(self.path)!r}, {dict(self.counts)})"

    def _repr_html_(self) -> str:
        return self.overview()._repr_html_()
