"""The folders of an agent's packages, and how one is replaced without ever being half there.

A new version is written whole under `.staging/`. Committing its row in the registry, which names
that folder, is what installs it; `place` then moves it, and can be run again after a crash at any
point. A staging folder is locked by its installer, so any other can be swept away.

A project's packages lie in a folder among the agent's own, so that whatever guards those guards
these. They share the agent's staging folder and its locks.
"""

import fcntl
import hashlib
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from string_runtime.paths import joined
from string_runtime.store.database import locked_folder

# No package's name begins with a dot.
PROJECTS = ".projects"
_WORK = ".string-work"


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
    """`project` is the folder of the project whose packages these are, if they are a project's."""

    def __init__(self, home: Path, project: str = "") -> None:
        self.home = home
        self.top = joined(home, "packages")
        self._key = hashlib.sha256(project.encode()).hexdigest()[:16] if project else ""
        self.packages = joined(self.top, PROJECTS, self._key) if project else self.top
        self._staging = joined(home, ".staging")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Held only around renames, so waiting for it is never slow."""
        for folder in (self.top, self._staging):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with locked_folder(self._staging):
            yield

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Held by one installer at a time, from its last look at the registry to its commit."""
        self.top.mkdir(mode=0o700, parents=True, exist_ok=True)
        with locked_folder(self.top):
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

    def programs_home(self) -> Path:
        """The `$HOME` of its apps' programs. They keep sign-ins there, so a project has its own."""
        if not self._key:
            return self.home
        folder = self.home / _WORK / PROJECTS / self._key
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(FileExistsError):  # An app may reach its files as `$HOME/packages/NAME`.
            (folder / self.top.name).symlink_to(self.packages)
        return folder

    def work_folder(self, name: str) -> Path:
        """A folder in which an app's programs may keep files of their own."""
        folder = self.programs_home() / _WORK / name
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def place(self, staged: str, name: str) -> None:
        """Call with the shelf locked. An empty version, a linked one, leaves no folder."""
        new = self._staging / staged / "new"
        if new.exists():
            with suppress(FileNotFoundError):
                (self.packages / name).rename(new.with_name("old"))
            if any(new.iterdir()):
                self.packages.mkdir(mode=0o700, parents=True, exist_ok=True)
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
