"""What would have cleared an alarm, in a few words, and the alarms that share it."""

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
_FEWEST, _LEAST_SHARE = 3, 0.1  # cases for a pair of channels to be a remedy of its own
_MOST = 0.8  # of a remedy's cases lie in the stretch that its words name


@dataclass(frozen=True)
class Remedy:
    """An edit such as "a lower T50 and Ps30", the stretch that it lies in, and its cases."""

    remedy: str
    when: str
    cases: int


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


def remedies(edits: pd.DataFrame, shape: Captions) -> list[Remedy]:
    """Those of the cases that have these edits, the commonest first."""
    lead = edits[edits["rank"] == 0].set_index("case")
    if lead.empty:
        return []
    others = edits[edits["channel"] != edits["case"].map(lead["channel"])]
    partner = others[others["share"] >= _PARTNER_SHARE].groupby("case").first()
    found = lead[["start", "stop"]].copy()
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
    result = [
        Remedy(str(words), _when(members, shape.length, shape.step), len(members))
        for words, members in found.groupby("remedy")
    ]
    return sorted(result, key=lambda remedy: -remedy.cases)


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
