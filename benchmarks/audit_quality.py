"""How often `audit` is right on simulated series whose truth is known.

python benchmarks/audit_quality.py [--runs 200] [--first-seed 0] [--only PART]
"""

import argparse
from functools import partial

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn.linear_model import Ridge

import ifonly

WEIGHTS = {"AR(1) 0.6": [0.6], "AR(1) 0.95": [0.95], "AR(2) 0.5, 0.3": [0.5, 0.3]}


def ar(shocks, weights):
    return lfilter([1], [1, *(-weight for weight in weights)], shocks)


def garch(shocks):
    variance, values = 1.0, []
    for shock in shocks:
        values.append(shock * variance**0.5)
        variance = 0.05 + 0.15 * values[-1] ** 2 + 0.8 * variance
    return np.array(values)


VARIANCES = {
    "constant": lambda shocks: shocks,
    "growing": lambda shocks: shocks * np.linspace(1, 4, len(shocks)),
    "GARCH": garch,
}
BREAKS = {
    "level by 3 noise sd": lambda e, after: ar(e, [0.6]) + 3 * after,
    "noise doubles": lambda e, after: ar(e * (1 + after), [0.6]),
    "weight 0.8 to 0.2": lambda e, after: np.where(after, ar(e, [0.2]), ar(e, [0.8])),
}


def audit(y, horizon=1, known=(), **inputs):
    table = pd.DataFrame({"y": y, **inputs})
    return ifonly.audit(Ridge(), table, lags=10, horizon=horizon, known=known, compare=False)


def show(name, seeds, trial):
    """The mean of each figure that `trial` returns, over seeded runs."""
    means = pd.DataFrame([trial(np.random.default_rng(seed)) for seed in seeds]).mean()
    print(f"{name:48}", "  ".join(f"{key} {value:.1%}" for key, value in means.items()), flush=True)


def coverage(weights, vary):
    def trial(rng):
        table = audit(ar(vary(rng.normal(size=500)), weights)).coefficients
        truth = np.pad(weights, (0, 10 - len(weights)))
        covered = (table["low"] <= truth) & (truth <= table["high"])
        return {"covered: all lags": covered.mean(), "lag 1": covered.iloc[0]}

    return trial


def false_alarms(walk, length, horizon):
    def trial(rng):
        noise = rng.normal(size=length)
        report = audit(noise.cumsum() if walk else noise, horizon)
        kinds = {finding.kind for finding in report.findings}
        others = {kind: kind in kinds for kind in ("break", "unstable", "jump")}
        return {"skill": report.test.proven} | others

    return trial


def panel_false_alarms(rng):
    walks = (rng.normal(size=(200, 1)) + 0.3 * rng.normal(size=(200, 10))).cumsum(axis=0)
    report = audit(walks.ravel(), unique_id=np.tile(range(10), 200))
    return {"skill": report.test.proven, "break": bool(report.breaks)}


def dating(make, length):
    def trial(rng):
        moment = int(rng.uniform(0.25, 0.85) * length)
        breaks = audit(make(rng.normal(size=length), np.arange(length) >= moment)).breaks
        dated = any(abs(found.time - moment) <= 0.05 * length for found in breaks)
        return {"dated": dated, "extra breaks": len(breaks) > 1}

    return trial


def leak(noise):
    def trial(rng):
        cause, shocks, blur = rng.normal(size=(3, 500))
        y = ar(0.5 * np.roll(cause, 1) + shocks, [0.6])
        leaks = audit(y, cause=cause, copy=np.roll(y, -1) + noise * blur).leaks
        named = [found.column for found in leaks]
        return {"named": "copy" in named, "true cause blamed": "cause" in named}

    return trial


def triangular(y, width):
    return y.rolling(width, center=True, win_type="triang").mean()


