"""The inboxes' own database, written by one thread that syncs many changes at a time.

It is apart from `state.db` so that no command ever waits for an event to reach the disk.
"""

import asyncio
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from string_runtime.errors import StringError
from string_runtime.store.database import Database, store_error, was_used

FILE = "inbox.db"
MIGRATIONS = Path(__file__).with_name("migrations")

T = TypeVar("T")
Work = Callable[[Database], Any]


class Journal:
    """The file is made by the first write."""

    def __init__(self, root: Path) -> None:
        self._path = root / FILE
        self._waiting: list[tuple[Work, asyncio.Future[Any]]] = []
        self._writing: asyncio.Task[None] | None = None
        self._reader: Database | None = None
        self._writer: Database | None = None

    def read(self, sql: str, *values: object) -> list[Any]:
        """On the event loop, so only for what an index answers."""
        if self._reader is None and not was_used(self._path):
            return []
        self._reader = self._reader or Database(self._path, MIGRATIONS)
        try:
            return self._reader.execute(sql, *values).fetchall()
        except sqlite3.Error as error:
            raise store_error(error, self._path) from error

    async def write(self, work: Callable[[Database], T]) -> T:
        """Returns once it is on disk. `work` may raise a `StringError` before it changes a row."""
        self._waiting.append((work, done := asyncio.Future[T]()))
        self._writing = self._writing or asyncio.create_task(self._drain())
        return await done

    async def close(self) -> None:
        if self._writing:
            await self._writing
        for database in filter(None, (self._reader, self._writer)):
            database.close()
        self._thread.shutdown()

    @cached_property
    def _thread(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(1, "inbox")

    async def _drain(self) -> None:
        loop = asyncio.get_running_loop()
        while batch := self._waiting:
            self._waiting = []
            works = [work for work, _ in batch]
            try:
                outcomes = await loop.run_in_executor(self._thread, self._commit, works)
            except (sqlite3.Error, OSError) as error:
                outcomes = [store_error(error, self._path) for _ in batch]
            except Exception as error:
                outcomes = [error] * len(batch)
            for (_, done), outcome in zip(batch, outcomes, strict=True):
                if not done.cancelled():
                    failed = isinstance(outcome, Exception)
                    (done.set_exception if failed else done.set_result)(outcome)
        self._writing = None

    def _commit(self, works: list[Work]) -> list[Any]:
        self._writer = self._writer or Database(self._path, MIGRATIONS)
        outcomes = []
        with self._writer.transaction(synced=True):
            for work in works:
                try:
                    outcomes.append(work(self._writer))
                except StringError as error:
                    outcomes.append(error)
        return outcomes
