"""What a learnt detector knows about itself: its input, its history and its false alarms."""

from dataclasses import dataclass
from typing import Annotated

import msgspec

from ifonly.data.clock import Clock
from ifonly.data.limits import LONGEST_WINDOW
from ifonly.errors import listing
from ifonly.models.card import Card
from ifonly.models.detection.threshold import FalseAlarms
from ifonly.text import counted, text_table

_SHOWN = 10  # stretches that were set aside


@dataclass(frozen=True)
class SetAside:
    """A stretch of the history that looks like a fault, and was not learnt."""

    unit: str | None
    start: str
    end: str
    rows: int
    channel: str  # the one that stood out most


@dataclass(frozen=True, kw_only=True)
class DetectorCard(Card):
    """The windows that a detector from `train` takes, what it learnt, and how often it errs."""

    kind: str = "detector"
    channels: tuple[str, ...]
    physical_units: tuple[str, ...]
    length: Annotated[int, msgspec.Meta(ge=2, le=LONGEST_WINDOW)]
    step: float | None  # between samples, in seconds if the times were dates
    clock: Clock | None  # the table's, if it had opening hours
    unit: str | None  # the table's columns
    time: str | None
    ignored: dict[str, str]  # channels that it takes but never reads, and why
    settings: tuple[str, ...]
    regimes: int
    switches: tuple[str, ...]  # may jump between their usual values at any time
    constants: tuple[str, ...]
    wandering: tuple[str, ...]  # judged by their changes
    tied: dict[str, tuple[str, ...]]  # judged against these wandering ones
    rows: int
    units: int
    period: tuple[str, str] | None
    set_aside: tuple[SetAside, ...]
    split: Annotated[str, msgspec.Meta(pattern="^(unit|time)$")]
    threshold: float
    false_alarms: FalseAlarms

    def __str__(self) -> str:
        source = f" of {counted(self.units, 'unit')}" if self.units > 1 else ""
        period = ", from {} to {}".format(*self.period) if self.period else ""
        lines = [
            f"A detector that reads {self.length:,} steps of "
            f"{counted(len(self.channels), 'channel')} and answers 'normal' or 'alarm'.",
            f"It learnt normal running from {counted(self.rows, 'row')}{source}{period}.",
            *self._roles(),
            *self._set_aside(),
            "",
            *self._false_alarms(),
        ]
        return "\n".join(lines)

    def _roles(self) -> list[str]:
        lines = []
        if self.regimes > 1:
            regimes = counted(self.regimes, "operating regime")
            lines.append(f"Judged within {regimes}, found from {', '.join(self.settings)}.")
        for names, sentence in (
            (self.switches, "Free to switch between their usual values"),
            (self.constants, "Never moved, so a move is an alarm"),
            (self.wandering, "Judged by their changes, as they wander and may slowly go further"),
        ):
            if names:
                lines.append(f"{sentence}: {listing(names, 6)}.")
        if self.tied:
            lines.append(f"Judged against those, which they follow: {listing(self.tied, 6)}.")
        return lines + self._ignoring()

    def _set_aside(self) -> list[str]:
        if not self.set_aside:
            return []
        share = _rate(sum(stretch.rows for stretch in self.set_aside) / self.rows)
        rows: list[tuple[str, ...]] = [(self.unit or "", "from", "to", "rows", "most unusual")]
        rows += [
            (odd.unit or "", odd.start, odd.end, f"{odd.rows:,}", odd.channel)
            for odd in self.set_aside[:_SHOWN]
        ]
        if self.units == 1:
            rows = [row[1:] for row in rows]
        table = text_table(rows, right=[len(rows[0]) - 2])
        if (more := len(self.set_aside) - _SHOWN) > 0:
            table.append(f"  and {more:,} more, which the JSON lists")
        return [
            "",
            f"Set aside as likely faults: {share} of the rows. Their like will raise an alarm, "
            "and they are not counted below.",
            *table,
        ]

    def _false_alarms(self) -> list[str]:
        test = self.false_alarms
        others = "units" if self.split == "unit" else "stretches"
        lines = [
            f"A score above {self.threshold:.3g} is an alarm. That is set for false alarms in "
            f"{_rate(test.asked)} of windows.",
            f"On {others} that neither taught it nor set the threshold, it raised {test.alarms:,} "
            f"in {counted(test.windows, 'window')} ({_rate(test.measured)})"
            + (f", as {counted(test.episodes, 'episode')}." if test.alarms else "."),
        ]
        span = f"{_rate(test.low)} to {_rate(test.high)}"
        if test.low > test.asked:
            verdict = (
                f"That is more than was asked: expect {span}, as the {others} differ from each "
                "other. Give more normal running, or a lower --false-alarms."
            )
        elif test.confirmed:
            verdict = f"That confirms it: the true rate is likely {span}."
        else:
            verdict = (
                f"That is too little history to confirm it: the true rate may be up to "
                f"{_rate(test.high)}."
            )
        return [*lines, verdict]


def _rate(share: float) -> str:
    """To two digits however small it is, which `text.percent` does not give."""
    return f"{float(f'{100 * share:.2g}'):g}%"
