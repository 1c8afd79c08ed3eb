from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ifonly
from ifonly.data.simulated_machines import pump_fleet
from ifonly.models import sampling
from ifonly.models.model import Model

SPELLS = [(9_000, 9_100), (31_000, 31_080)]


def hot(values):
    return np.where(values[:, 0].mean(1) > 2, "hot", "ok")


@pytest.fixture(scope="module")
def table():
    values = np.random.default_rng(0).normal(size=(40_000, 3))
    state = np.full(len(values), "ok", object)
    for start, stop in SPELLS:
        values[start:stop, 0] += 4
        state[start + 10 : stop + 10] = "hot"
    times = pd.date_range("2024-01-01", periods=len(values), freq="min")
    return pd.DataFrame(values, columns=["temp", "flow", "load"]).assign(time=times, state=state)


@pytest.fixture
def huge(table, monkeypatch):
    monkeypatch.setattr(sampling, "WHOLE_SAMPLES", 2**18)
    return ifonly.Windows.from_table(table, length=20, label="state")


def test_a_trained_model_keeps_its_axis_order_whatever_that_of_the_arrays():
    trained = ifonly.load_model(Path(__file__).parents[1] / "samples" / "model-forest-1.ifonly")
    windows = ifonly.Windows.from_table(pump_fleet(1, regimes=2), length=12)
    model = Model(trained, layout="channels_last")
    answers = model(model.reference(windows.values.swapaxes(1, 2)))
    assert answers.probabilities == pytest.approx(trained.predict_proba(windows))


def test_a_small_reference_is_surveyed_whole(table):
    windows = ifonly.Windows.from_table(table[8_000:10_000], length=20)
    model = Model(hot)
    survey = model.survey(windows)
    assert len(survey.windows) == len(windows)
    assert list(np.array(model.classes)[survey.answers.verdicts]) == list(hot(windows.values))
    assert (model.kind, model.healthy, model.name) == ("classes", "ok", "hot")


def test_a_survey_of_a_huge_reference_keeps_the_rare_verdict(huge):
    model = Model(hot)
    survey = model.survey(huge)
    said = np.array(model.classes)[survey.answers.verdicts]
    assert list(said) == list(hot(huge[survey.positions].values))
    np.testing.assert_array_equal(survey.windows.ends, huge.ends[survey.positions])
    assert (said == "hot").sum() > 0.8 * sum(stop - start for start, stop in SPELLS)
    assert model.rows < len(huge) / 10
    assert len(Model(hot).survey(survey.windows).windows) == len(survey.windows)


def test_a_survey_of_numbers_keeps_their_extremes(huge):
    model = Model(lambda values: values[:, 0].mean(1), output="values")
    assert (model.survey(huge).answers.values > 2).sum() > 50
    assert model.kind == "number"


def test_a_model_of_a_model_keeps_its_options_and_shares_no_state(table):
    values = table[["temp"]].to_numpy().reshape(-1, 1, 20)
    first = Model(hot, name="rule")
    first(values[:10])
    second = Model.of(first, healthy="HOT")
    second(values)
    assert (first.classes, first.healthy, first.calls) == (["ok"], "ok", 2)
    assert (second.name, second.healthy) == ("rule", "hot")


def test_a_trained_model_reads_a_file_as_it_learnt(table, tmp_path):
    table = table[8_000:10_000].rename(columns={"time": "when"})
    windows = ifonly.Windows.from_table(table, length=12, label="state")
    ifonly.train(windows, settings=["load"]).save(tmp_path / "pump.ifonly")
    table[["load", "when", "flow", "temp"]].assign(new=1.5).to_csv(tmp_path / "a.csv", index=False)
    model = Model.load(tmp_path / "pump.ifonly")
    read = model.read(tmp_path / "a.csv")
    np.testing.assert_allclose(read.values, windows.values)
    assert (read.settings, model.name, model.healthy) == (("load",), "pump.ifonly", "ok")
    backwards = windows.with_channels(windows.channels[::-1])
    assert (model(backwards).probabilities == model.wrapped.predict_proba(windows)).all()
    assert Model.of(model, classes=["bad", "fine"]).healthy == "fine"
    with pytest.raises(ifonly.IfonlyError, match="120 apart"):
        model.cut(table[::2])


def test_training_on_very_many_windows_keeps_the_rare_class_and_corrections(huge, monkeypatch):
    monkeypatch.setattr("ifonly.models.supervised._LEARNT_SAMPLES", 2**16)
    model = ifonly.train(huge, relabel={123: "hot"})
    assert model.card.training_windows < len(huge) / 20 < model.card.test_windows / 4
    assert min(model.card.recall) > 0.85
    assert model.predict(huge[123])[0] == "hot"


def test_train_takes_the_settings_that_the_windows_bring(table):
    windows = ifonly.Windows.from_table(table[8_800:9_300], length=12, label="state")
    windows = windows.replace(settings=("load",))
    assert ifonly.train(windows).card.settings == ("load",)
    assert ifonly.train(windows, settings=[]).card.settings == ()
