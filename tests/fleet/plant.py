"""A small plant whose alarms are known, for the tests of the fleet and of the review."""

import os
import signal
import sqlite3
from contextlib import closing
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit

import ifonly
from ifonly.models.model import Model

LENGTH, BUDGET = 8, 200
CLASSES = ["healthy", "failing"]


def readings(machines=8, cycles=60, seed=0):
    """Heat and hum each swing slowly, in their own rhythm. Draught is noise."""
    rng = np.random.default_rng(seed)
    tables, cycle = [], np.arange(1, cycles + 1)
    for machine in range(1, machines + 1):
        heat, hum = (np.sin(cycle / rng.uniform(3, 6) + rng.uniform(0, 6)) for _ in range(2))
        table = pd.DataFrame({"heat": heat, "hum": hum, "draught": 0.0})
        table = (table + rng.normal(0, 0.08, table.shape)).round(3)
        tables.append(table.assign(machine=machine, cycle=cycle))
    return pd.concat(tables, ignore_index=True)


def cut(table, **options):
    return ifonly.Windows.from_table(table, unit="machine", time="cycle", length=LENGTH, **options)


def model_of(limit=0.9):
    """A closure that says "failing" where heat and half of hum, of late, pass the limit."""

    def model(values):
        failing = expit(8 * ((values[:, 0, -3:] + values[:, 1, -3:] / 2).mean(1) - limit))
        return np.c_[1 - failing, failing]

    return model


def explainer_of(windows, model=None, **options):
    named = Model(model or model_of(), classes=CLASSES, name="plant")
    return ifonly.Explainer(named, windows, **options)


def explain(explainer, alarms, path, **options):
    options = {"target": "healthy", "budget": BUDGET} | options
    return ifonly.explain_fleet(explainer, alarms, path=path, **options)


def contents(path):
    with closing(sqlite3.connect(path)) as db:
        return sorted(db.iterdump())


def hot_days(days, machine=1, dated=False):
    """A table for each day of one machine, which is hot on the steps that are marked "#"."""
    marks = np.array(list("".join(days)))
    noise = np.random.default_rng(len(str(machine))).normal(0, 0.1, (len(marks), 3))
    table = pd.DataFrame(noise, columns=["heat", "hum", "draught"]).round(3)
    table["heat"] += 2 * (marks == "#")
    cycle = pd.date_range("2024-03-01", periods=len(marks), freq="h") if dated else table.index + 1
    table = table.assign(machine=machine, cycle=cycle)
    ends = np.cumsum([len(day) for day in days])
    return [table[end - len(day) : end] for day, end in zip(days, ends, strict=True)]


def is_hot(values):
    failing = expit(8 * (values[:, 0, -1] - 1))
    return np.c_[1 - failing, failing]


@cache
def hot_explainer(dated=False):
    history = [
        hot_days(["." * 30 + "#" * 9 + "." * 9], f"old {'x' * n}", dated)[0] for n in range(3)
    ]
    return explainer_of(cut(pd.concat(history)), is_hot)


def kill_at_statement(moment, start=""):
    """Statements count from the first that begins with `start`."""
    connect, statements = sqlite3.connect, []

    def count(statement):
        if statements or statement.startswith(start):
            statements.append(statement)
        if len(statements) > moment:
            os.kill(os.getpid(), signal.SIGKILL)

    def doomed(*arguments, **options):
        db = connect(*arguments, **options)
        db.execute("PRAGMA cache_size = 1")  # so that unfinished work reaches the file
        db.set_trace_callback(count)
        return db

    sqlite3.connect = doomed
