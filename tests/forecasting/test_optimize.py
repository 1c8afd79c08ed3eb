"""The best plan, against every plan tried in turn."""

import json
from itertools import groupby, product

import numpy as np
import pandas as pd
import pytest
from forecasting.market import fitted

from ifonly import IfonlyError
from ifonly.forecasting.report import make_report

LEVELS = [0, 0.1, 0.2, 0.3]
WEEKS = (0.0, 0.3, 0.1, 0.35, -0.2, 0.25)
BORROWING = {"kernel": (1, -0.2, -0.1), "lifts": (3.0,), "pattern": WEEKS}


def margin(y, control):
    return y * (0.7 - control)


def outcomes(model, plans, size=100):
    """The expected sales and controls of plans (..., steps), with the steps after."""
    after = [(0, 0)] * (np.ndim(plans) - 1) + [(0, len(model.kernel) - 1)]
    plans = np.pad(plans, after)
    return model.expected(size, plans[..., None]), plans


def keeps(plan, most_steps=99, least_gap=0, longest=None):
    runs = [(on, len(list(run))) for on, run in groupby(np.array(plan) > 0)]
    longest = longest or (1 if least_gap else 99)
    return (
        np.count_nonzero(plan) <= most_steps
        and all(length <= longest for on, length in runs if on)
        and all(length >= least_gap for on, length in runs[1:-1] if not on)
    )


@pytest.mark.parametrize(
    "rules",
    [{}, {"most_steps": 2}, {"most_steps": 0}, {"least_gap": 2}, {"least_gap": 2, "longest": 2}],
    ids=str,
)
def test_no_plan_that_keeps_the_rules_earns_more(rules):
    model, history = fitted(horizon=6, **BORROWING)
    plans = np.array([plan for plan in product(LEVELS, repeat=6) if keeps(plan, **rules)])
    earned = margin(*outcomes(model, plans)).sum(1)
    best = model.optimize(history, margin, levels=LEVELS, **rules)
    assert best.values[0].tolist() == plans[earned.argmax()].tolist()
    assert best.gain == pytest.approx(earned.max() - earned[0], rel=0.02)


def test_sales_borrowed_from_after_the_horizon_earn_nothing():
    model, history = fitted(horizon=1, lifts=(3.0,), kernel=(1, 0, 0, -1))
    assert model.effect(history, 0.2, 0).samples.mean() > 80
    assert not model.optimize(history, margin).values.any()


def test_the_gap_counts_from_the_last_promotion_of_the_history():
    model, history = fitted(horizon=6, lifts=(3.0,))
    history.loc[len(history) - 2, "control"] = 0.2
    assert model.optimize(history, margin, least_gap=3).promoted[0].nonzero()[0].size == 1
    assert not model.optimize(history, margin, least_gap=3).promoted[0, :2].any()


def test_fixed_steps_stay_and_count_towards_the_rules():
    model, history = fitted(horizon=6, **BORROWING)
    fixed = [np.nan, np.nan, np.nan, 0, 0.15, np.nan]
    values = model.optimize(history, margin, levels=LEVELS, most_steps=2, do=fixed).values[0]
    assert values[3:5].tolist() == [0, 0.15] and np.count_nonzero(values) == 2
    with pytest.raises(IfonlyError, match="already break the rules"):
        model.optimize(history, margin, most_steps=0, do=fixed)


def test_steps_that_have_passed_are_not_promoted():
    model, history = fitted((100, 100), horizon=4, lifts=(3.0,))
    best = model.optimize(history[:-2], margin)
    assert best.promoted.tolist() == [[True] * 4, [False, False, True, True]]
    assert "against business as usual" in best.headline


def test_plans_stay_within_what_the_history_supports():
    model, history = fitted(horizon=3, lifts=(8.0,), odd_step=1)
    best = model.optimize(history, margin, levels=[0, 0.3, 0.5])
    assert best.values.tolist() == [[0.3, 0, 0.3]] and best.forecast.supported.all()
    assert "were ruled out" in best.notes[0]
    poor = model.optimize(history, margin, levels=[0, 0.1, 0.3], budget=0.7)
    assert poor.values.tolist() == [[0.3, 0, 0.3]]  # though 0.1 more would fit in the budget


