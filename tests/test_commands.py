"""What is learnt on one command holds for the others."""

import json
import shutil
import sys
from contextlib import chdir, contextmanager
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ifonly.cli.main import COMMANDS, main

MODEL = "--model model.ifonly --budget 40"
# A quick job for each command, and its option that writes a file.
JOBS = {
    "describe": ("plant.csv", None),
    "train": ("plant.csv --label state --length 6 --stride 3", "--out new.ifonly"),
    "explain": (f"plant.csv {MODEL} --id 1", "--out a.html"),
    "diagnose": ("plant.csv --model model.ifonly --id 1 --reference calm.csv", "--out a.html"),
    "compare": (f"plant.csv {MODEL} --methods comte --cases 2 --repeats 0", "--out a.html"),
    "timeline": (f"plant.csv {MODEL} --id 1 --clusters 2 --stride 3", "--out a.html"),
    "fleet": (f"plant.csv {MODEL} --stride 9 --study new.db", "--out a.html"),
    "watch": (f"plant.csv {MODEL} --stride 9 --study w.db --lasts 9 --once", None),
    "review": ("study.db", "--export-constraints a.toml"),
    "forecast": ("plant.csv --target heat --control load --horizon 2", "--out a.html"),
    "audit": ("plant.csv --target heat --lags 2 --folds 2 --compare no", "--out a.html"),
    "demo": ("", "--out pages"),
}
READING = {"--unit", "--time", "--dates", "--missing", "--resample", "--sample-rate"}
SYNONYMS = {"--output", "--random-state", "--n-jobs", "--unit-id", "--as-json", "--data"}


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("plant"), np.random.default_rng(0)
    table = pd.DataFrame({"machine": np.repeat([1, 2], 60), "cycle": np.tile(np.arange(60), 2)})
    table["load"] = rng.random(120)
    table["heat"] = table["cycle"] / 60 + rng.normal(0, 0.05, 120)
    table["state"] = np.where(table["cycle"] > 35, "hot", "ok")
    table.rename(columns={"heat": "heat (°C)"}).to_csv(folder / "plant.csv", index=False)
    calm = pd.DataFrame({"load": rng.random(300), "heat": rng.normal(0.3, 0.05, 300)})
    calm.to_csv(folder / "calm.csv", index_label="cycle")
    with chdir(folder):
        assert main(["train", *JOBS["train"][0].split()]) == 0
        assert main(f"fleet plant.csv {MODEL} --stride 9".split()) == 0
    return folder


@pytest.mark.parametrize("name", COMMANDS)
def test_the_commands_agree(name, plant, run, tmp_path, monkeypatch):
    if name == "forecast":
        pytest.importorskip("torch")
    monkeypatch.chdir(shutil.copytree(plant, tmp_path / "plant"))
    job, writing = (part.split() if part else [] for part in JOBS[name])

    def refusal(*arguments):
        done = run(name, *arguments)
        assert (done.status, done.out) == (2, "")
        assert done.err.startswith("ifonly: ") and done.err.count("\n") == 1
        return done.err

    usage = run(name, "--help")
    options = {word for word in usage.out.split() if word.startswith("--")}
    assert usage.status == 0 and f"ifonly {name} " in usage.out.partition("Examples:")[2]
    assert "--json" in options and not options & SYNONYMS
    assert options >= READING or name in ("review", "demo")
    assert "--seed" in options or name in ("describe", "diagnose", "review", "demo")
    assert "--colour" in refusal(*job, "--colour")

    inputs = [word for word in job if Path(word).is_file()]
    for path in inputs if writing else ():
        Path("link.html").unlink(missing_ok=True)
        Path("link.html").hardlink_to(path)
        assert "overwrite" in refusal(*job, writing[0], path)
        assert "overwrite" in refusal(*job, writing[0], "link.html")
    if writing:
        assert "Cannot write" in refusal(*job, writing[0], f"plant.csv/{writing[1]}")
    if job:
        assert "absent.csv" in refusal("absent.csv", *job[1:])
    if name == "demo":  # its pages have a test of their own
        monkeypatch.setattr("ifonly.demo.index._PAGES", [("audit", "Does it hold up?", "audit")])

    module, stages, existed = import_module(f"ifonly.cli.{name}"), [], []

    @contextmanager
    def progress_bar():
        yield lambda stage, done, total: stages.append(stage)

    def write(text, write=sys.stdout.write):
        existed.append(not writing or Path(writing[1]).exists())
        return write(text)

    monkeypatch.setattr(module, "progress_bar", progress_bar, raising=False)
    monkeypatch.setattr(sys.stdout, "write", write)
    done = run(name, *job, *writing, "--json")
    assert done.status == 0 and existed and all(existed)
    assert isinstance(json.loads(done.out.encode("ascii"), parse_constant=pytest.fail), dict)
    assert not writing or f"Wrote {writing[1]}" in done.err
    assert stages or name in ("describe", "review")
    assert all(Path(path).read_bytes() == (plant / path).read_bytes() for path in inputs)
