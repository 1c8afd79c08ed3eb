import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_validate

from ifonly import IfonlyError
from ifonly.data.holdout import holdout
from ifonly.data.splits import BlockSplit, ForwardSplit, UnitSplit
from ifonly.data.windows import Windows


def raw_steps(ends, length, horizon=0):
    return {step for end in ends for step in range(end - length + 1, end + horizon + 1)}


@pytest.mark.parametrize("splitter", [ForwardSplit, BlockSplit])
def test_no_date_is_on_both_sides_and_the_gap_is_counted_in_time(splitter):
    dates = pd.date_range("2024-01-01", periods=5).repeat([3, 1, 5, 2, 4])
    dates = dates[np.random.default_rng(0).permutation(15)]
    folds = list(splitter(3, horizon=1).split(np.zeros(15), groups=dates))
    assert len(folds) == 3
    for train, test in folds:
        assert min(abs(a - b) for a in dates[train] for b in dates[test]) == pd.Timedelta(days=2)
        assert dates.isin(dates[test]).sum() == len(test)


@pytest.mark.parametrize("splitter", [ForwardSplit, BlockSplit])
@pytest.mark.parametrize(("length", "horizon", "stride"), [(10, 0, 1), (1, 2, 1), (7, 2, 3)])
@pytest.mark.parametrize("step", [None, 1])
def test_no_raw_step_is_on_both_sides(splitter, length, horizon, stride, step):
    ends = np.arange(10, 200, stride)
    cv = splitter(4, length=length, horizon=horizon, step=step)
    for train, test in cv.split(ends, groups=ends):
        assert not raw_steps(ends[train], length, horizon) & raw_steps(ends[test], length, horizon)
        if step or stride == 1:
            assert np.abs(ends[train, None] - ends[test]).min() <= cv.gap + stride


def test_a_window_slides_or_expands():
    rows = np.zeros(12)
    assert [(list(a), list(b)) for a, b in ForwardSplit(2, window=3).split(rows)] == [
        ([1, 2, 3], [4, 5, 6, 7]),
        ([5, 6, 7], [8, 9, 10, 11]),
    ]
    assert [len(train) for train, _ in ForwardSplit(2, start=6).split(rows)] == [6, 9]


def test_a_dated_index_orders_the_rows_and_a_step_may_be_a_duration():
    table = pd.DataFrame({"x": 0}, pd.date_range("2024-01-01", periods=9, freq="30min")[::-1])
    train, test = next(ForwardSplit(1, horizon=1, step="1h", start=6).split(table))
    assert (list(train), list(test)) == ([5, 6, 7, 8], [0, 1, 2])


def test_each_unit_is_tested_once_and_never_trained_on_then():
    units = np.tile(list("abcdefg"), 4)
    folds = list(UnitSplit(3).split(units, groups=units))
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(28))
    assert not any(set(units[train]) & set(units[test]) for train, test in folds)


@pytest.mark.parametrize("cv", [ForwardSplit(3), BlockSplit(3, length=2), UnitSplit(3)], ids=repr)
def test_scikit_learn_takes_them(cv):
    X, groups = np.random.default_rng(0).normal(size=(60, 2)), np.arange(60) // 3
    search = GridSearchCV(Ridge(), {"alpha": [0.01, 100]}, cv=cv).fit(X, X[:, 0], groups=groups)
    assert search.best_params_ == {"alpha": 0.01}
    with sklearn.config_context(enable_metadata_routing=True):
        scores = cross_validate(Ridge(), X, X[:, 0], cv=cv, params={"groups": groups})
    assert scores["test_score"].min() > 0.9


@pytest.mark.parametrize(
    ("make", "groups", "message"),
    [
        (lambda: ForwardSplit(9), None, "too few"),
        (lambda: BlockSplit(2, length=9), None, "nothing to train on"),
        (lambda: ForwardSplit(2, horizon=-1), None, "horizon is -1"),
        (lambda: ForwardSplit(2), list("abcdef"), "dates or numbers"),
        (lambda: UnitSplit(3), [1, 1, 1, 2, 2, 2], "2 units"),
        (UnitSplit, None, "as groups"),
    ],
)
def test_impossible_splits_are_refused(make, groups, message):
    with pytest.raises(IfonlyError, match=message):
        list(make().split(np.zeros(6), groups=groups))


def windows_ending(units, ends, length=10):
    times = ends[:, None] - np.arange(length)[::-1]
    return Windows(times[:, None] * 1.0, ("x",), ("",), unit_ids=units, times=times)


def test_holdout_keeps_units_whole_and_rare_classes_on_both_sides():
    units, ends = np.repeat(np.arange(12), 50), np.tile(np.arange(9, 59), 12)
    failing = (units < 2) & (ends > 50)
    for seed in range(5):
        train, test, by = holdout(windows_ending(units, ends), failing, random_state=seed)
        assert by == "unit"
        assert not set(units[train]) & set(units[test])
        assert failing[train].any() and failing[test].any()


def test_holdout_of_few_units_purges_the_overlap():
    units, ends = np.repeat(["a", "b"], 200), np.tile(np.arange(9, 209), 2)
    failing = ends > 150
    train, test, by = holdout(windows_ending(units, ends), failing)
    assert (by, len(test), len(train)) == ("time", 102, 400 - 102 - 2 * 3 * 9)
    assert not raw_steps(ends[train], 10) & raw_steps(ends[test], 10)
    assert failing[train].any() and failing[test].any()
    with pytest.raises(IfonlyError, match="shorter windows"):
        holdout(windows_ending(np.zeros(8), np.arange(8) + 30, 31))


def test_holdout_of_a_bare_array_shares_no_reading():
    signal = np.random.default_rng(0).normal(size=3000)
    values = np.lib.stride_tricks.sliding_window_view(signal, 40)[::3]
    train, test, by = holdout(Windows.from_array(values))
    assert by == "case" and len(test) > len(values) / 10
    assert not np.isin(values[test], values[train]).any()
