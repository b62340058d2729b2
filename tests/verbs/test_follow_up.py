"""What a later command refers to (`/more`, `@out`, a shortcut, a block) is what was meant."""

import json
import re

import pytest

LONG = "".join(f"Line {n} of a long text.\n" for n in range(500))
ECHO = "```act.echo\nCLI printf '<%s>' {v}\n  v: string\n```\n"


async def test_more_says_what_it_continues_after_another_reply(agent):
    agent.write("long.txt", LONG * 3)
    await agent.ok("/open long.txt")
    assert (await agent.ok("/more")).startswith("Line ")
    await agent.ok("/more | grep -c Line")
    await agent.restart()
    assert (await agent.ok("/more")).startswith("More of long.txt\n---\nLine ")
    assert (await agent.ok("/more")).startswith("Line ")
    assert (await agent("/open long.txt\n/more")).code == "INVALID_PAYLOAD"


@pytest.mark.parametrize(("first", "read"), [("next: x\n", False), ("<\\/script>\n", True)])
@pytest.mark.parametrize("rest", ["", LONG])
async def test_a_file_is_read_unless_some_part_was_shown_changed(agent, first, read, rest):
    agent.write("a.txt", first + rest)
    await agent.ok("/open a.txt")
    if rest:
        await agent.ok("/more")
    assert (await agent("/write a.txt\nnew")).ok == read


async def test_out_is_the_last_action_s_raw_result(agent):
    agent.write("rows.json", json.dumps([{"id": n, "name": f"row {n}"} for n in range(2000)]))
    page = "```act.rows\nCLI cat rows.json; seq 9000 >&2\n```\n```act.quiet\nCLI true\n```\n"
    await agent.install("a", page + ECHO)
    await agent.ok("/tool:a.rows")
    assert (await agent.ok("/open @out | jq length")).startswith("2000\n")
    reply = await agent("/tool:a.quiet\n/tool:a.echo @out")
    assert "The previous command left no @out" in reply.content


async def test_a_held_result_s_links_keep_their_origin(agent, server):
    server.route("/news", "See [Today](/today).")
    server.route("/today", "Calm.")
    await agent.install("a", f"```act.news\nGET {server.url}/news\n```")
    await agent.ok("/tool:a.news")
    assert "[Today][@today]" in await agent.ok("/open @out-1")
    assert "Calm." in await agent.ok("/open @today")


async def test_each_line_of_a_message_keeps_its_apostrophe(agent):
    await agent.install("a", ECHO)
    reply = await agent.ok("/echo O'Brien\n/echo D'Arcy", "app:a")
    assert reply.startswith("[1] <O'Brien>\n[2] <D'Arcy>\n")


async def test_a_heading_is_never_taken_for_a_numbered_repeat(agent):
    agent.write("a.md", "# Step\n\none\n\n# Step\n\ntwo\n\n# Step 2\n\nthree\n\n# Part 2\n")
    assert "three" in await agent.ok("/open a.md#step-2")
    assert "two" in await agent.ok("/open a.md#step-3")
    assert (await agent("/open a.md#part-1")).code == "BLOCK_NOT_FOUND"


async def test_one_name_for_two_targets_gives_two_shortcuts(agent):
    agent.write("part.md", "# Part\n\n[@go Three](three.txt)")
    agent.write("a.md", "[@go One](one.txt) [@go Two](two.txt)\n\n[!include:part](part.md)\n")
    view = await agent.ok("/open a.md")
    assert "[One][@go] [Two][@go2]" in view
    assert "[Three][@three]" in view
    assert "/one.txt" in await agent.ok("/info @go")


async def test_only_a_local_page_s_link_is_passed_as_a_path(agent, server):
    await agent.install("a", ECHO)
    agent.write("a.md", "[@data Data](data.csv)")
    await agent.ok("/open a.md")
    assert f"<{agent.workspace}/data.csv>" in await agent.ok("/tool:a.echo @data")
    page = server.route("/p.md", f"[Notes][n]\n\n[n]: {agent.workspace.as_uri()}/a.md")
    await agent.ok(f"/open {page}")
    assert "<file://" in await agent.ok("/tool:a.echo @notes")


async def test_a_default_action_sees_its_own_page_as_current(agent):
    await agent.install("a", '```act.go\nCLI echo "at $CURRENT_FILE"\n```', "default: go\n")
    await agent.ok("/open a")
    await agent.ok("/open app:a")
    assert "packages/a/string.md" in await agent.ok("/open app:a")
    await agent.ok("/open .")
    assert "packages/a/string.md" in await agent.ok("/back")


async def test_an_app_topic_in_another_letter_case_is_the_same_app(agent):
    await agent.install("shop", "```act.go\nCLI echo $CITY {unit}\n```")
    await agent.ok("/set $CITY = Oslo\n/set {unit} = km", "app:Shop:north")
    assert (await agent.ok("/go", "app:Shop:north")).startswith("Oslo km\n")


