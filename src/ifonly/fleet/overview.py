"""A study summed up for people: as text, as JSON and as one offline page."""

from collections import Counter
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from ifonly.counterfactuals.result.explanation import FAULTS
from ifonly.fleet.plan import Plan
from ifonly.fleet.remedies import Group, groups
from ifonly.storage.files import PathLike
from ifonly.text import counted

_SEARCHED = ("found", "blind spot", "not found")
_MOST_GROUPS, _MOST_LISTED = 8, 25
_LISTS = {
    "blind spot": "Blind spots, which only an implausible edit clears",
    "not found": "No edit found",
    "failed": "Failed",
}


@dataclass(frozen=True)
class Overview:
    """`cases` and `edits` are the study's tables; the first is indexed by case."""

    plan: Plan | None
    cases: pd.DataFrame
    edits: pd.DataFrame
    notes: list[str]

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(self.cases["status"])

    @cached_property
    def groups(self) -> list[Group]:
        if self.plan is None:
            return []
        searched, shape = self.cases[self.cases["status"].isin(_SEARCHED)], self.plan.shape
        return groups(searched, self.edits, shape["length"], shape["step"])

    @property
    def size(self) -> dict[str, int]:
        alarms = self.cases[self.cases["status"] != "already"]
        return {
            "alarms": int(alarms["alarms"].sum()),
            "cases": len(alarms),
            "units": alarms["unit"].nunique(),
        }

    @property
    def sentence(self) -> str:
        """The answer in short."""
        alarms, cases, units = self.size.values()
        if self.plan is None:
            return "The run stopped before it had found the alarms. Run it again."
        if not alarms:
            return "There is no alarm: the model gives the target for every window."
        text = counted(alarms, "alarm")
        if units:
            text += f" on {counted(units, self.plan.shape['unit'])}"
        if cases < alarms:
            text += f", in {counted(cases, 'episode')}"
        if not self.groups:
            return f"{text}. No believable edit has been found."
        top = self.groups[0]
        return f"{text}. {top.share:.0%} would have been cleared mainly by {top.remedy} {top.when}."

    def listed(self, status: str) -> pd.DataFrame:
        """The first cases of one status, the longest episodes first."""
        chosen = self.cases[self.cases["status"] == status]
        chosen = chosen.sort_values("alarms", ascending=False, kind="stable")[:_MOST_LISTED]
        if self.plan and len(self.plan.data) > 1:
            chosen["name"] += (" (" + chosen["source"] + ")").where(chosen["unit"].notna(), "")
        return chosen

    def __str__(self) -> str:
        lines = [self.sentence]
        if self.groups:
            lines += ["", "What would have cleared them:"]
            lines += [
                f"  {g.share:4.0%}  {g.remedy} {g.when} ({counted(g.cases, 'case')})"
                for g in self.groups[:_MOST_GROUPS]
            ]
        if rest := self.groups[_MOST_GROUPS:]:
            share = sum(group.share for group in rest)
            lines.append(f"  {share:4.0%}  {counted(len(rest), 'rarer edit')}")
        for status, title in _LISTS.items():
            if self.counts[status]:
                first = self.listed(status).iloc[0]
                lines += ["", f"{title}: {self.counts[status]:,}, such as {first['name']}."]
                lines.append(f"  {first['sentence']}")
        if waiting := self.counts["pending"]:
            lines += ["", f"Still to explain: {counted(waiting, 'case')}. Run the fleet again."]
        return "\n".join([*lines, *self.notes])

    def record(self) -> dict[str, Any]:
        return {
            "sentence": self.sentence,
            **self.size,
            "counts": self.counts,
            "groups": [asdict(group) for group in self.groups],
            "blind_spots": self.cases.index[self.cases["status"] == "blind spot"].tolist(),
            "failed": self.cases["sentence"][self.cases["status"] == "failed"].to_dict(),
            "notes": self.notes,
        }

    def page(self, path: PathLike | None) -> str:
        from ifonly.fleet.plots import plot_channels
        from ifonly.report.html import render
        from ifonly.report.theme import svg

        return render(
            __package__,
            "fleet.html",
            path,
            fleet=self,
            groups=self.groups[:_MOST_GROUPS],
            rest=self.groups[_MOST_GROUPS:],
            searched=sum(self.counts[status] for status in _SEARCHED),
            shortcuts=int((self.cases["fault"].notna() & (self.cases["status"] == "found")).sum()),
            channels=svg(plot_channels(self, None)) if self.groups else None,
            faults=FAULTS,
        )
