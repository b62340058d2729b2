"""Splitting the body of `/replace` into the old text and the new."""

import re

from string_runtime.errors import InvalidPayload
from string_runtime.text.edits import Substitution, occurrences, without_end

DEFAULT = "---"


def split_body(body: bytes, separator: str | None, data: bytes) -> Substitution:
    """At the first line that is the separator, unless the file `data` puts that in doubt."""
    mark = DEFAULT if separator is None else separator.strip()
    pattern = re.compile(rb"^[ \t]*%b[ \t]*(\r?\n|\Z)" % re.escape(mark.encode()), re.MULTILINE)
    if not (line := pattern.search(body)):
        raise InvalidPayload(f"The body is the old text, a line {mark}, then the new text.")
    if line[1] == b"\r\n":
        # The message itself has CRLF ends, which say nothing about the file's.
        return split_body(re.sub(rb"(?<!\r)\r+\n", b"\n", body), separator, data)
    old, new = without_end(body[: line.start()]), body[line.end() :]
    if separator is None and pattern.search(new):
        through_separator = body[: line.start(1)].rstrip(b" \t")
        if not old or next(occurrences(data, through_separator), None):
            raise InvalidPayload(
                f"Several lines are {mark}, so it is unclear where the old text ends. "
                "Add --sep === and put a line === between old and new."
            )
    if not old:
        raise InvalidPayload("The old text is empty. Use /write, or /append PATH:L4 to insert.")
    # The separator took the old text's last line end, so the new text gives up its own.
    return Substitution(old, new if old.endswith(b"\n") else without_end(new))
