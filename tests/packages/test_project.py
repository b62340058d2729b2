import json
import subprocess
import sys
import tomllib

import pytest
from graphql import build_schema, graphql_sync

from string_runtime.trust.sandbox import bubblewrap
from tests.bridge import plain_server
from tests.bridge.hosting import plain, result
from tests.bridge.test_urls import answer
from tests.conftest import Agent

KEY = "sk-0123456789abcdefXYZ0"
APPS, LOCK = ".string/apps.toml", ".string/apps.lock"


def keyed(server, name="shop", route="/orders"):
    """An app whose one action sends its key."""
    server.route(route, [{"id": 1, "late": True}, {"id": 2, "late": False}])
    action = f'```act.{route[1:]}\nGET {server.url}{route} -H "X-Key: $API_KEY"\n```\n'
    return f"---\nname: {name}\ntype: app\ndescription: About {route[1:]}\n---\n{action}"


def listed(agent, name=APPS):
    return tomllib.loads((agent.workspace / name).read_bytes().decode("utf-8-sig"))["apps"]


def shared_text(agent):
    return "".join((agent.workspace / name).read_bytes().decode() for name in (APPS, LOCK))


@pytest.fixture
async def clone(agent, tmp_path, git, commit):
    """Commits the workspace, and gives an agent with a clone of it and a fresh state folder."""
    others = []

    def make(*settings):
        commit(agent.workspace, {})
        others.append(other := Agent(tmp_path / f"other{len(others)}"))
        git(other.workspace, "clone", "-q", *settings, agent.workspace, ".")
        return other

    yield make
    for other in others:
        await other.runtime.close()


async def test_a_team_shares_a_saved_function(agent, clone, server):
    agent.write("apis/shop.md", keyed(server))
    await agent.ok("/install apis/shop.md")
    await agent.ok(f'/set $API_KEY = "{KEY}"', "app:shop")
    await agent.ok(
        '/py\ndef late(n: int):\n    return [o["id"] * n for o in shop.orders() if o["late"]]'
    )
    await agent.ok("/save late --as chores")
    assert "A clone will lack shop" in await agent.ok("/install string-apps/chores.md --project")
    assert "to set" not in await agent.ok("/install shop --project")
    assert "7" in await agent.ok("/tool:chores.late 7")
    assert KEY not in shared_text(agent)

    mate = clone("-c", "core.autocrlf=true")
    server.requests.clear()
    assert await mate.ok("/open app") == (
        "No apps are installed. "
        "This project's apps (.string/apps.toml), not installed: chores, shop.\nnext: /install"
    )
    assert "not installed yet" in (await mate("/tool:chores.late 7")).content
    reply = await mate.ok("/install")
    assert "not installed" not in reply
    assert reply.endswith(
        'Still to set: shop $API_KEY.\nnext: in topic app:shop: /set $API_KEY = "…"'
        " (or the user runs `string secret set shop API_KEY`) · /open app"
    )
    assert not server.requests
    await mate.ok('/set $API_KEY = "the-mates-own-1"', "app:shop")
    (mate.workspace / "src").mkdir()
    assert "9" in await mate.ok("/tool:chores.late 9", workspace=mate.workspace / "src")
    assert server.requests[-1].headers["X-Key"] == "the-mates-own-1"
    assert "project" not in await mate.ok("/open app")

    pin = listed(mate, LOCK)["chores"]
    await mate.ok("/py def two(): return 2\n/save two --as chores")
    assert (await mate.ok("/tool:chores.two")).startswith("2")
    assert listed(mate, LOCK)["chores"] != pin
    await mate.ok("/install")


