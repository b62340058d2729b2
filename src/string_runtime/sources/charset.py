"""A web page's bytes as text."""

from w3lib.encoding import html_to_unicode


def decode(data: bytes, charset: str) -> str:
    """By its byte-order mark, else the server's `charset`, else its own `<meta>`, else as UTF-8.

    Names mean what they do to a browser: `iso-8859-1` is Windows-1252, for one.
    """
    return html_to_unicode(f"text/html; charset={charset}" if charset else None, data)[1]
