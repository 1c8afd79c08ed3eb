import json

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.covariance import EllipticEnvelope
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import OneClassSVM

import ifonly
from ifonly import Detector, IfonlyError, Model, Windows

CHANNELS = ["temp", "flow", "load"]
NORMAL = np.random.default_rng(0).normal(size=(200, 3, 12))
REFERENCE = Windows.from_array(NORMAL, layout="channels_first", channels=CHANNELS)


def energy(windows):
    return (windows**2).mean((1, 2))


def with_fault(size):
    window = NORMAL[0].copy()
    window[1, 6:] += size
    return window


def test_a_detector_alarms_above_its_threshold_only():
    detector = Detector(lambda windows: windows[:, 0, 0], np.float32(2))
    windows = np.array([1.0, 2.0, 3.0]).reshape(3, 1, 1)
    assert detector.predict(windows).tolist() == ["normal", "normal", "alarm"]
    assert detector.score(REFERENCE).tolist() == NORMAL[:, 0, 0].tolist()


def test_a_model_of_a_detector_gives_scores_and_a_slope_but_no_probability():
    model = Model(Detector(energy, 2))
    assert (model.kind, model.threshold, model.healthy) == ("score", 2, "normal")
    usual = model(model.reference(NORMAL))
    assert np.median(usual.margins) == pytest.approx(3, abs=0.01)
    faults = np.stack([with_fault(size) for size in (0, 10, 1e3, 1e6, 1e7)])
    answers = model(faults)
    assert answers.probabilities is None
    assert answers.scores.tolist() == energy(faults).tolist()
    assert [model.classes[i] for i in answers.verdicts] == ["normal"] + ["alarm"] * 4
    assert (np.diff(answers.margins) < -1).all()


@pytest.mark.parametrize("size", [6, 1e4])
def test_normal_running_alone_is_enough_to_explain_an_alarm(size):
    detector = Detector(energy, 2)
    result = ifonly.Explainer(detector, REFERENCE).explain(with_fault(size))
    assert list(result.best.channels) == ["flow"]
    assert detector.predict(result.counterfactual[None]).tolist() == ["normal"]


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda: Detector(energy, np.nan), "one finite number"),
        (lambda: Detector(energy, [1, 2]), "one finite number"),
        (lambda: Detector(3, 1), "Give a function"),
        (lambda: Detector(lambda x: x.mean(2), 1).predict(NORMAL), "one number each"),
        (lambda: Detector(lambda x: energy(x) * np.nan, 1).predict(NORMAL), "NaN"),
    ],
)
def test_a_detector_that_cannot_judge_gives_no_all_clear(use, message):
    with pytest.raises(IfonlyError, match=message):
        use()


MIXED = np.stack([with_fault(size) for size in np.linspace(0, 8, 12)] + [*NORMAL[:12] * 1.2])
FORMS = {
    "flattened": lambda windows: windows.reshape(len(windows), -1),
    "rows": lambda windows: windows[:, :, -1],
    "named rows": lambda windows: pd.DataFrame(windows[:, ::-1, -1], columns=CHANNELS[::-1]),
}


def spreads(windows):
    return windows.std(2)


def judged(detector):
    model = Model(detector)
    model(model.reference(REFERENCE))
    answers = model(MIXED)
    assert (model.kind, model.classes) == ("score", ["normal", "alarm"])
    assert answers.verdicts.tolist() == (answers.scores > model.threshold).tolist()
    return answers


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize(
    "detector",
    [
        IsolationForest(n_estimators=10, contamination=0.05, random_state=0),
        make_pipeline(StandardScaler(), OneClassSVM(nu=0.05)),
        make_pipeline(StandardScaler(), LocalOutlierFactor(novelty=True)),
        EllipticEnvelope(support_fraction=1, random_state=0),
    ],
    ids=["forest", "SVM", "LOF", "envelope"],
)
def test_scikit_learns_detectors_keep_their_score_and_verdict(detector, form):
    answers = judged(detector.fit(form(NORMAL)))
    assert answers.scores == pytest.approx(-detector.score_samples(form(MIXED)))
    assert (answers.verdicts == 1).tolist() == (detector.predict(form(MIXED)) == -1).tolist()


def test_a_pipeline_on_window_features_is_not_taken_for_one_on_rows():
    detector = make_pipeline(FunctionTransformer(spreads), OneClassSVM(nu=0.05)).fit(NORMAL)
    assert judged(detector).scores == pytest.approx(-detector.score_samples(MIXED))


@pytest.mark.parametrize("form", ["flattened", "rows"])
@pytest.mark.parametrize("name", ["ECOD", "COPOD", "PCA", "KNN", "HBOS", "LODA"])
def test_pyods_detectors_score_each_window_as_they_would_alone(name, form):
    detector = getattr(pytest.importorskip(f"pyod.models.{name.lower()}"), name)()
    detector = make_pipeline(StandardScaler(), detector) if name == "COPOD" else detector
    answers, rows = judged(detector.fit(FORMS[form](NORMAL))), FORMS[form](MIXED)[:, None]
    assert answers.scores == pytest.approx([detector.decision_function(row)[0] for row in rows])
    assert answers.verdicts.tolist() == [detector.predict(row)[0] for row in rows]


