"""How each machine stands now. One that is silent or cannot be judged is never called normal."""

import time
from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from ifonly.data.clock import show_minute
from ifonly.fleet.manifest import Captions
from ifonly.fleet.store.machines import Machine, MachineStore, Settings
from ifonly.fleet.timebase import SECOND, Timebase
from ifonly.report.blocks import Section, Table, Text, Tile
from ifonly.report.result import Provenance, Result
from ifonly.text import counted

State = Literal["new alarm", "ongoing", "no usable data", "cleared", "normal"]
STATES: tuple[State, ...] = get_args(State)  # the most urgent first
UNFINISHED = "Not all the data has been read yet."
_DAY, _GRACE = 86_400, 600  # seconds
_MOST_LISTED = 50


@dataclass(frozen=True)
class MachineStatus:
    """One machine, as it stands.

    Attributes
    ----------
    machine, name, unit
        Its number in the study, its name such as "pump 7", and its id as written, if it has one.
    status
        "new alarm", "ongoing", "cleared", "normal" or "no usable data".
    since
        When the alarm began or cleared, or the end of the last window that was judged. None for
        "normal", and for a machine that has never given a window.
    words
        Both of those, such as "ongoing since cycle 212".
    detail
        The explanation of its alarm, or why it cannot be judged.
    case
        The case that explains its alarm, also where it has since cleared or fallen silent.
    last_row
        The time of its latest row.
    """

    machine: int
    name: str
    unit: Any
    status: State
    since: Any
    words: str
    detail: str
    case: int | None
    last_row: Any

    def __str__(self) -> str:
        return f"{self.name}: {self.words}. {self.detail}".strip()


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class FleetStatus(Result):
    """The `machines` of a study, the most urgent first. `notes` are on files that were not read."""

    json_format = "ifonly-status"
    title = "Machines"

    machines: list[MachineStatus]
    notes: list[str]
    gapped: list[str]  # machines whose past has stretches that no window covers
    unfinished: bool  # the study has not read all that its last run found

    @property
    def counts(self) -> Counter[str]:
        """Machines by status."""
        return Counter(machine.status for machine in self.machines)

    @property
    def doubts(self) -> list[str]:
        """Sentences on whatever keeps a summary of the alarms from being the whole story."""
        silent = [machine for machine in self.machines if machine.status == "no usable data"]
        doubts = [UNFINISHED] if self.unfinished else []
        if silent:
            count = counted(len(silent), "machine")
            doubts.append(f"There is no verdict on the present state of {count}. {silent[0]}")
        if self.gapped:
            doubts.append(
                f"There are holes that no window covers in the records of "
                f"{counted(len(self.gapped), 'machine')}, such as {self.gapped[0]}."
            )
        return doubts

    def table(self) -> pd.DataFrame:
        """One row for each machine, with the attributes of `MachineStatus`."""
        return pd.DataFrame(self.machines, columns=list(MachineStatus.__annotations__))

    @property
    def headline(self) -> str:
        if not self.machines:
            return "No machine has sent rows with times yet."
        words = {
            "new alarm": "with a new alarm",
            "ongoing": "with an ongoing alarm",
            "no usable data": "without usable data",
        }
        parts = [
            f"{count:,} {words.get(state, state)}"
            for state in STATES
            if (count := self.counts[state])
        ]
        return f"{counted(len(self.machines), 'machine')}: {', '.join(parts)}."

    def tiles(self) -> list[Tile]:
        tones: Any = ("bad", "bad", "caution", "", "")
        return [
            Tile(
                state.capitalize(),
                f"{self.counts[state]:,}",
                "",
                tone if self.counts[state] else "",
            )
            for state, tone in zip(STATES, tones, strict=True)
        ]

    def sections(self) -> list[Section]:
        told = [m for m in self.machines if m.status != "normal" or m.detail]
        blocks: list[Any] = [Text(note, "caution") for note in self.notes]
        blocks += [Text(str(machine)) for machine in told[:_MOST_LISTED]]
        if len(told) > _MOST_LISTED:
            blocks.append(Text(f"And {len(told) - _MOST_LISTED:,} more.", "muted"))
        rows = [(m.name, m.words, show_minute(m.last_row)) for m in self.machines]
        return [
            *([Section("What needs attention", blocks, printed=True)] if blocks else []),
            Section("All machines", [Table(("Machine", "Status", "Latest row"), rows)]),
        ]

    def _record(self) -> dict[str, Any]:
        return {"counts": self.counts, "machines": self.machines, "notes": self.notes}


