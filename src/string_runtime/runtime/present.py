"""Presenting a result: it is masked, rendered, and held where its view leaves something out.

Every reply passes here, so a verb cannot forget any of it. `bounding.py` then cuts the view.
"""

from collections.abc import Iterator

from string_runtime.body import IN_MEMORY, Body, off_loop
from string_runtime.calls.call import Call
from string_runtime.calls.result import Continuation, Result, Summary
from string_runtime.calls.verb import Verb
from string_runtime.documents.links import via_of
from string_runtime.documents.locate import checksum
from string_runtime.documents.parts import PageDisplay
from string_runtime.formats.terminal import clean
from string_runtime.reply import Reply, WholeData
from string_runtime.runtime.jobs import Jobs
from string_runtime.runtime.views import Presented, View, render_view
from string_runtime.store.held import IN_DATABASE
from string_runtime.store.shortcuts import held_number
from string_runtime.store.topics import UNNUMBERED, Held

_BEFORE_DEFAULT = Body.of("\n\n---\n\n")


async def present(call: Call, result: Result) -> View:
    """The uncut view. Its `result` is masked, and has all hints and any address."""
    if isinstance(result.display, Presented):
        view = result.display.view
        result = result._replace(display=view.result.display)
        return view._replace(result=_with_masked_words(call, result))
    display = result.display
    if isinstance(display, PageDisplay | Summary) and result.address:
        # Its data is not shown, and is masked whenever it is used.
        view = await render_view(call, result)
    elif isinstance(display, Continuation):
        return await render_view(call, _with_masked_words(call, result))
    else:
        masked = await _masked(call, result)
        view = await render_view(call, masked)
        if masked.body is not result.body:
            view = view._replace(read=None)
    if view.text is not view.result.body:
        text = await call.masked(view.text)
        if text is not view.text:
            view = view._replace(text=text, read=None)
    result = view.result
    if result.numbered or view.recovery is not None or result.body.size > IN_DATABASE:
        result = await with_address(call, result)
    hints = (*result.hints, *view.hints)
    if view.recovery is not None:
        hints = (f"/open {result.address}{view.recovery}", *hints)
    result = result._replace(hints=hints, stderr=await _shown_stderr(call, result.stderr))
    view = view._replace(result=_with_masked_words(call, result))
    if isinstance(display, PageDisplay) and display.default:
        view = _followed_by(view, await present(call, display.default))
    for attachment in result.attachments:
        view = await _with_attachment(call, view, attachment)
    return view


async def masked_and_held(call: Call, result: Result) -> Result:
    """The result as filters may see it. An action's is held first, for another try."""
    result = await _masked(call, result)
    return await with_address(call, result) if result.numbered else result


async def with_address(call: Call, result: Result) -> Result:
    """`result`, which must be masked already, held as `@out-N` unless it has an address."""
    if result.address:
        return result
    origin = result.origin
    number = await call.services.held.hold(
        call.topic, result.body, result.media, origin.uri, via_of(origin)
    )
    return result._replace(address=f"@out-{number}")


async def remember_output(call: Call, verb: Verb, result: Result) -> None:
    """Make `result`, as `present` left it, what `@out` stands for.

    Only its address and checksum go to disk if it has an address. A verb that skips the queue
    leaves `@out` alone while other commands are using it, and so does the next part of a view.
    """
    topic = call.topic
    is_aside = verb.immediate and call.services.get(Jobs).is_running(topic.id)
    if is_aside or isinstance(result.display, Continuation):
        return
    if result.code or not result.body.size:
        forget_output(call)
        return
    if number := held_number(result.address):
        topic.latest, topic.latest_at, topic.unnumbered = number, (), None
        return
    origin = result.origin
    output = Held(UNNUMBERED, result.body, result.media, origin.uri, via_of(origin))
    topic.latest = UNNUMBERED
    topic.latest_at = (result.address, checksum(result.body)) if result.address else ()
    topic.unnumbered = output if result.body.size <= IN_MEMORY else None
    if not result.address:
        call.services.held.hold_unnumbered(topic, output)


def forget_output(call: Call) -> None:
    """`@out` never passes on an older result in place of one that there is not."""
    call.topic.latest, call.topic.latest_at, call.topic.unnumbered = 0, (), None


async def _masked(call: Call, result: Result) -> Result:
    body = await call.masked(result.body)
    return result if body is result.body else result._replace(body=body)


def _with_masked_words(call: Call, result: Result) -> Result:
    masker = call.masker
    if not masker:
        return result
    return result._replace(
        status=masker.text(result.status),
        hints=tuple(map(masker.text, result.hints)),
        notices=tuple(map(masker.text, result.notices)),
    )


async def _shown_stderr(call: Call, stderr: Body) -> Body:
    if not stderr.size:
        return stderr
    return await call.masked(await off_loop(stderr.size, lambda: clean(stderr)))


def _followed_by(page: View, default: View) -> View:
    """A page's view, with that of its default action beneath it."""
    text = page.text
    if default.text.size:
        parts = (page.text, _BEFORE_DEFAULT, default.text)
        text = Body.joined(chunk for part in parts for chunk in part.chunks())
    result = page.result._replace(hints=default.result.hints or page.result.hints)
    return page._replace(result=result, text=text, images=default.images, read=None)


async def _with_attachment(call: Call, view: View, attachment: Result) -> View:
    shown = await present(call, attachment._replace(numbered=True))
    notice = f"{shown.result.address} holds its {attachment.media or 'data'}."
    result = view.result._replace(notices=(*view.result.notices, notice))
    return view._replace(result=result, images=(*view.images, *shown.images))


def as_reply(call: Call, view: View, content: str) -> Reply:
    """`content` for a model, with the data and notices of each command for a program."""
    results = [part.result for part in view.parts or (view,)]
    masker = call.masker

    def pieces() -> Iterator[bytes]:
        for result in results:
            # A page's data was not shown, and so has not been masked yet.
            yield from (masker.body(result.body) if masker else result.body).chunks()

    notices = [view.result.status] if view.parts and view.result.code else []
    for result in results:
        if result.code:
            notices.append(f"ERROR({result.code}): {result.status}")
        notices += result.notices
        if result.stderr.size:
            notices.append(result.stderr.slice(0, min(result.stderr.size, IN_MEMORY)).text())
    whole = WholeData(sum(result.body.size for result in results), pieces)
    return Reply(call.topic.name, content, view.result.code, view.images, tuple(notices), whole)
