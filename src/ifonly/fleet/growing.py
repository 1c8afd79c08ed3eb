"""A study with its model at hand, which takes in what is new and explains it."""

import numbers
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

from joblib import effective_n_jobs

from ifonly.counterfactuals.explainer import Explainer
from ifonly.counterfactuals.goals import read_aim
from ifonly.data.cutting import usual_stride
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError, check_count, match_name
from ifonly.fleet import workers
from ifonly.fleet.agreement import agree
from ifonly.fleet.digests import digest
from ifonly.fleet.grouping.departures import Departures
from ifonly.fleet.grouping.patterns import measure_patterns, measure_version_2_patterns
from ifonly.fleet.growth.episodes import PICKS
from ifonly.fleet.growth.intake import Intake, Terms
from ifonly.fleet.growth.judge import Judge
from ifonly.fleet.job import Job
from ifonly.fleet.sources.delivery import Delivery, Request, Source
from ifonly.fleet.sources.folder import Folder
from ifonly.fleet.sources.memory import InMemory, rows_of
from ifonly.fleet.store.database import StudyError
from ifonly.fleet.store.episodes import EpisodeStore
from ifonly.progress import Progress, silent
from ifonly.storage.files import PathLike


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """As `explain_fleet` describes them. What is None stays as the study has it."""

    target: Any = None
    pick: str | None = None
    aim: str | None = None
    budget: int | None = None
    confidence: float | None = None
    lasts: int | None = None
    take_over: bool = False
    renew_reference: bool = False
    n_jobs: int = 1
    scheduler: str | None = None
    progress: Progress = silent

    def __post_init__(self) -> None:
        jobs = self.n_jobs
        if not isinstance(jobs, numbers.Integral) or jobs == 0:
            raise IfonlyError(
                f"The number of jobs is {jobs!r}. Give 1 or more, or -1 for all cores."
            )
        if self.scheduler is not None and jobs != 1:
            raise IfonlyError("A Dask cluster has its own workers. Leave out the number of jobs.")
        for name, count in (("The budget", self.budget), ("lasts", self.lasts)):
            if count is not None:
                check_count(name, count, 1)


