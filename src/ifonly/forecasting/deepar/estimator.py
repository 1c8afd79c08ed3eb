"""The forecaster that users call, and its file."""

import secrets
from collections.abc import Mapping, Sequence
from typing import Self

from ifonly.errors import IfonlyError, check_count, match_name
from ifonly.forecasting.deepar.distributions import DISTRIBUTIONS
from ifonly.forecasting.deepar.regression import start
from ifonly.forecasting.deepar.schema import Schema
from ifonly.forecasting.deepar.simulator import DeepARSimulator
from ifonly.forecasting.deepar.storage import packed, unpacked
from ifonly.forecasting.deepar.training import train
from ifonly.forecasting.forecaster import WhatIfForecaster
from ifonly.forecasting.inputs.dataset import History
from ifonly.progress import Progress
from ifonly.storage.files import PathLike
from ifonly.storage.tensor_file import TensorFile

_FILE = TensorFile(
    "ifonly.forecaster",
    2,
    "a saved forecaster",
    "Write one with CausalDeepAR.save.",
    "ifonly",
    oldest=1,
)


class CausalDeepAR(WhatIfForecaster[DeepARSimulator]):
    """Forecasts many series under controls that are set, sampled, or a mix of both.

    Every method takes a `history`: a long table or `Panel` with one row per series and time. It
    need not be the one that was fitted on, and forecasts start after each series' last row.

    A scenario (`do`, `versus`) is a number, one number per step, a mapping from controls to either,
    or a table of ids, times and controls. Whatever it leaves out, or gives as NaN, is sampled.
    Covariates for the horizon come in a `future` table, or in the scenario's own.

    Parameters
    ----------
    horizon
        Steps to forecast.
    target, control, time, unit
        Column names; `control` may be a list. Where the default time or unit is absent, one such as
        "date" or "store" is found. With `unit=None`, or no such column, the table is one series.
    covariates, static
        Columns that are known ahead of time, and columns that are fixed for a series.
    group
        A column, such as the store, whose series take sales from each other or lend them some.
    gaps
        What a step without a row means: "zero", "missing", or "auto" to judge by the counts.
    distribution
        "negative_binomial", "lognormal" or "student_t". "auto" takes the first for counts that come
        near zero, the second for other positive values, and else the third. Positive values with
        decimals get the third too if their changes clearly add.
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
        group: str | None = None,
        gaps: str = "auto",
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
        self.group = group
        self.gaps = gaps
        self.distribution = distribution
        self.signs = signs
        self.season = season
        self.paths = paths
        self.max_epochs = max_epochs
        self.random_state = random_state

    @property
    def distribution_(self) -> str:
        """The name of the target's distribution, once it is fitted."""
        return self.simulator_.model.schema.distribution

    def save(self, path: PathLike) -> None:
        """Write the fitted model as a safetensors file."""
        arrays, header = packed(self._fitted().model)
        doubtful = getattr(self, "doubtful_", None)
        _FILE.write(path, arrays, options=self.get_params(), doubtful=doubtful, **header)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a saved model. No code in the file is run."""
        with _FILE.opened(path) as (arrays, header):
            estimator = cls(**header["options"])
            estimator.simulator_ = DeepARSimulator(unpacked(arrays, header))
        if header.get("doubtful") is not None:
            estimator.doubtful_ = header["doubtful"]
        return estimator

    def _learn(self, history: History, progress: Progress) -> DeepARSimulator:
        seed = secrets.randbits(32) if self.random_state is None else self.random_state
        check_count("random_state", seed, 0, 2**32 - 1)
        check_count("max_epochs", self.max_epochs, 0, 10_000)
        if self.season is not None:
            check_count("The season", self.season, 2, 10_000)
        choices, controls = ["auto", *DISTRIBUTIONS], history.names.controls
        distribution = choices[match_name(self.distribution, choices, "distribution")]
        signs = {} if self.signs is None else self.signs
        if not isinstance(signs, Mapping) or any(sign not in (1, -1) for sign in signs.values()):
            raise IfonlyError(f"Signs are 1 or -1 by control, as in {{{controls[0]!r}: 1}}.")
        signs = {controls[match_name(name, controls, "control")]: signs[name] for name in signs}
        schema = Schema.learn(history, distribution, signs, self.season)
        regression = start(history, schema, int(seed), distribution == "auto", progress)
        train(regression, self.horizon, self.max_epochs, progress)
        return DeepARSimulator(regression.model)
