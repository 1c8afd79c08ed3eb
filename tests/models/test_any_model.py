import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, log_softmax
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import LinearSVC
from toys import bump_logit, bump_model, bumpy

import ifonly

REAL = bumpy(channels=2).astype(np.float32)
FLAT, LABELS = REAL.reshape(80, -1), np.array(["ok", "worn"] * 40)
X = bumpy(2, channels=2, seed=9)[1].astype(np.float32)


def explain(model, target, reference=REAL, **options):
    explainer = ifonly.Explainer(model, reference, layout="channels_first", **options)
    return explainer.explain(X, target=target, budget=300)


def logits(values):
    return np.c_[np.zeros(len(values)), bump_logit(values)] + 3


@pytest.mark.parametrize(
    "model",
    [
        bump_model,
        logits,
        lambda values: log_softmax(logits(values), axis=1),
        lambda values: expit(bump_logit(values)),
        lambda values: bump_logit(values)[:, None],
        lambda values: pd.DataFrame(bump_model(values)),
    ],
    ids=["probabilities", "logits", "log probabilities", "one sigmoid", "one logit", "a table"],
)
def test_every_form_of_output_gives_the_true_probability(model):
    result = explain(model, np.int64(0))
    assert result.scores.confidence == pytest.approx(
        bump_model(result.counterfactual[None])[0, 0], abs=1e-5
    )
    assert result.scores.confidence > 0.5


@pytest.mark.parametrize(
    "labels", [("ok", "worn", "failed"), (-1, 1, 1), (1.0, 2.0, 3.0), (False, True, True)]
)
def test_bare_labels_go_in_and_come_out(labels):
    def model(values):
        return [labels[i] for i in np.digitize(values[:, 0, 70:80].mean(1), [0.8, 1.7])]

    result = explain(model, labels[0])
    assert model(result.counterfactual[None]) == [labels[0]]
    assert (result.case.verdict, result.best.verdict) == (model(X[None])[0], labels[0])
    assert result.scores.confidence is None
    assert explain(model, str(labels[0])).found  # as typed on a command line
    with pytest.raises(ifonly.IfonlyError, match=f"Choose from .*{labels[1]}"):
        explain(model, "broken")
    with pytest.raises(ifonly.IfonlyError, match="confidence needs"):
        ifonly.Explainer(model, REAL, layout="channels_first").explain(X, labels[0], confidence=0.9)


def test_a_reference_of_healthy_windows_is_enough():
    result = explain(lambda v: np.where(bump_logit(v) > 0, "worn", "ok"), "ok", REAL[::2])
    assert result.found and result.case.verdict == "worn"


def test_class_names_replace_positions():
    assert (
        explain(lambda v: (bump_logit(v) > 0) * 1, "ok", classes=["ok", "worn"]).best.verdict
        == "ok"
    )
    with pytest.raises(ifonly.IfonlyError, match="has 2 classes"):
        explain(bump_model, "ok", classes=["ok", "worn", "failed"])


def test_output_overrides_the_guess():
    result = explain(bump_model, 0, output="logits")
    assert result.case.confidence == pytest.approx(expit(1), abs=0.01)


def flatten(values):
    return values.reshape(len(values), -1)


@pytest.mark.parametrize(
    ("estimator", "shaped"),
    [
        (RandomForestClassifier(10, random_state=0), flatten),
        (make_pipeline(StandardScaler(), LinearSVC()), flatten),
        (make_pipeline(FunctionTransformer(flatten), LogisticRegression()), np.asarray),
        (LogisticRegression(), lambda values: pd.DataFrame(flatten(values)).add_prefix("f")),
        (FixedThresholdClassifier(LogisticRegression(), threshold=0.1), flatten),
    ],
    ids=["flattened", "decision function", "3-D pipeline", "named columns", "its own threshold"],
)
@pytest.mark.filterwarnings("error")
def test_scikit_learn_estimators(estimator, shaped):
    result = explain(estimator.fit(shaped(REAL), LABELS), "ok")
    assert set(estimator.predict(shaped(np.array([m.counterfactual for m in result.front])))) == {
        "ok"
    }


def test_a_regressor_needs_a_band():
    model = LinearRegression().fit(FLAT, np.arange(80) % 2)
    with pytest.raises(ifonly.IfonlyError, match="Band"):
        explain(model, 0)
    assert model.predict(explain(model, ifonly.Band(high=0.4)).counterfactual.reshape(1, -1)) <= 0.4


@pytest.mark.parametrize("softmax", [False, True])
def test_a_network_left_in_training_mode(softmax):
    torch = pytest.importorskip("torch")
    layer = torch.nn.Linear(200, 2).double()
    with torch.no_grad():
        layer.weight.zero_()[1, 70:80] = 0.6
        layer.bias[:] = torch.tensor([0, -4.8])
    last = torch.nn.Softmax(1) if softmax else torch.nn.Identity()
    network = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Dropout(0.5), layer, last).train()
    result = explain(network, 0)
    assert result.scores.confidence == pytest.approx(
        bump_model(result.counterfactual[None])[0, 0], abs=1e-5
    )
    assert all(module.training for module in network.modules())


@pytest.mark.parametrize(("zipmap", "batch"), [(True, None), (False, None), (False, 1)])
def test_onnx_files_keep_their_labels(tmp_path, zipmap, batch):
    skl2onnx = pytest.importorskip("skl2onnx")
    model = LogisticRegression().fit(FLAT, LABELS)
    shape = [("x", skl2onnx.common.data_types.FloatTensorType([batch, 200]))]
    converted = skl2onnx.to_onnx(model, initial_types=shape, options={"zipmap": zipmap})
    (tmp_path / "model.onnx").write_bytes(converted.SerializeToString())
    explainer = ifonly.Explainer(tmp_path / "model.onnx", REAL, layout="channels_first")
    result = pickle.loads(pickle.dumps(explainer)).explain(X, "ok", budget=300)
    expected = model.predict_proba(result.counterfactual.reshape(1, -1))[0, 0]
    assert result.scores.confidence == pytest.approx(expected, abs=1e-4) and expected > 0.5


def test_a_model_that_writes_on_its_input_harms_nothing():
    def careless(values):
        values -= 0.8
        return expit(6 * values[:, 0, 70:80].mean(1))

    before = REAL.copy()
    assert bump_model(explain(careless, 0).counterfactual[None]).argmax() == 0
    np.testing.assert_array_equal(REAL, before)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda values: np.full((len(values), 2), np.nan), "returned NaN"),
        (lambda values: bump_model(values) * (np.nan if len(values) == 1 else 1), "returned NaN"),
        (lambda values: None, r"shape \(\)"),
        (lambda values: bump_model(values).T, r"shape \(2, 80\) for 80 windows"),
        (lambda values: values, r"shape \(80, 2, 100\)"),
        (lambda values: np.random.default_rng().random(len(values)), "different answers"),
        (lambda values: np.random.default_rng().integers(2, size=len(values)), "different answers"),
        (lambda values: values[:, 5], r"failed on a batch of shape \(80, 2, 100\) \(IndexError"),
        (LogisticRegression(), "NotFittedError"),
        ("absent.onnx", "no ONNX file"),
        (42, "not a model"),
    ],
)
def test_a_broken_model_is_refused(model, message):
    with pytest.raises(ifonly.IfonlyError, match=message):
        explain(model, 0)
