"""One table means the same to every question, and the command says what the library does."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import ifonly
from ifonly.data.simulated_machines import pump_fleet

ROWS, AHEAD = 150, 3
CLOCKS = {
    "working days at 16:00": pd.bdate_range("2024-01-01", periods=ROWS + AHEAD)
    + pd.Timedelta("16h"),
    "month ends": pd.date_range("2010-01-31", periods=ROWS + AHEAD, freq="ME"),
    "a clock change": pd.date_range(
        "2024-10-24", periods=ROWS + AHEAD, freq="h", tz="Europe/Berlin"
    ),
}


def shops(times):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"store": np.repeat(["north", "south"], ROWS)})
    table["date"] = times[:ROWS].append(times[:ROWS])
    table["control"] = rng.choice([0, 0.2], len(table))
    table["y"] = 50 + 30 * table["control"] + rng.normal(size=len(table))
    return table.sample(frac=1, random_state=0)


@pytest.mark.parametrize("indexed", [False, True], ids=["columns", "index"])
@pytest.mark.parametrize("times", CLOCKS.values(), ids=CLOCKS)
def test_windows_audits_and_forecasts_read_a_table_alike(times, indexed):
    table = shops(times).set_index(["store", "date"]) if indexed else shops(times)

    windows = ifonly.Windows.from_table(table, length=ROWS)  # fits only if there is no gap
    assert windows.unit_ids.tolist() == ["north", "south"]
    assert windows.channels == ("control", "y")

    report = ifonly.audit(Ridge(), table, target="y", lags=2, compare=False)
    assert not [note for note in report.notes if "gap" in note or "repeated" in note]
    assert report.predictions.groupby("unit")["time"].max().to_dict() == dict.fromkeys(
        ["north", "south"], times[ROWS - 1]
    )

    pytest.importorskip("torch")
    forecast = (
        ifonly.CausalDeepAR(horizon=AHEAD, max_epochs=1).fit(table).forecast(table).to_frame()
    )
    assert forecast["store"].tolist() == ["north"] * AHEAD + ["south"] * AHEAD
    assert forecast["date"].tolist() == list(times[ROWS:]) * 2


@pytest.fixture(scope="module")
def pumps(tmp_path_factory):
    """Pumps in C-MAPSS's format, which defines three columns as settings."""
    path, fleet = tmp_path_factory.mktemp("pumps") / "train_FD009.txt", pump_fleet(8, regimes=3)
    columns = np.full((len(fleet), 26), 500.0)
    columns[:, :3] = fleet[["pump", "day", "speed"]]
    columns[:, 6:8] = fleet[["bearing temperature", "vibration"]]
    np.savetxt(path, columns, "%.6g")
    return path


def test_the_command_and_the_library_give_the_same_results(pumps, run, tmp_path):
    def printed(*arguments):
        done = run(*arguments, "--json")
        assert done.status == 0, done.err
        return json.loads(done.out)

    def same(command, result, *keys):
        result = json.loads(result.to_json())
        assert {key: command[key] for key in keys} == {key: result[key] for key in keys}

    saved, table = tmp_path / "pump.ifonly", ifonly.read_table(pumps)
    windows = ifonly.Windows.from_table(table, length=10)
    model = ifonly.train(windows, fails_within=30)
    card = printed("train", pumps, "--length", 10, "--fails-within", 30, "--out", saved)
    assert len(card["settings"]) == card["regimes"] == 3
    same(card, model.card, "settings", "regimes", "held_out", "scores")

    explanation = ifonly.Explainer(model, windows).explain(windows.pick(3), budget=300)
    command = printed("explain", pumps, "--model", saved, "--id", 3, "--budget", 300)
    same(command, explanation, "sentence", "edits", "scores", "counterfactuals")

    report = ifonly.audit_classifier(model, windows)
    same(printed("audit", pumps, "--model", saved), report, "headline", "skill", "scores")
