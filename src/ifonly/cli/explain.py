"""`ifonly explain`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from ifonly.cli.console import output_aside, progress_bar
from ifonly.cli.options import Json
from ifonly.cli.outputs import check_outputs, deliver
from ifonly.cli.searching import Searching
from ifonly.cli.subject import SubjectOptions
from ifonly.data.names import names_in
from ifonly.errors import IfonlyError
from ifonly.text import as_option


@Parameter(name="*", group="Explaining a forecast")
@dataclass(frozen=True, kw_only=True)
class Forecasting:
    """For a --model that forecasts a series, and not from windows.

    Parameters
    ----------
    forecast
        The column that --model forecasts: a function of (history, horizon), a model of
        statsforecast, mlforecast or GluonTS, or a Chronos model such as amazon/chronos-2.
    horizon
        The steps to forecast. By default those that the model was built for.
    known
        Columns that are known in advance, separated by commas.
    """

    forecast: str | None = None
    horizon: int | None = None
    known: str | None = None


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
    forecasting: Forecasting = Forecasting(),
    out: Path | None = None,
    as_json: Json = False,
) -> int:
    """Find the smallest believable change that turns a verdict.

    The exit status is 1 if the search finds none, and 2 if the latest rows cannot be judged.

    Examples:
      ifonly explain train_FD001.txt --model engine.ifonly --id 7 --out alarm.html
      ifonly explain today.csv --reference history.csv --model net.onnx --length 30 --target 0
      ifonly explain train_FD001.txt --model life.ifonly --id 7 --target '>=60' --json
      ifonly explain sales.csv --model amazon/chronos-2 --forecast y --horizon 7 --target '>=90'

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
    if forecasting != Forecasting():
        asked = {"id": unit_id, "at": at, "method": method}
        result = _explain_forecast(data, reference, options, searching, forecasting, **asked)
        deliver(result, as_json, out)
        return int(result.status == "not found")
    model = options.load()
    windows, real = options.with_reference(model, data, reference)
    window = windows.pick(unit_id, at)
    with progress_bar() as progress:
        explainer = searching.explainer(model, real, method, options.trust, progress)
        result = explainer.explain(window, **searching.keywords, progress=progress)
    deliver(result, as_json, out)
    return int(result.status == "not found")


def _explain_forecast(
    data: Path,
    reference: Path | None,
    options: SubjectOptions,
    searching: Searching,
    forecasting: Forecasting,
    **asked: Any,
) -> Any:
    from ifonly.backtesting.engines import load_forecaster
    from ifonly.counterfactuals.forecasts import explain_forecast
    from ifonly.models.constraints import Constraints

    cut, target = options.windowing, forecasting.forecast or "y"
    given = vars(options) | vars(cut) | vars(searching) | {"reference": reference}
    used = "model trust windowing reading unit time length target aim constraints budget seed"
    if idle := [
        key for key, value in given.items() if value is not None and key not in used.split()
    ]:
        named = ", ".join(map(as_option, idle))
        raise IfonlyError(f"Leave out {named}: such options are not for a forecaster.")
    if searching.budget is not None:
        asked["budget"] = searching.budget
    with output_aside():
        model = load_forecaster(options.model, options.trust)
    panel = options.reading.panel(data, cut.unit, cut.time, [target])
    rules = searching.constraints
    with progress_bar() as progress:
        return explain_forecast(
            model,
            panel,
            searching.target or "",
            horizon=forecasting.horizon,
            target=target,
            known=names_in(forecasting.known or ""),
            length=cut.length,
            aim=searching.aim,
            constraints=rules and Constraints.from_toml(rules, trust=options.trust),
            random_state=searching.seed,
            progress=progress,
            **asked,
        )
