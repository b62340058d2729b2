"""What a Word paragraph's style makes it: a heading, or a list item with its number."""

import re
from xml.etree.ElementTree import Element

from string_runtime.formats.office.archive import attribute, setting
from string_runtime.formats.office.markup import numeral

_HEADING = re.compile(r"heading ?([1-9])", re.IGNORECASE)
_LEVEL_MARK = re.compile(r"%([1-9])")
_LEVELS = 9
_LONGEST_LABEL = 200
_LONGEST_INHERITANCE = 20


class WordStyles:
    def __init__(self, styles: Element) -> None:
        self._styles = {attribute(each, "styleId"): each for each in styles.iterfind("style")}
        self._inherited: dict[tuple[str, str], str] = {}

    def of_paragraph(self, properties: Element | None, path: str) -> str:
        """The paragraph's own setting, or else that of its style."""
        return setting(properties, path) or self.of_style(setting(properties, "pStyle"), path)

    def of_style(self, name: str, path: str) -> str:
        if (name, path) not in self._inherited:
            self._inherited[name, path] = self._look_up(name, f"pPr/{path}")
        return self._inherited[name, path]

    def heading_level(self, properties: Element | None) -> int:
        """0 for body text."""
        style = setting(properties, "pStyle")
        name = setting(self._styles.get(style), "name", style)
        named = _HEADING.fullmatch(name)
        if named:
            return int(named[1])
        if name.lower() == "title":
            return 1
        outline = int(self.of_paragraph(properties, "outlineLvl") or _LEVELS)
        return outline + 1 if 0 <= outline < _LEVELS else 0

    def _look_up(self, name: str, path: str) -> str:
        for _ in range(_LONGEST_INHERITANCE):
            style = self._styles.get(name)
            value = setting(style, path)
            if value or style is None:
                return value
            name = setting(style, "basedOn")
        return ""


class WordNumbering:
    """Word stores no numbers: it counts, in the order of the text (ECMA-376, 17.9).

    Lists with one abstract definition share their counters, until one overrides a start.
    """

    def __init__(self, numbering: Element, styles: WordStyles) -> None:
        self._styles = styles
        self._lists = {attribute(each, "numId"): each for each in numbering.iterfind("num")}
        self._definitions = {
            attribute(each, "abstractNumId"): each for each in numbering.iterfind("abstractNum")
        }
        self._counters: dict[str, dict[int, int]] = {}
        self._levels: dict[str, dict[int, Element]] = {}
        self._restarts: dict[tuple[str, int], int] = {}

    def count(self, properties: Element | None) -> tuple[str, int]:
        """The paragraph's label, which is empty if it has none, and its depth."""
        name = self._styles.of_paragraph(properties, "numPr/numId")
        if name not in self._lists:
            return "", 0
        levels = self._levels_of(name)
        depth = self._depth(properties, levels)
        if depth not in levels:
            return "-", depth
        counters = self._counters.setdefault(self._definition_of(name), {})
        if (name, depth) in self._restarts:
            counters[depth] = self._restarts.pop((name, depth))
        elif depth in counters:
            counters[depth] += 1
        for outer in range(depth + 1):
            counters.setdefault(outer, int(setting(levels.get(outer), "start", "0")))
        for inner in range(depth + 1, _LEVELS):
            if depth < int(setting(levels.get(inner), "lvlRestart", str(inner))):
                counters.pop(inner, None)
        return _label(levels, depth, counters), depth

    def _depth(self, properties: Element | None, levels: dict[int, Element]) -> int:
        stated = self._styles.of_paragraph(properties, "numPr/ilvl")
        if stated:
            return max(0, min(int(stated), _LEVELS - 1))
        style = setting(properties, "pStyle")
        for depth, level in levels.items():
            if style and setting(level, "pStyle") == style:
                return depth
        return 0

    def _definition_of(self, name: str) -> str:
        """A definition may only point to a list style, which has the real one."""
        definition = setting(self._lists[name], "abstractNumId")
        style = setting(self._definitions.get(definition), "numStyleLink")
        linked = self._lists.get(self._styles.of_style(style, "numPr/numId"))
        return setting(linked, "abstractNumId", definition)

    def _levels_of(self, name: str) -> dict[int, Element]:
        if name not in self._levels:
            definition = self._definitions.get(self._definition_of(name), Element("abstractNum"))
            levels = [*definition.iter("lvl"), *self._lists[name].iter("lvl")]
            self._levels[name] = {int(attribute(each, "ilvl", "0")): each for each in levels}
            for override in self._lists[name].iterfind("lvlOverride[startOverride]"):
                depth = int(attribute(override, "ilvl", "0"))
                self._restarts[name, depth] = int(setting(override, "startOverride", "0"))
        return self._levels[name]


def _label(levels: dict[int, Element], depth: int, counters: dict[int, int]) -> str:
    level = levels[depth]
    if setting(level, ".//numFmt") == "bullet":
        return "-"

    def number(mark: re.Match[str]) -> str:
        meant = int(mark[1]) - 1
        style = setting(levels.get(meant), ".//numFmt")
        if style == "none" or meant not in counters:
            return ""
        return numeral(counters[meant], style if level.find("isLgl") is None else "decimal")

    return _LEVEL_MARK.sub(number, setting(level, "lvlText")[:_LONGEST_LABEL]).strip()
