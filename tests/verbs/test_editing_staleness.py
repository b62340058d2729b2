"""An edit that relies on an earlier view never lands on text that the topic has not seen."""

import asyncio
import os

import pytest

TEN = "".join(f"line {number}\n" for number in range(1, 11))


@pytest.fixture
def file(agent):
    agent.write("f.txt", TEN)
    return agent.workspace / "f.txt"


@pytest.mark.parametrize("view", ["/open", "/edit"])
@pytest.mark.parametrize("edit", ["/replace f.md:L4\nx", "/write f.md#b\nx", "/write f.md\nx"])
async def test_an_outside_change_is_shown_even_at_the_same_size_and_time(agent, view, edit):
    path = agent.workspace / "f.md"
    path.write_bytes(b"# A\na\n# B\nold\n")
    await agent(f"{view} f.md")
    before = path.stat()
    path.write_bytes(b"# A\na\n# B\nnew\n")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    await agent.restart()
    for _ in range(2):
        reply = await agent(edit)
        assert reply.code == "CONFLICT"
        assert "4 - old\n4 + new" in reply.content
    await agent(f"{view} f.md")
    path.touch()
    assert (await agent(edit)).ok


async def test_a_large_file_is_guarded_too(agent):
    agent.write("big.txt", TEN * 30_000)
    await agent("/open big.txt#L4")
    assert (await agent("/replace big.txt:L4\nx")).ok
    agent.write("big.txt", "first\n" + TEN * 30_000)
    reply = await agent("/replace big.txt:L4\ny")
    assert (reply.code, "4 | line 3" in reply.content) == ("CONFLICT", True)


@pytest.mark.parametrize(
    ("text", "view"),
    [
        ("# A\na\n# B\nb\n", "/open f.md#a"),
        ("# A\na\n# B\nb\n", "/edit f.md:L1-L3"),
        ("# A\na\n# B\nb\n", "/open f.md | head 1"),
        ("# A\na\n# B\nb\n", "/verify f.md"),
        ("# A\na\n# B\nb\n", "/replace f.md\nb\n---\nc"),
        ("words\n\n" * 3000, "/open f.md"),
        ("words\n\n" * 3000, "/edit f.md"),
        ("[a](https://example.com/a)\n", "/open f.md"),
        ("```act.a\nCLI true\n```\n", "/open f.md"),
    ],
    ids=range(9),
)
async def test_a_partial_view_does_not_allow_an_overwrite(agent, text, view):
    agent.write("f.md", text)
    assert (await agent(view)).ok
    assert (await agent("/write f.md\nx")).code == "CONFLICT"


async def test_parts_add_up_to_a_whole_read(agent, file):
    await agent("/edit f.txt:L1-L4")
    await agent("/edit f.txt:L5-")
    assert (await agent("/write f.txt\n" + TEN * 200)).ok
    reply = await agent("/edit f.txt", topic="other")
    while "/more" in reply.content.rpartition("\n")[2]:
        assert (await agent("/write f.txt\nx", topic="other")).code == "CONFLICT"
        reply = await agent("/more", topic="other")
    assert (await agent("/write f.txt\nx", topic="other")).ok


async def test_a_view_that_masked_a_secret_is_not_a_whole_read(agent):
    await agent("/set $KEY = hunter2hunter2", topic="app:x")
    agent.write(".env", "KEY=hunter2hunter2\n")
    assert "[secret:KEY]" in (await agent("/edit .env")).content
    assert (await agent("/write .env\nKEY=\n")).code == "CONFLICT"


async def test_bytes_that_are_not_utf8_are_shown_escaped_and_not_rewritten(agent, file):
    file.write_bytes(b"M\xfcller\n")
    assert "1 | M\\xfcller" in (await agent("/edit f.txt")).content
    assert (await agent("/write f.txt\nM\\xfcller!\n")).code == "CONFLICT"


