"""The first lasting alarm lies on the model's boundary, where a rule is hardest to find."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import same_color

from ifonly import ClusterExplainer, Windows
from ifonly.clusters.trees import Anchor, grow
from ifonly.report.theme import GREEN, RED

WEAR = ["heat", "noise", "play"]


@pytest.fixture(scope="module")
def fleet():
    """The model weighs three sensors of wear together, which no tree can do exactly."""
    rng, cycle = np.random.default_rng(0), np.tile(np.arange(80), 40)
    table = pd.DataFrame({"machine": np.repeat(np.arange(40), 80), "cycle": cycle})
    for name in WEAR:
        table[name] = cycle / 20 * rng.uniform(0.7, 1.3, 40).repeat(80) + rng.normal(0, 0.3, 3200)
    table["idle"] = rng.normal(0, 1, 3200)
    windows = Windows.from_table(table, unit="machine", time="cycle", length=8)

    def model(batch):
        return np.where(batch[:, :3].mean(axis=(1, 2)) > 2.3, "worn", "healthy")

    clusters = ClusterExplainer(model, windows[windows.unit_ids < 32], n_clusters=5)
    return [clusters.timeline(windows, unit) for unit in range(32, 40)], windows, model


def test_each_turn_has_a_rule_that_new_machines_bear_out(fleet):
    timelines, *_ = fleet
    rules = [timeline.explanation.rule for timeline in timelines]
    assert all(rule.holds for rule in rules) and any(rule.tailored for rule in rules)
    for timeline, rule in zip(timelines, rules, strict=True):
        assert all(cut.met for cut in rule.branch.conditions)
        assert rule.branch.agreeing >= 0.8 * rule.branch.unseen > 0
        assert timeline.rules[timeline.table["rule"][timeline.alarm]].branch == rule.branch
        assert timeline.explanation.counterfactual.purity >= 0.9
        assert timeline.alarm - 15 < timeline.onset.position <= timeline.alarm
        assert not any(cut.met for cut in timeline.onset.crossed)
        assert "rose above" in json.loads(timeline.to_json())["turn"]


def test_only_named_channels_are_drawn_and_colours_keep_their_verdict(fleet):
    timeline = fleet[0][0]
    named = {c.feature.channel_name for rule in timeline.rules for c in rule.branch.conditions}
    named |= {c.feature.channel_name for rule in timeline.rules for c in rule.crossings}
    drawn = {panel.get_ylabel(): panel for panel in timeline.plot().axes[1:-2]}
    assert drawn and set(drawn) <= named - {"idle"}
    for panel in drawn.values():
        healthy, worn = (
            next(line.get_ydata() for line in panel.lines if same_color(line.get_color(), colour))
            for colour in (GREEN, RED)
        )
        assert np.nanmin(worn - healthy) > 0  # before the turn and after it


def test_an_anchor_in_the_other_verdicts_midst_gets_no_leaf_of_its_own():
    table = np.random.default_rng(0).uniform(size=(2000, 3))
    for place, found in ((0.51, True), (0.1, False)):
        anchor = Anchor(np.array([place, 0.5, 0.5]), True)
        tree = grow(table, table[:, 0] > 0.5, anchor)
        leaf = next(leaf for leaf in tree.leaves if leaf.holds(anchor.features))
        assert (leaf.counts[1] > 0.9 * sum(leaf.counts)) == found


def test_two_cuts_on_one_feature_are_a_range():
    series = np.random.default_rng(0).uniform(0, 5e6, (600, 1)) * np.ones(6)
    clusters = ClusterExplainer(lambda x: abs(x[:, 0] - 1.2e6) < 5e5, series, n_clusters=2)
    rule = clusters.explain(np.full(6, 1.2e6)).rule
    assert len(rule.branch.conditions) == 2
    assert re.fullmatch(r"signal mean between [67]\d\d,000 and 1,[67]\d\d,000", str(rule.branch))
