"""The changes to files that concern an agent: choosing it, and moving its packages."""

import asyncio
import os
import shutil
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from string_runtime.effects.disk.atomic import write_atomically
from string_runtime.effects.gate import Gate
from string_runtime.errors import Conflict
from string_runtime.store.shelf import Shelf
from string_runtime.store.surroundings import config_choosing
from string_runtime.trust.effects import Change, Confirm
from string_runtime.trust.state import INSTALLER_FOLDERS


async def choose_agent(gate: Gate, change: Change | Confirm, path: str, agent: str | None) -> None:
    """Write the choice, or none, to the config file at `path`."""
    await gate.check(change)
    content = config_choosing(path, agent)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    write_atomically(Path(path), content)


@asynccontextmanager
async def moving(
    gate: Gate, change: Change | Confirm, old: Shelf, home: Path, names: Sequence[str]
) -> AsyncIterator[None]:
    """Inside, both homes hold the packages. The one that was not chosen loses them afterwards.

    Files that are in the new home already are never adopted.
    """
    await gate.check(change)
    new = Shelf(home)
    folders = [home / name for name in INSTALLER_FOLDERS]
    for folder in folders:
        if folder.is_symlink() or (folder.exists() and any(folder.iterdir())):
            raise Conflict(f"{folder} is in use. Choose another home, or empty that folder.")
    for folder in folders:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    spare = new
    try:
        for name in names:
            source = old.packages / name
            if os.path.isdir(source):
                await asyncio.to_thread(shutil.copytree, source, new.packages / name, symlinks=True)
        yield
        spare = old
    finally:
        for name in names:
            await asyncio.to_thread(shutil.rmtree, spare.packages / name, ignore_errors=True)
