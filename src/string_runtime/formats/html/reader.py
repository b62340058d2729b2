"""One walk over a page, which turns all that a browser would show into blocks.

Every piece of the page's text passes through `formats.inert` on its way in.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from selectolax.lexbor import LexborNode

from string_runtime.formats import inert
from string_runtime.formats.html.blocks import BULLET, QUOTE, Block, Box, Nest
from string_runtime.formats.html.elements import (
    Attributes,
    Cell,
    code_text,
    holds_data,
    is_gutter,
    is_hidden,
    is_unseen_inline,
    language_of,
    number_in,
    rows_by_tag,
    table_text,
    target_of,
)
from string_runtime.formats.html.meaning import (
    Numbering,
    box_of,
    captions_by_role,
    is_struck,
    label_in_cell,
    label_in_place_of_signs,
    label_of,
    rows_by_role,
    tag_for_role,
    titles_a_callout,
    value_of,
)

# Below this depth only text is kept, as browsers too flatten a tree past some depth.
_DEEPEST = 200
_DEEPEST_LIST = 8
_BREAK = "\0"  # the parser lets no NUL into text
_TELLING = frozenset({"role", "id", "hidden", "style", "aria-hidden", "aria-checked"})
_STRUCTURED_CODE = re.compile("<(?:a|pre|br|div)[ >]")
_SIMPLE_SCRIPT = re.compile(r"[-−+]?(?:\d+|\w)")
# Raised text that reads the same on the line: a note's mark, a sign, the ending of `2nd`.
_NO_EXPONENT = re.compile(r"\W*|\\?\[.*|st|nd|rd|th|e?re?|ème|TM|SM", re.DOTALL)
_LOWERED_DIGITS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
# Longer than this, it is small print.
_LONGEST_SCRIPT = 24
_STRUCK = "~~"
_CHANGES = {"del": _STRUCK, "s": _STRUCK, "strike": _STRUCK, "ins": "++"}
_ENCLOSURES = {"q": ("“", "”"), "rt": ("(", ")")}
_BOXES_ALONE = re.compile(r"(?:\[[-x ]\]\s*)+")
_WORD = re.compile(r"\w")
_ABUTTING = re.compile(r"\w(?:[a-z0-9][A-Z]|[a-z][0-9]).")
_MARKS = {"b": "**", "strong": "**", "i": "*", "em": "*"}


class Reader:
    """`boxes` lists parents before their children, the page itself first.

    `formulas` are as `formulas_in` gives them.
    """

    def __init__(
        self, body: LexborNode, base: str, formulas: Mapping[int, str] | None = None
    ) -> None:
        self.blocks: list[Block] = []
        self.boxes = [Box("body", None, 0)]
        self._base = base
        self._box = self.boxes[0]
        self._depth = 0
        self._formulas = formulas or {}
        # The paragraph being gathered.
        self._parts: list[str] = []
        self._size = self._linked = 0
        self._anchors: list[str] = []
        # What encloses it.
        self._kind = "p"
        self._nests: tuple[Nest, ...] = ()
        self._list: tuple[int, Numbering | None] = (0, None)
        self._marks: tuple[str, ...] = ()
        # Each open deletion or insertion, with the part of the paragraph at which it begins.
        self._changes: dict[str, int] = {}
        self._in_link = self._in_code = self._in_cell = False

        self._children(body)
        self._flush()
        self._box.end = len(self.blocks)

    def _children(self, parent: LexborNode) -> None:
        if self._depth > _DEEPEST:
            parent.strip_tags(["script", "style"])
            self._text(parent.text(separator=" "))
            return
        self._depth += 1
        node = parent.first_child
        while node is not None:
            tag = node.tag or ""
            if tag == "-text":
                text = node.text_content or ""
                if self._parts or not text.isspace():
                    self._text(text)
            elif self._formulas and node.mem_id in self._formulas:
                self._add_code(self._formulas[node.mem_id])
            elif read := _READERS.get(tag, Reader._span):
                self._element(node, tag, read)
            node = node.next
        self._depth -= 1

    def _element(self, node: LexborNode, tag: str, read: "_Read") -> None:
        attributes = node.attributes
        # Most elements say nothing but by their tag, and need none of the look-ups.
        classes = attributes.get("class") or ""
        if not _TELLING.isdisjoint(attributes) or "through" in classes or "strike" in classes:
            self._telling_element(node, tag, read, attributes)
            return
        if self._parts and read not in _IN_PARAGRAPH:
            self._flush()
        read(self, node, tag, attributes)

    def _telling_element(
        self, node: LexborNode, tag: str, read: "_Read", attributes: Attributes
    ) -> None:
        if "role" in attributes:
            tag = tag_for_role(node, tag, attributes)
            read = _READERS.get(tag) or read
        if self._parts and read not in _IN_PARAGRAPH:
            self._flush()
        if read in _INLINE and is_unseen_inline(attributes):
            return
        if "id" in attributes:
            self._anchor(attributes["id"])
        if "aria-checked" in attributes and tag != "input":
            self._parts.append(f" {box_of(tag, attributes)} ")
        if label := label_in_place_of_signs(node, tag, attributes):
            self._text(f" {label} ")
            return
        if is_struck(attributes):
            with self._changed(_STRUCK):
                read(self, node, tag, attributes)
        else:
            read(self, node, tag, attributes)

    @contextmanager
    def _changed(self, mark: str) -> Iterator[None]:
        """Marks all that is read meanwhile, in however many paragraphs."""
        if mark in self._changes:
            yield
            return
        self._changes[mark] = len(self._parts)
        yield
        self._mark_from(self._changes.pop(mark), mark)

    def _mark_from(self, start: int, mark: str) -> None:
        lines = "".join(self._parts[start:]).split(_BREAK)
        if any(map(_WORD.search, lines)):
            marked = (_marked(line, mark) for line in lines)
            self._parts[start:] = [_BREAK.join(marked)]

    def _anchor(self, name: str | None) -> None:
        if name:
            self._anchors.append(name)

    def _text(self, text: str) -> None:
        size = len(text.strip())
        if not size:
            self._parts.append(" ")
        elif self._in_code:
            self._add_code(text)
        else:
            self._parts.append(inert.escape(text))
            self._size += size
            if self._in_link:
                self._linked += size

    def _add_code(self, text: str) -> None:
        if code := " ".join(text.split()):
            span = _around(text, inert.code_span(code))
            # Two spans that touch would read as one run of backticks.
            if span[0] == "`" and self._parts and self._parts[-1].endswith("`"):
                span = " " + span
            self._parts.append(span)
            self._size += len(code)
            if self._in_link:
                self._linked += len(code)

    def _flush(self) -> None:
        if self._changes:
            for mark in reversed(self._changes):
                self._mark_from(self._changes[mark], mark)
                self._changes[mark] = 0
        text = "".join(self._parts)
        self._parts = []
        if _BREAK not in text:
            text = inert.line(text)
        elif self._kind != "p":
            text = inert.line(text.replace(_BREAK, " "))
        else:
            text = re.sub("\n{3,}", "\n\n", "\n".join(map(inert.line, text.split(_BREAK)))).strip()
        # A box with no label works a menu or a tab.
        if text and (self._size or self._in_cell or not _BOXES_ALONE.fullmatch(text)):
            self._emit(self._kind, text, self._size, self._linked)
        self._size = self._linked = 0

    def _emit(self, kind: str, text: str, size: int, linked: int) -> None:
        anchors = tuple(self._anchors)
        self._anchors.clear()
        self.blocks.append(Block(kind, text, size, linked, self._box, self._nests, anchors))

    def _open(self, tag: str, attributes: Attributes) -> Box:
        self._box = box = Box(tag, self._box, len(self.blocks))
        if attributes:
            box.role = attributes.get("role") or ""
            box.classes = attributes.get("class") or ""
            box.id = attributes.get("id") or ""
            box.hidden = ("style" in attributes or "hidden" in attributes) and is_hidden(attributes)
        self.boxes.append(box)
        return box

    def _close(self, box: Box) -> None:
        if self._parts:
            self._flush()
        box.end = len(self.blocks)
        self._box = box.parent or box
        if box.end == box.start:
            self.boxes.pop()

    def _block(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        if node.first_child is None:
            return
        box = self._open(tag, attributes)
        self._children(node)
        self._close(box)

    def _heading(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        """A heading or a term stands out already, so emphasis within it is dropped."""
        outer = self._kind, self._marks
        self._kind = "p" if tag == "dt" or titles_a_callout(node) else tag
        self._marks = ("*", "**")
        self._block(node, tag, attributes)
        self._kind, self._marks = outer

    def _items(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        outer = self._list
        self._list = (node.mem_id, Numbering.of(node, attributes) if tag == "ol" else None)
        self._block(node, tag, attributes)
        self._list = outer

    def _nest(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        outer = self._nests
        siblings, numbering = self._list
        if tag == "blockquote":
            nest = Nest(QUOTE, node.mem_id)
        elif not numbering:
            nest = Nest(BULLET, siblings)
        else:
            number = numbering.take(attributes)
            nest = Nest(f"{number}. ", siblings)
            if not number.isdigit():
                nest = Nest(BULLET, siblings, label=f"{number}. ")
        self._nests = (*outer[: _DEEPEST_LIST - 1], nest)
        self._block(node, tag, attributes)
        self._nests = outer

    def _sample(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        box = self._open("pre", attributes)
        code = code_text(node)
        in_cell = any(outer.tag == "td" and not outer.end for outer in self.boxes[-4:])
        if code and not (in_cell and is_gutter(code)):
            self._emit("pre", inert.fence(code, language_of(node)), len(code), 0)
        self._close(box)

    def _table(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        if node.tag == "table":
            titles = [part for part in node.iter() if part.tag == "caption"]
            lines = rows_by_tag(node)
        else:
            titles, lines = captions_by_role(node), rows_by_role(node)
            if not lines:
                self._block(node, "div", attributes)
                return
        box = self._open(tag, attributes)
        inner, nests, self._nests = len(self.boxes), self._nests, ()
        self._depth += 1
        captions = []
        for title in titles:
            captions += self._shown_blocks(title, "caption", title.attributes)
        outer, self._in_cell = self._in_cell, True
        rows = [self._row(row, cells) for row, cells in lines]
        self._in_cell = outer
        self._depth -= 1
        self._nests = nests
        if box.role not in ("presentation", "none") and holds_data(rows):
            cells = [block for row in rows for cell in row for block in cell.blocks]
            del self.boxes[inner:], self.blocks[box.start :]
            for caption in captions:
                self._anchors += caption.anchors
                self._emit(caption.kind, caption.text, caption.size, caption.linked)
            self._anchors += (anchor for block in cells for anchor in block.anchors)
            size, linked = sum(b.size for b in cells), sum(b.linked for b in cells)
            self._emit("table", table_text(rows), size, linked)
        self._close(box)

    def _row(self, row: LexborNode, nodes: list[LexborNode]) -> list[Cell]:
        self._anchor(row.id)
        given = row.attributes
        if is_hidden(given):
            return []
        cells = []
        for node in nodes:
            attributes = node.attributes
            if is_hidden(attributes):
                continue
            self._anchor(attributes.get("id"))
            if is_struck(given) or is_struck(attributes):
                with self._changed(_STRUCK):
                    cells.append(self._cell(node, attributes))
            else:
                cells.append(self._cell(node, attributes))
        return cells

    def _cell(self, node: LexborNode, attributes: Attributes) -> Cell:
        blocks = self._shown_blocks(node, "td", attributes)
        if not blocks and (label := label_in_cell(node)):
            self._text(label)
            self._flush()
            blocks = self.blocks[-1:]
        is_header = node.tag == "th" or attributes.get("role") in ("columnheader", "rowheader")
        columns = number_in(attributes.get("colspan") or attributes.get("aria-colspan"))
        rows = number_in(attributes.get("rowspan") or attributes.get("aria-rowspan"))
        return Cell(blocks, is_header, columns, rows)

    def _shown_blocks(self, node: LexborNode, tag: str, attributes: Attributes) -> list[Block]:
        start, inner = len(self.blocks), len(self.boxes)
        self._block(node, tag, attributes)
        hidden = {n for box in self.boxes[inner:] if box.hidden for n in range(box.start, box.end)}
        return [block for n, block in enumerate(self.blocks[start:], start) if n not in hidden]

    def _button(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        """Only the label of something that unfolds is worth reading."""
        unfolds = "aria-expanded" in attributes or "aria-controls" in attributes
        if "aria-checked" in attributes:
            self._children(node)
        elif unfolds or self._kind != "p" or "?" in node.text():
            self._flush()
            self._block(node, tag, attributes)

    def _span(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        parts, start = self._parts, len(self._parts)
        self._children(node)
        if len(parts) == start and parts is self._parts and attributes:
            self._icon(node, tag, attributes)
        # Two labels in adjoining elements are kept apart by styles, which are not read here.
        if 0 < start < len(parts) and _ABUTTING.fullmatch(parts[start - 1][-2:] + parts[start][:2]):
            before = node.prev
            if "class" in attributes and before and before.is_element_node and before.tag != "wbr":
                parts[start] = " " + parts[start]

    def _break(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        if self._parts:
            self._parts.append(_BREAK)

    def _emphasis(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        mark, outer = _MARKS[tag], self._marks
        parts, start = self._parts, len(self._parts)
        self._marks += (mark,)
        self._children(node)
        self._marks = outer
        if len(parts) > start and parts is self._parts and mark not in outer:
            inner = "".join(parts[start:])
            if _BREAK not in inner:
                parts[start:] = [_marked(inner, mark)]
        elif len(parts) == start and parts is self._parts and attributes:
            self._icon(node, tag, attributes)

    def _change(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        with self._changed(_CHANGES[tag]):
            self._children(node)

    def _enclosed(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        opening, closing = _ENCLOSURES[tag]
        self._parts.append(opening)
        self._children(node)
        self._parts.append(closing)

    def _script(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        """`10^3`, `x^(n+1)`, `H₂O` and `x_i`."""
        parts, start, outer = self._parts, len(self._parts), self._marks
        self._marks = ("*", "**")
        self._children(node)
        self._marks = outer
        inner = "".join(parts[start:])
        text = inner.strip()
        is_script = 0 < len(text) <= _LONGEST_SCRIPT and _BREAK not in text and "](" not in text
        if parts is not self._parts or not is_script:
            return
        if tag == "sub" and text.isascii() and text.isdigit():
            parts[start:] = [_around(inner, text.translate(_LOWERED_DIGITS))]
            return
        if (tag == "sup" and _NO_EXPONENT.fullmatch(text)) or not (start or text.isdigit()):
            return
        following = node.next and node.next.text_content
        if not _SIMPLE_SCRIPT.fullmatch(text) or (following and following[0].isalnum()):
            text = f"({text})"
        mark = "^"
        if tag == "sub":
            # After a letter or a digit, an underscore begins no emphasis.
            mark = "_" if start and parts[start - 1][-1:].isalnum() else "\\_"
        parts[start:] = [_around(inner, mark + text)]

    def _control(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        if box := box_of(tag, attributes):
            self._parts.append(f" {box} ")
        elif value := value_of(node, tag, attributes):
            self._parts.append(f" [ {inert.escape(value)} ] ")
        elif tag in ("progress", "meter"):
            self._children(node)

    def _icon(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        """In a table or a list an icon is often the answer. Elsewhere it must claim to matter."""
        is_picture = attributes.get("role") in ("img", "math")
        matters = (is_picture and self._size) or (self._nests and (is_picture or tag != "span"))
        if (self._in_cell or (matters and not self._in_link)) and (label := label_of(node)):
            self._parts.append(f" {inert.escape(label)} ")

    def _code(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        if _STRUCTURED_CODE.search(node.inner_html or ""):
            outer, self._in_code = self._in_code, True
            self._children(node)
            self._in_code = outer
        else:
            self._add_code(node.text())

    def _link(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        if "name" in attributes:
            self._anchor(attributes["name"])
        target = "" if self._in_link else target_of(attributes.get("href"), self._base)
        if not target:
            self._children(node)
            return
        parts, start, blocks = self._parts, len(self._parts), len(self.blocks)
        self._in_link = True
        self._children(node)
        self._in_link = False
        if parts is not self._parts:
            # The first block that ended inside the link may have begun before it.
            if "".join(parts[:start]).strip(" " + _BREAK):
                blocks += 1
            start = 0
        if len(self.blocks) > blocks and _link_card(self.blocks[blocks:], target):
            return
        inner = "".join(self._parts[start:]).replace(_BREAK, " ")
        label = inner.strip()
        if target[0] == "#" and not _WORD.search(label):
            del self._parts[start:]  # a permalink sign
        elif label and not (target[0] == "#" and self._kind != "p"):
            del self._parts[start:]
            self._add_link(_around(inner, inert.link(label, target)))

    def _add_link(self, markdown: str) -> None:
        before = self._parts[-1] if self._parts else ""
        if before.endswith("!"):
            self._parts[-1] = before[:-1] + "\\!"
        elif before.endswith(")") and "](" in before:
            self._parts.append(" ")
        self._parts.append(markdown)

    def _image(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        """An image without a description says nothing to a reader of text."""
        label = inert.escape(" ".join((attributes.get("alt") or "").split()))
        if not label and "alt" not in attributes:
            self._icon(node, tag, attributes)
        elif label:
            source = target_of(attributes.get("data-src") or attributes.get("src"), self._base)
            if self._in_link or not source:
                self._parts.append(f" {label} ")
            else:
                self._parts.append(f" !{inert.link(label, source)} ")

    def _frame(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        label = attributes.get("title") or (tag == "frame" and (attributes.get("name") or "frame"))
        source = target_of(attributes.get("src"), self._base)
        if label and source and not self._in_link and not is_hidden(attributes):
            self._parts.append(f" {inert.link(inert.escape(label), source)} ")


def _link_card(blocks: list[Block], target: str) -> bool:
    """A link around several blocks is put on their heading, else on their longest paragraph."""
    free = [b for b in blocks if b.kind not in ("pre", "table") and "](" not in b.text]
    if free:
        chosen = max(free, key=lambda block: (block.is_heading, block.size))
        chosen.text = inert.link(chosen.text.replace("\n", " "), target)
    return bool(free)


def _marked(inner: str, mark: str) -> str:
    if not _WORD.search(inner):
        return inner
    return _around(inner, f"{mark}{inner.strip()}{mark}")


def _around(inner: str, markdown: str) -> str:
    """`markdown`, with the spaces that `inner` had at its ends."""
    if inner[0].isspace():
        markdown = " " + markdown
    if inner[-1].isspace():
        markdown += " "
    return markdown


_Read = Callable[[Reader, LexborNode, str, Attributes], None]
_TAGS: dict[_Read | None, str] = {
    None: """-comment script style template canvas video audio object embed map datalist
        title meta link base rp noembed noframes""",
    Reader._block: """address article aside center dd details dialog div dl fieldset figcaption
        figure footer form header hgroup hr legend main nav noscript p search section summary""",
    Reader._heading: "h1 h2 h3 h4 h5 h6 dt",
    Reader._items: "ul ol menu dir",
    Reader._nest: "li blockquote",
    Reader._sample: "pre xmp listing plaintext",
    Reader._table: "table",
    Reader._button: "button",
    Reader._break: "br",
    Reader._emphasis: " ".join(_MARKS),
    Reader._change: " ".join(_CHANGES),
    Reader._enclosed: " ".join(_ENCLOSURES),
    Reader._script: "sup sub",
    Reader._control: "input select textarea progress meter",
    Reader._icon: "svg",
    Reader._code: "code kbd samp tt",
    Reader._link: "a",
    Reader._image: "img",
    Reader._frame: "iframe frame",
}
_READERS = {tag: read for read, tags in _TAGS.items() for tag in tags.split()}
_INLINE = frozenset(
    {Reader._span, Reader._emphasis, Reader._change, Reader._enclosed, Reader._script}
    | {Reader._code, Reader._link, Reader._image, Reader._control, Reader._icon}
)
_IN_PARAGRAPH = _INLINE | frozenset({Reader._break, Reader._button, Reader._frame})
