import numpy as np
import pandas as pd
import pytest

from ifonly import IfonlyError, Model, Windows, read_panel, read_table, read_windows, train


def log(first_hour, hours=24, level=0):
    """A machine whose readings depend only on the hour, so that two exports of one agree."""
    hour = np.arange(first_hour, first_hour + hours)
    time = pd.Timestamp("2024-03-01") + pd.to_timedelta(hour, unit="h")
    return pd.DataFrame({"time": time, "x": level + hour + 0.5})


@pytest.fixture
def folder(tmp_path):
    def folder(files):
        for name, table in files.items():
            (path := tmp_path / f"{name}.csv").parent.mkdir(exist_ok=True, parents=True)
            table.to_csv(path, index=False)
        return tmp_path

    return folder


@pytest.mark.parametrize("overlap", [0, 1, 6])
@pytest.mark.parametrize(
    "names", [("2024-03-01", "2024-03-02", "2024-03-03"), ("9", "10", "11"), ("c", "a", "b")]
)
def test_files_that_continue_each_other_are_one_record(folder, names, overlap):
    path = folder({name: log(24 * day, 24 + overlap) for day, name in enumerate(names)})
    panel = read_panel(path)
    assert panel.unit is None
    np.testing.assert_array_equal(panel.numbers(["x"]).ravel(), log(0, 72 + overlap).x)
    assert len(read_windows(path, length=30)) == 72 + overlap - 29
    assert len(read_panel(path, unit="file").ids) == 3


def test_an_unfinished_last_row_gives_way_to_the_next_file(folder):
    first = log(0, 25)
    first.loc[24, "x"] = 3.25
    assert read_table(folder({"a": first, "b": log(24)})).x.tolist() == log(0, 48).x.tolist()


@pytest.mark.parametrize(
    ("form", "ids"),
    [
        ("pump{m}_2024-03-0{d}", ["pump1", "pump2"]),
        ("2024030{d} pump{m}", ["pump1", "pump2"]),
        ("pump{m}/day{d}", ["pump1", "pump2"]),
        ("pump{m}_{d}", ["pump1", "pump2"]),
        ("{d}-{m}", ["1", "2"]),
    ],
)
def test_several_machines_days(folder, form, ids):
    days = {form.format(m=m, d=d): log(24 * d, level=1000 * m) for m in (1, 2) for d in (1, 2, 3)}
    panel = read_panel(folder(days))
    assert panel.ids.tolist() == ids
    assert panel.numbers(["x"]).ravel().tolist() == [*log(24, 72, 1000).x, *log(24, 72, 2000).x]


def test_dated_names_are_one_record_across_nights_and_lost_days(folder):
    days = {f"log_2024-03-0{day}": log(24 * day + 8, 9) for day in (1, 2, 5)}
    assert read_panel(folder(days | {"log_2024-03-03": log(0, 0)})).unit is None


@pytest.mark.parametrize(
    "files",
    [
        {"a": log(0), "b": log(0, level=100)},
        {"a": log(0), "b": log(0)},
        {"a": log(0), "b": log(12, level=100)},
        {"run1": log(0), "run2": log(100), "run3": log(200)},
        {"a": log(0)[["x"]], "b": log(24)[["x"]]},
    ],
)
def test_other_files_stay_units(folder, files):
    assert read_panel(folder(files)).ids.tolist() == list(files)


def test_files_with_their_own_ids(folder):
    def day(first, second):
        own = [log(first, 25).assign(pump=second), log(first, 25, 100).assign(pump="12")]
        return pd.concat(own)

    panel = read_panel(folder({"a": day(0, "007"), "b": day(24, "7")}))
    assert (panel.unit, panel.ids.tolist()) == ("pump", ["007", "12", "7"])
    assert np.bincount(panel.units).tolist() == [25, 49, 25]


@pytest.mark.parametrize("unit", ["file", "pump"])
def test_a_model_that_learnt_on_several_machines_reads_one_machines_days(folder, unit):
    learnt = pd.concat(log(0, 60).assign(**{unit: name}) for name in "abcde")
    learnt["state"] = learnt.x > 40
    with pytest.raises(IfonlyError, match="No sensor is left"):  # x only counts the hours
        train(Windows.from_table(learnt, unit=unit, length=30, label="state"))
    learnt["x"] = np.random.default_rng(0).normal(learnt.state)
    model = train(Windows.from_table(learnt, unit=unit, length=30, label="state"))
    days = folder({f"day{day}": log(24 * day) for day in range(3)})
    assert len(Model(model).read(days)) == 72 - 29


