"""Rendering a result as its display asks: data becomes compact Markdown, and links shortcuts.

The body that a renderer is given is masked, unless it is a page's. What it makes is uncut.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from string_runtime.actions.templating import TemplateDisplay
from string_runtime.body import MIB, Body, off_loop
from string_runtime.calls.call import Call
from string_runtime.calls.result import (
    ByFormat,
    Continuation,
    Display,
    Form,
    Printed,
    Result,
    Summary,
    Verbatim,
)
from string_runtime.documents.links import Linker, declare_links, names_in
from string_runtime.documents.markdown import as_shown, render
from string_runtime.documents.offers import short_name
from string_runtime.documents.parts import ASIDE, PageDisplay, regions_in
from string_runtime.documents.rendering import banner, page_hints, render_span
from string_runtime.formats.data.binary import SAMPLE, is_binary
from string_runtime.formats.data.csv_records import is_csv
from string_runtime.formats.data.present import present_data
from string_runtime.formats.source import MARKDOWN, Source
from string_runtime.formats.table import convert
from string_runtime.formats.terminal import clean
from string_runtime.reply import Image
from string_runtime.runtime.filters import decoded_text
from string_runtime.runtime.printed import show_printed
from string_runtime.sfmd.document import Document, Link, Region, Span
from string_runtime.sfmd.parse import parse
from string_runtime.sfmd.scan import Spans
from string_runtime.sfmd.words import quote

# Past this many budgets there is too much data to page through, and the first part is short.
_PAGED_BUDGETS = 3
_LINKED_UP_TO = 2 * MIB
_FEW_URLS = 2


class Cost(NamedTuple):
    """What the statistics need of one command.

    raw:     The texts of its raw result, or None if it has none beside its reply.
    length:  That of its text in a batch's reply.
    """

    app: str
    verb: str
    raw: tuple[Body, ...] | None
    length: int = 1


class View(NamedTuple):
    """A result with the text that shows it.

    recovery:  Set when `text` leaves out some of the data: what follows `/open ADDRESS` to get it.
    hints:     Those that arise from the text, beside the result's own.
    sections:  The parts of the document shown, to list if it is cut.
    preview:   Only a short first part is worth showing.
    parts:     The views of a batch's commands, which hold its data.
    read, roomy: As in `Verbatim`.
    """

    result: Result
    text: Body
    form: Form
    recovery: str | None = None
    hints: tuple[str, ...] = ()
    images: tuple[Image, ...] = ()
    sections: Callable[[], Sequence[Region]] = tuple
    preview: bool = False
    read: str | None = None
    roomy: bool = False
    parts: tuple["View", ...] = ()
    cost: Cost | None = None

    def as_result(self) -> Result:
        """A result that needs no second rendering."""
        return self.result._replace(display=Presented(self))


@dataclass(frozen=True, slots=True)
class Presented(Display):
    view: View


async def render_view(call: Call, result: Result) -> View:
    display, body = result.display, result.body
    match display:
        case Verbatim(Form.OUTPUT):
            return View(result, await off_loop(body.size, lambda: clean(body)), Form.OUTPUT)
        case Verbatim() if result.is_file:
            body, notices = await decoded_text(call, result)
            result = result._replace(notices=(*result.notices, *notices))
            return View(result, body, display.form, read=display.read, roomy=display.roomy)
        case Verbatim():
            return View(result, body, display.form, read=display.read, roomy=display.roomy)
        case Printed():
            lines, omits = await off_loop(body.size, lambda: show_printed(body, call.budget))
            return View(result, lines, Form.OUTPUT, "" if omits else None)
        case Continuation(rest):
            return View(result, body, Form(rest.form), read=rest.read)
        case Summary(text, omits, read, roomy):
            recovery = "" if omits else None
            return View(result, Body.of(text), Form.TEXT, recovery, read=read, roomy=roomy)
        case ByFormat(form, None):
            return await _by_format(call, result, form)
        case ByFormat(form, Body() as caption):
            shown = await _by_format(call, Result(body=await call.masked(caption)), form)
            return View(result, shown.text, shown.form, recovery="")
        case TemplateDisplay():
            size = len(display.filled.text)
            text = await off_loop(size, lambda: _template_text(call, result, display))
            return View(result, Body.of(text), display.form, "" if display.omits else None)
        case PageDisplay():
            return await _page(call, result, display)
    raise TypeError(f"Nothing renders a {type(display).__name__}.")


async def _by_format(call: Call, result: Result, form: Form) -> View:
    """All that a result says is inert: its only markup is headings and links."""
    body = result.body
    source = await convert(Source(result.origin.uri, body, result.media, result.origin))
    if source.original:
        text = Body.of(source.overview) if source.overview else source.body
        return (await _linked(call, result, text, Form.MARKDOWN))._replace(recovery="")
    if is_csv(result.media) or is_binary(body.read(0, SAMPLE)):
        body, notices = await decoded_text(call, result)
        result = result._replace(notices=(*result.notices, *notices))
    data = await off_loop(body.size, lambda: present_data(body, result.media, call.budget))
    if data:
        result = result._replace(notices=(*result.notices, *data.notices))
    if data and data.text:
        recovery = None
        if data.binary:
            recovery = None if result.is_file else " > FILE"
        elif data.omits:
            recovery = f" | jq {quote(data.jq or '.')}"
        images = (data.image,) if data.image else ()
        preview = len(data.text) > _PAGED_BUDGETS * call.budget
        text = Body.of(data.text)
        return View(result, text, Form.MARKDOWN, recovery, images=images, preview=preview)
    if form is Form.TEXT:
        return View(result, body, form)
    text = await off_loop(body.size, lambda: clean(body)) if form is Form.OUTPUT else body
    return await _linked(call, result, text, form)


async def _linked(call: Call, result: Result, text: Body, form: Form) -> View:
    if text.size > _LINKED_UP_TO:
        return View(result, text, form)
    linker = Linker(call, result.origin.uri, result.origin)
    document = await off_loop(text.size, lambda: parse(text.read(), inert=True))
    # A few bare URLs are likely the answer, as when a browser is asked where it is.
    keeps_bare = len({link.target for link in document.links if not link.label}) <= _FEW_URLS

    def name(link: Link, label: str) -> str | None:
        return None if keeps_bare and not link.label else linker(link, label)

    shown = await off_loop(text.size, lambda: render(document, Span(0, text.size), name))
    if form is not Form.MARKDOWN or not document.regions:
        return View(result, Body.of(shown), form)
    # Its sections are addresses only if it is held as Markdown.
    result = result._replace(media=result.media or MARKDOWN)
    regions = list(document.regions.values()) if result.media == MARKDOWN else []
    return View(result, Body.of(shown), form, sections=lambda: regions)


def _template_text(call: Call, result: Result, display: TemplateDisplay) -> str:
    """A link is the author's only where the author wrote its destination."""
    page = display.page
    document = parse(bytes(display.filled.text), inert=True)
    reserved = names_in(page.document) if page.document else ()
    authored = Linker(call, page.source.uri, page.origin, reserved)
    fetched = Linker(call, result.origin.uri, result.origin, reserved)
    inserted = Spans(display.filled.inserted)

    def name(link: Link, label: str) -> str | None:
        linker = authored if _is_authored(document, link, inserted) else fetched
        return linker(link, label)

    return render(document, Span(0, len(document.source)), name)


