"""`ifonly diagnose`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from ifonly.cli.console import progress_bar
from ifonly.cli.options import Json
from ifonly.cli.outputs import check_outputs, deliver
from ifonly.cli.subject import SubjectOptions
from ifonly.data.names import pairs_in
from ifonly.errors import IfonlyError


def diagnose(
    data: Path,
    /,
    *,
    options: SubjectOptions,
    unit_id: Annotated[str | None, Parameter(name="--id")] = None,
    at: str | None = None,
    reference: Path | None = None,
    healthy: str | None = None,
    constraints: Path | None = None,
    do: str | None = None,
    links: bool = False,
    out: Path | None = None,
    as_json: Json = False,
) -> int:
    """Name what set an alarm off, and what followed from it.

    The exit status is 1 if there is an alarm and no cause is found.

    Examples:
      ifonly diagnose today.csv --model plant.ifonly --reference normal.csv --out cause.html
      ifonly diagnose history.csv --model plant.ifonly --at 2025-03-03T08:40 --do 'valve=40'
      ifonly diagnose history.csv --model plant.ifonly --links --out links.html

    Parameters
    ----------
    data
        A table of readings, or an archive of windows.
    unit_id
        The machine to diagnose, where the file holds several.
    at
        The time at which the window ends; for an archive, its position. By default the last.
    reference
        A file of normal running to learn the plant from. By default the stretches of the data
        file that raise no alarm.
    healthy
        The class that is no alarm, if neither the model nor the class's name tells.
    constraints
        A TOML file with links, no_links and inputs.
    do
        Ask instead what would have happened with channels held at these values all through the
        window, as in 'valve=40,feed flow=12'.
    links
        Show instead the links that were learnt.
    out
        Write the answer as an offline HTML page.
    """
    from ifonly.causes.explainer import CauseExplainer
    from ifonly.models.constraints import Constraints

    if links and (do or at or unit_id):
        raise IfonlyError("--links shows the whole plant. Leave out --do, --at and --id.")
    settings = dict(pairs_in(do or ""))
    if do is not None and (not settings or "" in settings):
        raise IfonlyError(f"Cannot read --do {do!r}. Write it like 'valve=40,feed flow=12'.")
    check_outputs([data, reference, options.model, constraints], page=out)
    stated = constraints and Constraints.from_toml(constraints, trust=options.trust)
    model = options.load()
    windows, normal = options.with_reference(model, data, reference)
    window = None if links else windows.pick(unit_id, at)
    with progress_bar() as progress:
        explainer = CauseExplainer(
            model, normal, healthy=healthy, constraints=stated, progress=progress
        )
    if links:
        deliver(explainer.plant, as_json, out)
    elif do:
        deliver(explainer.what_if(window, settings), as_json, out)
    else:
        deliver(found := explainer.explain(window, record=windows), as_json, out)
        return int(found.status == "not found")
    return 0
