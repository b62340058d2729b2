"""The sheets of an OpenDocument spreadsheet (ODF 1.3, part 3, chapter 9)."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from string_runtime.formats.data.grid import Cell
from string_runtime.formats.office.archive import OfficeArchive, attribute, encrypted
from string_runtime.formats.office.sheet import Sheet, cell_name, number

_MANIFEST = "META-INF/manifest.xml"
_DURATION = re.compile(r"PT(\d+)H(\d+)M([\d.]+)S")
_SPACES = {"s": " ", "tab": "\t", "line-break": "\n"}
_MOST_COLUMNS = 16_384
_LONGEST_GAP = 100
# A copied cell costs memory, though it takes no room in the file.
_COPY_SIZE = 100


def read_sheets(archive: OfficeArchive) -> Iterator[Sheet]:
    if archive.has(_MANIFEST) and archive.tree(_MANIFEST).find(".//encryption-data") is not None:
        raise encrypted("workbook")
    hidden_styles = set()
    sheet, row = Sheet(""), 0
    merges: list[tuple[int, int, int]] = []
    for node in archive.stream("content.xml", "style", "table-row", "table"):
        if node.tag == "style":
            if attribute(node.find("table-properties"), "display") == "false":
                hidden_styles.add(attribute(node, "name"))
        elif node.tag == "table-row":
            cells = _row(sheet, row, node, merges)
            repeats = int(attribute(node, "number-rows-repeated", "1"))
            # A sheet often ends in one empty row that is repeated a million times.
            if cells:
                archive.spend(max(0, repeats * len(cells) - len(node)) * _COPY_SIZE)
                for each in range(row, row + repeats):
                    sheet.add_row(archive, each, cells)
                if attribute(node, "visibility", "visible") != "visible":
                    sheet.hidden_rows += repeats
            row += repeats
        else:
            sheet.name = attribute(node, "name")
            sheet.is_hidden = attribute(node, "style-name") in hidden_styles
            for merge in merges:
                sheet.merge_down(archive, *merge)
            yield sheet
            sheet, row, merges = Sheet(""), 0, []


def _row(
    sheet: Sheet, row: int, node: Element, merges: list[tuple[int, int, int]]
) -> dict[int, Cell]:
    """Its cells by column. Those that span rows are added to `merges`."""
    cells: dict[int, Cell] = {}
    column = 0
    for cell in node:
        given = {key.rpartition("}")[2]: value for key, value in cell.items()}
        end = column + int(given.get("number-columns-repeated", "1"))
        value = _value(cell, given)
        lacks_value = "formula" in given and value == "" and cell.find("p") is None
        if lacks_value:
            sheet.formulas[row, column] = given["formula"].removeprefix("of:")
            cells[column] = None
        elif value != "":
            cells.update(dict.fromkeys(range(column, min(end, _MOST_COLUMNS)), value))
        if int(given.get("number-rows-spanned", "1")) > 1:
            merges.append((column, row, row + int(given["number-rows-spanned"]) - 1))
        for comment in cell.iterfind("annotation"):
            sheet.comments.append((cell_name(row, column), _paragraphs(comment)))
        column = end
    return cells


def _value(cell: Element, given: dict[str, str]) -> Cell:
    """LibreOffice adds a second `value-type`, which is `error` for such as `#DIV/0!`."""
    match given.get("value-type"):
        case "float" | "percentage" | "currency" if given.get("value"):
            return number(given["value"])
        case "date" if "date-value" in given:
            return given["date-value"].removesuffix("T00:00:00")
        case "boolean" if "boolean-value" in given:
            return given["boolean-value"].lower() in ("true", "1")
        case "time":
            duration = _DURATION.fullmatch(given.get("time-value", ""))
            if duration:
                return ":".join(part.zfill(2) for part in duration.groups())
    return given.get("string-value") or _paragraphs(cell)


def _paragraphs(node: Element) -> str:
    return "\n".join(_text(each) for each in node if each.tag in ("p", "h"))


def _text(node: Element) -> str:
    if node.tag in _SPACES:
        return _SPACES[node.tag] * min(int(attribute(node, "c", "1")), _LONGEST_GAP)
    return (node.text or "") + "".join(_text(child) + (child.tail or "") for child in node)
