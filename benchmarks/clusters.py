"""Cluster explanations on the turbofan data: fidelity, stability beside LIME, time and memory.

    pip install lime tslearn
    python benchmarks/clusters.py DATA [--models FOLDER] [--only PART]

DATA holds cmapss/. The models are trained once, and kept in the models folder.
"""

import argparse
import multiprocessing
import re
import time
from collections import Counter
from itertools import combinations, product
from pathlib import Path

import numpy as np

import ifonly
from ifonly.clusters.trajectory import first_lasting

SEEDS = range(4)
LENGTH, FAILS_WITHIN = 30, 30


def read(options, name):
    (path,) = (options.data / "cmapss").glob(f"{name}.txt*")
    table = ifonly.read_table(path)
    return ifonly.Windows.from_table(table, length=LENGTH), table.attrs["settings"]


def prepared(options, fleet, kind="lstm"):
    """The model, the windows that it was trained on, and those of its held-out engines."""
    windows, settings = read(options, f"train_{fleet}")
    path = options.models / f"{fleet}-{kind}.ifonly"
    if not path.exists():
        ifonly.train(windows, kind=kind, fails_within=FAILS_WITHIN, settings=settings).save(path)
    model = ifonly.load_model(path)
    held = np.isin(windows.unit_ids, model.card.held_out)
    return model, windows[~held], windows[held]


def outside_fidelity(clusters, windows):
    """Each tree's plain and balanced fidelity on all new windows in its clusters, weighted by use.

    The tree is picked by its own held-out score, and not by whether it is right about a window.
    """
    clustered, surrogates = clusters._clustered, clusters._surrogates
    verdicts, distances = clusters._model(windows).verdicts, clustered.distances(windows.values)
    features, rows = surrogates.features(windows.values), []
    uses = Counter(
        (clustered.nearest_cluster(away, verdict), clustered.nearest_cluster(away, 1 - verdict))
        for away, verdict in zip(distances, verdicts, strict=True)
    )
    for pair in uses:
        trees = list(surrogates.widening(pair, 0, 1))
        tree = next((t for t in trees if t.good), max(trees, key=lambda t: t.balanced))
        inside = np.isin(distances.argmin(axis=1), tree.clusters)
        right, said = tree.predict(features[inside]) == verdicts[inside], verdicts[inside]
        rows.append([right.mean(), np.mean([right[said == v].mean() for v in np.unique(said)])])
    return np.average(rows, axis=0, weights=list(uses.values()))


def fidelity(options):
    for fleet in ("FD001", "FD002"):
        model, reference, held = prepared(options, fleet)
        scores = model.card.scores
        accuracy, balanced = scores["accuracy"].model, scores["balanced_accuracy"].model
        print(f"{fleet}: LSTM accuracy {accuracy:.1%} ({balanced:.1%} balanced)")
        explainer = ifonly.ClusterExplainer(model, reference)
        print(f"  {explainer.labels.max() + 1} clusters")
        for name, windows in ("held-out", held), ("test file's", read(options, f"test_{fleet}")[0]):
            plain, balanced = outside_fidelity(explainer, windows)
            print(f"  fidelity on the {name} engines: {plain:.1%} ({balanced:.1%} balanced)")
        lives = [explainer.timeline(held, unit) for unit in model.card.held_out]
        ruled = np.concatenate([life.table["rule"].notna() for life in lives])
        print(f"  a rule holds for {ruled.mean():.1%} of windows")
        uses = Counter()
        for life in lives:
            for number, count in life.table["rule"].value_counts().items():
                uses[life.rules[number].clusters] += count
        shares, surrogates = Counter(), explainer._surrogates
        keys = np.array([feature.key for feature in surrogates.features.columns])
        for clusters, count in uses.items():
            importances = surrogates._grown[clusters, (0, 1)].tree.importances
            for key in set(keys):
                shares[key] += importances[keys == key].max() * count / ruled.sum()
        ranking = ", ".join(f"{key} {share:.0%}" for key, share in shares.most_common())
        print(f"  importance of each kind's best feature: {ranking}", flush=True)


def turns(options):
    """The rule at each held-out engine's first lasting alarm, and its record on the other ones.

    Those engines are in no cluster and no tree. FD003 and FD004 played no part in the design.
    """
    for fleet, kind in product(("FD001", "FD002", "FD003", "FD004"), ("forest", "lstm")):
        if not list((options.data / "cmapss").glob(f"train_{fleet}.txt*")):
            continue
        model, reference, held = prepared(options, fleet, kind)
        explainer = ifonly.ClusterExplainer(model, reference)
        alarms, measure = model.predict(held) != "healthy", explainer._surrogates.features
        table = measure(held.values)
        nearest = explainer._clustered.distances(held.values).argmin(axis=1)
        results, right = [], []
        for unit in model.card.held_out:
            own = held.unit_ids == unit
            if (first := first_lasting(alarms[own], 5)) is None:
                continue
            results.append(explainer.explain(held[own][first], "healthy"))
            rule = results[-1].rule
            meets = ~own & np.isin(nearest, rule.clusters)
            for cut in rule.branch.conditions:
                meets &= (table[:, measure.columns.index(cut.feature)] > cut.threshold) == cut.above
            if rule.holds and meets.any():
                right.append(alarms[meets].mean())
        rules = [result.rule for result in results]
        print(
            f"{fleet}, {kind}: a rule holds at {sum(rule.holds for rule in rules)} of {len(rules)} "
            f"alarms ({np.mean([rule.tailored for rule in rules]):.0%} tailored, "
            f"{np.mean([len(rule.branch.conditions) for rule in rules]):.1f} cuts); on other "
            f"engines it is right for {np.median(right):.0%} of the windows that meet it (median; "
            f"tenth percentile {np.quantile(right, 0.1):.0%}); least pure counterfactual cluster "
            f"{min(result.counterfactual.purity for result in results):.0%}",
            flush=True,
        )


