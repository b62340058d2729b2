"""Several commands in one message, their bodies, and hints that reach what they were given for."""

import asyncio

import pytest


def files(agent):
    return {path.name: path.read_bytes() for path in agent.workspace.iterdir() if path.is_file()}


def hints(content):
    return content.rpartition("next: ")[2].split(" · ")


async def test_here_documents_let_edits_and_a_run_share_a_message(agent):
    content = await agent.ok(
        "/write run.sh <<END\necho one\n/open is text here\nEND\n"
        "/replace run.sh <<'X'\none\n/open is text here\n---\ntwo\nX\n"
        "/append run.sh <<END\r\necho $0\nEND\r\n"
        "/write empty <<END\nEND\n"
        "/set {v} <<END\n/help\nEND\n"
        "/exec <<END\nbash run.sh\nEND\n"
        "/exec cat <<END\n/help\nEND\n/exec echo last"
    )
    assert files(agent) == {"run.sh": b"echo two\necho $0\n", "empty": b""}
    assert '{v} = "/help"' in content
    assert "two\nrun.sh\n[7] exit: 0\n---\n/help\n[8] exit: 0\n---\nlast\n" in content


@pytest.mark.parametrize(
    "message",
    [
        "/write a\none\n/write b\ntwo",
        "/replace a\nold\n---\nnew\n/replace a\nnew\n---\nnewer",
        "/write run.sh\necho hi\n/exec bash run.sh",
        "/exec touch b\n/append a\n```\ncode\n```\n/tool:x.y",
    ],
)
async def test_a_command_inside_a_file_s_text_stops_everything(agent, message):
    agent.write("a", "old")
    reply = await agent(message)
    assert " <<END\nthe text\nEND\n" in reply.content
    assert (reply.code, files(agent)) == ("INVALID_PAYLOAD", {"a": b"old"})


@pytest.mark.parametrize(
    "message", ["/write a <<END\nno end", "/write a <<END", "/write a <<END\nx\nEND\nmore\nEND"]
)
async def test_a_here_document_must_end_once(agent, message):
    assert "Nothing ran" in (await agent(message)).content
    assert not files(agent)


async def test_paths_and_fenced_commands_are_text(agent):
    text = "/usr/bin/env\n/build\n// note\n````md\n```\n/open a\n```\n````\n    /help\n"
    await agent.ok(f"/write a\n{text}")
    assert files(agent) == {"a": text.encode()}


async def test_a_command_that_is_complete_ends_before_the_next(agent):
    content = await agent.ok(
        "/write a one\n/write b --empty\n/edit a\n"
        "/exec for i in 1 2; do\necho $i\ndone\n/exec echo 'x\n/help'\n/ls"
    )
    assert files(agent) == {"a": b"one", "b": b""}
    assert "1\n2\n[5] exit: 0\n---\nx\n/help\n[6] Listing" in content


async def test_a_switch_that_is_false_is_off(agent):
    await agent.install("a", "# A")
    (agent.root / "agents/default/packages/a/mine").touch()
    assert "stay" in await agent.ok("/uninstall a --purge=false")
    await agent.ok("/events.send default hi\n/events.clear --all=false")
    assert "1 unread event" in await agent.ok("/events")
    agent.write("f", "mine")
    assert (await agent("/write f --force=false\nnew")).code == "CONFLICT"
    for message in (
        "/write f --force false\nnew",
        "/events.clear --all no",
        "/write f --force=x\n",
    ):
        assert (await agent(message)).code == "INVALID_PAYLOAD"
    assert files(agent) == {"f": b"mine"}


@pytest.mark.parametrize(
    "message",
    [
        "/write my notes.txt\ntext",
        "/write my notes.txt\n",
        '/write f --content "hi"',
        "/write -x a",
    ],
)
async def test_a_doubtful_write_is_refused(agent, message):
    assert ((await agent(message)).code, files(agent)) == ("INVALID_PAYLOAD", {})


