"""Imported text, written so that it reads as it did and declares nothing.

Whatever SFMD would act on is defused with a backslash or a changed info string: action fences,
directives, block markers, named shortcuts, and links that run an action or reach a local file.
Code samples keep their exact text.
"""

import html
import re
from collections.abc import Iterator
from typing import Any

from string_runtime.formats import inert
from string_runtime.packages.summary import CONTROL, first_sentence, flatten
from string_runtime.sfmd import scan
from string_runtime.sfmd.edits import edited
from string_runtime.sfmd.frontmatter import read_frontmatter
from string_runtime.sfmd.parse import parse

_SUSPECT = re.compile(r"[\[<]|```|~~~")
_DECLARATION = re.compile(
    rb"(?<!\\)(?:\\\\)*+(?=\[!(?:nav|menu|include|req)|\[@|<!--\s*[#/])", re.IGNORECASE
)
_ACTIVE_LINK = re.compile(r"\s*(?:act|file|app|tool|bash):", re.IGNORECASE)
_ACTION_INFO = re.compile(r"\s*act\b", re.IGNORECASE)
_FENCE = re.compile(rb"\s*(?:`+|~+)")
_STRAY_FENCE = re.compile(rb"(?:```|~~~)(?=[ \t]*+act\.)", re.IGNORECASE)
_END = b"\n\n# end\n"

_BREAK = re.compile(r"</?(?:p|br|li|ul|ol|div|h\d|tr|note|important)\b[^<>]*>", re.IGNORECASE)
_TAG = re.compile(
    r"</?(?:a|b|i|u|em|strong|code|span|pre|tt|sup|table|tbody|thead|td|th|img|font)\b[^<>]*>",
    re.IGNORECASE,
)
_LINK = re.compile(r"!?\[([^\[\]]*+)\]\([^()\s]*+\)|\*\*")


def plain_text(markup: str, limit: int) -> str:
    """A description's Markdown and HTML as plain text, with its paragraphs still apart."""
    written = markup[: limit * 2]
    if "<" in written:
        written = html.unescape(_TAG.sub("", _BREAK.sub("\n\n", written)))
    if "](" in written or "**" in written:
        written = _LINK.sub(r"\1", written)
    written = written.strip()
    return written if len(written) <= limit else written[:limit].rsplit(" ", 1)[0] + "…"


def two_parts(written: str, limit: int) -> tuple[str, str]:
    """The line that help always shows, and the rest."""
    first, whole = first_sentence(written, limit), flatten(written)
    return first, whole[len(first.removesuffix("…")) :].lstrip(". ")


def inert_line(text: str) -> str:
    """Markdown for one line of plain text: a heading, a label or a list item."""
    return inert.plain_line(flatten(text))


def inert_markdown(text: str) -> str:
    """Markdown that declares nothing, and leaves nothing open to swallow what follows it."""
    text = CONTROL.sub("", text.replace("\r\n", "\n").replace("\r", "\n")).strip("\n").rstrip()
    if not _SUSPECT.search(text):
        return text
    # Defusing one thing can lay bare another, such as a fence inside a comment.
    source = text.encode() + _END
    for _ in range(4):
        events = list(scan.events(source.decode()))
        if events[-1][0] != {"End": {"Heading": "H1"}}:
            source = _closed(source, events)
        elif edits := {(at, at, new) for at, new in _insertions(source, events)}:
            source = edited(source, edits)
        else:
            return source.removesuffix(_END).decode()
    return inert.fence(text, "text")


def inert_file(data: bytes) -> bytes:
    """A Markdown file that an import carries along. One that declares nothing keeps every byte."""
    document = parse(data)
    declares = (document.fences, document.templates, document.directives, document.shortcuts)
    active = any(_ACTIVE_LINK.match(link.target) for link in document.links)
    if any(declares) or active or document.errors:
        data = inert_markdown(data.decode("utf-8-sig", errors="replace")).encode() + b"\n"
    front, _, faults = read_frontmatter(data)
    # Only at the very top is it frontmatter.
    return b"<!-- imported -->\n\n" + data if front.default or faults else data


def _closed(source: bytes, events: Any) -> bytes:
    """End the fence, or escape the HTML, that runs to the end of the text."""
    start = events[-1][1]["start"]
    if fence := _FENCE.match(source, start):
        return source.removesuffix(_END) + b"\n" + fence[0].strip() + _END
    start = source.find(b"<", start)
    return source[:start] + b"\\" + source[start:]


def _insertions(source: bytes, events: Any) -> Iterator[tuple[int, bytes]]:
    position = 0
    for event, span in events:
        match event:
            case {"Start": {"CodeBlock": _}} | {"Code": _}:
                yield from _declarations(source, position, span["start"])
                position = span["end"]
        match event:
            case {"Start": {"CodeBlock": {"Fenced": info}}} if _ACTION_INFO.match(info):
                if fence := _FENCE.match(source, span["start"]):
                    yield fence.end(), b"text "
            case {"Start": {"Link": link} | {"Image": link}}:
                if _ACTIVE_LINK.match(link["dest_url"]):
                    is_image = source.startswith(b"!", span["start"])
                    yield span["start"] + 1 if is_image else span["start"], b"\\"
    yield from _declarations(source, position, len(source))


def _declarations(source: bytes, start: int, end: int) -> Iterator[tuple[int, bytes]]:
    yield from ((found.end(), b"\\") for found in _DECLARATION.finditer(source, start, end))
    yield from ((found.end(), b"text ") for found in _STRAY_FENCE.finditer(source, start, end))
