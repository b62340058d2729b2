"""The lines of a PDF's page as Markdown, with a table wherever they fall into columns.

A PDF has no tables, only words at places. Words keep their order whether or not a table is found.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from string_runtime.formats import inert

# Fewer cells than this may line up by chance, as the stretched spaces of justified text do.
_FEWEST_CELLS = 6
_MOST_COLUMNS = 60
_MOST_WRAPPED_LINES = 4
_WORDLESS = re.compile(r"[\W\d]*")
_LIST_MARK = re.compile(r"[^\w\s]|\(?\w{1,2}[.)]|\[\d+\]")


class Phrase(NamedTuple):
    """Words that stand close together on a line, and their two edges."""

    text: str
    left: float
    right: float


Line = Sequence[Phrase]
Column = tuple[float, float]


def write_lines(lines: Sequence[Line]) -> str:
    written = []
    start = 0
    while start < len(lines):
        end = _end_of_run(lines, start)
        run = lines[start:end]
        pieces = list(_between_captions(run))
        if not _are_apart(pieces, run) and (table := _table(run)):
            written.append(table)
        else:
            written += (_table(piece) or _plain(piece) for piece in pieces)
        start = end
    return "\n".join(written).strip().replace("\n\n\n", "\n\n")


def _table(lines: Sequence[Line]) -> str:
    rows = _rows(lines) if len(lines) > 1 and any(map(_is_split, lines)) else []
    if not rows:
        return ""
    cells = [[inert.escape(cell) for cell in row] for row in rows]
    return f"\n{inert.table(cells)}\n"


def _plain(lines: Sequence[Line]) -> str:
    return "\n".join(inert.plain_line(" ".join(each.text for each in line)) for line in lines)


def _are_apart(pieces: Sequence[Sequence[Line]], run: Sequence[Line]) -> bool:
    """Whether they are several tables, which as one would have columns that none of them has."""
    if len(pieces) == 1:
        return False
    widths = [len(_columns(piece)) for piece in pieces if _table(piece)]
    return len(widths) > 1 and len(_columns(run)) > max(widths)


def _between_captions(run: Sequence[Line]) -> Iterator[Sequence[Line]]:
    """A run that is not one table may be several, with a short line at the margin between them."""
    margin = min(line[0].right for line in run)
    for _, piece in groupby(run, lambda line: not _is_split(line) and line[0].left < margin):
        yield list(piece)


def _end_of_run(lines: Sequence[Line], start: int) -> int:
    """Split lines follow one another, with at most a few between them that fit in one cell."""
    end = start + 1
    if not _is_split(lines[start]):
        return end
    for at in range(start + 1, len(lines)):
        if _is_split(lines[at]):
            end = at + 1
            continue
        whole = Phrase("", lines[at][0].left, lines[at][-1].right)
        crossed = _overlapped(whole, [(each.left, each.right) for each in lines[end - 1]])
        if len(crossed) > 1 or at - end >= _MOST_WRAPPED_LINES:
            break
    return end


def _is_split(line: Line) -> bool:
    """The gap after a bullet or an item's number makes no column."""
    return len(line) > 2 or (len(line) == 2 and not _LIST_MARK.fullmatch(line[0].text))


def _rows(lines: Sequence[Line]) -> list[list[str]]:
    """Empty unless the lines make a table."""
    columns = _columns(lines)
    rows: list[list[str]] = []
    last = -1
    aligned = 0
    for line in lines:
        overlaps = [_overlapped(phrase, columns) for phrase in line]
        if not all(overlaps):
            return []
        places = [each[0] for each in overlaps]
        if len(line) > 1:
            aligned += sum(len(each) == 1 and places.count(each[0]) == 1 for each in overlaps)
        # A cell that wraps goes on in the same column, or began on a line of its own in a later
        # one. A number there is a row of its own.
        if not rows or places[0] < last or _WORDLESS.fullmatch(line[0].text):
            rows.append([""] * len(columns))
        for phrase, place in zip(line, places, strict=True):
            rows[-1][place] = f"{rows[-1][place]} {phrase.text}".strip()
        last = places[-1]
    split = sum(len(line) for line in lines if len(line) > 1)
    filled = sum(bool(cell) for row in rows for cell in row)
    # Cells may span columns, but two lines alone must agree throughout.
    needed = split if len(rows) == 2 else split * 3 / 4
    is_regular = aligned >= max(_FEWEST_CELLS, needed) and len(columns) <= max(map(len, lines)) + 1
    is_dense = 2 * filled > len(rows) * len(columns)
    return rows if is_regular and is_dense and len(rows) > 1 else []


def _columns(lines: Sequence[Line]) -> list[Column]:
    """The fullest lines go first, so a heading that spans two columns does not join them."""
    columns: list[Column] = []
    for line in sorted(lines, key=len, reverse=True):
        for phrase in line:
            overlapped = _overlapped(phrase, columns)
            if not overlapped:
                columns.append((phrase.left, phrase.right))
            elif len(overlapped) == 1:
                left, right = columns[overlapped[0]]
                columns[overlapped[0]] = (min(left, phrase.left), max(right, phrase.right))
            if len(columns) > _MOST_COLUMNS:
                return []
    return sorted(columns)


def _overlapped(phrase: Phrase, columns: Sequence[Column]) -> list[int]:
    return [
        at
        for at, (left, right) in enumerate(columns)
        if phrase.left <= right and left <= phrase.right
    ]
