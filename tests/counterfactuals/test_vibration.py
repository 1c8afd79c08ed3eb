import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat
from scipy.signal import butter, sosfilt
from scipy.special import expit

import ifonly
from ifonly.data.simulated_machines import bearing_records

ORDERS = {"BPFO": 3.05, "BPFI": 4.95}
TIME = np.arange(1024) / 8000


def rough(values):
    return expit(40 * (np.diff(values[:, 0]).std(1) - 0.12))


@pytest.fixture(scope="module")
def windows():
    return ifonly.Windows.from_table(bearing_records(45), label="condition")


@pytest.fixture(scope="module")
def explainer(windows):
    return ifonly.Explainer(rough, windows, classes=["ok", "rough"], rpm=1480, orders=ORDERS)


@pytest.fixture(scope="module")
def result(explainer, windows):
    return explainer.explain(windows[2], budget=400)


def test_the_answer_names_the_impacts_and_their_order(result):
    (edit,) = result.edits
    assert (edit.kind, edit.order) == ("impacts", "BPFI")
    assert edit.frequency == pytest.approx(4.95 * 1480 / 60, rel=0.01)
    assert result.sentence.startswith("Had the impacts at 122 Hz (BPFI) been ")
    assert ifonly.Explanation.from_json(result.to_json()).sentence == result.sentence


def test_the_page_shows_both_spectra_before_and_after(result):
    page = result.to_html().partition("<details")[0]
    assert "Spectrum of acceleration (g)" in page and "Envelope spectrum of" in page
    recorded, edited = result.plot_spectra().axes[1].lines[:2]
    top = recorded.get_ydata().argmax()
    assert recorded.get_xdata()[top] == pytest.approx(122, abs=2)
    assert edited.get_ydata()[top] < recorded.get_ydata()[top] / 2


def test_impacts_that_go_or_come_whole_are_told_so(explainer, windows):
    healthy, outer = windows.values[:2]
    removed, added = explainer.assess(outer, healthy), explainer.assess(healthy, outer)
    assert (
        "the impacts at 75." in removed.sentence and "(BPFO) been absent from" in removed.sentence
    )
    assert added.sentence.startswith("Had impacts at 75.") and "been present in" in added.sentence


def test_an_edit_that_leaves_the_impacts_alone_does_not_name_them(explainer, windows):
    outer = windows.values[1]
    one_less = np.where((TIME > 0.05) & (TIME < 0.065), 0, outer)
    for edited in (one_less, outer + 0.3):
        assert all(edit.frequency is None for edit in explainer.assess(outer, edited).edits)


def test_a_single_burst_stays_a_burst(explainer, windows):
    healthy = windows.values[0]
    burst = 2 * np.sin(2 * np.pi * 2600 * TIME) * np.exp(-(((TIME - 0.06) / 0.001) ** 2))
    for edited in (healthy, windows.values[3]):
        assert "Hz" not in explainer.assess(healthy + burst, edited).sentence


@pytest.mark.parametrize(
    ("hertz", "name"),
    [(148, "6× shaft speed"), (150.5, "2× BPFO"), (49.3, "2× shaft speed"), (200, "8.1")],
)
def test_a_line_is_named_with_its_harmonics(windows, hertz, name):
    orders = {"BPFO": 3.05} if "BPFO" in name else None
    explainer = ifonly.Explainer(rough, windows[:6], rpm=1480, orders=orders)
    healthy, angle = windows.values[0], 2 * np.pi * hertz * TIME
    member = explainer.assess(healthy + np.sin(angle) + 0.5 * np.sin(2 * angle), healthy, 0)
    (edit,) = member.edits
    assert (edit.kind, edit.frequency) == ("line", pytest.approx(hertz, rel=0.01))
    assert edit.before == pytest.approx((1.25 / 2) ** 0.5, rel=0.05)
    assert edit.order.startswith(name) and "and 1 harmonic been absent" in member.sentence


def test_a_band_of_noise_is_named_by_its_edges(explainer, windows):
    passband = butter(6, [1500, 1900], "band", fs=8000, output="sos")
    hiss = sosfilt(passband, np.random.default_rng(0).normal(0, 0.6, len(TIME)))
    member = explainer.assess(windows.values[0] + hiss, windows.values[3])
    low, high = map(float, re.search(r"the band at (\d+)–(\d+) Hz", member.sentence).groups())
    assert (low, high) == pytest.approx((1500, 1900), abs=130)


