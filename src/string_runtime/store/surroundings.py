"""What a caller's folder and environment decide: its project, and by `config.json` its agent.

The relay imports this on a cold start, so it imports little.
"""

import json
import os
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from string_runtime.errors import InvalidPayload
from string_runtime.paths import joined, real_path

DEFAULT = "default"
APPS_FILE = ".string/apps.toml"
_KEY = "currentAgent"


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


def apps_folder(root: Path, workspace: Path | None, env: Mapping[str, str]) -> Path | None:
    """The nearest folder to list apps or to be a repository's top, or else the workspace."""
    if workspace is None:
        return None
    start = real_path(workspace)
    folders = _enclosing(root, start, env)
    for folder in folders:
        if os.access(f"{folder}/{APPS_FILE}", os.F_OK) or os.access(f"{folder}/.git", os.F_OK):
            return joined(folder)
    return joined(start) if start in folders else None


def lists_apps(project: Path | None) -> bool:
    """Whether it has a list of apps, which is not read."""
    return project is not None and os.path.lexists(f"{project}/{APPS_FILE}")


def _enclosing(root: Path, folder: str, env: Mapping[str, str]) -> tuple[str, ...]:
    return _up_to_home(str(root), folder, env.get("HOME", "").rstrip("/"))


@lru_cache(maxsize=64)
def _up_to_home(root: str, folder: str, home: str) -> tuple[str, ...]:
    # The user's home is no project, and neither is the folder whose `.string` is the state root.
    folders = []
    while folder not in (home, parent := os.path.dirname(folder)):
        if f"{folder}/.string" != root:
            folders.append(folder)
        folder = parent
    return tuple(folders)


def configured_agent(path: str) -> str:
    """A file that cannot be understood is an error: guessing would use another agent's secrets."""
    agent = _read(path).get(_KEY) or ""
    if not isinstance(agent, str):
        raise _misshapen(path)
    return agent.strip()


def config_choosing(path: str, agent: str | None) -> bytes:
    """The file's content with another choice, or none. Its other keys are kept."""
    config = _read(path)
    config.pop(_KEY, None)
    if agent:
        config[_KEY] = agent
    return f"{json.dumps(config, indent=2)}\n".encode()


def _read(path: str) -> dict[str, Any]:
    try:
        with open(path, "rb") as file:
            config = json.loads(file.read().strip() or b"{}")
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError) as error:
        raise InvalidPayload(f"Cannot read {path}: {error}. Mend it, or pass --agent.") from None
    if not isinstance(config, dict):
        raise _misshapen(path)
    return config


def _misshapen(path: str) -> InvalidPayload:
    return InvalidPayload(f'{path} must look like {{"{_KEY}": "NAME"}}.')
