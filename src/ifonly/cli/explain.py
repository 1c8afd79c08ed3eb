"""`ifonly explain`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from ifonly.cli.console import progress_bar
from ifonly.cli.options import Json
from ifonly.cli.outputs import check_outputs, deliver
from ifonly.cli.searching import Searching
from ifonly.cli.subject import SubjectOptions


def explain(
    data: Path,
    /,
    *,
    options: SubjectOptions,
    unit_id: Annotated[str | None, Parameter(name="--id")] = None,
    at: str | None = None,
    reference: Path | None = None,
    method: str = "graft",
    searching: Searching = Searching(),
    out: Path | None = None,
    as_json: Json = False,
) -> int:
    """Find the smallest believable change that turns a verdict.

    The exit status is 1 if the search finds none, and 2 if the latest rows cannot be judged.

    Examples:
      ifonly explain train_FD001.txt --model engine.ifonly --id 7 --out alarm.html
      ifonly explain today.csv --reference history.csv --model net.onnx --length 30 --target 0
      ifonly explain train_FD001.txt --model life.ifonly --id 7 --target '>=60' --json

    Parameters
    ----------
    data
        A table of readings, or an archive of windows.
    unit_id
        The machine to explain, where the file holds several.
    at
        The time at which the window ends; for an archive, its position. By default the last.
    reference
        A file of real readings of every class to compare with. By default the data file itself.
    method
        The search: graft, tsevo, mascots, latent, native_guide, comte or segment.
        latent:FILE trains its autoencoder into FILE once, and loads it afterwards.
    out
        Write the explanation as an offline HTML page.
    """
    check_outputs([data, reference, options.model, searching.constraints, method], page=out)
    model = options.load()
    windows, real = options.with_reference(model, data, reference)
    window = windows.pick(unit_id, at)
    with progress_bar() as progress:
        explainer = searching.explainer(model, real, method, options.trust, progress)
        result = explainer.explain(window, **searching.keywords, progress=progress)
    deliver(result, as_json, out)
    return int(result.status == "not found")
