import re
from functools import partial

import numpy as np
import pytest
from scipy.special import expit
from toys import Counted, bump_model, bumpy, graded, levels, noise

import ifonly
from ifonly.counterfactuals.methods import Graft

Explainer = partial(ifonly.Explainer, layout="channels_first")


def edited_steps(result, x):
    return np.flatnonzero((result.counterfactual != x).any(0))


@pytest.mark.parametrize("start", [70, 20])
def test_the_edit_lies_on_the_bump_wherever_that_is(start):
    where = slice(start, start + 10)
    x = bumpy(2, where=where, seed=9)[1]
    result = Explainer(partial(bump_model, where=where), bumpy(where=where)).explain(x, target=0)
    steps = edited_steps(result, x)
    assert bump_model(result.counterfactual[None], where).argmax() == 0
    assert start - 3 <= steps.min() and steps.max() < start + 13


def test_the_edit_is_close_to_the_smallest_possible(explainer, alarm):
    result = explainer.explain(alarm, target="ok", aim="smallest")
    # The bump's sum must fall to 8, and the shortest way is to lower each edited sample alike.
    edited = len(edited_steps(result, alarm))
    shortest = (alarm[0, 70:80].sum() - 8) / edited**0.5
    assert edited <= 10
    assert shortest < np.linalg.norm(result.counterfactual - alarm) < 1.2 * shortest


@pytest.mark.parametrize(
    "model",
    [
        lambda values: np.tile([1.0, 0.0], (len(values), 1)),
        lambda values: np.zeros(len(values), int),
        bump_model,
    ],
    ids=["always 0", "always the label 0", "no member of the target"],
)
def test_an_unreachable_target_is_not_found_with_its_reason(model):
    counted = Counted(model)
    explainer = Explainer(counted, noise(40))
    counted.rows = 0
    result = explainer.explain(noise(1, seed=1)[0], target=1, budget=50)
    assert (result.found, result.counterfactual, result.front, result.edits) == (
        False,
        None,
        (),
        (),
    )
    assert "none of the 40 reference windows" in result.reason
    assert counted.rows <= 50


def test_a_window_already_on_target_gets_no_edit(explainer):
    result = explainer.explain(noise(1, seed=3)[0], target="ok")
    assert (result.status, result.counterfactual) == ("already", None)
    assert "already says ok" in result.reason


@pytest.mark.parametrize("length", [4, 24])
def test_both_axis_orders_give_the_same_explanation(length):
    values = levels(60, channels=4, length=length)
    x = values[values[:, 1].mean(1).argmax()]
    first = Explainer(lambda v: expit(v[:, 1].mean(1)), values).explain(x, target=0, budget=600)
    last = ifonly.Explainer(
        lambda v: expit(v[:, :, 1].mean(1)), values.swapaxes(1, 2), layout="channels_last"
    ).explain(x.T, target=0, budget=600)
    np.testing.assert_array_equal(first.counterfactual, last.counterfactual.T)
    assert first.sentence == last.sentence
    assert first.edits[0].channel == "channel_1"


def test_a_constant_channel_is_never_edited_and_units_do_not_choose_the_edit():
    values = levels(channels=3)
    values[:, 2] = 7.3
    x = np.array([[0.8], [0.6], [7.3]]) + noise(1, 3, 24)[0] * [[0.4], [0.4], [0]]
    results = []
    for offset, factor in [(0, 1), ([[293], [0], [0]], [[1], [1e6], [1]]), (0, [[1e-7], [1], [1]])]:

        def model(raw, offset=offset, factor=factor):
            return expit(((raw - offset) / factor).mean(2) @ [4, 0.5, 0] - 1)

        result = Explainer(model, values * factor + offset).explain(x * factor + offset, target=0)
        assert {edit.channel for edit in result.edits} == {"channel_0"}
        assert all((member.counterfactual[2] == 7.3).all() for member in result.front)
        results.append(result.scores.distance)
    assert max(results) < 1.15 * min(results)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int16, np.uint8])
