import json
import subprocess
from base64 import b64encode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from string_runtime.packages.git import GitPath, parse_git
from string_runtime.packages.location import locate


@pytest.fixture
def repository(tmp_path, git, commit, page):
    """A bare repository: `tides` says "low" at the tag v1, and "high" on its default branch."""
    tree = tmp_path / "tree"
    commit(tree, {"string.md": page("top", "old"), "apps/tides/string.md": page()})
    git(tree, "tag", "-am", "First", "v1")
    git(tree, "branch", "fix/one")
    commit(tree, {"string.md": page("top", "new"), "apps/tides/string.md": page(word="high")})
    git(tmp_path, "clone", "-q", "--bare", tree, "apps.git")
    return tmp_path / "apps.git"


def serve(server, repository, at, login=None):
    """As `git http-backend` does for a web server."""

    def answer(request):
        if login and request.headers["Authorization"] != f"Basic {b64encode(login).decode()}":
            return 401, {"WWW-Authenticate": "Basic"}, ""
        path, _, query = request.path.partition("?")
        env = {
            "GIT_PROJECT_ROOT": str(repository),
            "GIT_HTTP_EXPORT_ALL": "1",
            "PATH_INFO": path.removeprefix(at),
            "QUERY_STRING": query,
            "REQUEST_METHOD": request.method,
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
        }
        done = subprocess.run(
            ["git", "http-backend"], input=request.body, env=env, capture_output=True, check=False
        )
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        return 200, dict(line.split(": ", 1) for line in head.decode().splitlines()), body

    server.route(f"{at}/info/refs", answer)
    server.route(f"{at}/git-upload-pack", answer)
    return server.url + at


@pytest.mark.parametrize(
    ("source", "app", "says"),
    [
        ("file://{bare}", "top", "new"),
        ("git+file://{bare}@v1", "top", "old"),
        ("file://{bare}#v1", "top", "old"),
        ("file://{bare}/apps/tides", "tides", "high"),
        ("file://{bare}#apps/tides", "tides", "high"),
        ("file://{bare}/apps/tides/string.md@fix/one", "tides", "low"),
        ("file://{bare}//apps/tides?ref=v1", "tides", "low"),
        ("file://{bare}@v1#subdirectory=apps/tides", "tides", "low"),
        ("file://{bare}#v1:apps/tides", "tides", "low"),
        ("file://{bare}/apps/tides@{short}", "tides", "low"),
        ("file://{tree}/apps/tides@v1", "tides", "low"),
        ("../apps.git/apps/tides@v1", "tides", "low"),
    ],
)
async def test_a_ref_and_a_folder_are_read_as_people_write_them(
    agent, repository, git, source, app, says
):
    short = git(repository, "rev-parse", "--short", "fix/one")
    source = source.format(bare=repository, tree=repository.with_name("tree"), short=short)
    await agent.ok(f"/install {source}")
    assert (await agent.ok(f"/tool:{app}.level")).startswith(says)
    assert "Reinstalled" in await agent.ok(f"/install {app}")
    assert (await agent.ok(f"/tool:{app}.level")).startswith(says)


async def test_http_needs_no_ending_to_be_git(agent, repository, server):
    await agent.ok(f"/install {serve(server, repository, '/team/apps')}")
    assert (await agent.ok("/tool:top.level")).startswith("new")
    await agent.ok(f"/install git+{server.url}/team/apps//apps/tides@v1")
    assert (await agent.ok("/tool:tides.level")).startswith("low")


async def test_a_server_of_plain_files_is_enough(agent, repository, server, git):
    git(repository, "update-server-info")
    for path in filter(lambda path: path.is_file(), repository.rglob("*")):
        server.route(f"/apps.git/{path.relative_to(repository)}", path.read_bytes())
    await agent.ok(f"/install {server.url}/apps.git/apps/tides@v1")
    assert (await agent.ok("/tool:tides.level")).startswith("low")


@pytest.mark.parametrize("url", ["git@mock.invalid:{bare}", "ssh://git@mock.invalid{bare}"])
async def test_ssh_is_the_users_own(agent, repository, url):
    stand_in = agent.write("ssh", '#!/bin/sh\nshift\nexec sh -c "$1"\n')
    stand_in.chmod(0o755)
    agent.env.update(GIT_SSH=str(stand_in), GIT_SSH_VARIANT="simple")
    await agent.ok(f"/install {url.format(bare=repository)}/apps/tides@v1")
    assert (await agent.ok("/tool:tides.level")).startswith("low")


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        ("@v9", "no branch, tag or commit v9"),
        ("#v9", "no branch, tag, commit or folder v9"),
        ("/apps/moon@v1", "no apps/moon at v1"),
        ("/apps", "These folders in it do: tides"),
        ("@--all", "is no branch, tag or commit"),
    ],
)
async def test_what_is_lacking_is_named(agent, repository, ending, cause):
    reply = await agent(f"/install file://{repository}{ending}")
    assert not reply.ok
    assert cause in reply.content


