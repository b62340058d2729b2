"""A Word document as Markdown: its text, then its notes, comments, headers and footers."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from string_runtime.formats import inert
from string_runtime.formats.office import drawings
from string_runtime.formats.office.archive import OfficeArchive, attribute, open_archive, setting
from string_runtime.formats.office.markup import (
    MERGED_LEFT,
    MERGED_UP,
    TextRun,
    inline,
    linked,
    list_item,
    markup,
    one_line,
    tagged,
)
from string_runtime.formats.office.word_styles import WordNumbering, WordStyles
from string_runtime.formats.source import Source

_CHANGES = {"ins": "ins", "moveTo": "ins", "del": "del", "moveFrom": "del"}
_CHARACTERS = {"tab": " ", "ptab": " ", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_RUN_EFFECTS = {"strike": "s", "dstrike": "s", "vanish": "hidden"}
_RAISED = {"superscript": "sup", "subscript": "sub"}
_OFF = ("0", "false", "off")
# Each kind of note, with the letter that its marks begin with.
_NOTES = {"footnote": "", "endnote": "e", "comment": "c"}
_NOT_TEXT = ("pPr", "rPr", "sdtPr", "sdtEndPr", "delInstrText")
_LINK_FIELD = re.compile(r'\s*HYPERLINK\s+"([^"]+)"')
# Symbol fonts put their own pictures at ordinary codes. These are the ones that carry an answer.
_WINGDINGS = {0xFC: "✓", 0xFB: "✗", 0xFE: "☑", 0xFD: "☒", 0xA8: "☐", 0x6F: "☐"}
_WIDEST_SPAN = 64


class ListLine(str):
    """A block that follows another of its kind with no blank line."""

    __slots__ = ()


def convert(source: Source) -> Source:
    with open_archive(source.body.read(), "document") as archive:
        reader = DocxReader(archive)
        markdown = reader.read()
    note = "Word document"
    if reader.has_changes:
        note += " with tracked changes, shown as <ins> and <del>"
    return source.converted(markdown.encode(), note)


class DocxReader:
    def __init__(self, archive: OfficeArchive) -> None:
        self.has_changes = False
        self._archive = archive
        self._main = archive.main_part()
        self._links = archive.relationships(self._main)
        self._styles = WordStyles(self._definitions("styles"))
        self._numbering = WordNumbering(self._definitions("numbering"), self._styles)
        self._numbers: dict[str, dict[str, int]] = {kind: {} for kind in _NOTES}
        # The blocks of the text boxes and charts in the paragraph that is being read.
        self._floating: list[str] = []
        self._field_link = ""

    def read(self) -> str:
        blocks = self._blocks(self._archive.tree(self._main))
        for kind in _NOTES:
            blocks += _section(f"{kind.title()}s", self._notes(kind))
        for kind in ("header", "footer"):
            texts = [block for root in self._parts(kind) for block in self._blocks(root)]
            blocks += _section(f"Page {kind}s", list(dict.fromkeys(texts)))
        return _joined(blocks) + "\n"

    def _definitions(self, kind: str) -> Element:
        names = self._archive.related(self._main, kind)
        return self._archive.tree(names[0]) if names else Element(kind)

    def _parts(self, kind: str) -> Iterator[Element]:
        for name in self._archive.related(self._main, kind):
            self._links = self._archive.relationships(name)
            yield self._archive.tree(name)

    def _notes(self, kind: str) -> list[str]:
        lines: list[str] = []
        for root in self._parts(f"{kind}s"):
            order = self._numbers[kind]
            for note in sorted(root, key=lambda n: order.get(attribute(n, "id"), len(order) + 1)):
                text = one_line(self._blocks(note))
                if not text or attribute(note, "type", "normal") != "normal":
                    continue
                author = inert.plain_line(attribute(note, "author"))
                if author:
                    text = f"{author}: {text}"
                lines.append(ListLine(f"{self._mark(kind, note)} {text}"))
        return lines

    def _mark(self, kind: str, node: Element) -> str:
        numbers = self._numbers[kind]
        return f"[^{_NOTES[kind]}{numbers.setdefault(attribute(node, 'id'), len(numbers) + 1)}]"

    def _blocks(self, parent: Element) -> list[str]:
        blocks = []
        for node in _found(parent, "p", "tbl", "altChunk"):
            if node.tag == "p":
                blocks += self._paragraph(node)
            elif node.tag == "tbl":
                blocks.append(inert.table([self._row(row) for row in _found(node, "tr")]))
            else:
                blocks.append("(an embedded document, which is not read)")
        return [block for block in blocks if block]

    def _paragraph(self, node: Element) -> list[str]:
        outer, self._floating = self._floating, []
        lines = [inert.line(line) for line in inline(self._runs(node)).split("\n")]
        floating, self._floating = self._floating, outer
        lines = [line for line in lines if line]
        properties = node.find("pPr")
        label, depth = "", 0
        # The numbers are those that the document has once its changes are accepted.
        if node.find("pPr/rPr/del") is None and node.find("pPr/rPr/moveFrom") is None:
            label, depth = self._numbering.count(properties)
        if not lines:
            return floating
        self._archive.spend(len(label) + sum(map(len, lines)))
        level = self._styles.heading_level(properties)
        if level:
            title = " ".join([inert.escape(label), *lines]).removeprefix("- ")
            block = f"{'#' * min(level, 6)} {' '.join(title.split())}"
        elif label:
            block = ListLine(list_item(label, depth, "<br>".join(lines)))
        else:
            block = "\n".join(lines)
        return [block, *floating]

    def _row(self, row: Element) -> list[str]:
        cells = [""] * min(int(setting(row, "trPr/gridBefore", "0")), _WIDEST_SPAN)
        for cell in _found(row, "tc"):
            text = one_line(self._blocks(cell))
            for change in ("ins", "del"):
                mark = row.find(f"trPr/{change}")
                if mark is not None and f"<{change}" not in text:
                    text = tagged(self._change(mark), text)
            for path, sign in (("tcPr/vMerge", MERGED_UP), ("tcPr/hMerge", MERGED_LEFT)):
                if not text and cell.find(path) is not None and setting(cell, path) != "restart":
                    text = sign
            span = min(int(setting(cell, "tcPr/gridSpan", "1")), _WIDEST_SPAN)
            cells += [text, *[MERGED_LEFT] * (span - 1)]
        self._archive.spend(len(" | ") * len(cells))
        return cells

    def _change(self, node: Element) -> str:
        self.has_changes = True
        author = re.sub(r"[^\w .@-]", "", attribute(node, "author"))
        return f'{_CHANGES[node.tag]} by="{author}"' if author else _CHANGES[node.tag]

    def _runs(self, parent: Element, tag: str = "") -> Iterator[TextRun]:
        for node in _children(parent):
            if node.tag in ("t", "delText"):
                yield TextRun((node.text or "").replace("\n", " "), tag)
            elif node.tag == "r":
                yield from self._runs(node, _effect(node) or tag)
            elif node.tag in _CHARACTERS:
                yield TextRun(_CHARACTERS[node.tag])
            elif node.tag in _CHANGES:
                yield TextRun(inline(self._runs(node)), self._change(node), is_markup=True)
            elif node.tag not in _NOT_TEXT:
                yield from self._special(node, tag)

    def _special(self, node: Element, tag: str) -> Iterator[TextRun]:
        """Whatever is not known is looked into, so that no wrapper hides its text."""
        match node.tag:
            case "hyperlink":
                link = self._links.get(attribute(node, "id"))
                target = link.target if link else ""
                if attribute(node, "anchor"):
                    target += "#" + attribute(node, "anchor")
                self._archive.spend(len(target))
                yield markup(linked(inline(self._runs(node)), target))
            case "footnoteReference" | "endnoteReference" | "commentReference":
                yield markup(self._mark(node.tag.removesuffix("Reference"), node))
            case "instrText" | "fldChar":
                yield from self._field(node)
            case "oMath":
                yield TextRun(drawings.equation(node))
            case "sym":
                yield TextRun(_symbol(node), tag)
            case "txbxContent":
                text = one_line(self._blocks(node))
                if text:
                    self._floating.append(f"(text box) {text}")
            case "chart" | "relIds":
                self._floating += drawings.graphic(self._archive, self._links, node)
            case "inline" | "anchor" if node.find("graphic/graphicData/pic") is not None:
                yield markup(drawings.picture(node.find("docPr")))
            case "imagedata":
                yield markup(drawings.picture(None))
            case "textpath":  # A watermark.
                yield TextRun(node.get("string", ""))
            case _:
                yield from self._runs(node, tag)

    def _field(self, node: Element) -> Iterator[TextRun]:
        """A field's last result is ordinary text. This adds a link's address, and a box's state."""
        address = _LINK_FIELD.match(node.text or "")
        box = node.find("ffData/checkBox")
        if address:
            self._field_link = address[1]
        elif box is not None:
            state = box.find("checked")
            is_checked = setting(box, "default", "0") not in _OFF
            if state is not None:
                is_checked = attribute(state, "val") not in _OFF
            yield TextRun("☒" if is_checked else "☐")
        elif self._field_link and attribute(node, "fldCharType") == "end":
            yield markup(" " + linked("link", self._field_link))
            self._field_link = ""


