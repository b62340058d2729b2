"""Which agent and session a process means, going by its directory and environment."""

import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from string_runtime.commands.calls.caller import Caller
from string_runtime.errors import InvalidPayload

DEFAULT = "default"
CONFIG_KEY = "currentAgent"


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


def configured_agent(path: str) -> str:
    """A file that cannot be understood is an error: guessing would use another agent's secrets."""
    try:
        with open(path, "rb") as file:
            config = json.loads(file.read().strip() or b"{}")
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except (OSError, ValueError) as error:
        raise InvalidPayload(f"Cannot read {path}: {error}. Mend it, or pass --agent.") from None
    agent = config.get(CONFIG_KEY) or "" if isinstance(config, dict) else None
    if not isinstance(agent, str):
        raise InvalidPayload(f'{path} must look like {{"{CONFIG_KEY}": "NAME"}}.')
    return agent.strip()


def configure_agent(path: str, agent: str | None) -> None:
    """Keeps the file's other keys."""
    from string_runtime.effects.disk.atomic import write_atomically

    configured_agent(path)
    file = Path(path)
    config = json.loads((file.exists() and file.read_bytes().strip()) or b"{}")
    config = {key: value for key, value in config.items() if key != CONFIG_KEY}
    config |= {CONFIG_KEY: agent} if agent else {}
    file.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(file, f"{json.dumps(config, indent=2)}\n".encode())


def project_of(root: Path, directory: Path | None, env: Mapping[str, str]) -> str | None:
    """The nearest folder at or above `directory` that holds `.git` or `.string`."""
    for folder in _enclosing(root, str(directory or "/"), env):
        if os.path.exists(f"{folder}/.git") or os.path.isdir(f"{folder}/.string"):
            return folder
    return None


def _enclosing(root: Path, folder: str, env: Mapping[str, str]) -> Iterator[str]:
    # The user's home is no project, and neither is the folder whose `.string` is the state root.
    home = env.get("HOME", "").rstrip("/")
    while folder not in (home, parent := os.path.dirname(folder)):
        if f"{folder}/.string" != str(root):
            yield folder
        folder = parent
