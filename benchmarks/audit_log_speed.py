"""The audit of a long log, beside reading it from CSV.

python benchmarks/audit_log_speed.py [--rows 10000000] [--series 1000]
"""

import argparse
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow
from pyarrow import csv

MEASURE = """
import resource, time, pandas, ifonly
from ifonly import audit_predictions, read_table
path = {path!r}
{setup}
start = time.process_time()
{call}
print(time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6)
"""
READ = "table = pandas.read_csv(path, parse_dates=['ds'])"
AUDIT = "assert audit_predictions(table).present.state == 'stopped'"
CALLS = {
    "pandas.read_csv, dates left as text": ("", "pandas.read_csv(path)"),
    "pandas.read_csv, with dates": ("", READ),
    "read_table": ("", "read_table(path)"),
    "audit_predictions": (READ, AUDIT),
    "read_table and audit_predictions": ("", f"table = read_table(path); {AUDIT}"),
}


def write(path, rows, series):
    """In the order of time, with an input. The errors triple in the last tenth."""
    rng, steps = np.random.default_rng(0), rows // series
    times = pd.date_range("2020-01-01", periods=steps, freq="min", unit="s")
    with path.open("wb") as file:
        for number, part in enumerate(np.array_split(np.arange(steps), 10)):
            heat = rng.normal(20, 3, len(part) * series)
            noise = rng.normal(size=len(heat)) * (3 if number == 9 else 1)
            ids = np.tile([f"pump {unit}" for unit in range(series)], len(part))
            columns = {"unique_id": ids, "ds": times[part].repeat(series), "heat": heat.round(2)}
            columns |= {"y": (2 * heat + noise).round(3), "yhat": (2 * heat).round(3)}
            form = csv.WriteOptions(include_header=not number, quoting_style="none")
            csv.write_csv(pyarrow.table(columns), file, form)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--series", type=int, default=1000)
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        write(path, options.rows, options.series)
        print(
            f"{options.rows:,} rows, {options.series:,} series, {path.stat().st_size / 1e9:.2f} GB"
        )
        for name, (setup, call) in CALLS.items():
            code = MEASURE.format(path=str(path), setup=setup, call=call)
            seconds, peak = map(
                float, subprocess.check_output([sys.executable, "-c", code]).split()
            )
            print(f"{name:38} {seconds:5.1f} CPU s {peak:5.1f} GB", flush=True)


if __name__ == "__main__":
    main()
