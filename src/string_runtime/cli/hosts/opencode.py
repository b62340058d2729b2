"""opencode: the `permission` and `tools` of its config, in which the last match wins."""

from collections.abc import Iterator
from pathlib import Path

from string_runtime.cli.hosts.host import (
    Fields,
    Host,
    HostRule,
    Limit,
    Settings,
    SettingsScope,
    ToolRule,
    command_fields,
    path_fields,
    plain_name,
    read_settings,
)
from string_runtime.packages.importers.schemas import mapping

_EFFECTS = {"read": "read", "edit": "write", "write": "write", "patch": "write"}
# Its permissions for work that String can do too.
_SHARED_WORK = (*_EFFECTS, "bash", "webfetch", "grep", "glob", "list", "external_directory")
_NAMES = ("config.json", "opencode.json", "opencode.jsonc")


def _rules(scope: SettingsScope) -> Iterator[HostRule]:
    for file in _files(scope):
        config = read_settings(file)
        yield from _of_table(config, file)
        for name, agent in mapping(config.get("agent")).items():
            yield from _of_agent(name, mapping(agent), file)


def _files(scope: SettingsScope) -> list[Path]:
    if scope.project:
        folders = (scope.project, scope.project / ".opencode")
        return [folder / name for folder in folders for name in _NAMES[1:]]
    folder = Path(scope.env.get("XDG_CONFIG_HOME") or scope.home / ".config") / "opencode"
    files = [folder / name for name in _NAMES]
    if chosen := scope.env.get("OPENCODE_CONFIG"):
        files.append(Path(chosen))
    return files


def _of_agent(name: str, agent: Settings, file: Path) -> Iterator[HostRule]:
    """String cannot tell which of opencode's agents is calling."""
    for rule in _of_table(agent, file):
        if rule.decision == "allow":
            continue
        written = f"{rule.written} for the agent {name}"
        if isinstance(rule, Limit):
            yield rule._replace(written=written, fields=None)
        else:
            yield rule._replace(written=written, conditional=True)


def _of_table(table: Settings, file: Path) -> Iterator[HostRule]:
    switches = mapping(table.get("tools"))
    permission = table.get("permission")
    choices = [(key, "allow" if on else "deny") for key, on in switches.items()]
    choices += [("*", permission)] if isinstance(permission, str) else mapping(permission).items()
    for key, choice in choices:
        for pattern, action in (mapping(choice) or {"*": choice}).items():
            decision = action if action in ("allow", "ask") else "deny"
            written = key if pattern == "*" else f"{key} {pattern}"
            if key in _SHARED_WORK:
                yield Limit(decision, written, file, _fields(key, pattern))
            elif pattern == "*":  # The call of an MCP tool has no other pattern to match.
                yield ToolRule(decision, written, file, key)


def _fields(key: str, pattern: str) -> Fields | None:
    if key == "bash":
        return command_fields(pattern)
    if pattern.startswith("$HOME"):
        pattern = "~" + pattern.removeprefix("$HOME")
    if key == "external_directory" and pattern.startswith(("~/", "/")):
        return path_fields(pattern, "read")
    if key not in _EFFECTS:
        return None
    if pattern.startswith("*") and "/" in pattern:  # Its `*` spans folders.
        pattern = f"**/{pattern.removeprefix('**/')}"
    return path_fields(pattern, _EFFECTS[key])


OPENCODE = Host(
    "opencode",
    "opencode",
    'It runs String without asking, unless you add "string_*": "ask" to its "permission".',
    tool_name=lambda server, tool: f"{plain_name(server)}_{plain_name(tool)}",
    rules=_rules,
    entry=lambda config, env: {"type": "local"},
)
