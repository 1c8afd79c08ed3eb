"""`ifonly fleet`."""

from pathlib import Path

from ifonly.cli.console import progress_bar, tell
from ifonly.cli.options import Json
from ifonly.cli.outputs import check_outputs, deliver
from ifonly.cli.searching import Searching
from ifonly.cli.studying import Studying, source_options
from ifonly.cli.subject import SubjectOptions
from ifonly.errors import IfonlyError
from ifonly.text import command_line


def fleet(
    data: Path,
    /,
    *,
    options: SubjectOptions,
    studying: Studying = Studying(),
    searching: Searching = Searching(),
    out: Path | None = None,
    export: Path | None = None,
    as_json: Json = False,
) -> int:
    """Explain every alarm into one study file.

    Stop it at any moment: the same command resumes, and takes in any new files and rows. The exit
    status is 1 if a case failed, or if there is no alarm but a machine or a file went unjudged.

    Examples:
      ifonly fleet train_FD001.txt --model engine.ifonly --out fleet.html
      ifonly fleet exports/ --model pump.ifonly --study pumps.db --jobs 8
      ifonly fleet exports/ --model retrained.ifonly --study pumps.db --take-over

    Parameters
    ----------
    data
        A table, an archive of windows, or a folder of them, which is read one file at a time.
    out
        Write the fleet page as offline HTML.
    export
        Write one row for each case, as .csv or .parquet.
    """
    from ifonly.fleet.run import explain_fleet
    from ifonly.fleet.sources.folder import Folder

    if out is not None and out.suffix.lower() in (".db", ".sqlite"):
        raise IfonlyError(f"--out names the HTML page. For the study file, write --study {out}.")
    inputs, study = [data, *studying.inputs(options, searching)], studying.study
    check_outputs(inputs, page=out, tables=[export], files={study: "study"})
    source = Folder(data, **source_options(options))
    with progress_bar() as progress:
        explainer = studying.explainer(source, options, searching, progress)
        result = explain_fleet(explainer, source, **studying.keywords(searching, progress))
    if export is not None:
        result.export(export)
    deliver(overview := result.overview(), as_json, out, study, export)
    tell([f"To judge the answers, run: {command_line(['ifonly', 'review', study])}"])
    return int(overview.falls_short)
