"""Read marks and snapshots in the store."""

import os
from pathlib import Path

from string_runtime.body import MIB
from string_runtime.store.database import Database
from string_runtime.text.mark import Mark

SNAPSHOT_LIMIT = 1 * MIB
ALL_SNAPSHOTS_LIMIT = 64 * MIB
_MOST_SETTLED = 16


class Marks:
    """Snapshots only serve messages, so the oldest are dropped past `limit`. Marks never are."""

    def __init__(self, database: Database, limit: int = ALL_SNAPSHOTS_LIMIT) -> None:
        self._database = database
        self._limit = limit
        self._room = 0
        self._settled: dict[tuple[int, Path], bytes] = {}

    def settle(self, topic: int, path: Path, content: bytes) -> None:
        """Note that seeing `content` again adds nothing, for as long as no mark changes."""
        if len(self._settled) >= _MOST_SETTLED:
            self._settled.clear()
        self._settled[topic, path] = content

    def is_settled(self, topic: int, path: Path, content: bytes) -> bool:
        return self._settled.get((topic, path)) == content

    def get(self, topic: int, path: Path) -> Mark | None:
        text = self._database.value(
            "SELECT mark FROM read_marks WHERE topic = ? AND path = ?", topic, os.fsencode(path)
        )
        return Mark.load(text) if text else None

    def snapshot(self, topic: int, path: Path) -> bytes | None:
        content: bytes | None = self._database.value(
            "SELECT content FROM read_snapshots WHERE topic = ? AND path = ?",
            topic,
            os.fsencode(path),
        )
        return content

    def put(self, topic: int, path: Path, mark: Mark) -> None:
        self._settled.clear()
        self._database.execute(
            "REPLACE INTO read_marks VALUES (?, ?, ?)", topic, os.fsencode(path), mark.dump()
        )

    def put_snapshot(self, topic: int, path: Path, content: bytes | None) -> None:
        key = (topic, os.fsencode(path))
        self._database.execute("DELETE FROM read_snapshots WHERE topic = ? AND path = ?", *key)
        if content is None or len(content) > SNAPSHOT_LIMIT:
            return
        self._database.execute("INSERT INTO read_snapshots VALUES (NULL, ?, ?, ?)", *key, content)
        self._room -= len(content)
        if self._room < 0:
            self._room = self._limit // 8
            self._database.execute(
                "DELETE FROM read_snapshots WHERE id IN (SELECT id FROM (SELECT id,"
                " sum(length(content)) OVER (ORDER BY id DESC) AS total FROM read_snapshots)"
                " WHERE total > ?)",
                self._limit - self._room,
            )

    def forget(self, topic: int, path: Path) -> None:
        self._settled.clear()
        self.put_snapshot(topic, path, None)
        self._database.execute(
            "DELETE FROM read_marks WHERE topic = ? AND path = ?", topic, os.fsencode(path)
        )
