"""Backtests on slow sellers whose weeks without sales have no row.

python benchmarks/forecast_mouthwash.py DATA
"""

import sys
from pathlib import Path

import pandas as pd

import ifonly

table = pd.read_csv(Path(sys.argv[1]) / "retail" / "mouthwash.csv.gz", parse_dates=["ds"])
for earlier in range(4):
    end = table.ds.max() - pd.Timedelta(weeks=8 * earlier)
    start = end - pd.Timedelta(weeks=8)
    past, real = table[table.ds <= start], table.units[(start < table.ds) & (table.ds <= end)].sum()
    model = ifonly.CausalDeepAR(8, target="units", control="price", unit="id").fit(past)
    total = model.forecast(past).totals(by="all").iloc[0]
    print(f"to {end:%Y-%m-%d}: real {real:.0f}, forecast {total['mean']:.0f}", end=" ")
    print(f"({total.low:.0f} to {total.high:.0f})")