async def test_one_name_is_three_apps(agent, server, tmp_path):
    places = {"carts": tmp_path / "a", "refunds": tmp_path / "b", "orders": agent.workspace}
    for action, place in reversed(places.items()):
        place.mkdir(exist_ok=True)
        (place / "shop.md").write_bytes(keyed(server, route=f"/{action}").encode())
        flag = "" if place == agent.workspace else " --project"
        assert "/set $API_KEY" in await agent.ok(f"/install shop.md{flag}", workspace=place)
        await agent.ok(f'/set $API_KEY = "key-of-{action}-1"', "app:shop", workspace=place)
    for action, place in places.items():
        for topic, command in (
            ("main", f"/tool:shop.{action}"),
            ("app:shop", f"/open\n/act.{action}"),
            (f"py{action}", f"/py shop.{action}()"),
        ):
            server.requests.clear()
            await agent.ok(command, topic, workspace=place)
            assert [each.headers["X-Key"] for each in server.requests] == [f"key-of-{action}-1"]
        for command in ("/find shop", "/find carts refunds orders", "/open app"):
            found = await agent.ok(command, workspace=place)
            assert [each for each in places if each in found] == [action]
    await agent.ok("/uninstall shop", workspace=places["carts"])
    await agent.ok("/tool:shop.refunds", workspace=places["refunds"])
    await agent.ok("/tool:shop.orders", workspace=places["carts"])
    keys = [each.headers["X-Key"] for each in server.requests[-2:]]
    assert keys == ["key-of-refunds-1", "key-of-orders-1"]


async def test_a_cloned_list_gets_none_of_the_users_secrets(agent, server):
    agent.write("shop.md", keyed(server))
    await agent.ok(f'/install shop.md\n/set $API_KEY = "{KEY}"', "app:shop")
    await agent.ok(f'/set $API_KEY = "{KEY}2"', "app:later")
    agent.write(APPS, '[apps.shop]\nsource = "shop.md"\n[apps.later]\nsource = "shop.md"\n')
    await agent.ok("/tool:shop.orders")
    assert "Still to set: shop $API_KEY; later $API_KEY." in await agent.ok("/install")
    assert (await agent("/act.orders", "app:shop")).code == "ENV_REQUIRED"


async def test_programs_have_a_home_for_each_project(agent, page, tmp_path):
    rest = "```act.keep\nCLI cat $HOME/packages/tides/note >> $HOME/kept; cat $HOME/kept\n```\n"
    for word in ("one", "two"):
        agent.write(f"{word}/tides/string.md", page(rest=rest))
        agent.write(f"{word}/tides/note", f"{word}\n")
        reply = await agent.ok(
            "/install tides --project\n/tool:tides.keep", workspace=agent.workspace / word
        )
        assert ("one" in reply, "two" in reply) == (word == "one", word == "two")
    await agent.ok(f"/set-home default {tmp_path / 'moved'}", "agent")
    assert "low" in await agent.ok("/tool:tides.level", workspace=agent.workspace / "one")


async def test_all_or_none_names_every_fault(agent, page):
    agent.write("tides/string.md", page())
    agent.write(
        "bad/string.md", page("bad", rest="```act.x\nCLI echo {n}\n  n: numbr (requierd)\n```\n")
    )
    entries = '[apps.tides]\nsource = "tides"\n'
    agent.write(APPS, entries + '[apps.a]\nsource = "gone"\n[apps.b]\nsource = "lost"\n')
    reply = await agent("/install")
    assert [line[:2] for line in reply.content.splitlines()[1:3]] == ["a:", "b:"]
    agent.write(APPS, entries + '[apps.bad]\nsource = "bad"\n')
    assert "bad: Not installed" in (await agent("/install")).content
    agent.write("mcp.json", '{"mcpServers": {"dead": {"command": "false"}}}')
    agent.write(APPS, entries + '[apps.dead]\nsource = "mcp.json"\n')
    assert "Nothing was installed.\ndead:" in (await agent("/install")).content
    assert "No apps are installed" in await agent.ok("/open app")
    assert not (agent.workspace / LOCK).exists()


async def test_the_lock_refuses_other_contents_until_an_update(agent, clone, server):
    url = server.route("/shop.md", keyed(server))
    assert "Installed" in await agent.ok(f"/install {url} --project")
    server.route("/shop.md", keyed(server, route="/carts"))
    assert "orders" in await agent.ok("/open app:shop")
    mate = clone()
    await mate.ok(f'/set $SERVER = "{server.url}"', "app:other")
    reply = await mate("/install")
    assert reply.code == "CONFLICT"
    assert "Pinned" in await mate.ok(reply.content.rpartition("next: ")[2])
    agent.write(LOCK, (mate.workspace / LOCK).read_bytes())
    assert "changed since installed: shop" in await agent.ok("/open app")
    assert "Pinned" not in await agent.ok("/install")
    assert "carts" in await agent.ok("/open app:shop")


