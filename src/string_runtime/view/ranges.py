"""`#L10-L40` and `#B2048`: addresses that work in any text."""

import re

from string_runtime.body import Body
from string_runtime.errors import InvalidTarget
from string_runtime.sfmd.document import Span

LINE_RANGE = re.compile(r"L(\d{1,12})(?:(-)(?:L?(\d{1,12}))?)?")
BYTE_RANGE = re.compile(r"B(\d{1,15})(?:-B?(\d{1,15}))?")


def byte_span(body: Body, address: re.Match[str]) -> Span:
    start, end = int(address[1]), int(address[2] or body.size)
    if start > min(end, body.size):
        raise InvalidTarget(f"No bytes {address[0]}: there are {body.size}.")
    return Span(start, min(end, body.size))


def line_span(body: Body, address: re.Match[str]) -> tuple[Span, int, int]:
    """The bytes of the lines, and the first and last of them that exist."""
    first = int(address[1])
    last = int(address[3] or (body.size + first if address[2] else first))
    if not 1 <= first <= last:
        raise InvalidTarget(f"{address[0]} is not a range: lines count up from L1.")
    start, passed = _after_lines(body, 0, first - 1)
    if start >= body.size and first > 1:
        raise InvalidTarget(f"No line {first}: the last is L{passed}.")
    end, count = _after_lines(body, start, last - first + 1)
    return Span(start, end), first, first + max(count, 1) - 1


def _after_lines(body: Body, offset: int, wanted: int) -> tuple[int, int]:
    """The offset `wanted` lines on, or the end; and how many lines that passed."""
    passed, unterminated = 0, False
    for chunk in body.chunks(offset) if wanted else ():
        if passed + (count := chunk.count(b"\n")) >= wanted:
            return offset + len(chunk) - len(chunk.split(b"\n", wanted - passed)[-1]), wanted
        passed, offset, unterminated = passed + count, offset + len(chunk), chunk[-1:] != b"\n"
    return offset, passed + unterminated
