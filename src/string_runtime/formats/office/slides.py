"""A PowerPoint presentation as Markdown: a section for each slide, with its notes and comments."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from string_runtime.formats import inert
from string_runtime.formats.office import drawings
from string_runtime.formats.office.archive import OfficeArchive, attribute, open_archive
from string_runtime.formats.office.markup import (
    MERGED_LEFT,
    MERGED_UP,
    TextRun,
    inline,
    linked,
    list_item,
    markup,
    numeral,
    one_line,
)
from string_runtime.formats.source import Source
from string_runtime.phrases import counted

_TITLES = ("title", "ctrTitle")
# A master gives these placeholders bullets, unless a paragraph says otherwise.
_BULLETED = ("body", "obj")
_REPEATED_ON_NOTES = ("sldImg", "sldNum", "hdr", "ftr", "dt")
_TRUE = ("1", "true")
_DEEPEST = 8
_PUNCTUATION = {"ParenBoth": "({})", "ParenR": "{})", "Plain": "{}"}


def convert(source: Source) -> Source:
    markdown = bytearray()
    anchors = []
    with open_archive(source.body.read(), "presentation") as archive:
        main = archive.main_part()
        links = archive.relationships(main)
        authors = _authors(archive, main)
        # The order is the list's. The names of the parts keep the order of their making.
        for number, listed in enumerate(archive.tree(main).iterfind("sldIdLst/sldId"), 1):
            name = links[attribute(listed, "id")].target
            blocks = SlideReader(archive, name).slide(number)
            for notes in archive.related(name, "notesSlide"):
                blocks.append(SlideReader(archive, notes).notes())
            for comments in archive.related(name, "comments"):
                blocks += _comments(archive.tree(comments), authors)
            section = "".join(f"{block}\n\n" for block in blocks if block)
            archive.spend(len(section))
            anchors.append((f"slide-{number}", len(markdown), 0))
            markdown += section.encode()
    note = f"presentation, {counted(len(anchors), 'slide')}"
    if b"\nNotes: " not in markdown:
        note += ", no notes"
    return source.converted(bytes(markdown[:-1]), note)._replace(anchors=tuple(anchors))


class SlideReader:
    """Reads one slide, or the page of its notes."""

    def __init__(self, archive: OfficeArchive, name: str) -> None:
        self._archive = archive
        self._root = archive.tree(name)
        self._links = archive.relationships(name)

    def slide(self, number: int) -> list[str]:
        heading = f"## Slide {number}"
        if self._root.get("show", "1") not in _TRUE:
            heading += " (hidden)"
        shapes = list(_shapes(self._root))
        title = next((shape for shape in shapes if _placeholder(shape) in _TITLES), None)
        if title is not None:
            shapes.remove(title)
            words = self._text(title).replace("<br>", " ").split()
            if words:
                heading += ": " + " ".join(words)
        return [heading, *(block for shape in shapes for block in self._shape(shape))]

    def notes(self) -> str:
        own = (each for each in _shapes(self._root) if _placeholder(each) not in _REPEATED_ON_NOTES)
        text = "\n".join(filter(None, map(self._text, own)))
        return f"Notes: {text}" if text else ""

    def _shape(self, node: Element) -> list[str]:
        match node.tag:
            case "pic":
                return [drawings.picture(node.find("nvPicPr/cNvPr"))]
            case "tbl":
                rows = node.iterfind("tr")
                return [inert.table([list(map(self._cell, row.iterfind("tc"))) for row in rows])]
            case "chart" | "relIds":
                return drawings.graphic(self._archive, self._links, node)
        if _placeholder(node) == "sldNum":
            return []
        return [self._text(node, bulleted=_placeholder(node) in _BULLETED)]

    def _cell(self, cell: Element) -> str:
        if cell.get("hMerge") in _TRUE:
            return MERGED_LEFT
        if cell.get("vMerge") in _TRUE:
            return MERGED_UP
        return one_line([self._text(cell)])

    def _text(self, shape: Element, *, bulleted: bool = False) -> str:
        lines = []
        counters: dict[int, tuple[str, int, int]] = {}
        for paragraph in shape.iterfind("txBody/p"):
            text = inert.line(inline(self._runs(paragraph)))
            if not text:
                continue
            properties = next(paragraph.iterfind("pPr"), Element("pPr"))
            depth = max(0, min(int(properties.get("lvl", "0")), _DEEPEST))
            label = _count(properties, depth, counters)
            has_bullet = bulleted or properties.find("buChar") is not None
            if not label and has_bullet and properties.find("buNone") is None:
                label = "-"
            lines.append(list_item(label, depth, text) if label else text)
        return "\n".join(lines)

    def _runs(self, parent: Element) -> Iterator[TextRun]:
        for node in parent:
            if node.tag == "br":
                yield markup("<br>")
            elif node.tag == "oMath":
                yield TextRun(drawings.equation(node))
            elif node.tag in ("r", "fld"):
                run = TextRun(drawings.all_text(node), _effect(node))
                link = self._links.get(attribute(node.find("rPr/hlinkClick"), "id"))
                if link:
                    self._archive.spend(len(link.target))
                    run = markup(linked(inline([run]), link.target))
                yield run
            else:
                yield from self._runs(node)


def _shapes(parent: Element) -> Iterator[Element]:
    """In the order in which PowerPoint reads them aloud, through groups and frames."""
    for node in parent[:1] if parent.tag == "AlternateContent" else parent:
        if node.tag in ("sp", "pic", "tbl", "chart", "relIds"):
            yield node
        else:
            yield from _shapes(node)


def _placeholder(shape: Element) -> str:
    found = shape.find("nvSpPr/nvPr/ph")
    return "" if found is None else found.get("type", "obj")


def _effect(run: Element) -> str:
    properties = next(run.iterfind("rPr"), Element("rPr"))
    if properties.get("strike", "noStrike") != "noStrike":
        return "s"
    baseline = float(properties.get("baseline", "0").removesuffix("%"))
    if baseline:
        return "sup" if baseline > 0 else "sub"
    return ""


def _count(properties: Element, depth: int, counters: dict[int, tuple[str, int, int]]) -> str:
    """The number of a paragraph, if it has one. `counters` has each depth's scheme, start and last
    number. A count goes on past deeper paragraphs, and ends at any other."""
    before = counters.get(depth)
    for each in range(depth, _DEEPEST + 1):
        counters.pop(each, None)
    automatic = properties.find("buAutoNum")
    if automatic is None:
        return ""
    scheme, start = automatic.get("type", ""), int(automatic.get("startAt", "1"))
    number = before[2] + 1 if before and before[:2] == (scheme, start) else start
    counters[depth] = (scheme, start, number)
    form = next((form for end, form in _PUNCTUATION.items() if scheme.endswith(end)), "{}.")
    return form.format(numeral(number, scheme))


def _authors(archive: OfficeArchive, main: str) -> dict[str, str]:
    parts = [*archive.related(main, "commentAuthors"), *archive.related(main, "authors")]
    return {each.get("id", ""): each.get("name", "") for p in parts for each in archive.tree(p)}


def _comments(root: Element, authors: dict[str, str]) -> Iterator[str]:
    for node in root.iter():
        if node.tag in ("cm", "reply"):
            paragraphs = map(drawings.all_text, node.iterfind("txBody/p"))
            text = node.findtext("text") or " ".join(paragraphs)
            author = authors.get(node.get("authorId", ""), "")[:100]
            yield inert.plain_line(f"Comment by {author or 'unknown'}: {text}")
