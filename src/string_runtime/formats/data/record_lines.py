"""What line filters see of JSON: one line for each record, each valid JSON by itself.

The body is read once, through a window. A value that fits in the window is checked by Python's own
decoder, and a larger one is taken apart. Bytes are read as Latin-1, so that offsets stay those of
the body and a record is copied as it was spelled.
"""

import json
import re
import sys
import unicodedata
from codecs import BOM_UTF8
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

from string_runtime.body import KIB, Body, Spool

_WINDOW = 512 * KIB
_SAMPLE = 20
# With fewer fields of its own than these, an object is a wrapper around its lists, or may be one.
_FEW_FIELDS = 6
_MANY_FIELDS = 15
_LARGE = object()
# No JSON holds this character, so it can end a record until the line breaks inside are gone.
_RECORD_END = "\0"

_SPACE = r"[ \t\r\n]*+"
_CHARACTERS = r'(?:[^"\\\x00-\x1f]++|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*+'
_KEY = rf'"{_CHARACTERS}"{_SPACE}:{_SPACE}'
# For each opener: what comes before its first value, what before each other, and its end.
_PUNCTUATION = {
    "[": (re.compile(rf"{_SPACE}(?!\])"), re.compile(f"{_SPACE},{_SPACE}"), "]"),
    "{": (re.compile(_SPACE + _KEY), re.compile(f"{_SPACE},{_SPACE}{_KEY}"), "}"),
}
_BLANKS = re.compile(_SPACE)
_IN_STRING = re.compile(_CHARACTERS)
_BREAK = re.compile(rb"\n[ \t\n]*+")
_ESCAPE = re.compile(rb"\\(?:[\\/]|u[dD][89abAB]..\\u[dD][c-fC-F]..|u....)")
# Numbers are only checked, so none is too long. `int` refuses NaN and Infinity.
_DECODER = json.JSONDecoder(parse_int=len, parse_float=len, parse_constant=int)


def record_lines(body: Body) -> Body | None:
    """None when the body is not one JSON array or object.

    An array's records are its items. An object's are the items of its lists of objects and the
    members of its maps from ids to like objects, at any depth; a last line has what is left of it.
    """
    reader, records, rest = _JsonReader(body), _RecordWriter(), _RecordWriter()
    try:
        reader.take(_BLANKS)
        if reader.next_character() == "[":
            _write_records(reader, records)
        elif reader.next_character() != "{":
            return None
        elif _split(reader, "", records, rest):
            rest.write(_RECORD_END)
        reader.take(_BLANKS)
    except (ValueError, RecursionError):
        return None
    if reader.next_character():
        return None
    lines = records.flush()
    for chunk in rest.flush().body().chunks():
        lines.write(chunk)
    return lines.body()


class _RecordWriter:
    """Collects JSON text, without its line breaks and needless escapes. No piece splits one."""

    def __init__(self) -> None:
        self._spool = Spool(limit=sys.maxsize)
        self._pending = bytearray()

    def write(self, piece: str) -> None:
        self._pending += piece.encode("latin-1")
        if len(self._pending) > _WINDOW:
            self.flush()

    def flush(self) -> Spool:
        text = _BREAK.sub(b"", bytes(self._pending).replace(b"\r", b"\n"))
        text = _ESCAPE.sub(lambda escape: _unescaped(escape[0]), text)
        self._spool.write(text.replace(_RECORD_END.encode(), b"\n"))
        self._pending.clear()
        return self._spool


@lru_cache(maxsize=8192)
def _unescaped(escape: bytes) -> bytes:
    """Controls, lone surrogates and Unicode's own line breaks stay escaped."""
    character: str = json.loads(b'"%s"' % escape)
    if character in '"\\' or unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp"):
        return escape
    return character.encode()


