"""String's own entry in a host's list of servers."""

import os
import shutil
import sysconfig
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from string_runtime.cli.hosts.codex import given_to_its_shell
from string_runtime.cli.hosts.host import Host, Settings
from string_runtime.client.failure import ClientError
from string_runtime.packages.config_edits import Changes
from string_runtime.packages.importers.hosts import WAYS, ConfigFile, Listed, listed_servers
from string_runtime.packages.importers.schemas import mapping, sequence
from string_runtime.wire import state_root

NAME = "string"
_SCHEMES = (sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user"))


def own_entry(file: ConfigFile, config: Settings) -> Listed | None:
    tables = ((file.table,), (file.table, "servers"))
    servers = (each for each in listed_servers(config) if each.keys[:-1] in tables)
    return next((each for each in servers if each.is_string), None)


def command_line(entry: Listed) -> list[str]:
    """opencode has the program and its arguments in one list."""
    command = entry.settings.get("command")
    words = [*(sequence(command) or [command]), *sequence(entry.settings.get("args"))]
    return [str(word) for word in words if word]


def entry_changes(
    host: Host, file: ConfigFile, config: Settings, agent: str | None, needed: Sequence[str] = ()
) -> Changes:
    """An entry that is there keeps its name, its other settings, and its --agent and --mode.

    needed: Variables that Codex has been passing on to the servers that are being moved.
    """
    servers = listed_servers(config)
    if any(len(each.keys) == 1 for each in servers):
        raise ClientError(f'{file.path} lists servers outside "{file.table}". Mend that first.')
    ours = own_entry(file, config)
    if ours is None and NAME in mapping(config.get(file.table)):
        raise ClientError(f"{file.path} has another server named {NAME}. Rename it first.")
    if ours and ours.settings.keys() & WAYS - {"command"}:
        return {}  # It reaches the daemon over HTTP.

    wanted = host.entry(config, os.environ)
    if "env_vars" in wanted:
        wanted["env_vars"] += given_to_its_shell(needed, config)
    env = wanted.pop("env", {}) | _environment(file)
    env_key = "environment" if file.host == "opencode" else "env"
    launch = _launch(file, ours, agent)
    if ours is None:
        entry = launch | {key: _merged(None, value) for key, value in wanted.items()}
        if env:
            entry[env_key] = env
        return {(file.table, NAME): entry}
    wanted.pop("type", None)
    settings = launch | {key: _merged(ours.settings.get(key), wanted[key]) for key in wanted}
    changes = {(*ours.keys, key): value for key, value in settings.items()}
    for name, value in env.items():
        if name == "STRING_ROOT" or name not in mapping(ours.settings.get(env_key)):
            changes[*ours.keys, env_key, name] = value
    return changes


def _merged(saved: Any, wanted: Any) -> Any:
    """The user's own value stays, and a list gains what it lacks."""
    if not isinstance(wanted, list):
        return wanted if saved is None else saved
    kept = list(sequence(saved))
    return kept + [each for each in dict.fromkeys(wanted) if each not in kept]


def _launch(file: ConfigFile, ours: Listed | None, agent: str | None) -> dict[str, Any]:
    words = [part for word in (command_line(ours) if ours else ()) for part in word.split("=", 1)]
    choices = {flag: value for flag, value in pairwise(words) if flag in ("--agent", "--mode")}
    if agent:
        choices["--agent"] = agent
    args = [*(word for pair in choices.items() for word in pair), "--mcp"]
    if file.host == "opencode":
        return {"command": [_program(), *args]}
    return {"command": _program(), "args": args}


def _program() -> str:
    """By its full path, since a host's PATH is often not the terminal's."""
    beside = os.pathsep.join(sysconfig.get_path("scripts", scheme) for scheme in _SCHEMES)
    return shutil.which("string", path=beside) or shutil.which("string") or "string"


def _environment(file: ConfigFile) -> dict[str, str]:
    """The host may not be started with the environment in which it was set up."""
    env = {"STRING_ROOT": state_root()} if os.environ.get("STRING_ROOT") else {}
    if (file.host, file.scope) == ("cursor", "project"):
        env["CLAUDE_PROJECT_DIR"] = "${workspaceFolder}"
    return env
