"""Read marks, and the guarded, undoable write behind `/write`, `> file` and `to:`."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from string_runtime.body import Body, describe_size, off_loop
from string_runtime.commands.calls.call import Call
from string_runtime.commands.calls.services import Services
from string_runtime.effects.disk.editor import Editor
from string_runtime.effects.disk.file import DiskFile, digest, refuse_oversize, stamp
from string_runtime.errors import Conflict
from string_runtime.paths import joined, real_path
from string_runtime.sfmd.words import quote
from string_runtime.store.marks import SNAPSHOT_LIMIT
from string_runtime.text.diff import Row, diff, render
from string_runtime.text.mark import ALL, Lines, Mark, Version, overlap
from string_runtime.text.splice import Shift, Splice, count_lines
from string_runtime.text.text import Text
from string_runtime.trust.effects import Read, Write
from string_runtime.trust.masking import refuse_masks
from string_runtime.trust.origin import Origin

_FIRST_PART_BYTES = 8000
_FIRST_PART_LINES = 200


def _start_editor(services: Services) -> Editor:
    return Editor(services.database, services.root / "undo")


def editor(services: Services) -> Editor:
    """Starting it repairs a file that a crash caught in the middle of a write."""
    return services.get(_start_editor)


def note_read(call: Call, path: Path, body: Body, lines: tuple[int, int] | None = None) -> str:
    """Record that the topic is being shown `lines` of the file `body`, or all from its start.

    Returns the token for `mark_whole`, which is empty when that has nothing to add.
    """
    if body.size > SNAPSHOT_LIMIT:
        real = Path(os.path.realpath(path))
        return note_version(call, real, Version("", stamp(real.stat())), None, lines)
    marks, content = editor(call.services).marks, body.read()
    if marks.is_settled(call.topic.id, path, content):
        return ""
    real = joined(real_path(path))
    token = note_version(call, real, Version(digest(content)), content, lines)
    if not token and real == path:
        marks.settle(call.topic.id, path, content)
    return token


def note_version(
    call: Call, path: Path, version: Version, content: bytes | None, lines: tuple[int, int] | None
) -> str:
    """`note_read` for a caller that has the file's real path and version already."""
    files, topic = editor(call.services), call.topic.id
    known = files.marks.get(topic, path)
    mark = (known or Mark(version)).finding(version)
    if mark is known and mark.viewed and not (mark.unseen or mark.stale or mark.moves):
        return ""
    # The view may yet be cut, so only its first part counts until `mark_whole`.
    first, last = lines or ALL
    if lines or content is None:
        certain = min(last, first + _FIRST_PART_LINES)
    elif len(content) > _FIRST_PART_BYTES:
        certain = max(1, content.count(b"\n", 0, _FIRST_PART_BYTES))
    else:
        certain = last
    if (numbered := mark.numbered(Lines(first, certain))) != known:
        if mark is known and not mark.stale:
            files.marks.put(topic, path, numbered)
        else:
            files.remember(topic, path, numbered, content)
    return f"{version.digest} {version.stamp} {first} {last} {os.fsencode(path).hex()}"


def mark_whole(call: Call, token: str) -> None:
    """Record that what `note_read` announced has been shown in full, with nothing hidden."""
    if not token:
        return
    checksum, file_stamp, first, last, name = token.split(" ")
    marks, path = editor(call.services).marks, Path(os.fsdecode(bytes.fromhex(name)))
    mark = marks.get(call.topic.id, path)
    if mark and mark.version.matches(Version(checksum, file_stamp)):
        marks.put(call.topic.id, path, mark.shown(Lines(int(first), int(last))))


async def write_file(call: Call, path: Path, body: Body, origin: Origin) -> str:
    """Save `body` exactly, and return a status line."""
    refuse_oversize(call.label(path), body.size)
    data = await off_loop(body.size, body.read)
    await off_loop(body.size, lambda: refuse_masks(data))
    async with opened(call, path, origin) as file:
        if not file.status or data != file.data:
            await refuse_blind_overwrite(call, file, "Read it first, or choose another name.")
            await overwrite(call, file, data)
    return f"Saved {file.label} ({describe_size(len(data))})"


async def check_writable(call: Call, path: Path, origin: Origin) -> None:
    """Raise what `write_file` would, for use before an action that cannot be taken back."""
    async with opened(call, path, origin) as file:
        file.refuse_read_only()
        await refuse_blind_overwrite(call, file, "Read it first, or choose another name.")


@asynccontextmanager
async def opened(
    call: Call, path: Path, origin: Origin, effect: type[Read | Write] = Write
) -> AsyncIterator[DiskFile]:
    """The file behind `path`, which no other topic changes meanwhile."""
    await call.guard.check(effect(path), origin)
    if effect is Write and os.path.exists(path):
        # A diff, a conflict or a failed match shows what the file holds.
        await call.guard.check(Read(path), origin)
    real = joined(real_path(path))
    async with editor(call.services).lock(real):
        size = real.stat().st_size if real.exists() else 0
        yield await off_loop(size, lambda: DiskFile.read(real, call.label(path)))


async def text_of(data: bytes) -> Text:
    return await off_loop(len(data), lambda: Text.of(data))


async def overwrite(call: Call, file: DiskFile, data: bytes) -> None:
    def measure() -> Shift | None:
        old = Text.of(file.data).data
        return Splice(0, len(old), Text.of(data).data).shift(old)

    shift = await off_loop(len(file.data) + len(data), measure)
    await editor(call.services).write(call.topic.id, file, data, shift, None)


async def refuse_blind_overwrite(call: Call, file: DiskFile, advice: str) -> None:
    """Raise unless the topic has been shown all that the file now holds."""
    mark = editor(call.services).mark(call.topic.id, file.path, file.version)
    if not file.data or not mark.unseen:
        return
    text = await text_of(file.data)
    total = await off_loop(len(file.data), lambda: count_lines(text.data))
    if not overlap(mark.unseen, Lines(1, total)):
        return
    if text.binary:
        raise Conflict(f"{file.label} exists and is binary. Delete it, or choose another name.")
    hint = f"/edit {quote(file.label)}"
    if overlap(mark.stale, Lines(1, total)):
        raise await changed_on_disk(call, file, text, [], hint)
    seen = "all of it" if mark.viewed else "it"
    raise Conflict(f"{file.label} exists and you have not seen {seen}. {advice}", hint)


async def changed_on_disk(
    call: Call, file: DiskFile, text: Text, fallback: list[Row], *hints: str
) -> Conflict:
    """Shows what changed, or `fallback` when no snapshot was kept."""
    old = editor(call.services).marks.snapshot(call.topic.id, file.path)
    changes = "" if old is None else await show_diff(call, Text.of(old), text)
    shown = changes or render(fallback, call.services.secrets.mask)
    cause = f"{file.label} changed since you read it. Nothing was written."
    return Conflict(f"{cause}\n{shown}" if shown else cause, *hints)


async def show_diff(call: Call, old: Text, new: Text) -> str:
    if old.binary or new.binary:
        return ""
    context = max(0, call.topic.setting("diff_context", 2))
    limit = max(1, call.topic.setting("diff_max_lines", 50))
    size = len(old.data) + len(new.data)
    rows = await off_loop(size, lambda: diff(old.data, new.data, context, limit))
    return render(rows, call.services.secrets.mask)
