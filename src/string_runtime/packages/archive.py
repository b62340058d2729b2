"""Unpacking one folder of a repository's tarball, within a package's limits."""

import shutil
import tarfile
import tempfile
from pathlib import Path
from typing import IO

from string_runtime.body import MIB, Body
from string_runtime.errors import LoadError, NotFound, TooLarge
from string_runtime.packages.contents import PACKAGE_LIMIT, Allowance, package_path

_ARCHIVE_LIMIT = 4 * PACKAGE_LIMIT


def unpack(tarball: Body, path: str, folder: Path) -> None:
    """Write what lies under `path`. The tarball's own top folder is dropped."""
    with tempfile.TemporaryFile() as file:
        file.writelines(tarball.chunks())
        file.seek(0)
        _extract(file, path, folder)


def _extract(tarball: IO[bytes], path: str, folder: Path) -> None:
    allowance = Allowance()
    prefix = f"{path}/" if path else ""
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
                    target.chmod(0o755 if member.mode & 0o100 else 0o644)
    except (tarfile.TarError, EOFError) as error:
        raise LoadError(f"The download is not a whole archive: {error}.") from error
    # Links come last, when every folder is a real one, so nothing is written through a link.
    for link, destination in links.items():
        link.symlink_to(destination)
    if not any(folder.iterdir()):
        raise NotFound(f"The repository has no folder {path or 'with files'}.")