def agreement(tops):
    """Over pairs of seeds: the same three features, the share in common, the same first one."""
    pairs = [pair for case in tops for pair in combinations(case, 2)]
    same = np.mean([set(a) == set(b) for a, b in pairs])
    common = np.mean([len(set(a) & set(b)) / max(len(a), len(b)) for a, b in pairs])
    first = np.mean([a[:1] == b[:1] for a, b in pairs])
    return f"same top three {same:.0%}, in common {common:.0%}, same first {first:.0%}"


def top_three(explainers, cases):
    rules = [[one.explain(cases[i]).rule for i in range(len(cases))] for one in explainers]
    tops = [[[str(item.feature) for item in rule.importances[:3]] for rule in row] for row in rules]
    return list(zip(*tops, strict=True))


def some_cases(model, held):
    """Ten alarms and ten healthy windows."""
    alarm, rng = model.predict(held) != "healthy", np.random.default_rng(0)
    return np.concatenate([rng.choice(np.flatnonzero(side), 10, False) for side in (alarm, ~alarm)])


def stability(options):
    for fleet in ("FD001", "FD002"):
        model, reference, held = prepared(options, fleet)
        cases = held[some_cases(model, held)]
        seeded = (ifonly.ClusterExplainer(model, reference, random_state=seed) for seed in SEEDS)
        print(f"{fleet}, other seeds: {agreement(top_three(seeded, cases))}", flush=True)
        parts = (reference[reference.unit_ids % 5 != seed] for seed in SEEDS)
        thinned = (ifonly.ClusterExplainer(model, part) for part in parts)
        print(f"{fleet}, a fifth of the engines left out: {agreement(top_three(thinned, cases))}")


def lime(options):
    """LIME perturbs features, which no window has, so it explains a boosted mimic of the LSTM."""
    from lime.lime_tabular import LimeTabularExplainer
    from sklearn.ensemble import HistGradientBoostingClassifier

    for fleet in ("FD001", "FD002"):
        model, reference, held = prepared(options, fleet)
        measure = ifonly.ClusterExplainer(model, reference, n_clusters=2)._surrogates.features
        table, unseen = measure(reference.values[::3]), measure(held.values)
        mimic = HistGradientBoostingClassifier(random_state=0)
        mimic.fit(table, model.predict(reference[::3]) != "healthy")
        limes = [LimeTabularExplainer(table, random_state=seed) for seed in SEEDS]
        weights = [
            [one.explain_instance(unseen[case], mimic.predict_proba).as_map()[1] for one in limes]
            for case in some_cases(model, held)
        ]
        tops = [[[column for column, _ in found[:3]] for found in row] for row in weights]
        agrees = mimic.score(unseen, model.predict(held) != "healthy")
        print(f"{fleet}, LIME with other seeds: {agreement(tops)}; the mimic agrees {agrees:.1%}")


def whole_job(options, engines):
    """In a fresh process: seconds to fit, choose k and follow a life, then to draw it; peak MB."""
    model = ifonly.load_model(options.models / "FD001-lstm.ifonly")
    table = ifonly.read_table(options.data / "cmapss" / "train_FD001.txt")
    windows = ifonly.Windows.from_table(table[table["engine"] <= engines], length=LENGTH)
    ifonly.ClusterExplainer(model, windows[:400], n_jobs=1).timeline(unit_id=1).to_html()  # imports
    start = time.process_time()
    timeline = ifonly.ClusterExplainer(model, windows, n_jobs=1).timeline(unit_id=24)
    seconds = time.process_time() - start
    timeline.to_html()
    page = time.process_time() - start - seconds
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return len(windows), seconds, page, int(peak) / 1024


def speed(options):
    from tslearn.clustering import TimeSeriesKMeans

    model = prepared(options, "FD001")[0]
    for engines in (25, 50, 100):
        with multiprocessing.get_context("spawn").Pool(1) as fresh:
            n, seconds, page, peak = fresh.apply(whole_job, (options, engines))
        print(
            f"ifonly, {n:,} windows: {seconds:.1f} s, page {page:.1f} s, {peak:.0f} MB", flush=True
        )
    windows = read(options, "train_FD001")[0]
    clustered = ifonly.ClusterExplainer(model, windows)._clustered
    tenth = clustered.scaler.standard(windows.values[::10]).transpose(0, 2, 1)
    for band in (
        None,
        {"global_constraint": "sakoe_chiba", "sakoe_chiba_radius": clustered.radius},
    ):
        peer = TimeSeriesKMeans(
            len(clustered.centres), metric="dtw", metric_params=band, random_state=0
        )
        peer.fit(tenth[:30])  # compiles
        start = time.process_time()
        peer.fit(tenth)
        seconds = time.process_time() - start
        print(f"tslearn, {len(tenth):,} windows, {'our' if band else 'no'} band: {seconds:.1f} s")


def main():
    parts = {part.__name__: part for part in (fidelity, turns, stability, lime, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--models", type=Path, default=Path("models"))
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    for name, part in parts.items():
        if options.only in (None, name):
            part(options)


if __name__ == "__main__":
    main()