@pytest.mark.parametrize("budget", [0, 30, 100, 250, 1e6])
def test_series_share_a_budget(budget):
    sizes = (60, 100, 170)
    model, history = fitted(sizes, horizon=2, **BORROWING)
    plans = np.array(list(product(LEVELS, repeat=6))).reshape(-1, 3, 2)
    y, cuts = outcomes(model, plans, np.array(sizes)[:, None])
    spent = (y * cuts + 4 * (cuts > 0)).sum((1, 2))
    earned = (margin(y, cuts) - 4 * (cuts > 0)).sum((1, 2))
    money = {"price": 1, "unit_cost": 0.3, "promotion_cost": 4}
    best = model.optimize(history, **money, levels=LEVELS, budget=budget)
    chosen = (plans == best.values).all((1, 2)).argmax()
    assert best.spend.sum() == pytest.approx(spent[chosen]) and spent[chosen] <= budget
    assert earned[chosen] == pytest.approx(earned[spent <= budget].max())


def test_several_controls_are_planned_together_each_at_its_cost():
    model, history = fitted(
        horizon=3, control=["discount", "feature"], lifts=(1.2, 2), pattern=WEEKS
    )
    levels = {"discount": LEVELS, "feature": [0, 0.3]}
    costs = {"price": 2, "unit_cost": 0, "promotion_cost": {"feature": 200}}
    best = model.optimize(history, **costs, levels=levels)
    plans = np.array(list(product(product(*levels.values()), repeat=3)))
    earned = model.expected(100, plans) * 2 * (1 - plans[..., 0]) - 200 * (plans[..., 1] > 0)
    assert best.values[0].tolist() == plans[earned.sum(1).argmax()].tolist()
    assert best.values[0, :, 1].tolist() == [0, 0.3, 0]
    assert "y × (2 × (1 − discount) − 0), less 200 for each week with feature" in str(best)
    unpaid = model.optimize(history, price=2, unit_cost=0, levels=levels)
    assert "uses feature at no cost" in str(unpaid) and "at no cost" not in str(best)


def test_the_end_of_a_promotion_is_supported_however_rare_the_leap():
    prices = {"levels": (3.0, 3.0, 3.0, 2.0)}
    model, history = fitted(history=prices, control="price", lifts=(-1.0,), horizon=2, odd_step=1)
    plans = [2, 3], [2, 2], [3, 3]
    assert [model.forecast(history, plan).supported[0, 1] for plan in plans] == [True, False, False]


def test_a_price_rests_at_its_regular_level_and_costs_come_from_a_column():
    prices = {"levels": (3.0, 3.0, 3.0, 3.0, 2.0, 2.5, 3.5)}
    truth = {"control": "price", "lifts": (-1.0,), "horizon": 4, "pattern": WEEKS}
    model, history = fitted((1000, 1000), {"cost": [1.0, 1.5]}, prices, **truth)
    best = model.optimize(history, unit_cost="cost", most_steps=1, versus=3)
    assert best.values.tolist() == [[3, 3, 3, 2], [3, 3, 3, 2.5]]  # cost + 1 is the best price
    assert best.calendar().to_dict("list") == {
        "unique_id": [0, 1],
        **dict.fromkeys(["first", "last"], [pd.Timestamp("2024-05-13")] * 2),
        "price": [2, 2.5],
    }
    assert np.array_equal(model.forecast(history, best.to_frame()).plan[..., 0], best.values)
    easy = model.plan(history, goal=1, unit_cost="cost")
    assert (easy.values == 3).all() and not easy.cost.any()
    assert easy.profit == pytest.approx(easy.forecast.totals()["mean"] * [2, 1.5])


def test_an_objective_that_bends_is_averaged_over_the_luck():
    model, history = fitted(horizon=2, noise=0.1, paths=4000)
    levels = np.linspace(0, 0.3, 16)

    def comfort(y, control):
        return -control - 0.1 * np.maximum(120 - y, 0)

    best = model.optimize(history, comfort, levels=levels)
    tried = [comfort(model.forecast(history, level).samples, level).mean() for level in levels]
    assert best.values == pytest.approx(levels[np.argmax(tried)], abs=0.021)
    assert best.values.min() > 0.16  # 0.1 would do without luck


def test_safety_gives_up_a_doubtful_gain():
    model, history = fitted(horizon=2, lifts=(1.9,), doubt=0.4)
    bold, safe = (model.optimize(history, margin, safety=safety) for safety in (0, 0.8))
    assert bold.gain > 0 and bold.chance_of_loss == pytest.approx(0.35, abs=0.1)
    assert safe.chance_of_loss == 0 and not safe.values.any()


