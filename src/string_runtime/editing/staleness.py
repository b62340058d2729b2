"""Refusing an edit whose line numbers or block may no longer mean what the topic saw."""

from dataclasses import replace

from string_runtime.calls.call import Call
from string_runtime.documents.reads import editor
from string_runtime.editing.target import address_of
from string_runtime.editing.writing import changed_on_disk, describe_rows, mark_of
from string_runtime.effects.disk.file import DiskFile, digest
from string_runtime.errors import Conflict
from string_runtime.formats.code.symbols import Symbol
from string_runtime.sfmd.words import quote
from string_runtime.text.diff import GAP, excerpt
from string_runtime.text.mark import Lines, overlap
from string_runtime.text.splice import count_lines
from string_runtime.text.text import Text

_AROUND = 3
_WARNINGS = 30


async def refuse_stale(call: Call, file: DiskFile, text: Text, lines: Lines) -> None:
    """Raise if someone else has changed the file since `lines` were shown."""
    if overlap(mark_of(call, file).stale, lines):
        around = _around(text, lines)
        rows = excerpt(text.data, around)
        raise await changed_on_disk(
            call, file, text, rows, f"/edit {address_of(file.label, around)}"
        )


def refuse_doubtful(call: Call, file: DiskFile, text: Text, symbol: Symbol) -> None:
    """Raise if the symbol may take in more or less than is meant, and has not been shown."""
    if symbol.doubtful and overlap(mark_of(call, file).unseen, symbol.lines):
        raise Conflict(
            f"#{symbol.address} does not parse, so {symbol.lines} may not be its true lines. "
            "Nothing was written. Open it first, or add --force.\n"
            + describe_rows(call, excerpt(text.data, symbol.lines)),
            f"/open {quote(f'{file.label}#{symbol.address}')}",
        )


def refuse_moved(call: Call, file: DiskFile, text: Text, lines: Lines, new: bytes) -> None:
    """Raise if the topic's own edits have shifted `lines` since they were shown.

    The number could then be the old view's or the last diff's. The refusal shows both readings and
    lets this same text through at either, so that other edits planned with it are still caught.
    """
    mark = mark_of(call, file)
    first, last = mark.locate(lines.first), mark.locate(lines.last)
    attempt = f"{call.word} {digest(new)[:16]}"
    if (first, last) == lines or f"{attempt} {lines}" in mark.warned:
        return
    moved = Lines(first, last) if first and last and first <= last else None
    readings = sorted(filter(None, {lines, moved}))
    warned = (*mark.warned[-_WARNINGS:], *(f"{attempt} {reading}" for reading in readings))
    editor(call.services).marks.put(call.topic.id, file.path, replace(mark, warned=warned))
    if readings[0].last + 1 >= readings[-1].first:
        rows = excerpt(text.data, Lines(readings[0].first, max(each.last for each in readings)))
    else:
        rows = [*excerpt(text.data, readings[0], 10), GAP, *excerpt(text.data, readings[1], 10)]
    fate = f"moved {lines} to {moved}" if moved else f"replaced or removed {lines}"
    numbers = " or ".join(map(str, filter(None, (moved, lines))))
    raise Conflict(
        f"Your earlier edits {fate}. Nothing was written. Send the same text again to {numbers}, "
        f"as numbered now:\n{describe_rows(call, rows)}".rstrip(),
        f"/{call.word} {address_of(file.label, moved)}"
        if moved
        else f"/edit {address_of(file.label, _around(text, lines))}",
    )


def _around(text: Text, lines: Lines) -> Lines:
    total = max(1, count_lines(text.data))
    return Lines(max(1, min(lines.first, total) - _AROUND), min(total, lines.last + _AROUND))
