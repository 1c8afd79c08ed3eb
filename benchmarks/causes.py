"""Who names the cause of an alarm: ifonly, contributions, SHAP on the detector, and DoWhy.

python benchmarks/causes.py [DATA_FOLDER] [--sites ...] [--methods ...] [--cases 5]
python benchmarks/causes.py --scale [--folder DIR]

Every site's detector is from `ifonly.train(normal=True)`. The seeds of the simulated plants served
no tuning. The methods "shap" and "dowhy" need those packages. `--cases` is for each plant.
"""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.covariance import LedoitWolf
from year_of_minutes import YEAR, measure
from year_of_minutes import plant as year_table

import ifonly
from ifonly.data.simulated_plant import PROCESS_FAULTS, SENSOR_FAULTS, random_plant, reactor

LENGTH, LATE, SEEDS = 60, 15, range(7000, 7004)
# Model-labelled from the published descriptions, for the faults that enter at a measured place.
TEP = {
    (4, 11, 14): ("reactor coolant", "reactor temperature"),
    (5, 12): ("condenser coolant", "separator temperature"),
    (6,): ("A feed",),
    (7, 21): ("A and C feed",),
    (10,): ("stripper temperature", "stripper steam"),
}
SKAB = {"valve1": ("Volume Flow", "Pressure"), "valve2": ("Volume Flow", "Pressure")}


class Case(NamedTuple):
    window: np.ndarray  # (channels, steps)
    causes: list[set[str]]  # for each fault, the channels that count as naming it
    fault: tuple | None = None  # where there is just one, and it is known
    twin: np.ndarray | None = None  # the window without the faults


class Site:
    def __init__(self, table, links=None):
        self.normal = ifonly.Windows.from_table(table, length=LENGTH)
        self.channels, self.links, self.cases = list(self.normal.channels), links, []
        self.rows = table[self.channels].to_numpy()
        self.centre, self.spread = self.rows.mean(0), self.rows.std(0)
        self.detector = ifonly.train(self.normal, normal=True)

    def cut(self, table, end):
        return table[self.channels].to_numpy()[end - LENGTH : end].T

    def alarms(self, window):
        return self.detector.predict(window[None])[0] == "alarm"

    def deviations(self, window):
        return (window.T[-LATE:] - self.centre) / self.spread

    def add(self, table, onset, prefixes, waits):
        """The window before a real fault, and those that end a while into it with an alarm."""
        causes = {name for name in self.channels if name.startswith(prefixes)}
        windows = [self.cut(table, onset + wait) for wait in waits]
        self.cases += [Case(window, [causes]) for window in windows if self.alarms(window)]
        self.cases.append(Case(self.cut(table, onset), []))


def simulated(make, _, kinds=PROCESS_FAULTS, faults=1, rows=4000):
    for seed in SEEDS:
        plant, rng = make(random_state=seed), np.random.default_rng(seed)
        site = Site(plant.run(rows, random_state=seed), [link[:2] for link in plant.links])
        for luck in rng.integers(2**31, size=100):
            drawn = [plant.draw_fault(rng, int(rng.integers(15, 40)), kinds) for _ in range(faults)]
            window = site.cut(plant.run(LENGTH, drawn, luck), LENGTH)
            if len({fault.channel for fault in drawn}) == faults and site.alarms(window):
                causes = [
                    {one.channel, *(loop.valve for loop in plant.loops if loop[0] == one.channel)}
                    for one in drawn
                ]
                twin = site.cut(plant.run(LENGTH, (), luck), LENGTH)
                site.cases.append(Case(window, causes, drawn[0] if faults == 1 else None, twin))
            if len(site.cases) == 15:
                break
        site.cases += [Case(case.twin, []) for case in site.cases[:5]]
        yield site


def tep(data):
    site = Site(ifonly.read_table(data / "tep" / "normal_2.csv.gz"))
    for numbers, prefixes in TEP.items():
        for number in numbers:
            table = ifonly.read_table(data / "tep" / f"fault_{number:02}.csv.gz")
            site.add(table, 160, prefixes, (10, 30, 50))
    yield site


