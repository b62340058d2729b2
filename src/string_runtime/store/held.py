"""Held results, `@out-N`: kept whole on disk, and dropped oldest first past a total size."""

import asyncio
import os
import time
from pathlib import Path

from string_runtime.body import KIB, MIB, Body
from string_runtime.errors import NotFound
from string_runtime.store.database import Database
from string_runtime.store.topics import UNNUMBERED, Held, Topic

TOTAL_LIMIT = 1024 * MIB
IN_DATABASE = 256 * KIB
_ROW_COST = 4 * KIB
_ORPHAN_AGE = 600
# The number of a topic's open page, which no `@out-N` can name.
_OPEN_PAGE = -2


# The media type of a view that is held for `/more`. Its `base` is the address of its data.
HELD_VIEW = "text/x-string-view"


class HeldResults:
    def __init__(self, database: Database, folder: Path, limit: int = TOTAL_LIMIT) -> None:
        self._database = database
        self._folder = folder
        self._limit = limit
        self._total: int | None = None

    async def hold(
        self, topic: Topic, body: Body, media: str = "", base: str = "", via: str = ""
    ) -> int:
        """Keep `body`, which must be masked already, and return its number."""
        file = await asyncio.to_thread(self._write, body) if body.size > IN_DATABASE else None
        topic.results += 1
        self._insert(topic, topic.results, body, file, (media, base, via))
        return topic.results

    async def hold_page(self, topic: Topic, body: Body) -> None:
        """Keep the text of the topic's open page, when that is too large for a row."""
        file = await asyncio.to_thread(self._write, body)
        self._delete(f"topic = ? AND number = {_OPEN_PAGE}", topic.id)
        self._insert(topic, _OPEN_PAGE, body, file, ("", "", ""))

    def get_page(self, topic: Topic) -> Body | None:
        """None if it has made room for newer results."""
        try:
            return self.get(topic, _OPEN_PAGE).body
        except NotFound:
            return None

    def _insert(
        self, topic: Topic, number: int, body: Body, file: str | None, about: tuple[str, str, str]
    ) -> None:
        self._make_room(body.size + _ROW_COST)
        data = None if file else body.read()
        self._database.later(
            "INSERT OR REPLACE INTO held"
            " (topic, number, media, base, via, size, dropped, file, data)"
            " SELECT id, ?, ?, ?, ?, ?, ?, ?, ? FROM topics WHERE id = ?",
            (number, *about, body.size, body.dropped, file, data, topic.id),
        )

    def hold_unnumbered(self, topic: Topic, output: Held) -> None:
        """Keep a small result in place of the topic's last such one."""
        self._database.later(
            "INSERT OR REPLACE INTO outputs SELECT id, ?, ?, ?, ? FROM topics WHERE id = ?",
            (output.media, output.base, output.via, output.body.read(), topic.id),
        )

    def get_unnumbered(self, topic: Topic) -> Held:
        self._database.flush()
        select = "SELECT data, media, base, via FROM outputs WHERE topic = ?"
        data, *about = self._database.execute(select, topic.id).fetchone()
        return Held(UNNUMBERED, Body.of(data), *about)

    def get(self, topic: Topic, number: int) -> Held:
        self._database.flush()
        row = self._database.execute(
            "SELECT media, base, via, dropped, file, data FROM held WHERE topic = ? AND number = ?",
            topic.id,
            number,
        ).fetchone()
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
