import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtri

import ifonly
from ifonly import IfonlyError, Windows, train
from ifonly.data.simulated_machines import pump_fleet
from ifonly.validation.classifiers import audit_classifier
from ifonly.validation.forecasters import audit_forecaster


def kinds(report):
    return [finding.kind for finding in report.findings]


def alarm(windows):
    return np.where(windows[:, 0, -1] > 0, "failing", "healthy")


def test_warnings_and_false_alarms_are_counted_by_unit():
    """Unit 0 warns 15 steps ahead, 1 never does, and the rest flicker once and warn at 10."""
    table = pd.DataFrame({"unit": np.repeat(range(6), 52), "left": np.tile(range(51, -1, -1), 6)})
    onset = table["unit"].map({0: 15, 1: -1}).fillna(10)
    flicker = (table["left"] == 30) & (table["unit"] > 1)
    table = table.assign(x=((table["left"] <= onset) | flicker) * 1.0, t=-table["left"])
    windows = Windows.from_table(table, unit="unit", time="t", length=2, channels=["x"])
    report = audit_classifier(alarm, windows, fails_within=10)
    assert list(report.by_unit["warning"]) == [15, 0, 10, 10, 10, 10]
    assert list(report.by_unit["false_alarms"] * 40) == [5, 0, 1, 1, 1, 1]
    assert report.scores["balanced_accuracy"] == pytest.approx((5 / 6 + 231 / 240) / 2)
    assert report.skill == pytest.approx(2 * report.scores["balanced_accuracy"] - 1)
    assert kinds(report) == ["no_warning", "uneven"] and "warns 10 steps" in report.headline
    alarms = audit_classifier(
        alarm, windows, fails_within=10, miss_cost=9, false_alarm_cost=1
    ).alarms
    assert (alarms.failures, alarms.caught, alarms.warning, alarms.false_calls) == (6, 5, 10, 4)
    assert alarms.cost == 13
    assert "Warning, in steps" in report.to_html()


@pytest.mark.parametrize(("power", "error"), [(1, 0), (3, 0.25)])
def test_calibration(power, error):
    rng = np.random.default_rng(0)
    chances = rng.uniform(size=(3000, 1, 2))
    labels = (rng.uniform(size=3000) < chances[:, 0, 0]).astype(int)
    windows = Windows.from_array(chances, layout="channels_first", labels=labels)
    report = audit_classifier(lambda x: x[:, 0, 0] ** power, windows)
    assert report.scores["calibration_error"] == pytest.approx(error, abs=0.03)
    assert ("calibration" in kinds(report)) == bool(error)
    assert json.loads(report.to_json())["healthy"] == 0 and "Calibration" in report.to_html()


def test_one_fixed_answer_has_no_skill():
    values = np.random.default_rng(0).normal(size=(90, 5))
    windows = Windows.from_array(values, labels=np.repeat(["a", "b", "c"], [70, 10, 10]))
    report = audit_classifier(lambda x: np.full(len(x), "a"), windows)
    assert report.skill == pytest.approx(0) and kinds(report) == ["no_skill"]
    assert report.recall.to_dict() == {"a": 1, "b": 0, "c": 0}


@pytest.mark.parametrize(("cases", "proven"), [(4, False), (40, True)])
def test_a_few_right_answers_prove_nothing(cases, proven):
    values = np.random.default_rng(0).normal(size=(cases, 1, 5))
    values[:, 0, -1] = np.resize([1, -1], cases) * np.arange(1, cases + 1)
    windows = Windows.from_array(values, layout="channels_first", labels=alarm(values))
    report = audit_classifier(alarm, windows)
    assert report.skill == 1 > report.test.low and report.test.proven == proven


def test_a_trained_model_is_scored_on_its_held_out_units(run, tmp_path):
    table = pump_fleet(8)
    unit, time = table.columns[:2]
    windows = Windows.from_table(table, unit=unit, time=time, length=10, stride=3)
    model = ifonly.train(windows, fails_within=20)
    report = audit_classifier(model, windows)
    assert tuple(report.by_unit.index) == model.card.held_out
    own = model.card.scores["balanced_accuracy"].model
    assert report.scores["balanced_accuracy"] == pytest.approx(own)
    seen = windows[~np.isin(windows.unit_ids, model.card.held_out)]
    with pytest.raises(IfonlyError, match="new-data"):
        audit_classifier(model, seen)
    assert len(audit_classifier(model, seen, new_data=True).by_unit) == 6

    model.save(tmp_path / "m.ifonly")
    table.to_csv(tmp_path / "pumps.csv", index=False)
    done = run("audit", tmp_path / "pumps.csv", "--model", tmp_path / "m.ifonly", "--stride", 3)
    assert done.status == 0 and f"{own:.1%}" in done.out


class Oracle:
    """Knows that y is the covariate plus unit noise, and states `width` times that noise."""

    horizon, target, time, unit, covariates = 5, "y", "ds", "unique_id", ("x",)

    def __init__(self, width):
        self.width = width

    def fit(self, history):
        self.last = history["ds"].max()

    def forecast(self, history, future):
        assert self.last <= history["ds"].max() < future["ds"].min() and "y" not in future
        means = future.pivot(index="unique_id", columns="ds", values="x")
        spread = self.width * ndtri(np.arange(0.5, 100) / 100)[:, None]
        return SimpleNamespace(ids=means.index, samples=means.to_numpy()[:, None] + spread)


