"""The main content of a plainly built page: all but what its author marked as surroundings."""

from string_runtime.formats.html.blocks import Box
from string_runtime.formats.html.layout import Layout, Passage
from string_runtime.formats.html.names import CUES, cues_of

_SURROUNDINGS = frozenset(
    map(CUES.index, ("navigation", "footer", "sidebar", "popup", "promotion", "related"))
)
_NOTE = CUES.index("note")
_SECTIONS = ("article", "main", "section")
_BODY_TEXT = 500


def unmarked(layout: Layout) -> list[Passage]:
    main = layout.main or layout.boxes[0]
    headings = [n for n in range(main.start, main.end) if layout.blocks[n].is_heading]
    title = min(headings, key=lambda n: layout.blocks[n].kind, default=-1)
    marked = layout.covered(box for box in layout.boxes if _surrounds(layout, box, main, title))
    text = _text_box(layout, title)
    return [
        passage
        for passage in layout.passages
        if main.start <= passage.start < main.end
        and not marked[passage.start]
        and (text.start <= passage.start < text.end or layout.makeup(passage)[0] < 0.6)
    ]


def _surrounds(layout: Layout, box: Box, main: Box, title: int) -> bool:
    if not box.parent or (main.parent and box.start <= main.start and main.end <= box.end):
        return False
    if box.tag == "header" and box.parent.tag not in _SECTIONS:
        return not main.parent and not box.start <= title < box.end
    cues = cues_of(box.tag, box.role, box.classes, box.id)
    if not cues & _SURROUNDINGS or _NOTE in cues:
        return False
    blocks = layout.blocks[box.start : box.end]
    if any(block.kind == "pre" for block in blocks) or _is_contents(layout, box, main):
        return False
    if cues_of(box.tag, box.role, "", "") & _SURROUNDINGS:
        return True
    linked, _, share = layout.makeup(box)
    # `has-sidebar` may be said of the whole text, and a section's id comes from its heading.
    wraps = layout.size(box) > layout.size(main) / 2 and (share > 0.5 or not layout.prose)
    titled = blocks[0].is_heading and (linked < 0.3 or box.tag == "section")
    by_class = bool(cues_of(box.tag, "", box.classes, "") & _SURROUNDINGS)
    return (by_class or not titled) and not (wraps and linked < 0.5)


def _is_contents(layout: Layout, box: Box, main: Box) -> bool:
    """A document's own table of contents, whose links all stay on the page."""
    if not main.parent or not main.start < box.start < main.end or box.tag != "nav":
        return False
    text = "".join(block.text for block in layout.blocks[box.start : box.end])
    return text.count("](") == text.count("](#") > 2


def _text_box(layout: Layout, title: int) -> Box:
    """The smallest element with the title and the prose. Lists of links beyond it are menus."""
    if layout.main or layout.prose < _BODY_TEXT:
        return layout.boxes[0]
    holders = (
        box
        for box in reversed(layout.boxes)
        if layout.share(box) > 0.8 and (title < 0 or box.start <= title < box.end)
    )
    return next(holders, layout.boxes[0])
