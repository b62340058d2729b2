"""The placeholders of a command, swapped for plain words so that bash's grammar can read it."""

import re
import secrets
from dataclasses import dataclass
from enum import Enum, auto

# Random, so that no command holds it.
PREFIX = b"z" + secrets.token_hex(4).encode()
MARK = re.compile(PREFIX + rb"v(\d+)z")

_TOKEN = re.compile(
    r"\\[\\$]|\$\$|\$(?P<dollar>[A-Za-z_]\w*)|\$\{(?P<braced>[A-Z_]\w*)\}"
    r"|(?P<flags>\{\.\.\.args\})|\{(?P<name>\w[\w-]*)(?:\[(?P<index>\d{1,9})\])?\}",
    re.ASCII,
)


class PlaceholderKind(Enum):
    PARAMETER = auto()
    WORDS = auto()  # `$ARGS`
    FLAGS = auto()  # `{...args}`
    VARIABLE = auto()  # a topic's `{name}`
    DOLLAR = auto()  # a stored or context `$NAME`


@dataclass(frozen=True, slots=True)
class KnownNames:
    """What may be substituted. Any other brace or dollar is the shell's."""

    parameters: frozenset[str] = frozenset()
    variables: frozenset[str] = frozenset()
    dollars: frozenset[str] = frozenset()


@dataclass(frozen=True, slots=True)
class Placeholder:
    text: str
    kind: PlaceholderKind
    name: str = ""
    index: int | None = None
    line: int = 0

    @property
    def from_caller(self) -> bool:
        return self.kind in (
            PlaceholderKind.PARAMETER,
            PlaceholderKind.WORDS,
            PlaceholderKind.FLAGS,
        )


def mark(text: str, names: KnownNames) -> tuple[bytes, list[Placeholder]]:
    """The command with a `MARK` for each placeholder, whose number indexes the list."""
    found: list[Placeholder] = []
    line = position = 0

    def swap(token: re.Match[str]) -> str:
        nonlocal line, position
        name = token["name"] or token["dollar"] or token["braced"] or ""
        if (kind := _kind(token, name, names)) is None:
            return token[0]
        line, position = line + text.count("\n", position, token.start()), token.start()
        index = int(token["index"]) if token["index"] else None
        found.append(Placeholder(token[0], kind, name, index, line))
        return f"{PREFIX.decode()}v{len(found) - 1}z"

    return _TOKEN.sub(swap, text).encode(errors="replace"), found


def _kind(token: re.Match[str], name: str, names: KnownNames) -> PlaceholderKind | None:
    if token["flags"]:
        return PlaceholderKind.FLAGS
    if not token["name"]:
        if name == "ARGS":
            return PlaceholderKind.WORDS
        return PlaceholderKind.DOLLAR if name in names.dollars else None
    if name in names.parameters:
        return PlaceholderKind.PARAMETER
    # `{{end}}`, `%{http_code}`, `@{u}` and `${name}` belong to other languages.
    foreign = token.string.endswith(("{", "%", "@", "^", "$"), 0, token.start())
    return PlaceholderKind.VARIABLE if name in names.variables and not foreign else None
