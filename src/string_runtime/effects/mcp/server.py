"""How to reach an MCP server, as the `mcp:` field of an app's frontmatter says it."""

import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

from string_runtime.errors import FormatError, Unset
from string_runtime.trust.remote import web_origin

FIELD = "mcp"
WORKSPACE = "CWD"
TASKS_EXTENSION = "io.modelcontextprotocol/tasks"
OAUTH_KEYS = ("client_id", "client_secret", "redirect_uri", "scopes")
# An action's target is a tool's name, unless it begins with one of these.
RESOURCE, PROMPT, TOOL, _REQUEST = PREFIXES = ("resource:", "prompt:", "tool:", "request:")
COMPLETE, WATCH, LOG = (f"{_REQUEST}{name}" for name in ("complete", "watch", "log"))
# `$${` is the plain `${`.
_REFERENCE = re.compile(r"\$\$\{|\$\{(\w+)\}", re.ASCII)


@dataclass(frozen=True, slots=True)
class Server:
    """A `command` or a `url`. Its texts may hold `${NAME}`, a stored value or `WORKSPACE`.

    transport: `sse` for the HTTP transport of before 2025.
    roots:     The folders that it is told to work in, when they are not the usual ones.
    oauth:     A client that was registered beforehand: any of `OAUTH_KEYS`.
    """

    command: str = ""
    args: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    cwd: str = ""
    url: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)
    transport: str = ""
    roots: tuple[str, ...] = ()
    oauth: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, fields: Any) -> "Server":
        if not isinstance(fields, dict) or bool(fields.get("command")) == bool(fields.get("url")):
            raise FormatError("An MCP server needs either a `command` or a `url`.")
        return cls(
            command=_text(fields.get("command"), "command").strip(),
            args=_words(fields.get("args"), "args"),
            env=_texts(fields.get("env"), "env"),
            cwd=_text(fields.get("cwd"), "cwd"),
            url=_text(fields.get("url"), "url").strip(),
            headers=_texts(fields.get("headers"), "headers"),
            transport="sse" if str(fields.get("transport")).lower() == "sse" else "",
            roots=_words(fields.get("roots"), "roots"),
            oauth=_oauth(fields.get("oauth")),
        )

    def fields(self) -> dict[str, object]:
        values = asdict(self) | {"args": list(self.args), "roots": list(self.roots)}
        return {key: value for key, value in values.items() if value}

    def rewritten(self, rewrite: Callable[[str], str]) -> "Server":
        return replace(
            self,
            command=rewrite(self.command),
            args=tuple(map(rewrite, self.args)),
            env={name: rewrite(value) for name, value in self.env.items()},
            cwd=rewrite(self.cwd),
            url=rewrite(self.url),
            headers={name: rewrite(value) for name, value in self.headers.items()},
            roots=tuple(map(rewrite, self.roots)),
            oauth={name: rewrite(value) for name, value in self.oauth.items()},
        )

    @property
    def variables(self) -> list[str]:
        """The stored values that it needs."""
        texts = (self.command, *self.args, self.cwd, self.url, *self.roots)
        texts += (*self.env.values(), *self.headers.values(), *self.oauth.values())
        names = (name for text in texts for name in _REFERENCE.findall(text))
        return [name for name in dict.fromkeys(names) if name not in ("", WORKSPACE)]

    def filled(self, stored: Mapping[str, str], workspace: str) -> "Server":
        if missing := [name for name in self.variables if name not in stored]:
            raise Unset(*missing)
        values = {**stored, WORKSPACE: workspace, "": "${"}
        filled = self.rewritten(partial(_REFERENCE.sub, lambda found: values[found[1] or ""]))
        if self.url and not web_origin(filled.url):
            raise FormatError("An MCP server's `url` must be a well-formed http(s) address.")
        return filled

    @property
    def command_line(self) -> str:
        """For a person to read."""
        words = [f"{name}={shlex.quote(value)}" for name, value in self.env.items()]
        line = " ".join([*words, shlex.join([self.command, *self.args])])
        return f"cd {shlex.quote(self.cwd)} && {line}" if self.cwd else line


def _text(value: object, key: str) -> str:
    if isinstance(value, dict | list) or "\0" in str(value):
        raise FormatError(f"An MCP server's `{key}` must hold plain text.")
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _oauth(values: object) -> dict[str, str]:
    if isinstance(values, dict) and isinstance(values.get("scopes"), list):
        values = {**values, "scopes": " ".join(_words(values["scopes"], "scopes"))}
    settings = _texts(values, "oauth")
    if unknown := [key for key in settings if key not in OAUTH_KEYS]:
        raise FormatError(
            f"An MCP server's `oauth` takes {', '.join(OAUTH_KEYS)}; not {unknown[0]}."
        )
    return settings


def _words(values: object, key: str) -> tuple[str, ...]:
    if not isinstance(values := values or [], list):
        raise FormatError(f"An MCP server's `{key}` must be a list.")
    return tuple(_text(each, key) for each in values)


def _texts(values: object, key: str) -> dict[str, str]:
    if not isinstance(values := values or {}, dict):
        raise FormatError(f"An MCP server's `{key}` must map names to values.")
    return {name: _text(value, key) for name, value in values.items() if value is not None}
