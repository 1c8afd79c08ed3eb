import numpy as np
import pytest

import ifonly
from ifonly.data.regimes import Regimes
from ifonly.data.simulated_machines import pump_fleet

SHAPE = (400, 20)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def stacked(*channels):
    return np.stack([np.broadcast_to(channel, SHAPE) for channel in channels], axis=1)


def test_without_settings_it_is_plain_standardising(rng):
    values = stacked(1e9 + rng.normal(size=SHAPE), 1e-7 * rng.normal(size=SHAPE))
    centre, scale = Regimes.from_values(values).centre_and_scale(values)
    np.testing.assert_allclose(centre[:, 0], values.mean(axis=(0, 2)), rtol=1e-12)
    np.testing.assert_allclose(scale[:, 0], values.std(axis=(0, 2)), rtol=1e-6)


def test_wear_of_1_shows_through_regimes_at_100_and_500(rng):
    high, wear = rng.random(SHAPE) < 0.3, np.linspace(0, 1, SHAPE[0])[:, None]
    values = stacked(high + rng.normal(0, 0.01, SHAPE), 100 + 400 * high + wear, 0.1 + 0.2 * high)
    regimes = Regimes.from_values(values, [0])
    assert (regimes.assign(values) == high).all()
    assert np.corrcoef(regimes.standardise(values)[:, 1].mean(1), wear[:, 0])[0, 1] > 0.999
    assert regimes.constant.tolist() == [False, False, True]
    assert (regimes.centre_and_scale(values[0])[1][2] == 1).all()
    restored = Regimes(**vars(regimes))
    assert (restored.standardise(values[7]) == regimes.standardise(values)[7]).all()


def test_rounded_noise_on_a_setting_makes_no_regime(rng):
    values = stacked(rng.normal(0, 2, SHAPE).round(), rng.normal(size=SHAPE))
    assert len(Regimes.from_values(values, [0])) == 1


def test_a_continuous_setting_is_taken_out_down_to_the_noise(rng):
    wind, noise = rng.uniform(0, 25, SHAPE), rng.normal(size=SHAPE)
    values = stacked(wind, 3000 / (1 + np.exp((10 - wind) / 1.5)) + 20 * noise, 5 * wind + noise)
    regimes = Regimes.from_values(values, [0])
    for sensor in regimes.standardise(values).swapaxes(0, 1)[1:]:
        assert np.corrcoef(sensor.ravel(), noise.ravel())[0, 1] > 0.95
    gale = regimes.centre_and_scale(np.array([[1e6], [0], [0]]))[0]
    assert gale[2, 0] == pytest.approx(125, abs=1)


def test_rounding_is_constant_and_one_spike_is_not(rng):
    values = np.full((4000, 2, 20), 518.67, dtype=np.float32)
    values[::2, 0] = np.nextafter(values[0, 0, 0], np.inf)
    values[1234, 1, 5] = 530
    assert Regimes.from_values(values).constant.tolist() == [True, False]


def test_settings_are_named():
    windows = ifonly.Windows.from_table(pump_fleet(5, regimes=3), length=10)
    regimes = Regimes.fit(windows, ["Speed"])
    assert (len(regimes), regimes.settings.tolist()) == (3, [0])
    with pytest.raises(ifonly.IfonlyError, match="Did you mean 'speed'"):
        Regimes.fit(windows, ["sped"])
    with pytest.raises(ifonly.IfonlyError, match="Every channel"):
        Regimes.fit(windows, windows.channels)


@pytest.mark.parametrize(("name", "count"), [("FD001", 1), ("FD002", 6)])
def test_turbofan_conditions(public_data, name, count):
    table = ifonly.read_table(public_data / "cmapss" / f"train_{name}.txt")
    windows = ifonly.Windows.from_table(table, length=30, stride=10)
    assert len(Regimes.fit(windows, table.attrs["settings"])) == count
