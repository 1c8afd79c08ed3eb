"""`ifonly forecast`: what would a control do?"""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from ifonly.cli.console import output_aside, progress_bar, tell
from ifonly.cli.forecast_plans import Planning, numbers_in
from ifonly.cli.options import Json, Trust
from ifonly.cli.outputs import check_outputs, deliver
from ifonly.cli.reading import Reading
from ifonly.data.names import names_in
from ifonly.errors import IfonlyError

if TYPE_CHECKING:
    from ifonly.data.panel import Panel
    from ifonly.forecasting.deepar.estimator import CausalDeepAR

Settings = Annotated[list[str] | None, Parameter(allow_leading_hyphen=True)]


@Parameter(name="*", group="Fitting")
@dataclass(frozen=True, kw_only=True)
class Fitting:
    """The columns, and the model to fit on them.

    Parameters
    ----------
    target
        The column to forecast. By default y.
    control
        The columns that you set, such as a price, separated by commas. By default control.
    time
        The column of times or step numbers. By default the dates, or one named like ds or cycle.
    unit
        The column of series ids, or several, as in store,brand. By default one named like
        unique_id or store.
    known
        Columns that are known in advance, separated by commas.
    static
        Columns that are fixed for a series, separated by commas.
    group
        A column whose series take sales from each other, such as the store or the category.
    gaps
        What a step without a row means. By default zero for counts that come near it but never
        show it, and otherwise missing.
    raises
        Controls that never lower the target, separated by commas.
    lowers
        Controls that never raise the target, separated by commas.
    distribution
        Of the target. By default chosen from its values.
    season
        Steps in a cycle. By default the calendar's, or one that is found in the data.
    seed
        Seed of the random numbers. By default 0.
    """

    target: str | None = None
    control: str | None = None
    time: str | None = None
    unit: str | None = None
    known: str | None = None
    static: str | None = None
    group: str | None = None
    gaps: Literal["zero", "missing"] | None = None
    raises: str | None = None
    lowers: str | None = None
    distribution: Literal["negative_binomial", "lognormal", "student_t"] | None = None
    season: int | None = None
    seed: int | None = None

    def estimator(self, panel: "Panel") -> "CausalDeepAR":
        from ifonly.forecasting.deepar.estimator import CausalDeepAR

        raises, lowers = names_in(self.raises or ""), names_in(self.lowers or "")
        if set(raises) & set(lowers):
            raise IfonlyError("A control is in both --raises and --lowers. Choose one.")
        return CausalDeepAR(
            target=self.target or "y",
            control=names_in(self.control or "control"),
            time=panel.time or "ds",
            unit=panel.unit,
            covariates=names_in(self.known or ""),
            static=names_in(self.static or ""),
            group=self.group,
            gaps=self.gaps or "auto",
            signs=dict.fromkeys(raises, 1) | dict.fromkeys(lowers, -1),
            distribution=self.distribution or "auto",
            season=self.season,
            random_state=self.seed or 0,
        )


