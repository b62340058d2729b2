"""From what an action returned to its view, through its response template."""

from contextlib import suppress
from dataclasses import replace

from string_runtime.actions.response import Piece, Shaped, apply_template, reads_fields
from string_runtime.actions.scope import Scope
from string_runtime.body import PAGE_LIMIT, Body, off_loop
from string_runtime.commands.calls.call import Call
from string_runtime.commands.calls.writing import check_writable, write_file
from string_runtime.commands.pages.links import Linker, names_in, via_of
from string_runtime.commands.pages.owners import owner_of
from string_runtime.commands.pages.page import Page
from string_runtime.commands.pages.results import CONVERTED, as_body, converted, masked
from string_runtime.documents.markdown import render
from string_runtime.errors import NotAllowed, StringError
from string_runtime.formats.data.binary import SAMPLE, is_binary
from string_runtime.formats.terminal import clean
from string_runtime.sfmd.document import Document, Link, Span
from string_runtime.sfmd.parse import parse
from string_runtime.sfmd.scan import Spans
from string_runtime.sfmd.template import PLACEHOLDER, Template
from string_runtime.sfmd.values import Value, as_text, parse_json
from string_runtime.trust.origin import CALLER, Origin, decode_origin
from string_runtime.view.view import Form, View


async def check_destinations(
    call: Call, page: Page, template: Template, scope: Scope, *, typed: bool
) -> None:
    """Before anything is sent: `to:` must be allowed, and not overwrite what was never read."""
    for step in template.all("to"):
        sole = PLACEHOLDER.fullmatch(step.text)
        name = sole["name"] if sole and not sole["path"] and sole["name"] != "Response" else ""
        path = as_text(scope.arguments.get(name))
        if not page.origin.local and not (name in scope.given and typed):
            raise NotAllowed("A remote page may save only to a path that you type.")
        if path:
            await check_writable(call, call.path(path), _writer(page))


def _writer(page: Page) -> Origin:
    return page.origin if page.origin.local else CALLER


async def shape(
    call: Call, page: Page, template: Template, scope: Scope, status: int, result: View
) -> View:
    raw = await masked(call, as_body(result.raw))
    if raw.size > PAGE_LIMIT:
        return result._replace(status="The result is over 50 MiB, so it is shown as it is.")
    body = await off_loop(raw.size, lambda: _read(raw, result.form))
    if isinstance(body, str) and result.media in CONVERTED:
        body = (await converted(result._replace(raw=raw))).text().rstrip()
    elif is_binary(raw.read(0, SAMPLE)) and any(
        "{Response.body" in step.text for step in template.all("print")
    ):
        return result
    if isinstance(body, str) and body and reads_fields(template):
        return result._replace(status="The app expected JSON, so the result is shown as it is.")
    mask = call.services.secrets.mask

    def bind(name: str, value: str | tuple[str, ...], numbered: bool, fetched: bool) -> str:
        value = tuple(map(mask, value)) if isinstance(value, tuple) else mask(value)
        via = result.via if fetched else via_of(page.origin)
        shortcuts = call.topic.shortcuts
        return (
            shortcuts.number(name, value, via) if numbered else shortcuts.declare(name, value, via)
        )

    scope = replace(scope, arguments=_masked_arguments(call, scope))
    try:
        shaped = await off_loop(
            raw.size, lambda: apply_template(template, status, body, scope, bind, raw.size)
        )
        written = [await _save(call, page, path, data) for path, data in shaped.saved]
    except StringError as error:
        # The action did run, so its result is kept within reach.
        message = f"The action ran, but: {error.message}"
        return result._replace(status=message, code=error.code, hints=error.hints)
    for name, value in shaped.variables.items():
        call.services.topics.set_variable(call.topic, owner_of(page), name, Body.of(value).text())
    text = await off_loop(len(shaped.text), lambda: _render(call, page, shaped, result))
    form = result.form if isinstance(body, str) else Form.MARKDOWN
    said = "" if text else "\n".join(written)
    view = result._replace(status=said, text=text, raw=raw, form=form, hints=tuple(shaped.hints))
    if body and shaped.fields == {False} and not shaped.saved:
        return view._replace(status="The reply has no field that the app reads.", omits=True)
    return view


def _read(raw: Body, form: Form) -> Value:
    with suppress(ValueError):
        return parse_json(raw.text().rstrip())
    return (clean(raw) if form is Form.OUTPUT else raw).text().rstrip()


def _masked_arguments(call: Call, scope: Scope) -> dict[str, Value]:
    """A default may be `$KEY`, which must not travel on in a link, a file or a variable."""
    mask = call.services.secrets.mask
    return {
        name: mask(value) if isinstance(value, str) else value
        for name, value in scope.arguments.items()
    }


async def _save(call: Call, page: Page, pieces: tuple[Piece, ...], data: bytes) -> str:
    for text, source in pieces:
        if source == "server" and ("/" in text or text.startswith((".", "~"))):
            raise NotAllowed("A reply may name a file, but not choose its folder or hide it.")
    path = call.path("".join(piece.text for piece in pieces))
    return await write_file(call, path, Body.of(data), _writer(page))


def _render(call: Call, page: Page, shaped: Shaped, result: View) -> str:
    """A link is the author's only where the author wrote its destination."""
    document = parse(bytes(shaped.text), inert=True)
    reserved = names_in(page.document) if page.document else ()
    authored = Linker(call, page.source.uri, page.origin, reserved)
    fetched = Linker(call, result.base, decode_origin(result.via), reserved)
    inserted = Spans(shaped.inserted)

    def name(link: Link, label: str) -> str | None:
        return (authored if _is_authored(document, link, inserted) else fetched)(link, label)

    return render(document, Span(0, len(document.source)), name)


def _is_authored(document: Document, link: Link, inserted: Spans) -> bool:
    start = link.label.end if link.label else link.start
    if document.source.startswith(b"](act:", start):
        # Values in an `act:` link were percent-encoded, so only its beginning matters.
        return not any(offset in inserted for offset in range(start, start + len("](act:x")))
    inline = not link.label or document.source.startswith(b"](", start)
    return inline and not any(offset in inserted for offset in range(start, link.end))
