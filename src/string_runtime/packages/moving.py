"""Taking an agent's packages to another home, without ever adopting files that are there."""

import asyncio
import os
import shutil
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from string_runtime.errors import Conflict
from string_runtime.store.shelf import Shelf
from string_runtime.trust.state import INSTALLER_FOLDERS


@asynccontextmanager
async def moving(old: Shelf, home: Path, names: Sequence[str]) -> AsyncIterator[None]:
    """Inside, both homes hold the packages. The one that was not chosen loses them afterwards."""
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
            if os.path.isdir(source := old.packages / name):
                await asyncio.to_thread(shutil.copytree, source, new.packages / name, symlinks=True)
        yield
        spare = old
    finally:
        for name in names:
            await asyncio.to_thread(shutil.rmtree, spare.packages / name, ignore_errors=True)
