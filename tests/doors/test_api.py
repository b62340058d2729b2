import asyncio
import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from string_runtime import ClientError, String, tool_definition
from tests.doors.installation import BODY, PIXEL
from tests.waiting import is_gone, until


def handle(installation, **options):
    where = {"root": installation.root, "workspace": installation.workspace}
    return String(**where, env=installation.env, **options)


@pytest.fixture(params=["client", "embedded"])
def api(request, string):
    with handle(string, embedded=request.param == "embedded") as opened:
        yield opened


def test_a_sync_loop_gets_the_reply_that_the_cli_prints(string, api):
    string.write("a.md", "# Tides\n")
    string.write("dot.png", PIXEL)
    assert api.execute("main", "/open a.md").text + "\n" == string.run("/open a.md").stdout
    assert api.execute("main", "/open absent.md").code == "NOT_FOUND"
    assert api.execute("main", "/open dot.png").images[0].data == PIXEL
    assert api.call(json.dumps({"topic": "main", "cmd": f"/write a.txt\n{BODY}"})).ok
    assert (string.workspace / "a.txt").read_bytes() == BODY.encode()


@pytest.mark.parametrize("arguments", ["{", "[]", {}, {"cmd": 5}, {"cmd": "/ls", "body": "x"}])
def test_a_model_s_malformed_call_is_a_reply_that_shows_the_form(string, arguments):
    with handle(string) as api:
        reply = api.call(arguments)
    assert reply.code == "INVALID_PAYLOAD"
    assert '{"topic": "main", "cmd": "/help"}' in reply.content


def test_threads_share_one_handle(api):
    with ThreadPoolExecutor(8) as pool:
        replies = pool.map(lambda number: api.execute(f"t{number}", "/help"), range(32))
        assert [reply.topic for reply in replies] == [f"t{number}" for number in range(32)]


async def test_a_slow_command_delays_no_other_and_cancelling_kills_it(string, api):
    command, sleeper = string.sleeper()
    string.app("slow", nap=f"CLI {command}")
    slow = asyncio.create_task(api.aexecute("slow", "/tool:slow.nap"))
    pid = await asyncio.to_thread(sleeper)
    assert (await api.acall({"cmd": "/help", "topic": None, "wait": True})).ok
    slow.cancel()
    await asyncio.to_thread(until, lambda: is_gone(pid))


def test_progress_is_reported(string):
    string.app("slow", nap="CLI echo working; until [ -e go ]; do sleep 0.05; done")
    with handle(string) as api:
        assert api.execute("main", "/tool:slow.nap", lambda _, line: string.write("go", line)).ok
    assert "working" in (string.workspace / "go").read_text("utf-8")


def test_closing_ends_the_session_and_its_shells(api):
    shell = int(api.execute("bash:dev", "echo pid $$").content.split("pid ")[1].split()[0])
    api.close()
    until(lambda: is_gone(shell))
    with pytest.raises(ClientError, match="closed"):
        api.execute("main", "/help")


async def test_a_client_starts_the_daemon_and_carries_on_over_a_restart(fresh, monkeypatch):
    monkeypatch.setenv("STRING_PORT", "0")
    fresh.write("a.md", "# A\n")
    async with handle(fresh) as api:
        await api.aexecute("main", "/open a.md")
        fresh.stop()
        assert "a.md" in (await api.aexecute("main", "/info")).content


def test_every_shape_carries_the_same_definition():
    name, description, schema = tool_definition().values()
    head = {"name": name, "description": description}
    assert String.tool("anthropic") == {**head, "input_schema": schema}
    assert String.tool("openai") == {"type": "function", "function": {**head, "parameters": schema}}
    assert String.tool("openai-responses")["parameters"] == schema


def test_the_description_names_commands_that_work(string):
    for verb in re.findall(r"^/\w+", tool_definition()["description"], re.MULTILINE):
        assert verb in string("/help")
    string.app("tides", height="CLI echo 3 metres")
    assert "tides.height" in string("my-task", "/find tides height")
    assert "3 metres" in string("my-task", "/py tides.height()")
    assert "/tool:" in string("my-task", "/help")
