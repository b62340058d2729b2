"""Fitting a view into the room that it has, with an address for whatever is left out.

A reply is a first line, `---`, the text, any stderr, and the `next:` line. The first line and the
hints may each take a quarter of the room. The text gets what is left, and what does not fit of it
is held for `/more`. A program's output is folded first, by `text/folding.py`.
"""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from string_runtime.body import MIB, Body, describe_size, off_loop
from string_runtime.calls.call import Call
from string_runtime.calls.result import Continuation, Form, Verbatim
from string_runtime.documents.markdown import outline_rows
from string_runtime.documents.offers import short_name
from string_runtime.documents.parts import PageDisplay
from string_runtime.documents.reads import mark_shown
from string_runtime.events.notice import unread_notice
from string_runtime.phrases import clip, sentences
from string_runtime.reply import Reply, defuse, next_line, was_defused
from string_runtime.runtime.cut import Part, first_part, last_part
from string_runtime.runtime.jobs import RUNNING, Jobs
from string_runtime.runtime.present import with_address
from string_runtime.runtime.views import View
from string_runtime.sfmd.document import Region
from string_runtime.sfmd.words import quote, unquoted
from string_runtime.store.cursors import Rest, beginning_of, drop_cursor, save_cursor
from string_runtime.store.held import HELD_VIEW
from string_runtime.store.shortcuts import held_number
from string_runtime.text.folding import SHORT_OUTPUT, fold
from string_runtime.text.lines import after_lines

_ROOMY_BUDGETS = 3
_SEPARATOR = "\n---\n"
# A larger file is not copied for `/more`, which reads on in the file itself.
_COPIED_UP_TO = 4 * MIB
_PREVIEW = 2000
# What a line such as `… 12 KB more, from L345` may take.
_GAP_LINE = 35
_SMALLEST_PART = 64
# A shorter piece of a list of sections names only those that were just shown.
_FEWEST_SECTIONS = 10
# Room for the hints of a folded text is set aside before it has an address.
_LONGEST_HINTS = ("/more @out-000000", "/grep PATTERN @out-000000")
# A row of an outline is about as much work as this many bytes of text.
_ROW_COST = 32


class Fitted(NamedTuple):
    """`rest` is set when the text was cut; `read` has the marks of files now shown in full."""

    text: str
    hints: tuple[str, ...]
    rest: Rest | None = None
    read: str | None = None


async def bound(call: Call, view: View) -> str:
    """The content of the reply. The topic now counts as having seen it."""
    topic = call.topic
    waits = call.services.get(Jobs).wait_hints(topic.id)
    if waits and view.result.code != RUNNING:
        view = view._replace(result=view.result._replace(hints=(*waits, *view.result.hints)))
    notice = unread_notice(call)
    budget = _ROOMY_BUDGETS * call.budget if view.roomy else call.budget
    room = budget - len(Reply(topic.name, "").text) - len(notice)
    fitted = await fit(call, view, room)
    if fitted.read:
        mark_shown(call, fitted.read)
    if fitted.rest:
        topic.rest = fitted.rest
    elif topic.rest and not _continued(view) and f"/more {topic.rest.target}" not in fitted.hints:
        topic.rest = topic.rest._replace(interrupted=True)
    content = f"{fitted.text}{notice}\n{next_line(fitted.hints, room // 4)}".lstrip("\n")
    # A file's name or a server's JSON can hold what is not text, which no door could send.
    return content.encode(errors="replace").decode()


