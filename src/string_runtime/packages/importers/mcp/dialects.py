"""Each host's way of writing a server's settings, brought to one form.

That form has the keys of `Server`, with `only`, `without`, `confirm` and `timeout` as the app's
page has them, and `envFile`, `env_vars` and `unconverted`, the names of what String has no use for.
Variables are still unresolved, and are spelled `${env:NAME}`.
"""

import os
import re
import shlex
from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from string_runtime.effects.mcp.server import OAUTH_KEYS
from string_runtime.errors import FormatError
from string_runtime.packages.importers.hosts import Listed
from string_runtime.packages.importers.schemas import mapping, sequence, text

Settings = dict[str, Any]
GOOSE_PERMISSIONS = "permission.yaml"

_SYNONYMS = {
    "command": ("command", "cmd"),
    "env": ("env", "environment", "envs"),
    "url": ("httpUrl", "url", "serverUrl", "uri"),
    "headers": ("headers", "http_headers"),
    "transport": ("type", "transport", "transportType"),
    "only": ("enabled_tools", "includeTools"),
    "without": ("disabled_tools", "disabledTools", "excludeTools"),
    "timeout": ("tool_timeout_sec",),
}
_UNCONVERTED = ("headersHelper", "authProviderType")
_GEMINI_KEYS = {"httpUrl", "includeTools", "excludeTools", "trust"}
_GEMINI_VARIABLE = re.compile(r"\$([A-Za-z_]\w*)")
_OPENCODE_VARIABLE = re.compile(r"(?<!\$)\{(env|file):([^{}]+)\}")


def common_settings(
    listed: Listed, config: Mapping[str, Any], path: Path, env: Mapping[str, str]
) -> Settings:
    """`config` is all of the file at `path`, and `env` the caller's environment."""
    saved = mapping(listed.settings)
    # Zed nested the command, and Goose all but `enabled`.
    nested = mapping(saved.get("command")) or mapping(saved.get("config"))
    settings = {**saved, **nested}
    if "path" in nested:
        settings["command"] = nested["path"]
    for key, names in _SYNONYMS.items():
        settings[key] = next((settings[name] for name in names if name in settings), None)
    _split_command(settings)
    _add_named_values(settings, env)
    settings["oauth"], settings["unconverted"] = _oauth_client(settings)
    if listed.keys[0] == "extensions":
        settings["only"] = saved.get("available_tools") or nested.get("available_tools") or None
        settings["timeout"] = saved.get("timeout") or nested.get("timeout")
    elif listed.keys[0] == "context_servers":
        _add_zed_choices(
            settings, listed.name, mapping(config.get("agent") or config.get("assistant"))
        )
    elif listed.keys[0] == "mcp" and (len(listed.keys) == 2 or "opencode" in path.name):
        return _from_opencode(settings, listed.name, config)
    elif listed.keys[0] == "mcpServers" and _is_gemini(config, path):
        return _from_gemini(settings, listed, config, env)
    return settings


def _split_command(settings: Settings) -> None:
    """A command may come with its arguments, as a list or as one line."""
    command, args = settings["command"], settings.get("args") or []
    if isinstance(args, str):
        args = split_line(args)
    if isinstance(command, str) and not args and not os.path.exists(os.path.expanduser(command)):
        command = split_line(command)
    if isinstance(command, list) and command and isinstance(args, list):
        command, *args = (*command, *args)
    # A file that was written on Windows.
    if command in ("cmd", "cmd.exe") and sequence(args)[:1] == ["/c"] and len(args) > 1:
        command, *args = args[1:]
    settings["command"], settings["args"] = command, args


def split_line(line: str) -> list[str]:
    try:
        return shlex.split(line)
    except ValueError as error:
        raise FormatError(f"The MCP server's command cannot be read: {error}.") from None


def _add_named_values(settings: Settings, env: Mapping[str, str]) -> None:
    """Codex and Goose name the variables that hold a header or a key."""
    named = mapping(settings.get("env_http_headers")).items()
    headers = {header: f"${{env:{name}}}" for header, name in named if text(name) in env}
    if token := text(settings.get("bearer_token_env_var")):
        headers["Authorization"] = f"Bearer ${{env:{token}}}"
    elif token := text(settings.get("bearer_token")):
        headers["Authorization"] = f"Bearer {token}"
    if headers:
        settings["headers"] = mapping(settings["headers"]) | headers
    if keys := {key: f"${{env:{key}}}" for key in map(text, sequence(settings.get("env_keys")))}:
        settings["env"] = keys | mapping(settings["env"])


def _oauth_client(settings: Settings) -> tuple[Settings, list[str]]:
    """Its `oauth`, whose keys the hosts spell in every case, and the settings that are left."""
    given = mapping(settings.get("oauth")) or mapping(settings.get("auth"))
    client = {"scopes": settings.get("scopes")}
    left = [key for key in _UNCONVERTED if key in settings]
    known = {key.replace("_", ""): key for key in OAUTH_KEYS} | {"scope": "scopes"}
    for key, value in given.items():
        plain = key.replace("_", "").lower()
        if plain in known:
            client[known[plain]] = value
        elif plain == "callbackport":
            client.setdefault("redirect_uri", f"http://localhost:{text(value)}/callback")
        elif plain != "enabled":
            left.append(f"oauth.{key}")
    if isinstance(settings.get("auth"), str) and settings["auth"] != "oauth":
        left.append("auth")
    return client, left


