import numpy as np
import pandas as pd
import pytest

from ifonly import describe, read_panel, read_table

START = pd.Timestamp("2024-03-13")
CHANGES = """time_s,node,value,type
0,speed,10.5,float
0,run,True,bool
0,mode,auto,string
0,jam_alarm,False,bool
2.5,speed,20.5,float
14,jam_alarm,True,bool
15,jam_alarm,False,bool
31,mode,manual,string
55,run,False,bool
56,speed,0,float
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "log.csv"


@pytest.mark.parametrize(
    ("header", "tags", "lag"),
    [
        ("entity_id,state,last_changed", ["sensor.a", "sensor.b"], 7),
        ("a,b,c", ["FT101", "PT102"], 7),
        ("a,b,c", ["flow", "pressure"], 0),
        ("id,value,time", ["hall.co2", "hall.temp"], 7),
        ("Messstelle,Messwert,Zeitpunkt", ["FT101", "PT102"], 0),
        ("name,_value,_time", ["FT101", "PT102"], 30),
        ("tag_id,value,timestamp", [101, 102], 7),
    ],
)
def test_each_tag_gets_a_column_whatever_the_columns_are_called(path, header, tags, lag):
    rows = [
        f"{tag},{level},{START + pd.Timedelta(seconds=60 * minute + late)}\n"
        for tag, level, late in zip(tags, (60.5, 900.5), (0, lag), strict=True)
        for minute in range(20)
    ]
    path.write_text(f"{header}\n" + "".join(rows))
    assert all(
        ("--resample 1min" in line) == (lag > 0) for line in describe(path).commands.values()
    )
    panel = read_panel(path, resample="1min")
    assert panel.channels == tuple(map(str, tags))
    assert panel.numbers(panel.channels).tolist() == [[60.5, 900.5]] * 20


@pytest.mark.parametrize(
    "columns",
    [
        {"store": ["a", "b"] * 14, "date": np.arange(14).repeat(2), "value": [1.5, 900] * 14},
        {"city": ["a", "b"] * 14, "date": np.arange(14).repeat(2), "temp": [1.5, 30] * 14},
        {"shift": ["day", "night"] * 14, "date": np.arange(28), "value": [1.5, 900] * 14},
        {"kind": ["a"] * 14 + ["b"] * 14, "date": np.arange(28) ** 2, "value": np.arange(28)},
    ],
)
def test_units_and_labels_are_no_tags(path, columns):
    dates = START + pd.to_timedelta(columns["date"], unit="D")
    pd.DataFrame(columns | {"date": dates}).to_csv(path, index=False)
    assert list(read_table(path, wide=True)) == list(columns)


def test_one_tag_at_two_sites_is_not_averaged(path):
    rows = [
        f"{t},{site},{tag},{site == 'b':d}\n" for t in range(9) for site in "ab" for tag in "pq"
    ]
    path.write_text("time,site,tag,value\n" + "".join(rows))
    table = read_table(path, resample=9)
    assert table.to_numpy().tolist() == [["a", 0, 0, 0], ["b", 0, 1, 1]]


@pytest.mark.parametrize("european", [False, True])
def test_in_a_change_log_each_tag_has_its_type_and_holds_its_value(path, european):
    path.write_text(CHANGES.replace(",", ";").replace(".", ",") if european else CHANGES)
    table = read_table(path, wide=True)
    assert table.time_s.tolist() == [0, 2.5, 14, 15, 31, 55, 56]
    assert table.speed.tolist() == [10.5, 20.5, 20.5, 20.5, 20.5, 20.5, 0]
    assert table.run.tolist() == [1, 1, 1, 1, 1, 0, 0]
    assert table["mode"].tolist() == ["auto"] * 4 + ["manual"] * 3
    assert len(table.attrs["notes"]) == 2


def test_a_change_log_is_resampled_without_gaps(path):
    path.write_text(CHANGES)
    assert read_table(path, resample="1s").speed.tolist() == [10.5] * 2 + [20.5] * 54 + [0]
    table = read_table(path, resample=10, aggregate="speed=mean")
    assert table.speed.tolist() == pytest.approx([18, 20.5, 20.5, 20.5, 20.5, 12.3])
    assert table.jam_alarm.tolist() == [0, 1, 0, 0, 0, 0]


def test_a_tag_that_goes_unavailable_is_not_held(path):
    states = [("a", 1.5), ("b", "on"), ("a", "unavailable"), ("b", "off"), ("a", 2.5)]
    rows = [f"{tag},{state},2024-03-13T0{n}:00:00Z\n" for n, (tag, state) in enumerate(states)]
    path.write_text("entity_id,state,last_changed\n" + "".join(rows))
    table = read_table(path, resample="1h")
    np.testing.assert_array_equal(table.a, [1.5, 1.5, np.nan, np.nan, 2.5])
    np.testing.assert_array_equal(table.b, [np.nan, 1, 1, 0, 0])
