"""A table with a known answer, for the tests of other people's forecasters."""

import numpy as np
import pandas as pd

WEEK = np.array([0, 2, 4, 6, 8, 20, 14])


def shops(days=140, names="ba"):
    """y is a level that wanders, a weekly shape, 30 times the control, and unit noise."""
    rng, parts = np.random.default_rng(0), []
    for place, name in enumerate(names):
        control = rng.integers(0, 2, days).astype(float)
        level = 100 * (place + 1) + 8 * np.sin(np.arange(days) / 15)
        y = level + WEEK[np.arange(days) % 7] + 30 * control + rng.normal(size=days)
        dates = pd.date_range("2024-01-01", periods=days)
        parts.append(pd.DataFrame({"unique_id": name, "ds": dates, "control": control, "y": y}))
    return pd.concat(parts).sort_values("ds", kind="stable", ignore_index=True)


def plain(days=140, names="ba"):
    """Without the control and its effect."""
    table = shops(days, names)
    return table.assign(y=table["y"] - 30 * table["control"]).drop(columns="control")


def spoilt(table, since):
    """With other values of y from a time on."""
    return table.assign(y=table["y"].mask(table["ds"] >= since, table["y"] * 3))


def kinds(report):
    return {finding.kind: finding.severity for finding in report.findings}
