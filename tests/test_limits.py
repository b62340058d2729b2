"""Past a limit the refusal names it, and input made to be costly gets an answer.

Nothing here is timed: at these sizes, a cost that grew with the square would never finish.
"""

import gzip
import json
import os
import tarfile

import pytest

from string_runtime.body import MIB, Body
from string_runtime.effects.staging import unpack
from string_runtime.errors import TooLarge
from string_runtime.packages.importers import schemas
from string_runtime.sfmd.action_writer import format_action, parameter_name
from string_runtime.sfmd.parse import parse
from string_runtime.store.held import HeldResults

MANY = 200_000
ALIASES = "a0: &a0 [x, x]\n" + "".join(
    f"a{level}: &a{level} [*a{level - 1}, *a{level - 1}]\n" for level in range(1, 60)
)
API = "openapi: 3.0.0\ninfo: {title: t}\nservers: [{url: 'https://api.example'}]\n"
APP = "---\nname: p\ntype: app\n---\n"


def templated(template):
    return f"```act.go\nCLI echo '[1,2,3,4,5,6,7,8]'\n```\n```act.go.response\n{template}\n```\n"


def manifest(*files):
    return json.dumps({"files": [{"path": "string.md", "content": APP}, *files]})


def includes(levels, each):
    lines = "".join(f"[!include:b{n}](i{{0}}.md#b)\n" for n in range(each))
    return {f"i{n}.md": f"# b\n{lines.format(n + 1)}" for n in range(levels)} | {
        f"i{levels}.md": "# b\nthe end"
    }


# The files, a command, and what its reply must say.
CASES = {
    "command": ({}, "/write a\n" + "x" * 10 * MIB, "10 MiB"),
    "commands": ({}, "/ls\n" * 501, "500 commands"),
    "words": ({}, "/open" + " a" * (MANY + 1), "200,000 words"),
    "filters": ({}, "/ls" + " | head" * 51, "50 filters"),
    "words of a filter": ({}, "/ls | jq" + " --arg a b" * 700, "2,000 words"),
    "flags": ({}, "/write" + " --force" * 21 + " a\nx", "20 flags"),
    "pattern": ({}, "/grep " + "a" * 4001, "4,000 characters"),
    "pattern flags": ({"a": "a"}, "/grep -E '(?aLu)a' a", "Bad pattern"),
    "address": ({}, "/open file://[x#y", "well-formed"),
    "includes, 16 deep": (includes(16, 1), "/open i0.md", "the end"),
    "includes, 17 deep": (includes(17, 1), "/open i0.md", "at most 16 deep"),
    "includes that multiply": (includes(14, 3), "/open i0.md", "1000 blocks"),
    "directives": ({"a.md": "[!nav:" * MANY}, "/open a.md", "/more"),
    "definitions": ({"a.md": "[@a]:" * MANY + " x y"}, "/open a.md", "/more"),
    "frontmatter": ({"a.md": f"---\na: {'b' * 65_536}\n---\n"}, "/check a.md", "64 KiB"),
    "aliases": ({"a.md": f"---\ntype: app\n{ALIASES}tags: *a59\n---\n"}, "/install a.md", "alias"),
    "no-break space": ({"s/SKILL.md": "---\nname:\xa0n\n---\nx"}, "/install ./s", "app:n "),
    "Latin-1": ({"a.md": b"```act.a\nCLI echo Z\xfcrich\n```"}, "/open a.md", "not UTF-8"),
    "tangled shell": ({"a.md": f"```act.a\nCLI {'a=(' * 20_000}\n```"}, "/open a.md", "disabled"),
    "placeholders": ({"a.md": templated("{a}" * 501)}, "/open a.md", "500 placeholders"),
    "index": (
        {"a.md": templated(f"<{{Response.body.{'9' * 5000}}}>")},
        "/open a.md\n/act.go",
        "<>",
    ),
    "doubling": (
        {"a.md": templated('{a} = "x"' + '\n{a} = "{a}{a}"' * 60)},
        "/open a.md\n/act.go",
        "repeats far more",
    ),
    "nested JSON": ({"a.json": "[" * MANY + "]" * MANY}, "/open a.json", "/more"),
    "TOML key": ({"a.toml": "a." * MANY + "a = 1"}, "/verify a.toml", "100 parts"),
    "policy key": ({".string/policy.toml": "a." * MANY + "a = 1"}, "/ls", "100 parts"),
    "ignore rule": ({"a" * 100: "hit", ".gitignore": "*a" * 20 + "b"}, "/grep hit .", "1 match"),
    "API aliases": (
        {"a.yaml": API + ALIASES + "paths: {/a: {get: {summary: *a59, parameters: *a59}}}"},
        "/install a.yaml",
        "1 action",
    ),
    "API merges": (
        {"a.yaml": f"{API}m: &m {dict.fromkeys(range(5000))}\nn: [{'{<<: *m},' * 5000}]"},
        "/install a.yaml",
        "2,000,000 keys",
    ),
    "manifest syntax": ({"m.json": manifest()[:-1] + ",}"}, "/install m.json", "line 1 column"),
    "manifest repeat": (
        {"m.json": manifest({"path": "./string.md", "content": ""})},
        "/install m.json",
        "twice",
    ),
    "manifest surrogate": (
        {"m.json": manifest({"path": "\ud800", "content": ""})},
        "/install m.json",
        "surrogate",
    ),
}


