"""Each case's explanation under the experts' constraints."""

import sqlite3
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import msgspec

from ifonly.counterfactuals.result.explanation import Explanation
from ifonly.errors import IfonlyError, cause
from ifonly.fleet.job import FinishedCase
from ifonly.fleet.store import blobs
from ifonly.fleet.store.reviews import Limits
from ifonly.review.answers import Impossible
from ifonly.review.constraints import broken, obeys, tightened, without_broken
from ifonly.review.session import ReviewSession

_BATCH = 0.5  # seconds, after which the expert's own requests get their turn


class Current(NamedTuple):
    """An explanation in which no edit breaks a constraint."""

    result: Explanation | None
    revised: bool = False  # it differs from the run's
    error: str = ""  # why a new search failed


def filed(session: ReviewSession, limits: Sequence[Impossible] | None = None) -> Limits:
    """The constraints, by default those in force, as the store knows them."""
    limits = session.limits() if limits is None else limits
    key = b",".join(sorted(set(map(msgspec.json.encode, limits)))).decode()
    channels = msgspec.json.encode([limit.channel for limit in limits]).decode()
    return Limits(key, channels, session.explainer is not None)


def explanation(session: ReviewSession, case: int) -> Current:
    """The run's answer stays unless it breaks a constraint. Then the model is searched again."""
    row, limits = session.store.case(case), session.limits()
    if row["explanation"] is None:
        return Current(None)
    original = blobs.unpack_explanation(row["explanation"])
    if not limits:
        return Current(original)
    under = filed(session, limits)
    stored = session.store.revised(case, under)
    lost = original.best is not None and bool(broken(original.best, limits))
    searched = bool(stored and stored["explanation"])
    if stored and searched:
        result = blobs.unpack_explanation(stored["explanation"])
    elif lost and under.has_model:
        try:
            result, searched, stored = _search(session, case, limits), True, None
        except Exception as error:
            why = str(error) if isinstance(error, IfonlyError) else cause(error)
            left = without_broken(original, limits, "The new search failed.")
            return Current(left, True, f"{row['name']} could not be explained again. {why}")
    else:
        result = without_broken(original, limits, "A new search needs the model.")
    if stored is None or stored["status"] is None:
        _store(session, row, under, result, searched, withheld=lost and not searched)
    return Current(result, searched or not obeys(original, limits))


def catch_up(session: ReviewSession, failed: Sequence[int]) -> dict[int, str]:
    """Revise outdated cases for a moment, other than the `failed`. Gives the new failures."""
    deadline, errors = time.monotonic() + _BATCH, {}
    for case in session.store.outdated(filed(session)):
        if case not in failed and (error := explanation(session, case).error):
            errors[case] = error
        if case not in failed and time.monotonic() > deadline:
            break
    return errors


def _search(session: ReviewSession, case: int, limits: Sequence[Impossible]) -> Explanation:
    with session.asking("A new search") as explainer:
        constraints = tightened(session.manifest.constraints, limits)
        constraints = replace(constraints, predicate=explainer.constraints.predicate)
        window = session.store.window(case)
        return explainer.replace(constraints=constraints).explain(
            window, **session.manifest.keywords
        )


def _store(
    session: ReviewSession,
    case: sqlite3.Row,
    limits: Limits,
    result: Explanation,
    searched: bool,
    withheld: bool,
) -> None:
    finished, diagnosis = FinishedCase.of(result), session.store.diagnosis(case["id"])
    lead = f"{diagnosis.sentence} " if diagnosis and diagnosis.causes else ""
    with session.store.transaction() as store:
        store.add_revised(
            case,
            limits,
            explanation=finished.explanation if searched else b"",
            status=finished.status,
            remedy=finished.remedy,
            sentence=lead + finished.sentence,
            channels=msgspec.json.encode([edit.channel for edit in result.edits]).decode(),
            withheld=withheld,
        )