def shops(times=150):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"unique_id": np.tile(list("fedcbahg"), times)})
    table["ds"] = pd.date_range("2024-01-01", periods=times).repeat(8)
    table["x"] = rng.normal(20, 3, len(table))
    return table.assign(y=table["x"] + rng.normal(size=len(table)))


@pytest.mark.parametrize(("width", "coverage"), [(1, 0.8), (0.4, 0.39), (2, 0.99)])
def test_a_forecasters_coverage_and_loss(width, coverage):
    report = audit_forecaster(Oracle(width), shops().drop([100, 1100]))
    assert report.scores["coverage"] == pytest.approx(coverage, abs=0.05)
    assert kinds(report) == ([] if width == 1 else ["coverage"])
    assert len(report.over_time) == 9 and not report.predictions.duplicated(["unit", "time"]).any()
    if width == 1:  # the naive forecast's noise is that of x and y together
        assert report.skill == pytest.approx(1 - 1 / np.hypot(3, 1), abs=0.04)
        assert "Coverage of the 80% interval" in report.to_html()


def test_a_forecaster_is_scored_on_the_zeros_that_an_export_dropped():
    sales = shops().drop(columns="x")
    sales["y"] = np.random.default_rng(0).poisson(0.3, len(sales))
    sales.loc[sales.ds == sales.ds.min(), "y"] = 1

    def audited(table, **options):
        return audit_forecaster(lambda past, horizon: np.ones(horizon), table, horizon=4, **options)

    whole, exported = audited(sales), audited(sales[sales.y > 0])
    assert exported.predictions.equals(whole.predictions) and exported.skill < 0
    assert "without a row as zero y" in " ".join(exported.notes)
    assert audited(sales[sales.y > 0], gaps="missing").predictions.actual.min() == 1


def test_a_forecaster_needs_room_and_the_protocol():
    with pytest.raises(IfonlyError, match="shorten the horizon"):
        audit_forecaster(Oracle(1), shops(20))
    with pytest.raises(IfonlyError, match="no horizon"):
        audit_forecaster(SimpleNamespace(forecast=None), shops())


def test_a_series_that_got_no_forecast_is_not_given_anothers():
    class Forgetful(Oracle):
        def forecast(self, history, future):
            return super().forecast(history, future[future["unique_id"] != "c"])

    with pytest.raises(IfonlyError, match="no forecast for unique_id 'c'"):
        audit_forecaster(Forgetful(1), shops())


def test_causal_deepar_from_the_command_line(run, tmp_path):
    pytest.importorskip("torch")
    table = shops(80)
    table.assign(deal=np.arange(len(table)) % 3).to_csv(tmp_path / "shops.csv", index=False)
    options = "--model deepar --control deal --known x --horizon 4 --folds 4 --json"
    done = run("audit", tmp_path / "shops.csv", *options.split())
    result = json.loads(done.out)
    assert result["skill"] > 0.4 and 0.6 < result["scores"]["coverage"] < 0.95


def test_a_model_of_one_machine_is_scored_on_its_held_out_stretches():
    table = pump_fleet(1)
    table["state"] = np.where(table["day"] > 130, "worn", "ok")
    windows = Windows.from_table(table, length=4, label="state")
    model = train(windows)
    report = audit_classifier(model, windows)
    assert len(report.predictions) == model.card.test_windows
    assert report.scores["accuracy"] == pytest.approx(model.card.scores["accuracy"].model)
    with pytest.raises(IfonlyError, match="new-data"):  # which of these it saw is unknown
        audit_classifier(model, windows[:-20])


@pytest.mark.parametrize(("events", "warned"), [(1, True), (2, True), (5, False)])
def test_a_score_that_rests_on_an_event_or_two_says_so(events, warned):
    worn = (np.arange(600) % 100 >= 70) & (np.arange(600) < 100 * events)
    table = pd.DataFrame({"cycle": range(600), "heat": 5.0 * worn})
    table["state"] = np.where(worn, "worn", "ok")
    windows = ifonly.Windows.from_table(table, length=4, label="state")
    report = ifonly.audit_classifier(lambda w: np.where(w[:, 0, -1] > 2, "worn", "ok"), windows)
    assert (f"only {events} event" in str(report)) == warned


def test_warning_is_counted_in_working_days():
    days = pd.bdate_range("2024-01-01", periods=200)
    worn = np.arange(200) % 50 >= 40  # from a Monday to the Friday of the next week
    table = pd.DataFrame({"date": days, "x": 1.0 * worn, "state": np.where(worn, "worn", "ok")})
    windows = ifonly.Windows.from_table(table, length=3, label="state")
    alarms = ifonly.audit_classifier(lambda w: np.where(w[:, 0, -1], "worn", "ok"), windows).alarms
    assert (alarms.caught, alarms.warning, alarms.step) == (4, 9, "working day")
