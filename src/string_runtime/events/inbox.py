"""Every agent's inbox. An event stays until it is acknowledged, whoever it was shown to.

The inboxes have their own database, apart from `state.db`, so that no command ever waits for an
event to reach the disk.
"""

import asyncio
import hashlib
import json
import os
import sqlite3
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from string_runtime.errors import Conflict, InvalidPayload, NotFound, StringError
from string_runtime.events.event import Event, new_id
from string_runtime.store.database import Database, store_error, was_used

MOST_UNACKED = 100_000
_LONGEST_KEY = 255
_DAY = 86400
_SWEEP_SECONDS = 3600
_COLUMNS = "number, id, agent, received, delivered, acked"
_OPEN = "agent = ? AND acked IS NULL"
_COUNT = "SELECT count FROM unacked WHERE agent = ?"

FILE = "inbox.db"
MIGRATIONS = Path(__file__).with_name("migrations")

T = TypeVar("T")
Work = Callable[[Database], Any]


class Inbox:
    def __init__(self, root: Path) -> None:
        self._journal = Journal(root)
        self._arrivals: dict[str, asyncio.Event] = {}
        self._told: dict[tuple[str, str], int] = {}
        self._swept = 0.0

    async def add(self, agent: str, body: bytes, key: str = "") -> str:
        """The event's id, once it is on disk. A repeated `key` gives the first id again."""
        if not body:
            raise InvalidPayload("The body is empty.")
        if len(key) > _LONGEST_KEY:
            raise InvalidPayload(f"An Idempotency-Key has at most {_LONGEST_KEY} characters.")
        id = await self._journal.write(lambda database: self._add(database, agent, body, key))
        if arrival := self._arrivals.pop(agent, None):
            arrival.set()
        return id

    def get(self, agent: str, id: str) -> Event:
        if rows := self._journal.read("SELECT * FROM events WHERE id = ? AND agent = ?", id, agent):
            return Event(*rows[0])
        raise NotFound(f"No event {id[:40]}.", "/events --all")

    def unacked(self, agent: str) -> int:
        return sum(row[0] for row in self._journal.read(_COUNT, agent))

    def after(self, agent: str, number: int, limit: int) -> list[Event]:
        """The unacknowledged events that came after `number`, oldest first."""
        select = f"SELECT * FROM events WHERE {_OPEN} AND number > ? ORDER BY number LIMIT ?"
        return [Event(*row) for row in self._journal.read(select, agent, number, limit)]

    def newest(self, agent: str) -> int:
        """The number of the last unacknowledged event, or 0."""
        select = f"SELECT number FROM events WHERE {_OPEN} ORDER BY number DESC LIMIT 1"
        return sum(row[0] for row in self._journal.read(select, agent))

    def news(self, agent: str, session: str) -> int:
        """How many events are unacknowledged, if one came since this session was last told."""
        if (newest := self.newest(agent)) <= self._told.get((agent, session), 0):
            return 0
        self._told[agent, session] = newest
        return self.unacked(agent)

    async def wait(self, agent: str, number: int, seconds: float | None) -> bool:
        """Whether an unacknowledged event later than `number` is there in time."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self.newest(agent) <= number:
                    await self._arrivals.setdefault(agent, asyncio.Event()).wait()
        return self.newest(agent) > number

    async def page(
        self, agent: str, before: int | None, limit: int, *, acked: bool, head: int
    ) -> list[Event]:
        """Newest first, with the first `head` bytes of each body."""
        select = (
            f"SELECT {_COLUMNS}, substr(body, 1, {head}) FROM events "
            f"WHERE {'agent = ?' if acked else _OPEN} AND number < ? ORDER BY number DESC LIMIT ?"
        )

        def work(database: Database) -> list[Event]:
            self._sweep(database)
            return [Event(*row) for row in database.execute(select, agent, before or 2**62, limit)]

        return await self._journal.write(work)

    async def delivery(self, agent: str) -> tuple[int, int, int]:
        """Of the unacknowledged: how many, how many were delivered, and the last of those."""
        select = (
            "SELECT count(*), count(delivered), coalesce(max(number) FILTER "
            f"(WHERE delivered IS NOT NULL), 0) FROM events WHERE {_OPEN}"
        )
        if not self.newest(agent):
            return 0, 0, 0
        row = await self._journal.write(lambda db: db.execute(select, agent).fetchone())
        return row[0], row[1], row[2]

    async def mark_delivered(self, agent: str, first: int, last: int) -> None:
        where = f"{_OPEN} AND delivered IS NULL AND number BETWEEN ? AND ?"
        update = f"UPDATE events SET delivered = ? WHERE {where}"
        await self._change(update, time.time(), agent, first, last)

    async def ack(self, agent: str, ids: Sequence[str] | None) -> int:
        """How many were newly acknowledged; None means all. One unknown id stops the others."""
        where, value = _OPEN, agent
        if ids is not None:
            where = "acked IS NULL AND number IN (SELECT value FROM json_each(?))"
            value = json.dumps([self.get(agent, id).number for id in ids])
        return await self._change(f"UPDATE events SET acked = ? WHERE {where}", time.time(), value)

    async def clear(self, agent: str, *, everything: bool) -> int:
        where = "agent = ?" + ("" if everything else " AND acked IS NOT NULL")
        return await self._change(f"DELETE FROM events WHERE {where}", agent)

    async def end_session(self, agent: str, session: str) -> None:
        self._told.pop((agent, session), None)

    async def close(self) -> None:
        await self._journal.close()

    async def _change(self, sql: str, *values: object) -> int:
        return await self._journal.write(lambda database: database.execute(sql, *values).rowcount)

    def _add(self, database: Database, agent: str, body: bytes, key: str) -> str:
        self._sweep(database)
        digest = hashlib.sha256(body).digest() if key else b""
        select = "SELECT event, digest FROM idempotency_keys WHERE agent = ? AND key = ?"
        if key and (first := database.execute(select, agent, key).fetchone()):
            if first[1] != digest:
                raise Conflict("That Idempotency-Key was used for another body.")
            return str(first[0])
        if (database.value(_COUNT, agent) or 0) >= MOST_UNACKED:
            message = f"The inbox is full: {MOST_UNACKED:,} events are not acknowledged."
            raise StringError(message, code="QUEUE_FULL")
        now = time.time()
        id = new_id(now)
        insert = "INSERT INTO events (id, agent, received, body) VALUES (?, ?, ?, ?)"
        database.execute(insert, id, agent, now, body)
        if key:
            insert = "INSERT INTO idempotency_keys VALUES (?, ?, ?, ?, ?)"
            database.execute(insert, agent, key, id, digest, now)
        return id

    def _sweep(self, database: Database) -> None:
        if (now := time.time()) - self._swept > _SWEEP_SECONDS:
            self._swept = now
            days = os.environ.get("STRING_EVENT_RETENTION_DAYS", "").strip()
            kept = _DAY * (int(days[:9]) if days.isdecimal() else 7)
            database.execute("DELETE FROM events WHERE acked < ?", now - kept)
            database.execute("DELETE FROM idempotency_keys WHERE received < ?", now - 7 * _DAY)


class Journal:
    """The database, made by the first write. One thread syncs many changes to it at a time."""

    def __init__(self, root: Path) -> None:
        self._path = root / FILE
        self._waiting: list[tuple[Work, asyncio.Future[Any]]] = []
        self._writing: asyncio.Task[None] | None = None
        self._reader: Database | None = None
        self._writer: Database | None = None
        self._thread = ThreadPoolExecutor(1, "inbox")  # which starts with its first job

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
        done = asyncio.Future[T]()
        self._waiting.append((work, done))
        self._writing = self._writing or asyncio.create_task(self._drain())
        return await done

    async def close(self) -> None:
        if self._writing:
            await self._writing
        for database in filter(None, (self._reader, self._writer)):
            database.close()
        self._thread.shutdown()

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
                if done.cancelled():
                    continue
                if isinstance(outcome, Exception):
                    done.set_exception(outcome)
                else:
                    done.set_result(outcome)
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
