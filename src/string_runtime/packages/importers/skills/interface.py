"""A script's command line, as its source declares it."""

import ast
from dataclasses import dataclass, field
from typing import Any, Literal

_TYPES = {"int": "integer", "float": "number", "INT": "integer", "FLOAT": "number"}
_TYPES |= {"IntRange": "integer", "FloatRange": "number", "bool": "boolean", "BOOL": "boolean"}


class UnreadableError(Exception):
    """The script builds its command line in a way that only running it would show."""


@dataclass(frozen=True, slots=True)
class Option:
    """A flag or, when it has no `flags`, a positional.

    takes:    `none` for a switch; `each` repeats the flag for every value, `all` gives it once
              before them; `rest` is a positional that swallows everything after it.
    opposite: The flag that turns a switch off.
    """

    name: str
    flags: tuple[str, ...] = ()
    type: str = "string"
    takes: Literal["none", "one", "each", "all", "rest"] = "one"
    required: bool = False
    help: str = ""
    default: object = None
    choices: tuple[str, ...] = ()
    opposite: str = ""


@dataclass(slots=True, eq=False)
class Parser:
    """The script itself, or one subcommand, which is called by `word`.

    attaches: `--flag=value` is understood, so a value that starts with a dash stays a value.
    """

    word: str = ""
    help: str = ""
    options: list[Option] = field(default_factory=list)
    subcommands: list["Parser"] = field(default_factory=list)
    attaches: bool = True


def constant(node: ast.expr | None, names: dict[str, ast.expr] | None = None) -> Any:
    """The value of a literal, or of a module constant in `names`; else None."""
    if isinstance(node, ast.Name) and names:
        node = names.get(node.id)
    if isinstance(node, ast.JoinedStr):
        return "".join(str(constant(piece) or "…") for piece in node.values)
    try:
        return ast.literal_eval(node) if node else None
    except (ValueError, TypeError, SyntaxError, RecursionError):
        return None


def keywords(call: ast.Call) -> dict[str, ast.expr]:
    if any(keyword.arg is None for keyword in call.keywords):
        raise UnreadableError
    return {keyword.arg or "": keyword.value for keyword in call.keywords}


def last_name(node: ast.expr | None) -> str:
    """`c` of `a.b.c` or `a.b.c(…)`."""
    match node:
        case ast.Call(func=inner):
            return last_name(inner)
        case ast.Attribute(attr=name) | ast.Name(id=name):
            return name
    return ""


def value_type(node: ast.expr | None) -> str:
    return _TYPES.get(last_name(node), "string")


def choices_of(value: object) -> tuple[str, ...]:
    listed = sorted(value, key=str) if isinstance(value, set) else value
    return tuple(map(str, listed)) if isinstance(listed, list | tuple | dict) else ()


def flag_name(flags: tuple[str, ...]) -> str:
    return next((flag for flag in flags if flag.startswith("--")), flags[0]).lstrip("-")
