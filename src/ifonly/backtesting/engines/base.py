"""What all engines share."""

import logging
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from ifonly.backtesting.series import Series
from ifonly.errors import IfonlyError, cause

MEDIAN = np.array([0.5])
AS_IT_IS = "was given only the history up to each point, and"  # the `fitting` of one not refitted


class Exposure(NamedTuple):
    """Why a model that cannot be refitted may have learnt from the rows that test it."""

    severity: Literal["bad", "caution", "note"]
    reason: str


class Engine:
    """One library's forecaster. It gets `Series` alone, and leaves the user's model as it is."""

    name: str
    fitting = "was fitted once on the early data, and then"
    horizon: int | None = None  # the furthest that it can forecast, where that is built in
    takes_known = False
    own_known: Sequence[Any] = ()  # the columns that it was fitted with
    takes_holes = False
    learns = False  # from all series together, in `fit`
    samples = False  # so its forecast of a series depends on the others in the batch
    exposure: Exposure | None = None
    notes: Sequence[str] = ()
    failure = "it gave no numbers"  # why the latest series without a forecast has none

    def __init__(self, model: Any) -> None:
        self.model = model

    def fit(self, series: Sequence[Series], horizon: int) -> None:
        """Learn from scratch, if it `learns`."""

    def quantiles(self, series: Sequence[Series], horizon: int, levels: np.ndarray) -> np.ndarray:
        """As (series, horizon, levels): all alike for a point forecast, and NaN for none."""
        forecasts = np.full((len(series), horizon, len(levels)), np.nan)
        for place, one in enumerate(series):
            try:
                forecasts[place] = self.quantiles_of(one, horizon, levels)
            except IfonlyError:
                raise
            except Exception as error:  # often a new series that is still too short
                self.failure = cause(error)
        return forecasts

    def quantiles_of(self, series: Series, horizon: int, levels: np.ndarray) -> np.ndarray:
        """For a model that takes one series at a time: (horizon, levels), or (horizon, 1)."""
        raise NotImplementedError

    def variants(self, series: Series, values: np.ndarray, horizon: int) -> np.ndarray:
        """The medians (n, horizon) had a series' values been each of n others."""
        others = [replace(series, values=row) for row in values]
        batches = [[other] for other in others] if self.samples else [others]
        return np.concatenate([self.quantiles(part, horizon, MEDIAN)[..., 0] for part in batches])

    @contextmanager
    def running(self) -> Iterator[None]:
        """Keep a library's chatter to itself, and turn its errors into a refusal."""
        try:
            with quiet():
                yield
        except IfonlyError:
            raise
        except Exception as error:
            raise IfonlyError(
                f"{self.name} failed ({cause(error)}). Check that its settings suit this table."
            ) from error


@contextmanager
def quiet() -> Iterator[None]:
    before = logging.root.manager.disable
    logging.disable(max(before, logging.WARNING))
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)


@contextmanager
def same_luck() -> Iterator[None]:
    """Seed the global generators, which GluonTS and Chronos draw from, and restore them after."""
    with ExitStack() as stack:
        stack.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        np.random.seed(0)  # noqa: NPY002
        if torch := sys.modules.get("torch"):
            stack.enter_context(torch.random.fork_rng())
            torch.manual_seed(0)
        yield
