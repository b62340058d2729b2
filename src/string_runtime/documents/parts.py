"""The part of a page that an address names, and the result of opening it."""

import asyncio
import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import partial
from urllib.parse import unquote

from string_runtime.body import Body, off_loop
from string_runtime.calls.call import Call
from string_runtime.calls.result import ByFormat, Display, Form, Result, Verbatim
from string_runtime.documents.code import (
    Selection,
    code_of,
    one_symbol,
    outliner_of,
    select,
    show_long_file,
    show_selection,
)
from string_runtime.documents.code_folder import select_in_folder
from string_runtime.documents.page import Page
from string_runtime.documents.reads import note_read
from string_runtime.errors import StringError
from string_runtime.formats.data.binary import SAMPLE, is_binary
from string_runtime.sfmd.document import Document, Region, Span
from string_runtime.sfmd.parse import parse
from string_runtime.sfmd.regions import find_region
from string_runtime.sfmd.words import nearest, quote
from string_runtime.text.lines import BYTE_RANGE, LINE_RANGE, byte_span, count_lines, line_span
from string_runtime.text.splice import line_at
from string_runtime.text.text import Text
from string_runtime.trust.masking import has_masks
from string_runtime.trust.origin import Kind

ASIDE = "aside"

# A local file of data is shown as it is, up to this many budgets.
_DATA_FILE_BUDGETS = 5
_LISTED_BLOCKS = 12
_LISTED_FAULTS = 3
_GUESSED_AMONG = 5000


@dataclass(frozen=True, slots=True)
class PageDisplay(Display):
    """A span of a document. With `banner`, what the page offers is listed above it.

    read:     The file's read mark, which counts if the view hides nothing.
    default:  The result of the page's default action.
    """

    page: Page
    document: Document
    span: Span
    banner: bool = False
    read: str | None = None
    roomy: bool = False
    default: Result | None = None


def is_range(part: str) -> bool:
    return bool(LINE_RANGE.fullmatch(part) or BYTE_RANGE.fullmatch(part))


def span_of(page: Page, text: Body, document: Document | None) -> Span:
    """Where `page.block` is in `text`, which `document` is the parse of."""
    if not page.block:
        return Span(0, text.size)
    if lines := LINE_RANGE.fullmatch(page.block):
        return line_span(text, lines)[0]
    if offsets := BYTE_RANGE.fullmatch(page.block):
        return byte_span(text, offsets)
    if outline := outliner_of(page):
        symbol = one_symbol(outline(Text.of(text.read()).data), page.label, page.block)
        return span_of(page._replace(block=str(symbol.lines)), text, None)
    if not document:
        raise StringError(
            f"{page.label} is not Markdown, so it has lines (#L10-L40) but no block #{page.block}.",
            f"/grep {quote(page.block)} {quote(page.label)}",
            code="BLOCK_NOT_FOUND",
        )
    span = _block_span(page, document)
    if not span:
        raise _missing_block(page, document)
    return span


def regions_in(document: Document, span: Span) -> list[Region]:
    return [region for region in document.regions.values() if span.start <= region.start < span.end]


async def data_of(call: Call, page: Page) -> Result:
    """The exact data at the page's address, with no word yet on how to show it."""
    selection = await _select_symbols(call, page)
    if selection:
        return _symbols_result(page, selection)
    return (await _select(call, page))[0]


async def opened_result(call: Call, page: Page, verb: str = "Opened") -> Result:
    """The result of opening a page. A file counts from now on as seen in this version."""
    if page.package:
        call.record.app = page.package.name
    selection = await _select_symbols(call, page)
    if selection:
        result = _symbols_result(page, selection)
        return await show_selection(call, result, selection, page.label, verb)
    status = f"{verb} {page.address}"
    if _lost_its_anchor(page):
        status = f"{verb} {page.label}, which has no #{page.block}"
        page = page._replace(block="")
    result, span = await _select(call, page)
    lines = None
    if LINE_RANGE.fullmatch(page.block):
        first = int(re.split(r"\D", page.block[1:])[0])
        lines = (first, first + max(1, count_lines(result.body)) - 1)
        status = f"{verb} {page.label}#L{first}-L{lines[1]}"
        if span.end >= page.text.size:
            status += " (to the end)"
    if page.source.note:
        status += f" ({page.source.note})"
    result = result._replace(status=status)
    if _may_be_outlined(call, page) and (outlined := await show_long_file(call, page, result)):
        return outlined
    return result._replace(display=_display(call, page, result.body, span, lines))


def _may_be_outlined(call: Call, page: Page) -> bool:
    """`@out` stands for the data, and so does what was held of a file."""
    is_output = page.is_held and (page.label == "@out" or page.source.uri.startswith("file:"))
    return not (page.block or is_output)


async def _select_symbols(call: Call, page: Page) -> Selection | None:
    """None unless the address names symbols, of a source file or of a folder."""
    if page.block and page.is_folder and page.path:
        return await select_in_folder(call, page.path, page.block)
    outline = outliner_of(page) if page.block and not is_range(page.block) else None
    if not outline:
        return None
    code = await code_of(call, page, outline)
    return await asyncio.to_thread(select, [code], page.label, page.block)


def _symbols_result(page: Page, selection: Selection) -> Result:
    can_reopen = (page.path or page.is_held) and page.label != "@out"
    return Result(
        body=selection.body,
        notices=selection.notices,
        media="" if page.is_folder else page.source.media,
        origin=page.origin._replace(kind=Kind.DATA, uri=page.source.uri),
        address=quote(page.address) if can_reopen else "",
        is_file=page.is_file,
    )


