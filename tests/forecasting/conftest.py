"""Fitting takes a second, so the models that several tests question are fitted once."""

from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest

import ifonly
from ifonly.data.simulated_sales import Shops

if not find_spec("torch"):
    collect_ignore = [
        "test_effects.py",
        "test_plans.py",
        "test_responses.py",
        "test_results.py",
        "test_series.py",
    ]


@pytest.fixture(scope="session")
def shops():
    return Shops(count=30, days=200, variety=0.15, carry_over=-0.5, reaction=2)


@pytest.fixture(scope="session")
def model(shops):
    return ifonly.CausalDeepAR(horizon=7, paths=200).fit(shops.history)


@pytest.fixture
def few(shops):
    return shops.history.head(3 * shops.days)


@pytest.fixture
def one(shops):
    return shops.history.head(shops.days)


@pytest.fixture(scope="session")
def table():
    """Make a long table from arrays of (series, steps)."""

    def table(y, control, times=None, **more):
        count, steps = np.shape(y)
        times = pd.Index(np.arange(steps) if times is None else times)
        keys = {"unique_id": np.repeat(range(count), steps), "ds": times[[*range(steps)] * count]}
        columns = {"y": y, "control": control} | more
        dense = {
            name: np.broadcast_to(part, (count, steps)).ravel() for name, part in columns.items()
        }
        return pd.DataFrame(keys | dense)

    return table


@pytest.fixture(scope="session")
def quick():
    """Fit with little training, for tests that are not about what the networks learn."""

    def quick(history, **options):
        options = {"horizon": 4, "paths": 100, "max_epochs": 1} | options
        return ifonly.CausalDeepAR(**options).fit(history)

    return quick


@pytest.fixture
def rng():
    return np.random.default_rng(0)
