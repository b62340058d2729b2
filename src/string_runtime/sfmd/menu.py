"""The entries of a document that is used as a menu."""

import re

from string_runtime.sfmd.document import Document, Link
from string_runtime.sfmd.regions import slug

_LIST_MARKER = re.compile(rb"[ \t]*(?:[-+*]|\d+[.)])[ \t]+")
_LONGEST_NAME = 30


def menu_entries(document: Document) -> list[Link]:
    """Its links, each with a name. One that its author did not name is named after its label."""
    taken = {link.name for link in document.links}
    entries = []
    for link in document.links:
        if link.name:
            entries.append(link)
        elif _is_entry(document, link):
            name = base = _name_for(document, link)
            number = 1
            while name in taken:
                number += 1
                name = f"{base}{number}"
            taken.add(name)
            entries.append(link._replace(name=name))
    return entries


def _is_entry(document: Document, link: Link) -> bool:
    """A picture is none, and a bare URL is one only as an item of a list."""
    if link.label:
        return not link.image
    line = document.source.rfind(b"\n", 0, link.start) + 1
    return _LIST_MARKER.fullmatch(document.source, line, link.start) is not None


def _name_for(document: Document, link: Link) -> str:
    if not link.label:
        return "link"
    label = document.source[slice(*link.label)].decode(errors="replace")
    # Whole words only: half of a secret would get past the masks.
    name = slug(label)
    if len(name) > _LONGEST_NAME:
        name = name[:_LONGEST_NAME].rpartition("-")[0]
    return name or "link"