def test_the_answer_has_the_shape_and_dtype_of_the_window(dtype, alarm):
    reference, x = ((20 * part + 100).astype(dtype) for part in (bumpy(), alarm))
    before = x.copy()

    def model(values):
        return bump_model((values.astype(float) - 100) / 20)

    result = Explainer(model, reference).explain(x, target=0, budget=800)
    assert (result.counterfactual.dtype, result.counterfactual.shape) == (dtype, x.shape)
    assert model(result.counterfactual[None]).argmax() == 0
    assert result.counterfactual[:, :60].tobytes() == x[:, :60].tobytes()
    np.testing.assert_array_equal(x, before)


def test_one_channel_may_come_without_a_channel_axis(alarm):
    explainer = ifonly.Explainer(lambda rows: rows[:, 70:80].mean(1) > 0.8, bumpy()[:, 0])
    assert explainer.explain(alarm[0], budget=400).counterfactual.shape == (100,)
    assert explainer.explain(alarm, budget=400).counterfactual.shape == (1, 100)


@pytest.mark.parametrize("seed", range(3))
def test_an_answer_to_a_hard_threshold_survives_an_export(seed):
    x = bumpy(2, seed=10 + seed)[1]
    result = Explainer(lambda v: v[:, 0].max(1) > 1.5, graded()).explain(x, target=False)
    for member in result.front:
        assert member.counterfactual.round(2).max() <= 1.5
        assert member.counterfactual.astype(np.float16).max() <= 1.5
    assert result.counterfactual.max() > 1.2


def test_edits_keep_the_decimals_that_the_sensor_records(alarm):
    result = Explainer(bump_model, bumpy().round(1)).explain(alarm.round(1), target=0, budget=600)
    np.testing.assert_array_equal(result.counterfactual, result.counterfactual.round(1))


@pytest.mark.parametrize("budget", [1, 5, 12, 40, 300, 3000])
def test_the_budget_is_kept_and_reported(budget, alarm):
    counted = Counted(bump_model)
    explainer = Explainer(counted, bumpy())
    counted.rows = counted.calls = 0
    result = explainer.explain(alarm, target=0, budget=budget)
    assert (result.rows, result.calls) == (counted.rows, counted.calls)
    assert result.rows <= budget and result.calls <= 30
    assert result.found or (budget < 12 and "budget" in result.reason)


def test_confidence_asks_for_a_firmer_edit_and_both_are_shown(explainer, alarm):
    result = explainer.explain(alarm, target="ok", aim="smallest")
    firm = explainer.explain(alarm, target="ok", confidence=0.95)
    assert 0.5 < bump_model(result.counterfactual[None])[0, 0] < 0.65
    assert all(bump_model(member.counterfactual[None])[0, 0] >= 0.95 for member in firm.front)
    assert firm.firm is firm.best and firm.smallest.scores.distance < firm.scores.distance
    assert result.smallest is result.best and result.firm.scores.confidence >= 0.9


def test_a_confidence_out_of_reach_is_not_found(alarm):
    explainer = Explainer(lambda values: 0.2 + 0.6 * bump_model(values), bumpy())
    result = explainer.explain(alarm, target=0, confidence=0.9, budget=600)
    assert not result.found and re.search(r"the firmest reached 0\.(79|8)", result.reason)
    assert result.smallest.scores.valid


def test_no_member_of_the_front_beats_another_on_everything(result):
    points = np.array(
        [(m.scores.changed, m.scores.distance, -m.scores.confidence) for m in result.front]
    )
    assert len(points) >= 3 and result.best in result.front
    assert ((points[:, None] <= points).all(2).sum(0) == 1).all()
    for member in result.front:
        assert bump_model(member.counterfactual[None])[0, 0] == pytest.approx(
            member.scores.confidence
        )


