"""Finding the text that a failed match most likely meant.

Pieces of the wanted text vote for the line at which it would start, rare pieces counting most.
Only the best few places are then compared in detail, so a large file costs a few dozen scans.
"""

import re
from collections import defaultdict
from difflib import SequenceMatcher
from itertools import islice
from typing import NamedTuple

from string_runtime.text.edits import occurrences
from string_runtime.text.mark import Lines
from string_runtime.text.splice import (
    count_lines,
    line_at,
    line_end,
    line_start,
    skip_lines,
    split_lines,
)

_PIECES = 24
_HITS = 40
_PLACES = 12
_COMPARED = 600
_LEAST_LIKENESS = 0.5


class Near(NamedTuple):
    """`focus` is an offset inside the likeness, which matters in a very long line."""

    lines: Lines
    focus: int
    only_spacing: bool


def find_nearest(data: bytes, wanted: bytes) -> Near | None:
    folded, wanted = data.lower(), wanted.strip()
    lines = split_lines(wanted.lower())
    places = _vote(folded, _pieces(lines)) or _vote(folded, _fragments(lines))
    sought = _squeezed(wanted.lower()[: 4 * _COMPARED])[:_COMPARED]
    best = (_LEAST_LIKENESS, 0.0, -1, 0)
    for start, focus in places:
        end = skip_lines(folded, len(lines), start)
        near = max(start, focus - len(wanted) - 80)
        found = _squeezed(folded[near : min(end, near + 8 * _COMPARED)])[: 2 * _COMPARED]
        blocks = SequenceMatcher(None, sought, found, autojunk=False).get_matching_blocks()
        shared = sum(block.size for block in blocks if block.size > 1)
        score = (shared / len(sought), shared / (len(found) + 1), start, focus)
        if score[:2] > best[:2]:
            best = score
    _, _, start, focus = best
    if start < 0:
        return None
    end = _aligned_end(folded, start, lines)
    first = line_at(data, start)
    only_spacing = b"".join(wanted.split()) in b"".join(data[start:end].split())
    return Near(Lines(first, first + count_lines(data[start:end]) - 1), focus, only_spacing)


def _pieces(lines: list[bytes]) -> dict[bytes, int]:
    """The longest lines and words, each with the index of its first line."""
    numbered = list(enumerate(line.strip()[:200] for line in lines[:200]))[::-1]
    whole = {line: index for index, line in numbered if line}
    words = {
        word: index for index, line in numbered for word in re.findall(rb"[\w\x80-\xff]+", line)
    }
    return {
        piece: kind[piece]
        for kind in (whole, words)
        for piece in sorted(kind, key=len, reverse=True)[: _PIECES // 2]
    }


def _fragments(lines: list[bytes]) -> dict[bytes, int]:
    """For when every word is misspelt."""
    text = b"".join(lines[:1]).strip()
    size = max(2, min(6, len(text) // 3))
    return {text[start : start + size]: 0 for start in range(min(_PIECES, len(text) - size + 1))}


def _vote(data: bytes, pieces: dict[bytes, int]) -> list[tuple[int, int]]:
    """The likeliest starts, each with the offset of the rarest piece found there."""
    votes: defaultdict[int, list[tuple[float, int]]] = defaultdict(list)
    for piece, index in pieces.items():
        hits = list(islice(occurrences(data, piece), _HITS))
        for hit in hits:
            start = skip_lines(data, -index, line_start(data, hit.start))
            votes[start].append((len(piece) / len(hits), hit.start))
    ranked = sorted(votes, key=lambda start: -sum(weight for weight, _ in votes[start]))
    return [(start, max(votes[start])[1]) for start in ranked[:_PLACES]]


def _aligned_end(data: bytes, start: int, lines: list[bytes]) -> int:
    """The wanted text may have a few lines more or fewer than the file has there."""
    if len(lines) > 1:
        for slack in (0, 1, -1, 2, -2, 3, -3):
            last = skip_lines(data, max(0, len(lines) - 1 + slack), start)
            if data[last : line_end(data, last)].split() == lines[-1].split():
                return line_end(data, last)
    return skip_lines(data, len(lines), start)


def _squeezed(text: bytes) -> bytes:
    return b" ".join(text.split())
