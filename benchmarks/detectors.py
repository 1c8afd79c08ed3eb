"""The detector from `train --normal`, beside PyOD's detectors and a PCA monitor.

python benchmarks/detectors.py DATA_FOLDER [--only plants tep] [--year minutes.csv]

Needs pyod. Each rival judges rows, and its score is averaged over the last 16, which helps it. It
learns from three quarters of the normal rows, and its threshold is set on the rest for the same
0.2% of false alarms. `year_of_minutes.py` writes the file for --year.
"""

import argparse
import resource
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from baselines import heading, row
from pyod.models.ecod import ECOD
from pyod.models.iforest import IForest
from pyod.models.knn import KNN
from pyod.models.lof import LOF
from pyod.models.ocsvm import OCSVM
from sklearn.decomposition import PCA

import ifonly
from ifonly.data.simulated_plant import PROCESS_FAULTS, SENSOR_FAULTS, random_plant

RATE, LENGTH, SMOOTHED = 0.002, 30, 16
PLANTS = {
    "Linear": {},
    "Control loops": {"size": 20, "loops": 5},
    "On/off pumps": {"switches": 2},
    "Wandering ambient": {"wander": True},
    "All of those, and saturation": {"loops": 3, "switches": 2, "wander": True, "bent": True},
}


def cut(runs):
    table = pd.concat(map(pd.DataFrame, runs), keys=range(len(runs)), names=["run", "step"])
    table = table.add_prefix("tag ").reset_index()
    return ifonly.Windows.from_table(table, unit="run", time="step", length=LENGTH)


def ours(normal, **options):
    """Like each rival: from runs of (rows, channels), a function that gives each row's alarm."""
    detector = ifonly.train(cut(normal), normal=True, **options)
    return lambda run: np.r_[np.zeros(LENGTH - 1, bool), detector.predict(cut([run])) == "alarm"]


