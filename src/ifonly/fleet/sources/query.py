"""Rows from a database. Its address may hold a password, which nothing here lets out."""

import csv
import hashlib
import itertools
import re
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any
from urllib.parse import quote, quote_plus
from uuid import UUID

import msgspec
import numpy as np
import pandas as pd

from ifonly.data import roles
from ifonly.data.io.tables import read_panel
from ifonly.data.panel import Panel
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError, listing, require
from ifonly.fleet.sources.delivery import Delivery, Request, SourceDown
from ifonly.fleet.sources.folder import Folder, names_of
from ifonly.models.model import Model

_ROWS_AT_ONCE = 200_000
_ROWS_TO_GUESS = 1000  # which column holds the times
_LAGGARDS = 50  # the oldest marks, which get terms of their own so that they hold back no others
_SEARCH_SECONDS = 3600  # between looks for new machines with old rows, which no index can serve
_CONNECT_SECONDS = 10
_REFETCHED_STEPS = 5  # so that resampling sees its last steps whole
_TYPES: dict[str, Callable[[str], Any]] = {
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
    **{kind.__name__: kind for kind in (int, float, Decimal, UUID)},
}
Typed = tuple[str, str]  # a value's type and text, so that it goes back to the database as it came


@dataclass(frozen=True)
class Bookmark:
    """For each unit, the time up to which its rows have been fetched."""

    query: str = ""  # a digest
    marks: list[tuple[Typed, Typed]] = field(default_factory=list)


class Query:
    """The rows of a SELECT, as a source for a study. It needs the extra `sql`.

    Only rows past the last time seen of their machine are fetched.

    Parameters
    ----------
    url
        As SQLAlchemy takes it, such as "postgresql+psycopg://user:password@host/plant" or
        "sqlite:///plant.db". A study records only the database's name.
    sql
        A SELECT with a column of times, or the name of a table or view.
    notify, options
        As for a `Folder`.
    """

    def __init__(self, url: str, sql: str, *, notify: Any = None, **options: Any) -> None:
        sqlalchemy = self._sa = require("sqlalchemy", "sql", "A database")
        try:
            self._url = address = sqlalchemy.make_url(url)
            self._is_file = address.get_backend_name() == "sqlite"
            if not self._is_file and "@" in f"{address.host}{address.database}{address.query}":
                raise ValueError
        except (ValueError, sqlalchemy.exc.ArgumentError):
            raise IfonlyError(
                "Cannot read the database's URL. Write it as dialect://user:password@host/name, "
                "with %40 for any @ in the password."
            ) from None
        self.name = f"database {Path(address.database or address.get_backend_name()).name}"
        self._sql = sql.strip().rstrip(";")
        if re.fullmatch(r"[\w.]+", self._sql):
            self._sql = f"SELECT * FROM {self._sql}"
        self._reader = Folder(self.name, notify=notify, **options)
        self._named = options.get("unit"), options.get("time")
        self._searched = -float("inf")

    def __repr__(self) -> str:
        return f"Query({self.name!r})"

    @property
    def options(self) -> dict[str, Any]:
        return self._reader.options

    def reference(self, model: Any) -> Windows:
        """Windows for an explainer, from the latest 200,000 rows."""
        model = model if isinstance(model, Model) else Model(model)
        with self._connection() as db:
            rows, _, when = self._rows(db, None, model.signature.time)
            latest = self._sa.select(rows).order_by(when.desc()).limit(_ROWS_AT_ONCE)
            fetched = db.execute(latest).all()[::-1]
        if not fetched:
            raise SourceDown(f"The query gives no rows of {self.name} yet. Give a --reference.")
        with _as_file(rows.c.keys(), fetched) as path:
            return self._reader.reference(model, path).replace(source=self.name)

    def deliveries(self, request: Request) -> Iterator[Delivery]:
        digest = hashlib.sha256(self._sql.encode()).hexdigest()
        stored = msgspec.json.decode(request.bookmarks.get(self.name, b"{}"), type=Bookmark)
        pairs = stored.marks if stored.query == digest else []
        marks = {_value(unit): _value(moment) for unit, moment in pairs}
        search = time.monotonic() - self._searched > _SEARCH_SECONDS
        for done in itertools.count():
            request.progress("Finding the alarms", done, done + 1)
            with self._connection() as db:
                rows, unit, when = self._rows(db, *names_of(request.like))
                new = self._sa.select(rows).where(*self._unseen(unit, when, marks, search))
                fetched = db.execute(new.order_by(when).limit(_ROWS_AT_ONCE)).all()
            columns, full, before = rows.c.keys(), len(fetched) == _ROWS_AT_ONCE, dict(marks)
            moments = [row[columns.index(when.name)] for row in fetched]
            if full:  # rows of the last time may lie on both sides of the limit
                fetched = fetched[: moments.index(moments[-1]) or None]
            if fetched:
                with _as_file(columns, fetched) as path:
                    panel = self._reader.panel_like(path, request)
                owner = None if unit is None else columns.index(unit.name)
                owners = [None if owner is None else row[owner] for row in fetched]
                marks |= _marks(owners, moments[: len(fetched)], panel, request)
                if request.reading.get("resample"):  # a first step may lack rows that came before
                    known = panel.ids.astype(str).isin(list(map(str, before))) | (None in before)
                    panel = panel.take(~(panel.firsts & known[panel.units]))
                bookmark = Bookmark(digest, [(_typed(u), _typed(t)) for u, t in marks.items()])
                yield Delivery(self.name, bookmark, panel, arrived=time.time())
            if not full or marks == before:
                break
        if search:
            self._searched = time.monotonic()

    def _rows(self, db: Any, unit: str | None, when: str | None) -> tuple[Any, Any, Any]:
        """The query as a table, with its columns of ids and of times."""
        sa = self._sa
        inner = sa.text(self._sql.replace(":", r"\:") + "\n")
        empty = sa.select(sa.text("*")).select_from(inner.columns().subquery("readings"))
        names = pd.DataFrame(columns=list(db.execute(empty.where(sa.false())).keys()))
        rows = inner.columns(*(sa.column(sa.quoted_name(n, None)) for n in names)).subquery(
            "readings"
        )
        unit, when = (
            roles.find(names, own or usual)
            for own, usual in zip(self._named, (unit, when), strict=True)
        )
        if when is None and (first := db.execute(sa.select(rows).limit(_ROWS_TO_GUESS)).all()):
            with _as_file(list(names), first) as path:
                when = roles.find(names, read_panel(path).time)
        if when is None:
            raise IfonlyError(f"Name the column of times with --time: {listing(names.columns)}.")
        return rows, None if unit is None else rows.c[unit], rows.c[when]

    def _unseen(self, unit: Any, when: Any, marks: dict[Any, Any], search: bool) -> list[Any]:
        """The conditions for rows past their unit's mark. One machine may lag behind the others."""
        sa, present = self._sa, [when.is_not(None)]

        def bound(value: Any) -> Any:
            return sa.bindparam(None, value, sa.types.NullType())  # the database knows its type

        if not marks:
            return present
        if unit is None:
            return [when > bound(max(marks.values()))]
        units: dict[Any, list[Any]] = {}
        for owner, moment in sorted(marks.items(), key=lambda mark: mark[1]):
            units.setdefault(moment, []).append(bound(owner))
        groups = [(unit.in_(owners), bound(moment)) for moment, owners in units.items()]
        apart = min(_LAGGARDS, len(groups) - 1)
        floor, others = when > groups[apart][1], groups[apart + 1 :]
        terms = [floor & (when > sa.case(*others, else_=groups[apart][1])) if others else floor]
        terms += [among & (when > moment) for among, moment in groups[:apart]]
        # A new machine's cycles start from 1, whatever the others have reached.
        if search or not isinstance(next(iter(units)), date | str):
            terms.append(unit.not_in([bound(owner) for owner in marks]))
        return [*present, sa.or_(*terms)]

    @contextmanager
    def _connection(self) -> Iterator[Any]:
        """A new one each time, so that a server that has restarted needs no care."""
        url, sa = self._url, self._sa
        if self._is_file and not url.query and not Path(url.database or "").is_file():
            raise SourceDown(f"There is no database at {url.database}. Check the path.")
        if url.get_backend_name() in ("postgresql", "mysql") and url.get_driver_name() != "pg8000":
            url = url.set(query={"connect_timeout": str(_CONNECT_SECONDS), **url.query})
        try:
            engine = sa.create_engine(url, poolclass=sa.NullPool)
        except (ImportError, ValueError, TypeError, sa.exc.SQLAlchemyError) as error:
            raise IfonlyError(
                f"Cannot use {url.drivername} ({self._scrubbed(error)}). Install its driver, or "
                "name one that you have, as in postgresql+psycopg://."
            ) from None
        try:
            with engine.connect() as db:
                yield db
        except (OSError, TypeError, sa.exc.SQLAlchemyError) as error:
            raise SourceDown(f"Cannot read {self.name}: {self._scrubbed(error)}.") from None

    def _scrubbed(self, error: Exception) -> str:
        """The driver's own words, without the statement and without anything secret."""
        text = str(getattr(error, "orig", None) or error)
        given = [value for values in self._url.normalized_query.values() for value in values]
        secrets = [self._url.password, *given, *re.split("[;=]", ";".join(given))]
        for secret in sorted(filter(None, secrets), key=len, reverse=True):
            for form in (secret, quote(secret, safe=""), quote_plus(secret)):
                text = text.replace(form, "***")
        return " ".join(text.split())[:300].rstrip(".")


