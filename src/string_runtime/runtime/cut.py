"""Cutting a text into parts that each fit a reply. Only a window of the text is ever read."""

import re
from typing import NamedTuple

from string_runtime.body import Body
from string_runtime.calls.result import Form
from string_runtime.reply import defuse
from string_runtime.sfmd.scan import aligned_text, events

_FENCE = re.compile(rb"[ \t>]*(`{3,}|~{3,})")
_CLOSING_ROOM = 16


class Part(NamedTuple):
    """`text` as shown; the offset at which the rest begins; and what must open the next part."""

    text: str
    rest: int
    carry: str = ""


class _Block(NamedTuple):
    kind: str
    start: int
    end: int


def first_part(body: Body, form: Form, start: int, end: int, room: int, carry: str = "") -> Part:
    """The longest well-cut beginning of `body[start:end]` that takes at most `room` characters."""
    opening = carry.encode() if len(carry) <= room // 2 else b""
    window = opening + body.read(start, min(end - start, 8 * room))
    if end - start <= 4 * room and len(text := _shown(window)) <= room:
        return Part(text, end)
    characters = window.decode(errors="surrogateescape")
    allowed = room - _CLOSING_ROOM
    while True:
        limit = max(_byte_length(characters[:allowed]), len(opening) + 1)
        if form is Form.MARKDOWN:
            ahead = window[: _byte_length(characters[: 2 * room])]
            cut, closing, carry = _cut_markdown(ahead, len(opening), limit)
        else:
            cut, closing, carry = _cut_line(window, len(opening), limit), "", ""
        text = _shown(window[:cut]) + closing
        if len(text) <= room or allowed <= len(opening):
            return Part(text[:room], start + cut - len(opening), carry)
        allowed = allowed * 3 // 4


def last_part(body: Body, room: int) -> tuple[str, int]:
    """The end of `body` in at most `room` characters, and the offset at which it begins."""
    window = body.read(max(0, body.size - 4 * room)).decode(errors="surrogateescape")[-room:]
    while True:
        cut = window.find("\n", 0, len(window) // 2)
        if cut < 0:
            cut = window.find(" ", 0, len(window) // 2)
        window = window[cut + 1 :]
        data = window.encode(errors="surrogateescape")
        if len(text := _shown(data)) <= room:
            return text, body.size - len(data)
        window = window[len(window) // 4 + 1 :]


def _byte_length(characters: str) -> int:
    return len(characters.encode(errors="surrogateescape"))


def _shown(data: bytes) -> str:
    return defuse(data.decode(errors="replace").removesuffix("\n"))


def _cut_line(window: bytes, floor: int, limit: int) -> int:
    """After the last whole line. A line too long for any part is cut after a word."""
    if line := window.rfind(b"\n", floor, limit) + 1:
        following = window.find(b"\n", limit, line + limit)
        if following >= 0 or len(window) < line + limit or line > (floor + limit) // 2:
            return line
    return window.rfind(b" ", (floor + limit) // 2, limit) + 1 or limit


def _cut_markdown(window: bytes, floor: int, limit: int) -> tuple[int, str, str]:
    """Where to cut, what closes this part, and what opens the next."""
    heading, blocks = _blocks_at(window, limit)
    for block in blocks:
        line = window.rfind(b"\n", 0, block.start) + 1
        if line > floor and block.end - line <= limit:
            stranded = block is blocks[0] and heading is not None and heading > floor
            return (heading or line) if stranded else line, "", _reopening(window, blocks, line)[1]
    cut = _cut_line(window, floor, limit)
    return cut, *_reopening(window, blocks, cut)


def _blocks_at(window: bytes, offset: int) -> tuple[int | None, list[_Block]]:
    """The nested blocks around `offset`, outermost first, and the heading just before them."""
    heading = None
    blocks: list[_Block] = []
    for event, span in events(aligned_text(window)):
        if not (isinstance(event, dict) and "Start" in event):
            continue
        if span["start"] > offset:
            break
        tag = event["Start"]
        kind = tag if isinstance(tag, str) else next(iter(tag))
        if kind in ("Emphasis", "Strong", "Link", "Image", "TableCell"):
            continue
        if span["end"] > offset:
            blocks.append(_Block(kind, span["start"], span["end"]))
        elif not blocks:
            heading = window.rfind(b"\n", 0, span["start"]) + 1 if kind == "Heading" else None
    return heading, blocks


def _reopening(window: bytes, blocks: list[_Block], cut: int) -> tuple[str, str]:
    """A cut fence is closed and opened again; a cut table repeats its header."""
    for block in blocks:
        line = window.rfind(b"\n", 0, block.start) + 1
        lines = window[line:cut].split(b"\n", 2)
        if block.kind == "Table" and len(lines) == 3:
            return "", b"\n".join([*lines[:2], b""]).decode(errors="replace")
        if block.kind == "CodeBlock" and len(lines) > 1 and (fence := _FENCE.match(lines[0])):
            return "\n" + fence[0].decode(), lines[0].decode(errors="replace") + "\n"
    return "", ""
