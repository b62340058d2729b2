import asyncio
import os
import subprocess
import sys

import pytest

KEYED = "```act.key\nCLI printf '%s' \"${#API_KEY}\"\n```\n"


async def test_a_folder_is_copied_whole_and_the_reply_says_what_it_can_do(agent, page, installed):
    more = '```act.port\nGET https://api.tides.example/{p} -H "X-Key: $KEY"\n  p: string\n```\n'
    agent.write("tides/string.md", page(rest="```act.own\nCLI ./bin/own\n```\n"))
    agent.write("tides/ports/all.md", more)
    agent.write("tides/bin/own", "#!/bin/sh\necho mine\n")
    agent.write("tides/.env", "KEY=1")
    (agent.workspace / "tides/logo.png").write_bytes(b"\0\xff\r\n")
    assert (await agent("/install tides")).content == (
        "Installed app:tides: 3 actions; calls api.tides.example; runs shell commands; "
        "reads $KEY.\nLeft out .env.\n"
        'next: in topic app:tides: /set $KEY = "…"'
        " (or the user runs `string secret set tides KEY`) · /open app:tides"
    )
    assert set(installed("tides")) == {"string.md", "ports/all.md", "bin/own", "logo.png"}
    assert installed("tides")["logo.png"] == b"\0\xff\r\n"
    await agent.restart()
    assert "mine" in (await agent("/tool:tides.own")).content
    assert "--p" in (await agent("/act.port --help", "app:tides")).content


@pytest.mark.parametrize("name", ["string.md", "tides.md"])
async def test_one_page_brings_only_what_it_refers_to(agent, page, installed, name):
    rest = "[Ports](doc/ports.md) [Gone](gone.md)\n\n```act.py\nCLI python3 ./run/main.py\n```\n"
    agent.write(f"big/{name}", page(rest=rest))
    agent.write("big/doc/ports.md", "![map](../map.png)")
    agent.write("big/run/main.py", "import shared\nprint(shared.X)\n")
    for path in ("map.png", "run/shared.py", "run/other.py", "diary.md", "doc/more.md"):
        agent.write(f"big/{path}", "X = 7\n")
    assert "gone.md" in (await agent(f"/install big/{name}")).content
    wanted = {"string.md", "doc/ports.md", "map.png", "run/main.py", "run/shared.py"}
    assert set(installed("tides")) == wanted
    assert (await agent("/tool:tides.py")).content.startswith("7")
    assert (await agent("/install tides")).ok
    assert set(installed("tides")) == wanted


async def test_type_comes_from_a_flag_or_the_frontmatter(agent):
    agent.write("my notes.md", "```act.hi\nCLI echo hi\n```\n")
    assert "--app" in (await agent("/install 'my notes.md'")).content
    assert not (await agent("/install 'my notes.md' --app --tool")).ok
    assert "tool:my-notes" in (await agent("/install --tool 'my notes.md'")).content
    assert "my-notes" in (await agent("/open tool")).content


async def test_a_format_error_refuses_the_app_and_keeps_the_old_version(agent, page):
    agent.write("tides/string.md", page())
    await agent("/install tides")
    agent.write("tides/string.md", page(word="high"))
    agent.write("tides/more.md", "```act.x\nCLI echo {n}\n  n: numbr (requierd)\n```\n")
    reply = await agent("/install tides")
    assert (reply.code, "more.md:3" in reply.content) == ("FORMAT_ERROR", True)
    assert (await agent("/tool:tides.level")).content.startswith("low")


async def test_a_name_is_replaced_only_by_its_own_identity(agent, page):
    for folder, namespace in (("a", "sea"), ("b", "sea"), ("c", "lake")):
        agent.write(f"{folder}/string.md", page(word=folder, head=f"namespace: {namespace}\n"))
    await agent("/install a")
    assert (await agent("/install b")).ok
    refused = await agent("/install c")
    assert (refused.code, "--as tides-2" in refused.content) == ("CONFLICT", True)
    assert (await agent("/install c --as tides-2")).ok
    assert (await agent("/tool:tides.level")).content.startswith("b")
    assert (await agent("/tool:tides-2.level")).content.startswith("c")


