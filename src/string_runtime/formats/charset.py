"""Text in the one charset that the rest of String reads."""

import re

from string_runtime.body import PAGE_LIMIT, Body
from string_runtime.formats.data.binary import SAMPLE, UTF16, is_binary, signed_media

_CONTROL = re.compile(rb"[\0-\x08\x0b\x0c\x0e-\x1f\x7f]")


def to_utf8(data: bytes, charset: str) -> bytes:
    """Read by its byte-order mark, else the server's `charset`, else its `<meta>`, else a guess.

    Names mean what they do to a browser: `iso-8859-1` is Windows-1252, for one.
    """
    from w3lib.encoding import html_to_unicode

    used, text = html_to_unicode(f"text/html; charset={charset}" if charset else None, data)
    unchanged = used == "utf-8" and not data.startswith(b"\xef") and "\ufffd" not in text
    return data if unchanged else text.encode(errors="replace")


def legible(body: Body) -> tuple[Body, tuple[str, ...]]:
    """Text that would else pass for binary data or for one line, in UTF-8 with LF; and a notice.

    Anything else is `body` itself, so lines that are passed on keep their bytes where they can.
    """
    head = body.read(0, SAMPLE)
    if body.size > PAGE_LIMIT or not is_binary(head):
        return with_line_feeds(body), ()
    signed = signed_media(head)
    if signed == UTF16:
        notice = "It was decoded from UTF-16."
    elif not signed and b"\n" in head and not _CONTROL.search(head):
        notice = "It is not UTF-8, so its encoding was guessed."
    else:
        return body, ()
    return with_line_feeds(Body.of(to_utf8(body.read(), ""))), (notice,)


def with_line_feeds(body: Body) -> Body:
    """As for edits, lines end at CR only in a text without any LF."""
    head = body.read(0, SAMPLE)
    if b"\n" in head or b"\r" not in head[:-1] or b"\0" in head or body.size > PAGE_LIMIT:
        return body
    data = body.read()
    return body if b"\n" in data else Body.of(data.replace(b"\r", b"\n"))
