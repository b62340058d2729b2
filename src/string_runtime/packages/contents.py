"""A package's files: which of a folder's belong to it, and writing them where they cannot stray."""

import hashlib
import os
import shutil
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from string_runtime.body import MIB
from string_runtime.errors import InvalidTarget, TooLarge
from string_runtime.packages.importers.importer import Page
from string_runtime.phrases import some

PACKAGE_LIMIT = 500 * MIB
MOST_FILES = 50_000
_UNREMARKABLE = (".git", ".DS_Store", "__pycache__")


class Allowance:
    """What is left of one package's limits."""

    def __init__(self) -> None:
        self._bytes = self._files = 0

    def spend(self, size: int) -> None:
        self._bytes += size
        self._files += 1
        if self._bytes > PACKAGE_LIMIT or self._files > MOST_FILES:
            raise TooLarge(
                f"A package may hold {PACKAGE_LIMIT // MIB} MiB in {MOST_FILES:,} files."
            )


def package_path(path: str) -> str:
    """`path` in its plain spelling. Raises unless it stays inside a package."""
    steps = [step for step in path.split("/") if step not in ("", ".")]
    if not steps or ".." in steps or path.startswith("/") or "\\" in path or "\0" in path:
        raise InvalidTarget(f"The path {path[:80]!r} leads out of the package.")
    return "/".join(steps)


def real_inside(path: Path, root: Path) -> Path:
    """What `path` really is. Raises when a link takes it out of `root`."""
    real = Path(os.path.realpath(path))
    if not real.is_relative_to(os.path.realpath(root)):
        raise InvalidTarget(f"{path.relative_to(root)} is a link that leads out of the package.")
    return real


def list_folder(root: Path, may_read: Callable[[Path], bool]) -> tuple[dict[str, Path], list[str]]:
    """A folder's files by path, and a note on what is left out. A link stands for its target."""
    files: dict[str, Path] = {}
    skipped: list[str] = []
    allowance = Allowance()
    folders: list[tuple[Path, str, tuple[Path, ...]]] = [
        (root, "", (Path(os.path.realpath(root)),))
    ]
    for folder, prefix, ancestors in folders:
        for path in sorted(folder.iterdir()):
            name = prefix + path.name
            if path.name.startswith(_UNREMARKABLE):
                continue
            if path.name.startswith(".") or os.path.exists(path / "pyvenv.cfg"):
                skipped.append(name)
                continue
            real = real_inside(path, root) if path.is_symlink() else ancestors[-1] / path.name
            if real.is_file() and may_read(path):
                allowance.spend(real.stat().st_size)
                files[name] = real
            elif real.is_dir() and real not in ancestors:
                allowance.spend(0)
                folders.append((path, f"{name}/", (*ancestors, real)))
            else:
                skipped.append(name)
    return files, [f"Left out {some(skipped)}."] if skipped else []


def write_files(files: Mapping[str, Page | bytes | Path], folder: Path) -> None:
    allowance = Allowance()
    spellings: dict[str, str] = {}
    for given, content in files.items():
        name = package_path(given)
        folded = unicodedata.normalize("NFC", name).lower()
        target = folder / name
        if spellings.setdefault(folded, given) != given and target.exists():
            raise InvalidTarget(f"{spellings[folded]} and {given} would be the same file here.")
        target.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            status = content.stat()
            allowance.spend(status.st_size)
            shutil.copyfile(content, target)
            with target.open("rb") as file:
                runnable = bool(status.st_mode & 0o100) or file.read(2) == b"#!"
        else:
            data = content.text.encode(errors="replace") if isinstance(content, Page) else content
            allowance.spend(len(data))
            target.write_bytes(data)
            runnable = data.startswith(b"#!")
        if runnable:
            target.chmod(0o755)


def fingerprint(folder: Path) -> str:
    """Changes when a file is added, removed or written."""
    return hashlib.sha256(repr(sorted(_stamps(folder))).encode()).hexdigest()[:16]


def _stamps(folder: Path) -> Iterator[tuple[str, int, int]]:
    for parent, _, names in os.walk(folder):
        if not parent.endswith("__pycache__"):
            for name in names:
                status = os.lstat(f"{parent}/{name}")
                yield f"{parent[len(str(folder)) :]}/{name}", status.st_size, status.st_mtime_ns