@pytest.mark.parametrize("fault", ["impacts", "line"])
def test_the_search_takes_out_the_fault_and_leaves_the_shafts_own_tone(explainer, windows, fault):
    alarm = windows.values[1]
    if fault == "line":
        alarm = windows.values[0] + 0.4 * np.sin(2 * np.pi * 1234 * TIME)
    result = explainer.explain(alarm, budget=400)
    assert result.edits[0].kind == fault
    shaft = np.exp(2j * np.pi * 1480 / 60 * TIME) / 512
    assert abs((result.counterfactual - alarm)[0] @ shaft) < abs(alarm[0] @ shaft) / 4


@pytest.mark.parametrize("stamped", [False, True])
def test_rounded_times_and_clock_times_give_the_same_frequency(stamped):
    table = bearing_records(6)
    table["time"] = table["time"].round(5)
    if stamped:
        table["time"] = pd.Timestamp("2024-03-01") + pd.to_timedelta(table["time"], "s")
        table.attrs = {}
    windows = ifonly.Windows.from_table(table, unit="record", length=1024, label="condition")
    member = ifonly.Explainer(rough, windows).assess(windows[2], windows[0], 0)
    assert member.edits[0].frequency == pytest.approx(4.95 * 1480 / 60, rel=0.01)


def test_the_speed_comes_from_a_column_that_the_model_does_not_take():
    table = bearing_records(9, rpm=1800)
    table["rpm"] = 1800.0 + table["record"]
    windows = ifonly.Windows.from_table(table, length=1024, channels=["acceleration"])
    np.testing.assert_allclose(windows.rpm, 1801 + np.arange(9))
    explainer = ifonly.Explainer(rough, windows, orders="BPFO=3.05, BPFI=4.95")
    assert explainer.assess(windows[2], windows[0], 0).edits[0].order == "BPFI"
    with pytest.raises(ifonly.IfonlyError, match="Give --rpm"):
        explainer.assess(windows.values[2], windows.values[0], 0)


def test_a_folder_of_matlab_files_gives_each_its_own_speed(tmp_path, run, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rig").mkdir()
    for record, name, rpm in ((1, "normal", 1480), (2, "worn", 2100)):
        table = bearing_records(2, 12_000, rpm)
        signal = table.loc[table["record"] == record, "acceleration"].to_numpy()
        savemat(f"rig/{name}.mat", {"X097_DE": signal, "X097RPM": rpm, "fs": 8000})
    run("train", "rig", "--label", "file", "--out", "m.ifonly")
    options = "--id", "worn", "--orders", "BPFO=3.05", "--budget", 400, "--json"
    told = json.loads(run("explain", "rig", "--model", "m.ifonly", *options).out)
    assert "impacts at 107 Hz (BPFO)" in told["sentence"] and told["case"]["shaft"]["rpm"] == 2100


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"orders": "BPFI"}, "BPFI=5.415"),
        ({"orders": "a=1,a=2"}, "each name once"),
        ({"orders": {"a": -1}}, "multiple of the shaft"),
        ({"rpm": 0}, "above 0"),
        ({"rpm": "sped"}, "channel for rpm"),
    ],
)
def test_unusable_orders_and_speeds_are_refused(windows, options, message):
    with pytest.raises(ifonly.IfonlyError, match=message):
        ifonly.Explainer(rough, windows, **options)


def test_orders_need_a_sample_rate(windows):
    with pytest.raises(ifonly.IfonlyError, match="no sample rate"):
        ifonly.Explainer(rough, windows.values, layout="channels_first", rpm=1480, orders=ORDERS)


def test_real_bearings_have_their_rates_named_in_every_window(public_data):
    windows = ifonly.read_windows(public_data / "bearings", sample_rate="12000,Normal_0=48000")
    files = pd.Series(windows.unit_ids)
    normal = windows[windows.unit_ids == "Normal_0"]
    explainer = ifonly.Explainer(rough, windows[::40], orders="BPFI=5.415,BPFO=3.585")
    for file, hertz, order in (("IR007_0", 162, "BPFI"), ("OR007@6_0", 107, "BPFO")):
        for place in files.index[files == file][::190]:
            edits = explainer.assess(windows[place], normal[place % 400], 0).edits
            (named,) = {(edit.frequency, edit.order) for edit in edits if edit.frequency}
            assert named == (pytest.approx(hertz, rel=0.03), order)