def test_the_seed_alone_decides_the_answer(explainer, alarm, result):
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    explainer.explain(bumpy(2, seed=5)[1], budget=100)
    assert explainer.explain(alarm, target="ok").to_json() == result.to_json()
    assert explainer.replace(random_state=1).explain(alarm, "ok").to_json() != result.to_json()
    assert (
        explainer.replace(method=Graft(donors=1)).explain(alarm, "ok").to_json() != result.to_json()
    )
    np.testing.assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


def test_settings_stay_frozen_and_the_edit_stays_in_its_regime():
    rng = np.random.default_rng(0)
    speed = rng.choice([100.0, 500.0], (200, 1, 20))
    wear = rng.uniform(0, 1, (200, 1, 1))
    values = np.concatenate([speed, speed + wear + rng.normal(0, 0.03, speed.shape)], axis=1)
    x = values[wear.argmax()]
    explainer = Explainer(
        lambda v: expit(20 * ((v[:, 1] - v[:, 0]).mean(1) - 0.5)),
        values,
        channels=["speed", "heat"],
        settings=["speed"],
    )
    edited = explainer.explain(x, target=0).counterfactual
    np.testing.assert_array_equal(edited[0], x[0])
    assert 0.35 < (edited[1] - edited[0]).mean() < 0.5 and np.abs(edited - x).max() < 1.1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "okay"}, "Did you mean 'ok'.*'ok', 'worn'"),
        ({"target": ["ok"]}, "one class or a Band"),
        ({"budget": 0}, "budget"),
        ({"budget": 10.5}, "budget"),
        ({"confidence": 90}, "probability below 1"),
        ({"x": np.zeros((2, 100))}, r"shape \(2, 100\)"),
        ({"x": np.full((1, 100), np.nan)}, "NaN"),
        ({"x": ifonly.Windows.from_array(noise(3), layout="channels_first")}, "one window, not 3"),
    ],
)
def test_a_bad_question_is_refused(explainer, alarm, options, message):
    with pytest.raises(ifonly.IfonlyError, match=message):
        explainer.explain(**{"x": alarm} | options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layout": None}, "needs its layout"),
        ({"layout": "channel_first"}, "Did you mean 'channels_first'"),
        ({"method": "grafts"}, "Did you mean 'graft'"),
        ({"channels": ["a", "b"]}, "1 channels"),
        ({"settings": ["rpm"]}, "Unknown setting: .rpm"),
        ({"random_state": -1}, "seed"),
        ({"reference": noise(1)}, "one window"),
        ({"reference": np.ones((9, 1, 100))}, "No channel of the reference varies"),
        ({"reference": noise(2, 5, 60_000)}, "past the limit"),
    ],
)
def test_a_bad_set_up_is_refused(options, message):
    with pytest.raises(ifonly.IfonlyError, match=message):
        Explainer(**{"model": bump_model, "reference": bumpy()} | options)


def test_a_window_in_other_physical_units_is_refused():
    def windows(unit):
        return ifonly.Windows.from_array(bumpy()[:, 0], physical_units=[unit])

    with pytest.raises(ifonly.IfonlyError, match="is in °F, but in °C in the reference"):
        ifonly.Explainer(bump_model, windows("°C")).explain(windows("°F")[1])


def test_an_edit_stays_within_what_the_sensor_has_recorded():
    values = levels(channels=1).clip(min=0)
    x = values[np.abs(values.mean((1, 2)) - 0.5).argmin()]
    result = Explainer(lambda v: expit(9 * (v.mean((1, 2)) - 0.3)), values).explain(x, target=0)
    assert min(member.counterfactual.min() for member in result.front) >= 0


def test_a_function_of_quantities_is_not_read_as_a_logit():
    explainer = Explainer(lambda v: 2000 + 500 * v.mean((1, 2)), levels())
    with pytest.raises(ifonly.IfonlyError, match="a band"):
        explainer.explain(levels()[0])
