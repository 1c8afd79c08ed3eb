import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ifonly import (
    ClusterExplainer,
    Explainer,
    IfonlyError,
    Windows,
    load_model,
    read_windows,
    train,
)
from ifonly.clusters.trajectory import split_unit
from ifonly.models import sampling


def scripted(pattern):
    """A life of flat windows: "." is healthy and "x" an alarm."""
    return np.array([[10.0 * (mark == "x")] * 6 for mark in pattern])


@pytest.fixture(scope="module")
def flat():
    reference = scripted("..x" * 12) + np.random.default_rng(0).normal(0, 0.1, (36, 6))
    return ClusterExplainer(lambda x: np.where(x[:, 0] > 5, "bad", "ok"), reference)


@pytest.mark.parametrize(
    ("pattern", "lasting", "alarm"),
    [
        ("..xx..xxxxx.xxxxxx", 5, 6),
        ("..xx..xxxxx.xxxxxx", 2, 2),
        (".x...xx", 5, 5),
        (".xxxx.", 5, None),
        ("xxx", 5, 0),
        (".", 5, None),
    ],
)
def test_the_first_lasting_alarm(flat, pattern, lasting, alarm):
    timeline = flat.timeline(scripted(pattern), lasting=lasting)
    assert (timeline.healthy, timeline.alarm) == ("ok", alarm)
    assert timeline.alarms.tolist() == [mark == "x" for mark in pattern]
    assert ("No alarm lasts" if alarm is None else f"at window {alarm}") in timeline.sentence


def test_the_healthy_verdict_can_be_named(flat):
    assert flat.timeline(scripted("xxx.."), healthy="bad").alarm == 3


def test_every_window_has_the_clusters_and_rule_that_explain_gives(clusters, windows):
    shuffled = windows[np.random.default_rng(0).permutation(len(windows))]
    timeline = clusters.timeline(shuffled, "4")
    assert timeline.table["time"].tolist() == list(range(12, 61))
    assert 41 <= timeline.table["time"][timeline.alarm] <= 45
    for row in timeline.table[::6].itertuples():
        result = clusters.explain(windows.pick(4, row.time))
        assert (row.verdict, row.factual) == (result.verdict, result.factual.number)
        assert row.counterfactual_distance == result.counterfactual.distance
        assert str(timeline.rules[row.rule].branch) == str(result.rule.branch)
    assert timeline.phases[-1].windows == tuple(np.flatnonzero(timeline.alarms))
    assert clusters.timeline(unit_id=4).to_json() == timeline.to_json()


def test_the_plot_hatches_the_alarm_and_draws_the_whole_life(clusters, make_fleet):
    timeline = clusters.timeline(unit_id=4)
    heat = next(panel for panel in timeline.plot().axes if panel.get_ylabel() == "heat (°C)")
    (hatched,) = (area for area in heat.collections if area.get_hatch())
    assert hatched.get_paths()[-1].vertices[:, 0].max() == 60
    assert (
        hatched.get_paths()[-1].vertices[:, 0].min() == timeline.table["time"][timeline.alarm] - 1
    )
    life = make_fleet().query("machine == 4")[["cycle", "heat"]].to_numpy()
    assert any(np.array_equal(line.get_xydata(), life) for line in heat.lines)


def test_a_gap_in_the_record_stays_blank(clusters, make_fleet):
    life = make_fleet().query("machine == 4 and not 15 < cycle < 45")
    heat = clusters.timeline(Windows.from_table(life, length=12)).plot().axes[1]
    areas = [area for area in heat.collections if area.zorder == 0]
    spans = [path.vertices[:, 0] for area in areas for path in area.get_paths()]
    assert [(span.min(), span.max()) for span in spans] == [(1, 15), (45, 60)]


def test_the_page_has_the_edit_and_keeps_names_as_text(make_fleet, model):
    table = make_fleet(6, regimes=True).rename(columns={"heat": "<script>$x$"})
    table["cycle"] = np.datetime64("2024-01-01") + table["cycle"].to_numpy().astype("m8[D]")
    windows = Windows.from_table(table, length=12)
    edit = Explainer(model, windows, settings=["load"]).explain
    timeline = ClusterExplainer(model, windows, settings=["load"]).timeline(unit_id=2, edit=edit)
    assert model(timeline.edit.counterfactual.reshape(1, 4, 12)) == "healthy"
    page = timeline.to_html()
    assert "<script" not in page
    assert "&lt;script&gt;$x$ mean over the last 2 days" in page
    assert page.count("<figure") == 4
    assert "machine 2 comes at 2024-02-1" in timeline.sentence
    assert json.loads(timeline.to_json())["windows"][0]["time"].startswith("2024-01-13")


def test_a_long_life_is_drawn_by_its_windows_means(flat):
    figure = flat.timeline(scripted("." * 500 + "x" * 100)).plot()
    assert figure.axes[1].lines[2].get_ydata().tolist() == [0] * 500 + [10] * 100


