"""No method certifies its own answer: here the model is asked again, and the answers are ranked."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ifonly.counterfactuals import tuning
from ifonly.counterfactuals.search.aims import Aim
from ifonly.counterfactuals.search.archive import front, objectives
from ifonly.counterfactuals.search.candidates import Drafts, Trials
from ifonly.counterfactuals.search.probes import PROBES, Probes
from ifonly.counterfactuals.search.problem import Problem
from ifonly.counterfactuals.search.pruning import pruned


@dataclass(frozen=True)
class Certified:
    """What passed: the front for `aim`, which the answer leads, and the pick for the other aim.

    `aim` is the one that was asked for, unless the gate had to settle for less.
    """

    aim: Aim
    front: Trials | None = None
    other: Trials | None = None


def certify(problem: Problem) -> Certified:
    """Keep the trials that still reach the goal under every probe, and prune the smallest."""
    problem.settle()
    probes, candidates, aim = Probes(problem), _shortlist(problem), problem.asked
    if candidates is None or not len(candidates) or probes.rows < PROBES:
        return Certified(aim)
    most = probes.rows // (PROBES * (2 if aim.clear else 1))  # noise needs as many rows again
    most = np.clip(most, 1, tuning.MOST_CLEARING if aim.clear else tuning.MOST_FINALISTS)
    trials, weakest = probes.again(candidates[:most])
    held = probes.holding(trials, weakest, aim)
    if aim.clear and not len(held):
        turned = probes.holding(trials, weakest, Aim(confidence=aim.confidence))
        if len(turned):
            aim = aim.settled(problem.progress(trials[turned], aim).max())
            held = turned[problem.progress(trials[turned], aim) >= 1]
            held = held if len(held) else turned[-1:]
    members = other = None
    if len(held):
        members = _front(pruned(problem, probes, trials[held[:1]], aim), trials[held])
    if (second := problem.aims[-1]) != problem.asked:
        held = probes.holding(trials, weakest, second)
        other = pruned(problem, probes, trials[held[:1]], second) if len(held) else None
    return Certified(aim, members, other)


def _front(answer: Trials, others: Trials) -> Trials:
    """The answer, then the others that trade one merit for another and that look different."""
    others = others[others.size <= tuning.WIDEST_ALTERNATIVE * others.size.min()]
    gaps = objectives(others) - objectives(answer)
    others = others[(gaps < 0).any(1) & (gaps > 0).any(1)]
    trials = answer + others[np.sort(front(others, tuning.FRONT_SIZE - 1))]
    points = np.c_[
        np.log(trials.changed), np.log(trials.distance), np.nan_to_num(trials.confidence)
    ]
    kept: list[int] = []
    for member, point in enumerate(points):
        if not (np.abs(points[kept] - point) < tuning.ALIKE).all(1).any():
            kept.append(member)
    return trials[kept]


def _shortlist(problem: Problem) -> Drafts | None:
    """What is worth the rows that are left, most wanted first."""
    pool = problem.archive.sound
    if pool is None:
        return None
    asked, *others = (problem.archive.ladder(pool, aim) for aim in problem.aims)
    # A search ends hard against the boundary; a step further out is the cheapest margin.
    best = pool[asked[:3]]
    pushed = problem.draft(best.changes + 2 * tuning.NUDGE * np.sign(best.changes), best.donor)
    pushed = pushed[pushed.plausible]
    further = len(pool) + np.arange(len(pushed))
    near = np.flatnonzero(pool.size <= tuning.WIDEST_ALTERNATIVE * best.size.max(initial=0))
    near = near[problem.progress(pool[near], problem.aim) >= 1]
    wanted = [asked[:1], further[:1], asked[-1:], *(other[:1] for other in others)]
    wanted += [asked[1:20:3], further, *(other[::3][:4] for other in others)]
    wanted += [near[front(pool[near], tuning.FRONT_SIZE)], asked]
    return (pool.as_drafts() + pushed)[pd.unique(np.concatenate(wanted))]
