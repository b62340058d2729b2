"""How a list or an object is written in a URL, a header or a form, by OpenAPI's styles."""

from collections.abc import Callable, Iterator
from urllib.parse import quote, quote_plus

from string_runtime.sfmd.action import Parameter
from string_runtime.sfmd.values import Value, as_json, as_text

Encode = Callable[[str], str]

_SEPARATORS = {"comma": ",", "space": " ", "pipe": "|", "tab": "\t"}


def encode_component(text: str) -> str:
    return quote(text, safe="", errors="replace")


def encode_form(text: str) -> str:
    return quote_plus(text, errors="replace")


def encode_key(text: str) -> str:
    return quote_plus(text, safe="[]$", errors="replace")


def _members(value: Value) -> list[str]:
    if isinstance(value, dict):
        return [text for key, item in value.items() for text in (key, as_text(item))]
    return [*map(as_text, value)] if isinstance(value, list | tuple) else [as_text(value)]


def pairs(parameter: Parameter, value: Value, encode: Encode) -> Iterator[tuple[str, str]]:
    """Keys, not yet encoded, and encoded values. A separator within an item is encoded."""
    key, style = parameter.key, parameter.style
    if style == "json":
        yield key, encode(as_json(value))
    elif style == "deep":
        yield from ((name, encode(text)) for name, text in _flattened(key, value))
    elif separator := _SEPARATORS.get(style, "," if isinstance(value, tuple) else ""):
        joiner = encode(separator) if separator.isspace() else separator
        yield key, joiner.join(map(encode, _members(value)))
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from ((name, encode(text)) for text in _repeated(item))
    else:
        yield from ((key, encode(text)) for text in _repeated(value))


def _repeated(value: Value) -> list[str]:
    return [*map(as_text, value)] if isinstance(value, list) else [as_text(value)]


def _flattened(key: str, value: Value) -> Iterator[tuple[str, str]]:
    """`items[0][price]`. An empty list or object is the empty value, which clears a field."""
    if isinstance(value, dict) and value:
        for name, item in value.items():
            yield from _flattened(f"{key}[{name}]", item)
    elif isinstance(value, list | tuple) and value:
        for index, item in enumerate(value):
            yield from _flattened(f"{key.removesuffix('[]')}[{index}]", item)
    else:
        yield key, "" if value in ([], {}, ()) else as_text(value)


def joined(parameter: Parameter, value: Value, encode: Encode) -> str:
    """One text, for a path or a header."""
    style, name = parameter.style, encode(parameter.key)
    if style == "json":
        return encode(as_json(value))
    if parameter.explode and isinstance(value, dict):
        items = [f"{encode(key)}={encode(as_text(item))}" for key, item in value.items()]
    else:
        items = [*map(encode, _members(value))]
    if style == "label":
        return "." + ("." if parameter.explode else ",").join(items)
    if style == "matrix":
        if parameter.explode and isinstance(value, dict):
            return "".join(f";{item}" for item in items)
        items = items if parameter.explode else [",".join(items)]
        return "".join(f";{name}={item}" if item else f";{name}" for item in items)
    separator = _SEPARATORS.get(style, ",")
    return (encode(separator) if separator.isspace() else separator).join(items)
