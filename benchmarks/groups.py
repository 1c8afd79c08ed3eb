"""How well a study's groups match fault modes that are known, as an adjusted Rand index.

python benchmarks/groups.py turbofans DATA
python benchmarks/groups.py simulated --first-seed 100
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from cyclopts import App
from scipy.signal import lfilter
from sklearn.metrics import adjusted_rand_score

import ifonly
from ifonly.data.simulated_machines import bearing_records
from ifonly.data.simulated_plant import random_plant
from ifonly.fleet.grouping.groups import FAINT

app = App()


def wearing_fleet(modes, seed):
    """Machines that run to failure, and the mode of each. All else about the fleet is drawn.

    Modes share some of their symptoms, differ in how common they are, and vary from machine to
    machine. Some make a channel noisier.
    """
    rng = np.random.default_rng([modes, seed])
    channels, machines = rng.integers(6, 25), rng.integers(30, 70)
    shared = rng.normal(size=channels) * rng.uniform(0, 1)
    effects = shared + rng.normal(size=(modes, channels)) * (rng.random((modes, channels)) < 0.6)
    effects *= rng.uniform(4, 9, (modes, 1)) / np.abs(effects).max(1, keepdims=True)
    noisier = 3 * (rng.random((modes, channels)) < 0.3 / channels)
    mode = np.r_[
        np.arange(modes).repeat(2), rng.choice(modes, machines, p=rng.dirichlet([3] * modes))
    ]
    offsets, variety, lives = rng.uniform(0.2, 1.5), rng.uniform(0.05, 0.3), []
    for machine, own in enumerate(mode):
        days = rng.integers(110, 220)
        wear = np.exp((np.arange(days) - days) / rng.uniform(22, 38))[:, None]
        effect = effects[own] * rng.uniform(0.7, 1.4) * rng.normal(1, variety, channels)
        noise = lfilter([0.9], [1, -0.4], rng.normal(size=(days, channels)), axis=0)
        values = (
            rng.normal(0, offsets, channels) + wear * effect + noise * (1 + wear * noisier[own])
        )
        life = pd.DataFrame(values).add_prefix("sensor ")
        lives.append(life.assign(machine=machine, day=np.arange(days)))
    windows = ifonly.Windows.from_table(pd.concat(lives), unit="machine", time="day", length=20)
    return ifonly.train(windows, fails_within=30), windows, windows, pd.Series(mode)


def faulty_plants(modes, seed):
    """Copies of a process plant under a detector, each with one of a few faults at some size."""
    rng, plant = np.random.default_rng([modes, seed]), random_plant(12, random_state=seed)
    faults = {}
    while len(faults) < modes:
        fault = plant.draw_fault(rng, 80)
        faults[fault.channel] = fault
    mode, runs = np.arange(8 * modes) % modes, []
    for number, own in enumerate(mode):
        fault = list(faults.values())[own]
        fault = fault._replace(size=fault.size * rng.uniform(0.8, 1.5))
        runs.append(plant.run(160, [fault], random_state=number + 1).assign(line=number))
    normal = ifonly.Windows.from_table(plant.run(4000), time="time", length=30)
    return ifonly.train(normal, normal=True), normal, pd.concat(runs), pd.Series(mode)


def bearings(_, seed):
    """Records of two damaged races, under a model that says only whether a bearing is sound."""
    table = bearing_records(random_state=seed)
    mode = table.groupby("record")["condition"].first()
    table["condition"] = np.where(table["condition"] == "healthy", "healthy", "faulty")
    windows = ifonly.Windows.from_table(table, label="condition")
    return ifonly.train(windows), windows, windows, mode


def engines(path):
    """The two modes of C-MAPSS differ in the sign of phi's drift over an engine's life."""
    table = ifonly.read_table(path)
    windows = ifonly.Windows.from_table(table)
    phi = table.groupby(windows.unit_name)["phi"]
    mode = phi.apply(lambda life: life.tail(20).mean() > life.head(20).mean())
    return ifonly.train(windows, fails_within=30), windows, windows, mode


def score(model, reference, data, mode):
    """The index over all cases, and the number of groups. The search has no say in them."""
    with tempfile.TemporaryDirectory() as folder:
        explainer = ifonly.Explainer(model, reference)
        cases = ifonly.explain_fleet(explainer, data, path=f"{folder}/s.db", budget=1).table()
    index = adjusted_rand_score(mode[cases["unit"]], cases["group"])
    faint = cases["group"] == FAINT  # mostly false alarms, which count as their machine's mode
    return f"{index:.2f} ({cases['group'][~faint].nunique()} groups, {faint.sum()} faint cases)"


@app.command
def turbofans(data: Path):
    """FD003 has two modes, and FD001 one."""
    for name in ("train_FD003.txt.gz", "train_FD001.txt"):
        print(f"{name}: {score(*engines(data / 'cmapss' / name))}")


@app.command
def simulated(first_seed: int = 100, seeds: int = 2):
    """The rules were chosen on seeds below 10."""
    for make in (wearing_fleet, faulty_plants, bearings):
        for modes in [2] if make is bearings else range(1, 6):
            found = [score(*make(modes, first_seed + seed)) for seed in range(seeds)]
            print(f"{make.__name__}, {modes} mode(s): {', '.join(found)}", flush=True)


if __name__ == "__main__":
    app()
