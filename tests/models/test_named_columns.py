import json

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ifonly import Explainer, IfonlyError, Model, Windows

CHANNELS = ["oil temp", "current"]
VALUES = np.random.default_rng(0).normal(size=(60, 2, 6))
WINDOWS = Windows.from_array(VALUES, layout="channels_first", channels=CHANNELS)
# It differs for any other order of channels or steps.
TRUTH = (VALUES * np.arange(1, 13).reshape(2, 6)).sum((1, 2))


def table(name, shuffled=True):
    columns = {
        name.format(c=channel, step=step, nth=step + 1, lag=5 - step, ago=6 - step): VALUES[
            :, i, step
        ]
        for i, channel in enumerate(CHANNELS)
        for step in range(6)
    }
    return (
        pd.DataFrame(columns).sample(frac=1, axis=1, random_state=0)
        if shuffled
        else pd.DataFrame(columns)
    )


def numbers(estimator, windows=WINDOWS, **options):
    model = Model(estimator, **options)
    return model(model.reference(windows)).values[:, 0]


@pytest.mark.parametrize(
    "name",
    [
        "{c}_lag{lag}",
        "{c}_lag_{ago}",
        "{c} (bar)_lag{lag}",
        "lag{lag}_{c}",
        "{c}.shift({lag})",
        "{c}_t-{lag}",
        "{c}(t-{lag})",
        "{c}[-{lag}]",
        "{c}_L{lag}",
        "{c}_{lag}_steps_ago",
        "{c}_{step}",
        "{c}{step}",
        "{c}_t{nth}",
        "t{step}_{c}",
    ],
)
def test_columns_are_found_by_channel_and_step(name):
    estimator = LinearRegression().fit(table(name).rename(columns=str.upper), TRUTH)
    assert numbers(estimator) == pytest.approx(TRUTH)
    assert numbers(estimator, WINDOWS.with_channels(CHANNELS[::-1])) == pytest.approx(TRUTH)
    assert numbers(estimator, layout="channels_last") == pytest.approx(TRUTH)


@pytest.mark.parametrize("now", ["{}", "{}_t", "{}(t)"])
def test_the_latest_reading_may_go_without_a_lag(now):
    names = {f"{channel}_t-0": now.format(channel) for channel in CHANNELS}
    estimator = LinearRegression().fit(table("{c}_t-{lag}").rename(columns=names), TRUTH)
    assert numbers(estimator) == pytest.approx(TRUTH)


def test_some_lags_of_a_longer_window_and_arrays_without_names():
    some = table("{c}_lag{lag}", shuffled=False)[["oil temp_lag4", "current_lag1"]]
    estimator = LinearRegression().fit(some, VALUES[:, 0, 1] - 2 * VALUES[:, 1, 4])
    assert numbers(estimator) == pytest.approx(estimator.predict(some))
    assert numbers(estimator, VALUES, layout="channels_first") == pytest.approx(
        estimator.predict(some)
    )


def test_names_are_found_behind_a_search_and_a_step_that_is_skipped():
    search = GridSearchCV(make_pipeline("passthrough", LinearRegression()), {}, cv=2)
    assert numbers(search.fit(table("{c}_lag{lag}"), TRUTH)) == pytest.approx(TRUTH)


def test_windows_in_another_order_are_matched_after_the_first_answer_too():
    model = Model(LinearRegression().fit(table("{c}_lag{lag}"), TRUTH))
    model(WINDOWS)
    assert model(WINDOWS.with_channels(CHANNELS[::-1])).values[:, 0] == pytest.approx(TRUTH)


@pytest.mark.parametrize("names", [["sensor_1", "sensor_2"], ["x0", "x1"], ["s1", "s11"]])
def test_plain_channel_names_mean_the_last_row(names):
    rows = pd.DataFrame(VALUES[:, :, -1], columns=names)
    estimator = LinearRegression().fit(rows, rows @ [1, 3])
    windows = WINDOWS.replace(channels=tuple(names)).with_channels(names[::-1])
    assert numbers(estimator, windows) == pytest.approx((rows @ [1, 3]).to_numpy())


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (["oil temp_mean", "current_std"], "'oil temp_mean', 'current_std'.*features"),
        (["oil temp_lag0", "speed_lag0"], r"'current': 'speed_lag0'\."),
        (["current_lag0", "current_lag8"], "--length 9"),
        (["current", "current_1", "current_2"], "forwards or back"),
        ([f"current_{i}" for i in range(5, -1, -1)], "steps or lags"),
        (["current_0", "current_1"], "from 0 to 1, but these windows have 6"),
        (["current", "current_lag0"], "the same reading"),
        ([f"x{i}" for i in range(8)], r"expects 8 features.*12 readings.*--length 4"),
    ],
)
def test_names_that_cannot_be_placed_are_shown(columns, message):
    frame = pd.DataFrame(VALUES.reshape(60, -1)[:, : len(columns)], columns=columns)
    with pytest.raises(IfonlyError, match=message):
        numbers(LinearRegression().fit(frame, TRUTH))


@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "catboost"])
def test_the_boosting_libraries_keep_their_names(library):
    module, frame = pytest.importorskip(library), table("{c}_lag{lag}")
    kind, options = {
        "lightgbm": ("LGBMRegressor", {"verbose": -1, "min_child_samples": 2}),
        "xgboost": ("XGBRegressor", {}),
        "catboost": ("CatBoostRegressor", {"verbose": 0, "allow_writing_files": False}),
    }[library]
    estimator = getattr(module, kind)(n_estimators=5, **options).fit(frame, TRUTH)
    assert numbers(estimator) == pytest.approx(estimator.predict(frame))
    assert Explainer(estimator, WINDOWS).model.kind == "number"


def test_the_command_needs_only_the_model(run, tmp_path):
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"step": range(300), "spare": 1.0, "temp": rng.normal(60, 1, 300)})
    log.loc[[*range(100, 140), 298, 299], "temp"] += 10
    log.loc[290:, "spare"] = np.nan
    lags = pd.DataFrame({f"temp_lag{k}": log["temp"].shift(k) for k in range(6)}).dropna()
    scaled = make_column_transformer((StandardScaler(), list(lags)))
    labels = np.where(lags["temp_lag0"] > 65, "worn", "ok")
    joblib.dump(make_pipeline(scaled, LogisticRegression()).fit(lags, labels), tmp_path / "m.pkl")
    log.to_csv(tmp_path / "log.csv", index=False)
    done = run("explain", tmp_path / "log.csv", "--model", tmp_path / "m.pkl", "--trust", "--json")
    assert json.loads(done.out)["status"] == "found", done.err
