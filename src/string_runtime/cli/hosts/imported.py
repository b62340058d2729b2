"""A host's servers that String has imported, and what their own settings say of their tools."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from string_runtime.cli.hosts.host import Host, Settings, ToolRule, read_settings, split_rule, texts
from string_runtime.effects.mcp.server import RESOURCE
from string_runtime.errors import FormatError
from string_runtime.packages.importers.hosts import WAYS, ConfigFile, Listed, listed_servers
from string_runtime.packages.importers.schemas import mapping, sequence, text
from string_runtime.paths import path_of
from string_runtime.sfmd.action import Action
from string_runtime.sfmd.parse import parse
from string_runtime.store.packages import Package, Registry

_ONLY = ("enabled_tools", "includeTools")
_WITHOUT = ("disabled_tools", "disabledTools", "excludeTools")
# The settings that an app has too, then those that only say how the host lists or approves tools.
# A server with any other would not be the same in String.
_CARRIED = {*WAYS, *_ONLY, *_WITHOUT, "args", "cwd", "type", "transport", "roots"}
_CARRIED |= {"env", "environment", "envFile", "env_vars", "headers", "http_headers"}
_CARRIED |= {"env_http_headers", "bearer_token", "bearer_token_env_var"}
_CARRIED |= {"default_tools_approval_mode", "tools", "timeout", "tool_timeout_sec"}
_CARRIED |= {"name", "description", "version", "gallery", "enabled", "disabled", "required"}
_CARRIED |= {"startup_timeout_sec", "startup_timeout_ms", "supports_parallel_tool_calls"}
_CARRIED |= {"alwaysLoad", "omit_tools_from", "trust", "autoApprove", "alwaysAllow"}


class Imported(NamedTuple):
    """
    name:     The server's name in the host.
    actions:  Empty while it awaits a key or a sign-in.
    listed:   Its entry in `file`; None once it has been moved.
    settings: Those of that entry, or else those that it had when it was moved, as `saved_in` has.
    """

    package: Package
    name: str
    actions: tuple[Action, ...]
    file: ConfigFile
    listed: Listed | None
    settings: Settings
    saved_in: Path

    @property
    def tools(self) -> list[Action]:
        return [each for each in self.actions if not each.target.startswith(RESOURCE)]

    @property
    def lost_settings(self) -> list[str]:
        return [key for key, value in self.settings.items() if key not in _CARRIED and value]

    @property
    def passed_variables(self) -> list[str]:
        """The variables that Codex passes on to it by name."""
        entries = sequence(self.settings.get("env_vars"))
        names = (text(mapping(entry).get("name") or entry) for entry in entries)
        return [name for name in names if name and name not in mapping(self.settings.get("env"))]

    def own_rules(self, host: Host) -> Iterator[ToolRule]:
        """Codex's approval modes, and the lists of tools that it and Gemini CLI have."""
        file, prefix = self.saved_in, glob.escape(host.tool_name(self.name, ""))

        def pattern(tool: str) -> str:
            return glob.escape(host.tool_name(self.name, split_rule(tool)[0]))

        modes = {f"{prefix}*": self.settings.get("default_tools_approval_mode")}
        for tool, own in mapping(self.settings.get("tools")).items():
            modes[pattern(tool)] = mapping(own).get("approval_mode")
        for tools, mode in modes.items():
            if mode:
                decision = "allow" if mode in ("approve", "auto") else "ask"
                written = f"approval mode {mode}"
                yield ToolRule(decision, written, file, tools, spares_reads=mode == "writes")
        for key in self.settings.keys() & set(_ONLY):
            kept = [pattern(tool) for tool in texts(self.settings[key])]
            for action in self.tools:
                if pattern(action.target) not in kept:
                    yield ToolRule("deny", key, file, pattern(action.target))
        for key in self.settings.keys() & set(_WITHOUT):
            # The import left out those that were listed then, so only later ones need a rule.
            left_out = [pattern(tool) for tool in texts(self.settings[key])]
            for action in self.tools:
                if pattern(action.target) in left_out:
                    yield ToolRule("deny", key, file, pattern(action.target))


def imported_servers(
    registry: Registry, files: Sequence[ConfigFile], root: Path
) -> Iterator[Imported]:
    packages = registry.everywhere()
    for file in files:
        prefix = f"{os.path.realpath(file.path)}#"
        ours = [package for package in packages if package.source.startswith(prefix)]
        listed = _by_source(file.path, file.path) if ours else {}
        for package in ours:
            entry = listed.get(package.source)
            if entry is None:
                settings, saved_in = _when_moved(package.source, file.path, root)
            else:
                settings, saved_in = mapping(entry.settings), file.path
            part = package.source.removeprefix(prefix)
            name = entry.name if entry else re.sub("^/.*/", "", part)  # less a project's folder
            actions = tuple(_actions(registry.held_by(package.holder), package))
            yield Imported(package, name, actions, file, entry, settings, saved_in)


def _by_source(path: Path, original: Path) -> dict[str, Listed]:
    return {each.source(original): each for each in listed_servers(read_settings(path))}


def _when_moved(source: str, path: Path, root: Path) -> tuple[Settings, Path]:
    """A move takes the server's own rules out of the host's file, but the backup has them."""
    for backup in sorted(root.glob(f"backups/*/{glob.escape(path.name)}"), reverse=True):
        with suppress(FormatError):
            if entry := _by_source(backup, path).get(source):
                return mapping(entry.settings), backup
    return {}, path


def _actions(registry: Registry, package: Package) -> Iterator[Action]:
    for uri in registry.pages(package):
        if (page := path_of(uri)).is_file():
            yield from parse(page.read_bytes()).actions.values()
