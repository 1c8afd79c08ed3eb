"""Explains a fleet's alarms into a study, which a later call resumes or adds to."""

from pathlib import Path
from typing import Any

from ifonly.counterfactuals.explainer import Explainer
from ifonly.errors import IfonlyError
from ifonly.fleet.growing import GrowingStudy, RunOptions
from ifonly.fleet.sources.memory import InMemory, as_source
from ifonly.fleet.store.machines import MachineStore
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
    lasts: int | None = None,
    take_over: bool = False,
    renew_reference: bool = False,
    n_jobs: int = 1,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Study:
    """Explain many alarms into one study file. The same call resumes it, or adds what is new.

    Each case is on disk as soon as it is finished. One that fails is recorded, and is tried again
    by the next run. Options that are left out stay as the study has them, and other ones
    are refused. Data that is its own reference may grow: the study keeps its first reference.

    Parameters
    ----------
    explainer
        Its model may be any function, a lambda or a closure included.
    alarms
        `Windows`, or an array laid out like the reference; or a table, a `Query`, or a `Folder` or
        its path, whose rows are cut like the reference.
    target, aim, budget, confidence
        As for `Explainer.explain`. An alarm is a window on which the model does not give `target`,
        by default the model's healthy class.
    pick
        Consecutive alarms of one unit form an episode, whose "first", "strongest" or "last" alarm
        is explained, or with "settled" the one half a window in. "alarms" explains every alarm,
        and "windows" every window. The default is "first", and for a detector "settled"; for
        windows without times it is "windows", so that results line up with them.
    lasts
        The alarms, among one fewer than twice as many windows, after which a machine's status is
        an alarm. By default 3. It clears after twice as many windows without one.
    take_over
        Let a model that gives other answers than the study's judge from now on.
    renew_reference
        Let the explainer's reference take the place of the study's.
    n_jobs
        Processes on this machine; -1 uses every core. The results do not depend on it.
    scheduler
        The address of a Dask scheduler, whose workers do the work instead.
    """
    if not isinstance(explainer, Explainer):
        raise IfonlyError("explain_fleet takes an Explainer: ifonly.Explainer(model, reference).")
    source = as_source(alarms, explainer)
    options = RunOptions(
        target=target,
        pick=pick,
        aim=aim,
        budget=budget,
        confidence=confidence,
        lasts=lasts,
        take_over=take_over,
        renew_reference=renew_reference,
        n_jobs=n_jobs,
        scheduler=scheduler,
        progress=progress,
    )
    if isinstance(source, InMemory) and source.untimed:
        _check_same_windows(MachineStore(Path(path)), source)
    growing = GrowingStudy(path, explainer, source, options)
    growing.grow()
    return Study(path, growing.explainer)


def _check_same_windows(store: MachineStore, source: InMemory) -> None:
    """Results line up with the rows of an array only as long as the study holds no others."""
    if (manifest := store.begun()) is None:
        return
    if not (source.is_known(store.bookmarks()) or source.digest in manifest.data.values()):
        raise IfonlyError(
            f"{store.path} belongs to another run: the data has other readings. Name a new study "
            "file, or add windows without times to this one with Study.add."
        )
