import numpy as np
import pandas as pd
import pytest

import ifonly
from ifonly import IfonlyError
from ifonly.data.simulated_sales import Shops

PULSE = np.array([0, 0.25, 0.25, 0, 0, 0, 0])


@pytest.mark.parametrize(
    ("draw", "noise", "distribution"),
    [
        (lambda rng, shape: rng.integers(0, 2, shape), 0, "negative_binomial"),
        (lambda rng, shape: rng.integers(0, 2, shape), 0.1, "student_t"),
        (lambda rng, shape: rng.normal(size=shape), 0, "student_t"),
        (lambda rng, shape: rng.uniform(size=shape), 0, "student_t"),
    ],
)
def test_a_change_at_step_3_moves_step_3_and_nothing_before(table, rng, draw, noise, distribution):
    control = draw(rng, (8, 120))
    history = table(10 * control + noise * rng.normal(size=control.shape), control)
    model = ifonly.CausalDeepAR(horizon=5, paths=200).fit(history)
    still, moved = (model.forecast(history, do=[0, 0, dose, 0, 0]).samples for dose in (0, 1))
    assert model.distribution_ == distribution
    assert np.array_equal(still[..., :2], moved[..., :2])
    assert (moved - still).mean((0, 1)) == pytest.approx([0, 0, 10, 0, 0], abs=0.7)


@pytest.mark.parametrize("scenario", [0.2, None, [0.1, np.nan] * 3 + [0]])
def test_a_scenario_against_itself_has_no_effect(model, few, scenario):
    assert not model.effect(few, do=scenario, versus=scenario).samples.any()


def test_effects_are_right_by_step_and_by_shop_and_their_intervals_hold(model, shops):
    truth = shops.outcome(PULSE) - shops.outcome(0 * PULSE)
    effect = model.effect(shops.history, do=PULSE, versus=0)
    steps = (effect.samples.mean(1) / effect.versus.samples.mean(1)).mean(0)
    true_steps = (truth.mean(1) / shops.outcome(0 * PULSE).mean(1)).mean(0)
    totals = effect.totals()
    assert steps == pytest.approx(true_steps, abs=0.05)
    assert steps[3] < -0.2 * steps[2]  # the lift is paid back
    usual = effect.versus.samples.mean((1, 2))
    assert np.corrcoef(totals.effect / usual, truth.mean((1, 2)) / usual)[0, 1] > 0.6
    truth = truth.sum(2).T
    assert 0.7 <= np.mean((totals.low.values <= truth) & (truth <= totals.high.values)) <= 0.9


def test_forecast_intervals_hold(model, shops):
    truth, samples = shops.outcome(PULSE), model.forecast(shops.history, do=PULSE).samples
    low, high = np.quantile(samples, [0.1, 0.9], axis=1, keepdims=True)
    assert 0.75 <= np.mean((low <= truth) & (truth <= high)) <= 0.87


@pytest.mark.parametrize("lift", [-0.4, 0, 0.1, 1.5])
def test_effects_of_any_sign_and_size_survive_discounts_that_follow_weak_sales(quick, lift):
    shops = Shops(count=30, days=200, lift=lift, variety=0, reaction=3)
    effect = quick(shops.history, horizon=1, max_epochs=4).effect(shops.history, 0.3, 0)
    found = np.log(effect.do.samples.sum() / effect.versus.samples.sum())
    assert found == pytest.approx(lift, abs=0.04)


def test_the_raw_slope_misleads_and_the_model_does_not(table, rng):
    mood, y, control = np.zeros(20), np.zeros((20, 200)), np.zeros((20, 200))
    for t in range(200):
        control[:, t] = mood + rng.normal(0, 0.3, 20) < 0
        mood = 0.9 * mood + rng.normal(0, 0.3, 20)
        y[:, t] = mood + control[:, t]
    assert np.polyfit(control.ravel(), y.ravel(), 1)[0] < 0.2
    history = table(y, control)
    effect = ifonly.CausalDeepAR(horizon=1).fit(history).effect(history, 1, 0)
    assert effect.samples.mean() == pytest.approx(1, abs=0.06)


def test_the_response_depends_on_the_state():
    shops = Shops(count=30, days=203, weekend=1.0, variety=0)
    model = ifonly.CausalDeepAR(horizon=7, paths=100).fit(shops.history)
    effect = model.effect(shops.history, do=0.3, versus=0)
    lifts = np.log(effect.do.samples.sum((0, 1)) / effect.versus.samples.sum((0, 1)))
    assert lifts == pytest.approx([0.5] * 5 + [1.0] * 2, abs=0.13)


def test_a_delayed_effect_is_found(table, quick, rng):
    control = rng.normal(size=(6, 150))
    history = table(3 * np.roll(control, 2, 1) + rng.normal(size=control.shape), control)
    effect = quick(history).effect(history, [1, 0, 0, 0], 0)
    assert effect.samples.mean((0, 1)) == pytest.approx([0, 0, 3, 0], abs=0.2)


def test_a_declared_sign_holds_on_every_path(quick):
    history = Shops(count=10, days=100, lift=0, variety=0.3).history
    free, signed = (quick(history, signs=signs) for signs in (None, {"control": 1}))
    assert free.effect(history, 0.3, 0).totals().effect.min() < -5
    effect = signed.effect(history, 0.3, 0)
    assert effect.samples.min() >= 0
    assert effect.totals().effect.max() > 5


