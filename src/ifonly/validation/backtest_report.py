"""The result of auditing an estimator on a table."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from ifonly.data.clock import show_time
from ifonly.text import counted, number
from ifonly.validation.comparisons import Shuffled, WindowChoice
from ifonly.validation.faults import Jump, Leak
from ifonly.validation.report import Report, Section, Tile, skill_tile, verdict
from ifonly.validation.skill import signed
from ifonly.validation.stability import Break

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class AuditReport(Report):
    """What `audit` found. It has all of `Report`; `predictions` has the columns time, fold, actual
    and predicted, and unit if there are several series.

    Attributes
    ----------
    naive
        The forecast of `baseline` for each row of `predictions`.
    rivals
        The RMSE of each naive forecast.
    folds
        Where each fold trained and tested, and its skill.
    coefficients
        A linear model's slopes on all rows, in the data's units: estimate, low and high. The 95%
        interval is for the true slope, stretched to take in an estimate that a penalty has pulled
        outside it. It is infinite for features that repeat each other. Empty for other models.
    coefficient_path
        The slopes in each fold.
    importance
        The share by which the test error grows when blocks of a feature change places.
    autocorrelation
        Of the target and of the errors, by lag.
    stationarity
        p-values of ADF and KPSS, for the target (the longest series) and for the errors.
    breaks, leaks, jumps
        The details behind the findings of those names.
    windows, shuffled
        Other lengths of training window, and a shuffled split; None if they were not compared.
    """

    model: str
    target: str
    change: int | None
    horizon: int
    naive: pd.Series
    rivals: dict[str, float]
    folds: pd.DataFrame
    coefficients: pd.DataFrame
    coefficient_path: pd.DataFrame
    importance: pd.DataFrame
    autocorrelation: pd.DataFrame
    lag_pairs: pd.DataFrame
    stationarity: pd.DataFrame
    breaks: list[Break]
    leaks: list[Leak]
    jumps: list[Jump]
    windows: WindowChoice | None
    shuffled: Shuffled | None

    @property
    def subject(self) -> str:
        """What was predicted."""
        return f"the {self.change}-step change of {self.target}" if self.change else self.target

    @property
    def headline(self) -> str:
        """The answer in a sentence."""
        task = f"predicting {self.subject}"
        task += f" {self.horizon} steps ahead" if self.horizon > 1 else ""
        if any(finding.kind == "stopped" for finding in self.findings):
            answer = f"{self.model} once beat {self.baseline} at {task}, but has stopped working"
        else:
            answer = f"{self.model} {verdict(self.test, self.baseline)} at {task}"
        doubt = f" But {self.leaks[0].column} may be giving the answer away." if self.leaks else ""
        return f"{answer}: its skill is {self.test}.{doubt}"

    def plot(self, ax: Any = None) -> "Figure":
        """Draw the predictions, their errors and the skill over time."""
        from ifonly.validation import plots

        return plots.backtest(self, ax)

    def _tiles(self) -> list[Tile]:
        scores, chance = self.scores, self.test.p_value
        naive = f"naive {number(self.rivals[self.baseline])}"
        shown = "< 0.001" if chance < 0.001 else f"{chance:.3f}"
        return [
            skill_tile(self.test, doubted=bool(self.leaks)),
            Tile("Diebold-Mariano p", shown, "for equal errors"),
            Tile("RMSE", number(scores["RMSE"]), naive),
            Tile("MAE", number(scores["MAE"]), f"MASE {_fixed(scores['MASE'])}"),
            Tile("R²", _fixed(scores["R2"]), f"correlation {_fixed(scores['correlation'])}"),
        ]

    def _sections(self) -> list[Section]:
        from ifonly.validation import plots

        stationary = self.stationarity.map(_fixed).add_suffix(" p")
        stationary["KPSS p"] = stationary["KPSS p"].replace({"0.01": "≤ 0.01", "0.10": "≥ 0.10"})
        dates = ", ".join(show_time(found.time) for found in self.breaks)
        return [
            Section(
                "When it worked",
                f"Skill is the share of the squared error of {self.baseline} that the model "
                "removes: 0 is no better than doing nothing, and 1 is perfect. The band is a 95% "
                "interval for each stretch. "
                + (f"Dashed lines mark changes: {dates}." if dates else ""),
                self.plot(),
            ),
            self._reliance(),
            Section(
                "How much the past says",
                "A target that follows its own past closely gives any model a high R². Errors "
                "that follow theirs hold something that the model has missed. A small ADF p says "
                "that a series returns to its level; a small KPSS p says that the level moves.",
                plots.memory(self),
                stationary,
            ),
            self._testing(),
            *([_window_section(self.windows)] if self.windows else []),
        ]

    def _reliance(self) -> Section:
        from ifonly.validation import plots

        if self.coefficients.empty:
            text = (
                "How much the squared error grows when blocks of a feature change places, with "
                "95% intervals. Features that repeat each other share the credit."
            )
            table = self.importance.map("{:.1%}".format)
        else:
            text = (
                "Each coefficient is the change in the prediction for one unit of its feature. "
                "The 95% intervals allow for serial dependence and changing variance."
            )
            table = self.coefficients.map(number)
        return Section("What it leans on", text, plots.reliance(self), table)

    def _testing(self) -> Section:
        from ifonly.validation import plots

        rivals = "; ".join(f"{name}, {number(error)}" for name, error in self.rivals.items())
        text = (
            f"The model was fitted afresh in {counted(len(self.folds), 'fold')}, on the past "
            f"alone, and made {counted(len(self.predictions), 'prediction')}. Its rival is the "
            f"naive forecast with the lowest RMSE: {rivals}."
        )
        if self.shuffled:
            text += (
                f" A shuffled split would show a skill of {signed(self.shuffled.shuffled)} on "
                f"rows where the honest one is {signed(self.shuffled.in_order)}."
            )
        return Section("How it was tested", text, plots.fold_spans(self.folds))

    def _details(self) -> dict[str, Any]:
        names = (
            "model target change horizon rivals folds coefficients coefficient_path importance "
            "autocorrelation stationarity breaks leaks jumps windows shuffled"
        )
        return {name: getattr(self, name) for name in names.split()}


def _window_section(choice: WindowChoice) -> Section:
    text = f"On the earlier folds, training on {choice.chosen} did best."
    if choice.chosen != choice.skills.index[0]:
        rival = f"training on {choice.skills.index[0]}"
        text += f" On the later ones it {verdict(choice.gain, rival)}: {choice.gain}."
    table = choice.skills.map(signed).rename(columns="skill in the {} folds".format)
    return Section("How much history to train on", text, table=table.rename_axis("trained on"))


def _fixed(value: float) -> str:
    return signed(value) if math.isfinite(value) else "–"
