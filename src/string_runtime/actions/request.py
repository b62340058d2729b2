"""An HTTP action and its values to the request to send. Only files are read; nothing is sent."""

import re
import secrets
from collections import defaultdict
from collections.abc import Sequence
from html import escape
from pathlib import PurePath
from urllib.parse import quote

from string_runtime.actions.auth import credentials, signature
from string_runtime.actions.binding import Resolver
from string_runtime.actions.placeholders import Placeholders
from string_runtime.actions.scope import Scope
from string_runtime.actions.url import (
    encode_component,
    encode_form,
    encode_key,
    fill_url,
    joined,
    pairs,
)
from string_runtime.effects.http.request import Request
from string_runtime.errors import FormatError, InvalidPayload, NotAllowed
from string_runtime.sfmd.action import TEMPLATE_PART, Action, Parameter
from string_runtime.sfmd.body_template import (
    JSON,
    content_type,
    encoding_of,
    fill_json,
    is_json_template,
)
from string_runtime.sfmd.conversion import for_json
from string_runtime.sfmd.values import Value, as_json, as_text

_ACCEPT = "text/markdown, text/plain, application/json;q=0.9, */*;q=0.8"
_WITH_FIELDS = ("POST", "PUT", "PATCH", "QUERY")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_COOKIE_SAFE = "!#$%&'()*+-./:<=>?@[]^_`{|}~"
_BYTES = "application/octet-stream"
_PART_NAME_ESCAPES = {ord('"'): "%22", ord("\r"): "%0D", ord("\n"): "%0A"}

Field = tuple[Parameter, Value]


async def plan_request(action: Action, scope: Scope, base: str, resolver: Resolver) -> Request:
    """`base` is the URL of the action's document, empty for a local one.

    An OAuth token is added later, by `auth.Tokens`.
    """
    placeholders = await Placeholders.of(action, scope, resolver)
    template = None if action.verb in ("GET", "HEAD") else action.body
    placed = by_place(action, scope, template)
    headers = [
        (name, placeholders.text(value, str))
        for name, value in action.headers
        if name.lower() != "content-type" and not placeholders.is_left_out(value)
    ]
    _sign(action, scope, base, placed)
    headers += ((each.key, joined(each, value, str)) for each, value in placed["header"])
    if placed["cookie"]:
        crumbs = (pair for each, value in placed["cookie"] for pair in pairs(each, value, _crumb))
        declared = [value for name, value in headers if name.lower() == "cookie"]
        cookies = [*declared, *(f"{_crumb(key)}={text}" for key, text in crumbs)]
        headers.append(("Cookie", "; ".join(cookies)))
    query = [*form_pairs(placed["query"]), *map(_whole_query, placed["querystring"])]
    url = fill_url(action.target, placeholders, base, query)
    body, media = await _body(action, template, placed, placeholders)
    if body is not None:
        headers.append(("Content-Type", placeholders.text(media, str)))
    return Request(
        action.verb,
        url,
        _finished([("Accept", _ACCEPT), *headers]),
        body,
        action.timeout,
        credentials=not action.dollar_names.isdisjoint(scope.stored),
    )


def by_place(action: Action, scope: Scope, template: str | None) -> dict[str, list[Field]]:
    """A value that no template uses goes to the query, or to the body of a verb that has one."""
    used = action.placeholders
    if action.body is not None and template is None:
        used = Action("", "GET", action.target, headers=action.headers).placeholders
    whole = any(each.place == "body" for each in action.parameters)
    rest = "query"
    if action.verb in _WITH_FIELDS and not whole and not action.bodiless:
        rest = "field" if template is None else "unused"
    placed: dict[str, list[Field]] = defaultdict(list)
    for each in action.parameters:
        if each.name not in scope.arguments or (each.name in used and not each.place):
            continue
        value, place = scope.arguments[each.name], each.place or rest
        no_number = value == "" and each.item_type in ("number", "integer", "boolean")
        if (value is None or no_number) and place in ("header", "cookie"):
            continue
        if not (no_number and place == "field"):
            placed[place].append((each, value))
    return placed


def _sign(action: Action, scope: Scope, base: str, placed: dict[str, list[Field]]) -> None:
    for credential in credentials(action, scope):
        if credential.kind == "oauth":
            # A linked page could otherwise name any token URL for a secret pinned to its hosts.
            if base:
                raise NotAllowed("Only an installed copy of an app may sign in by OAuth.")
        else:
            place, name, value = signature(credential, scope.stored)
            placed[place].append((Parameter(name), value))


async def _body(
    action: Action, template: str | None, placed: dict[str, list[Field]], placeholders: Placeholders
) -> tuple[bytes | None, str]:
    if template is not None:
        return from_template(action, template, placeholders)
    if placed["body"]:
        return await from_value(action, placed["body"][0], placeholders)
    if placed["field"] or sends_fields(action):
        return await from_fields(action, placed["field"], placeholders)
    return None, ""


def sends_fields(action: Action) -> bool:
    """Whether, without a template or a whole body, it sends an object of fields, even empty."""
    places = {each.place for each in action.parameters}
    expected = "field" in places or (action.verb in _WITH_FIELDS and "body" not in places)
    return expected and not action.bodiless


