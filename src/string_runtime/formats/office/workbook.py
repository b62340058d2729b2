"""A workbook as Markdown, with a section for each sheet, and as records."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from string_runtime.body import MIB, RESULT_LIMIT, Body, Spool
from string_runtime.errors import TooLarge
from string_runtime.formats import inert
from string_runtime.formats.data.grid import Cell, Table, read_table
from string_runtime.formats.office import opendocument
from string_runtime.formats.office.archive import TextAllowance, damaged, is_encrypted, open_archive
from string_runtime.formats.office.excel import ExcelReader
from string_runtime.formats.office.kinds import COMPOUND_FILE, is_large_archive
from string_runtime.formats.office.sheet import Sheet, cell_name
from string_runtime.formats.source import Records, Source
from string_runtime.memory import large_cache
from string_runtime.phrases import counted
from string_runtime.sfmd.values import Number, Value, as_json, as_text
from string_runtime.workers import in_worker

# A workbook up to this size is shown whole.
_SMALL = 2500
# The overview shares these rows among the sheets, within the two bounds.
_OVERVIEW_ROWS, _FEWEST_ROWS, _MOST_ROWS = 20, 2, 5
_SAMPLED_RECORDS = 50
_LIKE_A_NUMBER = re.compile(r"[-$€£]{0,2}(?!0\d)\d[\d\s,.]*%?")


@dataclass(frozen=True, slots=True)
class WrittenSheet:
    """`overview` is the start of `markdown`."""

    name: str
    markdown: Body
    overview: str
    records: Records


def convert(source: Source) -> Source:
    sheets = _read(source.body.read())
    anchors, records = [], []
    start = 0
    for sheet in sheets:
        anchors.append((sheet.name, start, start + sheet.markdown.size))
        records.append((start, sheet.records))
        start += sheet.markdown.size
    markdown = b"".join(sheet.markdown.read() for sheet in sheets)
    overview = "\n\n".join(sheet.overview for sheet in sheets) if len(markdown) > _SMALL else ""
    converted = source.converted(markdown, f"workbook, {counted(len(sheets), 'sheet')}")
    return converted._replace(anchors=tuple(anchors), records=tuple(records), overview=overview)


def tables(body: Body) -> dict[str, Records]:
    """Empty sheets are left out, so the spare ones of a new workbook do not change its shape."""
    sheets = _read(body.read())
    filled = [sheet for sheet in sheets if sheet.records.lines.size or sheet.records.notices]
    return {sheet.name: sheet.records for sheet in filled or sheets[:1]}


# One question about a workbook is seldom the last. Large results are kept in files.
@large_cache(maxsize=1)
def _read(data: bytes) -> list[WrittenSheet]:
    if data.startswith(COMPOUND_FILE) and not is_encrypted(data):
        return in_worker(_read_old_sheets, data, when=True)
    return in_worker(_read_sheets, data, when=is_large_archive(Body.of(data)))


def _read_sheets(data: bytes) -> list[WrittenSheet]:
    with open_archive(data, "workbook") as archive:
        if archive.has("mimetype") or archive.has("content.xml"):
            sheets = list(opendocument.read_sheets(archive))
        else:
            sheets = list(ExcelReader(archive).sheets())
        return _all_written(archive, sheets)


def _read_old_sheets(data: bytes) -> list[WrittenSheet]:
    from string_runtime.formats.office import old_excel

    allowance = TextAllowance("workbook")
    return _all_written(allowance, list(old_excel.read_sheets(data, allowance)))


def _all_written(allowance: TextAllowance, sheets: Sequence[Sheet]) -> list[WrittenSheet]:
    if not sheets:
        raise damaged("workbook")
    first_rows = max(_FEWEST_ROWS, min(_OVERVIEW_ROWS // len(sheets), _MOST_ROWS))
    return [_written(allowance, sheet, first_rows) for sheet in sheets]


def _written(allowance: TextAllowance, sheet: Sheet, first_rows: int) -> WrittenSheet:
    """Rows and columns that hold nothing are left out."""
    rows = sorted(sheet.rows)
    columns = sorted({column for cells in sheet.rows.values() for column in cells})
    blanks = len(rows) * len(columns) - sum(map(len, sheet.rows.values()))
    allowance.spend(blanks * len(" | "))
    grid = [list(map(sheet.rows[row].get, columns)) for row in rows]
    table = read_table(grid, typed=True)
    lines = _json_lines(table.records())
    count = sum(chunk.count(b"\n") for chunk in lines.chunks())
    records = Records(lines)
    if rows:
        notices = (*_formula_notices(sheet), *_text_notices(table), *table.notices)
        records = Records(lines, notices)

    facts = ["Empty"]
    if rows:
        extent = f"{cell_name(rows[0], columns[0])}:{cell_name(rows[-1], columns[-1])}"
        facts = [f"{counted(count, 'row')}, {counted(len(columns), 'column')} ({extent})"]
    if sheet.is_hidden:
        facts.append("a hidden sheet")
    if sheet.hidden_rows:
        facts.append(f"with {counted(sheet.hidden_rows, 'hidden row')}")
    head = [f"## {inert.plain_line(sheet.name)}", ", ".join(facts)]

    for (row, column), formula in sheet.formulas.items():
        sheet.rows[row][column] = f"{formula} (no stored value)"
    shown = [list(map(sheet.rows[row].get, columns)) for row in rows] if sheet.formulas else grid
    header = _header_position(grid, count)
    head += (inert.line(" ".join(map(_cell, title))) for title in shown[:header])
    body = [inert.table_row(map(_cell, row)) for row in shown[header:]]
    if body:
        head += ["", body.pop(0), inert.table_row("-" * len(columns))]
    comments = [inert.plain_line(f"Comment in {at}: {text}") for at, text in sheet.comments]
    markdown = "\n".join([*head, *body, *([""] if comments else []), *comments]) + "\n"
    overview = [*head, *body[:first_rows]]
    if len(body) > first_rows:
        overview.append(f"… {counted(len(body) - first_rows, 'more row')}")
    if comments:
        overview.append(f"… {counted(len(comments), 'comment')}")
    return WrittenSheet(sheet.name, Body.joined([markdown.encode()]), "\n".join(overview), records)


def _json_lines(records: Iterable[dict[str, Value]]) -> Body:
    """Every record repeats the names, so long ones multiply."""
    spool = Spool()
    for record in records:
        spool.write(f"{as_json(record)}\n".encode())
        if spool.size > RESULT_LIMIT:
            raise TooLarge(f"A sheet's records are over the limit of {RESULT_LIMIT // MIB} MiB.")
    return spool.body()


def _header_position(grid: Sequence[Sequence[Cell]], records: int) -> int:
    """The header is the last row with a value that is not a record."""
    filled = [at for at, row in enumerate(grid) if any(map(_has_value, row))]
    return filled[-records - 1] if filled else 0


def _has_value(cell: Cell) -> bool:
    return cell is not None and not str(cell).isspace()


def _cell(cell: Cell) -> str:
    if cell is None:
        return ""
    if isinstance(cell, Number | bool):
        return as_text(cell)
    return "<br>".join(inert.escape(cell.strip()).splitlines())


def _text_notices(table: Table) -> Iterator[str]:
    """A sheet's types are kept, but to jq any text is greater than any number."""
    sample = list(islice(table.records(), _SAMPLED_RECORDS))
    names = []
    for name in table.names:
        values = [record[name] for record in sample if record[name] is not None]
        if values and all(type(each) is str and _LIKE_A_NUMBER.fullmatch(each) for each in values):
            names.append(as_json(name))
    if names:
        yield f"The sheet stores these columns as text, not as numbers: {', '.join(names)}."


def _formula_notices(sheet: Sheet) -> Iterator[str]:
    if sheet.formulas:
        first = cell_name(*min(sheet.formulas))
        formulas = counted(len(sheet.formulas), "formula")
        yield f"No value is stored for {formulas}, the first in {first}. Records have null there."
