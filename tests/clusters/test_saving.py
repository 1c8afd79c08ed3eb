import json
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from sklearn.linear_model import RidgeClassifier

from ifonly import ClusterExplainer, IfonlyError, Windows

SAMPLE = Path(__file__).parents[1] / "samples" / "clusters-1.safetensors"


def answer(result):
    """Its JSON, without where it came from."""
    return json.loads(result.to_json()) | {"provenance": None}


@pytest.mark.parametrize("dated", [False, True])
def test_a_loaded_explainer_answers_alike(make_fleet, model, tmp_path, dated):
    table = make_fleet(6, regimes=True)
    if dated:
        table["machine"] = "pump " + table["machine"].astype(str)
        table["cycle"] = np.datetime64("2024-01-01") + table["cycle"].to_numpy().astype("m8[h]")
    windows = Windows.from_table(table, length=12)
    clusters = ClusterExplainer(model, windows, settings=["load"])
    clusters.save(tmp_path / "saved")
    loaded, unit = ClusterExplainer.load(tmp_path / "saved", model), windows.unit_ids[0]
    assert answer(loaded.timeline(unit_id=unit)) == answer(clusters.timeline(unit_id=unit))
    assert loaded.candidates == clusters.candidates


@pytest.mark.parametrize("kind", ["estimator", "logits", "named labels"])
def test_classes_survive_saving(kind, tmp_path):
    series = np.random.default_rng(0).normal(size=(60, 6)).astype(np.float32)
    model, classes = {
        "estimator": (RidgeClassifier().fit(series, np.where(series[:, 0] > 0, 1, -1)), None),
        "logits": (lambda x: x[:, :3] * 5, ["c", "a", "b"]),
        "named labels": (lambda x: np.where(x[:, 0] > 0, 1, -1), ["low", "high"]),
    }[kind]
    clusters = ClusterExplainer(model, series, classes=classes)
    clusters.save(tmp_path / "saved")
    loaded = ClusterExplainer.load(tmp_path / "saved", model)
    assert answer(loaded.explain(series[0])) == answer(clusters.explain(series[0]))


def test_version_1_opens(model):
    clusters = ClusterExplainer.load(SAMPLE, model)
    result = clusters.explain(clusters.reference.pick(2))
    assert (result.verdict, result.counterfactual.verdict) == ("worn", "healthy")
    assert "load" in result.note


def test_another_model_is_refused(model):
    with pytest.raises(IfonlyError, match="verdict differs"):
        ClusterExplainer.load(SAMPLE, lambda x: np.where(model(x) == "worn", "healthy", "worn"))


@pytest.mark.parametrize(
    ("arrays", "metadata", "message"),
    [
        ({}, {"version": "3"}, "Upgrade ifonly"),
        ({}, {"format": "other"}, "not a saved ClusterExplainer"),
        ({}, {"header": "{}"}, "damaged"),
        ({"labels": lambda a: a[1:]}, {}, "damaged"),
        ({"verdicts": lambda a: a + 9}, {}, "damaged"),
        ({"units": lambda a: a + 99}, {}, "damaged"),
        ({"centres": lambda a: a[::-1].copy()}, {}, "do not fit its centres"),
    ],
)
def test_a_changed_file_is_refused(model, tmp_path, arrays, metadata, message):
    stored = load_file(SAMPLE)
    with safe_open(SAMPLE, "numpy") as file:
        metadata = file.metadata() | metadata
    stored |= {name: change(stored[name]) for name, change in arrays.items()}
    save_file(stored, tmp_path / "changed", metadata)
    with pytest.raises(IfonlyError, match=message):
        ClusterExplainer.load(tmp_path / "changed", model)


def test_a_missing_or_cut_file_is_refused(model, tmp_path):
    with pytest.raises(IfonlyError, match="Cannot read"):
        ClusterExplainer.load(tmp_path / "cut", model)
    (tmp_path / "cut").write_bytes(SAMPLE.read_bytes()[:-9])
    with pytest.raises(IfonlyError, match="cut short"):
        ClusterExplainer.load(tmp_path / "cut", model)