def test_a_very_long_life_keeps_every_verdict_and_explains_a_sample(monkeypatch):
    monkeypatch.setattr(sampling, "WHOLE_SAMPLES", 10_000)
    level = np.random.default_rng(0).normal(0, 0.1, 30_000)
    for start, length in (1000, 2), *((start, 60) for start in range(9000, 30_000, 4000)):
        level[start : start + length] += 10
    windows = Windows.from_table(pd.DataFrame({"level": level}), length=20)
    clusters = ClusterExplainer(lambda x: np.where(x[:, 0, -1] > 5, "bad", "ok"), windows)
    timeline = clusters.timeline()
    assert len(clusters.reference) < 3000 and len(timeline.examined) < 2000
    assert timeline.alarms.tolist() == (level[19:] > 5).tolist()
    assert timeline.alarm == 9000 - 19
    assert timeline.table["factual"].dropna().index.tolist() == timeline.examined.tolist()
    assert timeline.explanation.counterfactual.verdict == "ok"
    record = json.loads(timeline.to_json())
    assert record["windows"][record["alarm"]]["position"] == timeline.alarm
    listed = pd.DataFrame(record["windows"]).set_index("position")["verdict"]
    assert len(listed) < 2000
    assert listed.reindex(timeline.table.index).ffill().tolist() == list(timeline.table["verdict"])
    assert "The model judged all 29,981 windows" in str(timeline)
    (hatched,) = (area for area in timeline.plot().axes[0].collections if area.get_hatch())
    assert len(hatched.get_paths()) == 7


def test_parts_of_the_page_come_as_html(clusters):
    timeline = clusters.timeline(unit_id=4)
    result = timeline.explanation
    assert "<svg" in timeline.section() and "How the rule changes" in timeline.section()
    assert result.counterfactual.nearest.name in result.section()
    assert result.rule.crossings[0].limit in result.rule.section()


def test_channels_are_matched_by_name(clusters, windows):
    turned = replace(windows, values=windows.values[:, ::-1], channels=windows.channels[::-1])
    assert clusters.timeline(turned, 4).table.equals(clusters.timeline(windows, 4).table)


def test_refusals(clusters, windows):
    for arguments, message in [
        ({}, "Choose one machine"),
        ({"unit_id": 99}, "Unknown machine"),
        ({"unit_id": 1, "healthy": "fine"}, "Unknown target class"),
        ({"unit_id": 1, "lasting": 0}, "lasting is 0"),
        ({"windows": windows.values[:, :, :5]}, "has shape"),
        ({"windows": windows[:0]}, "no windows"),
    ]:
        with pytest.raises(IfonlyError, match=message):
            clusters.timeline(**arguments)


def test_the_command_compares_a_unit_with_the_others(make_fleet, run, tmp_path):
    make_fleet(7, regimes=True).to_csv(tmp_path / "fleet.csv", index=False)
    (tmp_path / "wear.py").write_text(
        "def worn(x):\n    return (x[:, 1, -1] - 400 * x[:, 0, -1] > 100.7).astype(int)\n"
    )
    command = ["timeline", tmp_path / "fleet.csv", "--model", f"{tmp_path / 'wear.py'}:worn"]
    command += ["--unit=machine", "--time=cycle", "--length=12", "--settings=load"]
    command += ["--model-layout=channels_first"]
    done = run(*command, "--id=3", "--clusters=3", "--json", "--out", tmp_path / "life.html")
    record = json.loads(done.out)
    assert (done.status, record["unit"], record["healthy"]) == (0, "machine 3", 0)
    assert 40 <= record["windows"][record["alarm"]]["time"] <= 46
    assert record["edit"] is not None
    assert "294 real windows fall into 3 clusters" in (tmp_path / "life.html").read_text("utf-8")
    life, others = split_unit(read_windows(tmp_path / "fleet.csv", length=12), 3)
    own = ClusterExplainer(
        load_model(f"{tmp_path / 'wear.py'}:worn"), others, settings=["load"], n_clusters=3
    )
    library = json.loads(own.timeline(life).to_json())
    assert all(library[key] == record[key] for key in ("windows", "rules", "explanation"))
    source = record["provenance"]
    assert (source["data"], source["options"]["n_clusters"]) == ("fleet.csv", 3)
    assert "worn" in source["model"]
    refused = run(*command)
    assert (refused.status, "Choose one machine with --id" in refused.err) == (2, True)


def test_the_healthy_verdict_need_not_be_the_commonest(make_fleet):
    table = make_fleet(6).assign(state=lambda t: np.where(t["cycle"] > 20, "worn", "new"))
    windows = Windows.from_table(table, length=6, label="state")
    trained = ClusterExplainer(train(windows, healthy="new"), windows, n_clusters=3)
    assert trained.timeline(unit_id=1).healthy == "new"
    named = ClusterExplainer(
        lambda x: np.where(x[:, 1, -1] > 100.3, "worn", "Normal"), windows, n_clusters=3
    )
    assert named.timeline(unit_id=1).healthy == "Normal"
