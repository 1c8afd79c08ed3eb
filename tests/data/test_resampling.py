import numpy as np
import pandas as pd
import pytest

from ifonly import IfonlyError, Windows, read_panel, read_table

START = pd.Timestamp("2024-03-13")


def minutes(*offsets):
    return START + pd.to_timedelta(offsets, unit="min")


@pytest.fixture
def read(tmp_path):
    def read(columns, **options):
        pd.DataFrame(columns).to_csv(tmp_path / "log.csv", index=False)
        return read_table(tmp_path / "log.csv", **options)

    return read


def test_short_gaps_hold_the_past_and_long_ones_stay(read):
    log = {"time": minutes(0, 1, 1, 2, 5, 6, 7, 12, 13), "x": [0.5, 1, 2, 3, 4, 5, 6, 7, 8]}
    table = read(log, resample="1min")
    assert (table.time == minutes(*range(8), 12, 13)).all()
    assert table.x.tolist() == [0.5, 1.5, 3, 3, 3, 4, 5, 6, 7, 8]
    assert "9 rows to 10" in table.attrs["notes"][0]
    assert "2 cells of short gaps" in table.attrs["notes"][0]
    assert len(read(log, resample="1min", max_gap="5min")) == 14
    assert len(read(log, resample="1min", max_gap="1min")) == 8


def test_jitter_lands_each_reading_in_its_own_step(read):
    jitter = np.random.default_rng(0).uniform(-0.1, 0.1, 40)
    x = np.arange(40) + 0.5
    table = read({"time": minutes(*(np.arange(40) + 5 + jitter)), "x": x}, resample="1min")
    assert table.x.tolist() == x.tolist()
    assert table.time[0] == minutes(5)[0]


def test_states_and_text_are_not_averaged_and_units_stay_apart(read):
    log = {"pump": list("aaaabb"), "cycle": [0, 1, 2, 3, 6, 7], "x": np.arange(6) + 0.5}
    table = read(log | {"on": [0, 1, 1, 0, 0, 1], "mode": list("pqrstu")}, unit="pump", resample=2)
    assert table.to_numpy().tolist() == [
        ["a", 0, 1, 1, "q"],
        ["a", 2, 3, 0, "s"],
        ["b", 6, 5, 1, "u"],
    ]


def test_resampling_never_joins_units_that_were_not_named(read):
    log = {"pump": list("aaabbb"), "cycle": [0, 1, 2] * 2, "x": [0.5] * 3 + [9.5] * 3}
    assert read(log, resample=1).x.tolist() == log["x"]
    with pytest.raises(IfonlyError, match="--unit hall"):
        read({"hall": log.pop("pump"), **log}, time="cycle", resample=1)


def test_a_code_is_not_averaged_in(read):
    x = np.r_[-9999, np.arange(1, 20) + 0.5]
    assert read({"time": minutes(*range(20)), "x": x}, resample="2min").x[0] == 1.5


def test_tags_logged_at_different_rates_meet_on_one_grid(read):
    fast, slow = range(61), [*range(0, 51, 5)]
    log = {
        "TagName": ["flow"] * 61 + ["heat"] * 11,
        "Timestamp": minutes(*fast, *slow),
        "Value": np.r_[fast, slow] + 0.5,
        "Quality": ["Good"] * 2 + ["Bad"] + ["Good"] * 69,
        "Units": ["l/s"] * 61 + ["K"] * 11,
    }
    long = read(log)
    assert len(long) == 72
    with pytest.raises(IfonlyError, match="wide=True"):
        Windows.from_table(long, length=3)
    assert read(log, wide=True).count().tolist() == [61, 60, 11]
    table = read(log, resample="1min")
    assert table.flow[:4].tolist() == [0.5, 1.5, 1.5, 3.5]
    assert table.heat[3:7].tolist() == [0.5, 0.5, 5.5, 5.5]
    assert table.heat[51:].isna().all()
    assert table.attrs["physical_units"] == {"flow": "l/s", "heat": "K"}


def test_days_follow_the_local_clock(read):
    times = pd.date_range("2024-03-30", "2024-04-01 23:00", freq="h", tz="Europe/Berlin")
    table = read({"time": times, "x": times.day + 0.5}, timezone="Europe/Berlin", resample="1D")
    assert table.x.tolist() == [30.5, 31.5, 1.5]


@pytest.mark.parametrize("step", ["10", "1M", "0s", "soon", "-1h"])
def test_unclear_steps_are_refused(read, step):
    with pytest.raises(IfonlyError, match="such as 500ms"):
        read({"time": minutes(0, 1), "x": [1, 2]}, resample=step)


def test_a_panel_has_a_channel_for_each_tag(tmp_path):
    log = {"tag": ["a", "b", None] * 3, "time": minutes(0, 5, 10).repeat(3), "value": range(9)}
    pd.DataFrame(log).to_csv(tmp_path / "log.csv", index=False)
    panel = read_panel(tmp_path / "log.csv")
    assert (panel.channels, str(panel.clock), panel.source) == (("a", "b"), "5min", "log.csv")
    assert panel.numbers(["b"]).ravel().tolist() == [1, 4, 7]


HOURS = minutes(*range(0, 72 * 60, 60))


@pytest.mark.parametrize("name", ["sales", "x"])
def test_counts_are_averaged_or_added_up(read, name):
    counts = np.resize([0, 1, 4, 2, 3, 0], 72)
    assert read({"time": HOURS, name: counts}, resample="1D")[name].tolist() == [10 / 6] * 3
    for how, value in {"sum": 40, "max": 4, "last": 0}.items():
        for aggregate in (how, f"{name.upper()}={how}", {name: how}):
            table = read({"time": HOURS, name: counts}, resample="1D", aggregate=aggregate)
            assert table[name].tolist() == [value] * 3


@pytest.mark.parametrize(
    ("name", "usual", "odd"),
    [("fault", 0, 1), ("x", 0, 7), ("x", 1, 0), ("x", False, True), ("state", "ok", "worn")],
)
def test_a_brief_flag_survives(read, name, usual, odd):
    cells = [odd if hour == 30 else usual for hour in range(72)]
    assert read({"time": HOURS, name: cells}, resample="1D")[name].tolist() == [usual, odd, usual]


def test_a_total_is_not_held_across_a_gap(read):
    log = {"time": minutes(0, 1, 2, 3, 5, 6), "n": [1, 2, 3, 4, 5, 6], "x": 0.5}
    table = read(log, resample="1min", aggregate="n=sum")
    np.testing.assert_array_equal(table.n, [1, 2, 3, 4, np.nan, 5, 6])


@pytest.mark.parametrize("swing", [[355, 5], [350.5, 13.5]])
def test_angles_wrap(read, swing):
    table = read({"time": HOURS, "wind_dir": np.resize(swing, 72)}, resample="1D")
    assert table.wind_dir.tolist() == pytest.approx([(sum(swing) - 360) / 2] * 3)


@pytest.mark.parametrize(
    ("aggregate", "words"), [("x=total", "Choose from"), ("y=sum", "Unknown"), ("s=sum", "numbers")]
)
def test_unclear_aggregates_are_refused(read, aggregate, words):
    with pytest.raises(IfonlyError, match=words):
        read({"time": HOURS, "x": 1, "s": "a"}, resample="1D", aggregate=aggregate)
