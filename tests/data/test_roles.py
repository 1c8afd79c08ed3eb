"""Which column is the unit, and which the time."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import ifonly
from ifonly import Windows
from ifonly.data.panel import Panel
from ifonly.data.splits import ForwardSplit

HOURS = pd.date_range("2024-01-01", periods=120, freq="h")
RNG = np.random.default_rng(0)
STATES = {
    "on and off": np.arange(120) // 8 % 2,
    "started once": (np.arange(120) > 50).astype(int),
    "at random": RNG.integers(2, size=120),
    "true and false": np.arange(120) // 8 % 2 == 0,
    "speed steps": np.arange(120) // 10 % 3,
    "words": np.array(["auto", "hand"])[np.arange(120) // 8 % 2],
}


@pytest.mark.parametrize("state", STATES.values(), ids=STATES)
@pytest.mark.parametrize(
    "time", [{"time": HOURS}, {"cycle": np.arange(120)}], ids=["dates", "cycles"]
)
def test_a_state_that_is_named_like_a_machine_is_no_unit(state, time):
    panel = Panel.from_table(pd.DataFrame(time | {"pump": state, "flow": RNG.normal(size=120)}))
    assert panel.unit is None and not panel.gaps.any()
    assert ("pump" in panel.channels) == (state.dtype.kind != "U")


@pytest.mark.parametrize(
    ("ids", "times"),
    [
        (np.repeat([0, 1], 60), HOURS[:60].append(HOURS[:60])),
        (np.tile([0, 1], 60), HOURS[:60].repeat(2)),
        (np.tile([0, 1], 60), HOURS),
        (np.repeat([0, 1], 60), HOURS[:60].append(HOURS[60:] + pd.Timedelta(days=9))),
        (np.repeat([1, 2, 3], 40), HOURS),
        (np.repeat(["a", "b"], 60), None),
    ],
    ids=["together", "interleaved", "in turn", "replaced", "one after another", "no times"],
)
def test_ids_are_a_unit(ids, times):
    table = pd.DataFrame({"pump": ids, "flow": RNG.normal(size=120)})
    assert Panel.from_table(table if times is None else table.assign(time=times)).unit == "pump"


def two_lines():
    days = pd.date_range("2024-01-01", periods=200)
    lines = np.repeat(["a", "b"], 200)
    return pd.DataFrame({"line": lines, "day": days.append(days), "y": np.sin(np.arange(400) / 5)})


def numbered(table):
    return table.assign(line=np.repeat([1, 2], 200), day=np.tile(np.arange(200), 2))


INDEXED = {
    "named": lambda t: t.set_index(["line", "day"]),
    "time first": lambda t: t.set_index(["day", "line"]).sort_index(),
    "unnamed": lambda t: t.set_index(["line", "day"]).rename_axis([None, None]),
    "unnamed, time first": lambda t: t.set_index(["day", "line"]).rename_axis([None, None]),
    "ids alone": lambda t: t.set_index("line"),
    "unnamed ids": lambda t: t.set_index("line").rename_axis(None),
    "numbers": lambda t: numbered(t).set_index(["line", "day"]),
    "numbers, time first": lambda t: numbered(t).set_index(["day", "line"]).sort_index(),
    "plain dates": lambda t: t.assign(day=t["day"].dt.date).set_index(["line", "day"]),
    "two ids": lambda t: t.assign(store=t["line"]).set_index(["store", "line", "day"]),
}


@pytest.mark.parametrize("indexed", INDEXED.values(), ids=INDEXED)
def test_ids_and_times_in_the_index_count(indexed):
    plain = Windows.from_table(two_lines(), unit="line", length=10)
    windows = Windows.from_table(indexed(two_lines()), length=10)
    assert windows.channels == ("y",) and np.array_equal(windows.values, plain.values)
    assert windows.time_name != "row"


def test_audits_and_splits_read_the_index_too():
    indexed = INDEXED["named"](two_lines())
    plain = ifonly.audit(Ridge(), two_lines(), target="y", unit="line")
    assert ifonly.audit(Ridge(), indexed, target="y").scores == plain.scores
    days = two_lines()["day"]
    for train, test in ForwardSplit(3).split(indexed):
        assert days[train].max() < days[test].min()


@pytest.mark.parametrize("name", ["week", "step", "cycles", "unit", "product"])
def test_a_target_is_never_taken_for_the_time_or_the_unit(name, run, tmp_path):
    steps = RNG.integers(3, size=300)
    table = pd.DataFrame({name: steps.cumsum() // 4, "x": RNG.normal(size=300)})
    assert len(ifonly.audit(Ridge(), table, target=name).predictions) > 100
    table.to_csv(tmp_path / "table.csv", index=False)
    done = run("audit", tmp_path / "table.csv", "--target", name, "--json")
    assert done.status in (0, 1) and "Took" not in done.out + done.err
    assert Windows.from_table(table, length=5, label=name).time_name == "row"


@pytest.mark.parametrize(
    "times",
    [
        {"minute": np.arange(120) * 5},
        {"time_s": np.arange(120) / 10},
        {"time": pd.to_timedelta(np.arange(120), "s")},
        {"day": pd.date_range("2024-01-01", periods=120).date},
    ],
    ids=lambda times: next(iter(times)),
)
def test_a_frames_times_are_no_channel(times):
    running = {"hours": RNG.integers(3, size=120).cumsum()}
    panel = Panel.from_table(pd.DataFrame(running | times))
    assert (panel.time, panel.channels) == (*times, ("hours",))


def test_the_time_may_be_a_channel_and_the_unit_a_label():
    table = numbered(two_lines()).rename(columns={"line": "engine", "day": "cycle"})
    windows = Windows.from_table(table, length=5, channels=["cycle", "y"], label="engine")
    assert (windows.unit_name, windows.time_name) == ("engine", "cycle")
