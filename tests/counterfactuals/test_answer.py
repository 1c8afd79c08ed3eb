import json
import re
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.special import expit
from toys import bump_model, bumpy, levels, noise

import ifonly

SAMPLE = Path(__file__).parents[1] / "samples/explanation-1.json"
TIME = np.arange(200) / 1000
TONE = np.sin(2 * np.pi * 20 * TIME)
STRETCH = (TIME >= 0.05) & (TIME < 0.15)


@pytest.fixture(scope="module")
def describe():
    def windows(values):
        return ifonly.Windows.from_array(
            values,
            layout="channels_first",
            channels=["radial"],
            physical_units=["g"],
            sample_rate=1000,
        )

    explainer = ifonly.Explainer(lambda v: expit(v.max((1, 2)) - 0.8), windows(noise(40, 1, 200)))
    return lambda x, edited: explainer.assess(x[None], edited[None], target=0)


@pytest.mark.parametrize(
    ("fault", "kind", "clause"),
    [
        (
            2.0 * STRETCH,
            "level",
            "been at a lower level between 0.050 and 0.149 s (mean 0.0 g instead of 2.0 g)",
        ),
        (
            60 * (TIME - 0.1) * STRETCH,
            "trend",
            "shown a flatter trend between 0.050 and 0.149 s (-10 g per s instead of 50 g per s)",
        ),
        (
            2 * TONE * STRETCH,
            "amplitude",
            "shown a smaller amplitude between 0.050 and 0.149 s, staying within ±1.0 g",
        ),
        (
            4.0 * (TIME == 0.1),
            "spike",
            "at 0.100 s stayed below 0.0 g (its spike peaked at 4.0 g)",
        ),
        (
            0.6 * np.sin(2 * np.pi * 200 * TIME + 1) * STRETCH,
            "frequency band",
            "carried less in the frequency band 195–205 Hz between 0.050 and 0.149 s "
            "(0.00 g RMS instead of 0.42 g)",
        ),
    ],
    ids=["level", "trend", "amplitude", "spike", "band"],
)
def test_the_sentence_names_the_kind_of_change_with_its_numbers(describe, fault, kind, clause):
    member = describe(TONE + fault, TONE)
    assert [edit.kind for edit in member.edits] == [kind]
    assert member.sentence.startswith(f"Had radial {clause}")


def test_an_edits_numbers_come_from_the_returned_signal(result, alarm):
    (edit,) = result.edits
    steps = np.flatnonzero(result.counterfactual[0] != alarm[0])
    assert (edit.start, edit.stop) == (steps[0], steps[-1] + 1)
    measure = {"mean": np.mean, "peak": np.max}[edit.measure]
    assert edit.before == pytest.approx(measure(alarm[0, edit.start : edit.stop]))
    assert edit.after == pytest.approx(measure(result.counterfactual[0, edit.start : edit.stop]))
    assert result.sentence.endswith(f"ok ({bump_model(result.counterfactual[None])[0, 0]:.2f}).")
    assert result.scores.changed == len(steps) / 100
    assert result.best.table().loc[0, "channel"] == "signal"


def test_the_sentence_leads_with_the_channels_that_matter():
    values = levels(200, channels=8)
    explainer = ifonly.Explainer(lambda v: v[:, 0, 0] > 0, values, layout="channels_first")
    sizes = np.array([0.1, 0.1, 0.1, 3, 0.1, 2, 0.1, 0.1])[:, None]
    sentence = explainer.assess(values[0], values[0] + sizes * (-1) ** np.arange(24)).sentence
    assert re.findall(r"channel_\d", sentence) == ["channel_3", "channel_5"]
    assert "with 6 lesser edits in 6 channels" in sentence


@pytest.fixture(scope="module")
def dated():
    """An explanation of a table with clock times, and names that a page must not obey."""
    values = bumpy()
    table = pd.DataFrame(
        {
            "pump": np.repeat([f"<i>{i}</i>" for i in range(80)], 100),
            "time": np.tile(pd.date_range("2024-03-01", periods=100, freq="10min"), 80),
            "<script>$x^$": values.ravel(),
        }
    )
    units = {"<script>$x^$": "{m}"}
    windows = ifonly.Windows.from_table(table, unit="pump", length=100, physical_units=units)
    explainer = ifonly.Explainer(bump_model, windows, classes=["<b>ok</b>", "worn"])
    return explainer.explain(windows.pick("<i>1</i>"), budget=600)


