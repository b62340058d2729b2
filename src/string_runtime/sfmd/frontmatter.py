"""The YAML block at the top of a document. Every scalar is text, so `1.10` stays `1.10`."""

import re
from collections.abc import Mapping, Sized
from dataclasses import dataclass, field
from typing import Any

from string_runtime.sfmd.problem import Problem

BOM = b"\xef\xbb\xbf"
STARTED_BY_USER = "disable-model-invocation"
_LIMIT = 64 * 1024
_MOST_COLLECTIONS = 2000

# A rule, a line of prose and another rule are CommonMark, so the first entry must be a key.
_OPENING = re.compile(
    rb"(?:\xef\xbb\xbf)?(?:[ \t]*\r?\n)*+---[ \t]*\r?\n"
    rb"(?=(?:[ \t]*(?:#.*)?\r?\n)*+[ \t]*[\"']?[\w.-]+[\"']?[ \t]*:(?!//))"
)
_CLOSING = re.compile(rb"^(?:---+|\.\.\.)[ \t]*\r?(?:\n|\Z)", re.MULTILINE)
_ENTRY = re.compile(r"^([\w.-]+)[ \t\xa0]*:[ \t\xa0]*(\S.*)", re.MULTILINE)
_STRUCTURED = re.compile(r"""[|>][+-]?\d?|\[.*\]|\{.*\}|\[|\{|"[^"]*"|'[^']*'|#.*""")
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_APP_NAME = re.compile(r"[\w-]+")
_TEXT_KEYS = ("name", "namespace", "type", "title", "description", "default", "version", "cwd")


@dataclass(frozen=True, slots=True)
class Frontmatter:
    """`requires` and `env` name stored variables; `env` omits those that declare a default.

    `uses` names the other apps that its Python actions call.
    """

    name: str = ""
    namespace: str = ""
    type: str = ""
    title: str = ""
    description: str = ""
    default: str = ""
    version: str = ""
    cwd: str = ""
    requires: tuple[str, ...] = ()
    env: tuple[str, ...] = ()
    uses: tuple[str, ...] = ()
    fields: Mapping[str, Any] = field(default_factory=dict)


def read_frontmatter(source: bytes) -> tuple[Frontmatter, int, list[Problem]]:
    """The frontmatter, the offset at which the body starts, and what is wrong with it."""
    start = len(BOM) if source.startswith(BOM) else 0
    if not (opening := _OPENING.match(source)):
        return Frontmatter(), start, []
    line = source.count(b"\n", 0, opening.end())
    if not (closing := _CLOSING.search(source, opening.end(), opening.end() + _LIMIT)):
        cause = "The frontmatter is not closed within 64 KiB."
        return Frontmatter(), start, [Problem(line, cause, "End it with a line of ---.")]
    text = source[opening.end() : closing.start()].decode(errors="replace").replace("\r\n", "\n")
    fields = _load(text, line)
    if isinstance(fields, Problem):
        return Frontmatter(), start, [fields]
    texts = {key: _text(fields.get(key)) for key in _TEXT_KEYS}
    texts["type"], texts["cwd"] = texts["type"].lower(), texts["cwd"].lower()
    requires, env = _names(fields.get("requires")), _names(fields.get("env"))
    uses = _names(fields.get("uses"), _APP_NAME)
    frontmatter = Frontmatter(**texts, requires=requires, env=env, uses=uses, fields=fields)
    return frontmatter, closing.end(), []


def is_started_by_user(frontmatter: Frontmatter) -> bool:
    """Whether it is a skill that a model is not to pick by itself."""
    return _text(frontmatter.fields.get(STARTED_BY_USER)).lower() in ("true", "yes", "on", "1")


def _load(text: str, line: int) -> dict[str, Any] | Problem:
    import yaml

    # The C loader recurses without a limit.
    if sum(map(text.count, ("[", "{", "- ", "? "))) > _MOST_COLLECTIONS:
        return Problem(line, f"The frontmatter has over {_MOST_COLLECTIONS} lists and maps.")
    faults = []
    # Apps and skills write `description: Clean tables: trim`, which strict YAML refuses.
    for attempt in (text, _ENTRY.sub(_as_block_scalar, text)):
        try:
            loaded = yaml.load(attempt, Loader=yaml.CBaseLoader)
        except yaml.YAMLError as error:
            faults.append(error)
            continue
        if "*" in text and _is_endless(loaded):
            return Problem(line, "The frontmatter's aliases repeat too much.", "Write them out.")
        if isinstance(loaded, dict):
            return {str(key).lower(): value for key, value in loaded.items()}
    reason, place = "not a map", line + 1
    if faults:
        reason = getattr(faults[0], "problem", "unreadable")
        if mark := getattr(faults[0], "problem_mark", None):
            place += mark.line
    cause = f"The frontmatter is not YAML: {reason}."
    return Problem(place, cause, "Write one `key: value` a line.")


def _is_endless(value: object) -> bool:
    """An alias can stand for a list of aliases, or for the list that holds it."""
    pending, room = [value], 16 * _LIMIT
    while pending and room > 0:
        if isinstance(part := pending.pop(), list | dict):
            pending += [*part, *part.values()] if isinstance(part, dict) else part
        room -= 8 + (len(part) if isinstance(part, Sized) else 0)
    return room <= 0


def _as_block_scalar(entry: re.Match[str]) -> str:
    key, value = entry[1], entry[2].rstrip()
    if _STRUCTURED.fullmatch(value) and (value in ("[", "{") or _is_yaml(value)):
        return f"{key}: {value}"
    return f"{key}: >-\n  {value}"


def _is_yaml(value: str) -> bool:
    """`[a] [b]` only looks like a list."""
    import yaml

    try:
        yaml.load(f"key: {value}", Loader=yaml.CBaseLoader)
    except yaml.YAMLError:
        return False
    return True


def _text(value: object) -> str:
    return value.strip() if isinstance(value, str) else ""


def _names(value: object, form: re.Pattern[str] = _NAME) -> tuple[str, ...]:
    """Names from `A, B`, `[A, B]`, `- A: description` or `- name: A`."""
    if isinstance(value, str):
        value = value.split(",")
    if not isinstance(value, list | dict):
        return ()
    names = []
    for item in value:
        if isinstance(item, dict):
            item = None if "default" in item else item.get("name", next(iter(item), None))
        if isinstance(item, str) and form.fullmatch(name := item.strip().removeprefix("$")):
            names.append(name)
    return tuple(names)
