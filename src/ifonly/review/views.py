"""One case as the page needs it: plain data, with all the wording done here."""

import json
import sqlite3
from typing import Any

import numpy as np

from ifonly.counterfactuals.goals import Band
from ifonly.counterfactuals.result.explanation import FAULTS, Counterfactual, Explanation
from ifonly.fleet import database
from ifonly.review import answers, limits
from ifonly.review.answers import Agreed, Impossible, Wrong
from ifonly.review.desk import Desk
from ifonly.text import class_name

_NEAREST_FILES, _NEAREST_EPISODES = 12, 200


def case_view(desk: Desk, number: int) -> dict[str, Any]:
    with database.reading(desk.path) as db:
        row = answers.case_row(db, number)
        view = dict(row) | {
            "answers": [
                vars(entry) | {"words": _words(desk, entry.answer, row["alarms"])}
                for entry in answers.on_case(db, number)
            ],
            "course": _course(db, desk, row),
            "sentence": db.execute(
                "SELECT sentence FROM records WHERE id = ?", [number]
            ).fetchone()[0],
        }
    result, revised = desk.explanation(number)
    if result is None:
        return view | {"channels": [], "members": [], "labels": []}
    case, members = result.case, _members(result)
    others = [label for label in desk.plan.shape["classes"] if label != case.verdict]
    others.sort(key=lambda label: label != case.target)
    return view | {
        "revised": revised,
        "found": result.found,
        "sentence": result.sentence,
        "says": case.says(case.verdict, case.confidence),
        "labels": [] if isinstance(case.target, Band) else [[k, class_name(k)] for k in others],
        "goal": case.goal,
        "measure": "The model says" if case.confidence is None else f"Support for {case.goal}",
        "times": (case.times.astype(str) if case.times.dtype.kind == "M" else case.times).tolist(),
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
        "editHeader": next(iter(members)).edit_table().header if members else (),
    }


def trial_view(desk: Desk, member: Counterfactual) -> dict[str, Any]:
    """What the model and the plausibility checks say of the expert's own edit."""
    units = dict(zip(member.case.channels, member.case.physical_units, strict=True))
    forbidden = limits.broken(member, desk.limits())
    return _judgement(member) | {"breaks": [limits.words(k, units[k.channel]) for k in forbidden]}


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
        "rows": member.edit_table().rows,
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


def _words(desk: Desk, answer: Any, alarms: int) -> str:
    if isinstance(answer, Agreed):
        return "Agreed"
    if isinstance(answer, Wrong):
        right = "no alarm" if answer.label is None else class_name(answer.label)
        scope = f", in all {alarms:,} windows" if answer.scope == "episode" else ", in this window"
        return f"The verdict is wrong: it should be {right}{scope * (alarms > 1)}"
    if isinstance(answer, Impossible):
        channel = desk.plan.explainer["channels"].index(answer.channel)
        return f"Impossible: {limits.words(answer, desk.plan.shape['units'][channel])}"
    return answer.text


def _course(db: sqlite3.Connection, desk: Desk, case: sqlite3.Row) -> dict[str, Any] | None:
    """The model's answers over the unit's life, around the case, and the episodes on it."""
    query = (
        "SELECT * FROM (SELECT id, points FROM courses WHERE life = ?1 AND {} LIMIT ?3) ORDER BY id"
    )
    earlier, later = (
        "json_extract(points, '$[0][0]') <= ?2 ORDER BY id DESC",
        "json_extract(points, '$[0][0]') > ?2 ORDER BY id",
    )
    points = [
        point
        for side in (earlier, later)
        for row in db.execute(query.format(side), [case["life"], case["time"], _NEAREST_FILES])
        for point in json.loads(row["points"])
    ]
    if len(points) < 2:
        return None
    episodes = db.execute(
        "SELECT id, name, first, last, answer FROM cases WHERE life = ? AND status != 'already' "
        "AND last >= ? AND first <= ? ORDER BY abs(id - ?) LIMIT ?",
        [case["life"], points[0][0], points[-1][0], case["id"], _NEAREST_EPISODES],
    )
    target = desk.plan.target
    numeric = isinstance(target, Band)
    return {
        "points": points,
        "episodes": [dict(row) for row in episodes],
        "measure": "The model's output" if numeric else f"Support for {class_name(target)}",
        "share": not numeric,
    }
