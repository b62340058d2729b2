"""The files of a folder that may be published. Every read of a site goes through `Folder.file`.

A file is judged twice, by the name asked for and by where it really is, so that no link or spelling
reaches a dotfile or anything outside.
"""

import os
import re
from itertools import islice
from pathlib import Path

from string_runtime.effects.gate import UNRULED
from string_runtime.effects.staging import MOST_FILES
from string_runtime.effects.walk import walk
from string_runtime.errors import InvalidTarget, NotFound

ASSETS = "sfmd-assets"
BUILT = f"{ASSETS}/built.json"
_TOOLING = ("node_modules", "__pycache__")
_UNNAMEABLE = re.compile("[\x00-\x1f\ud800-\udfff]")


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = Path(os.path.realpath(root))
        if not self.root.is_dir():
            raise InvalidTarget(f"{root} is not a folder.")

    def file(self, name: str) -> Path:
        if not (path := self._real(name)) or not path.is_file():
            raise NotFound(f"The site has no file {name}.")
        return path

    def stamp(self, name: str) -> tuple[int, int] | None:
        """Changes whenever the page does. None for one that is compiled, or is not there."""
        try:
            status = os.stat(f"{self.root}/{name}")
        except OSError:
            return None
        compiled = os.path.exists(f"{self.root}/{name}.source")
        return None if compiled else (status.st_ctime_ns, status.st_size)

    def has_folder(self, name: str) -> bool:
        return (path := self._real(name)) is not None and path.is_dir()

    def names(self) -> list[str]:
        """Every file but those of an earlier build, of tooling, and the parts of compiled pages."""
        found = walk(UNRULED, self.root, self._is_published, follow_links=True)
        names = list(islice(found, MOST_FILES + 1))
        if len(names) > MOST_FILES:
            raise InvalidTarget(f"A site may hold {MOST_FILES:,} files.")
        return sorted(names, key=lambda name: name.split("/"))

    def _is_published(self, name: str, entry: os.DirEntry[str]) -> bool:
        if not _is_public(entry.name) or entry.name.endswith(".md.source"):
            return False
        if entry.is_symlink() and not self._real(name):
            return False
        return entry.is_file() or not _is_generated(Path(entry.path))

    def _real(self, name: str) -> Path | None:
        if not all(map(_is_public, name.split("/"))):
            return None
        real = Path(os.path.realpath(self.root / name))
        inside = real.is_relative_to(self.root) and os.path.exists(real)
        return real if inside and all(map(_is_public, real.relative_to(self.root).parts)) else None


def _is_public(step: str) -> bool:
    return step[:1] not in ("", ".") and not _UNNAMEABLE.search(step) and step not in _TOOLING


def _is_generated(folder: Path) -> bool:
    return any(os.path.exists(folder / mark) for mark in (BUILT, "pyvenv.cfg"))