@contextmanager
def _as_file(columns: Sequence[str], rows: Sequence[Any]) -> Iterator[Path]:
    """Rows go through the readers of exports, and so mean the same as they would in one."""
    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder, "query.csv")).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([columns, *rows])
        yield path


def _marks(owners: list[Any], moments: list[Any], panel: Panel, request: Request) -> dict[Any, Any]:
    """Each unit's last time, or an earlier one where rows yet to come may add to its last steps."""
    if isinstance(moments[0], str) and not re.match(r"\d{4}-\d\d-\d\d", moments[0]):
        raise IfonlyError(
            f"The database cannot sort times like {moments[0]!r}. Convert them in the query, to "
            "dates, numbers or text like 2024-03-01 14:30."
        )
    if not (request.reading.get("resample") or panel.info.tags):
        return dict(zip(owners, moments, strict=True))
    numeric = not isinstance(moments[0], date | str)
    times = pd.Series(
        np.array(moments, float) if numeric else pd.to_datetime(moments, utc=True, format="ISO8601")
    )
    steps: Any = request.like.times
    refetched = _REFETCHED_STEPS if request.reading.get("resample") else 0
    span = np.median(np.diff(steps[0])) * refetched
    if numeric and steps.dtype.kind == "M":  # Unix times, in any unit
        share = min(span / (np.ptp(panel.local_times) + span), 1) if span else 0
        span = (times.max() - times.min()) * share
    settled = times < times.groupby(list(map(str, owners))).transform("max") - span
    return {owners[row]: moments[row] for row in np.flatnonzero(settled)}


def _typed(value: Any) -> Typed:
    return type(value).__name__, str(value)


def _value(typed: Typed) -> Any:
    kind, text = typed
    return None if kind == "NoneType" else _TYPES.get(kind, str)(text)
