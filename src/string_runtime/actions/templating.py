"""Carrying out a response template: its variables, shortcuts and saved files, and its text.

The result keeps the data that the action returned. The template's text is only its display.
"""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from string_runtime.actions.response import FilledTemplate, Saved, apply_template, reads_fields
from string_runtime.actions.scope import Scope
from string_runtime.body import PAGE_LIMIT, Body, off_loop
from string_runtime.calls.call import Call
from string_runtime.calls.result import ByFormat, Display, Form, Result
from string_runtime.documents.links import via_of
from string_runtime.documents.offers import invocation
from string_runtime.documents.owners import owner_of
from string_runtime.documents.page import Page
from string_runtime.editing.writing import check_writable, write_file
from string_runtime.errors import NotAllowed, StringError
from string_runtime.formats.data.binary import SAMPLE, is_binary
from string_runtime.formats.source import Source
from string_runtime.formats.table import convert
from string_runtime.formats.terminal import clean
from string_runtime.sfmd.template import PLACEHOLDER, Template
from string_runtime.sfmd.values import Value, as_text, parse_json
from string_runtime.trust.origin import CALLER, Origin

_ACTION_HINT = re.compile(r"(?P<before>\W*?)/(?P<act>act[. ])?(?P<id>\w[\w-]*)")


@dataclass(frozen=True, slots=True)
class TemplateDisplay(Display):
    """The text that a template of `page` made. If it `omits` the data, that gets an address."""

    page: Page
    filled: FilledTemplate
    form: Form
    omits: bool


async def check_destinations(
    call: Call, page: Page, template: Template, scope: Scope, *, typed: bool
) -> None:
    """Before anything is sent: `to:` must be allowed, and not overwrite what was never read."""
    for step in template.all("to"):
        sole = PLACEHOLDER.fullmatch(step.text)
        name = sole["name"] if sole and not sole["path"] and sole["name"] != "Response" else ""
        if not page.origin.local and not (name in scope.given and typed):
            raise NotAllowed("A remote page may save only to a path that you type.")
        if path := as_text(scope.arguments.get(name)):
            await check_writable(call, call.path(path), _writer(page))


async def through_template(
    call: Call, page: Page, template: Template, scope: Scope, status: int, result: Result
) -> Result:
    """A template reads masked values, since what it keeps may be sent on to anyone."""
    result = result._replace(body=await call.masked(result.body))
    raw = result.body
    if raw.size > PAGE_LIMIT:
        return result._replace(status="The result is over 50 MiB, so it is shown as it is.")
    form = result.display.form if isinstance(result.display, ByFormat) else Form.MARKDOWN
    body = await _readable(result, form)
    if isinstance(body, str):
        prints_body = any("{Response.body" in step.text for step in template.all("print"))
        if prints_body and is_binary(body[:SAMPLE].encode()):
            return result
        if body and reads_fields(template):
            return result._replace(status="The app expected JSON, so the result is shown as it is.")
    else:
        form = Form.MARKDOWN
    try:
        filled = await _fill(call, page, template, scope, status, body, result)
        saved = [await _save(call, page, each) for each in filled.saved]
    except StringError as error:
        cause = f"The action ran, but: {error.message}"
        return result._replace(status=cause, code=error.code, hints=error.hints)
    for name, value in filled.variables.items():
        call.services.topics.set_variable(call.topic, owner_of(page), name, Body.of(value).text())
    reads_nothing = bool(body) and filled.fields == {False} and not filled.saved
    return result._replace(
        status="The reply has no field that the app reads." if reads_nothing else "",
        display=TemplateDisplay(page, filled, form, omits=reads_nothing),
        hints=tuple(_aimed(call, page, hint) for hint in filled.hints),
        notices=(*result.notices, *saved),
    )


def _aimed(call: Call, page: Page, hint: str) -> str:
    """An author's `/act.ID` or `/ID`, spelled so that it reaches this page's action."""
    found = _ACTION_HINT.match(hint)
    if not found:
        return hint
    name = found["id"]
    if not found["act"] and (name not in page.actions or call.services.verbs.find(name.lower())):
        return hint
    return found["before"] + invocation(call, page, name) + hint[found.end() :]


async def _readable(result: Result, form: Form) -> Value:
    """The value of JSON, and the text of anything else."""
    raw = result.body
    with suppress(ValueError):
        return await off_loop(raw.size, lambda: parse_json(raw.text().rstrip()))
    text = (await convert(Source(result.origin.uri, raw, result.media, result.origin))).body
    if form is Form.OUTPUT:
        text = await off_loop(text.size, partial(clean, text))
    return text.text().rstrip()


async def _fill(
    call: Call,
    page: Page,
    template: Template,
    scope: Scope,
    status: int,
    body: Value,
    result: Result,
) -> FilledTemplate:
    mask, shortcuts = call.masker.text, call.topic.shortcuts

    def bind(name: str, value: str | tuple[str, ...], numbered: bool, fetched: bool) -> str:
        value = tuple(map(mask, value)) if isinstance(value, tuple) else mask(value)
        via = via_of(result.origin if fetched else page.origin)
        if numbered:
            return shortcuts.number(name, value, via)
        return shortcuts.declare(name, value, via)

    # A default may be `$KEY`, which must not travel on in a link, a file or a variable.
    texts = {name: mask(each) for name, each in scope.arguments.items() if isinstance(each, str)}
    scope = replace(scope, arguments={**scope.arguments, **texts})
    size = result.body.size
    headers = [(name, mask(value)) for name, value in result.headers]
    return await off_loop(
        size, partial(apply_template, template, status, body, scope, bind, size, headers)
    )


async def _save(call: Call, page: Page, saved: Saved) -> str:
    for text, source in saved.path:
        if source == "server" and ("/" in text or text.startswith((".", "~"))):
            raise NotAllowed("A reply may name a file, but not choose its folder or hide it.")
    path = call.path("".join(piece.text for piece in saved.path))
    return await write_file(call, path, Body.of(saved.data), _writer(page))


def _writer(page: Page) -> Origin:
    """A remote page saves only where the caller said, so that write is the caller's."""
    return page.origin if page.origin.local else CALLER
