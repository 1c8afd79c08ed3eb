"""What every method promises."""

import pickle

import numpy as np
import pytest
from methods.worlds import (
    ALARM,
    ALARMS,
    BUMP,
    REFERENCE,
    alarm,
    explainer,
    heat,
    options,
    prepared,
    signals,
)

from ifonly import Band, Constraints
from ifonly.counterfactuals.methods import METHODS

pytestmark = pytest.mark.parametrize("name", METHODS)
BUDGET = 300


def test_every_member_of_the_front_is_valid_and_the_input_is_untouched(name):
    x = ALARM.copy()
    result = prepared(name).explain(x, 0, budget=BUDGET)
    assert result.found and result.method == name
    front = np.stack([member.counterfactual for member in result.front])
    assert (alarm(front)[:, 0] > 0.5).all()
    assert all(member.scores.plausible for member in result.front)
    assert (result.counterfactual != x)[0, BUMP].any()
    assert np.array_equal(x, ALARM) and np.array_equal(REFERENCE, signals(160, 0))


def test_an_answer_is_valid_after_the_cast_to_whole_numbers_on_a_large_offset(name):
    def model(windows):
        return alarm((windows - 30_000.0) / 20)

    reference, x = (np.rint(20 * part + 30_000).astype(np.int16) for part in (REFERENCE, ALARM))
    edited = explainer(model, reference, method=options(name)).explain(x, 0, budget=BUDGET)
    assert edited.counterfactual.dtype == np.int16
    assert model(edited.counterfactual[None])[0, 0] > 0.5
    assert np.abs(edited.counterfactual - x).max() < 60


def test_constraints_hold_exactly(name):
    limits = Constraints(
        frozen=["flow"],
        editable=[(12, 36)],
        bounds={"heat": (-0.4, None)},
        direction={"heat": "down"},
        max_step={"heat": 0.6},
    )
    result = prepared(name).replace(constraints=limits).explain(ALARM, 0, budget=BUDGET)
    assert result.found
    for member in result.front:
        edited = member.counterfactual
        moved = edited != ALARM
        assert not (moved[2].any() or moved[:, :12].any() or moved[:, 36:].any())
        assert (edited[0] <= ALARM[0]).all() and (edited[0, moved[0]] >= -0.4).all()
        assert (np.abs(np.diff(edited[0]))[moved[0, 1:] | moved[0, :-1]] <= 0.6).all()


def test_the_budget_is_kept_however_small(name):
    asked = prepared(name)
    for budget in (1, 5, 12, 40, 150):
        before = asked.model.rows
        result = asked.explain(ALARM, 0, budget=budget)
        assert result.rows == asked.model.rows - before <= budget


def test_the_seed_alone_settles_the_answer(name):
    first = prepared(name).explain(ALARM, 0, budget=150)
    again = pickle.loads(pickle.dumps(explainer(method=options(name))))
    again.explain(ALARMS[1], 0, budget=60)
    assert again.explain(ALARM, 0, budget=150).to_json() == first.to_json()


@pytest.mark.parametrize(
    ("limits", "reason"),
    [({"frozen": ["heat"]}, "None of the"), ({"predicate": lambda x: False}, "constraints")],
)
def test_not_found_gives_its_reason(name, limits, reason):
    result = prepared(name).replace(constraints=Constraints(**limits)).explain(ALARM, 0, budget=80)
    assert not result.found and result.counterfactual is None and reason in result.reason


def test_a_confidence_is_met(name):
    result = prepared(name).explain(ALARM, 0, budget=4 * BUDGET, confidence=0.95)
    assert alarm(result.counterfactual[None])[0, 0] >= 0.95


def bare_labels(windows):
    return np.where(heat(windows) > 0.5, "fault", "ok")


def test_bare_labels_are_enough(name):
    result = prepared(name, bare_labels).explain(ALARM, "ok", budget=BUDGET)
    assert bare_labels(result.counterfactual[None]) == "ok"


def forecast(windows):
    return 100 - 20 * heat(windows)[:, None] * [1, 2, 3]


@pytest.mark.parametrize(
    ("model", "band"),
    [(heat, Band(0.1, 0.3)), (forecast, Band(low=[92, 84, None], high=[None, 102, 100]))],
)
def test_every_output_lands_inside_a_band(name, model, band):
    result = prepared(name, model).explain(ALARM, band, budget=BUDGET)
    assert result.found and "instead of" in result.sentence
    outputs, (low, high) = model(np.stack([m.counterfactual for m in result.front])), band.ends()
    assert ((low <= outputs) & (outputs <= high)).all()


def test_a_window_of_two_steps_and_one_free_channel(name):
    def model(windows):
        return (windows[:, 0].mean(1) > 0.7).astype(int)

    short = REFERENCE[..., 23:25].copy()
    short[:, 1:] = 5
    x = short[short[:, 0, 0].argmax()]
    result = explainer(model, short, method=options(name)).explain(x, 0, budget=2 * BUDGET)
    assert model(result.counterfactual[None]) == 0
    assert (result.counterfactual[1:] == 5).all()
