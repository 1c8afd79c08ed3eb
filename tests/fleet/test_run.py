import os
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from fleet import plant
from toys import Counted

import ifonly
from ifonly import IfonlyError


def test_each_case_is_what_the_explainer_gives_alone(study, explainer, windows):
    positions = study.table()["position"]
    alone = [explainer.explain(windows[i], "healthy", budget=plant.BUDGET) for i in positions[:4]]
    assert [result.to_json() for result in study.explanations[:4]] == [r.to_json() for r in alone]
    assert len(study.explanations) == len(positions) > 10


def test_an_array_gives_one_result_for_each_row_in_its_own_layout(windows, path):
    values = windows.values.swapaxes(1, 2).astype(np.float32)
    inner = plant.model_of()
    explainer = ifonly.Explainer(lambda x: inner(x.swapaxes(1, 2)), values, layout="channels_last")
    alarms = values[np.argsort(inner(windows.values)[:, 1])[[-20, 0, -30]]]
    results = plant.explain(explainer, alarms, path, target=0).explanations
    assert [result.status for result in results] == ["found", "already", "found"]
    assert all(np.array_equal(r.case.original, x) for r, x in zip(results, alarms, strict=True))
    assert results[0].counterfactual.dtype == np.float32


def test_the_default_answer_clears_the_alarm(explainer, windows, path, tmp_path):
    alarms = windows[windows.unit_ids == 1]
    usual = plant.explain(explainer, alarms, path, budget=1000)
    margin = plant.explain(explainer, alarms, tmp_path / "margin.db", aim="smallest")
    assert usual.table()["clears"].all() and all(one.clearance.clears for one in usual)
    assert not margin.table()["clears"].any() and "only turns the verdict" in str(margin)


def test_a_band_is_a_target(windows, path):
    explainer = ifonly.Explainer(lambda x: x[:, 0, -3:].mean(1), windows)
    study = plant.explain(explainer, windows[:60], path, target=ifonly.Band(high=0.7))
    assert study.explanations
    assert all(r.case.verdict[0] > 0.7 >= r.best.verdict[0] for r in study.explanations)
    assert "a lower heat" in study.to_html()


def test_a_failing_case_is_recorded_and_tried_again(windows, path):
    trouble = {"on": True}

    def model(values):
        if trouble["on"] and (values[:, 2, 0] == 0.1234).any():
            raise RuntimeError("sensor fell off")
        return plant.model_of()(values)

    alarms = windows.values[plant.model_of()(windows.values)[:, 1] > 0.6][:4].copy()
    alarms[1, 2, 0], alarms[2, 0, 0] = 0.1234, np.nan
    explainer = plant.explainer_of(windows, model)
    study = plant.explain(explainer, alarms, path)
    table = study.table()
    assert (table["status"] == "failed").tolist() == [False, True, True, False]
    assert "sensor fell off" in table["sentence"][1] and "NaN" in table["sentence"][2]
    assert len(study.explanations) == 2 and "sensor fell off" in study.to_html()
    trouble["on"] = False
    assert plant.explain(explainer, alarms, path).counts["failed"] == 1


def test_ctrl_c_loses_nothing_and_a_resume_repeats_nothing(study, windows, path):
    def interrupt(stage, done, total):
        if stage == "Explaining" and done == 5:
            raise KeyboardInterrupt

    model = Counted(plant.model_of())
    explainer = plant.explainer_of(windows, model)
    with pytest.raises(KeyboardInterrupt):
        plant.explain(explainer, windows, path, progress=interrupt)
    assert len(ifonly.Study.open(path).explanations) == 5
    assert "Still to explain" in str(ifonly.Study.open(path))
    model.rows = 0
    plant.explain(explainer, windows, path)
    assert plant.contents(path) == plant.contents(study.path)
    assert 0 <= model.rows - sum(result.rows for result in study.explanations[5:]) < 100


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_twenty_kills_then_a_resume_give_the_unbroken_study(study, explainer, windows, path):
    """Each run is killed at a random SQL statement, so within transactions as well."""
    rng, finished = np.random.default_rng(0), [0]
    for kill, moment in enumerate([*rng.integers(1, 300, 6), *rng.integers(1, 16, 14)]):
        if (child := os.fork()) == 0:
            try:
                plant.kill_at_statement(moment, "UPDATE cases SET status" * (kill >= 6))
                plant.explain(explainer, windows, path)
            finally:
                os._exit(0)
        status = os.waitpid(child, 0)[1]
        finished.append(len(ifonly.Study.open(path).explanations))
        assert os.WIFSIGNALED(status)
    assert finished == sorted(finished) and len(set(finished)) > 3
    plant.explain(explainer, windows, path)
    assert plant.contents(path) == plant.contents(study.path)


