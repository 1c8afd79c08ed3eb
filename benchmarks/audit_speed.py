"""The time of a backtest beside skforecast's, and the memory that a million rows take.

    python benchmarks/audit_speed.py [PYTHON_WITH_SKFORECAST]

Both libraries refit on the same rows and predict one step ahead, and their predictions are
compared. Each time is the best of three, without imports.
"""

import json
import resource
import subprocess
import sys
import time

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge

ESTIMATORS = {"ridge": Ridge(), "forest": RandomForestRegressor(10, random_state=0)}
CASES = [("ridge", 2001, 5), ("ridge", 501, 400), ("forest", 501, 5)]


def series(rows):
    values = lfilter([1], [1, -0.7], np.random.default_rng(0).normal(size=rows))
    return pd.Series(
        values, pd.date_range("2000-01-01", periods=rows, freq="min", name="ds"), name="y"
    )


def best_of_three(work):
    times = []
    for _ in range(3):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def peer(model, rows, folds, tested):
    from skforecast.model_selection import TimeSeriesFold, backtesting_forecaster
    from skforecast.recursive import ForecasterRecursive

    y, every = series(int(rows)), int(tested) // int(folds)
    cv = TimeSeriesFold(
        1, len(y) - int(tested), refit=every if every > 1 else True, fixed_train_size=False
    )
    forecaster = ForecasterRecursive(ESTIMATORS[model], lags=10)
    seconds, (_, table) = best_of_three(
        lambda: backtesting_forecaster(
            forecaster, y, cv, "mean_squared_error", n_jobs=1, show_progress=False
        )
    )
    print(json.dumps([seconds, table["pred"].tolist()]))


def race(python, model, rows, folds):
    import ifonly
    from ifonly.validation.checks import indexed
    from ifonly.validation.estimators.design import Design
    from ifonly.validation.estimators.folds import plan_folds, predict_folds
    from ifonly.validation.estimators.series import assign_roles

    table = series(rows).reset_index()

    def backtest_alone():
        audited = assign_roles(*indexed(table, None, "ds"), "y", None, ())
        design = Design(audited, [*range(1, 11)], 1)
        return predict_folds(ESTIMATORS[model], design, plan_folds(design, folds, None))

    alone, _ = best_of_three(backtest_alone)
    seconds, report = best_of_three(
        lambda: ifonly.audit(ESTIMATORS[model], table, folds=folds, compare=False)
    )
    case = map(str, (model, rows, folds, len(report.predictions)))
    output = subprocess.check_output([python, __file__, "--peer", *case], text=True)
    other, predicted = json.loads(output.splitlines()[-1])
    difference = np.abs(report.predictions["predicted"] - predicted).max()
    print(
        f"{model}, {rows:,} rows, {folds} fits: skforecast {other:.3f} s, the same backtest "
        f"{alone:.3f} s, the whole audit {seconds:.3f} s; largest difference {difference:.0e}",
        flush=True,
    )


def million(units, inputs):
    import ifonly

    table = series(1_000_000).reset_index()
    table["unique_id"] = table.index // (len(table) // int(units))
    table["ds"] = np.resize(table["ds"][: len(table) // int(units)], len(table))
    for number in range(int(inputs)):
        table[f"x{number}"] = np.random.default_rng(number + 1).normal(size=len(table))
    start = time.perf_counter()
    report = ifonly.audit(Ridge(), table)
    report.to_html()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(
        f"1,000,000 rows, {units} series, {len(report.coefficients)} features: "
        f"{time.perf_counter() - start:.1f} s with the page, peak {peak:.2f} GB"
    )


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--peer", *case]:
            peer(*case)
        case ["--million", *case]:
            million(*case)
        case [python]:
            for case in CASES:
                race(python, *case)
        case _:
            for case in (("1", "0"), ("1000", "4")):
                subprocess.run([sys.executable, __file__, "--million", *case], check=True)
