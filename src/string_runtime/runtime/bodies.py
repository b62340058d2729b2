"""How far the body of a command reaches.

- With `<<END` on the command's line, it is exactly the lines up to one that is `END`.
- Without, it is the rest of the message, up to a line that reads as a command. That line is the
  next command if this one is complete without it. If not, it is part of a program; but a file is
  not written at all, since the line may have been meant either way.
"""

import re
from collections.abc import Callable
from itertools import islice

from string_runtime.calls.verb import BodyRule, Verb
from string_runtime.errors import InvalidPayload
from string_runtime.phrases import sentences

_HERE_DOCUMENT = re.compile(
    r"""(?P<glued>(?<=\S))?<<(?P<space>[ \t]*)(?P<quote>['"]?)(?P<end>[A-Za-z_][\w-]*)(?P=quote)"""
    r"(?P<flags>(?:[ \t]+--\S+(?:[ \t]+[^\s-]\S*)?)*)[ \t]*$"
)
# A line that opens or closes a code fence, or begins as a command does.
_NOTABLE_LINE = re.compile(r"\n {0,3}(?:(?P<fence>```+|~~~+)|/(?P<word>[^\s/|>]+)(?![^\s|>]))")
_CHAINED = re.compile(r"\s*(?:&&|;)\s+(?=/)")
# Each doubtful line of a program costs a parse of all that is before it.
_MOST_TRIES = 50


def line_from(message: str, start: int) -> tuple[str, int]:
    """The rest of the line at `start`, and the position of its newline."""
    end = message.find("\n", start)
    if end < 0:
        end = len(message)
    return message[start:end].removesuffix("\r"), end


def as_code(text: str) -> str:
    """Bash takes a CR for part of a word, so text whose first line ends in CRLF loses them."""
    if text[: text.find("\n") + 1].endswith("\r\n"):
        return text.replace("\r\n", "\n")
    return text


def read_body(
    message: str, word: str, start: int, rule: BodyRule, verb_of: Callable[[str], Verb | None]
) -> tuple[str, str | None, int]:
    """The command's line from `start`, its body if it has one, and the position of its end."""
    line, line_end = line_from(message, start)
    marker = _HERE_DOCUMENT.search(line) if "<<" in line else None
    if marker and _is_ours(marker, rule, is_last_line=line_end == len(message)):
        body, end = _here_document(message, line_end, marker["end"])
        line = line[: marker.start()].rstrip() + marker["flags"]
        return line, as_code(body) if rule.is_code else body, end
    if rule.chains:
        for joint in islice(_CHAINED.finditer(line), _MOST_TRIES):
            if rule.is_complete(line[: joint.start()], ""):
                return line[: joint.start()], None, start + joint.end()
    end = _end_of_body(message, word, line, line_end, rule, verb_of)
    if end == line_end:
        return line, None, end
    body = message[line_end + 1 : end]
    if rule.is_code and message[line_end - 1] == "\r":
        body = body.replace("\r\n", "\n").removesuffix("\r")
    return line, body, end


def _is_ours(marker: re.Match[str], rule: BodyRule, *, is_last_line: bool) -> bool:
    """`/exec cat <<END` has the shell's own here-document, and `/append a cout << endl` none."""
    if rule.is_code:
        return marker.start() == 0
    may_be_text = bool(marker["space"]) or marker["glued"] is not None
    return not (is_last_line and may_be_text)


def _here_document(message: str, line_end: int, delimiter: str) -> tuple[str, int]:
    closing = re.compile(rf"\n{delimiter}[ \t]*\r?(?=\n|\Z)").search(message, line_end)
    if not closing:
        raise InvalidPayload(f"Nothing ran: no line {delimiter} ends the here-document.")
    return message[line_end + 1 : closing.start() + 1], closing.end()


def _end_of_body(
    message: str,
    word: str,
    line: str,
    line_end: int,
    rule: BodyRule,
    verb_of: Callable[[str], Verb | None],
) -> int:
    fence, tries, is_first = "", 0, True
    for found in _NOTABLE_LINE.finditer(message, line_end):
        if found["fence"] and not rule.is_code:
            fence = _fence_after(fence, found["fence"])
        if fence or not found["word"]:
            continue
        # After a command that lacks nothing, any `/word` is one: it may be an action's name.
        follows_at_once = is_first and not message[line_end : found.start()].strip()
        is_first = False
        is_verb = verb_of(found["word"]) is not None
        if not is_verb and (rule.is_code or not follows_at_once):
            continue
        tries += 1
        if tries <= _MOST_TRIES and rule.is_complete(line, message[line_end + 1 : found.start()]):
            return line_end if follows_at_once else found.start()
        if is_verb and (not rule.is_code or tries > _MOST_TRIES):
            raise _doubtful(word, line, rule, f"/{found['word']}")
    return len(message)


def _fence_after(opened: str, marks: str) -> str:
    """The fence that is open after a line of `marks`, given the one that was open before."""
    if not opened:
        return marks
    return "" if marks.startswith(opened) else opened


def _doubtful(word: str, line: str, rule: BodyRule, command: str) -> InvalidPayload:
    opening = sentences(f"/{word}", "" if rule.is_code else line.partition("=")[0][:200], "<<END")
    return InvalidPayload(
        f"Nothing ran: a line of the text reads as the command {command[:40]}. Mark where the "
        f"text ends, with any further commands after that:\n{opening}\nthe text\nEND"
    )
