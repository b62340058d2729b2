"""Where a page's `#anchors` lead in its Markdown."""

from collections.abc import Iterator, Sequence

from string_runtime.formats.html.blocks import Block, Box, Written
from string_runtime.formats.source import Anchor

_SELF_CONTAINED = frozenset({"article", "aside", "figure", "li", "table"})


def anchors_of(written: Written, blocks: Sequence[Block], boxes: Sequence[Box]) -> list[Anchor]:
    """A definition, a post or a footnote ends where it does; anything else, with its section."""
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
    waiting: dict[Box | None, list[tuple[str, int]]] = {}
    for box in boxes:
        if box.tag == "dt":
            names = (name for block in blocks[box.start : box.end] for name in block.anchors)
            waiting.setdefault(box.parent, []).extend((name, box.start) for name in names)
        elif box.tag == "dd":
            yield from ((name, start, box.end) for name, start in waiting.pop(box.parent, ()))
        elif box.id and box.tag in _SELF_CONTAINED:
            yield box.id, box.start, box.end
