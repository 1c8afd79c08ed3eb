"""The queue and its cases as the page needs them: plain data, with all the wording done here."""

import sqlite3
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import msgspec
import numpy as np

from ifonly.causes.diagnosis import EVIDENCE_NOT_PROOF, Diagnosis
from ifonly.counterfactuals.result.case import Case
from ifonly.counterfactuals.result.counterfactual import FAULTS, Counterfactual
from ifonly.counterfactuals.result.explanation import Explanation
from ifonly.fleet.manifest import Manifest
from ifonly.fleet.timebase import stored_times
from ifonly.report.blocks import Text
from ifonly.review import answers
from ifonly.review.answers import Agreed, Answer, Impossible, Note, Wrong
from ifonly.review.board import Count, course_view
from ifonly.review.constraints import broken
from ifonly.review.groups import Groups
from ifonly.review.names import ranker
from ifonly.review.panels import FIGURES, finding
from ifonly.review.revising import explanation, filed
from ifonly.review.session import UNJUDGED, ReviewSession, readings_mark
from ifonly.text import class_name, exact, number


class QueueFilters(msgspec.Struct):
    """`status` is by default any in which there was something to search for."""

    answer: Literal["open", "agreed", "wrong", "any"] = "open"
    status: Literal["", "found", "blind spot", "not found", "already", "failed", "pending"] = ""
    channel: str = ""
    group: Count | Literal[""] = ""  # any case that is in it
    text: str = ""
    count: Count = 50


def queue_view(session: ReviewSession, groups: Groups, filters: QueueFilters) -> dict[str, Any]:
    """The first cases that pass the filters, with the tally and the constraints in force."""
    store, limits = session.store, filed(session)
    rows = store.queue(
        filters.count + 1,
        limits,
        ranker(filters.text),
        answer="" if filters.answer == "any" else filters.answer,
        status=filters.status,
        channel=filters.channel,
        cases=str(groups.members(filters.group)) if filters.group else "",
    )
    return {
        "cases": [dict(row) for row in rows[: filters.count]],
        "more": len(rows) > filters.count,
        "counts": store.answer_counts(),
        "outdated": len(store.outdated(limits)),
        "constraints": [
            given | {"words": _limit_words(given["answer"], session.manifest)}
            for given in map(_given, store.answers(kind="impossible"))
        ],
    }


def answers_view(session: ReviewSession, case_id: int) -> dict[str, Any]:
    """What is stored on a case. The last verdict counts, and earlier ones are `replaced`."""
    with session.store.snapshot() as store:
        row, given = store.case(case_id), list(map(_given, store.answers(case=case_id)))
    verdicts = [entry["id"] for entry in given if isinstance(entry["answer"], Agreed | Wrong)]
    for entry in given:
        entry["words"] = _words(entry["answer"], session.manifest, row["alarms"])
        entry["replaced"] = entry["id"] in verdicts[:-1]
    return {"answer": row["answer"], "revision": row["revision"], "answers": given}


def case_view(session: ReviewSession, case_id: int) -> dict[str, Any]:
    row, manifest = session.store.case(case_id), session.manifest
    view = {name: value for name, value in dict(row).items() if not isinstance(value, bytes)}
    # The revision is read before the explanation, so that it is never the newer of the two.
    view |= answers_view(session, case_id) | {"revision": row["revision"]}
    view |= {"course": _course(session, row), "unjudged": UNJUDGED.get(row["status"], "")}
    view["digest"] = readings_mark(row["digest"] or 0)  # a script would round the number
    view["machine"] = row["life"] if row["picked"] is not None else None
    result, revised, error = explanation(session, case_id)
    if result is None:
        return view | {"channels": [], "members": [], "labels": []}
    case, members, found = result.case, _members(result), session.store.diagnosis(case_id)
    others = [label for label in manifest.shape.classes if label != case.verdict]
    others.sort(key=lambda label: label != case.target)
    measure = "The model says" if case.confidence is None else f"Support for {case.goal}"
    return view | {
        "revised": revised,
        "error": error,
        "found": result.found,
        "sentence": result.sentence,
        "says": case.said,
        "remarks": [block for block in finding(result) if isinstance(block, Text)],
        "figure": FIGURES.get(finding(result)[0].plot),
        "diagnosis": found and _diagnosis(found),
        "labels": [[label, class_name(label)] for label in others if case.goal.is_class],
        "goal": str(case.goal),
        "measure": measure if case.score is None else "Score",
        "times": stored_times(case.times),
        "timeName": f"{case.time_name} ({case.time_unit})" if case.time_unit else case.time_name,
        "donorName": result.donor_name,
        "channels": [
            {
                "name": name,
                "unit": case.physical_units[i],
                "values": case.window[i].tolist(),
                "normal": None if case.normal is None else case.normal[:, i].tolist(),
                "donor": None if result.donor is None else result.donor[i].tolist(),
            }
            for i, name in enumerate(case.channels)
        ],
        "telling": _telling(case, manifest.explainer["settings"]),
        "members": [_member(result, member, title) for member, title in members.items()],
        "best": list(members).index(result.best) if result.best else 0,
    }


