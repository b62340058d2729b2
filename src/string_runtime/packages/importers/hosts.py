"""The config files of MCP hosts: where each host keeps them, and the servers that they list."""

import json
import os
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from string_runtime.errors import FormatError
from string_runtime.packages.importers.schemas import mapping, sequence
from string_runtime.sfmd.values import parse_toml
from string_runtime.text.text import Text

_TABLES = (
    ("mcpServers",),
    ("mcp_servers",),  # Codex
    ("servers",),  # VS Code
    ("mcp", "servers"),  # VS Code's settings.json, and opencode 2
    ("context_servers",),  # Zed
    ("extensions",),  # Goose
)
# An entry with one of these says how to reach a server.
WAYS = {"command", "cmd", "url", "httpUrl", "serverUrl", "uri"}
_SETTINGS_UNDER_MCP = ("servers", "timeout", "discovery")
_OWN_FOLDERS = (".vscode", ".cursor", ".codex", ".gemini", ".zed", ".opencode", ".roo")
_STRING = re.compile(r"(?:^|[\s/])string(?:[-_]runtime\S*)?\s(?:.*\s)?--mcp(?:\s|$)")


@dataclass(frozen=True, slots=True)
class ConfigFile:
    """`table` is the key under which it lists servers; `scope` is `user` or `project`."""

    host: str
    scope: str
    path: Path
    table: str


@dataclass(frozen=True, slots=True)
class Listed:
    """One server of a config file.

    keys:     The way to it from the top of the file, ending in its name.
    settings: As they were saved; anything but an object is the file's mistake.
    project:  The folder for which `~/.claude.json` lists it; empty for any other.
    """

    keys: tuple[str, ...]
    settings: Any
    project: str = ""
    disabled: bool = False

    @property
    def name(self) -> str:
        return self.keys[-1]

    @property
    def part(self) -> str:
        """What follows `#` in `/install FILE#PART`."""
        return f"{self.project}/{self.name}" if self.project else self.name

    @property
    def is_string(self) -> bool:
        """Whether it is String's own entry."""
        settings = mapping(self.settings)
        command = settings.get("command") or settings.get("cmd")
        if isinstance(command, dict):
            settings, command = command, command.get("path")
        words = (*(sequence(command) or [command]), *sequence(settings.get("args")))
        by_url = self.name.lower() == "string" and bool(settings.keys() & {"url", "httpUrl", "uri"})
        return by_url or _STRING.search(" ".join(map(str, words))) is not None

    @property
    def is_built_in(self) -> bool:
        """Whether it is a part of Goose or Zed, which only that host can start."""
        settings = mapping(self.settings)
        has_way = WAYS & {*settings, *mapping(settings.get("config"))}
        return self.keys[0] in ("extensions", "context_servers") and not has_way

    def source(self, path: Path) -> str:
        """The `Package.source` of the app that it becomes, when `path` is its file."""
        return f"{os.path.realpath(path)}#{self.part}"


def config_files(home: Path, project: Path, env: Mapping[str, str]) -> list[ConfigFile]:
    """Where each host looks, whether or not the file exists."""
    settings = xdg = Path(env.get("XDG_CONFIG_HOME") or home / ".config")
    if sys.platform == "darwin":
        settings = home / "Library" / "Application Support"
    claude = Path(env.get("CLAUDE_CONFIG_DIR") or home)
    codex = Path(env.get("CODEX_HOME") or home / ".codex")
    gemini = Path(env.get("GEMINI_CLI_HOME") or home)
    rows = (
        ("claude-code", "user", claude / ".claude.json", "mcpServers"),
        ("claude-code", "project", project / ".mcp.json", "mcpServers"),
        ("claude-desktop", "user", settings / "Claude/claude_desktop_config.json", "mcpServers"),
        ("cursor", "user", home / ".cursor/mcp.json", "mcpServers"),
        ("cursor", "project", project / ".cursor/mcp.json", "mcpServers"),
        ("vscode", "user", settings / "Code/User/mcp.json", "servers"),
        ("vscode", "project", project / ".vscode/mcp.json", "servers"),
        ("codex", "user", codex / "config.toml", "mcp_servers"),
        ("codex", "project", project / ".codex/config.toml", "mcp_servers"),
        ("gemini", "user", gemini / ".gemini/settings.json", "mcpServers"),
        ("gemini", "project", project / ".gemini/settings.json", "mcpServers"),
        ("opencode", "user", _opencode_file(xdg / "opencode"), "mcp"),
        ("opencode", "project", _opencode_file(project), "mcp"),
        ("zed", "user", xdg / "zed/settings.json", "context_servers"),
        ("zed", "project", project / ".zed/settings.json", "context_servers"),
        ("goose", "user", xdg / "goose/config.yaml", "extensions"),
    )
    return [ConfigFile(*row) for row in rows]