async def test_a_linked_secret_is_pinned_by_every_page_of_its_app(agent, server):
    server.route("/me", {"ok": True})
    server.route("/a/string.md", "---\nname: a\ntype: app\n---\n[Account](account.md)")
    server.route("/a/account.md", f'```act.me\nGET {server.url}/me -H "Key: $KEY"\n```')
    await agent.ok(f"/install --link {server.url}/a/string.md")
    assert server.url in await agent.ok("/set $KEY = kept-secret", "app:a")
    await agent.ok("/tool:a.me")
    assert server.requests[-1].headers["Key"] == "kept-secret"


async def test_the_audit_names_what_was_set_but_never_its_value(agent):
    await agent("/set $KEY = never-stored")
    await agent("/sett $PIN = never-stored")
    audit = await agent.ok("/audit", "system")
    assert "/set $KEY\n" in audit
    assert "/sett $PIN\n" in audit
    assert "never-stored" not in audit


async def test_a_template_does_not_hide_a_reply_that_it_cannot_read(agent, server):
    template = "```act.go.response\nfor: i in Response.body.items\n- {i}\nend:\n```"
    await agent.install("a", f"```act.go\nGET {server.url}/x\n```\n{template}")
    server.route("/x", {"error": "slow down"})
    assert await agent.ok("/tool:a.go") == (
        "The reply has no field that the app reads.\nnext: /open @out-1"
    )
    server.route("/x", {"items": []})
    assert (await agent.ok("/tool:a.go")).startswith("Done")


async def test_a_template_shows_output_without_its_colours(agent):
    page = "```act.go\nCLI printf '\\033[32mok\\033[0m'\n```\n"
    await agent.install("a", page + "```act.go.response\n{Response.body}!\n```")
    assert (await agent.ok("/tool:a.go")).startswith("ok!\n")


async def test_loops_that_multiply_are_refused(agent, server):
    loops = "".join(f"for: i{n} in Response.body\n" for n in range(12)) + "x\n" + "end:\n" * 12
    server.route("/list", list(range(50)))
    page = f"---\ndefault: go\n---\n```act.go\nGET /list\n```\n```act.go.response\n{loops}```"
    assert "repeats far more" in (await agent(f"/open {server.route('/p.md', page)}")).content


async def test_the_rest_of_a_long_failure_has_an_address(agent, server):
    server.route("/x", {"detail": "x" * 3000, "field": "title"}, status=422)
    await agent.install("a", f"```act.go\nPOST {server.url}/x\n```")
    assert "next: /open @out-1" in (await agent("/tool:a.go")).content
    assert (await agent.ok("/open @out-1 | jq -r .field")).startswith("title\n")


async def test_two_assignments_on_a_line_are_never_one_value(agent):
    await agent.install("a", "```act.go\nCLI echo $CITY $REGION\n```")
    assert not (await agent('/set $CITY = "Oslo" $REGION = "East"', "app:a")).ok
    reply = await agent.ok('/set $CITY = "Oslo" && /set $REGION = East; /go', "app:a")
    assert "[3] Oslo East\n" in reply


async def test_info_answers_when_the_open_file_is_gone(agent):
    path = agent.write("a.md", "# A")
    await agent.ok("/open a.md")
    path.unlink()
    assert "open: nothing. No file a.md." in await agent.ok("/info")


async def test_nothing_is_confirmed_in_a_topic_that_was_just_closed(agent):
    reply = await agent("/topics close\n/set a = 1")
    assert reply.code == "CONFLICT"
    assert "{a}" not in reply.content


async def test_a_link_in_a_file_that_is_not_installed_runs_no_program(agent):
    page = "[Docs](act:go?v=1)\n```act.go\nCLI touch ran{v}\n  v: string\n```\n"
    agent.write("README.md", page + "```act.go.response\n[Again](act:go?v=2)\n```")
    await agent.ok("/open README.md")
    refusal = await agent("/open @docs")
    assert not refusal.ok
    assert not (agent.workspace / "ran1").exists()
    await agent.ok(refusal.content.rpartition(" · ")[2])
    await agent.ok("/open @again")
    assert sorted(path.name for path in agent.workspace.glob("ran*")) == ["ran1", "ran2"]


async def test_a_value_that_is_a_path_of_its_site_opens_there(agent, server):
    template = "for: i in Response.body\n{@post} = posts/{i}.md\n{@post}\nend:"
    page = f"```act.list\nGET /list\n```\n```act.list.response\n{template}\n```"
    server.route("/list", ["tides"])
    server.route("/news/posts/tides.md", "High at noon.")
    await agent.ok(f"/open {server.route('/news/index.md', page)}")
    assert "Actions here: /list\n" in await agent.ok("/help")
    await agent.ok("/list")
    assert "High at noon." in await agent.ok("/open @post-1")