async def test_secrets_follow_the_source_and_go_with_the_app(agent, page):
    async def key_length():
        return (await agent("/tool:tides.key")).content.split()[0]

    for folder in "ab":
        agent.write(f"{folder}/string.md", page(rest=KEYED))
    await agent("/install a")
    await agent("/set $API_KEY = opensesame", "app:tides")
    for same in ("tides", "a/string.md", "./a/"):
        await agent(f"/install {same}")
        assert await key_length() == "10"
    assert "without that one's stored values" in (await agent("/install b")).content
    assert await key_length() == "0"
    await agent("/uninstall tides")
    await agent("/install a")
    assert await key_length() == "0"


async def test_reinstalling_by_name_reads_the_source_and_refreshes_open_topics(agent, page):
    agent.write("src/string.md", page())
    await agent("/install src --as sea")
    await agent("/open", "app:sea")
    agent.write("src/string.md", page(word="high"))
    assert (await agent("/install sea")).content.startswith("Reinstalled app:sea")
    assert (await agent("/act.level", "app:sea")).content.startswith("high")


async def test_uninstall_removes_the_app_its_files_and_its_actions(agent, page, installed):
    agent.write("src/string.md", page())
    await agent("/install src")
    assert (await agent("/uninstall tides")).content.startswith("Uninstalled app:tides.")
    assert not installed("tides")
    assert (await agent("/tool:tides.level")).code == "NOT_FOUND"
    assert "tides" not in (await agent("/find tides level")).content
    assert (await agent("/uninstall tides")).code == "NOT_FOUND"


async def test_edits_to_an_installed_app_are_never_lost(agent, page, installed):
    agent.write("src/string.md", page())
    await agent("/install src")
    folder = agent.root / "agents/default/packages/tides"
    (folder / "extra.md").write_bytes(b"```act.extra\nCLI echo edited\n```\n")
    assert (await agent(f"/install {folder}")).ok
    assert (await agent("/tool:tides.extra")).content.startswith("edited")
    assert "edited files" in (await agent("/install tides")).content
    assert list(agent.root.glob("agents/default/replaced/tides-*/extra.md"))
    (folder / "notes.txt").write_bytes(b"mine")
    assert "stay" in (await agent("/uninstall tides")).content
    assert "notes.txt" in installed("tides")
    await agent(f"/install {folder}")
    await agent("/uninstall tides --purge")
    assert not installed("tides")


@pytest.mark.parametrize("source", ["app", "app/string.md"])
async def test_a_link_out_of_the_package_is_refused(agent, page, installed, source):
    agent.write("private.md", "private")
    agent.write("app/string.md", page(rest="[More](more.md)\n"))
    (agent.workspace / "app/more.md").symlink_to("../private.md")
    assert "out of the package" in (await agent(f"/install {source}")).content
    assert not installed("tides")


async def test_an_include_out_of_the_package_is_refused(agent, page):
    agent.write("app/string.md", page(rest="[!include:a](../private.md)\n"))
    assert "out of the package" in (await agent("/install app")).content


async def test_links_inside_the_package_are_followed_and_loops_end(agent, page, installed):
    agent.write("app/string.md", page())
    (agent.workspace / "app/again.txt").symlink_to("string.md")
    (agent.workspace / "app/loop").symlink_to(".")
    os.mkfifo(agent.workspace / "app/pipe")
    assert "Left out loop, pipe." in (await agent("/install app")).content
    assert set(installed("tides")) == {"string.md", "again.txt"}


async def test_a_name_cannot_be_a_path(agent, page, installed):
    agent.write("app/string.md", page(name="../../x"))
    assert (await agent("/install app")).content.startswith("Installed app:x:")
    assert not (await agent("/install app --as ..")).ok
    assert installed("x")


async def test_a_package_past_the_limit_is_refused_before_it_is_copied(agent, page):
    agent.write("app/string.md", page())
    with (agent.workspace / "app/sparse").open("wb") as file:
        file.truncate(501 << 20)
    assert (await agent("/install app")).code == "TOO_LARGE"


