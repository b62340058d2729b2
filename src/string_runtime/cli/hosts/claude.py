"""Claude Code: `permissions`, the sandbox and hooks of its settings files."""

import sys
from collections.abc import Iterator
from pathlib import Path

from string_runtime.cli.hosts.host import (
    SANDBOX,
    Fields,
    Host,
    HostRule,
    Limit,
    Settings,
    SettingsScope,
    ToolRule,
    command_fields,
    hook_rules,
    path_fields,
    plain_name,
    read_settings,
    split_rule,
    texts,
)
from string_runtime.packages.importers.schemas import mapping, sequence, text

# Where an administrator's settings are.
MANAGED = Path(
    "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"
)

_EFFECTS = {"Read": "read", "Edit": "write", "Write": "write", "MultiEdit": "write"}
# Its tools whose work String can do too. A rule on any other, such as `Skill`, is not ours.
_SHARED_WORK = (*_EFFECTS, "Bash", "WebFetch", "Grep", "Glob", "NotebookEdit")


def _tool_name(server: str, tool: str) -> str:
    return f"mcp__{plain_name(server)}__{plain_name(tool)}"


def _rules(scope: SettingsScope) -> list[HostRule]:
    """Whichever file they are in, deny beats ask, and no allow rule beats either."""
    rules = [rule for file in _files(scope) for rule in _of_file(read_settings(file), file, scope)]
    if scope.project:
        state = Path(scope.env.get("CLAUDE_CONFIG_DIR") or scope.home) / ".claude.json"
        own = mapping(mapping(read_settings(state).get("projects")).get(str(scope.project)))
        rules += _barred_servers(own, state)
    return sorted(rules, key=lambda rule: rule.decision == "deny")


def _files(scope: SettingsScope) -> list[Path]:
    if scope.project:
        return [
            scope.project / ".claude" / name for name in ("settings.json", "settings.local.json")
        ]
    own = Path(scope.env.get("CLAUDE_CONFIG_DIR") or scope.home / ".claude") / "settings.json"
    return [
        own,
        MANAGED / "managed-settings.json",
        *sorted(MANAGED.glob("managed-settings.d/*.json")),
    ]


def _of_file(settings: Settings, file: Path, scope: SettingsScope) -> Iterator[HostRule]:
    permissions = mapping(settings.get("permissions"))
    anchor = "." if scope.project else str(file.parent)
    for decision in ("ask", "deny"):
        for written in texts(permissions.get(decision)):
            tool, detail = split_rule(written)
            if tool.startswith("mcp__") or "*" in tool:
                is_server = tool.count("__") == 1 and not tool.endswith("*")
                tools = f"{tool}__*" if is_server else tool
                yield ToolRule(decision, written, file, tools, conditional=detail not in ("", "*"))
            elif tool in _SHARED_WORK:
                yield Limit(decision, written, file, _fields(tool, detail, anchor))
    for key, value in permissions.items():
        if key.startswith("block") and value is True:
            yield Limit("deny", key, file)
    yield from _sandbox(mapping(settings.get("sandbox")), file)
    yield from hook_rules(mapping(settings.get("hooks")).get("PreToolUse"), "PreToolUse", file)
    yield from _barred_servers(settings, file)


def _fields(tool: str, detail: str, anchor: str) -> Fields | None:
    """`anchor` is the folder that a path with one leading slash starts from."""
    if tool == "Bash":
        return command_fields(detail[:-2] + " *" if detail.endswith(":*") else detail)
    if tool == "WebFetch" and detail.startswith("domain:"):
        return {"host": (detail.removeprefix("domain:").strip(),), "effect": ("request",)}
    if tool not in _EFFECTS or detail.startswith("!"):
        return None
    if detail.startswith("//"):
        detail = detail[1:]
    elif detail.startswith("/"):
        detail = anchor + detail
    return path_fields(detail, _EFFECTS[tool])


def _sandbox(sandbox: Settings, file: Path) -> Iterator[Limit]:
    if sandbox.get("enabled") is not True:
        return
    yield Limit("deny", SANDBOX, file)
    for key, effect in (("denyRead", "read"), ("denyWrite", "write")):
        for path in texts(mapping(sandbox.get("filesystem")).get(key)):
            fields = path_fields(path[1:] if path.startswith("//") else path, effect)
            yield Limit("deny", f"{key} {path}", file, fields)


def _barred_servers(settings: Settings, file: Path) -> Iterator[ToolRule]:
    for key in ("disabledMcpjsonServers", "disabledMcpServers", "deniedMcpServers"):
        for entry in sequence(settings.get(key)):
            if name := text(mapping(entry).get("serverName") or entry):
                yield ToolRule("deny", f"{key} {name}", file, _tool_name(name, "") + "*")


CLAUDE = Host(
    "claude-code",
    "Claude Code",
    "It asks about each call of String until you allow mcp__string, which `claude -p` needs.",
    tool_name=_tool_name,
    rules=_rules,
    # With this, its first request waits for the server.
    entry=lambda config, env: {"type": "stdio", "alwaysLoad": True},
    projects=lambda config: mapping(config.get("projects")),
)
