"""A page as a flat run of blocks, and writing them as Markdown in which `#anchors` have a place."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from string_runtime.formats.source import Anchor

QUOTE = "> "
BULLET = "- "

_SELF_CONTAINED = frozenset({"article", "aside", "figure", "li", "table"})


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
    """A list item or a quotation. Items of one list have the same `siblings`.

    label: Follows the marker, for a number that Markdown has none for, such as `iv. `.
    """

    marker: str
    siblings: int
    label: str = ""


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
            if text.endswith(" #"):  # which Markdown would take for a closing mark
                text = text[:-1] + "\\#"
            text = f"{'#' * int(block.kind[1])} {text}"
        if block.nests:
            gap, text = _nested(text, block.nests, before)
        before = block.nests
        if not pieces:
            gap = ""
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
        opening += nest.marker + nest.label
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


def anchors_of(written: Written, blocks: Sequence[Block], boxes: Sequence[Box]) -> list[Anchor]:
    """Where each anchor leads. An end of 0 stands for the end of its section."""
    ends: dict[str, int] = {}
    for name, start, end in _extents(blocks, boxes):
        backwards = (written.spans.get(blocks[n]) for n in range(end - 1, start - 1, -1))
        ends.setdefault(name, next((span[1] for span in backwards if span), 0))
    found: dict[str, Anchor] = {}
    for block, (start, _) in written.spans.items():
        for name in block.anchors:
            end = ends.get(name, 0)
            found.setdefault(name, (name, start, end if end > start else 0))
    return list(found.values())


def _extents(blocks: Sequence[Block], boxes: Sequence[Box]) -> Iterator[tuple[str, int, int]]:
    """The anchors of definitions, posts and footnotes, with the blocks that each spans."""
    waiting: dict[Box | None, list[tuple[str, int]]] = {}
    for box in boxes:
        if box.tag == "dt":
            names = (name for block in blocks[box.start : box.end] for name in block.anchors)
            waiting.setdefault(box.parent, []).extend((name, box.start) for name in names)
        elif box.tag == "dd":
            yield from ((name, start, box.end) for name, start in waiting.pop(box.parent, ()))
        elif box.id and box.tag in _SELF_CONTAINED:
            yield box.id, box.start, box.end