class _JsonReader:
    """A place in JSON text that moves forward. Text that is not JSON raises `ValueError`."""

    def __init__(self, body: Body) -> None:
        self._body = body
        self._start = 0
        self._text = ""
        self.position = len(BOM_UTF8) if body.read(0, len(BOM_UTF8)) == BOM_UTF8 else 0

    def _index(self) -> int:
        """The place in `_text`, which has a window's length after it, or all that is left."""
        index = self.position - self._start
        ends_early = self._start + len(self._text) < self._body.size
        if index < 0 or (ends_early and index + _WINDOW > len(self._text)):
            self._text = self._body.read(self.position, 2 * _WINDOW).decode("latin-1")
            self._start, index = self.position, 0
        return index

    def next_character(self) -> str:
        index = self._index()
        return self._text[index : index + 1]

    def take(self, pattern: re.Pattern[str]) -> str | None:
        index = self._index()
        found = pattern.match(self._text, index)
        if not found:
            return None
        self.position += found.end() - index
        return found[0]

    def _close(self, closer: str) -> None:
        if self.next_character() != closer:
            raise ValueError(f"{closer} is missing")
        self.position += 1

    def peek(self) -> tuple[Any, str]:
        """The next value and its text. A value that the window does not hold is `_LARGE`."""
        index = self._index()
        try:
            value, end = _DECODER.raw_decode(self._text, index)
        except json.JSONDecodeError:
            if self._start + len(self._text) == self._body.size:
                raise
            return _LARGE, ""
        return value, self._text[index:end]

    def parts(self) -> Iterator[str]:
        """The comma and key before each value of an array or object. The caller takes the value."""
        if self.next_character() not in _PUNCTUATION:
            raise ValueError("not a value")
        pattern, later, closer = _PUNCTUATION[self.next_character()]
        self.position += 1
        while (lead := self.take(pattern)) is not None:
            yield lead
            pattern = later
        self.take(_BLANKS)
        self._close(closer)

    def first_parts(self, count: int) -> list[Any]:
        """The first values in the next array or object, up to a large one, without moving on."""
        start, values = self.position, []
        for _ in islice(self.parts(), count):
            value, text = self.peek()
            values.append(value)
            if value is _LARGE:
                break
            self.position += len(text)
        self.position = start
        return values

    def copy(self, out: _RecordWriter) -> None:
        """Move past the next value, and write it."""
        value, text = self.peek()
        if value is not _LARGE:
            self.position += len(text)
            out.write(text)
            return
        opener = self.next_character()
        out.write(opener)
        if opener == '"':
            self.position += 1
            while characters := self.take(_IN_STRING):
                out.write(characters)
            self._close('"')
            out.write('"')
            return
        for lead in self.parts():
            out.write(lead)
            self.copy(out)
        out.write("]" if opener == "[" else "}")


def _write_records(reader: _JsonReader, records: _RecordWriter) -> None:
    """Each item of an array, or each member of an object as an object of its own."""
    keyed = reader.next_character() == "{"
    for lead in reader.parts():
        if keyed:
            records.write("{" + lead.lstrip(", \t\r\n"))
        reader.copy(records)
        records.write("}" + _RECORD_END if keyed else _RECORD_END)


def _split(reader: _JsonReader, lead: str, records: _RecordWriter, rest: _RecordWriter) -> bool:
    """Take the records out of the next value. What is left, if anything, follows `lead`."""
    value, text = reader.peek()
    opener = reader.next_character()
    if value is _LARGE and opener == "[":
        start = reader.position
        next(reader.parts(), None)
        all_records = reader.next_character() == "{"
        reader.position = start
    elif value is _LARGE and opener == "{":
        all_records = _are_alike(reader.first_parts(_SAMPLE))
    else:
        all_records = _is_collection(value)
    if all_records:
        _write_records(reader, records)
        return False
    if opener != "{" or (value is not _LARGE and _is_one_record(value, len(text))):
        rest.write(lead)
        reader.copy(rest)
        return True
    kept = False
    for key in reader.parts():
        before = key if kept else lead + "{" + key.lstrip(", \t\r\n")
        kept |= _split(reader, before, records, rest)
    if kept:
        rest.write("}")
    return kept


def _is_collection(value: object) -> bool:
    """Whether it is a list of objects, or a map from ids to like objects."""
    if isinstance(value, dict):
        return _are_alike(list(islice(value.values(), _SAMPLE)))
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _are_alike(values: list[Any]) -> bool:
    """Whether they are several objects, and each shares half its keys with the first."""
    if len(values) < 2 or not all(isinstance(value, dict) and value for value in values):
        return False
    return all(2 * len(values[0].keys() & value.keys()) >= len(value) for value in values)


def _records_in(value: object) -> list[object]:
    if isinstance(value, list):
        return value if _is_collection(value) else []
    if not isinstance(value, dict):
        return []
    if _is_collection(value):
        return list(value.values())
    return [record for member in value.values() for record in _records_in(member)]


def _is_one_record(value: dict[str, object], size: int) -> bool:
    """Whether an object's own fields outweigh its lists, as an issue's do its labels."""
    inner = _records_in(value)
    if not inner:
        return True
    fields = sum(not isinstance(member, list | dict) for member in value.values())
    if fields < _FEW_FIELDS or len(inner) >= fields:
        return False
    return fields >= _MANY_FIELDS or 2 * len(json.dumps(inner)) < size
