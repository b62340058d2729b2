import asyncio
import os

import pytest

APP = """```act.gate
CLI echo $$ > pid; echo waiting; read line < gate; echo "got $line"
```
```act.note
CLI echo {v} >> notes
  v: string
```
"""


@pytest.fixture
async def gate(agent):
    """Lets the action `gate` finish."""
    os.mkfifo(agent.workspace / "gate")
    await agent.install("slow", APP)
    await agent.ok("/set {_wait_seconds} = 1", "app:slow")
    return lambda: asyncio.to_thread(agent.write, "gate", "it\n")


async def test_a_slow_command_is_running_until_it_is_waited_for(agent, gate):
    progress = []
    reply = await agent("/gate", "app:slow", progress=lambda _, line: progress.append(line))
    assert (reply.code, progress) == ("RUNNING", ["waiting"])
    assert reply.content.endswith("\n---\nwaiting\nnext: /wait · /kill")
    assert "app:slow (running)" in await agent.ok("/topics")
    await gate()
    assert await agent.ok("/wait 30", "app:slow") == "waiting\ngot it\nnext: /help"
    assert (await agent("/wait", "app:slow")).code == "NOT_FOUND"


async def test_a_result_that_was_overtaken_says_whose_it_is(agent, gate):
    assert (await agent("/gate", "app:slow")).code == "RUNNING"
    await gate()
    await agent.ok("/set {_wait_seconds} = 30", "app:slow")
    assert "next: /wait" in await agent.ok("/note x", "app:slow")
    assert (await agent.ok("/wait", "app:slow")).startswith("`/gate` ended.\n---\nwaiting\ngot it")


async def test_a_slow_message_names_the_command_that_it_is_at(agent, gate):
    reply = await agent("/note a\n/gate\n/note b", "app:slow")
    assert reply.content.startswith("RUNNING: `[2 of 3] /gate` is still going")
    assert (await agent("/kill\n/note c", "app:slow")).code == "INVALID_PAYLOAD"
    assert (await agent.ok("/kill", "app:slow")).startswith("Killed `[2 of 3] /gate`.")
    assert (agent.workspace / "notes").read_bytes() == b"a\n"


async def test_kill_ends_the_command_and_those_behind_it(agent, gate):
    replies = await asyncio.gather(agent("/gate", "app:slow"), agent("/note x", "app:slow"))
    assert replies[1].content.startswith("RUNNING: queued behind `/gate`")
    assert (await agent.ok("/kill", "app:slow")).startswith("Killed `/gate`. Not run: `/note x`.")
    with pytest.raises(ProcessLookupError):
        os.kill(int((agent.workspace / "pid").read_bytes()), 0)
    assert not (agent.workspace / "notes").exists()
    assert not agent.runtime.busy()


async def test_a_topic_keeps_its_order_and_its_queue_is_bounded(agent, gate, monkeypatch):
    monkeypatch.setattr("string_runtime.runtime.jobs.MOST_WAITING", 16)
    await agent.ok("/set {_wait_seconds} = 60", "app:slow")
    cmds = ["/gate", *(f"/note {n}" for n in range(17))]
    calls = [asyncio.create_task(agent(cmd, "app:slow")) for cmd in cmds]
    assert (await calls[-1]).code == "QUEUE_FULL"
    await agent.ok("/ls", "another")
    await gate()
    await asyncio.gather(*calls)
    assert (agent.workspace / "notes").read_bytes().split() == [b"%d" % n for n in range(16)]


async def test_sessions_do_not_share_topics(agent):
    await agent.ok("/set a = 1", session="one")
    assert "No variables" in await agent.ok("/set", session="two")
    await agent.runtime.end_session("default", "one")
    assert "No variables" in await agent.ok("/set", session="one")
    await agent.ok("/set a = 1\n/topics close")
    assert "No variables" in await agent.ok("/set")


@pytest.mark.parametrize(("topic", "name"), [("a b", "x"), ("file:x", "x"), ("main", "../x")])
async def test_a_bad_topic_or_agent_is_refused(agent, topic, name):
    assert (await agent("/help", topic, agent=name)).code == "INVALID_TARGET"


async def test_a_short_message_does_not_overtake_a_long_one_that_came_first(agent):
    long_line = "first " * 50_000
    await asyncio.gather(agent.ok(f"/write a.txt\n{long_line}\n"), agent.ok("/append a.txt\nlast"))
    assert (agent.workspace / "a.txt").read_text("utf-8").split()[-2:] == ["first", "last"]