def trial_view(
    session: ReviewSession, case_id: int, channels: Mapping[int, Sequence[float]]
) -> dict[str, Any]:
    """What the model and the plausibility checks say of the expert's own edit."""
    member = session.assess(case_id, channels)
    breaks = [_limit_words(limit, session.manifest) for limit in broken(member, session.limits())]
    return _judgement(member) | {"breaks": breaks}


def _telling(case: Case, settings: Sequence[str]) -> list[int]:
    """The channels, by how far they lie from normal. Settings and constants tell nothing."""
    values = case.window.astype(float)
    away = np.zeros(len(values))
    if case.normal is not None:
        low, high = case.normal
        outside = (low - values).clip(min=0) + (values - high).clip(min=0)
        aside = np.abs((values - (low + high) / 2).mean(1))
        away = (outside.mean(1) + aside / 4) / case.scales
    idle = np.isin(case.channels, settings) | (np.ptp(values, axis=1) == 0)
    return np.lexsort((-away, idle)).tolist()


def _diagnosis(found: Diagnosis) -> dict[str, Any]:
    """The cause in words, and the channels as they would have run without it."""
    record, restored = found.record, {}
    if found.restored is not None:
        moved = np.flatnonzero((found.restored != record.values)[:, record.lead :].any(1))
        restored = {int(i): found.restored[i, record.lead :].tolist() for i in moved}
    return {
        "sentence": found.sentence,
        "remarks": " ".join(
            [*found.causes[0].remarks(), EVIDENCE_NOT_PROOF] if found.causes else []
        ),
        "channels": [record.channels.index(cause.channel) for cause in found.causes],
        "restored": restored,
    }


def _members(result: Explanation) -> dict[Counterfactual, str]:
    """The model's margin, the edits from small to large and the blind spot, with their titles."""
    titles = dict.fromkeys(filter(None, (result.smallest, *result.members)), "")
    roles = result.firm, result.smallest, result.best, result.blind_spot
    named = zip(roles, ("Firm", "Margin", "Suggested", "Blind spot"), strict=True)
    return titles | {member: title for member, title in named if member}


def _member(result: Explanation, member: Counterfactual, title: str) -> dict[str, Any]:
    case, scores = member.case, member.scores
    edited = np.flatnonzero((member.window != case.window).any(1)).tolist()
    level = case.says(member.verdict, None)
    if scores.score is not None or scores.confidence is not None:
        level = f"{scores.confidence:.2f}" if scores.score is None else number(scores.score)
    return _judgement(member) | {
        "title": title,
        "sentence": result.sentence if member is result.best else member.sentence,
        "worth": _worth(result, member),
        "changed": scores.changed,
        "level": level,
        "values": {channel: member.window[channel].tolist() for channel in edited},
        "edits": [
            {"channel": case.channels.index(edit.channel), "start": edit.start, "stop": edit.stop}
            for edit in member.edits
        ],
        "table": member.edit_table()._asdict(),
    }


def _worth(result: Explanation, member: Counterfactual) -> Text | None:
    """What an edit says of the machine, where that is known."""
    if member.scores.fault:
        fault = FAULTS[member.scores.fault]
        return Text(f"A blind spot of the model, and no answer: {fault}.", "caution")
    if member is result.best and result.clearance and result.clearance.clears:
        return Text("This edit clears the alarm.", "good")
    if member is result.smallest:
        margin = "This is the least that turns the verdict. It measures the model, not the fault."
        return Text(margin, "caution")
    return None


def _judgement(member: Counterfactual) -> dict[str, Any]:
    case, scores, says = member.case, member.scores, member.says
    if not scores.valid and scores.confidence is not None and scores.score is None:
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
    amount = f"{exact(limit.limit)} {unit}".strip()
    if limit.rule == "max_change":
        return f"{limit.channel} cannot move by more than {amount}"
    return f"{limit.channel} cannot change faster than {amount} per sample"


def _course(session: ReviewSession, case: sqlite3.Row) -> dict[str, Any] | None:
    """The part of the unit's life around the case."""
    points = session.store.course(case)
    near = session.store.episodes_near(case, points[0][0], points[-1][0]) if points else []
    return course_view(session.manifest, points, list(map(dict, near)))
