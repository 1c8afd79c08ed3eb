import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from ifonly import IfonlyError, Panel, Windows


def test_a_panel_orders_rows_and_finds_gaps_and_repeats():
    table = pd.DataFrame(
        {
            "engine": ["b", "a", "a", "b", "a", "a", "b", "a", None],
            "cycle": [2, 5, 1, 1, 2, 2, 3, 3, 9],
            "heat": np.arange(9.0),
            "remark": "none",
        }
    )
    panel = Panel.from_table(table, time="cycle")
    assert (panel.unit, panel.time, panel.channels) == ("engine", "cycle", ("heat",))
    assert panel.ids.tolist() == ["a", "b"]
    assert panel.numbers(["heat"])[:, 0].tolist() == [2, 4, 5, 7, 1, 3, 0, 6]
    assert [panel.place(row) for row in np.flatnonzero(panel.gaps)] == ["engine a, cycle 5"]
    assert [panel.place(row) for row in np.flatnonzero(panel.repeats)] == ["engine a, cycle 2"]
    assert "Left out 1 row without a unit or time." in panel.notes
    assert Panel.from_table(table, unit="none").unit is None
    assert Panel.from_table(panel) is panel


@pytest.mark.parametrize(
    ("times", "step"),
    [
        (pd.bdate_range("2024-01-01", periods=40) + pd.Timedelta("16h"), "1 working day"),
        (pd.date_range("2024-01-31", periods=40, freq="QE"), "3 months"),
        (pd.date_range("2024-01-15", periods=40, freq=pd.DateOffset(months=1)), "1 month"),
        (pd.date_range("2024-03-30", periods=40, freq="h", tz="Europe/Berlin"), "1h"),
        (pd.date_range("2024-03-04", periods=40, freq="7D", tz="Europe/Berlin"), "7D"),
        (np.arange(40) / 4, "0.25"),
    ],
)
def test_the_clock_knows_the_step_and_continues_it(times, step):
    panel = Panel.from_table(pd.DataFrame({"time": times[:30], "x": 1.0}))
    assert str(panel.clock) == step and not panel.gaps.any()
    ahead = panel.clock.around(panel.times[-1:], np.arange(1, 11))[0]
    assert pd.Index(ahead).tolist() == list(times[30:])


def test_the_step_of_a_table_with_most_rows_absent_is_still_found():
    weeks = np.sort(np.random.default_rng(0).choice(300, 60, replace=False))
    assert Panel.from_table(pd.DataFrame({"week": weeks, "x": 1.0})).clock.step == 1


def test_windows_are_views_until_they_are_read():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(20_000, 5)), columns=list("abcde"))
    tracemalloc.start()
    windows = Windows.from_table(table, length=1000)  # 760 MB as a copy
    chosen = windows[::2].with_channels(["d", "b"]).replace(source="x")
    total = sum(batch.values[:, 0, -1].sum() for batch in chosen.batches())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6
    assert total == pytest.approx(table["d"][999::2].sum())
    assert chosen.shape == (9501, 2, 1000) and chosen.ends[:2].tolist() == [999, 1001]
    assert (windows[7].values[0] == table[7:1007].to_numpy().T).all()
    assert len(pickle.dumps(windows[7])) < 60_000


def test_pick_reaches_any_row_whatever_the_stride():
    table = pd.DataFrame({"cycle": np.arange(100), "x": np.arange(100.0), "y": 0.0})
    windows = Windows.from_table(table, length=10, stride=25)
    assert windows.ends.tolist() == [24, 49, 74, 99]
    assert windows.with_channels(["x"]).pick(at=31).values.tolist() == [[list(range(22, 32))]]
    with pytest.raises(IfonlyError, match="No window ends at cycle 3"):
        windows.pick(at=3)
