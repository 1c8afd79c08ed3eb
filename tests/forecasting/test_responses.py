"""Responses that are slow, late, tiring, seasonal, shared or absent."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import ifonly
from ifonly.data.simulated_sales import Chain


def lifts(effect):
    """In log sales, by step."""
    return np.log(effect.do.samples.sum((0, 1)) / effect.versus.samples.sum((0, 1)))


@pytest.mark.parametrize(("dead", "feedback"), [(0, 0), (7, 1)])
def test_time_constants_and_dead_time_are_learnt(table, quick, rng, dead, feedback):
    keep, (y, power) = np.exp(-1 / np.array([12, 25])), np.full((2, 2, 640), 30.0)
    settings, weather = rng.uniform(20, 40, (2, 80)).repeat(8, 1), rng.normal(0, 6, 64).repeat(10)
    for t in range(8, 640):
        power[:, t] = settings[:, t] + feedback * (30 - y[:, t - 1]) * (t < 600)
        level = weather[t] + power[:, t - dead]
        y[:, t] = keep * y[:, t - 1] + (1 - keep) * level + rng.normal(0, 0.03, 2)
    whole = table(y, power, weather=weather)
    history, future = whole[whole.ds < 600], whole[whole.ds >= 600]
    model = quick(history, horizon=40, covariates=["weather"])
    truth = 5 * (1 - keep[:, None] ** (np.arange(1, 41) - dead).clip(0))
    effect = model.effect(history, 35, 30, future=future)
    assert effect.samples.mean(1) == pytest.approx(truth, abs=0.25)
    assert model.forecast(history, future).samples.mean(1) == pytest.approx(y[:, 600:], abs=0.5)
    assert 50 < model.simulator_.reach < 150


@pytest.mark.parametrize("signs", [None, {"control": 1}])
def test_a_late_lift_comes_when_it_does(quick, signs):
    history = Chain(lambda d: lfilter([0] * 9 + [2], 1, d), stores=5).history
    effect = quick(history, horizon=12, signs=signs).effect(history, [0.2] + [0] * 11, 0)
    assert lifts(effect) == pytest.approx(0.4 * (np.arange(12) == 9), abs=0.04)


def test_a_payback_may_last_longer_than_it_was_found_to(quick):
    history = Chain(lambda d: lfilter([2, -0.8], 1, d), stores=5).history
    effect = quick(history, horizon=8).effect(history, [0.2] + [0] * 7, 0)
    assert lifts(effect) == pytest.approx([0.4, -0.16] + [0] * 6, abs=0.04)
    later = np.log(
        effect.do.samples[..., 3:].sum((0, 2)) / effect.versus.samples[..., 3:].sum((0, 2))
    )
    low, high = np.quantile(later, [0.1, 0.9])
    assert -0.01 < low < -0.0002 and 0.0002 < high < 0.01


def test_a_campaign_tires_and_remembers_how_long_it_has_run(quick):
    def tiring(discounts):
        on = pd.DataFrame(discounts.reshape(-1, discounts.shape[-1]).T > 0)
        run = on.cumsum() - on.cumsum().where(~on).ffill() - 1
        return 2 * discounts * 0.5 ** run.to_numpy().T.reshape(discounts.shape)

    history = Chain(tiring, stores=6).history
    model, last = quick(history), history.ds > history.ds.max() - pd.Timedelta(weeks=2)
    for dose, run in [(0, 0), (0.2, 2)]:
        past = history.assign(control=history.control.mask(last, dose))
        past.loc[past.ds == past.ds[last].min() - pd.Timedelta(weeks=1), "control"] = 0
        truth = 0.4 * 0.5 ** (run + np.arange(4))
        assert lifts(model.effect(past, 0.2, 0)) == pytest.approx(truth, abs=0.04)


def test_a_lift_that_has_a_season_survives_saving(quick, tmp_path):
    history = Chain(lambda d: 2 * d * np.cos(np.pi * np.arange(d.shape[-1]) / 52.18) ** 4).history
    quick(history, horizon=1).save(tmp_path / "model")
    model = ifonly.CausalDeepAR.load(tmp_path / "model")
    winter, summer = (
        model.effect(history[history.ds < end], 0.2, 0) for end in ("2024", "2024-07")
    )
    assert np.r_[lifts(winter), lifts(summer)] == pytest.approx([0.4, 0], abs=0.05)


def test_a_response_that_changed_is_taken_as_it_is_now(quick):
    history = Chain(lambda d: d * np.where(np.arange(d.shape[-1]) < 100, 2, 0.5), stores=6).history
    assert lifts(quick(history, horizon=1).effect(history, 0.2, 0)) == pytest.approx(0.1, abs=0.04)


def test_a_response_that_fails_in_held_out_stretches_is_declined(quick):
    moods = np.repeat([3, -1, -1.5, 3.5, 3, -1, 3, -1.5, -1, -1, 3, 3.5, -1], 12)
    history = Chain(lambda d: d * moods, stores=5).history
    model = quick(history)
    effect = model.effect(history, 0.2, 0)
    assert "does not hold" in str(effect) and not effect.do.supported.any()
    assert effect.versus.supported.all()


def test_one_campaign_in_every_store_is_one_witness(quick):
    """Forty stores share every week's luck, so they know no more of it than one does."""
    doubts = []
    for stores in (1, 40):
        chain = Chain(np.zeros_like, stores, 1, weeks=80, shared=0.25)
        history = chain.history.assign(control=np.tile(np.arange(80) // 4 == 12, stores) * 0.2)
        effect = quick(history, horizon=1, max_epochs=0).effect(history, 0.2, 0)
        doubts.append(np.log(effect.do.samples.sum(0) / effect.versus.samples.sum(0)).std())
    assert doubts[1] > 0.6 * doubts[0] > 0.05


def test_sums_by_product_and_for_the_chain_spread_as_the_truth_does(quick):
    chain = Chain(lambda d: 1.5 * d, stores=12, shared=0.12)
    found = quick(chain.history, paths=300).forecast(chain.history, 0).samples
    ours, true = (
        paths.reshape(12, 3, 300, 4) for paths in (found, chain.outcome(np.zeros(4), 300))
    )
    for axes in [(0, 3), (0, 1, 3)]:
        # The truth knows each series' state, and the model does not. Apart, the ratio is under 0.5.
        assert 0.85 < ours.sum(axes).std(-1).mean() / true.sum(axes).std(-1).mean() < 1.4


def test_a_discount_takes_sales_from_the_rest_of_its_group(quick):
    chain = Chain(lambda d: 2 * d - 0.5 * (d.sum(1, keepdims=True) - d), stores=8)
    history, plan = chain.history, np.eye(24, 1) * 0.2
    model = quick(history, horizon=1, group="store")
    for effect in (
        model.effect(history, {"control": plan}, 0),
        model.effect(history[history.unique_id < 2], {"control": plan[:2]}, 0),
    ):
        moved = np.log(effect.do.samples.sum((1, 2)) / effect.versus.samples.sum((1, 2)))
        assert moved[:2] == pytest.approx([0.4, -0.1], abs=0.03) and not moved[3:].any()


def test_expected_values_agree_with_the_paths(model, few):
    run = model._start(few, lambda *_: None)
    (_, rollout), plan = next(run.rollouts(np.zeros((3, 7, 0)))), np.full((3, 1, 7, 1), 0.3)
    sampled = rollout.samples(plan).mean((1, 2))
    assert rollout.means(plan).mean((1, 2)) == pytest.approx(sampled, rel=0.02)
    assert rollout.expectations(plan).mean((1, 2)) == pytest.approx(sampled, rel=0.02)
