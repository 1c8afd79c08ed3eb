"""`ifonly fleet`."""

from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

from ifonly.cli.console import progress_bar, tell
from ifonly.cli.options import Json
from ifonly.cli.outputs import check_outputs, deliver
from ifonly.cli.searching import Searching
from ifonly.cli.subject import SubjectOptions
from ifonly.errors import IfonlyError
from ifonly.text import command_line


def fleet(
    data: Path,
    /,
    *,
    options: SubjectOptions,
    study: Path = Path("study.db"),
    pick: Literal["first", "strongest", "last", "alarms", "windows"] = "first",
    reference: Path | None = None,
    method: str = "graft",
    searching: Searching = Searching(),
    jobs: int = 1,
    scheduler: str | None = None,
    out: Path | None = None,
    export: Path | None = None,
    as_json: Json = False,
) -> int:
    """Explain every alarm into one study file.

    Stop it at any moment: the same command resumes. The exit status is 1 if a case failed.

    Examples:
      ifonly fleet train_FD001.txt --model engine.ifonly --out fleet.html
      ifonly fleet exports/ --model pump.ifonly --study pumps.db --jobs 8
      ifonly fleet exports/ --model pump.ifonly --scheduler tcp://head:8786

    Parameters
    ----------
    data
        A table, an archive of windows, or a folder of them, which is read one file at a time.
    study
        The study file to make or resume.
    pick
        Consecutive alarms of one unit form an episode, whose first, strongest or last alarm is
        explained. 'alarms' explains every alarm, and 'windows' every window.
    reference
        A file of real readings of every class. By default the data, or a sample of a folder.
    method
        The search: graft, tsevo, mascots, latent, native_guide, comte or segment.
    jobs
        Processes on this machine; -1 uses every core. The results do not depend on it.
    scheduler
        The address of a Dask scheduler, whose workers do the work instead.
    out
        Write the fleet page as offline HTML.
    export
        Write one row for each case, as .csv or .parquet.
    """
    from ifonly.fleet.run import explain_fleet
    from ifonly.fleet.sources import Folder

    if out is not None and out.suffix.lower() in (".db", ".sqlite"):
        raise IfonlyError(f"--out names the HTML page. For the study file, write --study {out}.")
    inputs = [data, reference, options.model, searching.constraints, method]
    check_outputs(inputs, page=out, tables=[export], files={study: "study"})
    model = options.load()
    if data.is_dir():
        reading = options.windowing.keywords() | asdict(options.reading)
        alarms: Any = Folder(data, notify=tell, **reading)
        model.require_layout(windows := alarms.reference(model, reference))
    else:
        alarms = options.windows(model, data)
        windows = options.windows(model, reference) if reference else alarms
    with progress_bar() as progress:
        result = explain_fleet(
            searching.explainer(model, windows, method, options.trust, progress),
            alarms,
            path=study,
            pick=pick,
            n_jobs=jobs,
            scheduler=scheduler,
            progress=progress,
            **searching.keywords,
        )
    if export is not None:
        result.export(export)
    deliver(result.overview(), as_json, out, study, export)
    tell([f"To judge the answers, run: {command_line(['ifonly', 'review', study])}"])
    return int(result.counts["failed"] > 0)
