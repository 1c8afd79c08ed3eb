"""The questions, asked of a simulator whose answers are known. None of this needs torch."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from forecasting.line import LineForecaster
from scipy.stats import norm

import ifonly
from ifonly import IfonlyError
from ifonly.forecasting.report import make_report


@pytest.fixture
def history(table, rng):
    control = rng.integers(0, 3, (2, 60))
    return table([[100], [200]] + 10 * control, control, pd.date_range("2024-01-01", periods=60))


@pytest.fixture
def line(history):
    return LineForecaster().fit(history)


def test_forecasts_effects_and_dose_curves(line, history):
    forecast = line.forecast(history, do=[0, np.nan, 3])
    assert forecast.to_frame()["mean"].tolist() == pytest.approx(
        [100, 110, 130, 200, 210, 230], abs=0.1
    )
    assert forecast.supported.tolist() == [[True, True, False]] * 2
    effect = line.effect(history, do=[2, 0, 0], versus=0)
    assert np.allclose(effect.samples, [20, 0, 0])
    assert "raises y over all 2 series by 40.0" in effect.headline
    assert line.dose_response(history).to_frame().effect.tolist() == pytest.approx([0, 30, 60] * 2)


def test_a_replay_and_the_placebos(line, history):
    replay = line.replay(history, do=0, steps=5)
    assert np.allclose(replay.do.samples, np.reshape([100, 200], (2, 1, 1)))
    assert line.check(history).real == pytest.approx([1])
    assert line.check(history).passed.all()
    assert not line.check(history.assign(y=np.tile([1, 2, 4], 40))).passed.any()


def test_the_cheapest_plan(line, history):
    plan = line.plan(history, goal={0: 327, 1: 1000})
    assert plan.cost.tolist() == [3, 6] and plan.reached.tolist() == [True, False]
    assert plan.probability[0] == pytest.approx(norm.cdf(3 / np.sqrt(3)), abs=0.03)


def test_a_backtest_is_given_the_real_controls_and_covariates(history, rng):
    rain = rng.integers(0, 50, len(history))
    history = history.assign(rain=rain, y=history.y + rain).drop(index=[56, 118])
    backtest = LineForecaster(covariates=("rain",)).backtest(history)
    assert backtest.error < 0.1 and backtest.coverage == 1
    assert (backtest.forecast.times[:, 0] == np.datetime64("2024-02-27")).all()
    assert backtest.naive[:, 0].tolist() == history.y[[55, 116]].tolist()


@pytest.mark.parametrize(
    "reshape",
    [
        lambda table: table.rename(columns={"unique_id": "store", "ds": "date"}),
        lambda table: table.set_index(["unique_id", "ds"]),
        lambda table: ifonly.Panel.from_table(table.rename(columns={"unique_id": "a"}), unit="a"),
    ],
    ids=["other names", "in the index", "a panel"],
)
def test_ids_and_times_are_found_as_everywhere_else(line, history, reshape):
    table = reshape(history)
    found, usual = LineForecaster().fit(table).forecast(table), line.forecast(history)
    assert np.array_equal(found.samples, usual.samples) and (found.times == usual.times).all()


def test_a_plan_may_have_its_ids_and_times_in_the_index(line, history):
    plan = pd.DataFrame({"unique_id": [1], "ds": pd.Timestamp("2024-03-02"), "control": 2})
    controls = line.forecast(history, plan.set_index(["unique_id", "ds"])).control_samples
    assert controls[:, 0].tolist() == [[1, 1, 1], [1, 2, 1]]


def test_one_series_stays_one_if_that_is_said_or_the_column_has_another_role(history):
    one = history[history.unique_id == 0].drop(columns="unique_id").assign(store=[1, 2] * 30)
    assert len(LineForecaster().fit(one).forecast(one).ids) == 2
    assert len(LineForecaster(unit=None).fit(one).forecast(one).ids) == 1
    assert LineForecaster(covariates=("store",)).fit(one).simulator_.names.unit is None
    with pytest.raises(IfonlyError, match="two rows"):
        LineForecaster(unit=None).fit(history)


def test_a_report_takes_one_series_last_blank_rows_as_its_future(history):
    one = history[history.unique_id == 0].drop(columns="unique_id")
    one = one.assign(y=one.y.mask(one.ds > "2024-02-27"), control=[*one.control[:-2], 2, 2])
    report = make_report(LineForecaster(unit=None), one, planning={"goal": 215})
    assert "raises y by 20.0 (80% interval 20.0 to 20.0) in the next 2 days" in report.headline
    assert report.overall.times[0, 0] == np.datetime64("2024-02-28")
    record = json.loads(report.to_json())
    assert {"effect", "plan", "doseresponse", "checks", "backtest"} < set(record)
    assert record["provenance"]["model"] == "LineForecaster"
    assert record["provenance"]["options"]["horizon"] == 2
    assert record["plan"]["provenance"]["options"]["probability"] == 0.8


def test_none_of_this_loads_torch(history, tmp_path):
    history.to_csv(tmp_path / "sales.csv", index=False)
    code = f"""
import ifonly, runpy, sys
from ifonly.forecasting.report import make_report
model = runpy.run_path({str(Path(__file__).with_name("line.py"))!r})["LineForecaster"]()
table = ifonly.read_table("sales.csv")
report = make_report(model, table, 2, 0, planning={{"goal": 627}})
assert "Made by ifonly" in report.to_html() and model.replay(table, 0).samples.any()
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True, cwd=tmp_path)


@pytest.fixture
def discounted(tmp_path):
    def discounted(levels):
        rows = [f"{shop},{t},{t},{levels[t % 3]}\n" for shop in ("007", "12") for t in range(12)]
        (tmp_path / "sales.csv").write_text("unique_id,ds,y,control\n" + "".join(rows))
        table = ifonly.read_table(tmp_path / "sales.csv")
        return LineForecaster(paths=10).fit(table), table

    return discounted


def test_a_control_in_per_cent_shows_its_unit(discounted):
    model, table = discounted(["0%", "10%", "20%"])
    assert model.effect(table, "20%", 0).headline.startswith("Having control at 20%, instead of")
    slight = model.forecast(table, 0.2)
    assert slight.scenario == "control at 0.2%"
    assert any("For 20%, write 20%" in note for note in slight.notes)


def test_a_percentage_suits_only_a_control_that_is_a_share(discounted):
    model, table = discounted([0, 0.1, 0.2])
    assert model.forecast(table, ["20%", 0, "10%"]).plan[0, :, 0].tolist() == [0.2, 0, 0.1]
    plan = pd.DataFrame({"unique_id": 12, "ds": [12, 13, 14], "control": 20})
    plan.attrs["physical_units"] = {"control": "%"}
    assert model.forecast(table, plan).plan[1, :, 0].tolist() == [0.2] * 3
    model, table = discounted([5, 6, 7])
    with pytest.raises(IfonlyError, match="Leave out the %"):
        model.forecast(table, "20%")
