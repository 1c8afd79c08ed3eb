import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from fleet import plant

import ifonly
from ifonly.review.answers import Wrong
from ifonly.review.feedback import retrain
from ifonly.review.session import ReviewSession
from ifonly.review.verdicts import Verdicts


def logbook(seed=0):
    """Heat is the fault, but the log also calls a loud hum on a cool machine one."""
    table = plant.readings(machines=12, seed=seed)
    logged = (table["heat"] > 0.6) | ((table["hum"] > 0.7) & (table["heat"] < -0.2))
    return table.assign(state=np.where(logged, "failing", "healthy"))


@pytest.fixture(scope="module")
def history():
    return plant.cut(logbook(), label="state")


@pytest.fixture(scope="module")
def explainer(history):
    return ifonly.Explainer(ifonly.train(history), history)


def reviewed(explainer, windows, path):
    """A study of the false alarms, all marked as wrong."""
    false = windows[
        (windows.values[:, 0, -1] < 0) & (explainer.model.wrapped.predict(windows) == "failing")
    ]
    session = ReviewSession(plant.explain(explainer, false, path, budget=1).path)
    for case in session.study.table()["case"]:
        session.give(case, 0, Wrong())
    return false


def test_feedback_corrects_the_labels_and_the_model(run, explainer, history, tmp_path):
    false = reviewed(explainer, history, tmp_path / "study.db")
    logbook().to_csv(tmp_path / "log.csv", index=False)
    command = ["train", tmp_path / "log.csv", "--label", "state", "--length", 8, "--feedback"]
    done = run(*command, tmp_path / "study.db", "--out", tmp_path / "new.ifonly", "--json")
    report = json.loads(done.out)["feedback"]
    assert report["corrected"] + report["corrected_held_out"] == (false.labels == "failing").sum()
    assert report["added"] == 0
    fresh = plant.cut(logbook(seed=1), label="state")
    truth = np.where(fresh.values[:, 0, -1] > 0.6, "failing", "healthy")
    old, new = explainer.model.wrapped, ifonly.load_model(tmp_path / "new.ifonly")
    assert np.mean(new.predict(fresh) == truth) > np.mean(old.predict(fresh) == truth) + 0.04
    held_out = history[np.isin(history.unit_ids, old.card.held_out)]
    corrected = np.where(np.isin(held_out.rows, false.rows), "healthy", held_out.labels)
    assert report["before"]["accuracy"] == np.mean(old.predict(held_out) == corrected)
    # The new model has learnt the held-out units, but its score was taken before it did.
    after = report["after"]["accuracy"]
    assert report["before"]["accuracy"] < after < np.mean(new.predict(held_out) == corrected)
    assert new.card.scores["accuracy"].model == after and new.card.held_out == ()
    with pytest.raises(ifonly.IfonlyError, match="may have seen"):
        ifonly.audit_classifier(new, history)


def test_verdicts_on_held_out_units_alone_are_learnt(explainer, history, tmp_path):
    held_out = history[np.isin(history.unit_ids, explainer.model.card.held_out)]
    false = reviewed(explainer, held_out, tmp_path / "study.db")
    result = retrain(history, tmp_path / "study.db")
    assert result.corrected == 0 < result.corrected_held_out and result.before == result.after
    assert (result.model.predict(false) == "healthy").all()
    assert (result.agreed_before, result.agreed_after) == (0, len(false))


@pytest.mark.parametrize("form", ["csv", "parquet", "saved again", "without marks"])
def test_the_exported_labels_teach_what_the_study_does(explainer, history, tmp_path, form):
    false = reviewed(explainer, history[:150], tmp_path / "study.db")
    path = tmp_path / ("labels.parquet" if form == "parquet" else "labels.csv")
    ReviewSession(tmp_path / "study.db").export_labels(path)
    if form == "saved again":
        pd.read_csv(path).to_csv(path, sep=";", index=False, encoding="utf-8-sig")
    if form == "without marks":
        pd.read_csv(path).drop(columns="readings").to_csv(path, index=False)
    verdicts = Verdicts.read(path, history, list(history.channels))
    assert verdicts.labels == Verdicts.read(tmp_path / "study.db", history, []).labels
    assert history.rows[list(verdicts.labels)].tolist() == false.rows.tolist()
    if form == "csv":
        assert retrain(history, path).agreed_after == len(false)
        with pytest.raises(ifonly.IfonlyError, match="None of the windows"):
            retrain(plant.cut(logbook(seed=1), label="state"), path)


def test_other_readings_under_the_same_ids_are_added(explainer, history, tmp_path):
    reviewed(explainer, plant.cut(logbook(seed=1), label="state"), tmp_path / "study.db")
    result = retrain(history, tmp_path / "study.db")
    units = ifonly.Study.open(tmp_path / "study.db").table()["unit"]
    assert units.isin(explainer.model.card.held_out).any()
    assert (result.corrected, result.corrected_held_out) == (0, 0)
    assert result.added == result.agreed_after == len(units) and "before" in str(result)
    assert result.model.card.training_windows == len(history) + len(units)


def test_feedback_that_cannot_apply_is_refused(history, path):
    with pytest.raises(ifonly.IfonlyError, match="no verdict yet"):
        retrain(history, path)
    ReviewSession(path).give(1, 0, Wrong())
    with pytest.raises(ifonly.IfonlyError, match="--length 8"):
        retrain(replace(history, values=history.values[..., :5]), path)
    with pytest.raises(ifonly.IfonlyError, match="channel of the study"):
        retrain(replace(history, channels=("a", "b", "c")), path)
