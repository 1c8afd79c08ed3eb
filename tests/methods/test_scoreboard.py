import json

import numpy as np
import pytest
from methods.worlds import ALARMS, BUMP, REFERENCE, UNSEEN, alarm, explainer, heat, prepared

import ifonly
from ifonly.data.simulated_machines import pump_fleet

HUMP = np.hanning(10)[1:-1]


def flatten(x, target):
    """Takes the planted bump off again."""
    level = (x[0, 19] + x[0, 28]) / 2
    x[0, BUMP] -= HUMP * (heat(x[None]) - level) / HUMP.mean()
    return x


def quitter(x, target, predict):
    predict(np.stack([x] * 10))
    return flatten(x, target) if heat(x[None]) < np.median(heat(ALARMS)) else None


def crater(x, target):
    x[0, 24] -= 30
    return x


def wanderer(x, target, seed):
    x[1 + seed % 2] *= 0.5
    return flatten(x, target)


def crasher(x, target):
    raise RuntimeError("<b>boom</b>")


@pytest.fixture(scope="module")
def board():
    methods = ["graft", flatten, quitter, crater, wanderer, crasher, lambda x, target: x]
    return ifonly.compare(prepared("graft"), UNSEEN, 0, methods=methods, budget=150)


def test_the_cases_are_the_windows_off_target(board):
    assert sorted(c.original.tobytes() for c in board.cases) == sorted(x.tobytes() for x in ALARMS)
    assert "Only 6 of the windows" in str(board)


def test_scores_are_those_of_the_edits(board):
    own = board.table.loc["flatten"]
    assert own[["valid", "plausible", "segments", "seed_stability"]].tolist() == [1, 1, 1, 1]
    assert own["changed"] == pytest.approx(8 / 120)
    assert 0.99 < own["noise_stability"] < 1 and np.isnan(own["rows"])
    assert board.table.loc["wanderer", "seed_stability"] < 0.9
    assert board.table.loc["graft", "rows"] <= 150


def test_valid_is_told_from_plausible(board):
    assert board.table.loc["crater", ["valid", "plausible"]].tolist() == [1, 0]
    assert board.table.loc["<lambda>", "valid"] == 0
    assert "crater failed 6 of 6: Its edit is implausible" in str(board)


def test_the_witness_tells_a_removed_fault_from_a_turned_verdict(board):
    assert board.table.loc[["flatten", "quitter", "crater"], "witness"].tolist() == [1, 0.5, 0]
    edge = ifonly.compare(
        prepared("graft"), UNSEEN, 0, methods=["graft"], aim="smallest", repeats=0, budget=600
    )
    assert edge.table.loc["graft", "plausible"] == 1 > edge.table.loc["graft", "witness"]


def test_the_witness_has_no_opinion_without_windows_off_target():
    healthy = explainer(reference=REFERENCE[::2], output="probabilities")
    assert "witness" not in ifonly.compare(healthy, UNSEEN, 0, methods=[flatten]).table


def test_giving_up_counts_against_every_score(board):
    whole, half = board.table.loc["flatten"], board.table.loc["quitter"]
    assert half["plausible"] == half["seed_stability"] == 0.5
    assert half["changed"] == pytest.approx((1 + 8 / 120) / 2)
    assert all(half[name] > whole[name] for name in ("distance", "segments", "strangeness"))
    assert half["rows"] == 20
    assert board.table.loc["crasher", "seconds"] == np.inf
    assert "quitter" not in board.sentence


def test_intervals_hold_their_values(board):
    scores = board.scores
    assert (
        (scores["low"] <= scores["value"] + 1e-9) & (scores["value"] <= scores["high"] + 1e-9)
    ).all()
    assert scores.loc[("flatten", "valid"), "low"] == pytest.approx(6 / (6 + 1.96**2), abs=1e-3)
    assert scores.loc[("quitter", "changed"), "high"] > 0.8


def test_the_page_and_the_json(board, tmp_path):
    page = board.to_html(tmp_path / "board.html")
    assert page.count("<figure") == 2 and "&lt;b&gt;boom" in page and "<b>boom" not in page
    record = json.loads(board.to_json(), parse_constant=pytest.fail)
    assert record["version"] == 1 and len(record["by_case"]) == 7 * 6


@pytest.mark.parametrize(
    ("method", "limits", "keywords", "failure"),
    [
        (flatten, {"frozen": ["heat"]}, {}, "breaks the constraints"),
        (quitter, {}, {"budget": 9}, "more than the budget"),
        (flatten, {}, {"confidence": 0.99999}, "does not reach the goal"),
        (lambda x, target: x.T, {}, {}, "shape"),
        (lambda x, target: x * np.nan, {}, {}, "NaN"),
    ],
)
def test_an_outside_method_is_held_to_the_same_rules(method, limits, keywords, failure):
    limited = prepared("graft").replace(constraints=ifonly.Constraints(**limits))
    board = ifonly.compare(limited, ALARMS, 0, methods={"mine": method}, repeats=0, **keywords)
    assert board.table.loc["mine", "valid"] == 0 and "seed_stability" not in board.table
    assert board.by_case["failure"].str.contains(failure).any()


def test_an_outside_method_works_in_the_users_layout_and_is_forgiven_rounding():
    def mine(x, target, predict):
        assert predict(x[None]).argmax() != target
        return flatten(x.T, target).T * (1 + 1e-6)

    model, reference = lambda batch: alarm(batch.swapaxes(1, 2)), REFERENCE.swapaxes(1, 2)
    turned = ifonly.Explainer(model, reference, layout="channels_last")
    table = ifonly.compare(turned, ALARMS.swapaxes(1, 2), methods=[mine], repeats=0).table
    assert table.loc["mine", "changed"] == pytest.approx(8 / 120)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"methods": ["graft", "graft"]}, "Two methods"),
        ({"methods": "graft"}, "a list or dict"),
        ({"methods": [lambda x: x]}, r"takes \(x, target\)"),
        ({"windows": UNSEEN[::2]}, "0 of the 6 windows"),
        ({"noise": 0}, "noise is 0"),
        ({"cases": 1}, "cases is 1"),
        ({"methods": [flatten], "confidence": 2}, "confidence is 2"),
    ],
)
def test_refusals(keywords, message):
    with pytest.raises(ifonly.IfonlyError, match=message):
        ifonly.compare(explainer(), **{"windows": UNSEEN, "target": 0} | keywords)


def test_the_command_compares_on_a_band_with_a_function_from_a_file(run, tmp_path):
    data, model, mine = (tmp_path / name for name in ("pumps.csv", "life.ifonly", "mine.py"))
    pump_fleet(8).to_csv(data, index=False)
    mine.write_text("def idle(x, target):\n    return None\n")
    common = data, "--unit", "pump", "--time", "day", "--stride", 4
    assert run("train", *common, "--remaining-life", "--length", 12, "--out", model).status == 0
    done = run(
        *("compare", *common, "--model", model, "--target", ">=60", "--json", "--cases", 3),
        *("--methods", f"native_guide,{mine}:idle", "--repeats", 0, "--budget", 150),
    )
    record = json.loads(done.out)
    assert record["sentence"].startswith("native_guide found a believable edit in all 3 cases")
    assert len({case["name"].split(",")[0] for case in record["cases"]}) == 3
