import numpy as np
import pandas as pd
import pytest

from ifonly.backtesting.origins import last_origin, rolling_origins
from ifonly.backtesting.steps import StepIndex
from ifonly.data.panel import Panel
from ifonly.data.seasons import own_seasons, seasons


def test_the_last_origin_counts_steps_within_each_series():
    times = [*range(10), 0, 1, 2, 3, 4, 6]
    panel = Panel.from_table(pd.DataFrame({"unique_id": [*"a" * 10, *"b" * 6], "ds": times}))
    origin, values = last_origin(panel, 3), np.array(times, float)
    np.testing.assert_equal(origin.actual(values), [[7, 8, 9], [4, np.nan, 6]])
    np.testing.assert_equal(origin.naive(values, 2), [[5, 6, 5], [2, np.nan, 2]])
    assert list(origin.only(np.array([False, True])).past().times) == [0, 1, 2, 3]


def test_rolling_origins_know_only_the_past():
    panel = Panel.from_table(pd.DataFrame({"ds": range(100)}))
    origins = rolling_origins(panel, StepIndex.of(panel), 10, 12)
    assert [len(origin.past()) for origin in origins] == [70, 80, 90]
    assert [list(origin.ahead[0, [0, -1]]) for origin in origins] == [[70, 79], [80, 89], [90, 99]]


@pytest.mark.parametrize(("period", "drift"), [(9, 0), (9, 0.7), (90, 0)])
def test_a_series_shows_its_own_season(period, drift):
    rng = np.random.default_rng(0)
    values = np.resize(rng.normal(size=period), 900) + 0.1 * rng.normal(size=900)
    values += drift * rng.normal(size=900).cumsum()
    assert period in own_seasons(Panel.from_table(pd.DataFrame({"y": values})), values)


@pytest.mark.parametrize(("step", "found"), [("h", [24, 168]), ("B", [5]), ("ME", [12])])
def test_noise_has_only_the_seasons_of_its_calendar(step, found):
    panel = Panel.from_table(pd.DataFrame({"ds": pd.date_range("2000", periods=600, freq=step)}))
    assert seasons(panel, np.random.default_rng(0).normal(size=600)) == found
