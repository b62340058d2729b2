"""Cursor, VS Code and Claude Desktop. Each keeps some choices in its own database, out of reach."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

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
    read_settings,
    split_rule,
    texts,
)
from string_runtime.packages.importers.hosts import config_files
from string_runtime.packages.importers.schemas import mapping

_APPROVAL = (
    "Tools that you switched off in its window are unknown to String: give them a deny rule."
    " It asks about each call of String until you allow it for good."
)


def _cursor_rules(scope: SettingsScope) -> Iterator[HostRule]:
    file = scope.home / ".cursor/cli-config.json"
    if scope.project:
        file = scope.project / ".cursor/cli.json"
        if (ignored := scope.project / ".cursorignore").exists():
            yield Limit("deny", "the ignored files", ignored)
    for written in texts(mapping(read_settings(file).get("permissions")).get("deny")):
        tool, detail = split_rule(written)
        if tool == "Mcp":
            yield ToolRule("deny", written, file, detail if ":" in detail else f"{detail}:*")
        else:
            yield Limit("deny", written, file, _cursor_fields(tool, detail))


def _cursor_fields(tool: str, detail: str) -> Fields | None:
    if tool == "Shell":
        program, _, arguments = detail.partition(":")
        return command_fields(f"{program} {arguments or '*'}")
    if tool in ("Read", "Write"):
        return path_fields(detail, tool.lower())
    return {"host": (detail,), "effect": ("request",)} if tool == "WebFetch" else None


def _vscode_rules(scope: SettingsScope) -> Iterator[HostRule]:
    """In its tables of what is approved unasked, `false` means that it always asks."""
    wanted = ("vscode", "project" if scope.project else "user")
    files = config_files(scope.home, scope.project or scope.home, scope.env)
    (file,) = (
        each.path.with_name("settings.json") for each in files if (each.host, each.scope) == wanted
    )
    settings = read_settings(file)
    for command in _never_approved(settings, "chat.tools.terminal.autoApprove"):
        is_expression = re.fullmatch(r"/.+/[a-z]*", command)
        yield Limit("ask", command, file, None if is_expression else command_fields(f"{command} *"))
    for path in _never_approved(settings, "chat.tools.edits.autoApprove"):
        yield Limit("ask", path, file, None if "{" in path else path_fields(path, "write"))
    for tool in _never_approved(settings, "chat.tools.eligibleForAutoApproval"):
        if tool == "runInTerminal":
            yield Limit("ask", tool, file, command_fields("*"))
        else:
            yield ToolRule("ask", tool, file, tool if "/" in tool else f"*/{tool}")


def _never_approved(settings: Settings, table: str) -> list[str]:
    choices = mapping(settings.get(table)).items()
    return [key for key, choice in choices if mapping(choice).get("approve", choice) is False]


def _desktop_entry(config: Settings, env: Mapping[str, str]) -> dict[str, Any]:
    """It is not started from a shell, so its own PATH lacks the user's programs."""
    path = filter(os.path.isabs, env.get("PATH", os.defpath).split(os.pathsep))
    return {"type": "stdio", "env": {"PATH": os.pathsep.join(path)}}


def _editor_entry(config: Settings, env: Mapping[str, str]) -> dict[str, Any]:
    return {"type": "stdio"}


CURSOR = Host("cursor", "Cursor", _APPROVAL, "{}:{}".format, _cursor_rules, _editor_entry)
VSCODE = Host("vscode", "VS Code", _APPROVAL, rules=_vscode_rules, entry=_editor_entry)
CLAUDE_DESKTOP = Host(
    "claude-desktop", "Claude Desktop", _APPROVAL, entry=_desktop_entry, passes_environment=False
)
