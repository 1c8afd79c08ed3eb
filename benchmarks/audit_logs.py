"""How often `audit_predictions` is right on simulated logs whose truth is known.

python benchmarks/audit_logs.py [--runs 200] [--first-seed 0] [--only PART]
"""

from functools import partial

import pandas as pd
from audit_quality import ar, garch, main

import ifonly

NOISES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "heavy tails": lambda rng, n: rng.standard_t(4, n) / 2**0.5,
    "AR(1) 0.6": lambda rng, n: 0.8 * ar(rng.normal(size=n), [0.6]),
    "GARCH": lambda rng, n: garch(rng.normal(size=n)),
}


def log(rng, length, noise="normal"):
    """y follows two of three inputs, and yhat knows how."""
    inputs = {name: mean + 2 * ar(rng.normal(size=length), [0.5]) for name, mean in MEANS.items()}
    table = predicted(pd.DataFrame(inputs))
    return table.assign(y=table["yhat"] + NOISES[noise](rng, length))


MEANS = {"heat": 20, "load": 50, "idle": 5}


def predicted(table):
    return table.assign(yhat=1.5 * table["heat"].fillna(20) + table["load"])


def stopped(rng, length, noise, rows, where):
    table = log(rng, length, noise)
    errors = (table["y"] - table["yhat"]) * (table.index >= length - rows)
    table[where] += 2 * errors * (1 if where == "y" else -1)
    report = ifonly.audit_predictions(table, inputs=[])
    state = report.present.state
    return {"stopped": state == "stopped", "worse": state == "worse", "break": bool(report.breaks)}


def moved(table, on):
    """Heat rises past 24, where the response levels off, as the model has hardly seen."""
    heat = table["heat"] + 7 * on
    return predicted(
        table.assign(heat=heat, y=table["y"] + 1.5 * (heat.clip(upper=24) - table["heat"]))
    )


FAULTS = {
    "frozen": lambda t, on: predicted(t.assign(heat=t["heat"].mask(on).ffill())),
    "missing": lambda t, on: predicted(t.assign(heat=t["heat"].mask(on))),
    "unit": lambda t, on: predicted(t.assign(heat=t["heat"].mask(on, 1.8 * t["heat"] + 32))),
    "relation": lambda t, on: t.assign(y=t["y"] - on * 1.5 * (t["heat"] - 20)),
    "moved": moved,
}


def reason(rng, kind):
    table = log(rng, 500)
    if kind == "none":
        table["y"] += 2 * (table["y"] - table["yhat"]) * (table.index >= 440)
    else:
        table = FAULTS[kind](table, table.index >= 440)
    found = ifonly.audit_predictions(table).breaks
    named = {(one.kind, one.column) for each in found for one in each.reasons}
    return {
        "break": bool(found),
        "named": (kind, "heat") in named,
        "other": bool(named - {(kind, "heat")}),
    }


def sensitivity(rng, length):
    """Plants the smallest breaks that the audit of the sound log said it could see."""
    table = log(rng, length)
    seen, errors = ifonly.audit_predictions(table).sensitivity, table["yhat"] - table["y"]
    half, late = table.index >= length // 2, table.index >= length - seen.late_steps
    changes = {
        "midway": errors * half * (seen.midway - 1),
        "late": errors * late * (seen.late - 1),
        "bias": half * seen.bias * errors.abs().mean(),
    }
    return {
        name: bool(
            ifonly.audit_predictions(table.assign(yhat=table["yhat"] + more), inputs=[]).breaks
        )
        for name, more in changes.items()
    }


def cases():
    for length in (200, 1000):
        for noise in NOISES:
            trial = partial(stopped, length=length, noise=noise)
            yield "stopped", f"sound, {noise}, {length} rows", partial(trial, rows=0, where="y")
            for where in ("yhat", "y"):
                name = f"error of {where} tripled for 30 of {length}, {noise}"
                yield "stopped", name, partial(trial, rows=30, where=where)
    for rows in (100, 500):
        trial = partial(stopped, length=1000, noise="normal", rows=rows, where="yhat")
        yield "stopped", f"error of yhat tripled for {rows} of 1000", trial
    for kind in (*FAULTS, "none"):
        yield "reasons", f"why it broke: {kind}", partial(reason, kind=kind)
    for length in (200, 1000):
        yield (
            "sensitivity",
            f"the smallest break it claims, {length} rows",
            partial(sensitivity, length=length),
        )


if __name__ == "__main__":
    main(list(cases()))
