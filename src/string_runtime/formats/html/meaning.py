"""What markup says and its text does not: roles, state, labels and the numbers of a list."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from string import ascii_lowercase

from selectolax.lexbor import LexborNode

from string_runtime.formats.html.elements import Attributes, is_hidden

_GENERIC = frozenset({"div", "span", "p", "section"})
_TAG_OF_ROLE = {
    "list": "ul",
    "listitem": "li",
    "table": "table",
    "grid": "table",
    "treegrid": "table",
    "blockquote": "blockquote",
    "code": "code",
    "deletion": "del",
    "insertion": "ins",
    "superscript": "sup",
    "subscript": "sub",
}
_CALLOUTS = frozenset(
    {"note", "tip", "warning", "caution", "important", "admonition", "callout", "alert"}
)
_CELL_ROLES = ("cell", "gridcell", "columnheader", "rowheader")
_STRUCK_CLASS = re.compile(r"(?<!\S)(?:[a-z-]*line-through|strike(?:-?through)?)(?!\S)")
_STRUCK_STYLE = re.compile(r"text-decoration(?:-line)?\s*:[^;]*line-through")

_BOXES = {"true": "[x]", "false": "[ ]", "mixed": "[-]"}
_TYPED_IN = frozenset({"text", "number", "email", "url", "tel", "date", "time", "range"})
# A longer one is a tooltip, or data for a script.
_LONGEST_LABEL = 120
_LONGEST_EMOJI = 2
_LABELLED = "[aria-label], [title], [alt], svg title"
# The names that icon sets give to a tick and a cross.
_TICK = re.compile(r"[-_](?:check|checkmark|tick)(?![a-z])")
_CROSS = re.compile(r"[-_](?:times|xmark|cross|close|x)(?![\w-])|[-_](?:times|xmark|x)-circle")

_INTEGER = re.compile(r"\s*([-+]?[0-9]{1,8})")
_LIST_STYLE = re.compile(r"list-style(?:-type)?\s*:[^;]*?\b(lower|upper)-(alpha|latin|roman)")
_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
_ROMAN |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}
_LARGEST_ROMAN = 3999


def tag_for_role(node: LexborNode, tag: str, attributes: Attributes) -> str:
    """The element that means what a `div` or a `span` says it is."""
    role = attributes["role"] or ""
    if tag not in _GENERIC:
        return tag
    # Some pages call whole comments headings, for a screen reader to jump between.
    if (
        role == "heading"
        and len(node.text(strip=True)) <= _LONGEST_LABEL
        and not _has_paragraphs(node)
    ):
        return f"h{min(6, max(1, _integer(attributes.get('aria-level'), 2)))}"
    return _TAG_OF_ROLE.get(role, tag)


def _has_paragraphs(node: LexborNode) -> bool:
    return any(child.tag == "p" for child in node.iter())


def titles_a_callout(heading: LexborNode) -> bool:
    """Such a title ends with its box. As a heading it would claim the rest of the section."""
    box = heading.parent
    if heading.tag in ("h1", "h2") or not box or box.tag not in ("div", "aside"):
        return False
    classes = (box.attributes.get("class") or "").split()
    return box.attributes.get("role") in ("note", "alert") or not _CALLOUTS.isdisjoint(classes)


def rows_by_role(table: LexborNode) -> list[tuple[LexborNode, list[LexborNode]]]:
    """Each row with its cells. None if the table has text outside them, which would be lost."""
    rows = [(row, list(_with_role(row, _CELL_ROLES))) for row in _with_role(table, ("row",))]
    parts = [*_with_role(table, ("caption",)), *(cell for _, cells in rows for cell in cells)]
    held = sum(len(part.text(strip=True)) for part in parts)
    return rows if held >= len(table.text(strip=True)) else []


def captions_by_role(table: LexborNode) -> list[LexborNode]:
    return list(_with_role(table, ("caption",)))


def _with_role(top: LexborNode, roles: tuple[str, ...]) -> Iterator[LexborNode]:
    """The outermost such elements under `top`, in order."""
    pending = list(top.iter())[::-1]
    while pending:
        node = pending.pop()
        if node.is_element_node and node.attributes.get("role") in roles:
            yield node
        else:
            pending += list(node.iter())[::-1]


def is_struck(attributes: Attributes) -> bool:
    style, classes = attributes.get("style"), attributes.get("class")
    if style and "through" in style and _STRUCK_STYLE.search(style):
        return True
    if not classes or not ("through" in classes or "strike" in classes):
        return False
    return bool(_STRUCK_CLASS.search(classes))


def box_of(tag: str, attributes: Attributes) -> str:
    """`[x]` or `[ ]`, for a checkbox, a radio button or a switch."""
    if tag != "input":
        return _BOXES.get(attributes.get("aria-checked") or "", "")
    if (attributes.get("type") or "").lower() not in ("checkbox", "radio"):
        return ""
    return _BOXES["true" if "checked" in attributes else "false"]


def value_of(node: LexborNode, tag: str, attributes: Attributes) -> str:
    """What has been chosen or filled in. Passwords and hidden fields show nothing."""
    value = attributes.get("value") or ""
    if tag == "select":
        chosen = ", ".join(option.text().strip() for option in node.css("option[selected]"))
        return chosen and f"selected: {chosen}"
    if tag == "textarea":
        return node.text().strip()
    if tag in ("progress", "meter"):
        return value and f"{value} of {attributes.get('max') or 1}"
    return value if (attributes.get("type") or "text").lower() in _TYPED_IN else ""


def label_of(node: LexborNode) -> str:
    """What an element without text is called."""
    if node.tag == "title":
        return node.text().strip()
    given = node.attributes
    label = given.get("aria-label") or given.get("alt") or given.get("title") or ""
    if not label and node.tag == "svg" and (title := node.css_first("title")):
        label = title.text()
    return label.strip() if len(label) <= _LONGEST_LABEL else ""


def label_in_place_of_signs(node: LexborNode, tag: str, attributes: Attributes) -> str:
    """The label of a switch without words, or of a picture that is drawn with signs: `★★★★★`."""
    if tag == "input" or not attributes.get("aria-label"):
        return ""
    text = node.text(strip=True)
    is_drawn = attributes.get("role") == "img" and len(text) > _LONGEST_EMOJI
    if (is_drawn or "aria-checked" in attributes) and not any(map(str.isalnum, text)):
        return label_of(node)
    return ""


def label_in_cell(cell: LexborNode) -> str:
    """What a cell shows by an icon or a button alone."""
    button = cell.css_first("button")
    if button and button.text().strip():
        return button.text().strip()
    if label := next(filter(None, map(label_of, cell.css(_LABELLED))), ""):
        return label
    icons = " ".join(icon.attributes.get("class") or "" for icon in cell.css("i, span, svg"))
    if _TICK.search(icons):
        return "✓"
    return "✗" if _CROSS.search(icons) else ""


@dataclass(slots=True)
class Numbering:
    """An ordered list's count. `style` is as in `<ol type>`."""

    number: int
    step: int
    style: str

    @classmethod
    def of(cls, node: LexborNode, attributes: Attributes) -> "Numbering":
        first, step = 1, 1
        if "reversed" in attributes:
            items = (item for item in node.iter() if item.tag == "li")
            first, step = sum(not is_hidden(item.attributes) for item in items), -1
        style = attributes.get("type") or "1"
        if named := _LIST_STYLE.search(attributes.get("style") or ""):
            style = "i" if named[2] == "roman" else "a"
            if named[1] == "upper":
                style = style.upper()
        return cls(_integer(attributes.get("start"), first), step, style)

    def take(self, item: Attributes) -> str:
        """The next item's number, as it is shown."""
        number = _integer(item.get("value"), self.number)
        if not is_hidden(item):
            self.number = number + self.step
        if self.style in ("a", "A") and number > 0:
            shown = _letters(number)
        elif self.style in ("i", "I") and 0 < number <= _LARGEST_ROMAN:
            shown = _roman(number)
        else:
            return str(number)
        return shown.upper() if self.style.isupper() else shown


def _integer(text: str | None, default: int) -> int:
    found = _INTEGER.match(text or "")
    return int(found[1]) if found else default


def _letters(number: int) -> str:
    letters = ""
    while number:
        number, place = divmod(number - 1, len(ascii_lowercase))
        letters = ascii_lowercase[place] + letters
    return letters


def _roman(number: int) -> str:
    numeral = ""
    for letters, value in _ROMAN.items():
        times, number = divmod(number, value)
        numeral += letters * times
    return numeral
