"""`ifonly fleet`."""

from dataclasses import asdict, replace
from math import isclose
from pathlib import Path
from typing import Any, Literal

from ifonly.cli.console import progress_bar, tell
from ifonly.cli.options import Json
from ifonly.cli.outputs import check_outputs, deliver
from ifonly.cli.searching import Searching
from ifonly.cli.subject import Subject, SubjectOptions
from ifonly.errors import IfonlyError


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
    from ifonly.fleet.running import explain_fleet

    if out is not None and out.suffix.lower() in (".db", ".sqlite"):
        raise IfonlyError(f"--out names the HTML page. For the study file, write --study {out}.")
    inputs = [data, reference, options.model, searching.constraints, method]
    check_outputs(inputs, study, page=out, tables=[export])
    subject, alarms = _open(data, reference, options)
    with progress_bar() as progress:
        explainer = searching.explainer(subject, method, options.trust, progress)
        result = explain_fleet(
            explainer,
            alarms,
            path=study,
            pick=pick,
            n_jobs=jobs,
            scheduler=scheduler,
            progress=progress,
            **searching.goal(subject, explainer),
        )
    if export is not None:
        result.export(export)
    deliver(result, as_json, out, study, export)
    tell([f"To judge the answers, run: ifonly review {study}"])
    return int(result.counts["failed"] > 0)


def _open(data: Path, reference: Path | None, options: SubjectOptions) -> tuple[Subject, Any]:
    """The model with its reference, and where the alarms come from."""
    from ifonly.data.io.archives import is_archive
    from ifonly.data.io.signals import shared_rate_note
    from ifonly.fleet.sources import Folder, files_in

    if not data.is_dir():
        subject = options.open(data)
        return subject if reference is None else options.open(reference), subject.windows
    files, rates = files_in(data), options.reading.rates()
    if isinstance(rates, dict) and not options.reading.resample:  # as when a folder is read whole
        slowest = replace(options.reading, resample=f"{min(rates.values()):.12g}Hz")
        options = replace(options, reading=slowest)
    subject = options.open(reference or max(files.values(), key=lambda path: path.stat().st_size))
    windowing, reading, like = options.windowing, options.reading, subject.windows
    length = like.values.shape[2]
    if len(files) > 1 and isinstance(rates, float):
        tell([shared_rate_note()])

    told: set[str] = set()  # most notes hold for every file

    def read(path: Path) -> Any:
        if is_archive(path, length):
            return windowing.windows(path, reading)
        names = (like.unit_name if like.unit_ids is not None else None, like.time_name)
        unit, time = names if reading.resample else (windowing.unit, None)
        table = reading.table(path, unit, time, quiet=True)
        tell(note for note in table.attrs["notes"] if note not in told)
        told.update(table.attrs["notes"])
        own, usual = table.attrs.get("sample_rate"), like.sample_rate
        if own and usual and not isclose(own, usual, rel_tol=0.01):
            raise IfonlyError(
                f"It is at {own:g} Hz and the reference at {usual:g} Hz. "
                f"Give --resample {min(own, usual):g}Hz."
            )
        return table

    folder = Folder(files, like, read, windowing.stride_for(length), asdict(reading))
    return subject if reference else replace(subject, windows=folder.sample(subject.model)), folder
