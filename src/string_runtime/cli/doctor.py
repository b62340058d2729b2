"""`string doctor`: what is wrong with an installation, and how to mend it."""

import fcntl
import os
import shlex
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from string_runtime import wire
from string_runtime.api.string import String
from string_runtime.body import MIB, describe_size
from string_runtime.cli.hosts.entry import command_line
from string_runtime.cli.hosts.host import Host, read_settings
from string_runtime.cli.hosts.survey import Survey, files_of, servers_of, survey
from string_runtime.cli.hosts.table import HOSTS
from string_runtime.client import managing
from string_runtime.client.failure import ClientError
from string_runtime.client.link import attach_if_running, introduction
from string_runtime.effects.mcp.server import FIELD, Server
from string_runtime.errors import StringError
from string_runtime.events import inbox
from string_runtime.formats.table import is_page
from string_runtime.packages.importers.hosts import listed_servers
from string_runtime.packages.needs import PROBE, find_needs
from string_runtime.phrases import some
from string_runtime.sfmd.frontmatter import read_frontmatter
from string_runtime.sfmd.parse import parse
from string_runtime.store import database
from string_runtime.store.agents import Agents
from string_runtime.store.holders import agent_of, folder_of
from string_runtime.store.packages import ENTRY, Package, Registry
from string_runtime.store.salvage import backup_folder, damage, salvage
from string_runtime.store.surroundings import DEFAULT, select_agent
from string_runtime.trust.policy import load_policy
from string_runtime.trust.sandbox import bubblewrap

_LITTLE_SPACE = 50 * MIB
_DATABASES = {database.STATE_FILE: database.MIGRATIONS, inbox.FILE: inbox.MIGRATIONS}


class Diagnosis(NamedTuple):
    """`text` names the fault and its cure. `mend` cures it without losing anything.

    note: It may be meant, so it is no fault.
    """

    text: str
    mend: Callable[[], str] | None = None
    note: bool = False


def doctor(
    fix: Annotated[
        bool, typer.Option("--fix", help="Mend permissions and databases, keeping a copy.")
    ] = False,
) -> None:
    """Check the installation. Exits with 1 if something is wrong."""
    root, faults = Path(wire.state_root()), 0
    for name, check in _CHECKS.items():
        diagnoses = _guarded(check, root)
        for text, mend, note in diagnoses:
            if note:
                typer.echo(f"note   {name}: {text}")
            elif fix and mend:
                typer.echo(f"fixed  {name}: {text} {_mended(mend)}")
            else:
                faults += 1
                cure = " Run: string doctor --fix" if mend else ""
                typer.echo(f"FAULT  {name}: {text}{cure}")
        if not diagnoses:
            typer.echo(f"ok     {name}")
    raise typer.Exit(1 if faults else 0)


def _guarded(check: Callable[[Path], Iterable[Diagnosis]], root: Path) -> list[Diagnosis]:
    diagnoses: list[Diagnosis] = []
    try:
        diagnoses.extend(check(root))
    except (StringError, ClientError, OSError, sqlite3.Error, ValueError) as error:
        diagnoses.append(Diagnosis(str(error)))
    return diagnoses


def _mended(mend: Callable[[], str]) -> str:
    try:
        return mend()
    except (StringError, OSError, sqlite3.Error) as error:
        raise ClientError(f"Could not mend it: {error}") from error


def _state_folder(root: Path) -> Iterator[Diagnosis]:
    def make_private() -> str:
        root.chmod(0o700)
        return "It is private now."

    nearest = next(folder for folder in (root, *root.parents) if folder.exists())
    if not (nearest.is_dir() and os.access(nearest, os.R_OK | os.W_OK | os.X_OK)):
        yield Diagnosis(f"{nearest} is not a folder that you can write to. Check STRING_ROOT.")
    elif nearest == root and root.stat().st_mode & 0o077:
        yield Diagnosis(f"Other users can enter {root}.", make_private)
    free = shutil.disk_usage(nearest).free
    if free < _LITTLE_SPACE:
        left = describe_size(free)
        yield Diagnosis(f"The disk of {root} is full: {left} is left. Free some space.")


