"""Totals, elasticities, campaigns, checks and rivals, in a market whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from forecasting.line import LineForecaster
from forecasting.market import fitted

from ifonly import IfonlyError
from ifonly.backtesting.boosting import GradientBoosting


def test_totals_add_up_and_keep_the_luck_that_series_share():
    columns = {"product": list("abababab"), "store": list("xxyyzzww")}
    model, history = fitted([100] * 8, columns, horizon=1, paths=2000)
    forecast = model.forecast(history, 0)
    products, whole = forecast.totals(by="product"), forecast.totals(by="all")
    assert products["product"].tolist() == ["a", "b"]
    assert products["mean"].sum() == pytest.approx(whole["mean"][0])
    assert (whole.high - whole.low)[0] == pytest.approx(2.563 * 5 * np.sqrt(64 + 8), rel=0.05)
    assert len(forecast.totals(by=["store", "product"])) == 8
    halves = model.effect(history, 0.1, 0).totals(by={k: k < 2 for k in range(8)})
    assert halves.effect.tolist() == pytest.approx(np.expm1(0.2) * np.r_[600, 200], rel=0.01)
    with pytest.raises(IfonlyError, match="one value for each series"):
        forecast.totals(by="ds")


def test_own_and_cross_elasticities():
    model, history = fitted((50, 100), {"shelf": ["a", "a"]}, cross=-0.5, group="shelf", doubt=0.1)
    found = model.elasticities(history)
    frame = found.to_frame()
    assert found.change == "0.01 more control"
    assert frame[["own", "cross"]].to_numpy() == pytest.approx(np.tile([2, -0.5], (2, 1)), rel=0.02)
    assert frame.own_high[0] - frame.own_low[0] == pytest.approx(2.563 * 0.2, rel=0.15)
    model, history = fitted(history={"levels": (2, 2, 2, 1.8)}, control="price", lifts=(-1.0,))
    assert model.elasticities(history).to_frame().own[0] == pytest.approx(0.2 / np.log(0.9))


def campaign(seed, treated=4):
    """Eight shops, where the campaign lifts sales by half as much again as the response says."""
    model, history = fitted([100] * 8, history={"seed": seed, "levels": (0.0,)}, paths=100)
    weeks = history.ds.unique()
    on = (history.unique_id < treated) & history.ds.between(weeks[100], weeks[103])
    brought = np.expm1(0.6) * history.y[on].sum()
    history.loc[on, "control"], history.loc[on, "y"] = 0.2, history.y[on] * np.exp(0.6)
    return model.fit(history).campaign(history, weeks[100], str(weeks[103].date())), brought


def test_a_campaign_is_judged_by_the_untreated_series():
    runs = [campaign(seed) for seed in range(20)]
    assert [found.total for found, _ in runs] == pytest.approx([true for _, true in runs], rel=0.07)
    held = [found.interval()[0] <= true <= found.interval()[1] for found, true in runs]
    assert 13 <= sum(held) <= 19
    assert "from 2023-12-04 to 2023-12-25 changed y in 4 series by" in runs[0][0].headline
    assert "against 4 untreated series" in runs[0][0].to_html()


def test_a_campaign_in_every_series_is_judged_by_the_response():
    found, true = campaign(0, treated=8)
    assert found.total == pytest.approx(true * np.expm1(-0.4) / np.expm1(-0.6))
    assert "no untreated series" in found.notes[-1]


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (("04/03/2023", "2023-05-01"), "year first"),
        (("2023-05-01", "2023-04-01"), "first time before its last"),
        (("2031-01-01",), "by its end"),
        (("2024-04-01",), "No series changed its control"),
    ],
)
def test_campaigns_that_cannot_be_found_are_refused(times, message):
    model, history = fitted()
    with pytest.raises(IfonlyError, match=message):
        model.campaign(history, *times)


def test_a_late_effect_passes_the_check_at_its_lag():
    model, history = fitted([100] * 4, kernel=(0, 0, 0, 0, 0, 1))
    checks = model.check(history)
    assert checks.passed.all() and checks.lags.tolist() == [5]
    assert "control, 5 weeks later, beats" in checks.headline
    assert model.effect(history, 0.2, 0).notes == []


def test_an_effect_that_fails_the_check_says_so_unasked():
    model, history = fitted([100] * 4, lifts=(0.0,))
    for result in [
        model.effect(history, 0.2, 0),
        model.replay(history, 0.2),
        model.plan(history, 10),
        model.optimize(history, "revenue", price=1),
    ]:
        assert result.headline.endswith("may be chance.") and "placebo" in result.notes[-1]


def test_the_dose_sentence_quotes_only_supported_levels(table, rng):
    history = table(10 * (control := rng.integers(0, 3, (1, 60))), control)
    model = LineForecaster().fit(history)
    sentence = model.dose_response(history, levels=[0, 2, 5]).headline
    assert "from 0 to 2 for 3 steps changes y of series 0 by 60.0" in sentence
    assert "supports no two levels" in model.dose_response(history, levels=[2, 5]).headline


def test_gradient_boosting_is_a_rival_that_knows_the_controls_and_not_the_future():
    model, history = fitted((50, 100, 400), horizon=8)
    backtest = model.backtest(history)
    assert backtest.error < backtest.rival_errors["gradient boosting"] < 0.5 * backtest.naive_error
    spoilt = history.assign(y=history.y.mask(history.ds > history.ds.unique()[-9], 1))
    rivals = {"same": GradientBoosting(8, covariates=["control"])}
    again = model.backtest(spoilt, rivals=rivals).to_frame()["same"]
    assert again.tolist() == backtest.to_frame()["gradient boosting"].tolist()


def test_a_month_is_drawn_under_its_own_name(table, rng):
    months = pd.date_range(end="2024-06-30", periods=4, freq="ME")
    history = table(rng.poisson(9, (1, 4)), [[0, 1, 0, 1]], months)
    figure = LineForecaster(horizon=1).fit(history).forecast(history).plot()
    figure.canvas.draw()
    labels = {tick.get_position()[0]: tick.get_text() for tick in figure.axes[1].get_xticklabels()}
    assert labels[figure.axes[0].lines[-1].get_xydata()[0, 0]] == "Jul"
