"""Turns what a search left behind into an explanation, or into the reason why there is none."""

from dataclasses import replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from ifonly.counterfactuals import tuning
from ifonly.counterfactuals.methods.base import Remarker
from ifonly.counterfactuals.plausibility import CHECKS, FAULT_NAMES
from ifonly.counterfactuals.result.case import Case
from ifonly.counterfactuals.result.clearance import Clearance, Shortfall
from ifonly.counterfactuals.result.counterfactual import FAULTS, Counterfactual, Scores
from ifonly.counterfactuals.result.past import past_of
from ifonly.counterfactuals.search.aims import TURN, Aim
from ifonly.counterfactuals.search.candidates import Trials
from ifonly.counterfactuals.search.gate import certify
from ifonly.counterfactuals.search.problem import Problem
from ifonly.counterfactuals.search.pruning import importance, substitutes
from ifonly.data.naming import name_of
from ifonly.data.windows import Windows
from ifonly.models.outputs import Answers


def describe(
    problem: Problem, window: Windows, original: np.ndarray, layout: str, answer: Answers
) -> Case:
    """The window as the user gave it, with the model's `answer` about it."""
    region, sure = problem.region, None
    if region.has_confidence and answer.probabilities is not None and answer.verdicts is not None:
        sure = float(answer.probabilities[0, answer.verdicts[0]])
    times: np.ndarray = np.arange(window.length)
    time_name, time_unit = "step", ""
    if window.times is not None:
        times, time_name, time_unit = window.times[0].copy(), window.time_name, window.time_unit
    elif window.sample_rate:
        times, time_name, time_unit = times / window.sample_rate, "time", window.time_unit
    return Case(
        name=name_of(window),
        original=original,
        layout=layout,
        channels=window.channels,
        physical_units=window.physical_units,
        times=times,
        time_name=time_name,
        time_unit=time_unit,
        scales=problem.scale.mean(1),
        normal=None if region.normal is None else problem.centre + problem.scale * region.normal,
        target=region.goal.target,
        verdict=region.verdicts(answer)[0],
        confidence=sure,
        strangeness=float(problem.reference.plausibility.rank(problem.window[None])[0][0]),
        score=None if answer.scores is None else float(answer.scores[0]),
        caveat=window.caveat,
        angles=problem.reference.regimes.arrays().get("angles"),
        unjudged=str(window.overtaken or ""),
        past=past_of(window, problem.reference),
        noise=problem.reference.noise * problem.scale.mean(1),
    )


def obstacle(problem: Problem, case: Case) -> dict[str, Any] | None:
    """An explanation's fields, where there is nothing to search for or nothing to search with."""
    status, asked = "not found", problem.asked.confidence
    if problem.start_lead > 0 and (asked is None or problem.start_confidence >= asked):
        said = case.said if case.goal.is_class else f"{case.said}, and the goal is {case.goal}"
        if case.name:
            said += f" for {case.name}"
        if case.unjudged:
            reason = (
                "There is no all-clear, as this window is out of date. Where the hole is brief, "
                f"windows.pick() bridges it. {case.unjudged}"
            )
        else:
            status = "already"
            reason = f"The model already says {said}: no edit is needed. {case.caveat}".strip()
    elif not len(problem.donors):
        reason = (
            f"The model says {case.goal} for none of the {len(problem.region.leads):,} reference "
            "windows, so nothing shows what that looks like. Add such windows to the reference."
        )
    elif not problem.editable.any():
        reason = "The constraints leave no sample free to change. Loosen them."
    else:
        return None
    return {"status": status, "reason": reason}


