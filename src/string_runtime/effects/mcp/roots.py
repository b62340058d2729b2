"""The folders that a server is told to work in."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from string_runtime.effects.mcp.server import Server

# To these, a folder as the first argument is the program to run.
_LAUNCHER = re.compile(r"node|bunx?|deno|npx|uvx|python[\d.]*")


def roots_of(server: Server, workspace: Path, host_roots: Sequence[Path]) -> list[Path]:
    """Its `roots`, else the folders that end its arguments, else the host's, else the workspace.

    A file server drops its arguments once it is given roots. The workspace would then take the
    place of the folders to which the user confined it.
    """
    folder = workspace / server.cwd
    named = server.roots or _last_folders(server, folder)
    if named:
        return [Path(os.path.normpath(folder / each)) for each in named]
    return list(host_roots) or [workspace]


def _last_folders(server: Server, folder: Path) -> list[str]:
    words, folders = list(server.args), list[str]()
    while words and words[-1].startswith(("/", ".")) and os.path.isdir(folder / words[-1]):
        folders.insert(0, words.pop())
    is_flag_value = words and words[-1].startswith("-") and "=" not in words[-1]
    is_program = not words and _LAUNCHER.fullmatch(os.path.basename(server.command))
    return folders[1:] if is_flag_value or is_program else folders
