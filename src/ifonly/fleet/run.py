"""Explains a fleet's alarms into a study, and goes on where an earlier run stopped."""

import numbers
from contextlib import closing
from pathlib import Path
from typing import Any

from joblib import effective_n_jobs

from ifonly.counterfactuals.explainer import Explainer
from ifonly.counterfactuals.goals import read_aim
from ifonly.errors import IfonlyError, check_count, match_name
from ifonly.fleet import workers
from ifonly.fleet.episodes import PICKS, AlarmScan
from ifonly.fleet.job import Job
from ifonly.fleet.manifest import Manifest
from ifonly.fleet.sources import as_source
from ifonly.fleet.store.cases import CaseStore
from ifonly.fleet.study import Study
from ifonly.progress import Progress, silent
from ifonly.storage.files import PathLike


def explain_fleet(
    explainer: Explainer,
    alarms: Any,
    *,
    target: Any = None,
    path: PathLike = "study.db",
    pick: str | None = None,
    aim: str | None = None,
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
        `Windows`, an array laid out like the reference, or a `Folder` or its path, whose files
        are read one at a time and cut like the reference.
    target, aim, budget, confidence
        As for `Explainer.explain`. An alarm is a window on which the model does not give `target`,
        by default the model's healthy class.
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
    source = as_source(alarms, explainer)
    pick = PICKS[match_name(source.usual_pick if pick is None else pick, PICKS, "pick")]
    region = explainer.destination(target)
    budget = explainer.method.budget if budget is None else budget
    # What would fail every case is refused before the study is tied to it.
    check_count("The budget", budget, 1)
    goal, example = region.goal, explainer.reference.example
    if confidence is not None:
        explainer.explain(example, goal.target, budget=1, confidence=confidence)
    asked = {"aim": read_aim(aim), "budget": budget, "confidence": confidence}
    run = {
        "search": {"target": goal.record, **asked, "pick": pick},
        "data": source.digests(),
        "cutting": source.cutting(example.length),
    }

    store = CaseStore(Path(path))
    store.create()
    manifest = Manifest.of(
        explainer, run, source.name, store.reference if store.manifest() else None
    )
    with store.transaction() as writing:
        if (earlier := writing.manifest()) is None:
            AlarmScan(writing, explainer, region, pick).run(source, progress)
            writing.begin(manifest, explainer.reference.windows, explainer.model)
    if earlier and "stride" in earlier.cutting and isinstance(alarms, str | Path):
        manifest.cutting["stride"] = earlier.cutting["stride"]  # a bare path asks for none
    if earlier and aim is None:
        manifest.search["aim"] = earlier.search["aim"]
    if earlier and (differences := earlier.differences(manifest)):
        raise IfonlyError(
            f"{path} belongs to another run: {'; '.join(differences)}. Resume it as it was "
            "begun, or name a new study file."
        )
    _finish(store, Job(explainer, manifest.keywords, source.name), n_jobs, scheduler, progress)
    return Study(path)


def _finish(
    store: CaseStore, job: Job, n_jobs: int, scheduler: str | None, progress: Progress
) -> None:
    counts, cases = store.counts(), store.unfinished()
    total, left = counts.total(), counts["pending"] + counts["failed"]
    if not left:
        return
    progress("Explaining", total - left, total)
    if scheduler is not None:
        finished = workers.on_cluster(job, cases, scheduler, store.path)
    elif n_jobs == 1:
        finished = ((case, job(window)) for case, window in cases)
    else:
        finished = workers.in_processes(job, cases, min(effective_n_jobs(n_jobs), left))
    with closing(finished):
        for done, (case, result) in enumerate(finished, total - left + 1):
            with store.transaction() as writing:
                writing.finish(case, vars(result))
            progress("Explaining", done, total)
