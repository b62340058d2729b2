"""Finding the old text of `/replace`, or saying what to try instead."""

from itertools import islice

from string_runtime.body import off_loop
from string_runtime.calls.call import Call
from string_runtime.documents.reads import editor
from string_runtime.editing.target import address_of
from string_runtime.editing.writing import describe_rows, mark_of
from string_runtime.effects.disk.file import DiskFile, refuse_oversize
from string_runtime.errors import Conflict, NotFound, StringError, TooLarge
from string_runtime.sfmd.document import Span
from string_runtime.sfmd.words import quote
from string_runtime.text.diff import excerpt
from string_runtime.text.edits import Substitution, occurrences
from string_runtime.text.mark import Lines
from string_runtime.text.nearest import find_nearest
from string_runtime.text.splice import count_lines, line_at
from string_runtime.text.text import Text

MOST_MATCHES = 1_000_000
_LISTED = 5
_COUNTED = 1000
_WIDTH = 400


async def find_matches(
    call: Call, file: DiskFile, text: Text, change: Substitution, within: Span, *, every: bool
) -> list[Span]:
    def search() -> list[Span]:
        found = occurrences(text.data[within.start : within.end], change.old, overlapping=not every)
        if within.start:
            found = (Span(start + within.start, end + within.start) for start, end in found)
        return list(islice(found, 1 + (MOST_MATCHES if every else _COUNTED)))

    spans = await off_loop(len(text.data), search)
    if not spans:
        raise await _not_found(call, file, text, change)
    if len(spans) > 1 and not every:
        raise _ambiguous(call, file, text, spans)
    if len(spans) > MOST_MATCHES:
        raise TooLarge(f"More than {MOST_MATCHES:,} matches in {file.label}. Use a shell.")
    refuse_oversize(file.label, len(spans) * (len(change.new) - len(change.old)))
    return spans


def _ambiguous(call: Call, file: DiskFile, text: Text, spans: list[Span]) -> StringError:
    starts = {line_at(text.data, span.start): span.start for span in spans[_LISTED - 1 :: -1]}
    places = {Lines(line, line): starts[line] for line in sorted(starts)}
    rows = [
        row for lines, start in places.items() for row in excerpt(text.data, lines, focus=start)
    ]
    _note_shown(call, file, *places)
    count = f"Over {_COUNTED}" if len(spans) > _COUNTED else len(spans)
    return Conflict(
        f"{count} matches in {file.label}. Add text around the one that you mean, or --all.\n"
        + describe_rows(call, rows)
    )


async def _not_found(call: Call, file: DiskFile, text: Text, change: Substitution) -> StringError:
    cause = f"No match in {file.label}."
    if b"[secret:" in change.old:
        cause += " A mask never matches the secret that it hides."
    near = await off_loop(8 * (len(text.data) + 4096), lambda: find_nearest(text.data, change.old))
    if not near or text.binary:
        empty = "" if count_lines(text.data) else " It is empty."
        return NotFound(cause + empty, f"/edit {quote(file.label)}")
    _note_shown(call, file, near.lines)
    remark = ", which differs only in white space" if near.only_spacing else ""
    rows = excerpt(text.data, near.lines, 30, near.focus)
    # Lines are offered for replacing only when all of them can be shown.
    complete = all(row.number and len(row.text) <= _WIDTH for row in rows)
    return NotFound(
        f"{cause} Nearest is {near.lines}{remark}:\n" + describe_rows(call, rows, _WIDTH),
        f"/{'replace' if complete else 'edit'} {address_of(file.label, near.lines)}",
    )


def _note_shown(call: Call, file: DiskFile, *shown: Lines) -> None:
    """The numbers in an error may be used at once."""
    mark = mark_of(call, file)
    for lines in shown:
        mark = mark.numbered(lines)
    editor(call.services).remember(call.topic.id, file.path, mark, file.data)
