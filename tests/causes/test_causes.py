import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import ifonly
from ifonly.data.simulated_plant import Fault, Link, Plant, Quantity

STEP = Fault("coolant inlet", "step", 263, 5)


def named(found):
    return [cause.channel for cause in found.causes]


def left_over(site, found, faulty, twin):
    """The share of the fault's true effect that is still in the restored window."""
    before, truth = (site.window(table).values[0] for table in (faulty, twin))
    spread = site.table[list(site.normal.channels)].std().to_numpy()[:, None]
    restored = found.counterfactual
    return np.linalg.norm((restored - truth) / spread) / np.linalg.norm((before - truth) / spread)


@pytest.mark.parametrize(
    ("fault", "size", "sensor"),
    [
        (Fault("feed flow", "step", 265, -6), -6, False),
        (Fault("reactor temperature", "drift", 255, 4), 5.5, False),
        (Fault("feed temperature", "oscillation", 260, 5), 5, False),
        (Fault("feed flow", "noise", 260, 6), 6, False),
        (Fault("product flow", "bias", 270, 6), 6, True),
        (Fault("reactor temperature", "bias", 265, 3), 3, True),  # a controller obeys it
    ],
)
def test_a_fault_is_named_dated_sized_and_undone(site, day, fault, size, sensor):
    found = site.explain(faulty := day(fault))
    (cause,) = found.causes
    assert (cause.channel, cause.kind, cause.sensor) == (fault.channel, fault.kind, sensor)
    assert cause.start == pytest.approx(fault.start - 240, abs=4)
    assert cause.size == pytest.approx(size, rel=0.3)
    assert cause.period == (pytest.approx(12, abs=0.5) if fault.kind == "oscillation" else None)
    assert found.cleared and left_over(site, found, faulty, day()) < 0.25
    assert found.rows <= 200


def test_the_sentence_and_the_followers_with_their_delays(site, day):
    found = site.explain(day(STEP))
    assert found.sentence.startswith("coolant inlet stepped up by 4.")
    assert found.sentence.endswith(
        "°C at 04:23. 6 other channels followed from it. "
        "Without it, there would have been no alarm."
    )
    assert {one.channel: (one.driver, one.delay) for one in found.causes[0].followers} == {
        "reactor temperature": ("coolant inlet", 2),
        "coolant outlet": ("coolant inlet", 2),
        "coolant valve": ("reactor temperature", 3),
        "reactor pressure": ("reactor temperature", 3),
        "coolant flow": ("coolant valve", 3),
        "purity": ("reactor temperature", 11),
    }


def test_all_that_the_cause_did_not_reach_comes_back_bit_for_bit(site, day):
    window = site.window(day(STEP))
    found = site.explainer.explain(window)
    changed = pd.DataFrame((found.counterfactual != window.values)[0].T, columns=window.channels)
    assert not changed[:23].any(axis=None) and changed["coolant inlet"][23:].all()
    assert not changed[["feed flow", "feed temperature", "product flow"]].any(axis=None)


def test_a_false_reading_that_nothing_obeys_is_corrected_alone(site, day):
    table = day()
    table.loc[270:, "feed flow"] += 6
    found = site.explain(table)
    changed = (found.counterfactual != site.window(table).values)[0].any(1)
    assert found.causes[0].kind == "bias" and np.flatnonzero(changed).tolist() == [0]


def test_a_stuck_sensor(site, day):
    table = day(Fault("reactor pressure", "stuck", 262))
    (cause,) = site.explain(table).causes
    assert (cause.channel, cause.kind, cause.start) == ("reactor pressure", "stuck", 22)
    assert cause.size == pytest.approx(table["reactor pressure"][299])


def test_a_channel_that_drives_nothing_has_no_witness_but_its_jump_is_a_hint(site, day):
    false, real = (site.explain(day(Fault("purity", kind, 265, -2))) for kind in ("bias", "step"))
    assert [(c.sensor, c.abrupt) for c in false.causes + real.causes] == [
        (None, True),
        (None, False),
    ]
    assert "hints at the sensor" in str(false) and "hints" not in str(real)


