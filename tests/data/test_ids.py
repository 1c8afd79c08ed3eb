import numpy as np
import pandas as pd
import pytest

from ifonly import IfonlyError, UnitSplit, Windows, read_table, read_windows, train
from ifonly.data.io.export import write_table


@pytest.fixture
def write(tmp_path):
    def write(header, cells):
        rows = [f"{cell},{t},{n}{t}.25\n" for n, cell in enumerate(cells) for t in range(6)]
        (tmp_path / "log.csv").write_text(f"{header},cycle,x\n" + "".join(rows))
        return tmp_path / "log.csv"

    return write


@pytest.mark.parametrize(
    "ids",
    [
        ["007", "7", "12"],
        ["1.1", "1.10", "2"],
        ["1.10", "1.20"],
        ["1", "2", "3", "E7"],
        ["1E5", "100000"],
        ["89490200001111111111", "89490200001111111112"],
    ],
)
@pytest.mark.parametrize(("header", "unit"), [("machine", None), ("rig", "RIG")])
def test_ids_stay_as_written(write, tmp_path, ids, header, unit):
    windows = read_windows(write(header, ids), unit=unit, length=6)
    for place, written in enumerate(ids):
        assert windows.pick(written).values[0, 0, 0] == 10 * place + 0.25
    write_table(pd.DataFrame({"id": windows.unit_ids}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().split()[1:] == sorted(ids)


def test_plain_whole_ids_stay_numbers(write):
    windows = read_windows(write("engine", [2, 10, "1.0"]), length=6)
    assert windows.unit_ids.tolist() == [1, 2, 10]
    assert windows.pick("10").unit_ids == windows.pick(10).unit_ids == [10]


@pytest.mark.parametrize("cells", [["007", "7"], ["1.1", "1.10"], ["0", "1", "0", "E7"]])
def test_a_column_of_any_name_keeps_what_numbers_would_lose(write, cells):
    assert read_table(write("anything", cells)).anything[::6].tolist() == cells


@pytest.mark.parametrize("labels", [["0", "1", "0", "jam"], ["01", "02"], ["0", "0", "error"]])
def test_labels_stay_as_written(write, labels):
    assert read_table(write("finding", labels), label="finding").finding[::6].tolist() == labels


def test_labels_that_follow_the_time_are_no_tags_values(tmp_path):
    rows = [f"2024-03-1{day},{rig},{label}\n" for rig in "ab" for day, label in enumerate("001E")]
    (tmp_path / "log.csv").write_text("when,rig,value\n" + "".join(rows).replace("E", "E7"))
    assert read_table(tmp_path / "log.csv").value[:4].tolist() == ["0", "0", "1", "E7"]


def test_a_label_is_no_missing_code(write):
    assert read_table(write("finding", [0, 1, -999]), label="finding").finding.min() == -999


@pytest.mark.parametrize(
    ("header", "cells", "numbers"),
    [
        ("motor", ["1.50", "2.25", "1.50", "Bad"], [1.5, 2.25, 1.5, np.nan]),
        ("health", ["0.90", "0.85", "offline"], [0.9, 0.85, np.nan]),
        ("wind", ["090", "005", "270"], [90, 5, 270]),
        ("discount", ["0.1", "0.10", "0.1", "0"], [0.1, 0.1, 0.1, 0]),
        ("anomaly", ["0.0", "1.0"], [0, 1]),
    ],
)
def test_readings_stay_numbers(write, header, cells, numbers):
    np.testing.assert_array_equal(read_table(write(header, cells))[header][::6], numbers)


def test_an_archives_labels_stay_as_written(tmp_path):
    (tmp_path / "a.tsv").write_text("1.1\t1\t2\t3\n1.10\t3\t2\t1\n")
    assert read_windows(tmp_path / "a.tsv").labels.tolist() == ["1.1", "1.10"]


def test_ids_that_look_like_dates_stay_as_written(write):
    ids = ["2024-01", "2024-02", "3-4"]
    assert read_table(write("id", ids))["id"].unique().tolist() == ids


@pytest.mark.parametrize("name", ["Line", "serial_no", "well"])
def test_a_place_is_the_unit_where_it_parts_the_times(write, name):
    assert set(read_windows(write(name, ["007", "7"]), length=3, time="cycle").unit_ids) == {
        "007",
        "7",
    }


def test_a_pump_of_on_and_off_is_a_channel(tmp_path):
    rows = "".join(f"{row},{'On' if row // 4 % 2 else 'OFF'},{row}.5\n" for row in range(30))
    (tmp_path / "log.csv").write_text(f"cycle,pump,x\n{rows}")
    windows = read_windows(tmp_path / "log.csv", length=8)
    assert windows.unit_ids is None and windows.values[0, 0].tolist() == [0] * 4 + [1] * 4


@pytest.mark.parametrize("other", ["OK", "ok.", "ｏｋ"])
def test_two_spellings_of_a_label_are_not_learnt_as_two_classes(other):
    values = np.random.default_rng(0).normal(size=(30, 4))
    with pytest.raises(IfonlyError, match="differ only in spelling"):
        train(Windows.from_array(values, labels=["ok", other, "worn"] * 10))


@pytest.mark.parametrize("names", [["machine", "time"], [None, None]])
def test_a_split_by_unit_finds_the_ids_in_the_index(names):
    index = pd.MultiIndex.from_product(
        [list("abcd"), pd.date_range("2024", periods=9)], names=names
    )
    folds = UnitSplit(4).split(pd.DataFrame({"x": range(36)}, index))
    assert sorted(test.tolist() for _, test in folds) == np.arange(36).reshape(4, 9).tolist()
