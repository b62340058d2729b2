"""The one outgoing HTTP client.

A cookie lasts only through the redirects of one request, so nothing passes between apps.

Requests that must stay on public addresses have a connection pool of their own, whose resolver
refuses any other: the address that is checked is the address that is dialled, and a connection
opened for a trusted origin is never lent to them.
"""

import asyncio
import io
import socket
import ssl
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from weakref import WeakSet

import aiohttp
from aiohttp.abc import ResolveResult
from aiohttp.connector import Connection
from yarl import URL

from string_runtime.body import IN_MEMORY
from string_runtime.effects.gate import Gate
from string_runtime.effects.http.environment import load_authorities, named_authorities, proxy_for
from string_runtime.effects.http.errors import transport_error
from string_runtime.effects.http.rate_limit import wait_before_retry
from string_runtime.effects.http.reading import ENCODINGS, read_body
from string_runtime.effects.http.redirect import (
    REDIRECT_LIMIT,
    RedirectCookies,
    after_redirected_write,
    follow,
    is_redirect,
)
from string_runtime.effects.http.request import EventStream, Request, Response
from string_runtime.errors import InvalidTarget, LoadError
from string_runtime.trust.effects import Send
from string_runtime.trust.origin import Kind, Origin
from string_runtime.trust.remote import is_public, may_reach_private, private_address_error

DEFAULT_SECONDS = 600
_CONNECT_SECONDS = 20
_LONGEST_WAIT = 65
_LOOKUP_SECONDS = 3
_HEADER_LIMIT = 65_536
_USER_AGENT = "Mozilla/5.0 (compatible; string-runtime)"

_is_public = lru_cache(maxsize=256)(is_public)
_watched: WeakSet[asyncio.Future[None]] = WeakSet()


class Http:
    def __init__(self) -> None:
        self._sessions: dict[bool | URL, aiohttp.ClientSession] = {}
        self._contexts: dict[tuple[str | None, str | None], ssl.SSLContext] = {}

    async def send(
        self,
        request: Request,
        origin: Origin,
        gate: Gate,
        env: Mapping[str, str],
        *,
        browsing: bool = False,
    ) -> Response:
        """Send a request and follow its redirects. A reply of any status is returned.

        A redirect is judged as coming from the server that sent it, unless a local document's
        action is following it. `browsing` says that the request is for a page, not an action.
        """
        trusted = origin.kind in (Kind.INSTALLED, Kind.LOCAL) and not browsing
        seconds = request.timeout or DEFAULT_SECONDS
        deadline = asyncio.get_running_loop().time() + seconds
        cookies = RedirectCookies()
        first, answer = request, None
        for _ in range(REDIRECT_LIMIT + 1):
            # The guard may wait for a person, which is not the server's time.
            asked = asyncio.get_running_loop().time()
            await gate.check(
                Send(request.method, request.url, request.headers, request.body), origin
            )
            deadline += asyncio.get_running_loop().time() - asked
            exchange = partial(self._exchange, cookies.added_to(request), origin, env, browsing)
            try:
                async with asyncio.timeout_at(deadline):
                    response = await _past_rate_limits(exchange, deadline, request.timeout)
            except (aiohttp.ClientError, OSError, ValueError) as error:
                # If a write has been answered, its fate is what the caller must weigh.
                raise transport_error(
                    error, request._replace(method=first.method), seconds
                ) from None
            if not is_redirect(response):
                return after_redirected_write(first, answer, response) if answer else response
            cookies.take(response)
            followed = follow(request, response)
            if followed.method != request.method:
                answer = response
            request = followed
            if not trusted:
                origin = Origin(Kind.REMOTE, response.url, origin.app, response.private)
        raise LoadError(f"The server redirected more than {REDIRECT_LIMIT} times.")

    async def close(self) -> None:
        while self._sessions:
            await self._sessions.popitem()[1].close()

    async def _exchange(
        self, request: Request, origin: Origin, env: Mapping[str, str], browsing: bool
    ) -> Response:
        url = URL(request.url, encoded=True)
        if url.scheme not in ("http", "https") or not url.raw_host:
            raise InvalidTarget("A web address must start with http:// or https:// and a host.")
        anywhere = may_reach_private(request.url, origin)
        proxy = proxy_for(url, env)
        # Behind a proxy the peer says nothing of the server, so its name is looked up here.
        private = False
        if proxy and (browsing or not origin.local):
            private = await _names_private(url.raw_host)
            if private and not anywhere:
                raise private_address_error(url.raw_host)
        body, headers = request.body, request.headers
        if all(name.lower() != "accept-encoding" for name, _ in headers):
            headers += (("Accept-Encoding", ENCODINGS),)
        socks = proxy if proxy and proxy.scheme.startswith("socks") else None
        async with self._session(socks or anywhere or bool(proxy)).request(
            request.method,
            url,
            # As with curl, an empty header is not sent, and nor is the client's default for it.
            headers=[(name, value) for name, value in headers if value],
            skip_auto_headers=[name for name, value in request.headers if not value] or None,
            data=io.BytesIO(body) if body and len(body) > IN_MEMORY else body,
            allow_redirects=False,
            proxy=None if socks else proxy,
            ssl=await self._context(env) if url.scheme == "https" else True,
            middlewares=() if request.method in ("GET", "HEAD") else (_never_again,),
        ) as reply:
            assert isinstance(reply, _Reply)
            media = reply.headers.get("Content-Type", "").partition(";")[0].strip().lower()
            if browsing and media == "text/event-stream":
                raise EventStream("This address is an endless stream of events, not a page.")
            content = await read_body(reply, request.limit)
            if reply.was_reset:
                raise aiohttp.ClientPayloadError
            return Response(
                reply.status,
                request.url,
                tuple(reply.headers.items()),
                content,
                media,
                private if proxy else reply.private,
            )

    def _session(self, reach: bool | URL) -> aiohttp.ClientSession:
        """`reach` is a SOCKS proxy, or else whether private addresses may be dialled."""
        if reach not in self._sessions:
            self._sessions[reach] = aiohttp.ClientSession(
                connector=_connector(reach),
                auto_decompress=False,
                cookie_jar=aiohttp.DummyCookieJar(),
                headers={"User-Agent": _USER_AGENT},
                response_class=_Reply,
                timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS),
                max_line_size=_HEADER_LIMIT,
                max_field_size=_HEADER_LIMIT,
            )
        return self._sessions[reach]

    async def _context(self, env: Mapping[str, str]) -> ssl.SSLContext:
        key = named_authorities(env)
        if key not in self._contexts:
            self._contexts[key] = await asyncio.to_thread(load_authorities, *key)
        return self._contexts[key]


