"""From a host's settings for a server to String's own: variables resolved, credentials taken."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from string_runtime.body import MIB
from string_runtime.effects.files import read_unasked
from string_runtime.effects.mcp.server import WORKSPACE, Server
from string_runtime.errors import FormatError, InvalidPayload, NotFound, StringError
from string_runtime.packages.importers.hosts import (
    WAYS,
    Listed,
    bare_servers,
    listed_servers,
    project_of,
    read_config,
)
from string_runtime.packages.importers.importer import Draft, Offer
from string_runtime.packages.importers.mcp.app import ServerDraft, bare_app
from string_runtime.packages.importers.mcp.dialects import (
    GOOSE_PERMISSIONS,
    add_goose_choices,
    common_settings,
)
from string_runtime.packages.importers.schemas import mapping, sequence, text
from string_runtime.paths import path_of
from string_runtime.phrases import some
from string_runtime.trust.effects import Read

_VARIABLE = re.compile(
    r"\$\{(?:(?P<kind>env|input|file):)?(?P<name>[\w./~-]+)(?::-(?P<default>[^}]*))?\}"
)
# As a shell would: at the start of a word, or of the value of `--flag=`.
_HOME = re.compile(r"^((?:--?[\w-]+=)?)~(?=/|$)")
_ASSIGNMENT = re.compile(
    r"""(?m)^\s*(?:export\s+)?(\w+)[ \t]*=[ \t]*(?:"([^"]*)"|'([^']*)'|(.*?))\s*(?:\s#.*)?$"""
)
_WORKSPACE_NAMES = (
    "workspaceFolder",
    "workspaceRoot",
    "cwd",
    "PWD",
    "CLAUDE_PROJECT_DIR",
    "workspacePath",
)

_SECRET_NAME = re.compile(
    r"(?i)(?:keys?|token|secrets?|pass(?:word|wd|phrase)?|pwd|credentials?|auth(?:orization)?|cookie"
    r"|bearer|webhook(?:_url)?|(?<![a-z])(?:pat|sig|signature|dsn))(?:[-_]?(?:id|base|value|\d+))?$"
)
_SETTING_NAME = re.compile(
    r"(?i)(?:^|[-_])(?:dirs?|directory|paths?|file|root|home|host|port|region|mode|level|model|user"
    r"|username|email|env|name|database|db|project|org|profile|version|tz|lang|locale|toolsets"
    r"|type|accept|agent|encoding|id|ref|features|tools)$"
)
_PATH = re.compile(r"(?:~|\.{0,2}|\$\{CWD\})/")
_PLAIN = re.compile(r"[a-z]{0,12}|[A-Z]{0,8}|True|False|[\d.]{1,7}|\W*")
_URL = re.compile(r"[\w+.:-]+://")
_QUERY = re.compile(r"(?<=[?&])([\w-]+)=([^&#]+)")
_ID = re.compile(r"(?i)(?:[0-9a-f-]+|.*\.\w+)$")
_SCHEME = r"(?:(?i:bearer|basic|token)\s+)"
_LOOKS_SECRET = re.compile(
    r"(?<![\w-])(?<!sha256:)(?P<value>(?:sk|pk|rk|gh[opusr]|github_pat|glpat|xox[a-z]|ntn|hf|tvly)"
    r"[-_][\w-]{12,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|eyJ[\w-]+\.[\w.-]+"
    r"|(?=[\w-]{0,80}?(?=[A-Za-z]*+\d)(?=\d*+[A-Za-z])[A-Za-z0-9]{16})[\w-]{20,}=*)"
)
_PLACES = (
    re.compile(r"(?:://[^/:@\s]*+:|https?://(?![^/@]*:))(?P<value>[^/\s]+)@"),
    re.compile(rf"""(?P<name>(?<![\w-])[\w-]++)\\?["']?\s*[=:]\s*\\?(["']){_SCHEME}?(?P<value>.+?)\\?\2"""),
    re.compile(rf"""(?P<name>(?<![\w/-])[\w-]++)(?:=|:(?!//|\d+\b)\s*){_SCHEME}?+(?=(?P<value>[^\s"'&;]+))"""),
    re.compile(r"""(?<!\S)--?(?P<name>[\w-]++)\s+["']?(?P<value>[^\s"'-][^\s"']*)"""),
    re.compile(r"""(?i:bearer)\s+(?P<value>[^\s"']+)"""),
    _LOOKS_SECRET,
)  # fmt: skip


