"""The one way that a topic changes a file: record the undo step, write, move the read mark."""

import asyncio
import os
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from string_runtime.body import off_loop
from string_runtime.effects.disk.atomic import recover
from string_runtime.effects.disk.file import DiskFile, digest, refuse_oversize
from string_runtime.effects.disk.history import History, UndoStep
from string_runtime.effects.gate import Gate
from string_runtime.errors import Conflict
from string_runtime.paths import joined, real_path
from string_runtime.store.database import Database
from string_runtime.store.marks import SNAPSHOT_LIMIT, Marks
from string_runtime.text.mark import Lines, Mark, Version, overlap
from string_runtime.text.splice import Shift, count_lines, difference
from string_runtime.trust.effects import Read, Write
from string_runtime.trust.origin import Origin

T = TypeVar("T")


class Editor:
    """`write` and `undo` take a file that `open` gave, while it is still open."""

    def __init__(self, database: Database, folder: Path) -> None:
        folder.mkdir(mode=0o700, exist_ok=True)
        self._database = database
        self._folder = folder
        self._locks: WeakValueDictionary[Path, asyncio.Lock] = WeakValueDictionary()
        self.marks = Marks(database)
        self.history = History(database, folder)
        recover(folder)
        self.history.sweep()

    @asynccontextmanager
    async def open(
        self, gate: Gate, effect: Read | Write, origin: Origin, label: str
    ) -> AsyncIterator[DiskFile]:
        """The file at the effect's path, which no other topic changes meanwhile."""
        await gate.check_ahead(effect, origin)
        if isinstance(effect, Write) and os.path.exists(effect.path):
            # A diff, a conflict or a failed match shows what the file holds.
            await gate.check(Read(effect.path), origin)
        real = joined(real_path(effect.path))
        async with self._locks.setdefault(real, asyncio.Lock()):
            size = real.stat().st_size if real.exists() else 0
            yield await off_loop(size, lambda: DiskFile.read(real, label))

    def mark(self, topic: int, path: Path, version: Version) -> Mark:
        """What the topic knows of the file, given that it is now at `version`."""
        return (self.marks.get(topic, path) or Mark(version)).finding(version)

    def remember(self, topic: int, path: Path, mark: Mark, content: bytes | None) -> None:
        """While some lines are stale the older snapshot stays, to show how they changed."""
        if content is not None and len(content) > SNAPSHOT_LIMIT:
            content = None
        with self._database.transaction():
            self.marks.put(topic, path, mark)
            if content is None or not overlap(mark.stale, Lines(1, count_lines(content))):
                self.marks.put_snapshot(topic, path, content)

    async def write(
        self, topic: int, file: DiskFile, data: bytes, shift: Shift | None, lines: int | None
    ) -> None:
        """`lines` is how many the file had, or None when the caller wrote all of `data`."""
        refuse_oversize(file.label, len(data))
        file.refuse_read_only()
        await _to_the_end(self._write(topic, file, data, shift, lines))

    async def undo(self, topic: int, file: DiskFile, step: UndoStep, lines: int) -> bytes:
        """Takes `file`, which is as `step` left it and has `lines` lines, back."""
        file.refuse_read_only()
        return await _to_the_end(self._undo(topic, file, step, lines))

    async def close(self) -> None:
        if not self._locks:
            self.history.sweep()

    async def end_session(self, agent: str, session: str) -> None:
        await self.close()

    async def _write(
        self, topic: int, file: DiskFile, data: bytes, shift: Shift | None, lines: int | None
    ) -> None:
        mark = self.mark(topic, file.path, file.version)

        def plan() -> UndoStep:
            start, end, new = difference(file.data, data)
            return UndoStep(
                path=file.path,
                before=file.version.digest,
                after=digest(data),
                start=start,
                end=start + len(new),
                removed=self.history.set_aside(file.data[start:end]),
                shift=shift,
                mark=mark,
                folders=file.missing_folders(),
            )

        step = await off_loop(len(file.data) + len(data), plan)
        step_id = self.history.begin(topic, step)
        try:
            stamp = await asyncio.to_thread(file.write, data, self._folder)
        except Exception:
            self.history.drop(step_id)
            raise
        version = Version(step.after, stamp)
        mark = Mark(version, unseen=()) if lines is None else mark.edited(version, shift, lines)
        with self._database.transaction():
            self.history.finish(topic, step_id)
            self.remember(topic, file.path, mark, data)

    async def _undo(self, topic: int, file: DiskFile, step: UndoStep, lines: int) -> bytes:
        def revert() -> tuple[bytes, str]:
            if not step.before:
                file.delete(step.folders)
                return b"", ""
            if digest(data := step.revert(file.data)) != step.before:
                raise Conflict(f"The undo record of {file.label} is damaged.", "/undo --skip")
            return data, file.write(data, self._folder)

        mark = self.mark(topic, file.path, file.version)
        data, stamp = await asyncio.to_thread(revert)
        version = Version(step.before, stamp)
        if mark.viewed:
            # The numbers that the topic holds are those of the edited file.
            mark = mark.edited(version, step.shift and step.shift.reversed(), lines)
            mark = replace(step.mark, moves=mark.moves, viewed=True)
        else:
            mark = step.mark
        with self._database.transaction():
            self.history.drop(step.id)
            if step.before:
                self.remember(topic, file.path, replace(mark, version=version, warned=()), data)
            else:
                self.marks.forget(topic, file.path)
        return data


async def _to_the_end(work: Coroutine[Any, Any, T]) -> T:
    """A thread cannot be cancelled, so a killed command still finishes its write and records it."""
    task = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.gather(task, return_exceptions=True)
        raise
