"""`ifonly compare`."""

from pathlib import Path

from ifonly.cli.console import progress_bar
from ifonly.cli.options import Json
from ifonly.cli.outputs import check_outputs, deliver
from ifonly.cli.searching import Searching
from ifonly.cli.subject import SubjectOptions
from ifonly.data.names import names_in


def compare(
    data: Path,
    /,
    *,
    options: SubjectOptions,
    reference: Path | None = None,
    methods: str | None = None,
    cases: int = 10,
    repeats: int = 1,
    noise: float = 0.02,
    searching: Searching = Searching(),
    out: Path | None = None,
    as_json: Json = False,
) -> None:
    """Score the counterfactual methods on your model and data.

    Examples:
      ifonly compare train_FD001.txt --model engine.ifonly --out methods.html
      ifonly compare pumps.csv --model life.ifonly --target '>=60' --repeats 0
      ifonly compare pumps.csv --model pump.ifonly --methods graft,mine.py:search

    Parameters
    ----------
    data
        A table of readings, or an archive of windows. The cases are drawn from it.
    reference
        A file of real readings of every class to compare with. By default the data file itself.
    methods
        Separated by commas: graft, tsevo, mascots, latent (or latent:FILE, which keeps its
        autoencoder), native_guide, comte, segment, or your own as file.py:function, which takes
        a window and the target and returns the edited window. By default all seven.
    cases
        The most windows to explain.
    repeats
        How often each case is run again with another seed, and again with noise, to measure
        stability. 0 takes a third of the time.
    noise
        The standard deviation of that noise, as a share of each channel's own.
    out
        Write the scoreboard as an offline HTML page.
    """
    from ifonly.counterfactuals.scoreboard import comparison

    names = names_in(methods or "")
    check_outputs([data, reference, options.model, searching.constraints, *names], page=out)
    chosen = [comparison.load_method(name, options.trust) for name in names]
    model = options.load()
    windows, real = options.with_reference(model, data, reference)
    with progress_bar() as progress:
        explainer = searching.explainer(model, real, "graft", options.trust, progress)
        board = comparison.compare(
            explainer,
            windows,
            methods=None if methods is None else chosen,
            cases=cases,
            repeats=repeats,
            noise=noise,
            progress=progress,
            **searching.keywords,
        )
    deliver(board, as_json, out)