def from_url(url: str) -> Draft:
    parts, credentials = urlsplit(url), Credentials()
    server = credentials.take_from(Server.read({"url": url, "transport": _transport(url)}))
    labels = re.findall(r"\b[a-z][\w-]*", (parts.hostname or "").rpartition(".")[0])
    names = [label for label in labels if label not in ("mcp", "api", "www", "co")]
    name = names[-1] if names else "mcp"
    return bare_app(ServerDraft(name, {}, credentials.found, server=server))


def from_file(offer: Offer) -> list[Draft]:
    path = path_of(offer.uri)
    config = read_config(offer.data, path.name)
    if any(isinstance(config.get(way), str | list) for way in WAYS):
        config = {offer.name: config}  # one server, with no name of its own
    listed = listed_servers(config) or bare_servers(config)
    wanted = [offer.part] if offer.part else offer.options.get("--only", "").split(",")
    chosen = [each for name in wanted if name for each in _named(listed, name.strip())]
    drafts: list[Draft] = []
    skipped = []
    seen: list[tuple[str, Any]] = []
    for each in chosen or listed:
        if each.is_string:
            skipped.append(f"Skipped {each.part}: it is String itself.")
        elif each.is_built_in:
            skipped.append(f"Skipped {each.part}: it is part of its host, and has no command.")
        elif each.disabled and not chosen:
            advice = f"add --only {each.name} to take it"
            skipped.append(f"Skipped {each.part}: it is disabled; {advice}.")
        elif (each.name, each.settings) not in seen:
            seen.append((each.name, each.settings))
            try:
                drafts.append(_Converter(offer, config, each, path).draft())
            except StringError as error:
                skipped.append(f"Not installed: {each.part}. {error.message}")
    if not drafts:
        raise NotFound("\n".join([f"{path.name} lists no MCP server to install.", *skipped]))
    return [replace(drafts[0], skipped=tuple(skipped)), *drafts[1:]]


def with_client(draft: Draft, options: Mapping[str, str]) -> Draft:
    """With the OAuth client that the flags of `/install` name."""
    flags = {"client_id": "--client-id", "redirect_uri": "--redirect-uri"}
    given = {key: options[flag] for key, flag in flags.items() if flag in options}
    if not given or not isinstance(draft, ServerDraft):
        return draft
    if not draft.server.url:
        raise InvalidPayload(f"An OAuth client is for a server at a URL, and {draft.name} is none.")
    return bare_app(
        replace(draft, server=replace(draft.server, oauth={**draft.server.oauth, **given}))
    )


def _names(tools: object) -> tuple[str, ...]:
    """One name in place of a list must not lift the restriction."""
    return tuple(filter(None, map(text, sequence(tools) or [tools])))


def _transport(url: str) -> str:
    return "sse" if url.partition("?")[0].rstrip("/").endswith("/sse") else ""


def _named(listed: list[Listed], name: str) -> list[Listed]:
    found = [each for each in listed if each.part == name]
    found = found or [each for each in listed if each.name.lower() == name.lower()]
    if not found:
        names = list(dict.fromkeys(each.name for each in listed))
        raise NotFound(f"The file has no server {name}. It has: {some(names, 20) or 'none'}.")
    return found


