"""The board of machines, and one machine's history, as the page needs them."""

from numbers import Real
from typing import Annotated, Any, Literal

import msgspec

from ifonly.data.clock import show_minute
from ifonly.errors import IfonlyError
from ifonly.fleet.manifest import Manifest
from ifonly.fleet.status import STATES, UNFINISHED, MachineStatus, State
from ifonly.review.names import ranker
from ifonly.review.revising import filed
from ifonly.review.session import ReviewSession

Count = Annotated[int, msgspec.Meta(ge=1, le=10**6)]
_MOST_EPISODES = 200


class BoardFilters(msgspec.Struct):
    status: Literal[State, ""] = ""
    text: str = ""
    count: Count = 100


def board_view(session: ReviewSession, filters: BoardFilters) -> dict[str, Any]:
    """The first machines that pass the filters, the most urgent first."""
    fleet, count = session.study.status(), filters.count
    machines = [machine for machine in fleet.machines if filters.status in ("", machine.status)]
    if rank := ranker(filters.text):
        ranks = ((rank(machine.name, ""), place) for place, machine in enumerate(machines))
        machines = [machines[place] for _, place in sorted(r for r in ranks if r[0] is not None)]
    unread = [UNFINISHED] if fleet.unfinished else []
    return {
        "headline": fleet.headline,
        "counts": {state: fleet.counts[state] for state in STATES},
        "notes": unread + fleet.notes,
        "machines": _standing(session, machines[:count]),
        "more": len(machines) > count,
    }


def machine_view(session: ReviewSession, number: int) -> dict[str, Any]:
    """How a machine stands, with the model's answers over its record, and its cases."""
    found = [machine for machine in session.study.status().machines if machine.machine == number]
    if not found:
        raise IfonlyError(f"There is no machine {number} on the board. Pick one from the list.")
    cases = list(map(dict, session.store.machine_cases(number, filed(session))))
    shown = cases[:_MOST_EPISODES]
    return _standing(session, found)[0] | {
        "course": course_view(session.manifest, session.store.levels(number), shown),
        "cases": shown,
        "earlier": len(cases) - len(shown),
    }


def course_view(
    manifest: Manifest, points: list[Any], episodes: list[dict[str, Any]]
) -> dict[str, Any] | None:
    """The model's answers over time, and the episodes among them."""
    if len(points) < 2:
        return None
    goal, threshold = manifest.goal, manifest.explainer.get("threshold")
    measure = f"Support for {goal}" if goal.is_class else "The model's output"
    return {
        "points": points,
        "episodes": episodes,
        "measure": measure if threshold is None else "The detector's score",
        "threshold": threshold,
        "share": goal.is_class and threshold is None,
    }


def _standing(session: ReviewSession, machines: list[MachineStatus]) -> list[dict[str, Any]]:
    cases = [machine.case for machine in machines if machine.case]
    outcomes = session.store.outcomes(cases, filed(session))
    shape, views = session.manifest.shape, []
    for machine in machines:
        case, detail = outcomes.get(machine.case or 0), machine.detail
        if case and machine.status in ("new alarm", "ongoing"):
            waits = "It is being explained again, under your constraints."
            detail = waits if case["result"] == "outdated" else case["new_sentence"] or detail
        last = show_minute(machine.last_row)
        views.append(
            {
                "id": machine.machine,
                "name": machine.name,
                "status": machine.status,
                "words": machine.words,
                "detail": detail,
                "case": machine.case,
                "answer": case["answer"] if case else "open",
                "last": f"{shape.time} {last}" if isinstance(machine.last_row, Real) else last,
            }
        )
    return views
