import tracemalloc

import numpy as np
import pandas as pd
from scipy.special import expit

import ifonly

ROWS, LENGTH = 200_000, 100
COOL = slice(70_000, 70_400)  # the only healthy running


def test_a_rare_class_survives_the_sample_and_any_row_can_be_explained():
    values = np.random.default_rng(0).normal(size=(ROWS, 4))
    values[COOL, 0] -= 3
    table = pd.DataFrame(values, columns=[*"abcd"]).assign(step=np.arange(ROWS))
    windows = ifonly.Windows.from_table(table, time="step", length=LENGTH)

    def hot(batch):
        return expit(4 * (batch[:, 0, -10:].mean(1) + 2))

    tracemalloc.start()
    explainer = ifonly.Explainer(hot, windows, classes=["ok", "hot"])
    result = explainer.explain(windows.pick(at=123_457), budget=400)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < np.prod(windows.shape) * 8 / 4
    assert result.case.name.endswith("step 123457") and result.best.verdict == "ok"
    assert hot(result.counterfactual[None]) < 0.5
    assert COOL.start <= int(result.donor_name.split()[-1]) < COOL.stop + 10
