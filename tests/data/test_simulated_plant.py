import numpy as np
import pytest

from ifonly.data.simulated_plant import Fault, random_plant, reactor


def effect(fault, steps=200):
    plant = reactor()
    return (plant.run(steps, [fault]) - plant.run(steps))[plant.channels]


def test_a_fault_reaches_only_what_lies_downstream_and_only_after_its_start():
    moved = effect(Fault("feed temperature", "step", 50, 4.0))
    assert not moved[:50].to_numpy().any()
    assert moved["feed temperature"].iloc[-1] == pytest.approx(4, rel=0.01)
    assert np.flatnonzero(moved["reactor temperature"])[0] == 53
    assert not moved[["feed flow", "separator level"]].to_numpy().any()


def test_a_controller_moves_the_effect_to_its_valve():
    moved = effect(Fault("coolant inlet", "step", 0, 2.0)).iloc[-1]
    assert abs(moved["reactor temperature"]) < 0.05
    assert moved["coolant valve"] > 4


def test_a_failed_sensor_outside_a_loop_moves_nothing_else():
    moved = effect(Fault("feed flow", "bias", 10, 3.0))
    assert np.allclose(moved.pop("feed flow")[10:], 3)
    assert not moved.to_numpy().any()
    assert reactor().run(40, [Fault("purity", "stuck", 10)])["purity"][9:].nunique() == 1


@pytest.mark.parametrize("seed", range(4))
def test_random_plants_are_stable(seed):
    plant = random_plant(20, loops=6, bent=seed > 1, switches=1, wander=True, random_state=seed)
    table = plant.run(1500)
    assert set(table["pump 1"]) == {0, 1}
    assert all(np.abs(table[q.name] - q.level).max() < 25 * q.scale for q in plant.quantities)
