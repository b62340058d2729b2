import asyncio
import contextlib
import datetime
import gzip
import ipaddress
import random
import socket
import ssl
import struct
import time
import zlib

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from yarl import URL

from string_runtime.body import MIB
from string_runtime.effects.gate import UNRULED
from string_runtime.effects.http.client import Http
from string_runtime.effects.http.environment import proxy_for
from string_runtime.effects.http.errors import status_error
from string_runtime.effects.http.request import Request, encode_url
from string_runtime.errors import InvalidPayload, LoadError, NotAllowed, TooLarge
from string_runtime.trust.origin import CALLER, Kind, Origin

APP = Origin(Kind.INSTALLED, "file:///app/string.md", "app")
REMOTE = Origin(Kind.REMOTE, "https://site.test/page.md")


@pytest.fixture
async def send():
    client = Http()

    async def send(url, method="GET", origin=APP, env=None, **fields):
        return await client.send(Request(method, url, **fields), origin, UNRULED, env or {})

    yield send
    await client.close()


@contextlib.asynccontextmanager
async def listening(answer, context=None):
    """A loopback server that reads the head of a request, and leaves the rest to `answer`."""
    tasks = []

    async def connected(reader, writer):
        tasks.append(asyncio.current_task())
        with contextlib.suppress(OSError, EOFError, asyncio.CancelledError):
            await reader.readuntil(b"\r\n\r\n")
            await answer(writer)
        writer.close()

    server = await asyncio.start_server(connected, "127.0.0.1", 0, ssl=context)
    yield f"{'https' if context else 'http'}://127.0.0.1:{server.sockets[0].getsockname()[1]}/"
    server.close()
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks)


def redirect(server, path, to, status=302):
    return server.route(path, status=status, headers={"Location": to})


async def test_the_address_is_sent_as_it_is_and_no_cookie_is_kept(send, server):
    server.route("*", "ok", headers={"Set-Cookie": "id=1"})
    url = server.url.replace("127.0.0.1", "localhost")
    await send(f"{url}/first")
    response = await send(f"{url}/a%2Fb/../c?x=1|2&y[z]=%20")
    assert (response.body.read(), response.private) == (b"ok", True)
    assert server.requests[1].path == "/a%2Fb/../c?x=1|2&y[z]=%20"
    assert "Cookie" not in server.requests[1].headers


async def test_a_body_of_some_megabytes_arrives_whole(send, server):
    body = bytes(range(256)) * 12_000
    response = await send(server.route("/echo", lambda request: request.body), "POST", body=body)
    assert response.body.read() == body


@pytest.mark.parametrize(
    ("status", "method", "then"),
    [(302, "POST", "GET"), (303, "PUT", "GET"), (307, "POST", "POST"), (301, "PUT", "PUT")],
)
async def test_a_redirect_keeps_or_drops_the_method(send, server, status, method, then):
    server.route("/new%20place", "ok")
    url = redirect(server, "/old", "new place#part", status)
    response = await send(url, method, body=b"data", headers=(("X-Key", "k"),), credentials=True)
    last = server.requests[-1]
    assert (last.method, last.body) == (then, b"data" * (then != "GET"))
    assert (last.headers["X-Key"], response.url) == ("k", f"{server.url}/new%20place")


@pytest.mark.parametrize("credentials", [False, True])
async def test_no_credential_follows_to_another_origin(send, server, other_server, credentials):
    url = redirect(server, "/a", other_server.route("/b", "ok"))
    headers = (("Authorization", "hush"), ("X-Api-Key", "hush"), ("Cookie", "a=hush"))
    await send(url, headers=headers, credentials=credentials)
    assert "hush" not in str(other_server.requests[0].headers)


async def test_a_body_with_a_secret_is_not_passed_on(send, server, other_server):
    url = redirect(server, "/a", other_server.url, 307)
    with pytest.raises(NotAllowed, match="secret"):
        await send(url, "POST", body=b"key=hush", credentials=True)
    assert not other_server.requests


async def test_redirects_end(send, server):
    with pytest.raises(LoadError, match="more than 10 times"):
        await send(redirect(server, "/loop", "/loop"))
    with pytest.raises(NotAllowed, match="not a web address"):
        await send(redirect(server, "/file", "file:///notes.md"))


async def test_a_redirect_of_a_typed_address_is_the_servers_own(send, server, other_server):
    with pytest.raises(NotAllowed, match="private address"):
        await send(redirect(server, "/a", other_server.url), origin=CALLER)
    assert not other_server.requests


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
async def test_an_open_connection_is_not_lent_to_remote_content(send, server, host):
    url = server.route("/a", "ok").replace("127.0.0.1", host)
    await send(url)
    with pytest.raises(NotAllowed, match="private address"):
        await send(url, origin=REMOTE)
    # Nor to a page of that very origin, if it was public when the page came.
    with pytest.raises(NotAllowed, match="private address"):
        await send(url, origin=Origin(Kind.REMOTE, url))
    assert len(server.requests) == 1
    assert (await send(url, origin=Origin(Kind.REMOTE, url, private=True))).ok


