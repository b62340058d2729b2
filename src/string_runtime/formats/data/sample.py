"""Reading JSON, JSON Lines or CSV in bounded memory and time.

All of a small result is read, and the beginning of a large one. Undeclared text counts as CSV only
when it could be little else.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

from string_runtime.body import KIB, MIB, Body
from string_runtime.formats.data.csv_records import CsvRows, csv_table, delimiter_of, is_csv
from string_runtime.formats.data.spans import JsonSpan, children, documents, skip_space
from string_runtime.sfmd.values import Value, parse_json
from string_runtime.text.lines import count_lines

# A parsed value takes a few hundred bytes however short it was, so both are limited.
_WHOLE_BYTES = 2 * MIB
_WHOLE_VALUES = 100_000
_SAMPLE_BYTES = 192 * KIB

Path = tuple[str | int, ...]

# Past these, a count is an estimate.
_SCANNED_BYTES = 8 * MIB
_COUNTED = 100_000
_DEEPEST = 8
_SMALL_MEMBER = 1024

_COLUMN_NAME = re.compile(r"[^\W\d][\w./%#-]*(?: [\w./%#-]+){0,3}(?: ?\([^()]{1,12}\))?")
_FEWEST_CELLS = 6


@dataclass(frozen=True, slots=True)
class Gap:
    """The array, object or string at `path` has about `total` parts, of which `kept` were read."""

    path: Path
    kept: int
    total: int
    exact: bool

    @property
    def count(self) -> str:
        if self.exact:
            return f"{self.total:,}"
        return f"about {round(self.total, 2 - len(str(self.total))):,}"


@dataclass(frozen=True, slots=True)
class Sample:
    """`kind` names the format. In any but JSON, `value` is the list of its rows."""

    kind: str
    value: Value
    gaps: tuple[Gap, ...] = ()
    notices: tuple[str, ...] = ()

    @property
    def streamed(self) -> bool:
        """Whether jq is given one row at a time."""
        return self.kind != "JSON"


def _fits_whole(data: bytes, size: int) -> bool:
    # One wide character widens every character of a Python string.
    if size > _WHOLE_BYTES or (size > _WHOLE_BYTES // 2 and not data.isascii()):
        return False
    containers = data.count(b"{") + data.count(b"[")
    return sum(map(data.count, b",;\t\n")) + 4 * containers <= _WHOLE_VALUES


def read_json(body: Body) -> Sample | None:
    """None unless the body is an array or object, or several of them in a row."""
    head = body.read(0, 4096)
    start = skip_space(head)
    if not head.startswith((b"[", b"{"), start):
        return None
    data = body.read(0, _SCANNED_BYTES)
    try:
        return _whole_json(data) if _fits_whole(data, body.size) else _Clipper(data, body).sample()
    except ValueError:
        return None


def _parse(data: bytes) -> Value:
    return parse_json(Body.of(data).text())


def _whole_json(data: bytes) -> Sample:
    try:
        return Sample("JSON", _parse(data))
    except ValueError:
        rows = [_parse(data[row.start : row.end]) for row in _json_rows(data)]
        return Sample("JSON Lines", rows)


def _json_rows(data: bytes) -> Iterator[JsonSpan]:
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
        rows = _json_rows(self._data)
        first, second = next(rows), next(rows, None)
        if first.end is None and len(self._data) == self._body.size:
            raise ValueError("never closed")
        if second is None:
            return Sample("JSON", self._value(first, (), _SAMPLE_BYTES), tuple(self._gaps))
        whole = JsonSpan(b"", 0, self._body.size)
        items = self._items(whole, chain((first, second), rows), (), _SAMPLE_BYTES)
        return Sample("JSON Lines", items, tuple(self._gaps))

    def _size(self, node: JsonSpan) -> int:
        return (node.end or self._body.size) - node.start

    def _value(self, node: JsonSpan, path: Path, room: int) -> Value:
        if node.end is not None and self._size(node) <= room:
            return _parse(self._data[node.start : node.end])
        opening = chr(self._data[node.start])
        if opening == '"':
            return self._text(node, path, room)
        if opening not in "[{" or len(path) > _DEEPEST:
            raise ValueError("too large to sample")
        read = self._items if opening == "[" else self._members
        return read(node, children(self._data, node.start), path, room)

    def _text(self, node: JsonSpan, path: Path, room: int) -> Value:
        text = self._data[node.start : node.start + room].decode(errors="ignore")
        last_escape = text.find("\\", -12)
        if last_escape >= 0:  # which the cut may have split
            text = text[:last_escape].rstrip("\\")
        value = str(parse_json(text + '"'))
        self._gaps.append(Gap(path, len(value), self._size(node), exact=False))
        return value

    def _items(self, node: JsonSpan, parts: Iterator[JsonSpan], path: Path, room: int) -> Value:
        items: list[Value] = []
        for part in parts:
            if items and self._size(part) > room:
                self._note_rest(node, part, parts, path, len(items))
                break
            items.append(self._value(part, (*path, len(items)), room))
            room -= self._size(part) + 8
        return items

    def _members(self, node: JsonSpan, parts: Iterator[JsonSpan], path: Path, room: int) -> Value:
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
        self, node: JsonSpan, last: JsonSpan, parts: Iterator[JsonSpan], path: Path, kept: int
    ) -> None:
        total = kept + 1
        for part in islice(parts, _COUNTED):
            last, total = part, total + 1
        scanned = node.end is not None and node.end <= len(self._data)
        exact = scanned and total <= kept + _COUNTED
        if not exact:
            total = max(total, (total - 1) * self._size(node) // max(1, last.start - node.start))
        self._gaps.append(Gap(path, kept, total, exact))


def read_csv(body: Body, media: str) -> Sample | None:
    """Raises ValueError for a body that is declared to be CSV, and is malformed."""
    declared = is_csv(media)
    if not declared and not _COLUMN_NAME.match(Body.of(body.read(0, 64)).text().lstrip('\r\n"')):
        return None
    data = body.read(0, _WHOLE_BYTES)
    whole = _fits_whole(data, body.size)
    if not whole:
        data = _whole_rows(data[:_SAMPLE_BYTES])
    if not data or not (declared or _is_unmistakably_csv(data)):
        return None
    table = csv_table(data, declared=declared)
    rows: list[Value] = list(table.records())
    gaps = () if whole else (_unread_csv_rows(body, data, len(rows)),)
    return Sample("CSV", rows, gaps, table.notices)


def _whole_rows(data: bytes) -> bytes:
    """Up to the last line end that is outside quotes."""
    end = data.rfind(b"\n")
    quotes = data.count(b'"', 0, end)
    while quotes % 2 and end > 0:
        end, later = data.rfind(b"\n", 0, end), end
        quotes -= data.count(b'"', end + 1, later)
    return data[: end + 1]


def _unread_csv_rows(body: Body, data: bytes, kept: int) -> Gap:
    lines = count_lines(body)
    # Lines are rows only while no cell spans lines.
    plain = data.count(b"\n") == kept + 1
    exact = plain and not any(b'"' in chunk for chunk in body.chunks())
    return Gap((), kept, lines - 1 if plain else lines * kept // data.count(b"\n"), exact)


def _is_unmistakably_csv(data: bytes) -> bool:
    """Distinct short names, rows of just that width, and no spaces after commas as in prose."""
    delimiter = delimiter_of(data, "\t;,")
    try:
        header, *rows = CsvRows(data, delimiter, trim=False)
    except ValueError:
        return False
    names = all(len(name) <= 40 and _COLUMN_NAME.fullmatch(name) for name in header)
    if delimiter == "\t" or not names or not 2 <= len(set(header)) == len(header):
        return False
    count = spaced = 0
    for row in rows:
        if len(row) != len(header):
            return False
        count += 1
        if any(cell.startswith(" ") for cell in row):
            spaced += 1
    return count >= 2 and count * len(header) >= _FEWEST_CELLS and spaced * 4 < count
