"""The study file: one SQLite database, brought up to date by numbered migrations."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import Any, Self

from ifonly.errors import IfonlyError

# Each file's name starts with the version that it brings a study to.
MIGRATIONS = {int(path.name[:4]): path for path in Path(__file__).parent.glob("migrations/*.sql")}
_APPLICATION = int.from_bytes(b"ifon")
_PATIENCE = 30  # seconds to wait for another writer
_WHOLE = "The study is whole, with all that was finished."
_ADVICE = {
    sqlite3.SQLITE_FULL: f"Free some space, and run the same command again. {_WHOLE}",
    sqlite3.SQLITE_IOERR: f"See that its disk is connected and not full. {_WHOLE}",
    sqlite3.SQLITE_BUSY: f"Another program is writing to it: try again later. {_WHOLE}",
    sqlite3.SQLITE_READONLY: "Copy it to a folder in which you may write.",
    sqlite3.SQLITE_CANTOPEN: "See that it exists, that its folder can be written and is not full.",
}


class StudyError(IfonlyError):
    """The study's file cannot be read or written, whatever the data and the model are."""


@dataclass(frozen=True)
class Database:
    """Outside a `transaction` each query connects anew, so no thread shares a connection."""

    path: Path
    _transaction: sqlite3.Connection | None = None

    def create(self) -> None:
        """Make an empty study, unless there is a file already."""
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.open("ab").close()
        except OSError as error:
            raise IfonlyError(
                f"Cannot write {self.path}: {error.strerror}. Choose another path."
            ) from error
        self.migrate()

    def migrate(self) -> None:
        """Apply the migrations that the file lacks. Other programs' databases are left alone."""
        if not self.path.is_file():
            raise IfonlyError(f"There is no study at {self.path}. Make one with 'ifonly fleet'.")
        if not self._missing_migrations():
            return
        with self.transaction() as store:
            for version in store._missing_migrations():
                statement = ""  # executescript would commit before it began
                for line in MIGRATIONS[version].read_text("utf-8").splitlines(keepends=True):
                    statement += line
                    if sqlite3.complete_statement(statement):
                        store._rows(statement)
                        statement = ""
                store._rows(f"PRAGMA user_version = {version}")
            store._rows(f"PRAGMA application_id = {_APPLICATION}")

    @contextmanager
    def transaction(self) -> Iterator[Self]:
        """A store whose changes are on disk when the block ends, or else have left no trace.

        The journal is a rollback one: unlike a write-ahead log, it keeps all that is committed in
        the study's own file, and it works on network drives.
        """
        with self._connection() as db:
            db.execute("PRAGMA synchronous = EXTRA")
            db.execute("BEGIN IMMEDIATE")
            yield replace(self, _transaction=db)
            db.execute("COMMIT")

    @contextmanager
    def snapshot(self) -> Iterator[Self]:
        """A store to read several things from, between which no run can write."""
        with self._connection() as db:
            db.execute("BEGIN")
            yield replace(self, _transaction=db)

    def _rows(self, sql: str, values: Any = ()) -> list[sqlite3.Row]:
        with self._connection() as db:
            return db.execute(sql, values).fetchall()

    def _insert(self, table: str, rows: Any) -> None:
        """Add whole rows. A key of None is numbered by the database."""
        if rows := list(rows):
            with self._connection() as db:
                db.executemany(f"INSERT INTO {table} VALUES ({','.join('?' * len(rows[0]))})", rows)

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        if self._transaction:
            yield self._transaction
            return
        try:
            address = sqlite_address(self.path.resolve())
            with closing(sqlite3.connect(address, _PATIENCE, isolation_level=None, uri=True)) as db:
                db.row_factory = sqlite3.Row
                db.execute("PRAGMA trusted_schema = OFF")
                yield db
        except sqlite3.Error as error:
            advice = _ADVICE.get(
                getattr(error, "sqlite_errorcode", 0) & 0xFF,
                "Check that it is a whole file from 'ifonly fleet'.",
            )
            raise StudyError(f"Cannot use the study {self.path}: {error}. {advice}") from error

    def _missing_migrations(self) -> list[int]:
        [(application, version, tables)] = self._rows(
            "SELECT *, (SELECT count(*) FROM sqlite_schema) "
            "FROM pragma_application_id, pragma_user_version"
        )
        # SQLite takes a file of one byte for an empty database.
        empty = not (tables or version or self.path.stat().st_size == 1)
        if not empty and (application != _APPLICATION or version < min(MIGRATIONS)):
            raise IfonlyError(f"{self.path} is not an ifonly study. Choose another path.")
        if version > max(MIGRATIONS):
            raise IfonlyError(
                f"{self.path} is a study of version {version}, and this ifonly reads up to version "
                f"{max(MIGRATIONS)}. Upgrade ifonly."
            )
        return sorted(number for number in MIGRATIONS if number > version)


def sqlite_address(path: PurePath) -> str:
    """A URI that never makes a file. SQLite takes a Windows share's host as part of the path."""
    place = path.as_uri().removeprefix("file:")
    return f"file:{'' if place.startswith('///') else '//'}{place}?mode=rw"
