"""Where an MCP host's calls are made, and that home or `/` never counts as a workspace."""

import subprocess
from contextlib import asynccontextmanager

import pytest
from mcp import Client, StdioServerParameters, types
from mcp.client.stdio import stdio_client

from tests.doors.installation import PROGRAM

pytestmark = pytest.mark.filterwarnings("ignore:.*roots capability is deprecated")


@pytest.fixture
def home(string):
    home = string.write("home/tides/src/a.md", "# Tides\n").parents[2]
    string.write("home/other/b.md", "# Other\n")
    string.env["HOME"] = str(home)
    return home


@asynccontextmanager
async def host_with(string, roots, cwd, era="legacy"):
    async def list_roots(context):
        return types.ListRootsResult(roots=[types.Root(uri=root.as_uri()) for root in roots])

    launch = StdioServerParameters(
        command=PROGRAM, args=["--mode", "ask", "--mcp"], env=string.env, cwd=cwd
    )
    transport = stdio_client(launch, errlog=subprocess.DEVNULL)
    callback = None if roots is None else list_roots
    async with Client(transport, mode=era, list_roots_callback=callback) as client:

        async def call(cmd):
            result = await client.call_tool("string", {"topic": "main", "cmd": cmd})
            return result.content[0].text

        call.client = client
        yield call


@pytest.mark.parametrize("era", ["legacy", "auto"])
@pytest.mark.parametrize("launched", [".", "/", "tides/src"])
async def test_the_workspace_comes_from_the_roots(string, home, era, launched):
    roots = [home, home / "gone", home / "tides"]
    if launched == "tides/src":
        roots.insert(0, home / "other")
    async with host_with(string, roots, home / launched, era) as call:
        assert "# Tides" in await call("/open src/a.md")
        assert "ERROR" not in await call("/write new.md\nx")
        assert "APPROVAL_REQUIRED" in await call(f"/write {home}/other/new.md\nx")
    assert [*home.rglob("new.md")] == [home / "tides/new.md"]


async def test_the_workspace_follows_a_change_of_roots(string, home):
    roots = [home / "tides"]
    async with host_with(string, roots, home) as call:
        assert "NOT_FOUND" in await call("/open b.md")
        roots[0] = home / "other"
        await call.client.send_roots_list_changed()
        await call("/help")
        assert "# Other" in await call("/open b.md")


@pytest.mark.parametrize("launched", [".", "/"])
@pytest.mark.parametrize("has_roots", [False, True])
async def test_home_is_where_paths_start_but_no_workspace(string, home, launched, has_roots):
    async with host_with(string, [home] if has_roots else None, home / launched) as call:
        assert "workspace: none" in await call("/info")
        assert "# Other" in await call("/open other/b.md")
        assert "APPROVAL_REQUIRED" in await call("/write other/new.md\nx")
    assert not (home / "other/new.md").exists()


def test_the_command_line_asks_too_when_it_is_run_in_home(string, home):
    refused = string.run("--mode", "ask", "/write other/new.md\nx", cwd=home)
    assert "APPROVAL_REQUIRED" in refused.stdout
