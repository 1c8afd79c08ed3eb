import re

import numpy as np
import pandas as pd
import pytest

from ifonly import ClusterExplainer, Windows
from ifonly.clusters import surrogates
from ifonly.clusters.trees import grow
from ifonly.data.holdout import holdout


def test_the_rule_is_the_models_own_in_physical_units(clusters, windows):
    window = windows.pick(3, 55)
    rule = clusters.explain(window).rule
    (cut,) = rule.crossings
    assert cut.threshold == round(cut.threshold, 3) == pytest.approx(100.7, abs=0.003)
    assert str(rule.branch) == f"heat mean over the last 2 cycles above {cut.threshold} °C"
    assert (cut.limit, cut.met) == (f"at most {cut.threshold} °C", False)
    assert cut.value == pytest.approx(window.values[0, 1, -2:].mean())
    assert (rule.importances[0].feature, rule.importances[0].share) == (cut.feature, 1)
    assert {item.feature.channel_name for item in rule.importances[:5]} == {"heat"}
    assert (rule.fidelity.plain, rule.fidelity.balanced) == (1, 1)
    assert "from 3 held-out machines" in str(rule)


@pytest.mark.parametrize("offset", [0, 1000])
def test_the_printed_rule_selects_the_rows_that_the_tree_does(offset):
    high = np.arange(80) % 2 == 1
    series = offset + np.where(high, 3e-7, 1e-7)[:, None] * np.ones(6)
    rule = ClusterExplainer(lambda x: x[:, 0] > offset + 2e-7, series).explain(series[1]).rule
    printed = re.fullmatch(r"signal mean above (\S+)", str(rule.branch))
    assert (series.mean(axis=1) > float(printed[1])).tolist() == high.tolist()
    assert float(printed[1]) == rule.branch.conditions[0].threshold
    assert float(rule.crossings[0].reading) > float(printed[1])


def test_a_tree_finds_a_box_and_its_leaves_share_all_rows():
    table = np.random.default_rng(0).uniform(size=(2000, 3))
    answers = (table[:, 0] > 0.3) & (table[:, 0] <= 0.8) & (table[:, 2] > 0.5)
    tree = grow(table, answers)
    assert tree.importances[1] < 0.05 < tree.importances[[0, 2]].min()
    assert np.mean(tree.predict(table) == answers) > 0.99
    assert (sum(leaf.holds(table) for leaf in tree.leaves) == 1).all()
    for leaf in tree.leaves:
        assert tuple(np.bincount(answers[leaf.holds(table)], minlength=2)) == leaf.counts


def test_a_model_with_no_simple_rule_gets_none():
    series = np.random.default_rng(0).normal(size=(400, 10))
    clusters = ClusterExplainer(lambda x: (x[:, 4] * 1e6).astype(int) % 2, series, n_clusters=4)
    rule = clusters.explain(series[0]).rule
    assert (rule.holds, rule.crossings) == (False, ())
    assert rule.fidelity.balanced < 0.65
    assert str(rule).startswith("No simple rule holds")


def test_the_neighbourhood_widens_until_a_rule_can_be_tested():
    level = np.repeat([0.0, 10, 20, 30], [20, 20, 1, 20])
    series = level[:, None] + np.random.default_rng(0).normal(0, 0.1, (61, 8))
    clusters = ClusterExplainer(lambda x: x.mean(axis=1) > 15, series, n_clusters=4)
    rule = clusters.explain(series[25]).rule
    assert (rule.widened, rule.holds, len(rule.clusters)) == (True, True, 4)
    untested = ClusterExplainer(lambda x: x.mean(axis=1) > 15, series[:41]).explain(series[25]).rule
    assert (untested.fidelity, untested.holds) == (None, False)


@pytest.mark.parametrize("form", ["units", "one unit", "bare array"])
def test_no_reading_is_on_both_sides_of_the_test(form, monkeypatch):
    level = np.sin(np.arange(1200) / 9) + np.random.default_rng(0).normal(0, 0.1, 1200)
    table = pd.DataFrame(
        {"unit": np.arange(1200) // (150 if form == "units" else 1200), "x": level}
    )
    windows = Windows.from_table(table, unit="unit", length=16)
    splits = []

    def watched(some, *arguments, **options):
        split = holdout(some, *arguments, **options)
        splits.append((some[split.train], some[split.test]))
        return split

    monkeypatch.setattr(surrogates, "holdout", watched)
    reference = windows.values if form == "bare array" else windows
    clusters = ClusterExplainer(
        lambda x: x.mean(axis=(1, 2)) > 0, reference, layout="channels_first", n_clusters=2
    )
    fidelity = clusters.explain(windows.values[0]).rule.fidelity
    ((train, test),) = splits
    assert fidelity.windows == len(test) > 100
    assert not set(train.values.flat) & set(test.values.flat)
    if form != "bare array":
        assert (form == "units") == set(train.unit_ids).isdisjoint(test.unit_ids)


def test_the_trend_is_projected_in_the_datas_own_time():
    rng = np.random.default_rng(0)
    lines = rng.normal(0, 10, (300, 1)) + rng.normal(0, 1, (300, 1)) * np.arange(-14, -4)
    table = pd.DataFrame(
        {
            "tank": np.arange(300).repeat(10),
            "time": np.tile(pd.date_range("2024-01-01", periods=10, freq="2h"), 300),
            "level": lines.ravel(),
        }
    )
    windows = Windows.from_table(table, unit="tank", length=10)
    clusters = ClusterExplainer(lambda x: 6 * x[:, 0, -1] - 5 * x[:, 0, -2] > 5, windows)
    (cut,) = clusters.explain(windows[0]).rule.crossings
    assert str(cut.feature) == "level trend projected 10 h ahead"
    assert cut.threshold == pytest.approx(5, abs=0.5)
