"""What is to be optimised, as arrays: each series' options at each step, and what follows."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from ifonly.errors import IfonlyError, listing, match_name
from ifonly.forecasting.inputs.controls import (
    Control,
    allowed_levels,
    departs,
    is_price,
    regular_levels,
    resting_levels,
    seen_range,
    used_levels,
)
from ifonly.forecasting.inputs.dataset import History
from ifonly.forecasting.optimizing.rules import Rules

MOST_MOVES = 6000  # steps times combinations of levels


@dataclass(frozen=True)
class Problem:
    """A choice holds one position among the `options` for each step. The first promotes nothing."""

    planned: list[int]
    options: np.ndarray  # (series, options, controls)
    seen: np.ndarray  # (series, options): within the range of the history
    fixed: np.ndarray  # (series, steps, controls), NaN where free
    gone: np.ndarray  # (series, steps, 1): already past, in a series that ends before the table
    rest: np.ndarray  # (series, controls)
    after: np.ndarray  # (series, steps after the horizon, controls)
    rules: Rules
    phases: np.ndarray  # (series,): where the history leaves the rules

    def settings(self, rows: np.ndarray) -> np.ndarray:
        """(series, options, steps, controls)"""
        fixed = self.fixed[rows, None]
        return np.where(np.isnan(fixed), self.options[rows, :, None], fixed)

    def plan(self, choice: np.ndarray) -> np.ndarray:
        """Every series' controls under a choice (series, steps), and after it."""
        chosen = np.take_along_axis(self.options, choice[..., None], 1)
        return np.hstack([np.where(np.isnan(self.fixed), chosen, self.fixed), self.after])

    def promoted(self, rows: Any, controls: np.ndarray) -> np.ndarray:
        """Of controls (series, any, steps, controls)."""
        return ~np.isclose(controls, self.rest[rows, None, None])[..., self.planned].all(-1)


def pose(
    history: History,
    controls: list[Control],
    planned: list[int],
    levels: Any,
    rest: Any,
    fixed: np.ndarray,
    rules: Rules,
    after: int,
    sparing: bool,
) -> Problem:
    """With `sparing`, promotions are limited, so resting is allowed whatever the levels are.

    A price is then only cut, unless its levels are given.
    """
    count, steps, _ = fixed.shape
    regular, resting = regular_levels(history), resting_levels(history)
    for j, value in _by_control(rest, controls, planned, "rest").items():
        resting[:, j] = regular[:, j] = allowed_levels(history, controls[j], 1, [value])[:, 0]
    given, choices = _by_control(levels, controls, planned, "levels"), []
    for j, control in enumerate(controls):
        if j not in planned:
            choices.append(regular[:, [j]])
        elif j in given:
            own = allowed_levels(history, control, 1, np.atleast_1d(given[j]).tolist())
            choices.append(_from_rest(own, resting[:, j], add=sparing))
        else:
            most = np.where(sparing and is_price(control.name), resting[:, j], np.inf)
            own = used_levels(history, control, 9 if len(planned) == 1 else 5, most)
            choices.append(_from_rest(own, resting[:, j], add=True))
    if (size := np.prod([own.shape[1] for own in choices], dtype=float)) * steps > MOST_MOVES:
        raise IfonlyError(
            f"{size:,.0f} combinations of levels at each of {steps} steps are over "
            f"{MOST_MOVES:,} in all: give fewer levels, or plan fewer controls."
        )
    combined = np.array(list(product(*(range(own.shape[1]) for own in choices))))
    options = np.stack([own[:, at] for own, at in zip(choices, combined.T, strict=True)], -1)
    seen = np.ones(options.shape[:2], bool)
    for j in planned:
        low, high = seen_range(history, controls[j])
        seen &= (combined[:, j] == 0) | ((low <= options[..., j]) & (options[..., j] <= high))
    past = history.recent(history.controls, rules.least_gap + (rules.longest or 0))
    phases = rules.phases(departs(past, resting[:, None])[..., planned].max(-1))
    gone = np.arange(steps)[:, None] < history.late[:, None, None]
    fixed = np.where(gone & np.isnan(fixed), options[:, :1], fixed)  # too late to promote
    following = regular[:, None].repeat(after, 1)
    problem = Problem(planned, options, seen, fixed, gone, resting, following, rules, phases)
    least = problem.promoted(np.s_[:], problem.plan(np.zeros((count, steps), int))[:, None, :steps])
    phases[~rules.kept(least, phases)[:, 0]] = 0  # fixed steps count for more than the history's
    if (broken := ~rules.kept(least, phases)[:, 0]).any():
        raise IfonlyError(
            f"The steps that `do` fixes already break the rules for series "
            f"{listing(history.ids[broken], 5)}: ease most_steps, least_gap or longest."
        )
    return problem


def _from_rest(levels: np.ndarray, rest: np.ndarray, add: bool) -> np.ndarray:
    """With the resting level first, or the one nearest to it."""
    if add and not np.isclose(levels, rest[:, None]).any(1).all():
        levels = np.c_[rest, levels]
    return np.take_along_axis(levels, np.abs(levels - rest[:, None]).argsort(1, kind="stable"), 1)


def _by_control(
    given: Any, controls: list[Control], planned: list[int], what: str
) -> dict[int, Any]:
    if given is None:
        return {}
    names = [controls[j].name for j in planned]
    if isinstance(given, Mapping):
        return {planned[match_name(name, names, "planned control")]: given[name] for name in given}
    if len(planned) > 1:
        raise IfonlyError(f"Give {what} by control, with the name of one of {listing(names)}.")
    return {planned[0]: given}
