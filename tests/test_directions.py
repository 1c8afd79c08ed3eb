"""355° and 5° lie ten degrees apart: in distances, edits, clusters and trained models."""

from pathlib import Path

import numpy as np
import pytest

import ifonly
from ifonly import Windows
from ifonly.data.angles import full_turn
from ifonly.data.regimes import Regimes

SWINGING = np.array([355.0, 5, 352, 8, 180.5])
OVEN = np.r_[np.linspace(20, 350, 30), np.linspace(20, 350, 30)]


def wind(middles, seed=0):
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=(len(middles), 2, 16))
    values = np.stack([(np.c_[middles] + 4 * noise[:, 0]).round(1) % 360, 60 + noise[:, 1]], 1)
    names = {"channels": ["wind_direction", "temp"], "physical_units": ["°", "°C"]}
    return Windows.from_array(values, layout="channels_first", **names)


def away(degrees, other=0):
    return (degrees - other + 180) % 360 - 180


def veered(windows):
    """Alarms when the wind is east of north."""
    alarm = 1 / (1 + np.exp(-(away(windows[:, 0]).mean(axis=1) - 2) / 2))
    return np.c_[1 - alarm, alarm]


def easterly(batch):
    return np.where(away(batch[:, 0]).mean(axis=1) > 20, "veered", "ok")


@pytest.fixture(scope="module")
def reference():
    return wind(np.linspace(-20, 20, 200))


@pytest.mark.parametrize(
    ("name", "unit", "values", "turn"),
    [
        ("wind_dir", "", SWINGING, 360),
        ("WindDirection", "deg", SWINGING[[0, 2]], 360),
        ("x7", "°", SWINGING, 360),
        ("yaw", "", SWINGING - 180, 360),
        ("rotor angle", "rad", np.radians(SWINGING), 2 * np.pi),
        ("oven", "°C", SWINGING, None),
        ("oven", "°", OVEN, None),
        ("oven_deg_c", "", SWINGING, None),
        ("bearing temp", "deg", SWINGING, None),
        ("phase_a", "", SWINGING, None),
        ("pitch angle", "°", np.array([-2.0, 90, 0]), None),
        ("direction", "", np.array([0.0, 6, 1]), None),
        ("wind_dir_std", "°", SWINGING[[1, 3]], None),
    ],
)
def test_directions_are_told_from_other_degrees(name, unit, values, turn):
    assert full_turn(name, unit, values) == turn


def test_distances_pass_north(reference):
    regimes = Regimes.fit(reference)
    assert regimes.scales[0, 0] == pytest.approx(away(reference.values[:, 0]).std())
    west, east = (wind([middle]) for middle in (355, 5))
    assert ifonly.dtw_distances(west, east, radius=0)[0, 0] == pytest.approx(40)
    labels = ifonly.DTWKMeans(2, random_state=0).fit(wind([0] * 20 + [40] * 20)).labels_
    assert (labels[:20] == labels[0]).all() and (labels[20:] != labels[0]).all()


def test_an_edit_takes_the_short_way_and_stays_on_the_scale(reference):
    limit = ifonly.Constraints(max_change={"wind_direction": 30})
    explainer = ifonly.Explainer(veered, reference, classes=["ok", "veered"], constraints=limit)
    window = wind([8], seed=1)
    result = explainer.explain(window, budget=600)
    edited, real = result.counterfactual[0], window.values[0, 0]
    assert (edited > 300).any() and edited.min() >= 0 and edited.max() <= 360
    assert (edited == edited.round(1)).all() and np.abs(away(edited, real)).max() <= 30
    for told in (result, ifonly.Explanation.from_json(result.to_json())):
        assert all(abs(edit.largest_change) <= 30 for edit in told.edits)
        assert all(0 <= edit.after <= 360 for edit in told.edits if edit.kind == "level")


def test_clusters_and_rules_are_not_split_by_north():
    windows = wind([0] * 60 + [40] * 60)

    result = ifonly.ClusterExplainer(easterly, windows, n_clusters=2).explain(windows[0])
    assert result.factual.purity == result.counterfactual.purity == 1 and result.rule.holds
    assert np.abs(away(result.factual.centre[0])).max() < 10 and result.factual.centre[0].min() >= 0


def test_a_trained_model_sees_one_side_of_north_as_near_the_other(tmp_path):
    middles = np.tile([12, 90], 60)
    windows = wind(middles).replace(labels=np.where(middles == 90, "veered", "ok"))
    ifonly.train(windows).save(tmp_path / "wind.ifonly")
    model = ifonly.load_model(tmp_path / "wind.ifonly")
    assert model.predict(wind([352, 95], seed=1)).tolist() == ["ok", "veered"]


def test_version_2_clusters_keep_their_directions():
    sample = Path(__file__).parent / "samples" / "clusters-2.safetensors"
    result = ifonly.ClusterExplainer.load(sample, easterly).explain(wind([355]))
    assert np.abs(away(result.factual.centre[0])).max() < 10
