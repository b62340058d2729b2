"""What kind of text a request's body template is, and filling one that is JSON."""

import re
import secrets
from collections.abc import Callable
from typing import Literal

from string_runtime.sfmd.action import TEMPLATE_PART, Action
from string_runtime.sfmd.values import Value, as_json, as_text, parse_json

FORM = "application/x-www-form-urlencoded"
JSON = "application/json"

Encoding = Literal["json", "form", "multipart", "xml", "text"]
# The value of a match of `TEMPLATE_PART`, given whether it stands outside quotes. A `KeyError`
# says that the caller left it out.
Lookup = Callable[[re.Match[str], bool], Value]

_TOKEN = re.compile(rf'(?P<string>"(?:[^"\\]++|\\.)*+"?)|{TEMPLATE_PART.pattern}', re.ASCII | re.S)
_LEFT_OUT = secrets.token_hex(16)


def content_type(action: Action) -> str:
    """The declared type, else the one that the body template evidently has."""
    for name, value in action.headers:
        if name.lower() == "content-type":
            return value
    body = (action.body or "{").lstrip()
    if body.startswith(("{", "[", '"')):
        return JSON
    return FORM if re.match(r"[\w.%\[\]-]+=", body) else "text/plain; charset=utf-8"


def encoding_of(media: str) -> Encoding:
    media = media.partition(";")[0].strip().lower()
    if media == FORM:
        return "form"
    if media.startswith("multipart/"):
        return "multipart"
    if re.search(r"[/+](x-amz-)?json(-[\d.]+)?$", media):
        return "json"
    return "xml" if media.endswith(("/xml", "+xml")) else "text"


def is_json_template(action: Action) -> bool:
    """A template that is one placeholder stands for the whole body, whatever that holds."""
    if action.body is None or TEMPLATE_PART.fullmatch(action.body):
        return False
    return encoding_of(content_type(action)) == "json"


def fill_json(template: str, lookup: Lookup) -> Value:
    """A member whose value was left out is left out too. Raises ValueError if it is not JSON."""

    def inside(part: re.Match[str]) -> str:
        if part[0] == "\\\\":
            return part[0]
        try:
            return as_json(as_text(lookup(part, False)))[1:-1]
        except KeyError:
            return _LEFT_OUT if len(part[0]) + 2 == len(part.string) else ""

    def token(match: re.Match[str]) -> str:
        if match["string"]:
            return TEMPLATE_PART.sub(inside, match[0])
        try:
            return as_json(lookup(match, True))
        except KeyError:
            return as_json(_LEFT_OUT)

    text = _TOKEN.sub(token, template)
    value = parse_json(text)
    return _pruned(value) if _LEFT_OUT in text else value


def _pruned(value: Value) -> Value:
    if isinstance(value, dict):
        return {key: _pruned(item) for key, item in value.items() if _LEFT_OUT not in (key, item)}
    if isinstance(value, list):
        return [_pruned(item) for item in value if item != _LEFT_OUT]
    return None if value == _LEFT_OUT else value
