import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors import safe_open
from safetensors.numpy import save_file
from scipy.signal import lfilter

import ifonly
from ifonly import IfonlyError, Model, Windows, load_model
from ifonly.cli.main import main

SAMPLES = Path(__file__).parents[1] / "samples"


def smooth(rng, steps, keep=0.8):
    """Noise of spread 1 that remembers its past."""
    return lfilter([np.sqrt(1 - keep**2)], [1, -keep], rng.normal(size=steps + 200))[200:]


def pump(steps=3000, seed=0):
    """The pressure follows the flow, and the heat follows both."""
    rng = np.random.default_rng(seed)
    flow = smooth(rng, steps)
    pressure = np.roll(flow, 1) + 0.2 * rng.normal(size=steps)
    heat = 0.5 * np.roll(flow + pressure, 2) + 0.3 * smooth(rng, steps, 0.5)
    readings = {"flow": 40 + flow, "pressure": 3 + pressure / 10, "heat": 60 + 2 * heat}
    table = pd.DataFrame(readings | {"hum": smooth(rng, steps, 0.3)})
    table.insert(0, "time", pd.date_range("2025-01-01", periods=steps, freq="h"))
    return table.iloc[3:].reset_index(drop=True)


def cut(table, **options):
    return Windows.from_table(table, length=30, **options)


def learnt(table, **options):
    return ifonly.train(cut(table), normal=True, **options)


def alarms(detector, table):
    """The share of the table's windows that raise one."""
    return np.mean(detector.predict(cut(table)) == "alarm")


@pytest.fixture(scope="module")
def detector():
    return learnt(pump())


