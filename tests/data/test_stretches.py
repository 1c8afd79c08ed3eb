import numpy as np
import pandas as pd
import pytest

from ifonly import Windows
from ifonly.data.stretches import Stretches, robust_scale


def two_pumps_with_a_gap():
    steps = np.r_[np.arange(50), np.arange(60, 100), np.arange(70)]
    readings = np.random.default_rng(0).normal(size=(160, 2))
    table = pd.DataFrame(readings, columns=["flow", "heat"])
    return table.assign(pump=np.repeat(["a", "b"], [90, 70]), step=steps), readings


@pytest.mark.parametrize("copied", [False, True])
@pytest.mark.parametrize("stride", [1, 5])
def test_windows_give_back_each_row_once_in_its_run(copied, stride):
    table, readings = two_pumps_with_a_gap()
    windows = Windows.from_table(table, unit="pump", time="step", length=10, stride=stride)
    windows = windows[np.random.default_rng(0).permutation(len(windows))]
    stretches = Stretches.of(windows.replace(values=windows.values) if copied else windows)
    assert np.array_equal(stretches.rows, readings)
    assert np.bincount(stretches.run).tolist() == [50, 40, 70]
    assert stretches.age[[0, 49, 50, 91]].tolist() == [0, 49, 0, 1]
    assert np.array_equal(stretches.lagged(stretches.ends, 9).swapaxes(1, 2), windows.values)


def test_folds_are_blocks_of_time_in_few_units_and_whole_units_in_many():
    table, _ = two_pumps_with_a_gap()
    few = Stretches.of(Windows.from_table(table, unit="pump", time="step", length=10))
    assert few.folds(2).tolist() == [0] * 45 + [1] * 45 + [0] * 35 + [1] * 35
    table = table.assign(pump=np.arange(160) // 20, step=np.arange(160) % 20)
    many = Stretches.of(Windows.from_table(table, unit="pump", time="step", length=10))
    assert many.folds(4).tolist() == (np.arange(160) // 40).tolist()


def test_robust_scale_ignores_wild_rows_and_is_zero_only_for_a_constant():
    noise = np.random.default_rng(0).normal(0, 2, 2000)
    noise[:20] = 1e6
    scale = robust_scale(np.c_[noise, np.arange(2000) < 200, np.full(2000, 0.1)])
    assert scale == pytest.approx([2, 0.3, 0], rel=0.1, abs=0)
