"""The relay's own answers to a host's greeting, for the time that the daemon takes to start.

They are the daemon's answers to the letter, which a test holds them to. Whatever is unusual, such
as a malformed request or a state that cannot be read, is left for the daemon to answer.
"""

import json
import sqlite3
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from string_runtime import tool, wire
from string_runtime.errors import StringError
from string_runtime.store.holders import holder_of
from string_runtime.store.introduction import introduce_apps
from string_runtime.store.surroundings import apps_folder, lists_apps, select_agent

# The revisions that begin with `initialize`, and the one whose every request names it instead.
_HANDSHAKE_REVISIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
_STATELESS_REVISION = "2026-07-28"

_SERVER = {"name": tool.NAME, "title": "String", "version": wire.VERSION}
_CAPABILITIES = {"experimental": {"claude/channel": {}}, "tools": {"listChanged": False}}
_STATELESS_FIELDS = {
    "resultType": "complete",
    "cacheScope": "private",
    "ttlMs": 0,
    "_meta": {"io.modelcontextprotocol/serverInfo": _SERVER},
}
_BUSY_SECONDS = 0.2


class EarlyAnswer(NamedTuple):
    """`line` is empty for a notification."""

    method: str
    line: bytes


def answer(message: object, root: str, hello: Mapping[str, Any]) -> EarlyAnswer | None:
    """None for a message that only the daemon can answer."""
    match message:
        case {"id": str() | int() as request_id, "method": str() as method, **rest}:
            try:
                result = _result(method, rest.get("params"), Path(root), hello)
            except (StringError, sqlite3.Error, OSError):
                return None
            if result is not None:
                response = {"jsonrpc": "2.0", "id": request_id, "result": result}
                return EarlyAnswer(method, f"{json.dumps(response)}\n".encode())
        case {"method": "notifications/initialized" as method}:
            return EarlyAnswer(method, b"")
    return None


def _result(
    method: str, params: object, root: Path, hello: Mapping[str, Any]
) -> dict[str, Any] | None:
    match params:
        case {"_meta": {"io.modelcontextprotocol/protocolVersion": revision}}:
            if revision != _STATELESS_REVISION:
                return None
            if method == "server/discover":
                offered = _offered(root, hello)
                return {**offered, "supportedVersions": [revision], **_STATELESS_FIELDS}
            if method == "tools/list":
                return {"tools": [tool.listed_tool()], **_STATELESS_FIELDS}
        case {"protocolVersion": str() as revision, "capabilities": {}, "clientInfo": {}}:
            if method == "initialize":
                agreed = revision if revision in _HANDSHAKE_REVISIONS else _HANDSHAKE_REVISIONS[-1]
                return {**_offered(root, hello), "protocolVersion": agreed, "serverInfo": _SERVER}
        case _ if method == "tools/list":
            return {"tools": [tool.listed_tool()]}
        case _ if method == "ping":
            return {}
    return None


def _offered(root: Path, hello: Mapping[str, Any]) -> dict[str, Any]:
    directory = hello["directory"] and Path(hello["directory"])
    agent = (hello.get("agent") or select_agent(root, directory, hello["env"])).strip()
    project = apps_folder(root, directory, hello["env"])
    holders = (holder_of(agent, project) if project else agent, agent)
    text = _introduction(root / "state.db", holders, project)
    return {"capabilities": _CAPABILITIES, "instructions": text}


def _introduction(state: Path, holders: tuple[str, str], project: Path | None) -> str:
    """Read past the store, which would take the file's lock and bring its format up to date."""
    if not state.exists() or not state.stat().st_size:
        return tool.instructions({}, project_waits=lists_apps(project))
    address = f"{state.as_uri()}?mode=ro"
    with closing(sqlite3.connect(address, uri=True, timeout=_BUSY_SECONDS)) as database:
        return introduce_apps(lambda sql, *values: database.execute(sql, values), holders, project)