def _children(parent: Element) -> list[Element]:
    """Alternatives say the same thing, so only the first counts."""
    return parent[:1] if parent.tag == "AlternateContent" else parent[:]


def _found(parent: Element, *tags: str) -> Iterator[Element]:
    """The outermost elements with these tags, through content controls and other wrappers."""
    for node in _children(parent):
        if node.tag in tags:
            yield node
        else:
            yield from _found(node, *tags)


def _effect(run: Element) -> str:
    """The tag for formatting that changes what a run means."""
    for each in run.iterfind("rPr/*"):
        if each.tag in _RUN_EFFECTS and attribute(each, "val") not in _OFF:
            return _RUN_EFFECTS[each.tag]
        if each.tag == "vertAlign":
            return _RAISED.get(attribute(each, "val"), "")
    return ""


def _symbol(node: Element) -> str:
    code, font = int(attribute(node, "char", "0"), 16) & 0xFF, attribute(node, "font")
    if font == "Wingdings" and code in _WINGDINGS:
        return _WINGDINGS[code]
    return f"({font} symbol {code:X})"


def _section(title: str, blocks: list[str]) -> list[str]:
    return [f"# {title}", *blocks] if blocks else []


def _joined(blocks: list[str]) -> str:
    pieces = []
    previous = ""
    for block in blocks:
        is_tight = isinstance(previous, ListLine) and isinstance(block, ListLine)
        pieces += ["\n" if is_tight else "\n\n", block]
        previous = block
    return "".join(pieces[1:])