class _Converter:
    """Turns one server of a host's config file into a draft."""

    def __init__(self, offer: Offer, config: Mapping[str, Any], listed: Listed, path: Path) -> None:
        self._offer, self._listed, self._path = offer, listed, path
        self._settings = common_settings(listed, config, path, offer.env)
        self._project = Path(listed.project) if listed.project else project_of(path)
        inputs = sequence(config.get("inputs") or mapping(config.get("mcp")).get("inputs"))
        self._inputs = {text(each.get("id")): each for each in map(mapping, inputs)}
        self._credentials = Credentials()
        self._home = offer.env.get("HOME") or str(Path.home())

    def draft(self) -> ServerDraft:
        settings, server = self._settings, self._as_saved()
        permissions = self._path.with_name(GOOSE_PERMISSIONS)
        if self._listed.keys[0] == "extensions" and permissions.exists():
            chosen = read_config(self._read(permissions).encode(), permissions.name)
            add_goose_choices(settings, self._listed.name, chosen)
        passed = set(server.env) - set(self._offer.env)
        args = tuple(self._resolved(word, passed) for word in server.args)
        server = replace(replace(server, args=()).rewritten(self._resolved), args=args)
        server = self._credentials.take_from(self._anchored(server))
        timeout, only, without = settings["timeout"], settings["only"], settings["without"]
        notes = (f"Its `{key}` setting is not converted." for key in settings["unconverted"])
        draft = ServerDraft(
            self._listed.name.rpartition("/")[2],
            {},
            self._credentials.found,
            tuple(notes),
            self._listed.part,
            server=server,
            only=None if only is None else _names(only),
            without=_names(without),
            confirm=_names(settings.get("confirm")),
            timeout=float(timeout) if isinstance(timeout, int | float) and timeout > 0 else None,
        )
        return bare_app(draft)

    def _as_saved(self) -> Server:
        """With the variables that Codex passes on, and those of an `envFile`, in its `env`."""
        settings, caller = self._settings, self._offer.env
        kind = settings["transport"] or _transport(text(settings["url"]))
        server = Server.read({**settings, "transport": kind})
        passed = map(text, sequence(settings.get("env_vars")))
        env = {name: caller[name] for name in passed if name in caller} | self._env_file()
        return replace(server, env={**env, **server.env})

    def _env_file(self) -> dict[str, str]:
        if not (named := self._resolved(text(self._settings.get("envFile")))):
            return {}
        named = self._from_home(named.replace(f"${{{WORKSPACE}}}", str(self._project)))
        lines = self._read(self._project / named)
        return {name: "".join(values) for name, *values in _ASSIGNMENT.findall(lines)}

    def _read(self, path: Path) -> str:
        if not path.is_file() or not self._offer.gate.allows(Read(path)):
            raise FormatError(f"It takes values from {path}, which cannot be read.")
        return read_unasked(self._offer.gate, path, MIB).text()

    def _resolved(self, value: str, passed: set[str] | None = None) -> str:
        """A variable of `passed` is the server's own to expand, as `mcp-remote` does."""

        def resolve(found: re.Match[str]) -> str:
            kind, name, default = found.groups()
            if not kind and name in (passed or ()):
                return f"${found[0]}"
            if kind == "file":
                content = self._read(self._path.parent / self._from_home(name))
                return self._credentials.value(Path(name).name, content.strip())
            if name in _WORKSPACE_NAMES and kind != "input":
                return f"${{{WORKSPACE}}}"
            if kind == "input":
                known = text(self._inputs.get(name, {}).get("default")) or None
            else:
                known = self._given(name)
                if default is not None and not known:
                    known = default
            if known is None:
                return f"${{{_variable_name(name)}}}"
            return self._credentials.value(name, known)

        return _VARIABLE.sub(resolve, value)

    def _given(self, name: str) -> str | None:
        editors = {"userHome": self._home, "workspaceFolderBasename": self._project.name}
        editors |= dict.fromkeys(("CLAUDE_PLUGIN_ROOT", "extensionPath"), str(self._path.parent))
        return {**self._offer.env, **editors, "pathSeparator": "/", "/": "/"}.get(name)

    def _from_home(self, word: str) -> str:
        return _HOME.sub(lambda found: found[1] + self._home, word)

    def _anchored(self, server: Server) -> Server:
        """The project's own files by their full paths, so that no other workspace's are run."""

        def anchor(word: str) -> str:
            path = self._project / word.removeprefix(f"${{{WORKSPACE}}}/")
            return str(path) if not server.cwd and os.path.isfile(path) else word

        server = server.rewritten(self._from_home)
        command, cwd = server.command, server.cwd
        return replace(
            server,
            command=anchor(command) if "/" in command else command,
            args=tuple(map(anchor, server.args)),
            cwd=str(self._project / cwd) if cwd and not cwd.startswith("$") else cwd,
        )


