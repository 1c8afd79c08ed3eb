"""The real statsforecast, mlforecast, GluonTS and Chronos. Each skips where it is absent."""

import json
import os
import re
import shutil
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from backtesting.shops import kinds, plain, shops, spoilt
from forecasting.line import LineForecaster
from sklearn.linear_model import LinearRegression

from ifonly import Band, IfonlyError, audit_forecaster, explain_forecast

BOLT = "amazon/chronos-bolt-tiny"


def need(module):
    """With IFONLY_FORECASTERS set, as in CI, a library that is absent fails and does not skip."""
    if os.environ.get("IFONLY_FORECASTERS"):
        __import__(module)
    return pytest.importorskip(module)


def ets():
    return need("statsforecast.models").AutoETS(7, model="ANA")


def lagged(**options):
    options = {"lags": [1, 7], "date_features": ["dayofweek"]} | options
    return need("mlforecast").MLForecast(LinearRegression(), "D", **options)


def network(name="DeepAREstimator", **options):
    options |= {"num_batches_per_epoch": 10, "trainer_kwargs": {"max_epochs": 1}}
    if name == "DeepAREstimator":
        options |= {"freq": "D", "lags_seq": [1, 7], "hidden_size": 8, "num_layers": 1}
    return getattr(need("gluonts.torch"), name)(prediction_length=7, **options)


@cache
def bolt_folder():
    need("chronos")
    try:
        return Path(need("huggingface_hub").snapshot_download(BOLT))
    except OSError as error:
        pytest.skip(f"{BOLT} cannot be had: {error}")


def bolt():
    bolt_folder()
    return BOLT


EACH = pytest.mark.parametrize("make", [ets, lagged, network, bolt])


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@EACH
def test_an_audit_never_sees_the_future_and_leaves_no_trace(make, capfd):
    model, table = make(), plain()
    capfd.readouterr()
    luck = np.random.get_state()[1].copy()  # noqa: NPY002
    first = audit_forecaster(model, table, horizon=7, origins=2).predictions
    second = audit_forecaster(model, spoilt(table, first["time"].min()), horizon=7, origins=2)
    same = np.isclose(first["predicted"], second.predictions["predicted"], rtol=1e-6)
    assert same.tolist() == [True] * 14 + [False] * 14
    assert (first["predicted"] / first["actual"]).between(0.8, 1.2).all() or make is network
    assert not hasattr(model, "models_") and not hasattr(model, "model_")
    assert capfd.readouterr() == ("", "") and not list(Path().iterdir())
    assert (np.random.get_state()[1] == luck).all()  # noqa: NPY002


@EACH
def test_as_a_rival(make):
    table = shops()
    backtests = [
        LineForecaster(horizon=7).backtest(rows, rivals={"other": make()})
        for rows in (table, spoilt(table, "2024-05-13"))
    ]
    assert backtests[0].rivals["other"].shape == (2, 7) and "other" in backtests[0].headline
    np.testing.assert_allclose(*(backtest.rivals["other"] for backtest in backtests), rtol=1e-6)


@EACH
def test_an_explanation_holds_when_the_edit_is_made(make):
    table = plain(200, "a")
    before = explain_forecast(make(), table, ">=-1000", horizon=7, budget=50)
    band = Band(high=np.array(before.case.verdict) - 1)
    result = explain_forecast(make(), table, band, horizon=7, budget=200)
    assert result.status == "found" and (np.array(result.best.verdict) <= band.high).all()
    edited = table["y"].to_numpy().copy()
    edited[-result.best.counterfactual.size :] = result.best.counterfactual.ravel()
    if make is ets:
        own = ets().fit(table["y"].to_numpy()).forward(edited, 7)["mean"]
    elif make is lagged:
        own = lagged().fit(table).predict(7, new_df=table.assign(y=edited))["LinearRegression"]
    elif make is bolt:
        pipeline = need("chronos").BaseChronosPipeline.from_pretrained(BOLT)
        own = pipeline.predict_quantiles(need("torch").tensor(edited).float(), 7)[1][0]
    else:
        return
    np.testing.assert_allclose(result.best.verdict, own, rtol=1e-4)


