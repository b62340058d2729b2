"""An HTTP proxy for one connection (RFC 9110, sections 7.6 and 9.3.6). It opens no TLS.

A connection carries one tunnel or one request, so nothing follows a verdict to another host.
"""

import asyncio
import base64
import ipaddress
import re
import socket
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import closing, suppress
from http import HTTPStatus
from typing import NamedTuple

import h11
from yarl import URL

from string_runtime.body import KIB
from string_runtime.effects.http.environment import load_authorities, named_authorities, proxy_for
from string_runtime.effects.sandbox.port import Streams
from string_runtime.errors import LoadError
from string_runtime.trust.effects import Connect

Headers = list[tuple[bytes, bytes]]

_CHUNK = 64 * KIB
_HEAD_LIMIT = 256 * KIB
_CONNECT_SECONDS = 30
_SOCKS_PORT = 1080
_NAME = re.compile(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63}){0,20}")
_ABSOLUTE = re.compile(r"(?i)http://(?:[^/?#@]*@)?([^/?#]*)(.*)")
_AUTHORITY = re.compile(r"(?:\[([0-9a-f:.]+)\]|([^:]+))(?::(\d{1,5}))?")
_FOR_ONE_HOP = (b"connection", b"keep-alive", b"proxy-connection", b"proxy-authorization")
_CLOSE = (b"Connection", b"close")


class Onward(NamedTuple):
    """A connection onwards. `via` is the user's own proxy, when that is to get the request."""

    streams: Streams
    via: URL | None = None


class TurnedAway(Exception):
    """The message is for the client. Without one, it is hung up on, as by a host that is down."""


Reach = Callable[[Connect, bool], Awaitable[Onward]]
"""Gives the route to a host, for a tunnel or else a request, or raises `TurnedAway`."""


class _Peer:
    def __init__(self, role: type[h11.CLIENT] | type[h11.SERVER], streams: Streams) -> None:
        self.http = h11.Connection(role, max_incomplete_event_size=_HEAD_LIMIT)
        self.reader, self.writer = streams

    async def receive(self) -> object:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            self.http.receive_data(await self.reader.read(_CHUNK))
        return event

    async def send(self, *events: h11.Event) -> None:
        for event in events:
            self.writer.write(self.http.send(event) or b"")
        await self.writer.drain()


async def serve(streams: Streams, reach: Reach) -> None:
    client = _Peer(h11.SERVER, streams)
    with closing(client.writer), suppress(OSError, h11.ProtocolError):
        request = await client.receive()
        if not isinstance(request, h11.Request):
            return
        try:
            await _answer(client, request, reach)
        except TurnedAway as refusal:
            if str(refusal):
                await _refuse(client, str(refusal))


async def _answer(client: _Peer, request: h11.Request, reach: Reach) -> None:
    target = request.target.decode()
    if request.method == b"CONNECT":
        route = await reach(destination(target, 443), True)
        with closing(route.streams[1]):
            await client.send(h11.Response(status_code=HTTPStatus.OK, headers=[], reason="OK"))
            route.streams[1].write(client.http.trailing_data[0])
            await _tunnel((client.reader, client.writer), route.streams)
        return
    url = _ABSOLUTE.fullmatch(target)
    if not url:
        raise TurnedAway("The sandbox's proxy takes CONNECT, or a request for an http:// URL.")
    host = destination(url[1], 80)
    route = await reach(host, False)
    with closing(route.streams[1]):
        path = "/" + url[2].removeprefix("/")
        # The name that was judged is the one that the server is asked for.
        headers = [(b"Host", url[1].encode()), *_passed_on(request.headers.raw_items(), b"host")]
        if route.via:
            path = f"http://{host.address}{path}"
            headers += _credentials(route.via)
        server = _Peer(h11.CLIENT, route.streams)
        await server.send(h11.Request(method=request.method, target=path, headers=headers))
        await _exchange(client, server)


def destination(authority: str, usual_port: int) -> Connect:
    """An address has many spellings, and a rule is to see the usual one."""
    parts = _AUTHORITY.fullmatch(authority.lower())
    with suppress(ValueError):
        if parts and 0 < (port := int(parts[3] or usual_port)) < 1 << 16:
            return Connect(_usual_address(parts[1]) if parts[1] else _usual_name(parts[2]), port)
    raise TurnedAway("The sandbox's proxy was given no valid host and port.")


def _usual_address(written: str) -> str:
    address = ipaddress.IPv6Address(written)
    return str(address.ipv4_mapped or address)


def _usual_name(written: str) -> str:
    name = written.removesuffix(".")
    if not _NAME.fullmatch(name):
        raise ValueError(name)
    try:
        return socket.inet_ntoa(socket.inet_aton(name))  # as `127.1` and `0x7f000001` are read
    except OSError:
        return name