def rival(fit):
    def build(normal):
        learnt = np.concatenate([run[: len(run) * 3 // 4] for run in normal])
        centre, spread = learnt.mean(axis=0), learnt.std(axis=0) + 1e-9
        score = fit((learnt[:: len(learnt) // 3000 + 1] - centre) / spread)

        def smoothed(run):
            scores = pd.DataFrame(score((run - centre) / spread))
            return scores.rolling(SMOOTHED, min_periods=1).mean().to_numpy()

        held_out = np.concatenate([smoothed(run)[len(run) * 3 // 4 :] for run in normal])
        limits = np.quantile(held_out, 1 - RATE / held_out.shape[1], axis=0)
        return lambda run: (smoothed(run) > limits).any(axis=1)

    return build


def pca_monitor(rows):
    """Hotelling's T², and the squared residual."""
    pca = PCA(0.85).fit(rows)

    def score(new):
        inside = pca.transform(new)
        outside = new - pca.inverse_transform(inside)
        return np.c_[(inside**2 / pca.explained_variance_).sum(1), (outside**2).sum(1)]

    return score


DETECTORS = {
    "ifonly": ours,
    "PCA monitor": rival(pca_monitor),
    "KNN": rival(lambda rows: KNN().fit(rows).decision_function),
    "LOF": rival(lambda rows: LOF().fit(rows).decision_function),
    "OCSVM": rival(lambda rows: OCSVM().fit(rows).decision_function),
    "IForest": rival(lambda rows: IForest(random_state=0).fit(rows).decision_function),
    "ECOD": rival(lambda rows: ECOD().fit(rows).decision_function),
}


def compare(title, sites):
    """Each site is its normal runs, and pairs of a run and each row's truth: 1, 0 or unused."""
    cells = []
    for build in DETECTORS.values():
        said, truth = [], []
        for normal, tests in sites:
            # One call for all the runs: no truth is given where a window would span two.
            said.append(build(normal)(np.concatenate([run for run, _ in tests])))
            truth += [known for _, known in tests]
        said, truth = np.concatenate(said), np.concatenate(truth)
        hits, false = said[truth == 1], said[truth == 0]
        f1 = 2 * hits.sum() / (hits.sum() + false.sum() + len(hits))
        cells.append(f"{hits.mean():.1%}, {false.mean():.2%}, {f1:.2f}")
    row(title, *cells)


def truth_of(run, first=LENGTH, faulty=None):
    rows = np.arange(len(run))
    return run, np.where(rows < first, np.nan, 0 if faulty is None else rows >= faulty)


def plant_site(options, seed, hidden=0):
    """4,000 rows to learn from, with `hidden` faults of 80 rows; then 4,000 more, and 12 faults."""
    plant, rng = random_plant(**options, random_state=seed), np.random.default_rng(seed)

    def run(steps, faults=()):
        return plant.run(steps, faults, int(rng.integers(2**31)))[plant.channels].to_numpy()

    faults = [plant.draw_fault(rng, 40, [kind]) for kind in 2 * (PROCESS_FAULTS + SENSOR_FAULTS)]
    steps = [faults[0]._replace(start=600 + 1200 * number) for number in range(hidden)]
    steps += [fault._replace(start=fault.start + 80, size=-fault.size) for fault in steps]
    tests = [truth_of(run(4000)), *(truth_of(run(120, [one]), faulty=40) for one in faults)]
    return [run(4000, steps)], tests


def plants(arguments):
    seeds = range(1000, 1000 + arguments.seeds)  # none of these was used in tuning
    for name, options in PLANTS.items():
        compare(name, [plant_site(options, seed) for seed in seeds])
    compare("Linear, 3 faults in the history", [plant_site({}, seed, 3) for seed in seeds])


def tep(arguments):
    """Faults start after row 160. As is usual, the three that hardly show are left out."""

    def read(name):
        return pd.read_csv(arguments.data / "tep" / f"{name}.csv.gz", index_col=0).to_numpy()

    numbers = sorted({*range(1, 22)} - {3, 9, 15})
    tests = [truth_of(read(f"fault_{number:02}"), faulty=160) for number in numbers]
    compare("Tennessee Eastman", [([read("normal_1"), read("normal_2")], tests)])


def skab(arguments):
    """As on its leaderboard, each file's first 400 rows are learnt from."""
    sites = []
    for path in sorted((arguments.data / "skab").glob("*/*.csv")):
        table = pd.read_csv(path, sep=";", index_col=0)
        run = table.drop(columns=["anomaly", "changepoint"]).to_numpy()
        truth = np.where(np.arange(len(run)) < 400, np.nan, table["anomaly"])
        sites.append(([run[:400]], [(run, truth)]))
    compare("SKAB", sites)


def turbofans(arguments):
    """Half the engines' first 70 cycles are learnt. A fault is one of the others' last 30."""
    for name in ("FD001.txt", "FD003.txt.gz"):
        table = ifonly.read_table(arguments.data / "cmapss" / f"train_{name}")
        lives = [life.drop(columns=["engine", "cycle"]) for _, life in table.groupby("engine")]
        tests = [truth_of(life.to_numpy(), faulty=len(life) - 30) for life in lives[1::2]]
        for _, truth in tests:
            truth[70:-30] = np.nan
        compare(f"C-MAPSS {name[:5]}", [([life.to_numpy()[:70] for life in lives[::2]], tests)])


def rates(arguments):
    """Several histories of two plants, each judged on 40,000 new rows."""
    heading("Rows of history", "Asked", "Reported", "On new rows", "Above the most stated")
    sites = []
    for options in list(PLANTS.values())[:2]:
        plant = random_plant(**options, random_state=2000)
        new = cut([plant.run(40_000, random_state=0)[plant.channels].to_numpy()])
        for seed in range(1, 2 * arguments.seeds + 1):
            sites.append((plant.run(10_000, random_state=seed)[plant.channels].to_numpy(), new))
    for steps, rate in ((1000, 0.002), (10_000, 0.002), (10_000, 0.02)):
        found = []
        for rows, new in sites:
            detector = ifonly.train(cut([rows[:steps]]), normal=True, false_alarms=rate)
            test, share = detector.card.false_alarms, np.mean(detector.predict(new) == "alarm")
            found.append([test.measured, share, share > test.high])
        reported, share, above = np.mean(found, axis=0)
        row(f"{steps:,}", f"{rate:.1%}", f"{reported:.2%}", f"{share:.2%}", f"{above:.0%}")


def timed(work):
    start = time.process_time()
    return work(), time.process_time() - start


def speed(arguments):
    heading("Rows × channels", "Reading with pandas", "Learning", "1,000 windows", "Peak memory")

    def report(windows, reading="–"):
        detector, learning = timed(lambda: ifonly.train(windows, normal=True))
        values = windows[:1000].values
        scoring = timed(lambda: detector.score(values))[1]
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        size = f"{detector.card.rows:,} × {len(windows.channels)}"
        row(size, reading, f"{learning:.1f} s", f"{scoring * 1000:.0f} ms", f"{peak:.1f} GB")

    rng = np.random.default_rng(0)
    ifonly.train(cut([rng.normal(size=(200, 2))]), normal=True)  # imports are not timed
    for count, width in ((10_000, 20), (2000, 500)):
        shared = rng.normal(size=(count, 10)) @ rng.normal(size=(10, width))
        report(cut([shared + rng.normal(size=(count, width))]))
    if arguments.year:
        reading = timed(lambda: len(pd.read_csv(arguments.year)))[1]
        report(ifonly.read_windows(arguments.year), f"{reading:.1f} s")


if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="pyod")  # ECOD's, on constant channels
    contests = (plants, tep, skab, turbofans)
    parts = {part.__name__: part for part in (*contests, rates, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--year", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    if any(parts[name] in contests for name in arguments.only):
        heading("Faulty rows found, false alarms, F1", *DETECTORS)
    for name in sorted(arguments.only, key=list(parts).index):
        parts[name](arguments)
