"""What went wrong with a request, and what to do. A URL may hold a secret, so none is quoted."""

import html
import os
import re
from collections.abc import Callable
from http.client import responses
from urllib.parse import unquote, urlsplit

import aiohttp

from string_runtime.effects.http.rate_limit import asked_wait
from string_runtime.effects.http.request import Request, Response
from string_runtime.errors import InvalidPayload, InvalidTarget, LoadError, NotFound, StringError

_EXCERPT = 500
_EXCERPT_SOURCE = 65_536
_WORD = re.compile(r"""[^\s"<>]+""")
_ADVICE = {
    401: "credentials are missing or were rejected",
    403: "access is refused, so asking again will not help",
    407: "the proxy wants credentials; put them in the proxy's URL",
}


class TimedOut(LoadError):
    """The server took too long."""


class Refused(LoadError):
    """The server answered with a failure other than "not found"."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


def status_error(response: Response, mask: Callable[[str], str] = str) -> StringError:
    """The error for a status outside 2xx, with the start of the server's explanation.

    `mask` hides secrets before the explanation is cut, so that no part of one is left.
    """
    status = response.status
    advice = _retry_advice(response) or _ADVICE.get(status, "")
    cause = f"HTTP {status} {responses.get(status, '')}".strip() + (advice and f": {advice}")
    message = f"{cause}.\n{_explanation(response, mask)}".strip()
    return NotFound(message) if status in (404, 410) else Refused(message, status)


def transport_error(error: Exception, request: Request, seconds: float) -> StringError:
    if isinstance(error, aiohttp.InvalidURL | UnicodeError) or not (host := _host(request.url)):
        return InvalidTarget("That is not a well-formed web address.")
    doubt = (
        ""
        if request.method in ("GET", "HEAD")
        else (f" The {request.method} was not retried and may have taken effect: check first.")
    )
    match error:
        case aiohttp.ClientConnectorCertificateError():
            why = getattr(error.certificate_error, "verify_message", "it is not valid")
            return LoadError(
                f"TLS: the certificate of {host} was refused: {why.rstrip('.')}. Check the"
                " address; for a private authority, set SSL_CERT_FILE to its certificate."
            )
        case aiohttp.ClientSSLError():
            return LoadError(f"TLS: the handshake with {host} failed. It may serve only http://.")
        case aiohttp.ClientProxyConnectionError():
            return LoadError("Cannot reach the proxy that http_proxy or https_proxy names.")
        case aiohttp.ClientHttpProxyError():
            return LoadError(f"The proxy refused to connect to {host}: HTTP {error.status}.")
        case aiohttp.ClientConnectorDNSError():
            return LoadError(f"Cannot find the host {error.host}. Check its spelling.")
        case aiohttp.ClientConnectorError():
            why = os.strerror(error.errno).lower() if error.errno else "no address answered"
            return LoadError(f"Cannot connect to {host}: {why}. Check that the server is up.")
        case aiohttp.ConnectionTimeoutError():
            return LoadError(f"Timed out connecting to {host}. Check that the server is up.")
        case TimeoutError():
            return TimedOut(f"Timed out: {host} did not finish answering in {seconds:g} s.{doubt}")
        case aiohttp.ClientPayloadError() | aiohttp.ClientResponseError():
            return LoadError(f"The reply of {host} was cut short or malformed.{doubt}")
        case ValueError():
            return InvalidPayload("Not sent: a header or the address has a forbidden character.")
    return LoadError(f"{host} closed the connection without answering.{doubt}")


def _host(url: str) -> str:
    try:
        parts = urlsplit(url)
        return f"{parts.hostname}:{parts.port}" if parts.port else parts.hostname or ""
    except ValueError:
        return ""


def _retry_advice(response: Response) -> str:
    asked = asked_wait(response) if response.status != 401 else None
    if asked is not None:
        return f"retry after {asked} s"
    return "wait before retrying" if response.status in (429, 503) else ""


def _explanation(response: Response, mask: Callable[[str], str]) -> str:
    data = response.body.read(0, _EXCERPT_SOURCE)
    # A site's page for "not found" only says so at length.
    if b"\0" in data or (response.status == 404 and "html" in response.media):
        return ""
    text = data.decode("utf-8-sig", errors="replace")
    if "html" in response.media:
        from string_runtime.formats.html.tree import gist

        text = gist(text)
    parts = urlsplit(response.url)
    echoes = [unquote(part) for part in (parts.path, parts.query) if len(part) > 1]
    echoes.append(f"//{parts.netloc}")

    def hide_echo(word: re.Match[str]) -> str:
        plain = unquote(html.unescape(word[0]).replace("\\/", "/"))
        return "[URL]" if any(echo in plain for echo in echoes) else word[0]

    text = " ".join(mask(_WORD.sub(hide_echo, text)).split())
    if text.lower() in responses.get(response.status, "").lower():
        return ""
    return text if len(text) <= _EXCERPT else text[:_EXCERPT] + "…"
