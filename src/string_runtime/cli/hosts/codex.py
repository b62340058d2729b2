"""Codex: its permission profiles, its `.rules` files, and the variables that it passes on."""

import ast
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from itertools import product
from pathlib import Path
from typing import Any

from string_runtime.cli.hosts.host import (
    SANDBOX,
    Host,
    HostRule,
    Limit,
    Settings,
    SettingsScope,
    command_fields,
    hook_rules,
    path_fields,
    read_settings,
    texts,
)
from string_runtime.packages.importers.schemas import mapping, text

_DECISIONS = {"forbidden": "deny", "prompt": "ask"}
# An approval may wait five minutes for its person, and Codex's own limit on a call is shorter.
_CALL_SECONDS = 600

# Codex gives a server these, whatever the entry says.
_ALWAYS_PASSED = (
    "HOME",
    "LOGNAME",
    "PATH",
    "SHELL",
    "USER",
    "LANG",
    "LC_ALL",
    "TERM",
    "TMPDIR",
    "TZ",
)
# Passed on even if they are not set at the time of the set-up.
_OFTEN_NEEDED = """
    AWS_PROFILE AWS_REGION DOCKER_HOST KUBECONFIG SSH_AUTH_SOCK VIRTUAL_ENV
    HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy
    NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE SSL_CERT_FILE
    XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_RUNTIME_DIR
    STRING_AGENT_ID STRING_PORT STRING_SESSION
""".split()  # noqa: SIM905
_CREDENTIAL = re.compile(r"(?i)key|token|secret|passw|credential")
_OF_THE_TERMINAL = re.compile(r"_.*|(OLD)?PWD|SHLVL|PS\d|LS_COLORS|\w*TERM\w*|TMUX\w*|CLAUDE\w*")


def _entry(config: Settings, env: Mapping[str, str]) -> dict[str, Any]:
    names = [
        name
        for name in dict.fromkeys([*_OFTEN_NEEDED, *sorted(env)])
        if name.isidentifier()
        and name not in _ALWAYS_PASSED
        and not _CREDENTIAL.search(name)
        and not _OF_THE_TERMINAL.fullmatch(name)
    ]
    return {
        "required": True,  # or its first request waits only a second for the server
        "omit_tools_from": ["deferred", "code_mode"],  # or the model is not shown the tool
        "tool_timeout_sec": _CALL_SECONDS,
        "env_vars": given_to_its_shell(names, config),
    }


def given_to_its_shell(names: Iterable[str], config: Settings) -> list[str]:
    """String has a shell, so it gets no variable that the user keeps from Codex's own."""
    policy = mapping(config.get("shell_environment_policy"))
    if policy.get("inherit", "all") != "all":
        return []
    filters = mapping(policy.get("filters"))
    excluded = texts(policy.get("exclude")) + [k for k in filters if filters[k] == "exclude"]
    included = texts(policy.get("include_only")) + [k for k in filters if filters[k] == "include"]
    if policy.get("ignore_default_excludes") is False:
        excluded += ["*KEY*", "*SECRET*", "*TOKEN*"]

    def among(name: str, patterns: list[str]) -> bool:
        return any(fnmatchcase(name.upper(), pattern.upper()) for pattern in patterns)

    return [name for name in names if among(name, included or ["*"]) and not among(name, excluded)]


def _rules(scope: SettingsScope) -> Iterator[HostRule]:
    folder = Path(scope.env.get("CODEX_HOME") or scope.home / ".codex")
    if scope.project:
        folder = scope.project / ".codex"
    file = folder / "config.toml"
    config = read_settings(file)
    sandbox = config.get("sandbox_mode") or config.get("default_permissions")
    # It has one unless the user has switched it off.
    if (sandbox or not scope.project) and "danger-full-access" not in text(sandbox):
        yield Limit("deny", SANDBOX, file)
    yield from _profile(config, file)
    for path in sorted(folder.glob("rules/*.rules")):
        yield from _prefix_rules(path)
    for path in (file, folder / "hooks.json"):
        hooks = mapping(read_settings(path).get("hooks"))
        yield from hook_rules(hooks.get("PreToolUse"), "PreToolUse", path)


def _profile(config: Settings, file: Path) -> Iterator[Limit]:
    """What the chosen profile denies, and those that it extends."""
    profiles = dict(mapping(config.get("permissions")))
    name = text(config.get("default_permissions"))
    while profile := mapping(profiles.pop(name, None)):
        for place, access in mapping(profile.get("filesystem")).items():
            for below, kind in (mapping(access) or {"": access}).items():
                if kind in ("deny", "none"):
                    yield _denied_path(place, below, file)
        for host, access in mapping(mapping(profile.get("network")).get("domains")).items():
            if access == "deny":
                hosts = (host[3:], host[1:]) if host.startswith("**.") else (host,)
                yield Limit("deny", f"domain {host}", file, {"host": hosts})
        name = text(profile.get("extends"))


def _denied_path(place: str, below: str, file: Path) -> Limit:
    written = f"{place}/{below}" if below else place
    if place in (":workspace_roots", ":project_roots"):
        path = below if below.startswith("**/") else f"./{below}"
    elif place.startswith(":"):
        return Limit("deny", f"deny {written}", file)
    else:
        path = written
    return Limit("deny", f"deny {written}", file, path_fields(path, "read"))


def _prefix_rules(path: Path) -> Iterator[Limit]:
    """The file is Starlark, which has Python's syntax. It is read, and never run."""
    try:
        statements = ast.parse(path.read_bytes()).body
    except (SyntaxError, ValueError, RecursionError):
        yield Limit("deny", "its rules", path)
        return
    for statement in statements:
        try:
            arguments = _arguments(statement)
            if decision := _DECISIONS.get(arguments.get("decision", "")):
                # Each word of the pattern may be a list of alternatives.
                for words in product(*map(texts, arguments["pattern"])):
                    prefix = shlex.join(words)
                    yield Limit(decision, prefix, path, command_fields(f"{prefix} *"))
        except (ValueError, TypeError, KeyError):
            yield Limit("deny", f"line {statement.lineno}", path)


def _arguments(statement: ast.stmt) -> dict[Any, Any]:
    """Raises `ValueError` unless it is a call with nothing but literal values."""
    if not isinstance(statement, ast.Expr) or not isinstance(statement.value, ast.Call):
        raise ValueError
    call = statement.value
    given = [*zip(("pattern", "decision"), call.args, strict=False)]
    given += [(keyword.arg or "", keyword.value) for keyword in call.keywords]
    return {name: ast.literal_eval(value) for name, value in given}


CODEX = Host(
    "codex",
    "Codex",
    "It asks about each call of String, and `codex exec` refuses them, until you add"
    ' default_tools_approval_mode = "approve" to the entry.',
    tool_name="mcp__{}__{}".format,
    rules=_rules,
    entry=_entry,
    withholds="name any that your programs need in the entry's env_vars",
    projects=lambda config: mapping(config.get("projects")),
    passes_environment=False,
)