def test_statsforecast_agrees_with_its_own_cross_validation():
    table, models = shops(), need("statsforecast.models")
    both = need("statsforecast").StatsForecast([models.ARIMA((1, 0, 0)), models.Naive()], "D")
    report = audit_forecaster(both, table, horizon=7, known=["control"])
    own = both.cross_validation(7, table, n_windows=6, step_size=7, level=[80])
    met = report.predictions.merge(own, left_on=["unit", "time"], right_on=["unique_id", "ds"])
    assert len(met) == 84 and "only the first" in report.notes[-1]
    theirs = met[["ARIMA", "ARIMA-lo-80", "ARIMA-hi-80"]]
    np.testing.assert_allclose(met[["predicted", "low", "high"]], theirs, rtol=1e-4)


def test_statsforecast_without_intervals_is_a_point_forecast():
    model = need("statsforecast.models").SeasonalWindowAverage(7, 1)
    report = audit_forecaster(model, plain(), horizon=7)
    assert report.is_point and report.skill == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize("options", [{}, {"max_horizon": 7}])
def test_a_fitted_mlforecast_is_refitted_with_its_columns_and_options(options):
    def make():
        scaled = need("mlforecast.target_transforms").LocalStandardScaler()
        mean = need("mlforecast.lag_transforms").RollingMean(7)
        return lagged(target_transforms=[scaled], lag_transforms={1: [mean]})

    table, options = shops(), {"static_features": [], **options}
    report = audit_forecaster(make().fit(table, **options), table, horizon=7)
    own = make().cross_validation(table, 6, 7, refit=False, **options)
    met = report.predictions.merge(own, left_on=["unit", "time"], right_on=["unique_id", "ds"])
    first = met[met["cutoff"] == met["cutoff"].min()]
    assert len(met) == 84 and report.skill > 0.3 and not report.findings
    np.testing.assert_allclose(first["predicted"], first["LinearRegression"], rtol=1e-4)


def test_mlforecast_keeps_its_intervals_and_skips_a_series_that_is_too_new():
    intervals = need("mlforecast.utils").PredictionIntervals(n_windows=4, h=7)
    report = audit_forecaster(
        lagged().fit(plain(), prediction_intervals=intervals), plain(), horizon=7
    )
    assert 0.4 < report.scores["coverage"] < 1
    young = plain().query("unique_id == 'a' or ds >= '2024-04-05'")
    assert "failed in 1 of 12 forecasts" in str(audit_forecaster(lagged(), young, horizon=7))


def test_a_trained_gluonts_predictor_is_flagged_and_opens_only_with_trust(run):
    table = plain()
    data = need("gluonts.dataset.pandas").PandasDataset.from_long_dataframe(
        table.astype({"y": "f4"}), item_id="unique_id", timestamp="ds", target="y", freq="D"
    )
    Path("net").mkdir()
    network("SimpleFeedForwardEstimator").train(data).serialize(Path("net"))
    table.to_csv("shops.csv", index=False)
    asked = "audit", "shops.csv", "--target", "y", "--model", "net", "--fail-on", "leak"
    assert "--trust" in run(*asked).err
    done = run(*asked, "--trust")
    assert done.status == 1 and "trained in advance" in done.err
    assert run(*asked, "--trust", "--trained-until", "2024-04-20").status == 0


def test_a_saved_mlforecast_on_the_command_line(run):
    shops().to_csv("shops.csv", index=False)
    lagged().fit(shops(), static_features=[]).save("saved")
    done = run("audit", "shops.csv", "--target", "y", "--model", "saved", "--horizon", 7, "--trust")
    assert done.status == 0 and "MLForecast(LinearRegression) beats" in done.out


