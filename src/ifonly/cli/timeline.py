"""`ifonly timeline`."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from ifonly.cli.console import progress_bar
from ifonly.cli.options import Json
from ifonly.cli.outputs import check_outputs, deliver
from ifonly.cli.searching import Searching
from ifonly.cli.subject import SubjectOptions


def timeline(
    data: Path,
    /,
    *,
    options: SubjectOptions,
    unit_id: Annotated[str | None, Parameter(name="--id")] = None,
    reference: Path | None = None,
    clusters: int | None = None,
    radius: int | None = None,
    lasting: int = 5,
    searching: Searching = Searching(),
    jobs: int = -1,
    out: Path | None = None,
    as_json: Json = False,
) -> int:
    """Follow one unit's life among similar real ones.

    Shows the model's verdict on each window, the nearest real examples, the rule that tells them
    apart, and the edit that clears the first lasting alarm. Any verdict but --target is an alarm.
    The exit status is 1 if the latest rows cannot be judged.

    Examples:
      ifonly timeline train_FD001.txt --model engine.ifonly --id 24 --out life.html
      ifonly timeline pump7.csv --reference fleet.csv --model net.onnx --length 30 --target 0

    Parameters
    ----------
    data
        A table of readings.
    unit_id
        The machine to follow, where the file holds several.
    reference
        A file of real readings of every class to compare with. By default the other machines in
        the data file, or the one machine's own history.
    clusters
        The number of clusters. By default it is chosen by silhouette.
    radius
        How many steps DTW may shift a reading. By default a tenth of the window.
    lasting
        An alarm lasts if it stays for this many windows, or until the record ends.
    jobs
        Threads; -1 uses every core.
    out
        Write the timeline as an offline HTML page.
    """
    from ifonly.clusters.explainer import ClusterExplainer
    from ifonly.clusters.trajectory import split_unit

    check_outputs([data, reference, options.model, searching.constraints], page=out)
    model = options.load()
    windows, real = options.with_reference(model, data, reference)
    life, others = split_unit(windows.judged(), unit_id)
    others = others if reference is None else real
    with progress_bar() as progress:

        def edit(window: Any, target: Any) -> Any:
            explainer = searching.explainer(model, others, "graft", options.trust, progress)
            keywords = searching.keywords | {"target": target}
            return explainer.explain(window, **keywords, progress=progress)

        result = ClusterExplainer(
            model,
            others,
            n_clusters="auto" if clusters is None else clusters,
            radius="auto" if radius is None else radius,
            random_state=searching.seed,
            n_jobs=jobs,
            progress=progress,
        ).timeline(life, healthy=searching.target, lasting=lasting, edit=edit, progress=progress)
    deliver(result, as_json, out)
    return int(result.unjudged is not None)
