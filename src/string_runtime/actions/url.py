"""An action's URL, and OpenAPI's styles for values. A value stays within its segment or pair."""

import re
from collections.abc import Callable, Iterator
from urllib.parse import quote, quote_plus, unquote, urljoin

from string_runtime.actions.placeholders import Placeholders
from string_runtime.errors import FormatError, InvalidPayload
from string_runtime.sfmd.action import TEMPLATE_PART, Parameter
from string_runtime.sfmd.values import Value, as_json, as_text

Encode = Callable[[str], str]

_SEPARATORS = {"comma": ",", "space": " ", "pipe": "|", "tab": "\t"}
_AUTHORED = "".join(map(chr, range(0x21, 0x7F))).translate(dict.fromkeys(map(ord, '"<>\\')))
_ORIGIN = re.compile(r"(?:[A-Za-z][\w+.-]*:)?//[^/]*|\$\w+(?:://[^/]*)?")
_VARIABLE = Parameter("")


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


def fill_url(template: str, placeholders: Placeholders, base: str, query: list[str]) -> str:
    """`query` holds encoded `key=value` pairs, which replace the template's of the same key."""
    address, _, authored = template.partition("#")[0].partition("?")
    origin = found[0] if (found := _ORIGIN.match(address)) else ""
    segments = (_segment(each, placeholders) for each in address[len(origin) :].split("/"))
    url = _origin(origin, placeholders) + "/".join(segments)
    if not re.match(r"(?i)https?://", url):
        if not base or re.match(r"[A-Za-z][\w+.-]*:", url):
            raise FormatError("The action's URL must begin with http:// or https://.")
        url = urljoin(base, url or "?").removesuffix("?")
    replaced = {pair.partition("=")[0] for pair in query}
    kept = [
        _authored(placeholders.text(pair, encode_component))
        for pair in authored.split("&")
        if pair and pair.partition("=")[0] not in replaced and not placeholders.is_left_out(pair)
    ]
    if pairs := kept + query:
        url += ("&" if "?" in url else "?") + "&".join(pairs)
    return url


def _authored(text: str) -> str:
    """Only what no request line may hold is encoded; the author's own escapes stay."""
    return quote(text, safe=_AUTHORED, errors="replace")


def _origin(template: str, placeholders: Placeholders) -> str:
    def replacement(part: re.Match[str]) -> str:
        text = as_text(placeholders.value(part)) if not placeholders.is_left_out(part[0]) else ""
        if placeholders.is_value(part) and not re.fullmatch(r"[\w.-]*(?::\d+)?", text, re.ASCII):
            raise InvalidPayload(f"{_blamed(part, placeholders)} must be part of a host name.")
        return text.strip().rstrip("/") if part["dollar"] else text

    return _authored(TEMPLATE_PART.sub(replacement, template))


def _segment(template: str, placeholders: Placeholders) -> str:
    placed: list[re.Match[str]] = []

    def replacement(part: re.Match[str]) -> str:
        if placeholders.is_left_out(part[0]):
            return ""
        value = placeholders.value(part)
        if part["dollar"]:
            # A stored value such as `owner/repo` may span segments.
            placed.append(part)
            return quote(as_text(value), safe="/:@$", errors="replace")
        if not placeholders.is_value(part):
            return as_text(value)
        placed.append(part)
        parameter = placeholders.parameters.get(part["name"], _VARIABLE)
        return joined(
            parameter, value, _keeping_slashes if parameter.reserved else encode_component
        )

    text = TEMPLATE_PART.sub(replacement, template)
    # Some servers decode `%2F` and `%5C` before they resolve dots.
    if placed and (text == "." or ".." in re.split(r"[/\\;]", unquote(text))):
        name = _blamed(placed[0], placeholders)
        raise InvalidPayload(f"{name} is part of a URL path, where `.` and `..` are refused.")
    for part in placed if not text else ():
        parameter = placeholders.parameters.get(part["name"], _VARIABLE)
        if parameter.needed and not parameter.choices:
            raise InvalidPayload(f"--{parameter.name} is part of a URL path, so cannot be empty.")
    return _authored(text)


def _keeping_slashes(text: str) -> str:
    return quote(text, safe="/:@", errors="replace")


def _blamed(part: re.Match[str], placeholders: Placeholders) -> str:
    return f"--{part['name']}" if part["name"] in placeholders.parameters else part[0]