async def test_a_page_gains_no_shell_by_being_listed(agent, server, page):
    agent.write(APPS, f'[apps.tides]\nsource = "{server.route("/tides.md", page())}"\n')
    assert "Linked" in await agent.ok("/install")
    await agent.ok("/install tides --local")
    assert listed(agent)["tides"]["local"] is True
    assert "low" in await agent.ok("/tool:tides.level")


@pytest.mark.parametrize("ending", ["//tides", "#tides", "#main:tides"])
async def test_a_branch_is_pinned_to_its_commit(agent, clone, commit, page, tmp_path, ending):
    tree = tmp_path / "tree"
    first = commit(tree, {"tides/string.md": page()})
    agent.write(APPS, f'[apps.tides]\nsource = "file://{tree}{ending}"\n')
    await agent.ok("/install")
    assert listed(agent, LOCK)["tides"]["commit"] == first
    second = commit(tree, {"tides/string.md": page(word="high")})
    mate = clone()
    reply = await mate.ok("/install\n/tool:tides.level")
    assert "low" in reply
    assert "Pinned" not in reply
    mate.write(APPS, (mate.workspace / APPS).read_bytes() + b"tool = true\n")
    assert "low" in await mate.ok("/install\n/tool:tides.level")
    assert "high" in await mate.ok("/install --update\n/tool:tides.level")
    assert listed(mate, LOCK)["tides"]["commit"] == second


async def test_a_key_in_a_url_stays_with_each_person(agent, clone, server):
    text = keyed(server) + "```act.env\nCLI env\n```\n"
    server.route("/shop.md", lambda got: text if got.path.endswith("Z0") else (401, {}, ""))
    await agent.ok(f"/install '{server.url}/shop.md?v=2&token={KEY}' --project --local")
    assert listed(agent)["shop"]["source"] == f"{server.url}/shop.md?v=2&token=${{TOKEN}}"
    assert KEY not in shared_text(agent)
    assert "TOKEN" not in await agent.ok("/install shop\n/tool:shop.env")
    mate = clone()
    assert 'in topic app:shop: /set $TOKEN = "…"' in (await mate("/install")).content
    await mate.ok('/set $TOKEN = "another-key-Z0"\n/install', "app:shop")
    assert shared_text(mate) == shared_text(agent)


@pytest.mark.parametrize(("stored", "shared"), [("", "/Zq8/shop.md"), ("/Zq8", "/${URL}/shop.md")])
async def test_a_url_that_is_stored_as_a_secret_keeps_its_server(agent, server, stored, shared):
    await agent.ok(f'/set $URL = "{server.url}{stored}"', "app:other")
    await agent.ok(f"/install {server.route('/Zq8/shop.md', keyed(server))} --project\n/install")
    assert listed(agent)["shop"]["source"] == server.url + shared


async def test_a_key_that_was_written_into_the_list_stays_out_of_the_lock(agent, server):
    url = server.route("/shop.md", keyed(server)).replace("//", "//me:hunter2xyz@")
    agent.write(APPS, f'[apps.shop]\nsource = "{url}"\n')
    assert "holds a secret for shop" in await agent.ok("/install")
    assert "//me:${PASSWORD}@" in listed(agent, LOCK)["shop"]["source"]