def test_a_fault_that_a_controller_hides(site, day):
    (cause,) = site.explain(day(Fault("reactor temperature", "step", 250, 4))).causes
    assert (cause.channel, cause.held_by) == ("reactor temperature", "coolant valve")
    assert cause.size == pytest.approx(4, rel=0.15)


def test_two_faults_at_once(site, day):
    found = site.explain(faulty := day(STEP, Fault("product flow", "bias", 263, 6)))
    assert {c.channel: c.kind for c in found.causes} == {
        "coolant inlet": "step",
        "product flow": "bias",
    }
    assert found.cleared and not found.needed and left_over(site, found, faulty, day()) < 0.25


def test_normal_running_has_no_cause(site, plant):
    windows = ifonly.Windows.from_table(plant.run(1200, random_state=2), length=60)
    answers = [site.explainer.explain(windows[i]) for i in range(0, len(windows), 60)]
    assert {(found.status, found.causes, found.counterfactual) for found in answers} == {
        ("normal", (), None)
    }


def test_an_alarm_without_a_cause_is_no_all_clear(site, day):
    window = site.window(day())
    odd = ifonly.Detector(lambda x: 1.0 * (x[:, 0, -1] == window.values[0, 0, -1]), 0.5)
    found = ifonly.CauseExplainer(odd, site.normal).explain(window)
    assert found.status == "not found" and found.sentence.startswith("No cause was found")


def test_a_start_before_the_window_is_traced_back_or_owned_up_to(site, day):
    window = site.window(day(Fault("coolant inlet", "step", 100, 5)))
    traced, alone = (site.explainer.explain(x) for x in (window, window.values[0]))
    assert named(traced) == named(alone) == ["coolant inlet"]
    assert traced.causes[0].start == pytest.approx(-140, abs=2) and not traced.causes[0].earlier
    assert alone.causes[0].earlier and "or earlier" in alone.sentence
    assert traced.cleared and alone.cleared


def test_short_windows_look_as_far_back_as_long_ones(site, make_site, day):
    record = ifonly.Windows.from_table(day(Fault("coolant inlet", "step", 60, 5)), length=6)
    found = make_site(site.table, length=6).explainer.explain(record.pick(), record=record)
    assert found.causes[0].start == pytest.approx(60 - 294, abs=2)


def test_two_readings_of_one_thing_cannot_be_told_apart_until_the_user_says(site, make_site, day):
    normal, today = (t.assign(copy=t["coolant inlet"] * 1.8 + 32) for t in (site.table, day(STEP)))
    found = make_site(normal).explain(today)
    assert {*named(found), *found.causes[0].rivals} == {"coolant inlet", "copy"}
    assert "could as well have begun in" in found.sentence
    stated = ifonly.Constraints(no_links=[("copy", "coolant inlet")])
    (cause,) = make_site(normal, constraints=stated).explain(today).causes
    assert (cause.channel, cause.rivals) == ("coolant inlet", ())


def test_a_quiet_channel_that_leaps_comes_before_the_louder_effects(make_site):
    """The supply never moves in normal running, so no link from it can be learnt."""
    quantities = [Quantity("supply", lag=0.1, noise=0.001), Quantity("tank", lag=20, noise=0.3)]
    quantities += [Quantity(f"gauge {n}", lag=1, noise=0.02) for n in range(3)]
    links = [Link("supply", "tank", 8), *(Link("tank", f"gauge {n}", 1) for n in range(3))]
    plant = Plant(tuple(quantities), tuple(links))
    found = make_site(plant.run(3000)).explain(plant.run(100, [Fault("supply", "step", 70, 1)], 1))
    assert named(found) == ["supply", "tank"] and "may be an effect of that" in str(found)


def test_a_constant_that_moves_returns_exactly(site, make_site, day):
    today = day().assign(setpoint=np.where(np.arange(300) < 270, 5.1, 6.3))
    found = make_site(site.table.assign(setpoint=5.1)).explain(today)
    assert named(found) == ["setpoint"] and (found.counterfactual[-1] == 5.1).all()


