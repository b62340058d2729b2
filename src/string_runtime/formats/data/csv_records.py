"""CSV as a table, the same for a view and for jq."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from string_runtime.body import PAGE_LIMIT, Body
from string_runtime.formats.data.grid import Table, read_table

_MEDIA = re.compile(r"csv|tab-separated", re.IGNORECASE)
# Excel's first line, as in `sep=;`.
_DECLARATION = re.compile(rb'(?:\xef\xbb\xbf)?\s*"?sep=([,;|:\t^~])"?[,;\t]*\r?\n', re.IGNORECASE)
# The first wins a tie: cells often hold commas, and seldom tabs or semicolons.
_DELIMITERS = "\t;,|"
_SAMPLED_ROWS = 50


class NoTable(ValueError):
    """Text that nothing declared to be CSV, and that does not begin as CSV does."""


@dataclass(frozen=True, slots=True)
class CsvRows:
    """The rows of UTF-8 `data`, which can be read again. `trim` drops spaces after a delimiter."""

    data: bytes
    delimiter: str
    trim: bool = True

    def __iter__(self) -> Iterator[list[str]]:
        stream = io.BytesIO(self.data)
        if declaration := _DECLARATION.match(self.data):
            stream.seek(declaration.end())
        with io.TextIOWrapper(stream, "utf-8-sig", errors="replace", newline="") as lines:
            rows = csv.reader(
                lines, delimiter=self.delimiter, strict=True, skipinitialspace=self.trim
            )
            try:
                yield from filter(any, rows)
            except csv.Error as error:
                raise ValueError(f"line {rows.line_num}: {error}") from error


def is_csv(media: str) -> bool:
    return _MEDIA.search(media) is not None


def decoded(body: Body) -> tuple[Body, tuple[str, ...]]:
    """A CSV file as UTF-8, with a notice if its encoding had to be guessed."""
    if body.size > PAGE_LIMIT or all(chunk.isascii() for chunk in body.chunks()):
        return body, ()
    from w3lib.encoding import html_to_unicode

    encoding, text = html_to_unicode(None, body.read())
    if encoding == "utf-8":
        return body, ()
    if encoding.startswith("utf-"):  # A byte-order mark said so.
        return Body.of(text), ()
    return Body.of(text), (f"The file is not UTF-8, and was read as {encoding}.",)


def csv_table(data: bytes, *, declared: bool) -> Table:
    """Raises ValueError for what is not a table.

    Only a file that is `declared` to be CSV may have a title, a single column or no rows, since
    most prose would pass for such a table.
    """
    rows = CsvRows(data, delimiter_of(data, _DELIMITERS if declared else "\t;,"))
    if not declared:
        try:
            header, _ = islice(rows, 2)
        except ValueError:
            raise NoTable from None
        if len(header) < 2:
            raise NoTable
    return read_table(rows, semicolons=rows.delimiter == ";")


def delimiter_of(data: bytes, choices: str = _DELIMITERS) -> str:
    if declaration := _DECLARATION.match(data):
        return declaration[1].decode()
    return max(choices, key=lambda delimiter: _fit(CsvRows(data, delimiter)))


def _fit(rows: CsvRows) -> int:
    """How well a delimiter splits the first rows: many of them, and into equal widths."""
    widths: Counter[int] = Counter()
    with suppress(ValueError):
        for row in islice(rows, _SAMPLED_ROWS):
            # A quote that is left inside a cell shows a split in the wrong place.
            if len(row) > 1 and not any(cell.count('"') == 1 and cell[-1] == '"' for cell in row):
                widths[len(row)] += 1
    return widths.total() + max(widths.values(), default=0)
