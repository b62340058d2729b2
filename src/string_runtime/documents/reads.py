"""Read marks: which version of a file a topic was shown, and which of its lines.

A verb notes that it is about to show a file, and gets a token. The view may yet be cut, or hide
something, so only the first part counts until the reply hands the token to `mark_shown`.
"""

import os
from pathlib import Path

from string_runtime.body import Body
from string_runtime.calls.call import Call
from string_runtime.calls.services import Services
from string_runtime.effects.disk.editor import Editor
from string_runtime.effects.disk.file import digest, stamp
from string_runtime.paths import joined, real_path
from string_runtime.store.marks import SNAPSHOT_LIMIT
from string_runtime.text.mark import ALL, Lines, Mark, Version

_FIRST_PART_BYTES = 8000
_FIRST_PART_LINES = 200


def editor(services: Services) -> Editor:
    """Starting it repairs a file that a crash caught in the middle of a write."""
    return services.get(_start_editor)


def note_read(call: Call, path: Path, body: Body, lines: tuple[int, int] | None = None) -> str:
    """Note that the topic is being shown `lines` of the file `body`, or all from its start.

    The token is empty when showing it all would add nothing.
    """
    if body.size > SNAPSHOT_LIMIT:
        real = Path(real_path(path))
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
    first, last = lines or ALL
    if lines or content is None:
        certain = min(last, first + _FIRST_PART_LINES)
    elif len(content) > _FIRST_PART_BYTES:
        certain = max(1, content.count(b"\n", 0, _FIRST_PART_BYTES))
    else:
        certain = last
    numbered = mark.numbered(Lines(first, certain))
    if numbered != known:
        if mark is known and not mark.stale:
            files.marks.put(topic, path, numbered)
        else:
            files.remember(topic, path, numbered, content)
    return f"{version.digest} {version.stamp} {first} {last} {os.fsencode(path).hex()}"


def mark_shown(call: Call, tokens: str) -> None:
    """Note that what the tokens announced, one a line, has been shown with nothing hidden."""
    marks = editor(call.services).marks
    for token in filter(None, tokens.split("\n")):
        checksum, file_stamp, first, last, name = token.split(" ")
        path = Path(os.fsdecode(bytes.fromhex(name)))
        mark = marks.get(call.topic.id, path)
        if mark and mark.version.matches(Version(checksum, file_stamp)):
            marks.put(call.topic.id, path, mark.shown(Lines(int(first), int(last))))


def _start_editor(services: Services) -> Editor:
    return Editor(services.database, services.root / "undo")
