"""Steps without a row, blank controls, and series that have ended."""

import numpy as np
import pandas as pd
import pytest
from forecasting.line import LineForecaster

from ifonly import IfonlyError

WEEKS = pd.date_range("2023-01-02", periods=80, freq="7D")


def read(history, **options):
    return LineForecaster(paths=10, **options).fit(history).forecast(history).history


@pytest.fixture
def slow(table, rng):
    y = rng.poisson(0.7, (12, 80))
    y[:, 0] = 1
    return table(y, rng.integers(1, 3, y.shape), WEEKS, rain=rng.normal(size=80))


def test_slow_counts_without_zeros_have_dropped_them(slow):
    history = read(slow[slow.y > 0])
    assert history.target.tolist() == slow.y.tolist()
    assert history.panel.times.tolist() == slow.ds.tolist()
    assert f"Read {(slow.y == 0).sum()} weeks without a row as zero y" in history.notes[0]
    assert read(slow[slow.y > 0], gaps="missing").target.min() == 1


def test_added_rows_take_the_covariates_of_their_time(slow):
    model = LineForecaster(covariates=("rain",), paths=10)
    assert model.backtest(slow[slow.y > 0]).history.table.rain.tolist() == [*slow.rain[:77]] * 12


def test_gaps_stay_unknown_beside_real_zeros_and_where_no_series_has_a_row(slow):
    assert len(read(slow.drop(range(10, 20))).target) == len(slow) - 10
    kept = slow[slow.ds != WEEKS[40]]
    assert read(kept[kept.y > 0]).target.tolist() == kept.y.tolist()


def test_large_counts_with_many_gaps_are_asked_about(slow, rng):
    lumpy = slow[slow.y > 0].assign(y=lambda rows: rng.integers(5, 200, len(rows)))
    with pytest.raises(IfonlyError, match=r"weeks have no row: say whether .* gaps='zero'"):
        read(lumpy)
    assert (read(lumpy, gaps="zero").target == 0).sum() == (slow.y == 0).sum()


@pytest.mark.parametrize("zeros", ["absent", "with a blank price"])
def test_a_price_that_is_seen_only_with_a_sale_does_not_seem_to_cause_it(table, rng, zeros):
    y, price = rng.poisson(0.4, (200, 80)), rng.integers(1, 4, (200, 20)).repeat(4, 1)
    sales = table(y, np.where(y > 0, price, np.nan), WEEKS)
    history = read(sales.dropna() if zeros == "absent" else sales)
    changed = history.controls.control.groupby(history.series).diff().abs() > 0
    since = changed.rolling(3, min_periods=1).max() > 0
    assert history.target[since].mean() == pytest.approx(0.4, rel=0.15)


def test_a_blank_control_keeps_its_target(slow):
    history = read(slow.assign(control=slow.control.mask(slow.y == 0)))
    assert history.usable_target.tolist() == slow.y.tolist()
    with pytest.raises(IfonlyError, match="may mean none or unchanged"):
        read(slow.assign(control=slow.control.where(slow.index % 5 == 0)))


@pytest.mark.parametrize("sparse", [False, True])
def test_a_series_that_ended_is_left_out_and_named(slow, sparse):
    history = slow[(slow.unique_id != 3) | (slow.ds < WEEKS[50])]
    history = history[history.y > 0] if sparse else history
    model = LineForecaster(paths=10).fit(history)
    plan = pd.DataFrame({"unique_id": [2, 3], "ds": WEEKS[-1] + WEEKS.freq, "control": 2})
    for result in (model.effect(history, plan), model.backtest(history).forecast):
        assert 3 not in result.ids and len(result.ids) == 11
    assert "Left out 1 series that ended before the rest: 3." in model.forecast(history).notes
    assert model.forecast(history[history.unique_id == 3]).ids.tolist() == [3]


def test_series_that_count_their_own_age_have_not_ended(slow):
    aged = slow.assign(ds=slow.index % 80)
    assert len(read(aged[aged.ds < 20 + 5 * aged.unique_id]).ids) == 12
