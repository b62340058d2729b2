"""Numbered lines and bounded diffs. Every number is the file's: the old one for a removed line."""

from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from itertools import islice
from typing import NamedTuple

from string_runtime.text.mark import Lines
from string_runtime.text.splice import (
    changed_lines,
    common_prefix,
    count_lines,
    line_at,
    line_start,
    skip_lines,
    split_lines,
)
from string_runtime.text.text import readable

_MASK_MARGIN = 8192


class Row(NamedTuple):
    """`focus` is the byte to keep in view when `text` is too long. Number 0 makes it a remark."""

    number: int
    sign: str
    text: bytes
    focus: int = 0


class _Hunk(NamedTuple):
    old_line: int
    new_line: int
    removed: bytes
    added: bytes


GAP = Row(0, "", "…".encode())


def excerpt(data: bytes, lines: Lines, limit: int = 20, focus: int = 0) -> list[Row]:
    """At most `limit` of the lines, from both ends. `focus` is an offset in `data`."""
    if lines.last - lines.first >= limit:
        head = Lines(lines.first, lines.first + limit // 2 - 1)
        tail = Lines(lines.last - limit // 2 + 1, lines.last)
        return [*excerpt(data, head, limit, focus), GAP, *excerpt(data, tail, limit, focus)]
    offset = skip_lines(data, lines.first - 1)
    texts = _lines_from(data, offset, lines.last - lines.first + 1)
    rows = []
    for number, text in enumerate(texts, lines.first):
        rows.append(Row(number, "|", text, focus - offset if focus - offset < len(text) else 0))
        offset += len(text)
    return rows


def _lines_from(data: bytes, offset: int, count: int) -> list[bytes]:
    return split_lines(data[offset : skip_lines(data, count, offset)])


def diff(
    old: bytes, new: bytes, context: int = 2, limit: int = 50, window: int = 1000
) -> list[Row]:
    """At most `limit` rows and a remark. The cost follows what is shown, not the files' size."""
    rows: list[Row] = []
    line, offset = 1, 0  # a line of `new` and where it starts
    after = 0  # the line after the last change shown

    def unchanged(first: int, last: int) -> list[Row]:
        nonlocal line, offset
        offset, line = skip_lines(new, first - line, offset), first
        texts = _lines_from(new, offset, last - first + 1)
        return [Row(number, "|", text) for number, text in enumerate(texts, first)]

    context = min(context, limit // 3)
    for hunk in _hunks(old, new, window):
        if len(rows) + 2 * context + 3 > limit and after:
            break
        first = max(hunk.new_line - context, 1)
        if after:
            rows += unchanged(after, min(after + context, hunk.new_line) - 1)
            if first > after + context:
                rows.append(GAP)
            first = max(first, after + context)
        rows += unchanged(min(first, hunk.new_line), hunk.new_line - 1)
        rows += _changes(hunk, limit - len(rows))
        after = hunk.new_line + count_lines(hunk.added)
    else:
        room = max(0, min(context, limit - len(rows)))
        return rows + unchanged(after, after + room - 1) if after else []
    return [*rows, Row(0, "", f"… more changes from L{hunk.new_line} on".encode())]


def _changes(hunk: _Hunk, room: int) -> Iterator[Row]:
    sides = (hunk.removed, hunk.added)
    counts = [count_lines(side) for side in sides]
    heads = [_lines_from(side, 0, room) for side in sides]
    for side, (sign, first) in enumerate((("-", hunk.old_line), ("+", hunk.new_line))):
        count, other = counts[side], heads[1 - side]
        share = max(room // 2, room - counts[1 - side])
        shown = min(count, max(1, share if count <= share else share - 1))
        for index, text in enumerate(heads[side][:shown]):
            focus = common_prefix(text, other[index]) if index < len(other) else 0
            yield Row(first + index, sign, text, focus)
        if shown < count:
            yield Row(0, "", f"… {sign} {Lines(first + shown, first + count - 1)}".encode())


def _hunks(old: bytes, new: bytes, window: int) -> Iterator[_Hunk]:
    """Lines are aligned `window` at a time, starting from each difference."""
    start, end, new = changed_lines(old, new)
    old_line = new_line = line_at(old, start)
    old = old[start:end]
    while old or new:
        same = line_start(old, common_prefix(old, new))
        passed = old.count(b"\n", 0, same)
        old, new, old_line, new_line = old[same:], new[same:], old_line + passed, new_line + passed
        cuts = skip_lines(old, window), skip_lines(new, window)
        left, right = split_lines(old[: cuts[0]]), split_lines(new[: cuts[1]])
        steps = SequenceMatcher(None, left, right).get_opcodes()
        if cuts != (len(old), len(new)):
            if len(steps) == 1 and steps[0][0] != "equal":
                yield _Hunk(old_line, new_line, old, new)
                return
            # What follows the last match may only be an effect of where the windows end.
            if steps[-1][0] != "equal":
                steps.pop()
        old_end = new_end = 0
        for kind, old_start, old_end, new_start, new_end in steps:
            if kind != "equal":
                removed, added = left[old_start:old_end], right[new_start:new_end]
                yield _Hunk(
                    old_line + old_start, new_line + new_start, b"".join(removed), b"".join(added)
                )
        old, new = old[skip_lines(old, old_end) :], new[skip_lines(new, new_end) :]
        old_line, new_line = old_line + old_end, new_line + new_end


def render(rows: list[Row], mask: Callable[[str], str], width: int = 160) -> str:
    """Secrets are masked before a long line is clipped, or half of one could show."""
    return "\n".join(
        f"{row.number} {row.sign} {_clip(row, mask, width)}" if row.number else row.text.decode()
        for row in rows
    )


def _clip(row: Row, mask: Callable[[str], str], width: int) -> str:
    focus = max(0, row.focus)
    near = max(0, focus - _MASK_MARGIN)
    text = mask(readable(row.text[near : focus + _MASK_MARGIN])).removesuffix("\n")
    if len(text) <= width:
        return text
    start = len(mask(readable(row.text[near:focus]))) - width // 3
    start = max(0, min(start, len(text) - width))
    end = start + width
    return ("…" if start else "") + text[start:end] + ("…" if end < len(text) else "")


def numbered(data: bytes, first: int, last: int) -> str:
    """`data` in full, as lines `first` to `last`."""
    texts = islice(readable(data).split("\n"), last - first + 1)
    return "\n".join([f"{number} | {text}" for number, text in enumerate(texts, first)])