def test_several_controls_of_different_kinds(table, quick, rng):
    shape = (10, 150)
    deal = rng.integers(0, 2, shape)
    price = (3 - 0.5 * deal + rng.normal(0, 0.2, shape)) * np.geomspace(1, 1000, 10)[:, None]
    spend = rng.exponential(1, shape) * (rng.random(shape) < 0.2)
    relative = price / price.mean(1, keepdims=True)
    y = np.exp(5 - 2 * relative + 0.3 * deal + 0.2 * spend + rng.normal(0, 0.05, shape))
    history = table(y, price, deal=deal, spend=spend)
    model = quick(history, control=["control", "deal", "spend"], max_epochs=15)
    base = {"control": price.mean(1, keepdims=True), "deal": 0, "spend": 0}
    changes = [("control", 0.9 * base["control"], 0.2), ("deal", 1, 0.3), ("spend", 1, 0.2)]
    for name, value, lift in changes:
        effect = model.effect(history, base | {name: value}, base)
        assert np.log(effect.do.samples / effect.versus.samples).mean() == pytest.approx(
            lift, abs=0.02
        )
    sampled = model.forecast(history).control_samples
    assert sampled.shape == (10, 100, 4, 3)
    assert set(np.unique(sampled[..., 1])) == {0, 1}
    assert (sampled[..., 2] == 0).mean() == pytest.approx(0.8, abs=0.06)
    assert sampled[..., 0].mean((1, 2)) == pytest.approx(price.mean(1), rel=0.08)
    assert np.corrcoef(sampled[0, ..., 0].ravel(), sampled[0, ..., 1].ravel())[0, 1] < -0.5
    with pytest.raises(IfonlyError, match="which control"):
        model.forecast(history, do=1)


def test_set_and_sampled_controls_mix_by_step_and_series(model, few):
    times = model.forecast(few).times[0]
    plan = pd.DataFrame({"unique_id": "shop 02", "ds": times[[1, 2]], "control": [0.3, np.nan]})
    controls = model.forecast(few, do=plan).control_samples
    assert (controls[1, :, 1] == 0.3).all()
    assert (controls.std(1) > 1e-9).sum() == 3 * 7 - 1
    assert controls.min() == 0 and controls.max() <= 0.4
    assert (controls[1, :, 2] == 0.3).mean() == pytest.approx(0.6, abs=0.15)  # campaigns run on


def test_a_control_that_never_varied_has_no_stated_effect(table, quick, rng):
    history = table(rng.poisson(20, (3, 60)), [[0.1], [0.1], [0.3]])
    model = quick(history)
    for ask in [
        lambda: model.effect(history, 0.2, 0.1),
        lambda: model.plan(history, 100),
        lambda: model.replay(history, 0.2),
        lambda: model.dose_response(history),
        lambda: model.check(history),
    ]:
        with pytest.raises(IfonlyError, match="'control' never varied"):
            ask()
    assert model.forecast(history, do=0.1).supported.all(1).tolist() == [True, True, False]
    assert (model.forecast(history).control_samples[2] == 0.3).all()


def test_steps_far_outside_the_history_are_flagged(model, few):
    forecast = model.forecast(few, do=[0, 0.2, 5, 0, -1, 1e9, 0])
    assert not forecast.supported[:, [2, 4, 5]].any()
    assert forecast.supported[:, :2].all()
    assert np.isfinite(forecast.samples).all()
    assert "does not support" in str(forecast)


def test_the_control_head_flags_a_usual_value_on_a_day_that_never_had_it(table, rng):
    days = pd.date_range("2024-01-01", periods=140)
    control = rng.integers(0, 2, (12, 140)) * (days.day_of_week < 5)
    history = table(rng.poisson(20 + 10 * control), control, days)
    model = ifonly.CausalDeepAR(horizon=7, paths=50).fit(history)
    for weekend in ([1, 0], [0, 1]):
        supported = model.forecast(history, do=[1] * 5 + weekend).supported
        assert supported[:, :5].all() and (supported[:, 5:] != weekend).all()


def test_placebos_pass_a_real_effect_and_fail_a_void_one(model, shops, quick):
    real = model.check(shops.history)
    assert real.passed.all() and real.hidden_cause[0] > 0.25
    history = Shops(count=20, days=150, lift=0, variety=0, reaction=3).history
    void = quick(history, max_epochs=4).check(history)
    assert not void.passed.any() and void.hidden_cause[0] < 0.05
    assert "may be chance" in str(void)


def test_the_stated_hidden_cause_is_the_one_that_made_the_effect(table, quick, rng):
    hidden, shape = np.sqrt(0.4) * rng.normal(size=(10, 300)), (10, 300)
    history = table(*(hidden + np.sqrt(0.6) * rng.normal(size=shape) for _ in range(2)))
    assert quick(history).check(history).hidden_cause[0] == pytest.approx(0.4 / 1.15, abs=0.06)


def test_the_dose_response_curve_bends_as_the_truth_does(model, shops):
    curve = model.dose_response(shops.history, levels=[0, 0.1, 0.2, 0.35])
    truth = [shops.outcome(np.full(7, level), 50).sum(2).mean() for level in curve.levels[0]]
    assert curve.gains.mean((0, 1)) == pytest.approx(np.array(truth) - truth[0], rel=0.2)
