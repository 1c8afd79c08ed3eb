import json
import shlex

import numpy as np
import pandas as pd
import pytest

import ifonly


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    days = pd.date_range("2024-01-01", periods=60).delete([20, 21, 22, 23])
    table = pd.DataFrame({"line": np.repeat(list("ABCDEF"), 56), "day": np.tile(days, 6)})
    table["fault"] = np.tile(np.arange(56) > 40, 6).astype(int)
    table["heat (°C)"] = (rng.normal(60, 1, len(table)) + 5 * table.fault).round(2)
    table["rated"] = 100
    table.to_csv("my log.csv", index=False, sep=";", decimal=",")
    return "my log.csv"


def test_says_what_was_understood(run, log):
    out = run("describe", log).out
    assert "Units: 6 in 'line', with 56 rows each." in out
    assert "Time: 'day', from 2024-01-01 to 2024-02-29, in steps of 1D." in out
    assert "Gaps: 6. The longest, after 2024-01-20, is 5 steps." in out
    assert "Constant: 'rated'." in out
    assert "°C" in out


def test_the_next_command_keeps_the_reading_options_and_runs(run, log):
    facts = json.loads(run("describe", log, "--missing", "-200", "--json").out)
    assert (facts["rows"], facts["unit"], facts["time"], facts["gaps"]) == (336, "line", "day", 6)
    assert facts["commands"][0] == (
        'ifonly train "my log.csv" --missing -200 --unit line --time day --length 14 '
        "--label fault --out model.ifonly"
    )
    done = run(*shlex.split(facts["commands"][0])[1:])
    assert done.status == 0, done.err


def test_archives_refuse_options_for_tables(run, tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((3, 8)))
    assert "3 windows of 1 channel by 8 samples" in run("describe", tmp_path / "a.npy").out
    done = run("describe", tmp_path / "a.npy", "--resample", "1s")
    assert (done.status, done.out) == (2, "")
    assert "Leave out --resample" in done.err


def test_the_library_says_the_same_as_the_command(run, log):
    description = ifonly.describe(log, missing=[-200, 9999])
    printed = json.loads(run("describe", log, "--missing=-200,9999", "--json").out)
    record = json.loads(description.to_json())
    assert record.pop("provenance")["data"] == printed.pop("provenance")["data"] == log
    assert record == printed
    assert "6 in &#39;line&#39;" in description.to_html()
