"""Turns "this edit is impossible" into constraints, and checks edits against them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ifonly.counterfactuals.result.counterfactual import Counterfactual
from ifonly.counterfactuals.result.explanation import Explanation
from ifonly.models.constraints import Constraints
from ifonly.review.answers import Impossible


def tightened(base: Constraints, limits: Sequence[Impossible]) -> Constraints:
    """`base`, whose channels go by their own names, with the experts' limits. The tighter wins."""
    frozen = [*base.frozen, *(limit.channel for limit in limits if limit.rule == "frozen")]
    amounts = {"max_change": dict(base.max_change), "max_step": dict(base.max_step)}
    for limit in limits:
        if limit.limit is not None:
            known = amounts[limit.rule]
            known[limit.channel] = min(limit.limit, known.get(limit.channel, np.inf))
    return replace(base, frozen=list(dict.fromkeys(frozen)), **amounts)  # type: ignore[arg-type]


def broken(member: Counterfactual, limits: Sequence[Impossible]) -> list[Impossible]:
    """The limits that an edit breaks. As in a search, they bind only what it changes."""
    case, found = member.case, []
    for limit in limits:
        channel = case.channels.index(limit.channel)
        real, edited = case.window[channel].astype(float), member.window[channel].astype(float)
        moved = real != edited
        if limit.rule == "max_step":
            amounts = np.abs(np.diff(edited))[moved[1:] | moved[:-1]]
        else:
            amounts = np.abs(edited - real)
        if (amounts > (limit.limit or 0)).any():
            found.append(limit)
    return found


def obeys(result: Explanation, limits: Sequence[Impossible]) -> bool:
    members = (*result.front, result.best, result.smallest, result.firm, result.blind_spot)
    return not any(broken(member, limits) for member in members if member)


def without_broken(result: Explanation, limits: Sequence[Impossible], why: str) -> Explanation:
    """What is left of an explanation without a new search. `why` says why there is none."""

    def kept(member: Counterfactual | None) -> Counterfactual | None:
        return None if member is None or broken(member, limits) else member

    front = tuple(filter(kept, result.front))
    roles = {role: kept(getattr(result, role)) for role in ("smallest", "firm", "blind_spot")}
    result = replace(result, front=front, **roles)  # type: ignore[arg-type]
    if result.best is None or kept(result.best):
        return result
    reason = f"Every stored edit breaks a constraint. {why}"
    return replace(
        result,
        best=next(iter(front), None),
        status="found" if front else "not found",
        reason=None if front else reason,
        donor=None,
        donor_name="",
        clearance=None,  # it was that of the edit that is gone
    )
