"""`/ls`: what a folder holds."""

import asyncio
import os
from pathlib import Path

from string_runtime.body import describe_size
from string_runtime.commands.calls.call import Call
from string_runtime.commands.calls.command import Command
from string_runtime.commands.pages.results import DEFAULT_BUDGET
from string_runtime.errors import InvalidTarget
from string_runtime.sfmd.words import quote, split_flags
from string_runtime.trust.effects import Read
from string_runtime.trust.origin import CALLER
from string_runtime.view.view import Form, View

_FLAGS = dict.fromkeys(("-a", "--all", "-l", "-la", "-al"), False)


async def list_command(call: Call) -> View:
    flags, words = split_flags(call.args, _FLAGS)
    path = call.path(" ".join(words) or ".")
    await call.guard.check(Read(path), CALLER)
    if path.is_file():
        raise InvalidTarget(f"{call.label(path)} is a file.", f"/open {quote(call.label(path))}")
    return await list_folder(call, path, hidden=any("a" in flag for flag in flags))


async def list_folder(call: Call, folder: Path, *, hidden: bool = False) -> View:
    if call.topic.kind != "tab":
        raise InvalidTarget("Folders are listed only in a tab: use a topic such as main.")
    rows = await asyncio.to_thread(_rows, folder)
    shown = [row for row in rows if hidden or not row.startswith(".")]
    label = call.label(folder)
    left_out = len(rows) - len(shown)
    return View(
        f"Listing {label.rstrip('/')}/" + (f" ({left_out} hidden: /ls -a)" if left_out else ""),
        "\n".join(shown) or "(empty)",
        Form.TEXT,
        hints=("/open PATH",) if label == "." else (f"/open {quote(label.rstrip('/') + '/NAME')}",),
    )


def _rows(folder: Path) -> list[str]:
    with os.scandir(folder) as found:
        entries = sorted(found, key=lambda entry: (not os.path.isdir(entry), entry.name.casefold()))
    return [_row(entry) for entry in entries]


def _row(entry: os.DirEntry[str]) -> str:
    name = entry.name if entry.name.isprintable() else repr(entry.name)
    if os.path.isdir(entry):
        return f"{name}/"
    # A size is worth its tokens only where it warns of more than one view.
    large = os.path.isfile(entry) and (size := entry.stat().st_size) > DEFAULT_BUDGET
    return f"{name} ({describe_size(size)})" if large else name


COMMANDS = (Command("ls", list_command, "[-a] [FOLDER]", "List a folder", listed=True),)
