"""What an MCP server answers, as a `Result`: which of its parts is the data."""

import base64
import binascii
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from mcp import types

from string_runtime.body import Body
from string_runtime.calls.result import ByFormat, Result
from string_runtime.errors import LoadError
from string_runtime.phrases import one_line
from string_runtime.sfmd.values import compact_json

# A longer text beside a file is data in its own right, such as a page beside its screenshot.
_LONGEST_CAPTION = 400
_FEW_FILES = 3


class _Part(NamedTuple):
    content: str | bytes
    media: str = ""
    is_file: bool = False


def tool_result(answer: types.CallToolResult) -> Result:
    """The data is the structured content, else the one file that has a caption, else the texts."""
    parts, data = [_part(each) for each in answer.content], answer.structured_content
    texts = [part.content for part in parts if isinstance(part.content, str)]
    text = "\n\n".join(texts)
    if answer.is_error:
        said = text or ("" if data is None else compact_json(data))
        return Result("The tool failed.", Body.of(said), code="TOOL_ERROR")
    # SDKs wrap what is not an object, such as a list, under a key of their own.
    if isinstance(data, dict) and len(data) == 1 and data.keys() & {"result", "content"}:
        (data,) = data.values()
    if data is None or data == text or _repeats_parts(data, answer):
        return _captioned_file(parts) or _combined(parts)
    parsed = list(map(_parsed, texts))
    repeats = not text or data in (parsed, texts) or [data] == parsed
    display = ByFormat(caption=None if repeats else Body.of(text))
    return json_result(data)._replace(display=display, attachments=_files(parts))


def resource_result(answer: types.ReadResourceResult) -> Result:
    return _combined([_part(each)._replace(is_file=False) for each in answer.contents])


def prompt_result(answer: types.GetPromptResult) -> Result:
    """Its messages in order. They are labelled only when not all are the user's."""
    is_dialogue = any(message.role != "user" for message in answer.messages)
    parts = []
    for message in answer.messages:
        part = _part(message.content)._replace(is_file=False)
        if is_dialogue and isinstance(part.content, str):
            part = _Part(f"{message.role}: {part.content}")
        parts.append(part)
    return _combined(parts)


def json_result(data: object) -> Result:
    return Result(body=Body.of(compact_json(data)), display=ByFormat(), media="application/json")


def _repeats_parts(data: object, answer: types.CallToolResult) -> bool:
    """Some servers give an image or a file once more as structured content."""
    items = data if isinstance(data, list) else [data]
    kinds = [item.get("type") if isinstance(item, dict) else None for item in items]
    is_all_text = all(isinstance(each, types.TextContent) for each in answer.content)
    return not is_all_text and kinds == [each.type for each in answer.content]


def _captioned_file(parts: Sequence[_Part]) -> Result | None:
    files = [part for part in parts if part.is_file]
    caption = " ".join(str(part.content) for part in parts if not part.is_file)
    is_data = len(caption) > _LONGEST_CAPTION or isinstance(_parsed(caption), dict | list)
    if len(files) != 1 or is_data:
        return None
    return _single(files[0])._replace(
        notices=(f"Caption: {one_line(caption)}",) if caption.strip() else ()
    )


def _combined(parts: Sequence[_Part]) -> Result:
    """Of several parts, the texts are the data, and each file is attached."""
    if len(parts) == 1:
        return _single(parts[0])
    text = "\n\n".join(part.content for part in parts if isinstance(part.content, str))
    return Result(body=Body.of(text), display=ByFormat(), attachments=_files(parts))


def _files(parts: Sequence[_Part]) -> tuple[Result, ...]:
    """A text file is among the texts already, so it is attached only as one of a few."""
    text_files = [part for part in parts if part.is_file and isinstance(part.content, str)]
    attached = text_files if len(text_files) <= _FEW_FILES else []
    return tuple(
        _single(part) for part in parts if isinstance(part.content, bytes) or part in attached
    )


def _single(part: _Part) -> Result:
    return Result(body=Body.of(part.content), display=ByFormat(), media=part.media)


def _part(content: Any) -> _Part:
    if isinstance(content, types.ResourceLink):
        about = f" ({content.description})" if content.description else ""
        return _Part(f"Resource {content.name}: `{content.uri}`{about}")
    if isinstance(content, types.TextContent):
        return _Part(content.text)
    if isinstance(content, types.EmbeddedResource):
        content = content.resource
    media = (content.mime_type or "").partition(";")[0].strip().lower()
    if isinstance(content, types.TextResourceContents):
        return _Part(content.text, media, is_file=True)
    blob = content.blob if isinstance(content, types.BlobResourceContents) else content.data
    try:
        return _Part(base64.b64decode(blob), media, is_file=True)
    except binascii.Error:
        raise LoadError("The MCP server answered with data that is not base64.") from None


def _parsed(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