def conclude(problem: Problem, case: Case, remarker: Remarker | None) -> dict[str, Any]:
    """An explanation's fields after a search."""
    certified, odd = certify(problem), problem.archive.implausible
    front, other, asked = certified.front, certified.other, problem.asked
    shown = [trials for trials in (front, other) if trials is not None]
    members = counterfactuals(problem, case, reduce(add, shown), remarker) if shown else []
    second = None if other is None else members.pop()
    parts: dict[str, Any] = {"status": "found" if members else "not found"}
    if front is None:
        parts["reason"] = _reason(problem, case)
    else:
        answer = front[[0]]
        members[0] = replace(members[0], weights=importance(problem, answer))
        parts |= {"best": members[0], "front": tuple(members)}
        if (donor := int(answer.donor[0])) >= 0:
            raw = problem.centre + problem.scale * problem.reference.standard[donor]
            parts |= {"donor": raw, "donor_name": problem.reference.name(donor)}
        least = answer
        if other is not None and asked != TURN and other.turning_size < answer.turning_size:
            least = other
        elif asked != TURN or (other is not None and (other.windows == answer.windows).all()):
            second = members[0]
        parts["clearance"] = _clearance(problem, case, certified.aim, answer, least)
        if odd is not None and odd.turning_size > tuning.BLIND_SPOT_SIZE * least.turning_size:
            odd = None
    roles = ("smallest", "firm") if asked == TURN else ("firm", "smallest")
    parts |= dict(zip(roles, (parts.get("best"), second), strict=True))
    if odd is not None:
        parts["blind_spot"] = counterfactuals(problem, case, odd)[0]
    return parts


def _clearance(problem: Problem, case: Case, met: Aim, answer: Trials, least: Trials) -> Clearance:
    """For the `answer`, which meets the aim `met`. `least` is the smallest edit that was found."""
    shortfall: Shortfall | None = None if met.clear else "asked"
    if met.slack:
        shortfall = "constraints" if problem.is_constrained() else "search"
    instead: dict[str, tuple[str, ...]] = {}
    for own, other in substitutes(problem, answer, met):
        instead[case.channels[own]] = (*instead.get(case.channels[own], ()), case.channels[other])
    channels, steps = np.nonzero(least.changes[0])
    in_noise = least.changes[0, channels, steps] / problem.noise[channels].clip(min=1e-9)
    return Clearance(
        clears=shortfall is None,
        shortfall=shortfall,
        usual_confidence=problem.region.usual_confidence,
        all_or_nothing=problem.region.all_or_nothing,
        within_noise=bool(np.square(in_noise).mean() < 1),
        substitutes=instead,
    )


def counterfactuals(
    problem: Problem, case: Case, trials: Trials, remarker: Remarker | None = None
) -> list[Counterfactual]:
    """Trials as members of an explanation, each ranked among real windows."""
    ranks, by_check = problem.reference.plausibility.rank(problem.window + trials.changes)
    members = []
    for i, (confidence, fault) in enumerate(zip(trials.confidence, trials.fault, strict=True)):
        extra, words = remarker(trials.changes[i]) if remarker else ({}, ())
        name = FAULT_NAMES[fault] if fault >= 0 else None
        scores = Scores(
            changed=float(trials.changed[i]),
            distance=float(trials.distance[i]),
            segments=int(trials.segments[i]),
            confidence=None if np.isnan(confidence) else float(confidence),
            valid=bool(trials.lead[i] > 0),
            fault=name,
            strangeness=1.0 if name == "steady" else float(ranks[i]),
            checks=dict(zip(CHECKS, by_check[i].tolist(), strict=True)),
            extra=extra,
            score=None if np.isnan(trials.score[i]) else float(trials.score[i]),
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
        if problem.asked.confidence is not None and firmest < problem.asked.confidence:
            return (
                f"No believable edit reached a confidence of {problem.asked.confidence:g} "
                f"in {wanted}; the firmest reached {firmest:.3g}. "
                "Ask for less, or raise the budget."
            )
        return (
            f"The edits that gave {wanted} were too close to the boundary to survive rounding. "
            "Raise the budget or loosen the constraints."
        )
    if archive.implausible is not None:
        fault = FAULTS[FAULT_NAMES[archive.implausible.fault[0]]]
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
