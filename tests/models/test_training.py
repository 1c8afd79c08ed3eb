import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import ifonly
from ifonly import IfonlyError, Windows
from ifonly.data.simulated_machines import pump_fleet, vibration_records
from ifonly.models import forest, lstm
from ifonly.models.lives import steps_to_last_row
from ifonly.models.model import Model
from ifonly.progress import silent


def cut(table, **options):
    return Windows.from_table(table, **{"length": 20, "stride": 3} | options)


def days_left(table):
    return table.groupby("pump")["day"].transform("max") - table["day"]


@pytest.fixture(scope="module")
def table():
    return pump_fleet(12)


@pytest.fixture(scope="module")
def windows(table):
    return cut(table)


@pytest.fixture(scope="module")
def model(windows):
    return ifonly.train(windows, fails_within=30)


def test_scores_are_those_of_the_held_out_units(table, windows, model):
    held = windows[np.isin(windows.unit_ids, model.card.held_out)]
    failing = days_left(table).to_numpy()[held.rows] <= 30
    right = (model.predict(held.values) == "failing") == failing
    accuracy, balanced = model.card.scores.values()
    assert (len(model.card.held_out), model.card.test_windows) == (3, len(held))
    assert accuracy.model == pytest.approx(right.mean()) and accuracy.model > 0.92
    assert accuracy.baseline == pytest.approx(1 - failing.mean())
    assert balanced.model == pytest.approx((right[failing].mean() + right[~failing].mean()) / 2)
    assert (balanced.baseline, model.card.healthy) == (0.5, "healthy")


def test_held_out_units_leave_no_trace_in_the_model(table, windows, model):
    changed = table.copy()
    changed.loc[table["pump"].isin(model.card.held_out), "vibration"] *= 100
    other = ifonly.train(cut(changed), fails_within=30)
    assert (other.predict_proba(windows) == model.predict_proba(windows)).all()


@pytest.mark.parametrize("as_array", [False, True])
def test_overlapping_windows_cannot_make_noise_look_learnable(as_array):
    rng = np.random.default_rng(0)
    noise = pd.DataFrame({"x": rng.normal(size=2400), "state": rng.integers(2, size=60).repeat(40)})
    windows = cut(noise, stride=2, label="state")
    if as_array:
        windows = Windows.from_array(windows.values[:, 0], labels=windows.labels)
    assert ifonly.train(windows).card.scores["balanced_accuracy"].model < 0.65


def test_the_report_says_when_a_model_is_no_use(table, model):
    blind = ifonly.train(
        cut(table, channels=["inlet temperature"]), fails_within=30, running="none"
    )
    assert "do not rely" in str(blind) and "do not rely" not in str(model)


def test_columns_that_give_the_answer_away_are_never_read(table, windows, model):
    left = days_left(table)
    leaky = cut(table.assign(rul=left.clip(upper=100), alarm=left <= 30, hours=24.0 * table["day"]))
    other = ifonly.train(leaky, fails_within=30)
    assert set(other.card.ignored) == {"rul", "alarm", "hours"}
    assert (other.predict_proba(leaky.values) == model.predict_proba(windows)).all()
    assert (other.trimmed().predict_proba(windows.values) == model.predict_proba(windows)).all()


def test_time_to_failure_counts_steps_through_gaps_and_dates(table):
    dated = table.assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(6 * table["day"], "h"))
    dated.loc[days_left(table).isin([8, 70]), "flow"] = np.nan
    windows = cut(dated)
    assert (steps_to_last_row(windows) == days_left(table).to_numpy()[windows.rows]).all()


def test_remaining_life_is_a_capped_regressor(windows):
    model = ifonly.train(windows, remaining_life=True, life_cap=80)
    error = model.card.scores["root_mean_squared_error"]
    assert error.model < error.baseline / 3
    assert model.predict(windows).max() == pytest.approx(80, abs=0.5)
    assert model.predict(windows.pick(1))[0] < 8
    assert not hasattr(model, "predict_proba") and not hasattr(model, "classes_")
    asked = Model(model)
    asked(windows[:50])
    assert asked.kind == "number"


def test_a_label_column_of_quantities_is_learnt_as_a_number(table):
    model = ifonly.train(cut(table.assign(life=days_left(table) / 7), label="life", stride=6))
    error = model.card.scores["mean_absolute_error"]
    assert error.model < error.baseline / 1.5


def test_settings_let_it_see_wear_through_regimes():
    windows = cut(pump_fleet(12, regimes=4).drop(columns=["vibration", "bearing temperature"]))
    blind, aware = (ifonly.train(windows, fails_within=30, settings=s) for s in ([], ["speed"]))
    assert aware.card.regimes == 4
    assert aware.card.recall[1] > 0.75 > blind.card.recall[1]


@pytest.mark.parametrize("names", [("ok", "worn"), (-1, 1), (False, True), (0.5, 1.5)])
def test_the_users_own_labels_come_back(names):
    records = cut(vibration_records(40, length=64), length=64, label="condition")
    labels = np.where(records.labels == "healthy", *names)
    model = ifonly.train(Windows.from_array(records.values[:, 0], labels=labels))
    assert model.classes_.tolist() == list(names) and model.classes_.dtype == labels.dtype
    assert (model.predict(records.values[:, :1]) == labels).all()
    assert model.card.healthy == ("ok" if "ok" in names else None)


