import os
import pty
import re
import subprocess

import pytest
from mcp import Client, StdioServerParameters, types
from mcp.client.stdio import stdio_client

from tests.doors.installation import PROGRAM


@pytest.mark.parametrize("era", ["legacy", "auto"])
@pytest.mark.parametrize("action", ["accept", "decline", "cancel"])
async def test_a_host_s_user_is_asked_and_nothing_runs_twice(string, era, action):
    string.app("log", add="CLI echo {v} >> lines\n  v: string")
    asked = []

    async def elicit(context, params):
        asked.append(params.message)
        reply = action if "second" in params.message else "accept"
        return types.ElicitResult(
            action=reply, content={"allow": "once"} if reply == "accept" else None
        )

    launch = StdioServerParameters(
        command=PROGRAM, args=["--mode", "ask", "--mcp"], env=string.env, cwd=string.workspace
    )
    transport = stdio_client(launch, errlog=subprocess.DEVNULL)
    async with Client(transport, mode=era, elicitation_callback=elicit) as client:
        result = await client.call_tool(
            "string", {"topic": "app:log", "cmd": "/add first\n/add second"}
        )
    assert ["echo first >> lines" in text for text in asked] == [True, False]
    assert result.is_error == (action != "accept")
    assert (string.workspace / "lines").read_bytes() == b"first\n" + b"second\n" * (
        action == "accept"
    )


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


def test_with_nobody_to_ask_a_person_approves_later(string):
    with string.host("--mode", "ask") as host:
        refused = host("/exec touch ran")
        (id,) = re.findall(r"APPROVAL_REQUIRED.*`string approve (\w+)`", refused)
        assert string.run("approve", id, input="once\n").returncode == 1
        assert "APPROVAL_REQUIRED" in host("/exec touch ran")
        seen, _ = at_a_terminal(string, b"y\n", "approve", id)
        assert "/exec touch ran" in seen
        assert "exit: 0" in host("/exec touch ran")
