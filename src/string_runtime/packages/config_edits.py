"""Changing a few keys of a JSON or TOML config file, and leaving every other byte as it is."""

import json
import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any, NamedTuple

from string_runtime.body import Body
from string_runtime.documents.files import refuse_utf16
from string_runtime.errors import FormatError
from string_runtime.packages.importers.hosts import read_config

# A path of keys and its new value; None deletes it.
Changes = Mapping[tuple[str, ...], Any]

_STRING = r'"(?:[^"\\]++|\\.)*+"'
_COMMENT = re.compile(rf"({_STRING})|//[^\r\n]*|/\*.*?\*/", re.DOTALL)
_LAST_COMMA = re.compile(rf"({_STRING})|,(?=\s*[}}\]])")
_GAP = re.compile(r"[\s,:]*")
_BOM = "\ufeff"


def changed(data: bytes, name: str, changes: Changes) -> bytes:
    """The result is read back, and refused unless it differs by exactly `changes`."""
    refuse_utf16(Path(name), Body.of(data))
    expected = read_config(data, name)
    whole = data.decode(errors="surrogateescape")
    bom = _BOM if whole.startswith(_BOM) else ""
    text = whole.removeprefix(bom)
    edit = _edit_toml if name.endswith(".toml") else _edit_json
    try:
        for keys, value in changes.items():
            if _apply(expected, keys, value):
                text = edit(text, keys, value)
        result = (bom + text).encode(errors="surrogateescape")
        if _pruned(read_config(result, name)) == _pruned(expected):
            return result
    except (ValueError, TypeError, AttributeError, FormatError):
        pass
    raise FormatError(f"{name} is laid out in a way that cannot be changed safely.")


def _apply(table: Any, keys: tuple[str, ...], value: Any) -> bool:
    for key in keys[:-1]:
        table = table.setdefault(key, {})
    if table.get(keys[-1]) == value:
        return False
    if value is None:
        del table[keys[-1]]
    else:
        table[keys[-1]] = value
    return True


def _pruned(value: Any) -> Any:
    """In TOML, a table goes with its last entry."""
    if not isinstance(value, dict):
        return value
    return {key: kept for key, each in value.items() if (kept := _pruned(each)) != {}}


def _with_line_ends(new: str, text: str) -> str:
    return new.replace("\n", "\r\n") if "\r\n" in text else new


def appended(text: str, lines: str) -> str:
    if text and not text.endswith("\n"):
        lines = "\n" + lines
    return text + _with_line_ends(lines, text)


def _edit_toml(text: str, keys: tuple[str, ...], value: Any) -> str:
    import tomlkit

    if value is None:
        text = _without_tables(text, keys)
    document = tomlkit.parse(text)
    table: Any = document
    if value is None:
        with suppress(KeyError):  # unless it was written inline, it has gone already
            del reduce(getitem, keys[:-1], table)[keys[-1]]
    elif len(keys) <= 2 and not isinstance(table.get(keys[0]), tomlkit.items.InlineTable):
        blank_line = "\n" if text else ""
        return appended(text, blank_line + tomlkit.dumps(_nested(keys, value)))
    else:
        for key in keys[:-1]:
            table = table.setdefault(key, tomlkit.inline_table())
        table[keys[-1]] = value
    result = tomlkit.dumps(document)
    if text.count("\r\n") == text.count("\n") > 0:
        return re.sub(r"(?<!\r)\n", "\r\n", result)
    return result


def _without_tables(text: str, keys: tuple[str, ...]) -> str:
    """Comment lines stay: tomlkit would take those above the next table along with this one."""
    kept, inside = [], False
    for line in re.findall(r".*\n?", text):
        if line.lstrip().startswith("["):
            with suppress(tomllib.TOMLDecodeError):
                inside = _header_keys(tomllib.loads(line))[: len(keys)] == keys
        if not inside or line.lstrip().startswith("#"):
            kept.append(line)
    return "".join(kept)


def _header_keys(table: Any) -> tuple[str, ...]:
    if not (isinstance(table, dict) and table):
        return ()
    ((key, inner),) = table.items()
    return (key, *_header_keys(inner))


def _nested(keys: tuple[str, ...], value: Any) -> Any:
    return {keys[0]: _nested(keys[1:], value)} if keys else value


class _Member(NamedTuple):
    start: int
    value: int
    end: int


def _edit_json(text: str, keys: tuple[str, ...], value: Any) -> str:
    bare = _blank(_COMMENT, text)
    if not bare.strip():
        return appended(text, json.dumps(_nested(keys, value), indent=2) + "\n")
    plain = _blank(_LAST_COMMA, bare)
    opening = plain.index("{")
    members, closing = _members(plain, opening)
    while len(keys) > 1 and keys[0] in members:
        opening, keys = members[keys[0]].value, keys[1:]
        members, closing = _members(plain, opening)
    indented = re.search(r'\n([ \t]+)"', plain)
    step = indented[1] if indented else "  "

    def spelled(new: Any, indent: str) -> str:
        lines = json.dumps(new, indent=step, ensure_ascii=False).replace("\n", f"\n{indent}")
        return _with_line_ends(lines, text)

    if member := members.get(keys[0]):
        if value is None:
            return _without(text, bare, member)
        written = spelled(value, _indent(text, member.start))
        return text[: member.value] + written + text[member.end :]

    outer, newline = _indent(text, opening), _with_line_ends("\n", text)
    last = max(members.values(), default=None)
    indent = outer + step
    if last and "\n" in text[opening : last.start]:
        indent = _indent(text, last.start)
    entry = f"{newline}{indent}{json.dumps(keys[0])}: {spelled(_nested(keys[1:], value), indent)}"
    place = len(text[:closing].rstrip())  # after any comment that ends the last line
    tail = text[place:] if "\n" in text[place:closing] else newline + outer + text[closing:]
    if last and "," not in bare[last.end : closing]:
        return f"{text[: last.end]},{text[last.end : place]}{entry}{tail}"
    return text[:place] + entry + tail


def _without(text: str, bare: str, member: _Member) -> str:
    """One comma goes with the member, and so does its line, unless a comment shares it."""
    head, tail = text[: member.start], text[member.end :]
    after = len(bare) - len(bare[member.end :].lstrip())
    before = len(bare[: member.start].rstrip()) - 1
    if bare[after] == ",":
        tail = text[member.end : after] + text[after + 1 :]
    elif bare[before] == ",":
        head = text[:before] + text[before + 1 : member.start]
    if (rest := re.match(r"[ \t]*\r?\n", tail)) and head.rstrip(" \t").endswith("\n"):
        return head.rstrip(" \t") + tail[rest.end() :]
    return head + tail


def _blank(pattern: re.Pattern[str], text: str) -> str:
    """With spaces for what the pattern finds outside strings, so that offsets stay."""
    return pattern.sub(lambda found: found[1] or " " * len(found[0]), text)


def _members(plain: str, opening: int) -> tuple[dict[str, _Member], int]:
    """Those of the object that opens at an offset, and where it closes."""

    def skip(position: int) -> int:
        return gap.end() if (gap := _GAP.match(plain, position)) else position

    decode, members = json.JSONDecoder().raw_decode, {}
    position = skip(opening + 1)
    while plain[position] != "}":
        key, after = decode(plain, position)
        value = skip(after)
        _, end = decode(plain, value)
        members[key] = _Member(position, value, end)
        position = skip(end)
    return members, position


def _indent(text: str, position: int) -> str:
    line = text[text.rfind("\n", 0, position) + 1 : position]
    return line[: len(line) - len(line.lstrip())]
