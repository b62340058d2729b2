"""Exchanging several stretches of a source at once."""

from collections.abc import Iterable

Edit = tuple[int, int, bytes]
"""From which offset to which, and what stands there instead."""


def edited(source: bytes, edits: Iterable[Edit], start: int = 0, end: int | None = None) -> bytes:
    """`source[start:end]` with the edits made. Their offsets are those of the whole `source`."""
    pieces, position = list[bytes](), start
    for first, last, replacement in sorted(edits):
        pieces += (source[position:first], replacement)
        position = max(position, last)
    return b"".join(pieces) + source[position:end]
