"""Where JSON values begin and end, found without building them. Only the outline is checked."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_DEEPEST = 1000
_STRING = rb'"(?:[^"\\]++|\\.)*+"'
_TO_BRACKET = re.compile(rb'(?:[^"\[\]{}]++|' + _STRING + rb")*+(?:([\[{])|[\]}])", re.DOTALL)
_SCALAR = re.compile(_STRING + rb'|[^\s,:"\[\]{}]++(?=[\s,\]}])', re.DOTALL)
_SPACE = re.compile(rb"(?:\xef\xbb\xbf|\s++)*+")
_ITEM = re.compile(rb"\s*+,?\s*+(?=[^\]}])")
_MEMBER = re.compile(rb"\s*+,?\s*+(" + _STRING + rb")\s*+:\s*+(?=.)", re.DOTALL)
# Data that stops may do so inside a key.
_CLOSE = re.compile(rb'\s*+(?:[\]}]|,?\s*+(?:"(?:[^"\\]++|\\.?)*+"?\s*+:?\s*+)?\Z)', re.DOTALL)


class JsonSpan(NamedTuple):
    """`key` is JSON text, empty in an array. `end` is None when the data stops first."""

    key: bytes
    start: int
    end: int | None


def skip_space(data: bytes, position: int = 0) -> int:
    space = _SPACE.match(data, position)
    return space.end() if space else position


def value_end(data: bytes, start: int) -> int | None:
    if data[start] not in b"[{":
        scalar = _SCALAR.match(data, start)
        return scalar.end() if scalar else None
    depth, position = 0, start
    while bracket := _TO_BRACKET.match(data, position):
        position = bracket.end()
        depth += 1 if bracket.lastindex else -1
        if not depth:
            return position
        if depth > _DEEPEST:
            raise ValueError("nested too deeply")
    return None


def children(data: bytes, start: int) -> Iterator[JsonSpan]:
    """The items or members of the array or object that opens at `start`."""
    keyed = data[start] == ord("{")
    lead_in = _MEMBER if keyed else _ITEM
    position: int | None = start + 1
    while position is not None and (lead := lead_in.match(data, position)):
        position = value_end(data, lead.end())
        yield JsonSpan(lead[1] if keyed else b"", lead.end(), position)
    if position is not None and not _CLOSE.match(data, position):
        raise ValueError("neither another part nor the end")


def documents(data: bytes) -> Iterator[JsonSpan]:
    """Values that follow one another, as in JSON Lines."""
    position: int | None = 0
    while position is not None and (start := skip_space(data, position)) < len(data):
        position = value_end(data, start)
        yield JsonSpan(b"", start, position)
