"""A function as a forecaster: audited, as a rival and explained. All engines share this path."""

import json
import pickle
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
from backtesting.shops import kinds, plain, shops, spoilt
from forecasting.line import LineForecaster
from sklearn.linear_model import Ridge

from ifonly import Band, IfonlyError, audit_forecaster, explain_forecast


def last_week(history, horizon):
    return np.resize(history[-7:], horizon)


def week_mean(history, horizon):
    return np.full(horizon, history[-7:].mean())


def informed(history, horizon, known):
    effect = 30 * known["control"].to_numpy()
    return last_week(history - effect[:-horizon], horizon) + effect[-horizon:]


def test_a_point_forecast_meets_a_naive_point_and_has_no_coverage():
    report = audit_forecaster(last_week, plain(), horizon=7)
    assert report.skill == pytest.approx(0) and "seasonal naive" in report.baseline
    assert report.scores["MAE"] == pytest.approx(report.scores["naive_MAE"])
    assert "overage" not in report.to_html() + report.to_json() + str(report)


def test_sampled_paths_are_judged_as_intervals():
    def narrow(history, horizon):
        return last_week(history, horizon) + np.linspace(-0.5, 0.5, 21)[:, None]

    report = audit_forecaster(narrow, plain(), horizon=7)
    assert report.scores["coverage"] < 0.3 and "coverage" in kinds(report)


@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2001-01-31", periods=60, freq="ME"),
        pd.date_range("2024-03-29", periods=60, freq="h", tz="Europe/Berlin"),
        pd.bdate_range("2024-01-01", periods=60),
        pd.Index(np.arange(60) * 5),
    ],
)
def test_history_is_on_a_regular_grid_that_stops_at_the_origin(times):
    table = pd.DataFrame({"t": times, "y": np.arange(60.0), "x": np.arange(60.0) % 11}).drop([5, 6])

    def spy(history, horizon, known):
        assert history[3:9].tolist() == [3, 4, 4, 4, 7, 8] and history[-1] == len(history) - 1
        assert known.index.equals(times[: len(history) + horizon])
        assert known["x"].iloc[-1] == (len(known) - 1) % 11
        return history[-1] + np.arange(1, horizon + 1)

    report = audit_forecaster(spy, table, horizon=3, time="t", known=["x"])
    assert report.skill == 1 and "unpredicted" not in kinds(report)
    assert "spy was given the value before" in report.notes[-1]


def test_known_columns_help_and_those_made_from_the_target_are_leaks():
    table = shops()
    report = audit_forecaster(informed, table, horizon=7, known=["control"])
    assert report.skill > 0.6 and not report.findings
    centred = table.groupby("unique_id")["y"].transform(lambda y: y.rolling(3, 1, True).mean())
    report = audit_forecaster(informed, table.assign(x=centred), horizon=7, known=["control", "x"])
    assert kinds(report) == {"leak": "bad"} and "input x" in report.findings[0].evidence


def test_a_function_around_a_fitted_model_is_flagged_until_its_training_is_dated():
    ridge = Ridge().fit(np.eye(7), np.eye(7))

    def closed(history, horizon):
        return ridge.predict([history[-7:]])[0]

    def given(history, horizon, models):
        return models[0].predict([history[-7:]])[0]

    for function in (closed, partial(given, models=[ridge])):
        report = audit_forecaster(function, plain(), horizon=7)
        assert kinds(report)["leak"] == "bad" and "may have seen" in report.headline
    report = audit_forecaster(closed, plain(), horizon=7, trained_until="2024-04-25")
    assert "leak" not in kinds(report)
    assert report.predictions["time"].min() == pd.Timestamp("2024-04-26")
    with pytest.raises(IfonlyError, match="Only 4 times came after"):
        audit_forecaster(closed, plain(), horizon=7, trained_until="2024-05-15")


def test_a_month_of_training_counts_whole():
    report = audit_forecaster(last_week, plain(), horizon=7, trained_until="2024-04")
    assert report.predictions["time"].min() == pd.Timestamp("2024-05-01")


def test_failures_on_some_series_are_a_finding():
    table = plain().query("unique_id == 'a' or ds >= '2024-04-05'")
    report = audit_forecaster(lambda y, h: y[-14:].reshape(2, 7).mean(0), table, horizon=7)
    assert "failed in 2 of 12 forecasts (ValueError" in str(report)
    assert len(report.predictions) == 70


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (last_week, {"horizon": None}, "how many steps"),
        (last_week, {"horizon": 0}, "whole number"),
        (last_week, {"known": ["control"]}, "takes no columns"),
        (informed, {"known": ["y"]}, "is the target"),
        (informed, {"known": ["contrl"]}, "Did you mean"),
        (last_week, {"trained_until": "soon"}, "year first"),
        (last_week, {"trained_until": "01/04/2024"}, "year first"),
        (lambda windows: windows, {}, "history, horizon"),
        (lambda y, h: y[-2:], {}, r"returned \(2,\) for 7"),
        (lambda y, h: 1 / 0, {}, "ZeroDivisionError"),
        (lambda y, h: np.full(h, np.nan), {}, "no numbers"),
        (Ridge(), {}, "no forecaster"),
        ("models/none.pkl", {}, "no model file"),
    ],
)
def test_refusals(model, options, message):
    with pytest.raises(IfonlyError, match=message):
        audit_forecaster(model, shops(), **{"horizon": 7} | options)