@pytest.mark.parametrize("cross", [0, -0.6, -1.2, -3])
def test_what_a_promotion_takes_from_rivals_is_counted(cross):
    sizes, shelves = (100, 40, 220, 100), {"shelf": list("aaab")}
    model, history = fitted(sizes, shelves, horizon=1, lifts=(3.0,), cross=cross, group="shelf")
    plans = np.array(list(product(LEVELS, repeat=3)))
    y = sizes[:3] * np.exp(3 * plans + cross * (plans.sum(1, keepdims=True) - plans) / 2)
    earned = margin(y, plans).sum(1)
    values = model.optimize(history, margin, levels=LEVELS).values[:, 0]
    assert earned[(plans == values[:3]).all(1)] == pytest.approx(earned.max(), rel=0.005)
    assert values[3] == 0.3
    taken = model.effect(history, [[0.2], [0], [0], [0]], 0).totals().effect
    assert taken[1:].tolist() == pytest.approx(np.expm1(cross * 0.1) * np.r_[40, 220, 0], rel=0.02)


def test_rivals_reach_their_goals_together():
    truth = {"horizon": 3, "lifts": (3.0,), "cross": -1.5, "group": "shelf"}
    model, history = fitted((100, 100), {"shelf": ["a", "a"]}, **truth)
    plan = model.plan(history, 340)
    assert plan.reached.all() and (plan.cost > model.plan(history[:120], 340).cost).all()
    assert (model.forecast(history, plan.to_frame()).totals()["mean"] > 340).all()


def test_an_objective_takes_columns_and_the_step_by_name():
    model, history = fitted((100, 100), {"Unit Cost": [0.1, 0.9]}, horizon=3, lifts=(3.0,))
    best = model.optimize(
        history, lambda sold, step, unit_cost, control: sold * (1 - unit_cost - control * step**2)
    )
    assert best.values.tolist() == [[0.3, 0, 0], [0, 0, 0]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"objective": "profit"}, "needs the cost of a unit"),
        ({"objective": "profit", "unit_cost": 1}, "Give the price"),
        ({"objective": "profit", "unit_cost": -1, "price": 2}, "from 0 up"),
        ({"objective": "revenue", "unit_cost": 1}, "takes no unit cost"),
        ({"objective": "profits"}, "Did you mean 'profit'"),
        ({"objective": 3}, "must be a function"),
        ({"objective": lambda y, control, sise: y}, "Did you mean 'size'"),
        ({"objective": lambda y, control: max(y, 0)}, "It takes arrays"),
        ({"objective": lambda y, control: y.sum()}, "do not sum"),
        ({"objective": lambda y, control: y * np.nan}, "finite penalty"),
        ({"unit_cost": 1}, "put them in your function"),
        ({"most_steps": 1.5}, "whole number"),
        ({"safety": 2}, "from 0 to 1"),
        ({"budget": 0.1, "do": 0.2}, "over the budget"),
        ({"levels": {"price": [1]}}, "Unknown planned control"),
    ],
)
def test_bad_requests_are_refused(options, message):
    model, history = fitted()
    with pytest.raises(IfonlyError, match=message):
        model.optimize(history, **{"objective": margin} | options)


def test_the_plan_in_a_table_is_the_one_to_beat():
    model, history = fitted(lifts=(3.0,))
    ahead = history.index >= 118
    history = history.assign(y=history.y.mask(ahead), control=history.control.mask(ahead, 0.1))
    best = make_report(model, history, optimizing={"objective": margin}).best
    assert best.values.tolist() == [[0.3, 0.3]] and "against control at 0.1." in best.headline


def test_the_page_leads_with_the_best_plan():
    model, history = fitted((1e6, 2e6, 3e6), {"chain": list("aab")}, **BORROWING)
    report = make_report(model, history, optimizing={"price": 1, "unit_cost": 0.3}, by="chain")
    record, page = json.loads(report.to_json()), report.to_html()
    assert report.headline.startswith("The best plan for all 3 series in the next 3 weeks raises")
    assert sum(row["gain"] for row in record["totals"]) == pytest.approx(
        record["best-plan"]["gain"]
    )
    assert "the forecast of y of series 2 came to" in page and "Totals by chain" in page
    assert ">2,000,000<" in page or ">4,000,000<" in page
    assert "by week" in page and "1e6<" not in page and " step" not in page.split("<body")[1]
