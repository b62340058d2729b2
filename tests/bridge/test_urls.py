"""Servers on HTTP: the SDK's own, and one behind OAuth."""

import asyncio
import base64
import json
import re
import socket
from contextlib import asynccontextmanager
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx2
import pytest
import uvicorn
from mcp.server import MCPServer

from string_runtime.actions.runners.bridged import pool
from tests.bridge import plain_server
from tests.bridge.hosting import install, result, written
from tests.waiting import eventually


@asynccontextmanager
async def sdk_server(port=0, kind="streamable_http_app"):
    server = MCPServer("sums")

    @server.tool()
    def add(numbers: list[int], start: int | None = None) -> dict[str, int]:
        """Add numbers."""
        return {"sum": sum(numbers, start or 0)}

    config = uvicorn.Config(getattr(server, kind)(), log_config=None, ws="none")
    with socket.create_server(("127.0.0.1", port)) as listener:
        door = uvicorn.Server(config)
        config.load()
        door.lifespan = config.lifespan_class(config)
        await door.startup([listener])
        try:
            yield listener.getsockname()[1]
        finally:
            await door.shutdown([listener])


def answer(request):
    message = json.loads(request.body or "{}")
    if "id" not in message:
        return (202 if request.body else 405), {}, ""
    found = plain_server.answer(message["method"], message.get("params") or {})
    error = {"error": {"code": -32601, "message": "Method not found"}}
    return {"jsonrpc": "2.0", "id": message["id"], **({"result": found} if found else error)}


async def test_a_url_is_installed_and_outlives_a_restart(agent):
    async with sdk_server() as port:
        assert "1 action" in await agent.ok(f"/install http://127.0.0.1:{port}/mcp --as sums")
        assert await result(agent, "/tool:sums.add --numbers 1 --numbers 2") == {"sum": 3}
    down = await agent("/tool:sums.add --numbers 1")
    assert down.code == "LOAD_ERROR" and "The connection to 127.0.0.1 failed" in down.content
    async with sdk_server(port):
        assert await result(agent, "/tool:sums.add --numbers 1 --start 4") == {"sum": 5}


async def test_the_older_sse_transport(agent):
    async with sdk_server(kind="sse_app") as port:
        await agent.ok(f"/install http://127.0.0.1:{port}/sse --as sums")
        assert await result(agent, "/tool:sums.add --numbers 1") == {"sum": 1}
        await agent.restart()


async def test_a_forgotten_session_is_renewed(agent, server):
    current = ["one"]

    def with_session(request):
        if request.headers.get("Mcp-Session-Id", current[0]) != current[0]:
            return 404, {}, ""
        reply = answer(request)
        return (200, {"Mcp-Session-Id": current[0]}, reply) if isinstance(reply, dict) else reply

    await agent.ok(f"/install {server.route('/rpc', with_session)} --as p")
    for current[0] in ("one", "two"):
        assert await result(agent, "/tool:p.echo hi") == {"text": "hi"}


async def test_credentials_in_headers_and_urls(agent, server):
    url = server.route("/mcp", answer)
    headers = {"Authorization": "Bearer first-secret"}
    replies = await install(agent, p={"url": f"{url}?key=second-secret", "headers": headers})
    replies += await agent.ok(f"/install {url}?api_key=third-secret --as q")
    for cmd in ("/tool:p.give --dry-run", "/open app:q", "/info", "/open app", "/tool:p.echo hi"):
        replies += await agent.ok(cmd)
    assert f"POST {url}?key=[secret:KEY]" in replies and "MCP tools/call give {}" in replies
    assert "-secret" not in replies + written(agent)
    sent = server.requests[-1]
    assert sent.path == "/mcp?key=second-secret"
    assert sent.headers["Authorization"] == "Bearer first-secret"


async def test_a_password_in_the_url(agent, server):
    url = server.route("/mcp", answer).replace("//", "//me:some-secret@")
    reply = await agent.ok(f"/install {url} --as p") + await agent.ok("/tool:p.echo hi")
    assert "-secret" not in reply + written(agent)
    assert server.requests[-1].headers["Authorization"] == "Basic bWU6c29tZS1zZWNyZXQ="


async def test_a_server_without_oauth_takes_a_token(agent, server):
    def guarded(request):
        allowed = request.headers.get("Authorization") == "Bearer right-token"
        return answer(request) if allowed else (401, {}, "")

    reply = await agent.ok(f"/install {server.route('/mcp', guarded)} --as p")
    assert "/set $MCP_TOKEN = VALUE. Then: /install p" in reply
    await agent.ok("/set $MCP_TOKEN = wrong-token", "app:p")
    assert "HTTP 401" in (await agent("/install p")).content
    await agent.ok("/set $MCP_TOKEN = right-token", "app:p")
    await agent.ok("/install p")
    assert await result(agent, "/tool:p.echo hi") == {"text": "hi"}


async def test_a_url_that_is_no_server_installs_nothing(agent, server):
    assert "HTTP 404" in (await agent(f"/install {server.url}/mcp")).content
    assert "HTTP 404" in (await agent(f"/install {server.url}/app.md")).content
    assert [each.method for each in server.requests if each.path == "/app.md"] == ["GET"]
    assert written(agent) == ""


