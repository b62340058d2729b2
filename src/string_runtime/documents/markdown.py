"""A document's source to its view: implementation left out, and links turned into shortcuts."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from operator import itemgetter

from string_runtime.sfmd.document import Document, Link, Span

Namer = Callable[[Link, str], str | None]
"""Gives a link, with its label, the name of a shortcut; or None to leave it as it was written."""

_BLANK_LINES = re.compile(rb"(?:[ \t]*\r?\n)*+")
_start = itemgetter(0)


def render(
    document: Document, span: Span, namer: Namer, included: Mapping[int, str] | None = None
) -> str:
    """The view of `span`. `included` has the text for the include directive at each offset."""
    source = document.source
    edits = list(_link_edits(document, span, namer))
    for hidden in document.hidden:
        if hidden.end > span.start and hidden.start < span.end:
            text = included.get(hidden.start) if included else None
            edits.append((hidden.start, hidden.end, f"{text}\n".encode() if text else b""))
    edits.sort(key=_start)

    shown = bytearray()
    position = span.start
    for start, end, replacement in edits:
        shown += source[position:start]
        position = max(position, end)
        shown += replacement
        if not replacement and shown.endswith((b"\n\n", b"\n\r\n")):
            blank = _BLANK_LINES.match(source, position)
            position = blank.end() if blank else position
    shown += source[position : span.end]
    return as_shown(shown.decode(errors="replace"))


def as_shown(text: str) -> str:
    """With LF line ends, and no blank lines at either end. The first line keeps its indentation."""
    if "\r" in text:
        text = text.replace("\r\n", "\n")
    first = len(text) - len(text.lstrip())
    return text[text.rfind("\n", 0, first) + 1 :].rstrip()


def links_in(document: Document, span: Span) -> tuple[Link, ...]:
    links = document.links
    return links[
        bisect_left(links, span.start, key=_start) : bisect_left(links, span.end, key=_start)
    ]


def label_of(document: Document, link: Link) -> str:
    return document.source[slice(*link.label)].decode(errors="replace") if link.label else ""


def _link_edits(document: Document, span: Span, namer: Namer) -> Iterator[tuple[int, int, bytes]]:
    # Only a link's two ends are rewritten, so that an image inside its label is rewritten too.
    for link in links_in(document, span):
        if link.end > span.end or not (name := namer(link, label_of(document, link))):
            continue
        if link.label is None or link.label.start == link.label.end:
            yield link.start, link.end, f"@{name}".encode()
            continue
        if link.name:
            yield link.start, link.label.start, b"![" if link.image else b"["
        yield link.label.end, link.end, f"][@{name}]".encode()
