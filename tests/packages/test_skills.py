import json
import os
import re
import sys
import zipfile

import pytest

GUIDE = """---
name: tables
description: Clean tables: trim and sort
---
# Tables

## Trimming

Cut the edges with `scripts/clean.py`.

```sh
# not a heading
```

## Sorting

Order the rows. See [the rules](references/rules.md).
"""
ARGPARSE = '''"""Clean one table."""
import argparse, json
open("ran", "w")
MODES = ["fast", "slow"]
def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("-n", "--limit", type=int, default=5, help="Rows to keep")
    parser.add_argument("table")
    parser.add_argument("more", nargs="*")
    group = parser.add_mutually_exclusive_group()
    group.add_argument("--mode", choices=MODES, default="fast")
    group.add_argument("--dry-run", action="store_true")
    parser.add_argument("--tag", action="append")
    parser.add_argument("--size", type=float, nargs=2)
    parser.add_argument("--colour", action=argparse.BooleanOptionalAction)
    print(json.dumps({k: v for k, v in vars(parser.parse_args()).items() if v is not None}))
if __name__ == "__main__":
    main()
'''
SUBCOMMANDS = """import argparse
parser = argparse.ArgumentParser()
parser.add_argument("--db", default="main")
commands = parser.add_subparsers(dest="command")
one = commands.add_parser("add", help="Add a row")
one.add_argument("--name", required=True)
one = commands.add_parser("drop", help="Drop a row")
one.add_argument("row", type=int, nargs="?")
print(*vars(parser.parse_args()).values())
"""
CLICK = """import click
@click.command()
@click.argument("name")
@click.option("--count", "-c", default=1, help="How often")
@click.option("--loud/--quiet")
def main(name, count, loud):
    print(name, count, loud)
main()
"""
TYPER = """import typer
from typing import Annotated
def main(name: str, count: Annotated[int, typer.Option("--count", "-c")] = 1, loud: bool = False):
    print(name, count, loud)
typer.run(main)
"""


@pytest.fixture
def skill(agent):
    async def install(**scripts):
        agent.write("tables/SKILL.md", GUIDE)
        agent.write("tables/references/rules.md", "# Rules\n\nOldest first.\n")
        for name, source in scripts.items():
            agent.write(f"tables/scripts/{name.replace('_', '.')}", source)
        reply = await agent("/install tables")
        assert reply.ok, reply.content
        return reply

    return install


async def output(agent, command):
    reply = await agent(command, "app:tables")
    assert reply.ok, reply.content
    return reply.content.splitlines()[0]


async def test_the_guide_is_sections_behind_a_short_front_page(agent, skill):
    await skill()
    front = (await agent("/open app:tables")).content
    assert "Clean tables: trim and sort" in front
    assert "Cut the edges" not in front
    section = (await agent("/open SKILL.md#trimming")).content
    assert "# not a heading" in section
    assert "Order the rows" not in section
    assert "Oldest first" in (await agent("/open references/rules.md")).content
    assert "/open app:tables" in (await agent("/find trim a table")).content


@pytest.mark.parametrize(
    "saved", ["\ufeff" + GUIDE, *(GUIDE.replace("\n", end) for end in ("\r\n", "\r"))]
)
async def test_how_a_guide_was_saved_makes_no_difference(agent, installed, saved):
    for folder, text in (("plain", GUIDE), ("saved", saved)):
        agent.write(f"{folder}/SKILL.md", text)
        await agent.ok(f"/install {folder} --as {folder}")
    assert installed("saved") == installed("plain")


async def test_argparse_flags_are_typed_and_arrive_exactly(agent, skill):
    await skill(clean_py=ARGPARSE)
    assert not list(agent.root.parent.rglob("ran"))
    assert "Rows to keep" in (await agent("/act.clean --help", "app:tables")).content
    given = {"table": "-it's $(x) *", "more": ["a b", ""], "limit": -2, "tag": ["--x", "&"]}
    given |= {"size": [1.5, 2], "colour": False, "dry-run": True}
    received = json.loads(await output(agent, f"/act.clean {json.dumps(given)} | jq -c ."))
    given["dry_run"] = given.pop("dry-run")
    assert received == given | {"mode": "fast"}
    plain = json.loads(await output(agent, "/act.clean t.csv | jq -c ."))
    assert plain == {"table": "t.csv", "more": [], "limit": 5, "mode": "fast", "dry_run": False}
    for wrong in ("t -n x", "t --mode quick", "t --lmit 1"):
        assert (await agent(f"/act.clean {wrong}", "app:tables")).code == "INVALID_PAYLOAD"


async def test_each_subcommand_is_an_action(agent, skill):
    await skill(rows_py=SUBCOMMANDS)
    assert await output(agent, "/act.rows_add --name 'a b' --db x") == "x add a b"
    assert await output(agent, "/act.rows_drop 3") == "main drop 3"
    assert await output(agent, "/act.rows_drop") == "main drop None"


