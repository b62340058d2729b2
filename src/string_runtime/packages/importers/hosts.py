"""The config files of MCP hosts: where each host keeps them, and the servers that they list."""

import json
import os
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from string_runtime.errors import FormatError
from string_runtime.packages.importers.schemas import mapping, sequence
from string_runtime.sfmd.values import parse_toml
from string_runtime.text.text import Text

# The last is VS Code's settings.json, from before it had an mcp.json.
_TABLES = (("mcpServers",), ("mcp_servers",), ("servers",), ("mcp", "servers"))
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
        words = (settings.get("command"), *sequence(settings.get("args")))
        by_url = self.name.lower() == "string" and "url" in settings
        return by_url or _STRING.search(" ".join(map(str, words))) is not None

    def source(self, path: Path) -> str:
        """The `Package.source` of the app that it becomes, when `path` is its file."""
        return f"{os.path.realpath(path)}#{self.part}"


def config_files(home: Path, project: Path, env: Mapping[str, str]) -> list[ConfigFile]:
    """Where each host looks, whether or not the file exists."""
    settings = Path(env.get("XDG_CONFIG_HOME") or home / ".config")
    if sys.platform == "darwin":
        settings = home / "Library" / "Application Support"
    claude = Path(env.get("CLAUDE_CONFIG_DIR") or home)
    codex = Path(env.get("CODEX_HOME") or home / ".codex")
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
    )
    return [ConfigFile(*row) for row in rows]


def project_of(path: Path) -> Path:
    """The folder against which a project's file means its relative paths."""
    return path.parents[1] if path.parent.name in (".vscode", ".cursor", ".codex") else path.parent


def read_config(data: bytes, name: str) -> dict[str, Any]:
    """TOML when the file's `name` says so, else JSON, in which comments and last commas may be."""
    text = Text.of(data).data.decode(errors="replace")
    kind = "TOML" if name.lower().endswith(".toml") else "JSON"
    try:
        config = parse_toml(text) if kind == "TOML" else _read_json(text)
    except (ValueError, RecursionError) as error:
        reason = str(error).replace("<string>:", "line ")
        raise FormatError(f"{name} is not valid {kind}: {reason}.") from None
    if not isinstance(config, dict):
        raise FormatError(f"{name} does not hold a JSON object.")
    return config


def listed_servers(config: Mapping[str, Any]) -> list[Listed]:
    found = [each for keys in _TABLES for each in _table(config, keys)]
    for project, settings in mapping(config.get("projects")).items():
        off = mapping(settings).get("disabledMcpServers")
        found += _table(config, ("projects", project, "mcpServers"), project, off)
    # A plugin's .mcp.json has its servers at the top.
    if not found and all({"command", "url"} & mapping(each).keys() for each in config.values()):
        return list(_table(config, ()))
    return found


def _table(
    config: Any, keys: tuple[str, ...], project: str = "", turned_off: object = None
) -> Iterator[Listed]:
    for key in keys:
        config = mapping(config).get(key)
    for name, settings in mapping(config).items():
        own = mapping(settings)
        disabled = own.get("disabled") is True or own.get("enabled") is False
        yield Listed((*keys, name), settings, project, disabled or name in sequence(turned_off))


def _read_json(text: str) -> Any:
    try:
        return json.loads(text.strip() or "{}")
    except ValueError:
        # Hundreds of times slower, and ~/.claude.json runs to megabytes.
        import json5

        return json5.loads(text)
