"""Which of the real windows on target a search borrows from. Each gives their positions."""

import numpy as np
import pandas as pd

from ifonly.counterfactuals.search.problem import Problem

_LOOKED_AT = 50  # for each donor that is wanted


def nearest_donors(problem: Problem, count: int) -> np.ndarray:
    """The nearest, one of each machine or block of time before a second."""
    near = problem.donors[: _LOOKED_AT * count]
    return near[np.argsort(_repeated(problem, near), kind="stable")[:count]]


def mixed_donors(problem: Problem, count: int, rng: np.random.Generator) -> np.ndarray:
    """Half the nearest, and half drawn from the rest with a leaning to those firmly on target."""
    near = nearest_donors(problem, (count + 1) // 2)
    firmness = problem.donor_leads.argsort().argsort() * rng.random(len(problem.donors))
    others = problem.donors[np.argsort(-firmness, kind="stable")]
    return np.r_[near, others[~np.isin(others, near)][: count - len(near)]]


def ranked_donors(problem: Problem, count: int) -> np.ndarray:
    """In turn the nearest, the one that gains most for its distance, the firmest, and a far one.

    Near donors move the window least, and firm ones need the fewest samples.
    """
    gain = (problem.donor_leads - problem.start_lead) / (problem.donor_distances + 1e-9)
    rankings = []
    for cost in (problem.donor_distances, -gain, -problem.donor_leads):
        best = problem.donors[np.argsort(cost, kind="stable")[: _LOOKED_AT * count]]
        rankings.append(best[~_repeated(problem, best)][:count])
    # Steps of the golden ratio spread evenly over the distances, however few are taken.
    spread = np.arange(1, 2 * count + 1) * (5**0.5 - 1) / 2 % 1
    rankings.append(problem.donors[(spread * len(problem.donors)).astype(int)])
    turns = np.concatenate([np.arange(len(ranking)) for ranking in rankings])
    return pd.unique(np.concatenate(rankings)[np.argsort(turns, kind="stable")])[:count]


def _repeated(problem: Problem, donors: np.ndarray) -> np.ndarray:
    """Overlapping windows of one machine are one donor."""
    return pd.Index(problem.reference.groups[donors]).duplicated()


def shifted(windows: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Each of (n, channels, time) as it reads `shifts` steps later, mirrored at its ends."""
    last = windows.shape[2] - 1
    time = last - np.abs(last - np.abs(np.arange(last + 1) + shifts.clip(-last, last)[:, None]))
    return np.take_along_axis(windows, time[:, None], 2)
