"""Simulated machines with known faults, for examples and tests."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from ifonly.data.table_info import TableInfo
from ifonly.errors import check_count

# Unit, level when new at full speed, the power of speed that it follows, change by failure, noise.
_PUMP_SENSORS = {
    "flow": ("m³/h", 182.0, 1, -9.0, 1.4),
    "pressure": ("bar", 6.4, 2, -0.18, 0.05),
    "current": ("A", 74.0, 3, 1.5, 0.7),
    "bearing temperature": ("°C", 58.0, 0.5, 14.0, 0.8),
    "vibration": ("mm/s", 2.3, 1, 3.4, 0.2),
    "inlet temperature": ("°C", 21.0, 0, 0.0, 0.6),
}
_FULL_SPEED = 2950.0
# Amplitudes in g of the shaft's tone and of the gear mesh, and the share of a burst that is felt.
_AXES = {"radial": (0.5, 0.2, 1.0), "axial": (0.2, 0.15, 0.0), "tangential": (0.35, 0.3, 0.0)}
_SAMPLE_RATE = 500.0
_BURST = 24  # samples
_BEARING_RATE, _RESONANCE = 8000.0, 2600.0
# The name of the order, impacts in a revolution, and how much the load varies their force.
_RACES = {"outer race": ("BPFO", 3.05, 0.0), "inner race": ("BPFI", 4.95, 0.5)}


def pump_fleet(pumps: int = 30, regimes: int = 1, random_state: int | None = 0) -> pd.DataFrame:
    """Daily readings of pumps that each run for 120 to 220 days, and fail on their last row.

    Wear shows most in "bearing temperature" and "vibration", and not at all in "inlet
    temperature". With several `regimes`, a "speed" setting switches among that many levels and
    moves the sensors more than wear does.
    """
    check_count("pumps", pumps, 1)
    check_count("regimes", regimes, 1)
    rng = np.random.default_rng(random_state)
    lives = []
    for pump in range(1, pumps + 1):
        days = int(rng.integers(120, 221))
        day = np.arange(1, days + 1)
        wear = np.exp((day - days) / rng.uniform(26, 34))
        speed = rng.choice(np.linspace(1, 0.6, regimes), days)[day // 3]
        life = {"pump": np.full(days, pump), "day": day}
        if regimes > 1:
            life["speed"] = _FULL_SPEED * speed + rng.normal(0, 2, days)
        for name, (_, level, power, change, noise) in _PUMP_SENSORS.items():
            wander = lfilter([0.9], [1, -0.4], rng.normal(size=days)) + rng.normal(0, 0.6)
            life[name] = level * speed**power + change * wear + noise * wander
        lives.append(pd.DataFrame(life))
    units = {name: sensor[0] for name, sensor in _PUMP_SENSORS.items()}
    info = TableInfo(units, unit="pump", time="day")
    if regimes > 1:
        info.settings, units["speed"] = ["speed"], "rpm"
    return info.shown_on(pd.concat(lives, ignore_index=True).round(3))


def vibration_records(
    records: int = 200, length: int = 256, random_state: int | None = 0
) -> pd.DataFrame:
    """Records of a gearbox's three axes at 500 Hz, whose "condition" is "healthy" or "faulty".

    Every second record is faulty: it has one ringing burst on "radial". `attrs["bursts"]` maps
    each of those records to the burst's first and last time, in seconds.
    """
    check_count("records", records, 1)
    check_count("length", length, 2 * _BURST)
    rng = np.random.default_rng(random_state)
    time = np.arange(length) / _SAMPLE_RATE
    ids = np.arange(1, records + 1)
    faulty = ids % 2 == 0
    starts = rng.integers(_BURST // 4, length - _BURST - _BURST // 4, records)
    age = (np.arange(length) - starts[:, None] + 1) / _BURST
    envelope = np.sin(np.pi * np.sqrt(age.clip(0, 1))) * (age < 1)
    strength = rng.uniform(1.8, 2.8, records) * faulty
    burst = strength[:, None] * envelope * np.sin(2 * np.pi * 140 * age * _BURST / _SAMPLE_RATE)
    angle = 2 * np.pi * (rng.normal(12.3, 0.2, (records, 1)) * time + rng.random((records, 1)))
    load = rng.uniform(0.85, 1.15, (records, 1))
    columns = {"record": np.repeat(ids, length), "time": np.tile(time, records)}
    for phase, (axis, (shaft, mesh, felt)) in enumerate(_AXES.items()):
        tones = load * (shaft * np.sin(angle + phase) + mesh * np.sin(4 * angle + 2 * phase))
        columns[axis] = (tones + felt * burst + rng.normal(0, 0.06, tones.shape)).round(4).ravel()
    columns["condition"] = np.repeat(np.where(faulty, "faulty", "healthy"), length)
    info = TableInfo(
        dict.fromkeys(_AXES, "g"), unit="record", time="time", sample_rate=_SAMPLE_RATE
    )
    table = info.shown_on(pd.DataFrame(columns))
    table.attrs["bursts"] = {
        int(record): (float(time[start]), float(time[start + _BURST - 2]))
        for record, start in zip(ids[faulty], starts[faulty], strict=True)
    }
    return table


def bearing_records(
    records: int = 90, length: int = 1024, rpm: float = 1480, random_state: int | None = 0
) -> pd.DataFrame:
    """Records of a bearing housing's "acceleration" at 8 kHz, with the shaft at about `rpm`.

    The "condition" is in turn "healthy", "outer race" and "inner race". A damaged race rings the
    housing 3.05 or 4.95 times in each revolution, as `attrs["orders"]` says, and the inner one
    does so harder each time that it passes the load.
    """
    check_count("records", records, 1)
    check_count("length", length, 2)
    rng = np.random.default_rng(random_state)
    time, age = np.arange(length) / _BEARING_RATE, np.arange(48)
    ring = np.exp(-age / 8) * np.sin(2 * np.pi * _RESONANCE * age / _BEARING_RATE)
    conditions, signals = np.resize(["healthy", *_RACES], records), []
    for condition in conditions:
        turns = rng.normal(1, 0.002) * rpm / 60 * time + rng.random()
        signal = 0.08 * np.sin(2 * np.pi * turns) + 0.05 * np.sin(2 * np.pi * 17 * turns)
        if condition in _RACES:
            _, order, loading = _RACES[condition]
            struck = np.diff(np.floor(order * turns), prepend=np.floor(order * turns[0]))
            force = (1 + loading * np.cos(2 * np.pi * turns)) * rng.normal(1, 0.1, length)
            signal += rng.uniform(0.6, 1.2) * np.convolve(struck * force, ring)[:length]
        signals.append(signal + rng.normal(0, 0.04, length))
    table = pd.DataFrame(
        {
            "record": np.arange(1, records + 1).repeat(length),
            "time": np.tile(time, records),
            "acceleration": np.concatenate(signals).round(4),
            "condition": conditions.repeat(length),
        }
    )
    info = TableInfo({"acceleration": "g"}, unit="record", time="time", sample_rate=_BEARING_RATE)
    table = info.shown_on(table)
    table.attrs["orders"] = {name: order for name, order, _ in _RACES.values()}
    return table
