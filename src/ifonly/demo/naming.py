"""Names for the simulated tables, which have no file to be called after."""

import pandas as pd


def simulated(what: str, table: pd.DataFrame) -> pd.DataFrame:
    table.attrs["source"] = f"simulated {what}"
    return table