def _databases(root: Path) -> Iterator[Diagnosis]:
    for name, migrations in _DATABASES.items():
        path = root / name
        if fault := damage(path):
            yield Diagnosis(f"{path} is damaged: {fault}.", partial(_rebuild, path, migrations))
        elif path.exists():
            database.Database(path, migrations).close()


def _rebuild(path: Path, migrations: Path) -> str:
    root = path.parent
    managing.stop(str(root))
    (root / "daemon").mkdir(mode=0o700, exist_ok=True)
    with open(wire.daemon_path(str(root), "lock"), "ab") as lock:
        _keep_daemons_out(lock.fileno())
        folder = backup_folder(root)
        kept, incomplete = salvage(path, migrations, folder)
    lost = f"Rows may be lost from: {', '.join(incomplete)}." if incomplete else "All were read."
    return f"Rebuilt it with {kept:,} rows. {lost} The damaged files are in {folder}."


def _keep_daemons_out(lock: int) -> None:
    """A process that is ending lets go of its lock a moment after its socket."""
    for _ in range(200):
        with suppress(BlockingIOError):
            return fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        time.sleep(0.01)
    raise ClientError("A client started the daemon again. Close it, and retry.")


def _policy(root: Path) -> Iterator[Diagnosis]:
    policy = load_policy(root, root, Path.home(), Path.cwd())
    if policy.sandbox and not bubblewrap():
        yield Diagnosis("It demands a sandbox, and bwrap does not work here. Install bubblewrap.")
    rules = (rule for file in policy.files for rule in file.rules if rule.decision != "allow")
    if not policy.sandbox and any("path" in rule.fields for rule in rules):
        yield Diagnosis("Its path rules bind programs only with `sandbox = true`.", note=True)


def _agent(root: Path) -> Iterable[Diagnosis]:
    select_agent(root, Path.cwd(), os.environ)  # raises what is wrong
    return ()


def _daemon(root: Path) -> Iterator[Diagnosis]:
    move = "Free it, or run: string --daemon stop; string --daemon start PORT"
    if link := attach_if_running(str(root), introduction("status")):
        link.close()
        if link.facts["version"] != wire.VERSION:
            yield Diagnosis(f"It is release {link.facts['version']}. Run: string --daemon stop")
        if link.facts["http"].startswith("off"):
            yield Diagnosis(f"HTTP and webhooks are {link.facts['http']} {move}")
        return
    try:
        port = wire.http_port(str(root))
        socket.create_server(("127.0.0.1", port)).close()
    except ValueError as error:
        yield Diagnosis(f"STRING_PORT is wrong. {error}")
    except OSError as error:
        reason = os.strerror(error.errno or 0).lower()
        yield Diagnosis(f"HTTP and webhooks will be off: port {port}: {reason}. {move}")
    if (root / "daemon/port").exists() and (root / "daemon/pid").exists():
        yield Diagnosis("It has crashed, so no webhook is answered. Run: string --daemon start")


def _command(root: Path) -> Iterator[Diagnosis]:
    """Through the daemon if one runs; else on a scratch state, so that nothing is left behind."""
    if link := attach_if_running(str(root), introduction("status")):
        link.close()
    with tempfile.TemporaryDirectory() as scratch:
        # No file of the user's chooses the agent or the workspace: other checks judge those.
        place = root if link else scratch
        with String(embedded=not link, root=place, agent="default", workspace=scratch) as string:
            reply = string.execute("main", "/help")
    if reply.code == StringError.default_code:
        yield Diagnosis(reply.content.partition("\n")[0])


def _apps(root: Path) -> Iterator[Diagnosis]:
    if not (path := root / database.STATE_FILE).exists():
        return
    if damage(path):
        yield Diagnosis("They cannot be checked until the database is mended.")
        return
    with closing(database.Database(path)) as store:
        agents = Agents(store, root)
        for agent in agents.all():
            for package in Registry(store, agent.id, agents.home(agent.id)).everywhere():
                for fault in _app_faults(agent.id, package):
                    yield Diagnosis(f"{package.name} (agent {agent.id}): {fault}")


