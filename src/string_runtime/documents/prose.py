"""A converted document as `/grep` reads it, and what is said beside a match in any document.

The Markdown that a web page or an office file becomes has marks that its reader never saw. They
would hide a match, as in `\\_\\_init\\_\\_`, and fill the reply. Its lines keep their numbers.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence

from string_runtime.sfmd.document import Document, Region

# Code comes first, since a backslash in it is its own.
_CODE_OR_ESCAPE = re.compile(rb"(`++).*?\1|\\([!-/:-@\[-`{-~])", re.DOTALL)
_LIST_ITEM = re.compile(rb" *(?:[-*+]|\d+[.)]) | +\S")
_REST_OF_ITEM = re.compile(rb"(?:\n* +(?![-*+] |\d+[.)] )\S.*\n?)+")
_LONGEST_REST = 240


def as_read(document: Document, is_sought: Callable[[str], object]) -> bytes:
    """Without escapes, and with each link as its label unless its address `is_sought`."""
    source = document.source
    cuts = []
    for link in document.links:
        if link.label and not _is_only_in_address(document, link.label, link.target, is_sought):
            cuts += [(link.start, link.label.start), (link.label.end, link.end)]
    pieces: list[bytes] = []
    position = 0
    for start, end in sorted(cuts):
        pieces += (source[position:start], b"\n" * source.count(b"\n", start, end))
        position = end
    text = b"".join([*pieces, source[position:]])
    return _CODE_OR_ESCAPE.sub(lambda found: found[2] or found[0], text)


def _is_only_in_address(
    document: Document, label: tuple[int, int], target: str, is_sought: Callable[[str], object]
) -> bool:
    return bool(is_sought(target)) and not is_sought(
        document.source[slice(*label)].decode(errors="replace")
    )


def rest_of_item(text: bytes, start: int, end: int) -> str:
    """What follows the line from `start` to `end` in its list item, if that is short."""
    rest = _LIST_ITEM.match(text, start) and _REST_OF_ITEM.match(text, end)
    if not rest or len(rest[0]) > _LONGEST_REST:
        return ""
    return " ".join(rest[0].decode(errors="replace").split())


def parents_of_namesakes(regions: Sequence[Region]) -> dict[str, str]:
    """A title that several sections share says little, so by their ids, their parents' titles."""
    titles = Counter(region.title for region in regions)
    parents = {}
    above: list[Region] = []
    for region in regions:
        if not region.level:
            continue
        while above and above[-1].level >= region.level:
            above.pop()
        if above and titles[region.title] > 1:
            parents[region.id] = above[-1].title
        above.append(region)
    return parents
