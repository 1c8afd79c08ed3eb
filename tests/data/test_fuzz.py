"""Seeded properties: a well-formed export reads back exactly, and a damaged one never crashes."""

import contextlib
import csv
import io
import os

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import wavfile

from ifonly import IfonlyError, Windows, read_table, read_windows
from ifonly.description.summary import describe

SCALE = int(os.environ.get("IFONLY_FUZZ", 1))


def seeded(examples):
    return settings(max_examples=examples * SCALE, derandomize=True, database=None, deadline=None)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


@seeded(60)
@given(
    values=st.lists(st.floats(-90, 900).filter(lambda x: x != -1), min_size=1, max_size=12),
    separator=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    form=st.sampled_from(
        ["%Y-%m-%dT%H:%M", "%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d %b %Y %H:%M"]
    ),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    titles=st.sampled_from([[], [["Report"], []], [["Site", "Hall 2"], ["Rate", "5"]]]),
    footers=st.sampled_from([[], [[], ["End of report"]], [["Total", "", "1"]]]),
    order=st.permutations(range(3)),
)
def test_exports_read_back(
    folder, values, separator, decimal, encoding, form, quoting, titles, footers, order
):
    values = [0.25, *values]
    times = pd.date_range("2024-03-13 11:00", periods=len(values), freq="7h")
    rows = [["pump", "time", "heat (°C)"]]
    rows += [
        ["Süd, 1", t.strftime(form), repr(x).replace(".", decimal)]
        for t, x in zip(times, values, strict=True)
    ]
    with (folder / "a.csv").open("w", encoding=encoding, newline="") as file:
        writer = csv.writer(file, delimiter=separator, quoting=quoting)
        writer.writerows([*titles, *([row[place] for place in order] for row in rows), *footers])
    try:
        table = read_table(folder / "a.csv")
    except IfonlyError as error:
        # With a comma in every row's text, another separator may go unnoticed, but not silently.
        assert "--separator" in str(error) and separator != ","
        table = read_table(folder / "a.csv", separator=separator)
    assert table.heat.tolist() == values
    assert table.time.tolist() == times.tolist()
    assert set(table.pump) == {"Süd, 1"}
    assert table.attrs["physical_units"] == {"heat": "°C"}


def saved(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


SAMPLES = {
    "a.csv": b"Report\nid;Date;Time;x (g)\n"
    + b"1;13/03/2024;18.00.00;2,5\n1;14/03/2024;18.00.00;-200\n" * 2,
    "b.csv": b"tag,time,value\n"
    + b"a,2024-03-13T01:00+01:00,1\nb,2024-03-14T01:00+01:00,2.5\n" * 2,
    "c.txt": b"t  x  fault\n1  0.5  True\n2  0.7  False\n3  1e3  True\n",
    "a.ts": b"@classLabel true a b\n@data\n1,2,3:4,5,6:a\n3,2,1:6,5,4:b\n",
    "a.npy": saved(lambda file: np.save(file, np.ones((2, 3)))),
    "a.npz": saved(lambda file: np.savez_compressed(file, X=np.ones((2, 3)), y=[0, 1])),
    "a.wav": saved(lambda file: wavfile.write(file, 8000, np.arange(9, dtype="i2"))),
}
SCRAPS = [
    b"\n",
    b"\r",
    b'"',
    b",",
    b";",
    b"\t",
    b" ",
    b"\0",
    b"-",
    b"inf",
    b"9" * 25,
    b"Total",
    b"",
]
EDITS = st.tuples(
    st.integers(0, 400), st.integers(0, 30), st.sampled_from(SCRAPS) | st.binary(max_size=2)
)


@pytest.mark.parametrize("name", SAMPLES)
@seeded(30)
@given(edits=st.lists(EDITS, min_size=1, max_size=3), resample=st.sampled_from([None, "1h", 1]))
def test_damaged_files_are_read_or_refused(folder, name, edits, resample):
    content = bytearray(SAMPLES[name])
    for place, span, scrap in edits:
        place %= len(content) + 1
        content[place : place + (span if span % 2 else len(scrap))] = scrap
    (folder / name).write_bytes(content)
    with contextlib.suppress(IfonlyError):
        if name.endswith((".ts", ".npy", ".npz")):
            windows = read_windows(folder / name)
        else:
            table = read_table(folder / name, wide=True, resample=resample)
            assert str(describe(folder / name, resample=resample))
            windows = Windows.from_table(table, length=2)
        assert np.isfinite(windows.values).all()


@seeded(40)
@given(
    rows=st.lists(st.tuples(st.integers(0, 2), st.integers(0, 14)), unique=True, max_size=40),
    length=st.integers(2, 4),
)
def test_windows_are_exactly_the_unbroken_runs(rows, length):
    rows += [(3, cycle) for cycle in range(45)]  # Settles the usual step at 1.
    table = pd.DataFrame(rows, columns=["engine", "cycle"]).eval("x = 100 * engine + cycle")
    runs = [list(range(x, x + length)) for x in sorted(table.x)]
    windows = Windows.from_table(table, unit="engine", time="cycle", length=length)
    assert windows.values[:, 0].tolist() == [run for run in runs if set(run) <= set(table.x)]