FAULTS = {
    "a step within the usual range": lambda t: t.assign(pressure=t.pressure + 0.1),
    "noise": lambda t: t.assign(hum=t.hum * 3),
    "a swing": lambda t: t.assign(heat=t.heat + 2 * np.sin(np.arange(len(t)))),
    "a frozen sensor": lambda t: t.assign(hum=0.1),
    "a lost link": lambda t: t.assign(pressure=t.pressure.to_numpy()[::-1]),
    "a wild reading": lambda t: t.assign(flow=1e300),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_faults_raise_an_alarm(detector, fault):
    assert alarms(detector, FAULTS[fault](pump(400, 1))) > 0.9


@pytest.mark.parametrize("rate", [0.002, 0.02])
def test_the_false_alarms_asked_for_are_those_of_new_data(rate):
    detector = learnt(pump(30_000), false_alarms=rate)
    test, later = detector.card.false_alarms, alarms(detector, pump(40_000, 1))
    assert later == pytest.approx(rate, rel=0.5)
    assert test.confirmed and test.low < later * 1.1 and later < test.high
    assert "That confirms it" in str(detector)


def test_a_short_history_confirms_nothing():
    detector = learnt(pump(300))
    assert not detector.card.false_alarms.confirmed
    assert "too little history" in str(detector)
    assert alarms(detector, pump(3000, 1)) < detector.card.false_alarms.high


def test_faults_in_the_history_are_named_and_not_learnt():
    table = pump()
    for first in (400, 1500, 2500):
        table.loc[first : first + 80, "pressure"] += 0.1
    table.loc[900, "heat"] = 5000
    detector = learnt(table)
    aside = detector.card.set_aside
    assert [odd.channel for odd in aside] == ["pressure", "heat", "pressure", "pressure"]
    assert pd.Timestamp(aside[0].start) <= table.time[400] < table.time[480]
    assert table.time[480] <= pd.Timestamp(aside[0].end) < table.time[520]
    assert alarms(detector, FAULTS["a step within the usual range"](pump(400, 1))) > 0.9
    assert alarms(detector, pump(5000, 1)) < 0.015


def test_what_a_channel_often_does_is_normal():
    def spiky(seed):
        table = pump(6000, seed)
        return table.assign(hum=np.random.default_rng(seed).standard_t(3, len(table)))

    assert alarms(learnt(spiky(0)), spiky(1)) < 0.015


def shifts(steps, seed, noise=0.0):
    """A load with three levels, which the flow follows late and the hum by its loudness."""
    table, rng = pump(steps, seed), np.random.default_rng(seed)
    load = rng.choice([0.0, 50.0, 100.0], len(table))[np.cumsum(rng.random(len(table)) < 0.01)]
    return table.assign(
        load=load + noise * rng.normal(size=len(table)),
        flow=table.flow + lfilter([0.5], [1, -0.5], load**2 / 100),
        hum=table.hum * (0.2 + load / 20),
    )


@pytest.mark.parametrize("noise", [0, 1])
def test_regimes_are_found_and_each_has_its_own_normal(noise):
    detector, later = learnt(shifts(6000, 0, noise)), shifts(4000, 1, noise)
    assert (detector.card.settings, detector.card.regimes) == (("load",), 3)
    assert alarms(detector, later) < 0.015
    idle = later[later.load < 25]
    assert alarms(detector, idle.assign(hum=idle.hum * 5)) > 0.7  # quiet beside the full load's
    assert alarms(detector, later.assign(flow=later.flow + 3)) > 0.8
    assert alarms(detector, later.assign(load=900)) == 1


@pytest.mark.parametrize(("steps", "seed"), [(1000, 0), (1000, 1), (2000, 2)])
def test_a_few_changes_of_regime_are_not_taken_for_faults(steps, seed):
    detector = learnt(shifts(steps, seed))
    assert (detector.card.regimes, detector.card.set_aside) == (3, ())
    assert alarms(detector, shifts(4000, 9)) < 0.015


def test_a_fault_and_a_trip_are_found_among_regimes():
    table = shifts(4000, 0).assign(trip=0)
    table.loc[1000:1100, "heat"] += 3
    table.loc[3000:3040, ["trip", "pressure"]] = 1, 0.0
    detector, later = learnt(table), shifts(1000, 1).assign(trip=0)
    assert [odd.channel for odd in detector.card.set_aside] == ["heat", "trip"]
    assert alarms(detector, later.assign(heat=later.heat + 3)) > 0.8
    assert alarms(detector, later.assign(trip=1)) == 1


def test_a_few_stops_are_faults_unless_their_setting_is_named():
    def with_stops(seed):
        table = pump(4000, seed)
        runs = table.index % 1000 < 930
        heat = 20 + (table.heat - 20) * lfilter([0.5], [1, -0.5], runs * 1.0, zi=[0.5])[0]
        heat += np.random.default_rng(seed).normal(0, 0.1, len(heat))
        return table.assign(flow=table.flow * runs, pressure=table.pressure * runs, heat=heat)

    assert len(learnt(with_stops(0)).card.set_aside) == 4
    detector, later = learnt(with_stops(0), settings=["flow"]), with_stops(1)
    assert detector.card.set_aside == () and alarms(detector, later) < 0.015
    assert alarms(detector, later.assign(pressure=later.pressure + 0.1)) > 0.9


def test_switches_may_switch_and_constants_may_not_move():
    def with_states(seed):
        table = pump(3000, seed)
        flips = np.random.default_rng(seed).random(len(table)) < 0.02
        return table.assign(light=np.cumsum(flips) % 2, rated=518.67, trip=0, row=table.index)

    detector, later = learnt(with_states(0)), with_states(1)
    card = detector.card
    assert (card.switches, card.constants) == (("light",), ("rated", "trip"))
    assert card.ignored == {"row": "counts time"}
    assert alarms(detector, later.assign(row=later.row + 1e6)) < 0.015
    assert alarms(detector, later.assign(trip=1)) == alarms(detector, later.assign(rated=528)) == 1
    assert alarms(detector.trimmed(), later.drop(columns="row")) == alarms(detector, later)


def test_wander_is_normal_but_leaving_the_channel_that_is_followed_is_not():
    table, rng = pump(6000), np.random.default_rng(3)
    air = np.cumsum(rng.normal(0.01, 0.2, len(table)))
    table = table.assign(air=air, bearing=air + 30 + smooth(rng, len(table), 0.5))
    table["energy"] = np.cumsum(rng.random(len(table)))
    detector, later = learnt(table[:2000]), table[4000:]
    assert later.air.min() > table.air[:2000].max()
    assert len({"air", "bearing"} & set(detector.card.tied)) == 1
    assert alarms(detector, later.assign(energy=later.energy + 1e6)) < 0.02
    assert alarms(detector, later.assign(bearing=later.bearing + 4)) > 0.9
    assert alarms(detector, later.assign(air=later.air + 900, bearing=later.bearing + 900)) == 1


def test_a_wind_that_swings_through_north_is_steady():
    def with_wind(seed, mean=0):
        table = pump(2000, seed)
        return table.assign(wind_direction=(mean + 5 * table.pop("hum")) % 360)

    detector = learnt(with_wind(0))
    assert alarms(detector, with_wind(1)) < 0.015
    assert alarms(detector, with_wind(1, mean=30)) > 0.9


def test_the_threshold_allows_for_how_units_differ():
    def fleet(seeds):
        tables = [pump(150, seed).assign(unit=seed) for seed in seeds]
        offsets = np.random.default_rng(seeds[0]).normal(size=len(seeds))
        return pd.concat(
            t.assign(heat=t.heat + 2 * o) for t, o in zip(tables, offsets, strict=True)
        )

    detector = learnt(fleet(range(40)))
    assert (detector.card.split, detector.card.units) == ("unit", 40)
    assert alarms(detector, fleet(range(40, 100))) < 0.03


def test_units_that_differ_from_their_first_row_are_a_kind_and_no_fault():
    table = pd.concat(pump(100, seed).assign(unit=seed) for seed in range(40))
    table = table.assign(hum=table.hum + 5 * (table.unit % 10 == 3))
    assert learnt(table).card.set_aside == ()


def test_hundreds_of_channels_need_few_rows():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(900, 5)) @ rng.normal(size=(5, 200)) + rng.normal(size=(900, 200))
    table = pd.DataFrame(rows).add_prefix("tag ")
    detector, later = learnt(table[:150]), table[150:]
    assert alarms(detector, later) < 0.02
    assert alarms(detector, later.assign(**{"tag 7": later["tag 7"] + 4 * rows[:, 7].std()})) > 0.9