def forecast(
    data: Path,
    /,
    *,
    horizon: int | None = None,
    do: Settings = None,
    versus: Settings = None,
    id: str | None = None,
    by: str | None = None,
    campaign: str | None = None,
    out: Path | None = None,
    calendar: Path | None = None,
    predictions: Path | None = None,
    quantiles: str | None = None,
    model: Path | None = None,
    save: Path | None = None,
    rival: list[str] | None = None,
    trust: Trust = False,
    json: Json = False,
    fitting: Fitting = Fitting(),
    planning: Planning = Planning(),
    reading: Reading = Reading(),
) -> None:
    """Forecast what a control, such as a discount, would do, and which plan earns most.

    Rows at the end of the table whose target is blank are the future.
    They hold the --known columns, and any controls that are already planned.

    Examples:

      ifonly forecast sales.csv --target y --control price --out page.html
      ifonly forecast sales.csv --do 0.2 --versus 0 --predictions next.csv
      ifonly forecast sales.csv --control price,deal --do price=2 --do deal=1
      ifonly forecast sales.csv --unit store --id north --goal 900
      ifonly forecast sales.csv --maximize profit --price 4 --unit-cost 1.5 --most-steps 3
      ifonly forecast sales.csv --campaign 2024-03-04,2024-03-17

    Parameters
    ----------
    data
        A table with one row per series and time.
    horizon
        Steps to forecast. By default as many as the future has, or else 14.
    do
        A scenario, as VALUE or CONTROL=VALUE, with one value (0.2 or 20%) or one for each step.
        Repeat it for more controls. Or a table of ids, times and controls.
        With --maximize, the steps that are fixed; nan is free.
    versus
        The scenario to compare with. By default the controls as planned, or else as usual.
    id
        The series for the page and for --goal. By default the largest.
    by
        Add the series up by these columns, separated by commas.
    campaign
        FIRST,LAST: say what the promotions between these past times brought, and nothing else.
    out
        Write a page to this path.
    calendar
        Write the promotions of --maximize to this .csv or .parquet file.
    predictions
        Write every series' quantiles to this .csv or .parquet file.
    quantiles
        Those to write. By default 0.1,0.5,0.9.
    model
        Use a model from --save instead of fitting one.
    save
        Write the fitted model to this path.
    rival
        A forecaster to beat in the backtest, in place of gradient boosting: file.py:name, a saved
        model, or a Chronos model such as amazon/chronos-2. Repeat it for more.
    """
    from ifonly.data.io.export import write_table
    from ifonly.data.roles import NO_UNIT
    from ifonly.forecasting.deepar.estimator import CausalDeepAR
    from ifonly.forecasting.report import make_report

    tables = [Path(text) for text in (do or []) + (versus or []) if _is_table(text)]
    check_outputs(
        [data, model, *tables, *(rival or ())],
        page=out,
        tables=[predictions, calendar],
        files={save: "ifonly.forecaster"},
    )
    if quantiles and not predictions:
        raise IfonlyError("--quantiles is for --predictions. Give that too.")
    if model and fitting != Fitting():
        raise IfonlyError("A saved model knows its columns and options. Leave those out.")
    if calendar and not planning.maximize:
        raise IfonlyError("--calendar is for --maximize. Give that too.")
    if campaign and (
        planning != Planning() or any([horizon, do, versus, id, by, predictions, rival])
    ):
        raise IfonlyError("--campaign looks back. Ask about the future in a command of its own.")
    if campaign and len(stretch := campaign.split(",")) != 2:
        raise IfonlyError("--campaign takes two times, as in 2024-03-04,2024-03-17.")
    levels, plans = numbers_in(quantiles or "0.1,0.5,0.9", "--quantiles"), planning.options()
    rivals = _rivals(rival, trust) if rival else None
    if model:
        estimator = CausalDeepAR.load(model)
        names = estimator.simulator_.names
        panel = reading.panel(data, names.unit or NO_UNIT, names.time)
    else:
        readings = [fitting.target, *names_in(fitting.control or "")]
        panel = reading.panel(data, fitting.unit, fitting.time, readings)
        estimator = fitting.estimator(panel)
    tell(panel.notes)
    if campaign:
        with progress_bar() as progress:
            estimator = estimator if model else estimator.fit(panel, progress=progress)
            brought = estimator.campaign(panel, *map(str.strip, stretch), progress=progress)
        if save:
            estimator.save(save)
        tell(brought.notes)
        return deliver(brought, json, out, save, text=brought.headline)
    scenarios = [
        _scenario(*given, reading, panel.unit) for given in [(do, "--do"), (versus, "--versus")]
    ]
    with progress_bar() as progress:
        report = make_report(
            estimator,
            panel,
            *scenarios,
            horizon=horizon,
            id=id,
            by=by and names_in(by),
            rivals=rivals,
            **plans,
            progress=progress,
        )
    if save:
        estimator.save(save)
    if predictions:
        write_table(report.quantiles(levels), predictions)
    if calendar and report.best:
        write_table(report.best.calendar(), calendar)
    tell(report.all_notes)
    deliver(report, json, out, predictions, calendar, save)


def _rivals(specs: list[str], trust: bool) -> dict[str, Any]:
    """By their files' names or, where two share one, by their whole paths."""
    names = [Path(spec).name for spec in specs]
    names = names if len(set(names)) == len(names) else specs
    return {name: _rival(spec, trust) for name, spec in zip(names, specs, strict=True)}


def _rival(spec: str, trust: bool) -> Any:
    from ifonly.backtesting.adapters import names_its_columns
    from ifonly.backtesting.engines import engine_for, load_forecaster

    with output_aside():
        model = load_forecaster(spec, trust)
    if not names_its_columns(model):
        engine_for(model)  # refuses what is no forecaster, before the long fit
    return model


def _scenario(settings: list[str] | None, option: str, reading: Reading, unit: str | None) -> Any:
    if not settings:
        return None
    named = [setting.rpartition("=") for setting in settings if not _is_table(setting)]
    if len({name for name, _, _ in named if name}) == len(settings):
        return {name: _settings(values, option) for name, _, values in named}
    if len(settings) > 1:
        raise IfonlyError(f"Give {option} once for each control, as CONTROL=VALUE.")
    if named:
        return _settings(settings[0], option)
    return reading.plan(Path(settings[0]), unit)


def _settings(text: str, option: str) -> Any:
    """Percentages stay text, as only the history shows what they come to."""
    numbers = numbers_in(text.replace("%", ""), option)
    return text.split(",") if "%" in text else numbers


def _is_table(setting: str) -> bool:
    return Path(setting).suffix[1:].isalpha() and "=" not in Path(setting).name