def skab(data):
    for folder, prefixes in SKAB.items():
        for path in sorted((data / "skab" / folder).glob("*.csv")):
            table = pd.read_csv(path, sep=";").drop(columns=["datetime", "changepoint"])
            onset = int(table.pop("anomaly").argmax())
            site = Site(table[: onset - LENGTH])
            site.add(table, onset, prefixes, (60, 120))
            yield site


EVERY_KIND = PROCESS_FAULTS + SENSOR_FAULTS
SITES = {
    "plain": partial(simulated, random_plant),
    "loops": partial(simulated, partial(random_plant, 20, loops=6, bent=True)),
    "switches": partial(simulated, partial(random_plant, switches=2, wander=True)),
    "noisy": partial(simulated, partial(random_plant, instrument_noise=0.35)),
    "short": partial(simulated, random_plant, rows=600),
    "sensors": partial(simulated, partial(random_plant, loops=3), kinds=SENSOR_FAULTS),
    "two": partial(simulated, partial(random_plant, 20), kinds=EVERY_KIND, faults=2),
    "reactor": partial(simulated, lambda random_state: reactor(), kinds=EVERY_KIND),
    "tep": tep,
    "skab": skab,
}


def contributions(site):
    """Reconstruction-based contributions to the Mahalanobis distance (Alcala and Qin, 2009)."""
    precision = LedoitWolf().fit((site.rows - site.centre) / site.spread).precision_
    return lambda window: (
        ((site.deviations(window) @ precision) ** 2).mean(0) / precision.diagonal()
    )