def _with_usual_redirect(settings: Settings, redirect_uri: str) -> None:
    """A client was registered with its host's own redirect URI."""
    if settings["oauth"].get("client_id"):
        settings["oauth"].setdefault("redirect_uri", redirect_uri)


def _add_zed_choices(settings: Settings, name: str, agent: Mapping[str, Any]) -> None:
    """The profile that Zed starts with decides. Any other that holds tools back is named."""
    in_use = text(agent.get("default_profile")) or "write"
    for title, saved in mapping(agent.get("profiles")).items():
        profile = mapping(saved)
        switches = mapping(mapping(mapping(profile.get("context_servers")).get(name)).get("tools"))
        switched_off = [tool for tool, is_on in switches.items() if not is_on]
        if title != in_use:
            if switched_off:
                settings["unconverted"].append(f"agent.profiles.{title}")
            continue
        settings["without"] = [*sequence(settings["without"]), *switched_off]
        if not profile.get("enable_all_context_servers", title == "write"):
            settings["only"] = [tool for tool, is_on in switches.items() if is_on]
    for key, rules in mapping(mapping(agent.get("tool_permissions")).get("tools")).items():
        choice = {"deny": "without", "confirm": "confirm"}.get(text(mapping(rules).get("default")))
        if choice and key.startswith(f"mcp:{name}:"):
            settings[choice] = [*sequence(settings.get(choice)), key.removeprefix(f"mcp:{name}:")]


def add_goose_choices(settings: Settings, name: str, permissions: Mapping[str, Any]) -> None:
    """`permissions` is the file `GOOSE_PERMISSIONS`, whose lists name tools as `SERVER__TOOL`."""

    def plain(server: str) -> str:
        return re.sub(r"[\W_]", "", server).lower()

    names = {plain(name), plain(text(settings.get("name")))}
    for key, choice in (("never_allow", "without"), ("ask_before", "confirm")):
        for listed in sequence(mapping(permissions.get("user")).get(key)):
            server, _, tool = text(listed).partition("__")
            if tool and plain(server) in names:
                settings[choice] = [*sequence(settings.get(choice)), tool]


def _is_gemini(config: Mapping[str, Any], path: Path) -> bool:
    servers = map(mapping, mapping(config.get("mcpServers")).values())
    by_name = path.name == "settings.json" or "gemini" in f"{path.parent.name}/{path.name}".lower()
    return by_name or any(_GEMINI_KEYS & server.keys() for server in servers)


def _from_gemini(
    settings: Settings, listed: Listed, config: Mapping[str, Any], env: Mapping[str, str]
) -> Settings:
    def in_braces(found: re.Match[str]) -> str:
        # One that is unset may be a shell's own, or a part of a password.
        is_variable = found[1] in env or (found[1].isupper() and found.string.endswith(found[0]))
        return f"${{{found[1]}}}" if is_variable else found[0]

    settings = _rewritten(settings, lambda value: _GEMINI_VARIABLE.sub(in_braces, value))
    milliseconds = mapping(listed.settings).get("timeout")
    if isinstance(milliseconds, int | float):
        settings["timeout"] = milliseconds / 1000
    _with_usual_redirect(settings, "http://localhost:7777/oauth/callback")
    if "httpUrl" in settings:
        settings["transport"] = "http"
    everywhere = config.get("excludeTools") or mapping(config.get("tools")).get("exclude")
    prefix = f"^(mcp_{re.escape(listed.name)}_|{re.escape(listed.name)}__)"
    excluded = [re.sub(prefix, "", text(tool)) for tool in sequence(everywhere)]
    settings["without"] = [*sequence(settings["without"]), *excluded]
    return settings


def _from_opencode(settings: Settings, name: str, config: Mapping[str, Any]) -> Settings:
    """Its `tools` and `permission` match patterns against `SERVER_TOOL`."""
    settings = _rewritten(settings, lambda value: _OPENCODE_VARIABLE.sub(r"${\1:\2}", value))
    _with_usual_redirect(settings, "http://127.0.0.1:19876/mcp/oauth/callback")
    prefix = re.sub(r"[^\w-]", "_", name) + "_"
    for table in (config.get("tools"), config.get("permission")):
        for pattern, choice in mapping(table).items():
            if pattern.startswith(prefix):
                tools = pattern.removeprefix(prefix)
            elif pattern.endswith("*") and fnmatchcase(prefix, pattern):
                tools = "*"
            else:
                continue
            _choose_tools(settings, tools, allowed=choice not in (False, "deny"))
    return settings


def _choose_tools(settings: Settings, tools: str, *, allowed: bool) -> None:
    """A later choice overrides an earlier one, where `only` and `without` can say so."""
    if tools == "*":
        settings["only"], settings["without"] = (None if allowed else []), []
    elif not allowed:
        settings["without"] = [*sequence(settings["without"]), tools]
    elif settings["only"] is not None:
        settings["only"] = [*settings["only"], tools]


def _rewritten(settings: Settings, rewrite: Callable[[str], str]) -> Settings:
    return {key: _rewritten_value(each, rewrite) for key, each in settings.items()}


def _rewritten_value(value: Any, rewrite: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return _rewritten(value, rewrite)
    if isinstance(value, list):
        return [_rewritten_value(each, rewrite) for each in value]
    return rewrite(value) if isinstance(value, str) else value
