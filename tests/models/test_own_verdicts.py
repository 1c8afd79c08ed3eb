import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from ifonly import Explainer, IfonlyError, Model, Windows, load_model

RNG = np.random.default_rng(0)
WORN = np.arange(120) % 2
VALUES = RNG.normal(size=(120, 2, 8)) * 0.3 + 3 * WORN[:, None, None] * [[1], [0]]
FLAT, LABELS = VALUES.reshape(120, -1), np.array(["ok", "worn"])[WORN]
WINDOWS = Windows.from_array(VALUES, layout="channels_first", channels=["temp", "flow"])
BETWEEN = VALUES[0] + np.linspace(0, 1, 200)[:, None, None] * (VALUES[1] - VALUES[0])


class Cautious(LogisticRegression):
    def predict(self, rows):
        return np.where(self.predict_proba(rows)[:, 1] > 0.1, "worn", "ok")


class HomeMade:
    def fit(self, rows, labels):
        return self

    def predict_proba(self, windows):
        worn = expit(4 * (windows.reshape(len(windows), -1)[:, :8].mean(1) - 1.5))
        return np.c_[1 - worn, worn]

    def predict(self, windows):
        return np.where(self.predict_proba(windows)[:, 1] > 0.1, "worn", "ok")


def strict():
    return FixedThresholdClassifier(LogisticRegression(), threshold=0.1)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(StandardScaler(), strict()),
        GridSearchCV(make_pipeline(strict()), {}, cv=2),
        make_pipeline(TunedThresholdClassifierCV(LogisticRegression(), cv=2)),
        SVC(probability=True, random_state=0),
        Cautious(),
        HomeMade(),
    ],
    ids=["pipeline", "search", "tuned", "SVC", "subclass", "home-made"],
)
def test_predict_is_the_verdict_even_where_the_reference_shows_no_difference(estimator):
    explainer = Explainer(estimator.fit(FLAT, LABELS), WINDOWS)
    verdicts = np.array(explainer.classes)[explainer.model(BETWEEN).verdicts]
    assert verdicts.tolist() == estimator.predict(BETWEEN.reshape(200, -1)).tolist()
    front = explainer.explain(VALUES[1], "ok", budget=400).front
    assert {estimator.predict(edit.counterfactual.reshape(1, -1))[0] for edit in front} == {"ok"}


@pytest.mark.parametrize(
    ("threshold", "positive", "least_ok"),
    [(0.05, None, 0.95), (0.95, None, 0.05), (0.9, "ok", 0.9)],
)
def test_the_search_is_graded_from_the_models_own_threshold(threshold, positive, least_ok):
    estimator = FixedThresholdClassifier(
        LogisticRegression(), threshold=threshold, pos_label=positive
    )
    explainer = Explainer(make_pipeline(estimator).fit(FLAT, LABELS), WINDOWS)
    answers = explainer.model(BETWEEN)
    expected = logit(answers.probabilities[:, 0]) - logit(least_ok)
    assert explainer.destination("ok").lead(answers) == pytest.approx(expected)


@pytest.mark.parametrize("regressor", [Ridge().fit(FLAT, WORN), lambda x: 500 + x[:, 0, 0]])
def test_a_regressor_without_a_target_is_asked_for_a_band(regressor):
    explainer = Explainer(regressor, WINDOWS)
    for ask in (explainer.destination, lambda: explainer.explain(VALUES[1])):
        with pytest.raises(IfonlyError, match="a band such as '>=60'"):
            ask()


def test_channels_in_another_order_reach_a_function_in_the_first():
    model = Model(lambda x: x[:, 0, 0], output="values")
    first = model(WINDOWS).values
    assert (model(WINDOWS.with_channels(["flow", "temp"])).values == first).all()


def test_a_label_that_the_reference_never_showed_finds_its_column():
    model = Model(HomeMade())
    model(WINDOWS[::2])
    answers = model(WINDOWS[1])
    assert model.classes == ["ok", "worn"] and answers.verdicts.tolist() == [1]


@pytest.mark.parametrize(
    ("library", "objective", "kind"),
    [
        ("xgboost", "binary:logistic", "classes"),
        ("xgboost", "multi:softmax", "classes"),
        ("xgboost", "reg:squarederror", "number"),
        ("lightgbm", "binary", "classes"),
        ("lightgbm", "regression", "number"),
    ],
)
def test_a_native_booster_from_its_own_file(tmp_path, library, objective, kind):
    module, options = pytest.importorskip(library), {"objective": objective}
    if library == "xgboost":
        rows, path = (
            module.DMatrix(FLAT, WORN),
            tmp_path / f"m.{'json' if kind == 'number' else 'ubj'}",
        )
        booster = module.train(
            options | ({"num_class": 2} if "multi" in objective else {}), rows, 9
        )
    else:
        rows, path = FLAT, tmp_path / "m.txt"
        booster = module.train(options | {"verbose": -1}, module.Dataset(FLAT, WORN), 9)
    booster.save_model(path)
    model = Model(load_model(path))
    answers = model(WINDOWS)
    assert model.kind == kind
    own = answers.verdicts if "multi" in objective else answers.values[:, 0]
    assert own == pytest.approx(booster.predict(rows))


@pytest.mark.parametrize(
    "estimator", [RandomForestClassifier(10), SVC(), KNeighborsClassifier(), LogisticRegression()]
)
def test_a_forgotten_scaler_is_no_all_clear(estimator):
    raw = 500 - VALUES
    scaler = StandardScaler().fit(raw.reshape(120, -1))
    estimator.fit(scaler.transform(raw.reshape(120, -1)), LABELS)
    with pytest.raises(IfonlyError, match=r"expects values within.*make_pipeline\(scaler, model\)"):
        Model(estimator)(raw)
    with pytest.raises(IfonlyError, match=r"make_pipeline\(scaler, model\)"):
        Model((scaler, estimator))
    assert Model(make_pipeline(scaler, estimator))(raw).verdicts.tolist() == WORN.tolist()
    assert not Model(estimator.fit(raw.reshape(120, -1), LABELS))(raw[::2]).verdicts.any()
