"""The result of auditing a log of predictions."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ifonly.data.clock import show_time
from ifonly.report.blocks import Chart, Section, Table, Text, Tile
from ifonly.text import counted, number, percent
from ifonly.validation.alarms import Alarms
from ifonly.validation.findings import Finding
from ifonly.validation.logs.losses import SQUARED
from ifonly.validation.report import TracedResult, figures
from ifonly.validation.skill import signed

MOST_SERIES_SHOWN, MOST_SERIES_WRITTEN = 8, 1000
SMALLEST_GAIN = 0.02


class WholeLogGap(Finding):
    """A gap at the end of the whole log, not of some series, which changes the headline."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LogReport(TracedResult):
    """What `audit_predictions` found. It has all of `TracedResult`; `over_time` adds the bias and
    the coverage, and `predictions` has the rows that were scored.

    Attributes
    ----------
    loss
        What skill is a share of: "squared error", "quantile loss", "Brier score" or, for alarms
        and other verdicts, "balanced error".
    rivals
        The RMSE of each naive forecast.
    calibration
        For each quantile or tenth of probability, what was stated and how often it was observed.
    by_series
        Those that lose most come first: `excess` is their loss over the naive forecast's, as a
        share of its total. `growth` is the factor on their latest errors.
    by_horizon
        Skill, mean error and coverage at each step ahead.
    models
        Where there are several: each one's loss, skill and state, and its `gain` over the audited
        one with a `p_value`, overall and lately.
    alarms
        Failures caught, warning and false calls, their `trade_off` and the `best_threshold`.
    """

    plots_module = "ifonly.validation.logs.plots"

    model: str
    target: str
    horizon: int
    loss: str
    interval: str | None
    rivals: dict[str, float]
    path: pd.DataFrame
    calibration: pd.DataFrame
    by_series: pd.DataFrame
    by_horizon: pd.DataFrame
    models: pd.DataFrame
    alarms: Alarms | None

    @property
    def better(self) -> tuple[str, float, str] | None:
        """A model that clearly beats the audited one now, its gain, and since when in words."""
        if self.models.empty:
            return None
        lately = self.present.state != "steady"
        suffix = "_lately" if lately else ""
        gain, chance = self.models[f"gain{suffix}"], self.models[f"p_value{suffix}"]
        fit = (
            (gain > SMALLEST_GAIN)
            & (chance < 0.05)
            & (lately | (self.models["state"] != "stopped"))
        )
        if not fit.any():
            return None
        name = gain[fit].idxmax()
        return name, gain[name], f" since {self._since}" if lately else ""

    @property
    def headline(self) -> str:
        task = f"predicting {self.target}"
        if self.horizon > 1:
            up_to = "up to " if len(self.by_horizon) > 1 else ""
            task += f" {up_to}{self.horizon} {self.step}s ahead"
        answer = self._verdict(self.model, task)
        if self.alarms and self.present.has_declined:
            answer = self._alarms_declined(self.alarms)
        elif self.alarms:
            luck = "" if self.test.proven else " That is no better than chance, as far as it shows."
            answer = f"{self.model} {self.alarms.summary()}.{luck}"
        bad = {finding.kind: finding for finding in self.findings if finding.severity == "bad"}
        if isinstance(bad.get("unpredicted"), WholeLogGap):
            return (
                f"{bad['unpredicted'].evidence.replace('It', self.model, 1)} Until then: {answer}"
            )
        if any(isinstance(gap, WholeLogGap) and gap.kind == "stale" for gap in self.findings):
            answer = f"As of {show_time(self.present.until)}, {answer}"
        for kind in ("leak", "feed", "unpredicted", "series", "coverage"):
            if kind in bad and not self.present.has_declined:
                evidence = bad[kind].evidence
                start = evidence if kind == "leak" else evidence[0].lower() + evidence[1:]
                return f"{answer} But {start}"
        if "series" in bad:
            answer += f" {bad['series'].evidence}"
        return answer + self._choice()

    def _alarms_declined(self, alarms: Alarms) -> str:
        now, rows, events = self.present, self.predictions, alarms.by_event
        calm = rows[rows["actual"] == 0]
        sides = []
        for is_later in (True, False):
            caught = events.loc[(events["time"] >= now.since) == is_later, "caught"]
            wrong = calm.loc[(calm["time"] >= now.since) == is_later, "predicted"] > 0.5
            sides.append(
                (f"{caught.sum():,} of {len(caught):,}", percent(wrong.sum() / max(len(wrong), 1)))
            )
        (caught, wrong), earlier = sides
        return (
            f"{self.model} has {'stopped working' if now.state == 'stopped' else 'become worse'}: "
            f"since {self._since} it caught {caught} failures and was in alarm for "
            f"{wrong} of healthy running, against {' and '.join(earlier)} before.{self._why()}"
        )

    def _choice(self) -> str:
        """What follows from the comparison of models, or else from the costs."""
        if better := self.better:
            return f" {better[0]} is clearly better{better[2]}."
        if len(self.models) and not self.present.has_declined:
            others = self.models.drop(self.model)
            if len(level := others[(others["p_value"] >= 0.05) | (others["gain"] >= 0)]):
                alike = level.index[0]
                return "" if alike == self.baseline else f" It cannot be told from {alike}."
            rest = others.index[0] if len(others) == 1 else f"the {len(others)} other models"
            return f" It is clearly better than {rest}."
        if self.alarms and (best := self.alarms.best_threshold) is not None:
            if any(finding.kind == "threshold" for finding in self.findings):
                return f" A threshold of {best:g} would cost less."
            if self.test.proven:
                return f" At your costs, its threshold of {self.alarms.threshold:g} will do."
        return ""

    def tiles(self) -> list[Tile]:
        scores, tiles = self.scores, self._skill_tiles()
        if self.alarms:
            return [*self.alarms.tiles(), *tiles]
        if "MAE" in scores:
            bias = number(scores["bias"], scores["MAE"] / 10)
            tiles.append(Tile("MAE", number(scores["MAE"]), f"RMSE {number(scores['RMSE'])}"))
            tiles.append(Tile("Bias", bias, "predicted minus actual"))
        shares = {
            "coverage": ("Coverage", f"of its {self.interval}"),
            "accuracy": ("Accuracy", "of its verdicts"),
            "balanced_accuracy": ("Balanced accuracy", "each class counts the same"),
            "calibration_error": ("Calibration error", "in its probabilities"),
        }
        named = ((key, *words) for key, words in shares.items() if key in scores)
        return tiles + [Tile(label, percent(scores[key]), note) for key, label, note in named]

    def _evidence(self) -> Iterator[Section]:
        if len(self.models):
            yield self._comparison()
        if self.alarms:
            yield self.alarms.section()
        yield self._when_it_worked(self.loss)
        if len(self.by_series):
            yield self._losers()
        if len(self.by_horizon):
            text = "At each step, the rival too knows only what was known that long before."
            cells = self.by_horizon[["skill", "low", "high"]].map(signed)
            cells["mean error"] = self.by_horizon["error"].map(number)
            yield Section("How far ahead it works", [Text(text), Chart("horizons"), figures(cells)])
        if len(self.calibration) > 1:
            text = "On the diagonal, things happen as often as the model says that they will."
            yield Section("Calibration", [Text(text), Chart("calibration")])
        text = f"{counted(len(self.predictions), 'prediction')} were scored. Nothing was fitted."
        if len(self.rivals) > 1:
            rivals = "; ".join(f"{name}, {number(error)}" for name, error in self.rivals.items())
            text += f" The rival is the naive forecast with the lowest RMSE: {rivals}."
        yield Section("How it was tested", [Text(text)])

    def _comparison(self) -> Section:
        def verdict(name: str, row: pd.Series) -> str:
            if name == self.model or row["p_value"] >= 0.05:
                return "audited" if name == self.model else "no clear difference"
            chance = "p < 0.001" if row["p_value"] < 0.001 else f"p = {row['p_value']:.3f}"
            return f"{'better' if row['gain'] > 0 else 'worse'} ({chance})"

        header = ["model", f"against {self.model}", "now", "skill"]
        rows = [
            (name, verdict(name, row), row["state"], signed(row["skill"]), number(row["loss"]))
            for name, row in self.models.iterrows()
        ]
        text = (
            f"On the {counted(self.models['rows'].iloc[0], 'row')} that all predicted, by the "
            "Diebold-Mariano test, corrected for the number of pairs."
        )
        table = Table([*header, "RMSE" if self.loss == SQUARED else self.loss], rows, 2)
        return Section("Which model is better", [table, Text(text, "muted")], printed=True)

    def _losers(self) -> Section:
        table = self.by_series.head(MOST_SERIES_SHOWN)
        cells = table[["skill"]].map(signed)
        cells["mean error"] = table["error"].map(number)
        if "bias" in table:
            cells["bias"] = table["bias"].map(number)
        if "MAE" in self.scores:
            cells["latest errors"] = table["growth"].map(lambda factor: f"× {number(factor, 1)}")
        text = (
            f"{(self.by_series['skill'] < 0).sum():,} of {len(self.by_series):,} series did worse "
            f"than {self.baseline}. Those that lose most to it, or gain least, come first."
        )
        return Section("The series that lose most", [Text(text), Table.of(cells)])

    def _record(self) -> dict[str, Any]:
        record = super()._record() | {"by_series": self.by_series.head(MOST_SERIES_WRITTEN)}
        return {name: value for name, value in record.items() if name != "path"}
