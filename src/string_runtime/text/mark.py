"""What a topic knows of one file: which version, which lines, and under which numbers."""

import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from string_runtime.text.splice import Shift

END = sys.maxsize


class Lines(NamedTuple):
    """Inclusive."""

    first: int
    last: int

    def __str__(self) -> str:
        return f"L{self.first}" if self.first == self.last else f"L{self.first}-L{self.last}"


ALL = Lines(1, END)


class Version(NamedTuple):
    """A checksum of the bytes; for a file that was too large to hash, only its `stat` stamp."""

    digest: str
    stamp: str = ""

    def matches(self, other: "Version") -> bool:
        if self.digest and other.digest:
            return self.digest == other.digest
        return self.stamp == other.stamp != ""


class Move(NamedTuple):
    """The lines that were shown as `first` to `last` are now `by` further down, or gone."""

    first: int
    last: int
    by: int | None


@dataclass(frozen=True, slots=True)
class Mark:
    """
    unseen:  Lines that were never shown in full, so that an overwrite would lose them blindly.
    stale:   Lines not shown since someone else changed the file.
    moves:   Numbers that the topic's own edits have made ambiguous.
    viewed:  Lines were shown after the topic's last edit.
    warned:  Edits that were refused for an ambiguous number, and may be sent again.
    """

    version: Version
    unseen: tuple[Lines, ...] = (ALL,)
    stale: tuple[Lines, ...] = ()
    moves: tuple[Move, ...] = ()
    viewed: bool = False
    warned: tuple[str, ...] = ()

    def finding(self, version: Version) -> "Mark":
        """The mark once the file turns out to be at `version`."""
        return self if self.version.matches(version) else Mark(version, stale=(ALL,))

    def numbered(self, lines: Lines) -> "Mark":
        """After `lines` were shown, though perhaps not in full."""
        moves = (Move(*rest, move.by) for move in self.moves for rest in _outside(move, lines))
        return replace(self, stale=_without(self.stale, lines), moves=tuple(moves), viewed=True)

    def shown(self, lines: Lines) -> "Mark":
        return replace(self.numbered(lines), unseen=_without(self.unseen, lines))

    def edited(self, version: Version, shift: Shift | None, total: int) -> "Mark":
        """After the topic's own edit to a file of `total` lines."""
        if shift is None:
            return replace(self, version=version, viewed=False)
        unmoved: tuple[Lines, ...] = (Lines(1, total),)
        for move in self.moves:
            unmoved = _without(unmoved, Lines(move.first, move.last))
        known = (*self.moves, *(Move(*lines, 0) for lines in unmoved))
        moves = (part for move in known for part in _moved(move, shift) if part.by != 0)
        return Mark(version, _carried(self.unseen, shift), _carried(self.stale, shift), (*moves,))

    def locate(self, number: int) -> int | None:
        """Where the line that was last shown as `number` is now."""
        by = next((move.by for move in self.moves if move.first <= number <= move.last), 0)
        return None if by is None else number + by

    def dump(self) -> str:
        return json.dumps(
            [self.version, self.unseen, self.stale, self.moves, self.viewed, self.warned]
        )

    @classmethod
    def load(cls, text: str) -> "Mark":
        version, unseen, stale, moves, viewed, warned = json.loads(text)
        return cls(
            Version(*version),
            tuple(map(Lines._make, unseen)),
            tuple(map(Lines._make, stale)),
            tuple(map(Move._make, moves)),
            viewed,
            tuple(warned),
        )


def overlap(ranges: tuple[Lines, ...], lines: Lines) -> bool:
    return any(max(first, lines.first) <= min(last, lines.last) for first, last in ranges)


def _without(ranges: tuple[Lines, ...], lines: Lines) -> tuple[Lines, ...]:
    return tuple(rest for whole in ranges for rest in _outside(whole, lines))


def _outside(whole: Lines | Move, lines: Lines) -> Iterator[Lines]:
    if whole.first < lines.first:
        yield Lines(whole.first, min(whole.last, lines.first - 1))
    if whole.last > lines.last:
        yield Lines(max(whole.first, lines.last + 1), whole.last)


def _moved(move: Move, shift: Shift) -> Iterator[Move]:
    if move.by is None:
        yield move
        return
    start = shift.line - move.by
    end = start + shift.removed
    parts = (
        Move(move.first, min(move.last, start - 1), move.by),
        Move(max(move.first, start), min(move.last, end - 1), None),
        Move(max(move.first, end), move.last, move.by + shift.added - shift.removed),
    )
    yield from (part for part in parts if part.first <= part.last)


def _carried(ranges: tuple[Lines, ...], shift: Shift) -> tuple[Lines, ...]:
    """New lines belong to a range if any that they replace did, since they may keep its text."""

    def carry(number: int, inside: int) -> int:
        if number < shift.line or number == END:
            return number
        below = number >= shift.line + shift.removed
        return number + shift.added - shift.removed if below else inside

    last_added = shift.line + shift.added - 1
    carried = (Lines(carry(first, shift.line), carry(last, last_added)) for first, last in ranges)
    return tuple(lines for lines in carried if lines.first <= lines.last)
