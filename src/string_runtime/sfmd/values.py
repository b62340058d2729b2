"""The values that actions take and return: JSON with exact numbers, and tuples."""

import json
import re
import unicodedata
from typing import Any, TypeAlias

_DEEP_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){100}""")


class Number(str):
    """A JSON number, kept as its digits so that none is ever lost."""

    __slots__ = ()


Value: TypeAlias = "str | Number | bool | tuple[str, ...] | list[Value] | dict[str, Value] | None"


def _not_json(constant: str) -> Value:
    raise ValueError(f"{constant} is not JSON")


_DECODER = json.JSONDecoder(
    parse_int=Number, parse_float=Number, parse_constant=_not_json, strict=False
)
# The decoder is C, and stops every other thread unless it calls Python now and then.
_YIELDING_DECODER = json.JSONDecoder(
    object_hook=lambda members: members,
    parse_int=Number,
    parse_float=Number,
    parse_constant=_not_json,
    strict=False,
)
_LONG_TEXT = 500_000
_ENCODER = json.JSONEncoder(ensure_ascii=False)


def parse_json(text: str) -> Value:
    """Raises ValueError for anything that is not JSON."""
    decoder = _YIELDING_DECODER if len(text) > _LONG_TEXT else _DECODER
    try:
        value: Value = decoder.decode(text)
    except RecursionError as error:
        raise ValueError("nested too deeply") from error
    return value


def parse_toml(text: str) -> dict[str, Any]:
    """Raises ValueError or RecursionError. A key costs `tomllib` the square of its parts."""
    import tomllib

    if _DEEP_KEY.search(text):
        raise ValueError("a key has over 100 parts")
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"{error}{_pasted_character(text, str(error))}") from None


def _pasted_character(text: str, error: str) -> str:
    """Names the character at the error's place, if it is of a kind that comes with pasting."""
    place = re.search(r"line (\d+), column (\d+)", error)
    if not place:
        return ""
    character = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1]
    if character.isascii() and character != "`":
        return ""
    return f", which is {character!r} ({unicodedata.name(character, 'unnamed').lower()})"


def compact_json(data: object) -> str:
    """For values as the `json` module has them."""
    return json.dumps(data, ensure_ascii=False, separators=(",", ":"))


def as_json(value: Value) -> str:
    match value:
        case Number():
            return value
        case bool():
            return "true" if value else "false"
        case dict():
            members = (f"{as_json(key)}:{as_json(item)}" for key, item in value.items())
            return "{" + ",".join(members) + "}"
        case list() | tuple():
            return "[" + ",".join(map(as_json, value)) + "]"
        case _:
            return _ENCODER.encode(value)


def as_text(value: Value) -> str:
    match value:
        case None:
            return ""
        case str():
            return str(value)
        case tuple():
            return ",".join(value)
        case _:
            return as_json(value)