def _is_authored(document: Document, link: Link, inserted: Spans) -> bool:
    start = link.label.end if link.label else link.start
    if document.source.startswith(b"](act:", start):
        # Values in an `act:` link were percent-encoded, so only its beginning matters.
        return not any(offset in inserted for offset in range(start, start + len("](act:x")))
    inline = not link.label or document.source.startswith(b"](", start)
    return inline and not any(offset in inserted for offset in range(start, link.end))


async def _page(call: Call, result: Result, display: PageDisplay) -> View:
    page, document, span = display.page, display.document, display.span
    menus = await declare_links(call, page)
    above = banner(call, page, document, menus) if display.banner else ""
    text = await render_span(call, page, document, span)
    # A file counts as read only if its view hides nothing.
    is_whole = display.read and text == as_shown(result.body.text())
    hints = page_hints(call, page, document, text)
    if result.hints and page.actions:  # An action is offered by its name already.
        hints = hints[1:]
    if page.source.aside and display.banner:
        hints += (f"/open {quote(f'{short_name(call, page)}#{ASIDE}')}",)
    return View(
        result,
        Body.of(f"{above}\n\n{text}".rstrip() if above else text),
        Form.MARKDOWN,
        hints=hints,
        sections=lambda: regions_in(document, span),
        read=display.read if is_whole else None,
        roomy=display.roomy,
    )