async def test_own_edits_need_no_new_read(agent, file):
    await agent("/edit f.txt")
    for command in (
        "/replace f.txt:L9\na\nb",
        "/replace f.txt:L2\nc",
        "/replace f.txt:L4-L5\nd",
        "/undo",
        "/replace f.txt:L4-L5\ne",
        "/append f.txt\nf\n",
        "/write f.txt\ng\nh\n",
        "/replace f.txt:L2\ni",
    ):
        assert (await agent(command)).ok, command
    assert file.read_bytes() == b"g\ni\n"


async def test_a_shifted_number_is_refused_until_the_edit_is_sent_again(agent, file):
    await agent("/edit f.txt")
    await agent("/replace f.txt:L2\na\nb\nc")
    refusal = await agent("/replace f.txt:L5\nfive")
    assert refusal.code == "CONFLICT"
    assert "moved L5 to L7" in refusal.content
    assert "5 | line 3\n…\n7 | line 5\nnext: /replace f.txt:L7" in refusal.content
    assert (await agent("/replace f.txt:L7\nseven")).code == "CONFLICT"
    assert (await agent("/replace f.txt:L7\nfive")).ok
    assert (await agent("/replace f.txt:L9\nseven")).ok
    assert b"line 4\nfive\nline 6\nseven\nline 8" in file.read_bytes()


async def test_only_the_lines_shown_again_are_fresh(agent, file):
    await agent("/edit f.txt")
    agent.write("f.txt", "new\n" + TEN)
    await agent("/edit f.txt:L2-L3")
    assert (await agent("/replace f.txt\nline 9\n---\nnine")).ok
    assert (await agent("/replace f.txt:L2\nx")).ok
    assert "1 + new" in (await agent("/replace f.txt:L6\nx")).content
    assert (await agent("/replace f.txt:L6 --force\nx")).ok


async def test_two_topics_editing_at_once_lose_nothing(agent, file):
    await agent("/edit f.txt")
    replies = await asyncio.gather(
        *(agent(f"/replace f.txt\nline {n}\n---\nrow {n}", topic=f"t{n}") for n in range(2, 10))
    )
    assert all(reply.ok for reply in replies)
    assert file.read_bytes().count(b"row") == 8
    assert (await agent("/replace f.txt:L1\nx")).code == "CONFLICT"


async def test_a_redirect_is_guarded_and_undoable(agent, file):
    agent.write("source.txt", "a\r\n")
    assert (await agent("/open source.txt > f.txt")).code == "CONFLICT"
    await agent("/open f.txt")
    assert (await agent("/open source.txt > f.txt")).ok
    assert file.read_bytes() == b"a\r\n"
    await agent("/undo")
    assert file.read_bytes() == TEN.encode()


async def test_undo_goes_far_back_across_a_restart(agent):
    await agent("/write a/b/f.txt\n0")
    for number in range(30):
        await agent(f"/replace a/b/f.txt\n{number}\n---\n{number + 1}")
    await agent.restart()
    assert (await agent("/undo", topic="other")).code == "NOT_FOUND"
    for number in reversed(range(30)):
        await agent("/undo")
        assert (agent.workspace / "a/b/f.txt").read_bytes() == b"%d" % number
    await agent("/undo")
    assert not list(agent.workspace.iterdir())


async def test_undo_never_loses_an_outside_change_and_can_pass_it(agent, file):
    await agent("/write a.txt a")
    await agent("/write b.txt b")
    await agent("/append f.txt\nmine\n")
    agent.write("f.txt", TEN + "theirs\n")
    refusal = await agent("/undo")
    assert (refusal.code, "11 + theirs" in refusal.content) == ("CONFLICT", True)
    for command in ("/undo a.txt", "/undo --skip", "/undo"):
        assert (await agent(command)).ok
    assert list(agent.workspace.iterdir()) == [file]
    assert file.read_bytes().endswith(b"theirs\n")
