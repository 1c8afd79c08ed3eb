import json
from pathlib import Path

import numpy as np
import pytest

import ifonly
from ifonly.data.simulated_plant import Fault

STEP = Fault("coolant inlet", "step", 263, 5)


def test_the_page_has_its_four_charts_and_keeps_names_as_text(site, make_site, day):
    names = {"coolant inlet": "<b>$in_{"}
    found = make_site(site.table.rename(columns=names)).explain(day(STEP).rename(columns=names))
    page = found.to_html()
    assert page.count("<figure") == 4 and "evidence, not proof" in page
    assert "&lt;b&gt;$in_{ stepped up" in page and "<b>$" not in page


def test_json_reads_back_whole(site, day):
    found = site.explain(day(STEP))
    again = ifonly.Diagnosis.from_json(found.to_json())
    assert (str(again), again.causes, again.links) == (str(found), found.causes, found.links)
    assert np.array_equal(again.counterfactual, found.counterfactual)


def test_the_stored_sample_opens():
    found = ifonly.Diagnosis.from_json(Path(__file__).parents[1] / "samples" / "diagnosis-1.json")
    assert found.causes[0].summary == "feed flow stepped up" and found.cleared
    assert found.counterfactual.shape == (3, 20)


@pytest.fixture
def diagnose(run, files):
    return lambda *more: run(
        "diagnose", files.today, "--model", files.model, "--reference", files.normal, *more
    )


def test_the_command_names_the_cause(diagnose):
    done = diagnose("--json")
    cause = json.loads(done.out)["causes"][0]
    assert done.status == 0 and (cause["channel"], cause["start"]) == ("coolant inlet", 23)
    assert json.loads(diagnose("--at", "2025-03-03T03:00", "--json").out)["status"] == "normal"


def test_the_command_asks_what_if_and_draws_the_links(diagnose, tmp_path):
    assert "history does not support" in diagnose("--do", "coolant valve=90").out
    assert "16 links among 12" in diagnose("--links", "--out", tmp_path / "links.html").out
    assert "<svg" in (tmp_path / "links.html").read_text("utf-8")


@pytest.mark.parametrize("more", [("--do", "40"), ("--links", "--do", "purity=1")])
def test_the_command_refuses_options_that_make_no_sense(diagnose, more):
    done = diagnose(*more)
    assert done.status == 2 and "--do" in done.err