def _passed_on(headers: Iterable[tuple[bytes, bytes]], *dropped: bytes) -> Headers:
    kept = [each for each in headers if each[0].lower() not in (*_FOR_ONE_HOP, *dropped)]
    return [*kept, _CLOSE]


async def _exchange(client: _Peer, server: _Peer) -> None:
    """A server may answer before it has the whole body, so both go on at once."""

    async def upload() -> None:
        with suppress(OSError, h11.ProtocolError):
            while isinstance(event := await client.receive(), h11.Data | h11.EndOfMessage):
                await server.send(event)
                if isinstance(event, h11.EndOfMessage):
                    break
        # A client that gives up must not leave its request open.
        with suppress(OSError):
            while await client.reader.read(_CHUNK):
                pass
        server.writer.close()

    uploading = asyncio.create_task(upload())
    try:
        while server.http.their_state in (h11.IDLE, h11.SEND_RESPONSE, h11.SEND_BODY):
            event = await server.receive()
            if isinstance(event, h11.Response):
                headers = _passed_on(event.headers.raw_items())
                event = h11.Response(
                    status_code=event.status_code, headers=headers, reason=event.reason
                )
            assert isinstance(event, h11.Event)
            await client.send(event)
    finally:
        uploading.cancel()


async def _tunnel(first: Streams, second: Streams) -> None:
    async def copy(source: Streams, sink: Streams) -> None:
        try:
            while data := await source[0].read(_CHUNK):
                sink[1].write(data)
                await sink[1].drain()
            if sink[1].can_write_eof():
                sink[1].write_eof()
                return
        except (OSError, RuntimeError):  # uvloop raises the latter on a closed connection.
            pass
        sink[1].close()

    await asyncio.gather(copy(first, second), copy(second, first))


async def _refuse(client: _Peer, why: str) -> None:
    body = f"{why}\n".encode()
    headers = [(b"Content-Type", b"text/plain"), (b"Content-Length", b"%d" % len(body)), _CLOSE]
    reason = "Blocked by the sandbox"
    await client.send(
        h11.Response(status_code=HTTPStatus.FORBIDDEN, headers=headers, reason=reason)
    )
    await client.send(h11.Data(data=body), h11.EndOfMessage())
    # Closing on an unread body would reset the connection before the client has read this.
    with suppress(TimeoutError):
        async with asyncio.timeout(1):
            while await client.reader.read(_CHUNK):
                pass


async def dial(host: Connect, is_tunnel: bool, env: Mapping[str, str]) -> Onward:
    """Through any proxy that `env` names. Raises `OSError` or `LoadError`."""
    via = proxy_for(URL(f"{'https' if is_tunnel else 'http'}://{host.address}"), env)
    async with asyncio.timeout(_CONNECT_SECONDS):
        if not via:
            return Onward(await asyncio.open_connection(host.host, host.port))
        if via.scheme.startswith("socks"):
            return Onward(await _through_socks(via, host))
        tls = load_authorities(*named_authorities(env)) if via.scheme == "https" else None
        streams = await asyncio.open_connection(via.host, via.port, ssl=tls)
        if not is_tunnel:
            return Onward(streams, via)
        try:
            await _ask_for_tunnel(streams, via, host)
        except BaseException:
            streams[1].close()
            raise
        return Onward(streams)


async def _ask_for_tunnel(streams: Streams, via: URL, host: Connect) -> None:
    proxy = _Peer(h11.CLIENT, streams)
    headers = [(b"Host", host.address.encode()), *_credentials(via)]
    await proxy.send(h11.Request(method="CONNECT", target=host.address, headers=headers))
    try:
        # No further, since what follows the head is the host's.
        proxy.http.receive_data(await proxy.reader.readuntil(b"\r\n\r\n"))
        answer = proxy.http.next_event()
    except (EOFError, asyncio.LimitOverrunError, h11.ProtocolError):
        answer = h11.NEED_DATA
    if not isinstance(answer, h11.Response):
        raise LoadError("the proxy that the environment names gave no answer")
    if answer.status_code != HTTPStatus.OK:
        raise LoadError(f"the proxy that the environment names answered {answer.status_code}")


async def _through_socks(via: URL, host: Connect) -> Streams:
    from python_socks import ProxyError, ProxyType
    from python_socks.async_.asyncio import Proxy

    kind = ProxyType.SOCKS4 if "4" in via.scheme else ProxyType.SOCKS5
    port = via.port or _SOCKS_PORT
    proxy = Proxy(kind, via.host or "", port, via.user, via.password, via.scheme != "socks4")
    try:
        return await asyncio.open_connection(sock=await proxy.connect(host.host, host.port))
    except (ProxyError, EOFError) as error:
        raise LoadError(f"the SOCKS proxy refused: {error}") from None


def _credentials(via: URL) -> Headers:
    if via.user is None:
        return []
    pair = base64.b64encode(f"{via.user}:{via.password or ''}".encode())
    return [(b"Proxy-Authorization", b"Basic " + pair)]
