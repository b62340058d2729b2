"""A server that is named by its command line or its URL, as `/install --mcp` takes it.

The app's source is `mcp:` and that line, with `${NAME}` wherever a credential was typed.
"""

import os
import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from string_runtime.effects.mcp.server import Server
from string_runtime.errors import InvalidPayload
from string_runtime.packages.importers.importer import Draft
from string_runtime.packages.importers.mcp.app import ServerDraft, bare_app
from string_runtime.packages.importers.mcp.config import Credentials, from_url
from string_runtime.packages.importers.mcp.dialects import split_line
from string_runtime.packages.location import COMMAND

_URL = re.compile(r"(?i)https?://\S+")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_BARE_VARIABLE = re.compile(r"(^|=)\$([A-Za-z_]\w*)$")
_OPERATORS = {"&&", "||", "|", ";", "<", ">"}
_LAUNCHERS = re.compile(r"npx|bunx?|uvx?|pipx|pnpm|node|deno|python[\d.]*|docker|podman|run|dlx")
_NOT_A_NAME = {"mcp", "server", "modelcontextprotocol", "index", "main", "dist", "build", "src"}


def from_command(address: str, env: Mapping[str, str]) -> Draft:
    """A variable that the line names comes from `env`, or is left for the user to set."""
    if _URL.fullmatch(line := address.removeprefix(COMMAND)):
        return from_url(line)
    credentials = Credentials()
    server = credentials.take_from(_server(address))
    for name in server.variables:
        if name in env and name not in credentials.found:
            server = _with_value(server, name, env[name], credentials.found)
    return bare_app(ServerDraft(_name(server), {}, credentials.found, server=server))


def without_credentials(address: str) -> tuple[str, dict[str, str]]:
    """The address as it may be stored and shared, and what was taken out of it."""
    credentials = Credentials()
    server = credentials.take_from(_server(address))
    return _address(server), credentials.found


def anchored(address: str, resolve: Callable[[str], Path]) -> str:
    """With each file that it names by its full path, so that it means the same anywhere."""

    def anchor(word: str) -> str:
        is_path = word.partition("/")[0] == "~" or (
            "\0" not in word and os.path.isfile(resolve(word))
        )
        return str(resolve(word)) if is_path else word

    server = _server(address)
    command = anchor(server.command) if "/" in server.command else server.command
    return _address(replace(server, command=command, args=tuple(map(anchor, server.args))))


def from_project(address: str, project: Path) -> str:
    """With the project's own files by their paths from its top."""
    server, top = _server(address), f"{project}/"
    return _address(server.rewritten(lambda word: re.sub(f"^{re.escape(top)}", "./", word)))


def _server(address: str) -> Server:
    line = address.removeprefix(COMMAND).strip()
    if _URL.fullmatch(line):
        return Server(url=line)
    words = [_BARE_VARIABLE.sub(r"\1${\2}", word) for word in split_line(line)]
    assignments = list(takewhile(_ASSIGNMENT.match, words))
    if len(assignments) == len(words):
        raise InvalidPayload('--mcp takes a command or a URL: --mcp "npx -y some-server".')
    if _OPERATORS.intersection(words):
        raise InvalidPayload("No shell runs an MCP server's command. For one, begin with sh -c.")
    command, *args = words[len(assignments) :]
    env = dict(word.split("=", 1) for word in assignments)
    return Server.read({"command": command, "args": args, "env": env})


def _address(server: Server) -> str:
    if server.url:
        return COMMAND + server.url
    words = [
        *(f"{name}={value}" for name, value in server.env.items()),
        server.command,
        *server.args,
    ]
    # A variable needs no quotes, since no shell reads this.
    plain = (
        word if re.fullmatch(r"[\w@%+=:,./${}-]+", word) else shlex.quote(word) for word in words
    )
    return COMMAND + " ".join(plain)


def _with_value(server: Server, name: str, value: str, secrets: dict[str, str]) -> Server:
    """A setting is written into the server, and a credential joins `secrets`."""
    if Credentials().value(name, value) != value:
        secrets[name] = value
        return server
    return server.rewritten(lambda text: text.replace(f"${{{name}}}", value))


def _name(server: Server) -> str:
    """`playwright` for `npx -y @playwright/mcp@latest`."""
    for word in (os.path.basename(server.command), *server.args):
        if word.startswith("-") or word.isupper() or "=" in word or _LAUNCHERS.fullmatch(word):
            continue
        for step in reversed(re.sub(r"(?<=.)[@:][\w.^~-]*$|\.\w{2,3}$", "", word).split("/")):
            kept = [
                each for each in re.findall("[a-z0-9]+", step.lower()) if each not in _NOT_A_NAME
            ]
            if kept:
                return "-".join(kept)
    return "mcp"
