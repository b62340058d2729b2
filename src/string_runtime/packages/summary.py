"""Any text as one short, plain line."""

import re

CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")
_SENTENCE_END = re.compile(r"(?<!\be\.g)(?<!\bi\.e)(?<!\betc)(?<!\bvs)[.!?](?=\s|$)")


def flatten(text: str) -> str:
    """One line of plain text, for a place where Markdown means nothing."""
    return " ".join(CONTROL.sub(" ", text).split())


def first_sentence(text: str, limit: int = 100) -> str:
    """The start of `text` as one plain line of at most `limit` characters."""
    line = flatten(text[: limit * 4].strip().partition("\n\n")[0])
    if end := _SENTENCE_END.search(line):
        line = line[: end.start()]
    return line if len(line) <= limit else line[: limit - 1].rsplit(" ", 1)[0] + "…"
