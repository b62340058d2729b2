"""Who sent a command, and from where."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from string_runtime.paths import joined, real_path
from string_runtime.store.config import configured_agent
from string_runtime.store.project_files import APPS_FILE
from string_runtime.trust.approvals import Ask

DEFAULT = "default"


@dataclass(frozen=True, slots=True)
class Caller:
    """An agent owns packages, secrets and an inbox; a session owns topics.

    workspace: Where relative paths and shells start. Without one they are refused.
    progress:  Told about once a second how a slow command is doing: seconds so far, and a line.
    mode:      The policy mode that the caller chose. The stricter of it and the user's applies.
    ask:       Puts a question to a person.
    waits_to_the_end: A slow command is not answered `RUNNING`, since a program takes its data.
    """

    agent: str = "default"
    session: str = "default"
    workspace: Path | None = field(default_factory=Path.cwd)
    env: Mapping[str, str] = field(default_factory=lambda: dict(os.environ))
    progress: Callable[[float, str], None] | None = None
    mode: str = "open"
    ask: Ask | None = None
    waits_to_the_end: bool = False


def identify(root: Path, hello: Mapping[str, Any]) -> Caller:
    """The caller behind a client's introduction.

    `hello` has its `directory` and `env`, and may choose an `agent` or a `session`. A client that
    offers a `private` session gets it unless one is named; any other gets its project's.
    """
    directory, env = hello["directory"] and Path(hello["directory"]), hello["env"]
    named = hello.get("session") or env.get("STRING_SESSION", "").strip()
    session = named or hello.get("private") or project_of(root, directory, env) or DEFAULT
    return Caller(
        agent=(hello.get("agent") or select_agent(root, directory, env)).strip(),
        session=session.encode(errors="backslashreplace").decode(),  # a path may not be UTF-8
        workspace=directory,
        env=env,
        mode=hello.get("mode") or "open",
    )


def select_agent(root: Path, directory: Path | None, env: Mapping[str, str]) -> str:
    """`STRING_AGENT_ID`, else the agent of the first config file that names one."""
    if named := env.get("STRING_AGENT_ID", "").strip():
        return named
    return next(filter(None, map(configured_agent, config_files(root, directory, env))), DEFAULT)


def config_files(root: Path, directory: Path | None, env: Mapping[str, str]) -> list[str]:
    """`STRING_CONFIG` alone; else those of the enclosing projects, then the global one."""
    base = directory or "/"
    if chosen := env.get("STRING_CONFIG"):
        return [os.path.join(base, os.path.expanduser(chosen))]
    start = env.get("STRING_PROJECT_DIR") or env.get("CLAUDE_PROJECT_DIR") or ""
    folders = _enclosing(root, os.path.normpath(os.path.join(base, start)), env)
    return [*(f"{folder}/.string/config.json" for folder in folders), f"{root}/config.json"]


def project_of(root: Path, directory: Path | None, env: Mapping[str, str]) -> str | None:
    """The nearest folder at or above `directory` that holds `.git` or `.string`."""
    for folder in _enclosing(root, str(directory or "/"), env):
        if os.path.exists(f"{folder}/.git") or os.path.isdir(f"{folder}/.string"):
            return folder
    return None


def project_with_apps(root: Path, caller: Caller) -> Path | None:
    """The folder whose apps the caller sees, or would see once it listed some.

    That is the nearest to list apps or to be a repository's top, or else the workspace.
    """
    if caller.workspace is None:
        return None
    workspace = real_path(caller.workspace)
    folders = list(_enclosing(root, workspace, caller.env))
    for folder in folders:
        if os.access(f"{folder}/{APPS_FILE}", os.F_OK) or os.access(f"{folder}/.git", os.F_OK):
            return joined(folder)
    return joined(workspace) if workspace in folders else None


def _enclosing(root: Path, folder: str, env: Mapping[str, str]) -> Iterator[str]:
    # The user's home is no project, and neither is the folder whose `.string` is the state root.
    home = env.get("HOME", "").rstrip("/")
    while folder not in (home, parent := os.path.dirname(folder)):
        if f"{folder}/.string" != str(root):
            yield folder
        folder = parent