async def test_in_a_batch_each_address_stands_beside_its_own_result(agent):
    agent.write("r.json", json.dumps([{"id": n, "url": f"https://e.org/{n}"} for n in range(9)]))
    await agent.install("a", "```act.rows\nCLI cat r.json\n```")
    first, second = (await agent.ok("/tool:a.rows\n/tool:a.rows")).split("[2]")
    assert "(/open @out-1 | jq" in first
    assert "(/open @out-2 | jq" in second
    assert "@out-3" in await agent.ok("/tool:a.rows | head 2")


async def test_files_of_a_batch_are_read_only_once_they_were_shown(agent):
    for n in range(40):
        agent.write(f"{n}.txt", "line\n" * 80)
    await agent.ok("\n".join(f"/open {n}.txt" for n in range(40)))
    assert (await agent("/write 39.txt\nnew")).code == "CONFLICT"
    await agent.ok("/open 38.txt\n/open 39.txt")
    await agent.ok("/write 38.txt\nnew")


async def test_filtered_output_is_saved_with_its_urls(agent):
    await agent.install("a", "```act.go\nCLI echo one; echo see https://e.org/a\n```")
    await agent.ok("/tool:a.go | grep see > a.txt")
    assert (agent.workspace / "a.txt").read_bytes() == b"see https://e.org/a\n"


async def test_a_template_gets_html_as_markdown_and_never_raw_bytes(agent, server):
    page = f"```act.go\nGET {server.url}/x\n```\n```act.go.response\nGot {{Response.body}}\n```"
    await agent.install("a", page)
    server.route("/x", "<main><p>Calm <b>seas</b> today.</p></main>", type="text/html")
    assert (await agent.ok("/tool:a.go")).startswith("Got Calm **seas** today.\n")
    server.route("/x", b"PK\x03\x04" + bytes(200), type="application/zip")
    assert "> FILE" in await agent.ok("/tool:a.go")


async def test_an_id_made_from_a_secret_is_masked(agent):
    await agent.ok("/set $KEY = Zx9SecretKeyQ7", "app:a")
    agent.write("a.md", "# Zx9SecretKeyQ7\n\n[Zx9SecretKeyQ7](https://e.org)")
    assert "zx9" not in (await agent.ok("/open a.md\n/outline\n/nav page")).lower()


async def test_a_percent_encoded_link_opens(agent):
    agent.write("a b.md", "Found.")
    agent.write("a.md", "[Other](a%20b.md)")
    assert "[Other][@other]" in await agent.ok("/open a.md")
    assert "Found." in await agent.ok("/open @other")


async def test_the_app_that_help_shows_works(agent):
    assert (await agent.ok("/find write an app")).startswith("/help ")
    guide = await agent.ok("/help app")
    agent.write("notes/string.md", guide[guide.index("---") : guide.index("Other types")])
    assert (await agent.ok("/check notes")).startswith("No problems")
    await agent.ok("/install notes\n/tool:notes.add 'a b'")
    assert (agent.workspace / "notes.txt").read_bytes() == b"a b\n"


async def test_more_follows_a_large_file_that_grows_but_not_one_that_is_rewritten(agent):
    agent.write("log.txt", LONG * 400)
    await agent.ok("/open log.txt")
    agent.write("log.txt", LONG * 401)
    await agent.ok("/more")
    agent.write("log.txt", "Another run\n" + LONG * 401)
    assert (await agent("/more")).code == "CONFLICT"


@pytest.mark.parametrize(
    ("cmd", "hint"),
    [
        ("/audit --help", "in topic system: /audit --help"),
        ("/help stats", "in topic system: /help stats"),
        ("/open 127.0.0.1:8000", "/open http://127.0.0.1:8000"),
        ("/open localhost:8000/x", "/open http://localhost:8000/x"),
        ("/open example.org/x", "/open https://example.org/x"),
        ("/open notes.md:12", "/open ."),
    ],
)
async def test_a_command_for_another_place_is_pointed_there(agent, cmd, hint):
    assert f"\nnext: {hint}" in (await agent(cmd)).content


async def test_a_reinstall_names_both_versions(agent):
    await agent.install("a", "# A", "version: 1.9\n")
    assert "Version 1.9 is now 1.10." in await agent.install("a", "# A", "version: 1.10\n")


async def test_more_can_share_a_message(agent):
    agent.write("long.txt", "".join(f"line {number}\n" for number in range(900)))
    hint = re.search(r"/more \S+", await agent.ok("/open long.txt"))[0]
    agent.write("other.txt", "".join(f"rows {number}\n" for number in range(900)))
    second = re.search(r"/more \S+", await agent.ok("/open other.txt"))[0]
    both = await agent.ok(f"{hint}\n{second}\n/exec echo also")
    assert "line 899" in both and "rows 899" in both and "also" in both
    assert (await agent(hint)).code == "NOT_FOUND"
