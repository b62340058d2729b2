"""Edits as splices: inserting, replacing lines or blocks, and old text by new.

The caller's LF becomes the line end that the file uses at that place. Text that spells out a CR is
taken to mean its line ends, and is written as it is.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from string_runtime.errors import InvalidPayload
from string_runtime.sfmd.document import Region, Span
from string_runtime.text.splice import Splice, lacks_line_end, line_end, line_start, skip_lines

_LINE_END = re.compile(rb"\r?\n")
DEFAULT = "---"


class Substitution(NamedTuple):
    old: bytes
    new: bytes


def occurrences(data: bytes, old: bytes, *, overlapping: bool = False) -> Iterator[Span]:
    """Where `old` is. Its LF matches CRLF too, and then the match never splits the pair."""
    if b"\n" not in old or b"\r" in old or b"\r" not in data or b"\r\n" not in data:
        return _exactly(data, old, overlapping)
    if data.count(b"\r\n") < data.count(b"\n"):
        return _across_mixed_ends(data, old, overlapping)
    return _exactly(data, old.replace(b"\n", b"\r\n"), overlapping)


def _exactly(data: bytes, old: bytes, overlapping: bool) -> Iterator[Span]:
    position = 0
    while (start := data.find(old, position)) >= 0:
        yield Span(start, start + len(old))
        position = start + (1 if overlapping else len(old))


def _across_mixed_ends(data: bytes, old: bytes, overlapping: bool) -> Iterator[Span]:
    """Searches a copy with LF ends, in which every line and column is the same."""
    plain = data.replace(b"\r\n", b"\n")
    height, last_column = old.count(b"\n"), len(old) - line_start(old, len(old))
    previous = line = 0
    for start, _ in _exactly(plain, old, overlapping):
        line, previous = skip_lines(data, plain.count(b"\n", previous, start), line), start
        column = start - line_start(plain, start)
        yield Span(line + column, skip_lines(data, height, line) + last_column)


def substitute(data: bytes, spans: list[Span], change: Substitution) -> Splice:
    literal = b"\n" not in change.new or b"\r" in change.old or b"\r" not in data
    pieces: list[bytes] = []
    position = spans[0].start
    for span in spans:
        new = change.new if literal else _fitted(data, span, change.new)
        pieces += (data[position : span.start], new)
        position = span.end
    return Splice(spans[0].start, position, b"".join(pieces))


def replace_lines(data: bytes, span: Span, new: bytes) -> Splice:
    """`span` is whole lines, which empty text deletes. The last keeps its end, or lack of one."""
    if not new:
        return Splice(*span, b"")
    content = Span(span.start, span.start + len(without_end(data[span.start : span.end])))
    return Splice(*content, _fitted(data, content, without_end(new)))


def insert_lines(data: bytes, offset: int, new: bytes) -> Splice:
    """At `offset`, where a line or the file ends. At the file's end `new` is taken exactly."""
    here = Span(offset, offset)
    before = b"\n" if new and lacks_line_end(data[max(0, offset - 1) : offset]) else b""
    after = b"\n" if offset < len(data) and lacks_line_end(new) else b""
    return Splice(*here, b"".join(_fitted(data, here, part) for part in (before, new, after)))


def block_content(data: bytes, region: Region) -> Span:
    """The whole lines between a block's heading or markers, less the blank ones around them."""
    content = data[region.content : region.end]
    if not content.strip():
        return Span(region.content, region.content)
    first = region.content + len(content) - len(content.lstrip())
    last = region.content + len(content.rstrip())
    return Span(line_start(data, first), line_end(data, last))


def replace_block(data: bytes, region: Region, new: bytes) -> Splice:
    """A heading stays, and is not doubled when the new text repeats it."""
    heading = data[region.start : region.content].replace(b"\r\n", b"\n").strip()
    repeated = skip_lines(new, heading.count(b"\n") + 1)
    if heading and new[:repeated].replace(b"\r\n", b"\n").strip() == heading:
        new = new[repeated:]
    new = new.strip(b"\r\n")
    span = block_content(data, region)
    if span.start < span.end:
        return replace_lines(data, span, new)
    return insert_lines(data, span.start, new and new + b"\n")


def without_end(text: bytes) -> bytes:
    return text[:-1].removesuffix(b"\r") if text.endswith(b"\n") else text


def _fitted(data: bytes, span: Span, new: bytes) -> bytes:
    """`new` with line ends to suit `span`. In a mixed file each line that stays keeps its own."""
    if b"\n" not in new or b"\r\n" in new or b"\r" not in data:
        return new
    old = data[span.start : span.end]
    ends, lines = _LINE_END.findall(old), new.split(b"\n")
    if len(set(ends)) < 2:
        return (ends[0] if ends else _end_near(data, span.end)).join(lines)
    old_lines, wanted = _LINE_END.split(old), len(lines) - 1
    most, tail = min(wanted, len(ends)), 0
    while tail < most and lines[-2 - tail] == old_lines[-2 - tail]:
        tail += 1
    head = ends[: most - tail]
    filler = [head[-1] if head else ends[0]] * (wanted - tail - len(head))
    chosen = [*head, *filler, *ends[len(ends) - tail :], b""]
    return b"".join(line + end for line, end in zip(lines, chosen, strict=True))


def _end_near(data: bytes, offset: int) -> bytes:
    """The end of the line at `offset`, or of the last line that has one."""
    end = data.find(b"\n", offset) + 1 or data.rfind(b"\n") + 1
    return b"\r\n" if data.endswith(b"\r\n", 0, end) else b"\n"


def split_body(body: bytes, separator: str | None, data: bytes) -> Substitution:
    """At the first line that is the separator, unless the file `data` puts that in doubt."""
    mark = DEFAULT if separator is None else separator.strip()
    pattern = re.compile(rb"^[ \t]*%b[ \t]*(\r?\n|\Z)" % re.escape(mark.encode()), re.MULTILINE)
    if not (line := pattern.search(body)):
        raise InvalidPayload(f"The body is the old text, a line {mark}, then the new text.")
    if line[1] == b"\r\n":
        # The message itself has CRLF ends, which say nothing about the file's.
        return split_body(re.sub(rb"(?<!\r)\r+\n", b"\n", body), separator, data)
    old, new = without_end(body[: line.start()]), body[line.end() :]
    if separator is None and pattern.search(new):
        through_separator = body[: line.start(1)].rstrip(b" \t")
        if not old or next(occurrences(data, through_separator), None):
            raise InvalidPayload(
                f"Several lines are {mark}, so it is unclear where the old text ends. "
                "Add --sep === and put a line === between old and new."
            )
    if not old:
        raise InvalidPayload("The old text is empty. Use /write, or /append PATH:L4 to insert.")
    # The separator took the old text's last line end, so the new text gives up its own.
    return Substitution(old, new if old.endswith(b"\n") else without_end(new))
