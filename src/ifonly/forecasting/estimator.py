"""The forecaster that users call."""

import secrets
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from ifonly.errors import IfonlyError, check_count, listing, match_name
from ifonly.forecasting import playing
from ifonly.forecasting.backtest import Backtest, run_backtest
from ifonly.forecasting.blocks import make_blocks
from ifonly.forecasting.checks import Checks, run_checks
from ifonly.forecasting.families import FAMILIES
from ifonly.forecasting.forecasts import DoseResponse, Effect, Forecast
from ifonly.forecasting.goals import allowed_levels, read_goals
from ifonly.forecasting.history import History, read_names
from ifonly.forecasting.model import Model
from ifonly.forecasting.planning import Plan, Request, make_plan
from ifonly.forecasting.scenarios import (
    Scenario,
    differing,
    locate,
    read_known,
    read_scenario,
    refuse_unvaried,
)
from ifonly.forecasting.storage import read_model, write_model
from ifonly.forecasting.surveying import learn_schema
from ifonly.forecasting.training import train
from ifonly.progress import Progress, silent
from ifonly.storage.files import PathLike

MOST_STEPS, MOST_PLANNED_STEPS, MOST_SAMPLES = 1000, 120, 500_000_000


class CausalDeepAR(BaseEstimator):
    """Forecasts many series under controls that are set, sampled, or a mix of both.

    Every method takes a `history`: a long table with one row per series and time. It need not be
    the table that was fitted on, and forecasts start after each series' last row.

    A scenario (`do`, `versus`) is a number, one number per step, a mapping from controls to either,
    or a table of ids, times and controls. Whatever it leaves out, or gives as NaN, is sampled.
    Covariates for the horizon come in a `future` table, or in the scenario's own.

    Parameters
    ----------
    horizon
        Steps to forecast.
    target, control, time, unit
        Column names; `control` may be a list. Without a unit column the table is one series.
    covariates, static
        Columns that are known ahead of time, and columns that are fixed for a series.
    distribution
        "negative_binomial", "lognormal" or "student_t". "auto" takes the first for counts that come
        near zero, the second for other positive values, and else the third.
    signs
        1 for a control that never lowers the target, -1 for one that never raises it, by name.
    season
        Steps in a cycle. By default the calendar's, or one that is found in the data.
    paths
        Samples for each series.
    max_epochs
        Training stops sooner once the latest data is no longer predicted better.
    random_state
        Settles both the fit and the samples.
    """

    def __init__(
        self,
        horizon: int = 14,
        *,
        target: str = "y",
        control: str | Sequence[str] = "control",
        time: str = "ds",
        unit: str | None = "unique_id",
        covariates: Sequence[str] = (),
        static: Sequence[str] = (),
        distribution: str = "auto",
        signs: Mapping[str, int] | None = None,
        season: int | None = None,
        paths: int = 400,
        max_epochs: int = 40,
        random_state: int | None = 0,
    ) -> None:
        self.horizon = horizon
        self.target = target
        self.control = control
        self.time = time
        self.unit = unit
        self.covariates = covariates
        self.static = static
        self.distribution = distribution
        self.signs = signs
        self.season = season
        self.paths = paths
        self.max_epochs = max_epochs
        self.random_state = random_state

    def fit(self, history: pd.DataFrame, *, progress: Progress = silent) -> Self:
        """Learn from `history`. `distribution_` then names the target's distribution."""
        self.model_ = self._fit(self._read_anew(history), progress)
        return self

    @property
    def distribution_(self) -> str:
        return self.model_.schema.distribution

    def forecast(
        self,
        history: pd.DataFrame,
        do: Scenario = None,
        *,
        future: pd.DataFrame | None = None,
        progress: Progress = silent,
    ) -> Forecast:
        """Sample the target, and the controls that `do` does not set."""
        past, plans, known = self._ask(history, future, do)
        return playing.play(self.model_, past, plans, known, self.paths, progress)[0]

    def effect(
        self,
        history: pd.DataFrame,
        do: Scenario,
        versus: Scenario = None,
        *,
        future: pd.DataFrame | None = None,
        progress: Progress = silent,
    ) -> Effect:
        """The difference that `do` makes against `versus`, by default the controls as usual."""
        past, plans, known = self._ask(history, future, do, versus)
        refuse_unvaried(self.model_.schema, differing(*plans))
        return playing.compare(self.model_, past, plans, known, self.paths, progress)

    def dose_response(
        self,
        history: pd.DataFrame,
        control: str | None = None,
        *,
        levels: Sequence[float] | None = None,
        do: Scenario = None,
        future: pd.DataFrame | None = None,
        progress: Progress = silent,
    ) -> DoseResponse:
        """The horizon's total with `control` held at each of `levels`; `do` sets the others."""
        past, (others,), known = self._ask(history, future, do)
        j = self._free_control(control, others)
        doses = allowed_levels(past, self.model_.schema.controls[j], 9, levels)
        return playing.sweep(self.model_, past, j, doses, others, known, self.paths, progress)

    def plan(
        self,
        history: pd.DataFrame,
        goal: Any,
        *,
        probability: float = 0.8,
        control: str | None = None,
        levels: Sequence[float] | None = None,
        bounds: tuple[float, float] | None = None,
        budget: float | None = None,
        rest: float | None = None,
        do: Scenario = None,
        future: pd.DataFrame | None = None,
        progress: Progress = silent,
    ) -> Plan:
        """For each series, the least total control that reaches `goal` with `probability`.

        Parameters
        ----------
        goal
            A number is the least total over the horizon. A `Band` or a tuple (low, high) must hold
            at every step; a tuple's edges may be lists by step. A mapping gives goals by series id.
        control
            The one to plan, if there are several. `do` sets the others, or they keep their median.
        levels, bounds
            The settings allowed. By default those seen, or 21 across the range that a series used.
        budget
            The most that one series' plan may cost.
        rest
            The setting that costs nothing; a step costs its distance from it. By default zero, but
            the highest level for a control such as a price, which is positive and lowers a total.
        """
        past, (others,), known = self._ask(history, future, do)
        check_count("A plan's horizon", self.horizon, 1, MOST_PLANNED_STEPS)
        if not (isinstance(probability, Real) and 0 < probability < 1):
            raise IfonlyError(f"The probability lies between 0 and 1, not at {probability!r}.")
        j = self._free_control(control, others)
        medians = past.controls.groupby(past.series).quantile(0.5, interpolation="lower").to_numpy()
        request = Request(
            control=j,
            goals=read_goals(goal, past, self.horizon),
            probability=probability,
            levels=allowed_levels(past, self.model_.schema.controls[j], 21, levels, bounds),
            budget=np.inf if budget is None else _finite("budget", budget),
            rest=None if rest is None else _finite("rest", rest),
            others=np.where(np.isnan(others), medians[:, None], others),
        )
        return make_plan(self.model_, past, request, known, progress)

    def replay(
        self,
        history: pd.DataFrame,
        do: Scenario,
        *,
        steps: int | None = None,
        progress: Progress = silent,
    ) -> Effect:
        """What the last `steps` would have been under `do`, with the luck that really occurred.

        Controls that `do` leaves out keep their real values. `steps` reaches back to a table's
        earliest row by default, or else is the horizon. The result's `do.samples` are the outcomes.
        """
        past = self._read(history)
        if steps is None and isinstance(do, pd.DataFrame):
            _, series, offsets = locate(do, past)
            steps = 1 - int(offsets[series >= 0].min(initial=0))
        steps = self.horizon if steps is None else steps
        self._check_size(past, steps)
        plan = read_scenario(do, past, np.arange(1 - steps, 1))
        real = past.recent(past.controls, steps)
        refuse_unvaried(self.model_.schema, differing(np.where(np.isnan(plan), real, plan), real))
        return playing.replay(self.model_, past, plan, self.paths, progress)

    def check(self, history: pd.DataFrame, *, progress: Progress = silent) -> Checks:
        """Test each control's effect against placebos, and size a hidden cause to cancel it."""
        past = self._read(history)
        fixed = np.array([not control.deviation for control in self.model_.schema.controls])
        refuse_unvaried(self.model_.schema, fixed & fixed.all())
        return run_checks(self.model_, past, progress)

    def backtest(self, history: pd.DataFrame, *, progress: Progress = silent) -> Backtest:
        """Fit anew without the last horizon, and forecast it. This model stays as it is."""
        past = self._read_anew(history)
        self._check_size(past, self.horizon)
        return run_backtest(
            lambda before: self._fit(before, progress), past, self.horizon, self.paths, progress
        )

    def save(self, path: PathLike) -> None:
        """Write the fitted model as a safetensors file."""
        write_model(path, self._fitted(), self.get_params())

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a saved model. No code in the file is run."""
        model, options = read_model(path)
        estimator = cls().set_params(**options)
        estimator.model_ = model
        return estimator

    def _read_anew(self, table: pd.DataFrame) -> History:
        check_count("The horizon", self.horizon, 1, MOST_STEPS)
        return History.read(table, read_names(table, **self.get_params()))

    def _fit(self, history: History, progress: Progress) -> Model:
        seed = secrets.randbits(32) if self.random_state is None else self.random_state
        check_count("random_state", seed, 0, 2**32 - 1)
        check_count("max_epochs", self.max_epochs, 0, 10_000)
        if self.season is not None:
            check_count("The season", self.season, 2, 10_000)
        choices, controls = ["auto", *FAMILIES], history.names.controls
        distribution = choices[match_name(self.distribution, choices, "distribution")]
        signs = {} if self.signs is None else self.signs
        if not isinstance(signs, Mapping) or any(sign not in (1, -1) for sign in signs.values()):
            raise IfonlyError(f"Signs are 1 or -1 by control, as in {{{controls[0]!r}: 1}}.")
        signs = {controls[match_name(name, controls, "control")]: signs[name] for name in signs}
        model = Model(learn_schema(history, distribution, signs, self.season), int(seed))
        train(model, make_blocks(history, model.schema)[0], self.horizon, self.max_epochs, progress)
        return model

    def _fitted(self) -> Model:
        if not hasattr(self, "model_"):
            raise IfonlyError("The model is not fitted: call fit(history) first.")
        return self.model_

    def _read(self, table: pd.DataFrame) -> History:
        schema = self._fitted().schema
        return History.read(table, schema.names, schema.clock)

    def _ask(
        self, table: pd.DataFrame, future: pd.DataFrame | None, *scenarios: Scenario
    ) -> tuple[History, list[np.ndarray], np.ndarray]:
        """The history, each scenario's controls, and what is known of the horizon."""
        history = self._read(table)
        self._check_size(history, self.horizon)
        steps = np.arange(1, self.horizon + 1)
        plans = [read_scenario(scenario, history, steps) for scenario in scenarios]
        return history, plans, read_known([future, *scenarios], history, self.model_.schema, steps)

    def _check_size(self, history: History, steps: int) -> None:
        check_count("The number of steps", steps, 1, MOST_STEPS)
        check_count("The number of paths", self.paths, 2, 10_000)
        if len(history.ids) * self.paths * steps > MOST_SAMPLES:
            raise IfonlyError(
                f"That is over {MOST_SAMPLES:,} samples: ask about fewer series at a time."
            )

    def _free_control(self, name: str | None, others: np.ndarray) -> int:
        """The position of the control that is about to be varied."""
        schema = self.model_.schema
        names = schema.names.controls
        if name is None and len(names) > 1:
            raise IfonlyError(f"Say which control to vary: one of {listing(names)}.")
        j = 0 if name is None else match_name(name, names, "control")
        if not np.isnan(others[..., j]).all():
            raise IfonlyError(f"{names[j]!r} is the control to vary, so `do` must not set it.")
        refuse_unvaried(schema, np.arange(len(names)) == j)
        return j


def _finite(name: str, value: Any) -> float:
    if not (isinstance(value, Real) and np.isfinite(float(value))):
        raise IfonlyError(f"The {name} must be a finite number, not {value!r}.")
    return float(value)
