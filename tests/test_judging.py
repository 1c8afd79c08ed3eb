"""No all-clear on rows that were not judged, and channels that are found by name."""

import json

import numpy as np
import pandas as pd
import pytest

import ifonly
from ifonly import IfonlyError, Windows
from ifonly.data.unjudged import NoWindows

LENGTH = 24
MODEL = """
import numpy as np

def predict(windows):
    worn = 1 / (1 + np.exp(-3 * (windows[:, 0, -6:].mean(axis=1) - 62)))
    return np.c_[1 - worn, worn]
"""


def predict(windows):
    scope = {}
    exec(MODEL, scope)
    return scope["predict"](windows)


def machine(worn_from=80, rows=120, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "time": pd.date_range("2024-03-01", periods=rows, freq="h"),
            "temp": 60 + rng.normal(0, 0.3, rows) + 4 * (np.arange(rows) >= worn_from),
            "flow": 10 + rng.normal(0, 0.3, rows),
        }
    )


def blank(table, rows, name="flow"):
    return table.assign(**{name: table[name].mask(table.index.isin(rows))})


@pytest.fixture
def ask(run, tmp_path):
    (tmp_path / "own.py").write_text(MODEL)

    def ask(command, table, *more, reference=None):
        table.to_csv(tmp_path / "data.csv", index=False)
        if reference is not None:
            reference.to_csv(tmp_path / "history.csv", index=False)
            more += ("--reference", tmp_path / "history.csv")
        model = ("--model", f"{tmp_path / 'own.py'}:predict", "--trust", "--classes", "ok,worn")
        shape = ("--length", LENGTH, "--model-layout", "channels_first", "--budget", 100)
        return run(command, tmp_path / "data.csv", *model, *shape, *more)

    return ask


@pytest.fixture(scope="module")
def explainer():
    reference = Windows.from_table(machine(200, 300, seed=1), length=LENGTH)
    return ifonly.Explainer(predict, reference, classes=["ok", "worn"])


HOLES = {
    "blank cells": lambda table: blank(table, [70, 90, 110]),
    "a blank last row": lambda table: blank(table, [70, 90, 110, 119]),
    "missing rows": lambda table: table.drop([70, 90, 91, 110]),
    "rows that differ": lambda table: pd.concat([table, table.loc[[70, 90, 110]].assign(flow=9)]),
}


@pytest.mark.parametrize("holes", HOLES.values(), ids=HOLES)
def test_brief_holes_are_bridged_for_judging_only(holes, explainer):
    whole = machine()
    windows = Windows.from_table(holes(whole), length=LENGTH)
    assert len(windows) == 70 - LENGTH + 1 and not windows.bridged.any()
    latest = windows.pick()
    assert (latest.times[0] == whole["time"][-LENGTH:]).all()
    held = latest.filled[0]
    assert held[1, 110 - 96] and latest.values[0, 1, 110 - 96] == whole["flow"][109]
    assert (latest.values[0][~held] == whole[["temp", "flow"]][-LENGTH:].to_numpy().T[~held]).all()
    result = explainer.explain(latest, budget=50)
    assert result.case.verdict == "worn" and "bridged" in str(result)
    assert "bridged" in ifonly.Explanation.from_json(result.to_json()).lead
    stale = explainer.explain(windows[-1])
    assert stale.status == "not found" and "no all-clear" in stale.sentence
    assert explainer.explain(windows[0]).status == "already"


def test_the_commands_find_the_alarm_behind_brief_holes(ask):
    table = blank(machine(), [70, 90, 110])
    done = ask("explain", table)
    assert "2024-03-05 23:00" in done.out and "worn" in done.out and "bridged" in done.out
    done = ask("timeline", table, "--clusters", 2)
    assert done.status == 0 and "first lasting alarm" in done.out and "brief holes" in done.out


