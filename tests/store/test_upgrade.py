"""A state folder that the first release wrote opens whole."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import Agent

FIRST_RELEASE = "2f20811"
INCREMENTAL = 2
REPOSITORY = Path(__file__).parents[2]
WRITER = """
import asyncio, json, sys
from pathlib import Path
from string_runtime import Caller, Runtime

async def main(root, workspace, commands):
    async with Runtime(root) as runtime:
        for topic, cmd in json.loads(commands):
            reply = await runtime.execute(topic, cmd, Caller(workspace=Path(workspace)))
            assert reply.ok, reply.content
        assert runtime.services.database.value("PRAGMA user_version") == 1

asyncio.run(main(*sys.argv[1:]))
"""
APP = """---
name: tides
type: app
---
```act.level
CLI echo "$CITY ${#KEY} {unit}"
  description: "Water level"
```
"""


async def test_all_that_the_first_release_stored_is_there(tmp_path):
    archive = subprocess.run(
        ["git", "archive", FIRST_RELEASE, "src"], cwd=REPOSITORY, capture_output=True
    )
    if archive.returncode:
        pytest.skip("the history of this checkout does not reach the first release")
    subprocess.run(["tar", "x"], cwd=tmp_path, input=archive.stdout, check=True)
    agent = Agent(tmp_path)
    await agent.runtime.close()
    agent.root = tmp_path / "old"
    agent.write("tides/string.md", APP)
    agent.write("long.md", "[Docs](https://docs.example/)\n\n" + "Some words.\n\n" * 2000)
    commands = [
        ("main", "/install ./tides"),
        ("app:tides", "/set $CITY = Brest\n/set $KEY = kept-secret\n/set {unit} = m\n/level"),
        ("main", "/write notes.txt\none\n"),
        ("main", "/append notes.txt\ntwo\n"),
        ("main", "/open long.md"),
        ("post", "/events.send default hello"),
        ("agent", "/add mira"),
    ]
    command = [sys.executable, "-c", WRITER, agent.root, agent.workspace, json.dumps(commands)]
    env = agent.env | {"PYTHONPATH": str(tmp_path / "src")}
    await asyncio.to_thread(subprocess.run, command, env=env, check=True)

    await agent.restart()
    async with agent.runtime:
        assert agent.runtime.services.database.value("PRAGMA auto_vacuum") == INCREMENTAL
        assert "Brest 11 m" in await agent.ok("/open @out", "app:tides")
        assert "Brest 11 m" in await agent.ok("/level", "app:tides")
        assert "Some words." in await agent.ok("/more")
        assert "https://docs.example/" in await agent.ok("/info @docs")
        assert "tides.level(" in await agent.ok("/find water level")
        await agent.ok("/undo notes.txt")
        await agent.ok("/write notes.txt\nnew")
        assert "hello" in await agent.ok("/events")
        assert "mira" in await agent.ok("/list", "agent")
        assert "/install ./tides" in await agent.ok("/audit", "system")
        # Its files are not taken for edited ones.
        assert await agent.ok("/uninstall tides") == "Uninstalled app:tides.\nnext: /help"
