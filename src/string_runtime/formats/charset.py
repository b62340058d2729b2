"""A web page's bytes in the one charset that the rest of String reads."""

from w3lib.encoding import html_to_unicode


def to_utf8(data: bytes, charset: str) -> bytes:
    """Read by its byte-order mark, else the server's `charset`, else its `<meta>`, else a guess.

    Names mean what they do to a browser: `iso-8859-1` is Windows-1252, for one.
    """
    used, text = html_to_unicode(f"text/html; charset={charset}" if charset else None, data)
    unchanged = used == "utf-8" and not data.startswith(b"\xef") and "\ufffd" not in text
    return data if unchanged else text.encode(errors="replace")
