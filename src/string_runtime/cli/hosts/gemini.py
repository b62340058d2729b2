"""Gemini CLI: the lists of tools in its settings, and the rules of its policy files."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from string_runtime.cli.hosts.host import (
    ANY_SHELL,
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

_DECISIONS = {"allow": "allow", "ask_user": "ask", "deny": "deny"}
_SHELL = ("run_shell_command", "ShellTool")
# Its tools whose work String can do too, with the rule that holds all of that work back.
_OWN_TOOLS: dict[str, Fields | None] = {
    **dict.fromkeys(_SHELL, ANY_SHELL),
    **dict.fromkeys(
        ("write_file", "WriteFileTool", "replace", "EditTool"), path_fields("", "write")
    ),
    **dict.fromkeys(("read_file", "ReadFileTool")),
    **dict.fromkeys(("web_fetch", "WebFetchTool", "read_many_files", "grep_search", "glob")),
}
_CONDITIONS = ("argsPattern", "commandRegex", "subagent", "toolAnnotations", "modes", "interactive")


def _entry(config: Settings, env: Mapping[str, str]) -> dict[str, Any]:
    """It keeps from servers whatever sounds like a credential, and `git` needs this one."""
    return {"env": {"SSH_AUTH_SOCK": "$SSH_AUTH_SOCK"}} if "SSH_AUTH_SOCK" in env else {}


def _tool_name(server: str, tool: str) -> str:
    return f"mcp_{plain_name(server)}_{plain_name(tool)}"


def _rules(scope: SettingsScope) -> Iterator[HostRule]:
    folder = (scope.project or Path(scope.env.get("GEMINI_CLI_HOME") or scope.home)) / ".gemini"
    file = folder / "settings.json"
    settings = read_settings(file)
    places = [folder / "policies", *(Path(each).expanduser() for each in _policy_paths(settings))]
    yield from _policies([path for at in places for path in sorted(at.glob("*.toml")) or [at]])
    yield from _of_settings(settings, file)
    yield from _barred_servers(settings, file)
    if scope.project and (ignored := scope.project / ".geminiignore").exists():
        yield Limit("deny", "the ignored files", ignored)


def _policy_paths(settings: Settings) -> list[str]:
    return texts(settings.get("policyPaths")) + texts(settings.get("adminPolicyPaths"))


def _policies(files: list[Path]) -> Iterator[HostRule]:
    rules = [
        (mapping(rule), file)
        for file in files
        for rule in sequence(read_settings(file).get("rule"))
    ]
    for rule, file in sorted(rules, key=lambda found: _precedence(found[0])):
        decision = _DECISIONS.get(text(rule.get("decision")), "deny")
        conditions = [f"{key} {rule[key]}" for key in _CONDITIONS if key in rule]
        if decision == "allow" and conditions:
            continue
        server, prefixes = text(rule.get("mcpName")), texts(rule.get("commandPrefix"))
        is_for_shell = prefixes or "commandRegex" in rule
        for tool in texts(rule.get("toolName")) or [_SHELL[0] if is_for_shell else "*"]:
            written = " with ".join([f"{server}.{tool}" if server else tool, *conditions])
            if server:
                tools = "mcp_" + re.sub(r"[^\w*-]", "_", f"{server}_{tool}")
                yield ToolRule(decision, written, file, tools, bool(conditions))
            elif prefixes and not conditions:
                for prefix in prefixes:
                    yield Limit(decision, prefix, file, command_fields(f"{prefix} *"))
            elif tool in _OWN_TOOLS:
                yield Limit(decision, written, file, None if conditions else _OWN_TOOLS[tool])
            else:
                yield ToolRule(decision, written, file, tool, bool(conditions))


def _precedence(rule: Settings) -> tuple[float, bool, bool]:
    """The highest priority wins. Of equals, the stricter is taken to."""
    priority, decision = rule.get("priority"), rule.get("decision")
    number = priority if isinstance(priority, int | float) else 0
    return number, decision != "allow", decision == "deny"


def _of_settings(settings: Settings, file: Path) -> Iterator[HostRule]:
    tools = mapping(settings.get("tools"))
    lists = {
        "ask": texts(tools.get("confirmationRequired")),
        "deny": texts(tools.get("exclude")) + texts(settings.get("excludeTools")),
    }
    for decision, listed in lists.items():
        for written in listed:
            tool, detail = split_rule(written)
            if tool in _SHELL and detail:
                yield Limit(decision, written, file, command_fields(f"{detail} *"))
            elif tool in _OWN_TOOLS:
                yield Limit(decision, written, file, None if detail else _OWN_TOOLS[tool])
            elif tool.startswith("mcp_"):
                yield ToolRule(decision, written, file, tool)
            elif "__" in tool:  # its earlier spelling, SERVER__TOOL
                yield ToolRule(decision, written, file, "mcp_" + tool.replace("__", "_", 1))
            else:
                yield ToolRule(decision, written, file, f"mcp_*_{tool}")
    if tools.get("core") or settings.get("coreTools"):
        yield Limit("deny", "tools.core", file)
    if tools.get("sandbox") or settings.get("sandbox"):
        yield Limit("deny", SANDBOX, file)
    yield from hook_rules(mapping(settings.get("hooks")).get("BeforeTool"), "BeforeTool", file)


def _barred_servers(settings: Settings, file: Path) -> Iterator[ToolRule]:
    lists = mapping(settings.get("mcp"))
    if allowed := texts(lists.get("allowed") or settings.get("allowMCPServers")):
        prefixes = "|".join(_tool_name(name, "") for name in allowed)
        yield ToolRule("deny", "mcp.allowed", file, re.compile(f"^(?!{prefixes})"))
    for name in texts(lists.get("excluded") or settings.get("excludeMCPServers")):
        yield ToolRule("deny", f"mcp.excluded {name}", file, _tool_name(name, "") + "*")
    switches = file.with_name("mcp-server-enablement.json")
    for name, state in read_settings(switches).items():
        if mapping(state).get("enabled") is False:
            yield ToolRule("deny", f"{name} disabled", switches, _tool_name(name, "") + "*")


GEMINI = Host(
    "gemini",
    "Gemini CLI",
    "It starts String only in a trusted folder. It asks about each call, and `gemini -p` refuses"
    ' them, until you add "trust": true to the entry.',
    tool_name=_tool_name,
    rules=_rules,
    entry=_entry,
    withholds='name any that your programs need in the entry\'s "env"',
)
