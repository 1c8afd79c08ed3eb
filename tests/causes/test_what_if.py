import json

import numpy as np
import pytest

import ifonly
from ifonly.data.simulated_plant import Fault, random_plant


def test_a_setting_leads_where_the_simulator_says(plant, site):
    """The valve is taken out of its loop, and all else keeps its luck."""
    free, held = (plant.run(60, random_state=3, do=do) for do in (None, {"coolant valve": 49}))
    found = site.explainer.what_if(site.window(free), do={"coolant valve": 49})
    before, truth = (site.window(t).values[0] for t in (free, held))
    spread = plant.spreads.to_numpy()[:, None]
    error, effect = (np.linalg.norm((x - truth) / spread) for x in (found.counterfactual, before))
    assert error < 0.15 * effect and (found.counterfactual[3] == 49).all()
    assert [one.channel for one in found.followers][:1] == ["coolant flow"]


def test_the_course_that_was_recorded_changes_nothing(site, day):
    window = site.window(day())
    found = site.explainer.what_if(window, do={"feed flow": window.values[0, 0]})
    assert (found.counterfactual == window.values).all() and found.followers == ()


def test_nothing_changes_before_the_start_or_upstream(site, day):
    window = site.window(day())
    found = site.explainer.what_if(window, do={"reactor pressure": 2705}, start=20)
    changed = (found.counterfactual != window.values)[0]
    assert changed[7, 20:].all() and changed.sum() == 40


def test_the_model_is_asked_again(site, day):
    window, calm = site.window(day(Fault("coolant inlet", "step", 263, 5))), site.window(day())
    found = site.explainer.what_if(window, do={"coolant inlet": calm.values[0, 2]})
    assert (found.verdict.label, found.new_verdict.label) == ("alarm", "normal")
    held = site.explainer.what_if(window, do={"coolant inlet": 18})
    assert held.too_still and "looks frozen" in held.sentence


def test_a_setting_that_the_history_does_not_show_is_flagged(site, day):
    seen, unseen = (site.explainer.what_if(site.window(day()), {"feed flow": v}) for v in (42, 60))
    assert seen.supported and not unseen.supported
    assert "stayed between" in unseen.doubts[0] and "does not support" in unseen.sentence
    assert json.loads(unseen.to_json())["supported"] is False
    assert "stayed between" in unseen.to_html()


def test_a_switch_can_be_thrown_but_not_halfway(make_site):
    plant = random_plant(8, switches=1, random_state=3)
    site = make_site(table := plant.run(5000))
    off, on = (plant.run(60, random_state=5, do={"pump 1": state}) for state in (0, 1))
    found = site.explainer.what_if(site.window(off), {"pump 1": 1})
    error = (found.counterfactual[:, -1] - on[plant.channels].iloc[-1]) / table[
        plant.channels
    ].std()
    assert found.supported and error.abs().max() < 0.1
    assert not site.explainer.what_if(site.window(off), {"pump 1": 0.5}).supported


@pytest.mark.parametrize(
    ("do", "message"),
    [
        ({}, "Say what to set"),
        ({"feed flw": 1}, "Did you mean 'feed flow'"),
        ({"feed flow": [1, 2]}, "each of the 60 steps"),
        ({"feed flow": np.nan}, "one finite number"),
    ],
)
def test_settings_that_cannot_be_read(site, day, do, message):
    with pytest.raises(ifonly.IfonlyError, match=message):
        site.explainer.what_if(site.window(day()), do)


def test_a_controllers_law_is_not_taken_for_the_valves_effect(public_data, make_site):
    """These loops act many times between readings, so the valve mirrors the flow exactly."""
    site = make_site(ifonly.read_table(public_data / "tep" / "normal_2.csv.gz"))
    found = site.explainer.what_if(site.normal.pick(), {"E feed valve": 54})
    assert not found.supported and "or the reverse" in " ".join(found.doubts)
    for valve, setting in {"reactor coolant valve": 41.5, "A and C feed valve": 62}.items():
        found = site.explainer.what_if(site.normal.pick(), {valve: setting})
        assert "or the reverse" in " ".join(found.doubts)
