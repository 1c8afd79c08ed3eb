"""The result of a comparison: as a table, text, JSON, plots and a page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ifonly.counterfactuals.result.case import Case
from ifonly.counterfactuals.scoreboard import tally
from ifonly.counterfactuals.scoreboard.tally import SCORES, Entry
from ifonly.errors import check_count
from ifonly.storage import records
from ifonly.storage.files import PathLike
from ifonly.text import text_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT, VERSION = "ifonly-scoreboard", 1
_TEXT_COLUMNS = 5


@dataclass(frozen=True, eq=False, repr=False)
class Scoreboard:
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

    cases: tuple[Case, ...]
    entries: Mapping[str, Sequence[Entry]]
    setup_seconds: Mapping[str, float]
    notes: tuple[str, ...]

    @cached_property
    def by_case(self) -> pd.DataFrame:
        """A row of scores for each method and case, with the reason for any `failure`."""
        return tally.by_case(self.entries, len(self.cases[0].channels))

    @cached_property
    def scores(self) -> pd.DataFrame:
        """`value`, `low` and `high` (a 95% interval), indexed by method and score."""
        return tally.summary(self.by_case)

    @property
    def table(self) -> pd.DataFrame:
        """The values alone, with a row for each method."""
        values = self.scores["value"].unstack()
        return values.reindex(index=list(self.entries), columns=[s for s in SCORES if s in values])

    @property
    def sentence(self) -> str:
        """Who answered most cases, and of those, who changed least and who stayed closest."""
        table, count = self.table, len(self.cases)
        surest = table[table["plausible"] == table["plausible"].max()]
        answered = round(surest["plausible"].max() * count)
        if not answered:
            return f"No method found a believable edit for any of the {count} cases."
        who = _names(surest.index)
        if len(surest) > 3:
            part = "All" if len(surest) == len(table) else f"{len(surest)} of the"
            who = f"{part} {len(table)} methods"
        share = f"all {count}" if answered == count else f"{answered} of {count}"
        found = f"{who} found a believable edit in {share} cases"
        changed, distance = surest["changed"].min(), surest["distance"].min()
        if len(surest) == 1:
            return f"{found}, changing {changed:.1%} of the samples at distance {distance:.2f}."
        sparse = _names(surest.index[np.isclose(surest["changed"], changed)])
        close = _names(surest.index[np.isclose(surest["distance"], distance)])
        return (
            f"{found}. Of those, {sparse} changed the fewest samples ({changed:.1%}) and "
            f"{close + ' ' if close != sparse else ''}stayed closest (distance {distance:.2f})."
        )

    def plot(self, ax: Any = None) -> "Figure":
        """The trade-offs: samples changed against distance, and against time."""
        from ifonly.counterfactuals.scoreboard.plots import plot_trade_offs

        return plot_trade_offs(self.scores, ax)

    def plot_case(self, case: int | None = None, ax: Any = None) -> "Figure":
        """One case under all methods: by default a typical one of those that most could answer."""
        from ifonly.counterfactuals.scoreboard.plots import plot_case

        case = self._example if case is None else case
        check_count("case", case, 0, len(self.cases) - 1)
        attempts = {method: own[case].attempt for method, own in self.entries.items()}
        return plot_case(self.cases[case], attempts, ax)

    def to_html(self, path: PathLike | None = None) -> str:
        """One offline page, also written to `path` if one is given."""
        from ifonly.report.html import render
        from ifonly.report.theme import svg

        table, example = self.table, self._example
        return render(
            "ifonly.counterfactuals.scoreboard",
            "scoreboard.html",
            path,
            board=self,
            scores={name: SCORES[name] for name in table},
            cells=self._cells(),
            best=self._best(),
            failures=self._failures(),
            example=example,
            trade_offs=svg(self.plot()),
            one_case=svg(self.plot_case(example)),
        )

    def to_json(self, path: PathLike | None = None) -> str:
        """The scores and every case's own, with null for what is unknown or infinite."""
        record = {
            "sentence": self.sentence,
            "cases": [{"name": case.name, "goal": case.goal} for case in self.cases],
            "scores": records.rows(self.scores.reset_index()),
            "by_case": records.rows(self.by_case),
            "setup_seconds": self.setup_seconds,
            "notes": self.notes,
        }
        return records.as_json(FORMAT, VERSION, record, path)

    def __str__(self) -> str:
        lines, names, cells = [self.sentence], list(self.table), self._cells()
        for start in range(0, len(names), _TEXT_COLUMNS):
            shown = names[start : start + _TEXT_COLUMNS]
            rows = [["", *(SCORES[name].title for name in shown)]]
            for method, own in cells.items():
                rows.append(
                    [method, *(f"{own[n][0]} ({own[n][1]})".removesuffix(" ()") for n in shown)]
                )
            lines += ["", *text_table(rows, indent="")]
        lines += ["", "Means with 95% intervals. A failed case counts against every score."]
        lines += [
            f"{method} failed {count} of {len(self.cases)}: {why}"
            for method, count, why in self._failures()
        ]
        return "\n".join([*lines, *self.notes])

    def __repr__(self) -> str:
        return f"Scoreboard({self.sentence!r})"

    def _repr_html_(self) -> str:
        from ifonly.report.html import notebook_frame

        return notebook_frame(self.to_html())

    @property
    def _example(self) -> int:
        means = self.by_case.groupby("case")[["plausible", "changed"]].mean()
        most = means[means["plausible"] == means["plausible"].max()]
        return int(most["changed"].sort_values(kind="stable").index[len(most) // 2])

    def _cells(self) -> dict[str, dict[str, tuple[str, str]]]:
        """By method and score, the value and its interval as text."""
        cells = {method: dict.fromkeys(SCORES, ("–", "")) for method in self.entries}
        for (method, name), numbers in self.scores.iterrows():
            value, low, high = (
                "∞" if np.isinf(n) else SCORES[name].form.format(n) for n in numbers
            )
            cells[method][name] = value, f"{low.removesuffix('%')}–{high}" * (value != "∞")
        return cells

    def _best(self) -> dict[str, str | None]:
        """Each score's best value as it is shown, unless all methods share it."""
        best = {}
        for name, values in self.table.items():
            form, top = (
                SCORES[name].form,
                values.max() if SCORES[name].higher_is_better else values.min(),
            )
            best[name] = form.format(top) if values.map(form.format).nunique() > 1 else None
        return best

    def _failures(self) -> list[tuple[str, int, str]]:
        """Each method that failed, how often, and its commonest reason."""
        failed = self.by_case.dropna(subset="failure").groupby("method", sort=False)["failure"]
        return [(method, len(reasons), reasons.mode()[0]) for method, reasons in failed]


def _names(methods: Sequence[str]) -> str:
    *others, last = methods
    return f"{', '.join(others)} and {last}" if others else last
