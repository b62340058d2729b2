"""What set-up must know of a host, and the host's rules in one form."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from string_runtime.packages.importers.hosts import read_config
from string_runtime.packages.importers.schemas import sequence

# The fields of a rule of String's policy.
Fields = Mapping[str, tuple[str, ...]]
Settings = Mapping[str, Any]

ANY_SHELL: Fields = {"verb": ("exec", "bash")}
SANDBOX = "the sandbox (String's own is `sandbox = true`)"


class SettingsScope(NamedTuple):
    """Whose settings to read: those of `project`, or without one the user's own."""

    home: Path
    env: Mapping[str, str]
    project: Path | None = None


class Limit(NamedTuple):
    """A rule on the host's own tools. Without `fields`, no rule of String's can say it."""

    decision: str
    written: str
    file: Path
    fields: Fields | None = None


class ToolRule(NamedTuple):
    """A rule on MCP tools. Of two that match a tool, the later one decides.

    tools:        A pattern for the names that the host gives them, or a regular expression.
    conditional:  It depends on something that String cannot judge, such as a call's arguments.
    spares_reads: It passes over the tools that their server marks as only reading.
    """

    decision: str
    written: str
    file: Path
    tools: str | re.Pattern[str]
    conditional: bool = False
    spares_reads: bool = False

    def matches(self, name: str) -> bool:
        if isinstance(self.tools, str):
            return fnmatchcase(name, self.tools)
        return self.tools.search(name) is not None


HostRule = Limit | ToolRule


@dataclass(frozen=True, slots=True)
class Host:
    """
    key:       Its name in `config_files`.
    approval:  How it asks about String's tool, and how a user would stop that.
    tool_name: The name by which its rules know a server's tool.
    rules:     Reads the rules of one scope.
    entry:     The settings that String's entry needs beside its command, given the user's file.
    projects:  The folders that the user's file knows as projects.
    withholds: The cure, if it keeps from String the variables that look like credentials.
    passes_environment: It gives a server its whole environment, not a few chosen variables.
    """

    key: str
    title: str
    approval: str
    tool_name: Callable[[str, str], str] = "{}/{}".format
    rules: Callable[[SettingsScope], Iterable[HostRule]] = lambda scope: ()
    entry: Callable[[Settings, Mapping[str, str]], dict[str, Any]] = lambda config, env: {}
    projects: Callable[[Settings], Iterable[str]] = lambda config: ()
    withholds: str = ""
    passes_environment: bool = True


def read_settings(path: Path) -> dict[str, Any]:
    """Empty if there is no such file. One that cannot be understood is an error."""
    if not path.is_file():
        return {}
    return read_config(path.read_bytes(), str(path))


def texts(value: object) -> list[str]:
    """One text in place of a list counts too, so that no rule is lost."""
    return [each.strip() for each in sequence(value) or [value] if isinstance(each, str)]


def split_rule(written: str) -> tuple[str, str]:
    """`Bash(rm *)` as the tool and what is in the brackets."""
    tool, _, rest = written.partition("(")
    return tool.strip(), rest.removesuffix(")").strip()


def plain_name(name: str) -> str:
    """A server's or tool's name as hosts spell it to a model."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


def command_fields(pattern: str) -> Fields:
    """For a pattern in which `*` alone is a wildcard."""
    if not pattern.strip("* "):
        return ANY_SHELL
    return {"command": (re.sub(r"[\[?]", r"[\g<0>]", pattern),)}


def path_fields(pattern: str, effect: str) -> Fields | None:
    """For a pattern as `.gitignore` has them. What may not be read may not be written either."""
    if not pattern.strip("*/"):
        # A rule on every read would keep String from reading its own apps.
        return None if effect == "read" else {"effect": (effect,)}
    paths: tuple[str, ...] = (pattern,)
    folder = pattern.removesuffix("/**").rstrip("/")
    if folder != pattern and "/" not in folder and folder not in ("", ".", "~", "**"):
        paths = (f"./{folder}", f"./*/{folder}")  # `build/` is one at any depth
    return {"path": paths} if effect == "read" else {"path": paths, "effect": (effect,)}


def hook_rules(hooks: object, event: str, file: Path) -> Iterable[HostRule]:
    """A hook is a program that may refuse a call. String cannot run it for what is inside."""
    for hook in sequence(hooks):
        matcher = str(hook.get("matcher") or "*") if isinstance(hook, dict) else "*"
        written = f"the {event} hook on {matcher}"
        if not matcher.startswith("mcp_"):
            yield Limit("ask", written, file)
        # One for every tool still sees each call of String, and most such hooks only keep a log.
        if matcher not in ("*", ".*"):
            yield ToolRule("ask", written, file, _matched_by(matcher), conditional=True)


def _matched_by(matcher: str) -> re.Pattern[str]:
    """Names with `|` between them, or a regular expression. One that is neither may mean any."""
    if re.fullmatch(r"[\w|-]+", matcher):
        return re.compile(f"^(?:{matcher})$")
    try:
        return re.compile(matcher)
    except re.error:
        return re.compile("")
