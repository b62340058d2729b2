"""What agents are given: a page's own text, and `llms.txt`."""

import re
from collections.abc import Iterator

from string_runtime.formats import inert
from string_runtime.sfmd.document import Document
from string_runtime.sfmd.edits import Edit, edited
from string_runtime.sfmd.lines import Lines
from string_runtime.site.addresses import folder_of, is_elsewhere, relative, resolve
from string_runtime.site.site import Site

_INLINE = re.compile(rb"\]\(\s*<?([^\s<>)]+)")
_DECLARED = re.compile(rb"(?:\]\(|^[ \t]*\[[^\]\n]+\]:)\s*<?([^\s<>)]+)", re.MULTILINE)
_CALL = re.compile(rb"^[ \t]*(?:(?i:HTTP) )?[A-Za-z-]+[ \t]+(\S+)", re.MULTILINE)


def twin(site: Site, name: str, address: str, *, portable: bool) -> bytes:
    """The page's source, changed only as far as its links need to mean the same at `address`.

    A `portable` twin also reaches the site's own `/path`s when the site is under a prefix.
    """
    document = site.document(name)
    home = folder_of(name)
    prefix = relative(address, home) if folder_of(address) != home else ""
    edits: list[Edit] = []
    for start, written in sorted(set(_targets(document))):
        target = written.decode(errors="replace")
        if is_elsewhere(target) or target.startswith(("#", "?", "{", "$", "@")):
            continue
        if not target.startswith("/"):
            edits.append((start, start, prefix.encode()))
        elif portable and ((path := resolve(name, target)) in site.files or site.page_at(path)):
            edits.append((start, start + 1, relative(address, "").encode()))
    return edited(document.source, edits)


def _targets(document: Document) -> Iterator[tuple[int, bytes]]:
    """Each address that resolves against the page, and where it is written."""
    source = document.source
    for link in document.links:
        if link.label and (found := _INLINE.match(source, link.label.end, link.end)):
            yield found.start(1), found[1]
    actions = set(document.fences.values())
    for span in document.hidden:
        if span not in actions:
            yield from ((found.start(1), found[1]) for found in _DECLARED.finditer(source, *span))
    lines = Lines(source)
    for name, action in document.actions.items():
        calls = _CALL.finditer(source, *document.fences[name]) if action.is_http else ()
        yield from ((one.start(1), one[1]) for one in calls if lines.at(one.end()) == action.line)


def llms_text(site: Site) -> bytes:
    """The index of https://llmstxt.org: a title, a summary, and a list of links a section."""
    front = site.summary(site.front)
    lines = [f"# {inert.escape(front.title)}"]
    if front.description:
        lines += ("", f"> {inert.escape(front.description)}")
    for folder, names in site.by_folder.items():
        title = site.summary(site.pages[folder]).title if folder else "Pages"
        lines += ("", f"## {inert.escape(title)}", "", *(site.row(name, "") for name in names))
    return "\n".join([*lines, ""]).encode()
