"""The one grammar of addresses: a name, and perhaps a part of what it names.

    NAME   a path, an http(s) URL, `app:APP[:CONFIG][/PAGE]`, `@out[-N]` or `@shortcut`; or
           nothing, for the open document
    PART   `#block`, `#Class.method`, `#L10-L40` or `#B2048-B3072`. After a path, lines may also be
           written `:L10-L40`, `:10-40` or ` L10-L40`

A file whose own name looks like any of this is that file.
"""

import re
from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

from string_runtime.calls.verb import never
from string_runtime.store.shortcuts import HELD

WEB = ("http://", "https://")
APP = re.compile(r"(?:app|tool):([\w-]+)((?::[\w-]+)*)(?:/(.+))?")

_URL = re.compile(r"[A-Za-z]+://")
_SHORTCUT = re.compile(r"@[\w.-]+")
# The second `#` of `a.js#Queue.#items` belongs to the name of a private member.
_PRIVATE_MARK = re.compile(r"(#(?:[\w$.,]{1,500}[.,])?)#")
_LINES_AFTER_PATH = re.compile(
    r"(?P<name>.{0,4096}?)(?::| (?:--lines )?)L?(?P<lines>\d{1,12}(?:-(?:L?\d{1,12})?)?)"
)


class Scheme(StrEnum):
    CURRENT = "current"
    HELD = "held"
    SHORTCUT = "shortcut"
    APP = "app"
    URL = "url"
    PATH = "path"


class Address(NamedTuple):
    """`part` is without its `#`, and lines in it always begin with `L`."""

    scheme: Scheme
    name: str
    part: str = ""


def parse_address(text: str, exists: Callable[[str], bool]) -> Address:
    """`exists` says whether there is a file of a given name."""
    name, part = text, ""
    lines = _LINES_AFTER_PATH.fullmatch(text)
    if lines and "#" in lines["name"] and not exists(lines["name"]):
        lines = None  # The number ends the name of a part, as in `book.xlsx#Orders 2024`.
    if lines and not text.startswith((*WEB, "app:", "tool:")):
        name, part = lines["name"], f"L{lines['lines']}"
    elif "#" in text:
        name, _, part = _PRIVATE_MARK.sub(r"\1", text).rpartition("#")
    if name != text and not _URL.match(text) and exists(text):
        return Address(Scheme.PATH, text)
    name = name.strip()
    return Address(_scheme(name, exists), name, part)


def stands_alone(typed: str) -> bool:
    """Whether an address means the same whatever the topic did last."""
    scheme = parse_address(typed, never).scheme
    return scheme in (Scheme.APP, Scheme.URL, Scheme.PATH)


def _scheme(name: str, exists: Callable[[str], bool]) -> Scheme:
    if not name:
        return Scheme.CURRENT
    if _SHORTCUT.fullmatch(name) and not exists(name):
        return Scheme.HELD if HELD.fullmatch(name[1:]) else Scheme.SHORTCUT
    if APP.fullmatch(name):
        return Scheme.APP
    return Scheme.URL if _URL.match(name) else Scheme.PATH
