"""The result of a comparison."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ifonly.counterfactuals.result.case import Case
from ifonly.counterfactuals.scoreboard import metrics
from ifonly.counterfactuals.scoreboard.metrics import METRICS, Runs
from ifonly.errors import check_count
from ifonly.report.blocks import Chart, Section, Table, Text
from ifonly.report.result import Result
from ifonly.storage import records
from ifonly.text import joined

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COLUMNS = 5  # scores side by side


@dataclass(frozen=True, eq=False, repr=False)
class Scoreboard(Result):
    """What `compare` returns. There is no overall score: none may hide a failure in another.

    Attributes
    ----------
    cases
        The windows that were explained.
    entries
        By method, an entry for each case; `.attempt.edit` is its counterfactual, or None.
    setup_seconds
        What each built-in method took to prepare, once.
    """

    json_format = "ifonly-scoreboard"
    plots_module = "ifonly.counterfactuals.scoreboard.plots"

    cases: tuple[Case, ...]
    entries: Mapping[str, Sequence[Runs]]
    setup_seconds: Mapping[str, float]
    notes: tuple[str, ...]

    @cached_property
    def by_case(self) -> pd.DataFrame:
        """A row of scores for each method and case, with the reason for any `failure`."""
        return metrics.by_case(self.entries, len(self.cases[0].channels))

    @cached_property
    def scores(self) -> pd.DataFrame:
        """`value`, `low` and `high` (a 95% interval), indexed by method and score."""
        return metrics.summary(self.by_case)

    @property
    def table(self) -> pd.DataFrame:
        """The values alone, with a row for each method."""
        values = self.scores["value"].unstack()
        return values.reindex(index=list(self.entries), columns=[s for s in METRICS if s in values])

    @property
    def sentence(self) -> str:
        """Who answered most cases, and of those, who changed least and who stayed closest."""
        table, count = self.table, len(self.cases)
        surest = table[table["plausible"] == table["plausible"].max()]
        answered = round(surest["plausible"].max() * count)
        if not answered:
            return f"No method found a believable edit for any of the {count} cases."
        who = joined(surest.index)
        if len(surest) > 3:
            part = "All" if len(surest) == len(table) else f"{len(surest)} of the"
            who = f"{part} {len(table)} methods"
        share = f"all {count}" if answered == count else f"{answered} of {count}"
        found = f"{who} found a believable edit in {share} cases"
        changed, distance = surest["changed"].min(), surest["distance"].min()
        agreed = ""
        if "witness" in table:
            most = surest["witness"].max()
            whose = joined(surest.index[surest["witness"] == most])
            agreed = f" A second classifier agreed with {most:.0%} of the answers"
            agreed += "." if surest["witness"].min() == most else f" of {whose}, the most."
        if len(surest) == 1:
            size = f"changing {changed:.1%} of the samples at distance {distance:.2f}"
            return f"{found}, {size}.{agreed}"
        sparse = joined(surest.index[np.isclose(surest["changed"], changed)])
        close = joined(surest.index[np.isclose(surest["distance"], distance)])
        return (
            f"{found}. Of those, {sparse} changed the fewest samples ({changed:.1%}) and "
            f"{close + ' ' if close != sparse else ''}stayed closest (distance {distance:.2f})."
            + agreed
        )

    def plot(self, ax: Any = None) -> "Figure":
        """The trade-offs: samples changed against distance, and against time."""
        return self.draw(Chart("plot_trade_offs"), ax=ax)

    def plot_case(self, case: int | None = None, ax: Any = None) -> "Figure":
        """One case under all methods: by default a typical one of those that most could answer."""
        case = self._typical if case is None else case
        check_count("case", case, 0, len(self.cases) - 1)
        return self.draw(Chart("plot_case"), index=case, ax=ax)

    @property
    def headline(self) -> str:
        return self.sentence

    @property
    def title(self) -> str:
        return "Methods compared"

    def sections(self) -> list[Section]:
        names = list(self.table)
        trade_offs = Chart("plot_trade_offs", "Lower left is better. The lines are 95% intervals.")
        rest: list[Table | Text] = [self._scores(names[_COLUMNS:]), *self._remarks()]
        return [
            Section("Scores", [self._scores(names[:_COLUMNS])], printed=True),
            Section("Segments, stability and cost", rest, printed=True),
            Section("Trade-offs", [trade_offs]),
            self._case(),
            self._reading(),
        ]

    def _record(self) -> dict[str, Any]:
        return {
            "sentence": self.sentence,
            "cases": [{"name": case.name, "goal": str(case.goal)} for case in self.cases],
            "scores": records.rows(self.scores.reset_index()),
            "by_case": records.rows(self.by_case),
            "setup_seconds": self.setup_seconds,
            "notes": self.notes,
        }

    @property
    def _typical(self) -> int:
        means = self.by_case.groupby("case")[["plausible", "changed"]].mean()
        most = means[means["plausible"] == means["plausible"].max()]
        return int(most["changed"].sort_values(kind="stable").index[len(most) // 2])

    def _scores(self, names: list[str]) -> Table:
        rows = list(zip(self.entries, *map(self._column, names), strict=True))
        return Table(["Method", *(METRICS[name].heading for name in names)], rows, len(names))

    def _remarks(self) -> Iterator[Text]:
        count = len(self.cases)
        means = f"Means over {count} cases, with 95% intervals."
        yield Text(f"{means} A failed case counts against every score.", "muted")
        failed = self.by_case.dropna(subset="failure").groupby("method", sort=False)["failure"]
        for method, why in failed:
            yield Text(f"{method} failed {len(why)} of {count}: {why.mode()[0]}", "caution")
        yield from (Text(note, "note") for note in self.notes)

    def _column(self, name: str) -> list[Text]:
        """Each method's score with its interval. The best is marked, unless all share it."""
        metric, values = METRICS[name], self.table[name]
        best = metric.show(values.max() if metric.higher_is_better else values.min())
        differ = values.map(metric.show).nunique() > 1
        cells = dict.fromkeys(self.entries, Text("–"))
        for method, figures in self.scores.xs(name, level="score").iterrows():
            value, low, high = map(metric.show, figures)
            interval = "" if np.isinf(figures["value"]) else f" ({low.removesuffix('%')}–{high})"
            cells[method] = Text(value + interval, "good" if differ and value == best else "")
        return list(cells.values())

    def _case(self) -> Section:
        index, rows = self._typical, []
        for method, runs in self.entries.items():
            attempt = runs[index].attempt
            rows.append((method, attempt.answer.sentence if attempt.answer else attempt.failure))
        caption = (
            "The channels that were edited most, and beside each method its share of all samples "
            "changed. Black is as recorded, blue an answer, red an edit that failed, and grey the "
            "normal range on target."
        )
        chart = Chart("plot_case", caption, options={"index": index})
        blocks = Text(self.cases[index].situation), chart, Table(("Method", "Its answer"), rows)
        return Section("One case under all methods", blocks)

    def _reading(self) -> Section:
        meanings = [(METRICS[name].heading, METRICS[name].meaning) for name in self.table]
        slow = [f"{name} {took:.1f} s" for name, took in self.setup_seconds.items() if took >= 0.05]
        cautions = (
            "An arrow points the better way, and the best is green. Where intervals overlap, more "
            "cases may change the order. A failed case counts as a change of the whole window, as "
            "unstable, and as cost without an answer. Built-in methods search with the same "
            "plausibility checks that score them here. A method from outside does not, so look at "
            "its edits before you rule it out."
        )
        setup = Text(f"Set-up, once: {', '.join(slow)}.", "muted") if slow else None
        blocks = Table(("Score", "Meaning"), meanings), Text(cautions, "muted"), setup
        return Section("How to read the scores", blocks)
