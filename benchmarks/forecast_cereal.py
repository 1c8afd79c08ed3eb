"""The last four stretches of eight weeks of the cereal data, beside LightGBM.

python benchmarks/forecast_cereal.py DATA [STRETCHES_EARLIER]

Both get the real price, feature and display, and neither is told which product or store a series
is. LightGBM (`pip install lightgbm`) has one model for all steps ahead, on lags and controls.
"""

import sys
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd

import ifonly

HORIZON, STRETCHES = 8, 4
CONTROLS = ["price", "feature", "display"]


def read(folder):
    table = pd.read_csv(Path(folder) / "retail" / "cereal.csv.gz", parse_dates=["week_end_date"])
    table = table.rename(columns={"week_end_date": "ds", "units": "y"})
    return table.assign(unique_id=table.store_id.astype(str) + "/" + table.upc_id.astype(str))


def with_lightgbm(history, future):
    """The median for each row of `future`."""
    whole = pd.concat([history, future.assign(y=np.nan)])
    wide = {
        name: whole.pivot(index="ds", columns="unique_id", values=name) for name in ["y", *CONTROLS]
    }
    sales, price, parts = np.log1p(wide["y"]), wide["price"].ffill(), []
    means = {span: sales.rolling(span, min_periods=1).mean() for span in (4, 13, 52)}
    for ahead in range(1, HORIZON + 1):
        columns = {f"lag {k}": sales.shift(ahead + k) for k in range(4)}
        columns |= {f"mean {span}": mean.shift(ahead) for span, mean in means.items()}
        columns |= wide | {f"{name} before": wide[name].shift(1) for name in CONTROLS}
        columns["relative price"] = price / price.rolling(13, min_periods=1).mean().shift(1)
        parts.append(pd.concat(columns, axis=1).stack(future_stack=True).assign(ahead=ahead))
    rows = pd.concat(parts).set_index("ahead", append=True, drop=False)
    known = rows.dropna(subset=["y", "mean 52"])
    model = lightgbm.LGBMRegressor(n_estimators=300, learning_rate=0.05, verbose=-1, n_jobs=1)
    model.fit(known.drop(columns="y").to_numpy(), np.log1p(known.y))
    ahead = (future.ds - history.ds.max()).dt.days // 7
    asked = rows.loc[list(zip(future.ds, future.unique_id, ahead, strict=True))]
    return np.expm1(model.predict(asked.drop(columns="y").to_numpy()))


def stretches(table, earlier):
    """Each history, the part of it that was still on sale in its last week, and what followed."""
    weeks = np.sort(table.ds.unique())
    for back in range(earlier + 1, earlier + STRETCHES + 1):
        history = table[table.ds < weeks[-back * HORIZON]]
        on_sale = table.unique_id.isin(history.unique_id[history.ds == history.ds.max()])
        ahead = table.ds.isin(weeks[-back * HORIZON :][:HORIZON])
        yield history, history[on_sale[history.index]], table[ahead & on_sale]


def with_ifonly(history, on_sale, future):
    """Paths for each row of `future`."""
    model = ifonly.CausalDeepAR(HORIZON, control=CONTROLS).fit(history)
    forecast = model.forecast(on_sale, do=future[["unique_id", "ds", *CONTROLS]])
    keys = pd.MultiIndex.from_frame(forecast.to_frame()[["unique_id", "ds"]])
    paths = forecast.samples.swapaxes(1, 2).reshape(len(keys), -1)
    return paths[keys.get_indexer(pd.MultiIndex.from_frame(future[["unique_id", "ds"]]))]


def held(paths, actual):
    low, high = np.quantile(paths, [0.1, 0.9], axis=1)
    return ((low <= actual) & (actual <= high)).mean()


def report(rows, paths):
    rows = rows.assign(ifonly=np.median(paths, 1))
    shown = rows.feature + rows.display > 0
    kinds = {
        "all": rows.y >= 0,
        "any promotion": shown | (rows.tpr_only > 0),
        "feature or display": shown,
    }
    for name, kept in kinds.items():
        y = rows.y[kept]
        ours, theirs = (
            (rows[who][kept] - y).abs().sum() / y.sum() for who in ("ifonly", "lightgbm")
        )
        print(
            f"{name}: WAPE {ours:.3f} (LightGBM {theirs:.3f}), mean too high by "
            f"{paths[kept].mean(1).sum() / y.sum() - 1:.1%}, "
            f"80% interval holds {held(paths[kept], y):.3f}"
        )
    for keys in (["upc_id", "ds"], ["upc_id", "stretch"], ["store_id", "stretch"]):
        sums = pd.DataFrame(paths).groupby([rows[key] for key in keys]).sum()
        print(f"totals by {keys}: 80% interval holds {held(sums, rows.groupby(keys).y.sum()):.3f}")


def main(folder, earlier="0"):
    rows, paths = [], []
    for k, (history, on_sale, future) in enumerate(stretches(read(folder), int(earlier))):
        rows.append(future.assign(lightgbm=with_lightgbm(history, future), stretch=k))
        paths.append(with_ifonly(history, on_sale, future))
    report(pd.concat(rows, ignore_index=True), np.vstack(paths))


if __name__ == "__main__":
    main(*sys.argv[1:])
