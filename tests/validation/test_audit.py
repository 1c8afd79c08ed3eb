import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

from ifonly import IfonlyError, audit
from ifonly.data.panel import Panel
from ifonly.validation.preparation import FillGaps, ReplaceOutliers, Rolling, Smooth


def noise(n=600, seed=0):
    return np.random.default_rng(seed).normal(size=n)


def ar(shocks, *weights):
    return lfilter([1], [1, *(-w for w in weights)], shocks)


def daily(y, **columns):
    return pd.DataFrame({"ds": pd.date_range("2020-01-01", periods=len(y)), "y": y, **columns})


def quick(table, estimator=None, **options):
    return audit(
        estimator if estimator is not None else Ridge(),
        table,
        **{"lags": 3, "compare": False} | options,
    )


def found(report):
    return {finding.kind: finding for finding in report.findings}


class Spy(RegressorMixin, BaseEstimator):
    """Predicts its first feature, and logs what it is shown."""

    fits = []  # noqa: RUF012

    def fit(self, X, y):
        Spy.fits.append(X.assign(label=y))
        return self

    def predict(self, X):
        return X.iloc[:, 0]


@pytest.fixture
def fits():
    Spy.fits.clear()
    return Spy.fits


def test_scores_follow_from_the_predictions():
    table = daily(ar(noise(), 0.5))
    report = quick(table.sample(frac=1, random_state=0))
    time, fold, actual, predicted = (values for _, values in report.predictions.items())
    y = table.set_index("ds")["y"]
    assert list(actual) == list(y[time]) and set(fold) == {1, 2, 3, 4, 5}
    naive = min(
        ((y - rival)[time] ** 2).mean() for rival in (y.shift(), y.expanding().mean().shift())
    )
    errors = (actual - predicted).abs()
    assert report.skill == pytest.approx(1 - (errors**2).mean() / naive)
    assert report.test.low < report.skill < report.test.high and report.test.proven
    steps = [y[start:end].diff().abs().mean() for start, end in report.folds.iloc[:, :2].to_numpy()]
    assert report.scores["MASE"] == pytest.approx((errors / np.take(steps, fold - 1)).mean(), 0.01)
    assert report.scores["R2"] == pytest.approx(1 - (errors**2).mean() / actual.var(ddof=0))
    assert report.scores["correlation"] == pytest.approx(actual.corr(predicted))
    assert report.autocorrelation.loc[1].tolist() == pytest.approx([0.5, 0], abs=0.1)
    assert report.findings == []


def test_a_random_walk_has_a_high_r2_and_no_skill():
    report = quick(daily(noise(1500, 1).cumsum()))
    assert report.scores["R2"] > 0.95 and abs(report.skill) < 0.05
    assert report.baseline == "the last value"
    assert list(found(report)) == ["no_skill", "drift"]
    assert (
        report.stationarity.loc["target", "ADF"] > 0.05 > report.stationarity.loc["errors", "ADF"]
    )


@pytest.mark.parametrize(("period", "options"), [(7, {}), (12, {}), (12, {"season": 24})])
def test_a_seasonal_series_faces_the_seasonal_rival(period, options):
    report = quick(daily(np.resize(5 * noise(period), 600) + noise()), **options)
    assert f"({options.get('season', period)} days)" in report.baseline
    assert not report.test.proven


@pytest.mark.parametrize(
    "estimator", [LinearRegression(), make_pipeline(StandardScaler(), PCA(), Ridge(1e-9))], ids=str
)
def test_coefficients_are_in_the_datas_units(estimator):
    price = 1000 + 300 * noise(2000, 1)
    table = daily(ar(noise(2000) - 0.002 * price, 0.6, -0.3), price=price)
    slopes = quick(table, estimator, known=["price"], lags=2).coefficients
    X = pd.concat([table["y"].shift(1), table["y"].shift(2), table["price"]], axis=1).to_numpy()
    peer = sm.OLS(table["y"][2:], sm.add_constant(X[2:])).fit(
        cov_type="HAC", cov_kwds={"maxlags": 10}
    )
    assert list(slopes.index) == ["y_lag1", "y_lag2", "price"]
    assert list(slopes["estimate"]) == pytest.approx(list(peer.params[1:]), rel=1e-6)
    assert list(slopes["high"] - slopes["estimate"]) == pytest.approx(list(2 * peer.bse[1:]), 0.25)


