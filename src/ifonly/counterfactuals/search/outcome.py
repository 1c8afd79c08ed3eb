"""Turns what a search left behind into an explanation, or into the reason why there is none."""

from dataclasses import replace

import numpy as np

from ifonly.counterfactuals.goals import Band
from ifonly.counterfactuals.methods import Remarker
from ifonly.counterfactuals.plausibility import CHECKS
from ifonly.counterfactuals.result.case import Case
from ifonly.counterfactuals.result.explanation import FAULTS, Counterfactual, Explanation, Scores
from ifonly.counterfactuals.search.candidates import Trials
from ifonly.counterfactuals.search.gate import certify, importance
from ifonly.counterfactuals.search.problem import FIRM, Problem

_BLIND_SPOT_SIZE = 0.5  # of the answer's; a near miss of the limits says nothing about the model


def obstacle(problem: Problem, case: Case, method: str) -> Explanation | None:
    """The result for a case in which there is nothing to search for, or nothing to search with."""
    status, asked = "not found", problem.confidence
    if problem.start_lead > 0 and (asked is None or problem.start_confidence >= asked):
        status = "already"
        reason = f"The model already says {case.says(case.verdict, case.confidence)}"
        reason += (
            f", and the goal is {case.goal}" * isinstance(case.target, Band)
            + ": no edit is needed."
        )
    elif not len(problem.donors):
        reason = (
            f"The model says {case.goal} for none of the {len(problem.real_leads):,} reference "
            "windows, so nothing shows what that looks like. Add such windows to the reference."
        )
    elif not problem.editable.any():
        reason = "The constraints leave no sample free to change. Loosen them."
    else:
        return None
    return Explanation(case, method, problem.rows, problem.calls, status, reason)


def conclude(problem: Problem, case: Case, method: str, remarker: Remarker | None) -> Explanation:
    certified = certify(problem)
    members: dict[int, Counterfactual] = {}
    picks = certified.picks if certified else {}
    parts: dict = {"status": "not found"}
    odd = problem.archive.implausible
    if certified and picks:
        wanted = list(dict.fromkeys([*certified.front, *picks.values()]))
        described = counterfactuals(problem, case, certified.trials[wanted], remarker)
        members = dict(zip(wanted, described, strict=True))
    if certified and problem.confidence in picks:
        index = picks[problem.confidence]
        answer = certified.trials[[index]]
        members[index] = replace(members[index], weights=importance(problem, answer))
        parts |= {"status": "found", "best": members[index]}
        parts["front"] = tuple(members[i] for i in certified.front)
        if (donor := int(answer.donor[0])) >= 0:
            raw = problem.centre + problem.scale * problem.reference.standard[donor]
            parts |= {"donor": raw, "donor_name": problem.reference.name(donor)}
        if odd is not None and odd.size > _BLIND_SPOT_SIZE * answer.size:
            odd = None
    else:
        parts["reason"] = _reason(problem, case)
    for role, aim in (("smallest", None), ("firm", problem.confidence or FIRM)):
        parts[role] = members[picks[aim]] if aim in picks else None
    if odd is not None:
        parts["blind_spot"] = counterfactuals(problem, case, odd)[0]
    return Explanation(case, method, problem.rows, problem.calls, **parts)


def counterfactuals(
    problem: Problem, case: Case, trials: Trials, remarker: Remarker | None = None
) -> list[Counterfactual]:
    """Trials as members of an explanation, each ranked among real windows."""
    ranks, by_check = problem.reference.plausibility.rank(problem.window + trials.changes)
    members = []
    for i, (confidence, fault) in enumerate(zip(trials.confidence, trials.fault, strict=True)):
        extra, words = remarker(trials.changes[i]) if remarker else ({}, ())
        scores = Scores(
            changed=float(trials.changed[i]),
            distance=float(trials.distance[i]),
            segments=int(trials.segments[i]),
            confidence=None if np.isnan(confidence) else float(confidence),
            valid=bool(trials.lead[i] > 0),
            fault=CHECKS[fault] if fault >= 0 else None,
            strangeness=float(ranks[i]),
            checks=dict(zip(CHECKS, by_check[i].tolist(), strict=True)),
            extra=extra,
        )
        told = tuple(
            f"{case.channels[channel]} {case.when(start, stop)}: {text}"
            for channel, start, stop, text in words
        )
        window = trials.windows[i].copy()
        members.append(Counterfactual(case, window, trials.verdict[i], scores, words=told))
    return members


def _reason(problem: Problem, case: Case) -> str:
    archive, wanted = problem.archive, case.goal
    if archive.sound is not None:
        firmest = float(archive.sound.confidence.max())
        if problem.confidence is not None and firmest < problem.confidence:
            return (
                f"No believable edit reached a confidence of {problem.confidence:g} in {wanted}; "
                f"the firmest reached {firmest:.3g}. Ask for less, or raise the budget."
            )
        return (
            f"The edits that gave {wanted} were too close to the boundary to survive rounding. "
            "Raise the budget or loosen the constraints."
        )
    if archive.implausible is not None:
        fault = FAULTS[CHECKS[archive.implausible.fault[0]]]
        return (
            f"Only an implausible edit gave {wanted}: {fault}. "
            "That is a blind spot of the model, not an answer."
        )
    if not archive.tried and problem.remaining:
        return "No edit that was tried obeys the constraints. Loosen them."
    return (
        f"None of the {archive.tried:,} edits that were tried gave {wanted}. "
        "Raise the budget, loosen the constraints or try another method."
    )
