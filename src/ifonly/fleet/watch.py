"""Keeps a study up to date unattended, and tells people of each alarm that lasts."""

import secrets
import sqlite3
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ifonly.counterfactuals.explainer import Explainer
from ifonly.data.clock import read_duration
from ifonly.data.names import one_or_many
from ifonly.errors import IfonlyError
from ifonly.fleet.grouping.groups import FAINT, Mode, fault_modes
from ifonly.fleet.growing import GrowingStudy, RunOptions
from ifonly.fleet.messages import Receiver, deliver
from ifonly.fleet.sources.memory import as_source
from ifonly.fleet.status import FleetStatus, fleet_status, when
from ifonly.fleet.store.outbox import Outbox
from ifonly.fleet.study import Study
from ifonly.report.blocks import Section, Text
from ifonly.report.result import Result
from ifonly.storage.files import PathLike
from ifonly.text import counted

_FLOOD = 20  # old alarms in a first look, past which they share one message
_DAY = 86_400  # seconds, within which a machine's data may come and go without a further message
_MOST_LISTED = 20


@dataclass(frozen=True)
class Alert:
    """An alarm that has lasted, as its message has it. `id` is the same in every repeat.

    `likeness` tells of its group: the name and the notes, or that it is like no other case.
    """

    id: str
    machine: str
    case: int | None
    title: str
    sentence: str
    likeness: str = ""

    def __str__(self) -> str:
        return " ".join(f"{self.title}. {self.sentence} {self.likeness}".split())


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Check(Result):
    """What one look at the source found.

    Attributes
    ----------
    alerts
        The alarms that no earlier check has reported.
    status
        Every machine's, afterwards.
    error
        Why the source or the study could not be used; else empty.
    troubles
        Sentences on files that were left out, cases that failed and messages that wait.
    sent
        The messages that have now reached all receivers.
    """

    json_format = "ifonly-check"
    title = "Watch"

    status: FleetStatus
    alerts: list[Alert] = field(default_factory=list)
    error: str = ""
    troubles: list[str] = field(default_factory=list)
    sent: int = 0

    @property
    def headline(self) -> str:
        news = f"{counted(len(self.alerts), 'alarm')} to report. " if self.alerts else ""
        sent = f" Sent {counted(self.sent, 'message')}." if self.sent else ""
        unread = "Nothing new could be read. " if self.error else ""
        return f"{unread}{news}{self.status.headline}{sent}"

    def sections(self) -> list[Section]:
        told = {alert.case for alert in self.alerts} - {None}
        rest = [
            m for m in self.status.machines if m.case not in told or m.status == "no usable data"
        ]
        notes = [note for note in self.status.notes if note not in self.troubles]
        others = replace(self.status, machines=rest, notes=[*self.troubles, *notes])
        news = Section("New", [Text(str(alert)) for alert in self.alerts], printed=True)
        return [
            *([news] if self.alerts else []),
            *others.sections()[:-1],
            self.status.sections()[-1],
        ]

    def _record(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("alerts", "error", "troubles", "sent")}
        return own | self.status._record()


