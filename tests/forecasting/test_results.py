"""Results, files and the command."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.numpy import save_file
from scipy.stats import nbinom, norm
from sklearn.base import clone

import ifonly
from ifonly import IfonlyError
from ifonly.data.simulated_sales import Shops
from ifonly.demo import forecast as demo
from ifonly.progress import silent

SAMPLE = Path(__file__).parents[1] / "samples" / "forecaster-1.safetensors"


def test_a_saved_model_forecasts_the_same(model, few, tmp_path):
    model.save(tmp_path / "model")
    loaded = ifonly.CausalDeepAR.load(tmp_path / "model")
    assert np.array_equal(loaded.forecast(few).samples, model.forecast(few).samples)


def test_version_1_files_open(table):
    history = table([[10.5, 20.5] * 5], [[0, 1] * 5])  # it was fitted on a control that doubles y
    forecast = ifonly.CausalDeepAR.load(SAMPLE).forecast(history, do=[0, 1])
    assert forecast.samples.mean((0, 1)) == pytest.approx([10.5, 20.5], rel=0.1)
    released = [10.4047, 20.487, 10.6753, 19.364]  # the first two paths, as 0.1 gave them
    assert forecast.samples[0, :2].ravel() == pytest.approx(released, abs=1e-3)


def test_other_files_are_refused(tmp_path):
    header = json.dumps({"format": "ifonly.forecaster", "version": 99})
    save_file({"w": np.zeros(1)}, tmp_path / "newer", {"ifonly": header})
    (tmp_path / "cut").write_bytes(SAMPLE.read_bytes()[:-100])
    torch.save({}, tmp_path / "pickle")
    messages = {
        "newer": "Upgrade",
        "cut": "damaged",
        "pickle": "not a saved",
        "none": "Cannot read",
    }
    for name, message in messages.items():
        with pytest.raises(IfonlyError, match=message):
            ifonly.CausalDeepAR.load(tmp_path / name)


def test_fitting_is_seeded_reports_progress_and_leaves_global_state(one, quick):
    before, stages = torch.get_rng_state(), []
    first = quick(one)
    second = clone(first)
    with pytest.raises(IfonlyError, match="not fitted"):
        second.forecast(one)
    second.fit(one, progress=lambda *report: stages.append(report))
    same, other = (m.forecast(one).samples for m in (second, quick(one, random_state=1)))
    assert np.array_equal(first.forecast(one).samples, same) and not np.array_equal(same, other)
    assert torch.equal(before, torch.get_rng_state())
    assert len({stage for stage, done, total in stages if done == total}) == 5


@pytest.mark.parametrize("mean", [0.3, 14, 16, 300, 1e6])
@pytest.mark.parametrize("dispersion", [1e-4, 0.05, 2])
def test_counts_are_drawn_from_the_negative_binomial(model, mean, dispersion):
    shares = np.linspace(0.01, 0.99, 99)
    drawn = model.simulator_.model.distribution.draw(norm.ppf(shares), np.log(mean), dispersion, 1)
    exact = nbinom.ppf(shares, 1 / dispersion, 1 / (1 + dispersion * mean))
    assert np.abs(drawn - exact).max() <= (mean > 15) * (1 + 0.01 * exact.std())


def test_every_result_shows_itself_and_keeps_text_as_text(model, one):
    one = one.assign(unique_id="<script>$x$")
    for result in [model.forecast(one), model.replay(one, 0.1), model.plan(one, (1, None))]:
        page, record = result.to_html(), json.loads(result.to_json())
        assert "<svg" in page and "<script" not in page and "&lt;script&gt;$x$" in page
        assert record["headline"] in str(result) and len(record["rows"]) == 7
    with pytest.raises(IfonlyError, match="Unknown series"):
        result.plot(id="nobody")


def test_a_backtest_never_sees_the_steps_that_it_scores(few):
    model = ifonly.CausalDeepAR(horizon=7, paths=100, max_epochs=1)
    few = few.drop(range(400, 594))
    honest = model.backtest(few)
    spoilt = model.backtest(few.assign(y=few.y.mask(few.ds > "2024-07-11", 0)))
    assert np.array_equal(honest.forecast.samples, spoilt.forecast.samples)
    assert np.array_equal(honest.naive[0], few.y[186:193])
    assert honest.error < honest.naive_error
    assert honest.notes == ["Too short to backtest: series 'shop 03'."]


@pytest.fixture
def sales(tmp_path):
    history = Shops(count=3, days=90).history
    history.columns = ["store", "day", "sales", "discount"]
    history["store"] = history.store.replace("shop 1", "=1+1")
    history.to_csv(tmp_path / "sales.csv", index=False)
    return tmp_path / "sales.csv"


COLUMNS = ("--target", "sales", "--control", "discount", "--unit", "store")


def test_the_command_writes_a_page_quantiles_and_a_model(run, sales, tmp_path):
    page, table, saved = (tmp_path / name for name in ("page.html", "next.csv", "model"))
    question = ("--horizon", 3, "--do", "discount=0.3,0,0", "--versus", 0, "--id", "shop 2")
    outputs = ("--out", page, "--predictions", table, "--quantiles", "0.05,0.95", "--save", saved)
    done = run("forecast", sales, *COLUMNS, *question, *outputs, "--goal", 1e6, "--levels", "0,0.3")
    assert done.status == 0, done.err
    assert "raises sales of shop 2 by" in done.out and "out of reach" in done.out
    for title in (
        "Effect",
        "Plan",
        "Dose and response",
        "hidden cause",
        "Backtest",
        "Every series",
    ):
        assert title in page.read_text("utf-8")
    rows = pd.read_csv(table)
    assert len(rows) == 2 * 3 * 3 and (rows.q5 < rows.q95).all() and rows.store[0] == "'=1+1"
    again = json.loads(run("forecast", sales, "--model", saved, *question, "--json").out)
    assert again["effect"]["headline"] == done.out.splitlines()[0]


def test_the_command_plans_for_profit_and_judges_a_campaign(run, sales, tmp_path):
    calendar, saved = tmp_path / "calendar.csv", tmp_path / "model"
    money = (
        "--maximize",
        "profit",
        "--price",
        4,
        "--unit-cost",
        0,
        "--promotion-cost",
        "discount=1",
    )
    rules = ("--horizon", 3, "--levels", "0.1,0.2", "--most-steps", 1, "--json")
    done = run("forecast", sales, *COLUMNS, *money, *rules, "--calendar", calendar, "--save", saved)
    best, rows = json.loads(done.out)["best-plan"], pd.read_csv(calendar)
    assert best["objective"].startswith("Profit is sales × (4 × (1 − discount) − 0), less 1 for")
    assert len(rows) == len(best["calendar"]) == 3 and set(rows.discount) <= {0.1, 0.2}
    done = run("forecast", sales, "--model", saved, "--campaign", "2024-03,2024-03")
    assert done.out.startswith("The campaign from 2024-03-01 to 2024-03-30 changed sales")


def test_rows_without_a_target_are_the_future(run, sales):
    table = pd.read_csv(sales).assign(rain=lambda rows: rows.index % 5)
    ahead = table.day > "2024-03-28"
    table.loc[ahead, ["sales", "discount"]] = np.nan, 0.25
    table.to_csv(sales, index=False)
    done = run("forecast", sales, *COLUMNS, "--known", "rain", "--raises", "discount")
    assert "discount at 0.25, instead of the controls as usual, raises" in done.out
    assert "in the next 2 days" in done.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--do", "lots"], "Give numbers"),
        (["--do", "0.1", "--do", "0.2"], "once for each control"),
        (["--budget", "3"], "Give --goal"),
        (["--most-steps", "3", "--goal", "5"], "Give --maximize"),
        (["--calendar", "c.csv"], "is for --maximize"),
        (["--campaign", "2024-03-01"], "takes two times"),
        (["--model", "model"], "knows its columns"),
        (["--predictions", "sales.csv"], "would overwrite"),
        (["--quantiles", "0.5"], "is for --predictions"),
        (["--raises", "price"], "Unknown control"),
    ],
)
def test_the_command_refuses_in_one_line(run, sales, monkeypatch, arguments, message):
    monkeypatch.chdir(sales.parent)
    done = run("forecast", sales, *COLUMNS, *arguments)
    assert done.status == 2 and message in done.err.splitlines()[-1]


def test_the_demo_page(tmp_path):
    headline = demo.write(tmp_path / "page.html", silent)
    assert "raises sales" in headline and headline in (tmp_path / "page.html").read_text("utf-8")


def test_without_torch_the_extra_is_named():
    code = """
import sys
sys.modules["torch"] = None
import ifonly, ifonly.cli.main
assert ifonly.cli.main.main(["forecast", "sales.csv"]) == 2
ifonly.CausalDeepAR
"""
    errors = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert "ifonly: Forecasting needs torch" in errors
    assert "IfonlyError: Forecasting needs torch" in errors and "'torch' extra" in errors


def test_series_may_be_named_by_two_columns_in_the_history_and_the_plan(run, sales, tmp_path):
    pd.read_csv(sales).assign(brand=7).to_csv(sales, index=False)
    (tmp_path / "plan.csv").write_text("store,brand,day,discount\nshop 2,7,2024-03-31,0.3\n")
    options = ("--unit", "store,brand", "--horizon", 1, "--do", tmp_path / "plan.csv", "--json")
    totals = json.loads(run("forecast", sales, *COLUMNS[:4], *options).out)["effect"]["totals"]
    assert [row["store,brand"] for row in totals if row["effect"]] == ["shop 2/7"]