@pytest.mark.parametrize("name", CASES)
async def test_bad_input_gets_a_short_answer(agent, name):
    files, command, expected = CASES[name]
    for path, content in files.items():
        agent.write(path, content)
    reply = await agent(command)
    assert reply.code != "INTERNAL_ERROR"
    assert expected in reply.content
    assert len(reply.text) <= 8000


@pytest.mark.parametrize(
    ("name", "limit", "command"),
    [
        ("a.md", 50, "/check a.md"),
        ("a.yaml", 100, "/install a.yaml"),
        ("p/data", 500, "/install ./p"),
        ("a.txt", 256, "/append a.txt\nx"),
    ],
)
async def test_a_file_past_its_limit_is_refused(agent, name, limit, command):
    agent.write("p/string.md", APP)
    os.truncate(agent.write(name, API), (limit + 2) * MIB)
    reply = await agent(command)
    assert not reply.ok
    assert f"{limit} MiB" in reply.content


async def test_a_reply_is_limited_once_decompressed(agent, server):
    bomb = gzip.compress(b"a" * 51 * MIB, 1)
    url = server.route("/a", bomb, headers={"Content-Encoding": "gzip"})
    assert "50 MiB" in (await agent(f"/open {url}")).content


def test_a_tarball_is_refused_by_what_it_would_unpack_to(tmp_path):
    member = tarfile.TarInfo("top/data")
    member.size = 501 * MIB
    with pytest.raises(TooLarge, match="500 MiB"):
        unpack(Body.of(gzip.compress(member.tobuf() + bytes(MIB))), "", tmp_path)


async def test_the_oldest_results_make_room(agent):
    services = agent.runtime.services
    services.held = HeldResults(services.database, agent.root / "held", limit=MIB)
    for _ in range(3):
        await agent.ok("/exec seq 70000")
    assert "made room" in (await agent("/open @out-1")).content
    assert "\n5\n" in await agent.ok("/open @out-2#L5")


async def test_schemas_that_combine_without_end_are_named(agent, monkeypatch):
    monkeypatch.setattr(schemas, "_MOST_JOINED", 2000)
    levels = "s0: &s0 {type: string}\n" + "".join(
        f"s{n + 1}: &s{n + 1} {{properties: {{a: *s{n}, b: *s{n}}}, oneOf: [*s{n}, *s{n}]}}\n"
        for n in range(30)
    )
    body = "{requestBody: {content: {application/json: {schema: *s30}}}}"
    agent.write("a.yaml", f"{API}{levels}paths: {{/a: {{post: {body}}}}}")
    assert "combine in over" in (await agent("/install a.yaml")).content


async def test_ten_redirects_are_followed(agent, server):
    for hop in range(11):
        server.route(f"/{hop}", status=302, headers={"Location": f"/{hop + 1}"})
    server.route("/11", "arrived")
    assert "more than 10" in (await agent(f"/open {server.url}/0")).content
    assert "arrived" in await agent.ok(f"/open {server.url}/1")


async def test_a_long_line_in_a_shell_topic_is_read_once(agent):
    reply = await agent(f"/open {'@out ' * 20_000}{' ' * MANY}\necho done", "bash:a")
    assert "done" in reply.content


async def test_a_link_to_itself_does_not_hide_its_folder(agent):
    (agent.workspace / "loop").symlink_to("loop")
    agent.write("a.md", "")
    assert "a.md\nloop" in await agent.ok("/ls")


def test_names_that_collide_stay_distinct():
    taken = set()
    for _ in range(2000):
        taken.add(parameter_name("名", taken))
    assert len(taken) == 2000


def test_only_a_newline_ends_a_line_of_a_body():
    source = "```act.a\nPOST /a\n  body:\n    one\u2028two\n     \n    three\n```\n"
    action = parse(source.encode()).actions["a"]
    assert parse(format_action(action).encode()).actions["a"] == action


async def test_no_range_or_match_shows_part_of_a_secret(agent, server):
    secret = "-----BEGIN KEY-----\nQQ: 1 QQ\nQQabcdefghijklmnop12\nQQtail==\n-----END KEY-----"
    agent.write("key.txt", text := f"top\n{secret}\nafter\n")
    url = server.route("/key", text, type="text/plain")
    await agent.ok("/exec cat key.txt; seq 9000")
    await agent.ok(f"/set $KEY\n{secret}", "app:a")
    for target in ("key.txt", "@out-1", url):
        for part in ("L3", "L1-L3", "L5-L7", "B20-B36"):
            assert "QQ" not in await agent.ok(f"/open {target}#{part}")
            assert "No matches" in await agent.ok(f"/grep Q {target}#{part}")
    assert "QQ" not in await agent.ok("/edit key.txt:L3-L5")
    assert "key.txt\n7:after" in await agent.ok("/grep after key.txt")
    assert "QQ" not in await agent.ok("/replace key.txt\nafter\n---\nlater")