class Watch:
    """Follows a folder or a database into a study. Use `check` once, or iterate over `every`.

    It may be killed at any moment: the next one goes on, and no case or message is lost.

    Parameters
    ----------
    explainer, source, path, options
        As for `explain_fleet`. The source is a `Folder` or its path, or a `Query`.
    notify
        Apprise URLs, which need the extra `notify`. Each gets one message for each alarm that
        lasts, other than those that the study held as over before it was first watched. Each also
        gets one when files are left out, or machines no longer give usable data.
    silent_after
        The time without rows, such as "2h", after which a machine has no usable data. The study
        remembers it. By default it follows from the rhythm in which rows come.
    """

    def __init__(
        self,
        explainer: Explainer,
        source: Any,
        *,
        path: PathLike = "study.db",
        notify: str | Sequence[str] = (),
        silent_after: str | None = None,
        **options: Any,
    ) -> None:
        urls = dict.fromkeys(one_or_many(notify))
        self._receivers = [Receiver(url, place) for place, url in enumerate(urls, 1)]
        limit = None if silent_after is None else seconds(silent_after, "--silent-after")
        source, run = as_source(source, explainer), RunOptions(**options)
        self._growing = GrowingStudy(path, explainer, source, run)
        self.study = Study(path, self._growing.explainer)
        self._outbox = Outbox(self._growing.store.path)
        self._status, self._retry = fleet_status(self._outbox), True
        with self._outbox.transaction() as outbox:
            settings = outbox.settings()
            if not settings.identity:
                for incident in self._over(outbox.untold()):
                    outbox.set_told(incident["id"])
            settings.identity = settings.identity or secrets.token_hex(4)
            outbox.set_settings(replace(settings, silent_after=limit or settings.silent_after))

    def every(self, span: str | float = "1min") -> Iterator[Check]:
        """Check for ever, once in each `span`: text such as "10min", or seconds."""
        pause = seconds(span, "--every")
        while True:
            began = time.monotonic()
            yield self.check()
            time.sleep(max(began + pause - time.monotonic(), 0))

    def check(self) -> Check:
        """Take in what is new, explain it, and send what is due. Errors are in the result."""
        growing, error, troubles = self._growing, "", []
        alerts: list[Alert] = []
        down: set[Receiver] = set()
        sent = 0
        try:
            growing.read()
        except IfonlyError as refusal:
            error = str(refusal)
        try:
            self._status = fleet_status(self._outbox)
            alerts += self._write_messages()
            if self._receivers:  # People who wait for messages take none for good news.
                self._tell_of_left_out()
                self._tell_of_unusable()
            sent += deliver(self._outbox, self._receivers, down)
            # Alarms that people wait for are explained first, and each is sent at once.
            urgent = {incident["case_id"] for incident in self._outbox.untold()}
            cases = sorted(growing.store.unfinished(self._retry), key=lambda c: c not in urgent)
            self._retry = False
            for case in growing.explain(cases):
                if case in urgent:
                    alerts += self._write_messages()
                    sent += deliver(self._outbox, self._receivers, down)
            self._status = fleet_status(self._outbox)
            troubles = self._troubles(cases, down)
        except IfonlyError as refusal:
            error = str(refusal)
        return Check(
            status=self._status,
            alerts=alerts,
            error=error,
            troubles=troubles,
            sent=sent,
            provenance=self._status.provenance,
        )

    def _troubles(self, cases: list[int], down: set[Receiver]) -> list[str]:
        troubles = list(self._outbox.refusals())
        if failed := sorted(set(cases) & set(self._outbox.unfinished())):
            why = self._outbox.case(failed[0])["sentence"]
            troubles.append(f"{counted(len(failed), 'case')} failed. Case {failed[0]}: {why}")
        if waiting := len(self._outbox.unsent()):
            names = [r.name for r in self._receivers if r in down or not down]
            troubles.append(
                f"Not yet delivered to {' and '.join(names) or 'any receiver, as none is named'}: "
                f"{counted(waiting, 'message')}. The next check tries again."
            )
        return troubles

    def _over(self, incidents: list[sqlite3.Row]) -> list[sqlite3.Row]:
        """Those that have cleared, or whose machine is gone."""
        alive = {m.machine for m in self._status.machines if m.status in ("new alarm", "ongoing")}
        return [i for i in incidents if i["cleared"] is not None or i["machine"] not in alive]

    def _write_messages(self) -> list[Alert]:
        """Report each incident whose case is finished, in the transaction that marks it as told."""
        if not (untold := self._outbox.untold()):
            return []
        ready = any(incident["status"] != "pending" for incident in untold)
        modes = fault_modes(self._outbox) if ready else []
        with self._outbox.transaction() as outbox:
            untold, settings, alerts = outbox.untold(), outbox.settings(), []
            if len(old := self._over(untold)) > _FLOOD and not outbox.has_told():
                title = f"{len(old):,} earlier alarms were found in {self._growing.source.name}"
                words = "They had cleared, or their machines had stopped, before the watch began."
                alerts.append(Alert(f"{settings.identity}-0", "", None, title, words))
                for incident in old:
                    outbox.set_told(incident["id"])
            for incident in outbox.untold():
                if incident["status"] != "pending":
                    alerts.append(self._alert(incident, settings, modes))
                    outbox.set_told(incident["id"])
            for alert in alerts if self._receivers else ():
                place = self.study.path.name
                place = f"Case {alert.case} of {place}" if alert.case else f"See {place}"
                parts = alert.sentence, alert.likeness, f"{place}. Message {alert.id}."
                body = "\n\n".join(filter(None, parts))
                outbox.add_message(alert.id, alert.case, alert.title, body)
        return alerts

    def _tell_of_left_out(self) -> None:
        refusals, (count, at) = self._outbox.refusals(), self._outbox.settings().told_left_out
        more = len(refusals) > count
        if len(refusals) == count or (more and time.time() - at < _DAY):
            return
        with self._outbox.transaction() as outbox:
            if more:
                title = f"{counted(len(refusals), 'file')} could not be read"
                self._add_notice(outbox, title, refusals[::-1], "Their rows have not been judged.")
            told = len(refusals), time.time() if more else at
            outbox.set_settings(replace(outbox.settings(), told_left_out=told))

    def _tell_of_unusable(self) -> None:
        known = self._outbox.settings().told_unusable
        if not (known or self._status.counts["no usable data"]):
            return
        machines, now = fleet_status(self._outbox, patient=True).machines, time.time()
        unusable = {m.machine: m for m in machines if m.status == "no usable data"}
        with self._outbox.transaction() as outbox:
            settings = outbox.settings()
            known = settings.told_unusable
            told = {key: at for key, at in known.items() if key in unusable or now - at < _DAY}
            if news := [machine for key, machine in unusable.items() if key not in told]:
                who = news[0].name if len(news) == 1 else counted(len(news), "machine")
                meaning = "No alarm can be raised until usable rows come."
                self._add_notice(outbox, f"{who}: no usable data", news, meaning)
                told |= {machine.machine: now for machine in news}
            if told != known:
                outbox.set_settings(replace(settings, told_unusable=told))

    def _add_notice(self, outbox: Outbox, title: str, items: list[Any], meaning: str) -> None:
        name = f"{outbox.settings().identity}-{secrets.token_hex(4)}"
        lines = [str(item) for item in items[:_MOST_LISTED]]
        if len(items) > _MOST_LISTED:
            lines.append(f"And {len(items) - _MOST_LISTED:,} more.")
        parts = "\n".join(lines), meaning, f"See {self.study.path.name}. Message {name}."
        outbox.add_message(name, None, " ".join(title.split()), "\n\n".join(parts))

    def _alert(self, incident: sqlite3.Row, settings: Any, modes: list[Mode]) -> Alert:
        manifest = self._growing.manifest
        since, cleared = (
            key if key is None else when(settings.timebase, manifest.shape, key)
            for key in (incident["since"], incident["cleared"])
        )
        span = f"since {since}" if cleared is None else f"from {since}, cleared at {cleared}"
        verdict, sentence = incident["verdict"], incident["sentence"]
        named = manifest.goal.is_class and isinstance(verdict, str) and verdict != "alarm"
        alarm = f"alarm ({verdict})" if named else "alarm"
        title = " ".join(f"{incident['name']}: {alarm} {span}".split())
        if incident["status"] == "failed":
            sentence = f"It could not be explained: {sentence}"
        name, case = f"{settings.identity}-{incident['id']}", incident["case_id"]
        likeness = "".join(_likeness(mode) for mode in modes if case in mode.members)
        return Alert(name, incident["name"], case, title, sentence, likeness)


def _likeness(mode: Mode) -> str:
    others = counted(len(mode.members) - 1, "other case")
    if mode.new and len(mode.members) == 1:
        return f"This is new: no other case is like it ({mode.pattern})."
    if len(mode.members) == 1 or mode.name == FAINT:
        return ""
    lead = f"It is like {others}: {mode.name}{', which is new' if mode.new else ''}."
    return "\n".join([f"{lead} Notes on them:", *mode.notes]) if mode.notes else lead


def seconds(span: str | float, option: str) -> float:
    """For text such as "10min" or "2d", or a number of seconds."""
    text = str(span)
    try:
        length = read_duration(text).total_seconds() if text[-1:].isalpha() else float(text)
    except ValueError:
        length = 0
    if not length > 0:
        raise IfonlyError(
            f"Cannot use {span!r} for {option}. Give a span such as 30s, 10min or 2D."
        )
    return length