def _whole_query(field: Field) -> str:
    parameter, value = field
    if parameter.style == "json":
        return encode_component(as_json(value))
    if isinstance(value, dict):
        return "&".join(form_pairs([field]))
    return quote(as_text(value), safe="=&%+,", errors="replace")


def _crumb(text: str) -> str:
    return quote(text, safe=_COOKIE_SAFE, errors="replace")


def _finished(headers: list[tuple[str, str]]) -> tuple[tuple[str, str], ...]:
    """Of the headers that a request has only once, the last wins."""
    single = ("accept", "accept-encoding", "content-type", "authorization", "cookie")
    last = {name.lower(): index for index, (name, _) in enumerate(headers)}
    for name, value in headers:
        if _CONTROL.search(value):
            raise InvalidPayload(
                f"The {name} header cannot hold a line break or control character."
            )
    return tuple(
        (name, value.strip())
        for index, (name, value) in enumerate(headers)
        if name.lower() not in single or last[name.lower()] == index
    )


def from_template(action: Action, template: str, placeholders: Placeholders) -> tuple[bytes, str]:
    media = content_type(action)
    if is_json_template(action):
        try:
            return _utf8(as_json(fill_json(template, placeholders.json_value))), media
        except ValueError as error:
            raise FormatError(f"The action's body is not JSON: {error}.") from error
    encoding = "text" if TEMPLATE_PART.fullmatch(template) else encoding_of(media)
    encode = encode_form if encoding == "form" else escape if encoding == "xml" else str
    return _utf8(placeholders.text(template, encode)), media


async def from_value(action: Action, field: Field, placeholders: Placeholders) -> tuple[bytes, str]:
    """One parameter that is the whole body."""
    parameter, value = field
    declared = any(name.lower() == "content-type" for name, _ in action.headers)
    media = content_type(action)
    if parameter.type == "file":
        path = as_text(value)
        exact = declared and "*" not in media
        return await placeholders.read(parameter.name, path), media if exact else _guess_media(path)
    encoding = encoding_of(media)
    if encoding == "json":
        return _utf8(as_json(for_json(parameter, value))), media
    if encoding in ("form", "multipart") and isinstance(value, dict):
        style = "deep" if encoding == "form" else ""
        members = [(Parameter(key, style=style), item) for key, item in value.items()]
        return await from_fields(action, members, placeholders)
    if encoding == "multipart":
        raise InvalidPayload(f"--{parameter.name} takes a JSON object of the parts to send.")
    return _utf8(as_text(value)), media


async def from_fields(
    action: Action, fields: Sequence[Field], placeholders: Placeholders
) -> tuple[bytes, str]:
    media = content_type(action)
    match encoding_of(media):
        case "multipart":
            boundary = secrets.token_hex(16)
            parts = [part for field in fields for part in await _parts(field, placeholders)]
            body = b"".join(b"--%b\r\n%b\r\n" % (boundary.encode(), part) for part in parts)
            media = f"{media.partition(';')[0]}; boundary={boundary}"
            return body + f"--{boundary}--\r\n".encode(), media
        case "form":
            return "&".join(form_pairs(fields)).encode(), media
        case _:
            members: dict[str, Value] = {}
            for each, value in fields:
                if each.explode and isinstance(value, dict):
                    members = value | members
                else:
                    members[each.key] = for_json(each, value)
            return _utf8(as_json(members)), media


def form_pairs(fields: Sequence[Field]) -> list[str]:
    def keeping_reserved(text: str) -> str:
        return encode_key(text).replace("%2F", "/").replace("%3A", ":").replace("%2C", ",")

    return [
        f"{encode_key(key)}={text}"
        for each, value in fields
        if value is not None or each.nullable
        for key, text in pairs(each, value, keeping_reserved if each.reserved else encode_form)
    ]


async def _parts(field: Field, placeholders: Placeholders) -> list[bytes]:
    parameter, value = field
    key, media = parameter.key, parameter.media
    if value is None:
        return []
    if parameter.style:
        media = media or (JSON if parameter.style == "json" else "")
        return [_part(name, _utf8(text), media) for name, text in pairs(parameter, value, str)]
    parts = []
    for item in value if isinstance(value, list) else [value]:
        text = as_text(item)
        if parameter.item_type == "file":
            data = await placeholders.read(parameter.name, text)
            parts.append(_part(key, data, media or _guess_media(text), PurePath(text).name))
        else:
            structured = isinstance(item, dict | list)
            parts.append(_part(key, _utf8(text), media or (JSON if structured else "")))
    return parts


def _part(name: str, data: bytes, media: str, filename: str | None = None) -> bytes:
    head = f'Content-Disposition: form-data; name="{name.translate(_PART_NAME_ESCAPES)}"'
    if filename is not None:
        head += f'; filename="{filename.translate(_PART_NAME_ESCAPES)}"'
    if media:
        head += f"\r\nContent-Type: {' '.join(media.split())}"
    return _utf8(head) + b"\r\n\r\n" + data


def _guess_media(path: str) -> str:
    import mimetypes

    media, compression = mimetypes.guess_type(PurePath(path).name)
    return media if media and not compression else _BYTES


def _utf8(text: str) -> bytes:
    # Half a surrogate pair can only have come from a JSON escape, and goes back as one.
    return text.encode(errors="backslashreplace")