def test_times_and_units_are_the_users_own(dated):
    assert re.search(r"from 1[12]:\d0 to 1[23]:\d0", dated.sentence)
    assert "{m}" in dated.sentence and dated.case.name.startswith("pump <i>1</i>, up to 2024")


def test_the_page_is_offline_and_keeps_names_as_text(dated, tmp_path):
    before = dict(matplotlib.rcParams)
    page = dated.to_html(tmp_path / "alarm.html")
    assert (tmp_path / "alarm.html").read_text("utf-8") == page
    assert not re.search(r"<script|<i>|<b>ok|(src|href)=\"http", page)
    for part in (
        "&lt;script&gt;$x^$",
        "borrowed most from",
        "Other edits",
        "believable",
    ):
        assert part in page
    assert dict(matplotlib.rcParams) == before


def test_the_plot_draws_both_signals_on_the_users_axes(result, alarm):
    ax = Figure().subplots()
    assert result.plot(ax) is ax.get_figure()
    recorded, edited = (line.get_ydata() for line in ax.lines)
    np.testing.assert_array_equal(recorded, alarm[0])
    np.testing.assert_array_equal(
        np.where(np.isnan(edited), recorded, edited), result.counterfactual[0]
    )


def test_json_loads_back_whole(dated, explainer, alarm, tmp_path):
    already = explainer.explain(noise(1)[0].astype(np.float32), target="ok")
    band = explainer.explain(alarm, target=ifonly.Band(low=[0.6, None]), budget=300)
    for result in (dated, already, band):
        result.to_json(tmp_path / "result.json")
        loaded = ifonly.Explanation.from_json(tmp_path / "result.json")
        assert (loaded.to_json(), str(loaded)) == (result.to_json(), str(result))
        assert (loaded.edits, loaded.case.target) == (result.edits, result.case.target)
        assert loaded.case.original.dtype == result.case.original.dtype
        np.testing.assert_array_equal(loaded.counterfactual, result.counterfactual)
    assert "no edit is needed" in already.to_html()


def test_the_first_stored_version_still_opens():
    result = ifonly.Explanation.from_json(SAMPLE)
    assert result.case.channels == ("x", "y") and result.counterfactual.shape == (2, 12)
    assert result.edits[0].channel == "x" and result.scores.confidence > 0.5
    assert result.counterfactual[0].mean() < 0 < result.case.original[0].mean()
    stored, again = json.loads(SAMPLE.read_text("utf-8")), json.loads(result.to_json())
    assert (stored.pop("version"), again["version"]) == (1, 2)
    for part in ("case", "scores"):
        assert stored.pop(part).items() <= again[part].items()
    for old, new in zip(stored.pop("counterfactuals"), again["counterfactuals"], strict=True):
        assert old["stretches"] == new["stretches"]
        assert old["scores"].items() <= new["scores"].items()
    assert stored.pop("edits")[0].items() <= again["edits"][0].items()
    assert {key: again[key] for key in stored} == stored
    assert str(result.provenance) == "Made by ifonly."


def test_a_result_names_its_sources(explainer, alarm):
    limited = explainer.replace(constraints=ifonly.Constraints(max_step={0: 9}), random_state=4)
    result = limited.explain(alarm, budget=300)
    loaded = ifonly.Explanation.from_json(result.to_json()).provenance
    assert (loaded.data, loaded.model) == ("an array", "bump_model")
    wanted = {"method": "graft", "target": "ok", "budget": 300, "seed": 4}
    assert wanted.items() <= loaded.options.items()
    assert loaded.options["constraints"] == {"max_step": {"0": 9}}
    assert "Model: bump_model." in result.to_html()


def test_a_band_may_be_given_as_text(explainer):
    assert explainer.destination("0.6,-inf..1").goal == ifonly.Band([0.6, None], 1)
    odd = ifonly.Explainer(bump_model, bumpy(), layout="channels_first", classes=["<5", ">=5"])
    assert odd.destination(">=5").goal.target == ">=5"


def test_a_model_of_numbers_needs_a_target(alarm):
    explainer = ifonly.Explainer(lambda v: v.mean(1), noise(40)[:, 0], output="values")
    with pytest.raises(ifonly.IfonlyError, match="Give a target: a band"):
        explainer.explain(alarm[0])


def test_other_json_is_refused(result):
    newer = json.dumps(json.loads(result.to_json()) | {"version": 3})
    for text, message in [
        (newer, "newer ifonly"),
        ("{}", "not a whole"),
        (newer[:99], "not a whole"),
    ]:
        with pytest.raises(ifonly.IfonlyError, match=message):
            ifonly.Explanation.from_json(text)
