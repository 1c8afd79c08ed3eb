"""The options by which `fleet` and `watch` make a study, or go on with one."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from cyclopts import Parameter

from ifonly.cli.console import tell
from ifonly.cli.searching import Searching
from ifonly.cli.subject import SubjectOptions
from ifonly.progress import Progress

if TYPE_CHECKING:
    from ifonly.counterfactuals.explainer import Explainer


@Parameter(name="*", group="The study")
@dataclass(frozen=True, kw_only=True)
class Studying:
    """Where the cases go, and how they are made.

    Parameters
    ----------
    study
        The study file to make, resume or add to.
    pick
        Consecutive alarms of one unit form an episode, whose first (the default), strongest or
        last alarm is explained, or with 'settled' (a detector's default) the one half a window in.
        'alarms' explains every alarm, and 'windows' every window.
    lasts
        How many alarms put a machine in alarm, among one fewer than twice as many windows. It
        clears after twice as many without one. By default 3.
    reference
        A file of real readings of every class. By default the first run's data, or a sample of it.
    renew_reference
        Replace the study's reference with --reference, or else with the data as it is now.
    take_over
        Let this model judge from now on, if it is not the one that the study has.
    method
        The search: graft, tsevo, mascots, latent, native_guide, comte or segment.
    jobs
        Processes on this machine; -1 uses every core. The results do not depend on it.
    scheduler
        The address of a Dask scheduler, whose workers do the work instead.
    """

    study: Path = Path("study.db")
    pick: Literal["first", "settled", "strongest", "last", "alarms", "windows"] | None = None
    lasts: int | None = None
    reference: Path | None = None
    renew_reference: bool = False
    take_over: bool = False
    method: str = "graft"
    jobs: int = 1
    scheduler: str | None = None

    def inputs(self, options: SubjectOptions, searching: Searching) -> list[Any]:
        """The files that a command reads besides its data."""
        return [self.reference, options.model, searching.constraints, self.method]

    def keywords(self, searching: Searching, progress: Progress) -> dict[str, Any]:
        """For `explain_fleet` and `Watch`."""
        names = ("pick", "lasts", "renew_reference", "take_over", "scheduler")
        own = {"path": self.study, "n_jobs": self.jobs, "progress": progress}
        return searching.keywords | own | {name: getattr(self, name) for name in names}

    def explainer(
        self, source: Any, options: SubjectOptions, searching: Searching, progress: Progress
    ) -> "Explainer":
        from ifonly.fleet.reference import choose_reference

        model = options.load()
        windows, notes = choose_reference(
            model,
            source,
            self.study,
            partial(options.windows, model, self.reference) if self.reference else None,
            renew=self.renew_reference,
            ordered=bool(options.windowing.channels),
        )
        tell(notes)
        model.require_layout(windows)
        return searching.explainer(model, windows, self.method, options.trust, progress)


def source_options(options: SubjectOptions) -> dict[str, Any]:
    """For a `Folder` or a `Query`."""
    return {"notify": tell} | options.file_keywords()
