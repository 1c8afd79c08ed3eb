import pandas as pd
import pytest

from ifonly import IfonlyError, Panel, Windows, read_table


@pytest.fixture
def read(tmp_path):
    def read(cells, header="time", **options):
        rows = "".join(f"{cell};{place}\n" for place, cell in enumerate(cells))
        (tmp_path / "log.csv").write_text(f"{header};x\n{rows}", "utf-8")
        return read_table(tmp_path / "log.csv", **options)

    return read


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["01/02/2024", "13/02/2024"], "2024-02-01"),
        (["1/2/24 5:45 PM", "1/13/24"], "2024-01-02 17:45"),
        (["1/2/2024 12:05:00 a.m.", "1/13/2024 1:00:00 p.m."], "2024-01-02 00:05"),
        (["01.02.2024 18.30.00,25", "31.12.2024 00.00.00,00"], "2024-02-01 18:30:00.25"),
        (["2024/02/01", "2024/02/02"], "2024-02-01"),
        (["01-Feb-24 06:00", "02-Feb-24 06:00"], "2024-02-01 06:00"),
        (["Thu, February 1, 2024", "Fri, February 2, 2024"], "2024-02-01"),
        (["2024-02", "2024-03"], "2024-02-01"),
        (["02/2024", "03/2024"], "2024-02-01"),
        (["Sept-2024", "October 2024"], "2024-09-01"),
        (["2024-01-31 24:00", "2024-02-01 01:00"], "2024-02-01"),
        (["20240201", "20240301"], "2024-02-01"),
        (["1706745600", "1706745601"], "2024-02-01T00:00Z"),
        (["2024-02-01T06:00:00+05:30", "2024-02-01T07:00:00+05:30"], "2024-02-01T00:30Z"),
        (["2024-03-31T01:00+01:00", "2024-03-31T03:00+02:00"], "2024-03-31T00:00Z"),
    ],
)
def test_forms(read, cells, first):
    table = read(cells)
    assert table.time[0] == pd.Timestamp(first)
    assert table.time[1] > table.time[0]


def test_a_spreadsheets_day_numbers_are_dates_only_under_such_a_name(read):
    assert read(["45323.25", "45324"], "Date").Date[0] == pd.Timestamp("2024-02-01 06:00")
    table = read(["45323.25", "45324"], "time")
    assert table.time[0] == 45323.25
    assert "stays numeric" in table.attrs["notes"][0]


def test_dates_that_read_two_ways_are_asked_about(read):
    cells = ["01/02/2024", "01/03/2024"]
    with pytest.raises(IfonlyError, match=r"'01/02/2024'.*--dates day-first or --dates month"):
        read(cells)
    assert read(cells, dates="day-first").time[1] == pd.Timestamp("2024-03-01")
    assert read(cells, dates="month-first").time[1] == pd.Timestamp("2024-01-03")
    with pytest.raises(IfonlyError, match="--dates year-first"):
        read(["24-03-15", "24-03-16"])
    assert read(["24-03-15", "24-03-16"], dates="year-first").time[0] == pd.Timestamp("2024-03-15")


def test_an_order_that_does_not_fit_is_refused(read):
    with pytest.raises(IfonlyError, match=r"'13/02/2024'.*given by --dates"):
        read(["01/02/2024", "13/02/2024"], dates="month-first")
    with pytest.raises(IfonlyError, match="one order throughout"):
        read(["01/02/2024", "13/02/2024", "02/14/2024"])


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Date;Time", ["13.03.2024;10.03.04", "13.03.2024;11.03.04"]),
        ("Time;Date", ["10:03:04;13/03/2024", "11:03:04;13/03/2024"]),
    ],
)
def test_date_and_time_columns_are_joined(read, header, cells):
    assert read(cells, header).Date[0] == pd.Timestamp("2024-03-13 10:03:04")
    assert read(cells, header, time="time").Time[0] == pd.Timestamp("2024-03-13 10:03:04")


def test_an_hour_column_completes_repeated_dates(read):
    table = read(["2024-03-13;0", "2024-03-13;1"], "day;hr")
    assert table.day[1] == pd.Timestamp("2024-03-13 01:00")


def test_a_clock_alone_runs_on_past_midnight(read):
    assert read(["23:59:59", "00:00:00", "00:00:01"]).time.tolist() == [86399, 86400, 86401]


@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize("start", ["2024-03-31", "2024-10-27"])
def test_a_clock_change_is_neither_gap_nor_repeat_in_its_zone(read, start, newest_first):
    true = pd.date_range(start, periods=12, freq="30min", tz="Europe/Berlin")
    true = true[::-1] if newest_first else true
    cells = true.strftime("%Y-%m-%d %H:%M")
    assert Windows.from_table(read(cells), length=2).left_out
    table = read(cells, timezone="Europe/Berlin")
    assert (table.time == true).all()
    assert Windows.from_table(table, length=12).left_out == ()


def test_times_that_a_zone_cannot_place(read):
    with pytest.raises(IfonlyError, match="skipped 2024-03-31 02:30"):
        read(["2024-03-31 02:30"], timezone="Europe/Berlin")
    with pytest.raises(IfonlyError, match="Unknown time zone"):
        read(["2024-03-31 02:30"], timezone="Berlin")
    table = read(["2024-10-27 01:30", "2024-10-27 02:30"], timezone="Europe/Berlin")
    assert table.time.isna().tolist() == [False, True]
    assert "twice" in table.attrs["notes"][0]


