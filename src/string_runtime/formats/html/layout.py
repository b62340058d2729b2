"""A page as passages, with sums over any part of it in constant time.

A passage is a run of blocks with one container. It is kept or set aside whole, so that a document
is never thinned out paragraph by paragraph.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, groupby
from math import log1p

from string_runtime.formats.html.blocks import Block, Box

_FLOW = frozenset(
    {"p", "h1", "h2", "h3", "h4", "h5", "h6", "pre", "table", "caption", "blockquote"}
    | {"ul", "ol", "li", "dl", "dt", "dd"}
)
_APART_IF_NAMED = frozenset({"p", "ul", "ol", "dl", "table"})
_FRAME_TAGS = ("nav", "footer", "dialog")
_FRAME_ROLES = ("navigation", "contentinfo", "dialog")
# Servers that stream a page send its parts hidden, for a script to put in place.
_STREAMED = re.compile(r"S:[0-9a-f]+")
_PROSE = 80
_FAMILY = 3
_WHOLE_TEXT = 1500


@dataclass(slots=True)
class Passage:
    """The blocks from `start` up to `end`."""

    box: Box
    start: int
    end: int


Part = Box | Passage


class Layout:
    """Prose is the text of long blocks, outside links, that is neither hidden nor in a menu.

    hidden:     For each block, whether a reader never sees it.
    passages:   Those that a reader sees.
    candidates: Those of them that are not in a menu, footer or dialog.
    main:       The element that the author marked as the main content.
    """

    def __init__(self, blocks: Sequence[Block], boxes: Sequence[Box]) -> None:
        self.blocks, self.boxes = blocks, boxes
        self.sizes = [0, *accumulate([block.size for block in blocks])]
        self._linked = [0, *accumulate([block.linked for block in blocks])]
        unlinked = [block.size - block.linked for block in blocks]
        own = [size if size >= _PROSE else 0 for size in unlinked]
        self._prose = [0, *accumulate(own)]
        self.hidden = self.covered([box for box in boxes if box.hidden and not self._revealed(box)])
        frame = [box for box in boxes if box.tag in _FRAME_TAGS or box.role in _FRAME_ROLES]
        off = self.covered(frame, self.hidden)
        self._prose = [0, *accumulate([0 if o else n for n, o in zip(own, off, strict=True)])]
        self.prose = self._prose[-1]
        self.shown = sum([block.size for block, o in zip(blocks, off, strict=True) if not o])
        mains = (box for box in boxes if box.tag == "main" or box.role == "main")
        self.main = max((m for m in mains if not self.hidden[m.start]), key=self.size, default=None)
        if self.main and self.size(self.main) < _PROSE and self._is_late(self.main):
            self.main = None
        self.passages = list(self._passages())
        self.candidates = [passage for passage in self.passages if not off[passage.start]]

    @cached_property
    def cards(self) -> dict[Box, tuple[float, float]]:
        """Siblings that are alike, such as posts or products: for each, the logarithm of how many
        they are, and their share of the page.
        """
        families: dict[tuple[Box | None, str], list[Box]] = {}
        for box in self.boxes:
            if box.classes and box.end - box.start > 1:
                families.setdefault((box.parent, box.classes.partition(" ")[0]), []).append(box)
        cards = {}
        for family in families.values():
            if len(family) >= _FAMILY:
                sizes = list(map(self.size, family))
                total = sum(sizes)
                if max(sizes) < 0.6 * total:
                    found = (log1p(len(family)), min(1.0, total / (self.shown + 1)))
                    cards.update(dict.fromkeys(family, found))
        return cards

    def size(self, part: Part) -> int:
        return self.sizes[part.end] - self.sizes[part.start]

    def share(self, part: Part) -> float:
        """How much of the page's prose it holds."""
        return (self._prose[part.end] - self._prose[part.start]) / (self._prose[-1] + 1)

    def makeup(self, part: Part) -> tuple[float, float, float]:
        """How much of it is links, how much is prose, and its `share`."""
        start, end = part.start, part.end
        size = self.sizes[end] - self.sizes[start] or 1
        prose = self._prose[end] - self._prose[start]
        linked = self._linked[end] - self._linked[start]
        return linked / size, prose / size, prose / (self.prose + 1)

    def holding(self, box: Box, size: float) -> Box:
        """The nearest of `box` and its ancestors that is at least this large."""
        while box.parent and self.sizes[box.end] - self.sizes[box.start] < size:
            box = box.parent
        return box

    def covered(self, parts: Iterable[Part], already: Sequence[bool] = ()) -> list[bool]:
        """For each block, whether it is in one of `parts`."""
        marks = list(already) or [False] * len(self.blocks)
        for part in parts:
            marks[part.start : part.end] = [True] * (part.end - part.start)
        return marks

    def _revealed(self, box: Box) -> bool:
        """Some pages hide all that they have to say until their scripts have run."""
        whole = self.share(box) > 0.5 and self.size(box) > _WHOLE_TEXT
        return whole or bool(_STREAMED.fullmatch(box.id))

    def _is_late(self, main: Box) -> bool:
        """Whether the text that belongs in `main` was sent after it, hidden."""
        later = (box for box in self.boxes if box.hidden and box.start >= main.end)
        return any(map(self._revealed, later))

    def _passages(self) -> Iterator[Passage]:
        start = 0
        for box, run in groupby([_container(block.box) for block in self.blocks]):
            end = start + len(list(run))
            if not self.hidden[start]:
                yield Passage(box, start, end)
            start = end


def _container(box: Box) -> Box:
    while box.tag in _FLOW and box.parent and not box.hidden:
        if box.classes and box.tag in _APART_IF_NAMED:
            break
        box = box.parent
    return box
