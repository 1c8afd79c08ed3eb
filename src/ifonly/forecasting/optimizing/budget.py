"""One plan from each series' menu, so that together they earn most within a budget."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

from ifonly.errors import IfonlyError
from ifonly.text import exact, number

_CONTESTED = 300  # plans that the solver may exchange


class Menu(NamedTuple):
    """Plans of one series, with what each is expected to earn and to spend."""

    choices: np.ndarray  # (plans, steps)
    values: np.ndarray
    spends: np.ndarray

    def take(self, places: np.ndarray) -> "Menu":
        return Menu(*(part[places] for part in self))

    def frontier(self, most: int = 100) -> "Menu":
        """Those that no cheaper plan beats, cheapest first, and spread over the spends."""
        order = np.lexsort((-self.values, self.spends))
        best = np.maximum.accumulate(self.values[order])
        order = order[np.r_[True, best[1:] > best[:-1]]]
        if len(order) > most:
            marks = np.linspace(self.spends[order[0]], self.spends[order[-1]], most)
            order = order[np.unique(np.searchsorted(self.spends[order], marks, "right") - 1)]
        return self.take(order)


def share_budget(menus: list[Menu], budget: float) -> np.ndarray:
    """The position in each menu's frontier: a multiple-choice knapsack.

    A price on spending settles nearly all series, and HiGHS the few that it leaves in doubt.
    """
    values, spends = np.zeros((2, len(menus), max(len(menu.values) for menu in menus)))
    values -= np.inf
    for k, (_, value, spend) in enumerate(menus):
        values[k, : len(value)], spends[k, : len(spend)] = value - value[0], spend
    rows, budget = np.arange(len(menus)), budget * (1 + 1e-9)
    if (least := spends[:, 0].sum()) > budget:
        raise IfonlyError(
            f"The cheapest plan that keeps the rules spends {number(least)}, which is over the "
            f"budget of {exact(round(budget, 6))}: raise that."
        )
    if spends[rows, values.argmax(1)].sum() <= budget:
        return values.argmax(1)
    low, high = 0.0, 2 * (values[:, 1:] / np.abs(spends - spends[:, :1])[:, 1:].clip(1e-300)).max()
    for _ in range(100):
        price = (low + high) / 2
        over = spends[rows, (values - price * spends).argmax(1)].sum() > budget
        low, high = (price, high) if over else (low, price)
    picks = (net := values - high * spends).argmax(1)
    regret = net[rows, picks, None] - net
    regret[rows, picks] = np.inf
    nearest = np.argsort(regret, axis=None)[: min(_CONTESTED, np.isfinite(regret).sum())]
    row, place = np.unravel_index(nearest, regret.shape)
    more, dearer = (part[row, place] - part[row, picks[row]] for part in (values, spends))
    unit, left = np.abs(dearer).max(), budget - spends[rows, picks].sum()
    solved = milp(
        -more / np.abs(more).max(),
        integrality=np.ones(len(row)),
        bounds=Bounds(0, 1),
        constraints=[
            LinearConstraint(np.unique(row)[:, None] == row, ub=1),
            LinearConstraint(dearer / unit, ub=left / unit),
        ],
        options={"node_limit": 2000},
    )
    if solved.x is not None and dearer[taken := solved.x > 0.5].sum() <= left:
        picks[row[taken]] = place[taken]
    return picks
