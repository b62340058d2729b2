import io
import json
import tarfile

import pytest

from string_runtime.packages.github import parse_github

MARKDOWN = "text/markdown"
BINARY = b"\0\xff\r\n\x80"


def tarball(files, links=None):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(f"sea-apps-1a2b3c/{name}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
        for name, target in (links or {}).items():
            member = tarfile.TarInfo(f"sea-apps-1a2b3c/{name}")
            member.type, member.linkname = tarfile.SYMTYPE, target
            archive.addfile(member)
    return data.getvalue()


@pytest.fixture
def github(agent, server):
    agent.env.update(GITHUB_API_URL=server.url, GITHUB_TOKEN="", GH_TOKEN="")
    return server


async def test_a_page_is_linked_until_a_copy_is_asked_for(agent, server, page, installed):
    server.route("/t/string.md", page(rest="[Ports](ports.md)\n"), type=MARKDOWN)
    server.route("/t/ports.md", "```act.ports\nGET /ports\n```\n", type=MARKDOWN)
    server.route("/ports", "Brest", type="text/plain")
    reply = await agent(f"/install {server.url}/t/string.md")
    assert reply.content.startswith("Linked app:tides: 2 actions; calls 127.0.0.1")
    assert not installed("tides")
    assert (await agent("/tool:tides.level")).code == "FILE_NOT_ALLOWED"
    assert "Brest" in (await agent("/tool:tides.ports")).content
    await agent("/install tides --local")
    assert set(installed("tides")) == {"string.md", "ports.md"}
    assert (await agent("/tool:tides.level")).content.startswith("low")
    await agent("/install tides --link")
    assert not installed("tides")


async def test_without_a_source_the_open_page_is_installed(agent, server, page):
    assert not (await agent("/install")).ok
    server.route("/tides.md", page(), type=MARKDOWN)
    await agent(f"/open {server.url}/tides.md")
    assert (await agent("/install")).content.startswith("Linked app:tides")


async def test_only_a_url_can_be_linked(agent, page):
    agent.write("app/string.md", page())
    assert (await agent("/install app --link")).code == "INVALID_PAYLOAD"


async def test_a_manifest_gives_inline_and_downloaded_files(agent, server, page, installed):
    files = [
        {"path": "string.md", "url": f"{server.url}/root.md"},
        {"path": "bin/run", "content": "#!/bin/sh\necho 3\n"},
        {"path": "data/x.bin", "url": "x.bin"},
    ]
    server.route("/m", json.dumps({"files": files}), type="text/plain")
    server.route("/root.md", page(rest="```act.run\nCLI ./bin/run\n```\n"), type=MARKDOWN)
    server.route("/x.bin", BINARY, type="application/octet-stream")
    assert (await agent(f"/install {server.url}/m")).content.startswith("Installed")
    assert installed("tides")["data/x.bin"] == BINARY
    assert (await agent("/tool:tides.run")).content.startswith("3")
    server.route("/m", json.dumps({"files": files, "delivery": "link"}))
    assert (await agent(f"/install {server.url}/m")).content.startswith("Linked")


@pytest.mark.parametrize(
    "member",
    [
        {"path": "../x", "content": ""},
        {"path": "a/../../x", "content": ""},
        {"path": "/x", "content": ""},
        {"path": "x", "url": "LOCAL"},
        {"path": "x", "url": "missing"},
        {"path": "x"},
    ],
)
async def test_a_bad_manifest_member_stops_the_install(agent, server, page, installed, member):
    agent.write("private.txt", "private")
    text = json.dumps({"files": [{"path": "string.md", "content": page()}, member]})
    server.route("/m.json", text.replace("LOCAL", (agent.workspace / "private.txt").as_uri()))
    assert not (await agent(f"/install {server.url}/m.json")).ok
    assert not installed("tides")
    assert not list(agent.root.rglob("x"))


async def test_a_manifest_with_a_malformed_url_is_refused_and_still_opens(agent, server):
    url = server.route("/m.json", {"files": [{"path": "string.md", "url": "//[x"}]})
    assert "File 1 of the manifest" in (await agent(f"/install {url}")).content
    assert "string.md" in await agent.ok(f"/open {url}")


@pytest.mark.parametrize(
    ("source", "route"),
    [
        ("gh:sea/apps/tides", "tarball"),
        ("gh:sea/apps/tides/string.md@fix/v2", "tarball/fix/v2"),
        ("https://github.com/Sea/apps/tree/v1/tides", "tarball/v1"),
        ("https://raw.githubusercontent.com/sea/apps/main/tides/string.md", "tarball/main"),
    ],
)
async def test_a_github_folder_arrives_intact(agent, github, page, installed, source, route):
    files = {"tides/string.md": page().encode(), "tides/a/b/x.bin": BINARY, "tides2/y": b""}
    github.route(f"/repos/sea/apps/{route}", "", status=302, headers={"Location": "/codeload"})
    github.route("/codeload", tarball(files), type="application/gzip")
    assert (await agent(f"/install {source}")).ok
    assert installed("tides") == {"string.md": page().encode(), "a/b/x.bin": BINARY}
    assert (await agent("/install tides")).content.startswith("Reinstalled")


async def test_a_github_file_brings_what_it_refers_to_with_the_token(
    agent, github, page, installed
):
    agent.env["GH_TOKEN"] = "token-1"
    github.route("/repos/sea/apps/contents/t/app.md", page(rest="[More](more.md)\n"))
    github.route("/repos/sea/apps/contents/t/more.md", "More")
    assert (await agent("/install github.com/sea/apps/blob/dev/t/app.md")).ok
    assert set(installed("tides")) == {"string.md", "more.md"}
    assert {request.headers["Authorization"] for request in github.requests} == {"Bearer token-1"}


@pytest.mark.parametrize(
    ("source", "host", "api", "token"),
    [
        ("https://github.com/sea/apps", "git.example", "https://api.github.com", "public"),
        ("gh:sea/apps", "git.example", "https://git.example/api/v3", "enterprise"),
        ("gh:sea/apps", "sea.ghe.com", "https://api.sea.ghe.com", "public"),
        ("gh:sea/apps", "", "https://api.github.com", "public"),
    ],
)
def test_gh_host_moves_only_the_short_form_and_each_server_gets_its_own_token(
    source, host, api, token
):
    """The request is only made up, never sent. A reinstall reads the address."""
    env = {"GH_HOST": host, "GITHUB_TOKEN": "public", "GH_ENTERPRISE_TOKEN": "enterprise"}
    for address in (source, parse_github(source).address):
        request = parse_github(address).tarball(env, limit=1)
        assert request.url == f"{api}/repos/sea/apps/tarball"
        assert dict(request.headers)["Authorization"] == f"Bearer {token}"


@pytest.mark.parametrize(
    ("files", "links", "cause"),
    [
        ({"../x": b""}, {}, "out of the package"),
        ({}, {"up": "../../.."}, "out of the package"),
    ],
)
async def test_a_repository_cannot_reach_outside(agent, github, page, files, links, cause):
    github.route("/repos/sea/apps/tarball", tarball({"string.md": page().encode()} | files, links))
    assert cause in (await agent("/install gh:sea/apps")).content


async def test_github_failures_name_their_cause(agent, github, page):
    assert "GITHUB_TOKEN" in (await agent("/install gh:sea/apps")).content
    whole = tarball({"string.md": page().encode()})
    github.route("/repos/sea/apps/tarball", whole)
    assert "no folder nope" in (await agent("/install gh:sea/apps/nope")).content
    github.route("/repos/sea/apps/tarball", whole[: len(whole) // 2])
    assert (await agent("/install gh:sea/apps")).code == "LOAD_ERROR"
    assert "gh:OWNER/REPO" in (await agent("/install gh:sea")).content


async def test_a_linked_page_shares_its_secrets_only_with_the_pages_it_led_to(agent, server, page):
    keyed = f'```act.ask\nGET {server.url}/api -H "X-Key: $KEY"\n```\n'
    server.route("/app.md", page(rest="[More](more.md)\n"))
    for path in ("/more.md", "/stranger.md", "/api"):
        server.route(path, keyed)
    await agent.ok(f"/install {server.url}/app.md")
    await agent.ok(f"/open {server.url}/more.md", "app:tides")
    await agent.ok("/set $KEY = opensesame", "app:tides")
    await agent.ok(f"/open {server.url}/stranger.md", "app:tides")
    assert not (await agent("/act.ask", "app:tides")).ok
    await agent.ok("/tool:tides.ask")
    assert server.requests[-1].headers["X-Key"] == "opensesame"
