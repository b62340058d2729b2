"""`#L10-L40` and `#B2048`: addresses that work in any text."""

import re

from string_runtime.body import Body
from string_runtime.errors import InvalidTarget
from string_runtime.sfmd.document import Span
from string_runtime.text.lines import after_lines, count_lines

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
    start = after_lines(body, 0, first - 1)
    if start >= body.size and first > 1:
        raise InvalidTarget(f"No line {first}: the last is L{count_lines(body)}.")
    end = after_lines(body, start, last - first + 1)
    return Span(start, end), first, first + max(count_lines(body.slice(start, end)), 1) - 1