@pytest.fixture
def issuer(server, other_server):
    """Puts `server`'s /mcp behind OAuth by `other_server`. Clear a set of it to revoke tokens."""
    valid = {"access": set(), "refresh": set()}
    base, resource = other_server.url, f"{server.url}/mcp"
    endpoints = {f"{n}_endpoint": f"{base}/{n}" for n in ("authorization", "token", "registration")}
    about = {"response_types_supported": ["code"], "code_challenge_methods_supported": ["S256"]}
    metadata = server.route("/metadata", {"resource": resource, "authorization_servers": [base]})

    def guarded(request):
        if request.headers.get("Authorization", "").removeprefix("Bearer ") in valid["access"]:
            return answer(request)
        return 401, {"WWW-Authenticate": f'Bearer resource_metadata="{metadata}"'}, ""

    def authorize(request):
        asked = dict(parse_qsl(urlsplit(request.path).query))
        query = urlencode({"code": "granted", "state": asked["state"]})
        return 302, {"Location": f"{asked['redirect_uri']}?{query}"}, ""

    def token(request):
        form = dict(parse_qsl(request.body.decode()))
        if form.get("code") != "granted" and form.get("refresh_token") not in valid["refresh"]:
            return 400, {}, {"error": "invalid_grant"}
        issued = {kind: f"{kind}-token-{len(other_server.requests)}" for kind in valid}
        valid.update({kind: {value} for kind, value in issued.items()})
        return {"token_type": "Bearer", **{f"{k}_token": value for k, value in issued.items()}}

    server.route("/mcp", guarded)
    other_server.route(
        "/.well-known/oauth-authorization-server", {"issuer": base, **endpoints, **about}
    )
    other_server.route("/registration", lambda sent: {**json.loads(sent.body), "client_id": "c"})
    other_server.route("/authorization", authorize)
    other_server.route("/token", token)
    return valid


async def sign_in(agent, reply):
    async with httpx2.AsyncClient(follow_redirects=True, trust_env=False) as browser:
        await browser.get(re.search(r"sign in at (\S+)", reply)[1])
    await eventually(lambda: not agent.runtime.services.get(pool).busy())


async def test_oauth(agent, server, issuer):
    await sign_in(agent, await agent.ok(f"/install {server.url}/mcp --as p"))
    assert "9 actions" in await agent.ok("/install p")

    await agent.restart()
    issuer["access"].clear()
    assert await result(agent, "/tool:p.echo hi") == {"text": "hi"}
    agent.write("leak.txt", " ".join(issuer["access"] | issuer["refresh"]))
    assert "-token-" not in await agent.ok("/open leak.txt") + written(agent)

    for tokens in issuer.values():
        tokens.clear()
    first, second = await asyncio.gather(agent("/tool:p.echo hi"), agent("/tool:p.echo hi", "b"))
    assert first.code == "AUTH_REQUIRED" and first.content == second.content
    await sign_in(agent, first.content)
    assert await result(agent, "/tool:p.echo hi") == {"text": "hi"}


async def test_host_rules_hold_for_the_sign_in(agent, server, other_server, issuer):
    base = other_server.url.replace("127.0.0.1", "localhost")
    server.route("/metadata", {"resource": f"{server.url}/mcp", "authorization_servers": [base]})
    rule = '[[rule]]\ndecision = "deny"\nhost = "localhost"\n'
    (agent.root / "policy.toml").write_text(rule, "utf-8")
    assert "policy does not allow localhost" in (await agent(f"/install {server.url}/mcp")).content
    assert not other_server.requests


@pytest.mark.parametrize("way", ["file", "flags", "stored"])
async def test_a_client_that_was_registered_beforehand(agent, server, other_server, issuer, way):
    other_server.route("/registration", lambda _: (403, {}, ""))
    with socket.create_server(("127.0.0.1", 0)) as free:
        redirect = f"http://127.0.0.1:{free.getsockname()[1]}/back"
    url = f"{server.url}/mcp"
    if way == "file":
        client = {"clientId": "known", "clientSecret": "its-secret", "redirectUri": redirect}
        reply = await install(agent, p={"url": url, "oauth": {**client, "scopes": ["read"]}})
    else:
        flags = f"--client-id known --redirect-uri {redirect}" if way == "flags" else ""
        reply = await agent.ok(f"/install {url} --as p {flags}")
        if way == "stored":
            assert "$MCP_CLIENT_ID" in reply
            await agent.ok(
                f"/set $MCP_CLIENT_ID = known\n/set $MCP_REDIRECT_URI = {redirect}", "app:p"
            )
        await agent.ok("/set $MCP_CLIENT_SECRET = its-secret", "app:p")
        reply = await agent.ok("/install p")
    await sign_in(agent, reply)
    await agent.ok("/install p")
    await agent.restart()
    issuer["access"].clear()
    assert await result(agent, "/tool:p.echo hi") == {"text": "hi"}
    granted, refreshed = (each for each in other_server.requests if each.path == "/token")
    assert dict(parse_qsl(granted.body.decode()))["redirect_uri"] == redirect
    basic = f"Basic {base64.b64encode(b'known:its-secret').decode()}"
    assert granted.headers["Authorization"] == refreshed.headers["Authorization"] == basic
    assert "its-secret" not in written(agent)


async def test_a_url_that_turns_out_to_have_the_older_transport(agent):
    async with sdk_server(kind="sse_app") as port:
        await install(agent, p={"url": f"http://127.0.0.1:{port}/sse", "type": "http"})
        assert await result(agent, "/tool:p.add --numbers 1") == {"sum": 1}
        await agent.restart()
