"""Each topic's edits, newest first. A step keeps only the bytes that its edit removed."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from string_runtime.body import KIB, MIB
from string_runtime.effects.disk.atomic import write_atomically
from string_runtime.store.database import Database
from string_runtime.text.mark import Mark
from string_runtime.text.splice import Shift, Splice

HISTORY_LIMIT = 512 * MIB
LEVELS = 1000
_INLINE = 256 * KIB


@dataclass(frozen=True, slots=True)
class UndoStep:
    """The file went from checksum `before` (empty: it did not exist) to `after`.

    In the new file, `start` to `end` stands where `removed` did. `mark` is what the topic knew
    before the edit, and `folders` counts the folders that were made for a new file.
    """

    path: Path
    before: str
    after: str
    start: int
    end: int
    removed: bytes | Path
    shift: Shift | None
    mark: Mark
    folders: int
    id: int = 0
    done: bool = False

    def revert(self, data: bytes) -> bytes:
        removed = self.removed if isinstance(self.removed, bytes) else self.removed.read_bytes()
        return Splice(self.start, self.end, removed).apply(data)


class History:
    """Past `LEVELS` in a topic or `limit` bytes in all, the oldest steps are dropped."""

    def __init__(self, database: Database, folder: Path, limit: int = HISTORY_LIMIT) -> None:
        self._database = database
        self._folder = folder
        self._limit = limit
        self._room = 0

    def set_aside(self, removed: bytes) -> bytes | Path:
        """A step's `removed`. Many bytes go to a file, so this may block; it needs no database."""
        if len(removed) <= _INLINE:
            return removed
        path = self._folder / f"{os.urandom(12).hex()}.removed"
        write_atomically(path, removed, mode=0o600, synced=False)
        return path

    def begin(self, topic: int, step: UndoStep) -> int:
        """Record a step before its write, so that no crash leaves an edit that cannot be undone."""
        if isinstance(step.removed, bytes):
            size, file, removed = len(step.removed), "", step.removed
        else:
            size, file, removed = step.removed.stat().st_size, step.removed.name, b""
        change = (step.before, step.after, step.start, step.end, step.shift, step.folders)
        facts = json.dumps([*change, step.mark.dump()])
        row = (topic, os.fsencode(step.path), facts, size + len(facts), file, removed)
        cursor = self._database.execute(
            "INSERT INTO undo_steps VALUES (NULL, ?, ?, 0, ?, ?, ?, ?)", *row
        )
        self._room -= size + len(facts)
        return cursor.lastrowid or 0

    def finish(self, topic: int, step_id: int) -> None:
        self._database.execute("UPDATE undo_steps SET done = 1 WHERE id = ?", step_id)
        self._drop(
            "SELECT id FROM undo_steps WHERE topic = ? ORDER BY id DESC LIMIT -1 OFFSET ?",
            topic,
            LEVELS,
        )
        if self._room < 0:
            self._room = self._limit // 8
            self._drop(
                "SELECT id FROM (SELECT id, sum(size) OVER (ORDER BY id DESC) AS total"
                " FROM undo_steps) WHERE total > ? AND id != ?",
                self._limit - self._room,
                step_id,
            )

    def last(self, topic: int, path: Path | None = None) -> UndoStep | None:
        row = self._database.execute(
            "SELECT id, path, done, step, file, removed FROM undo_steps"
            " WHERE topic = ? AND path = coalesce(?, path) ORDER BY id DESC LIMIT 1",
            topic,
            path and os.fsencode(path),
        ).fetchone()
        if row is None:
            return None
        step_id, name, done, facts, file, inline = row
        before, after, start, end, shift, folders, mark = json.loads(facts)
        return UndoStep(
            *(Path(os.fsdecode(name)), before, after, start, end),
            removed=self._folder / file if file else inline,
            shift=shift and Shift(*shift),
            mark=Mark.load(mark),
            folders=folders,
            id=step_id,
            done=bool(done),
        )

    def drop(self, step_id: int) -> None:
        self._drop("?", step_id)

    def sweep(self) -> None:
        """Delete the files of steps that went with their topic. No edit may be under way."""
        if files := list(self._folder.glob("*.removed")):
            wanted = {name for (name,) in self._database.execute("SELECT file FROM undo_steps")}
            for file in files:
                if file.name not in wanted:
                    file.unlink(missing_ok=True)

    def _drop(self, ids: str, *values: object) -> None:
        where = f"FROM undo_steps WHERE id IN ({ids})"
        files = self._database.execute(f"SELECT file {where}", *values).fetchall()
        if files:
            self._database.execute(f"DELETE {where}", *values)
        for (file,) in files:
            if file:
                (self._folder / file).unlink(missing_ok=True)