async def _select(call: Call, page: Page) -> tuple[Result, Span]:
    source = page.source
    body, media, converted = source.body, source.media, None
    notices: tuple[str, ...] = ()
    if is_range(page.block):
        body, media = page.text, ""
        if LINE_RANGE.fullmatch(page.block) and not page.document:
            body, notices = await call.legible(body)
        is_exact = page.is_file or page.is_held or not page.document
        if is_exact and (BYTE_RANGE.fullmatch(page.block) or call.masker.spans_lines):
            # Masked first, or a range could end inside a secret. `/grep` counts the same way.
            body = await call.masked(body)
    if page.block == ASIDE and source.aside:
        body = Body.of(source.aside)
        span = Span(0, body.size)
    elif page.block:
        span = await off_loop(body.size, partial(span_of, page, body, page.document))
    else:
        span = Span(0, body.size)
    records = dict(source.records).get(span.start)
    if records and page.block and not is_range(page.block):
        body, media, converted = records.lines, "application/jsonl", body.slice(*span)
        notices = records.notices
    elif page.block:
        body = body.slice(*span)
    elif source.original:
        body, media, converted = source.original, source.served_as, page.text
    can_reopen = (page.path or page.document or page.is_held) and page.label != "@out"
    result = Result(
        body=body,
        hints=() if page.block else _hints(page),
        notices=notices,
        media=media,
        origin=page.origin._replace(kind=Kind.DATA, uri=source.uri),
        converted=converted,
        address=quote(page.address) if can_reopen else "",
        is_file=page.is_file,
    )
    return result, span


def _hints(page: Page) -> tuple[str, ...]:
    source = page.source
    if source.records:
        sheet = quote(f"{page.label}#SHEET")
        return (f"/open {sheet}", f"/open {sheet} | jq FILTER")
    if page.is_file and source.original and source.note:
        return (f"/source {quote(page.label)}",)
    return source.hints


def _display(
    call: Call, page: Page, body: Body, span: Span, lines: tuple[int, int] | None
) -> Display:
    """Ranges of a file or a result are exact; those of a web page still hide their URLs."""
    document = page.document
    if page.block == ASIDE and page.source.aside:
        return PageDisplay(page, parse(body.read(), inert=True), span)
    if page.source.overview and not page.block:
        overview = parse(page.source.overview.encode(), inert=True)
        return PageDisplay(page, overview, Span(0, len(overview.source)))
    if is_range(page.block):
        if document and not page.is_file and not page.is_held:
            return PageDisplay(page, document, span, roomy=bool(lines))
        read = None
        if page.path and page.is_file and lines:
            read = note_read(call, page.path, page.text, lines)
        if call.masker.spans_lines and has_masks(body):
            read = None
        return Verbatim(read=read, roomy=bool(lines))
    if document:
        read = _note_document(call, page, span)
        return PageDisplay(page, document, span, banner=not page.block, read=read)
    read = note_read(call, page.path, body) if page.path else None
    is_data = page.source.media and not outliner_of(page)
    is_much_data = is_data and body.size > _DATA_FILE_BUDGETS * call.budget
    as_it_is = page.is_held or (page.path and not is_much_data)
    if as_it_is and not is_binary(body.read(0, SAMPLE)):
        return Verbatim(read=read)
    return ByFormat(Form.TEXT)


def _note_document(call: Call, page: Page, span: Span) -> str | None:
    if not page.path or not page.is_file:
        return None
    if page.source.original:
        note_read(call, page.path, page.source.original)
        return None
    if not page.block:
        return note_read(call, page.path, page.text)
    text = page.text.read()
    lines = (line_at(text, span.start), line_at(text, max(span.start, span.end - 1)))
    return note_read(call, page.path, page.text, lines)


def _lost_its_anchor(page: Page) -> bool:
    """Links to web pages often name an anchor that the conversion has no trace of."""
    if page.path or page.is_held or page.origin.kind is not Kind.DATA or not page.document:
        return False
    if not page.block or is_range(page.block) or (page.block == ASIDE and page.source.aside):
        return False
    return not _block_span(page, page.document)


def _block_span(page: Page, document: Document) -> Span | None:
    """A region or, from an HTML anchor, the rest of its section."""
    name = unquote(page.block)
    offset, end = next((at[1:] for at in page.source.anchors if at[0] == name), (None, 0))
    if offset is not None and end:
        return Span(offset, end)
    if offset is None or page.block in document.regions:
        region = find_region(document.regions, page.block)
        return Span(region.start, region.end) if region else None
    regions = list(document.regions.values())
    following = bisect_right(regions, offset, key=lambda region: region.start)
    if following and regions[following - 1].start == offset:
        return Span(offset, regions[following - 1].end)
    if following < len(regions):
        return Span(offset, regions[following].start)
    return Span(offset, len(document.source))


def _missing_block(page: Page, document: Document) -> StringError:
    names = list(document.regions)
    listed = " ".join(f"#{name}" for name in names[:_LISTED_BLOCKS]) or "none"
    if len(names) > _LISTED_BLOCKS:
        listed += " …"
    faults = (problem.describe(page.label) for problem in document.errors[:_LISTED_FAULTS])
    guess = nearest(page.block, names[:_GUESSED_AMONG])
    return StringError(
        "\n".join([f"No block #{page.block} in {page.label}. It has: {listed}", *faults]),
        f"/open {quote(f'{page.label}#{guess}')}" if guess else f"/outline {quote(page.label)}",
        code="BLOCK_NOT_FOUND",
    )
