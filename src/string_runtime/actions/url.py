"""An action's URL with its values in place. A value stays within its segment, label or pair."""

import re
from urllib.parse import quote, unquote, urljoin

from string_runtime.actions.filling import Filling
from string_runtime.actions.styles import encode_component, joined
from string_runtime.errors import FormatError, InvalidPayload
from string_runtime.sfmd.action import TEMPLATE_PART, Parameter
from string_runtime.sfmd.values import as_text

_AUTHORED = "".join(map(chr, range(0x21, 0x7F))).translate(dict.fromkeys(map(ord, '"<>\\')))
_ORIGIN = re.compile(r"(?:[A-Za-z][\w+.-]*:)?//[^/]*|\$\w+(?:://[^/]*)?")
_VARIABLE = Parameter("")


def fill_url(template: str, filling: Filling, base: str, query: list[str]) -> str:
    """`query` holds encoded `key=value` pairs, which replace the template's of the same key."""
    address, _, authored = template.partition("#")[0].partition("?")
    origin = found[0] if (found := _ORIGIN.match(address)) else ""
    segments = (_segment(each, filling) for each in address[len(origin) :].split("/"))
    url = _origin(origin, filling) + "/".join(segments)
    if not re.match(r"(?i)https?://", url):
        if not base or re.match(r"[A-Za-z][\w+.-]*:", url):
            raise FormatError("The action's URL must begin with http:// or https://.")
        url = urljoin(base, url or "?").removesuffix("?")
    replaced = {pair.partition("=")[0] for pair in query}
    kept = [
        _authored(filling.text(pair, encode_component))
        for pair in authored.split("&")
        if pair and pair.partition("=")[0] not in replaced and not filling.is_left_out(pair)
    ]
    if pairs := kept + query:
        url += ("&" if "?" in url else "?") + "&".join(pairs)
    return url


def _authored(text: str) -> str:
    """Only what no request line may hold is encoded; the author's own escapes stay."""
    return quote(text, safe=_AUTHORED, errors="replace")


def _origin(template: str, filling: Filling) -> str:
    def replacement(part: re.Match[str]) -> str:
        text = as_text(filling.value(part)) if not filling.is_left_out(part[0]) else ""
        if filling.is_value(part) and not re.fullmatch(r"[\w.-]*(?::\d+)?", text, re.ASCII):
            raise InvalidPayload(f"{_blamed(part, filling)} must be part of a host name.")
        return text.strip().rstrip("/") if part["dollar"] else text

    return _authored(TEMPLATE_PART.sub(replacement, template))


def _segment(template: str, filling: Filling) -> str:
    placed: list[re.Match[str]] = []

    def replacement(part: re.Match[str]) -> str:
        if filling.is_left_out(part[0]):
            return ""
        value = filling.value(part)
        if part["dollar"]:
            # A stored value such as `owner/repo` may span segments.
            placed.append(part)
            return quote(as_text(value), safe="/:@$", errors="replace")
        if not filling.is_value(part):
            return as_text(value)
        placed.append(part)
        parameter = filling.parameters.get(part["name"], _VARIABLE)
        return joined(
            parameter, value, _keeping_slashes if parameter.reserved else encode_component
        )

    text = TEMPLATE_PART.sub(replacement, template)
    # Some servers decode `%2F` and `%5C` before they resolve dots.
    if placed and (text == "." or ".." in re.split(r"[/\\;]", unquote(text))):
        name = _blamed(placed[0], filling)
        raise InvalidPayload(f"{name} is part of a URL path, where `.` and `..` are refused.")
    for part in placed if not text else ():
        parameter = filling.parameters.get(part["name"], _VARIABLE)
        if parameter.needed and not parameter.choices:
            raise InvalidPayload(f"--{parameter.name} is part of a URL path, so cannot be empty.")
    return _authored(text)


def _keeping_slashes(text: str) -> str:
    return quote(text, safe="/:@", errors="replace")


def _blamed(part: re.Match[str], filling: Filling) -> str:
    return f"--{part['name']}" if part["name"] in filling.parameters else part[0]
