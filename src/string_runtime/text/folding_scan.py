"""The lines of an output that are worth judging, read in bounded memory.

Those are all the lines of a modest output. Of a large one they are both ends, and what is around
each failure between them.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import stringzilla

from string_runtime.body import KIB, Body
from string_runtime.text.folding_ranks import is_failure
from string_runtime.text.folding_signs import FAILURE_CLUES

# No step works on more than this at once, so a thread that scans lets the event loop run.
_PIECE = 256 * KIB
_END = 256 * KIB
_MOST_LINES_OF_AN_END = 4000
_LONGEST_LINE = 2000
_BEFORE_FAILURE, _AFTER_FAILURE = 6, 12
_MOST_FAILURES = 1000
_MOST_ALIKE = 40
_PARTS_OF_NAMES = (b"_err", b"/err", b"-err", b"_fail", b"/fail", b"_exception")
_HEX_DIGITS = b"0123456789abcdef"


class OutputLine(NamedTuple):
    """`number` counts from 1. Of a very long line, `text` is only a part."""

    number: int
    text: str
    is_whole: bool


def scan(output: Body) -> tuple[list[OutputLine], int]:
    """The lines in order, and how many the output has."""
    found: list[OutputLine] = []
    alike: Counter[bytes] = Counter()
    count = offset = 0
    for piece in _pieces(output):
        chosen: set[int] = set()
        length = piece.count(b"\n")
        if offset < _END:
            chosen.update(range(min(length, _MOST_LINES_OF_AN_END)))
        offset += len(piece)
        if offset > output.size - _END:
            chosen.update(range(max(0, length - _MOST_LINES_OF_AN_END), length))
        if len(chosen) < length:
            for index in _failures(piece, alike):
                start, end = index - _BEFORE_FAILURE, index + _AFTER_FAILURE
                chosen.update(range(max(0, start), min(length, end)))
        if chosen:
            lines = piece.split(b"\n")
            for index in sorted(chosen):
                line = lines[index]
                found.append(OutputLine(count + index + 1, _text(line), len(line) <= _LONGEST_LINE))
        count += length
    return found, count


def _pieces(output: Body) -> Iterator[bytes]:
    """Whole lines, each with its newline. A line longer than a piece loses its middle."""
    rest = b""
    for offset in range(0, output.size, _PIECE):
        data = rest + output.read(offset, _PIECE)
        cut = data.rfind(b"\n") + 1
        rest = data[cut:][:_PIECE]
        if cut:
            yield data[:cut]
    if rest:
        yield rest + b"\n"


def _failures(piece: bytes, alike: Counter[bytes]) -> Iterator[int]:
    """The indexes of lines that tell of a failure. `alike` counts those found, by their letters."""
    if alike.total() >= _MOST_FAILURES:
        return
    lowered = b"\n" + piece.lower()
    clues = [clue for clue in map(str.encode, FAILURE_CLUES) if stringzilla.contains(lowered, clue)]
    if clues:
        for name in _PARTS_OF_NAMES:
            lowered = lowered.replace(name, b"_")
    clues = [clue.lstrip(b"\n") for clue in clues if stringzilla.contains(lowered, clue)]
    if not clues:
        return
    lines, lowered_lines = piece.split(b"\n"), lowered[1:].split(b"\n")
    shapes = piece.translate(None, _HEX_DIGITS).split(b"\n")
    # Lines that differ only in their digits are judged once.
    samples = dict(zip(shapes, range(len(shapes)), strict=True))
    failing = {
        shape
        for shape, index in samples.items()
        if alike[shape] < _MOST_ALIKE and _has_failure(lines[index], lowered_lines[index], clues)
    }
    if not failing:
        return
    for index, shape in enumerate(shapes):
        if shape in failing and alike[shape] < _MOST_ALIKE:
            alike[shape] += 1
            yield index


def _has_failure(line: bytes, lowered: bytes, clues: Sequence[bytes]) -> bool:
    return any(map(lowered.__contains__, clues)) and is_failure(_text(line))


def _text(line: bytes) -> str:
    if len(line) > _LONGEST_LINE:
        line = line[: _LONGEST_LINE // 2] + " … ".encode() + line[-_LONGEST_LINE // 2 :]
    return line.decode(errors="replace")
