"""NASA's C-MAPSS turbofan files, which name none of their columns."""

import pandas as pd

from ifonly.data.table_info import Contents, TableInfo

# Saxena, Goebel, Simon and Eklund (2008), table 2.
_SENSORS = {
    "T2": "°R",
    "T24": "°R",
    "T30": "°R",
    "T50": "°R",
    "P2": "psia",
    "P15": "psia",
    "P30": "psia",
    "Nf": "rpm",
    "Nc": "rpm",
    "epr": "",
    "Ps30": "psia",
    "phi": "pps/psi",
    "NRf": "rpm",
    "NRc": "rpm",
    "BPR": "",
    "farB": "",
    "htBleed": "",
    "Nf_dmd": "rpm",
    "PCNfR_dmd": "rpm",
    "W31": "lbm/s",
    "W32": "lbm/s",
}
_SETTINGS = ["setting_1", "setting_2", "setting_3"]
_COLUMNS = ["engine", "cycle", *_SETTINGS, *_SENSORS]


def is_turbofan(table: pd.DataFrame) -> bool:
    """Whether a table without a header has C-MAPSS's columns, cycle counts and inlet air."""
    if table.shape[1] != len(_COLUMNS) or any(t.kind not in "if" for t in table.dtypes):
        return False
    counts, inlet = table.iloc[:, :2], table.iloc[:, 5].dropna()
    return bool((counts % 1 == 0).all(axis=None) and inlet.between(380, 600).all())


def named(table: pd.DataFrame, notes: list[str]) -> Contents:
    """Give the columns NASA's names and units."""
    table.columns = _COLUMNS
    units = {name: unit for name, unit in _SENSORS.items() if unit}
    return table, TableInfo(units, notes, unit="engine", time="cycle", settings=list(_SETTINGS))
