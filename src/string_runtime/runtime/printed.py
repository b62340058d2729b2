"""The view of a script's output: its own lines, but that records in them are shown compactly."""

import ast
import json
import re
import warnings
from collections.abc import Iterator

from string_runtime.body import KIB, MIB, Body
from string_runtime.formats.data.present import DataView, present_data
from string_runtime.formats.terminal import clean
from string_runtime.sfmd.values import compact_json
from string_runtime.text.splice import line_end

# As `scripting` writes data, with no spaces. What a script spelled with `json.dumps` stays so.
_DATA_LINE = re.compile(rb'^\[?\{"[^"\n]*":[^ \n].*[\]}]$', re.MULTILINE)
_SCANNED_UP_TO = 64 * MIB
# As `print` writes a record or a list of them. Reading that is far slower than reading JSON.
_PYTHON_RECORDS = re.compile(rb"(?<![^\s])\[?\{'[^'\n]*': ")
_PYTHON_TOKEN = re.compile(rb"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+"|[\[\]{}\n]""")
_PYTHON_UP_TO = 256 * KIB
_SHORT_LINE = 120
_FEW_FIELDS = 8
# What Python printed stays as it is unless the view is at most this part of it.
_WORTH_IT = 0.75


def show_printed(output: Body, budget: int) -> tuple[Body, bool]:
    """The text, and whether it leaves out some of the data."""
    text = clean(output)
    if text.size > _SCANNED_UP_TO:
        return text, False
    printed = text.read()
    pieces: list[bytes] = []
    position, omits = 0, False
    for start, end, data in sorted([*_data_lines(printed), *_python_records(printed)]):
        view = _view_of(data, budget) if start >= position else None
        is_python = data != printed[start:end]
        if not view or (is_python and len(view.text) > _WORTH_IT * (end - start)):
            continue
        before = printed[position:start]
        if start and printed[start - 1 : start] != b"\n":
            before = before.rstrip(b" ") + b"\n"
        pieces += (before, view.text.encode(errors="replace"))
        position, omits = end, omits or view.omits
        if printed[end : end + 1] == b" ":
            pieces.append(b"\n")
            position += 1
    if not pieces:
        return text, False
    return Body.of(b"".join([*pieces, printed[position:]])), omits


def _data_lines(printed: bytes) -> Iterator[tuple[int, int, bytes]]:
    # A search stops every other thread, so it takes a MiB of lines at a time.
    start = 0
    while start < len(printed):
        end = line_end(printed, start + MIB)
        for line in _DATA_LINE.finditer(printed, start, end):
            yield line.start(), line.end(), line[0]
        start = end


def _python_records(printed: bytes) -> Iterator[tuple[int, int, bytes]]:
    """Where each begins and ends, and its JSON. It stands between spaces or on its own line."""
    position = 0 if len(printed) <= _PYTHON_UP_TO else len(printed)
    while found := _PYTHON_RECORDS.search(printed, position):
        start = found.start()
        position = _closing(printed, start)
        if position - start <= _SHORT_LINE or printed[position : position + 1].strip():
            continue
        try:
            with warnings.catch_warnings(action="ignore"):
                value = ast.literal_eval(printed[start:position].decode())
            data = compact_json(value).encode()
        except (SyntaxError, TypeError, ValueError, RecursionError, MemoryError):
            continue
        # JSON has no tuples, and only text for keys.
        if json.loads(data) == value:
            yield start, position, data


def _closing(printed: bytes, start: int) -> int:
    """The offset after the bracket that closes the one at `start`, or else the end of its line."""
    depth = 0
    for token in _PYTHON_TOKEN.finditer(printed, start):
        if token[0] in (b"[", b"{"):
            depth += 1
        elif token[0] in (b"]", b"}"):
            depth -= 1
        if depth == 0 or token[0] == b"\n":
            return token.end()
    return len(printed)


def _view_of(data: bytes, budget: int) -> DataView | None:
    if len(data) <= _SHORT_LINE:
        return None
    keep_urls = len(data) < budget and _was_picked(data)
    return present_data(Body.of(data), "application/json", budget, keep_urls=keep_urls)


def _was_picked(data: bytes) -> bool:
    """Records of a few fields are the script's own choice, so their URLs are not left out."""
    return data.count(b'":') <= _FEW_FIELDS * data.count(b'{"')
