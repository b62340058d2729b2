"""An HTTP request and its reply, as plain values."""

import re
from typing import NamedTuple
from urllib.parse import quote, urlsplit

from string_runtime.body import PAGE_LIMIT, Body
from string_runtime.errors import InvalidTarget, TooLarge

Headers = tuple[tuple[str, str], ...]

_CHARSET = re.compile(r""";\s*charset\s*=\s*["']?([\w.:-]+)""", re.IGNORECASE | re.ASCII)


class Request(NamedTuple):
    """One request, before any redirect.

    url:         Already encoded, and sent as it is.
    timeout:     Seconds for the whole exchange; None for the client's default.
    limit:       The most bytes that the reply may have once decompressed.
    credentials: A secret is somewhere in it, so no header or body of it goes to another origin.
    """

    method: str
    url: str
    headers: Headers = ()
    body: bytes | None = None
    timeout: float | None = None
    limit: int = PAGE_LIMIT
    credentials: bool = False


class Response(NamedTuple):
    """The reply at the end of any redirects.

    url:     The address that gave it.
    body:    Decompressed, in the charset that the server used.
    media:   The declared type in lower case, without parameters; empty when none was declared.
    private: It came from an address that is not on the open internet.
    redirected_write: A write was answered by a redirect, and this is what that led to.
    """

    status: int
    url: str
    headers: Headers
    body: Body
    media: str
    private: bool
    redirected_write: bool = False

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def charset(self) -> str:
        declared = _CHARSET.search(self.header("content-type"))
        return declared[1] if declared else ""

    def header(self, name: str) -> str:
        """The values of a header in any letter case, joined by commas; empty when absent."""
        name = name.lower()
        return ", ".join(value for key, value in self.headers if key.lower() == name)


class EventStream(TooLarge):
    """A page was asked for, and the reply never ends."""


def encode_url(url: str) -> str:
    """An address as people write it, made fit to send. What is already escaped stays as it is."""
    try:
        parts = urlsplit(url.strip())
        user, at, host = parts.netloc.rpartition("@")
        if not host.isascii():
            host = host.encode("idna").decode()
    except ValueError as error:
        raise InvalidTarget("That is not a well-formed web address.") from error
    whole = parts._replace(netloc=user + at + host, fragment="").geturl()
    return quote(whole, safe="!$%&'()*+,/:;=?@[]|~", errors="surrogateescape")
