"""A cause in physical units, with the channels that followed it, and how to say it."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import dijkstra

from ifonly.causes.evidence import Evidence
from ifonly.causes.record import Record
from ifonly.causes.shapes import Kind
from ifonly.causes.suspects import Fault
from ifonly.text import joined, quantity, rounded

_VISIBLE = 2.0  # times a channel's usual movement within a window
_CARRIES = 0.3  # of the strongest pull on a channel, for a link to have carried the effect
_ABRUPT = 20.0  # χ²
_DETOUR = 10_000  # steps, added to other links so that they serve only as a last resort


@dataclass(frozen=True)
class Follower:
    """A channel that moved because of a cause.

    Attributes
    ----------
    delay
        Steps after the cause at which it began to move.
    change
        Its largest move, in its own unit.
    driver
        The channel through which the effect reached it.
    """

    channel: str
    delay: int
    change: float
    driver: str


@dataclass(frozen=True)
class Cause:
    """A channel whose own behaviour changed, beyond what its drivers explain.

    Attributes
    ----------
    start, stop
        The steps of the window at which it began and ended. `start` is negative where the record
        shows it before the window, and `stop` is None while it lasts.
    earlier
        Whether it was already under way at `start`, and the record reaches no further back.
    kind
        "step", "drift", "oscillation", "noise", "spike", or for a sensor "stuck" or "bias".
    size, unit
        How far it has moved the channel. For an oscillation the amplitude, for noise the standard
        deviation, and for a stuck sensor its reading.
    period
        Of an oscillation, in steps.
    sensor
        True where the channels that it drives did not follow, so the reading is false. False
        where they did, and None where they cannot tell.
    abrupt
        Whether it jumped faster than it moves in normal running, which hints at the sensor.
    evidence
        Its surprises over the most that normal running shows: 1 is borderline, and 3 is clear.
    followers
        The channels that moved because of it, the earliest first.
    rivals
        Channels that would account for the window about as well.
    held_by
        The next channel of a control loop that hid it, such as the valve, or None.
    """

    channel: str
    start: int
    stop: int | None
    earlier: bool
    kind: Kind
    size: float
    unit: str
    period: float | None
    sensor: bool | None
    evidence: float
    followers: tuple[Follower, ...]
    rivals: tuple[str, ...]
    held_by: str | None
    abrupt: bool = False

    @property
    def summary(self) -> str:
        """Such as "feed flow stepped up": without size and time, to group alarms by."""
        way = "up" if self.size > 0 else "down"
        verbs = {
            "step": f"{'was pushed' if self.held_by else 'stepped'} {way}",
            "drift": f"{'was pushed ever further' if self.held_by else 'drifted'} {way}",
            "oscillation": "began to oscillate",
            "noise": "turned erratic",
            "spike": f"spiked {way}",
            "stuck": "froze",
            "bias": f"began to read too {'high' if self.size > 0 else 'low'}",
        }
        return f"{self.channel} {verbs[self.kind]}"

    def sentence(self, record: Record) -> str:
        size = quantity(abs(self.size), self.unit)
        earlier = " or earlier" if self.earlier else ""
        when = record.at(self.start) + earlier
        amounts = {
            "drift": f"by {size} from {record.when(self.start)}{earlier}",
            "oscillation": f"{when}, by ±{size} every {record.lasting(self.period or 0)}",
            "noise": f"{when}, with a scatter of {size}",
            "stuck": f"at {rounded(self.size)} {self.unit}".rstrip() + f" {when}",
        }
        text = f"{self.summary} {amounts.get(self.kind, f'by {size} {when}')}"
        if self.stop is not None and self.kind != "spike":
            text += f", until {record.when(self.stop)}"
        if self.held_by:
            text += f", and the loop through {self.held_by} took it up"
        return f"{text}."

    def remarks(self) -> list[str]:
        """What a person should know before acting on it."""
        name, remarks = self.channel, []
        if self.kind == "stuck":
            remarks.append(
                f"{name} never stands still for so long in normal running. Check its sensor, "
                "its data link or, if it is a valve, its travel."
            )
        elif self.sensor:
            remarks.append(f"What {name} normally drives did not follow it, so suspect its sensor.")
        elif self.sensor is None:
            said = (
                f"The other channels leave open whether {name} really changed or its sensor failed."
            )
            hint = " It jumped faster than it normally moves, which hints at the sensor."
            remarks.append(said + hint if self.abrupt else said)
        else:
            remarks.append(f"What {name} drives followed it, so the change is real.")
        if self.sensor and self.followers:
            remarks.append("Others moved too, as when a controller acts on a false reading.")
        if self.rivals:
            remarks.append(f"The records cannot tell it from {joined(self.rivals)} as the cause.")
        if self.earlier:
            remarks.append(
                "It was under way in the earliest readings searched, so the order of events is "
                "unseen. Give a longer record, or diagnose an earlier window, to find its start."
            )
        elif self.start < 0:
            remarks.append("It began before the window, and was traced back through the record.")
        if self.evidence < 2:
            remarks.append("The evidence is slight: normal running comes close to it.")
        return remarks


def describe(fault: Fault, judge: Evidence, record: Record) -> Cause:
    """A fault that was found in the last steps of the record."""
    dynamics, shape, channel = judge.dynamics, fault.shape, fault.channel
    name, steps = dynamics.channels[channel], len(fault.own)
    first = len(record.times) - record.lead - steps
    followers = followers_of(judge, fault.effect, [channel])
    moved, own = (part[shape.start : shape.stop] for part in (fault.effect[:, channel], fault.own))
    in_loop = np.array(dynamics.channels)[dynamics.loops == dynamics.loops[channel]]
    valves = [one.channel for one in followers if one.channel in in_loop and one.driver == name]
    hidden = valves and shape.kind in ("step", "drift") and _level(moved) / _level(own) < 0.6
    course = own if hidden or fault.sensor else moved
    sizes = {
        "oscillation": np.sqrt(2) * course.std(),
        "noise": np.sqrt(np.mean(course**2)),
        "spike": course[np.abs(course).argmax()],
        "stuck": record.values[channel, -1] / dynamics.scales[channel],
    }
    return Cause(
        channel=name,
        start=first + shape.start,
        stop=None if shape.stop == steps else first + shape.stop,
        earlier=fault.earlier,
        kind="bias" if fault.sensor and shape.kind == "step" else shape.kind,
        size=float(sizes.get(shape.kind, _level(course)) * dynamics.scales[channel]),
        unit=record.physical_units[channel],
        period=shape.period and round(shape.period, 1),
        sensor=fault.sensor,
        evidence=float(fault.evidence),
        followers=followers,
        rivals=tuple(dynamics.channels[i] for i in fault.rivals),
        held_by=valves[0] if hidden else None,
        abrupt=bool(shape.kind == "step" and shape.abruptness > _ABRUPT),
    )


def followers_of(
    judge: Evidence, effect: np.ndarray, origins: list[int], visible: float = _VISIBLE
) -> tuple[Follower, ...]:
    """The channels that `effect` moves visibly, each with the quickest path that carried it."""
    dynamics, equations = judge.dynamics, judge.dynamics.equations
    pulls, peaks = np.abs(equations.pulls(effect)).sum(1), np.abs(effect).max(0)
    delays = np.zeros((len(peaks), len(peaks)))
    for driven, slot in np.argwhere(pulls > 0):
        driver, share = equations.drivers[driven, slot], pulls[driven, slot] / pulls[driven].max()
        # The fractions keep instant links in the graph, and give ties to the stronger link.
        delays[driver, driven] = equations.delay(driver, driven) + (2 - share) / 1000
        delays[driver, driven] += _DETOUR * (share < _CARRIES)
    after, through, _ = dijkstra(delays, indices=origins, return_predecessors=True, min_only=True)
    moved = np.flatnonzero((peaks > visible * judge.movement) & (through >= 0))
    return tuple(
        Follower(
            dynamics.channels[i],
            int(after[i] % _DETOUR),
            float(effect[np.abs(effect[:, i]).argmax(), i] * dynamics.scales[i]),
            dynamics.channels[through[i]],
        )
        for i in sorted(moved, key=lambda i: after[i] % _DETOUR)
    )


def _level(course: np.ndarray) -> float:
    """Where a course ends."""
    return float(course[-np.clip(len(course) // 8, 1, 6) :].mean()) or 1e-300
