import json
import subprocess
import sys

import numpy as np
import pytest

import ifonly
from ifonly.data.simulated_machines import pump_fleet
from ifonly.models.model import Model


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plant")
    table = pump_fleet(8)
    table.to_csv(folder / "pumps.csv", index=False)
    today = table[table.pump == 3].tail(20)
    today[today.columns[::-1]].to_csv(folder / "today.csv", index=False)
    ifonly.train(ifonly.Windows.from_table(table, length=20), fails_within=30).save(
        folder / "m.ifonly"
    )
    return folder


@pytest.fixture
def explain(plant, run, monkeypatch):
    monkeypatch.chdir(plant)
    return lambda *more, data="pumps.csv": run(
        "explain", data, "--model", "m.ifonly", "--budget", 600, *more
    )


def test_it_explains_a_units_last_window(explain, plant):
    done = explain("--id", 3, "--out", "alarm.html")
    assert done.status == 0 and done.out.startswith("pump 3, up to day")
    assert "the model would have said healthy" in (plant / "alarm.html").read_text("utf-8")


def test_json_holds_an_answer_that_the_model_accepts(explain, plant):
    result = ifonly.Explanation.from_json(explain("--id", 3, "--confidence", 0.8, "--json").out)
    model = ifonly.load_model(plant / "m.ifonly")
    assert (
        model.predict_proba(result.counterfactual[None])[0, list(model.classes_).index("healthy")]
        >= 0.8
    )


def test_a_window_may_come_from_another_file_with_its_columns_in_another_order(explain):
    apart = json.loads(explain("--reference", "pumps.csv", "--json", data="today.csv").out)
    together = json.loads(explain("--id", 3, "--json").out)
    assert apart["provenance"]["data"] == "today.csv"
    apart["provenance"]["data"] = "pumps.csv"
    assert apart == together


def test_the_library_gives_what_the_command_does(explain, run):
    model = Model.load("m.ifonly")
    windows = model.read("pumps.csv")
    explainer = ifonly.Explainer(model, windows)
    result = explainer.explain(windows.pick(3), budget=600)
    assert explain("--id", 3, "--json").out.strip() == result.to_json()
    assert (result.provenance.data, result.provenance.model) == ("pumps.csv", "m.ifonly")
    assert explainer.explain(windows.pick(3, at=25)).status == "already"

    board = ifonly.compare(explainer, windows, methods=["comte"], cases=2, repeats=0, budget=100)
    options = "--methods", "comte", "--cases", 2, "--repeats", 0, "--budget", 100, "--json"
    told = json.loads(run("compare", "pumps.csv", "--model", "m.ifonly", *options).out)
    assert told["provenance"] == json.loads(board.to_json())["provenance"]
    assert told["sentence"] == board.sentence
    assert [case["name"] for case in told["cases"]] == [case.name for case in board.cases]


def test_constraints_come_from_a_file_and_not_found_exits_with_one(explain, plant):
    (plant / "limits.toml").write_text("editable = [[0, 1]]\n")
    done = explain("--id", 3, "--constraints", "limits.toml")
    assert done.status == 1 and "loosen the constraints" in done.out


def test_a_healthy_window_needs_no_edit(explain):
    done = explain("--id", 3, "--at", 25)
    assert (done.status, done.out[:30]) == (0, "The model already says healthy")


def test_a_function_and_an_array(run, tmp_path):
    np.save(tmp_path / "w.npy", np.random.default_rng(0).normal(size=(60, 12, 2)))
    (tmp_path / "rule.py").write_text("def high(w):\n    return w[:, :, 1].mean(1) * 9\n")
    model = f"{tmp_path / 'rule.py'}:high"
    done = run(
        "explain",
        tmp_path / "w.npy",
        "--layout",
        "channels_last",
        "--model-layout",
        "channels_last",
        "--model",
        model,
        "--json",
    )
    assert {edit["channel"] for edit in json.loads(done.out)["edits"]} == {"channel_1"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "--id"),
        (("--id", 99), "Unknown pump"),
        (("--id", 3, "--target", "helthy"), "Did you mean 'healthy'"),
        (("--id", 3, "--target", ">=x"), "Cannot read the band"),
        (("--id", 3, "--constraints", "absent.toml"), "Cannot read absent.toml"),
        (("--id", 3, "--out", "pumps.csv/page.html"), "Cannot write"),
        (("--idd", 3), "--idd"),
    ],
)
def test_a_refusal_is_one_line_and_status_two(explain, options, message):
    done = explain(*options)
    assert done.status == 2 and message in done.err.splitlines()[-1]
    assert done.err.splitlines()[-1].startswith("ifonly: ")


def test_importing_loads_nothing_heavy():
    code = (
        "import sys, ifonly, ifonly.cli.main; assert 'numpy' not in sys.modules; ifonly.Explainer;"
        "print({'torch', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