def test_corrections_change_the_model_and_not_the_split(windows, model):
    pump = min(set(windows.unit_ids) - set(model.card.held_out))
    last = np.flatnonzero(windows.unit_ids == pump)[-3:]
    other = ifonly.train(windows, fails_within=30, relabel=dict.fromkeys(last, "healthy"))
    assert set(model.predict(windows[last])) == {"failing"}
    assert set(other.predict(windows[last])) == {"healthy"}
    assert other.card.held_out == model.card.held_out


def test_extra_windows_are_learnt_unless_their_unit_is_held_out(windows, model):
    worn = windows.pick(model.card.held_out[0])[[0] * 20]
    extra = replace(worn, labels=np.full(20, "healthy"))
    with pytest.raises(IfonlyError, match="held-out units"):
        ifonly.train(windows, fails_within=30, extra=extra)
    other = ifonly.train(windows, fails_within=30, extra=replace(extra, unit_ids=None))
    assert (model.predict(worn)[0], other.predict(worn)[0]) == ("failing", "healthy")
    assert other.card.held_out == model.card.held_out


def test_it_pickles_and_finds_channels_by_name(table, windows, model):
    copy = pickle.loads(pickle.dumps(model))
    shuffled = cut(table[table.columns[::-1]])
    assert (copy.predict_proba(shuffled) == model.predict_proba(windows.values)).all()


def test_other_kinds_of_window_are_refused(table, windows, model):
    for wrong, message in [
        (windows.values.swapaxes(1, 2), r"\(n, 6, 20\)"),
        (windows.values * np.nan, "NaN"),
        (cut(table.drop(columns="flow")), "'flow'"),
        (cut(table, physical_units={"pressure": "psi"}), "learnt it in bar"),
        (cut(table.assign(day=table["day"] * 7)), "7 apart"),
    ]:
        with pytest.raises(IfonlyError, match=message):
            model.predict(wrong)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "give --normal"),
        ({"fails_within": 500}, "leaves one class"),
        ({"fails_within": -1}, "from 0 up"),
        ({"fails_within": 30, "remaining_life": True}, "Give one"),
        ({"fails_within": 30, "life_cap": 50}, "goes with"),
        ({"fails_within": 30, "kind": "forrest"}, "Did you mean 'forest'"),
        ({"fails_within": 30, "healthy": "fine"}, "'healthy', 'failing'"),
        ({"fails_within": 30, "relabel": {10**6: "healthy"}}, "positions below"),
        ({"remaining_life": True, "healthy": "ok"}, "learns a number"),
    ],
)
def test_refusals(windows, options, message):
    with pytest.raises(IfonlyError, match=message):
        ifonly.train(windows, **options)


def test_time_to_failure_needs_units_and_a_sensor(table):
    with pytest.raises(IfonlyError, match="--unit"):
        ifonly.train(cut(table[table["pump"] == 1]), fails_within=30)
    with pytest.raises(IfonlyError, match="No sensor"):
        ifonly.train(cut(table.assign(flow=1.0), channels=["flow"]), fails_within=30)


def test_the_forests_arrays_answer_as_scikit_learn_does(monkeypatch):
    from sklearn.ensemble import ExtraTreesClassifier

    fitted, fit = [], ExtraTreesClassifier.fit
    monkeypatch.setattr(ExtraTreesClassifier, "fit", lambda *a, **k: fitted.append(fit(*a, **k)))
    rng = np.random.default_rng(0)
    seen, unseen = rng.normal(size=(2, 150, 2, 12)).astype(np.float32)
    ours = forest.Forest.fit(seen, rng.integers(3, size=150), 3, 0, silent)
    theirs = fitted[-1].predict_proba(forest.forest_features(unseen))
    np.testing.assert_allclose(ours(unseen), theirs, atol=1e-6)


def test_the_lstm_learns_wear_and_leaves_torchs_generator_alone(windows):
    torch = pytest.importorskip("torch")
    before = torch.get_rng_state()
    model = ifonly.train(windows, kind="lstm", remaining_life=True, life_cap=80)
    error = model.card.scores["root_mean_squared_error"]
    assert error.model < error.baseline / 3
    assert torch.equal(before, torch.get_rng_state())


def test_the_lstms_arrays_answer_as_torch_does():
    torch = pytest.importorskip("torch")
    rng = np.random.default_rng(0)
    shapes = (4, 3), (16, 9), (3, 9), (5, 2, 12)
    embedding, gates, head, inputs = (rng.normal(size=s).astype(np.float32) for s in shapes)
    cell = torch.nn.LSTM(4, 4, batch_first=True)
    weights = gates[:, :4], gates[:, 4:8], gates[:, 8], 0 * gates[:, 8]
    cell.load_state_dict(dict(zip(cell.state_dict(), map(torch.tensor, weights), strict=True)))
    embedded = inputs.swapaxes(1, 2) @ embedding[:, :-1].T + embedding[:, -1]
    states = cell(torch.tensor(embedded).relu())[0].detach().numpy()
    logits = np.c_[states[:, -1], states.max(axis=1), np.ones(5)] @ head.T
    ours = lstm.Lstm(embedding, gates, head)(inputs)
    np.testing.assert_allclose(ours, torch.tensor(logits).softmax(1), atol=1e-5)
