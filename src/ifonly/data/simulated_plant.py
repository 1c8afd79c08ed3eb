"""Simulated process plants whose faults are known, for examples, tests and benchmarks.

Each quantity follows its drivers through a first-order lag and a dead time, and is shaken by noise
of its own. Instruments add their noise, and PI controllers act on what the instruments read.
Two runs with one seed share all their luck, so they differ only by the effect of their faults.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from ifonly.data.table_info import TableInfo
from ifonly.errors import check_count, match_name

PROCESS_FAULTS = ("step", "drift", "oscillation", "noise")
SENSOR_FAULTS = ("stuck", "bias")
_SETTLING = 300  # steps that are run and thrown away
_DRIFT_STEPS, _PERIOD = 30, 12


class Quantity(NamedTuple):
    """One channel. Noise is in multiples of `scale`, and `lag` is a time constant in steps.

    One with `levels` is set from outside, and moves among them about every `lag` steps.
    """

    name: str
    unit: str = ""
    level: float = 0.0
    scale: float = 1.0
    lag: float = 3.0
    noise: float = 0.5
    instrument_noise: float = 0.1
    levels: tuple[float, ...] = ()


class Link(NamedTuple):
    """`source` moves `target` by `gain` scales for each of its own, and by `limit` at the most."""

    source: str
    target: str
    gain: float
    delay: int = 1
    limit: float = np.inf


class Loop(NamedTuple):
    """A PI controller that moves `valve` to hold `sensor`. `reset` is its integral time."""

    sensor: str
    valve: str
    gain: float
    reset: float


class Fault(NamedTuple):
    """From row `start` on. `size` is in the channel's unit: a drift reaches it in 30 steps."""

    channel: str
    kind: Literal["step", "drift", "oscillation", "noise", "stuck", "bias"] | str
    start: int
    size: float = 0.0


