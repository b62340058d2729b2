"""Matches as short rows, each with an address that opens."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from string_runtime.body import Body
from string_runtime.sfmd.document import Region, Span
from string_runtime.text.grep import Line, Search
from string_runtime.view.frame import one_line

_WHOLE_LINE = 200
_BEFORE, _AFTER = 50, 110
# Opening a longer line would cost more than looking at a window of it.
_OPENS_WHOLE = 4000


class Hit(NamedTuple):
    """`address` is `L12` or `B2048-B3072`; `offset` is where in the body it is."""

    address: str
    offset: int
    text: str
    line: Line


def hits(search: Search, body: Body, within: Span | None = None) -> Iterator[Hit]:
    query = search.query
    for line in search.lines_in_context(body):
        if within and line.start >= within.end:
            return
        if within and line.end <= within.start:
            continue
        located = line.selected and not query.invert
        if located and (query.only_matching or line.end - line.start > _WHOLE_LINE):
            yield from _windows(search, body, line)
        else:
            text = _excerpt(body, line, line.start, line.start + _WHOLE_LINE)
            yield Hit(f"L{line.number}", line.start, text, line)


def _windows(search: Search, body: Body, line: Line) -> Iterator[Hit]:
    shown = 0
    for start, end in search.matches(body, line):
        if search.query.only_matching:
            text = _text(body.read(start, min(end - start, _OPENS_WHOLE)))
            text += "…" * (end - start > _OPENS_WHOLE)
        elif start >= shown:
            shown = max(start + _AFTER, min(end, start + _WHOLE_LINE))
            text = _excerpt(body, line, start - _BEFORE, shown)
        else:
            continue
        if line.end - line.start <= _OPENS_WHOLE:
            address = f"L{line.number}"
        else:
            first = max(line.start, start - 4 * _BEFORE)
            address = f"B{first}-B{min(line.end, first + _OPENS_WHOLE // 4)}"
        if text or not search.query.only_matching:
            yield Hit(address, start, text, line)


def _excerpt(body: Body, line: Line, start: int, end: int) -> str:
    start, end = max(start, line.start), min(end, line.end)
    text = _text(body.read(start, end - start))
    # A window may begin or end inside a character.
    text = "…" + text.lstrip("\ufffd") if start > line.start else text
    return text.rstrip("\ufffd") + "…" if end < line.end else text


def _text(data: bytes) -> str:
    return one_line(data.decode(errors="replace").strip())


def section_at(regions: Sequence[Region], offset: int) -> str:
    """The id of the innermost of `regions`, which are in order, that holds `offset`."""
    for index in reversed(range(bisect_right(regions, offset, key=lambda each: each.start))):
        if regions[index].end > offset:
            return regions[index].id
    return ""
