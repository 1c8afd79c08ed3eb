import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import ifonly
from ifonly.data.simulated_plant import random_plant


def pairs(explainer):
    return {(link.driver, link.driven): link for link in explainer.plant.links}


def test_the_reactors_links_delays_and_loops_are_learnt(plant, site):
    true = {(link.source, link.target): link.delay for link in plant.links}
    true |= {(loop.sensor, loop.valve): 1 for loop in plant.loops}
    learnt = pairs(site.explainer)
    assert {pair: link.delay for pair, link in learnt.items()} == true
    # 0.7 scales of 9 kPa for each 0.8 m³/h.
    assert learnt["feed flow", "reactor pressure"].gain == pytest.approx(7.9, rel=0.1)


def test_unrelated_channels_get_no_links_however_slowly_they_move(make_site):
    noise = np.random.default_rng(0).normal(size=(3000, 8))
    table = pd.DataFrame(lfilter([1], [1, -0.995], noise, axis=0)).add_prefix("x")
    links = make_site(table).explainer.plant
    assert links.links == () and "Linked to nothing" in links.to_html()


def test_a_wide_plant_is_learnt_from_shortlists(make_site):
    wide = random_plant(80, random_state=5)
    learnt, true = set(pairs(make_site(wide.run(3000)).explainer)), {li[:2] for li in wide.links}
    assert len(learnt & true) > 0.85 * max(len(true), len(learnt))


def test_a_constraints_file_adds_and_forbids_links_and_marks_inputs(site, make_site, tmp_path):
    (path := tmp_path / "plant.toml").write_text(
        'links = [["purity", "feed temperature"]]\n'
        'no_links = [["reactor temperature", "purity"]]\n'
        'inputs = ["coolant outlet"]\n'
    )
    learnt = pairs(make_site(site.table, constraints=path).explainer)
    assert ("purity", "feed temperature") in learnt
    assert ("reactor temperature", "purity") not in learnt
    assert "coolant outlet" not in {driven for _, driven in learnt}


@pytest.mark.parametrize(
    ("stated", "message"),
    [
        ({"inputs": ["purety"]}, "Did you mean 'purity'"),
        ({"links": [("feed flow", "purity")], "inputs": ["purity"]}, "Take it out of links"),
    ],
)
def test_links_that_cannot_hold_are_refused(site, make_site, stated, message):
    with pytest.raises(ifonly.IfonlyError, match=message):
        make_site(site.table, constraints=ifonly.Constraints(**stated))


def test_alarms_in_the_reference_are_not_learnt(site, make_site):
    table = site.table.copy()
    table.loc[2000:2299, "purity"] += 5
    explainer = ifonly.CauseExplainer(site.detector, ifonly.Windows.from_table(table, length=60))
    assert 3400 < explainer.plant.rows < 3720
    assert set(pairs(explainer)) == set(pairs(site.explainer))


def test_a_reference_that_is_short_or_all_alarms_is_refused(site):
    with pytest.raises(ifonly.IfonlyError, match="100 at the very least"):
        ifonly.CauseExplainer(site.detector, site.normal[:20])
    with pytest.raises(ifonly.IfonlyError, match="all through the reference"):
        ifonly.CauseExplainer(ifonly.Detector(site.score, 0), site.normal)


def test_a_thin_history_is_owned_up_to(site):
    assert "only 559 rows" in str(ifonly.CauseExplainer(site.detector, site.normal[:500]).plant)
    assert "only" not in str(site.explainer.plant)


def test_analysers_that_controllers_copy_get_gains_of_a_physical_size(public_data, make_site):
    table = ifonly.read_table(public_data / "tep" / "normal_2.csv.gz")
    assert max(link.strength for link in make_site(table).explainer.plant.links) < 30
