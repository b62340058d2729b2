"""A bridged server's questions reach the person behind a host or a terminal."""

import json
import os
import pty
import subprocess

import pytest
from mcp import Client, StdioServerParameters, types
from mcp.client.stdio import stdio_client

from tests.bridge.hosting import odd
from tests.doors.installation import PROGRAM

LINK = {"mode": "url", "message": "Pay.", "url": "https://example.org/pay", "elicitationId": "1"}


@pytest.fixture
def installed(string):
    string.write("mcp.json", json.dumps({"p": odd()}))
    string("/install mcp.json")


@pytest.mark.parametrize(
    ("era", "has_links"), [("legacy", True), ("auto", True), ("legacy", False)]
)
async def test_a_host_s_user_fills_in_a_form_and_opens_a_link(string, installed, era, has_links):
    asked = []

    async def elicit(context, params):
        asked.append((params.mode, params.message))
        if "Pay" in params.message:
            return types.ElicitResult(action="decline")
        return types.ElicitResult(action="accept", content={"count": 3})

    launch = StdioServerParameters(
        command=PROGRAM, args=["--mcp"], env=string.env, cwd=string.workspace
    )
    transport = stdio_client(launch, errlog=subprocess.DEVNULL)
    modes = None if has_links else types.ElicitationCapability()
    cmd = f"/py print(p.ask()['content'], p.ask(value={LINK})['action'])"
    async with Client(
        transport, mode=era, elicitation_callback=elicit, elicitation_capabilities=modes
    ) as client:
        result = await client.call_tool("string", {"topic": "main", "cmd": cmd})
    assert "3} decline" in result.content[0].text
    heading = "The MCP server of p asks:"
    link = ("url", f"{heading} Pay.") if has_links else ("form", f"{heading} Pay.\n{LINK['url']}")
    assert asked == [("form", f"{heading} Delete how many?"), link]


def test_a_terminal_asks_for_each_field_until_it_fits(string, installed):
    master, terminal = pty.openpty()
    with string.spawn("/tool:p.ask | jq -c .", stdin=terminal, stderr=terminal) as process:
        os.close(terminal)
        os.write(master, b"yes\n\n12\n3\n\n")
        seen = b""
        while b"why (string)" not in seen:
            seen += os.read(master, 4096)
        reply = process.communicate(timeout=30)[0].decode()
    os.close(master)
    assert b"It is required." in seen and b"It takes at most 9" in seen
    assert '{"action":"accept","content":{"count":3}}' in reply
