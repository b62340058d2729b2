"""The body of an HTTP call, and its content type."""

import secrets
from collections.abc import Sequence
from html import escape
from pathlib import PurePath

from string_runtime.actions.filling import Filling
from string_runtime.actions.styles import encode_form, encode_key, pairs
from string_runtime.errors import FormatError, InvalidPayload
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

_BYTES = "application/octet-stream"
_PART_NAME_ESCAPES = {ord('"'): "%22", ord("\r"): "%0D", ord("\n"): "%0A"}

Field = tuple[Parameter, Value]


def from_template(action: Action, template: str, filling: Filling) -> tuple[bytes, str]:
    media = content_type(action)
    if is_json_template(action):
        try:
            return _utf8(as_json(fill_json(template, filling.json_value))), media
        except ValueError as error:
            raise FormatError(f"The action's body is not JSON: {error}.") from error
    encoding = "text" if TEMPLATE_PART.fullmatch(template) else encoding_of(media)
    encode = encode_form if encoding == "form" else escape if encoding == "xml" else str
    return _utf8(filling.text(template, encode)), media


async def from_value(action: Action, field: Field, filling: Filling) -> tuple[bytes, str]:
    """One parameter that is the whole body."""
    parameter, value = field
    declared = any(name.lower() == "content-type" for name, _ in action.headers)
    media = content_type(action)
    if parameter.type == "file":
        path = as_text(value)
        exact = declared and "*" not in media
        return await filling.read(parameter.name, path), media if exact else _guess_media(path)
    encoding = encoding_of(media)
    if encoding == "json":
        return _utf8(as_json(for_json(parameter, value))), media
    if encoding in ("form", "multipart") and isinstance(value, dict):
        style = "deep" if encoding == "form" else ""
        members = [(Parameter(key, style=style), item) for key, item in value.items()]
        return await from_fields(action, members, filling)
    if encoding == "multipart":
        raise InvalidPayload(f"--{parameter.name} takes a JSON object of the parts to send.")
    return _utf8(as_text(value)), media


async def from_fields(
    action: Action, fields: Sequence[Field], filling: Filling
) -> tuple[bytes, str]:
    media = content_type(action)
    match encoding_of(media):
        case "multipart":
            boundary = secrets.token_hex(16)
            parts = [part for field in fields for part in await _parts(field, filling)]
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


async def _parts(field: Field, filling: Filling) -> list[bytes]:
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
            data = await filling.read(parameter.name, text)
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
