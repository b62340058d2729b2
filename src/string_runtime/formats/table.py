"""The one table of formats. The library behind each is imported on its first use."""

import asyncio
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

from string_runtime.body import KIB, MIB, PAGE_LIMIT, Body
from string_runtime.errors import InvalidPayload, LoadError, TooLarge
from string_runtime.formats.code.grammars import GRAMMARS
from string_runtime.formats.code.symbols import Symbol, read_symbols
from string_runtime.formats.data.binary import SAMPLE, is_binary
from string_runtime.formats.office import kinds
from string_runtime.formats.source import MARKDOWN, Records, Source
from string_runtime.phrases import counted
from string_runtime.sfmd.values import as_json
from string_runtime.workers import in_worker

if TYPE_CHECKING:
    from string_runtime.formats.html.page import HtmlPage

# The types under which servers send a notebook without naming it.
_ANY_JSON = ("", "application/json", "text/plain", "application/octet-stream")
_NOTEBOOK_START = re.compile(rb'\s*\{\s*"(?:cells|nbformat|metadata)"')
# Past these sizes, converting is a job for a worker.
_LARGE_TEXT = 1 * MIB
_LARGE_RECORDS = 8 * MIB


@dataclass(frozen=True, slots=True)
class Format:
    """One kind of content.

    media:       Its media types, the usual one first.
    suffixes:    The endings of local files that are opened as it.
    recognises:  Whether bytes are of this kind, whatever type they were declared as.
    begins:      `recognises` is asked only of a body that begins so, or is said to be of this type.
    convert:     Makes Markdown of it, whose headings are then its outline and its addresses. This
                 is the text that `/open`, `/grep` and line filters see. It runs in a thread.
    own_lines:   People write it by hand, so `/grep`, line filters and line numbers keep to a local
                 file's own lines, as edits do.
    read_only:   What it is called when an edit is refused, if it cannot be edited as text.
    tables:      Its tables by name. It runs in a thread.
    outline:     The symbols of source code, which are its addresses. It runs in a thread.
    """

    media: tuple[str, ...]
    suffixes: tuple[str, ...] = ()
    recognises: Callable[[Body, str], bool] | None = None
    convert: Callable[[Source], Source] | None = None
    own_lines: bool = False
    read_only: str = ""
    tables: Callable[[Body], dict[str, Records]] | None = None
    outline: Callable[[bytes], Sequence[Symbol]] | None = None
    begins: bytes = b""


def _is_pdf(body: Body, media: str) -> bool:
    """Servers give PDFs all sorts of types, and that type to all sorts of error pages."""
    return body.read(0, 5) == b"%PDF-" or (media in PDF.media and b"%PDF-" in body.read(0, 1024))


def _convert_pdf(source: Source) -> Source:
    # A PDF's size says little of the work in it, and PDFium keeps the memory that it has taken.
    pages = in_worker(_pdf_pages, source.body.read(), when=True)
    markdown = bytearray()
    anchors = []
    for number, text in enumerate(pages, 1):
        anchors.append((f"page={number}", len(markdown), 0))
        markdown += f"## Page {number}\n\n{text or '(no text)'}\n\n".encode(errors="replace")
    note = f"PDF, {counted(len(pages), 'page')}"
    if not any(pages):
        note += " without text; a scan needs OCR"
    return source.converted(bytes(markdown[:-1]), note)._replace(anchors=tuple(anchors))


def _pdf_pages(data: bytes) -> list[str]:
    from string_runtime.formats.pdf import read_pages

    return read_pages(data)


def _convert_html(source: Source) -> Source:
    return from_html(source, html_page(source.body, source.uri))


def html_page(body: Body, url: str, charset: str = "") -> "HtmlPage":
    """Call this in a thread."""
    from string_runtime.formats.html.page import read_html

    return in_worker(read_html, body.read(), url, charset, when=body.size > _LARGE_TEXT)


def from_html(source: Source, page: "HtmlPage") -> Source:
    note = "from HTML that needs JavaScript" if page.scripted else "from HTML"
    converted = source.converted(page.markdown, note)
    return converted._replace(aside=page.aside, anchors=page.anchors)


def _csv_tables(body: Body) -> dict[str, Records]:
    return in_worker(_read_csv, body, when=body.size > _LARGE_TEXT)


def _read_csv(body: Body) -> dict[str, Records]:
    from string_runtime.formats.data.csv_records import csv_table, decoded

    text, _ = decoded(body)
    try:
        table = csv_table(text.read(), declared=True)
        lines = "".join(f"{as_json(record)}\n" for record in table.records())
        return {"": Records(Body.of(lines), table.notices)}
    except ValueError as error:
        raise InvalidPayload(f"The CSV is malformed: {error}.") from None


def _json_lines_tables(body: Body) -> dict[str, Records]:
    return {"": Records(body)}


def _workbook_tables(body: Body) -> dict[str, Records]:
    from string_runtime.formats.office.workbook import tables

    _refuse_oversize(body)
    return tables(body)


def _is_notebook(body: Body, media: str) -> bool:
    if media not in _ANY_JSON:
        return media in NOTEBOOK.media
    start, end = body.read(0, KIB), body.read(max(0, body.size - KIB))
    return _NOTEBOOK_START.match(start) is not None and b'"nbformat"' in start + end


def _convert_with(module: str, source: Source) -> Source:
    is_large = source.body.size > _LARGE_TEXT or kinds.is_large_archive(source.body)
    # A workbook goes to a worker by itself, and keeps its sheets here for the next question.
    in_own_process = is_large and module != "office.workbook"
    converted = in_worker(_converted_by, module, source, when=in_own_process)
    return converted._replace(original=source.body)


