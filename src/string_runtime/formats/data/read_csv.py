"""Reading CSV as records. Undeclared text counts as CSV only when it could be little else."""

import csv
import io
import re

from string_runtime.body import Body
from string_runtime.formats.data.csv_records import csv_rows, delimiter_of, records
from string_runtime.formats.data.sample import SAMPLE_BYTES, WHOLE_BYTES, Gap, Sample, fits_whole
from string_runtime.sfmd.values import Value
from string_runtime.text.lines import count_lines

_MEDIA = re.compile(r"csv|tab-separated")
_COLUMN_NAME = re.compile(r"[^\W\d][\w./%#-]*(?: [\w./%#-]+){0,3}(?: ?\([^()]{1,12}\))?")
_FEWEST_CELLS = 6


def read_csv(body: Body, media: str) -> Sample | None:
    declared = bool(_MEDIA.search(media))
    if not declared and not _COLUMN_NAME.match(_decode(body.read(0, 64)).lstrip('\r\n"')):
        return None
    data = body.read(0, WHOLE_BYTES)
    whole = fits_whole(data, body.size)
    if not whole:
        data = _whole_rows(data[:SAMPLE_BYTES])
    text = _decode(data)
    delimiter = delimiter_of(text)
    try:
        if not declared and not _is_unmistakable(text, delimiter):
            return None
        rows: list[Value] = [{**row} for row in records(io.StringIO(text, newline=""), delimiter)]
    except (ValueError, csv.Error):
        return None
    if not rows:
        return None
    return Sample("CSV", rows, () if whole else (_rest(body, data, len(rows)),))


def _decode(data: bytes) -> str:
    return data.decode("utf-8-sig", errors="replace")


def _whole_rows(data: bytes) -> bytes:
    """Up to the last line end that is outside quotes."""
    end = data.rfind(b"\n")
    quotes = data.count(b'"', 0, end)
    while quotes % 2 and end > 0:
        end, later = data.rfind(b"\n", 0, end), end
        quotes -= data.count(b'"', end + 1, later)
    return data[: end + 1]


def _rest(body: Body, data: bytes, kept: int) -> Gap:
    lines = count_lines(body)
    # Lines are rows only while no cell spans lines.
    plain = data.count(b"\n") == kept + 1
    exact = plain and not any(b'"' in chunk for chunk in body.chunks())
    return Gap((), kept, lines - 1 if plain else lines * kept // data.count(b"\n"), exact)


def _is_unmistakable(text: str, delimiter: str) -> bool:
    """Distinct short names, rows of just that width, and no spaces after commas as in prose."""
    rows = csv_rows(io.StringIO(text, newline=""), delimiter, trim=False)
    header = next(rows, [])
    names = all(len(name) <= 40 and _COLUMN_NAME.fullmatch(name) for name in header)
    if delimiter == "\t" or not names or not 2 <= len(set(header)) == len(header):
        return False
    count = spaced = 0
    for row in rows:
        if len(row) != len(header):
            return False
        count += 1
        spaced += any(cell.startswith(" ") for cell in row)
    return count >= 2 and count * len(header) >= _FEWEST_CELLS and spaced * 4 < count