def test_a_heavy_penalty_is_named_and_the_interval_still_holds_the_truth():
    report = quick(daily(ar(noise() / 100, 0.9)))
    estimate, low, high = report.coefficients.loc["y_lag1"]
    assert low <= estimate < 0.3 and high > 0.9
    assert "y_lag1" in found(report)["penalty"].evidence


def test_features_that_repeat_each_other_get_no_interval():
    report = quick(daily(noise(), a=noise(seed=1), b=2 * noise(seed=1)), lags=1)
    assert list(np.isinf(report.coefficients["high"])) == [False, True, True]
    assert json.loads(report.to_json())["coefficients"][1]["high"] is None


def test_a_forest_gets_importances_and_a_seed():
    x = noise(300, 1)
    table = daily(np.roll(np.abs(x), 2) + 0.2 * noise(300), x=x)
    first, again = (quick(table, RandomForestRegressor(8)) for _ in range(2))
    assert first.coefficients.empty and first.importance["estimate"].idxmax() == "x_lag2"
    assert list(first.importance.index[first.importance["low"] > 0.5]) == ["x_lag2"]
    assert first.to_json() == again.to_json()


def test_a_classifier_is_scored_by_its_probabilities():
    report = quick(daily(ar(noise(), 0.8) > 0), LogisticRegression())
    assert report.predictions["predicted"].between(0.01, 0.99).all() and report.test.proven


