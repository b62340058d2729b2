"""The one table of formats. The library behind each is imported on its first use."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from string_runtime.body import MIB, PAGE_LIMIT, Body
from string_runtime.errors import InvalidPayload, TooLarge
from string_runtime.formats.code.grammars import GRAMMARS
from string_runtime.formats.code.symbols import Symbol, read_symbols
from string_runtime.formats.source import MARKDOWN, Source
from string_runtime.phrases import counted
from string_runtime.sfmd.values import as_json

if TYPE_CHECKING:
    from string_runtime.formats.html.page import HtmlPage


@dataclass(frozen=True, slots=True)
class Format:
    """One kind of content.

    media:       Its media types, the usual one first.
    suffixes:    The endings of local files that are opened as it.
    recognises:  Whether bytes are of this kind, whatever type they were declared as.
    convert:     Makes Markdown of it, whose headings are then its outline and its addresses. This
                 is the text that `/open`, `/grep` and line filters see. It runs in a thread.
    tables:      Its tables by name, each as JSON Lines of records. It runs in a thread.
    outline:     The symbols of source code, which are its addresses. It runs in a thread.
    """

    media: tuple[str, ...]
    suffixes: tuple[str, ...] = ()
    recognises: Callable[[Body, str], bool] | None = None
    convert: Callable[[Source], Source] | None = None
    tables: Callable[[Body], dict[str, str]] | None = None
    outline: Callable[[bytes], Sequence[Symbol]] | None = None


def _is_pdf(body: Body, media: str) -> bool:
    """Servers give PDFs all sorts of types, and that type to all sorts of error pages."""
    return body.read(0, 5) == b"%PDF-" or (media in PDF.media and b"%PDF-" in body.read(0, 1024))


def _convert_pdf(source: Source) -> Source:
    from string_runtime.formats.pdf import read_pages

    pages = read_pages(source.body.read())
    markdown = bytearray()
    anchors = []
    for number, text in enumerate(pages, 1):
        anchors.append((f"page={number}", len(markdown), 0))
        markdown += f"## Page {number}\n\n{text or '(no text)'}\n\n".encode(errors="replace")
    note = f"PDF, {counted(len(pages), 'page')}"
    if not any(pages):
        note += " without text; a scan needs OCR"
    return source.converted(bytes(markdown[:-1]), note)._replace(anchors=tuple(anchors))


def _convert_html(source: Source) -> Source:
    from string_runtime.formats.html.page import read_html

    return from_html(source, read_html(source.body.read(), source.uri))


def from_html(source: Source, page: "HtmlPage") -> Source:
    note = "from HTML that needs JavaScript" if page.scripted else "from HTML"
    converted = source.converted(page.markdown, note)
    return converted._replace(aside=page.aside, anchors=page.anchors)


def _csv_tables(body: Body) -> dict[str, str]:
    from string_runtime.formats.data.csv_records import csv_table, decoded

    text, _ = decoded(body)
    try:
        table = csv_table(text.read(), declared=True)
        return {"": "".join(f"{as_json(record)}\n" for record in table.records())}
    except ValueError as error:
        raise InvalidPayload(f"The CSV is malformed: {error}.") from None


def _json_lines_tables(body: Body) -> dict[str, str]:
    return {"": body.text()}


PDF = Format(("application/pdf",), recognises=_is_pdf, convert=_convert_pdf)
HTML = Format(("text/html", "application/xhtml+xml"), convert=_convert_html)
SFMD = Format((MARKDOWN,), (".md", ".markdown", ".mdx", ".sfmd"))
FORMATS = (
    PDF,
    HTML,
    SFMD,
    Format(("application/json",), (".json",)),
    Format(("application/jsonl",), (".jsonl", ".ndjson"), tables=_json_lines_tables),
    Format(("text/csv",), (".csv",), tables=_csv_tables),
    Format(("text/tab-separated-values",), (".tsv",), tables=_csv_tables),
    *(Format(each.media, each.suffixes, outline=partial(read_symbols, each)) for each in GRAMMARS),
)


def media_of_name(name: str) -> str:
    """The media type of a local file; empty for one that is shown as it is."""
    name = name.lower()
    return next((each.media[0] for each in FORMATS if name.endswith(each.suffixes)), "")


def is_page(name: str) -> bool:
    return name.lower().endswith(SFMD.suffixes)


def format_of(body: Body, media: str) -> Format | None:
    """A format that can be told by its bytes is never taken on the word of `media` alone."""
    for each in FORMATS:
        if each.recognises and each.recognises(body, media):
            return each
    return next((each for each in FORMATS if media in each.media and not each.recognises), None)


async def convert(source: Source) -> Source:
    """`source` as Markdown if its format has a conversion, and else as it is."""
    found = format_of(source.body, source.media)
    if not found or not found.convert:
        return source
    if source.body.size > PAGE_LIMIT:
        raise TooLarge(f"A page larger than {PAGE_LIMIT // MIB} MiB is not converted.")
    return await asyncio.to_thread(found.convert, source._replace(media=found.media[0]))


async def records_of(body: Body, media: str) -> Body | None:
    """One JSON value: the array of a lone table's records, or an object of such arrays by name.

    None if the format has no tables.
    """
    found = format_of(body, media)
    if not found or not found.tables:
        return None
    return Body.of(_as_one_value(await asyncio.to_thread(found.tables, body)))


def _as_one_value(tables: dict[str, str]) -> str:
    arrays = {
        name: "[" + ",".join(filter(str.strip, rows.split("\n"))) + "]"
        for name, rows in tables.items()
    }
    if len(arrays) == 1:
        return arrays.popitem()[1]
    return "{" + ",".join(f"{as_json(name)}:{array}" for name, array in arrays.items()) + "}"
