"""What fitting learns about a table's columns, so that later tables are read the same way."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ifonly.data.clock import Clock
from ifonly.data.seasons import own_seasons
from ifonly.errors import IfonlyError
from ifonly.forecasting.inputs.controls import Control
from ifonly.forecasting.inputs.dataset import ColumnNames, History
from ifonly.forecasting.responses.rivals import group_sizes

MOST_CATEGORIES, MOST_INPUTS = 200, 250


@dataclass(frozen=True)
class Encoder:
    """A covariate: a standardised number, or one indicator per category."""

    name: Any
    mean: float = 0.0
    deviation: float = 0.0
    categories: list[str] | None = None

    @classmethod
    def learn(cls, name: str, values: pd.Series) -> "Encoder":
        if values.isna().all():
            raise IfonlyError(f"The column {name!r} is empty: leave it out.")
        if pd.api.types.is_numeric_dtype(values):
            return cls(name, float(values.mean()), float(values.std(ddof=0)))
        categories = sorted(values.dropna().unique())
        if len(categories) > MOST_CATEGORIES:
            raise IfonlyError(
                f"The column {name!r} has {len(categories)} categories, and {MOST_CATEGORIES} "
                "is the limit: group them, or leave it out."
            )
        return cls(name, categories=categories)

    @property
    def width(self) -> int:
        return 1 if self.categories is None else len(self.categories)

    def encode(self, values: np.ndarray) -> np.ndarray:
        """With a new last axis. A missing value is the mean; an unseen category is none of them."""
        if self.categories is not None:
            codes = pd.Index(self.categories).get_indexer(values.ravel())
            return codes.reshape(*values.shape, 1) == np.arange(self.width)
        if pd.api.types.infer_dtype(values.ravel()) == "string":
            raise IfonlyError(f"The column {self.name!r} must hold numbers, as it did in fitting.")
        numbers = (values.astype(float) - self.mean) / (self.deviation or np.inf)
        return np.nan_to_num(numbers)[..., None]


def encode(encoders: list[Encoder], values: np.ndarray) -> np.ndarray:
    """Features on the last axis, as the networks' inputs."""
    parts = [item.encode(values[..., k]) for k, item in enumerate(encoders)]
    return np.concatenate([np.zeros((*values.shape[:-1], 0)), *parts], -1)


@dataclass(frozen=True)
class Schema:
    """Everything about the fitted table that is not a weight."""

    names: ColumnNames
    clock: Clock
    controls: list[Control]
    covariates: list[Encoder]
    static: list[Encoder]
    cycles: list[float]  # of the calendar, in steps, shortest first
    distribution: str
    whole: bool  # the target is always a whole number
    signed: bool  # the target can be negative
    usual_deviation: float  # of the target within a series
    groups: dict[str, int] = field(default_factory=dict)  # the series in each

    @property
    def seasons(self) -> list[int]:
        """The cycles that are short enough to compare a step with its own past."""
        return [round(cycle) for cycle in self.cycles if cycle <= 360]

    @property
    def frequencies(self) -> np.ndarray:
        """Of the calendar's waves, in radians per step."""
        most = [3 if order else 6 for order in range(len(self.cycles))]
        return np.array(
            [
                2 * np.pi * harmonic / cycle
                for cycle, count in zip(self.cycles, most, strict=True)
                for harmonic in range(1, min(int(cycle // 2), 3 if cycle > 30 else count) + 1)
            ]
        )

    @property
    def known_width(self) -> int:
        """How many numbers describe a step's calendar and covariates."""
        return 2 * len(self.frequencies) + sum(feature.width for feature in self.covariates)

    @property
    def static_width(self) -> int:
        return sum(feature.width for feature in self.static)

    def calendar(self, last: pd.Index, steps: np.ndarray) -> np.ndarray:
        """The calendar's waves at `steps` after each of `last`, as (series, steps, waves)."""
        angles = self.clock.phases(last, steps)[..., None] * self.frequencies
        waves = np.stack([np.sin(angles), np.cos(angles)], -1)
        return waves.reshape(len(last), len(steps), -1).astype(np.float32)

    @classmethod
    def learn(
        cls, history: History, distribution: str, signs: dict[str, int], season: int | None
    ) -> "Schema":
        """Describe each column, and settle what the options leave to the data."""
        names, table, target = history.names, history.table, history.target
        for name in names.static:
            if table[name].groupby(history.series).nunique().max() > 1:
                raise IfonlyError(
                    f"The static {name!r} changes within a series: make it a covariate."
                )
        if target.count() - target.groupby(history.series).count().gt(0).sum() < 5:
            raise IfonlyError(f"{names.target!r} has too few values to learn from: add history.")
        whole, least = bool((target.dropna() % 1 == 0).all()), target.min()
        if distribution == "auto":
            continuous = "lognormal" if least > 0 else "student_t"
            distribution = "negative_binomial" if whole and 0 <= least < 10 else continuous
        cycles = [float(season)] if season else history.clock.cycles()
        cycles = cycles or [*map(float, own_seasons(history.panel, target.to_numpy())[:1])]
        deviations = target.groupby(history.series).std()
        schema = cls(
            names=names,
            clock=history.clock,
            controls=[Control.learn(history, n, int(signs.get(n, 0))) for n in names.controls],
            covariates=[Encoder.learn(name, table[name]) for name in names.covariates],
            static=[Encoder.learn(name, table[name]) for name in names.static],
            cycles=[cycle for cycle in cycles if season or history.lengths.max() >= 1.5 * cycle],
            distribution=distribution,
            whole=whole,
            signed=bool(least < 0),
            usual_deviation=float(deviations[deviations > 0].median() if deviations.any() else 1),
            groups=group_sizes(history),
        )
        if schema.known_width + schema.static_width > MOST_INPUTS:
            raise IfonlyError(
                f"The covariates and their categories make over {MOST_INPUTS} inputs: name fewer."
            )
        return schema
