"""The queue and its cases as the page needs them: plain data, with all the wording done here."""

import sqlite3
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from ifonly.counterfactuals.result.counterfactual import FAULTS, Counterfactual
from ifonly.counterfactuals.result.explanation import Explanation
from ifonly.fleet.manifest import Manifest
from ifonly.fleet.store.blobs import stored_times
from ifonly.review import answers
from ifonly.review.answers import Agreed, Answer, Impossible, Note, Wrong
from ifonly.review.constraints import broken
from ifonly.review.session import ReviewSession
from ifonly.text import class_name


class QueueFilters(msgspec.Struct):
    """`status` is by default any in which there was something to search for."""

    answer: Literal["open", "agreed", "wrong", "any"] = "open"
    status: Literal["", "found", "blind spot", "not found", "already", "failed"] = ""
    channel: str = ""
    text: str = ""
    count: Annotated[int, msgspec.Meta(ge=1, le=10**6)] = 50


def queue_view(session: ReviewSession, filters: QueueFilters) -> dict[str, Any]:
    """The first cases that pass the filters, with the tally and the constraints in force."""
    store, answer = session.store, "" if filters.answer == "any" else filters.answer
    wanted = {"status": filters.status, "channel": filters.channel, "text": filters.text}
    rows = store.queue(filters.count + 1, answer=answer, **wanted)
    return {
        "cases": [dict(row) for row in rows[: filters.count]],
        "more": len(rows) > filters.count,
        "counts": store.answer_counts(),
        "constraints": [
            given | {"words": _limit_words(given["answer"], session.manifest)}
            for given in map(_given, store.answers(kind="impossible"))
        ],
    }


def case_view(session: ReviewSession, number: int) -> dict[str, Any]:
    row, manifest = session.store.case(number), session.manifest
    view = {name: value for name, value in dict(row).items() if not isinstance(value, bytes)}
    view["answers"] = [
        given | {"words": _words(given["answer"], manifest, row["alarms"])}
        for given in map(_given, session.store.answers(case=number))
    ]
    view["course"] = _course(session, row)
    result, revised = session.explanation(number)
    if result is None:
        return view | {"channels": [], "members": [], "labels": []}
    case, members = result.case, _members(result)
    others = [label for label in manifest.shape.classes if label != case.verdict]
    others.sort(key=lambda label: label != case.target)
    return view | {
        "revised": revised,
        "found": result.found,
        "sentence": result.sentence,
        "says": case.says(case.verdict, case.confidence),
        "labels": [[label, class_name(label)] for label in others if case.goal.is_class],
        "goal": str(case.goal),
        "measure": "The model says" if case.confidence is None else f"Support for {case.goal}",
        "times": stored_times(case.times),
        "timeName": f"{case.time_name} ({case.time_unit})" if case.time_unit else case.time_name,
        "donorName": result.donor_name,
        "channels": [
            {
                "name": name,
                "unit": case.physical_units[i],
                "scale": float(case.scales[i]),
                "values": case.window[i].tolist(),
                "normal": None if case.normal is None else case.normal[:, i].tolist(),
                "donor": None if result.donor is None else result.donor[i].tolist(),
            }
            for i, name in enumerate(case.channels)
        ],
        "members": [_member(member, title) for member, title in members.items()],
        "best": list(members).index(result.best) if result.best else 0,
    }


def trial_view(
    session: ReviewSession, number: int, channels: Mapping[int, Sequence[float]]
) -> dict[str, Any]:
    """What the model and the plausibility checks say of the expert's own edit."""
    member = session.assess(number, channels)
    breaks = [_limit_words(limit, session.manifest) for limit in broken(member, session.limits())]
    return _judgement(member) | {"breaks": breaks}


def _members(result: Explanation) -> dict[Counterfactual, str]:
    """The front from small to firm, then the blind spot, each with its title if it has one."""
    sound = filter(None, (*result.front, result.smallest, result.firm))
    titles = dict.fromkeys(sorted(sound, key=lambda m: (m.scores.changed, m.scores.distance)), "")
    roles = (result.firm, "Firm"), (result.best, "Suggested"), (result.blind_spot, "Blind spot")
    return titles | {member: title for member, title in roles if member}


def _member(member: Counterfactual, title: str) -> dict[str, Any]:
    case, confidence = member.case, member.scores.confidence
    edited = np.flatnonzero((member.window != case.window).any(1)).tolist()
    return _judgement(member) | {
        "title": title,
        "sentence": member.sentence,
        "changed": member.scores.changed,
        "level": case.says(member.verdict, None) if confidence is None else f"{confidence:.2f}",
        "values": {channel: member.window[channel].tolist() for channel in edited},
        "edits": [
            vars(edit) | {"channel": case.channels.index(edit.channel)} for edit in member.edits
        ],
        "table": member.edit_table()._asdict(),
    }


def _judgement(member: Counterfactual) -> dict[str, Any]:
    case, scores = member.case, member.scores
    says = case.says(member.verdict, scores.confidence if scores.valid else None)
    if not scores.valid and scores.confidence is not None:
        says += f" ({case.goal}: {scores.confidence:.2f})"
    return {
        "says": says,
        "valid": scores.valid,
        "fault": scores.fault and FAULTS[scores.fault],
        "strangeness": scores.strangeness,
    }


def _given(row: sqlite3.Row) -> dict[str, Any]:
    return dict(row) | {"answer": answers.decode(row["record"])}


def _words(answer: Answer, manifest: Manifest, alarms: int) -> str:
    match answer:
        case Agreed():
            return "Agreed"
        case Wrong(label, scope):
            right = "no alarm" if label is None else class_name(label)
            where = f", in all {alarms:,} windows" if scope == "episode" else ", in this window"
            return f"The verdict is wrong: it should be {right}{where if alarms > 1 else ''}"
        case Impossible():
            return f"Impossible: {_limit_words(answer, manifest)}"
        case Note(text):
            return text


def _limit_words(limit: Impossible, manifest: Manifest) -> str:
    """Such as "T50 cannot move by more than 2 °R"."""
    if limit.limit is None:
        return f"{limit.channel} cannot be changed"
    unit = manifest.shape.units[manifest.channels.index(limit.channel)]
    amount = f"{limit.limit:.12g} {unit}".strip()
    if limit.rule == "max_change":
        return f"{limit.channel} cannot move by more than {amount}"
    return f"{limit.channel} cannot change faster than {amount} per sample"


def _course(session: ReviewSession, case: sqlite3.Row) -> dict[str, Any] | None:
    """The model's answers over the unit's life, around the case, and the episodes on it."""
    points, goal = session.store.course(case), session.manifest.goal
    if len(points) < 2:
        return None
    return {
        "points": points,
        "episodes": list(map(dict, session.store.episodes_near(case, points[0][0], points[-1][0]))),
        "measure": f"Support for {goal}" if goal.is_class else "The model's output",
        "share": goal.is_class,
    }
