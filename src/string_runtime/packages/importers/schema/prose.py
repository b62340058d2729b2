"""A description's Markdown and HTML, as the plain text of help."""

import html
import re
from typing import Any

from string_runtime.packages.importers.schema.documents import text
from string_runtime.packages.summary import first_sentence, flatten

_BREAK = re.compile(r"</?(?:p|br|li|ul|ol|div|h\d|tr|note|important)\b[^<>]*>", re.IGNORECASE)
_TAG = re.compile(
    r"</?(?:a|b|i|u|em|strong|code|span|pre|tt|sup|table|tbody|thead|td|th|img|font)\b[^<>]*>",
    re.IGNORECASE,
)
_LINK = re.compile(r"!?\[([^\[\]]*+)\]\([^()\s]*+\)|\*\*")


def plain(value: Any, limit: int) -> str:
    """Paragraphs stay apart, so that the first can be told."""
    written = text(value)[: limit * 2]
    if "<" in written:
        written = html.unescape(_TAG.sub("", _BREAK.sub("\n\n", written)))
    if "](" in written or "**" in written:
        written = _LINK.sub(r"\1", written)
    written = written.strip()
    return written if len(written) <= limit else written[:limit].rsplit(" ", 1)[0] + "…"


def two_parts(written: str, limit: int) -> tuple[str, str]:
    """The line that help always shows, and the rest."""
    first, whole = first_sentence(written, limit), flatten(written)
    return first, whole[len(first.removesuffix("…")) :].lstrip(". ")
