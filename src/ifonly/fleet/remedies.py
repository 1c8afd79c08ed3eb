"""What would have cleared an alarm, in a few words, and the groups of alarms that share it."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from ifonly.counterfactuals.result.counterfactual import Counterfactual
from ifonly.counterfactuals.result.edits import Edit
from ifonly.fleet.manifest import Captions

_WAYS = {
    "level": ("a lower", "a higher"),
    "trend": ("a more falling", "a more rising"),
    "amplitude": ("a calmer", "a livelier"),
    "frequency band": ("a weaker tone in", "a stronger tone in"),
    "spike": ("a calmer", "a livelier"),
}
_ONE_WAY = 0.6  # of an edit's movement that does not cancel out
_PARTNER_SHARE = 0.2  # of the effect, for a second channel to be named
_FEWEST, _LEAST_SHARE = 3, 0.1  # cases for a pair of channels to form a group of its own
_MOST = 0.8  # of a group's cases lie in the stretch that its words name


@dataclass(frozen=True)
class Group:
    """Cases that the same kind of edit would have cleared.

    Attributes
    ----------
    remedy, when
        Such as "a lower T50 and Ps30", and "in the last 8 cycles", which holds for four in five.
    cases, alarms, units
        How many it covers. `units` is 0 where they have no ids.
    share
        Of all the cases that needed an edit.
    example, sentence
        The number of a case with an edit of typical size, and its explanation.
    """

    remedy: str
    when: str
    cases: int
    alarms: int
    units: int
    share: float
    example: int
    sentence: str

    def __str__(self) -> str:
        return f"{self.share:.0%} by {self.remedy} {self.when}"


def phrase(member: Counterfactual, edit: Edit) -> str:
    """What goes before the channel's name. An edit that goes one way is lower or higher."""
    place = member.case.channels.index(edit.channel), slice(edit.start, edit.stop)
    change = member.window[place].astype(float) - member.case.window[place]
    if abs(change.sum()) >= _ONE_WAY * abs(change).sum():
        return _WAYS["level"][bool(change.sum() > 0)]
    grows = edit.after < edit.before if edit.measure == "trough" else edit.after > edit.before
    return _WAYS[edit.kind][grows] if edit.kind in _WAYS else "another shape of"


def remedy(member: Counterfactual) -> str:
    """The leading edit, and that of a second channel if it matters."""
    lead = member.edits[0]
    others = [e for e in member.edits if e.channel != lead.channel and e.share >= _PARTNER_SHARE]
    return _words([(phrase(member, edit), edit.channel) for edit in [lead, *others[:1]]])


def groups(cases: pd.DataFrame, edits: pd.DataFrame, shape: Captions) -> list[Group]:
    """The groups, largest first. `cases` are those that needed an edit, indexed by number."""
    lead = edits[edits["rank"] == 0].set_index("case")
    if lead.empty:
        return []
    others = edits[edits["channel"] != edits["case"].map(lead["channel"])]
    partner = others[others["share"] >= _PARTNER_SHARE].groupby("case").first()
    found = cases.loc[lead.index].assign(start=lead["start"], stop=lead["stop"])
    both = pd.concat([lead, partner]).groupby(level=0)
    alone = lead["phrase"] + " " + lead["channel"]
    parts = {case: [part] for case, *part in lead[["phrase", "channel"]].itertuples()}
    for case, *part in partner[["phrase", "channel"]].itertuples():
        parts[case].append(part)
    pairs = pd.Series({case: _words(sorted(parts[case])) for case in parts})
    common = pairs.map(pairs.value_counts()) >= max(_FEWEST, _LEAST_SHARE * len(found))
    found["remedy"] = pairs.where(common, alone)
    found.loc[common, "start"] = both["start"].min()
    found.loc[common, "stop"] = both["stop"].max()
    result = []
    for words, members in found.groupby("remedy"):
        example = members["changed"].sort_values(kind="stable").index[len(members) // 2]
        result.append(
            Group(
                remedy=str(words),
                when=_when(members, shape.length, shape.step),
                cases=len(members),
                alarms=int(members["alarms"].sum()),
                units=members["unit"].nunique(),
                share=len(members) / len(cases),
                example=int(example),
                sentence=members["sentence"][example],
            )
        )
    return sorted(result, key=lambda group: -group.cases)


def _words(parts: Sequence[Sequence[str]]) -> str:
    if len(parts) == 2 and parts[0][0] == parts[1][0]:
        return f"{parts[0][0]} {parts[0][1]} and {parts[1][1]}"
    return " and ".join(" ".join(part) for part in parts)


def _when(members: pd.DataFrame, length: int, step: str) -> str:
    last = int((length - members["start"]).quantile(_MOST, interpolation="higher"))
    first = int(members["stop"].quantile(_MOST, interpolation="higher"))
    if min(last, first) <= 0.75 * length:
        end, count = ("last", last) if last <= first else ("first", first)
        return f"in the {end} {count} {step}s" if count > 1 else f"in the {end} {step}"
    if (members["stop"] - members["start"]).median() >= 0.6 * length:
        return "over most of the window"
    return "at varying times"