async def test_after_a_failure_only_independent_look_ups_run(agent):
    agent.write("a.txt", "needle\n")
    await agent.install("d", "```act.go\nCLI touch ran\n```", "default: go\n")
    reply = await agent(
        "/exec false\n/open a.txt\n/grep needle a.txt\n/help open\n/find shell\n/tool:d.go --help\n"
        "/open app:d\n/open @out\n/grep needle\n/open a.txt > copy\n/tool:d.go"
    )
    assert reply.code == "EXIT_1"
    assert [f"\n[{n}] " in reply.content for n in range(1, 12)] == [True] * 7 + [False] * 4
    assert list(files(agent)) == ["a.txt"]


@pytest.mark.parametrize("wrong", ["/ls --bogus", "/open a | sort", "/open a | jq '.['"])
async def test_a_command_that_is_known_to_be_wrong_stops_those_before_it(agent, wrong):
    reply = await agent(f"/exec touch ran\n{wrong}\n/help ls")
    assert "Command 2 of 3 failed. Not run: /exec touch ran" in reply.content
    assert "List a folder" in reply.content
    assert not files(agent)


async def test_the_error_of_a_long_batch_always_shows(agent):
    commands = ["/exec seq 150"] * 48 + ["/exec echo the cause; exit 3", "/exec true"]
    reply = await agent("\n".join(commands))
    assert "[49] ERROR(EXIT_3): exit: 3\n---\nthe cause" in reply.content
    assert len(reply.text) <= 8000


async def test_each_hint_reaches_what_it_was_given_for(agent, server, other_server):
    for name, each in (("stage", server), ("prod", other_server)):
        each.route("*", "", status=204)
        await agent.install(name, f"```act.drop\nDELETE {each.url}/all\n```")
    opened = await agent.ok("/open app:stage")
    await agent.ok("/open app:prod")
    done = await agent.ok(hints(opened)[0].replace("ID ARGS", "drop"))
    assert done.startswith("Done in app:stage")
    assert (len(server.requests), len(other_server.requests)) == (1, 0)

    written = await agent.ok("/write a.txt\nA")
    await agent.ok("/write b.txt\nB")
    await agent.ok(hints(written)[0])
    assert list(files(agent)) == ["b.txt"]

    cut = [await agent.ok(f"/exec yes {word} | head -5000") for word in ("first", "second")]
    await agent.restart()
    assert (await agent.ok(hints(cut[0])[0])).startswith("first\n")
    assert "second\n" in await agent.ok(hints(cut[1])[0])


async def test_a_hint_names_a_page_that_is_not_installed(agent, server):
    server.route("*", "ok", type="text/plain")
    pages = [f"/{name}/{'long' * 10}.md" for name in "ab"]
    for page in pages:
        server.route(page, "```act.go\nPOST go\n```")
    first = await agent.ok(f"/open {server.url}{pages[0]}")
    await agent.ok(f"/open {server.url}{pages[1]}")
    assert hints(first)[0] == "/act @page-1#ID ARGS"
    await agent.ok("/act @page-1#go")
    assert server.requests[-1].path == "/a/go"


async def test_a_reply_to_a_write_names_the_app(agent, server):
    await agent.install("shop", f"```act.add\nPOST {server.route('/x', {'id': 1})}\n```")
    await agent.ok("/open app:shop")
    assert (await agent.ok("/add")).startswith("Done in app:shop: HTTP 200.\n---\n")


async def test_many_calls_at_once_all_run(agent):
    replies = await asyncio.gather(*(agent(f"/exec echo {n} >> log") for n in range(25)))
    assert all(reply.ok for reply in replies)
    assert len(files(agent)["log"].split()) == 25


async def test_a_queued_command_s_hints_name_it(agent):
    await agent.ok("/set {_wait_seconds} = 1")
    _, queued = await asyncio.gather(agent("/exec sleep 60"), agent("/exec touch ran"))
    assert (await agent.ok(hints(queued.content)[1])).startswith("Killed `/exec touch ran`")
    assert (await agent.ok("/kill")).startswith("Killed `/exec sleep 60`")