def test_an_all_clear_names_its_window_and_what_was_bridged(ask):
    done = ask("explain", blank(machine(999), [119]))
    assert done.status == 0 and "already says ok" in done.out
    assert "2024-03-05 23:00" in done.out and "'flow'" in done.out and "latest" in done.out


def test_a_dead_sensor_stops_every_all_clear(ask):
    table = machine(116).astype({"flow": object})
    table.loc[116:, "flow"] = "Bad"
    done = ask("explain", table)
    assert done.status == 2 and "'flow' has no reading since 2024-03-05 20:00" in done.err
    assert not done.out
    assert ask("explain", table, "--at", "2024-03-05T21:00").status == 0
    done = ask("timeline", table, "--json", "--clusters", 2, reference=machine())
    told = json.loads(done.out)
    assert done.status == 1 and "no all-clear" in told["headline"]
    assert told["unjudged"]["channels"] == ["flow"]
    done = ask("compare", table, reference=machine())
    assert done.status == 2 and "'flow' has no reading since" in done.err


@pytest.mark.parametrize(
    ("columns", "rows", "more", "cause"),
    [
        (["temp", "flow"], range(114, 120), (), "'temp', 'flow' have no reading since"),
        (["temp", "flow"], range(114, 120), ("--resample", "1h"), "after 2024-03-05 17:00"),
        (["temp"], range(120), (), "'temp' has no reading at all"),
        (["time"], range(114, 120), (), "no 'time' is given in 6 rows"),
    ],
)
def test_nothing_that_is_lost_on_the_way_leaves_an_all_clear(ask, columns, rows, more, cause):
    table = machine(114).assign(comment=None)
    for name in columns:
        table = blank(table, rows, name)
    done = ask("explain", table, *more)
    assert done.status == 2 and cause in done.err


def test_a_hole_in_a_column_that_the_model_does_not_get_stops_nothing(ask):
    table = blank(machine().assign(spare=1.5), range(100, 120), "spare")
    done = ask("explain", table, reference=machine(seed=1))
    assert "2024-03-05 23:00" in done.out and "worn" in done.out and "spare" not in done.err


def test_each_unit_that_cannot_be_judged_has_a_record():
    rows = machine().assign(time=np.arange(120))
    units = {
        "fine": rows,
        "dead": blank(rows, range(110, 120)),
        "mended": blank(rows, range(100, 110), "temp"),
        "paused": rows.drop(range(100, 115)),
        "new": rows[:5],
        "never": blank(rows, range(120)),
    }
    table = pd.concat(units, names=["pump", None]).droplevel(1)
    windows = ifonly.Model(predict).cut(table, length=LENGTH)
    found = {u.unit_id: (u.cause, u.channels, u.since, u.last_judged) for u in windows.unjudged}
    assert found == {
        "dead": ("missing", ("flow",), 110, 111),
        "mended": ("missing", ("temp",), 100, 101),
        "paused": ("gap", (), 99, 99),
        "new": ("short", (), 0, None),
        "never": ("missing", ("flow",), 0, None),
    }
    assert windows.pick("fine").ends == [119]
    for unit in found:
        with pytest.raises(IfonlyError, match=f"pump {unit} .*cannot be judged"):
            windows.pick(unit)
    with pytest.raises(NoWindows) as refusal:
        ifonly.Model(predict).cut(table.loc[["new", "never"]], length=LENGTH)
    assert {unit.unit_id for unit in refusal.value.unjudged} == {"new", "never"}


def test_no_unit_borrows_a_reading_and_no_label_is_needed():
    rows = machine().assign(state=["ok"] * 100 + [None] * 20)
    table = pd.concat({"a": rows, "b": blank(rows, [0])}, names=["pump", None]).droplevel(1)
    windows = Windows.from_table(table, length=LENGTH, label="state", stride=5)
    assert not windows.judged().bridged.any()
    assert set(ifonly.Model(predict).cut(table, length=LENGTH, label="state").labels) == {"ok"}
    assert windows.pick("b").ends == rows["time"].to_numpy()[-1]


