"""Held results, `@out-N`: kept whole on disk, and dropped oldest first past a total size."""

import asyncio
import os
import time
from pathlib import Path
from typing import NamedTuple

from string_runtime.body import KIB, MIB, Body
from string_runtime.errors import NotFound
from string_runtime.store.database import Database
from string_runtime.store.topics import Topic

TOTAL_LIMIT = 1024 * MIB
_IN_DATABASE = 256 * KIB
_ROW_COST = 4 * KIB
_ORPHAN_AGE = 600


class Held(NamedTuple):
    number: int
    body: Body
    media: str
    base: str
    via: str


class HeldResults:
    def __init__(self, database: Database, folder: Path, limit: int = TOTAL_LIMIT) -> None:
        self._database = database
        self._folder = folder
        self._limit = limit
        self._total: int | None = None

    async def hold(
        self,
        topic: Topic,
        body: Body,
        media: str = "",
        base: str = "",
        via: str = "",
        *,
        aside: bool = False,
    ) -> int:
        """Keep `body`, which must be masked already, and return its number.

        `base` and `via` are as in `View`. `@out` never means what is held `aside`.
        """
        file = await asyncio.to_thread(self._write, body) if body.size > _IN_DATABASE else None
        self._make_room(body.size + _ROW_COST)
        topic.results += 1
        topic.latest = topic.latest if aside else topic.results
        data = None if file else body.read()
        self._database.later(
            "INSERT OR REPLACE INTO held"
            " (topic, number, media, base, via, size, dropped, file, data)"
            " SELECT id, ?, ?, ?, ?, ?, ?, ?, ? FROM topics WHERE id = ?",
            (topic.results, media, base, via, body.size, body.dropped, file, data, topic.id),
        )
        return topic.results

    def get(self, topic: Topic, number: int | None) -> Held:
        """Result `number`, or the latest."""
        self._database.flush()
        number = topic.latest if number is None else number
        row = self._database.execute(
            "SELECT media, base, via, dropped, file, data FROM held WHERE topic = ? AND number = ?",
            topic.id,
            number,
        ).fetchone()
        if not number and topic.results:
            raise NotFound("The last action left no @out.", f"/open @out-{topic.results}")
        if not row and 0 < number <= topic.results:
            raise NotFound(f"@out-{number} made room for newer results. Run its command again.")
        if not row:
            newest = f"The newest is @out-{topic.results}." if topic.results else "It has none."
            raise NotFound(f"No such result in topic {topic.name}. {newest}")
        media, base, via, dropped, file, data = row
        body = Body.at(self._folder / file) if file else Body.of(data)
        body.dropped = dropped
        return Held(number, body, media, base, via)

    def release(self, topic: Topic) -> None:
        self._delete("topic = ?", topic.id)

    def _write(self, body: Body) -> str:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        name = os.urandom(12).hex()
        descriptor = os.open(self._folder / name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        with open(descriptor, "wb") as file:
            file.writelines(body.chunks())
        return name

    def _make_room(self, size: int) -> None:
        if self._total is None:
            self._total = self._weigh("true")
            self._sweep()
        self._total += size
        if self._total <= self._limit:
            return
        self._database.flush()
        excess, last = self._total - self._limit, 0
        oldest = self._database.execute("SELECT id, size FROM held ORDER BY id")
        while excess > 0 and (row := oldest.fetchone()):
            last, excess = row[0], excess - row[1] - _ROW_COST
        oldest.close()
        self._delete("id <= ?", last)

    def _weigh(self, condition: str, *values: object) -> int:
        total = f"SELECT total(size + {_ROW_COST}) FROM held WHERE {condition}"
        return int(self._database.value(total, *values))

    def _delete(self, condition: str, value: int) -> None:
        self._database.flush()
        if self._total is not None:
            self._total -= self._weigh(condition, value)
        deleted = self._database.execute(
            f"DELETE FROM held WHERE {condition} RETURNING file", value
        )
        for (file,) in deleted.fetchall():
            if file:
                (self._folder / file).unlink(missing_ok=True)

    def _sweep(self) -> None:
        """Remove the files of results that a crash kept from being committed."""
        known = {file for (file,) in self._database.execute("SELECT file FROM held")}
        for path in self._folder.glob("*"):
            if path.name not in known and path.stat().st_mtime < time.time() - _ORPHAN_AGE:
                path.unlink()
