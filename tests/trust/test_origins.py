import pytest

from string_runtime.trust.remote import is_public, same_origin

KEY = "k3y-of/the+app"


@pytest.mark.parametrize(
    "address",
    ["127.0.0.1", "10.1.2.3", "169.254.1.1", "100.64.0.1", "0.0.0.0", "::1", "fe80::1%eth0",
     "::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::", "224.0.0.1"],
)  # fmt: skip
def test_private_addresses(address):
    assert not is_public(address)


def test_public_addresses_and_origins():
    assert is_public("93.184.216.34")
    assert same_origin("https://A.example/x", "https://a.example:443/y")
    assert not same_origin("https://a.example", "http://a.example")
    assert not same_origin("file:///a", "file:///a")


@pytest.fixture
async def keyed(agent):
    await agent.install("keyed", "# Keyed\n")
    await agent.ok(f"/set $KEY = {KEY}\n/open\n/set {{note}} = private-note", "app:keyed")


async def test_a_remote_page_inside_an_app_topic_gets_nothing(agent, server, keyed):
    private = agent.write("private.txt", "private-text")
    server.route("/hook", {"data": "x"})
    url = server.route(
        "/page.md",
        f"""---
default: post
---
[!include:a]({private.as_uri()})
[!nav:m]({private.as_uri()})
[@file File]({private.as_uri()}) [@app App](app:keyed) [Up](act:upload?f={private})

```act.post
POST /hook
```
```act.upload
POST /hook -d '{{"f":"{{f|file}}"}}'
  f: path = "{private}"
```
```act.save
GET /hook
```
```act.save.response
save: data
to: ~/x
```
```act.key
GET /hook?k=$KEY&h=$HOME
```
```act.note
GET /hook?n={{note}}
```
```act.shell
CLI touch ran
```
""",
    )
    page = await agent.ok(f"/open {url}", "app:keyed")
    assert page.count("may not reach local files") == 2
    for cmd in ("/upload", "/act.save", "/shell", "/open @up"):
        assert (await agent(cmd, "app:keyed")).code == "FILE_NOT_ALLOWED", cmd
    assert [request.path for request in server.requests if "hook" in request.path] == []
    for cmd in ("/key", "/note"):
        await agent(cmd, "app:keyed")
    for cmd in ("/open @file", "/open @app"):
        assert (await agent(cmd, "app:keyed")).code == "FILE_NOT_ALLOWED", cmd
    sent = repr(server.requests)
    assert not any(word in sent for word in ("k3y", "private-", str(agent.root)))
    assert not list(agent.home.iterdir())
    assert not (agent.workspace / "ran").exists()

    await agent.ok("/upload private.txt", "app:keyed")
    assert server.requests[-1].body == b'{"f":"private-text"}'


async def test_a_remote_page_reaches_only_its_own_private_origin(agent, server, other_server):
    other = other_server.route("/inner", "inner")
    server.route("/away", status=302, headers={"Location": other})
    server.route("/home", "at home")
    url = server.route(
        "/", f"---\ndefault: home\n---\n[Inner]({other}) [Away](/away)\n"
        f"```act.home\nGET /home\n```\n```act.out\nGET {other}\n```\n",
    )  # fmt: skip
    assert "at home" in await agent.ok(f"/open {url}")
    for cmd in ("/out", "/open @inner", "/open @away"):
        assert (await agent(cmd)).code == "FILE_NOT_ALLOWED", cmd
    assert not other_server.requests
    assert "inner" in await agent.ok(f"/open {other}")


async def test_a_value_from_a_server_is_not_a_typed_path(agent, server):
    private = agent.write("private.txt", "private-text")
    server.route("/list", [str(private)])
    url = server.route(
        "/",
        "```act.list\nGET /list\n```\n```act.list.response\n"
        "for: i in body\n{@f} = {i}\n{@f}\nend:\n```\n"
        "```act.send\nPOST /list -d '{f|file}'\n  f: path\n```\n",
    )
    await agent.ok(f"/open {url}\n/list")
    assert (await agent("/send @f-1")).code == "FILE_NOT_ALLOWED"
    assert not (await agent("/open @f-1")).ok


async def test_a_remote_action_runs_as_it_was_shown(agent, server):
    server.route("/a", "first")
    await agent.ok(f"/open {server.route('/', '```act.go' + chr(10) + 'GET /a' + chr(10) + '```')}")
    server.route("/", "```act.go\nDELETE /a\n```")
    await agent.restart()
    await agent.ok("/go")
    assert [request.method for request in server.requests[1:]] == ["GET"]


async def test_secrets_reach_only_their_own_app(agent, keyed):
    echo = '```act.go\nCLI echo "<$KEY>"\n```'
    await agent.install("other", echo)
    agent.write("local.md", echo)
    for cmd in ("/tool:other.go", f"/open {agent.workspace}/local.md\n/go"):
        assert "<>" in await agent.ok(cmd, "app:keyed")


async def test_a_linked_app_s_secret_is_pinned_to_its_hosts(agent, server, other_server):
    page = '---\nname: far\ntype: app\n---\n```act.go\nGET {0}/go -H "X-Key: $KEY"\n```\n'
    url = server.route("/string.md", page.format(server.url))
    server.route("/go", "done")
    await agent.ok(f"/install --link {url}")
    assert server.url in await agent.ok(f"/set $KEY = {KEY}", "app:far")
    await agent.ok("/tool:far.go")
    assert server.requests[-1].headers["X-Key"] == KEY
    server.route("/string.md", page.format(other_server.url))
    assert "$KEY" in (await agent("/tool:far.go")).content
    assert not other_server.requests
