"""`string setup`: String's entry in an MCP host, with the host's rules carried into the policy."""

import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from string_runtime.cli.hosts.entry import NAME, entry_changes, own_entry
from string_runtime.cli.hosts.host import Host, read_settings
from string_runtime.cli.hosts.imported import Imported
from string_runtime.cli.hosts.policy_file import policy_bytes, with_rules
from string_runtime.cli.hosts.survey import Survey, deciding_rule, files_of, servers_of, survey
from string_runtime.cli.hosts.table import HOSTS
from string_runtime.client.failure import ClientError
from string_runtime.effects.disk.atomic import write_atomically
from string_runtime.errors import StringError
from string_runtime.packages.config_edits import changed
from string_runtime.packages.importers.hosts import ConfigFile, listed_servers, read_config
from string_runtime.phrases import counted, some
from string_runtime.store.database import STATE_FILE, Database
from string_runtime.store.host_environments import keep_variables
from string_runtime.store.salvage import backup_folder
from string_runtime.store.surroundings import select_agent
from string_runtime.trust.effects import visible
from string_runtime.trust.policy import POLICY, load_policy
from string_runtime.wire import state_root


class Edit(NamedTuple):
    """`summary` follows the file's name in the report."""

    path: Path
    old: bytes
    new: bytes
    summary: str


def setup(
    context: typer.Context,
    name: Annotated[str, typer.Argument(metavar="HOST", help=", ".join(HOSTS))],
    write: Annotated[bool, typer.Option("--write", help="Merge it into the host's file.")] = False,
    move: Annotated[
        bool, typer.Option("--move", help="Write, and remove the servers that String imported.")
    ] = False,
    project: Annotated[
        bool, typer.Option("--project", help="Use this folder's file, not the user's.")
    ] = False,
) -> None:
    """Print the configuration that makes a host use String, or write it."""
    host = HOSTS.get(name.lower())
    if host is None:
        raise ClientError(f"HOST is one of: {', '.join(HOSTS)}.")
    files = [file for file in files_of(host) if file.scope == "project" or not project]
    if not files:
        raise ClientError(f"{name} has no configuration for a project here.")
    root, chosen = Path(state_root()), context.obj["agent"]
    try:
        agent = chosen or select_agent(root, Path.cwd(), os.environ)
        found = survey(host, root, servers_of(host, root, agent))
        if write or move:
            _write(host, files if move else files[:1], found, chosen, move=move)
        else:
            _print(host, files[0], found, chosen)
    except StringError as error:
        raise ClientError(f"{error.message} Nothing was changed.") from error
    except OSError as error:
        raise ClientError(f"{error.filename or files[0].path}: {error.strerror}.") from error


def _print(host: Host, file: ConfigFile, found: Survey, agent: str | None) -> None:
    config = read_settings(file.path)
    entry = entry_changes(host, file, {k: v for k, v in config.items() if k != file.table}, agent)
    typer.echo(f"Add this to {file.path}, or run again with --write:", err=True)
    typer.echo(changed(b"", file.path.name, entry), nl=False)
    for path, rules in found.missing.items():
        typer.echo(f"\nAnd this to {path}, so that its rules hold in String too:", err=True)
        typer.echo("\n".join(rule.toml for rule in rules), err=True)
    for line in _cautions(host, file, found):
        typer.echo(visible(line), err=True)


def _write(
    host: Host, files: Sequence[ConfigFile], found: Survey, agent: str | None, *, move: bool
) -> None:
    """Every file is worked out before the first is written. The order leaves no gap after a crash:
    the rules, then String's entry, and only then does a server leave another file."""
    root = Path(state_root())
    listed = [each for each in found.servers if each.listed and each.file in files]
    moving = [each for each in listed if move and not _why_it_stays(each, found)]
    edits = [*_policy_edits(found), *_host_edits(host, files, moving, agent)]
    cautions = list(_cautions(host, files[0], found))
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    _keep_environments(host, root, [*moving, *(each for each in found.servers if not each.listed)])
    for edit in edits:
        backup = f" Backup: {_back_up(root, edit)}" if edit.old else ""
        edit.path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(edit.path, edit.new, mode=0o600)
        typer.echo(visible(f"Wrote {edit.path}{edit.summary}.{backup}"))
    advice = _left_behind(files, found) if move else _could_be_moved(files[0])
    for line in (*advice, *cautions):
        typer.echo(visible(line))
    is_changed = any(edit.path == file.path for edit in edits for file in files)
    typer.echo("Restart the host." if is_changed else f"{files[0].path} is set up already.")


