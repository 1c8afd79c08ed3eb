"""A study file, as it is read: its explanations, tables and page."""

import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ifonly.counterfactuals.explainer import Explainer
from ifonly.counterfactuals.result.explanation import Explanation
from ifonly.data.io.export import write_table
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError, match_name
from ifonly.fleet.grouping.groups import Group, Mode, fault_modes
from ifonly.fleet.grouping.patterns import measure_version_2_patterns
from ifonly.fleet.growing import GrowingStudy, RunOptions
from ifonly.fleet.overview import CHANNELS, FleetOverview
from ifonly.fleet.sources.memory import as_source
from ifonly.fleet.status import FleetStatus, fleet_status
from ifonly.fleet.store.cases import CASES, EDITS
from ifonly.fleet.store.groups import GroupStore
from ifonly.models.model import Model
from ifonly.progress import silent
from ifonly.report.result import Provenance
from ifonly.storage.files import PathLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ifonly.causes.diagnosis import Diagnosis

_LONGEST_NAME = 100


class Study:
    """The results of `explain_fleet`. Every call reads the file afresh, even while a run goes on.

    Opening a study needs no model and runs no code. Iterating over it gives its `explanations`
    one at a time.
    """

    def __init__(self, path: PathLike, explainer: Explainer | None = None) -> None:
        self.path = Path(path).absolute()
        self._store, self._explainer = GroupStore(self.path), explainer

    @classmethod
    def open(cls, path: PathLike) -> "Study":
        """Open a study file, and bring one from an older ifonly up to date."""
        (store := GroupStore(Path(path))).migrate()
        measure_version_2_patterns(store)
        return cls(path)

    def add(
        self, data: Any, model: Any = None, *, reference: Windows | None = None, **options: Any
    ) -> "Study":
        """Take in what is new in `data`, explain its alarms, and give the study.

        Episodes run on, and cases keep their numbers and answers. Rows that the study has already
        cost little, and late or corrected ones reopen only the cases that they touch.

        Parameters
        ----------
        data
            A table, a file, a folder, a `Query`, or anything else that `explain_fleet` takes. Give
            a day's rows, as its `Windows` lack those that reach back into the day before.
        model
            The model or its `Explainer`. By default the one that this object was made with, or the
            one in the study.
        reference
            Windows to take the place of the study's reference.
        options
            As for `explain_fleet`, such as `n_jobs`, or `take_over=True` for a retrained model.
        """
        options.setdefault("renew_reference", reference is not None)
        run = RunOptions(**options)
        with tempfile.TemporaryDirectory() as folder:  # an ONNX model is known by its path
            explainer = self._explainer_for(model, reference, Path(folder))
            growing = GrowingStudy(self.path, explainer, as_source(data, explainer), run)
            growing.grow()
        if model is not None or self._explainer:
            self._explainer = growing.explainer
        return self

    def _explainer_for(self, model: Any, reference: Windows | None, folder: Path) -> Explainer:
        known = self._explainer if model is None else model
        if isinstance(known, Explainer) and reference is None:
            return known
        if (manifest := self._store.manifest()) is None:
            raise IfonlyError(f"{self.path} was never begun. Make it with explain_fleet.")
        constraints = self._explainer.constraints if self._explainer else None
        if isinstance(known, Explainer):
            constraints, known = known.constraints, known.model
        elif known is None:
            if (stored := self._store.model(folder)) is None:
                raise IfonlyError(
                    "The study cannot hold its model. Give it: study.add(data, model)."
                )
            known = Model(stored, name=manifest.shape.model or None)
        return manifest.rebuilt(known, reference or self._store.reference(), constraints, silent)

    def status(self) -> FleetStatus:
        """How each machine stands now: in alarm, cleared, normal, or without usable data."""
        return fleet_status(self._store)

    def history(self, machine: Any) -> pd.DataFrame:
        """The model's answers over one machine's record, as `time` and `level`.

        `machine` is its name in `status`, or its unit id. Of a long record, the worst window of
        each of 1,000 stretches is given. Its cases are those of `table` with the same `machine`.
        """
        course = pd.DataFrame(
            self._store.levels(self._machine(machine).id), columns=["time", "level"]
        )
        dated = len(course) and isinstance(course["time"][0], str)
        return course.assign(time=pd.to_datetime(course["time"])) if dated else course

    def retire(self, machine: Any) -> None:
        """Take a machine out of `status`, until it sends rows again. Its cases stay."""
        with self._store.transaction() as store:
            store.retire(self._machine(machine).id)

    def _machine(self, name: Any) -> Any:
        machines = self._store.machines()
        known = {str(m.unit): m for m in machines if m.unit is not None}
        known = {m.name: m for m in machines} | known
        return list(known.values())[match_name(str(name), known, "machine")]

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
        """The fault modes: cases that depart from normal in the same way, the largest first."""
        return self.overview().groups

    def group_of(self, case: int) -> Group | None:
        """None for a case that is no alarm."""
        return next((group for group in self.groups if case in group.members), None)

    def name_group(self, group: Group | str | Iterable[int], name: str) -> None:
        """Name a fault mode, such as "fan wear". Later cases that are like it take the name.

        Parameters
        ----------
        group
            One of `groups`, its present name, or the numbers of some cases.
        name
            Groups that are given the same name become one. An empty name withdraws it.
        """
        if len(name := " ".join(name.split())) > _LONGEST_NAME:
            raise IfonlyError(f"That name is too long. Give one of up to {_LONGEST_NAME} letters.")
        with self._store.transaction() as store:
            if isinstance(group, str):
                known = fault_modes(store)
                group = known[match_name(group, [mode.name for mode in known], "group")].members
            cases = list(map(int, group.members if isinstance(group, Mode) else group))
            if not cases:
                raise IfonlyError("There are no cases to name. Give a group, or some case numbers.")
            store.name_cases(cases, name)

    def diagnosis(self, case: int) -> "Diagnosis | None":
        """What set a case's alarm off, where the model is a detector."""
        return self._store.diagnosis(case)

    def table(self) -> pd.DataFrame:
        """One row for each case, finished or not. docs/fleet.md lists the columns."""
        with self._store.snapshot() as store:
            return _table(store, fault_modes(store))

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
        with self._store.snapshot() as store:
            manifest, modes, edits = store.manifest(), fault_modes(store), store.query(EDITS)
            cases = _table(store, modes).set_index("case")
        status = fleet_status(self._store, live=bool(self._store.settings().identity))
        return FleetOverview(
            unjudged=[m.name for m in status.machines if m.status == "no usable data"],
            unread=self._store.refusals(),
            manifest=manifest,
            cases=cases,
            modes=modes,
            edits=edits[edits["case"].isin(cases.index[cases["status"] == "found"])],
            notes=self._store.notes() + status.doubts,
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


def _table(store: GroupStore, modes: list[Mode]) -> pd.DataFrame:
    table = store.query(CASES)
    own = list(map({case: mode for mode in modes for case in mode.members}.get, table["case"]))
    return table.assign(
        clears=table["clears"].astype(bool),
        group=[mode and mode.name for mode in own],
        new=[bool(mode and mode.new) for mode in own],
        group_notes=[(mode and "\n".join(mode.notes)) or None for mode in own],
    )
