"""What 50 reviews by a scripted expert do for the model and the edits, and the queue's speed.

python benchmarks/review.py accuracy DATA_FOLDER
python benchmarks/review.py constraints
python benchmarks/review.py queue
"""

import shutil
import sqlite3
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
from cyclopts import App

import ifonly
from ifonly.data.simulated_machines import pump_fleet, vibration_records
from ifonly.models.lives import steps_to_last_row
from ifonly.review.answers import Agreed, Impossible, Wrong
from ifonly.review.feedback import retrain
from ifonly.review.revising import explanation
from ifonly.review.server import serve_review
from ifonly.review.session import ReviewSession

REVIEWS = 50
app = App()


def run_to_failure(table, rng):
    """Each unit gets one false work order of 30 steps, and one failure in ten is not logged."""
    windows = ifonly.Windows.from_table(table, length=30, stride=2)
    left, units = steps_to_last_row(windows), windows.unit_ids
    failing = left <= 30
    logged = failing.copy()
    for unit in np.unique(units):
        own = units == unit
        start = rng.uniform(40, max(left[own].max() - 30, 41))
        logged[own & (left > start) & (left <= start + 30)] = True
        logged[own & failing] = rng.random() > 0.1
    names = np.array(["healthy", "failing"])
    return windows, names[failing.astype(int)], names[logged.astype(int)]


def heat_waves(seed, rng):
    """Each pump meets one harmless hot spell, and two in three of those are logged as failing."""
    table = pump_fleet(100, random_state=seed)
    left = table.groupby("pump")["day"].transform("max") - table["day"]
    age = table["day"] - rng.integers(22, 55, 101)[table["pump"]]
    spell = np.sin(np.pi * (age / 30).clip(0, 1))
    table["inlet temperature"] += 6 * spell
    table["bearing temperature"] += 5 * spell
    blamed = (spell > 0.3) & (rng.random(101) < 2 / 3)[table["pump"]]
    table["logged"] = np.where((left <= 30) | blamed, "failing", "healthy")
    windows = ifonly.Windows.from_table(table, length=20, stride=2, label="logged")
    truth = np.where(steps_to_last_row(windows) <= 30, "failing", "healthy")
    return windows, truth, windows.labels.astype(str)


def gearboxes(seed, rng):
    """Three healthy records in ten are labelled faulty, and one faulty in ten healthy."""
    table = vibration_records(500, length=128, random_state=seed)
    windows = ifonly.Windows.from_table(table, length=128, label="condition")
    faulty = windows.labels == "faulty"
    logged = faulty ^ (rng.random(len(windows)) < np.where(faulty, 0.1, 0.3))
    return windows, windows.labels.astype(str), np.where(logged, "faulty", "healthy")


def judge(session, cases, truth):
    """The expert knows the truth, and corrects a whole episode only if all of it is false."""
    alarms = session.study.query("SELECT case_id, position FROM alarms").groupby("case_id")[
        "position"
    ]
    for case in cases:
        false = truth[alarms.get_group(case)] == "healthy"
        wrong = Wrong("healthy", "episode" if false.all() else "window")
        session.give(case, 0, wrong if false[0] else Agreed())


