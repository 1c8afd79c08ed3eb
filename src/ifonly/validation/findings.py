"""What an audit found wrong, in a plain sentence with what to do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from ifonly.data.clock import show_time
from ifonly.text import counted, joined, number
from ifonly.validation.breaks import SMALLEST_RATIO, Break
from ifonly.validation.present import Present, ends_below_rival
from ifonly.validation.reasons import Reason
from ifonly.validation.skill import Skill, signed

SEVERITIES = ("bad", "caution", "note")
KINDS = (
    *("leak", "stopped", "worse", "no_skill", "break", "feed", "moved", "relation", "jump"),
    *("drift", "window", "unstable", "penalty", "redundant", "shuffle", "coverage", "calibration"),
    *("bias", "horizon", "series", "beaten", "unpredicted", "stale", "threshold", "few_events"),
    *("no_warning", "missed_class", "false_alarms", "uneven", "more_alarms", "pretrained"),
)
_STILL_DEAD = ("frozen", "missing")  # a change of unit may as well be the repair of one
MOST_TOLD = 4  # breaks in one finding
PROMISING = 0.1  # a skill that is worth more data, even where it is not proven
_CHANGES = {
    "level": "the level moved",
    "slope": "the target began to follow its features differently",
    "spread": "the size of the errors changed",
}


@dataclass(frozen=True)
class Finding:
    """Something wrong, with its evidence, and what to do. `kind` is a fixed word for programs."""

    kind: str
    severity: Literal["bad", "caution", "note"]
    evidence: str
    advice: str

    def __str__(self) -> str:
        return f"{self.evidence} {self.advice}"


def skill_findings(
    test: Skill, over_time: pd.DataFrame, baseline: str, advice: str
) -> Iterator[Finding]:
    """For an audit without breaks: whether the model had skill and lost it, or never showed any."""
    if ends_below_rival(test, over_time):
        since = over_time.index[np.flatnonzero(over_time["skill"] > 0)[-1] + 1]
        yield Finding(
            "stopped",
            "bad",
            f"It has stopped working: from about {show_time(since)} it does worse than "
            f"{baseline}, with a skill of {signed(over_time['skill'].iloc[-1])} at the end.",
            "Find what changed, and train again on data from after it.",
        )
    elif not test.proven:
        yield no_skill(test, baseline, advice)


def no_skill(test: Skill, baseline: str, advice: str, aside: str = "") -> Finding:
    """`advice` is for a model that did no better than the baseline."""
    if test.value < PROMISING:
        evidence = f"No skill is shown: against {baseline}, it scores {test}.{aside}"
        return Finding("no_skill", "bad", evidence, advice)
    return Finding(
        "no_skill",
        "caution",
        f"It did better than {baseline}, with a skill of {test}, but on too few independent "
        "cases to rule out luck.",
        "Keep it, and test it on more data.",
    )


def history_findings(
    test: Skill,
    present: Present,
    breaks: Sequence[Break],
    baseline: str,
    advice: str,
    aside: str = "",
) -> Iterator[Finding]:
    """The present state, its reasons, and the other breaks. The rest is as for `no_skill`."""
    cause = present_break(present, breaks)
    reasons = cause.reasons if cause else ()
    if present.has_declined:
        yield _decline(present, cause, baseline)
    if present.state == "recovered":
        yield Finding(
            "no_skill",
            "note",
            f"Until {show_time(present.since)} it did no better than {baseline}, which holds its "
            f"skill over the whole record to {signed(test.value)}.",
            "Judge it by how it does now, and find out whether that period could return.",
        )
    elif not test.proven and not (present.state == "stopped" and present.before.value > 0):
        yield no_skill(test, baseline, advice, aside)
    yield from (_reason(reason, cause) for reason in reasons if cause)
    # A feed that died may be a later blow, or make the errors smaller, as a frozen target does.
    for later in [found for found in breaks if found.time > cause.time] if cause else breaks[-1:]:
        yield from (_reason(one, later) for one in later.reasons if one.kind in _STILL_DEAD)
    if others := [found for found in breaks if found is not cause]:
        yield _breaks(others, "more break" if cause else "break")


def present_break(present: Present, breaks: Sequence[Break]) -> Break | None:
    """The break at which a decline began."""
    return next((b for b in breaks if present.has_declined and b.time == present.since), None)


def times_as_large(factor: float) -> str:
    """Such as "3.1 times as large". Wild errors are capped, so a large factor is a floor."""
    return "over 10 times as large" if factor > 10 else f"{factor:.1f} times as large"


def _decline(present: Present, cause: Break | None, baseline: str) -> Finding:
    stopped = present.state == "stopped"
    evidence = (
        f"It has {'stopped working' if stopped else 'become worse'}: from about "
        f"{show_time(present.since)} its skill is {signed(present.skill.value)}, against "
        f"{signed(present.before.value)} before."
    )
    if present.error > present.error_before:
        sizes = number(present.error_before), number(present.error)
        evidence += f" Its mean error went from {' to '.join(sizes)}."
    if cause and cause.reasons:
        first = cause.reasons[0]
        advice = f"Mend the feed of {first.column}." if first.is_feed else "Train it again."
    elif present.is_harder and min(present.growth, present.naive_growth) > SMALLEST_RATIO:
        evidence += f" The errors of {baseline} grew as much, so the series itself is noisier."
        advice = "Check how the target is measured. If the noise is real, plan for such errors."
    else:
        advice = "Find what changed, and train again on data from after it."
    if present.skill.high < 0:
        advice += f" Until then, {baseline} is the better forecast."
    return Finding(present.state, "bad" if stopped else "caution", evidence, advice)


def _reason(reason: Reason, found: Break) -> Finding:
    when = show_time(found.time)
    evidence = f"From about {when}, {reason.evidence}"
    if reason.is_feed:
        advice = "Correct it at the source, and do not train on these rows."
        return Finding("feed", "bad", evidence, advice)
    advice = (
        f"Train again with data that covers the new range of {reason.column}."
        if reason.kind == "moved"
        else f"Find what changed in the process, and train on data from {when} on."
    )
    return Finding(reason.kind, "caution", evidence, advice)


def _breaks(breaks: Sequence[Break], noun: str) -> Finding:
    def clause(found: Break) -> str:
        sizes = f" (MAE {number(found.before)} before, {number(found.after)} after)"
        known = np.isfinite(found.before + found.after)
        what = joined(reason.summary for reason in found.reasons) or _CHANGES[found.kind]
        return f"at {show_time(found.time)} {what}{sizes if known else ''}"

    calmer = all(found.kind == "spread" and not found.after > found.before for found in breaks)
    only_spread = all(found.kind == "spread" for found in breaks)
    count = counted(len(breaks), noun)
    if len(breaks) > MOST_TOLD:
        count += f", of which the latest {MOST_TOLD}"
    return Finding(
        "break",
        "note" if calmer else "caution",
        f"The errors show {count}: {'; '.join(map(clause, breaks[-MOST_TOLD:]))}.",
        "Expect errors like those of the latest period, not the average."
        if only_spread
        else "Find what happened then; train on what came after, or add it as an input.",
    )
