"""The files of a folder that may be published. Every read of a site goes through `Folder.file`.

A file is judged twice, by the name asked for and by where it really is, so that no link or spelling
reaches a dotfile or anything outside.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from string_runtime.errors import InvalidTarget, NotFound
from string_runtime.packages.contents import MOST_FILES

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
        names = []
        for name in self._walk("", (self.root,)):
            names.append(name)
            if len(names) > MOST_FILES:
                raise InvalidTarget(f"A site may hold {MOST_FILES:,} files.")
        return names

    def _walk(self, prefix: str, ancestors: tuple[Path, ...]) -> Iterator[str]:
        for entry in sorted(os.scandir(ancestors[-1]), key=lambda entry: entry.name):
            name = prefix + entry.name
            if not _is_public(entry.name) or entry.name.endswith(".md.source"):
                continue
            if not (real := self._real(name) if entry.is_symlink() else Path(entry.path)):
                continue
            if entry.is_file():
                yield name
            elif entry.is_dir() and real not in ancestors and not _is_generated(real):
                yield from self._walk(f"{name}/", (*ancestors, real))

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
