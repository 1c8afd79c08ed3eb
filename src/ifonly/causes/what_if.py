"""What a window would have been, had some channels been set by hand."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ifonly.causes.cause import Follower
from ifonly.causes.diagnosis import NOT_PROOF
from ifonly.causes.record import Record, Verdict
from ifonly.errors import IfonlyError
from ifonly.models.constraints import position_of
from ifonly.models.dynamics.plant import Dynamics
from ifonly.report.blocks import Chart, Section, Table, Text
from ifonly.report.result import Result
from ifonly.text import counted, joined, quantity, rounded

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_GAP = 0.5  # spreads from the nearest normal reading
_TIED = 0.03  # the share of a channel's spread that is its own, below which it only follows


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class WhatIf(Result):
    """A window in which some channels were set, and all else happened as it did.

    Attributes
    ----------
    do, start
        Each channel's setting, and the step from which it holds.
    followers
        The channels that would have moved.
    verdict, new_verdict
        What the model says of the window, and of `counterfactual`.
    too_still
        Whether `new_verdict` is an alarm only because a set channel lacks its usual jitter.
    doubts
        Why the history does not support the answer; empty if it does.
    """

    json_format: ClassVar[str] = "ifonly-what-if"
    plots_module: ClassVar[str] = "ifonly.causes.plots"

    do: dict[str, np.ndarray]
    start: int
    followers: tuple[Follower, ...]
    verdict: Verdict
    new_verdict: Verdict
    too_still: bool
    doubts: tuple[str, ...]
    record: Record
    restored: np.ndarray  # (channels, steps) like the record's values

    @property
    def counterfactual(self) -> np.ndarray:
        """The window under the settings, shaped like the one given."""
        return self.record.as_given(self.restored)

    @property
    def supported(self) -> bool:
        """Whether normal running shows such settings, and what they lead to."""
        return not self.doubts

    @property
    def title(self) -> str:
        return "What if it had been set otherwise"

    @property
    def lead(self) -> str:
        return self.record.situation(str(self.verdict))

    @property
    def sentence(self) -> str:
        """The settings, their effect, and what the model would have said."""
        held = joined(
            f"{name} been held at {rounded(course[0])} {self.record.unit(name)}".rstrip()
            if np.ptp(course) == 0
            else f"{name} taken the course given"
            for name, course in self.do.items()
        )
        moved = counted(len(self.followers), "other channel") if self.followers else "little else"
        text = (
            f"Had {held} from {self.record.when(self.start)}, {moved} would have moved, and the "
            f"model would have said {self.new_verdict}."
        )
        if self.too_still:
            text += (
                " That is only because a reading held so still looks frozen: with its usual jitter "
                "there would be no alarm."
            )
        return text if self.supported else f"{text} The history does not support this answer."

    headline = sentence

    def sections(self) -> Sequence[Section]:
        record, rows = self.record, []
        for one in self.followers:
            place, unit = record.channels.index(one.channel), record.unit(one.channel)
            ends = record.values[place, -1], self.restored[place, -1]
            after = record.after(one.delay)
            rows.append((one.channel, after, *(quantity(end, unit, one.change) for end in ends)))
        effects = Table(["channel", "after", "ended at", "would end at"], rows, 3) if rows else None
        doubts = [Text(doubt, "caution") for doubt in self.doubts]
        words = NOT_PROOF
        if instant := [one.channel for one in self.followers if not one.delay]:
            words += (
                f" The effect on {joined(instant)} comes within a step. If a fast controller acts "
                "on that reading, the link may have been learnt backwards."
            )
        note = Text(words, "note")
        blocks = [*doubts, effects, Chart("plot_what_if"), note]
        return [Section("What would have moved", blocks, printed=True)]

    def _record(self) -> dict[str, Any]:
        names = ["do", "start", "supported", "too_still", "doubts", "followers"]
        names += ["verdict", "new_verdict"]
        window = {"channels": self.record.channels, "counterfactual": self.counterfactual}
        return {name: getattr(self, name) for name in names} | window

    def plot(self, ax: Any = None) -> "Figure":
        """The signals as recorded, and under the settings."""
        return self.draw(Chart("plot_what_if"), ax=ax)


def read_settings(do: Mapping[str, Any], dynamics: Dynamics, steps: int) -> dict[int, np.ndarray]:
    """Each channel's position, with its value at each of `steps`."""
    if not isinstance(do, Mapping) or not do:
        raise IfonlyError("Say what to set, as in do={'valve': 40}.")
    courses = {}
    for name, given in do.items():
        channel = position_of(name, dynamics.channels, "do")
        try:
            courses[channel] = np.broadcast_to(np.asarray_chkfinite(given, float), steps)
        except (TypeError, ValueError) as error:
            raise IfonlyError(
                f"Cannot set {name!r} to that. Give one finite number, or one for each of the "
                f"{steps} steps from the start on."
            ) from error
        low, high = dynamics.values[[0, -1], channel]
        if low == high and (courses[channel] != low).any():
            raise IfonlyError(
                f"{name!r} is always {rounded(low)} in the history, so its effect is unknown. "
                "Give a reference in which it varies."
            )
    return courses


def doubts_about(
    courses: dict[int, np.ndarray],
    dynamics: Dynamics,
    old: np.ndarray,
    new: np.ndarray,
    units: Sequence[str],
) -> tuple[str, ...]:
    """Why the history says too little of these settings. `old` and `new` are standard rows."""
    doubts = []
    for channel, course in courses.items():
        name, seen = dynamics.channels[channel], dynamics.values[:, channel]
        low, high = (quantity(end, units[channel], np.ptp(seen) / 5) for end in seen[[0, -1]])
        gap = np.abs(course[:, None] - seen).min(1).max() / (seen.std() or 1)
        if course.min() < seen[0] or course.max() > seen[-1]:
            doubts.append(f"In normal running {name} stayed between {low} and {high}.")
        elif gap > _GAP and seen[1] < course.max() and course.min() < seen[-2]:
            doubts.append(f"In normal running {name} hardly ever stood near this setting.")
        driven = dynamics.equations.drivers[channel, 0] >= 0
        if driven and dynamics.alone(channel, np.eye(1, 100)[0]).std() * 10 < _TIED:
            doubts.append(
                f"{name} has only ever moved with its drivers, so its own effect is unseen."
            )
        doubts += [
            f"The records do not show whether {link.driver} drives {link.driven} or the reverse. "
            "State it in links or no_links if you know."
            for link in dynamics.doubtful
            if name in (link.driver, link.driven)
        ]
    further = np.abs(dynamics.beyond(new)).max(0) - np.abs(dynamics.beyond(old)).max(0)
    if names := [dynamics.channels[i] for i in np.flatnonzero(further > 1) if i not in courses]:
        doubts.append(f"It takes {joined(names[:5])} well beyond what normal running shows.")
    return tuple(doubts)
