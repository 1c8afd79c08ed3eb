"""The result of auditing an estimator on a table."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from ifonly.report.blocks import Chart, Section, Text, Tile
from ifonly.text import counted, number
from ifonly.validation.estimators.comparisons import Shuffled, WindowChoice
from ifonly.validation.estimators.jumps import Jump
from ifonly.validation.estimators.leaks import Leak
from ifonly.validation.report import TracedResult, figures
from ifonly.validation.skill import signed


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class AuditReport(TracedResult):
    """What `audit` found. It has all of `TracedResult`; `predictions` has the columns time, fold,
    actual and predicted, and unit if there are several series.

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
    leaks, jumps
        The details behind the findings of those names.
    windows, shuffled
        Other lengths of training window, and a shuffled split; None if they were not compared.
    """

    plots_module = "ifonly.validation.estimators.plots"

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
    leaks: list[Leak]
    jumps: list[Jump]
    windows: WindowChoice | None
    shuffled: Shuffled | None

    @property
    def subject(self) -> str:
        """What was predicted."""
        return (
            f"the {self.change}-{self.step} change of {self.target}" if self.change else self.target
        )

    @property
    def headline(self) -> str:
        task = f"predicting {self.subject}"
        task += f" {self.horizon} {self.step}s ahead" if self.horizon > 1 else ""
        doubt = f" But {self.leaks[0].column} may be giving the answer away." if self.leaks else ""
        return self._verdict(self.model, task) + doubt

    def tiles(self) -> list[Tile]:
        scores = self.scores
        naive = f"naive {number(self.rivals[self.baseline])}"
        return [
            *self._skill_tiles(),
            Tile("RMSE", number(scores["RMSE"]), naive),
            Tile("MAE", number(scores["MAE"]), f"MASE {_fixed(scores['MASE'])}"),
            Tile("R²", _fixed(scores["R2"]), f"correlation {_fixed(scores['correlation'])}"),
        ]

    def _evidence(self) -> Iterator[Section]:
        yield self._when_it_worked("squared error")
        yield from (self._reliance(), self._memory(), self._testing())
        if self.windows:
            yield _window_section(self.windows)

    def _memory(self) -> Section:
        tests = self.stationarity.map(_fixed).add_suffix(" p")
        tests["ADF p"] = tests["ADF p"].replace("0.00", "< 0.01")
        tests["KPSS p"] = tests["KPSS p"].replace({"0.01": "≤ 0.01", "0.10": "≥ 0.10"})
        text = (
            "A target that follows its own past closely gives any model a high R². Errors that "
            "follow theirs hold something that the model has missed. A small ADF p says that a "
            "series returns to its level; a small KPSS p says that the level moves."
        )
        return Section("How much the past says", [Text(text), Chart("memory"), figures(tests)])

    def _reliance(self) -> Section:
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
        return Section("What it leans on", [Text(text), Chart("reliance"), figures(table)])

    def _testing(self) -> Section:
        rivals = "; ".join(f"{name}, {number(error)}" for name, error in self.rivals.items())
        text = (
            f"The model was fitted afresh in {counted(len(self.folds), 'fold')}, on the past "
            f"alone, and made {counted(len(self.predictions), 'prediction')}. Its rival is the "
            f"naive forecast with the lowest RMSE: {rivals}."
        )
        chance = "under 0.001" if self.test.p_value < 0.001 else f"{self.test.p_value:.3f}"
        text += f" The Diebold-Mariano test of equal errors gives a p of {chance}."
        if self.shuffled:
            text += (
                f" A shuffled split would show a skill of {signed(self.shuffled.shuffled)} on "
                f"rows where the honest one is {signed(self.shuffled.in_order)}."
            )
        return Section("How it was tested", [Text(text), Chart("folds")])


def _window_section(choice: WindowChoice) -> Section:
    text = f"On the earlier folds, training on {choice.chosen} did best."
    if choice.chosen != choice.skills.index[0]:
        rival = f"training on {choice.skills.index[0]}"
        text += f" On the later ones it {choice.gain.verdict(rival)}: {choice.gain}."
    table = choice.skills.rename(columns="skill in the {} folds".format).rename_axis("trained on")
    return Section("How much history to train on", [Text(text), figures(table.map(signed))])


def _fixed(value: float) -> str:
    return signed(value) if math.isfinite(value) else "–"
