"""What a model is told of an agent's apps. The relay reads this too, so it imports little."""

import sqlite3
from collections.abc import Callable
from pathlib import Path

from string_runtime import tool
from string_runtime.store.holders import SEEN
from string_runtime.store.surroundings import lists_apps

_FEW_ACTIONS = 10
_APPS = f"SELECT name, id, actions, agent FROM packages WHERE {SEEN} ORDER BY name"
_ACTIONS = """SELECT DISTINCT action FROM package_actions WHERE package = ? AND action != ''
ORDER BY id"""


def introduce_apps(
    execute: Callable[..., sqlite3.Cursor], holders: tuple[str, str], project: Path | None
) -> str:
    """`holders` are as in `Registry`, and `execute` is as in `Database`."""
    rows = execute(_APPS, *holders).fetchall()
    apps: dict[str, list[str]] = {}
    for name, package, count, _ in rows:
        few = execute(_ACTIONS, package) if count <= _FEW_ACTIONS else ()
        apps[name] = [action for (action,) in few]
    waits = lists_apps(project) and all(holder != holders[0] for *_, holder in rows)
    return tool.instructions(apps, project_waits=waits)
