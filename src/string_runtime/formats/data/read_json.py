"""Reading JSON and JSON Lines in bounded memory and time."""

from collections.abc import Iterator
from itertools import chain, islice

from string_runtime.body import MIB, Body
from string_runtime.formats.data.sample import SAMPLE_BYTES, Gap, Path, Sample, fits_whole
from string_runtime.formats.data.spans import Child, children, documents, skip_space
from string_runtime.sfmd.values import Value, parse_json

# Past these, a count is an estimate.
_SCANNED_BYTES = 8 * MIB
_COUNTED = 100_000
_DEEPEST = 8
_SMALL_MEMBER = 1024


def read_json(body: Body) -> Sample | None:
    """None unless the body is an array or object, or several of them in a row."""
    head = body.read(0, 4096)
    start = skip_space(head)
    if not head.startswith((b"[", b"{"), start):
        return None
    data = body.read(0, _SCANNED_BYTES)
    try:
        return _whole(data) if fits_whole(data, body.size) else _Clipper(data, body).sample()
    except ValueError:
        return None


def _parse(data: bytes) -> Value:
    return parse_json(Body.of(data).text())


def _whole(data: bytes) -> Sample:
    try:
        return Sample("JSON", _parse(data))
    except ValueError:
        rows = [_parse(data[row.start : row.end]) for row in _rows(data)]
        return Sample("JSON Lines", rows)


def _rows(data: bytes) -> Iterator[Child]:
    previous = None
    for row in documents(data):
        if data[row.start] not in b"[{" or (previous and data[previous : row.start] == b" "):
            raise ValueError("text among the values")
        previous = row.end
        yield row


class _Clipper:
    """Reads the beginning of each large part, and notes what it left."""

    def __init__(self, data: bytes, body: Body) -> None:
        self._data = data
        self._body = body
        self._gaps: list[Gap] = []

    def sample(self) -> Sample:
        rows = _rows(self._data)
        first, second = next(rows), next(rows, None)
        if first.end is None and len(self._data) == self._body.size:
            raise ValueError("never closed")
        if second is None:
            return Sample("JSON", self._value(first, (), SAMPLE_BYTES), tuple(self._gaps))
        whole = Child(b"", 0, self._body.size)
        items = self._items(whole, chain((first, second), rows), (), SAMPLE_BYTES)
        return Sample("JSON Lines", items, tuple(self._gaps))

    def _size(self, node: Child) -> int:
        return (node.end or self._body.size) - node.start

    def _value(self, node: Child, path: Path, room: int) -> Value:
        if node.end is not None and self._size(node) <= room:
            return _parse(self._data[node.start : node.end])
        opening = chr(self._data[node.start])
        if opening == '"':
            return self._text(node, path, room)
        if opening not in "[{" or len(path) > _DEEPEST:
            raise ValueError("too large to sample")
        read = self._items if opening == "[" else self._members
        return read(node, children(self._data, node.start), path, room)

    def _text(self, node: Child, path: Path, room: int) -> Value:
        text = self._data[node.start : node.start + room].decode(errors="ignore")
        last_escape = text.find("\\", -12)
        text = text if last_escape < 0 else text[:last_escape].rstrip("\\")
        value = str(parse_json(text + '"'))
        self._gaps.append(Gap(path, len(value), self._size(node), exact=False))
        return value

    def _items(self, node: Child, parts: Iterator[Child], path: Path, room: int) -> Value:
        items: list[Value] = []
        for part in parts:
            if items and self._size(part) > room:
                self._note_rest(node, part, parts, path, len(items))
                break
            items.append(self._value(part, (*path, len(items)), room))
            room -= self._size(part) + 8
        return items

    def _members(self, node: Child, parts: Iterator[Child], path: Path, room: int) -> Value:
        # A large member takes half of what is left, so that a cursor after it is still read.
        members: dict[str, Value] = {}
        for part in parts:
            if room < 0:
                self._note_rest(node, part, parts, path, len(members))
                break
            key, share = str(_parse(part.key)), max(room // 2, _SMALL_MEMBER)
            members[key] = self._value(part, (*path, key), share)
            room -= min(share, self._size(part)) + len(part.key)
        return members

    def _note_rest(
        self, node: Child, last: Child, parts: Iterator[Child], path: Path, kept: int
    ) -> None:
        total = kept + 1
        for part in islice(parts, _COUNTED):
            last, total = part, total + 1
        scanned = node.end is not None and node.end <= len(self._data)
        exact = scanned and total <= kept + _COUNTED
        if not exact:
            total = max(total, (total - 1) * self._size(node) // max(1, last.start - node.start))
        self._gaps.append(Gap(path, kept, total, exact))