@pytest.mark.parametrize(
    ("header", "cells", "first"),
    [
        *[
            (header, [1706745600 * scale, 1706745660 * scale], "2024-02-01T00:00Z")
            for header in ("ts", "created_at")
            for scale in (1, 10**3, 10**6, 10**9)
        ],
        ("time_ms", [1706745600500, 1706745660500], "2024-02-01T00:00:00.5Z"),
        ("time", [2024020106, 2024020107], "2024-02-01 06:00"),
        ("TIMESTAMP_START", [202402010630, 202402010700], "2024-02-01 06:30"),
        ("time", ["20240201T063000", "20240201T070000"], "2024-02-01 06:30"),
        ("time", ["2024-02-01 06:00:00 CET", "2024-02-01 07:00:00 CET"], "2024-02-01T05:00Z"),
        ("time", ["13.02.2024 06:00 (UTC+1)", "13.02.2024 07:00 (UTC+1)"], "2024-02-13T05:00Z"),
        ("time", ["2024-10-27 02:30 CEST", "2024-10-27 02:00 CET"], "2024-10-27T00:30Z"),
        ("time", ["2024-02-01 06:00 IST", "2024-02-01 07:00 IST"], "2024-02-01 06:00"),
        (
            "time",
            ["Thu Feb  1 06:00:00 EST 2024", "Thu Feb  1 07:00:00 EST 2024"],
            "2024-02-01T11:00Z",
        ),
        ("week", [202351, 202352, 202401], "2023-12-18"),
        ("period", [202351, 202352, 202401], "2023-12-18"),
        ("when", ["2023-W51", "2023-W52", "2024-W01"], "2023-12-18"),
        ("when", ["2023Q4", "2024Q1"], "2023-10-01"),
        ("year;month;day", ["2024;2;1", "2024;2;2"], "2024-02-01"),
        ("week", [202352, 202353, 202401], "2023-12-25"),
        ("week", ["2023-52", "2024-01"], "2023-12-25"),
        ("date;hour;minute", ["2024-02-13;8;59", "2024-02-13;9;0"], "2024-02-13 08:59"),
        ("start;end", ["2024-02-01;2024-02-02", "2024-02-02;2024-02-03"], "2024-02-01"),
    ],
)
def test_whatever_is_known_as_a_time_is_the_time(read, header, cells, first):
    panel = Panel.from_table(read(cells, header))
    assert (panel.times[0], panel.channels) == (pd.Timestamp(first), ("x",))
    assert panel.rows.tolist() == list(range(len(cells))) and not panel.gaps.any()


@pytest.mark.parametrize(
    "header", ["minute", "time_s", "t_ms", "Elapsed Time (h)", "elapsedSeconds"]
)
def test_time_since_a_start_is_no_channel(read, header):
    panel = Panel.from_table(read([0, 5, 10], header))
    assert (panel.times.tolist(), panel.channels) == ([0, 5, 10], ("x",))


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("hour;minute", ["23;0", "0;0", "1;0"]),
        ("time", ["23:00:00", "24:00:00", "25:00:00"]),
        ("time", ["0 days 23:00:00", "1 days 00:00:00", "1 days 01:00:00"]),
    ],
)
def test_clocks_and_durations_become_seconds(read, header, cells):
    panel = Panel.from_table(read(cells, header))
    assert ((panel.times / 3600).tolist(), panel.channels) == ([23, 24, 25], ("x",))


def test_the_finer_count_is_the_time_and_the_hour_of_the_day_is_none(read):
    assert Panel.from_table(read(["1;0", "1;5", "2;10", "2;15"], "cycle;time_s")).time == "time_s"
    assert Panel.from_table(read([*range(24)] * 3, "hour")).time is None


def test_a_meter_is_no_time(read):
    assert read([1706745600, 1706745660, 1706745999, 1706747000], "energy").energy[0] == 1706745600


def test_times_of_day_run_on_within_each_unit(read):
    day = ["08:00", "12:00", "16:00", "08:00"]
    table = read([f"{pump};{clock}" for pump in "ab" for clock in day], "pump;logged")
    assert (table.logged / 3600).tolist() == [8, 12, 16, 32] * 2
    assert read(["00:00:01", "00:00:00", "23:59:59"]).time.tolist() == [86401, 86400, 86399]


def test_months_as_spreadsheets_show_them_are_not_taken_for_days(read):
    months = pd.date_range("2022-11-01", periods=5, freq="MS")
    assert read(months.strftime("%b-%y"), "Month").Month.tolist() == months.tolist()
    assert read(["Mar-01", "Mar-02", "Mar-03"], "Day").Day.dtype.kind == "O"


@pytest.mark.parametrize(
    ("name", "first", "step"),
    [("created", 17 * 10**17, 6 * 10**10), ("year", 1990, 1), ("sample", 1, 1)],
)
def test_an_even_count_is_the_time_where_there_is_no_other(tmp_path, name, first, step):
    rows = "".join(f"{row % 3}.5,{first + row * step}\n" for row in range(20))
    (tmp_path / "log.csv").write_text(f"x,{name}\n{rows}")
    panel = Panel.from_table(read_table(tmp_path / "log.csv"))
    assert (panel.time, panel.channels) == (name, ("x",))
