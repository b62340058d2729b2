"""Which blocks of a page are its main content."""

from collections.abc import Sequence

from string_runtime.sources.html.blocks import Block, Box


def choose(blocks: Sequence[Block], boxes: Sequence[Box]) -> list[bool]:
    keep = [True] * len(blocks)
    for box in boxes:
        if box.hidden or box.tag in ("nav", "footer", "aside") or box.role == "navigation":
            keep[box.start : box.end] = [False] * (box.end - box.start)
    return keep if any(keep) else [True] * len(blocks)
