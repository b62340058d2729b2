"""Writing into a file that a rename cannot replace: one with hard links, or another user's.

No system call does that atomically. So both versions go to a journal first, and `recover` puts the
old one back if a crash left the file as part of each.
"""

import fcntl
import os
from contextlib import suppress
from pathlib import Path

from string_runtime.effects.disk.atomic import write_atomically
from string_runtime.text.splice import common_prefix


def write_in_place(path: Path, old: bytes, new: bytes, journals: Path) -> None:
    journal = journals / f"{os.urandom(12).hex()}.journal"
    with path.open("r+b", buffering=0) as file:
        # The lock ends with the process, which tells `recover` a crash from a write under way.
        with suppress(OSError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        header = b"%s\0%d\0" % (os.fsencode(path), len(old))
        write_atomically(journal, (header, old, new), mode=0o600)
        try:
            _overwrite(file.fileno(), old, new)
        except OSError:
            _overwrite(file.fileno(), path.read_bytes(), old)
            journal.unlink()
            raise
        journal.unlink()


def recover(journals: Path) -> None:
    for journal in journals.glob("*.journal"):
        # A file that cannot be reached now keeps its journal for the next start.
        with suppress(OSError):
            name, length, versions = journal.read_bytes().split(b"\0", 2)
            old, new = versions[: int(length)], versions[int(length) :]
            with suppress(FileNotFoundError), open(name, "r+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if _is_torn(found := file.read(), old, new):
                    _overwrite(file.fileno(), found, old)
            journal.unlink()


def _is_torn(found: bytes, old: bytes, new: bytes) -> bool:
    """The start of `new` and the rest of `old`. Anything else is someone's later work."""
    written = common_prefix(found, new)
    return found != new and len(found) >= len(old) and found[written:] == old[written:]


def _overwrite(descriptor: int, old: bytes, new: bytes) -> None:
    offset = common_prefix(old, new)
    while offset < len(new):
        offset += os.pwrite(descriptor, memoryview(new)[offset:], offset)
    os.ftruncate(descriptor, len(new))
    os.fsync(descriptor)
