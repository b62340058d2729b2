"""Terminal output as a person would last have seen it: no colour, and no overwritten frames."""

import re
from collections.abc import Iterator

from string_runtime.body import MIB, Body

_CONTROL = re.compile(rb"[\x1b\r\x08\x07]")
# Everything that leaves the cursor where it is: colour, modes, titles and links.
_INVISIBLE = re.compile(
    rb"\x1b(?:\[[0-?]*+[ -/]*+[@IL-~]|[\]P_^][^\x07\x1b\n]*+(?:\x07|\x1b\\)"
    rb"|[ -/]*+[0-Z\\^-~])|\x07"
)
_MOVES = re.compile(r"\x1b\[([0-?]*)([A-HJK])|([\r\n\x08])")
_WIDEST = 10_000
# A percentage, `3/40`, a rate, a trailing `...`, a bar, a spinner, or blanks that wipe a frame.
_PROGRESS = re.compile(
    rb"\d ?%|(?<![\d/])\d+ ?(?:/|of) ?\d+(?![\d/])|[Bt]/s|\d:\d\d:\d\d +\d|\.\.\. *$|[#=]{3}[> ]"
    rb"|^\W+$|^[|/\\] | [|/\\-]$|\xe2[\x94\x96\xa0-\xa3]"
)
_FIELDS = re.compile(rb"[^\s\d][,;\t]\S|\S[;\t]\S|\d,(?!\d{3}\b)\S")
_SAMPLED_FRAMES = 50


def clean(output: Body) -> Body:
    """The same object when there is nothing to clean, or when it is not text."""
    if not any(map(_CONTROL.search, output.chunks())) or b"\0" in output.read(0, 8192):
        return output
    cleaned = Body.joined(map(_clean, _pieces(output)))
    cleaned.dropped += output.dropped
    return cleaned


def _pieces(output: Body) -> Iterator[bytes]:
    """Whole lines, but for a line of several megabytes."""
    rest = b""
    for chunk in output.chunks():
        text = rest + chunk
        cut = text.rfind(b"\n") + 1 or (len(text) if len(text) > 4 * MIB else 0)
        rest = text[cut:]
        yield text[:cut]
    yield rest


def _clean(data: bytes) -> bytes:
    data = _INVISIBLE.sub(b"", data).replace(b"\r\n", b"\n")
    if b"\r" in data:
        data = b"\n".join(map(_with_line_ends, data.split(b"\n")))
    if not _CONTROL.search(data):
        return data
    screen = _Screen()
    text, position = data.decode(errors="surrogateescape"), 0
    for move in _MOVES.finditer(text):
        screen.write(text[position : move.start()])
        screen.move(move[2] or move[3], int(move[1][:6]) if (move[1] or "").isdecimal() else 0)
        position = move.end()
    screen.write(text[position:])
    return "\n".join(screen.lines).encode(errors="surrogateescape")


def _with_line_ends(line: bytes) -> bytes:
    """A CR ends a line, as in old Mac files, unless there are signs that it starts a new frame."""
    if b"\r" not in line or b"\x1b" in line or b"\x08" in line:
        return line
    parts = [part for part in line.split(b"\r") if part]
    if len(parts) < 2 or _are_frames(line, parts):
        return line
    return line.replace(b"\r", b"\n")


def _are_frames(line: bytes, parts: list[bytes]) -> bool:
    overwritten = parts[:-1][:_SAMPLED_FRAMES]
    if all(map(_FIELDS.search, overwritten)):
        return False
    if 2 * sum(bool(_PROGRESS.search(part)) for part in overwritten) > len(overwritten):
        return True
    # A program puts its CR before each frame, and a file has one after each line.
    return line.startswith(b"\r") and not line.endswith(b"\r")


class _Screen:
    """Lines of any width, and a cursor. Clearing the whole screen loses nothing that was said."""

    def __init__(self) -> None:
        self.lines = [""]
        self._row = self._column = 0

    def write(self, text: str) -> None:
        if not text:
            return
        line = self.lines[self._row]
        # A frame that starts over replaces the last one, even where that was longer.
        rest = line[self._column + len(text) :] if self._column else ""
        self.lines[self._row] = line[: self._column].ljust(self._column) + text + rest
        self._column += len(text)

    def move(self, kind: str, count: int) -> None:
        steps, last = max(1, count), len(self.lines) - 1
        match kind:
            case "\n" | "H":
                if self._row == last and (kind == "\n" or self.lines[last]):
                    self.lines.append("")
                self._row, self._column = min(self._row + 1, len(self.lines) - 1), 0
            case "A" | "F" | "B" | "E":
                self._row = min(last, max(0, self._row + (steps if kind in "BE" else -steps)))
                self._column *= kind in "AB"
            case "\r" | "G":
                self._column = min(steps - 1, _WIDEST)
            case "C":
                self._column += min(steps, _WIDEST)
            case "D" | "\x08":
                self._column = max(0, self._column - steps)
            case "K":
                line = self.lines[self._row]
                self.lines[self._row] = "" if count else line[: self._column]
            case "J" if not count:
                self.lines[self._row :] = [self.lines[self._row][: self._column]]
