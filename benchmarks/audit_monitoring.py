"""How soon a break in a growing log is found, and how often falsely, beside NannyML.

python benchmarks/audit_monitoring.py PYTHON_WITH_NANNYML [--runs 200]

The first 500 rows are NannyML's reference. Both tools then look at the log after every 25 rows,
and a break is planted between rows 800 and 900. Any alert up to row 800 is false. NannyML watches
the MAE with its default thresholds; only its upper one counts, which spares it false alarms.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

ROWS, REFERENCE, SOUND, EVERY = 1200, 500, 800, 25
CHUNKS = (25, 50, 100)
BREAKS = {
    "errors triple": lambda errors, after: errors * (1 + 2 * after),
    "errors grow by half": lambda errors, after: errors * (1 + 0.5 * after),
    "a bias of one deviation": lambda errors, after: errors + after,
}


def logs(seed):
    """The row of the break, and a log for each kind. They are the same up to that row."""
    rng = np.random.default_rng(seed)
    signal, errors = rng.normal(50, 4, ROWS), rng.normal(size=ROWS)
    start = SOUND + int(rng.integers(100))
    after = np.arange(ROWS) >= start
    tables = (
        pd.DataFrame({"yhat": signal, "y": signal + f(errors, after)}) for f in BREAKS.values()
    )
    return start, dict(zip(BREAKS, tables, strict=True))


def by_ifonly(runs):
    import ifonly

    def first_alert(table, start, stop):
        for end in range(start - start % EVERY + EVERY, stop + 1, EVERY):
            report = ifonly.audit_predictions(table[:end])
            if report.breaks or report.present.has_declined:
                return end
        return np.nan

    for seed in range(runs):
        start, tables = logs(seed)
        row = {
            "tool": "ifonly",
            "false": first_alert(tables["errors triple"], REFERENCE, SOUND) > 0,
        }
        yield row | {
            name: first_alert(table, start, ROWS) - start for name, table in tables.items()
        }


def by_nannyml(runs):
    import nannyml

    for seed in range(runs):
        start, tables = logs(seed)
        for size in CHUNKS:
            watcher = nannyml.PerformanceCalculator(
                metrics=["mae"],
                y_true="y",
                y_pred="yhat",
                problem_type="regression",
                chunk_size=size,
            ).fit(tables["errors triple"][:REFERENCE])
            row = {"tool": f"NannyML, chunks of {size}"}
            later = pd.concat([table[REFERENCE:] for table in tables.values()], ignore_index=True)
            found = watcher.calculate(later).filter(period="analysis").to_df()["mae"]
            alerts = (found["value"] > found["upper_threshold"]).to_numpy().reshape(len(tables), -1)
            ends = REFERENCE + size * np.arange(1, alerts.shape[1] + 1)
            row["false"] = alerts[0, ends <= SOUND].any()
            for name, alerted in zip(tables, alerts, strict=True):
                row[name] = next(iter(ends[alerted & (ends > start)]), np.nan) - start
            yield row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="a Python that has NannyML")
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--peer-writes", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.peer_writes:
        return pd.DataFrame(by_nannyml(options.runs)).to_csv(options.peer_writes, index=False)
    with TemporaryDirectory() as folder:
        path = Path(folder, "peer.csv")
        quiet = os.environ | {"NML_DISABLE_USAGE_LOGGING": "1"}  # or it reports each call
        command = [options.python, "-Wignore", __file__, *sys.argv[1:], "--peer-writes", path]
        subprocess.run(command, env=quiet, check=True)
        table = pd.concat([pd.DataFrame(by_ifonly(options.runs)), pd.read_csv(path)])
    for tool, rows in table.groupby("tool", sort=False):
        print(f"{tool}: a false alarm in {rows['false'].mean():.1%} of runs")
        for name in BREAKS:
            delays = rows[name].fillna(ROWS - SOUND)
            print(
                f"  {name:26} mean delay {delays.mean():4.0f} rows, median {delays.median():4.0f}, "
                f"never found in {rows[name].isna().mean():.1%}"
            )


if __name__ == "__main__":
    main()