def test_rivals_get_the_controls_if_they_can_and_never_the_future():
    table, rivals = shops(), {"informed": informed, "blind": last_week}
    model = LineForecaster(horizon=7)
    backtest = model.backtest(table, rivals=rivals)
    assert backtest.rival_errors["informed"] < 0.4 * backtest.rival_errors["blind"]
    assert backtest.notes == ["last_week cannot take 'control', so it did without."]
    again = model.backtest(spoilt(table, "2024-05-13"), rivals=rivals)
    np.testing.assert_array_equal(again.rivals["informed"], backtest.rivals["informed"])


def test_only_what_the_forecast_reads_is_edited_and_later_rows_do_not_count():
    table = plain(280)
    history = table.query("unique_id == 'b' and ds <= '2024-08-04'")["y"].to_numpy()
    band = Band(high=round(history[-7:].mean()) - 4)
    asked = {"horizon": 5, "id": "b", "at": "2024-08-04"}
    result = explain_forecast(week_mean, table, band, aim="smallest", **asked)
    edited = result.best.counterfactual.ravel()
    assert edited[-7:].mean() <= band.high and result.best.verdict[0] == edited[-7:].mean()
    np.testing.assert_array_equal(edited[:-8], history[-len(edited) : -8])
    assert "2024-08-04" in result.sentence and "throughout" in result.sentence
    again = explain_forecast(week_mean, spoilt(table, "2024-08-05"), band, aim="smallest", **asked)
    assert again.sentence == result.sentence


def test_the_forecast_that_is_explained_sees_all_history_and_the_planned_future():
    table = shops(names="a")
    table.loc[133:, "y"] = np.nan

    def long_memory(history, horizon, known):
        return informed(history, horizon, known) + history[0]

    result = explain_forecast(long_memory, table, ">=0", horizon=7, known="control")
    real = long_memory(table["y"].to_numpy()[:133], 7, table)
    np.testing.assert_allclose(result.case.verdict, real)
    with pytest.raises(IfonlyError, match="needs 'control' for the next 8 steps"):
        explain_forecast(long_memory, table, ">=0", horizon=8, known="control")
    with pytest.raises(IfonlyError, match="Give a band"):
        explain_forecast(last_week, table, "high", horizon=7)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    shops().to_csv("shops.csv", index=False)
    code = "def mean(history, horizon):\n    return [history[-7:].mean()] * horizon\n"
    (tmp_path / "weekly_mean.py").write_text(code)
    return tmp_path


def test_commands(files, run):
    model = "--model", "weekly_mean.py:mean"
    done = run("audit", "shops.csv", "--target", "y", *model, "--horizon", 7, "--json")
    own = audit_forecaster(week_mean, shops(), horizon=7)
    assert json.loads(done.out)["skill"] == pytest.approx(own.skill)
    done = run("audit", "shops.csv", "--target", "y", *model, "--horizon", 7, "--lags", 3)
    assert done.status == 2 and "Leave out --lags" in done.err
    asked = "explain", "shops.csv", *model, "--horizon", 7, "--id", "b", "--target", "<=110"
    done = run(*asked, "--out", "why.html")
    assert done.status == 0 and "Had y been" in done.out and (files / "why.html").exists()
    assert "Leave out --stride" in run(*asked, "--stride", 2).err


def test_a_rival_on_the_command_line(files, run):
    pytest.importorskip("torch")
    (files / "old").mkdir()
    (files / "old" / "weekly_mean.py").write_text("def mean(y, h): return [0] * h")
    rivals = "--rival", "weekly_mean.py:mean", "--rival", "old/weekly_mean.py:mean"
    done = run("forecast", "shops.csv", "--horizon", 7, *rivals, "--json")
    assert done.status == 0 and all(f'"{rival}"' in done.out for rival in rivals[1::2])


@pytest.mark.parametrize("spec", ["saved/ts.pkl", "saved"])
def test_pickles_need_trust(files, run, spec):
    (files / "saved").mkdir()
    (files / "saved" / "ts.pkl").write_bytes(pickle.dumps(None))
    for asked in (
        ("audit", "shops.csv", "--target", "y", "--model"),
        ("explain", "shops.csv", "--horizon", 7, "--model"),
        ("forecast", "shops.csv", "--rival"),
    ):
        done = run(*asked, spec)
        assert done.status == 2 and "--trust" in done.err
