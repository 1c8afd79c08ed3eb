import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import ifonly
from ifonly.counterfactuals.result.clearance import Clearance
from ifonly.text import exact, number, percent

SENSORS = [f"s{i}" for i in range(12)]
GAINS = np.r_[3, -2, np.ones(10)]
SAMPLE = Path(__file__).parents[1] / "samples/explanation-2.json"


def lives(seed=0, regimes=False):
    """Engines whose sensors drift by their gains in 100 cycles, with a noise of 0.1."""
    rng, cycle = np.random.default_rng(seed), np.tile(np.arange(1, 201), 6)
    values = 100 + np.outer(cycle / 100, GAINS) + rng.normal(0, 0.1, (len(cycle), len(GAINS)))
    table = pd.DataFrame(values, columns=SENSORS)
    if regimes:
        table["load"] = rng.integers(2, size=len(cycle)) * 1.0
        table[SENSORS] += 50 * table[["load"]].to_numpy()
    return table.assign(engine=np.arange(1, 7).repeat(200), cycle=cycle)


def cut(table):
    return ifonly.Windows.from_table(table, unit="engine", length=20, physical_units={"s0": "bar"})


def worn(values):
    return expit(8 * (values[:, 0].mean(1) - values[:, 1].mean(1) - 7))


def rewound(window, cycles):
    values = window.values[0].copy()
    values[: len(GAINS)] -= GAINS[:, None] * cycles / 100
    return values


@pytest.fixture(scope="module")
def windows():
    return cut(lives())


@pytest.fixture(scope="module")
def explainer(windows):
    return ifonly.Explainer(worn, windows, classes=["healthy", "worn"])


@pytest.fixture(scope="module")
def result(explainer, windows):
    """An explanation whose answer is the engine 90 cycles earlier."""
    window = windows.pick(3)
    best = explainer.assess(window, rewound(window, 90))
    return ifonly.Explanation(
        best.case, "graft", 1, 1, "found", best=best, clearance=Clearance(True)
    )


def test_a_shared_movement_is_named_once_and_anchored_in_the_units_past(result):
    assert result.sentence == (
        "Had the engine run as it did around cycle 100 (s0 2.7 bar lower, s1 1.8 higher, "
        "10 more moving with them), the model would have said healthy (1.00)."
    )


def test_the_past_may_be_in_the_explained_file_or_in_the_reference(explainer, windows):
    elsewhere, last = cut(lives(seed=1)), windows.locate(3)
    for window in (elsewhere.pick(3), windows[last]):
        assert "around cycle 10" in explainer.assess(window, rewound(window, 90)).sentence


def test_another_engine_with_the_same_id_is_not_its_past(explainer):
    table = lives(seed=1)
    window = cut(table[table["cycle"] > 180]).pick(3)
    sentence = explainer.assess(window, rewound(window, 90)).sentence
    assert "as it did" not in sentence and "with 10 more channels moving with them" in sentence


def test_a_state_that_the_unit_was_never_in_has_no_anchor(explainer, windows):
    window = windows.pick(3)
    crossed = window.values[0] + (GAINS * (-1) ** np.arange(12))[:, None]
    sentence = explainer.assess(window, crossed).sentence
    assert "as it did" not in sentence and "moving with them" in sentence


def test_channels_that_are_edited_for_different_spans_each_get_their_own(explainer, windows):
    window = windows.pick(3)
    edited = window.values[0].copy()
    edited[0] += 2
    edited[1, 11:] -= 2
    sentence = explainer.assess(window, edited).sentence
    assert "lower in cycles 192–200 and s0 2.0 bar higher in cycles 181–200" in sentence


def test_the_past_is_compared_within_regimes():
    windows = cut(lives(regimes=True))
    explainer, window = ifonly.Explainer(worn, windows, settings=["load"]), windows.pick(3)
    best = explainer.assess(window, rewound(window, 90), 0)
    assert "around cycle 10" in best.sentence
    page = ifonly.Explanation(best.case, "graft", 1, 1, "found", best=best).to_html()
    assert "recorded, corrected" in page and "below are raw" in page