def test_a_period_or_the_healthy_label_picks_the_normal_running():
    table = pump()
    table.loc[table.time >= "2025-03-01", "heat"] += 50
    detector = learnt(table, since="2025-01-10", until="2025-02")
    assert detector.card.period == ("2025-01-10", "2025-02-28 23:00:00")
    worn = table.time.between("2025-01-20", "2025-01-21") | (table.time >= "2025-03-01")
    labelled = ifonly.train(cut(table.assign(bad=worn * 1), label="bad"), normal=True)
    assert labelled.card.rows == (~worn).sum()
    assert alarms(detector, table[-500:]) == alarms(labelled, table[-500:]) == 1


def test_arrays_other_units_and_other_batches_give_the_same_scores(detector):
    later = cut(pump(200, 1)).values
    scores = detector.score(later)
    assert np.r_[detector.score(later[:1]), detector.score(later[1:])] == pytest.approx(scores)
    converted = Windows.from_array(cut(pump()).values * 1e-6 + 1, layout="channels_first")
    again = ifonly.train(converted, normal=True)
    assert again.score(later * 1e-6 + 1) == pytest.approx(scores, rel=1e-3)


@pytest.mark.parametrize("length", [2, 3, 5, 12, 400])
def test_any_length_of_window_works_on_one_channel(length):
    table = pump(2000)[["time", "flow"]]
    detector = ifonly.train(Windows.from_table(table, length=length), normal=True)
    later = Windows.from_table(pump(1000, 1)[["time", "flow"]], length=length).values
    assert np.mean(detector.predict(later) == "alarm") < 0.03
    assert np.mean(detector.predict(later + 9) == "alarm") > 0.95


@pytest.mark.parametrize(
    ("table", "options", "words"),
    [
        (pump(70), {}, "need at least 90"),
        (pump(200).assign(flow=1, pressure=2, heat=3, hum=4), {}, "No sensor is left"),
        (pump(200), {"false_alarms": 5}, "share of normal windows"),
        (pump(200), {"false_alarms": 0}, "share of normal windows"),
        (pump(200), {"since": "2026-01-01"}, "The data runs from 2025-01-01"),
        (pump(200), {"until": "last week"}, "year first"),
        (pump(200), {"fails_within": 5, "kind": "lstm"}, "leave out --kind and --fails-within"),
        (pump(200), {"healthy": "ok"}, "no labels"),
        (pump(200), {"settings": ["speed"]}, "speed"),
    ],
)
def test_refusals_name_the_cause(table, options, words):
    with pytest.raises(IfonlyError, match=words):
        learnt(table, **options)


def test_the_command_writes_a_file_that_scores_alike(detector, tmp_path, capsys):
    data, out = tmp_path / "pump.csv", tmp_path / "pump.ifonly"
    pump().to_csv(data, index=False)
    command = ["train", str(data), "--normal", "--out", str(out), "--json"]
    assert not main([*command, "--false-alarms", "0.2%"])
    assert json.loads(capsys.readouterr().out)["false_alarms"]["asked"] == 0.002
    later, model = cut(pump(200, 1)), Model.load(out)
    assert (model.kind, model.threshold) == ("score", pytest.approx(detector.threshold))
    assert model(later).scores == pytest.approx(detector.score(later), rel=1e-4)


def test_a_stored_detector_opens_and_scores_as_it_did():
    detector = load_model(SAMPLES / "model-detector-2.ifonly")
    assert detector.card.settings == ("load",)
    assert detector.score(cut(shifts(200, 1))).mean() == pytest.approx(1.875, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "harm"),
    [
        ("spans", lambda spans: spans * 10**9),
        ("scale", lambda scale: -scale),
        ("divisors", lambda divisors: divisors * np.inf),
        ("frame.sensors", lambda sensors: sensors + 3),
        ("predictor.weights", lambda weights: weights[:, 1:]),
        ("predictor.whitening", lambda whitening: whitening * np.nan),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, name, harm):
    with safe_open(SAMPLES / "model-detector-2.ifonly", "numpy") as file:
        arrays, header = {key: file.get_tensor(key) for key in file.keys()}, file.metadata()  # noqa: SIM118
    save_file(arrays | {name: harm(arrays[name])}, tmp_path / "bad.ifonly", header)
    with pytest.raises(IfonlyError, match="is damaged"):
        load_model(tmp_path / "bad.ifonly")