def fleet_status(store: MachineStore, live: bool = True, patient: bool = False) -> FleetStatus:
    """Its cost depends on the number of machines, and not on the length of their records.

    Unless it is `live`, the records are taken as history, and their age makes no machine silent.
    If it is `patient`, a machine may lag one delivery behind the others.
    """
    with store.snapshot() as store:
        manifest, settings, notes = store.manifest(), store.settings(), store.notes()
        machines, incidents = store.machines(), store.latest_incidents()
    statuses = []
    if manifest and settings.timebase:
        timebase, written = settings.timebase, store.path.stat().st_mtime
        board = _Board(settings, timebase, manifest.shape, machines, written, live, patient)
        statuses = [board.status(m, incidents.get(m.id)) for m in machines if not m.retired]
    return FleetStatus(
        machines=sorted(statuses, key=lambda machine: STATES.index(machine.status)),
        notes=notes,
        gapped=[machine.name for machine in machines if machine.stretches > 1],
        unfinished=settings.reading,
        provenance=manifest.provenance if manifest else Provenance(),
    )


class _Board:
    """The rules, which docs/watch.md gives in words. Spans are in seconds."""

    def __init__(
        self,
        settings: Settings,
        timebase: Timebase,
        shape: Captions,
        machines: list[Machine],
        written: float,
        live: bool,
        patient: bool,
    ) -> None:
        self._settings, self._timebase, self._shape = settings, timebase, shape
        self._live, self._patient = live, patient
        self._now, self._written, self._dated = time.time(), written, timebase.clock.dated
        self._step = timebase.step / SECOND if self._dated else 0
        self._grace = max(2.5 * self._step, min(_GRACE, shape.length * self._step))
        # One machine's wrong clock must not make all the others look late.
        credible = [m.last for m in machines if m.last / SECOND < self._now + _DAY]
        self._newest = max(credible or [machine.last for machine in machines], default=0)

    def status(self, machine: Machine, incident: Any) -> MachineStatus:
        standing = incident is not None and incident["cleared"] is None
        state: State = "normal"
        since, detail, case = None, "", None
        if why := self._unusable(machine):
            state, since, detail = "no usable data", machine.judged, why
            if standing:
                case = incident["case_id"]
                detail += f" It was in alarm from {self._when(incident['since'])}."
        elif standing:
            new = self._is_recent(machine, incident["raised"]) and incident["answer"] == "open"
            state, since = "new alarm" if new else "ongoing", incident["since"]
            case, detail = incident["case_id"], incident["sentence"] or "It is being explained."
        elif incident is not None and self._is_recent(machine, incident["cleared"]):
            state, since, case = "cleared", incident["cleared"], incident["case_id"]
        if state in ("normal", "cleared") and machine.unconfirmed:
            detail = (
                f"{counted(machine.unconfirmed, 'recent window')} had an alarm, too few to count."
            )
        joint = "at" if state == "cleared" else "since"
        words = state if since is None else f"{state} {joint} {self._when(since)}"
        return MachineStatus(
            machine.id,
            machine.name,
            machine.unit,
            state,
            self._time(since),
            words,
            detail,
            case,
            self._time(machine.last),
        )

    def _unusable(self, machine: Machine) -> str:
        if self._is_silent(machine):
            return f"Its last row is from {self._when(machine.last)}."
        if machine.trouble or machine.judged is None:
            return f"Its latest rows cannot be judged: {machine.trouble or 'they are too few.'}"
        if machine.calm is None and machine.unconfirmed < self._settings.lasts:
            return "Its few windows are all alarms, too few to count."
        return ""

    def _is_silent(self, machine: Machine) -> bool:
        unheard = self._now - (machine.heard or self._written) if self._live else 0.0
        behind, limit = 0.0, self._settings.silent_after
        if self._dated and self._newest > machine.last:
            behind = np.ptp(self._timebase.steps([machine.last, self._newest])) * self._step
        if limit is not None:
            return max(unheard, behind) > limit
        if not self._dated:
            return machine.missed or unheard > 1.5 * _DAY
        rhythm = min((machine.advance or float("inf")) / SECOND, max(_DAY, self._step))
        lag = self._grace + (rhythm if self._patient else 0)
        return behind > lag or unheard > 1.5 * rhythm + max(self._grace, _GRACE)

    def _is_recent(self, machine: Machine, key: float) -> bool:
        """Within the machine's last day or, where times are numbers, its latest rows."""
        usual = machine.advance or self._shape.length * self._timebase.step
        return machine.last - key < (_DAY * SECOND if self._dated else usual)

    def _time(self, key: float | None) -> Any:
        if key is None:
            return None
        [local] = self._timebase.local([key])
        return pd.Timestamp(local) if self._dated else local.item()

    def _when(self, key: float) -> str:
        return when(self._timebase, self._shape, key)


def when(timebase: Timebase, shape: Captions, key: float) -> str:
    """Such as "cycle 212", or a date."""
    shown = show_minute(timebase.local([key])[0])
    return shown if timebase.clock.dated else f"{shape.time} {shown}"
