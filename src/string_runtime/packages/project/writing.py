"""Changing a project's list and its lock. The list keeps its comments and its layout."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any

import tomlkit

from string_runtime.calls.call import Call
from string_runtime.editing.writing import open_to_write, overwrite
from string_runtime.errors import FormatError
from string_runtime.packages.config_edits import changed
from string_runtime.packages.project.listing import Order, Pin, project_file
from string_runtime.store.project_files import APPS_FILE, LOCK_FILE, app_tables

_HEADER = "# Written by /install from apps.toml. To pin anew: /install --update\n"


@asynccontextmanager
async def writing(
    call: Call, entries: Mapping[str, Order | None], pins: Mapping[str, Pin | None]
) -> AsyncIterator[None]:
    """Inside, both files are known to be writable. They are written if all goes well there.

    Each mapping has what changes, by the app's name; None removes it.
    """
    async with AsyncExitStack() as stack:
        writes = []
        for name, edit, changes in (
            (APPS_FILE, _list_with, entries),
            (LOCK_FILE, _lock_with, pins),
        ):
            if changes:
                path = project_file(call, name)
                file = await stack.enter_async_context(open_to_write(call, path))
                file.refuse_read_only()
                tables = {app: new.table() if new else None for app, new in changes.items()}
                writes.append((file, edit(file.data, tables)))
        yield
        for file, data in writes:
            if data != file.data:
                await overwrite(call, file, data)


def _list_with(data: bytes, tables: Mapping[str, dict[str, Any] | None]) -> bytes:
    listed = app_tables(data, APPS_FILE)
    changes: dict[tuple[str, ...], Any] = {}
    for name, table in tables.items():
        if table is None or name not in listed:
            changes["apps", name] = table
        else:  # Key by key, for the sake of the comments between them.
            for key in {**listed[name], **table}:
                changes["apps", name, key] = table.get(key)
    return changed(data, APPS_FILE, changes)


def _lock_with(data: bytes, tables: Mapping[str, dict[str, Any] | None]) -> bytes:
    """In the order of the names, so that two people's changes merge."""
    old = {}
    with suppress(FormatError):  # Only an update gets this far with a faulty lock.
        old = app_tables(data, LOCK_FILE)
    replaced = {name.lower() for name in tables}
    kept = {name: table for name, table in old.items() if name.lower() not in replaced}
    apps = {name: table for name, table in sorted({**kept, **tables}.items()) if table}
    return (f"{_HEADER}\n{tomlkit.dumps({'apps': apps})}" if apps else _HEADER).encode()
