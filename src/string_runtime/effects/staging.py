"""Writing a package's files into a staging folder of String's own, where they cannot stray."""

import re
import shutil
import stat
import tempfile
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import IO

from string_runtime.body import MIB, Body
from string_runtime.effects.files import FoundFile
from string_runtime.errors import InvalidTarget, LoadError, NotFound, TooLarge

PACKAGE_LIMIT = 500 * MIB
MOST_FILES = 50_000
COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_ARCHIVE_LIMIT = 4 * PACKAGE_LIMIT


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


def write_files(files: Mapping[str, bytes | FoundFile], folder: Path) -> None:
    """A script, or a file that could be run, can be run afterwards."""
    allowance = Allowance()
    spellings: dict[str, str] = {}
    for given, content in files.items():
        name = package_path(given)
        folded = unicodedata.normalize("NFC", name).lower()
        target = folder / name
        if spellings.setdefault(folded, given) != given and target.exists():
            raise InvalidTarget(f"{spellings[folded]} and {given} would be the same file here.")
        body = content.body() if isinstance(content, FoundFile) else Body.of(content)
        allowance.spend(body.size)
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("wb") as file:
            file.writelines(body.chunks())
        could_be_run = isinstance(content, FoundFile) and content.path.stat().st_mode & stat.S_IXUSR
        if could_be_run or body.read(0, 2) == b"#!":
            target.chmod(0o755)


def unpack(tarball: Body, path: str, folder: Path) -> str:
    """Write what lies under `path` in a repository's tarball, less the tarball's top folder.

    Returns the commit that it was made from, if it names one as `git archive` does.
    """
    with tempfile.TemporaryFile() as file:
        file.writelines(tarball.chunks())
        file.seek(0)
        comment = _extract(file, f"{path}/" if path else "", folder)
    if not any(folder.iterdir()):
        raise NotFound(f"The repository has no folder {path or 'with files'}.")
    return comment if COMMIT.fullmatch(comment) else ""


def _extract(tarball: IO[bytes], prefix: str, folder: Path) -> str:
    """Returns the archive's comment."""
    import tarfile

    allowance = Allowance()
    links: dict[Path, str] = {}
    try:
        with tarfile.open(fileobj=tarball, mode="r|*") as archive:
            for member in archive:
                if member.offset_data + member.size > _ARCHIVE_LIMIT:
                    raise TooLarge(f"The repository unpacks to over {_ARCHIVE_LIMIT // MIB} MiB.")
                name = member.name.partition("/")[2]
                if member.isdir() or not name or not name.startswith(prefix):
                    continue
                allowance.spend(member.size)
                target = folder / package_path(name.removeprefix(prefix))
                target.parent.mkdir(parents=True, exist_ok=True)
                if member.issym():
                    links[target] = member.linkname
                elif member.isfile() and (content := archive.extractfile(member)):
                    with target.open("wb") as file:
                        shutil.copyfileobj(content, file)
                    target.chmod(0o755 if member.mode & stat.S_IXUSR else 0o644)
    except (tarfile.TarError, EOFError) as error:
        raise LoadError(f"The download is not a whole archive: {error}.") from error
    # Links come last, when every folder is a real one, so nothing is written through a link.
    for link, destination in links.items():
        link.symlink_to(destination)
    return archive.pax_headers.get("comment", "")
