import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ifonly import audit, read_table
from ifonly.data.splits import BlockSplit, UnitSplit
from ifonly.demo import audit as demo
from ifonly.progress import silent
from ifonly.validation.plots import plot_folds
from ifonly.validation.preparation import FillGaps


@pytest.fixture
def plant(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    demo.cooling_plant()[:450].drop(300).to_csv("plant.csv", index=False)
    return "audit", "plant.csv", "--target", "power"


def test_it_writes_a_page_and_gates_a_pipeline(run, plant, tmp_path):
    done = run(*plant, "--out", "a.html", "--predictions", "p.csv", "--fail-under", "-0.1")
    assert done.status == 0 and done.out.startswith("Ridge beats the last value")
    assert "1 gap" in done.err and "1 gap" not in done.out
    assert "<h1>Ridge beats" in (tmp_path / "a.html").read_text("utf-8")
    assert list(pd.read_csv("p.csv")) == ["time", "fold", "actual", "predicted"]
    done = run(*plant, "--json", "--fail-under", 0.9)
    assert done.status == 1 and 0 < json.loads(done.out)["skill"] < 0.9


def test_every_option_changes_the_result(run, plant, tmp_path):
    (tmp_path / "mine.py").write_text("from sklearn.linear_model import Lasso\nmodel = Lasso()")
    options = (
        "|--lags 2|--lags 2,|--inputs none|--known heat|--horizon 2|--season 3|--change 5|--fill 1"
        "|--outliers 3|--smooth 2|--rolling 20|--ignore-gaps|--window 50|--seed 1"
        "|--compare 40,|--model mine.py:model|--model linear|--model forest"
    )
    results = [
        run(*plant, "--json", "--folds", 2, *text.split()).out for text in options.split("|")
    ]
    # The provenance repeats the options, so it would differ even if they were ignored.
    figures = {str(json.loads(result) | {"provenance": None}) for result in results}
    assert len(figures) == len(results)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--length 5", "Leave out --length"),
        ("--fails-within 0", "Leave out --fails-within"),
        ("--control heat", "--known"),
        ("--lags many", "whole numbers"),
        ("--out plant.csv", "overwrite"),
        ("--fail-under nan", "at most 1"),
        ("--model rige", "'ridge'"),
        ("--model deepar --lags 3", "Leave out --lags"),
    ],
)
def test_refusals(run, plant, options, message):
    if "deepar" in options:
        pytest.importorskip("torch")
    done = run(*plant, *options.split())
    assert done.status == 2 and message in done.err


def test_the_demo_finds_what_was_planted(tmp_path):
    assert "stopped working" in demo.write(tmp_path / "audit.html", silent)
    page, days = (tmp_path / "audit.html").read_text("utf-8"), demo.cooling_plant()["day"]
    assert f"from about {days[demo.REFIT]:%Y-%m-%d}" in page
    assert f"fault: at {days[demo.BAD_READING]:%Y-%m-%d}" in page


def test_the_plot_of_folds_shows_the_purge():
    (ax,) = plot_folds(BlockSplit(3, length=3), np.arange(100, 130)).axes
    train, test = (lines.get_segments() for lines in ax.collections[2:4])
    assert [list(line[:, 0]) for line in (*train, *test)] == [[100, 107], [122, 129], [110, 119]]
    assert len(plot_folds(UnitSplit(2), list("abcabc")).axes[0].collections) == 4


@pytest.mark.parametrize(("days", "leading"), [(20, [0.44, 0.22, 0.10]), (40, [0.51, 0.22, 0.08])])
def test_the_worked_example_gives_the_lessons_coefficients(public_data, days, leading):
    example = runpy.run_path(Path(__file__).parents[2] / "examples" / "validation_lesson.py")
    prices = pd.read_csv(public_data / "stocks" / "prices_nyse.csv")
    *_, model = example["lesson_model"](prices, days)
    assert list(model.coef_[:3]) == pytest.approx(leading, abs=0.005)


def test_command_and_library_give_the_same_report(run, plant):
    done = run(*plant, "--model", "linear", "--lags", 2, "--fill", 1, "--json")
    report = audit("linear", read_table("plant.csv"), target="power", lags=2, prepare=[FillGaps(1)])
    assert json.loads(done.out) == json.loads(report.to_json())
