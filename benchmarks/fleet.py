"""How a fleet scales with workers and with alarms, and what survives being killed.

python benchmarks/fleet.py workers
python benchmarks/fleet.py size
python benchmarks/fleet.py kills
"""

import os
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
from cyclopts import App

import ifonly
from ifonly.data.simulated_machines import pump_fleet

app = App()


def prepare(folder, files):
    """A model, a reference, and a folder with one pump in each file."""
    history = pump_fleet(20, random_state=1)
    history.to_csv(folder / "history.csv", index=False)
    windows = ifonly.Windows.from_table(history, length=20)
    ifonly.train(windows, fails_within=30).save(folder / "pump.ifonly")
    (folder / "exports").mkdir()
    for pump, rows in pump_fleet(files).groupby("pump"):
        rows.to_csv(folder / "exports" / f"{pump}.csv", index=False)


def start(folder, study, *options):
    command = "fleet exports --model pump.ifonly --reference history.csv --pick alarms --study"
    return subprocess.Popen(
        [sys.executable, "-m", "ifonly", *command.split(), study, *map(str, options)],
        cwd=folder,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )


def measure(folder, study, *options):
    """The whole command's alarms, seconds and peak memory in MB."""
    began = time.perf_counter()
    _, status, usage = os.wait4(start(folder, study, *options).pid, 0)
    seconds = time.perf_counter() - began
    assert status == 0
    return sum(ifonly.Study.open(folder / study).counts.values()), seconds, usage.ru_maxrss / 1024


def contents(path):
    with closing(sqlite3.connect(path)) as db:
        return sorted(db.iterdump())


@app.command
def workers(alarms: int = 140):
    """The whole command with one worker and two, and on a local Dask cluster that is running.

    It needs two idle cores. An unmeasured first run fills the caches.
    """
    from distributed import LocalCluster

    with tempfile.TemporaryDirectory() as name:
        prepare(folder := Path(name), 1)
        model, table = ifonly.load_model(folder / "pump.ifonly"), pump_fleet(alarms // 15 + 1)
        windows = ifonly.Windows.from_table(table, length=20)
        last = windows.rows[model.predict(windows) != "healthy"][alarms - 1]
        measure(folder, "first.db", "--budget", 100)
        table[: last + 1].to_csv(folder / "exports" / "1.csv", index=False)
        times = {}

        def run(label, *options):
            count, times[label], _ = measure(folder, f"{len(times)}.db", *options)
            same = contents(folder / "0.db") == contents(folder / f"{len(times) - 1}.db")
            ratio = times["One worker"] / times[label]
            print(
                f"{label}: {count} alarms in {times[label]:.1f} s, {ratio:.2f} times; same: {same}"
            )

        run("One worker")
        run("Two workers", "--jobs", 2)
        local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster:
            for label in ("Dask, two fresh workers", "Dask, the same workers again"):
                run(label, "--scheduler", cluster.scheduler_address)
        _, again, _ = measure(folder, "0.db")
        print(f"With nothing to explain: {again:.1f} s")


@app.command
def size(files: int = 3):
    """Time and memory for a folder, and for one with ten times the files."""
    for count in (files, 10 * files):
        with tempfile.TemporaryDirectory() as name:
            prepare(folder := Path(name), count)
            alarms, seconds, memory = measure(folder, "study.db", "--budget", 600)
            print(f"{alarms:5} alarms: {seconds:6.1f} s, {memory:.0f} MB at the peak")


@app.command
def kills(count: int = 20, files: int = 6):
    """Kill the command at random moments, resume it, and compare with an unbroken run."""
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name:
        prepare(folder := Path(name), files)
        alarms, seconds, _ = measure(folder, "whole.db", "--budget", 600)
        _, start_up, _ = measure(folder, "whole.db", "--budget", 600)
        finished = []
        for kill in range(count):
            run = start(folder, "broken.db", "--budget", 600, "--jobs", 1 + (kill % 4 == 3))
            time.sleep(rng.uniform(0.7 * start_up, start_up + 1.5 * seconds / count))
            assert run.poll() is None, "it ended before the kill: give more files"
            run.send_signal(signal.SIGINT if kill % 5 == 4 else signal.SIGKILL)
            run.wait()
            exists = (folder / "broken.db").exists()
            finished.append(exists and len(ifonly.Study.open(folder / "broken.db").explanations))
        measure(folder, "broken.db", "--budget", 600)
        print(f"Finished after each kill, of {alarms}: {list(map(int, finished))}")
        print(f"The same study: {contents(folder / 'whole.db') == contents(folder / 'broken.db')}.")


if __name__ == "__main__":
    app()