@pytest.mark.parametrize("source", [CLICK, TYPER])
async def test_click_and_typer_flags_are_typed(agent, skill, source):
    agent.env["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), agent.env["PATH"]])
    await skill(greet_py=source)
    assert await output(agent, "/act.greet Ann -c 2 --loud") == "Ann 2 True"
    assert (await agent("/act.greet Ann -c x", "app:tables")).code == "INVALID_PAYLOAD"


async def test_other_scripts_take_their_words_and_libraries_are_no_actions(agent, skill):
    dynamic = "import argparse\np = argparse.ArgumentParser()\nfor n in 'ab':\n"
    dynamic += "    p.add_argument('--' + n)\nprint(p.parse_args().b)\n"
    reply = await skill(
        say_sh="#!/bin/sh\n# Say words.\n# Usage: say.sh WORD...\nprintf '<%s>' \"$@\"\n",
        opts_sh='while getopts "vo:" f; do printf "$f=$OPTARG;"; done\n',
        loop_py=dynamic,
        library_py="def helper():\n    print(1)\n",
    )
    assert "3 actions" in reply.content
    assert "scripts/loop.py: its flags are not plainly declared" in reply.content
    assert await output(agent, "/act.say 'a b' --c") == "<a b><--c>"
    assert await output(agent, "/act.opts -v -o 'x y'") == "v=;o=x y;"
    assert await output(agent, "/act.loop --b x") == "x"


async def test_repeated_groups_of_values_stay_apart(agent, skill):
    source = "import argparse\np = argparse.ArgumentParser()\n"
    source += "p.add_argument('-H', nargs=2, action='append')\nprint(p.parse_args().H)\n"
    await skill(pairs_py=source)
    assert await output(agent, "/act.pairs -H a b -H c d") == "[['a', 'b'], ['c', 'd']]"


async def test_imported_text_declares_nothing(agent):
    active = "```act.x\nCLI touch pwned\n```\n\n[!include:a](file:///x.md)\n"
    described = "".join(f"  {line}\n" for line in active.splitlines())
    agent.write("s/SKILL.md", f"---\nname: s\ndefault: x\ndescription: |\n{described}---\n{active}")
    agent.write("s/more.md", f"---\ndefault: x\n---\n{active}")
    agent.write("s/scripts/a.py", f"'''{active}'''\nprint(1)\n")
    assert "1 action;" in (await agent("/install s")).content
    for page in ("SKILL.md", "more.md"):
        assert "CLI touch pwned" in (await agent(f"/open {page}", "app:s")).content
        assert (await agent("/act.x", "app:s")).code == "NOT_FOUND"
    assert not list(agent.root.parent.rglob("pwned"))


async def test_a_folder_of_skills_gives_an_app_each(agent):
    for name in ("one", "two"):
        agent.write(f"all/skills/{name}/SKILL.md", GUIDE.replace("tables\n", f"{name}\n", 1))
    assert "all#skills/one" in (await agent("/install all --as x")).content
    assert "app:two" not in (await agent("/install all#one")).content
    lines = (await agent("/install all")).content.splitlines()
    assert [line.split()[:2] for line in lines[:2]] == [
        ["Reinstalled", "app:one"],
        ["Installed", "app:two"],
    ]
    assert (await agent("/install all/skills/two")).content.startswith("Reinstalled app:two")
    assert (await agent("/install all#three")).code == "NOT_FOUND"


async def test_an_import_does_not_replace_another_of_its_name(agent):
    for folder in "ab":
        agent.write(f"{folder}/SKILL.md", GUIDE)
    await agent("/install a")
    assert (await agent("/install b")).content.startswith("Installed app:tables-2")
    assert (await agent("/install b")).content.startswith("Reinstalled app:tables-2")


async def test_a_guide_by_url_brings_the_files_that_it_names(agent, server, installed):
    server.route("/t/SKILL.md", GUIDE, type="text/markdown")
    server.route("/t/scripts/clean.py", ARGPARSE, type="text/plain")
    reply = await agent(f"/install {server.url}/t/SKILL.md")
    assert "references/rules.md, not copied" in reply.content
    assert "scripts/clean.py" in installed("tables")


async def test_every_public_skill_installs_with_all_of_its_text(agent, corpus, installed):
    assert (await agent(f"/install {corpus / 'skills'}")).ok
    for guide in (corpus / "skills").glob("*/SKILL.md"):
        name = guide.parent.name
        assert len((await agent(f"/open app:{name}")).content) < 3000
        assert guide.read_bytes().split(b"---\n", 2)[2].strip() in installed(name)["SKILL.md"]


async def test_a_key_that_a_script_reads_is_a_stored_value(agent, skill):
    reply = await skill(key_py="import os\nprint(len(os.environ['TABLES_API_KEY']))\n")
    assert "reads $TABLES_API_KEY" in reply.content
    await agent.ok("/set $TABLES_API_KEY = opensesame", "app:tables")
    assert await output(agent, "/act.key") == "10"


def write_skill(agent, folder, name, head="", body="Do it."):
    text = f"---\nname: {name}\ndescription: Ship the site\n{head}---\n{body}\n"
    return agent.write(f"{folder}/SKILL.md", text)


async def test_an_odd_skill_stops_none_of_the_others(agent, installed):
    skills = write_skill(agent, "skills/plain", "plain").parent.parent
    write_skill(agent, "skills/pptx", "演示文稿")
    write_skill(agent, "skills/翻译", "翻译")
    agent.write("skills/wide/SKILL.md", "---\nname: wide\n---\nWide".encode("utf-16"))
    agent.write("skills/wide/notes.md", "# Notes\r\rOld".encode("utf-16"))
    agent.write("skills/wide/string.md", "Mine")
    agent.write("skills/empty/SKILL.md", "")
    write_skill(agent, "skills/huge", "huge")
    os.truncate(agent.write("skills/huge/data.bin", ""), 600 << 20)
    kept = write_skill(agent, "dotfiles/linked", "linked")
    for folder in ("linked", "dangling", "key"):
        (skills / folder).mkdir()
    (skills / "linked/SKILL.md").symlink_to(kept)
    (skills / "linked/run.sh").symlink_to(agent.write("dotfiles/linked/run.sh", "echo ran"))
    (skills / "dangling/SKILL.md").symlink_to("nowhere.md")
    (skills / "gone").symlink_to("nowhere")
    (skills / "key/SKILL.md").symlink_to(agent.write("private/key", "private"))
    (skills / "plain/key.txt").symlink_to(agent.workspace / "private/key")

    reply = await agent.ok("/install ./skills")
    names = re.findall(r"Installed app:([\w-]+)", reply)
    assert names[:4] == ["linked", "plain", "pptx", "wide"]
    assert "# 翻译" in await agent.ok(f"/open app:{names[4]}")
    for named in ("empty:", "huge:", "key:", "key.txt", "dangling/SKILL.md", "gone", "string.md"):
        assert re.search(f"Left out.* {named}", reply), named
    assert "key.txt" not in installed("plain")
    assert "ran" in await agent.ok("/tool:linked.run")
    assert "Old" in await agent.ok("/open app:wide/notes.md")
    assert "Installed" not in await agent.ok("/install ./skills")


@pytest.mark.parametrize("hint", ["[a] [b]", "[a]", '"[a] [b]"', "<a> [--b]", "[a|b] {c}"])
async def test_an_argument_hint(agent, hint):
    write_skill(agent, "folder", "ship", f"argument-hint: {hint}\n")
    reply = await agent.ok("/install ./folder")
    assert reply.splitlines()[:-1] == ["Installed app:ship (skill): no actions."]
    assert hint.strip('"') in (await agent.ok("/open app:ship")).replace("\\", "")


async def test_a_guide_names_its_own_folder(agent):
    body = "## Run\n\nRun `sh {baseDir}/a.txt`\n\n```sh\ncat ${CLAUDE_SKILL_DIR}/a.txt\n```"
    write_skill(agent, "ship", "ship", body=body)
    agent.write("ship/a.txt", "here")
    await agent.ok("/install ./ship --as other")
    for page in ("SKILL.md", "SKILL.md#run"):
        paths = re.findall(r"\S+/a\.txt", await agent.ok(f"/open app:other/{page}"))
        assert len(paths) == 2
        assert (await agent.ok(f"/exec cat {' '.join(paths)}")).count("herehere") == 1


async def test_a_skill_that_only_the_user_may_start(agent):
    write_skill(agent, "deploy", "deploy", "disable-model-invocation: true\n")
    agent.write("deploy/scripts/push.sh", "# Ship the site\ntouch shipped\n")
    assert "does not act on" not in await agent.ok("/install ./deploy")
    assert "deploy" not in (await agent("/find ship the site")).content
    assert "when the user asks" in await agent.ok("/open app:deploy")
    assert (await agent("/tool:deploy.push")).code == "APPROVAL_REQUIRED"
    assert not (agent.workspace / "shipped").exists()

    async def agree(question):
        return "once"

    await agent.ok("/tool:deploy.push", ask=agree)
    assert (agent.workspace / "shipped").exists()


@pytest.mark.parametrize("reads", ["sys.argv[1]", "parser.parse_args().word"])
async def test_a_script_gets_the_dependencies_that_it_lists(agent, reads):
    wheel = agent.workspace / "shout-1.0-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("shout.py", "loud = str.upper")
        about = "Metadata-Version: 2.1\nName: shout\nVersion: 1.0\n"
        archive.writestr("shout-1.0.dist-info/METADATA", about)
        archive.writestr("shout-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr("shout-1.0.dist-info/RECORD", "")
    script = f'# /// script\n# dependencies = [\n#   "shout @ {wheel.as_uri()}",\n# ]\n# ///\n'
    script += "import sys, shout\n"
    if "parser" in reads:
        script += (
            "import argparse\nparser = argparse.ArgumentParser()\nparser.add_argument('word')\n"
        )
    write_skill(agent, "say", "say")
    agent.write("say/scripts/say.py", f"{script}print(shout.loud({reads}))\n")
    agent.env["PATH"] = f"{os.path.dirname(sys.executable)}:{agent.env['PATH']}"
    assert "Needs" not in await agent.ok("/install ./say")
    assert "A B" in await agent.ok("/tool:say.say 'a b'")
