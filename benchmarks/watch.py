"""What a study costs as it grows. Times are CPU seconds, so a busy machine does not spoil them.

python benchmarks/watch.py days
python benchmarks/watch.py rate
"""

import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from cyclopts import App

import ifonly

app = App()
START = pd.Timestamp("2025-01-01")


def rows(machines, channels, step, first, count, seed=0):
    """Noise on every channel, for the steps from `first` on."""
    values = np.random.default_rng([seed, first]).normal(50, 1, (machines * count, channels))
    table = pd.DataFrame(values.round(2)).add_prefix("sensor ")
    times = START + pd.Timedelta(step) * np.arange(first, first + count)
    return table.assign(machine=np.tile(np.arange(machines), count), time=times.repeat(machines))


def history_of(channels, step):
    history = rows(12, channels, step, 0, 300, seed=1)
    history["sensor 0"] += 8 * np.exp((history.index // 12 - 300) / 25)
    return ifonly.Windows.from_table(history, unit="machine", time="time", length=30)


def train(channels, step, path):
    ifonly.train(history_of(channels, step), fails_within=40).save(path)


def explainer(channels, step, folder):
    """A forest that has learnt that the first sensor rises before a failure.

    It is trained in another process, whose peak of memory would hide any growth of the watch.
    """
    path = Path(folder, "model.ifonly")
    with ProcessPoolExecutor(1) as pool:
        pool.submit(train, channels, step, path).result()
    return ifonly.Explainer(ifonly.load_model(path), history_of(channels, step))


def peak_memory():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


@app.command
def days(last: int = 300, machines: int = 20, channels: int = 10):
    """A file a day with a row every 15 minutes, and one alarm a day, which is explained."""
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name, "exports")).mkdir()
        path, seconds, memory = Path(name, "study.db"), [], []
        watch = ifonly.Watch(explainer(channels, "15min", name), folder, path=path, budget=100)
        print(f"Before the first day: {peak_memory():.0f} MB at the peak so far.")
        for day in range(last + 3):
            table = rows(machines, channels, "15min", 96 * day, 96)
            hot = (table["machine"] == day % machines) & table["time"].dt.hour.between(8, 11)
            table.loc[hot, "sensor 0"] += 6
            table.to_csv(folder / f"{START + pd.Timedelta(days=day):%F}.csv", index=False)
            began = time.process_time()
            check = watch.check()
            seconds.append(time.process_time() - began)
            memory.append(peak_memory())
            assert not check.error and check.alerts
        early, late = (np.median(seconds[day - 4 : day + 3]) for day in (10, last))
        print(f"Day 10: {early:.3f} s and {memory[9]:.0f} MB at the peak so far.")
        print(f"Day {last}: {late:.3f} s and {memory[last - 1]:.0f} MB. Ratio {late / early:.2f}.")
        print(f"{watch.study.counts.total()} cases in {path.stat().st_size / 1e6:.0f} MB.")


@app.command
def rate(machines: int = 1000, channels: int = 20):
    """A row a minute from each machine, in files of one, ten and sixty minutes."""
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name, "exports")).mkdir()
        watch = ifonly.Watch(explainer(channels, "1min", name), folder, path=Path(name, "s.db"))
        first = 0
        for report, minutes in enumerate([100, 1, 10, 60]):
            rows(machines, channels, "1min", first, minutes).to_csv(
                folder / f"{first}.csv", index=False
            )
            first, began = first + minutes, time.process_time()
            check = watch.check()
            seconds = time.process_time() - began
            assert check.status.counts == {"normal": machines}
            if report:
                times = 60 * minutes / seconds
                print(f"{minutes:2} min in {seconds:.2f} s: {times:.0f} times the rate")
        print(f"{peak_memory():.0f} MB at the peak.")


if __name__ == "__main__":
    app()