@pytest.mark.parametrize("method", ["POST", "PUT", "PATCH", "DELETE"])
async def test_a_change_is_never_sent_twice(send, method):
    seen = []

    async def hang_up(_):
        seen.append(method)

    async with listening(hang_up) as url:
        with pytest.raises(LoadError, match="not retried and may have taken effect"):
            await send(url, method)
    assert seen == [method]


async def test_an_endless_body_is_refused(send):
    async def pour(writer):
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        while True:
            writer.write(b"x" * 65_536)
            await writer.drain()

    async with listening(pour) as url:
        with pytest.raises(TooLarge, match="50 MiB"):
            await send(url)


async def test_a_promise_of_too_much_is_refused_unread(send):
    async def promise(writer):
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 99000000\r\n\r\n")
        await asyncio.Event().wait()

    async with listening(promise) as url:
        with pytest.raises(TooLarge):
            await send(url)


async def test_the_limit_counts_decompressed_bytes(send, server):
    url = server.route("/z", gzip.compress(bytes(4 * MIB)), headers={"Content-Encoding": "gzip"})
    assert (await send(url, limit=4 * MIB)).body.read() == bytes(4 * MIB)
    with pytest.raises(TooLarge, match="2 MiB"):
        await send(url, limit=2 * MIB)


async def test_a_reply_that_stops_early_is_a_failure(send):
    async def stop(writer):
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\nabc")

    async with listening(stop) as url:
        with pytest.raises(LoadError, match="cut short"):
            await send(url)


async def test_a_time_out_quotes_no_address(send):
    async with listening(lambda _: asyncio.Event().wait()) as url:
        with pytest.raises(LoadError, match=r"Timed out.* 0\.05 s") as raised:
            await send(f"{url}?key=hush", timeout=0.05)
    assert "hush" not in raised.value.message


async def test_a_header_cannot_hold_a_line_break(send, server):
    with pytest.raises(InvalidPayload, match="forbidden character"):
        await send(server.url, headers=(("X-Note", "a\r\nX-Admin: 1"),))
    assert not server.requests


def self_signed(path):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=test")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    address = x509.IPAddress(ipaddress.ip_address("127.0.0.1"))
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    builder = builder.add_extension(x509.SubjectAlternativeName([address]), critical=False)
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    path.write_bytes(
        builder.sign(key, hashes.SHA256()).public_bytes(pem)
        + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    )
    return path


