"""What the others in a series' group are doing, for a simulator that has groups."""

import numpy as np

from ifonly.forecasting.simulator import Simulation


def rivals_under(run: Simulation, plan: np.ndarray, first: int = 1) -> np.ndarray | None:
    """Under every series' `plan`, which starts `first` steps after each one's end."""
    return run.simulator.rivals(run.history, plan, first + np.arange(plan.shape[1]))


def cut(values: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    return None if values is None else values[rows]
