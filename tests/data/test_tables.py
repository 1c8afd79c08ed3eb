import bz2
import gzip
import lzma
import zipfile

import numpy as np
import pandas as pd
import pytest

from ifonly import IfonlyError, Windows, read_table
from ifonly.data import limits

PLAIN = "time,Temp (°C),flow\n2024-03-13,20.5,1200\n2024-03-14,-1.25,900\n2024-03-15,22,1100\n"
HEAD, *BODY = PLAIN.splitlines(keepends=True)
SEMICOLONS = PLAIN.replace(",", ";")
EXPECTED = pd.DataFrame(
    {
        "time": pd.to_datetime(["2024-03-13", "2024-03-14", "2024-03-15"]).as_unit("us"),
        "Temp": [20.5, -1.25, 22],
        "flow": [1200, 900, 1100],
    }
)
FORMS = {
    "plain": PLAIN,
    "cp1252": PLAIN.encode("cp1252"),
    "utf-16": PLAIN.replace(",", "\t").encode("utf-16"),
    "byte-order mark": PLAIN.encode("utf-8-sig"),
    "old line ends": PLAIN.replace("\n", "\r"),
    "bars": PLAIN.replace(",", " | "),
    "blanks": PLAIN.replace(" (°C)", "[°C]").replace(",", "   "),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1200", "1.200"),
    "thousands spaces": SEMICOLONS.replace(".", ",").replace("1200", "1\u00a0200"),
    "thousands commas": PLAIN.replace("1200", '"1,200"'),
    "brackets": PLAIN.replace("-1.25", "(1.25)"),
    "minus sign": PLAIN.replace("-1.25", "−1.25"),
    "titles": "Pump report\nExported,2024-03-20\nRate,5\n\n" + PLAIN,
    "padded titles": "Pump report,,\nBy,me,\n,,\n" + PLAIN,
    "units row": "time,Temp,flow\n,[°C],-\n" + "".join(BODY),
    "empty rows and columns": "".join(f",{line.strip()},,\n,,,,,\n" for line in [HEAD, *BODY]),
    "footers": PLAIN + "Total,41.25,3200\n\nMade by logger 3, hall 2, north, bay 1\n",
    "pasted together": HEAD + BODY[0] + HEAD + BODY[1] + BODY[2],
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="export.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, **options)

    return read


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_table(read, form):
    table = read(FORMS[form])
    pd.testing.assert_frame_equal(table, EXPECTED)
    assert table.attrs["physical_units"] == {"Temp": "°C"}


@pytest.mark.parametrize("module", [gzip, bz2, lzma])
def test_compressed_files(read, module):
    suffix = {gzip: "gz", bz2: "bz2", lzma: "xz"}[module]
    assert read(module.compress(PLAIN.encode()), f"export.csv.{suffix}").equals(EXPECTED)
    with pytest.raises(IfonlyError, match="Cannot unpack"):
        read(module.compress(PLAIN.encode())[:-9], f"export.csv.{suffix}")


def test_a_zip_with_several_files_asks_which(tmp_path):
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.writestr("logs/pump.csv", PLAIN)
        archive.writestr("about.txt", "Logs")
    with pytest.raises(IfonlyError, match="--sheet"):
        read_table(tmp_path / "all.zip")
    assert read_table(tmp_path / "all.zip", sheet="logs/pump.csv").equals(EXPECTED)


RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def write_workbook(path, sheets, merged=()):
    def cell(value):
        if isinstance(value, str):
            return f'<c t="inlineStr"><is><t>{value}</t></is></c>'
        return f"<c><v>{value}</v></c>"

    with zipfile.ZipFile(path, "w") as book:
        listed = links = ""
        for n, (name, rows) in enumerate(sheets.items()):
            listed += f'<sheet name="{name}" sheetId="{n + 1}" r:id="s{n}"/>'
            target = f'Type="{RELATIONS}/worksheet" Target="worksheets/{n}.xml"'
            links += f'<Relationship Id="s{n}" {target}/>'
            data = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
            merges = "".join(f'<mergeCell ref="{cells}"/>' for cells in merged)
            data = f"<sheetData>{data}</sheetData><mergeCells>{merges}</mergeCells>"
            sheet = f"<worksheet>{data}</worksheet>"
            book.writestr(f"xl/worksheets/{n}.xml", sheet)
        root = f'<Relationship Id="w" Type="{RELATIONS}/officeDocument" Target="xl/workbook.xml"/>'
        book.writestr("_rels/.rels", f"<Relationships>{root}</Relationships>")
        book.writestr(
            "xl/workbook.xml",
            f"<workbook xmlns:r='{RELATIONS}'><sheets>{listed}</sheets></workbook>",
        )
        book.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")


@pytest.mark.filterwarnings("ignore:.*load_merged_cells")
def test_workbooks(tmp_path):
    rows = [["Report"], ["time", "Temp (°C)", "flow"], ["13.03.2024", 20.5, 1200]]
    rows += [["14.03.2024", "-1,25", 900], ["15.03.2024", 22, 1100]]
    write_workbook(tmp_path / "book.xlsx", {"About": [["Notes"]], "Pump": rows, "Empty": []})
    with pytest.raises(IfonlyError, match=r"holds 'About', 'Pump'\. Choose a sheet"):
        read_table(tmp_path / "book.xlsx")
    pd.testing.assert_frame_equal(read_table(tmp_path / "book.xlsx", sheet="pump"), EXPECTED)


def test_a_merged_cell_holds_for_all_its_rows(tmp_path):
    rows = [
        ["machine", "cycle", "x"],
        [1.125, 1, 0.5],
        ["", 2, 1.125],
        ["007", 1, 2.5],
        ["", 2, 3.5],
    ]
    write_workbook(tmp_path / "book.xlsx", {"Log": rows}, merged=["A2:A3", "A4:A5"])
    table = read_table(tmp_path / "book.xlsx")
    assert table.machine.tolist() == ["1.125", "1.125", "007", "007"]
    assert table.x.tolist() == [0.5, 1.125, 2.5, 3.5]


def test_parquet_keeps_a_time_index(tmp_path):
    EXPECTED.set_index("time").rename(columns={"Temp": "Temp [K]"}).to_parquet(
        tmp_path / "a.parquet"
    )
    table = read_table(tmp_path / "a.parquet")
    assert table.equals(EXPECTED)
    assert table.attrs["physical_units"] == {"Temp": "K"}


@pytest.mark.parametrize(
    ("text", "point", "comma"),
    [("t;x\n1;1.234\n2;5.678\n", 1.234, 1234), ('t,x\n1,"1,234"\n2,"5,678"\n', 1234, 1.234)],
)
def test_a_mark_that_reads_both_ways_is_asked_about(read, text, point, comma):
    with pytest.raises(IfonlyError, match="--decimal"):
        read(text)
    assert read(text, decimal="point").x[0] == point
    assert read(text, decimal="comma").x[0] == comma


def test_words_are_missing_among_numbers_and_text_among_text(read):
    table = read(
        "t,x,fault,id\n1,Bad,None,1\n2,2.5,NA,2\n3,#DIV/0!,rub,3a\n4,4,None,4\n5,5,rub,5\n"
    )
    np.testing.assert_array_equal(table.x, [np.nan, 2.5, np.nan, 4, 5])
    assert table.fault.tolist() == ["None", "NA", "rub", "None", "rub"]
    assert table.id.tolist() == ["1", "2", "3a", "4", "5"]
    assert table.attrs["notes"] == ["'x' has 1 cell with no number, read as missing: '#DIV/0!'."]


def test_ids_that_look_the_same_are_the_same(read):
    table = read("pump,x\nSüd 1,1\n Su\u0308d\u00a01 ,2\n")
    assert table.pump.tolist() == ["Süd 1", "Süd 1"]


def test_only_units_leave_a_name(read):
    table = read("CO(GT),p (inlet),v (m/s),T (K),T (°C),x,x,cut\n1,2,3,4,5,6,7,15%\n")
    assert list(table) == ["CO(GT)", "p (inlet)", "v", "T (K)", "T (°C)", "x", "x_2", "cut"]
    assert table.attrs["physical_units"] == {"v": "m/s", "T (K)": "K", "T (°C)": "°C", "cut": "%"}
    twice = pd.concat([table, table])
    assert Windows.from_table(twice, length=2, channels=["v (m/s)"]).channels == ("v",)


def test_without_times_an_empty_row_stays_as_a_gap(read):
    np.testing.assert_array_equal(read("x\n1,5\n\n2,5\n\n").x, [1.5, np.nan, 2.5])


def test_pieces_of_a_long_file_agree(read, monkeypatch):
    monkeypatch.setattr("ifonly.data.io.delimited._CHUNK_CELLS", 60)
    cells = [f"{n};{'oops' if n == 25 else f'{n},125'}\n" for n in range(30)]
    table = read("t;x\n0;0,5\n" + "".join(cells[1:]) + "End of report\n")
    expected = np.arange(30) + 0.125
    expected[[0, 25]] = 0.5, np.nan
    np.testing.assert_array_equal(table.x, expected)
    assert table.t.tolist() == list(range(30))


def test_turbofan_columns_get_their_names(read):
    rows = [
        f"{engine} {cycle} 0.1 0.2 100.0 518.67 {'641.5 ' * 20} \n"
        for engine in (1, 2)
        for cycle in (1, 2, 3)
    ]
    windows = Windows.from_table(read("".join(rows), "train.txt"), length=3)
    assert windows.unit_ids.tolist() == [1, 2]
    assert (windows.channels[6], windows.physical_units[6]) == ("T50", "°R")


def test_several_columns_can_name_the_unit(read):
    table = read("store,brand,week,y\n2,1,1,5\n2,10,1,6\n", unit="Store,brand")
    assert table["Store,brand"].tolist() == ["2/1", "2/10"]


def test_an_unusual_separator_is_named(read):
    assert read(PLAIN.replace(",", "~"), separator="~").equals(EXPECTED)


def test_other_encodings_are_named(read):
    text = "Время,Давление\n1,2\n"
    assert list(read(text.encode("cp1251"), encoding="cp1251")) == ["Время", "Давление"]


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        ("", {}, "is empty"),
        (HEAD, {}, "no rows"),
        (PLAIN.replace("-1.25", "-1,25"), {}, "Line 3 has more cells"),
        (PLAIN + BODY[0] * 500 + "2024-03-16,1,2,3,4,5,6,7,8\n", {}, "Line 505 has more cells"),
        (PLAIN + '2024-03-16,"1,2\n' + BODY[0], {}, "quote"),
        (bytes(range(32)) * 9, {}, "not text"),
        (PLAIN, {"encoding": "klingon"}, "--encoding"),
        (PLAIN, {"sheet": "a"}, "--sheet does not apply"),
        (PLAIN, {"max_gap": "1h"}, "--resample"),
        (PLAIN, {"dates": "dmy"}, "day-first"),
        (PLAIN, {"sample_rate": 10}, "own times"),
        (PLAIN, {"time": "tmie"}, "Did you mean 'time'"),
        ("x," * 20_001 + "\n" + "1," * 20_001, {}, "limit is 20,000"),
        ("x" * 2**21, {}, "limit"),
    ],
    ids=range(14),
)
def test_refusals(read, content, options, words):
    with pytest.raises(IfonlyError, match=words):
        read(content, **options)


