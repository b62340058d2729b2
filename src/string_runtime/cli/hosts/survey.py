"""What a host holds back and String would not: the rules to add, and those that cannot be.

String's one tool hides a shell, files and every imported server from the host's rules. So each
rule that asks or denies becomes one of String's, in the policy of the same scope. Where the two
cannot be equal, String's is the stricter. No rule that allows is ever carried.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from string_runtime.cli.hosts.host import Host, Limit, SettingsScope, ToolRule, read_settings
from string_runtime.cli.hosts.imported import Imported, imported_servers
from string_runtime.cli.hosts.policy_file import NewRule, rules_in
from string_runtime.errors import StringError
from string_runtime.packages.importers.hosts import WAYS, ConfigFile, config_files
from string_runtime.packages.importers.schemas import mapping
from string_runtime.paths import is_too_wide, real_path
from string_runtime.sfmd.action import Action
from string_runtime.store.agents import Agents
from string_runtime.store.database import STATE_FILE, Database, was_used
from string_runtime.store.packages import Registry
from string_runtime.store.surroundings import project_of
from string_runtime.trust.policy import POLICY
from string_runtime.trust.rules import DECISIONS, parse_policy

# Stands for any tool that a server may come to offer.
_UNSEEN_TOOL = Action("*", "MCP", "a-tool-not-yet-offered")


@dataclass(slots=True)
class Survey:
    """
    missing:    The rules that each policy file lacks.
    uncarried:  The host's rules that String has no way to say.
    obstacles:  Why a server must stay in the host, by its app's name.
    elsewhere:  Other projects, whose own rules String's policy lacks.
    tool_rules: Those of the user and this project, each scope's in their order.
    """

    servers: list[Imported]
    missing: dict[Path, list[NewRule]] = field(default_factory=dict)
    uncarried: list[Limit] = field(default_factory=list)
    obstacles: dict[str, str] = field(default_factory=dict)
    elsewhere: list[Path] = field(default_factory=list)
    tool_rules: list[ToolRule] = field(default_factory=list)
    has_exceptions: bool = False


def files_of(host: Host, project: Path | None = None) -> list[ConfigFile]:
    """The user's list of servers, then that of `project`, by default this folder."""
    files = config_files(Path.home(), project or Path.cwd(), os.environ)
    own, *here = (file for file in files if file.host == host.key)
    # In the home folder, most hosts' two files are one.
    return [own, *(file for file in here if real_path(file.path) != real_path(own.path))]


def servers_of(host: Host, root: Path, agent: str | None) -> list[Imported]:
    """Those that `agent` has imported from the host, or with None any agent."""
    if not was_used(root / STATE_FILE):
        return []
    folders = (Path.cwd(), *_known_projects(host))
    files = list(dict.fromkeys(file for folder in folders for file in files_of(host, folder)))
    with closing(Database(root / STATE_FILE)) as database:
        agents = Agents(database, root)
        ids = [agent] if agent else [each.id for each in agents.all()]
        registries = [Registry(database, id, agents.home(id)) for id in ids]
        return [each for it in registries for each in imported_servers(it, files, root)]


def survey(host: Host, root: Path, servers: list[Imported]) -> Survey:
    found, projects = Survey(servers), _known_projects(host)
    for server in servers:
        if reason := _own_obstacle(host, server, [Path.cwd(), *projects]):
            found.obstacles[server.package.name] = reason
    here = dict.fromkeys([Path.cwd(), Path(project_of(root, Path.cwd(), os.environ) or Path.cwd())])
    for project in (None, *here):
        _survey_scope(found, host, root, project)
    for folder in projects:
        if folder not in here:
            _survey_other_project(found, host, root, folder)
    return found


def _known_projects(host: Host) -> list[Path]:
    folders = host.projects(read_settings(files_of(host)[0].path))
    return [Path(folder) for folder in folders if os.path.isdir(folder)]


def _own_obstacle(host: Host, server: Imported, folders: Sequence[Path]) -> str:
    if lost := server.lost_settings:
        return f"String has nothing like its `{lost[0]}` setting"
    # Codex and opencode let a project's entry add settings to the user's of the same name.
    for folder in folders:
        for file in files_of(host, folder)[1:]:
            with suppress(StringError, OSError):
                entry = mapping(read_settings(file.path).get(file.table)).get(server.name)
                if isinstance(entry, dict) and not entry.keys() & WAYS:
                    return f"{file.path} changes its settings for that project"
    return ""