def one_trial(windows, truth, logged, rng, folder):
    """Accuracy against the true labels, on three tenths of the units that nothing else sees."""
    units = np.unique(windows.unit_ids)
    unseen = np.isin(windows.unit_ids, rng.permutation(units)[: len(units) * 3 // 10])
    known, test = windows.replace(labels=logged)[~unseen], windows[unseen]
    model = ifonly.train(known, refit=True)  # on all the units, as after feedback
    # The order of the queue does not depend on the search, so a short one will do.
    study = ifonly.explain_fleet(
        ifonly.Explainer(model, known), known, path=folder / "study.db", budget=2
    )
    table = study.table().set_index("case")
    orders = {
        "random": rng.permutation(table.index)[:REVIEWS].tolist(),
        "least sure": table["confidence"].nsmallest(REVIEWS).index.tolist(),
        "queue": [row["id"] for row in ReviewSession(study).store.queue(REVIEWS)],
    }
    models, caught = {"before": model}, {}
    for name, cases in orders.items():
        session = ReviewSession(shutil.copy(study.path, folder / f"{name}.db"))
        judge(session, cases, truth[~unseen])
        models[name] = retrain(known, session.study).model
        caught[f"wrong in {name}"] = (session.study.table()["answer"] == "wrong").sum()
    models["true labels"] = ifonly.train(known.replace(labels=truth[~unseen]), refit=True)
    right = {name: 100 * np.mean(m.predict(test) == truth[unseen]) for name, m in models.items()}
    return right | caught | {"cases": len(table)}


@app.command
def accuracy(data: Path, seeds: int = 3):
    """Held-out accuracy after 50 reviews, in the queue's order and in two others."""
    engines = ifonly.read_table(data / "cmapss" / "train_FD001.txt")
    tasks = {
        "heat waves": heat_waves,
        "gearboxes": gearboxes,
        "FD001": lambda seed, rng: run_to_failure(engines, rng),
    }
    for name, make in tasks.items():
        rows = []
        for seed in range(seeds):
            rng = np.random.default_rng(seed)
            with tempfile.TemporaryDirectory() as folder:
                rows.append(one_trial(*make(seed, rng), rng, Path(folder)))
        table = pd.DataFrame(rows, dtype=float)
        table.loc["mean"] = table.mean()
        print(f"{name}\n{table.round(2).to_string()}\n", flush=True)


def pump_study(folder, pumps, **options):
    windows = ifonly.Windows.from_table(pump_fleet(pumps), length=20, stride=2)
    explainer = ifonly.Explainer(ifonly.train(windows, fails_within=30), windows)
    return ifonly.explain_fleet(explainer, windows, path=Path(folder, "study.db"), **options)


@app.command
def constraints():
    """Forbidden edits that are shown after the expert has ruled them out."""
    # Each rule with its own test of a channel's (recorded, edited) readings.
    rules = [
        (Impossible("flow"), lambda old, new: (old != new).any()),
        (Impossible("vibration", "max_change", 0.3), lambda old, new: abs(new - old).max() > 0.3),
        (
            Impossible("bearing temperature", "max_step", 1.0),
            lambda old, new: (abs(np.diff(new)) > 1)[(old != new)[1:] | (old != new)[:-1]].any(),
        ),
    ]

    def breaks(result, rule, test):
        members = filter(None, {*result.front, result.best, result.firm, result.blind_spot})
        channel = result.case.channels.index(rule.channel)
        return sum(test(result.case.window[channel], m.window[channel]) for m in members)

    with tempfile.TemporaryDirectory() as folder:
        session = ReviewSession(pump_study(folder, 50).path)
        session.attach()
        originals, given = session.study.explanations, []
        shown = stored = found = 0
        for row in session.store.queue(REVIEWS):
            result, revision = explanation(session, row["id"]).result, 0
            for rule in rules:
                if rule not in given and breaks(result, *rule):
                    session.give(row["id"], revision, rule[0])
                    given.append(rule)
                    result, revision = explanation(session, row["id"]).result, revision + 1
            shown += sum(breaks(result, *rule) for rule in given)
            stored += sum(breaks(originals[row["id"] - 1], *rule) for rule in given)
            found += result.found
    print(f"{len(given)} constraints; {found} of {REVIEWS} cases still have an edit.")
    print(f"Forbidden edits: {shown} shown, against {stored} in the run's own explanations.")


def enlarged(study, count):
    """A copy of the study whose cases repeat until there are `count`."""
    path = Path(shutil.copy(study.path, study.path.with_name(f"{count}.db")))
    real, rng = sum(study.counts.values()), np.random.default_rng(0)
    with closing(sqlite3.connect(path)) as db, db:
        for table, key in (
            ("cases", "id"),
            ("records", "id"),
            ("edits", "case_id"),
            ("patterns", "id"),
        ):
            columns = [row[1] for row in db.execute(f"PRAGMA table_info({table})")]
            values = ", ".join({key: ":new", "doubt": ":doubt"}.get(c, c) for c in columns)
            db.executemany(
                f"INSERT INTO {table} SELECT {values} FROM {table} WHERE {key} = :old",
                (
                    {"new": new + 1, "old": new % real + 1, "doubt": rng.random()}
                    for new in range(real, count)
                ),
            )
    return path


@app.command(name="queue")
def queue_speed():
    """The time until the queue and its first case are on screen, with 100 and 10,000 cases."""
    import httpx
    from playwright.sync_api import sync_playwright

    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        study, apps, times = pump_study(folder, 10), {}, {}
        for count in (100, 10_000):
            path, start = enlarged(study, count), time.perf_counter()
            apps[count] = serve_review(path)
            times[count, "start"] = [time.perf_counter() - start]
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        client = httpx.Client(trust_env=False)
        for _ in range(15):
            for count, served in apps.items():
                start = time.perf_counter()
                client.get(f"{served.url}api/queue").raise_for_status()
                times.setdefault((count, "request"), []).append(time.perf_counter() - start)
                start = time.perf_counter()
                page.goto(f"{served.url}#cases")
                page.wait_for_function("() => document.querySelector('.chart svg')")
                times.setdefault((count, "page"), []).append(time.perf_counter() - start)
                page.goto("about:blank")
        for served in apps.values():
            served.close()
    for what in ("start", "request", "page"):
        small, large = (1000 * statistics.median(times[count, what]) for count in apps)
        print(f"{what:8} {small:8.1f} ms {large:8.1f} ms  ratio {large / small:.2f}")


if __name__ == "__main__":
    app()
