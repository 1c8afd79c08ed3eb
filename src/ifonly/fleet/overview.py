"""A study summed up for people."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from ifonly.counterfactuals.result.counterfactual import FAULTS
from ifonly.data.names import natural_order
from ifonly.fleet.grouping.groups import FAINT, Group, Mode
from ifonly.fleet.manifest import Manifest
from ifonly.report.blocks import Bar, Chart, Section, Table, Text, Tile
from ifonly.report.result import Result
from ifonly.text import counted, joined, percent

CHANNELS = Chart(
    "plot_channels",
    "The channels that matter most come first. A case is led by the channel whose edit has the "
    "largest effect.",
)
PATTERNS = Chart(
    "plot_patterns",
    "How far each channel is from the machine's own healthy running, in standard deviations.",
)
_SEARCHED = ("found", "blind spot", "not found")
_MOST_GROUPS, _MOST_LISTED, _MOST_MACHINES, _MOST_REMEDIES = 8, 25, 2000, 3


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class FleetOverview(Result):
    """`cases` and `edits` are the study's tables; the first is indexed by case."""

    json_format = "ifonly-fleet"
    plots_module = "ifonly.fleet.plots"
    title = "Fleet"

    manifest: Manifest | None
    cases: pd.DataFrame
    modes: list[Mode]
    edits: pd.DataFrame
    notes: list[str]
    unjudged: list[str]  # machines on whose present state there is no verdict
    unread: list[str]  # the notes on files that were left out

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(self.cases["status"])

    @cached_property
    def groups(self) -> list[Group]:
        if self.manifest is None:
            return []
        cases, shape = self.cases[self.cases["group"].notna()], self.manifest.shape
        return [Group.of(mode, cases, self.edits, shape) for mode in self.modes]

    @cached_property
    def size(self) -> dict[str, int]:
        alarms = self.cases[~self.cases["status"].isin(["already", "withdrawn"])]
        return {
            "alarms": int(alarms["alarms"].sum()),
            "cases": len(alarms),
            "units": alarms["unit"].nunique(),
        }

    @property
    def falls_short(self) -> bool:
        """Whether a case failed, or there is no alarm but that is no all-clear."""
        unsure = (self.unjudged or self.unread) and not self.size["alarms"]
        return bool(self.counts["failed"] or unsure)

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
        if not (clear := [group for group in self.groups if group.name != FAINT]):
            return f"{text}. None departs clearly from healthy running."
        top, new = clear[0], sum(group.new for group in clear)
        if len(clear) == 1:
            which = "All" if top.share == 1 else percent(top.share)
            return f"{text}. {which} are of one kind: {top.name}."
        kinds = f"{len(clear)} kinds, {new} of them new" if new else f"{len(clear)} kinds"
        return f"{text}. They are of {kinds}. The commonest ({percent(top.share)}): {top.name}."

    def tiles(self) -> list[Tile]:
        alarms, cases, _ = self.size.values()
        found, blind, missed, failed = (self.counts[status] for status in (*_SEARCHED, "failed"))
        clears, searched = int(self.cases["clears"].sum()), found + blind + missed
        cleared, how = percent(clears / searched) if searched else "–", counted(clears, "case")
        if found > clears:
            how += f"; in {found - clears:,} it only turns the verdict"
        reasons = f"{missed:,} not found, {failed:,} failed"
        tiles = [
            Tile("Alarms", f"{alarms:,}", f"explained as {counted(cases, 'case')}"),
            Tile("Cleared by a believable edit", cleared, how, "good" if clears else ""),
            Tile(
                "Blind spots", f"{blind:,}", "only an implausible edit", "caution" if blind else ""
            ),
            Tile("Without an answer", f"{missed + failed:,}", reasons, "bad" if failed else ""),
        ]
        return tiles if alarms else []

    def sections(self) -> list[Section]:
        notes, sections = list(self.notes), []
        if waiting := self.counts["pending"]:
            notes.insert(0, f"Still to explain: {counted(waiting, 'case')}. Run the fleet again.")
        if notes:
            sections.append(Section("Notes", [Text(n, "caution") for n in notes], printed=True))
        if self.manifest and self.groups:
            sections += [self._summary(self.manifest), self._machines(self.manifest)]
        if not self.edits.empty:
            sections.append(Section("What the edits change", [CHANNELS], folded=True))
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
            "groups": [vars(g) | {"departure": g.departure.round(1).tolist()} for g in self.groups],
            "blind_spots": self.cases.index[self.cases["status"] == "blind spot"].tolist(),
            "failed": self.cases["sentence"][self.cases["status"] == "failed"].to_dict(),
            "unjudged": self.unjudged,
            "notes": self.notes,
        }

    def _summary(self, manifest: Manifest) -> Section:
        shown, rest = self.groups[:_MOST_GROUPS], self.groups[_MOST_GROUPS:]
        units = f"{manifest.shape.unit.capitalize()}s" if self.size["units"] else ""
        rows = [
            [Bar(g.share), _title(g), g.remedy or "–", f"{g.cases:,}", g.units or ""] for g in shown
        ]
        if rest:
            share, cases = sum(g.share for g in rest), sum(g.cases for g in rest)
            rows.append([Bar(share), counted(len(rest), "rarer group"), "", f"{cases:,}", ""])
        how = (
            "Cases are grouped by how all their channels depart from the machine's own healthy "
            "running, at the strongest alarm, and under a detector by their cause too. What would "
            "have cleared them is what the model reacts to, which need not be what is wrong."
        )
        if self.size["cases"] < self.size["alarms"]:
            pick = manifest.search["pick"]
            where = "up to half a window in" if pick == "settled" else f"at the {pick} one"
            how = f"A case is an episode of consecutive alarms, explained {where}. {how}"
        table = Table(["Share", "Group", "Cleared mostly by", "Cases", units], rows, numeric=2)
        method = Section("How they are grouped", [Text(how, "muted")], folded=True)
        return Section("Groups", [table, PATTERNS, method], printed=True)

    def _machines(self, manifest: Manifest) -> Section:
        """Each group with its machines, and for each the explanation of its longest episode."""
        noun, parts = manifest.shape.unit if self.size["units"] else "case", []
        for group in self.groups:
            cases = self.cases.loc[group.members]
            machine = cases["machine"].fillna(cases["name"])
            longest = cases["alarms"].groupby(machine, sort=False).idxmax()
            longest = longest[sorted(longest.index, key=natural_order)[:_MOST_MACHINES]]
            episodes, rows = machine.value_counts(), []
            for name, case in zip(longest.index, cases.loc[longest].itertuples(), strict=True):
                words = case.sentence if pd.notna(case.sentence) else "It is still to be explained."
                if more := episodes[name] - 1:
                    words += f" It has {counted(more, 'other episode')} of this kind."
                rows.append([case.name, words, f"{case.alarms:,}"])
            ways = [
                f"{r.remedy} {r.when} ({counted(r.cases, 'case')})"
                for r in group.remedies[:_MOST_REMEDIES]
            ]
            left_out = len(episodes) - len(rows)
            blocks = [
                Text(f"Pattern: {group.pattern}.") if group.name != FAINT else None,
                Text(f"Cause: {group.cause}.") if group.cause not in ("", group.name) else None,
                Text(f"Cleared by {joined(ways, 'or')}.") if ways else None,
                *(Text(note, "note") for note in group.notes),
                Table([noun.capitalize(), "Explanation", "Alarms"], rows, numeric=1),
                Text(f"The export has the other {left_out:,}.", "muted") if left_out else None,
            ]
            title = f"{_title(group)}: {counted(len(episodes), noun)}"
            parts.append(Section(title, blocks, folded=True))
        return Section(f"The {noun}s in each group", parts)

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


def _title(group: Group) -> str:
    return f"{group.name} (new)" if group.new else group.name