async def test_a_failure_shows_no_password(agent, server):
    reply = await agent(f"/install {server.url.replace('//', '//me:hunter2xyz@')}/apps.git")
    assert "git cannot fetch" in reply.content
    assert "hunter2xyz" not in reply.content


async def test_a_project_keeps_no_login_and_a_clone_uses_gits_own(agent, repository, server, git):
    url = serve(server, repository, "/apps.git", b"me:hunter2xyz")
    await agent.ok(f"/install {url.replace('//', '//me:hunter2xyz@')}/apps/tides --project")
    await agent.ok("/install")
    for path in (agent.workspace / ".string").iterdir():
        assert b"hunter2xyz" not in path.read_bytes()
    await agent.ok("/uninstall tides")
    assert "$GIT_LOGIN is not set" in (await agent("/install")).content
    helper = "!f() { echo username=me; echo password=hunter2xyz; }; f"
    git(agent.home, "config", "--global", "credential.helper", helper)
    assert "Pinned" not in await agent.ok("/install")


async def test_a_file_brings_what_it_refers_to_and_nothing_outside(agent, tmp_path, commit, server):
    answer = {"200": {"description": "ok"}}
    api = {"openapi": "3.0.0", "info": {"title": "sea"}, "paths": {"/x": {"$ref": "../x.json"}}}
    files = {"api/sea.json": json.dumps(api), "x.json": json.dumps({"get": {"responses": answer}})}
    tree = tmp_path / "tree"
    commit(tree, files)
    (tree / "own.md").symlink_to(agent.write("own.md", "---\ntype: app\n---\n"))
    commit(tree, {"mcp.json": '{"mcpServers": {"x": {"command": "true"}}}'})
    source = f"git+file://{tree}"
    assert "1 action" in await agent.ok(f"/install {source}/api/sea.json --base-url {server.url}")
    assert "leads out" in (await agent(f"/install {source}/own.md")).content
    assert "may not start programs" in (await agent(f"/install {source}/mcp.json")).content


async def test_host_rules_hold_and_asking_is_once(agent, repository, server):
    url = serve(server, repository, "/apps.git")
    asked = []

    async def ask(question):
        asked.append(question.text)
        return "once"

    await agent.ok(f"/install {url}", mode="ask", ask=ask)
    assert len(asked) == 1
    server.requests.clear()
    (agent.root / "policy.toml").write_bytes(b'[[rule]]\ndecision = "deny"\nhost = "127.0.0.1"\n')
    assert "Denied by" in (await agent(f"/install {url}")).content
    assert not server.requests


@pytest.mark.parametrize(
    "source",
    ["https://x.example/a.md", "https://x.example/a.github.io/b", "notes:v2", "a@b.md", "./x.git"],
)
def test_other_sources_are_no_repositories(source):
    assert parse_git(source) is None


@given(
    st.sampled_from(
        [
            "https://x.example/team/apps.git",
            "https://me:pw@x.example:8443/team/apps",
            "https://github.com/team/apps.git",
            "ssh://git@x.example:22/team/apps",
            "git://x.example/apps.git",
            "git@x.example:team/apps.git",
            "git@x.example:apps",
            "x.example:team/apps.git",
        ]
    ),
    st.lists(st.sampled_from(["a", "b-c", "@scope", "v.1", "x.git"]), max_size=3).map("/".join),
    st.sampled_from(["", "main", "fix/one", "tides@1.2", "a" * 40]),
)
def test_an_address_reads_back_as_the_same_place(tmp_path, url, path, ref):
    place = GitPath(url, path, ref)
    assert locate(place.address, lambda typed: tmp_path / "absent").git == place


async def test_a_redirect_is_followed_only_where_the_policy_allows(
    agent, repository, server, other_server
):
    def redirect(target):
        greeting = f"{target}/info/refs?service=git-upload-pack"
        server.route("/old.git/info/refs", status=301, headers={"Location": greeting})

    redirect(serve(server, repository, "/new.git"))
    await agent.ok(f"/install {server.url}/old.git")
    assert (await agent.ok("/tool:top.level")).startswith("new")

    redirect(serve(other_server, repository, "/new.git").replace("127.0.0.1", "localhost"))
    rule = '[[rule]]\ndecision = "deny"\nhost = "localhost"\n'
    (agent.root / "policy.toml").write_text(rule, "utf-8")
    assert not (await agent("/install top")).ok
    assert not other_server.requests
