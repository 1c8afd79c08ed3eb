"""Time and peak memory of the commands on a year of one-minute readings of 50 channels.

python benchmarks/year_of_minutes.py [--share 0.1] [--folder DIR] [--only train explain]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

YEAR, CHANNELS, FAULT_MINUTES = 525_600, 50, 240


def plant(rows):
    """Wandering sensors with six faults of four hours, the last of which ends the record."""
    rng = np.random.default_rng(0)
    drivers = lfilter([0.2], [1, -0.98], rng.normal(size=(rows, 5)), axis=0)
    values = drivers @ rng.normal(size=(5, CHANNELS)) / 2 + rng.normal(size=(rows, CHANNELS)) / 2
    faulty = np.zeros(rows, bool)
    for end in np.linspace(0, rows, 7).astype(int)[1:]:
        faulty[end - FAULT_MINUTES : end] = True
    values[faulty, :3] += 5
    table = pd.DataFrame((100 + values).round(2)).add_prefix("sensor_")
    table.insert(0, "time", pd.date_range("2025-01-01", periods=rows, freq="min"))
    return table.assign(state=np.where(faulty, "worn", "ok"))


def measure(*arguments):
    """Wall seconds, CPU seconds and peak gigabytes of one Python process."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments} failed")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--share", type=float, default=1, help="of a year")
    parser.add_argument("--folder", type=Path, help="keeps the table for the next run")
    parser.add_argument("--only", nargs="+", default=["train", "explain", "timeline"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        rows = round(YEAR * options.share)
        data = (options.folder or Path(scratch)) / f"minutes_{rows}.csv"
        model = data.with_suffix(".ifonly")
        if not data.exists():
            plant(rows).to_csv(data, index=False)
        commands = {
            "train": ["--length", 60, "--label", "state", "--out", model],
            "explain": ["--model", model],
            "timeline": ["--model", model, "--out", data.with_suffix(".html")],
        }
        runs = {
            "pandas.read_csv": ["-c", f"import pandas; pandas.read_csv({str(data)!r})"],
            "ifonly.read_table": ["-c", f"import ifonly; ifonly.read_table({str(data)!r})"],
        } | {name: ["-m", "ifonly", name, data, *commands[name]] for name in options.only}
        for name, arguments in runs.items():
            wall, cpu, peak = measure(*arguments)
            print(f"{name:18} {wall:6.1f} s {cpu:6.1f} s of CPU {peak:5.2f} GB", flush=True)


if __name__ == "__main__":
    main()
