import os
import pty
import re
import subprocess
from contextlib import asynccontextmanager

import pytest
from mcp import Client, StdioServerParameters, types
from mcp.client.stdio import stdio_client

from tests.doors.installation import PROGRAM


@pytest.mark.parametrize("era", ["legacy", "auto"])
@pytest.mark.parametrize("action", ["accept", "decline", "cancel"])
@pytest.mark.parametrize("calls_before", [0, 2])
async def test_a_host_s_user_is_asked_and_nothing_runs_twice(string, era, action, calls_before):
    string.app("log", add="CLI echo {v} >> lines\n  v: string")
    asked = []

    async def elicit(context, params):
        asked.append(params.message)
        reply = action if len(asked) > 1 else "accept"
        return types.ElicitResult(
            action=reply, content={"allow": "once"} if reply == "accept" else None
        )

    launch = StdioServerParameters(
        command=PROGRAM, args=["--mode", "ask", "--mcp"], env=string.env, cwd=string.workspace
    )
    transport = stdio_client(launch, errlog=subprocess.DEVNULL)
    async with Client(transport, mode=era, elicitation_callback=elicit) as client:
        for _ in range(calls_before):
            await client.call_tool("string", {"cmd": "/help"})
        result = await client.call_tool(
            "string", {"topic": "app:log", "cmd": "/add first\n/add second"}
        )
    assert ["echo first >> lines" in text for text in asked] == [True, False]
    assert result.is_error == (action != "accept")
    assert ("string approve" in result.content[0].text) == (action == "cancel")
    assert (string.workspace / "lines").read_bytes() == b"first\n" + b"second\n" * (
        action == "accept"
    )


@pytest.fixture
def scripts_run(string):
    policy = string.root / "policy.toml"
    string.root.mkdir(exist_ok=True)
    policy.write_bytes(b'[[rule]]\ndecision = "allow"\nverb = "py"\n')
    yield
    policy.unlink()


@asynccontextmanager
async def dismissing_host(string, era, asked):
    """As `claude -p` and `codex exec` are."""

    async def elicit(context, params):
        asked.append(params.message)
        return types.ElicitResult(action="cancel")

    launch = StdioServerParameters(
        command=PROGRAM, args=["--mode", "ask", "--mcp"], env=string.env, cwd=string.workspace
    )
    transport = stdio_client(launch, errlog=subprocess.DEVNULL)
    async with Client(transport, mode=era, elicitation_callback=elicit) as client:

        async def send(cmd):
            result = await client.call_tool("string", {"topic": "main", "cmd": cmd})
            return result.content[0].text

        yield send


@pytest.mark.parametrize("era", ["legacy", "auto"])
async def test_a_dismissed_question_waits_for_a_terminal(string, scripts_run, era):
    string.app("log", add="CLI echo {v} >> lines\n  v: string")
    asked, four_lines = [], "/exec echo one\ntouch kept gone\nrm gone\nrm -f other"
    async with dismissing_host(string, era, asked) as send:
        (id,) = re.findall(r"APPROVAL_REQUIRED.*`string approve (\w+)`", await send(four_lines))
        first, second = asked[0].splitlines()[:2]
        assert first == "Allow running echo, touch, rm?"
        assert second.startswith("5 lines follow.") and f"`string approve {id}`" in second
        assert "rm -f other" in at_a_terminal(string, b"y\n", "approve", id)[0]
        assert "exit: 0" in await send(four_lines)

        paused = await send("/py for v in 'abc': log.add(v)")
        (id,) = re.findall(r"paused.*`string approve (\w+)`", paused)
        at_a_terminal(string, b"y\n", "approve", id)
        assert "3 × log.add" in await send("/wait")
    assert len(asked) == 2
    assert (string.workspace / "lines").read_bytes() == b"a\nb\nc\n"


def at_a_terminal(string, typed, *arguments):
    """What the person saw, and the reply."""
    master, terminal = pty.openpty()
    with string.spawn(*arguments, stdin=terminal, stderr=terminal) as process:
        os.close(terminal)
        seen = b""
        while b"Allow?" not in seen:
            seen += os.read(master, 4096)
        os.write(master, typed)
        out = process.communicate(timeout=30)[0]
    os.close(master)
    return seen.decode(), out.decode()


@pytest.mark.parametrize(("typed", "runs"), [(b"once\n", True), (b"\n", False), (b"\x04", False)])
def test_a_terminal_prompts(string, typed, runs):
    seen, reply = at_a_terminal(string, typed, "--mode", "ask", "/exec touch ran")
    assert "/exec touch ran" in seen
    assert ("DENIED" not in reply, (string.workspace / "ran").exists()) == (runs, runs)


def test_a_lasting_yes_for_a_command_is_listed_and_withdrawn(string):
    at_a_terminal(string, b"always\n", "--mode", "ask", "/exec touch ran")
    assert string.run("--mode", "ask", "/exec touch ran").returncode == 0
    (id,) = re.findall(r": touch ran \(id (\w+)\)", string.run("approve", "--grants").stdout)
    string.run("approve", "--revoke", id)
    assert "APPROVAL_REQUIRED" in string.run("--mode", "ask", "/exec touch ran").stdout


def test_with_nobody_to_ask_a_person_approves_later(string):
    with string.host("--mode", "ask") as host:
        refused = host("/exec touch ran")
        (id,) = re.findall(r"APPROVAL_REQUIRED.*`string approve (\w+)`", refused)
        assert string.run("approve", id, input="once\n").returncode == 1
        assert "APPROVAL_REQUIRED" in host("/exec touch ran")
        seen, _ = at_a_terminal(string, b"y\n", "approve", id)
        assert "/exec touch ran" in seen
        assert "exit: 0" in host("/exec touch ran")