def kernel_shap(site):
    """A channel that is left out takes its course in a normal window."""
    import shap

    background = site.normal[:: len(site.normal) // 3].values[:3]

    def blame(window):
        def score(kept):
            mixed = np.where(kept[:, None, :, None] > 0, window, background)
            scores = site.detector.score(mixed.reshape(-1, *window.shape))
            return scores.reshape(len(kept), -1).mean(1)

        np.random.seed(0)  # noqa: NPY002  SHAP draws from the global generator
        explainer = shap.KernelExplainer(score, np.zeros((1, len(window))))
        return explainer.shap_values(np.ones(len(window)), nsamples=400, silent=True)

    return blame


def dowhy(site):
    """The loudest channel's anomaly, on means of LATE steps, as DoWhy knows no lags.

    It is told a simulated plant's true links, and elsewhere ifonly's, but for those closing a loop.
    """
    import networkx as nx
    from dowhy import gcm

    gcm.config.disable_progress_bars()
    gcm.config.set_default_n_jobs(1)
    gcm.util.general.set_random_seed(0)
    graph = nx.DiGraph()
    graph.add_nodes_from(site.channels)
    learnt = () if site.links else ifonly.CauseExplainer(site.detector, site.normal).plant.links
    for driver, driven in site.links or [(link.driver, link.driven) for link in learnt]:
        if not nx.has_path(graph, driven, driver):
            graph.add_edge(driver, driven)
    model = gcm.InvertibleStructuralCausalModel(graph)
    for name, drivers in graph.in_degree:
        linear = gcm.AdditiveNoiseModel(gcm.ml.create_linear_regressor())
        model.set_causal_mechanism(name, linear if drivers else gcm.EmpiricalDistribution())
    gcm.fit(model, pd.DataFrame(site.rows, columns=site.channels).rolling(LATE).mean().dropna())
    shapley = gcm.shapley.ShapleyConfig(
        gcm.shapley.ShapleyApproximationMethods.PERMUTATION, num_permutations=10, n_jobs=1
    )

    def blame(window):
        loudest = site.channels[np.square(site.deviations(window)).mean(0).argmax()]
        late = pd.DataFrame([window[:, -LATE:].mean(1)], columns=site.channels)
        shares = gcm.attribute_anomalies(
            model, loudest, late, num_distribution_samples=1000, shapley_config=shapley
        )
        return np.array([shares.get(name, [0.0])[0] for name in site.channels])

    return blame


def ranked(method):
    """A peer only ranks. On an alarm, it names the channels with a third of the top share."""

    def prepare(site):
        blame = method(site)

        def judge(case):
            if not site.alarms(case.window):
                return named_scores(case, [])
            shares = blame(case.window)
            order = [i for i in np.argsort(-shares) if shares[i] >= shares.max() / 3]
            return named_scores(case, [site.channels[i] for i in order])

        return judge

    return prepare


def cause_explainer(site):
    explainer = ifonly.CauseExplainer(site.detector, site.normal)

    def judge(case):
        found = explainer.explain(case.window)
        scores = named_scores(case, [cause.channel for cause in found.causes])
        if case.causes:
            scores["cleared"] = found.cleared
        if case.twin is not None:
            restored = case.window if found.counterfactual is None else found.counterfactual
            left, effect = (
                np.linalg.norm((window - case.twin).T / site.spread)
                for window in (restored, case.window)
            )
            scores["left"] = min(left / effect, 1)
        if case.fault:
            first, false = (*found.causes, None)[0], case.fault.kind in SENSOR_FAULTS
            scores["onset"] = bool(first and abs(first.start - case.fault.start) <= 5)
            scores["kind"] = bool(first and first.kind == case.fault.kind)
            scores["sensor right"] = bool(first and first.sensor is false)
            scores["sensor wrong"] = bool(first and first.sensor is (not false))
        return scores

    return judge


def named_scores(case, named):
    if not case.causes:
        return {"quiet": not named}
    first = np.mean([bool(cause & set(named[: len(case.causes)])) for cause in case.causes])
    return {"first": first, "innocent": len(set(named).difference(*case.causes))}


METHODS = {
    "ifonly": cause_explainer,
    "contributions": ranked(contributions),
    "shap": ranked(kernel_shap),
    "dowhy": ranked(dowhy),
}


def compare(options):
    for name in options.sites or [n for n in SITES if options.data or n not in ("tep", "skab")]:
        sites = list(SITES[name](options.data))
        for method in options.methods:
            rows = []
            for site in sites:
                judge, faulty = METHODS[method](site), [case for case in site.cases if case.causes]
                faulty = faulty[:: max(len(faulty) // (options.cases or 10**9), 1)][: options.cases]
                for case in faulty + [case for case in site.cases if not case.causes]:
                    start, scores = time.process_time(), judge(case)
                    seconds = time.process_time() - start if case.causes else np.nan
                    rows.append(scores | {"seconds": seconds})
            table = pd.DataFrame(rows).astype(float)
            figures = "  ".join(f"{key} {value:.2f}" for key, value in table.mean().items())
            print(f"{name:8} {method:13} n={table['first'].count():<3} {figures}", flush=True)


LEARN = """
import sys, time, numpy as np, ifonly
table = ifonly.read_table(sys.argv[1]).drop(columns="state")
windows = ifonly.Windows.from_table(table, length=60)
detector = ifonly.Detector(lambda x: np.abs(x[:, :, -10:].mean(2) - 100).max(1), 4.5)
start = time.process_time()
explainer = ifonly.CauseExplainer(detector, windows)
learnt, found = time.process_time(), explainer.explain(windows.pick())
print(f"  learning {learnt - start:.1f} s, a diagnosis {time.process_time() - learnt:.2f} s and",
      found.rows, "rows:", found.sentence, file=sys.stderr)
"""


def scale(folder):
    data = folder / f"minutes_{YEAR}.csv"
    if not data.exists():
        year_table(YEAR).to_csv(data, index=False)
    runs = {
        "pandas.read_csv": "import sys, pandas; pandas.read_csv(sys.argv[1])",
        "read, learn and diagnose": LEARN,
    }
    for name, code in runs.items():
        _, cpu, peak = measure("-c", code, data)
        print(f"{name}: {cpu:.1f} s of CPU, {peak:.2f} GB", flush=True)
    site = next(simulated(partial(random_plant, 480, loops=20), None, rows=10_000))
    start = time.process_time()
    judge = cause_explainer(site)
    learnt = time.process_time()
    scores = pd.DataFrame(map(judge, site.cases)).astype(float).mean().round(2).to_dict()
    each = (time.process_time() - learnt) / len(site.cases)
    print(f"500 channels: learning {learnt - start:.1f} s, a diagnosis {each:.2f} s, {scores}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--sites", nargs="+", choices=SITES)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS)[:2])
    parser.add_argument("--cases", type=int)
    parser.add_argument("--scale", action="store_true")
    parser.add_argument("--folder", type=Path, help="keeps the year's table for the next run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        scale(options.folder or Path(scratch)) if options.scale else compare(options)


if __name__ == "__main__":
    main()
