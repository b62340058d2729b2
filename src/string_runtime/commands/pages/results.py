"""Rendering a result: data becomes compact Markdown, and the links in text become shortcuts."""

import asyncio

from string_runtime.body import MIB, Body, off_loop
from string_runtime.commands.calls.call import Call
from string_runtime.commands.pages.links import Linker
from string_runtime.documents.markdown import render
from string_runtime.errors import StringError
from string_runtime.formats.data.present import present_data
from string_runtime.formats.source import MARKDOWN, Source
from string_runtime.formats.terminal import clean
from string_runtime.sfmd.document import Span
from string_runtime.sfmd.parse import parse
from string_runtime.sfmd.words import quote
from string_runtime.trust.origin import Kind, Origin, decode_origin
from string_runtime.view.view import Form, View

DEFAULT_BUDGET = 8000
SMALLEST_BUDGET = 500
_PAGED_BUDGETS = 3
_LINKED_UP_TO = 2 * MIB
CONVERTED = ("text/html", "application/xhtml+xml", "application/pdf")


def budget(call: Call) -> int:
    return max(SMALLEST_BUDGET, call.topic.setting("view_chars", DEFAULT_BUDGET))


def as_body(text: str | Body | None) -> Body:
    return text if isinstance(text, Body) else Body.of(text or "")


def error_view(call: Call, error: StringError) -> View:
    """A long message becomes the view's text, so that it is bounded and kept like any other."""
    if len(error.message) <= budget(call) // 8:
        return View(error.message, code=error.code, hints=error.hints)
    cause, _, detail = error.message.partition("\n")
    return View(cause, detail, Form.TEXT, code=error.code, hints=error.hints)


async def masked(call: Call, body: Body) -> Body:
    masker = call.services.secrets.masker
    return await off_loop(body.size, lambda: masker.body(body)) if masker else body


async def hold_raw(call: Call, view: View) -> View:
    """`view` with an address for its `raw`, which must be masked already."""
    if view.address or view.raw is None:
        return view
    number = await call.services.held.hold(
        call.topic, view.raw, view.media, view.base, view.via, aside=bool(view.code)
    )
    return view._replace(address=f"@out-{number}")


async def converted(view: View) -> Body:
    """The Markdown of a result that is HTML or PDF."""
    from string_runtime.formats.table import convert

    source = Source(view.base, as_body(view.raw), view.media, Origin(Kind.DATA))
    return (await asyncio.to_thread(convert, source)).body


async def render_result(call: Call, view: View) -> View:
    """`view` with its `raw` rendered as its `text`. All that a result says is inert."""
    raw = await masked(call, as_body(view.raw))
    origin = decode_origin(view.via) if view.via else Origin(Kind.DATA)
    view, text = view._replace(raw=raw), raw
    if view.media in CONVERTED:
        view, text = view._replace(omits=True, form=Form.MARKDOWN), await converted(view)
    elif data := await off_loop(raw.size, lambda: present_data(raw, view.media, budget(call))):
        view = await hold_raw(call, view) if data.omits else view
        images = (data.image,) if data.image else view.images
        if data.binary:
            hints = (f"/open {view.address} > FILE",) * view.address.startswith("@")
        else:
            hints = (f"/open {view.address} | jq {quote(data.jq or '.')}",) * data.omits
        hints += view.hints
        return view._replace(
            text=data.text,
            form=Form.MARKDOWN,
            images=images,
            sample=data.partial or (view.sample and not data.binary),
            glance=len(data.text) > _PAGED_BUDGETS * budget(call),
            hints=hints,
        )
    if view.form is Form.OUTPUT:
        text = await off_loop(text.size, lambda: clean(raw))
    if text.size > _LINKED_UP_TO or view.form is Form.TEXT:
        return view._replace(text=text)
    linker = Linker(call, view.base, origin)
    document = await off_loop(text.size, lambda: parse(text.read(), inert=True))
    shown = await off_loop(text.size, lambda: render(document, Span(0, text.size), linker))
    media = view.media or (MARKDOWN if document.regions and view.form is Form.MARKDOWN else "")
    outline = (lambda: list(document.regions.values())) if media == MARKDOWN else None
    return view._replace(text=shown, media=media, outline=outline)
