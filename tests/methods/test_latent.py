"""The autoencoder: its score, and its file."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from methods.worlds import ALARM, CHANNELS, REFERENCE, alarm, explainer, prepared
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import ifonly
from ifonly.counterfactuals.methods import Latent
from ifonly.counterfactuals.methods.latent.autoencoder import Autoencoder

SAMPLE = Path(__file__).parents[1] / "samples" / "autoencoder-1.vae"


def test_the_difference_is_applied_only_where_it_is_needed():
    result = prepared("latent").explain(ALARM, 0, budget=1000)
    moved = result.counterfactual != ALARM
    assert moved.sum() == moved[0, 16:32].sum()
    assert 0 < result.scores.extra["reconstruction_error"] < 0.5
    assert "reconstruction rank" in result.to_html()


def test_reconstruction_error_tells_real_windows_from_shuffled_ones():
    reference = explainer().reference
    autoencoder, real = Autoencoder.load(SAMPLE, reference), reference.standard
    shuffled = np.random.default_rng(0).permuted(real, axis=2)
    assert np.median(autoencoder.errors(real)) < autoencoder.real_errors.max()
    assert autoencoder.errors(shuffled).min() > autoencoder.real_errors.max()


def test_a_saved_autoencoder_gives_the_same_answer_without_torch(tmp_path, monkeypatch):
    torch, file = pytest.importorskip("torch"), tmp_path / "heat.vae"
    state = torch.get_rng_state()
    first = explainer(method=Latent(file, updates=120)).explain(ALARM, 0, budget=200)
    assert torch.equal(state, torch.get_rng_state())
    plain = explainer()
    monkeypatch.setitem(sys.modules, "torch", None)
    again = plain.replace(method=f"latent:{file}").explain(ALARM, 0, budget=200)
    assert first.found and again.provenance.options["method"] == "latent"
    assert replace(again, provenance=first.provenance).to_json() == first.to_json()
    with pytest.raises(ifonly.IfonlyError, match="'torch' extra"):
        plain.replace(method="latent")


def test_the_command_line_uses_a_file_of_version_1(tmp_path, run):
    np.save(tmp_path / "windows.npy", REFERENCE)
    done = run(
        *("explain", tmp_path / "windows.npy", "--layout", "channels_first", "--budget", 200),
        *("--channels", ",".join(CHANNELS), "--model", "methods.worlds:alarm"),
        *("--method", f"latent:{SAMPLE}", "--model-layout", "channels_first"),
    )
    assert done.status == 0, done.err
    assert "Had heat" in done.out


def test_a_file_that_does_not_suit_is_refused():
    with pytest.raises(ifonly.IfonlyError, match="is for 40 steps of 'heat'"):
        ifonly.Explainer(alarm, REFERENCE[:, :2], layout="channels_first", method=Latent(SAMPLE))
    noise = np.random.default_rng(0).normal(size=REFERENCE.shape)
    with pytest.raises(ifonly.IfonlyError, match="trained on other signals"):
        explainer(reference=noise, method=Latent(SAMPLE))
    with pytest.raises(ifonly.IfonlyError, match="trained with dimensions=8"):
        explainer(method=Latent(SAMPLE, dimensions=9))


@pytest.mark.parametrize(
    ("header", "arrays", "message"),
    [
        ({"version": "2"}, {}, "Upgrade ifonly"),
        ({"format": "ifonly-model"}, {}, "not a readable autoencoder"),
        ({"about": "{"}, {}, "damaged"),
        ({}, {"decoder_hidden": np.zeros((2, 2), np.float32)}, "damaged"),
        ({}, {"real_errors": np.array([np.nan])}, "damaged"),
    ],
)
def test_a_foreign_newer_or_damaged_file_is_refused_and_kept(tmp_path, header, arrays, message):
    with safe_open(SAMPLE, "numpy") as sample:
        save_file(
            load_file(SAMPLE) | arrays, file := tmp_path / "a.vae", sample.metadata() | header
        )
    before = file.read_bytes()
    with pytest.raises(ifonly.IfonlyError, match=message):
        explainer(method=Latent(file))
    assert file.read_bytes() == before