def test_a_reference_leaves_out_bridged_windows():
    model = ifonly.Model(predict)
    windows = model.cut(blank(machine(), [70]), length=LENGTH)
    assert windows.bridged.sum() == LENGTH
    assert len(model.reference(windows)) == len(windows) - LENGTH


@pytest.mark.parametrize("rearranged", ["data", "reference"])
def test_either_file_may_have_its_columns_in_another_order(ask, rearranged):
    tables = {"data": machine(), "reference": machine(seed=1)}
    tables[rearranged] = tables[rearranged][["flow", "time", "temp"]]
    done = ask("explain", tables["data"], "--json", reference=tables["reference"])
    case = json.loads(done.out)["case"]
    assert case["verdict"] == "worn" and case["channels"] == ["temp", "flow"]


def test_an_order_that_nothing_tells_is_asked_for(ask):
    table = machine().assign(flow=machine(40)["temp"])
    other = table[["time", "flow", "temp"]]
    done = ask("explain", table, reference=other)
    assert done.status == 2 and "--channels" in done.err
    assert "worn" in ask("explain", table, "--channels", "temp,flow", reference=other).out


def test_a_table_as_the_window_is_matched_by_name(explainer):
    table = machine().set_index("time").rename(columns=str.upper)[["FLOW", "TEMP"]]
    case = explainer.explain(table.tail(LENGTH), budget=50).case
    assert case.verdict == "worn" and "2024-03-05 23:00" in case.name
    assert (case.window[0] == table["TEMP"][-LENGTH:]).all()


def test_the_columns_of_a_trained_model_are_found_or_missed_aloud():
    rows = machine().assign(state=["ok"] * 80 + ["worn"] * 40).drop(columns="time")
    lines = [rows.assign(line=n, shift=np.arange(120) + 120 * n) for n in range(5)]
    table = pd.concat(lines, ignore_index=True)
    learnt = Windows.from_table(table, unit="line", time="shift", length=8, label="state")
    model = ifonly.Model(ifonly.train(learnt))
    windows = model.cut(table.rename(columns=str.title))
    assert (windows.unit_name, windows.time_name, len(windows)) == ("Line", "Shift", len(learnt))
    with pytest.raises(IfonlyError, match=r"time column 'shift'.*--time"):
        model.cut(table.rename(columns={"shift": "turn"}))
    with pytest.raises(IfonlyError, match=r"unit column 'line'.*--unit belt"):
        model.cut(table.rename(columns={"line": "belt"}))
    assert len(model.cut(lines[0].drop(columns="line"))) == 113
    assert len(model.cut(lines[0].drop(columns="shift"), time="none")) == 113


@pytest.mark.parametrize("fleet_is_reference", [True, False])
def test_one_of_two_files_may_lack_the_unit_column(ask, fleet_is_reference):
    fleet = pd.concat(machine(seed=seed).assign(lane=f"L{seed}") for seed in range(2))
    data, history = (machine(), fleet) if fleet_is_reference else (fleet, machine())
    more = () if fleet_is_reference else ("--id", "L1")
    assert "says worn" in ask("explain", data, "--unit", "lane", *more, reference=history).out
    assert "Unknown unit" in ask("explain", data, "--unit", "lain", reference=history).err


def test_a_trained_model_names_what_it_lacks_and_takes_no_quality_for_ids():
    fleet = pd.concat(machine(seed=seed).assign(lane=seed) for seed in range(5))
    fleet["state"] = fleet.temp > 62
    model = ifonly.Model(
        ifonly.train(Windows.from_table(fleet, unit="lane", length=6, label="state"))
    )
    assert len(model.cut(machine().assign(quality=np.repeat(["Good", "Fair"], 60)))) == 115
    with pytest.raises(IfonlyError, match="The model needs 'flow'"):
        model.cut(machine().drop(columns="flow"))
