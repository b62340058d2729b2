"""The view of a page: whole, one block, or a range of its lines."""

from bisect import bisect_right
from pathlib import Path
from urllib.parse import unquote

from string_runtime.body import Body, off_loop
from string_runtime.commands.calls.call import Call
from string_runtime.commands.calls.writing import note_read
from string_runtime.commands.pages.banner import banner
from string_runtime.commands.pages.includes import render_part
from string_runtime.commands.pages.links import Linker, via_of
from string_runtime.commands.pages.listing import list_folder
from string_runtime.commands.pages.menus import declare_links
from string_runtime.commands.pages.page import Page
from string_runtime.commands.pages.results import budget, masked
from string_runtime.documents.markdown import as_shown, render
from string_runtime.errors import StringError
from string_runtime.formats.data.binary import SAMPLE, is_binary
from string_runtime.sfmd.document import Document, Region, Span
from string_runtime.sfmd.lines import Lines
from string_runtime.sfmd.parse import parse
from string_runtime.sfmd.regions import find_region
from string_runtime.sfmd.words import nearest, quote
from string_runtime.text.ranges import BYTE_RANGE, LINE_RANGE, byte_span, line_span
from string_runtime.trust.origin import Kind
from string_runtime.view.view import Form, View

_DATA_FILE_BUDGETS = 5
_LISTED_BLOCKS = 12


async def show(call: Call, page: Page, verb: str = "Opened") -> View:
    if page.is_folder and page.path:
        return await list_folder(call, page.path)
    source = page.source
    call.app = page.package.name if page.package else call.app
    name = f"{page.label}#{page.block}" if page.block else page.label
    view = View(
        f"{verb} {name} ({source.note})" if source.note else f"{verb} {name}",
        raw=source.original or source.body,
        media=source.media,
        base=source.uri,
        via=via_of(page.origin._replace(kind=Kind.DATA)),
        address=quote(page.label) if page.path or page.is_held or page.document else "",
        hints=source.hints,
    )
    if LINE_RANGE.fullmatch(page.block) or BYTE_RANGE.fullmatch(page.block):
        return await _show_range(call, page, view)
    if page.document:
        return await _show_document(call, page, page.document, view)
    if page.block:
        raise StringError(
            f"{page.label} is not Markdown, so it has lines (#L10-L40) but no block #{page.block}.",
            f"/grep {quote(page.block)} {quote(page.label)}",
            code="BLOCK_NOT_FOUND",
        )
    return _show_other(call, page, view)


def regions_in(document: Document, span: Span) -> list[Region]:
    return [region for region in document.regions.values() if span.start <= region.start < span.end]


def block_span(page: Page, document: Document) -> Span | None:
    """Where `page.block` is: a region or, from an HTML anchor, the rest of its section."""
    if not page.block:
        return Span(0, len(document.source))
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
    return Span(offset, regions[following].start if regions[following:] else len(document.source))


def missing_block(page: Page, document: Document) -> StringError:
    names = list(document.regions)
    listed = " ".join(f"#{name}" for name in names[:_LISTED_BLOCKS]) or "none"
    listed += " …" * (len(names) > _LISTED_BLOCKS)
    faults = "".join(f"\n{problem.describe(page.label)}" for problem in document.errors[:3])
    guess = nearest(page.block, names[:5000])
    return StringError(
        f"No block #{page.block} in {page.label}. It has: {listed}{faults}",
        f"/open {quote(f'{page.label}#{guess}')}" if guess else f"/outline {quote(page.label)}",
        code="BLOCK_NOT_FOUND",
    )


def _is_file(page: Page) -> bool:
    """Whether what is shown is the very bytes on disk."""
    return page.path is not None and page.origin.local


async def _show_document(call: Call, page: Page, document: Document, view: View) -> View:
    if page.block == "aside" and page.source.aside:
        aside = parse(page.source.aside.encode(), inert=True)
        linker = Linker(call, page.source.uri, page.origin)
        text = render(aside, Span(0, len(aside.source)), linker)
        return view._replace(text=text, raw=Body.of(aside.source), hints=())
    if not (span := block_span(page, document)):
        if page.path or page.is_held or page.origin.kind is not Kind.DATA:
            raise missing_block(page, document)
        view = view._replace(status=f"Opened {page.label}, which has no #{page.block}")
        page, span = page._replace(block=""), Span(0, len(document.source))
    if page.block:
        await declare_links(call, page)
        view = view._replace(raw=Body.of(document.source[slice(*span)]), hints=())
    above = "" if page.block else "\n".join(await banner(call, page, document))
    text = await render_part(call, page, document, span)
    if page.path and _is_file(page):
        view = view._replace(read=_note_shown(call, page, page.path, span, text))
    return view._replace(
        text=f"{above}\n\n{text}".rstrip() if above else text,
        hints=_page_hints(page, document, text) + view.hints,
        outline=lambda: regions_in(document, span),
    )


def _note_shown(call: Call, page: Page, path: Path, span: Span, text: str) -> str | None:
    """The read mark for `span`, or None when its view hid something."""
    if page.source.original:
        note_read(call, path, page.source.original)
        return None
    body, lines = page.source.body, None
    if page.block:
        numbers = Lines(body.read())
        lines = (numbers.at(span.start), numbers.at(max(span.start, span.end - 1)))
    token = note_read(call, path, body, lines)
    return token if text == as_shown(body.slice(*span).text()) else None


def _page_hints(page: Page, document: Document, text: str) -> tuple[str, ...]:
    if document.actions:
        return ("/act.ID ARGS", "/act.ID --help")
    if page.package and ".md)" in text:
        return ("/open PAGE.md",)
    return ("/open @ID",) if "][@" in text or document.directives else ()


def _show_other(call: Call, page: Page, view: View) -> View:
    """A file or a held result is shown as it is, unless it is binary or a file of much data."""
    body = page.source.body
    token = note_read(call, page.path, body) if page.path else None
    much_data = page.source.media and body.size > _DATA_FILE_BUDGETS * budget(call)
    as_it_is = page.is_held or (page.path and not much_data)
    if as_it_is and not is_binary(body.read(0, SAMPLE)):
        return view._replace(text=body, form=Form.TEXT, read=token)
    return view._replace(text=None, form=Form.TEXT, sample=page.path is not None)


async def _show_range(call: Call, page: Page, view: View) -> View:
    """Lines of a file or a result are exact; those of a web page still hide their URLs."""
    body = (page.source.original if _is_file(page) else None) or page.source.body
    status, token, whole = view.status, None, body
    rendered = None if _is_file(page) or page.is_held else page.document
    lines = LINE_RANGE.fullmatch(page.block)
    if not rendered and (not lines or call.services.secrets.masker.spans_lines):
        # Masked first, or a range could end inside a secret. `/grep` counts the same way.
        body = await masked(call, body)
    if lines:
        span, first, last = await off_loop(body.size, lambda: line_span(body, lines))
        at_end = " (to the end)" * (span.end == body.size)
        status = status.replace(f"#{page.block}", f"#L{first}-L{last}{at_end}")
        if page.path and _is_file(page):
            token = note_read(call, page.path, whole, (first, last))
    elif offsets := BYTE_RANGE.fullmatch(page.block):
        span = byte_span(body, offsets)
    raw = body.slice(*span)
    view = view._replace(status=status, raw=raw, media="", hints=(), roomy=bool(lines))
    view = view if raw.size == body.size else view._replace(address="")
    if rendered:
        return view._replace(text=await render_part(call, page, rendered, span))
    return view._replace(text=raw, form=Form.TEXT, read=token if body is whole else None)
