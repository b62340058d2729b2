import json

import pytest

from string_runtime.store import audit
from string_runtime.tool import tool_definition

KEY = 'k3y/"of the\\house'


@pytest.fixture
def recording(agent):
    (agent.root / "policy.toml").write_text("record = true\n", encoding="utf-8")
    agent.write("notes.md", "# Notes\n\nCafé\n")
    return agent


async def exported(agent, flags="", **caller):
    await agent.ok(f"export chats.jsonl {flags}", "system", **caller)
    path = agent.workspace / "chats.jsonl"
    chats = list(map(json.loads, path.read_bytes().splitlines()))
    path.unlink()
    return chats


def commands(chat):
    calls = (message["tool_calls"][0]["function"] for message in chat["messages"][::2])
    return [json.loads(call["arguments"])["cmd"] for call in calls]


def stored(agent):
    return repr(agent.runtime.services.database.execute("SELECT * FROM turns").fetchall())


async def test_only_the_users_own_file_switches_it_on(agent):
    agent.write(".string/policy.toml", "record = true\n")
    await agent.ok("/help")
    assert "Recording is off" in await agent.ok("export chats.jsonl", "system")
    assert stored(agent) == "[]"
    assert not (agent.workspace / "chats.jsonl").exists()


async def test_a_session_is_a_chat_of_tool_calls(recording):
    opened = await recording("/open notes.md", "read", session="a")
    await recording("/ls", session="b")
    failed = await recording("/open none.md", "read", session="a")
    await recording("/help", agent="other")
    await recording.restart()
    first, second = await exported(recording)
    assert (first["session"], first["tools"]) == ("a", [tool_definition("openai")])
    function = {"name": "string", "arguments": '{"topic": "read", "cmd": "/open notes.md"}'}
    call = {"id": "call_1", "type": "function", "function": function}
    assert first["messages"][:2] == [
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "call_1", "content": opened.text},
    ]
    assert first["messages"][3]["content"] == failed.text
    assert commands(second) == ["/ls"]
    assert await exported(recording, "--session b") == [second]


async def test_a_long_pause_begins_another_chat(recording):
    await recording.ok("/ls")
    recording.runtime.services.database.execute("UPDATE turns SET time = time - 3600")
    await recording.ok("/help")
    assert list(map(commands, await exported(recording))) == [["/ls"], ["/help"]]


async def test_secrets_are_masked_also_when_stored_later(recording):
    await recording.ok(f"/write early.txt\n{KEY}")
    await recording.ok(f"/set $KEY\n{KEY}", "app:x")
    await recording.ok("/source early.txt")
    await recording(f"/grep '{KEY}' early.txt")
    assert stored(recording).count("house") < 3
    (chat,) = await exported(recording)
    assert "house" not in json.dumps(chat)
    assert commands(chat)[0] == "/write early.txt\n[secret:KEY]"
    assert "[secret:KEY]" in chat["messages"][3]["content"]


@pytest.mark.parametrize(
    ("topic", "cmd"),
    [
        ("app:x", "/set $KEY = zq1"),
        ("app:x", "/set --plain $KEY = zq1"),
        ("main", "/SET {name}\nzq1"),
        ("main", "/ls\n/set {name} = zq1"),
        ("main", "/set $KEY = zq1"),
        ("app:x", "set $KEY = zq1"),
        ("app:x", "/sett $KEY = zq1"),
        ("main", "/exec echo '/set $KEY = zq1'"),
    ],
)
async def test_no_value_of_a_set_is_recorded(recording, topic, cmd):
    await recording(cmd, topic)
    await recording("/set", topic)
    assert stored(recording) == "[]"


async def test_a_webhook_token_is_masked(recording):
    recording.write("hook.txt", "http://127.0.0.1:3923/webhook/t0-k_en\n")
    await recording.ok("/open hook.txt")
    assert "/webhook/[secret:WEBHOOK]\\n" in stored(recording)


async def test_the_oldest_are_dropped_and_the_longest_cut(recording, monkeypatch):
    monkeypatch.setattr(audit, "KEPT_BYTES", 100_000)
    for number in range(10):
        await recording.ok(f"/write {number}.txt\n" + "word\n" * 20_000)
    (chat,) = await exported(recording)
    assert [cmd[:12] for cmd in commands(chat)][-2:] == ["/write 8.txt", "/write 9.txt"]
    assert len(stored(recording)) < 170_000
    assert set(map(len, commands(chat))) == {32_000}


async def test_clearing_and_refusals(recording):
    await recording.ok("/ls")
    assert "1 command in 1" in await recording.ok("export", "system")
    assert not (await recording("export notes.md", "system")).ok
    assert (await recording("export a.jsonl", "system", mode="read-only")).code == "DENIED"
    assert (await recording("export a.jsonl --clear", "system")).code == "INVALID_PAYLOAD"
    assert "Deleted 1" in await recording.ok("export --clear", "system")
    assert stored(recording) == "[]"
