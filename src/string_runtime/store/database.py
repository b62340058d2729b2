"""The SQLite file that holds all state, and its migrations.

`migrations/N/*.sql` takes the format from version N-1 to N. A transaction never spans an `await`.
"""

import asyncio
import fcntl
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from string_runtime.errors import StringError

STATE_FILE = "state.db"
FORMAT_VERSION = 2
LOST = "it was emptied or deleted"
MIGRATIONS = Path(__file__).with_name("migrations")
_SHORTEST_PAUSE = 0.002
_LONGEST_RETRY = 0.1

T = TypeVar("T")


@contextmanager
def locked_folder(folder: Path, flags: int = 0) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | flags)
        yield
    finally:
        os.close(descriptor)


class StoreError(StringError):
    default_code = "STORE_ERROR"


def store_error(error: sqlite3.Error | OSError, path: Path) -> StoreError:
    if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
        return StoreError(f"The disk is full, so {path} cannot be written. Free some space.")
    return StoreError(f"Cannot use {path}: {error}. Run `string doctor` in a terminal.")


def witness(path: Path) -> Path:
    """Made with a database, so that one which was emptied or deleted is not taken for new."""
    return path.with_name(f".{path.name}.made")


def was_used(path: Path) -> bool:
    return path.exists() or witness(path).exists()


class Database:
    """One connection. Work on another thread opens a `Database` of its own on the same path."""

    def __init__(self, path: Path, migrations: Path = MIGRATIONS) -> None:
        self.path = path
        self._pending: list[tuple[str, Sequence[Sequence[object]]]] = []
        if not path.exists():
            path.touch(mode=0o600)
        self._connection = sqlite3.connect(
            path, timeout=10, isolation_level=None, check_same_thread=False
        )
        try:
            # Of two connections that turn a new file to WAL, SQLite fails one without waiting.
            with locked_folder(path.parent):
                if not self.value("PRAGMA page_count"):
                    self.execute("PRAGMA auto_vacuum=INCREMENTAL")
                self._connection.executescript(
                    "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; PRAGMA foreign_keys=ON;"
                    "PRAGMA secure_delete=FAST"
                )
            self._migrate(migrations)
            self._make_shrinkable()
            self._seen = self.value("PRAGMA data_version")
        except BaseException as error:
            self._connection.close()
            if isinstance(error, sqlite3.Error):
                raise store_error(error, path) from error
            raise

    def execute(self, sql: str, *values: object) -> sqlite3.Cursor:
        return self._connection.execute(sql, values)

    def execute_many(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        self._connection.executemany(sql, rows)

    def later(self, sql: str, *rows: Sequence[object]) -> None:
        """Join the one commit that ends the command, which comes before its reply."""
        self._pending.append((sql, rows))

    def flush(self) -> None:
        """Writes that meet a full or locked disk stay pending, so no later reply confirms them."""
        pending, self._pending = self._pending, []
        if not pending:
            return
        try:
            with self.transaction():
                for sql, rows in pending:
                    self.execute_many(sql, rows)
        except sqlite3.OperationalError:
            self._pending = pending
            raise

    def value(self, sql: str, *values: object) -> Any:
        """The first column of the first row, or None."""
        row = self.execute(sql, *values).fetchone()
        return row[0] if row else None

    @contextmanager
    def transaction(self, *, synced: bool = False) -> Iterator[None]:
        """A commit survives `kill -9`; a `synced` one survives a power cut too."""
        if self._connection.in_transaction:
            yield
            return
        if synced:
            self.execute("PRAGMA synchronous=FULL")
        try:
            self.execute("BEGIN IMMEDIATE")
            with self._connection:
                yield
        finally:
            if synced:
                self.execute("PRAGMA synchronous=NORMAL")

    def in_turns(self, step: Callable[[], bool]) -> None:
        """Long work in a thread: each `step` is a transaction, and says whether more is to do.

        SQLite has no queue. A writer that finds it locked tries again after about as long as it has
        waited, so a pause of the step's own length lets in whoever came during it.
        """
        while True:
            began = time.monotonic()
            with self.transaction():
                if not step():
                    return
            time.sleep(min(time.monotonic() - began, _LONGEST_RETRY) + _SHORTEST_PAUSE)

    def changed_elsewhere(self) -> bool:
        """Whether another connection has committed since this was last asked."""
        seen, self._seen = self._seen, self.value("PRAGMA data_version")
        return bool(seen != self._seen)

    def close(self) -> None:
        self._connection.close()

    def _migrate(self, migrations: Path) -> None:
        if self.value("PRAGMA user_version") == FORMAT_VERSION:
            return
        with self.transaction(synced=True):
            found = self.value("PRAGMA user_version")
            if not found and witness(self.path).exists():
                raise store_error(sqlite3.DatabaseError(LOST), self.path)
            if found > FORMAT_VERSION:
                raise StoreError(
                    f"{self.path} has format {found}, and this release reads up to "
                    f"{FORMAT_VERSION}. Upgrade String."
                )
            for version in range(found + 1, FORMAT_VERSION + 1):
                for script in sorted((migrations / str(version)).glob("*.sql")):
                    for statement in _statements(script.read_text(encoding="utf-8")):
                        self.execute(statement)
            self.execute(f"PRAGMA user_version={FORMAT_VERSION}")
        witness(self.path).touch(mode=0o600)

    def _make_shrinkable(self) -> None:
        """A file of format 1 cannot give pages back until it is rewritten, once and all or nothing.

        If the disk is too full for that, the file works as it is, and a later start tries again.
        """
        if not self.value("PRAGMA auto_vacuum"):
            with suppress(sqlite3.OperationalError):
                self._connection.executescript(
                    "PRAGMA auto_vacuum=INCREMENTAL; VACUUM; PRAGMA wal_checkpoint(TRUNCATE)"
                )


class ThreadReader:
    """A second connection, for reads that take too long for the event loop."""

    def __init__(self, path: Path) -> None:
        self._database = Database(path)
        self._lock = threading.Lock()

    async def read(self, work: Callable[[Database], T]) -> T:
        """All that `work` reads is of one state, whatever is committed meanwhile."""
        return await asyncio.to_thread(self._read, work)

    async def close(self) -> None:
        with self._lock:
            self._database.close()

    def _read(self, work: Callable[[Database], T]) -> T:
        with self._lock:
            self._database.execute("BEGIN")
            try:
                return work(self._database)
            finally:
                self._database.execute("ROLLBACK")


def _statements(script: str) -> Iterator[str]:
    # `executescript` would commit, and a migration has to be all or nothing.
    statement = ""
    for line in script.splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
