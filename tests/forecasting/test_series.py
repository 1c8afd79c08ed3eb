"""Histories as they really come."""

import numpy as np
import pandas as pd
import pytest

import ifonly
from ifonly import IfonlyError


@pytest.fixture
def counts(table, rng):
    control = rng.integers(0, 2, (3, 100))
    return table(rng.poisson(10 + 10 * control).astype(float), control.astype(float))


def test_missing_values_and_gaps_are_masked(counts, quick):
    counts.loc[[5, 99], "y"] = counts.loc[[20, 199], "control"] = np.nan
    history = counts.drop([250, 251, 252]).sample(frac=1, random_state=0)
    forecast = quick(history).forecast(history, do=1)
    assert forecast.samples.mean((1, 2)) == pytest.approx([20] * 3, rel=0.15)
    assert (forecast.times == [100, 101, 102, 103]).all()
    assert forecast.notes == [
        "Blanks in control, filled in from the steps around: 2.",
        "Steps masked for a gap, or a blank in y: 5.",
    ]


def test_covariates_act_and_must_reach_the_horizon(table, quick, rng):
    heat, sky = rng.normal(size=(2, 104)), rng.choice(["rain", "sun"], (2, 104))
    y = 3 * heat + 5 * (sky == "sun") + rng.normal(0, 0.3, heat.shape)
    days = pd.date_range("2024-01-01", periods=104)
    whole = table(y, rng.integers(0, 2, y.shape), days, heat=heat, sky=sky)
    history, future = whole[whole.ds < days[100]], whole[whole.ds >= days[100]]
    model = quick(history, covariates=["heat", "sky"])
    forecast = model.forecast(history, future=future)
    assert forecast.samples.mean(1) == pytest.approx(y[:, 100:], abs=1)
    assert np.array_equal(
        *(model.forecast(history, future, future=f).samples for f in (None, whole))
    )
    with pytest.raises(IfonlyError, match=r"Series 1 lacks .*'2024-04-12', '2024-04-13'"):
        model.forecast(history, future=future[:-2])
    with pytest.raises(IfonlyError, match="give a future table"):
        model.forecast(history)


def test_a_static_column_tells_a_new_series_how_it_responds(table, rng):
    control, kind = rng.integers(0, 2, (20, 100)), np.repeat(["keen", "dull"], 10)[:, None]
    y = np.exp(np.where(kind == "keen", 0.9, 0.3) * control + rng.normal(0, 0.1, control.shape))
    model = ifonly.CausalDeepAR(1, static=["kind"]).fit(table(y, control, kind=kind))
    new = table(np.ones((2, 3)), 0, kind=[["keen"], ["dull"]])
    keen, dull = model.effect(new, 1, 0).totals().effect
    assert keen > 1.5 * dull > 0


def test_a_wild_count_and_a_run_of_zeros(table, rng):
    y = rng.integers(0, 3, (3, 120))
    y[0, 117], y[1, 60:], y[2] = 10_000, 0, 0
    history = table(y, rng.integers(0, 2, y.shape))
    model = ifonly.CausalDeepAR(horizon=7).fit(history)
    forecast = model.forecast(history)
    samples = forecast.samples
    assert all(weight.isfinite().all() for weight in model.simulator_.model.parameters())
    assert (samples % 1 == 0).all() and samples.min() == 0 and samples.max() < 25
    assert 0.6 < samples[0].mean() < 1.5 and samples[1:].mean() < 0.2
    assert "masked as errors" in str(forecast)


@pytest.mark.parametrize("noise", [0, 0.25, -100.25], ids=["counts", "positive", "signed"])
def test_series_of_length_1_12_and_100_all_get_a_forecast(counts, quick, noise):
    history = counts[counts.ds >= counts.unique_id.map({0: 99, 1: 88, 2: 0})]
    history = history.assign(y=history.y + noise)
    forecast = quick(history).forecast(history, do=1)
    assert forecast.ids.tolist() == [0, 1, 2]
    assert np.median(forecast.samples, (1, 2)) - noise == pytest.approx([20] * 3, abs=10)


def test_series_of_very_different_scale(table, quick, rng):
    control, scales = rng.integers(0, 2, (4, 80)), np.array([1e-6, 1, 1e4, 1e12])
    for floor, distribution in [(10, "lognormal"), (-10, "student_t")]:
        y = scales[:, None] * (floor + 2 * control + rng.normal(0, 0.3, control.shape))
        model = quick(history := table(y, control))
        assert model.distribution_ == distribution
        assert model.effect(history, 1, 0).samples.mean((1, 2)) == pytest.approx(
            2 * scales, rel=0.1
        )


@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2021-01-01", periods=40, freq="MS"),
        pd.date_range("2020-11-30", periods=40, freq="ME"),
        pd.date_range("2010-03-31", periods=40, freq="QE"),
        pd.date_range("2024-01-01", periods=40, freq="W-MON"),
        pd.bdate_range("2024-01-03", periods=40),
        pd.date_range(end="2024-03-31 05:00", periods=40, freq="h", tz="Europe/Berlin"),
        pd.date_range(end="2024-10-27 04:00", periods=40, freq="h", tz="Europe/Berlin"),
        pd.date_range(end="2024-10-28 06:00", periods=40, freq="D", tz="Europe/Berlin"),
        pd.date_range("2024-01-01", periods=40, freq="15min", unit="ns"),
        pd.Index(np.arange(40) * 5 + 3),
        pd.Index(np.arange(40) / 4),
    ],
    ids=lambda times: f"{getattr(times, 'freqstr', times.dtype)} to {times[-1]}",
)
def test_forecast_times_continue_the_input(table, quick, rng, times):
    whole = table(rng.poisson(5, (2, 40)), rng.integers(0, 2, (2, 40)), times)
    history, ahead = whole[whole.ds < times[36]].drop(7), whole[whole.ds >= times[36]]
    frame = quick(history, max_epochs=0).forecast(history, do=ahead).to_frame()
    assert frame.ds.tolist() == ahead.ds.tolist()
    assert frame.ds.dtype == ahead.ds.dtype
    assert frame.control.tolist() == ahead.control.tolist()


