"""The fields of a JSON value in one line, such as `[{id, total: cents, tags[], carrier{name}}]`.

A sketch is told to callers and never enforced, so any text reads as one: what does not fit the
grammar is a note.
"""

import re
from dataclasses import dataclass

MORE = "…"

_TOKEN = re.compile(r"[\[\]{},]|[^\[\]{},]+")
_DEEPEST = 20
_UNITS = {
    "cents": r"\bin cents\b|\b(minor|smallest)( \w+)? units?\b",
    "ms": r"\b(in|of|epoch) milliseconds\b",
    "unix time": r"\b(unix|epoch) (time|epoch|seconds)",
    "seconds": r"\b(in|of) seconds\b",
}


@dataclass(frozen=True, slots=True)
class SketchField:
    """A value. The outermost has no name, and a field named `MORE` stands for those left out.

    note:    A unit, a type or its choices.
    members: The fields of an object, or of each item of a list.
    """

    name: str = ""
    note: str = ""
    is_list: bool = False
    members: tuple["SketchField", ...] = ()

    def __str__(self) -> str:
        inside = ""
        if self.members:
            inside = "{" + ", ".join(map(str, self.members)) + "}"
        if self.is_list:
            inside = f"[{inside}]"
        if self.note:
            return f"{self.name}{inside}: {self.note}"
        return self.name + inside


def parse_sketch(text: str) -> SketchField:
    tokens = [token.strip() for token in _TOKEN.findall(text) if token.strip()]
    if not tokens or tokens[0] not in ("[", "{"):
        return SketchField(text.strip())
    tokens.reverse()
    return _field(tokens, 0)


def _field(tokens: list[str], depth: int) -> SketchField:
    """Takes one field from the end of `tokens`, up to the comma or brace that ends it."""
    words, is_list = "", False
    members: list[SketchField] = []
    while tokens and tokens[-1] not in (",", "}"):
        token = tokens.pop()
        if token == "[":
            is_list = True
        elif token == "{" and depth < _DEEPEST:
            members += _members(tokens, depth + 1)
        elif token not in ("]", "{"):
            words += token
    name, _, note = words.partition(":")
    return SketchField(name.strip(), note.strip(), is_list, tuple(members))


def _members(tokens: list[str], depth: int) -> list[SketchField]:
    members = []
    while tokens:
        member = _field(tokens, depth)
        if member.name:
            members.append(member)
        if tokens and tokens.pop() == "}":
            break
    return members


def unit_of(name: str, description: str) -> str:
    """The unit that a number's description gives it, unless its name does too."""
    for unit, pattern in _UNITS.items():
        if re.search(pattern, description[:300], re.IGNORECASE):
            return "" if unit in name.lower() else unit
    return ""
