"""The undoable write behind `/write`, `> FILE` and `to:`, which never overwrites blindly."""

from contextlib import AbstractAsyncContextManager
from pathlib import Path

from string_runtime.body import Body, describe_size, off_loop
from string_runtime.calls.call import Call
from string_runtime.documents.reads import editor
from string_runtime.effects.disk.file import DiskFile, refuse_oversize
from string_runtime.errors import Conflict
from string_runtime.formats.table import read_only_kind
from string_runtime.sfmd.words import quote
from string_runtime.text.diff import Row, diff, render
from string_runtime.text.mark import Lines, Mark, overlap
from string_runtime.text.splice import Shift, Splice, count_lines
from string_runtime.text.text import Text
from string_runtime.trust.effects import Write
from string_runtime.trust.masking import refuse_masks
from string_runtime.trust.origin import CALLER, Origin

CONTEXT_LINES = 2
_CHOOSE_ANOTHER = "Read it first, or choose another name."


def open_to_write(
    call: Call, path: Path, origin: Origin = CALLER
) -> AbstractAsyncContextManager[DiskFile]:
    return editor(call.services).open(call.gate, Write(path), origin, call.label(path))


async def write_file(
    call: Call, path: Path, body: Body, origin: Origin = CALLER, *, made_from: Body | None = None
) -> str:
    """Save `body` exactly, and return a sentence that says so.

    A file that still holds `made_from`, the data that `body` was filtered from, need not have been
    read: the caller has said what is to become of each of its lines.
    """
    refuse_oversize(call.label(path), body.size)
    data = await off_loop(body.size, body.read)
    await off_loop(body.size, lambda: refuse_masks(data))
    async with open_to_write(call, path, origin) as file:
        if not file.status or data != file.data:
            if read_only_kind(path.name) or not _holds(file, made_from):
                await refuse_blind_overwrite(call, file, _CHOOSE_ANOTHER)
            await overwrite(call, file, data)
    return f"Saved {file.label} ({describe_size(len(data))})"


def _holds(file: DiskFile, body: Body | None) -> bool:
    return body is not None and body.size == len(file.data) and body.read() == file.data


async def check_writable(call: Call, path: Path, origin: Origin = CALLER) -> None:
    """Raise what `write_file` would, for use before an action that cannot be taken back."""
    async with open_to_write(call, path, origin) as file:
        file.refuse_read_only()
        await refuse_blind_overwrite(call, file, _CHOOSE_ANOTHER)


async def text_of(data: bytes) -> Text:
    return await off_loop(len(data), lambda: Text.of(data))


async def overwrite(call: Call, file: DiskFile, data: bytes) -> None:
    def measure() -> Shift | None:
        old = Text.of(file.data).data
        return Splice(0, len(old), Text.of(data).data).shift(old)

    shift = await off_loop(len(file.data) + len(data), measure)
    await editor(call.services).write(call.topic.id, file, data, shift, None)
    call.record.changing = True


def mark_of(call: Call, file: DiskFile) -> Mark:
    """What the topic knows of the file."""
    return editor(call.services).mark(call.topic.id, file.path, file.version)


async def refuse_blind_overwrite(call: Call, file: DiskFile, advice: str) -> None:
    """Raise unless the topic has been shown all that the file now holds."""
    mark = mark_of(call, file)
    if not file.data or not mark.unseen:
        return
    text = await text_of(file.data)
    every_line = Lines(1, await off_loop(len(file.data), lambda: count_lines(text.data)))
    if not overlap(mark.unseen, every_line):
        return
    if text.binary:
        raise Conflict(f"{file.label} exists and is binary. Delete it, or choose another name.")
    hint = f"/edit {quote(file.label)}"
    if overlap(mark.stale, every_line):
        raise await changed_on_disk(call, file, text, [], hint)
    seen = "all of it" if mark.viewed else "it"
    raise Conflict(f"{file.label} exists and you have not seen {seen}. {advice}", hint)


async def changed_on_disk(
    call: Call, file: DiskFile, text: Text, fallback: list[Row], *hints: str
) -> Conflict:
    """Shows what changed, or `fallback` when no snapshot was kept."""
    old = editor(call.services).marks.snapshot(call.topic.id, file.path)
    changes = "" if old is None else await describe_changes(call, Text.of(old), text)
    shown = changes or describe_rows(call, fallback)
    cause = f"{file.label} changed since you read it. Nothing was written.\n{shown}"
    return Conflict(cause.rstrip("\n"), *hints)


async def describe_changes(call: Call, old: Text, new: Text, context: int = CONTEXT_LINES) -> str:
    if old.binary or new.binary:
        return ""
    context = call.topic.setting("diff_context", context)
    limit = call.topic.setting("diff_max_lines", 50)
    size = len(old.data) + len(new.data)
    rows = await off_loop(size, lambda: diff(old.data, new.data, context, limit))
    return describe_rows(call, rows)


def describe_rows(call: Call, rows: list[Row], width: int = 160) -> str:
    """Numbered lines, each shortened to `width`."""
    return render(rows, call.masker.text, width)
