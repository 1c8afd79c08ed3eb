"""A study summed up for people."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from ifonly.counterfactuals.result.counterfactual import FAULTS
from ifonly.fleet.manifest import Manifest
from ifonly.fleet.remedies import Group, groups
from ifonly.report.blocks import Bar, Chart, Section, Table, Text, Tile
from ifonly.report.result import Result
from ifonly.text import counted

CHANNELS = Chart(
    "plot_channels",
    "The channels that matter most come first. A case is led by the channel whose edit has the "
    "largest effect.",
)
_SEARCHED = ("found", "blind spot", "not found")
_MOST_GROUPS, _MOST_LISTED = 8, 25


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class FleetOverview(Result):
    """`cases` and `edits` are the study's tables; the first is indexed by case."""

    json_format = "ifonly-fleet"
    plots_module = "ifonly.fleet.plots"
    title = "Fleet"

    manifest: Manifest | None
    cases: pd.DataFrame
    edits: pd.DataFrame
    notes: list[str]

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(self.cases["status"])

    @cached_property
    def groups(self) -> list[Group]:
        searched = self.cases[self.cases["status"].isin(_SEARCHED)]
        return groups(searched, self.edits, self.manifest.shape) if self.manifest else []

    @cached_property
    def size(self) -> dict[str, int]:
        alarms = self.cases[~self.cases["status"].isin(["already", "withdrawn"])]
        return {
            "alarms": int(alarms["alarms"].sum()),
            "cases": len(alarms),
            "units": alarms["unit"].nunique(),
        }

    @property
    def headline(self) -> str:
        alarms, cases, units = self.size.values()
        if self.manifest is None:
            return "The run stopped before it had found the alarms. Run it again."
        if not alarms and self.notes:
            return "There is no alarm in what could be judged, but not all could: see the notes."
        if not alarms:
            return "There is no alarm: the model gives the target for every window."
        text = counted(alarms, "alarm")
        if units:
            text += f" on {counted(units, self.manifest.shape.unit)}"
        if cases < alarms:
            text += f", in {counted(cases, 'episode')}"
        if not self.groups:
            return f"{text}. No believable edit has been found."
        top = self.groups[0]
        return f"{text}. {top.share:.0%} would have been cleared mainly by {top.remedy} {top.when}."

    def tiles(self) -> list[Tile]:
        alarms, cases, _ = self.size.values()
        found, blind, missed, failed = (self.counts[status] for status in (*_SEARCHED, "failed"))
        cleared = f"{found / searched:.0%}" if (searched := found + blind + missed) else "–"
        reasons = f"{missed:,} not found, {failed:,} failed"
        tiles = [
            Tile("Alarms", f"{alarms:,}", f"explained as {counted(cases, 'case')}"),
            Tile("Cleared by a believable edit", cleared, counted(found, "case"), "good"),
            Tile(
                "Blind spots", f"{blind:,}", "only an implausible edit", "caution" if blind else ""
            ),
            Tile("Without an answer", f"{missed + failed:,}", reasons, "bad" if failed else ""),
        ]
        return tiles if alarms else []

    def sections(self) -> list[Section]:
        notes, sections = list(self.notes), []
        if waiting := self.counts["pending"]:
            left = f"Still to explain: {counted(waiting, 'case')}. Run the fleet again."
            notes.insert(0, f"{left} The shares are of the finished ones.")
        if notes:
            sections.append(Section("Notes", [Text(n, "caution") for n in notes], printed=True))
        if self.manifest and self.groups:
            sections += [
                self._remedies(self.manifest),
                Section("Channels against time", [CHANNELS]),
            ]
        if any(self.counts[status] for status in _SEARCHED):
            sections.append(self._blind_spots())
        for status, title in (("not found", "No edit found"), ("failed", "Failed")):
            if self.counts[status]:
                sections.append(Section(title, self._listed(status, title), printed=True))
        return sections

    def _record(self) -> dict[str, Any]:
        return {
            "sentence": self.headline,
            **self.size,
            "counts": self.counts,
            "groups": self.groups,
            "blind_spots": self.cases.index[self.cases["status"] == "blind spot"].tolist(),
            "failed": self.cases["sentence"][self.cases["status"] == "failed"].to_dict(),
            "notes": self.notes,
        }

    def _remedies(self, manifest: Manifest) -> Section:
        shown, rest = self.groups[:_MOST_GROUPS], self.groups[_MOST_GROUPS:]
        units = f"{manifest.shape.unit.capitalize()}s" if self.size["units"] else ""
        rows = [
            [Bar(g.share), f"{g.remedy} {g.when}", f"{g.cases:,}", f"{g.alarms:,}", g.units or ""]
            for g in shown
        ]
        if rest:
            sums = pd.DataFrame(rest)[["share", "cases", "alarms"]].sum()
            counts = [f"{sums[name]:,.0f}" for name in ("cases", "alarms")]
            rows.append([Bar(sums["share"]), counted(len(rest), "rarer edit"), *counts, ""])
        how = (
            "Cases are grouped by the one or two channels that carry most of their edit's effect. "
            "This shows what the model reacts to, which need not be what is wrong with the machine."
        )
        if self.size["cases"] < self.size["alarms"]:
            pick = manifest.search["pick"]
            how = f"A case is an episode of consecutive alarms, explained at the {pick} one. {how}"
        typical = [
            Section(
                f"A typical case of {group.remedy}: {self.cases['name'][group.example]}",
                [Text(group.sentence)],
                folded=place >= 2,
            )
            for place, group in enumerate(shown)
        ]
        table = Table(["Share", "Cleared by", "Cases", "Alarms", units], rows, numeric=3)
        blocks: list[Any] = [table, *typical, Section("How they are grouped", [Text(how, "muted")])]
        return Section("What would have cleared them", blocks, printed=True)

    def _blind_spots(self) -> Section:
        blocks: list[Any] = [
            Text("There is none: no verdict was turned by an implausible edit alone.")
        ]
        if self.counts["blind spot"]:
            lead = "Turned only by a signal that no real sensor would have recorded"
            blocks = self._listed("blind spot", lead)
        if shortcuts := int(self.cases["fault"][self.cases["status"] == "found"].count()):
            words = (
                f"In {counted(shortcuts, 'case')} with a believable edit, a much smaller "
                "implausible one also turns the verdict. The export's column “fault” marks them."
            )
            blocks.append(Text(words, "muted"))
        return Section("Blind spots", blocks, printed=self.counts["blind spot"] > 0)

    def _listed(self, status: str, lead: str) -> list[Any]:
        """A line on the cases of one status, and a list of those with the longest episodes."""
        chosen = self.cases[self.cases["status"] == status]
        several_files = self.cases["source"].nunique() > 1
        rows = []
        for case in chosen.nlargest(_MOST_LISTED, "alarms").itertuples():
            file = f" ({case.source})" if several_files and pd.notna(case.unit) else ""
            fault = f" But {FAULTS[case.fault]}." if status == "blind spot" else ""
            rows.append([f"{case.name}{file}", f"{case.sentence}{fault}", f"{case.alarms:,}"])
        blocks: list[Any] = [Table(["Case", "Why", "Alarms"], rows, numeric=1)]
        if others := len(chosen) - len(rows):
            blocks.append(Text(f"The export has the other {others:,}.", "muted"))
        first = f"{lead}: {counted(len(chosen), 'case')}, such as {rows[0][0]}. {rows[0][1]}"
        return [Text(first), Section("The cases", blocks)]
