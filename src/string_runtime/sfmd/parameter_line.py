"""One parameter of an action: `name, -x: type (traits) "description" = default`."""

import re
from decimal import Decimal
from typing import Any

from string_runtime.sfmd.action import PLACES, STYLES, TEMPLATE_PART, TYPES, Parameter
from string_runtime.sfmd.conversion import NUMBER
from string_runtime.sfmd.graphql import declared_variables
from string_runtime.sfmd.quoting import BARE, QUOTED, unquote
from string_runtime.sfmd.words import did_you_mean

NAME = r"[A-Za-z0-9_][A-Za-z0-9_-]*+"
HEAD = re.compile(rf"\s*+(?P<name>{NAME})(?:\s*+,\s*+-(?P<alias>[A-Za-z]))?\s*+:\s*+")
FORM = 'Write `  name: type (required) "description" = default`.'

# The spelling of each trait, and the field that it sets.
VALUED_TRAITS = {
    "min": "minimum",
    "max": "maximum",
    "in": "place",
    "as": "wire_name",
    "style": "style",
    "media": "media",
    "shape": "shape",
    "see": "see",
}
SWITCH_TRAITS = ("required", "nullable", "explode", "reserved")

_REST = re.compile(
    rf"""(?P<type>\w++)(?P<list>\[\])?\s*+(?:\((?P<traits>(?:[^"'()]++|(?>{QUOTED}))*+)\)\s*+)?"""
    rf"""(?:(?P<description>{QUOTED})\s*+)?(?:=\s*+(?P<default>{QUOTED}|[^\s"'].*+))?"""
)
_WORD = re.compile(f"{QUOTED}|{BARE}")
_TRAIT = re.compile(
    rf"\s*+(?:(?P<key>{'|'.join(VALUED_TRAITS)}|choices)\s*+:\s*+)?"
    rf"(?P<words>(?>{_WORD.pattern})(?:\s*+\|\s*+(?>{_WORD.pattern}))*+)\s*+(?:,|\Z)"
)
_OTHER_SPELLINGS = {
    "int": "integer",
    "float": "number",
    "bool": "boolean",
    "str": "string",
    "text": "string",
    "url": "string",
    "list": "string[]",
    "array": "string[]",
}


class Malformed(ValueError):
    """A line of an action fence that cannot be understood."""

    def __init__(self, cause: str, fix: str = "") -> None:
        super().__init__(cause)
        self.cause = cause
        self.fix = fix.strip()


def begins_with_type(text: str) -> bool:
    word = re.match(r"\w*", text)
    return word is not None and word[0].lower() in (*TYPES, *_OTHER_SPELLINGS)


def parse_parameter(line: str) -> Parameter:
    head = HEAD.match(line)
    rest = head and _REST.fullmatch(line.rstrip(), head.end())
    if not head or not rest:
        raise Malformed(f"Cannot understand `{line.strip()[:60]}`.", FORM)
    kind = rest["type"].lower()
    kind = _OTHER_SPELLINGS.get(kind, kind)
    if kind.removesuffix("[]") not in TYPES:
        fix = did_you_mean(kind, list(TYPES)) or f"The types are {', '.join(TYPES)}."
        raise Malformed(f"Unknown type `{rest['type'][:40]}`.", fix)
    default = rest["default"]
    # A default that is a GraphQL query has variables of its own.
    may_expand = default and default[0] != "'" and not declared_variables(default)
    return Parameter(
        name=head["name"],
        alias=head["alias"],
        type=kind.removesuffix("[]") + "[]" if rest["list"] else kind,
        description=unquote(rest["description"] or ""),
        default=None if default is None else unquote(default),
        expands=bool(may_expand and would_expand(default)),
        **_traits((rest["traits"] or "").strip()),
    )


def would_expand(text: str) -> bool:
    parts = TEMPLATE_PART.finditer(text)
    return any(part["dollar"] or part["name"] or part["escaped"] for part in parts)


def _traits(text: str) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    position = 0
    while position < len(text):
        if not (trait := _TRAIT.match(text, position)):
            fix = "Separate traits with commas, and quote a value that holds a space."
            raise Malformed(f"Cannot understand `{text[position:].strip()[:40]}`.", fix)
        position = trait.end()
        field, value = _trait(trait["key"], [*map(unquote, _WORD.findall(trait["words"]))])
        if fields.setdefault(field, value) != value:
            raise Malformed(f"`{trait[0].strip(' ,')[:40]}` contradicts an earlier trait.")
    has_range = "minimum" in fields and "maximum" in fields
    if has_range and Decimal(fields["minimum"]) > Decimal(fields["maximum"]):
        raise Malformed("`min:` is greater than `max:`.")
    return fields


def _trait(key: str | None, words: list[str]) -> tuple[str, object]:
    if key == "choices" or (key is None and len(words) > 1):
        return "choices", tuple(words)
    word = "|".join(words)
    if key is None:
        if word.lower() == "optional":
            return "required", False
        if word.lower() in SWITCH_TRAITS:
            return word.lower(), True
        known = ["optional", *SWITCH_TRAITS, *(f"{each}:" for each in VALUED_TRAITS)]
        fix = did_you_mean(word.partition(":")[0], known)
        fix = fix or f"The traits are {', '.join(known)} and a|b."
        raise Malformed(f"Unknown trait `{word[:40]}`.", fix)
    if key in ("min", "max") and not NUMBER.fullmatch(word):
        raise Malformed(f"`{key}:` takes a number, not `{word[:40]}`.")
    allowed = {"in": PLACES, "style": STYLES}.get(key)
    if allowed and word not in allowed:
        raise Malformed(f"Unknown `{key}:{word[:40]}`.", f"Use {', '.join(allowed)}.")
    return VALUED_TRAITS[key], word
