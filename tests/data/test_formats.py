import tarfile

import numpy as np
import pandas as pd
import pytest

from ifonly import IfonlyError, read_panel, read_table

TIMES = pd.date_range("2024-03-13", periods=4, name="time")
LEVELS = pd.MultiIndex.from_tuples([("temp", "mean"), ("temp", "max"), ("flow", "mean")])
GROUPED = pd.DataFrame(np.arange(12).reshape(4, 3) + 0.5, TIMES, LEVELS)


@pytest.fixture
def read(tmp_path):
    def read(text, name="log.csv", **options):
        (tmp_path / name).write_text(text, "utf-8")
        return read_table(tmp_path / name, **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        GROUPED.to_csv(),
        GROUPED.rename_axis(columns=["sensor", "statistic"]).to_csv(),
        GROUPED.reset_index().to_csv(index=False),
        ",temp,,flow\ntime,mean,max,mean\n" + GROUPED.to_csv(header=False),
    ],
)
def test_the_levels_of_a_header_are_joined(read, text):
    table = read(text)
    assert list(table) == ["time", "temp_mean", "temp_max", "flow_mean"]
    np.testing.assert_array_equal(table.iloc[:, 1:], GROUPED)


@pytest.mark.parametrize("lower", [["A", "C"], [1, 2], ["in", "out"]])
def test_a_second_level_of_any_kind(read, lower):
    levels = pd.MultiIndex.from_product([["a", "b"], lower])
    table = read(pd.DataFrame(np.full((4, 4), 0.5), TIMES, levels).to_csv())
    assert list(table) == ["time", *(f"{upper}_{name}" for upper, name in levels)]


def test_the_row_numbers_that_pandas_writes_are_no_channel(tmp_path):
    GROUPED.reset_index(drop=True).to_csv(tmp_path / "a.csv")
    assert read_panel(tmp_path / "a.csv").channels == ("temp_mean", "temp_max", "flow_mean")


def test_parquet_under_its_short_suffix(tmp_path):
    GROUPED.to_parquet(tmp_path / "a.pq")
    assert list(read_table(tmp_path / "a.pq")) == ["time", "temp_mean", "temp_max", "flow_mean"]


def test_a_narrow_campbell_file(read, tmp_path):
    head = '"TOA5","Mast","CR1000","1","Std.25","CPU:a.CR1","2","Hourly"\n'
    head += '"TIMESTAMP","RECORD","Flux"\n"TS","RN","W/m^2"\n"","","Avg"\n'
    flux = [-6000, 4000, -7999, 100]
    rows = [f'"{time}",{n},{flux[n]}\n' for n, time in enumerate(TIMES)]
    table = read(head + "".join(rows), "mast.dat")
    assert list(table) == ["TIMESTAMP", "RECORD", "Flux"]
    assert table.attrs["physical_units"]["Flux"] == "W/m^2"
    np.testing.assert_array_equal(table.Flux, [-6000, 4000, np.nan, 100])
    assert read_panel(tmp_path / "mast.dat").channels == ("Flux",)


@pytest.mark.parametrize("word", ["#-1", "OVER RANGE"])
def test_a_sensor_that_mostly_reads_an_error(read, word):
    rows = [f"{t},{word if t < 1200 else t + 0.5},{t % 7}\n" for t in range(1210)]
    table = read("t,x,y\n" + "".join(rows))
    np.testing.assert_array_equal(table.x, np.r_[[np.nan] * 1200, np.arange(1200, 1210) + 0.5])


@pytest.mark.parametrize("timed", [True, False])
def test_labview(read, timed):
    head = "LabVIEW Measurement\t\nSeparator\tTab\nDecimal_Separator\t,\n***End_of_Header***\t\n"
    segment = "\t\nChannels\t3\t\t\t\nY_Unit_Label\tg\tg\tVolts\t\nDelta_X\t0,5\t0,5\t0,5\t\n"
    segment += "***End_of_Header***\t\t\t\t\nX_Value\tAccel\tSpare\tSupply\tComment\n"
    rows = [f"{f'{n / 2:f}' * timed}\t{n + 1}.125\t\t5.000\n".replace(".", ",") for n in range(4)]
    table = read("".join([head, segment, *rows[:2], segment, *rows[2:]]), "run.lvm")
    assert table.to_numpy().tolist() == [[n / 2, n + 1.125, 5] for n in range(4)]
    assert (table.attrs["sample_rate"], table.attrs["physical_units"]["Supply"]) == (2, "Volts")


@pytest.mark.parametrize("name", ["a.tar.gz", "a.tgz"])
def test_a_tar_archive_with_one_table(read, tmp_path, name):
    table = read("t,x\n1,2.5\n2,3.5\n")
    with tarfile.open(tmp_path / name, "w:gz") as archive:
        for member in ("logs/._log.csv", "logs/log.csv", "logs/README.txt"):
            archive.add(tmp_path / "log.csv", member)
    assert read_table(tmp_path / name).equals(table)


@pytest.mark.parametrize("separator", ["\t", ";", "|"])
@pytest.mark.parametrize("plain_rows", [1, 500])
def test_thousands_that_could_be_decimals_are_asked_about(read, separator, plain_rows):
    cells = ["950"] * plain_rows + ["1.020", "1.100"]
    text = "".join(f"{t}{separator}{x}\n" for t, x in [("t", "x"), *enumerate(cells)])
    with pytest.raises(IfonlyError, match="--decimal"):
        read(text)
    assert read(text, decimal="comma").x.iloc[-1] == 1100


def test_three_decimals_throughout_are_decimals(read):
    assert read("t\tx\n1\t1.020\n2\t1.100\n").x.tolist() == [1.02, 1.1]


def test_a_percent_sign_is_the_unit_wherever_it_first_stands(read):
    table = read("t,cut\n" + "1,0\n" * 500 + "2,10%\n")
    assert (table.cut.max(), table.attrs["physical_units"]) == (10, {"cut": "%"})
    with pytest.raises(IfonlyError, match="share or a percentage"):
        read("t,cut\n1,10%\n2,0.2\n")


def test_ids_that_stand_only_at_the_top_of_their_rows(read):
    table = read("pump,cycle,x\nA,1,1.5\n,2,2.5\n,3,2.5\nB,1,3.5\n,2,4.5\n,3,4.5\n")
    assert table.pump.tolist() == list("AAABBB")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(("ending", "rows"), [("5,6", 5), ("5,60.5,", 6), ("5,60.5\n", 6)])
def test_a_line_that_breaks_off_is_no_reading(tmp_path, encoding, ending, rows):
    whole = "".join(f"{row},60.5,9.5\n" for row in range(5))
    (tmp_path / "log.csv").write_text(f"cycle,temp,flow\n{whole}{ending}", encoding)
    assert read_table(tmp_path / "log.csv").temp.tolist() == [60.5] * rows