MEANS = {
    "moving": lambda y, width: y.rolling(width).mean(),
    "centred": lambda y, width: y.rolling(width, center=True, min_periods=1).mean(),
    "triangular": triangular,
    "linearly weighted": lambda y, width: pd.Series(
        lfilter(np.arange(width, 0, -1) / (width * (width + 1) / 2), [1], y - y[0]) + y[0]
    ),
    "exponential": lambda y, width: y.ewm(span=width).mean(),
}
CAUSES = {
    "noise": lambda rng, n: rng.normal(size=n),
    "weather": lambda rng, n: ar(rng.normal(size=n), [0.9]),
    "promotions": lambda rng, n: 3.0 * (rng.random(n) < 0.1),
    "a monthly price": lambda rng, n: rng.normal(size=n // 30 + 1).repeat(30)[:n],
}


def derived(rng, make):
    """A mean of 3 to 60 values, rounded to three decimals, beside an honest one that is shifted."""
    y = pd.Series(20 + ar(rng.normal(size=int(rng.choice([300, 1000]))), [0.6]))
    width = int(np.exp(rng.uniform(np.log(3), np.log(61))))
    mean = make(y, width).round(3)
    honest = MEANS["moving"](y, width).shift().round(3)
    named = [
        found.column for found in audit(y, mean=mean, honest=honest, known=["mean", "honest"]).leaks
    ]
    return {"named": "mean" in named, "shifted mean blamed": "honest" in named}


def known_cause(rng, make):
    """It moves the target by up to two deviations of the noise, and half that a step later."""
    cause = make(rng, 500)
    y = ar(rng.uniform(0.3, 2) * (cause + 0.5 * np.roll(cause, 1)) + rng.normal(size=500), [0.6])
    return {"blamed": bool(audit(y, cause=cause, known=["cause"]).leaks)}


def stopping(rng, length, rows, vary=lambda shocks: shocks):
    """For the last rows, the response to an input changes so that the errors triple."""
    cause = rng.normal(size=length)
    response = np.where(np.arange(length) >= length - rows, 2 - 8**0.5, 2)
    y = ar(response * cause + vary(rng.normal(size=length)), [0.6])
    report = audit(y, cause=cause, known=["cause"])
    return {"stopped": report.present.state == "stopped", "break": bool(report.breaks)}


def volatile(rng, length):
    report = audit(ar(garch(rng.normal(size=length)), [0.6]))
    return {"break": bool(report.breaks), "stopped": report.present.state == "stopped"}


def cases():
    for process, weights in WEIGHTS.items():
        for variance, vary in VARIANCES.items():
            yield "intervals", f"{process}, {variance} variance", coverage(weights, vary)
    for name, walk in (("white noise", False), ("random walk", True)):
        for length, horizon in ((200, 1), (1000, 1), (1000, 5)):
            label = f"{name}, {length} rows, horizon {horizon}"
            yield "false", label, false_alarms(walk, length, horizon)
    yield "false", "ten random walks that move together, 200 times", panel_false_alarms
    for length in (200, 1000):
        yield "volatile", f"GARCH, {length} rows", partial(volatile, length=length)
        for rows in (0, 30):
            trial = partial(stopping, length=length, rows=rows)
            yield "stopped", f"errors tripled for {rows} of {length} rows", trial
    for name, make in BREAKS.items():
        for length in (200, 500, 1000):
            yield "dating", f"{name}, {length} rows", dating(make, length)
    for noise in (0.1, 0.5):
        yield "leaks", f"leak blurred by {noise} noise sd", leak(noise)
    for name, make in MEANS.items():
        yield "leaks", f"{name} mean of the target", partial(derived, make=make)
    for name, make in CAUSES.items():
        yield "leaks", f"a known cause: {name}", partial(known_cause, make=make)


def main(cases):
    parser = argparse.ArgumentParser()
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", choices=sorted({case[0] for case in cases}))
    options = parser.parse_args()
    for part, name, trial in cases:
        if not options.only or part in options.only:
            show(name, range(options.first_seed, options.first_seed + options.runs), trial)


if __name__ == "__main__":
    main(list(cases()))
