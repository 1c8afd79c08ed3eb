import json
import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors import safe_open
from safetensors.numpy import save_file

import ifonly
from ifonly import IfonlyError, Windows, load_model
from ifonly.data.simulated_machines import pump_fleet

SAMPLES = Path(__file__).parents[1] / "samples"


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())


@pytest.fixture(scope="module")
def windows():
    return Windows.from_table(pump_fleet(6, regimes=2), length=12, stride=20)


def rewritten(change, kind="forest"):
    with safe_open(SAMPLES / f"model-{kind}-1.ifonly", "numpy") as file:
        arrays, header = {key: file.get_tensor(key) for key in file.keys()}, file.metadata()  # noqa: SIM118
    card = json.loads(header["card"])
    change(arrays, card, header)
    save_file(arrays, "changed.ifonly", header | {"card": json.dumps(card)})
    return "changed.ifonly"


@pytest.mark.parametrize("goal", [{"fails_within": 30}, {"remaining_life": True}])
def test_a_saved_model_comes_back_the_same(windows, goal):
    model = ifonly.train(windows, settings=["speed"], **goal)
    model.save("model.ifonly")
    loaded = load_model("model.ifonly")
    assert (type(loaded), loaded.card) == (type(model), model.card)
    assert (loaded.outputs(windows) == model.outputs(windows)).all()


@pytest.mark.parametrize(("kind", "total"), [("forest", 33.28), ("lstm", 36.012)])
def test_version_1_opens_without_torch_and_answers_as_it_did(kind, total, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    model = load_model(SAMPLES / f"model-{kind}-1.ifonly")
    pump = Windows.from_table(pump_fleet(1, regimes=2, random_state=1), length=12)
    assert model.predict_proba(pump)[:, 1].sum() == pytest.approx(total, abs=0.02)


def test_version_2_opens_and_answers_as_it_did():
    model = load_model(SAMPLES / "model-forest-2.ifonly")
    pump = Windows.from_table(pump_fleet(1, regimes=2, random_state=1), length=12)
    assert model.card.refitted and "2 still ran" in model.card.notes[0]
    assert model.predict_proba(pump)[:, 1].sum() == pytest.approx(32.31, abs=0.02)


def test_a_newer_version_is_refused():
    with pytest.raises(IfonlyError, match=r"version 3.*Upgrade"):
        load_model(rewritten(lambda arrays, card, header: header.update(version="3")))


@pytest.mark.parametrize(
    "change",
    [
        lambda arrays, card, _: arrays["learner.children"].fill(0),  # a walk without end
        lambda arrays, card, _: arrays["learner.feature"].fill(10**6),
        lambda arrays, card, _: arrays["learner.value"].fill(np.nan),
        lambda arrays, card, _: arrays["regimes.scales"].fill(0),
        lambda arrays, card, _: arrays.pop("learner.roots"),
        lambda arrays, card, _: card.update(kind="lstm"),
        lambda arrays, card, _: card.update(length=10**12),
        lambda arrays, card, _: card.update(channels="flow"),
        lambda arrays, card, _: card.update(settings=["load"]),
        lambda arrays, card, _: card["classes"].append("worn"),
    ],
)
def test_a_file_whose_parts_disagree_is_refused(change):
    with pytest.raises(IfonlyError, match="damaged"):
        load_model(rewritten(change))


@pytest.mark.parametrize("kept", [0, 5, 100, -10])
def test_a_file_cut_short_is_refused(kept):
    Path("cut.ifonly").write_bytes((SAMPLES / "model-lstm-1.ifonly").read_bytes()[:kept])
    with pytest.raises(IfonlyError, match="cut short"):
        load_model("cut.ifonly")


class LeavesAMark:
    def __reduce__(self):
        return Path.touch, (Path("mark"),)


@pytest.mark.parametrize("name", ["m.pkl", "m.JOBLIB", "m.pt", "m.pt2", "m.ifonly"])
def test_no_code_runs_without_trust(name):
    Path(name).write_bytes(pickle.dumps(LeavesAMark()))
    with pytest.raises(IfonlyError, match="--trust"):
        load_model(name)
    assert not Path("mark").exists()


def test_a_trusted_pickle_loads():
    Path("mean.pkl").write_bytes(pickle.dumps(np.mean))
    assert load_model("mean.pkl", trust=True) is np.mean
    Path("broken.pkl").write_bytes(b"not a pickle")
    with pytest.raises(IfonlyError, match="Cannot load"):
        load_model("broken.pkl", trust=True)


def test_a_trusted_torch_module_loads_and_bare_weights_do_not():
    torch = pytest.importorskip("torch")
    network = torch.nn.Linear(3, 2)
    torch.save(network, "whole.pt")
    torch.save(network.state_dict(), "weights.pth")
    assert torch.equal(load_model("whole.pt", trust=True).weight, network.weight)
    with pytest.raises(IfonlyError, match=r"file\.py:name"):
        load_model("weights.pth", trust=True)


def test_functions_come_from_this_folder_a_file_or_a_package():
    Path("other").mkdir()
    Path("alarm_rule.py").write_text("def score(x): return x + 1")
    Path("other/alarm_limit.py").write_text("LIMIT = 2")
    Path("other/alarm_rule.py").write_text("from alarm_limit import *\nscore = LIMIT.__add__")
    Path("json.py").write_text("def score(x): return x + 3")
    specs = ["alarm_rule:score", "other/alarm_rule.py:score", "json.py:score"]
    assert [load_model(spec)(0) for spec in specs] == [1, 2, 3]
    assert sys.modules["json"] is json
    assert load_model("numpy:linalg.norm") is np.linalg.norm


def test_an_onnx_path_is_passed_on():
    Path("network.onnx").touch()
    assert load_model("network.onnx") == Path("network.onnx")


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("absent.ifonly", "no model file"),
        ("absent.py:score", "no Python file"),
        ("absent:score", "No module named 'absent'"),
        ("numpy:score", "has no 'score'"),
        ("numpy:ndarray", "is a class"),
        ("faulty.py", "faulty.py:predict"),
        ("faulty:score", "ZeroDivisionError"),
    ],
)
def test_refusals(spec, message):
    Path("faulty.py").write_text("1 / 0")
    with pytest.raises(IfonlyError, match=message):
        load_model(spec)


def test_a_model_that_learnt_ids_labels_and_weeks_as_numbers_takes_them_as_written(tmp_path):
    """As every model of the first release did."""
    weeks = pd.date_range("2021-01-04", periods=50, freq="7D").strftime("%G%V").astype(int)
    table = pd.DataFrame({"machine": np.repeat(range(1, 6), 50), "week": np.tile(weeks, 5)})
    table["state"] = (table["week"] > 202130).astype(int)
    table["temp"] = np.random.default_rng(0).normal(9 * table["state"])
    model = ifonly.train(Windows.from_table(table, length=4, label="state"))
    table[["machine", "state"]] = table[["machine", "state"]].map("{:03}".format)
    table.to_csv("log.csv", index=False)
    written = ifonly.Model(model).read("log.csv", label="state")
    assert written.pick(3).unit_ids.tolist() == ["003"]
    report = ifonly.audit_classifier(model, written)
    assert set(map(int, report.predictions["unit"])) == set(model.card.held_out)
    assert report.scores["accuracy"] > 0.9
