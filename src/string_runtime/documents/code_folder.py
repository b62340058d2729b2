"""The code in a folder: its outline, and the symbols that `FOLDER#name` finds there.

Files that git would ignore are passed over, as in a search.
"""

import asyncio
import os
import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from string_runtime.calls.call import Call
from string_runtime.calls.result import Result, Summary, text_result
from string_runtime.documents.code import (
    Code,
    Selection,
    names_in,
    outliner_for,
    read_code,
    room_in,
    select,
)
from string_runtime.effects.files import read_unasked
from string_runtime.effects.walk import Passed, walk
from string_runtime.errors import InvalidTarget, StringError
from string_runtime.formats.code.grammars import CODE_LIMIT, grammar_of
from string_runtime.formats.code.outline import own_name_of, signature_rows, spelled
from string_runtime.phrases import clip, counted
from string_runtime.sfmd.words import quote
from string_runtime.text.lines import LINE_RANGE
from string_runtime.text.text import Text

_SECONDS = 20
_NAMES_OF_A_FILE = 300
_NAMED_SKIPS = 3
# A name that is nowhere is compared with the symbols of this many bytes of code.
_GUESSED_AMONG = 2_000_000


class CodeFolder:
    """Reads a folder's code in a thread, and keeps count of what it could not read."""

    def __init__(self, call: Call, top: Path) -> None:
        self._call = call
        self._masker = call.masker
        self._top = top
        self._deadline = time.monotonic() + _SECONDS
        self._stopped = False
        self._passed = Passed()

    def names(self) -> list[str]:
        from string_runtime.documents.ignoring import FileChoice, FileFilter

        choice = FileChoice(self._call.gate, self._top, FileFilter())

        def wanted(name: str, entry: os.DirEntry[str]) -> bool:
            may_be_code = entry.is_dir() or grammar_of(name) is not None
            return may_be_code and self._has_time() and choice.wants(name, entry)

        return list(walk(self._call.gate, self._top, wanted, passed=self._passed))

    def files(self, names: Sequence[str], words: Sequence[bytes] = (b"",)) -> Iterator[Code]:
        """Only a file that holds one of the `words` is parsed."""
        for name in names:
            if not self._has_time():
                return
            path = self._top / name
            try:
                body = read_unasked(self._call.gate, path, CODE_LIMIT)
                text = Text.of(body.read()).data
                outline = any(word in text for word in words) and outliner_for(name, body)
                if outline:
                    yield read_code(self._call.label(path), path, body, outline, self._masker)
            except (OSError, StringError):
                self._passed.unreadable.append(name)

    def notices(self) -> tuple[str, ...]:
        notices = []
        skipped = self._passed.unreadable + self._passed.withheld
        if skipped:
            named = ", ".join(skipped[:_NAMED_SKIPS])
            notices.append(f"Skipped {len(skipped)} too large or not readable, such as {named}.")
        if self._stopped:
            notices.append(f"Stopped after {_SECONDS} seconds: name a smaller folder.")
        return tuple(notices)

    def _has_time(self) -> bool:
        self._stopped = time.monotonic() > self._deadline
        return not self._stopped


async def select_in_folder(call: Call, top: Path, part: str) -> Selection:
    folder, label, wanted = CodeFolder(call, top), call.label(top), names_in(part)
    if any(map(LINE_RANGE.fullmatch, wanted)):
        raise InvalidTarget(f"{label} is a folder, so it has no lines.")
    # The sign of an operator may be written after a space.
    words = [re.sub(r"(?<=\w)\W+$", "", own_name_of(spelled(name))).encode() for name in wanted]

    def search() -> Selection:
        names = folder.names()
        files = list(folder.files(names, words))
        if not files:
            files = _first_files(folder.files(names))
        return select(files, label, part)

    try:
        selection = await asyncio.to_thread(search)
    except StringError as error:
        cause = " ".join((error.message, *folder.notices()))
        raise StringError(cause, *error.hints, code=error.code) from None
    return selection._replace(notices=selection.notices + folder.notices())


def _first_files(files: Iterator[Code]) -> list[Code]:
    taken, size = [], 0
    for code in files:
        taken.append(code)
        size += len(code.text)
        if size > _GUESSED_AMONG:
            break
    return taken


async def outline_folder(call: Call, top: Path) -> Result:
    """With signatures if those fit, and else with a line of names for each file."""
    folder, label, room = CodeFolder(call, top), call.label(top), room_in(call)
    inside = "" if label == "." else f"{label.rstrip('/')}/"

    def write() -> tuple[list[str], list[str], list[str]]:
        names = folder.names()
        full: list[str] = []
        brief: list[str] = []
        left = room * 4 // 5  # The rest is for what is not listed.
        for index, name in enumerate(names):
            if left < 0:
                return full, brief, names[index:]
            for code in folder.files([name]):
                symbols = [symbol for symbol in code.symbols if not symbol.minor]
                outer = dict.fromkeys(symbol.name for symbol in symbols if not symbol.depth)
                full.append(f"{name}\n{signature_rows(symbols)}".rstrip())
                brief.append(clip(" ".join([f"{name}:", *outer]), _NAMES_OF_A_FILE))
                left -= len(brief[-1]) + 1
        return full, brief, []

    full, brief, rest = await asyncio.to_thread(write)
    hints = [f"/open {quote(f'{label}#NAME')}"]
    notices = folder.notices()
    if rest:
        full.append(f"Not listed: {' '.join(_by_folder(rest))}")
        brief.append(clip(full[-1], room // 8))
        notices += (f"{counted(len(rest), 'more file')} not listed.",)
    if not full:
        full, hints = ["(no code)"], [f"/ls {quote(label)}"]
    text = "\n".join(full)
    result = text_result(text, *hints, status=f"Outline of {inside or './'}")
    if len(text) > room or rest:
        result = result._replace(
            status=f"{result.status} (outer names only)",
            display=Summary("\n".join(brief), omits=True),
            hints=(*hints, f"/outline {quote(f'{inside}PATH')}"),
        )
    return result._replace(notices=notices)


def _by_folder(names: Sequence[str]) -> list[str]:
    """Folders, each with its number of files, and then the files that are in none."""
    folders = Counter(name.partition("/")[0] for name in names if "/" in name)
    counts = [f"{folder}/ ({count})" for folder, count in folders.items()]
    return counts + [name for name in names if "/" not in name]
