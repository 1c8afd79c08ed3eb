"""Explains a fleet's alarms into a study, and goes on where an earlier run stopped."""

import hashlib
import numbers
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

import joblib

from ifonly.counterfactuals.explainer import Explainer
from ifonly.errors import IfonlyError, check_count, listing, match_name
from ifonly.fleet import database, workers
from ifonly.fleet.episodes import PICKS, Scan
from ifonly.fleet.job import Job, Outcome
from ifonly.fleet.plan import Plan
from ifonly.fleet.sources import Given, as_source
from ifonly.fleet.study import Study
from ifonly.models.trained import TrainedModel
from ifonly.progress import Progress, silent
from ifonly.storage.files import PathLike


def explain_fleet(
    explainer: Explainer,
    alarms: Any,
    *,
    target: Any = None,
    path: PathLike = "study.db",
    pick: str | None = None,
    budget: int | None = None,
    confidence: float | None = None,
    n_jobs: int = 1,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Study:
    """Explain many alarms into one study file. The same call resumes a run that was stopped.

    Each case is on disk as soon as it is finished. One that fails is recorded, and is tried again
    by the next run. A study of another model, other data or other options is refused.

    Parameters
    ----------
    explainer
        Its model may be any function, a lambda or a closure included.
    alarms
        `Windows`, an array laid out like the reference, or the path of a folder of files, which
        are read one at a time and cut like the reference.
    target, budget, confidence
        As for `Explainer.explain`. An alarm is a window on which the model does not give `target`,
        by default the healthy class of a model from `train`.
    pick
        Consecutive alarms of one unit form an episode, whose "first", "strongest" or "last" alarm
        is explained. "alarms" explains every alarm, and "windows" every window. The default is
        "first"; for windows without times it is "windows", so that results line up with them.
    n_jobs
        Processes on this machine; -1 uses every core. The results do not depend on it.
    scheduler
        The address of a Dask scheduler, whose workers do the work instead.
    """
    if not isinstance(explainer, Explainer):
        raise IfonlyError("explain_fleet takes an Explainer: ifonly.Explainer(model, reference).")
    if not isinstance(n_jobs, numbers.Integral) or n_jobs == 0:
        raise IfonlyError(f"The number of jobs is {n_jobs!r}. Give 1 or more, or -1 for all cores.")
    if scheduler is not None and n_jobs != 1:
        raise IfonlyError("A Dask cluster has its own workers. Leave out the number of jobs.")
    path, source = Path(path), as_source(alarms, explainer)
    if pick is None:
        pick = "windows" if isinstance(source, Given) and source.windows.times is None else "first"
    pick = PICKS[match_name(pick, PICKS, "pick")]
    target = explainer.destination(_healthy(explainer) if target is None else target).goal.target
    budget = explainer.method.budget if budget is None else budget
    _check_search(explainer, target, budget, confidence)
    search = {"target": target, "budget": budget, "confidence": confidence, "pick": pick}
    plan = Plan.of(explainer, search, source.digests(), source.cutting)

    database.create(path)
    database.migrate(path)
    with database.writing(path) as db:
        if (earlier := Plan.read(db)) is None:
            Scan(db, explainer, target, pick).run(source, progress)
            plan.write(db, explainer)
        elif differences := earlier.differences(plan):
            raise IfonlyError(
                f"{path} belongs to another run: {'; '.join(differences)}. Resume it as it was "
                "begun, or name a new study file."
            )
    _finish(path, Job(explainer, plan.keywords), n_jobs, scheduler, progress)
    return Study(path)


def _healthy(explainer: Explainer) -> Any:
    model, classes = explainer.model, explainer.classes
    if isinstance(model, TrainedModel) and model.card.healthy is not None:
        return classes[model.card.classes.index(model.card.healthy)]
    choice = f"one of {listing(classes)}" if classes else "a band, such as '>=60' or Band(low=60)"
    raise IfonlyError(f"Say which answer is no alarm: give as the target {choice}.")


def _check_search(explainer: Explainer, target: Any, budget: Any, confidence: Any) -> None:
    """What would fail every case is refused before the study is tied to it."""
    check_count("The budget", budget, 1)
    if confidence is not None:
        explainer.explain(explainer.reference.example, target, budget=1, confidence=confidence)


def _finish(path: Path, job: Job, n_jobs: int, scheduler: str | None, progress: Progress) -> None:
    counts = Study(path).counts
    total, left = sum(counts.values()), counts["pending"] + counts["failed"]
    if not left:
        return
    progress("Explaining", total - left, total)
    count = min(joblib.effective_n_jobs(n_jobs), left)
    if scheduler is not None:
        name = hashlib.sha256(f"{path.resolve()} {path.stat().st_ino}".encode()).hexdigest()
        finished = workers.on_cluster(job, _unfinished(path), scheduler, f"ifonly-{name[:16]}")
    elif n_jobs == 1:
        finished = workers.here(job, _unfinished(path))
    else:
        finished = workers.in_processes(job, _unfinished(path), count)
    with closing(finished):  # type: ignore[type-var]
        for done, (case, outcome) in enumerate(finished, total - left + 1):
            with database.writing(path) as db:
                _record(db, case, outcome)
            progress("Explaining", done, total)


def _unfinished(path: Path) -> workers.Cases:
    case = 0
    while True:
        with database.reading(path) as db:
            row = db.execute(
                "SELECT id, window FROM cases JOIN records USING (id) "
                "WHERE id > ? AND status IN ('pending', 'failed') ORDER BY id LIMIT 1",
                [case],
            ).fetchone()
        if row is None:
            return
        case = row["id"]
        yield case, row["window"]


def _record(db: sqlite3.Connection, case: int, outcome: Outcome) -> None:
    fields = vars(outcome) | {"id": case}
    updated = db.execute(
        "UPDATE cases SET status = :status, verdict = :verdict, remedy = :remedy "
        "WHERE id = :id AND status IN ('pending', 'failed')",
        fields,
    )
    if not updated.rowcount:  # a second run on the same study got there first
        return
    db.execute(
        "UPDATE records SET sentence = :sentence, confidence = :confidence, changed = :changed, "
        "distance = :distance, strangeness = :strangeness, fault = :fault, "
        "explanation = :explanation WHERE id = :id",
        fields,
    )
    rows = [(case, rank, *edit) for rank, edit in enumerate(outcome.edits)]
    db.executemany("INSERT INTO edits VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