def _why_it_stays(server: Imported, found: Survey) -> str:
    if not server.actions:
        return f"it awaits a key or a sign-in. See: string app:{server.package.name} /install"
    return found.obstacles.get(server.package.name, "")


def _policy_edits(found: Survey) -> Iterator[Edit]:
    for path, rules in found.missing.items():
        names = some([rule.name.partition(": ")[2] for rule in rules], shown=8)
        summary = f", with {counted(len(rules), 'rule')} of the host's: {names}"
        yield Edit(path, policy_bytes(path), with_rules(path, rules), summary)


def _host_edits(
    host: Host, files: Sequence[ConfigFile], moving: Sequence[Imported], agent: str | None
) -> Iterator[Edit]:
    needed = [name for server in moving for name in server.passed_variables]
    for file in files:
        old = file.path.read_bytes() if file.path.exists() else b""
        changes = {}
        if file == files[0]:
            changes = dict(
                entry_changes(host, file, read_config(old, str(file.path)), agent, needed)
            )
        gone = [each.listed for each in moving if each.listed and each.file == file]
        new = changed(old, str(file.path), changes | {each.keys: None for each in gone})
        if new != old:
            names = ", ".join(each.name for each in gone)
            yield Edit(file.path, old, new, f", without {names}" if names else "")


def _keep_environments(host: Host, root: Path, servers: Sequence[Imported]) -> None:
    if not servers:
        return
    with closing(Database(root / STATE_FILE)) as database:
        for server in servers:
            names = ["*"] if host.passes_environment else server.passed_variables
            keep_variables(database, server.package.holder, server.package.source, names)


def _back_up(root: Path, edit: Edit) -> Path:
    """Under the state root, since the file may hold keys and its own folder may be shared."""
    copy = backup_folder(root) / edit.path.name
    write_atomically(copy, edit.old, mode=0o600)
    return copy


def _could_be_moved(file: ConfigFile) -> Iterator[str]:
    if others := [it.name for it in listed_servers(read_settings(file.path)) if not it.is_string]:
        advice = f"To move them into String, run `{_install(file)}`, then this with --move."
        yield f"It also loads {some(others)}. {advice}"


def _left_behind(files: Sequence[ConfigFile], found: Survey) -> Iterator[str]:
    imported = {server.package.source: server for server in found.servers}
    for file in files:
        others = []
        for each in listed_servers(read_settings(file.path)):
            if server := imported.get(each.source(file.path)):
                yield f"{each.name} stays in the host: {_why_it_stays(server, found)}."
            elif not each.is_string:
                others.append(each.name)
        if others:
            yield f"Not imported, so not moved: {some(others)}. Do that with: {_install(file)}"


def _install(file: ConfigFile) -> str:
    return f"string /install {shlex.quote(str(file.path))}"


def _cautions(host: Host, file: ConfigFile, found: Survey) -> Iterator[str]:
    """Whatever the user must know, or choose, before String is as careful as the host was."""
    root = Path(state_root())
    policy = load_policy(root, root, Path.home(), Path.cwd())
    entry = own_entry(file, read_settings(file.path))
    rule = deciding_rule(host.tool_name(entry.name if entry else NAME, NAME), found.tool_rules)
    if rule and rule.decision == "deny" and not rule.conditional:
        yield f"The model will not see String until you change {rule.written} in {rule.file}."
    if entry and entry.disabled:
        yield f"The model will not see String until you switch its entry on in {file.path}."
    for limit in found.uncarried:
        yield f"Not in force inside String: {limit.written}, from {limit.file}."
    added = [rule for rules in found.missing.values() for rule in rules]
    if added and found.has_exceptions:
        yield "The host's rules that allow were not carried, so String may be the stricter."
    if not policy.sandbox and any("path" in rule.fields for rule in added):
        yield "Rules on paths bind a shell's programs, even `cat`, only with `sandbox = true`."
    if found.elsewhere:
        folders = some([str(folder) for folder in found.elsewhere])
        yield f"Other projects have rules of their own. Run this in: {folders}"
    if host.withholds:
        yield f"Variables that look like credentials do not reach String: {host.withholds}."
    yield f"{host.title}: {host.approval}"
    meaning = "Allowing the tool allows String's shell, its writes anywhere and all its apps"
    if policy.mode == "open":
        yield f'{meaning}. To be asked by String instead, put mode = "ask" in {root / POLICY}.'
    else:
        yield f"{meaning}, as far as the mode {policy.mode} of its policy does."