def test_size_limits(read, monkeypatch):
    packed = gzip.compress(b"1,2\n" * 10**5)
    monkeypatch.setattr(limits, "GIGABYTE", 10**5)
    with pytest.raises(IfonlyError, match="200 times its size"):
        read(packed, "a.csv.gz")
    monkeypatch.setattr(limits, "MOST_BYTES", 2000)
    with pytest.raises(IfonlyError, match="unpacks to over"):
        read(packed, "a.csv.gz")
    with pytest.raises(IfonlyError, match="holds"):
        read(PLAIN * 100)
    with pytest.raises(IfonlyError, match="batches"):
        Windows.from_table(pd.DataFrame({"x": np.arange(100.0)}), length=50).values.sum()


@pytest.mark.filterwarnings("ignore:.*load_merged_cells")
@pytest.mark.parametrize(
    ("name", "rows", "first_time", "column", "first_value"),
    [
        ("AirQualityUCI.csv", 9357, "2004-03-10 18:00", "CO(GT)", 2.6),
        ("AirQualityUCI.xlsx", 9357, "2004-03-10 18:00", "CO(GT)", 2.6),
        ("skab_valve1_0.csv", 1147, "2020-03-09 10:14:33", "Current", 1.3302),
        ("wind_scada_T1.csv", 50530, "2018-01-01", "Wind Speed", 5.31133604),
        ("toa5_Station_Daily.dat", 57, "2014-04-11", "Batt_Min", 13.04),
        ("wincc_MainArchive0.csv", 459, "2023-02-10 17:45:20", "VarValue", 1693),
    ],
)
def test_real_exports(public_data, name, rows, first_time, column, first_value):
    table = read_table(
        public_data / "messy" / name, dates="month-first" if "wincc" in name else None
    )
    assert len(table) == rows
    assert table.select_dtypes("datetime").iloc[0, 0] == pd.Timestamp(first_time)
    assert table[column][0] == first_value
    assert set(table.select_dtypes(exclude=["number", "datetime"])) <= {"VarName"}
    assert not (table.select_dtypes("number") == -200).any(axis=None)