async def fit(call: Call, view: View, room: int) -> Fitted:
    """The text and the `next:` line of its hints together take at most `room` characters."""
    head, view = _first_line(view, room)
    text, hints = view.text, view.result.hints
    stderr = await _stderr(call, view.result.stderr, room // 5 if text.size else room // 2)
    if head and text.size:
        head += _SEPARATOR

    def room_beside(hints: Sequence[str]) -> int:
        return room - len(head) - len(stderr) - len(next_line(hints, room // 4)) - len("\n")

    # Whether all of it fits does not depend on its form, and plain text is the cheapest to cut.
    whole = _first_part(call, view, Form.TEXT, room_beside(hints))
    fits = whole.rest == text.size
    if view.form is Form.OUTPUT and not (fits and _is_asked_for(view)):
        folded = await _fold(call, view, room_beside((*_LONGEST_HINTS, *hints)), fits=fits)
        if folded:
            return folded._replace(text=head + folded.text + stderr)
    if fits:
        _end_continuation(call, view)
        read = None if was_defused(whole.text) else view.read
        return Fitted((head + whole.text + stderr).lstrip("\n"), hints, read=read)

    rest = _continued(view) or await _hold(call, view)
    sections, document = view.sections(), _document_of(call, view, rest)
    ways_in = () if _continued(view) else _ways_in(document, sections)
    hints = (f"/more {rest.target}", *ways_in, *hints)
    text_room = room_beside(hints) - _GAP_LINE
    if view.form is Form.OUTPUT:
        shown, rest = _both_ends(text, rest, text_room - _GAP_LINE)
    else:
        cost = _ROW_COST * len(sections)
        outline = await off_loop(cost, lambda: _outline(call, sections, document, room // 3))
        # The list is not worth its room if the text that it pushes out is most of what is left.
        if text.size - text_room <= len(outline):
            outline = ""
        shown, rest = _beginning(call, view, rest, text_room - len(outline), outline)
    save_cursor(call.services.database, call.topic.id, rest)
    return Fitted(head + shown + stderr, hints, rest)


def _end_continuation(call: Call, view: View) -> None:
    if continued := _continued(view):
        drop_cursor(call.services.database, call.topic.id, continued)
        if call.topic.rest and call.topic.rest.target == continued.target:
            call.topic.rest = None


def _is_asked_for(view: View) -> bool:
    display = view.result.display
    return isinstance(display, Verbatim) and display.asked_for


async def _fold(call: Call, view: View, room: int, *, fits: bool) -> Fitted | None:
    """A program's output with gaps, if it has noise or failures. `/more` reads from the first."""
    text = view.text
    if fits and text.size <= SHORT_OUTPUT:
        return None
    failed = view.result.code not in (None, RUNNING)
    folded = await asyncio.to_thread(fold, text, room, fits=fits, failed=failed)
    if not folded:
        return None
    rest = await _hold(call, view)
    start = await off_loop(text.size, lambda: after_lines(text, 0, folded.gaps[0].first - 1))
    end = await off_loop(text.size, lambda: after_lines(text, 0, folded.gaps[-1].last))
    rest = rest._replace(start=start, end=end, form=Form.TEXT)
    save_cursor(call.services.database, call.topic.id, rest)
    hints = (f"/more {rest.target}", *_ways_in(unquoted(rest.address), ()), *view.result.hints)
    return Fitted(folded.text(_address_of_text(rest)), hints, rest)


def _address_of_text(rest: Rest) -> str:
    """The address of the lines as shown. Terminal codes may make those of the data differ."""
    return f"@out-{rest.number}" if rest.number else rest.address


def _continued(view: View) -> Rest | None:
    display = view.result.display
    return display.rest if isinstance(display, Continuation) else None


def _first_line(view: View, room: int) -> tuple[str, View]:
    """The status and the notices. What is too long for it goes on in the text, so none is lost."""
    result = view.result
    cause, newline, detail = result.status.partition("\n")
    cause = sentences(cause, *dict.fromkeys(result.notices))
    label = ""
    if result.code:
        label = f"{RUNNING}: " if result.code == RUNNING else f"ERROR({result.code}): "
    line = label + defuse(cause + newline + detail)
    if len(line) <= room // 4:
        return line, view
    line = label + defuse(cause)
    if len(line) > room // 4:
        line = clip(line, room // 4)
        detail = cause + newline + detail if result.code or result.notices else detail
    if not detail or _continued(view):
        return line, view
    pieces = (detail.encode(errors="replace"), b"\n", *view.text.chunks())
    text = Body.joined(pieces)
    if not result.body.size:
        result = result._replace(body=text)
    return line, view._replace(result=result, text=text, read=None)


def _first_part(call: Call, view: View, form: Form, room: int) -> Part:
    text, continued = view.text, _continued(view)
    if not continued:
        return first_part(text, form, 0, text.size, room)
    # What is held was masked when it was held, and a secret may have been stored since.
    allowed = room
    while True:
        part = first_part(text, form, 0, text.size, allowed, continued.carry)
        shown = call.masker.text(part.text)
        if len(shown) <= room or allowed < _SMALLEST_PART:
            return part._replace(text=shown[:room])
        allowed //= 2


async def _hold(call: Call, view: View) -> Rest:
    """Keep the text for `/more`, and give the data an address if it has none."""
    text, rendered = view.text, view.text is not view.result.body
    address = (await with_address(call, view.result)).address
    number = held_number(address)
    if rendered and view.form is Form.OUTPUT:
        # Its gaps are addresses in the text, whose lines may not be those of the data.
        shown = view.result._replace(body=text, media="", address="")
        number = held_number((await with_address(call, shown)).address)
    elif rendered or (not number and text.size <= _COPIED_UP_TO):
        number = await call.services.held.hold(call.topic, text, HELD_VIEW, address)
    return Rest(
        number, 0, text.size, view.form, "", view.read, address, beginning_of(text), False, rendered
    )


def _ways_in(document: str, sections: Sequence[Region]) -> tuple[str, ...]:
    """The ways to reach a part of the data without paging."""
    search = f"/grep PATTERN {quote(document)}"
    if len(sections) > 1:
        return (f"/open {quote(f'{document}#ID')}", search)
    return (search,)


def _document_of(call: Call, view: View, rest: Rest) -> str:
    display = view.result.display
    if isinstance(display, PageDisplay) and view.result.address:
        return short_name(call, display.page)
    return unquoted(rest.address)


def _both_ends(text: Body, rest: Rest, room: int) -> tuple[str, Rest]:
    """A program's output, whose end matters more than its beginning."""
    head = first_part(text, Form.TEXT, 0, text.size, room * 2 // 5)
    tail, left_out = last_part(text.slice(head.rest, text.size), room - len(head.text))
    gap = f"{_address_of_text(rest)}#B{head.rest}-B{head.rest + left_out}"
    shown = f"{head.text}\n… {describe_size(left_out)} more: {gap}\n{tail}"
    return shown, rest._replace(start=head.rest, end=head.rest + left_out, form=Form.TEXT)


def _beginning(call: Call, view: View, rest: Rest, room: int, outline: str) -> tuple[str, Rest]:
    """The first part, and then the outline or else the line at which it goes on."""
    text, after = view.text, outline
    part = _first_part(call, view, view.form, min(room, _PREVIEW) if view.preview else room)
    if not rest.rendered and not _continued(view) and "#" not in view.result.address:
        lines_shown = text.read(0, part.rest).count(b"\n")
        after = f", from L{lines_shown + 1}" if view.result.address else ""
    shown = part.text.rstrip("\n") + f"\n… {describe_size(text.size - part.rest)} more{after}"
    read = None if was_defused(part.text) else rest.read
    return shown, rest._replace(start=rest.start + part.rest, carry=part.carry, read=read)


def _outline(call: Call, regions: Sequence[Region], document: str, room: int) -> str:
    if len(regions) < 2:
        return ""
    more = f" more: /outline {quote(document)}"
    room -= len(more) + _GAP_LINE
    if room < _GAP_LINE:
        return ""
    rows, complete = outline_rows(regions, room)
    listing = Body.of(call.masker.text("\n".join(rows[:room])))
    shown = first_part(listing, Form.TEXT, 0, listing.size, room).text
    listed = shown.count("\n") + 1
    if listed < min(len(rows), _FEWEST_SECTIONS):
        return ""
    if not complete or listed < len(rows):
        shown += f"\n… {len(regions) - listed}{more}"
    return f". Sections:\n{shown}"


async def _stderr(call: Call, stderr: Body, room: int) -> str:
    """Its failures or else its end, with an address for all of it if that is more."""
    label = "\n[stderr] "
    if not stderr.size:
        return ""
    if stderr.size + len(label) < room:
        return label + defuse(stderr.text().strip("\n"))
    shown, start = last_part(stderr, room - _GAP_LINE)
    if not start:
        return label + shown
    number = await call.services.held.hold(call.topic, stderr)
    folded = await asyncio.to_thread(fold, stderr, room - _GAP_LINE, fits=False, failed=True)
    if folded:
        shown = folded.text(f"@out-{number}")
    return f"{label}(all: @out-{number}) {shown}"