def test_each_files_row_numbers_are_no_ids(folder):
    days = {f"day{day}": log(24 * day).assign(id=range(24)) for day in range(4)}
    assert read_panel(folder(days)).unit is None


def test_ids_that_each_file_counts_anew_stay_apart(folder):
    def plant(level):
        return pd.concat([log(0, level=level + pump).assign(pump=pump) for pump in (1, 2)])

    ids = read_panel(folder({"north": plant(0), "south": plant(100)})).ids
    assert ids.tolist() == ["north/1", "north/2", "south/1", "south/2"]


def test_times_of_day_take_the_date_in_the_files_name(folder):
    days = {f"2024-03-0{d + 1}": log(24 * d) for d in (0, 1)}
    days = {name: day.assign(time=day.time.dt.strftime("%H:%M")) for name, day in days.items()}
    assert read_table(folder(days)).time.tolist() == log(0, 48).time.tolist()


def test_a_sensor_that_is_out_for_a_whole_file_stays_a_channel(folder):
    table = read_table(folder({"day1": log(0), "day2": log(24).assign(x="Bad", y=1)}))
    np.testing.assert_array_equal(table.x, np.r_[log(0).x, [np.nan] * 24])


def test_a_refusal_names_its_file(folder):
    path = folder({"day1": log(0)})
    (path / "day2.csv").write_text("time,x\n" + "2024-03-02,1\n" * 9 + "2024-03-03,1,5\n")
    with pytest.raises(IfonlyError, match=r"day2\.csv: Line 11"):
        read_table(path)


@pytest.mark.parametrize("form", ["part.{}.parquet", "part-0000{}-ab12-c000.snappy.parquet"])
def test_a_datasets_parts_are_one_table(tmp_path, form):
    table = pd.concat([log(0).assign(store=store) for store in "ab"], ignore_index=True)
    for place, rows in enumerate([slice(0, 0), slice(0, 30), slice(30, None)]):
        table[rows].rename_axis("__null_dask_index__").to_parquet(tmp_path / form.format(place))
    (tmp_path / "_SUCCESS").touch()
    pd.testing.assert_frame_equal(read_table(tmp_path), table, check_dtype=False)


def test_hive_partitions_become_columns(tmp_path):
    table = pd.concat([log(0).assign(store=store, year=2024) for store in ("007", "7", "a b")])
    table.to_parquet(tmp_path, partition_cols=["store", "year"], index=False)
    panel = read_panel(tmp_path)
    assert (panel.ids.tolist(), panel.channels) == (["007", "7", "a b"], ("x",))


def test_older_days_may_be_compressed(tmp_path):
    for day, suffix in enumerate([".csv.gz", ".csv.gz", ".csv"]):
        log(24 * day).to_csv(tmp_path / f"day{day}{suffix}", index=False)
    assert read_panel(tmp_path).numbers(["x"]).ravel().tolist() == log(0, 72).x.tolist()


@pytest.mark.parametrize("copy", [" - Copy", " - Kopie (2)", " (1)", " copy"])
def test_a_copy_of_a_file_is_no_other_machine(folder, copy):
    files = {f"Export 0{day + 1}.03.2024": log(24 * day) for day in range(3)}
    panel = read_panel(folder(files | {f"Export 02.03.2024{copy}": log(24)}))
    assert panel.unit is None and len(panel.table) == 72


@pytest.mark.parametrize("bad_day", [0, 3])
def test_a_sensor_that_one_daily_file_lacks_stays(folder, bad_day):
    files = {f"2024-03-0{day + 1}": log(24 * day).assign(y=0.5) for day in range(6)}
    del files[f"2024-03-0{bad_day + 1}"]["y"]
    table = read_table(folder(files))
    assert table["y"].isna().tolist() == (np.arange(144) // 24 == bad_day).tolist()
    assert any("'y' has no readings in '2024-03-0" in note for note in table.attrs["notes"])