async def test_flags_are_kept_and_comments_too(agent, server, other_server):
    operation = {"get": {"operationId": "ping", "responses": {}}}
    api = {"openapi": "3.0.0", "info": {"title": "Sea"}, "paths": {"/ping": operation}}
    agent.write("api/sea.json", json.dumps(api))
    text = (
        "\ufeff# Ours\r\n[apps.Sea] # the API\r\nsource = './api/sea.json'\r\n"
        f'# Staging\r\nbase-url = "{server.url}" # for now\r\n\r\n# The end\r\n'
    )
    path = agent.write(APPS, text)
    await agent.ok("/install")
    await agent.ok(f"/install sea --base-url {other_server.url}")
    moved = text.replace(server.url, other_server.url)
    assert path.read_bytes().decode() == moved
    reply = await agent.ok(
        f"/install sea.json --project --as two --auth bearer --base-url {server.url}",
        workspace=agent.workspace / "api",
    )
    assert "two $TOKEN" in reply
    wanted = {"source": "./api/sea.json", "auth": "bearer", "base-url": server.url}
    assert listed(agent)["two"] == wanted
    await agent.ok("/uninstall two --project")
    assert path.read_bytes().decode().rstrip() == moved.rstrip()
    assert list(listed(agent, LOCK)) == ["Sea"]


async def test_an_app_that_is_dropped_keeps_its_key(agent, server):
    agent.write("shop.md", keyed(server))
    await agent.ok(f'/install shop.md --project\n/set $API_KEY = "{KEY}"', "app:shop")
    text = (agent.workspace / APPS).read_bytes()
    agent.write(APPS, "")
    assert "Removed shop" in await agent.ok("/install")
    assert not (await agent("/tool:shop.orders")).ok
    agent.write(APPS, text)
    await agent.ok("/install\n/tool:shop.orders")
    assert server.requests[-1].headers["X-Key"] == KEY


async def test_skills_are_listed_one_by_one(agent, clone):
    for name in ("fish", "sail"):
        agent.write(
            f"skills/{name}/SKILL.md", f"---\nname: {name}\ndescription: To {name}\n---\nGo"
        )
    await agent.ok("/install skills --project")
    assert listed(agent)["sail"] == {"source": "./skills/sail"}
    mate = clone()
    assert "Pinned" not in await mate.ok("/install")
    mate.write("skills/sail/SKILL.md", "---\nname: sail\ndescription: Other\n---\nGo")
    assert (await mate("/install")).code == "CONFLICT"


async def test_a_listed_name_is_not_taken_unasked(agent, page):
    agent.write("one.md", page())
    agent.write("two.md", page(word="high"))
    await agent.ok("/install one.md --project")
    assert (await agent("/install two.md --project")).code == "CONFLICT"
    assert "stays the project's app" in await agent.ok("/install two.md")
    assert "low" in await agent.ok("/tool:tides.level")
    assert "high" in await agent.ok("/install two.md --project --as tides\n/tool:tides.level")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[apps.a\n", "not valid TOML"),
        ('[app.a]\nsource = "x"', "Each app is an [apps.NAME]"),
        ('[apps]\na = "x"', "write a as [apps.a]"),
        ('[apps.a]\nsorce = "x"', "Did you mean source"),
        ("[apps.a]\nsource = 3", "text in quotes"),
        ("[apps.a]\nlocal = true", "needs source"),
        ('[apps."../a"]\nsource = "x"', "a name is"),
        ('[apps.a]\nsource = "x"\n[apps.A]\nsource = "y"', "twice"),
    ],
)
async def test_a_faulty_list_is_explained_and_stops_nothing_else(agent, page, text, cause):
    agent.write(APPS, text)
    agent.write("tides.md", page())
    assert cause in (await agent("/install")).content
    assert cause in (await agent("/install tides.md --project")).content
    await agent.ok("/install tides.md\n/install tides")
    assert cause in await agent.ok("/open app")


async def test_a_lock_with_a_merge_conflict_is_written_anew_only_by_an_update(agent, page):
    agent.write("tides.md", page())
    await agent.ok("/install tides.md --project")
    whole = shared_text(agent)
    agent.write(LOCK, "<<<<<<< HEAD\n")
    assert "--update" in (await agent("/install")).content
    await agent.ok("/install --update")
    assert shared_text(agent) == whole


async def test_a_linked_lock_overwrites_nothing(agent, page):
    agent.write("tides.md", page())
    agent.write(APPS, '[apps.tides]\nsource = "tides.md"\n')
    (agent.workspace / LOCK).symlink_to(agent.home / ".profile")
    assert "leads out of the project" in (await agent("/install --update")).content
    assert not (agent.home / ".profile").exists()


