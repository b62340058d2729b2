"""Between byte offsets and lines."""

from string_runtime.sfmd.document import Span


class LineIndex:
    """Line numbers of offsets. It counts from the last answer, so ascending questions are cheap."""

    def __init__(self, source: bytes) -> None:
        self._source = source
        self._offset = 0
        self._line = 1

    def at(self, offset: int) -> int:
        if offset >= self._offset:
            self._line += self._source.count(b"\n", self._offset, offset)
        else:
            self._line -= self._source.count(b"\n", offset, self._offset)
        self._offset = offset
        return self._line


def whole_lines(source: bytes, start: int, end: int, floor: int = 0) -> Span:
    """The span grown to its first line's start, but not below `floor`, and its last line's end."""
    first = max(floor, source.rfind(b"\n", 0, start) + 1)
    return Span(first, source.find(b"\n", max(start, end - 1)) + 1 or len(source))


def own_lines(source: bytes, start: int, end: int, floor: int) -> Span | None:
    """The `whole_lines` of a span, unless other text comes before it on its line."""
    span = whole_lines(source, start, end, floor)
    return None if source[span.start : start].strip() else span
