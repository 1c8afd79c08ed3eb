"""From a task's losses to tracks, and to tables by series, by horizon and by model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ifonly.validation.breaks import LATE, merged, size_cuts, skill_cuts
from ifonly.validation.calibration import reliability
from ifonly.validation.logs.log import Log, Rows, mask_rows
from ifonly.validation.logs.losses import BALANCED, SQUARED, Losses
from ifonly.validation.logs.tasks import Task
from ifonly.validation.present import STOPPED_RATIO, Present, present_state
from ifonly.validation.shifts import STEP_PRICE
from ifonly.validation.skill import Skill, measure_skill, pinball
from ifonly.validation.track import Track

FEWEST_SERIES = 8  # to stand in for stretches of time, where a log has too few of those
MOST_EXAMINED = 5


@dataclass(frozen=True)
class Interval:
    """The pair of quantiles nearest to 80%, or else the outermost one. `held` marks the rows."""

    name: str
    promised: float
    held: np.ndarray
    strictly: np.ndarray


class Scoring:
    """A task's figures, on the `rows` for which the audited model has a loss."""

    def __init__(self, log: Log, task: Task) -> None:
        self.log, self.task, self.model = log, task, task.models[0]
        self.rows = rows = mask_rows(~np.isnan(self.model.loss))
        self.actual, self.units = task.actual[rows], log.units[rows]
        self.interval = self._interval()
        more = {"actual": self.actual, "predicted": self.model.predicted[rows]}
        if self.interval:
            more |= {"held": self.interval.held, "strictly": self.interval.strictly}
        self.track = self.track_of(self.model, rows, more)
        stretches = len(self.track) / (3 * log.horizon)
        self.by_series = stretches < 5 and self.units[-1] - self.units[0] + 1 >= FEWEST_SERIES

    @property
    def has_numbers(self) -> bool:
        """Whether a quantity is predicted, and not a class."""
        return self.log.classes is None

    def track_of(self, model: Losses, rows: Rows, more: Any = None) -> Track:
        """Of any of the models, on rows that it has a loss for."""
        log, naive, actual = self.log, self.task.naive, self.task.actual[rows]
        groups: tuple[np.ndarray, ...] = ()
        if self.has_numbers:
            groups = (
                log.units[rows],
                *([] if isinstance(log.horizons, int) else [log.horizons[rows]]),
            )
            if actual.min() >= 0:
                more = (more or {}) | {"level": actual}
        elif self.task.loss_name == BALANCED:
            groups = (actual.astype(int),)
        return Track.of(
            log.moments[rows],
            log.times,
            log.horizon,
            loss=model.loss[rows],
            naive_loss=naive.loss[rows],
            size=model.size[rows],
            naive_size=naive.size[rows],
            error=None if model.error is None or more is None else model.error[rows],
            groups=groups,
            more=more,
        )

    def skill(self) -> Skill:
        """Of the audited model."""
        return self.versus(self.model, self.task.naive) if self.by_series else self.track.skill()

    def versus(self, model: Losses, rival: Losses, among: np.ndarray | bool = True) -> Skill:
        """One forecast's skill against another, on the rows in a mask that both have."""
        log, rows = self.log, mask_rows(among & ~np.isnan(model.loss + rival.loss))
        groups = log.units[rows] if self.by_series else log.moments[rows]
        if not len(groups):
            return Skill(np.nan, np.nan, np.nan, 1.0)
        used = np.flatnonzero(np.bincount(groups))
        own, other = (np.bincount(groups, side.loss[rows])[used] for side in (model, rival))
        return measure_skill(own, other, used, 0 if self.by_series else log.horizon)

    def margin(self, name: str, values: np.ndarray) -> float:
        """Half the 95% interval of the mean of `values`, which the track has summed as `name`."""
        if not self.by_series:
            return self.track.margin(name)
        return float(
            2 * np.linalg.norm(np.bincount(self.units, values - values.mean())) / len(values)
        )

    def state_of(self, model: Losses, rows: Rows, tried: int = 1) -> Present:
        """Of another model or of one series, with more doubt the more of them are `tried`."""
        track, price = self.track_of(model, rows), STEP_PRICE + 3 * np.log(tried)
        cuts = merged(track, size_cuts(track, price, eager=tried == 1), skill_cuts(track, price))
        return present_state(track, cuts, noise_counts=self.has_numbers)[0]

    def scores(self) -> tuple[dict[str, float], pd.DataFrame]:
        """The usual measures, and the table of calibration."""
        model, rows, track = self.model, self.rows, self.track
        scores, table = {}, pd.DataFrame()
        if self.has_numbers and model.error is not None:
            error = model.error[rows]
            scores = {"MAE": np.abs(error).mean(), "RMSE": np.sqrt(error @ error / len(error))}
            scores["bias"] = error.mean()
        if self.interval:
            quantiles = {level: part[rows] for level, part in model.quantiles.items()}
            scores |= {
                "quantile_loss": np.nanmean(pinball(self.actual, quantiles)),
                "coverage": track.mean("held"),
                "promised_coverage": self.interval.promised,
            }
            observed = [np.mean((self.actual <= q)[~np.isnan(q)]) for q in quantiles.values()]
            columns = {"stated": list(quantiles), "observed": observed, "rows": len(self.actual)}
            table = pd.DataFrame(columns).rename_axis("quantile")
        if self.task.loss_name == BALANCED:
            scores["balanced_accuracy"] = 1 - model.loss[rows].mean()
        elif not self.has_numbers:
            scores["brier"] = model.loss[rows].mean()
        if self.task.classes is not None:
            scores["accuracy"] = np.mean(model.predicted[rows] == self.actual)
        if model.probability is not None:
            of_verdict = model.error is None and model.score is None
            happened = model.predicted[rows] == self.actual if of_verdict else self.actual
            table, scores["calibration_error"] = reliability(
                model.probability[rows], happened, "rows"
            )
        return {name: float(value) for name, value in scores.items()}, table

    def series_table(self) -> pd.DataFrame:
        """Those that lose most to the naive forecast come first. The worst few are examined."""
        log, model, rows, count = self.log, self.model, self.rows, len(self.log.ids)
        edges = np.searchsorted(self.units, np.arange(count + 1))
        used = np.flatnonzero(np.diff(edges))
        if len(used) < 2:
            return pd.DataFrame()
        starts, counts = edges[used], np.diff(edges)[used]
        loss, naive, size = model.loss[rows], self.task.naive.loss[rows], model.size[rows]
        alone = np.isnan(naive)
        own, rival = (np.add.reduceat(np.where(alone, 0, side), starts) for side in (loss, naive))
        late = np.minimum(LATE * (1 if isinstance(log.horizons, int) else log.horizon), counts // 2)
        bounds = np.column_stack([starts, starts + counts - late.clip(1)]).ravel()
        earlier, lately = np.add.reduceat(size, bounds).reshape(-1, 2).T
        with np.errstate(divide="ignore", invalid="ignore"):
            columns = {
                "rows": counts,
                "skill": np.where(own == rival, 0, 1 - own / rival),
                "excess": (own - rival) / rival.sum(),
                "error": np.add.reduceat(size, starts) / counts,
                "growth": lately / late / (earlier / (counts - late)),
            }
        if model.error is not None:
            columns["bias"] = np.add.reduceat(model.error[rows], starts) / counts
        table = pd.DataFrame(columns).assign(loses=False, stopped=None)
        positions = np.arange(len(log.units))[rows]
        long = table[table["rows"] >= LATE]
        for at in long[long["excess"] > 0].nlargest(MOST_EXAMINED, "excess").index:
            test = self.track_of(model, positions[starts[at] : starts[at] + counts[at]]).skill()
            table.loc[at, "loses"] = test.p_value < 0.05 / len(used) and test.value < -0.1
        for at in (
            long[long["growth"] > 0.8 * STOPPED_RATIO].nlargest(MOST_EXAMINED, "growth").index
        ):
            now = self.state_of(model, positions[starts[at] : starts[at] + counts[at]], len(used))
            if now.state == "stopped" and self.has_numbers:
                table.loc[at, "stopped"] = now.since
        table = table.set_axis(log.ids[used].rename("series"))
        return table.sort_values("excess", ascending=False, kind="stable")

    def horizon_table(self) -> pd.DataFrame:
        """Skill, error and coverage at each step ahead, or in up to 12 bands of them."""
        horizons = self.log.horizons
        if isinstance(horizons, int):
            return pd.DataFrame()
        judged, table = horizons[self.rows], {}
        steps = np.flatnonzero(np.bincount(judged))
        for band in np.array_split(steps, min(len(steps), 12 if len(steps) > 24 else 24)):
            among = (horizons >= band[0]) & (horizons <= band[-1])
            skill, own = self.versus(self.model, self.task.naive, among), among[self.rows]
            row = {"first": band[0], "skill": skill.value, "low": skill.low, "high": skill.high}
            row["error"] = self.model.size[self.rows][own].mean()
            table[band[-1]] = row | (
                {"coverage": self.interval.held[own].mean()} if self.interval else {}
            )
        return pd.DataFrame.from_dict(table, orient="index").rename_axis("horizon")

    def model_table(self, present: Present) -> pd.DataFrame:
        """The models on the rows that all have, best first, each tested against the audited one.

        The p-values are multiplied by the number of pairs, as any pair might have been picked.
        """
        models, table = self.task.models, {}
        if len(models) < 2 or (shared := ~np.isnan(sum(one.loss for one in models))).sum() < 10:
            return pd.DataFrame()
        pairs = len(models) * (len(models) - 1) / 2
        since = shared & (self.log.moments >= self.log.times.searchsorted(present.since))
        for model in models:
            skill = self.versus(model, self.task.naive, shared)
            gain = self.versus(model, self.model, shared)
            lately = self.versus(model, self.model, since)
            own = mask_rows(~np.isnan(model.loss))
            table[model.name] = {
                "rows": int(shared.sum()),
                "loss": model.loss[shared].mean() ** (0.5 if self.task.loss_name == SQUARED else 1),
                "skill": skill.value,
                "gain": gain.value,
                "p_value": min(gain.p_value * pairs, 1),
                "gain_lately": lately.value,
                "p_value_lately": min(lately.p_value * pairs, 1),
                "state": (present if model is self.model else self.state_of(model, own)).state,
            }
        frame = pd.DataFrame.from_dict(table, orient="index").rename_axis("model")
        return frame.sort_values("loss", kind="stable")

    def _interval(self) -> Interval | None:
        quantiles = {level: part[self.rows] for level, part in self.model.quantiles.items()}
        quantiles = {level: part for level, part in quantiles.items() if not np.isnan(part).any()}
        levels = [level for level in quantiles if level != 0.5]
        if not levels:
            return None
        pairs = [(low, high) for low in levels for high in levels if abs(low + high - 1) < 1e-6]
        low, high = min(
            [pair for pair in pairs if pair[0] < pair[1]] or [(levels[0], levels[-1])],
            key=lambda pair: abs(pair[1] - pair[0] - 0.8),
        )
        name = f"{high - low:.0%} intervals"
        if low == high:
            name = f"{max(low, 1 - low):.0%} {'upper' if low > 0.5 else 'lower'} bounds"
            low, high = (0, high) if low > 0.5 else (low, 1)
        under, over = quantiles.get(low, -np.inf), quantiles.get(high, np.inf)
        held = (under <= self.actual) & (self.actual <= over)
        strictly = (under < self.actual) & (self.actual < over)
        return Interval(name, round(high - low, 6), held, strictly)
