"""An order as a team can share it: with paths from the project's top, and no secret.

Where a secret stood, `${NAME}` stands, and each person stores their own value under that name.
"""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from string_runtime.calls.call import Call
from string_runtime.errors import StringError
from string_runtime.packages.git import parse_git
from string_runtime.packages.importers.mcp import command
from string_runtime.packages.importers.mcp.config import Credentials
from string_runtime.packages.location import COMMAND, Location, bundled_address, locate
from string_runtime.packages.project.listing import Order, project_folder
from string_runtime.paths import inside, real_path, without_login

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_URL = re.compile(r"(?i)(?:git\+)?https?://")
# A name with a password, or a token in the place of a name.
_LOGIN = re.compile(r"(?P<start>[^/]*//)(?P<login>[^/]*:[^/]*|[^/]{20,})@")
_SERVER = re.compile(r"[\w+]+://[^/?]*")
_GIT_LOGIN = "GIT_LOGIN"


def locate_entry(call: Call, source: str) -> Location:
    """A path in the list is from the project's top, whichever folder the caller is in."""
    folder = project_folder(call)

    def resolve(typed: str) -> Path:
        return call.path(typed if typed.startswith(("/", "~")) else f"{folder}/{typed}")

    if source.startswith(COMMAND):
        return Location(command.anchored(source, resolve))
    bundled = bundled_address(source)
    return locate(bundled if bundled and not resolve(source).exists() else source, resolve)


def source_of(call: Call, entry: Order) -> str:
    """An entry's source as an installed app records it; empty if that is not there."""
    try:
        return locate_entry(call, entry.source).source
    except StringError:
        return ""


def shared_source(call: Call, location: Location) -> str:
    """How the list spells a location."""
    address = f"{location.address}#{location.part}" if location.part else location.address
    if address.startswith(COMMAND):
        return command.from_project(address, project_folder(call))
    if not os.path.isabs(address):
        return address
    if name := inside(address, project_folder(call)):
        return f"./{name}".removesuffix("/.")
    name = inside(address, real_path(call.path("~")))
    return f"~/{name}" if name else address


def without_secrets(call: Call, order: Order) -> tuple[Order, dict[str, str]]:
    """The order with its secrets taken out, and those by their names."""
    credentials = Credentials()

    def cleaned(text: str) -> str:
        if text.startswith(COMMAND):
            text, taken = command.without_credentials(text)
            credentials.found |= taken
        elif not _URL.match(text):
            return text
        for name, stored in call.services.secrets.masker.find(text.encode(errors="replace")):
            value = _beyond_server(stored, text)
            if value and value in text and credentials.found.setdefault(name, value) == value:
                text = text.replace(value, f"${{{name}}}")
        if text.startswith(COMMAND):
            return text
        if not parse_git(text):
            return credentials.take_from_source(text)
        login = _LOGIN.match(text)
        if not login or variables(login["login"]):
            return text
        credentials.found[_GIT_LOGIN] = login["login"]
        return f"{login['start']}${{{_GIT_LOGIN}}}@{text[login.end() :]}"

    options = {flag: cleaned(value) for flag, value in order.options.items()}
    return replace(order, source=cleaned(order.source), options=options), credentials.found


def _beyond_server(stored: str, url: str) -> str:
    """What a stored value adds to the URL's server, which must stay for a reviewer to see."""
    server = _SERVER.match(url)
    if not server:
        return stored
    if stored in f"{without_login(server[0])}/":
        return ""
    return stored.removeprefix(f"{server[0]}/")


def variables(*texts: str) -> list[str]:
    return list(dict.fromkeys(name for text in texts for name in _VARIABLE.findall(text)))


def filled(order: Order, values: Mapping[str, str]) -> Order:
    """With the values that there are. A git URL that lacks its own signs in as git would."""

    def fill(text: str) -> str:
        return _VARIABLE.sub(lambda found: values.get(found[1], found[0]), text)

    # A server's command is filled in each time that it starts.
    source = order.source if order.source.startswith(COMMAND) else fill(order.source)
    if variables(source) and (git := parse_git(source)):
        source = source.replace(git.url, without_login(git.url))
    options = {flag: fill(value) for flag, value in order.options.items()}
    return replace(order, source=source, options=options)
