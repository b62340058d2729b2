"""An HTTP request and its reply, as plain values."""

from dataclasses import dataclass

from string_runtime.body import PAGE_LIMIT, Body

Headers = tuple[tuple[str, str], ...]


@dataclass(frozen=True, slots=True)
class Request:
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


@dataclass(frozen=True, slots=True)
class Response:
    """The reply at the end of any redirects.

    url:     The address that gave it.
    body:    Decompressed, in the charset that the server used.
    media:   The declared type in lower case, without parameters; empty when none was declared.
    private: It came from an address that is not on the open internet.
    """

    status: int
    reason: str
    url: str
    headers: Headers
    body: Body
    media: str
    private: bool

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    def header(self, name: str) -> str:
        """The values of a header in any letter case, joined by commas; empty when absent."""
        name = name.lower()
        return ", ".join(value for key, value in self.headers if key.lower() == name)