async def test_certificates_are_checked_against_the_callers_authorities(send, tmp_path):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate := self_signed(tmp_path / "site.pem"))

    async def greet(writer):
        writer.write(b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\nok")

    async with listening(greet, context) as url:
        assert (await send(url, env={"SSL_CERT_FILE": str(certificate)})).body.read() == b"ok"
        with pytest.raises(LoadError, match=r"TLS.*self.signed.*SSL_CERT_FILE"):
            await send(url)


async def test_the_callers_proxy_is_used_and_opens_no_way_round(send, server, other_server):
    other_server.route("*", "proxied")
    env, url = {"HTTP_PROXY": other_server.url}, server.route("/a", "direct")
    assert (await send(url, env=env)).body.read() == b"proxied"
    assert (await send(url, env={**env, "no_proxy": "127.0.0.1"})).body.read() == b"direct"
    with pytest.raises(NotAllowed):
        await send(url.replace("127.0.0.1", "localhost"), origin=REMOTE, env=env)
    assert [request.path for request in other_server.requests] == [url]


@pytest.mark.parametrize(
    ("url", "exempt", "proxied"),
    [
        ("https://api.site.test/", "other.test, .SITE.test", False),
        ("https://mysite.test/", "site.test", True),
        ("https://site.test:8443/", "site.test:443", True),
        ("https://192.0.2.7/", "192.0.2.0/24", False),
        ("https://site.test/", "*", False),
        ("http://site.test/", "", False),
    ],
)
def test_which_addresses_go_through_the_proxy(url, exempt, proxied):
    proxy = proxy_for(URL(url), {"https_proxy": "proxy.test:3128", "NO_PROXY": exempt})
    assert proxy == (URL("http://proxy.test:3128") if proxied else None)


def test_a_typed_address_is_encoded_once():
    typed = "https://bücher.test/a b/é%20x?q=ü&r=%2F#part"
    assert encode_url(typed) == "https://xn--bcher-kva.test/a%20b/%C3%A9%20x?q=%C3%BC&r=%2F"


@pytest.mark.parametrize(
    ("status", "headers", "body", "message"),
    [
        (401, {}, "", "HTTP 401 Unauthorized: credentials are missing or were rejected."),
        (429, {"Retry-After": "120"}, "", "HTTP 429 Too Many Requests: retry after 120 s."),
        (429, {}, "", "HTTP 429 Too Many Requests: wait before retrying."),
        (
            503,
            {"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"},
            "",
            "HTTP 503 Service Unavailable: retry after 0 s.",
        ),
        (404, {}, '{"at":"\\/v1\\/x?key=hush"}', 'HTTP 404 Not Found.\n{"at":"[URL]"}'),
        (
            500,
            {"Content-Type": "text/html"},
            "<nav>Menu</nav><h1>Disk full</h1>",
            "HTTP 500 Internal Server Error.\nDisk full",
        ),
    ],
)
async def test_a_status_is_explained(send, server, status, headers, body, message):
    response = await send(server.route("/v1/x", body, status, headers=headers) + "?key=hush")
    assert status_error(response).message == message


@pytest.mark.parametrize(
    ("status", "to", "cause"),
    [
        (301, "/new", "not sent there"),
        (302, "/old/", "not sent there"),
        (302, "/users/sign_in?next=x", "login page"),
        (303, "/form", "login page"),
        (302, "/home", "a web page"),
        (303, "/missing", "HTTP 404"),
    ],
)
async def test_a_redirected_write_does_not_pass_for_a_success(send, server, status, to, cause):
    server.route("/form", '<input name="p" type="password">', type="text/html")
    server.route("/home", "<p>Welcome</p>", type="text/html")
    with pytest.raises(LoadError, match=f"redirect, HTTP {status}, to http.*{cause}"):
        await send(redirect(server, "/old", to, status), "POST", body=b"{}")


async def test_a_cookie_lasts_through_its_redirects(send, server, other_server):
    def gate(request):
        if request.headers["Cookie"] == "own=1; seen=1":
            return 302, {"Location": other_server.route("/in", "in")}, ""
        return 302, {"Location": "/", "Set-Cookie": "seen=1; Path=/"}, ""

    response = await send(server.route("/", gate), headers=(("Cookie", "own=1"),))
    assert response.body.read() == b"in"
    assert "Cookie" not in other_server.requests[0].headers


@pytest.mark.parametrize("encoding", ["gzip", "deflate"])
async def test_a_compressed_body_is_whole_or_an_error(send, server, encoding):
    data = random.Random(1).randbytes(50_000) + bytes(3_000_000)
    packed = zlib.compress(data)
    if encoding == "gzip":
        packed = gzip.compress(data[:9]) + gzip.compress(data[9:])
    headers = {"Content-Encoding": encoding}
    assert (await send(server.route("/a", packed, headers=headers))).body.read() == data
    for end in (15, len(packed) // 2, len(packed) - 1):
        with pytest.raises(LoadError, match="cut short"):
            await send(server.route("/a", packed[:end], headers=headers))


@pytest.mark.parametrize("pause", [0, 0.05])
async def test_a_reset_is_not_the_end_of_a_body(send, pause):
    def answer(listener):
        with listener.accept()[0] as peer:
            peer.recv(65_536)
            peer.sendall(b"HTTP/1.1 200 OK\r\n\r\nthe first half")
            time.sleep(pause)
            peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        serving = asyncio.create_task(asyncio.to_thread(answer, listener))
        with pytest.raises(LoadError):
            await send(f"http://127.0.0.1:{listener.getsockname()[1]}/", "POST")
        await serving


@pytest.mark.parametrize(
    ("status", "headers", "tries"),
    [
        (429, {"Retry-After": "0"}, 2),
        (429, {}, 2),
        (403, {"Retry-After": "0"}, 2),
        (403, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "1500000000"}, 2),
        (503, {"Retry-After": "0"}, 2),
        (429, {"Retry-After": "3600"}, 1),
        (403, {}, 1),
        (503, {}, 1),
        (502, {"Retry-After": "0"}, 1),
    ],
)
async def test_only_a_rate_limit_is_waited_out(send, server, status, headers, tries):
    answers = iter([(status, headers, ""), "done"])
    response = await send(server.route("/a", lambda _: next(answers)), "POST", body=b"x")
    assert [each.body for each in server.requests] == [b"x"] * tries
    assert response.ok == (tries == 2)


async def test_a_socks_proxy_carries_all_but_loopback(send, server):
    named = []

    async def proxy(reader, writer):
        await reader.readexactly((await reader.readexactly(2))[1])
        writer.write(b"\5\0")
        named.append(await reader.readexactly((await reader.readexactly(5))[4] + 2))
        writer.write(b"\5\0\0\1" + bytes(6))
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nfar")
        writer.close()

    async with await asyncio.start_server(proxy, "127.0.0.1", 0) as listener:
        env = {"ALL_PROXY": f"socks5://127.0.0.1:{listener.sockets[0].getsockname()[1]}"}
        assert (await send(server.route("/a", "near"), env=env)).body.read() == b"near"
        assert (await send("http://site.test/", env=env)).body.read() == b"far"
    assert named == [b"site.test\0P"]
