"""Bytes of any size. Small ones live in memory, large ones in a file that is read in pieces."""

import asyncio
import importlib
import os
import sys
import tempfile
import time
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeVar

KIB = 1024
MIB = 1024 * KIB
IN_MEMORY = 1 * MIB
RESULT_LIMIT = 256 * MIB
PAGE_LIMIT = 50 * MIB
_TAIL = 1 * MIB
_QUICK = 64 * KIB
_LONGEST_STRETCH_SECONDS = 0.008
_PAUSE_SECONDS = 0.002

_loaded: dict[str, Any] = {}

T = TypeVar("T")


class _Descriptor:
    """An open file that closes when the last body that reads it goes away."""

    def __init__(self, number: int) -> None:
        self.number = number

    def __del__(self, close: Callable[[int], None] = os.close) -> None:
        close(self.number)


class Body:
    """Immutable bytes. `dropped` counts what a `Spool` left out of the middle."""

    __slots__ = ("_data", "_offset", "dropped", "size")

    def __init__(self, data: bytes | _Descriptor, size: int, dropped: int = 0) -> None:
        self._data = data
        self._offset = 0
        self.size = size
        self.dropped = dropped

    @classmethod
    def of(cls, data: bytes | str) -> "Body":
        encoded = data.encode(errors="replace") if isinstance(data, str) else data
        return cls(encoded, len(encoded))

    @classmethod
    def at(cls, path: Path) -> "Body":
        """The file as it is now; renaming or deleting it later changes nothing."""
        descriptor = _Descriptor(os.open(path, os.O_RDONLY | os.O_NONBLOCK))
        size = os.fstat(descriptor.number).st_size
        if size > IN_MEMORY:
            return cls(descriptor, size)
        first = os.read(descriptor.number, size + KIB)
        if 0 < len(first) == size:
            return cls(first, size)
        # A file under /proc has more to give than its size says.
        pieces = iter(lambda: os.read(descriptor.number, size + KIB), b"")
        return cls.joined(chain([first], islice(pieces, RESULT_LIMIT // MIB * KIB)))

    @classmethod
    def joined(cls, pieces: Iterable[bytes]) -> "Body":
        spool = Spool()
        for piece in pieces:
            spool.write(piece)
        return spool.body()

    def read(self, start: int = 0, length: int | None = None) -> bytes:
        end = self.size if length is None else min(self.size, start + length)
        if isinstance(self._data, bytes):
            return self._data[start:end]
        return os.pread(self._data.number, max(0, end - start), self._offset + start)

    def slice(self, start: int, end: int) -> "Body":
        """A part of it, which copies nothing from a file."""
        if isinstance(self._data, bytes):
            return Body.of(self._data[start:end])
        part = Body(self._data, end - start)
        part._offset = self._offset + start
        return part

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (list(self.chunks()), self.dropped)

    def text(self) -> str:
        return self.read().removeprefix(BOM_UTF8).decode(errors="replace")

    def chunks(self, start: int = 0, end: int | None = None) -> Iterator[bytes]:
        end = self.size if end is None else end
        for offset in range(start, end, MIB):
            yield self.read(offset, min(MIB, end - offset))


EMPTY = Body.of(b"")


def _unpickled(chunks: list[bytes], dropped: int) -> Body:
    spool = Spool(limit=sys.maxsize)
    for chunk in chunks:
        spool.write(chunk)
    body = spool.body()
    body.dropped = dropped
    return body


class Spool:
    """Collects a stream in bounded memory. Past `limit` bytes it keeps the head and the tail."""

    def __init__(self, limit: int = RESULT_LIMIT) -> None:
        self.size = 0
        self._tail_size = min(_TAIL, limit // 2)
        self._head_limit = limit - self._tail_size
        self._memory = bytearray()
        self._file: _Descriptor | None = None
        self._tail = bytearray()

    def write(self, data: bytes) -> None:
        room = max(0, self._head_limit - self.size)
        self._keep(data[:room])
        if len(data) > room:
            self._tail += data[room:]
            del self._tail[: -self._tail_size]
        self.size += len(data)

    def body(self) -> Body:
        """Everything written so far. Writing may go on afterwards."""
        kept = min(self.size, self._head_limit)
        dropped = self.size - kept - len(self._tail)
        gap = f"\n[{dropped:,} bytes dropped here]\n".encode() if dropped else b""
        end = gap + self._tail
        if self._file is None:
            return Body(bytes(self._memory) + end, kept + len(end), dropped)
        os.pwrite(self._file.number, end, kept)
        return Body(self._file, kept + len(end), dropped)

    def _keep(self, data: bytes) -> None:
        if self._file is None:
            self._memory += data
            if len(self._memory) <= IN_MEMORY:
                return
            # The file has no name, so a crash leaves nothing behind.
            with tempfile.TemporaryFile() as file:
                self._file = _Descriptor(os.dup(file.fileno()))
            data, self._memory = bytes(self._memory), bytearray()
        with open(self._file.number, "wb", closefd=False) as file:
            file.write(data)


async def load_module(name: str, load: Callable[[str], Any] = importlib.import_module) -> Any:
    """Import a module that is slow to load, while other commands go on.

    An `import` of it that follows costs nothing, and tells the type checker what it holds.
    """
    if name not in _loaded:
        _loaded[name] = await asyncio.to_thread(load, name)
    return _loaded[name]


async def off_loop(size: int, work: Callable[[], T]) -> T:
    """Do `work` on `size` bytes, in a thread when it could keep other topics waiting."""
    if size > _QUICK:
        return await asyncio.to_thread(work)
    # A command may do many such works in a row.
    stretch = Stretch()
    done = work()
    await stretch.give_way()
    return done


async def give_way() -> None:
    """Let other commands run. Each takes several turns of the loop, so one turn is too few."""
    await asyncio.sleep(_PAUSE_SECONDS)


class Stretch:
    """Work on the event loop that may not come to an `await` which really waits."""

    def __init__(self) -> None:
        self._began = time.monotonic()

    async def give_way(self) -> None:
        """Let other commands run, if it has been long."""
        if time.monotonic() - self._began > _LONGEST_STRETCH_SECONDS:
            await give_way()
            self._began = time.monotonic()


def describe_size(size: int) -> str:
    if size < 1000:
        return f"{size} B"
    for unit, scale in (("KB", 1e3), ("MB", 1e6)):
        if size < 999.5 * scale:
            return f"{size / scale:.{1 if size < 10 * scale else 0}f} {unit}"
    return f"{size / 1e9:.1f} GB"
