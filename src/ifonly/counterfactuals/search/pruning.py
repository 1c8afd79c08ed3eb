"""What an answer could do without, and what would serve in its place. It takes any method's."""

import numpy as np
from scipy.ndimage import label, maximum_filter1d, uniform_filter1d

from ifonly.counterfactuals import tuning
from ifonly.counterfactuals.search.aims import Aim
from ifonly.counterfactuals.search.candidates import Drafts, Trials
from ifonly.counterfactuals.search.probes import Probes
from ifonly.counterfactuals.search.problem import Problem

_MOST_STRETCHES, _MOST_TOGETHER, _MOST_PASSES = 48, 8, 8
_MOST_REPLACED, _MOST_SUBSTITUTES = 3, 16
_MORE_HANDICAP = 1.2
_ALONG_TIME = [[0, 0, 0], [1, 1, 1], [0, 0, 0]]


def pruned(problem: Problem, probes: Probes, answer: Trials, aim: Aim) -> Trials:
    """One trial without the channels and stretches that it meets its aim without."""
    for _ in range(_MOST_PASSES):
        pieces = _pieces(problem, answer.changes[0])
        drafts = _lighter(problem, answer, pieces, aim)
        without = problem.grade(drafts[: probes.rows // 2])
        progress = problem.progress(without, aim)
        idle = np.argsort(-progress, kind="stable")[: np.count_nonzero(progress >= 1)]
        if not len(idle):
            break
        # Each is idle alone. Together, the least needed go first.
        together = np.logical_or.accumulate(pieces[without.proposal[idle]])
        counts = np.unique(np.geomspace(1, len(idle), _MOST_TOGETHER).round()).astype(int)
        gone = np.r_[together[counts[::-1] - 1], pieces[without.proposal[idle[1:4]]]]
        trials, weakest = probes.again(_lighter(problem, answer, gone, aim))
        held = probes.holding(trials, weakest, aim)
        held = held[problem.progress(trials[held], aim) >= 1]
        if not len(held):
            break
        answer = trials[[held[trials.changed[held].argmin()]]]
    return answer


def substitutes(problem: Problem, answer: Trials, aim: Aim) -> list[tuple[int, int]]:
    """Pairs of an edited channel and another whose graft, at the same times, does as well.

    Where many channels are edited, none is the answer on its own, and there are no pairs.
    """
    changes, donor = answer.changes[0], int(answer.donor[0])
    edited = np.flatnonzero(changes.any(1))
    if donor < 0 or len(edited) > _MOST_REPLACED:
        return []
    gaps = problem.reference.standard[donor] - problem.window
    unedited = np.flatnonzero(problem.editable.any(1) & ~changes.any(1))
    others = unedited[np.argsort(-np.square(gaps[unedited]).sum(1))[:_MOST_SUBSTITUTES]]
    pairs, swaps = [], []
    for own in edited.tolist():
        during = (changes[own] != 0).astype(np.float32)
        faded = during * uniform_filter1d(during, 1 + 2 * int(during.sum() / 20))
        weights = faded.clip(max=1) * np.array([[0.7], [1], [tuning.STRONGEST]], np.float32)
        for other in others.tolist():
            swap = changes[None].repeat(len(weights), 0)
            swap[:, own], swap[:, other] = 0, gaps[other] * weights
            pairs += [(own, other)] * len(swap)
            swaps += list(swap)
    drafts = _hopeful(problem, problem.draft(np.reshape(swaps, (-1, *changes.shape))), aim)
    drafts = drafts[drafts.distance <= tuning.SUBSTITUTE_DISTANCE * answer.distance]
    trials = problem.grade(drafts[: problem.budget - problem.rows])
    return list(
        dict.fromkeys(pairs[i] for i in trials.proposal[problem.progress(trials, aim) >= 1])
    )


def importance(problem: Problem, answer: Trials) -> np.ndarray:
    """For each channel of one trial, its share of the lead that is lost without its edit.

    Where the model cannot grade that, or the budget is spent, it is its share of the change.
    """
    weights = np.square(answer.changes[0]).sum(1, dtype=float)
    edited = np.flatnonzero(weights)
    if 1 < len(edited) <= problem.budget - problem.rows:
        without = answer.windows.repeat(len(edited), 0)
        without[np.arange(len(edited)), edited] = problem.raw[edited]
        lost = (answer.lead - problem.leads(without)).clip(min=0)
        weights[edited] = lost + 1e-2 * weights[edited] / weights.sum() * (lost.sum() or 1)
    return weights / weights.sum()


def _pieces(problem: Problem, changes: np.ndarray) -> np.ndarray:
    """Masks of each edited bundle, and of the slightest stretches that are not a whole channel."""
    edited = changes != 0
    channels = np.arange(len(changes))
    bundles = [np.isin(channels, bundle) for bundle in problem.bundles if edited[bundle].any()]
    # A sample that rounding has put back does not end a stretch.
    stretches, count = label(maximum_filter1d(edited, 3), _ALONG_TIME)
    energy = np.bincount(stretches.ravel(), np.square(changes).ravel(), count + 1)
    last = np.maximum.accumulate(stretches.max(1))
    runs = np.diff(last, prepend=0)
    parts = 1 + np.flatnonzero(runs.repeat(runs) > 1)
    parts = parts[np.argsort(energy[parts], kind="stable")[:_MOST_STRETCHES]]
    return np.r_[np.array(bundles)[..., None] & edited, stretches == parts[:, None, None]]


def _lighter(problem: Problem, answer: Trials, gone: np.ndarray, aim: Aim) -> Drafts:
    """The answer without each mask. A piece that keeps it well within the limits is not idle."""
    drafts = _hopeful(problem, problem.draft(answer.changes[0] * ~gone, answer.donor), aim)
    return drafts[drafts.handicap <= _MORE_HANDICAP * answer.handicap]


def _hopeful(problem: Problem, drafts: Drafts, aim: Aim) -> Drafts:
    """Those that would meet the aim if the model agreed."""
    return drafts[drafts.plausible & aim.allows(drafts.resemblance)]
