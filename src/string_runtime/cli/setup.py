"""`string setup`: String's entry in an MCP host's configuration."""

import os
import shlex
import shutil
import sysconfig
from contextlib import closing
from enum import StrEnum
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

import typer

from string_runtime.client.failure import ClientError
from string_runtime.effects.disk.atomic import write_atomically
from string_runtime.errors import StringError
from string_runtime.packages.config_edits import Changes, changed
from string_runtime.packages.importers.hosts import (
    ConfigFile,
    config_files,
    listed_servers,
    read_config,
)
from string_runtime.phrases import some
from string_runtime.store.agents import Agents
from string_runtime.store.database import STATE_FILE, Database, was_used
from string_runtime.store.packages import Registry
from string_runtime.store.salvage import backup_folder
from string_runtime.store.surroundings import select_agent
from string_runtime.wire import state_root

_SCHEMES = (sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user"))


class Host(StrEnum):
    CLAUDE = "claude"
    CODEX = "codex"
    CURSOR = "cursor"
    VSCODE = "vscode"
    CLAUDE_DESKTOP = "claude-desktop"


def setup(
    context: typer.Context,
    host: Annotated[Host, typer.Argument(case_sensitive=False)],
    write: Annotated[bool, typer.Option("--write", help="Merge it into the host's file.")] = False,
    move: Annotated[
        bool, typer.Option("--move", help="Write, and remove the servers that String imported.")
    ] = False,
    project: Annotated[
        bool, typer.Option("--project", help="Use this folder's file, not the user's.")
    ] = False,
) -> None:
    """Print the configuration that makes a host use String, or write it."""
    known = "claude-code" if host is Host.CLAUDE else host
    configs = config_files(Path.home(), Path.cwd(), os.environ)
    files = [each for each in configs if each.host == known]
    if project:
        files = [each for each in files if each.scope == "project"]
    if not files:
        raise ClientError(f"{host} has no configuration for a project.")
    target, agent = files[0], context.obj["agent"]
    if not (write or move):
        typer.echo(f"Add this to {target.path}, or run again with --write:", err=True)
        typer.echo(changed(b"", target.path.name, _entry(target, b"", agent)), nl=False)
        return
    try:
        if move:
            _write(files, agent, _imported(agent))
        else:
            _write([target], agent, None)
    except StringError as error:
        raise ClientError(f"{error.message} Nothing was changed.") from error
    except OSError as error:
        raise ClientError(f"{error.filename or target.path}: {error.strerror}.") from error


def _program() -> str:
    """By its full path, since a host's PATH is often not the terminal's."""
    beside = os.pathsep.join(sysconfig.get_path("scripts", scheme) for scheme in _SCHEMES)
    return shutil.which("string", path=beside) or shutil.which("string") or "string"


def _write(files: list[ConfigFile], agent: str | None, imported: set[str] | None) -> None:
    """Every file is worked out before the first is written, and String's entry goes in first."""
    plans = []
    for file in files:
        old = file.path.read_bytes() if file.path.exists() else b""
        servers = listed_servers(read_config(old, str(file.path)))
        moved = [each for each in servers if each.source(file.path) in (imported or ())]
        changes = dict(_entry(file, old, agent)) if file is files[0] else {}
        new = changed(old, str(file.path), changes | {each.keys: None for each in moved})
        plans.append((file.path, old, new, ", ".join(each.name for each in moved)))
    for path, old, new, names in plans:
        if new != old:
            backup = f" Backup: {_back_up(path, old)}" if old else ""
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, new, mode=0o600)
            without = f", without {names}" if names else ""
            typer.echo(f"Wrote {path}{without}.{backup}")
    install = f"string /install {shlex.quote(str(files[0].path))}"
    others = [each.name for each in servers if not each.is_string]
    if imported is not None and not any(names for *_, names in plans):
        typer.echo(f"None of its servers has been imported. Do that with: {install}")
    elif imported is None and others:
        advice = f"To move them into String, run `{install}`, then this with --move."
        typer.echo(f"It also loads {some(others)}. {advice}")
    written = any(new != old for _, old, new, _ in plans)
    typer.echo("Restart the host." if written else f"{files[0].path} is set up already.")


def _entry(file: ConfigFile, old: bytes, agent: str | None) -> Changes:
    """An entry that is there keeps its name, its other settings, and its --agent and --mode."""
    servers = listed_servers(read_config(old, str(file.path)))
    if any(len(each.keys) == 1 for each in servers):
        raise ClientError(f'{file.path} lists servers outside "{file.table}". Mend that first.')
    servers = [each for each in servers if each.keys[:-1] == (file.table,)]
    ours = next((each for each in servers if each.is_string), None)
    if ours is None and any(each.name == "string" for each in servers):
        raise ClientError(f"{file.path} has another server named string. Rename it first.")
    if ours and "url" in ours.settings:
        return {}
    given = ours.settings.get("args", []) if ours else []
    words = [part for word in given for part in str(word).split("=", 1)]
    choices = {flag: value for flag, value in pairwise(words) if flag in ("--agent", "--mode")}
    if agent:
        choices["--agent"] = agent
    entry: dict[str, Any] = {} if file.host == "codex" else {"type": "stdio"}
    entry["command"] = _program()
    entry["args"] = [*(word for pair in choices.items() for word in pair), "--mcp"]
    # A host passes on little of the environment in which it was set up.
    env = {"STRING_ROOT": state_root()} if os.environ.get("STRING_ROOT") else {}
    if (file.host, file.scope) == ("cursor", "project"):
        env["CLAUDE_PROJECT_DIR"] = "${workspaceFolder}"
    if ours is None:
        if env:
            entry["env"] = env
        return {(file.table, "string"): entry}
    changes = {(*ours.keys, key): entry[key] for key in ("command", "args")}
    return changes | {(*ours.keys, "env", name): value for name, value in env.items()}


def _imported(agent: str | None) -> set[str]:
    """The sources of the agent's apps. One with no actions yet still awaits a key or a sign-in."""
    root = Path(state_root())
    if not was_used(root / STATE_FILE):
        return set()
    agent = agent or select_agent(root, Path.cwd(), os.environ)
    with closing(Database(root / STATE_FILE)) as database:
        registry = Registry(database, agent, Agents(database, root).home(agent))
        return {each.source for each in registry.all() if registry.action_ids(each.name)}


def _back_up(path: Path, data: bytes) -> Path:
    """Under the state root, since the file may hold keys and its own folder may be shared."""
    copy = backup_folder(Path(state_root())) / path.name
    write_atomically(copy, data, mode=0o600)
    return copy
