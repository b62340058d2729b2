"""The official servers, where `python -m benchmarks.peers` has installed them."""

import pytest

from benchmarks import peers
from tests.bridge.hosting import install


def needs(peer):
    absent = not (peers.HOME / peer / ".installed").exists()
    return pytest.mark.skipif(absent, reason=f"{peer} is not installed")


@needs("server-filesystem")
async def test_server_filesystem(agent):
    command, *args = peers.server_filesystem(agent.workspace)
    await install(agent, files={"command": command, "args": args})
    path = agent.workspace / "a.txt"
    await agent.ok(f"/tool:files.write_file {path} 'one two'")
    await agent.ok(
        f"""/tool:files.edit_file {path} --edits '[{{"oldText":"two","newText":"2"}}]'"""
    )
    assert path.read_text("utf-8") == "one 2"
    read = await agent.ok(f"/tool:files.read_text_file {path}", mode="read-only")
    assert read.startswith("one 2\nnext:")
    assert not (await agent(f"/tool:files.write_file {path} x", mode="read-only")).ok
    assert (await agent(f"/tool:files.read_text_file {agent.home}/a")).code == "TOOL_ERROR"


@needs("mcp-server-fetch")
async def test_server_fetch(agent, server):
    command = str(peers.HOME / "mcp-server-fetch/bin/mcp-server-fetch")
    await install(agent, fetch={"command": command, "args": ["--allow-private-ips"]})
    url = server.route("/tides.txt", "Low water at noon.", type="text/plain")
    assert "Low water at noon." in await agent.ok(f"/tool:fetch.fetch {url}")
    assert (await agent(f"/tool:fetch.fetch {server.url}/absent")).code == "TOOL_ERROR"


@needs("server-filesystem")
async def test_roots_are_the_workspace_unless_the_server_was_given_folders(agent, tmp_path):
    (given := tmp_path / "given").mkdir()
    command, *args = peers.server_filesystem(given)
    await install(
        agent, bare={"command": command, "args": args[:-1]}, own={"command": command, "args": args}
    )
    for app, folder in (("bare", agent.workspace), ("own", given)):
        listed = await agent.ok(f"/tool:{app}.list_allowed_directories")
        assert listed.partition("\nnext:")[0].splitlines()[1:] == [str(folder)]
