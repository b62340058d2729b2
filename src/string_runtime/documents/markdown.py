"""A document's view, with its implementation left out and its links named; and its outline."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import itemgetter

from string_runtime.body import describe_size
from string_runtime.sfmd.document import Document, Link, Region, Span
from string_runtime.sfmd.regions import shortened, slug

Namer = Callable[[Link, str], str | None]
"""Gives a link, with its label, the name of a shortcut; or None to leave it as it was written."""

_BLANK_LINES = re.compile(rb"(?:[ \t]*\r?\n)*+")
_start = itemgetter(0)
_SHORTEST_ROW = 8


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


def outline_rows(regions: Sequence[Region], room: int) -> tuple[list[str], bool]:
    """Rows for the deepest levels that fit `room` (or for the top level), and whether that is all.

    A lone heading that holds all the others does not count as the top level.
    """
    depths = _depths(regions)
    chosen: list[str] = []
    for deepest in sorted(set(depths)):
        kept = [pair for pair in zip(regions, depths, strict=True) if pair[1] <= deepest]
        if len(chosen) > 1 and len(kept) * _SHORTEST_ROW > room:
            break
        rows = [_row(region, depth) for region, depth in kept]
        if len(chosen) > 1 and sum(len(row) + 1 for row in rows) > room:
            break
        chosen = rows
    return chosen, len(chosen) == len(regions)


def _depths(regions: Sequence[Region]) -> list[int]:
    depths = []
    ends: list[int] = []
    for region in regions:
        while ends and ends[-1] <= region.start:
            ends.pop()
        depths.append(len(ends))
        ends.append(region.end)
    return depths


def _row(region: Region, depth: int) -> str:
    # An id that is the title's slug already says the title.
    start = shortened(region.title, 60)
    title = "" if region.id.startswith(slug(start)) else f" {start}"
    return f"{' ' * min(depth, 6)}#{region.id}{title} {describe_size(region.end - region.start)}"
