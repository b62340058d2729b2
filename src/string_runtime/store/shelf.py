"""The folders of an agent's packages, and how one is replaced without ever being half there.

A new version is written whole under `.staging/`. Committing its row in the registry, which names
that folder, is what installs it; `place` then moves it, and can be run again after a crash at any
point. A staging folder is locked by its installer, so any other can be swept away.
"""

import fcntl
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from string_runtime.paths import joined
from string_runtime.store.database import locked_folder


@dataclass(slots=True)
class Stage:
    """
    files:   Where the new version is written.
    pending: It is committed but not yet in place, so it must outlive a failure.
    """

    name: str
    files: Path
    pending: bool = False


class Shelf:
    def __init__(self, home: Path) -> None:
        self.home = home
        self.packages = joined(home, "packages")
        self._staging = joined(home, ".staging")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Held only around renames, so waiting for it is never slow."""
        for folder in (self.packages, self._staging):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with locked_folder(self._staging):
            yield

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Held by one installer at a time, from its last look at the registry to its commit."""
        self.packages.mkdir(mode=0o700, parents=True, exist_ok=True)
        with locked_folder(self.packages):
            yield

    @contextmanager
    def stage(self) -> Iterator[Stage]:
        with ExitStack() as held:
            with self.locked():
                folder = Path(tempfile.mkdtemp(dir=self._staging))
                held.enter_context(locked_folder(folder))
            stage = Stage(folder.name, folder / "new")
            try:
                stage.files.mkdir()
                yield stage
            finally:
                if not stage.pending:
                    shutil.rmtree(folder, ignore_errors=True)

    def work_folder(self, name: str) -> Path:
        """A folder in which an app's programs may keep files of their own."""
        folder = self.home / ".string-work" / name
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def place(self, staged: str, name: str) -> None:
        """Call with the shelf locked. An empty version, a linked one, leaves no folder."""
        new = self._staging / staged / "new"
        if new.exists():
            with suppress(FileNotFoundError):
                (self.packages / name).rename(new.with_name("old"))
            if any(new.iterdir()):
                new.rename(self.packages / name)

    def sweep(self, committed: Collection[str]) -> None:
        """Remove what interrupted installs left. Call with the shelf exclusive."""
        with self.locked():
            folders = [path for path in self._staging.iterdir() if path.name not in committed]
        for folder in folders:
            with suppress(BlockingIOError, FileNotFoundError), locked_folder(folder, fcntl.LOCK_NB):
                shutil.rmtree(folder, ignore_errors=True)

    def set_aside(self, name: str) -> Path:
        """Copy a package's folder to where no install or removal touches it."""
        parent = self.home / "replaced"
        parent.mkdir(mode=0o700, exist_ok=True)
        kept = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=parent))
        shutil.copytree(self.packages / name, kept, symlinks=True, dirs_exist_ok=True)
        return kept