def _survey_scope(found: Survey, host: Host, root: Path, project: Path | None) -> None:
    rules = list(host.rules(SettingsScope(Path.home(), os.environ, project)))
    tool_rules = [rule for rule in rules if isinstance(rule, ToolRule)]
    found.tool_rules += tool_rules
    wanted = []
    for limit in (rule for rule in rules if isinstance(rule, Limit)):
        new = NewRule(limit.decision, f"{host.title}: {limit.written}", limit.fields or {})
        if limit.decision == "allow":
            found.has_exceptions = True
        elif new.fields and new.is_valid:
            wanted.append(new)
        elif limit not in found.uncarried:
            found.uncarried.append(limit)
    for server in found.servers:
        # An app is the same in every project, so its server's own rules are the user's.
        own = [] if project else list(server.own_rules(host))
        wanted += _rules_for(server, host, [*tool_rules, *own])
        if reason := _condition_on(server, host, tool_rules):
            found.obstacles[server.package.name] = reason
    _add_missing(found.missing, root, _policy_of(root, project), wanted)


def _survey_other_project(found: Survey, host: Host, root: Path, project: Path) -> None:
    """Nothing is written there, since the user asked for it neither by name nor by place."""
    there = Survey(found.servers, {path: [*rules] for path, rules in found.missing.items()})
    try:
        _survey_scope(there, host, root, project)
    except (StringError, OSError):
        found.elsewhere.append(project)
        return
    found.obstacles |= there.obstacles
    policy = _policy_of(root, project)
    lacking = [
        rule for rule in there.missing.get(policy, ()) if rule not in found.missing.get(policy, ())
    ]
    if lacking:
        found.elsewhere.append(project)
    for app in (app for rule in lacking for app in rule.fields.get("app", ())):
        found.obstacles[app] = f"{project} has a rule on it. Run this there first"


def _policy_of(root: Path, project: Path | None) -> Path:
    if project is None or is_too_wide(project, Path.home()):
        return root / POLICY
    return project / ".string" / POLICY


def _add_missing(
    missing: dict[Path, list[NewRule]], root: Path, policy: Path, wanted: Sequence[NewRule]
) -> None:
    if not wanted:
        return
    in_force = []
    for path in {root / POLICY, policy}:
        planned = "\n".join(rule.toml for rule in missing.get(path, ()))
        in_force += [*rules_in(path), *parse_policy(path, planned.encode()).rules]
    for rule in wanted:
        if not rule.is_held_by(in_force):
            missing.setdefault(policy, []).append(rule)
            in_force += parse_policy(policy, rule.toml.encode()).rules


def deciding_rule(name: str, rules: Sequence[ToolRule], *, reads: bool = False) -> ToolRule | None:
    """The rule by which the host asks about the tool called `name`, or denies it."""
    matching = [rule for rule in rules if rule.matches(name)]
    deciding = [rule for rule in matching if not rule.conditional][-1:]
    deciding += [rule for rule in matching if rule.conditional]
    holding = [
        rule for rule in deciding if rule.decision != "allow" and not (rule.spares_reads and reads)
    ]
    return max(holding, key=lambda rule: DECISIONS.index(rule.decision), default=None)


def _rules_for(server: Imported, host: Host, rules: Sequence[ToolRule]) -> Iterator[NewRule]:
    """Each by a pattern, which holds for tools still to come, unless the host makes exceptions."""
    prefix = host.tool_name(server.name, "")
    tools = {host.tool_name(server.name, each.target): each for each in server.tools}
    verdicts = {
        name: deciding_rule(name, rules, reads=action.read_only) for name, action in tools.items()
    }
    unseen = deciding_rule(host.tool_name(server.name, _UNSEEN_TOOL.target), rules)
    for rule in reversed(rules):
        if rule.decision == "allow":
            continue
        actions = [tools[name].id for name, verdict in verdicts.items() if verdict == rule]
        if not any(rule.matches(name) and _is_looser(verdicts[name], rule) for name in tools):
            if rule == unseen:
                actions = ["*"]
            elif isinstance(rule.tools, str) and rule.tools.startswith(prefix):
                pattern = re.sub(r"[^\w*?-]+", "_", rule.tools.removeprefix(prefix))
                if pattern != "*":
                    actions = [pattern, *(id for id in actions if not fnmatchcase(id, pattern))]
        if actions:
            fields = {"app": (server.package.name,), "action": tuple(actions)}
            if actions == ["*"]:
                del fields["action"]
            yield NewRule(rule.decision, f"{host.title}: {rule.written}", fields)


def _is_looser(verdict: ToolRule | None, rule: ToolRule) -> bool:
    return verdict is None or DECISIONS.index(verdict.decision) < DECISIONS.index(rule.decision)


def _condition_on(server: Imported, host: Host, rules: Sequence[ToolRule]) -> str:
    names = [host.tool_name(server.name, each.target) for each in (*server.tools, _UNSEEN_TOOL)]
    for rule in rules:
        if rule.conditional and any(map(rule.matches, names)):
            return f"String cannot follow {rule.written}, from {rule.file}"
    return ""
