"""Footnotes as readers know them: numbered as they are cited, at the page's end, with ways back.

The Markdown renderer leaves each note where it was written, and numbers each included part by
itself. So every part's notes first get a key that is unique in the page, and are gathered last.
"""

import re
from collections import Counter

from selectolax.lexbor import LexborHTMLParser

from string_runtime.sfmd.document import Document, Span

_CITATION = re.compile(r'<sup class="footnote-reference"><a href="[^"]*">(\d+)</a></sup>')
_NOTE = re.compile(
    r'<div class="footnote-definition" id="[^"]*">'
    r'<sup class="footnote-definition-label">(\d+)</sup>'
)
_KEYED_CITATION = re.compile(r'<sup data-cites="([\d-]+)"></sup>')
# A note goes on through indented lines, and through unindented ones until a blank line.
_WRITTEN_NOTE = re.compile(
    rb"^(\[\^[^\]\n]+\]):.*(?:\n(?!\[\^|#|<!--)\S.*|(?:\n[ \t\r]*(?=\n))*+\n[ \t]+\S.*)*",
    re.MULTILINE,
)


def notes_outside(document: Document, span: Span) -> str:
    """The Markdown of the notes that `span` cites, and that are written elsewhere in its file."""
    part = document.source[slice(*span)]
    notes = [
        note[0].decode(errors="replace")
        for note in _WRITTEN_NOTE.finditer(document.source)
        if not span.start <= note.start() < span.end and note[1] in part
    ]
    return "".join(f"\n\n{note}" for note in notes)


def with_keys(html: str, part: int) -> str:
    html = _CITATION.sub(rf'<sup data-cites="{part}-\1"></sup>', html)
    return _NOTE.sub(rf'<div data-note="{part}-\1">', html)


def gathered(html: str) -> str:
    """A note that nothing cites comes last."""
    if '<div data-note="' not in html:
        return html
    tree = LexborHTMLParser(f"<body>{html}")
    notes: dict[str, str] = {}
    for node in reversed(tree.css("[data-note]")):
        notes[node.attributes["data-note"] or ""] = (node.inner_html or "").strip()
        node.decompose()
    prose = (tree.body and tree.body.inner_html) or ""
    cited_in_prose = [key for key in _KEYED_CITATION.findall(prose) if key in notes]
    order = dict.fromkeys([*cited_in_prose, *reversed(notes)])
    numbers = {key: number for number, key in enumerate(order, 1)}
    citations: Counter[int] = Counter()

    def cite(found: re.Match[str]) -> str:
        if not (number := numbers.get(found[1])):
            return ""
        citations[number] += 1
        link = f'<a id="fnref:{number}:{citations[number]}" href="#fn:{number}">{number}</a>'
        return f'<sup class="footnote-reference">{link}</sup>'

    prose = _KEYED_CITATION.sub(cite, prose)
    texts = {number: _KEYED_CITATION.sub(cite, notes[key]) for key, number in numbers.items()}
    items = "".join(_item(number, text, citations[number]) for number, text in texts.items())
    return f'{prose}<section class="footnotes" aria-label="Footnotes"><ol>{items}</ol></section>'


def _item(number: int, text: str, citations: int) -> str:
    ways_back = "".join(
        f' <a class="footnote-back" href="#fnref:{number}:{turn}" aria-label="Back to the text">'
        "\u21a9\ufe0e</a>"
        for turn in range(1, citations + 1)
    )
    if text.endswith("</p>"):
        return f'<li id="fn:{number}">{text.removesuffix("</p>")}{ways_back}</p></li>'
    return f'<li id="fn:{number}">{text}{ways_back}</li>'