def test_physical_units_and_the_order_of_columns_change_nothing(site, make_site, day):
    def other(table):
        return table.assign(**{"coolant inlet": table["coolant inlet"] * 1e-4}).iloc[:, ::-1]

    (usual,), (cause,) = (
        site.explain(day(STEP)).causes,
        make_site(other(site.table)).explain(other(day(STEP))).causes,
    )
    assert (cause.channel, cause.start) == (usual.channel, usual.start)
    assert cause.size == pytest.approx(usual.size * 1e-4, rel=0.01)


def test_arrays_come_back_in_their_own_layout(site, day):
    def model(x):
        return np.where(site.score(x.swapaxes(1, 2)) > 5, "worn", "ok")

    reference, window = site.normal[::60].values.swapaxes(1, 2), site.window(day(STEP)).values[0].T
    explainer = ifonly.CauseExplainer(model, reference, layout="channels_last", healthy="ok")
    found = explainer.explain(window)
    assert named(found) == ["channel_2"] and found.counterfactual.shape == (60, 12)
    assert model(found.counterfactual[None]) == ["ok"]


def test_a_classifier_is_diagnosed_from_the_windows_that_it_calls_healthy(plant, site, day):
    runs = [
        plant.run(300, [Fault(channel, "step", 200, 5)], unit).assign(
            unit=unit, state=np.where(np.arange(300) < 210, "healthy", "fault")
        )
        for unit, channel in enumerate(["coolant inlet", "feed flow"] * 4, start=10)
    ]
    windows = ifonly.Windows.from_table(pd.concat(runs), length=60, label="state", stride=5)
    explainer = ifonly.CauseExplainer(ifonly.train(windows), windows)
    found = explainer.explain(site.window(day(STEP)))
    assert explainer.plant.rows <= 8 * 215 and named(found) == ["coolant inlet"]
    assert (found.verdict.label, found.restored_verdict.label) == ("fault", "healthy")


def test_a_model_of_numbers_is_refused(site):
    with pytest.raises(ifonly.IfonlyError, match=r"ifonly\.Detector"):
        ifonly.CauseExplainer(site.score, site.normal, layout="channels_first", output="values")


def test_an_explainer_travels_to_a_worker(site, day, files):
    explainer = ifonly.CauseExplainer(ifonly.load_model(files.model), site.normal)
    window = site.window(day(STEP))
    assert pickle.loads(pickle.dumps(explainer)).explain(window).causes == (
        explainer.explain(window).causes
    )


@pytest.mark.parametrize(
    ("number", "channel"), [(4, "reactor coolant"), (6, "A feed"), (7, "A and C feed")]
)
def test_tennessee_eastman(public_data, make_site, number, channel):
    normal, faulty = (
        ifonly.read_table(public_data / "tep" / f"{name}.csv.gz")
        for name in ("normal_2", f"fault_{number:02}")
    )
    first = make_site(normal).explain(faulty[:190]).causes[0]
    assert first.channel.startswith(channel) and first.start == pytest.approx(30, abs=2)


def test_sensors_that_move_together_and_fail_together_are_no_real_change(make_site):
    rng = np.random.default_rng(0)
    hidden = lfilter([0.2], [1, -0.98], rng.normal(size=(8000, 3)), axis=0)
    values = hidden @ rng.normal(size=(3, 16)) / 2 + rng.normal(size=(8000, 16)) / 2
    table = pd.DataFrame(values).add_prefix("s")
    site = make_site(table[:6000])
    for first in (3, 6, 9, 12):
        failed, today = list(table.columns[first : first + 3]), table[6000:].copy()
        today.loc[7760:, failed] += 8
        found = site.explain(today)
        assert set(named(found)) == set(failed) and found.cleared
        for cause in found.causes:
            assert cause.sensor is not False and not cause.followers
            assert (cause.start, cause.size) == (-180, pytest.approx(8, abs=0.7))
