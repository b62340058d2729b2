"""Fitting a prepared view into the room that it has, with an address for whatever is left out."""

import zlib
from typing import NamedTuple

from string_runtime.body import KIB, MIB, Body, describe_size, off_loop
from string_runtime.commands.calls.call import Call
from string_runtime.commands.pages.results import as_body, hold_raw
from string_runtime.documents.outline import outline_rows
from string_runtime.view.cut import Part, first_part, last_part
from string_runtime.view.frame import clip, defuse, next_line, was_defused
from string_runtime.view.view import Form, Rest, View

RUNNING = "RUNNING"
_COPIED_UP_TO = 4 * MIB
_GLANCE = 2000
_GAP_ROOM = 70


class Fitted(NamedTuple):
    """`rest` is set when the text was cut; `read` has the marks of files now shown in full."""

    text: str
    hints: tuple[str, ...]
    rest: Rest | None = None
    read: str | None = None


def hint_room(room: int) -> int:
    return room // 4


async def fit(call: Call, view: View, room: int) -> Fitted:
    """The text and the `next:` line of its hints together take at most `room` characters."""
    head, view = _status(view, room // 4)
    tail = await _after(call, as_body(view.after), room // (5 if as_body(view.text).size else 2))
    text = as_body(view.text)
    head += "\n---\n" * bool(head and text.size)

    def room_beside(hints: tuple[str, ...]) -> int:
        return room - len(head) - len(tail) - len(next_line(hints, hint_room(room))) - 1

    # Whether all of it fits does not depend on its form, and plain text is the cheapest to cut.
    part = _part(call, view._replace(form=Form.TEXT), text, room_beside(view.hints))
    if part.rest == text.size:
        read = None if was_defused(part.text) else view.read
        return Fitted((head + part.text + tail).lstrip("\n"), view.hints, read=read)

    rest, view = await _keep(call, view, text)
    address = rest.address
    hints = ("/more", *(() if view.rest else (f"/grep PATTERN {address}",)), *view.hints)
    if view.form is Form.OUTPUT:
        shown, start, end = _both_ends(text, room_beside(hints))
        rest = rest._replace(start=start, end=end, form=Form.TEXT)
    else:
        document = address if address.startswith("@") or not view.status else ""
        outline = await off_loop(text.size, lambda: _outline(call, view, document, room // 3))
        hints = ("/more", f"/open {document}#ID", *hints[1:]) if outline else hints
        space = room_beside(hints) - len(outline) - _GAP_ROOM // 2
        part = _part(call, view, text, min(space, _GLANCE) if view.glance else space)
        if text is view.raw and view.address and not view.rest:
            outline = f", from L{text.read(0, part.rest).count(10) + 1}"
        shown = (
            f"{part.text.rstrip(chr(10))}\n… {describe_size(text.size - part.rest)} more{outline}"
        )
        read = None if was_defused(part.text) else rest.read
        rest = rest._replace(start=rest.start + part.rest, carry=part.carry, read=read)
    return Fitted(head + shown + tail, hints, rest)


def _status(view: View, room: int) -> tuple[str, View]:
    """The first line. One that is too long goes on in the text, where nothing is lost."""
    label = (
        "" if not view.code else f"{RUNNING}: " if view.code == RUNNING else f"ERROR({view.code}): "
    )
    line = label + defuse(view.status)
    if len(line) <= room:
        return line, view
    chunks = (view.status.encode(errors="replace"), b"\n", *as_body(view.text).chunks())
    return clip(line, room), view._replace(
        text=Body.joined(chunks), rest=None
    ) if view.code else view


def _part(call: Call, view: View, text: Body, room: int) -> Part:
    if not view.rest:
        return first_part(text, view.form, 0, text.size, room)
    # What is held was masked when it was held, and a secret may have been stored since.
    allowed = room
    while True:
        part = first_part(text, view.form, 0, text.size, allowed, view.rest.carry)
        if len(shown := call.services.secrets.mask(part.text)) <= room or allowed < 64:
            return part._replace(text=shown[:room])
        allowed //= 2


async def _keep(call: Call, view: View, text: Body) -> tuple[Rest, View]:
    """Where `/more` will find the text, and the view with an address for its raw content."""
    if view.rest:
        return view.rest, view
    number, held = 0, call.services.held
    if text is not view.raw:
        view = await hold_raw(call, view)
        number = await held.hold(call.topic, text, aside=bool(view.address))
    elif not view.address or text.size <= _COPIED_UP_TO:
        number = await held.hold(call.topic, text, view.media, aside=bool(view.address))
    address = view.address or f"@out-{number}"
    return Rest(number, 0, text.size, view.form, "", view.read, address, beginning(text)), view


def beginning(body: Body) -> int:
    return zlib.crc32(body.read(0, 8 * KIB))


def _both_ends(text: Body, room: int) -> tuple[str, int, int]:
    room -= _GAP_ROOM // 2
    head = first_part(text, Form.TEXT, 0, text.size, room * 2 // 5)
    tail, end = last_part(text.slice(head.rest, text.size), room - len(head.text))
    return f"{head.text}\n… {describe_size(end)} more …\n{tail}", head.rest, head.rest + end


def _outline(call: Call, view: View, document: str, room: int) -> str:
    """`document` is empty for the topic's current one."""
    regions = view.outline() if view.outline else ()
    if len(regions) < 2:
        return ""
    rows, complete = outline_rows(regions, room - _GAP_ROOM)
    listing = Body.of(call.services.secrets.mask("\n".join(rows[:room])))
    part = first_part(listing, Form.TEXT, 0, listing.size, room - _GAP_ROOM)
    listed = part.text.count("\n") + 1
    more = f"\n… {len(regions) - listed} more: /outline {document}".rstrip()
    return f". Sections:\n{part.text}{more * (not complete or listed < len(rows))}"


async def _after(call: Call, body: Body, room: int) -> str:
    """A program's stderr, whose end matters most."""
    if not body.size:
        return ""
    shown, start = (
        last_part(body, room - _GAP_ROOM // 2)
        if body.size > room - 12
        else (defuse(body.text().strip("\n")), 0)
    )
    if not start:
        return f"\n[stderr] {shown}"
    number = await call.services.held.hold(call.topic, body, aside=True)
    return f"\n[stderr] (all: @out-{number}) {shown}"
