"""Reading files and listing folders."""

import asyncio
import os
import stat
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from string_runtime.body import MIB, Body, describe_size
from string_runtime.effects.gate import Gate
from string_runtime.errors import InvalidTarget, TooLarge
from string_runtime.trust.effects import Read
from string_runtime.trust.origin import Origin

_LISTED_NAMES = 2000


@dataclass(frozen=True, slots=True)
class FoundFile:
    """A file that was come across, to be read later through the gate that found it."""

    gate: Gate
    path: Path

    def body(self, limit: int | None = None) -> Body:
        return read_unasked(self.gate, self.path, limit)


async def read_file(gate: Gate, path: Path, origin: Origin, limit: int | None = None) -> Body:
    """The file at a path that `origin` named."""
    await gate.check(Read(path), origin)
    return _open(path, limit)


def read_unasked(gate: Gate, path: Path, limit: int | None = None) -> Body:
    """A file that was come across, about which no person is asked. Any thread may call this."""
    gate.require(Read(path))
    return _open(path, limit)


async def list_folder(gate: Gate, folder: Path) -> list[os.DirEntry[str]]:
    await gate.check(Read(folder))
    return await asyncio.to_thread(entries_unasked, gate, folder)


def entries_unasked(gate: Gate, folder: Path) -> list[os.DirEntry[str]]:
    """What a folder holds, by name."""
    gate.require(Read(folder))
    with os.scandir(folder) as entries:
        return sorted(entries, key=lambda entry: entry.name)


def some_names(gate: Gate, folder: Path) -> list[str]:
    """Names in a folder, among which to guess at a misspelt one. None if it cannot be listed."""
    if not gate.allows(Read(folder)):
        return []
    with suppress(OSError), os.scandir(folder) as entries:
        return [entry.name for entry in islice(entries, _LISTED_NAMES)]
    return []


def _open(path: Path, limit: int | None) -> Body:
    status = os.stat(path)
    if stat.S_ISDIR(status.st_mode):
        raise InvalidTarget(f"{path} is a folder.")
    if not stat.S_ISREG(status.st_mode):
        raise InvalidTarget(f"{path} is not a regular file.")
    if limit is not None and status.st_size > limit:
        size = describe_size(status.st_size)
        raise TooLarge(f"{path.name} is {size}; the limit is {limit // MIB} MiB.")
    return Body.at(path)