async def test_the_policy_judges_each_app_before_any_is_installed(agent, page):
    agent.write("tides.md", page())
    agent.write(APPS, '[apps.a]\nsource = "tides.md"\n[apps.b]\nsource = "tides.md"\n')

    policy, asked = agent.root / "policy.toml", []

    async def ask(question):
        asked.append(question.text)
        return "once"

    policy.write_bytes(b'[[rule]]\ndecision = "deny"\neffect = "install"\napp = "b"\n')
    assert (await agent("/install", mode="ask", ask=ask)).code == "DENIED"
    assert "not installed: a, b" in await agent.ok("/open app")
    assert not (agent.workspace / LOCK).exists()
    policy.unlink()
    await agent.ok("/install", mode="ask", ask=ask)
    (question,) = asked
    assert all(f"package {name}, from" in question for name in "ab")


async def test_a_source_behind_a_login_leaves_the_users_own_token_alone(agent, server, page):
    api = {"openapi": "3.0.0", "info": {}, "paths": {"/ping": {"get": {"responses": {}}}}}
    signed = f"Bearer {KEY}"
    url = server.route(
        "/api.json", lambda got: api if got.headers["Authorization"] == signed else (401, {}, "")
    )
    agent.write("own.md", page("sea", "$TOKEN | wc -c"))
    await agent.ok('/install own.md\n/set $TOKEN = "my-own-1"', "app:sea")
    agent.write(APPS, f'[apps.sea]\nsource = "{url}"\nauth = "bearer"\n')
    hint = (await agent("/install")).content.rpartition("app:sea: ")[2]
    assert hint == '/set --project $TOKEN = "…"'
    await agent.ok(hint.replace("…", KEY), "app:sea")
    assert "to set" not in await agent.ok("/install")
    assert (await agent.ok("/tool:sea.level", workspace=agent.home)).startswith("9")


async def test_a_github_branch_is_pinned_to_its_commit(
    agent, clone, server, commit, page, tmp_path
):
    def tarball(request):
        ref = request.path.rpartition("/")[2].replace("tarball", "HEAD")
        words = ["git", "-C", tmp_path / "tree", "archive", "--format=tgz", "--prefix=a/", ref]
        return subprocess.check_output(words)

    server.route("*", tarball)
    commit(tmp_path / "tree", {"tides/string.md": page()})
    agent.env["GITHUB_API_URL"] = server.url
    await agent.ok("/install gh:sea/apps/tides --project")
    commit(tmp_path / "tree", {"tides/string.md": page(word="high")})
    mate = clone()
    mate.env["GITHUB_API_URL"] = server.url
    assert "low" in await mate.ok("/install\n/tool:tides.level")


async def test_a_hosts_config_is_pinned_without_its_keys(agent, clone):
    servers = {"one": plain(API_KEY="${SEA_KEY}"), "two": plain(API_KEY=KEY)}
    agent.write(".mcp.json", json.dumps({"mcpServers": servers}))
    agent.env["SEA_KEY"] = "python"
    await agent.ok("/install .mcp.json --project")
    assert listed(agent)["two"] == {"source": "./.mcp.json#two"}
    assert KEY not in shared_text(agent)
    mate = clone()
    mate.write(".mcp.json", json.dumps({"mcpServers": servers}).replace(KEY, f"{KEY}-mate"))
    assert "Still to set: one $SEA_KEY." in await mate.ok("/install")
    await mate.ok('/set $SEA_KEY = "the-mates-own-1"\n/install', "app:one")
    assert await result(mate, "/tool:one.about")
    assert shared_text(mate) == shared_text(agent)
    mate.write(".mcp.json", json.dumps({"mcpServers": {**servers, "two": plain("--other")}}))
    assert (await mate("/install")).code == "CONFLICT"