def test_a_cycle_in_plain_step_numbers_is_found_or_can_be_named(table, quick, rng):
    wave = 5 * np.sin(2 * np.pi * np.arange(212) / 12)
    history = table(wave[:200] + rng.normal(size=(5, 200)), rng.integers(0, 2, (5, 200)))
    found, wrong = (quick(history, horizon=12, season=season) for season in (None, 5))
    assert found.forecast(history).samples.mean((0, 1)) == pytest.approx(wave[200:], abs=0.5)
    assert wrong.forecast(history).samples.mean((0, 1)) != pytest.approx(wave[200:], abs=0.5)


def test_a_trend_continues(table, quick, rng):
    line = np.arange(-50, 110) / 2
    history = table(line[:150] + rng.normal(size=(3, 150)), rng.integers(0, 2, (3, 150)))
    forecast = quick(history, horizon=10).forecast(history)
    assert forecast.samples.mean((0, 1)) == pytest.approx(line[150:], abs=1.2)


def test_a_series_forecast_does_not_depend_on_its_company(model, few):
    alone = model.forecast(few[few.unique_id == "shop 02"].iloc[::-1], do=0.1).samples
    assert (alone[0] == model.forecast(few, do=0.1).samples[1]).mean() > 0.999


@pytest.mark.parametrize(
    ("spoil", "options", "message"),
    [
        (lambda t: t[:0], {}, "one row per series"),
        (lambda t: t[:3], {}, "too few values"),
        (lambda t: t[t.ds == 0], {}, "time step is unknown"),
        (lambda t: pd.concat([t, t[5:6]]), {}, "Series 0 has two rows at 5"),
        (lambda t: t.assign(ds=t.ds.replace(50, 50.3)), {}, "no whole number of steps"),
        (lambda t: t.assign(ds=t.ds.replace(99, 10**9)), {}, "stray time"),
        (lambda t: t.assign(ds="soon"), {}, "neither numbers nor dates"),
        (lambda t: t.assign(ds=t.ds.replace(3, np.nan)), {}, "'ds' has blanks"),
        (lambda t: t.assign(y=t.y.mask(t.unique_id == 1)), {}, "Series 1 has no row"),
        (lambda t: t.assign(y=t.y.mask(t.ds == 1, np.inf)), {}, "infinite"),
        (lambda t: t.assign(control="yes"), {}, "must hold numbers"),
        (lambda t: t.assign(control=np.nan), {}, "is empty"),
        (lambda t: t.assign(y=t.y - 12), {"distribution": "lognormal"}, "to be positive"),
        (lambda t: t.assign(y=t.y / 3), {"distribution": "negative_binomial"}, "to be whole"),
        (lambda t: t.assign(age=t.ds), {"static": ["age"]}, "changes within a series"),
        (lambda t: t, {"control": "contrl"}, "Did you mean 'control'"),
        (lambda t: t, {"covariates": ["y"]}, "named twice"),
        (lambda t: t, {"distribution": "poisson"}, "Unknown distribution"),
        (lambda t: t, {"signs": {"control": "up"}}, "1 or -1"),
        (lambda t: t, {"horizon": 0}, "horizon is 0. Give a whole number from 1"),
        (lambda t: t, {"season": 1}, "season is 1. Give a whole number from 2"),
    ],
)
def test_bad_histories_and_options_are_refused(counts, quick, spoil, options, message):
    with pytest.raises(IfonlyError, match=message):
        quick(spoil(counts), **options)


@pytest.mark.parametrize(
    ("do", "message"),
    [
        ([0.1, 0.2], "each of the 7 steps"),
        (np.inf, "finite"),
        ({"price": 1}, "Unknown control"),
        (pd.DataFrame({"ds": ["2024-07-19"], "discount": 1}), "sets no control"),
        (pd.DataFrame({"ds": ["2024-07-30"], "control": 1}), "none of the 7 steps"),
        (pd.DataFrame({"ds": ["2024-07-19"] * 2, "control": 1}), "two rows"),
        (pd.DataFrame({"ds": [201], "control": 1}), "fitted on dates"),
        (pd.DataFrame({"unique_id": "x", "ds": ["2024-07-19"], "control": 1}), "drop 'x'"),
    ],
)
def test_bad_plans_are_refused(model, few, do, message):
    with pytest.raises(IfonlyError, match=message):
        model.forecast(few, do=do)


def test_a_later_history_may_turn_negative_and_fractional(counts, quick):
    later = counts.assign(y=counts.y - 50.5)
    samples = quick(counts, distribution="student_t").forecast(later, do=0).samples
    assert np.median(samples) == pytest.approx(-40.5, abs=2) and (samples % 1).any()


def test_shocks_that_all_series_share_are_no_cycle(table, quick, rng):
    history = table(rng.normal(size=60) + np.zeros((40, 1)), rng.integers(0, 2, (40, 60)))
    assert quick(history, horizon=2, max_epochs=0).backtest(history).season == 1