def _opencode_file(folder: Path) -> Path:
    commented = folder / "opencode.jsonc"
    return commented if commented.exists() else folder / "opencode.json"


def project_of(path: Path) -> Path:
    """The folder against which a project's file means its relative paths."""
    return path.parents[1] if path.parent.name in _OWN_FOLDERS else path.parent


def read_config(data: bytes, name: str) -> dict[str, Any]:
    """TOML or YAML when the file's `name` says so, else JSON, with comments and last commas."""
    text = Text.of(data).data.decode(errors="replace")
    kind, parse = "JSON", _read_json
    if name.lower().endswith(".toml"):
        kind, parse = "TOML", parse_toml
    elif name.lower().endswith((".yaml", ".yml")):
        kind, parse = "YAML", _read_yaml
    try:
        config = parse(text)
    except (ValueError, RecursionError) as error:
        reason = str(error).replace("<string>:", "line ")
        raise FormatError(f"{name} is not valid {kind}: {reason}.") from None
    if not isinstance(config, dict):
        raise FormatError(f"{name} does not hold a {kind} object.")
    return config


def listed_servers(config: Mapping[str, Any]) -> list[Listed]:
    found = [each for keys in _TABLES for each in _table(config, keys)]
    # Under `mcp`, opencode has servers where Gemini CLI and VS Code have settings.
    found += (each for each in _table(config, ("mcp",)) if _is_opencode_server(each))
    found = [replace(each, disabled=True) if _is_barred(each, config) else each for each in found]
    for project, settings in mapping(config.get("projects")).items():
        off = mapping(settings).get("disabledMcpServers")
        found += _table(config, ("projects", project, "mcpServers"), project, off)
    # A plugin's .mcp.json has its servers at the top.
    if not found and all(WAYS & mapping(each).keys() for each in config.values()):
        return bare_servers(config)
    return found


def bare_servers(config: Mapping[str, Any]) -> list[Listed]:
    """Those of a file that holds nothing but servers."""
    return [each for each in _table(config, ()) if isinstance(each.settings, dict)]


def _is_opencode_server(listed: Listed) -> bool:
    return isinstance(listed.settings, dict) and listed.name not in _SETTINGS_UNDER_MCP


def _is_barred(listed: Listed, config: Mapping[str, Any]) -> bool:
    """Whether Gemini CLI's lists of servers leave it out."""
    lists = mapping(config.get("mcp"))
    allowed = sequence(lists.get("allowed") or config.get("allowMCPServers"))
    excluded = sequence(lists.get("excluded") or config.get("excludeMCPServers"))
    return listed.name in excluded or (bool(allowed) and listed.name not in allowed)


def _table(
    config: Any, keys: tuple[str, ...], project: str = "", turned_off: object = None
) -> Iterator[Listed]:
    for key in keys:
        config = mapping(config).get(key)
    # Continue has a list, in which each server says its name.
    named = {str(each["name"]): each for each in map(mapping, sequence(config)) if "name" in each}
    for name, settings in (named or mapping(config)).items():
        own = mapping(settings)
        disabled = own.get("disabled") is True or own.get("enabled") is False
        yield Listed((*keys, name), settings, project, disabled or name in sequence(turned_off))


def _read_yaml(text: str) -> Any:
    import yaml

    from string_runtime.packages.importers.openapi.description import from_yaml

    try:
        return from_yaml(text) or {}
    except yaml.YAMLError as error:
        raise ValueError(
            " ".join(str(error).replace('in "<unicode string>",', "at").split())
        ) from None


def _read_json(text: str) -> Any:
    try:
        return json.loads(text.strip() or "{}")
    except ValueError:
        # Hundreds of times slower, and ~/.claude.json runs to megabytes.
        import json5

        return json5.loads(text)
