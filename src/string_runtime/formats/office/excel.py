"""The sheets of an Excel workbook (ECMA-376, part 1, chapter 18)."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import lru_cache
from xml.etree.ElementTree import Element

from string_runtime.formats.data.grid import Cell
from string_runtime.formats.office.archive import OfficeArchive, attribute
from string_runtime.formats.office.drawings import all_text
from string_runtime.formats.office.sheet import Sheet, clock, moment, number

_TRUE = ("1", "true")
_DIGITS = "0123456789"
_ESCAPED = re.compile(r"_x(00[0-9A-Fa-f]{2})_")
# The formats that a file names by number alone (18.8.30), as far as they change what a cell is.
_BUILT_IN = {str(each): "y" for each in (*range(14, 18), 22, *range(27, 37), *range(50, 59))}
_BUILT_IN |= {str(each): "h" for each in (*range(18, 22), 45, 47)} | {"46": "[h]"}
_LITERALS = re.compile(r'"[^"]*"|[\\_*].|\[(?![hms]+\])[^\[\]]*\]|general')
_PADDED = re.compile(r"0{2,20}")
_LONGEST_FORMAT = 255
_DAY = 86_400
_EPOCH = datetime(1899, 12, 30)
_MAC_EPOCH = datetime(1904, 1, 1)
# Excel counts a 29 February 1900, which never was.
_FALSE_LEAP_DAY = 60


class ExcelReader:
    def __init__(self, archive: OfficeArchive) -> None:
        self._archive = archive
        self._main = archive.main_part()
        self._workbook = archive.tree(self._main)
        settings = self._workbook.iterfind("workbookPr")
        self._is_from_1904 = any(each.get("date1904") in _TRUE for each in settings)
        self._strings = [
            _text(item)
            for part in archive.related(self._main, "sharedStrings")
            for item in archive.stream(part, "si")
        ]
        self._formats: dict[str | None, str] = {}
        for part in archive.related(self._main, "styles"):
            self._formats.update(_formats(archive.tree(part)))

    def sheets(self) -> Iterator[Sheet]:
        links = self._archive.relationships(self._main)
        for listed in self._workbook.iterfind("sheets/sheet"):
            sheet = Sheet(listed.get("name", ""), listed.get("state", "visible") != "visible")
            # A sheet of macros has no part.
            if attribute(listed, "id"):
                part = links[attribute(listed, "id")].target
                self._read_cells(sheet, part)
                self._read_comments(sheet, part)
            yield sheet

    def _read_cells(self, sheet: Sheet, part: str) -> None:
        row = -1
        for node in self._archive.stream(part, "row", "mergeCell"):
            if node.tag == "row":
                row = int(node.get("r", row + 2)) - 1
                cells = self._row(sheet, row, node)
                sheet.add_row(self._archive, row, cells)
                if cells and node.get("hidden") in _TRUE:
                    sheet.hidden_rows += 1
            elif ":" in node.get("ref", ""):
                first, last = node.get("ref", "").split(":")
                column = _column(first.rstrip(_DIGITS))
                sheet.merge_down(self._archive, column, _row_of(first), _row_of(last))

    def _row(self, sheet: Sheet, row: int, node: Element) -> dict[int, Cell]:
        cells: dict[int, Cell] = {}
        column = -1
        for cell in node:
            name = cell.get("r")
            column = _column(name.rstrip(_DIGITS)) if name else column + 1
            if not len(cell):
                continue
            value = self._value(cell)
            formula = cell.find("f")
            if value is None and formula is not None:
                sheet.formulas[row, column] = "=" + (formula.text or "…")
                cells[column] = None
            elif value not in (None, ""):
                cells[column] = value
        return cells

    def _value(self, cell: Element) -> Cell:
        """None if nothing is stored. An error, such as `#DIV/0!`, is its text."""
        kind, text = cell.get("t", "n"), cell.findtext("v")
        if kind == "inlineStr":
            return text or "".join(map(_text, cell.iterfind("is")))
        if kind == "str":
            return text and _unescaped(text)
        if not text:
            return None
        if kind == "s":
            return self._strings[int(text)]
        if kind == "b":
            return text in _TRUE
        if kind != "n":
            return text.removesuffix("T00:00:00")
        form = self._formats.get(cell.get("s", "0"))
        try:
            return self._formatted(text, form) if form else number(text)
        except (ValueError, OverflowError):
            return text

    def _formatted(self, text: str, form: str) -> Cell:
        if form.startswith("0"):  # A code with leading zeros, such as a postal one.
            return text.zfill(len(form)) if text.isdigit() else number(text)
        days = float(text)
        if days < 0:
            return number(text)
        seconds = round(days * _DAY, 3)
        if form == "[h]" or (form == "h" and days < 1):
            return clock(seconds)
        if self._is_from_1904:
            start = _MAC_EPOCH
        elif days < _FALSE_LEAP_DAY:
            start = _EPOCH + timedelta(days=1)
        else:
            start = _EPOCH
        return moment(start + timedelta(seconds=seconds))

    def _read_comments(self, sheet: Sheet, part: str) -> None:
        for name in self._archive.related(part, "comments"):
            for comment in self._archive.tree(name).iter("comment"):
                sheet.comments.append((comment.get("ref", ""), all_text(comment)))
        for name in self._archive.related(part, "drawing"):
            for box in self._archive.tree(name).iter("txBody"):
                text = " ".join(map(all_text, box.iterfind("p")))
                if text.strip():
                    sheet.comments.append(("a text box", text))


def _formats(styles: Element) -> Iterator[tuple[str, str]]:
    """By style: `y` for a date, `h` for a time, `[h]` for a duration, or the zeros of a code."""
    known = dict(_BUILT_IN)
    for each in styles.iterfind("numFmts/numFmt"):
        known[each.get("numFmtId", "")] = _kind_of_format(each.get("formatCode", ""))
    for index, style in enumerate(styles.iterfind("cellXfs/xf")):
        yield str(index), known.get(style.get("numFmtId", ""), "")


def _kind_of_format(code: str) -> str:
    if _PADDED.fullmatch(code):
        return code
    code = _LITERALS.sub("", code[:_LONGEST_FORMAT].lower()).partition(";")[0]
    letters = set(code)
    if "[" in letters:
        return "[h]"
    if letters & set("yd"):
        return "y"
    if letters & set("hs"):
        return "h"
    return "y" if "m" in letters else ""


def _text(item: Element) -> str:
    """Its runs, without the guides to pronunciation that Japanese text has."""
    return _unescaped("".join(all_text(each) for each in item if each.tag in ("t", "r")))


def _unescaped(text: str) -> str:
    return _ESCAPED.sub(lambda code: chr(int(code[1], 16)), text) if "_x" in text else text


@lru_cache(maxsize=1024)
def _column(letters: str) -> int:
    if len(letters) > len("$XFD$"):
        raise ValueError("no such column")
    column = 0
    for letter in letters.strip("$").upper():
        column = column * 26 + ord(letter) - ord("A") + 1
    return column - 1


def _row_of(name: str) -> int:
    return int(name[len(name.rstrip(_DIGITS)) :]) - 1
