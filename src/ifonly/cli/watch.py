"""`ifonly watch`."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from ifonly.cli.console import output_aside, progress_bar, tell
from ifonly.cli.options import Json
from ifonly.cli.outputs import check_outputs
from ifonly.cli.searching import Searching
from ifonly.cli.studying import Studying, source_options
from ifonly.cli.subject import SubjectOptions
from ifonly.data.names import names_in
from ifonly.errors import IfonlyError
from ifonly.progress import Progress, silent

if TYPE_CHECKING:
    from ifonly.fleet.watch import Check, Watch

TROUBLE, ERROR, NEW_ALARM, SILENT = 1, 2, 4, 8


def watch(
    source: Annotated[str, Parameter(env_var="IFONLY_SOURCE")],
    /,
    *,
    query: str | None = None,
    options: SubjectOptions,
    studying: Studying = Studying(),
    searching: Searching = Searching(),
    notify: Annotated[
        list[str] | None,
        Parameter(env_var="IFONLY_NOTIFY", env_var_split=lambda _, text: text.split()),
    ] = None,
    once: bool = False,
    every: str = "1min",
    silent_after: str | None = None,
    retire: str | None = None,
    as_json: Json = False,
) -> int:
    """Follow a folder or a database, and tell people of new alarms.

    It adds to the study as 'ifonly fleet' does, and rides out a source or a receiver that is down.
    With --once, the exit status is the sum of: 4 for new alarms, 8 for machines without usable
    data, 2 for an error, and 1 for a file, a case or a message that failed.

    Examples:
      ifonly watch exports/ --model pump.ifonly --notify mailtos://me:password@example.com
      ifonly watch exports/ --model pump.ifonly --study pumps.db --once
      ifonly watch postgresql+psycopg://host/plant --query readings --model pump.ifonly

    Parameters
    ----------
    source
        A folder, a file that grows, or a database's SQLAlchemy URL.
    query
        For a database: a SELECT, or the name of a table or view.
    notify
        An Apprise URL that gets a message for each alarm that lasts. Repeat it for more.
    once
        Look once and stop, as for cron.
    every
        The time from one look to the next, such as 30s or 10min.
    silent_after
        The time without rows after which a machine has no usable data, such as 2h or 8D. By default
        it follows from the rhythm in which rows come.
    retire
        Machines that are out of service, by id or name and separated by commas. They are not
        reported as silent.
    """
    from ifonly.fleet.sources.delivery import SourceDown
    from ifonly.fleet.watch import Watch, seconds

    pause, rows = seconds(every, "--every"), _source(source, query, options)
    inputs = [None if query else source, *studying.inputs(options, searching)]
    check_outputs(inputs, files={studying.study: "study"})

    def begin(progress: Progress) -> "Watch":
        explainer = studying.explainer(rows, options, searching, progress)
        keywords = studying.keywords(searching, progress)
        made = Watch(explainer, rows, notify=notify or (), silent_after=silent_after, **keywords)
        for machine in names_in(retire or ""):
            made.study.retire(machine)
        return made

    if once:
        with progress_bar() as progress:
            check = begin(progress).check()
        if check.alerts or not check.error:
            print(check.to_json() if as_json else check, flush=True)
        if check.error:
            tell([f"ifonly: {check.error}"])
            return ERROR + (NEW_ALARM if check.alerts else 0)
        unusable = check.status.counts["no usable data"] or not check.status.machines
        flags = {TROUBLE: check.troubles, NEW_ALARM: check.alerts, SILENT: unusable}
        return sum(flag for flag, raised in flags.items() if raised)
    log = _Log(as_json)
    while True:
        try:
            with output_aside():
                watching = begin(silent)
            break
        except SourceDown as error:  # a new study needs its source for a reference
            log.note_error(str(error))
            time.sleep(pause)
    tell([f"Watching {rows.name} every {every}. Ctrl-C stops."])
    checks = iter(watching.every(pause))
    while True:
        with output_aside():
            latest = next(checks, None)
        if latest is None:
            return 0
        log.note(latest)


def _source(source: str, query: str | None, options: SubjectOptions) -> Any:
    from ifonly.fleet.sources.folder import Folder
    from ifonly.fleet.sources.query import Query

    if ("://" in source) != (query is not None):
        raise IfonlyError(
            "A database needs both its URL and --query, as in sqlite:///plant.db --query readings. "
            "A folder needs neither."
        )
    if query is None:
        return Folder(Path(source), **source_options(options))
    return Query(source, query, **source_options(options))


class _Log:
    """Prints what has changed since the last check, so that a quiet night leaves no lines."""

    def __init__(self, as_json: bool) -> None:
        self._as_json, self._error = as_json, ""
        self._states: dict[str, str] | None = None
        self._notes: list[str] = []

    def note_error(self, error: str) -> None:
        if error != self._error:
            words = f"{error} Trying again." if error else "Reading works again."
            tell([f"{time.strftime('%F %T')} {words}"])
        self._error = error

    def note(self, check: "Check") -> None:
        self.note_error(check.error)
        notes = list(dict.fromkeys([*check.troubles, *check.status.notes]))
        tell(f"{time.strftime('%F %T')} {note}" for note in notes if note not in self._notes)
        known, machines = self._states or {}, check.status.machines
        turned = [m for m in machines if m.status != known.get(m.name, "normal")]
        told = {alert.case for alert in check.alerts} - {None}
        if turned or check.alerts or check.sent or self._states is None:
            lines = [*check.alerts, *(m for m in turned if m.case not in told), check.headline]
            stamped = "\n".join(f"{time.strftime('%F %T')} {line}" for line in lines)
            print(check.to_json() if self._as_json else stamped, flush=True)
        self._states, self._notes = {m.name: m.status for m in machines}, notes