def test_two_runs_at_once_record_each_case_once(study, windows, path):
    explainers = [plant.explainer_of(windows) for _ in range(2)]  # each counts its model's calls
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda explainer: plant.explain(explainer, windows, path), explainers))
    assert plant.contents(path) == plant.contents(study.path)


def other_data(windows):
    values = windows.values.copy()
    values[100, 2, 3] += 0.001
    return replace(windows, values=values)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda w, e: {"explainer": plant.explainer_of(w, plant.model_of(0.901))}, "the model"),
        (lambda w, e: {"explainer": plant.explainer_of(other_data(w))}, "the reference"),
        (lambda w, e: {"alarms": w.values[:3]}, "the data has other readings"),
        (lambda w, e: {"explainer": e.replace(random_state=1)}, "seed was 0 and is now 1"),
        (
            lambda w, e: {"explainer": e.replace(constraints=ifonly.Constraints(frozen=[1]))},
            "constraints was not set and is now .*hum",
        ),
        (
            lambda w, e: {"explainer": e.replace(constraints=ifonly.Constraints(predicate=np.any))},
            "the predicate",
        ),
        (lambda w, e: {"budget": 300}, "budget was 200 and is now 300"),
        (lambda w, e: {"target": "failing"}, "target was 'healthy' and is now 'failing'"),
        (lambda w, e: {"confidence": 0.8}, "confidence was not set and is now 0.8"),
        (lambda w, e: {"pick": "last"}, "pick was 'first' and is now 'last'"),
    ],
)
def test_another_run_is_refused_with_the_difference(study, explainer, windows, change, named):
    before = study.path.read_bytes()
    call = {"explainer": explainer, "alarms": windows} | change(windows, explainer)
    with pytest.raises(IfonlyError, match=f"another run: {named}"):
        plant.explain(path=study.path, **call)
    assert study.path.read_bytes() == before


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"target": "fine"}, "Unknown target class"),
        ({"budget": 0}, "budget"),
        ({"confidence": 2}, "confidence"),
        ({"pick": "best"}, "Unknown pick"),
        ({"n_jobs": 0}, "number of jobs"),
        ({"alarms": np.zeros((2, 3, 9))}, r"shape \(n, 3, 8\)"),
        ({"alarms": "no such folder"}, "no folder"),
    ],
)
def test_bad_options_are_refused_before_a_file_is_made(explainer, windows, path, options, words):
    with pytest.raises(IfonlyError, match=words):
        plant.explain(explainer, path=path, **{"alarms": windows} | options)
    assert not path.exists()


def test_the_target_is_the_healthy_class_unless_nothing_names_one(study, explainer, windows, path):
    with pytest.raises(IfonlyError, match="Give a target"):
        plant.explain(ifonly.Explainer(plant.model_of(), windows), windows, path, target=None)
    assert not path.exists()
    assert plant.explain(explainer, windows, study.path, target=None).counts == study.counts


def test_another_file_is_never_written_to(explainer, windows, tmp_path):
    (tmp_path / "notes").write_text("machine,cycle\n" * 20)
    (tmp_path / "tiny").write_text("x")
    with closing(sqlite3.connect(tmp_path / "theirs")) as db:
        db.execute("CREATE TABLE orders (id)")
    for path in list(tmp_path.iterdir()):
        before = path.read_bytes()
        with pytest.raises(IfonlyError, match="study"):
            plant.explain(explainer, windows, path)
        assert path.read_bytes() == before


def test_a_model_that_cannot_travel_is_refused(windows, path):
    lock = threading.Lock()
    explainer = plant.explainer_of(windows, lambda x: lock and plant.model_of()(x))
    with pytest.raises(IfonlyError, match="cannot be sent to workers"):
        plant.explain(explainer, windows, path, n_jobs=2)