@settings(max_examples=12, deadline=None, derandomize=True, database=None)
@given(
    cut=st.integers(60, 149),
    horizon=st.integers(1, 4),
    later=st.sampled_from([1e4, -3.0, np.nan]),
    options=st.sampled_from(
        [
            {},
            {"change": 5, "window": 30},
            {"prepare": [FillGaps(), ReplaceOutliers(1.5, None), Smooth(3), Rolling(4)]},
            {"prepare": [ReplaceOutliers(1.5)]},
        ]
    ),
    estimator=st.sampled_from([make_pipeline(StandardScaler(), Ridge()), DecisionTreeRegressor()]),
)
def test_later_data_changes_no_earlier_prediction(cut, horizon, later, options, estimator):
    table = pd.DataFrame({"unique_id": np.tile([1, 2], 150), "ds": np.arange(300) // 2})
    table = table.assign(y=20 + ar(noise(300), 0, 0.7), x=noise(300, 1)).drop([90, 201])
    table.loc[[1, 3, 150], "x"] = np.nan
    changed = table.copy()
    changed.loc[changed["ds"] > cut, ["y", "x"]] *= later
    first, second = (
        quick(version, estimator, horizon=horizon, folds=3, **options)
        .predictions.query(f"time <= {cut + horizon}")
        .set_index(["unit", "time"])["predicted"]
        for version in (table, changed)
    )
    assert len(second) > 20
    assert list(first[second.index]) == pytest.approx(list(second), rel=1e-9)


def test_training_ends_where_the_first_forecast_is_made(fits):
    report = quick(daily(np.arange(200.0) ** 1.01), Spy(), horizon=3, window=25)
    assert list(fits[0].columns) == ["y_lag3", "y_lag4", "y_lag5", "label"]
    assert set(report.folds["test_start"] - report.folds["train_end"]) == {pd.Timedelta(days=3)}
    assert {len(seen) for seen in fits[:5]} == {25}


def test_no_lag_spans_two_engines_or_a_gap(fits):
    table = pd.DataFrame({"engine": np.tile([1, 2], 100), "cycle": np.arange(200) // 2})
    table["y"] = 1000.0 * table["engine"] + table["cycle"]
    table = pd.concat([table.drop(100), table.loc[[31]]])
    report = quick(table, Spy(), unit="engine", time="cycle")
    assert (fits[-1].to_numpy() - fits[-1][["label"]].to_numpy() == [-1, -2, -3, 0]).all()
    assert not set(report.predictions.query("unit == 1")["time"]) & {50, 51, 52, 53}
    for words in ("1 gap in time (first before 51)", "1 row with a repeated time", "out 3 of 193"):
        assert words in str(report)


def test_gaps_can_be_filled_or_ignored():
    table = pd.DataFrame({"ds": np.arange(100), "y": np.arange(100.0) ** 2}).drop(50)
    for options in ({"prepare": [FillGaps()]}, {"ignore_gaps": True}):
        predicted = quick(table, Spy(), lags=[2], **options).predictions.set_index("time")[
            "predicted"
        ]
        assert 50 not in predicted and predicted[52] == 49**2
        assert predicted[51] == (48 if "ignore_gaps" in options else 49) ** 2


@pytest.mark.parametrize(
    "times",
    [
        pd.bdate_range("2020-01-01", periods=202).delete([80, 150]),
        pd.date_range("2000-01-31", periods=200, freq="ME"),
        pd.period_range("2000Q1", periods=200, freq="Q"),
        pd.date_range("2021-03-26", periods=200, freq="h", tz="Europe/Berlin"),
        pd.date_range("2021-01-01", periods=200, freq="D", tz="Europe/Berlin"),
        pd.Index(np.arange(200) * 0.1, name="ds"),
        pd.date_range("2021-01-01", periods=200, name="ds").astype(str),
    ],
    ids=["holidays", "months", "quarters", "hours", "days", "fractions", "text"],
)
def test_calendars_make_no_gaps(times):
    report = quick(pd.DataFrame({"y": noise(200)}, times))
    assert len(report.predictions) == 159 and "gap in" not in str(report)


def test_cleaning_never_touches_what_is_scored(fits):
    y = noise(300)
    y[[30, 250]] = 50
    report = quick(daily(y), Spy(), prepare=[ReplaceOutliers(), Smooth(3)])
    assert report.predictions["actual"].max() == 50 and fits[-1].to_numpy().max() < 5
    assert set(fits[-1]["label"]) >= set(y[100:200])


@pytest.mark.parametrize(
    ("make", "known"),
    [
        (lambda y: y.shift(-1) + 0.6 * noise(seed=1), ()),
        (lambda y: 100 - 3 * y.shift(-2), ()),
        (lambda y: y.rolling(3, center=True).mean(), ()),
        (lambda y: np.exp(y / 3), ["z"]),
        (lambda y: y - 5 * noise(seed=2), ["z", "x"]),
    ],
    ids=["noisy", "rescaled", "centred", "transformed", "summed"],
)
def test_a_leak_is_named(make, known):
    table = daily(ar(noise(), 0.6), x=5 * noise(seed=2))
    report = quick(table.assign(z=make(table["y"])), known=known)
    assert {leak.column for leak in report.leaks} == {"z", *known}
    assert report.findings[0].kind == "leak" and "giving the answer away" in report.headline


@pytest.mark.parametrize(
    "make",
    [
        lambda y: y.rolling(31, center=True).mean(),
        lambda y: y.rolling(90, min_periods=1).mean().round(2),
        lambda y: y.rolling(15, center=True, win_type="hann").mean(),
        lambda y: y.ewm(span=20).mean(),
        lambda y: y.rolling(7, center=True).median(),
        lambda y: y.groupby(y.index // 30).transform("mean"),
    ],
    ids=["centred", "long", "weighted", "exponential", "median", "monthly"],
)
def test_a_mean_of_the_target_is_a_leak_unless_it_is_shifted(make):
    table = daily(20 + ar(noise(), 0.6))
    table = table.assign(z=make(table["y"]), honest=make(table["y"]).shift(30))
    report = quick(table, known=["z", "honest"])
    assert [(leak.column, leak.derived) for leak in report.leaks] == [("z", True)]
    assert report.failures(fail_under=-1) and not report.failures("none", -1)


def test_a_late_change_leads_the_headline_and_names_its_input():
    x = noise(1100, 1)
    y = ar(np.where(np.arange(1100) < 1040, 3, -3) * np.roll(x, 1) + noise(1100), 0.6)
    report = quick(pd.DataFrame({"y": y, "x": x, "idle": noise(1100, 2)}))
    assert report.skill > 0.5 and report.present.skill.value < -1
    assert abs(report.present.since - 1040) < 5 and report.over_time.index[-1] == 1099
    for words in ("stopped working", f"{report.present.skill.value:.2f}", "follows x differently"):
        assert words in report.headline


def test_an_input_that_froze_is_named():
    x = noise(seed=1)
    report = quick(daily(3 * x + noise(), x=np.where(np.arange(600) < 540, x, 0.5)), known=["x"])
    assert "x is frozen at 0.5" in found(report)["feed"].evidence


@pytest.mark.parametrize("horizon", [1, 100])
def test_a_model_that_beats_its_rival_is_not_told_to_use_it(horizon):
    x = noise(seed=1) * np.where(np.arange(600) == 500, 100, 1)
    report = quick(daily(3 * x + noise(), x=x), known=["x"], horizon=horizon)
    assert report.skill > 0.9 and "instead" not in str(report)
    assert report.test.proven or horizon > 1


def test_a_strong_cause_is_no_leak():
    x = noise(seed=1)
    report = quick(daily(ar(2 * np.roll(x, 1) + noise(), 0.5), x=x))
    assert report.skill > 0.75 and report.findings == []


AFTER = np.arange(1000) >= 620


@pytest.mark.parametrize(
    ("y", "kind"),
    [
        (ar(noise(1000), 0.6) + 4 * AFTER, "level"),
        (ar(noise(1000), 0.6) + 100 * AFTER, "level"),
        (ar(noise(1000) * (1 + 1.5 * AFTER), 0.6), "spread"),
        (np.where(AFTER, ar(noise(1000), -0.5), ar(noise(1000), 0.7)), "slope"),
    ],
    ids=["level", "leap", "spread", "slope"],
)
@pytest.mark.parametrize("horizon", [1, 4])
def test_a_break_is_dated(y, kind, horizon):
    (dated,) = quick(pd.DataFrame({"y": y}), horizon=horizon).breaks
    assert dated.kind == kind and abs(dated.time - 620) < 20


def test_a_break_that_no_line_can_see_is_found_in_the_models_errors():
    x = np.random.default_rng(1).uniform(-1, 1, 1000)
    y = np.cos(3 * np.pi * x) * np.where(np.arange(1000) < 800, 1, -1) + 0.2 * noise(1000)
    report = quick(pd.DataFrame({"y": y, "x": x}), KNeighborsRegressor(), lags=0, known=["x"])
    assert abs(report.breaks[0].time - 800) < 20 and report.breaks[0].after > 1
    assert report.findings[0].kind == "stopped" and "stopped working" in report.headline


def test_series_that_move_together_are_not_counted_as_independent():
    def breaks(seed):
        shocks = noise(150, seed)[:, None] + 0.3 * noise(1500, seed + 50).reshape(150, 10)
        table = {"unique_id": np.tile(range(10), 150), "y": shocks.cumsum(axis=0).ravel()}
        return len(quick(pd.DataFrame(table)).breaks)

    assert sum(map(breaks, range(10))) <= 1


def test_a_drifting_relation_favours_a_short_window():
    x = noise(1500, 1)
    table = daily(np.linspace(3, -3, 1500) * x + noise(1500), x=x)
    report = audit(Ridge(), table, lags=1, known=["x"], compare=[80, 500], folds=10)
    assert report.windows.chosen == "the last 80 days" and report.windows.gain.proven
    assert (
        "last 80" in found(report)["drift"].advice
        and "x goes" in found(report)["unstable"].evidence
    )
    assert report.coefficient_path["x"].is_monotonic_decreasing


def test_a_shuffle_flatters_a_model_that_memorises():
    table = daily(ar(noise(), 1.9, -0.9) / 10, day=np.arange(600))
    report = audit(KNeighborsRegressor(2), table, lags=0, known=["day"])
    assert report.shuffled.shuffled > 0 and report.shuffled.in_order < -10
    assert "shuffle" in found(report)


def test_jumps_are_told_from_spikes_and_from_rare_sales():
    y = 400 + noise().cumsum()
    y[100] += 60
    y[400:] /= 4
    report = quick(pd.DataFrame({"y": y}))
    assert [(jump.time, jump.returns) for jump in report.jumps] == [(400, False), (100, True)]
    assert "factor of about 4" in found(report)["jump"].evidence
    assert quick(daily(np.where(noise() > 2, 50, 0) + noise(seed=1) / 10)).jumps == []


def test_the_page_leads_with_skill_on_the_share_prices(public_data):
    prices = pd.read_csv(public_data / "stocks" / "prices_nyse.csv", parse_dates=["time"])
    ridge = make_pipeline(StandardScaler(), Ridge())
    report = audit(ridge, prices, target="AAPL", inputs=[], change=20)
    assert report.scores["R2"] == pytest.approx(0.9, abs=0.02)
    assert report.skill == pytest.approx(0.01, abs=0.02) and "not clearly better" in report.headline
    assert "2014-06-09" in found(report)["jump"].evidence


@pytest.mark.parametrize("estimator", [Ridge(), DecisionTreeRegressor()], ids=str)
def test_pages_keep_text_as_text(estimator):
    name = "<script>$a$"
    table = daily(noise(150), **{f"x{i}": noise(150, i + 1) for i in range(3)})
    report = audit(estimator, table.rename(columns={"y": name}), target=name)
    page = report.to_html()
    assert "<script>" not in page and "&lt;script&gt;$a$_lag1" in page
    assert page.count("<figure") == 4


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "y",
    [
        np.arange(120.0),
        np.arange(120) % 2,
        np.arange(120) > 100,
        np.arange(120) < 9,
        noise(30) * 1e-9,
    ],
    ids=["line", "flicker", "late", "early", "tiny"],
)
def test_degenerate_series_give_a_report(y):
    report = audit(LinearRegression(), daily(y), lags=3)
    assert (
        not np.isnan(report.skill) and json.loads(report.to_json())["headline"] == report.headline
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "yy"}, "Did you mean 'y'"),
        ({"target": "note"}, "must hold numbers"),
        ({"target": "flat"}, "never varies"),
        ({"time": "flat"}, "repeated time"),
        ({"known": ["y"]}, "two roles"),
        ({"lags": [1, 7], "horizon": 2}, "not yet known"),
        ({"lags": 0}, "see nothing"),
        ({"lags": 95}, "Only 5 rows"),
        ({"lags": 10**9}, "limit"),
        ({"lags": [10**30]}, "limit"),
        ({"folds": 500}, "too few"),
        ({"folds": 1, "compare": [20]}, "two folds"),
        ({"season": 365}, "spans only 100"),
        ({"horizon": 0}, "horizon is 0"),
        ({"prepare": [StandardScaler()]}, "in a pipeline"),
        ({"estimator": Ridge}, "scikit-learn estimator"),
        ({"estimator": Ridge(alpha=-1)}, "could not fit"),
        ({"estimator": LogisticRegression()}, "0 and 1"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(IfonlyError, match=message):
        quick(daily(noise(100), note="a", flat=1), **options)


def test_one_number_in_compare_is_a_window():
    skills = quick(daily(noise()), compare=100).windows.skills
    assert skills.index.tolist() == ["all the past", "the last 100 days"]


def test_a_longer_window_that_wins_is_no_drift():
    findings = found(quick(daily(ar(noise(), 0.7)), window=8, compare=[300]))
    assert "drift" not in findings
    assert findings["window"].advice == "Train on the last 300 days."


@pytest.mark.parametrize(("option", "value"), [("change", "5"), ("compare", "no"), ("compare", 0)])
def test_a_senseless_option_is_named(option, value):
    with pytest.raises(IfonlyError, match=option):
        quick(daily(noise()), **{option: value})


def test_a_classifier_may_meet_its_first_event_after_the_first_fold():
    events = (np.arange(600) > 300) & (noise() > 1)
    predictions = quick(daily(events), LogisticRegression()).predictions
    assert (predictions.query("fold == 1")["predicted"] == 0).all()
    assert predictions.query("fold == 5")["predicted"].between(0.01, 0.5).all()


def test_units_and_times_are_found_as_for_windows():
    closes = pd.bdate_range("2021-01-04 16:00", periods=120, normalize=False, tz="Europe/Berlin")
    table = pd.DataFrame({"store": np.tile([7, 9], 120), "at": closes.repeat(2), "y": noise(240)})
    given = table, table.set_index(["store", "at"]), Panel.from_table(table)
    first, *others = (quick(form) for form in given)
    assert set(first.predictions["unit"]) == {7, 9} and "gap in" not in str(first)
    assert "the seasonal naive rule (5 working days)" in first.rivals
    assert all(other.predictions.equals(first.predictions) for other in others)


def test_a_report_says_where_it_came_from():
    report = quick(daily(noise(100), x=noise(100, 1)), Ridge(3), horizon=2)
    source = json.loads(report.to_json())["provenance"]
    assert source["data"] == "a table of 100 rows" and "Ridge(alpha=3" in source["model"]
    assert source["options"].items() >= {"time": "ds", "inputs": ["x"], "horizon": 2}.items()
    assert "horizon=2" in report.to_html()


def test_an_input_that_is_named_like_a_unit_stays_an_input():
    table = daily(noise(200), machine=(noise(200, 1) > 0).astype(int))
    assert len(quick(table, known="machine").predictions) == 159
    assert "unit" in quick(table, known=["machine"], unit="machine", ignore_gaps=True).predictions