@pytest.mark.parametrize(
    ("path", "secret"),
    [
        (f"/mcp?api_key={KEY}", KEY),
        ("/0b9c1a52-7f3e-4d2a-9c55-1e2f3a4b5c6d/mcp", "0b9c1a52-7f3e-4d2a-9c55-1e2f3a4b5c6d"),
    ],
)
async def test_a_key_in_a_servers_url_is_set_by_each_person(agent, clone, server, path, secret):
    server.route("*", lambda got: answer(got) if secret in got.path else (401, {}, ""))
    await agent.ok(f"/install '{server.url}{path}' --as sea --project")
    assert secret not in shared_text(agent)
    await agent.ok("/install")
    mate = clone()
    name = (await mate.ok("/install")).partition("Still to set: sea ")[2].partition(".")[0]
    assert "no actions" not in await mate.ok(f'/set {name} = "{secret}"\n/install', "app:sea")
    assert shared_text(mate) == shared_text(agent)


@pytest.mark.skipif(not bubblewrap(), reason="bubblewrap does not work here")
async def test_a_projects_app_installs_and_runs_in_the_sandbox(agent, commit, page):
    (agent.root / "policy.toml").write_bytes(b"sandbox = true")
    keep = "```act.keep\nCLI cp ./note $STRING_WORK_DIR/a && cat $STRING_WORK_DIR/a\n```\n"
    commit(agent.workspace / "tree", {"string.md": page(rest=keep), "note": "kept"})
    await agent.ok(f"/install file://{agent.workspace}/tree --project")
    assert (await agent.ok("/tool:tides.keep")).startswith("kept")


async def test_an_endpoint_is_pinned_by_its_schema_in_any_order(agent, server):
    sdl = ["type Query { tide: Int, port: String }"]

    def endpoint(request):
        if request.method == "GET":
            return 405, {}, f"No. This is request {len(server.requests)}."
        found = graphql_sync(build_schema(sdl[0]), json.loads(request.body)["query"])
        return {"data": found.data, "extensions": {"request": len(server.requests)}}

    await agent.ok(f"/install {server.route('/graphql', endpoint)} --project --as sea")
    sdl[0] = "type Query { port: String, tide: Int }"
    await agent.ok("/install")
    sdl[0] = "type Query { port: String }"
    assert (await agent("/install")).code == "CONFLICT"


async def test_a_command_shares_no_key_and_takes_none_from_the_environment(agent, clone):
    await agent.ok('/set $OTHER = "Zq8.plain-Looking"', "app:other")
    line = f"{sys.executable} -S {plain_server.__file__}"
    agent.env["TOKEN"] = "of-the-shell-1"
    await agent.ok(f'/install --mcp "{line} --token typed-1 Zq8.plain-Looking" --as sea --project')
    assert listed(agent)["sea"]["source"].endswith("--token ${TOKEN} ${OTHER}")
    assert "typed-1" not in await agent.ok("/exec echo typed-1")
    mate = clone()
    mate.env["TOKEN"] = "of-the-shell-2"
    mate.write(APPS, f"{shared_text(mate).partition('#')[0]}[apps.b]\nmcp = '{line}  \"x\"'\n")
    reply = await mate.ok("/install")
    assert "Still to set: sea $TOKEN, $OTHER." in reply
    assert "holds a secret" not in reply


async def test_a_skill_that_fails_only_when_staged_stops_no_other_from_being_listed(agent):
    for name in ("bad", "good"):
        agent.write(f"skills/{name}/SKILL.md", f"---\nname: {name}\n---\nText")
    agent.write("skills/bad/string.md/more.txt", "Its folder has the front page's name.")
    assert "Left out bad" in await agent.ok("/install ./skills --project")
    assert list(listed(agent)) == ["good"]

    agent.write(APPS, '[apps.bad]\nsource = "./skills/bad"\n[apps.other]\nsource = "./skills/good"')
    assert "bad" in (await agent("/install")).content
    assert not (await agent("/open app:other")).ok


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[apps.a]\r\nsource =\xa0"./a"', "no-break space"),
        ("[apps.a]\nsource = \u201c./a\u201d", "quotation mark"),
        ("```toml\n[apps.a]\n```", "'`'"),
    ],
)
async def test_a_character_that_came_with_pasting_is_named(agent, text, cause):
    agent.write(APPS, text)
    assert cause in (await agent("/install")).content