def test_a_stored_explanation_keeps_its_story_and_its_clearance():
    stored = ifonly.Explanation.from_json(SAMPLE)
    assert stored.sentence == json.loads(SAMPLE.read_text())["sentence"]
    assert "as it did around cycle" in stored.sentence
    assert stored.aim == "clear" and stored.clearance.clears


def test_the_terminal_shows_a_few_rows_and_the_page_one_figure(result):
    assert len(str(result).splitlines()) <= 16 and "7 more edits" in str(result)
    shown, _, folded = result.to_html().partition("<details")
    assert shown.count("<figure") == 1 and "<table" not in shown and "around cycle" in shown
    assert all(f">{name}<" in folded for name in SENSORS)


def test_numbers_stop_at_the_noise_and_agree_with_each_other(explainer, windows):
    window = windows.pick(3)
    edited = window.values[0].copy()
    edited[0] -= 0.4321
    (edit,) = explainer.assess(window, edited).edits
    before, after = (float(shown.removesuffix(" bar")) for shown in edit.shown)
    assert re.fullmatch(r"105\.\d bar", edit.shown[0]) and before - after == pytest.approx(0.4)


def test_a_shift_that_fades_in_and_a_step_are_no_trends(explainer, windows):
    flat, ramp = windows.pick(3).values[0].copy(), np.linspace(0, 1, 20)
    flat[0] = 105 + np.random.default_rng(0).normal(0, 0.1, 20)
    only = np.eye(12)[:, :1]
    faded = explainer.assess(flat, flat - only * 2 * ramp)
    step = explainer.assess(flat + only * (2 * (ramp > 0.5) + 0.05), flat)
    drift = explainer.assess(flat + only * 2 * ramp, flat)
    assert [member.edits[0].kind for member in (faded, step, drift)] == ["level", "level", "trend"]


@pytest.mark.parametrize(
    ("clearance", "words"),
    [
        (Clearance(True), "clears the alarm"),
        (Clearance(False, "constraints"), "only turns the verdict: no edit within the constraints"),
        (Clearance(False, "search"), "only turns the verdict: the search found no edit"),
        (Clearance(True, all_or_nothing=True), "only yes or no"),
        (Clearance(True, within_noise=True), "smaller than the sensors' noise"),
        (Clearance(True, substitutes={"s0": ("a", "b")}), "a or b in place of s0"),
    ],
)
def test_what_an_answer_is_worth_is_printed(result, clearance, words):
    assert words in str(replace(result, clearance=clearance))
    assert (words in str(result)) == (clearance == result.clearance)


def test_the_smallest_edit_is_shown_as_the_models_margin(result, explainer, windows):
    window = windows.pick(3)
    both = replace(result, smallest=explainer.assess(window, rewound(window, 54)))
    assert re.search(r"The model's margin +60%", str(both))
    assert both.smallest.sentence in both.to_html().partition("<details")[2]


def test_a_detector_is_told_by_its_score_and_threshold(windows):
    detector = ifonly.Detector(lambda values: values[:, 0].mean(1) - 100, 4.0)
    explainer = ifonly.Explainer(detector, windows)
    result = explainer.explain(windows.pick(3), budget=300)
    assert "says alarm (score 5.7, threshold 4.0)" in result.lead
    assert "says normal (score 0.3, threshold 4.0) for engine 3" in (
        explainer.explain(windows.pick(3, at=20)).sentence
    )


def test_numbers_read_as_people_write_them():
    assert [number(260360.2), number(1419.63, 4.2), exact(1.5e6)] == [
        "260,360",
        "1419.6",
        "1,500,000",
    ]
    shares = [percent(share) for share in (0, 0.0001, 0.017, 0.38, 0.998, 1)]
    assert shares == ["0%", "under 0.1%", "1.7%", "38%", "over 99%", "100%"]
