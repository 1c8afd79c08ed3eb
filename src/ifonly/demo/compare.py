"""The methods side by side, on gearboxes that a shock detector objects to."""

from pathlib import Path

import numpy as np
from scipy.special import expit

from ifonly.counterfactuals.explainer import Explainer
from ifonly.counterfactuals.methods import METHODS
from ifonly.counterfactuals.scoreboard.comparison import compare
from ifonly.data.simulated_machines import vibration_records
from ifonly.data.windows import Windows
from ifonly.demo.naming import simulated
from ifonly.progress import Progress


def write(path: Path, progress: Progress) -> str:
    table = simulated("gearboxes", vibration_records(120, length=96))
    windows = Windows.from_table(table, length=96, label="condition")
    explainer = Explainer(shock_detector, windows, classes=["healthy", "faulty"])
    methods = [name for name in METHODS if name != "latent"]  # the demo needs no torch
    board = compare(
        explainer, windows, "healthy", methods=methods, cases=3, budget=800, progress=progress
    )
    board.to_html(path)
    return board.sentence


def shock_detector(windows: np.ndarray) -> np.ndarray:
    roughness = np.diff(windows).std(2).max(1)
    faulty = expit(20 * (roughness - 0.35))
    return np.c_[1 - faulty, faulty]
