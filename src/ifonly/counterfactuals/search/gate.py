"""No method certifies its own answer: here the model is asked again, and the answers are ranked."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ifonly.counterfactuals import tuning
from ifonly.counterfactuals.search.archive import front
from ifonly.counterfactuals.search.candidates import Drafts, Trials
from ifonly.counterfactuals.search.problem import Problem

_PROBES = 3  # as it is, nudged back, and rounded


@dataclass(frozen=True)
class Certified:
    """Trials that passed. `front` and `picks` (the smallest for each aim) are positions in them."""

    trials: Trials
    front: list[int]
    picks: dict[float | None, int]


def certify(problem: Problem) -> Certified | None:
    """Keep the trials that still reach the goal when asked again, nudged back, and rounded."""
    rows = problem.budget - problem.rows
    rows -= min(len(problem.bundles), rows // 5)  # for `importance`
    candidates = _shortlist(problem)
    if candidates is None or not len(candidates) or rows < _PROBES:
        return None
    trials, weakest = _probe(problem, candidates[: min(rows // _PROBES, tuning.MOST_FINALISTS)])
    picks, members = {}, []
    for aim in problem.aims:
        met = np.flatnonzero((weakest.lead > 0) & (aim is None or weakest.confidence >= aim))
        if (safe := trials.lead[met] >= problem.region.safe_lead).any():
            met = met[safe]
        if len(met):
            met = met[trials.size[met] <= tuning.WIDEST_ALTERNATIVE * trials.size[met].min()]
            unbeaten = met[front(trials[met], tuning.FRONT_SIZE)]
            unbeaten = unbeaten[np.argsort(trials.size[unbeaten], kind="stable")]
            picks[aim] = int(unbeaten[0])
            if aim == problem.confidence:
                members = _distinct(trials, unbeaten)
    return Certified(trials, members, picks)


def importance(problem: Problem, answer: Trials) -> np.ndarray:
    """For each channel of one trial, its share of the lead that is lost without its edit.

    Where the model cannot grade that, or the budget is spent, it is its share of the change.
    """
    weights = np.square(answer.changes[0]).sum(1, dtype=float)
    edited = np.flatnonzero(weights)
    if 1 < len(edited) <= problem.budget - problem.rows:
        without = answer[np.zeros(len(edited), int)]
        without.windows[np.arange(len(edited)), edited] = problem.raw[edited]
        lost = (answer.lead - problem.grade(without).lead).clip(min=0)
        weights[edited] = lost + 1e-2 * weights[edited] / weights.sum() * (lost.sum() or 1)
    return weights / weights.sum()


def _distinct(trials: Trials, members: np.ndarray) -> list[int]:
    """Without those that a reader could not tell from an earlier one."""
    points = np.c_[
        np.log(trials.changed), np.log(trials.distance), np.nan_to_num(trials.confidence)
    ]
    kept: list[int] = []
    for member in members.tolist():
        if not (np.abs(points[kept] - points[member]) < tuning.ALIKE).all(1).any():
            kept.append(member)
    return kept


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
    wanted = [asked[:1], further[:1], asked[-1:], asked[1:20], further]
    wanted += [other[::3][:5] for other in others]
    wanted += [near[front(pool[near], tuning.FRONT_SIZE)], asked]
    return (pool.as_drafts() + pushed)[pd.unique(np.concatenate(wanted))]


def _probe(problem: Problem, drafts: Drafts) -> tuple[Trials, Trials]:
    """The drafts with the model's fresh answers, and with the weakest answer over the probes."""
    exact, resolution = drafts.windows.astype(float), problem.scale * tuning.NUDGE
    nudged = exact - (exact - problem.raw).clip(-resolution, resolution)
    step = 10.0 ** np.floor(np.log10(2 * resolution))
    rounded = np.where(problem.reference.fixed[:, None], exact, np.rint(exact / step) * step)
    # A sample on the sensor's own grid comes through an export as it is.
    probes = np.concatenate([exact, np.where(problem.gridded[:, None], exact, nudged), rounded])
    probed = problem.grade(
        replace(drafts[np.tile(np.arange(len(drafts)), _PROBES)], windows=probes)
    )
    trials = replace(probed[: len(drafts)], windows=drafts.windows)
    lead, confidence = (
        part.reshape(_PROBES, -1).min(0) for part in (probed.lead, probed.confidence)
    )
    return trials, replace(trials, lead=lead, confidence=confidence)
