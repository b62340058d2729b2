"""What an MCP server returns, as a result like any other action's."""

import base64
import binascii
import json
from typing import Any

from mcp import types

from string_runtime.body import Body
from string_runtime.commands.calls.call import Call
from string_runtime.commands.pages.links import via_of
from string_runtime.commands.pages.results import hold_raw, masked, render_result
from string_runtime.errors import LoadError
from string_runtime.trust.origin import Kind, Origin
from string_runtime.view.view import Form, View

_DATA = View(text=None, via=via_of(Origin(Kind.DATA)))


async def resource_view(call: Call, result: types.ReadResourceResult) -> View:
    return await _combined(call, [_part(each) for each in result.contents])


async def tool_view(call: Call, result: types.CallToolResult) -> View:
    """Structured content is shown in place of a text that repeats it, and held beside any other."""
    parts, data = [_part(each) for each in result.content], result.structured_content
    texts = [part for part, _ in parts if isinstance(part, str)]
    text = "\n\n".join(texts)
    if result.is_error:
        said = text or ("" if data is None else _json(data))
        return View("The tool failed.", said, Form.TEXT, code="TOOL_ERROR")
    # SDKs wrap what is not an object, such as a list, under a key of their own.
    if isinstance(data, dict) and len(data) == 1 and data.keys() & {"result", "content"}:
        (data,) = data.values()
    if data is None or data == text or len(texts) < len(parts):
        return await _combined(call, parts)
    raw = Body.of(_json(data))
    parsed = list(map(_parsed, texts))
    if not text or data in (parsed, texts) or [data] == parsed:
        return _DATA._replace(raw=raw)
    shown = await render_result(call, _DATA._replace(raw=Body.of(text)))
    return shown._replace(raw=raw, media="application/json", address="", omits=True, outline=None)


def _part(content: Any) -> tuple[str | bytes, str]:
    """Its text or bytes, and their media type."""
    if isinstance(content, types.ResourceLink):
        about = f" ({content.description})" if content.description else ""
        return f"Resource {content.name}: `{content.uri}`{about}", ""
    content = content.resource if isinstance(content, types.EmbeddedResource) else content
    media = (getattr(content, "mime_type", None) or "").partition(";")[0].strip().lower()
    if isinstance(content, types.TextContent | types.TextResourceContents):
        return content.text, media
    blob = content.blob if isinstance(content, types.BlobResourceContents) else content.data
    try:
        return base64.b64decode(blob), media
    except binascii.Error:
        raise LoadError("The MCP server answered with data that is not base64.") from None


async def _combined(call: Call, parts: list[tuple[str | bytes, str]]) -> View:
    """The texts are the result. Each other part is held, and named in the status."""
    if len(parts) == 1:
        return _DATA._replace(raw=Body.of(parts[0][0]), media=parts[0][1])
    view = _DATA._replace(raw=Body.of("\n\n".join(p for p, _ in parts if isinstance(p, str))))
    for part, media in parts:
        if isinstance(part, bytes):
            raw = await masked(call, Body.of(part))
            held = await hold_raw(call, _DATA._replace(raw=raw, media=media))
            images = (await render_result(call, held)).images if media.startswith("image/") else ()
            status = f"{view.status} {held.address} holds its {media or 'data'}.".strip()
            view = view._replace(status=status, images=(*view.images, *images))
    return view


def _json(data: object) -> str:
    return json.dumps(data, ensure_ascii=False, separators=(",", ":"))


def _parsed(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