@pytest.mark.parametrize("step", ["D", "B", "W", "MS", "QE", "15min", None])
def test_a_gluonts_rule_needs_no_flag_on_any_clock(step):
    rule = need("gluonts.model.seasonal_naive").SeasonalNaivePredictor(3, season_length=1)
    times = pd.date_range("2001-01-01", periods=60, freq=step) if step else range(60)
    report = audit_forecaster(rule, pd.DataFrame({"ds": times, "y": np.arange(60.0)}))
    assert report.scores["MAE"] == 2 and "leak" not in kinds(report)


def test_gluonts_takes_as_many_known_columns_and_steps_as_it_was_built_for():
    model = network(num_feat_dynamic_real=1)
    assert audit_forecaster(model, shops(), horizon=5, known=["control"]).by_step.index.max() == 5
    with pytest.raises(IfonlyError, match="num_feat_dynamic_real=1"):
        audit_forecaster(model, shops())
    with pytest.raises(IfonlyError, match="forecasts 7 steps, not 8"):
        audit_forecaster(model, shops(), horizon=8)


def test_chronos_by_name_and_from_a_folder(run):
    plain().drop([100, 102]).to_csv("shops.csv", index=False)
    shutil.copytree(bolt_folder(), "mine")
    named, copied = (
        json.loads(run("audit", "shops.csv", "--model", spec, "--horizon", 7, "--json").out)
        for spec in (BOLT, "mine")
    )
    assert named["skill"] == copied["skill"] and named["scores"]["MAE"] < 5
    assert "leak" not in [finding["kind"] for finding in named["findings"]]
    assert "leak" in [finding["kind"] for finding in copied["findings"]]


def test_a_chronos_folder_runs_no_code():
    folder = Path(shutil.copytree(bolt_folder(), "mine"))
    settings = json.loads((folder / "config.json").read_text())
    own_code = {"auto_map": {"AutoConfig": "mine.Config"}}
    (folder / "config.json").write_text(json.dumps(settings | own_code))
    with pytest.raises(IfonlyError, match="can run code"):
        audit_forecaster(folder, plain(), horizon=7)
    (folder / "config.json").write_text(json.dumps(settings))
    weights = need("safetensors.torch").load_file(folder / "model.safetensors")
    need("torch").save(weights, folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    with pytest.raises(IfonlyError, match=r"model\.safetensors"):
        audit_forecaster(folder, plain(), horizon=7)


def test_chronos_2_reads_known_columns():
    """On a small one with random weights, as the real one is 480 MB."""
    two = need("chronos.chronos2")
    sizes = dict.fromkeys(["input_patch_size", "input_patch_stride", "output_patch_size"], 8)
    own = sizes | {
        "context_length": 64,
        "use_reg_token": True,
        "quantiles": [n / 10 for n in range(1, 10)],
    }
    settings = two.Chronos2CoreConfig(d_model=8, d_kv=4, d_ff=8, num_layers=1, chronos_config=own)
    pipeline = two.Chronos2Pipeline(two.Chronos2Model(settings).eval())
    table = shops().assign(sky=np.resize(["sun", "rain", "fog"], 280))
    blind, told = (
        audit_forecaster(pipeline, table, horizon=7, known=known, origins=2).predictions
        for known in ([], ["control", "sky"])
    )
    assert len(told) == 28 and (blind["predicted"] != told["predicted"]).any()


def test_the_manuals_examples():
    for make in (ets, lagged, bolt):
        make()
    page, names = (Path(__file__).parents[2] / "docs" / "forecasters.md").read_text("utf-8"), {}
    first, *_, last = re.findall(r"^```(?:python|py)\n(?!#)(.*?)^```", page, re.M | re.S)
    exec(first + last.replace("amazon/chronos-2", BOLT), names)
    assert names["report"].model == "chronos-bolt-tiny"
