from itertools import product

import numpy as np
import pytest

import ifonly
from ifonly import IfonlyError


def usual_total(model, history):
    return model.forecast(history, do=0).samples.sum(2).mean()


def test_a_plan_reaches_its_goal_in_the_true_world(model, shops, few):
    usual = model.forecast(few, do=0).totals().set_index("unique_id")["mean"]
    plan = model.plan(few, goal=1.02 * usual, levels=[0, 0.15, 0.3])
    assert plan.reached.all() and (plan.probability < 0.88).all()
    assert set(plan.values.ravel()) <= {0, 0.15, 0.3}
    assert plan.cost == pytest.approx(plan.values.sum(1))
    truth = [shops.outcome(values)[k].sum(1) for k, values in enumerate(plan.values)]
    assert np.mean(truth >= 1.02 * usual.to_numpy()[:, None]) == pytest.approx(0.8, abs=0.15)
    again = model.forecast(few, do=plan.to_frame())
    assert np.array_equal(again.control_samples[:, 0], plan.values)


def test_no_cheaper_plan_would_do(table, quick, rng):
    control, week = rng.integers(0, 3, (1, 300)), np.resize([0, 0.6, 0.3], 300)
    history = table(np.exp(3 + week + 0.3 * control + rng.normal(0, 0.03, (1, 300))), control)
    model = quick(history, horizon=3, season=3, paths=400)
    totals = {
        plan: np.quantile(model.forecast(history, do=plan).samples.sum(2), 0.2)
        for plan in product(range(3), repeat=3)
    }
    for goal in (90, 105, 120, 145):
        least = min(sum(plan) for plan, total in totals.items() if total >= goal)
        assert model.plan(history, goal).cost == [least]


def test_a_goal_that_is_met_anyway_costs_nothing(model, one):
    plan = model.plan(one, goal=1)
    assert plan.reached.all() and not plan.values.any()


def test_a_goal_out_of_reach_is_said_to_be(model, one):
    goal = 1.05 * usual_total(model, one)
    free, poor = model.plan(one, goal, levels=[0, 0.4]), model.plan(one, goal, budget=0.25)
    narrow = model.plan(one, goal, bounds=(0.01, 0.03), rest=0.01)
    assert free.reached.all() and not poor.reached.any() and not narrow.reached.any()
    assert 0.2 < poor.cost[0] <= 0.25
    assert narrow.values.min() >= 0.01 and narrow.values.max() <= 0.03
    assert "out of reach" in str(poor)
    assert model.plan(one, goal, levels=[0, 0.4], probability=0.3).cost < free.cost


def test_a_band_is_held_at_every_step(table, quick, rng):
    control = rng.uniform(0, 10, (1, 200))
    history = table(2 * control - 5 + rng.normal(0, 0.3, control.shape), control)
    model, low = quick(history), np.array([0, 8, -8, 4])
    plan = model.plan(history, goal=(low, low + 5), levels=range(11))
    assert plan.reached.all()
    assert plan.values.tolist() == [[3, 7, 0, 5]]
    assert model.plan(history, goal=ifonly.Band(low=4), levels=range(11)).values.tolist() == [
        [5] * 4
    ]


def test_a_price_is_cut_from_its_regular_level(table, quick, rng):
    price = rng.choice([2.0, 2.5, 3.0, 3.5], (1, 200), p=[0.15, 0.15, 0.65, 0.05])
    history = table(np.exp(6 - price + rng.normal(0, 0.02, price.shape)), price)
    plan = quick(history).plan(history, goal=110)
    assert sorted(plan.values[0]) == [2, 3, 3, 3] and plan.cost == [1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"goal": (5, 1)}, "A goal is"),
        ({"goal": np.nan}, "A goal is"),
        ({"goal": {"shop 02": 5}}, "'shop 01' has no goal"),
        ({"probability": 80}, "between 0 and 1"),
        ({"bounds": (1, 0)}, "in order"),
        ({"levels": [0.5], "bounds": (0, 0.3)}, "within the bounds"),
        ({"levels": [0.1, 0.2], "budget": 0.3}, "over the budget"),
        ({"do": 0.1}, "must not set it"),
    ],
)
def test_bad_requests_are_refused(model, one, options, message):
    with pytest.raises(IfonlyError, match=message):
        model.plan(one, **{"goal": 100} | options)


def test_replaying_the_real_controls_gives_the_real_outcome(model, few):
    replay = model.replay(few, do=few[few.ds >= "2024-06-01"])
    real = few.y.to_numpy().reshape(3, 1, -1)[..., -48:]
    assert (replay.do.samples == real).all()
    assert not replay.samples.any() and replay.supported.all()


@pytest.mark.parametrize("link", [np.exp, lambda x: x - 3, lambda x: np.exp(x).round()])
def test_a_replay_keeps_the_luck_that_occurred(table, quick, rng, link):
    control, luck = rng.integers(0, 2, (6, 150)), rng.normal(3, 0.5, (6, 150))
    history = table(link(luck + 0.7 * control), control).drop(148)
    replay = quick(history).replay(history, do=0, steps=30)
    found, truth = replay.do.samples.mean(1), link(luck)[:, -30:]
    assert np.isnan(found).sum() == 1 and np.isnan(found[0, -2])
    assert np.nanmean(np.abs(found - truth)) < 0.12 * truth.std()
    assert "would have lowered" in str(replay)