@pytest.mark.parametrize(
    ("name", "text"), [("a.json", '{"a": 1}'), ("a.html", "<html></html>"), ("a.md", "")]
)
async def test_what_is_no_app_is_refused(agent, name, text):
    agent.write(name, text)
    assert (await agent(f"/install {name} --app")).code == "INVALID_TARGET"


async def test_the_reply_names_what_is_lacking_and_how_to_get_it(agent, page):
    commands = ("no-such-tool-q | cat", "python3 ./a.py", "./gone.sh")
    rest = "".join(f"```act.a{n}\nCLI {text}\n```\n" for n, text in enumerate(commands))
    agent.write("app/string.md", page(rest=rest))
    agent.write("app/a.py", "import json, own\ntry:\n  import spare_q\nexcept ImportError:\n  pass")
    agent.write("app/own.py", "import no_such_module_q\nopen('ran', 'w')")
    agent.write("app/requirements.txt", "# pinned\nno-such-dist-q>=2\n")
    missing, program, python = (await agent("/install app")).content.splitlines()[1:4]
    assert missing == "Missing from the app: gone.sh"
    assert program.startswith("Needs no-such-tool-q: ")
    assert python.startswith("Needs no-such-dist-q, no_such_module_q: python3 -m pip install -r ")
    assert not list(agent.root.parent.rglob("ran"))


async def test_two_installs_of_one_name_at_once_leave_one_whole_version(agent, page, installed):
    for version in "abcd":
        agent.write(f"{version}/string.md", page(word=version, head=f"title: {version}\n"))
        for number in range(20):
            agent.write(f"{version}/{version}{number}.txt", version)
    replies = await asyncio.gather(*(agent(f"/install {each}", each) for each in "abcd"))
    assert all(reply.ok for reply in replies)
    version = (await agent("/tool:tides.level")).content[0]
    assert {name[0] for name in installed("tides") if name != "string.md"} == {version}


KILLED_INSTALL = """
import asyncio, os, sys
from string_runtime.api.runtime import Runtime
from pathlib import Path

def die(event, arguments):
    if event == sys.argv[2] and sys.argv[3] in str(arguments):
        os.kill(os.getpid(), 9)

async def main():
    async with Runtime(Path(sys.argv[1])) as runtime:
        sys.addaudithook(die)
        await runtime.execute("main", "/install new")

asyncio.run(main())
"""


@pytest.mark.parametrize(
    ("event", "argument", "version"),
    [
        ("open", "new/new.md", "old"),
        ("os.rename", "/old", "new"),
        ("os.rename", "/new", "new"),
        ("os.remove", "old.md", "new"),
    ],
)
async def test_kill_9_leaves_one_whole_version(agent, page, installed, event, argument, version):
    for each in ("old", "new"):
        agent.write(f"{each}/string.md", page(word=each))
        agent.write(f"{each}/{each}.md", f"```act.only_{each}\nCLI echo {each}\n```\n")
    await agent("/install old")
    command = [sys.executable, "-c", KILLED_INSTALL, agent.root, event, argument]
    assert subprocess.run(command, cwd=agent.workspace).returncode == -9
    await agent.restart()
    assert (await agent("/tool:tides.level")).content.startswith(version)
    assert (await agent(f"/tool:tides.only_{version}")).ok
    assert set(installed("tides")) == {"string.md", f"{version}.md"}
    await agent("/install old")
    assert not list(agent.root.glob("agents/default/.staging/*"))


async def test_every_public_app_installs(agent, corpus):
    apps = sorted(path for path in (corpus / "apps").iterdir() if path.is_dir())
    replies = [await agent(f"/install {app} --as {app.name}") for app in apps]
    assert [reply.content for reply in replies if not reply.ok] == []
    assert (await agent("/open app")).content.startswith(f"{len(apps)} apps\n")


async def test_a_file_that_the_policy_hides_is_not_copied(agent, page, installed):
    (agent.root / "policy.toml").write_bytes(b'[[rule]]\npath = "*.pem"\ndecision = "deny"\n')
    agent.write("app/string.md", page())
    agent.write("app/key.pem", "private")
    assert "Left out key.pem." in await agent.ok("/install app")
    assert set(installed("tides")) == {"string.md"}