def test_a_detectors_own_label_is_a_target_too_and_classes_make_it_a_classifier():
    detector = OneClassSVM(nu=0.05, gamma=0.001).fit(FORMS["flattened"](NORMAL))
    result = ifonly.Explainer(detector, REFERENCE).explain(with_fault(8), target=1)
    assert detector.predict(result.counterfactual.reshape(1, -1)).tolist() == [1]
    named = ifonly.Explainer(Model(detector), REFERENCE, classes=["odd", "ok"])
    assert named.classes[named.model(with_fault(8)[None]).verdicts[0]] == "odd"


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda: Model(LocalOutlierFactor().fit(NORMAL[:, 0])), "novelty=True"),
        (lambda: Model(IsolationForest()), "not fitted"),
        (lambda: Model(OneClassSVM().fit(NORMAL[:, 0, :5])), "expects 5 features"),
        (lambda: Model(spreads, threshold=1), "one score"),
    ],
)
def test_detectors_that_do_not_fit_are_refused(model, message):
    with pytest.raises(IfonlyError, match=message):
        model()(REFERENCE)


@pytest.mark.parametrize(
    ("labels", "healthy"),
    [((0, 1, 1), None), (("0", "1", "1"), None), (("ok", "leak", "jam"), None), ((1, -1, -1), "1")],
)
def test_an_audit_takes_every_label_but_the_normal_one_for_an_alarm(labels, healthy):
    values = np.concatenate([NORMAL[:60], NORMAL[60:80] + 9, NORMAL[80:100]])
    windows = Windows.from_array(
        values, layout="channels_first", labels=np.repeat(labels, [60, 20, 20])
    )
    report = ifonly.audit_classifier(Detector(energy, 3), windows, healthy=healthy)
    assert report.scores["balanced_accuracy"] == 0.75  # it misses half of the faults


@pytest.fixture
def plant(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 3)), columns=CHANNELS)
    table.to_csv("normal.csv", index_label="step")
    joblib.dump(EllipticEnvelope(contamination=0.002, support_fraction=1).fit(table), "rows.pkl")
    table.loc[370:, "flow"] += 9
    table[300:].to_csv("today.csv", index_label="step")
    return ["today.csv", "--reference", "normal.csv", "--length", "10", "--json"]


def test_the_commands_take_a_detector_and_show_its_score(run, plant):
    done = run("timeline", *plant, "--model", "rows.pkl", "--trust", "--clusters", "2")
    record, detector = json.loads(done.out), joblib.load("rows.pkl")
    alarm, today = record["windows"][record["alarm"]], pd.read_csv("today.csv", index_col=0)
    assert "one row at a time" in done.err
    assert (alarm["time"], alarm["verdict"], alarm["probability"]) == (370, "alarm", None)
    assert alarm["score"] == pytest.approx(-detector.score_samples(today.loc[[370]])[0])
    assert record["threshold"] == pytest.approx(-detector.offset_)
    assert record["edit"]["status"] == "found"


def test_a_threshold_makes_a_detector_and_what_a_model_prints_stays_out_of_json(
    run, plant, tmp_path
):
    (tmp_path / "chatty.py").write_text(
        "print('loading')\ndef score(x):\n    print('1/1 [====]')\n    return (x**2).mean((1, 2))"
    )
    options = "--model chatty.py:score --threshold 2 --model-layout channels_first"
    done = run("explain", *plant, *options.split())
    assert json.loads(done.out)["status"] == "found"
    assert "loading" in done.err and "1/1" in done.err


def test_a_detector_of_single_rows_needs_no_length(run, plant):
    done = run("explain", *plant[:3], "--model", "rows.pkl", "--trust", "--budget", "100")
    assert "says alarm" in done.out and done.err.count("one row at a time") == 1


def test_an_audit_of_normal_running_counts_false_alarms_and_claims_no_skill(run, plant):
    table = pd.read_csv("normal.csv")
    table.loc[[20, 22, 100, *range(340, 400)], "flow"] = 50
    table.to_csv("later.csv", index=False)
    due = joblib.load("rows.pkl").predict(table[CHANNELS])[9:] == -1
    command = "audit", "later.csv", "--model", "rows.pkl", "--trust", "--length", "10"
    record = json.loads(run(*command, "--json", "--out", "audit.html").out)
    assert record["false_alarms"] == pytest.approx(due.mean()) and "skill" not in record
    assert record["episodes"] == 1 + (np.diff(np.flatnonzero(due)) > 10).sum() >= 3
    assert [finding["kind"] for finding in record["findings"]] == ["more_alarms"]
    assert "shows no skill" in run(*command, "--fail-under", "0.5").err
