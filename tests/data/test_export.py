import csv

import pandas as pd
import pytest

from ifonly import IfonlyError
from ifonly.data.io.export import write_table

TABLE = pd.DataFrame({"=x": [-1 / 3, 1e-300], "note": ["=1+1", "a\r@b"], "mixed": [-2, " -2+3"]})


def test_text_cannot_run_and_numbers_are_unharmed(tmp_path):
    write_table(TABLE, tmp_path / "a.csv")
    with (tmp_path / "a.csv").open(newline="") as file:
        assert list(csv.reader(file)) == [
            ["'=x", "note", "mixed"],
            [repr(-1 / 3), "'=1+1", "-2"],
            ["1e-300", "a\r@b", "' -2+3"],
        ]


def test_parquet_needs_no_guard(tmp_path):
    write_table(TABLE.iloc[:, :2], tmp_path / "a.parquet")
    assert pd.read_parquet(tmp_path / "a.parquet").equals(TABLE.iloc[:, :2])


def test_other_suffixes_are_refused(tmp_path):
    with pytest.raises(IfonlyError, match=r"\.csv or \.parquet"):
        write_table(TABLE, tmp_path / "a.xlsx")
    assert list(tmp_path.iterdir()) == []
