"""The default answer on tasks that played no part in tuning the search.

python benchmarks/counterfactuals.py DATA [--cases 20] [--tasks trace ...] [--repeats 1]

Each task is scored by `ifonly.compare`, beside the smallest edit and the nearest real window.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import ifonly
from ifonly.data.simulated_machines import pump_fleet


def flat(values):
    return values.reshape(len(values), -1)


def moments(values):
    return np.c_[values.mean(2), values.std(2)]


def fitted(features, classifier, values, labels):
    pipeline = make_pipeline(FunctionTransformer(features), StandardScaler(), classifier)
    return pipeline.fit(values, labels).predict_proba


def cut(table, length, stride):
    return np.lib.stride_tricks.sliding_window_view(table, length, axis=0)[::stride]


def trace(data):
    """Four kinds of transient in a nuclear plant's instruments; a perceptron on raw values."""
    train, test = (np.loadtxt(data / "ucr_uea" / f"Trace_{part}.tsv") for part in ("TRAIN", "TEST"))
    values = train[:, None, 1:]
    network = MLPClassifier(64, max_iter=2000, random_state=0)
    return fitted(flat, network, values, train[:, 0]), values, test[:, None, 1:], None


def engines(data, file, **target):
    table = ifonly.read_table(data / "cmapss" / file)
    windows = ifonly.Windows.from_table(table, length=30, stride=5)
    known, unseen = windows[windows.unit_ids <= 80], windows[windows.unit_ids > 80]
    return ifonly.train(known, **target), known, unseen


def two_faults(data):
    """Turbofans with two fault modes (FD003); ifonly's own classifier."""
    return *engines(data, "train_FD003.txt.gz", fails_within=30), "healthy"


def six_regimes(data):
    """Turbofans under six operating conditions (FD002); a regressor of life, to 60 or more."""
    return *engines(data, "train_FD002.txt", remaining_life=True), ifonly.Band(low=60)


def plant(data):
    """Five faults of Tennessee Eastman; a logistic regression on means and spreads."""
    runs = ["normal_2", "fault_01", "fault_04", "fault_07", "fault_13", "fault_14"]
    tables = [pd.read_csv(data / "tep" / f"{run}.csv.gz").iloc[160:, -52:] for run in runs]
    known, unseen = (
        [cut(table.to_numpy()[part], 20, 4) for table in tables]
        for part in (slice(500), slice(500, None))
    )
    values, labels = np.concatenate(known), np.arange(len(runs)).repeat(len(known[0]))
    model = fitted(moments, LogisticRegression(max_iter=1000), values, labels)
    return model, values, np.concatenate(unseen), 0


def valves(data):
    """A real pump with its inlet valve partly closed (SKAB); a perceptron on raw values."""
    values, labels = [], []
    for file in sorted((data / "skab" / "valve1").iterdir()):
        table = pd.read_csv(file, sep=";")
        values.append(cut(table.iloc[:, 1:9].to_numpy(), 32, 16))
        labels.append(cut(table["anomaly"].to_numpy(), 32, 16).mean(1) > 0.5)
    unseen = np.concatenate(values[::4])
    del values[::4], labels[::4]
    values, network = np.concatenate(values), MLPClassifier(32, max_iter=1000, random_state=0)
    return fitted(flat, network, values, np.concatenate(labels)), values, unseen, 0


def pumps(_):
    """Simulated pumps that wear out; a detector that has seen only their youth."""
    windows = ifonly.Windows.from_table(pump_fleet(40), length=20, stride=4)
    known, unseen = windows[windows.unit_ids <= 25], windows[windows.unit_ids > 25]
    return ifonly.train(known[known.ends <= 60], normal=True), known, unseen, "normal"


TASKS = {task.__name__: task for task in (trace, two_faults, six_regimes, plant, valves, pumps)}


def scores(task, data, cases, repeats):
    model, known, unseen, target = task(data)
    explainer = ifonly.Explainer(model, known, layout="channels_first")
    real = explainer.reference

    def nearest_real(x, target):
        donors, own = explainer.destination(target).donors, real.standardise(x)
        nearest = real.standard[donors[real.distances(own)[donors].argmin()]]
        return x + real.regimes.centre_and_scale(x)[1] * (nearest - own)

    board = ifonly.compare(
        explainer, unseen, target, methods=["graft"], cases=cases, repeats=repeats
    )
    methods = {"smallest": "graft", "nearest real": nearest_real}
    others = ifonly.compare(
        explainer, unseen, target, methods=methods, cases=cases, repeats=0, aim="smallest"
    )
    return pd.concat([board.table.rename(index={"graft": "default"}), others.table])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cases", type=int, default=20)
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    options = parser.parse_args()
    for name in options.tasks:
        table = scores(TASKS[name], options.data, options.cases, options.repeats)
        print(name, table.drop(columns=["strangeness", "seconds"]).round(2).to_string(), flush=True)


if __name__ == "__main__":
    main()