def _app_faults(agent: str, package: Package) -> list[str]:
    if (folder := package.folder) is None:
        return []
    if not (folder / ENTRY).is_file():
        command = shlex.join(["string", "--agent", agent, f"/install app:{package.name}"])
        if project := folder_of(package.holder):
            command = f"cd {shlex.quote(project)} && {command}"
        return [f"Its files are gone. Run: {command}"]
    pages = (
        path.read_bytes()
        for path in sorted(folder.rglob("*"))
        if is_page(path.name) and path.is_file()
    )
    actions = (each for page in pages if b"CLI" in page for each in parse(page).actions.values())
    commands = [action for action in actions if action.verb == "CLI"]
    needs = find_needs(folder, commands, os.environ)
    lacking = needs.python
    if lacking and shutil.which("python3"):
        probe = subprocess.run(["python3", "-c", PROBE, *lacking], cwd="/", capture_output=True)
        lacking = probe.stdout.decode().split()
    faults = needs.describe(lacking, folder)
    fields = read_frontmatter((folder / ENTRY).read_bytes())[0].fields
    program = Server.read(fields[FIELD]).command if FIELD in fields else ""
    if program and not program.startswith(".") and "$" not in program and not shutil.which(program):
        faults.append(f"Its MCP server needs {program}, which is not installed or not on PATH.")
    return faults


def _hosts(root: Path) -> Iterator[Diagnosis]:
    for name, host in HOSTS.items():
        yield from _guarded(partial(_host, name, host), root)


def _host(name: str, host: Host, root: Path) -> Iterator[Diagnosis]:
    is_set_up = False
    for file in files_of(host):
        config = read_settings(file.path)
        scope = " --project" if file.scope == "project" else ""
        cure = f"Run: string setup {name}{scope} --write"
        for entry in (each for each in listed_servers(config) if each.is_string):
            is_set_up = True
            for program in command_line(entry)[:1]:
                if "$" not in program and not shutil.which(program):
                    yield Diagnosis(f"{file.path} starts {program}, which is not there. {cure}")
                if host.key == "codex" and "omit_tools_from" not in entry.settings:
                    yield Diagnosis(f"{file.path} lets Codex hide String from the model. {cure}")
    try:
        servers = servers_of(host, root, agent=None)
    except (database.StoreError, sqlite3.Error):
        return  # The check of the databases says why.
    if is_set_up or any(not server.listed for server in servers):
        yield from _uncarried_rules(name, host, survey(host, root, servers))


def _uncarried_rules(name: str, host: Host, found: Survey) -> Iterator[Diagnosis]:
    """A lost rule on a server is a fault. One on a path or a command may be meant to be lost."""
    cure = f"setup {name} --write"
    agents = {each.package.name: agent_of(each.package.holder) for each in found.servers}
    others = []
    for rule in (rule for rules in found.missing.values() for rule in rules):
        if "app" not in rule.fields:
            others.append(rule.name)
            continue
        (app,) = rule.fields["app"]
        string = "string" if agents[app] == DEFAULT else f"string --agent {agents[app]}"
        yield Diagnosis(f"{app} runs in String without the rule {rule.name}. Run: {string} {cure}")
    if others:
        yield Diagnosis(f"String's policy lacks {some(others)}. Run: string {cure}", note=True)
    for server in found.servers:
        if not server.listed and (reason := found.obstacles.get(server.package.name)):
            yield Diagnosis(f"{server.name} has left {host.title}, but {reason}.", note=True)
    if found.elsewhere:
        folders = some([str(folder) for folder in found.elsewhere])
        yield Diagnosis(f"Run `string {cure}` for the rules of: {folders}", note=True)


_CHECKS: dict[str, Callable[[Path], Iterable[Diagnosis]]] = {
    "state folder": _state_folder,
    "databases": _databases,
    "policy": _policy,
    "agent config": _agent,
    "daemon": _daemon,
    "a command": _command,
    "apps": _apps,
    "hosts": _hosts,
}
