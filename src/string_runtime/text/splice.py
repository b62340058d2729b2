"""One stretch of bytes exchanged for another, and what that does to line numbers.

Lines count from 1 and end at LF. Large inputs are only ever scanned by `bytes` methods, and
copied or counted a MiB at a time, so that other threads run in between.
"""

from typing import NamedTuple

from string_runtime.body import MIB, Body
from string_runtime.text.lines import after_lines, before_lines

_STRIDE = 1 << 16


class Shift(NamedTuple):
    """From `line` on, `removed` lines gave way to `added` lines."""

    line: int
    removed: int
    added: int

    def reversed(self) -> "Shift":
        return Shift(self.line, self.added, self.removed)


class Splice(NamedTuple):
    start: int
    end: int
    new: bytes

    def apply(self, data: bytes) -> bytes:
        # A large join lets other threads run, but only if it is of `bytes` and not of views.
        whole = Body.of(data)
        return b"".join([*whole.chunks(0, self.start), self.new, *whole.chunks(self.end)])

    def shift(self, data: bytes) -> Shift | None:
        """None when every line keeps its number."""
        # Only the lines that the splice touches are compared: a search of the whole file would
        # misplace the change in a run of equal lines.
        start, end = line_start(data, self.start), self.end
        written = data[start : self.start] + self.new
        if line_start(data, end) != end or lacks_line_end(written):
            end = line_end(data, end)
        old, new = data[start:end], written + data[self.end : end]
        if count_lines(old) == count_lines(new):
            return None
        old, new = (text + b"\n" if lacks_line_end(text) else text for text in (old, new))
        changed = changed_lines(old, new)
        return Shift(
            line_at(data, start) + old.count(b"\n", 0, changed.start),
            old.count(b"\n", changed.start, changed.end),
            changed.new.count(b"\n"),
        )


def difference(old: bytes, new: bytes) -> Splice:
    """The shortest splice that turns `old` into `new`."""
    start = common_prefix(old, new)
    kept = _common_run(old, new, min(len(old), len(new)) - start, backwards=True)
    return Splice(start, len(old) - kept, new[start : len(new) - kept])


def changed_lines(old: bytes, new: bytes) -> Splice:
    """The shortest splice of whole lines that turns `old` into `new`."""
    start = line_start(old, common_prefix(old, new))
    kept = _common_run(old, new, min(len(old), len(new)) - start, backwards=True)
    if any(line_start(data, len(data) - kept) != len(data) - kept for data in (old, new)):
        kept = len(old) - line_end(old, len(old) - kept)
    return Splice(start, len(old) - kept, new[start : len(new) - kept])


def common_prefix(first: bytes, second: bytes) -> int:
    return _common_run(first, second, min(len(first), len(second)), backwards=False)


def _common_run(first: bytes, second: bytes, limit: int, *, backwards: bool) -> int:
    def piece(data: bytes) -> bytes:
        start = len(data) - length - stride if backwards else length
        return data[start : start + stride]

    length, stride = 0, _STRIDE
    while stride := min(stride, limit - length):
        if piece(first) == piece(second):
            length += stride
        else:
            stride //= 2
    return length


def lacks_line_end(data: bytes) -> bool:
    return bool(data) and not data.endswith(b"\n")


def count_lines(data: bytes) -> int:
    ends = line_at(data, len(data)) - 1
    return ends + 1 if lacks_line_end(data) else ends


def line_at(data: bytes, offset: int) -> int:
    starts = range(0, offset, MIB)
    return 1 + sum(data.count(b"\n", start, min(start + MIB, offset)) for start in starts)


def line_start(data: bytes, offset: int) -> int:
    return data.rfind(b"\n", 0, offset) + 1


def line_end(data: bytes, offset: int) -> int:
    """Just past the next LF, or the end."""
    return data.find(b"\n", offset) + 1 or len(data)


def skip_lines(data: bytes, count: int, offset: int = 0) -> int:
    """Where the line `count` lines below the one at `offset` starts; above it when negative."""
    body = Body.of(data)
    return before_lines(body, offset, -count) if count < 0 else after_lines(body, offset, count)


def split_lines(data: bytes) -> list[bytes]:
    """With their ends. Unlike `splitlines`, a lone CR ends nothing."""
    *whole, rest = data.split(b"\n")
    return [line + b"\n" for line in whole] + ([rest] if rest else [])
