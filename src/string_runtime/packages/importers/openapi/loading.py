"""The bytes of a description, JSON or YAML, as JSON's values.

OpenAPI asks for YAML 1.2, where `no`, `on` and `2020-01-01` are text and every key is text.
PyYAML's constructor follows 1.1 and recurses without a limit, so only its parser is used.
"""

import json
import re
from typing import Any

import yaml

from string_runtime.errors import FormatError

_DEPTH = 500
_MOST_MERGED = 2_000_000
_NULL_OR_TRUTH = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile(r"-?(?:0|[1-9][0-9]{0,99})")
_FRACTION = re.compile(r"[-+]?(?:[0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))(?:[eE][-+]?[0-9]+)?")
_NO_KEY = object()


class Fraction(float):
    """Remembers its spelling, since `version: 1.10` is not `1.1`."""

    spelling = ""

    def __str__(self) -> str:
        return self.spelling


def load(data: bytes, label: str) -> Any:
    text = data.decode("utf-8-sig", errors="replace")
    fault: Exception | None = None
    if text.lstrip().startswith("{"):
        try:
            return json.loads(text, strict=False)
        except (ValueError, RecursionError) as error:
            fault = error
    try:
        return _from_yaml(text)
    except (yaml.YAMLError, ValueError) as error:
        if fault:
            raise FormatError(f"{label} is not valid JSON: {fault}.") from fault
        mark = getattr(error, "problem_mark", None)
        place = f"{label}:{mark.line + 1}" if mark else label
        reason = getattr(error, "problem", None) or str(error).partition("\n")[0]
        raise FormatError(f"{place}: not valid YAML: {reason}.") from error


def _from_yaml(text: str) -> Any:
    documents: list[Any] = []
    anchors: dict[str, Any] = {}
    merged = 0
    # Each open collection, with the key that awaits its value.
    stack: list[list[Any]] = [[documents, _NO_KEY]]
    for event in yaml.parse(text, yaml.CBaseLoader):
        if isinstance(event, yaml.CollectionEndEvent):
            merged += _merge_keys(stack.pop()[0], _MOST_MERGED - merged)
        if not isinstance(event, yaml.NodeEvent):
            continue
        parent, key = stack[-1]
        is_key = isinstance(parent, dict) and key is _NO_KEY
        value: Any
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise ValueError(f"*{event.anchor} has no anchor")
            value = anchors[event.anchor]
        elif isinstance(event, yaml.ScalarEvent):
            value = event.value if is_key or not event.implicit[0] else _plain(event.value)
        else:
            value = {} if isinstance(event, yaml.MappingStartEvent) else []
        if event.anchor:
            anchors[event.anchor] = value
        if is_key:
            stack[-1][1] = "" if isinstance(value, dict | list) else str(value)
        elif isinstance(parent, dict):
            parent[key], stack[-1][1] = value, _NO_KEY
        else:
            parent.append(value)
        if isinstance(event, yaml.CollectionStartEvent):
            stack.append([value, _NO_KEY])
        if len(stack) > _DEPTH:
            raise ValueError(f"nested over {_DEPTH} deep")
    return documents[0] if documents else None


def _plain(text: str) -> Any:
    if len(text) <= 5 and text.lower() in _NULL_OR_TRUTH:
        return _NULL_OR_TRUTH[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text)
    if _FRACTION.fullmatch(text):
        number = Fraction(text)
        number.spelling = text
        return number
    return text


def _merge_keys(collection: Any, room: int) -> int:
    """How many keys `<<` brought in."""
    count = 0
    if isinstance(collection, dict) and "<<" in collection:
        merged = collection.pop("<<")
        for source in merged if isinstance(merged, list) else [merged]:
            for key, value in list(source.items()) if isinstance(source, dict) else ():
                collection.setdefault(key, value)
                if (count := count + 1) > room:
                    raise ValueError(f"`<<` copies over {_MOST_MERGED:,} keys")
    return count
