"""Replacing a file so that a reader, or a crash, finds the old bytes or the new and never a mix.

No system call does that atomically. So both versions go to a journal first, and `recover` puts the
old one back if a crash left the file as part of each.
"""

import errno
import fcntl
import os
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from string_runtime.text.splice import common_prefix


def write_atomically(
    path: Path,
    data: bytes | Iterable[bytes],
    *,
    mode: int = 0o666,
    synced: bool = True,
    check: Callable[[], None] | None = None,
) -> None:
    """Create or replace the file that `path` leads to. Its folder must exist.

    A new file gets `mode` less the umask. An existing one keeps its mode, owner and extended
    attributes, or PermissionError is raised and nothing changes; its other hard links keep the
    old bytes. Any write survives `kill -9`, and a `synced` one is whole after a power cut too.
    `check` runs at the last moment, and calls the write off by raising.
    """
    path = Path(os.path.realpath(path))
    try:
        old = path.stat()
    except FileNotFoundError:
        old = None
    if old and not stat.S_ISREG(old.st_mode):
        raise OSError(errno.EINVAL, "Not a regular file", str(path))
    temporary = path.with_name(f".string-{os.urandom(6).hex()}.tmp")
    try:
        with _staged(temporary, 0o600 if old else mode) as descriptor:
            with open(descriptor, "wb", closefd=False) as file:
                file.writelines([data] if isinstance(data, bytes) else data)
            if old:
                _copy_attributes(path, old, descriptor)
            if synced:
                os.fsync(descriptor)
        if check:
            check()
        os.replace(temporary, path)
    except BaseException as error:
        with suppress(OSError):
            temporary.unlink()
        if isinstance(error, OSError) and error.errno:
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise


@contextmanager
def _staged(path: Path, mode: int) -> Iterator[int]:
    """A new file that is at `path` afterwards. Until then it is nameless where that is possible,
    so that a crash leaves no litter."""
    nameless = _open_nameless(path.parent, mode)
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    descriptor = os.open(path, flags, mode) if nameless is None else nameless
    try:
        yield descriptor
        if nameless is not None:
            # A descriptor, though ignored for an absolute path, makes Python call linkat(2),
            # which alone follows the link under /proc.
            os.link(f"/proc/self/fd/{descriptor}", path, src_dir_fd=descriptor)
    finally:
        os.close(descriptor)


def _open_nameless(folder: Path, mode: int) -> int | None:
    if sys.platform == "linux" and os.path.isdir("/proc/self/fd"):
        with suppress(OSError):
            return os.open(folder, os.O_WRONLY | os.O_TMPFILE, mode)
    return None


def _copy_attributes(path: Path, old: os.stat_result, descriptor: int) -> None:
    new = os.fstat(descriptor)
    # The owner goes first, because changing it clears set-id bits and capabilities.
    if (new.st_uid, new.st_gid) != (old.st_uid, old.st_gid):
        os.fchown(descriptor, old.st_uid, old.st_gid)
    _copy_extended_attributes(path, descriptor)
    if stat.S_IMODE(os.fstat(descriptor).st_mode) != stat.S_IMODE(old.st_mode):
        os.fchmod(descriptor, stat.S_IMODE(old.st_mode))


if sys.platform == "darwin":

    def _copy_extended_attributes(path: Path, descriptor: int) -> None:
        import ctypes

        acl_and_xattr = 1 << 0 | 1 << 2  # COPYFILE_ACL | COPYFILE_XATTR in copyfile(3)
        system = ctypes.CDLL(None, use_errno=True)
        with path.open("rb") as source:
            if system.fcopyfile(source.fileno(), descriptor, None, acl_and_xattr) < 0:
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))

else:

    def _copy_extended_attributes(path: Path, descriptor: int) -> None:
        wanted, inherited = _extended_attributes(path), _extended_attributes(descriptor)
        for name in inherited.keys() - wanted.keys():
            os.removexattr(descriptor, name)
        for name, value in wanted.items() - inherited.items():
            os.setxattr(descriptor, name, value)

    def _extended_attributes(file: Path | int) -> dict[str, bytes]:
        try:
            return {name: os.getxattr(file, name) for name in os.listxattr(file)}
        except OSError as error:
            if error.errno == errno.ENOTSUP:
                return {}
            raise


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
