import json
from dataclasses import replace

import numpy as np
import pytest
from fleet import plant

import ifonly
from ifonly.review.answers import Wrong
from ifonly.review.feedback import retrain
from ifonly.review.session import ReviewSession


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
    for side, model in (("before", old), ("after", new)):
        assert report[side]["accuracy"] == np.mean(model.predict(held_out) == corrected)


def test_other_readings_under_the_same_ids_are_added_but_not_from_held_out_units(
    explainer, history, tmp_path
):
    reviewed(explainer, plant.cut(logbook(seed=1), label="state"), tmp_path / "study.db")
    result = retrain(history, tmp_path / "study.db")
    units = ifonly.Study.open(tmp_path / "study.db").table()["unit"]
    held_out = units.isin(explainer.model.card.held_out)
    assert (result.corrected, result.corrected_held_out) == (0, 0)
    assert (result.added, result.left_out) == ((~held_out).sum(), held_out.sum())
    assert result.added and result.left_out and "before" in str(result)


def test_feedback_that_cannot_apply_is_refused(history, path):
    with pytest.raises(ifonly.IfonlyError, match="no verdict yet"):
        retrain(history, path)
    ReviewSession(path).give(1, 0, Wrong())
    with pytest.raises(ifonly.IfonlyError, match="--length 8"):
        retrain(replace(history, values=history.values[..., :5]), path)
    with pytest.raises(ifonly.IfonlyError, match="channel of the study"):
        retrain(replace(history, channels=("a", "b", "c")), path)
