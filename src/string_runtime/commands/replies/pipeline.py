"""Running a step: handler, mask, pipes. Every verb passes here, from every door."""

import logging
import sqlite3
import time
from functools import partial

from string_runtime.body import Body, off_loop
from string_runtime.commands.calls.call import Call
from string_runtime.commands.calls.command import SHELL
from string_runtime.commands.calls.services import Services
from string_runtime.commands.calls.writing import check_writable, write_file
from string_runtime.commands.pages.results import (
    as_body,
    budget,
    error_view,
    hold_raw,
    masked,
    render_result,
)
from string_runtime.commands.replies.audit import record
from string_runtime.commands.replies.message import Step
from string_runtime.errors import (
    Conflict,
    InvalidPayload,
    InvalidTarget,
    LoadError,
    NotFound,
    StringError,
    TooLarge,
    own_fault,
)
from string_runtime.formats.terminal import clean
from string_runtime.sfmd.words import quote
from string_runtime.store.database import store_error
from string_runtime.trust.origin import CALLER
from string_runtime.view.view import Form, View

log = logging.getLogger(__name__)


async def run_step(call: Call, step: Step) -> View:
    """The step's uncut view, masked and with a `Body` for its text. A failure is a view too."""
    began, outcome = time.time(), "KILLED"
    try:
        view = await _run(call, step)
        outcome = view.code or ""
        return view
    finally:
        record(call, step.label, outcome, began)


async def _run(call: Call, step: Step) -> View:
    try:
        verb = "bash" if step.command.scope == SHELL else step.command.name or "open"
        await call.guard.begin(verb, step.text)
        if call.topic.dropped:
            raise Conflict("The topic was closed, so nothing ran. Send this again.", "/topics")
        if step.destination:
            await check_writable(call, call.path(step.destination), CALLER)
        view = await step.command.handler(call)
        if (step.filters or step.destination) and not call.guard.dry:
            view = await _pipe(call, step, view)
        return await prepare(call, view)
    except Exception as error:
        return await prepare(call, error_view(call, explain(call, error)))


def explain(call: Call, error: Exception) -> StringError:
    match error:
        case StringError():
            return error
        case FileNotFoundError():
            return NotFound(f"No file {error.filename}.", "/ls")
        case IsADirectoryError() | NotADirectoryError():
            return InvalidTarget(f"{error.filename}: {error.strerror}.", "/ls")
        case OSError():
            return LoadError(
                ": ".join(map(str, filter(None, (error.filename, error.strerror or error))))
            )
        case sqlite3.Error():
            return store_error(error, call.services.database.path)
        case UnicodeEncodeError(reason="surrogates not allowed"):
            return InvalidPayload("The input holds half of a surrogate pair, which is not text.")
        case RecursionError():
            return TooLarge("The input is nested too deeply.")
    return logged(call.services, error)


def logged(services: Services, error: Exception) -> StringError:
    log.error("A command failed.", exc_info=error)
    control = services.control
    return own_fault(error, control.status()["log"] if control else "this program's Python log")


async def prepare(call: Call, view: View) -> View:
    raw = view.raw
    if view.text is None:
        view = await render_result(call, view)
    text = as_body(view.text)
    call.fetched = call.fetched or (raw or text).size
    if view.rest:
        return view
    shown = await masked(call, text)
    if shown is not text:
        view = view._replace(read=None)
    if view.raw is not None and not view.address:
        view = view._replace(raw=shown if view.raw is text else await masked(call, view.raw))
        view = await hold_raw(call, view) if view.keep or view.omits else view
    hints = view.hints
    if view.omits and view.address and not any(view.address in hint for hint in hints):
        hints = (f"/open {view.address}", *hints)
    mask = call.services.secrets.mask
    after = await _stderr(call, as_body(view.after)) if view.after else ""
    return view._replace(
        status=mask(view.status), text=shown, after=after, hints=tuple(map(mask, hints))
    )


async def _stderr(call: Call, body: Body) -> Body:
    return await masked(call, await off_loop(body.size, lambda: clean(body)))


async def _pipe(call: Call, step: Step, view: View) -> View:
    """`jq` and `>` see the raw result, and the other filters its text. A failure stays one."""
    wants_raw = not step.filters or step.filters[0].raw
    if view.code and (wants_raw or any(each.raw for each in step.filters)):
        return view._replace(status=view.status + " Nothing was saved." * bool(step.destination))
    if view.text is None and not wants_raw:
        view = await render_result(call, view)
        # A shortcut means nothing in a file, so a program's text is saved with its URLs.
        wants_raw = bool(step.destination) and view.form is Form.OUTPUT
    source = view.raw if view.raw is not None and (wants_raw or view.sample) else as_body(view.text)
    body, call.fetched = await masked(call, source), (view.raw or source).size
    if source is view.raw and not wants_raw and not step.destination and body.size > budget(call):
        from string_runtime.formats.data.record_lines import record_lines

        body = await off_loop(body.size, partial(record_lines, body))
    if view.keep and view.raw is not None:
        view = await hold_raw(call, view._replace(raw=await masked(call, view.raw)))
    try:
        for each in step.filters:
            body = await each.apply(body)
        if step.destination and not view.code:
            return await _save(call, step.destination, body, view)
    except StringError as error:
        # An action may have had its effect, so the way on is its held result, not a second run.
        if view.address.startswith("@"):
            error.hints = (f"/open {view.address}", *error.hints)
        raise
    status = view.status if view.code else "" if body.size else "Nothing matched."
    again = (f"/open {view.address} | jq FILTER",) if wants_raw and view.address else ()
    return View(
        status, body, Form.TEXT, code=view.code, after=view.after, hints=view.hints or again
    )


async def _save(call: Call, destination: str, body: Body, view: View) -> View:
    if body.dropped:
        raise TooLarge("The result passed 256 MiB and lost its middle, so it was not saved.")
    status = await write_file(call, call.path(destination), body, CALLER)
    return View(status, after=view.after, hints=(f"/open {quote(destination)}",))
