"""Who sent a command, and from where."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from string_runtime.store.surroundings import DEFAULT, apps_folder, project_of, select_agent
from string_runtime.trust.approvals import Ask
from string_runtime.trust.forms import Fill


@dataclass(frozen=True, slots=True)
class Caller:
    """An agent owns packages, secrets and an inbox; a session owns topics.

    workspace: Where relative paths and shells start. Without one they are refused.
    roots:     All the folders that an MCP host has open, if it has named them.
    progress:  Told about once a second how a slow command is doing: seconds so far, and a line.
    mode:      The policy mode that the caller chose. The stricter of it and the user's applies.
    ask:       Puts a question to a person.
    fill:      Puts the form of a bridged server to a person.
    takes_data: A program takes the data and no model the view, so nothing is answered `RUNNING`.
    """

    agent: str = "default"
    session: str = "default"
    workspace: Path | None = field(default_factory=Path.cwd)
    env: Mapping[str, str] = field(default_factory=lambda: dict(os.environ))
    progress: Callable[[float, str], None] | None = None
    mode: str = "open"
    ask: Ask | None = None
    takes_data: bool = False
    fill: Fill | None = None
    roots: tuple[Path, ...] = ()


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


def project_with_apps(root: Path, caller: Caller) -> Path | None:
    """The folder whose apps the caller sees, or would see once it listed some."""
    return apps_folder(root, caller.workspace, caller.env)
