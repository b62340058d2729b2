"""Lines in a body of any size, and the addresses `#L10-L40` and `#B2048` that work in any text."""

import re

from string_runtime.body import KIB, Body
from string_runtime.errors import InvalidTarget
from string_runtime.sfmd.document import Span

_FIRST_STEP = KIB
_STEP = 256 * KIB
LINE_RANGE = re.compile(r"L(\d{1,12})(?:(-)(?:L?(\d{1,12}))?)?")
BYTE_RANGE = re.compile(r"B(\d{1,15})(?:-B?(\d{1,15}))?")


def after_lines(body: Body, offset: int, count: int) -> int:
    """The offset `count` line ends past `offset`, or the end."""
    step = _FIRST_STEP
    while count > 0 and (chunk := body.read(offset, step)):
        if (found := chunk.count(b"\n")) >= count:
            return offset + len(chunk) - len(chunk.split(b"\n", count)[-1])
        count, offset, step = count - found, offset + len(chunk), min(4 * step, _STEP)
    return offset


def before_lines(body: Body, offset: int, count: int) -> int:
    """Where the `count` lines that end at `offset` begin."""
    if count <= 0:
        return offset
    offset, step = offset - 1, _FIRST_STEP
    while offset > 0:
        start = max(0, offset - step)
        chunk = body.read(start, offset - start)
        if (found := chunk.count(b"\n")) >= count:
            return start + len(chunk.rsplit(b"\n", count)[0]) + 1
        count, offset, step = count - found, start, min(4 * step, _STEP)
    return 0


def count_lines(body: Body) -> int:
    ends = sum(chunk.count(b"\n") for chunk in body.chunks())
    last_byte = body.read(max(0, body.size - 1))
    return ends if last_byte in (b"\n", b"") else ends + 1


def byte_span(body: Body, address: re.Match[str]) -> Span:
    start, end = int(address[1]), int(address[2] or body.size)
    if start > min(end, body.size):
        raise InvalidTarget(f"No bytes {address[0]}: there are {body.size}.")
    return Span(start, min(end, body.size))


def line_span(body: Body, address: re.Match[str]) -> tuple[Span, int, int]:
    """The bytes of the lines, and the first and last of them that exist."""
    first = int(address[1])
    last = int(address[3] or first)
    if address[2] and not address[3]:  # `L10-` runs to the end
        last += body.size
    if not 1 <= first <= last:
        raise InvalidTarget(f"{address[0]} is not a range: lines count up from L1.")
    start = after_lines(body, 0, first - 1)
    if start >= body.size and first > 1:
        raise InvalidTarget(f"No line {first}: the last is L{count_lines(body)}.")
    end = after_lines(body, start, last - first + 1)
    return Span(start, end), first, first + max(count_lines(body.slice(start, end)), 1) - 1
