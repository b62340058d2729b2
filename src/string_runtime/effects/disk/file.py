"""A file as it is on disk at one moment, and changing it only if it still is. All of it blocks."""

import errno
import hashlib
import os
import stat
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from string_runtime.body import MIB, RESULT_LIMIT, describe_size
from string_runtime.effects.disk.atomic import write_atomically, write_in_place
from string_runtime.errors import Conflict, InvalidTarget, NotAllowed, TooLarge
from string_runtime.text.mark import Version

EDIT_LIMIT = RESULT_LIMIT + MIB
_CANNOT_REPLACE = (errno.EACCES, errno.EPERM, errno.EBUSY, errno.EINVAL, errno.EROFS)


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def stamp(status: os.stat_result) -> str:
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


@dataclass(frozen=True, slots=True)
class DiskFile:
    """`path` has no symbolic links left in it, and `label` is what messages call it."""

    path: Path
    label: str
    data: bytes
    status: os.stat_result | None
    version: Version

    @classmethod
    def read(cls, path: Path, label: str) -> "DiskFile":
        """A missing file has no `status`."""
        try:
            status = path.stat()
        except FileNotFoundError:
            return cls(path, label, b"", None, Version(""))
        if stat.S_ISDIR(status.st_mode):
            raise InvalidTarget(f"{label} is a folder.")
        if not stat.S_ISREG(status.st_mode):
            raise InvalidTarget(f"{label} is a device, pipe or socket, not a file.")
        refuse_oversize(label, status.st_size)
        data = path.read_bytes()
        return cls(path, label, data, status, Version(digest(data), stamp(status)))

    def refuse_read_only(self) -> None:
        # The mode is asked as well, because it means "leave this alone" even to root.
        if self.status and not (self.status.st_mode & 0o222 and os.access(self.path, os.W_OK)):
            raise NotAllowed(f"{self.label} is read-only. Change its permissions first.")

    def missing_folders(self) -> int:
        return next(depth for depth, folder in enumerate(self.path.parents) if folder.exists())

    def write(self, data: bytes, journals: Path) -> str:
        """Returns the new stamp."""
        self._refuse_changed()
        if self.status is None:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self.path, data)
        elif self.status.st_nlink > 1 or not self._replace(data):
            write_in_place(self.path, self.data, data, journals)
        return stamp(self.path.stat())

    def delete(self, folders: int) -> None:
        """Also removes as many of the folders above it, while they are empty."""
        self._refuse_changed()
        self.path.unlink()
        with suppress(OSError):
            for folder in self.path.parents[:folders]:
                folder.rmdir()

    def _replace(self, data: bytes) -> bool:
        try:
            write_atomically(self.path, data, check=self._refuse_changed)
        except OSError as error:
            if error.errno not in _CANNOT_REPLACE:
                raise
            return False
        return True

    def _refuse_changed(self) -> None:
        try:
            now = stamp(self.path.stat())
        except FileNotFoundError:
            now = ""
        if now != self.version.stamp:
            raise Conflict(f"{self.label} is being changed by something else. Nothing was written.")


def refuse_oversize(label: str, size: int) -> None:
    if size > EDIT_LIMIT:
        raise TooLarge(f"{label}: {describe_size(size)} is past the 256 MiB limit. Use a shell.")
