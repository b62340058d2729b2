"""Finding line boundaries in a body of any size, and its first and last lines."""

from string_runtime.body import KIB, Body

_FIRST_STEP = KIB
_STEP = 256 * KIB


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
    unterminated = body.read(max(0, body.size - 1)) not in (b"\n", b"")
    return sum(chunk.count(b"\n") for chunk in body.chunks()) + unterminated