@dataclass(frozen=True)
class Plant:
    """Build one with `reactor` or `random_plant`. Links without delay do not form chains."""

    quantities: tuple[Quantity, ...]
    links: tuple[Link, ...]
    loops: tuple[Loop, ...] = ()

    @property
    def channels(self) -> list[str]:
        return [quantity.name for quantity in self.quantities]

    @cached_property
    def spreads(self) -> pd.Series:
        """Each channel's standard deviation in normal running, with switches held still."""
        still = {q.name: q.level + q.scale * q.levels[0] for q in self.quantities if q.levels}
        return self.run(2000, do=still)[self.channels].std()

    def draw_fault(
        self, rng: np.random.Generator, start: int, kinds: Sequence[str] = PROCESS_FAULTS
    ) -> Fault:
        """A fault of three to six times its channel's usual spread."""
        valves = {loop.valve for loop in self.loops}
        names = [q.name for q in self.quantities if not q.levels and q.name not in valves]
        channel, size = names[rng.integers(len(names))], rng.uniform(3, 6) * rng.choice([-1, 1])
        return Fault(channel, str(rng.choice(kinds)), start, float(size * self.spreads[channel]))

    def run(
        self,
        steps: int,
        faults: Sequence[Fault] = (),
        random_state: int | None = 0,
        do: Mapping[str, float] | None = None,
    ) -> pd.DataFrame:
        """A row a minute, with a "time" column. `do` holds channels at values from row 0 on."""
        check_count("steps", steps, 1)
        own = pd.DataFrame(self.quantities)
        level, scale = own["level"].to_numpy(), own["scale"].to_numpy()
        total, rng = steps + _SETTLING, np.random.default_rng(random_state)
        keep = np.exp(-1 / own["lag"].to_numpy().clip(1e-3))
        push, error = rng.normal(size=(2, total, len(own)))
        push *= own["noise"].to_numpy() * np.sqrt(1 - keep**2)
        error *= own["instrument_noise"].to_numpy()
        held, frozen = np.full(push.shape, np.nan), np.zeros(push.shape, bool)
        for column, quantity in enumerate(self.quantities):
            if quantity.levels:
                spell = np.cumsum(rng.random(total) < 1 / quantity.lag)
                held[:, column] = rng.choice(quantity.levels, total + 1)[spell]
                error[:, column] = 0
        for name, value in (do or {}).items():
            column = match_name(name, self.channels, "channel in do")
            held[_SETTLING:, column] = (value - level[column]) / scale[column]
            error[_SETTLING:, column] = 0
        for fault in faults:
            column = match_name(fault.channel, self.channels, "channel of a fault")
            match_name(fault.kind, PROCESS_FAULTS + SENSOR_FAULTS, "kind of fault")
            during, size = np.s_[_SETTLING + fault.start :, column], fault.size / scale[column]
            frozen[during] |= fault.kind == "stuck"
            error[during] += size * (fault.kind == "bias")
            push[during] += size * _push(fault.kind, keep[column], len(push[during]), rng)
        table = pd.DataFrame(
            level + scale * self._readings(keep, push, error, held, frozen)[_SETTLING:],
            columns=self.channels,
        )
        table.insert(0, "time", pd.date_range("2025-03-03", periods=steps, freq="min"))
        units = {q.name: q.unit for q in self.quantities if q.unit}
        return TableInfo(units, time="time").shown_on(table)

    def _readings(
        self,
        keep: np.ndarray,
        push: np.ndarray,
        error: np.ndarray,
        held: np.ndarray,
        frozen: np.ndarray,
    ) -> np.ndarray:
        """What the instruments show at each step, in scales about each level."""
        place, width = {name: i for i, name in enumerate(self.channels)}, len(keep)

        def columns(rows: Sequence[tuple], count: int) -> list[np.ndarray]:
            pairs = np.array([[place[row[0]], place[row[1]]] for row in rows], int).reshape(-1, 2)
            return [*pairs.T, *np.array([row[2:] for row in rows]).reshape(-1, count).T]

        source, target, gain, delay, limit = columns(self.links, 3)
        sensor, valve, strength, reset = columns(self.loops, 2)
        delay, limit, integral = delay.astype(int), limit.clip(max=1e6), np.zeros(len(valve))
        true, read = np.zeros((2, *push.shape))
        free, passes = np.isnan(held), 2 if (delay == 0).any() else 1
        for step in range(int(delay.max(initial=1)) + 1, len(push)):
            integral += read[step - 1, sensor] / reset
            for _ in range(passes):  # the second sees this step's sources of instant links
                pull = limit * np.tanh(gain * true[step - delay, source] / limit)
                goal = np.bincount(target, pull, width).astype(float)
                goal[valve] -= strength * (read[step - 1, sensor] + integral)
                moved = keep * true[step - 1] + (1 - keep) * goal + push[step]
                true[step] = np.where(free[step], moved, held[step])
            read[step] = np.where(frozen[step], read[step - 1], true[step] + error[step])
        return read


def _push(kind: str, keep: float, steps: int, rng: np.random.Generator) -> np.ndarray:
    """What moves a quantity by 1 in the manner of `kind`, through its lag."""
    age, turn = np.arange(1, steps + 1), 2 * np.pi / _PERIOD
    shapes = {
        "step": (1 - keep) * np.ones(steps),
        "drift": (1 - keep) * age / _DRIFT_STEPS,
        "oscillation": abs(1 - keep * np.exp(1j * turn)) * np.sin(turn * age),
        "noise": np.sqrt(1 - keep**2) * rng.normal(size=steps),
    }
    return shapes.get(kind, np.zeros(steps))


