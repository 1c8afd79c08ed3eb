import json

import numpy as np
import pytest

import ifonly
from ifonly import IfonlyError, Windows
from ifonly.data.simulated_machines import pump_fleet
from ifonly.models.targets import Targets

RUNNING = [2, 4, 6, 8, 10, 12]


def fleet():
    """Half the pumps were still sound on day 60, when the records were taken."""
    table = pump_fleet(12)
    return table[~table.pump.isin(RUNNING) | (table.day <= 60)]


def cut(table, **options):
    return Windows.from_table(table, unit="pump", time="day", length=10, **options)


@pytest.fixture(scope="module")
def model():
    return ifonly.train(cut(fleet()), fails_within=20, running=RUNNING)


def test_records_that_end_unworn_are_not_taken_for_failures(model):
    for options in ({"fails_within": 20}, {"remaining_life": True}):
        with pytest.raises(IfonlyError, match=r"no sign of wear.*--running"):
            ifonly.train(cut(fleet().assign(hours=lambda t: 24 * t.day)), **options)
    with pytest.raises(IfonlyError, match=r"no sign of wear.*--running"):
        ifonly.audit_classifier(model, cut(fleet()), new_data=True)
    assert Targets.of(cut(fleet()), 20, False, None, "none").values.sum() == 12 * 21


def test_a_lone_unworn_record_is_named():
    table = pump_fleet(12)
    targets = Targets.of(cut(table[(table.pump != 5) | (table.day <= 40)]), 20, False, None)
    assert "(pump 5)" in targets.lives.note


def test_a_running_unit_is_healthy_only_as_far_as_was_seen(model):
    windows = cut(fleet())
    runs = np.isin(windows.unit_ids, RUNNING)
    targets = Targets.of(windows, 20, False, None, RUNNING)
    assert np.array_equal(targets.known, ~runs | (windows.ends <= 40))
    assert not targets.values[runs].any() and targets.values.sum() == 6 * 21
    assert model.card.training_windows + model.card.test_windows == targets.known.sum()
    assert np.mean(model.predict(windows[runs]) == "healthy") > 0.99
    life = Targets.of(windows, None, True, 45, RUNNING)
    assert set(life.values[runs & life.known]) == {45}


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("--running", "2,4,6,8,10,12"),
        ("--failed", "1, 3,5,7,9,11"),
        ("--running", "status"),
        ("--failed", "broke"),
    ],
)
def test_ids_and_columns_mark_the_same_units(run, model, tmp_path, option, value):
    table, data, out = fleet(), tmp_path / "pumps.csv", tmp_path / "pumps.ifonly"
    runs, last = table.pump.isin(RUNNING), ~table.pump.duplicated(keep="last")
    marks = {"status": np.where(runs, "Running", "failed"), "broke": (last & ~runs) * 1}
    table.assign(**{name: marks[name] for name in marks if name == value}).to_csv(data, index=False)
    common = [data, "--unit", "pump", "--time", "day", option, value, "--json"]
    card = json.loads(run("train", *common, "--length", 10, "--fails-within", 20, "--out", out).out)
    assert card["scores"] == json.loads(model.card.to_json())["scores"]
    assert "6 still ran" in card["notes"][0] and value not in card["channels"]
    report = json.loads(run("audit", *common, "--model", out, "--out", tmp_path / "a.html").out)
    accuracy = card["scores"]["balanced_accuracy"]["model"]
    assert report["scores"]["balanced_accuracy"] == pytest.approx(accuracy)


def test_an_audit_expects_no_warning_from_a_running_unit(model):
    report = ifonly.audit_classifier(model, cut(fleet()), running=RUNNING, new_data=True)
    assert report.by_unit.index[report.by_unit["warning"].isna()].tolist() == RUNNING
    assert "no_warning" not in report.to_json()
    report = ifonly.audit_classifier(model, cut(fleet()), running="all", new_data=True)
    assert "would miss was not tested" in report.headline and not hasattr(report, "skill")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"fails_within": 20, "running": "all"}, "no failure to learn"),
        ({"fails_within": 20, "running": [99]}, "Unknown pump"),
        ({"fails_within": 20, "running": "flow"}, "Write 1 and 0"),
        ({"fails_within": 20, "running": [2], "failed": [1]}, "either"),
        ({"running": [2]}, "go with --fails-within"),
    ],
)
def test_marks_that_make_no_sense_are_refused(options, words):
    with pytest.raises(IfonlyError, match=words):
        ifonly.train(cut(fleet()), **options)


def test_a_score_on_one_or_two_events_says_so():
    assert "only 2 events of 'failing'" in str(ifonly.train(cut(pump_fleet(8)), fails_within=20))
    assert "rest on only" not in str(ifonly.train(cut(pump_fleet(12)), fails_within=20))


def test_a_refit_learns_all_and_keeps_the_honest_scores(model):
    again = ifonly.train(cut(fleet()), fails_within=20, running=RUNNING, refit=True).card
    assert (again.scores, again.held_out) == (model.card.scores, ())
    assert again.training_windows == model.card.training_windows + model.card.test_windows


def test_the_turbofans_that_still_run_are_told_from_those_that_failed(public_data):
    def targets(name):
        return Targets.of(ifonly.read_windows(public_data / "cmapss" / name), 30, False, None)

    with pytest.raises(IfonlyError, match="no sign of wear"):
        targets("test_FD001.txt")
    assert "No wear" not in targets("train_FD001.txt").lives.note
