"""From a description to a signed call, with no secret in any reply."""

import json
import sqlite3
from contextlib import closing

import pytest

TOKEN = "eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9.q7Zk2Lw9Xc4Vb8Nm"
PASSWORD = "h4Kd-92mZx-Qp7w"
FIELDS = {
    "user": {"type": "string"},
    "password": {"type": "string"},
    "note": {"type": "string", "nullable": True},
}
BODY = {"content": {"application/json": {"schema": {"properties": FIELDS}}}}
ABOUT = 'Token-based authentication with required prefix "Token"'
SCHEMES = {
    "access": {"type": "apiKey", "in": "query", "name": "access"},
    "basic": {"type": "http", "scheme": "basic"},
    "apiKey": {"type": "apiKey", "in": "header", "name": "Authorization", "description": ABOUT},
}
DESCRIPTION = {
    "openapi": "3.0.3",
    "info": {"title": "Shop"},
    "servers": [{"url": "/api/v2"}],
    "security": [{name: []} for name in SCHEMES],
    "components": {"securitySchemes": SCHEMES},
    "paths": {
        "/token/": {"post": {"operationId": "login", "requestBody": BODY}},
        "/me": {"get": {"operationId": "me"}},
    },
}
LOGIN = "/tool:shop.login --user ada --password $PW"


@pytest.fixture
async def shop(agent, server):
    """Installs the app, and gives the reply."""
    server.route("/api/v2/token/", {"token": TOKEN, "user": {"name": "ada"}})
    server.route("/api/v2/me", {})
    agent.write("shop.json", json.dumps(DESCRIPTION))
    reply = await agent.ok(f"/install shop.json --base-url {server.url}")
    await agent.ok(f"/set $PW = {PASSWORD}", "app:shop")
    return reply


async def test_a_login_stores_its_token_unseen(agent, server, shop):
    reply = await agent.ok(f"{LOGIN} --note null | jq -r .token > $API_KEY")
    assert reply == "$API_KEY is stored for app:shop.\nnext: /open app:shop"
    sent = {"user": "ada", "password": PASSWORD, "note": None}
    assert json.loads(server.requests[0].body) == sent
    assert not (await agent("/open @out")).ok
    assert not (await agent("/open @out-1")).ok
    await agent.restart()
    await agent.ok("/tool:shop.me")
    assert server.requests[1].headers["Authorization"] == f"Token {TOKEN}"
    assert [path.name for path in agent.workspace.iterdir()] == ["shop.json"]
    with closing(sqlite3.connect(agent.root / "state.db")) as database:
        holders = [
            line
            for line in database.iterdump()
            if TOKEN in line or TOKEN.encode().hex() in line.lower()
        ]
    assert [line.split('"')[1] for line in holders] == ["secrets"]


@pytest.mark.parametrize("renewed", [TOKEN, TOKEN[:-8] + "3Rt6Yu1P"])
async def test_a_second_login_replaces_the_token(agent, server, shop, renewed):
    await agent.ok(f"{LOGIN} | jq -r .token > $API_KEY")
    server.route("/api/v2/token/", {"token": renewed})
    await agent.ok(f"{LOGIN} | jq .token >$API_KEY")
    await agent.ok("/tool:shop.me")
    assert server.requests[-1].headers["Authorization"] == f"Token {renewed}"


@pytest.mark.parametrize("pipe", ["", "| jq -r .key", "| jq '.token | error'", "| jq .token[0]"])
async def test_a_wrong_filter_names_fields_and_no_value(agent, shop, pipe):
    reply = await agent(f"{LOGIN} {pipe} > $API_KEY")
    assert ".token, .user.name. Nothing was stored." in reply.content
    assert TOKEN[:8] not in reply.content
    assert "$API_KEY is not set" in (await agent("/tool:shop.me")).content


async def test_a_config_keeps_its_own_token(agent, shop):
    await agent.ok("/tool:shop:stage.login --password $PW | jq -r .token > $API_KEY")
    await agent.ok("/tool:shop:stage.me")
    assert not (await agent("/tool:shop.me")).ok