def reactor() -> Plant:
    """A cooled reactor and its separator: 12 channels, with loops on temperature and level."""
    quantities = (
        Quantity("feed flow", "m³/h", 42.0, 0.8, 8, 1.0),
        Quantity("feed temperature", "°C", 45.0, 0.9, 25, 1.0),
        Quantity("coolant inlet", "°C", 18.0, 0.5, 12, 1.0),
        Quantity("coolant valve", "%", 46.0, 2.0, 0.3, 0.08, 0.03),
        Quantity("coolant flow", "m³/h", 88.0, 3.0, 1, 0.25),
        Quantity("reactor temperature", "°C", 120.0, 0.6, 8, 0.3, 0.05),
        Quantity("coolant outlet", "°C", 64.0, 0.9, 3, 0.3),
        Quantity("reactor pressure", "kPa", 2700.0, 9.0, 2, 0.3),
        Quantity("separator level", "%", 50.0, 1.5, 10, 0.3, 0.05),
        Quantity("product valve", "%", 38.0, 1.8, 0.3, 0.08, 0.03),
        Quantity("product flow", "m³/h", 36.0, 0.9, 0.5, 0.2),
        Quantity("purity", "%", 96.5, 0.2, 4, 0.3),
    )
    links = (
        Link("coolant valve", "coolant flow", 1.0, 0, 8),
        Link("coolant flow", "reactor temperature", -1.2, 2),
        Link("coolant inlet", "reactor temperature", 0.8, 2),
        Link("feed temperature", "reactor temperature", 0.7, 3),
        Link("feed flow", "reactor temperature", 0.6, 1),
        Link("reactor temperature", "coolant outlet", 0.7, 1),
        Link("coolant inlet", "coolant outlet", 0.6, 2),
        Link("coolant flow", "coolant outlet", -0.6, 1),
        Link("reactor temperature", "reactor pressure", 1.1, 1),
        Link("feed flow", "reactor pressure", 0.7, 1),
        Link("feed flow", "separator level", 1.3, 4),
        Link("product valve", "product flow", 1.0, 0),
        Link("product flow", "separator level", -1.3, 1),
        Link("reactor temperature", "purity", -1.2, 9, 6),
    )
    loops = (
        Loop("reactor temperature", "coolant valve", -0.6, 10),
        Loop("separator level", "product valve", -1.2, 12),
    )
    return Plant(quantities, links, loops)


def random_plant(
    size: int = 15,
    *,
    loops: int = 0,
    bent: bool = False,
    switches: int = 0,
    wander: bool = False,
    instrument_noise: float = 0.1,
    random_state: int | None = 0,
) -> Plant:
    """A plant of `size` quantities, with a valve more for each loop, and `switches` on/off inputs.

    With `bent`, links saturate. With `wander`, some quantities follow an "ambient" that takes
    hundreds of steps to move. The channels come in an order that does not give the flow away.
    """
    check_count("size", size, 2)
    check_count("loops", loops, 0, size)
    rng = np.random.default_rng(random_state)
    names = [f"tag {number:03}" for number in rng.permutation(size + loops)]
    links: list[Link] = []
    quantities, controllers = [], []
    for place, name in enumerate(names[:size]):
        drivers = rng.integers(1, 4) if place > 1 and rng.random() < 0.85 else 0
        near = np.arange(max(place - 8, 0), place)
        for driver in rng.choice(near, min(drivers, len(near)), replace=False):
            chained = any(link.delay == 0 and link.target == names[driver] for link in links)
            delay = max(int(rng.choice([0, 0, 1, 1, 1, 2, 3, 5, 8, 12])), chained)
            gain = rng.choice([-1, 1]) * rng.uniform(0.6, 1.4) / np.sqrt(drivers)
            limit = rng.uniform(1.5, 4) if bent and rng.random() < 0.6 else np.inf
            links.append(Link(names[driver], name, float(gain), delay, limit))
        scale = 10 ** rng.uniform(-2, 2)
        lag = rng.uniform(0.5, 7) if drivers else rng.uniform(3, 15)
        noise = rng.uniform(0.2, 0.6) if drivers else 1.0
        quantities.append(Quantity(name, "", 20 * scale, scale, lag, noise, instrument_noise))
    for valve, place in zip(names[size:], rng.choice(size, loops, replace=False), strict=True):
        held, delay = quantities[place], int(rng.integers(1, 4))
        quantities.append(Quantity(valve, "%", 50.0, 3.0, 0.3, 0.08, instrument_noise / 3))
        links.append(Link(valve, held.name, 1.0, delay))
        controllers.append(Loop(held.name, valve, (held.lag + 1) / (3 * delay + 4), held.lag + 1))
    outside = [Quantity(f"pump {n + 1}", lag=150, levels=(0, 1)) for n in range(switches)]
    if wander:
        outside.append(Quantity("ambient", "°C", 15.0, 3.0, 600, 1.0, 0.01))
    for source in outside:
        quantities.append(source)
        for place in rng.choice(size, 2, replace=False):
            links.append(Link(source.name, names[place], 3.0 if source.levels else 1.0))
    return Plant(tuple(sorted(quantities)), tuple(links), tuple(controllers))