class GrowingStudy:
    """Ties a study to an explainer and a source, or refuses and leaves the file as it was."""

    def __init__(
        self, path: PathLike, explainer: Explainer, source: Source, options: RunOptions
    ) -> None:
        self.store, self.source, self._options = EpisodeStore(Path(path)), source, options
        if earlier := self.store.begun():
            measure_version_2_patterns(self.store)
        # What would fail every case is refused before the study is tied to it.
        search = self._search(explainer, earlier.search if earlier else {})
        cutting = (earlier.cutting if earlier else {}) | source.options
        if not isinstance(source, InMemory) and cutting.get("stride") is None:
            cutting["stride"] = usual_stride(explainer.windows.length)
        check_count("The stride", cutting.get("stride", 1), 1)
        if isinstance(source, Folder) and earlier is None:
            source.files()
        self.store.create()
        self.explainer, self.manifest = agree(
            self.store,
            earlier,
            explainer,
            source,
            {"search": search, "cutting": cutting},
            options.take_over,
            options.renew_reference,
        )
        if options.lasts not in (None, self.store.settings().lasts):
            with self.store.transaction() as store:
                store.set_settings(replace(store.settings(), lasts=options.lasts))
        region = self.explainer.destination(self.manifest.goal.target)
        usual = self.explainer.reference
        self._departures = cache(
            partial(Departures, usual.windows, region.leads > 0, usual.regimes)
        )
        if self.store.stale_patterns():
            with self.store.transaction() as store:
                measure_patterns(store, self._departures)
        self._terms = Terms(
            Judge(self.explainer, region),
            self.explainer.windows,
            cutting.get("stride") or usual_stride(explainer.windows.length),
            search["pick"],
            self.manifest.model_name,
        )

    @cached_property
    def _job(self) -> Job:
        name = self.manifest.shape.data or self.source.name
        return Job.of(self.explainer, self.manifest.keywords, name, self._options.progress)

    def _search(self, explainer: Explainer, earlier: dict[str, Any]) -> dict[str, Any]:
        options, source = self._options, self.source
        untimed = isinstance(source, InMemory) and source.untimed
        # A detector's first alarm may hold one faulty row, which tells no step from a swing.
        timed = "first" if explainer.model.threshold is None else "settled"
        usual = {"budget": explainer.method.budget, "pick": "windows" if untimed else timed}
        names = ("target", "aim", "budget", "confidence", "pick")
        given = {name: value for name in names if (value := getattr(options, name)) is not None}
        search = dict.fromkeys(names) | usual | earlier | given
        goal = explainer.destination(search["target"]).goal
        if options.confidence is not None:
            example = explainer.reference.example
            explainer.explain(example, goal.target, budget=1, confidence=options.confidence)
        pick = PICKS[match_name(search["pick"], PICKS, "pick")]
        return search | {"target": goal.record, "aim": read_aim(search["aim"]), "pick": pick}

    def _recover_rows(self) -> None:
        """A study of version 2 holds no rows, but its reference may be all of its data."""
        manifest, reference, source = self.manifest, self.explainer.windows, self.source
        ready_cut = isinstance(source, InMemory) and isinstance(source.data, Windows)
        if ready_cut or manifest.reference not in manifest.data.values() or self.store.machines():
            return
        if reference.timed and digest(reference) == manifest.reference:
            self.read(rows_of(reference))

    def read(self, source: Source | None = None) -> None:
        """Take in all that is new, a delivery at a time."""
        if source is None:
            self._recover_rows()
        reading = {
            k: v for k, v in self.manifest.cutting.items() if k != "stride" and v is not None
        }
        model, like = self.explainer.model, self.explainer.reference.example
        request = Request(model, like, self.store.bookmarks(), reading, self._options.progress)
        for delivery in (source or self.source).deliveries(request):
            self._take(delivery)
        if isinstance(self.source, Folder) and self.store.notes():
            self.store.drop_notes(self.store.bookmarks().keys() - self.source.files().keys())
        if self.store.settings().reading:
            with self.store.transaction() as store:
                store.set_settings(replace(store.settings(), reading=False))

    def _take(self, delivery: Delivery) -> None:
        try:
            with self.store.transaction() as store:
                Intake(store, self._terms, delivery).run()
                measure_patterns(store, self._departures)
        except IfonlyError as error:
            if isinstance(error, StudyError) or delivery.if_refused is None:
                raise
            with self.store.transaction() as store:
                store.mark(delivery.name, delivery.if_refused, f"Left out {delivery.name}: {error}")

    def explain(self, cases: list[int]) -> Iterator[int]:
        """Explain these cases. Each is on disk when its number is yielded."""
        options, store, total = self._options, self.store, len(cases)
        if not cases:
            return
        job = self._job
        options.progress("Explaining", 0, total)
        windows = ((case, store.case(case)["window"]) for case in cases)
        count = min(effective_n_jobs(options.n_jobs), total)
        if options.scheduler is not None:
            finished = workers.on_cluster(job, windows, options.scheduler, store.path)
        elif options.n_jobs == 1:
            finished = ((case, job(window)) for case, window in windows)
        else:
            finished = workers.in_processes(job, windows, count)
        with closing(finished):
            for done, (case, result) in enumerate(finished, 1):
                with store.transaction() as writing:
                    writing.finish(case, vars(result) | {"model": self._terms.model})
                options.progress("Explaining", done, total)
                yield case

    def grow(self) -> None:
        """Read what is new, and explain whatever is unfinished."""
        self.read()
        if isinstance(self.source, Folder) and self.store.is_blank():
            notes, found = self.store.notes(), self.source.files()
            if not found:
                raise IfonlyError(f"There are no data files in {self.source.path}. Check the path.")
            if len(notes) >= len(found):
                raise IfonlyError(f"None of the files gave a window. {notes[0]}")
        for _ in self.explain(self.store.unfinished()):
            pass