def _connector(reach: bool | URL) -> aiohttp.TCPConnector:
    if isinstance(reach, URL):
        from string_runtime.effects.http.socks import SocksConnector

        return SocksConnector.through(reach)
    resolver = aiohttp.ThreadedResolver() if reach else _PublicResolver()
    return aiohttp.TCPConnector(resolver=resolver, limit=0)


async def _past_rate_limits(
    exchange: Callable[[], Awaitable[Response]], deadline: float, timeout: float | None
) -> Response:
    """A wait that the time does not allow is not begun. Only a `timeout` allows a long one."""
    retries = 0
    while True:
        response = await exchange()
        wait = wait_before_retry(response, retries)
        left = deadline - asyncio.get_running_loop().time()
        if wait is None or wait >= left or wait > (timeout or _LONGEST_WAIT):
            return response
        await asyncio.sleep(wait)
        retries += 1


class _Reply(aiohttp.ClientResponse):
    """Notes where it came from, since a short reply gives up its connection at once."""

    private = False
    _closing: asyncio.Future[None] | None = None

    async def start(self, connection: Connection) -> aiohttp.ClientResponse:
        peer = connection.transport and connection.transport.get_extra_info("peername")
        self.private = bool(peer) and not _is_public(peer[0] if peer else "")
        assert connection.protocol is not None
        closing = connection.protocol.closed
        if closing and closing not in _watched:
            _watched.add(closing)
            # An error that nobody retrieves would be logged.
            closing.add_done_callback(lambda done: done.cancelled() or done.exception())
        self._closing = closing
        return await super().start(connection)

    @property
    def was_reset(self) -> bool:
        """Whether a body that only the connection's end delimits was ended by an error."""
        is_delimited = self.content_length is not None or "Transfer-Encoding" in self.headers
        if is_delimited or self.method == "HEAD" or self.status in (204, 304):
            return False
        closing = self._closing
        return bool(closing and closing.done() and not closing.cancelled() and closing.exception())


class _PublicResolver(aiohttp.ThreadedResolver):
    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        answers = await super().resolve(host, port, family)
        if not all(_is_public(answer["host"]) for answer in answers):
            raise private_address_error(host)
        return answers


async def _never_again(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """Hides a dropped connection from aiohttp, which would send a PUT or DELETE again."""
    try:
        return await send(request)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise aiohttp.ClientConnectionError from error


async def _names_private(host: str) -> bool:
    """A name that only the proxy can resolve is left to the proxy's own rules."""
    with suppress(OSError):
        async with asyncio.timeout(_LOOKUP_SECONDS):
            answers = await asyncio.get_running_loop().getaddrinfo(host, None)
        return not all(_is_public(str(answer[4][0])) for answer in answers)
    return False
