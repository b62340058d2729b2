"""A page as a flat run of Markdown blocks, and the elements that hold them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

QUOTE = "> "
BULLET = "- "


@dataclass(slots=True, eq=False)
class Box:
    """An element that holds the blocks from `start` up to `end`."""

    tag: str
    parent: "Box | None"
    start: int
    end: int = 0
    role: str = ""
    classes: str = ""
    id: str = ""
    hidden: bool = False


@dataclass(slots=True, eq=False)
class Nest:
    """A list item or a quotation. Items of one list have the same `siblings`."""

    marker: str
    siblings: int


@dataclass(slots=True, eq=False)
class Block:
    """A paragraph (`p`), heading (`h1` to `h6`), code block (`pre`) or `table`.

    text:   Its Markdown, without a heading's or a list's marker.
    size:   How many characters a reader sees; `linked` of them are in links.
    """

    kind: str
    text: str
    size: int
    linked: int
    box: Box
    nests: tuple[Nest, ...]
    anchors: tuple[str, ...]

    @property
    def is_heading(self) -> bool:
        return self.kind[0] == "h"


class Written(NamedTuple):
    """`spans` gives the byte offsets of each block in `markdown`."""

    markdown: bytes
    spans: dict[Block, tuple[int, int]]


def write(blocks: Iterable[Block]) -> Written:
    """Any selection of a page's blocks, in order, makes a well-formed document."""
    pieces: list[bytes] = []
    spans = {}
    offset = 0
    before: tuple[Nest, ...] = ()
    for block in blocks:
        text, gap = block.text, "\n"
        if block.kind[0] == "h":
            closing = "\\#" if text.endswith(" #") else text[-1]
            text = f"{'#' * int(block.kind[1])} {text[:-1]}{closing}"
        if block.nests:
            gap, text = _nested(text, block.nests, before)
        before = block.nests
        gap = gap if pieces else ""
        pieces.append(f"{gap}{text}\n".encode(errors="replace"))
        start, offset = offset + len(gap), offset + len(pieces[-1])
        spans[block] = (start, offset)
    return Written(b"".join(pieces), spans)


def _nested(text: str, nests: tuple[Nest, ...], before: tuple[Nest, ...]) -> tuple[str, str]:
    """The blank line that goes before a block, if any, and the block with its markers."""
    opening = indent = ""
    fresh = None
    for depth, nest in enumerate(nests):
        if fresh is None and (depth >= len(before) or before[depth] is not nest):
            fresh, opening = depth, indent
        opening += nest.marker
        indent += QUOTE if nest.marker == QUOTE else " " * len(nest.marker)
    if fresh is None:
        gap, opening = indent.rstrip() + "\n", indent
    elif before and _follows_closely(nests[fresh], before[fresh : fresh + 1]):
        gap = ""
    else:
        gap = opening[: sum(len(nest.marker) for nest in nests[:fresh])].rstrip() + "\n"
    if "\n" in text:
        first, *rest = text.split("\n")
        text = "\n".join([first, *(indent + line if line else indent.rstrip() for line in rest)])
    return gap, opening + text


def _follows_closely(item: Nest, previous: tuple[Nest, ...]) -> bool:
    # A list can interrupt a paragraph only with a bullet or the number 1.
    if previous:
        return item.marker != QUOTE and item.siblings == previous[0].siblings
    return item.marker in (BULLET, "1. ")