class Credentials:
    """Moves the credentials of a server's settings to `found`, and leaves `${NAME}` in their place.

    A stored secret is masked in every reply, so a value such as `production` must not become one.
    A value of `env`, `headers` or the URL's query is a secret unless it is plainly a setting.
    Anywhere else, a part is one when its name or its look says so.
    """

    def __init__(self) -> None:
        self.found: dict[str, str] = {}
        self._reserved = {WORKSPACE}

    def take_from(self, server: Server) -> Server:
        self._reserved |= set(server.variables) - set(self.found)
        before = ("", *server.args)
        return replace(
            server,
            command=self._parts(server.command),
            args=tuple(map(self._argument, before, server.args)),
            env={name: self.value(name, value) for name, value in server.env.items()},
            url=self._parts(_QUERY.sub(lambda q: f"{q[1]}={self.value(q[1], q[2])}", server.url)),
            headers={name: self.value(name, value) for name, value in server.headers.items()},
            oauth={
                key: self.value(key, value) if key == "client_secret" else value
                for key, value in server.oauth.items()
            },
        )

    def take_from_source(self, url: str) -> str:
        """For an address to download, whose path often holds an id or a commit, and no secret."""
        server, path, query = re.split(r"^((?:[^/]*//)?[^/?]*)([^?]*)", url, maxsplit=1)[1:]
        steps = (step if _ID.match(step) else self._parts(step) for step in path.split("/"))
        return self._parts(server) + "/".join(steps) + self._parts(query)

    def value(self, name: str, value: str) -> str:
        """What stands for the value of a variable or a header."""
        named = _SECRET_NAME.search(name)
        if "${" in value or (_URL.match(value) and not named):
            return self._parts(value)
        if value.lower() in ("", "true", "false", "0", "1"):
            return value
        # A key in base64 may begin with a slash.
        if _PATH.match(value) and (not named or "." in value):
            return value
        setting = _PLAIN.fullmatch(value) or _SETTING_NAME.search(name)
        if setting and not named:
            return value if name.upper().endswith("_ID") else self._parts(value)
        secret = re.sub(f"^{_SCHEME}", "", value)
        return value.removesuffix(secret) + self._keep(name, secret)

    def _argument(self, before: str, word: str) -> str:
        if re.fullmatch(r"--?[\w-]+", before) and not word.startswith("-"):
            takes_one = not re.match(r"--(?:no|use|with|enable|disable|skip)-", before)
            if takes_one and _SECRET_NAME.search(before):
                return self.value(before, word)
        if (flag := re.fullmatch(r"([\w-]+)=(.*)", word)) and _SECRET_NAME.search(flag[1]):
            return f"{flag[1]}={self.value(flag[1], flag[2])}"
        return word if _PATH.match(word) else self._parts(word)

    def _parts(self, text: str) -> str:
        for pattern in _PLACES:
            # From the end, so that the earlier offsets stay true.
            for found in reversed(list(pattern.finditer(text))):
                name, (start, end) = found.groupdict().get("name"), found.span("value")
                value = text[start:end]
                inside = text.rfind("${", 0, start) > text.rfind("}", 0, start)
                if inside or "${" in value or value[0] == "$" or value in ("true", "false"):
                    continue
                if name is None or _SECRET_NAME.search(name):
                    usual = "PASSWORD" if pattern is _PLACES[0] else "TOKEN"
                    text = text[:start] + self._keep(name or usual, value) + text[end:]
        return text

    def _keep(self, wanted: str, value: str) -> str:
        name = stem = _variable_name(wanted)
        number = 1
        while name in self._reserved or self.found.setdefault(name, value) != value:
            number += 1
            name = f"{stem}_{number}"
        return f"${{{name}}}"


def _variable_name(wanted: str) -> str:
    name = re.sub(r"[^A-Za-z0-9]+", "_", wanted).strip("_").upper()
    return name if name[:1].isalpha() else f"V_{name}"