def _converted_by(module: str, source: Source) -> Source:
    """Without the original, which the caller has."""
    converted: Source = import_module(f"string_runtime.formats.{module}").convert(source)
    return converted._replace(original=None)


def _office(
    media: str, suffixes: tuple[str, ...], noun: str, module: str, begins: bytes = b"PK"
) -> Format:
    return Format(
        (media,),
        suffixes,
        partial(kinds.is_office, media),
        partial(_convert_with, f"office.{module}"),
        read_only=noun,
        begins=begins,
        tables=_workbook_tables if module == "workbook" else None,
    )


PDF = Format(("application/pdf",), recognises=_is_pdf, convert=_convert_pdf, begins=b"%PDF")
HTML = Format(
    ("text/html", "application/xhtml+xml"),
    (".html", ".htm", ".xhtml"),
    convert=_convert_html,
    own_lines=True,
)
NOTEBOOK = Format(
    ("application/x-ipynb+json",), (".ipynb",), _is_notebook, partial(_convert_with, "notebook")
)
SFMD = Format((MARKDOWN,), (".md", ".markdown", ".mdx", ".sfmd"))
FORMATS = (
    PDF,
    HTML,
    SFMD,
    NOTEBOOK,
    _office(kinds.WORD, (".docx", ".docm", ".dotx"), "a Word document", "word"),
    _office(kinds.POWERPOINT, (".pptx", ".pptm", ".ppsx"), "a presentation", "slides"),
    _office(kinds.EXCEL, (".xlsx", ".xlsm", ".xltx"), "a workbook", "workbook"),
    _office(kinds.OLD_EXCEL, (".xls",), "a workbook", "workbook", kinds.COMPOUND_FILE),
    _office(kinds.OPENDOCUMENT_SHEET, (".ods",), "a workbook", "workbook"),
    Format(("application/json",), (".json",)),
    Format(("application/jsonl",), (".jsonl", ".ndjson"), tables=_json_lines_tables),
    Format(("text/csv",), (".csv",), tables=_csv_tables),
    Format(("text/tab-separated-values",), (".tsv",), tables=_csv_tables),
    *(Format(each.media, each.suffixes, outline=partial(read_symbols, each)) for each in GRAMMARS),
)
_RECOGNISED = tuple(each for each in FORMATS if each.recognises)
_BY_MEDIA = {media: each for each in FORMATS if not each.recognises for media in each.media}


def media_of_name(name: str) -> str:
    """The media type of a local file; empty for one that is shown as it is."""
    name = name.lower()
    return next((each.media[0] for each in FORMATS if name.endswith(each.suffixes)), "")


def read_only_kind(name: str) -> str:
    """What a file of this name is, such as `a workbook`, if it cannot be edited as text."""
    name = name.lower()
    return next((each.read_only for each in FORMATS if name.endswith(each.suffixes)), "")


def is_page(name: str) -> bool:
    return name.lower().endswith(SFMD.suffixes)


def format_of(body: Body, media: str) -> Format | None:
    """A format that can be told by its bytes is never taken on the word of `media` alone."""
    head = body.read(0, 4)
    for each in _RECOGNISED:
        is_likely = head.startswith(each.begins) or media in each.media
        if is_likely and each.recognises and each.recognises(body, media):
            return each
    return _BY_MEDIA.get(media)


async def convert(source: Source) -> Source:
    """`source` as Markdown if its format has a conversion, and else as it is."""
    found = format_of(source.body, source.media)
    if not found or not found.convert:
        return source
    _refuse_oversize(source.body)
    return await asyncio.to_thread(found.convert, source._replace(media=found.media[0]))


async def convert_if_readable(source: Source) -> Source:
    """What cannot be converted is still there to save, and text is still there to read."""
    try:
        return await convert(source)
    except (LoadError, TooLarge) as error:
        if is_binary(source.body.read(0, SAMPLE)):
            return source._replace(refusal=error)
        return source._replace(media="", note=f"as text. {error.message.removesuffix('.')}")


async def records_of(body: Body, media: str) -> Records | None:
    """One JSON value: the array of a lone table's records, or an object of such arrays by name.

    None if the format has no tables.
    """
    found = format_of(body, media)
    if not found or not found.tables:
        return None
    tables = await asyncio.to_thread(found.tables, body)
    return await asyncio.to_thread(_as_one_value, tables)


async def workbook_records(body: Body, media: str) -> Records | None:
    """What jq is given in place of a workbook: a lone sheet's rows, as those of CSV are given, or
    else an object of sheets. None for anything else."""
    found = format_of(body, media)
    if not found or found.tables is not _workbook_tables:
        return None
    tables = await asyncio.to_thread(found.tables, body)
    if len(tables) == 1:
        return tables.popitem()[1]
    return await asyncio.to_thread(_as_one_value, tables)


def _as_one_value(tables: dict[str, Records]) -> Records:
    size = sum(table.lines.size for table in tables.values())
    return in_worker(_joined_tables, tables, when=size > _LARGE_RECORDS)


def _joined_tables(tables: dict[str, Records]) -> Records:
    arrays = {
        name: "[" + ",".join(filter(str.strip, table.lines.text().split("\n"))) + "]"
        for name, table in tables.items()
    }
    if len(arrays) == 1:
        name, array = arrays.popitem()
        return Records(Body.of(array), tables[name].notices)
    members = (f"{as_json(name)}:{array}" for name, array in arrays.items())
    notices = (f"{name}: {each}" for name, table in tables.items() for each in table.notices)
    return Records(Body.of("{" + ",".join(members) + "}"), tuple(notices))


def _refuse_oversize(body: Body) -> None:
    if body.size > PAGE_LIMIT:
        raise TooLarge(f"A page larger than {PAGE_LIMIT // MIB} MiB is not converted.")
