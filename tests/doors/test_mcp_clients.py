import base64
import json
import re
import subprocess
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from string_runtime import tool_definition
from string_runtime.tool import instructions
from tests.doors.installation import BODY, PIXEL, PROGRAM

REVISIONS = {"legacy": "2025-11-25", "auto": "2026-07-28"}


def http_headers(string):
    agent = string.env["STRING_AGENT_ID"]
    return {**string.authorization, "X-Agent-Id": agent, "X-Workspace": str(string.workspace)}


@asynccontextmanager
async def official_client(string, transport, mode):
    if transport == "stdio":
        launch = StdioServerParameters(
            command=PROGRAM, args=["--mcp"], env=string.env, cwd=string.workspace
        )
        async with Client(stdio_client(launch, errlog=subprocess.DEVNULL), mode=mode) as client:
            yield client
        return
    async with (
        httpx2.AsyncClient(headers=http_headers(string), trust_env=False, verify=False) as http,
        Client(streamable_http_client(f"{string.url}/mcp", http_client=http), mode=mode) as client,
    ):
        yield client


@pytest.mark.parametrize("mode", REVISIONS)
@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_the_instructions_name_the_agents_own_apps(string, transport, mode):
    string.app("tides", high="CLI echo noon")
    async with official_client(string, transport, mode) as client:
        assert client.instructions.endswith(": tides(high)")


@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_a_projects_apps_reach_the_instructions_and_the_terminal(string, transport):
    action = '```act.key\nCLI echo "${#API_KEY}"\n```\n'
    string.write("shop.md", f"---\ntype: app\n---\n{action}")
    string.write(".string/apps.toml", '[apps.shop]\nsource = "shop.md"\n')
    async with official_client(string, transport, "auto") as client:
        assert client.instructions == "No app is installed. The project lists some: /open app"
    assert string.run("secret", "set", "shop", "API_KEY", input="twelve-chars").returncode == 0
    assert "to set" not in string("/install")
    assert string("/tool:shop.key").startswith("12")
    async with official_client(string, transport, "auto") as client:
        assert client.instructions.endswith(": shop(key)")
    string.workspace = string.workspace.parent
    async with official_client(string, transport, "auto") as client:
        assert "shop" not in client.instructions


@pytest.mark.parametrize("mode", REVISIONS)
@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_the_python_client_lists_the_tool_and_calls_it(string, transport, mode):
    string.write("dot.png", PIXEL)
    async with official_client(string, transport, mode) as client:

        def call(cmd):
            return client.call_tool("string", {"topic": "main", "cmd": cmd})

        assert client.protocol_version == REVISIONS[mode]
        (tool,) = (await client.list_tools()).tools
        listed = tool.model_dump(by_alias=True, exclude_none=True)
        assert listed == {**tool_definition(), "_meta": {"anthropic/alwaysLoad": True}}

        written = await call(f"/write exact.txt\n{BODY}")
        assert (written.is_error, written.structured_content) == (False, None)
        assert (string.workspace / "exact.txt").read_bytes() == BODY.encode()

        missing = await call("/open absent.md")
        assert missing.is_error
        assert missing.content[0].text.startswith("<𝒞=string:main>\nERROR(NOT_FOUND): ")

        _, image = (await call("/open dot.png")).content
        assert (image.mime_type, base64.b64decode(image.data)) == ("image/png", PIXEL)

        malformed = await client.call_tool("string", {"command": "/help"})
        assert malformed.is_error and '"cmd"' in malformed.content[0].text
        with pytest.raises(MCPError, match="Unknown tool"):
            await client.call_tool("other", {})


@pytest.mark.parametrize("mode", REVISIONS)
@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_a_slow_command_reports_progress(string, transport, mode):
    string.app("slow", nap="CLI echo working; until [ -e go ]; do sleep 0.05; done; rm go")
    reports = []

    async def on_progress(progress, total, message):
        reports.append(message)
        string.write("go", "")

    async with official_client(string, transport, mode) as client:
        arguments = {"topic": "main", "cmd": "/tool:slow.nap"}
        for _ in ("the first call", "a later one"):
            reports.clear()
            result = await client.call_tool("string", arguments, progress_callback=on_progress)
            assert not result.is_error
            assert "working" in reports[0]


def test_the_typescript_clients_list_the_tool_and_call_it(string, node_folder):
    string.write("a.md", "# Tides\n")
    command = ["node", node_folder / "clients.js", PROGRAM, f"{string.url}/mcp"]
    command.append(json.dumps(http_headers(string)))
    done = subprocess.run(command, env=string.env, cwd=string.workspace, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()[-2000:]
    runs = [json.loads(line) for line in done.stdout.splitlines()]
    assert [run["revision"] for run in runs] == [None, "2025-11-25", "2026-07-28"] * 2
    for run in runs:
        assert [tool["name"] for tool in run["tools"]] == ["string"]
        assert not run["result"]["isError"]
        assert "# Tides" in run["result"]["content"][0]["text"]


def test_the_definition_takes_at_most_170_tokens_and_the_instructions_90(node_folder):
    def tokens(text):
        count = "require('gpt-tokenizer/encoding/o200k_base').encode(process.argv[1]).length"
        return int(subprocess.check_output(["node", "-p", count, text], cwd=node_folder))

    assert tokens(json.dumps(tool_definition(), separators=(",", ":"))) <= 170
    many = {f"qzx-app{number}": [] for number in range(5000)}
    assert tokens(instructions({"a": [f"qz_x{number}" for number in range(30)]})) <= 90
    assert tokens(instructions(many)) <= 90
    assert tokens(instructions(many, project_waits=True)) <= 90


# The suite's other scenarios need transport sessions, or its reference server's own tools.
SCENARIOS = ["server-initialize", "ping", "tools-list", "dns-rebinding-protection"]


def test_the_conformance_suite_s_applicable_scenarios_pass(string, node_folder, tmp_path):
    command = ["node", node_folder / "conformance.js", string.url]
    command += [string.authorization["Authorization"], *SCENARIOS]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stdout.decode()[-3000:]
    assert len(re.findall(rb"Passed: ([1-9])/\1, 0 failed", done.stdout)) == len(SCENARIOS)
