"""The audit of a model that worked, until the process that it predicts changed."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn.linear_model import Ridge

from ifonly.demo.naming import simulated
from ifonly.progress import Progress
from ifonly.validation.estimators.audit import audit

DAYS, REFIT, BAD_READING = 1100, 880, 410
LOGGED_DAYS, STUCK = 500, 440


def cooling_plant(random_state: int = 0) -> pd.DataFrame:
    """Daily power that follows the day before's heat, until a refit. One reading is wrong."""
    rng = np.random.default_rng(random_state)
    day = np.arange(DAYS)
    weather = lfilter([1], [1, -0.5], rng.normal(0, 3, DAYS))
    response = np.where(day < REFIT, 4.0, -0.5)
    drive = response * np.roll(weather, 1) + rng.normal(0, 8, DAYS)
    power = 500 + lfilter([1], [1, -0.6], drive)
    power[BAD_READING] -= 260
    dates = pd.date_range("2021-01-01", periods=DAYS)
    return pd.DataFrame({"day": dates, "power": power.round(1), "heat": (18 + weather).round(1)})


def plant_log(random_state: int = 0) -> pd.DataFrame:
    """What two models said of a plant's power. Near the end, the heat sensor sticks."""
    rng = np.random.default_rng(random_state)
    heat = 18 + lfilter([1], [1, -0.5], rng.normal(0, 3, LOGGED_DAYS))
    load = rng.normal(70, 8, LOGGED_DAYS)
    power = 200 + 6 * heat + 3 * load + rng.normal(0, 6, LOGGED_DAYS)
    heat[STUCK:], power[-3:] = heat[STUCK], np.nan
    table = pd.DataFrame({"power": power, "heat": heat, "load": load})
    table = table.assign(forecast=200 + 6 * heat + 3 * load, simple=308 + 3 * load).round(1)
    table.insert(0, "day", pd.date_range("2024-01-01", periods=LOGGED_DAYS))
    return table


def write(path: Path, progress: Progress) -> str:
    """Write the page, and return its headline."""
    table = simulated("cooling plant", cooling_plant())
    report = audit(Ridge(), table, target="power", lags=4, progress=progress)
    report.to_html(path)
    return report.headline
