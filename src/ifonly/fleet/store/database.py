"""The study file: one SQLite database, brought up to date by numbered migrations."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from ifonly.errors import IfonlyError

# Each file's name starts with the version that it brings a study to.
MIGRATIONS = {int(path.name[:4]): path for path in Path(__file__).parent.glob("migrations/*.sql")}
_APPLICATION = int.from_bytes(b"ifon")
_PATIENCE = 30  # seconds to wait for another writer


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

    def _rows(self, sql: str, values: Any = ()) -> list[sqlite3.Row]:
        with self._connection() as db:
            return db.execute(sql, values).fetchall()

    def _insert(self, table: str, rows: Any) -> None:
        """Add whole rows. A key of None is numbered by the database."""
        for row in rows:
            self._rows(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        if self._transaction:
            yield self._transaction
            return
        try:
            address = f"{self.path.resolve().as_uri()}?mode=rw"
            with closing(sqlite3.connect(address, _PATIENCE, isolation_level=None, uri=True)) as db:
                db.row_factory = sqlite3.Row
                db.execute("PRAGMA trusted_schema = OFF")
                yield db
        except sqlite3.Error as error:
            raise IfonlyError(
                f"Cannot use the study {self.path}: {error}. Check that it is a whole file from "
                "'ifonly fleet', that it can be written, and that no other program holds it."
            ) from error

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