async def test_a_secret_goes_to_no_other_field_or_app(agent, server, shop):
    assert "not expanded" in (await agent("/tool:shop.login --note $PW")).content
    assert "$OTHER is not set" in (await agent("/tool:shop.login --password $OTHER")).content
    assert server.requests == []
    await agent.ok(f"/set $KEY = {TOKEN}", "app:other")
    assert "another app" in (await agent(f"{LOGIN} | jq -r .token > $API_KEY")).content
    agent.write("key.txt", TOKEN)
    assert not (await agent("/open key.txt > $API_KEY", "app:shop")).ok
    assert "needs an app" in (await agent("/open key.txt > $API_KEY")).content


async def test_hints_lead_to_the_header(agent, server, shop):
    assert f"Sent as `Authorization: Token $API_KEY`. {ABOUT}" in shop
    assert "end login with `| jq -r .FIELD > $API_KEY`" in shop
    assert "/set $API_KEY" in shop
    assert "$API_KEY is not set. Or set $USERNAME" in (await agent("/tool:shop.me")).content
    await agent.ok(f"/set $ACCESS_KEY = {TOKEN}", "app:shop")
    server.route("/api/v2/me", status=401)
    said = "Sent query `access=$ACCESS_KEY`. Or set `Authorization: Token $API_KEY`"
    assert said in (await agent("/tool:shop.me")).content
    await agent.ok(f"/set $API_KEY = Token {TOKEN}", "app:shop")
    await agent("/tool:shop.me")
    assert server.requests[-1].headers["Authorization"] == f"Token {TOKEN}"


@pytest.mark.parametrize(
    ("about", "prefix"),
    [
        ('API tokens must be prepended with "token" followed by a space.', "token "),
        ("Enter 'Bearer' [space] and then your token", "Bearer "),
        ("Prefix the key with Token.", "Token "),
        ("Token <key>", "Token "),
        ("Your key, without the `Bearer` prefix", ""),
        ("Your API key", ""),
    ],
)
async def test_a_prefix_is_added_only_where_it_is_asked_for(agent, server, about, prefix):
    schemes = {**SCHEMES, "apiKey": {**SCHEMES["apiKey"], "description": about}}
    agent.write("shop.json", json.dumps(DESCRIPTION | {"components": {"securitySchemes": schemes}}))
    await agent.ok(f"/install shop.json --base-url {server.url}")
    await agent.ok(f"/set $API_KEY = {TOKEN}", "app:shop")
    await agent("/tool:shop.me")
    assert server.requests[0].headers["Authorization"] == prefix + TOKEN


async def test_a_relative_server_keeps_its_path(agent, server):
    agent.write("shop.json", json.dumps(DESCRIPTION))
    assert "No host is named for /api/v2" in await agent.ok("/install shop.json")
    await agent.ok(f"/set $BASE_URL = {server.url}", "app:shop")
    await agent("/tool:shop.login")
    assert server.requests[0].path == "/api/v2/token/"


async def test_a_description_behind_a_login(agent, server, other_server):
    def description(request):
        if request.headers["Authorization"] == f"Bearer {TOKEN}":
            return DESCRIPTION
        return 302, {"Location": "/login?next=schema"}, ""

    url = server.route("/schema", description)
    server.route("/login", "<html>Sign in</html>", type="text/html")
    assert "leads to a login page" in (await agent(f"/install {url}")).content
    await agent.ok(f"/set $TOKEN = {TOKEN}", "app:shop")
    install = f"/install {url} --as shop --auth bearer"
    assert not (await agent(f"{install} --base-url {other_server.url}")).ok
    assert not any(request.headers["Authorization"] for request in server.requests)
    assert "Installed app:shop" in await agent.ok(install)
    assert "Reinstalled" in await agent.ok("/install shop")


@pytest.mark.parametrize(
    ("saved", "cause"),
    [(lambda text: text.encode("utf-16"), "UTF-16"), (lambda text: text.replace("\n", "\r"), "CR")],
)
async def test_sources_saved_in_other_ways(agent, saved, cause):
    agent.write("shop.json", saved(json.dumps(DESCRIPTION, indent=1)))
    assert "2 actions" in await agent.ok("/install shop.json")
    page = saved("---\nname: hi\ntype: app\n---\n```act.say\nCLI echo hi\n```\n")
    agent.write("hi.md", page)
    assert "1 action" in await agent.ok("/install hi.md")
    agent.write("folder/string.md", page)
    assert cause in (await agent("/install ./folder")).content
