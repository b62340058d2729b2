"""A state folder that the first release wrote opens whole."""

import asyncio
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.sea import SERVER
from tests.conftest import Agent
from tests.doors.installation import Installation
from tests.doors.test_approvals import at_a_terminal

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
OLD_SFMD = "from string_runtime.authoring.cli import main; main()"
POLICY = """
mode = "ask"

[[rule]]
decision = "deny"
path = ".env"

[[rule]]
decision = "deny"
app = "pets"
action = "dropPet"

[[rule]]
decision = "allow"
app = ["paper", "survey", "signed"]
"""
PETS = {
    "openapi": "3.0.0",
    "info": {"title": "Pets"},
    "servers": [{"url": "/"}],
    "security": [{"key": []}],
    "components": {"securitySchemes": {"key": {"type": "apiKey", "in": "header", "name": "X-Key"}}},
    "paths": {
        "/pets": {"get": {"operationId": "listPets"}, "post": {"operationId": "addPet"}},
        "/pets/3": {"delete": {"operationId": "dropPet"}},
    },
}


@pytest.fixture
def first_release(tmp_path):
    """The variable that makes Python, and so `string`, import the first release."""
    archive = subprocess.run(
        ["git", "archive", FIRST_RELEASE, "src"], cwd=REPOSITORY, capture_output=True
    )
    if archive.returncode:
        pytest.skip("the history of this checkout does not reach the first release")
    subprocess.run(["tar", "x"], cwd=tmp_path, input=archive.stdout, check=True)
    return {"PYTHONPATH": str(tmp_path / "src")}


@pytest.fixture
def releases(tmp_path, first_release):
    """The first release's `string` and today's, on one state folder."""
    folders = (tmp_path.resolve() / "root", tmp_path.resolve() / "work")
    old, new = Installation(*folders, **first_release), Installation(*folders)
    assert old.run("--version").stdout == "string 0.1.0\n"
    yield old, new
    new.stop()


async def test_all_that_the_first_release_stored_is_there(tmp_path, first_release):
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
    env = agent.env | first_release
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


def test_apps_of_every_kind_keep_their_keys_rules_and_approvals(releases, server):
    old, new = releases
    server.route("/pets", lambda request: f"{request.method} by {request.headers['X-Key'][::-1]}")
    linked = f'```act.get\nGET {server.url}/pets -H "X-Key: $API_KEY"\n```\n'
    old.write("paper/SKILL.md", "---\nname: paper\ndescription: Folds\n---\nRun scripts/fold.py.")
    old.write("paper/scripts/fold.py", "print('folded')")
    entry = {"command": sys.executable, "args": [SERVER], "env": {"AWS_PROFILE": "coast"}}
    old.write(".mcp.json", json.dumps({"mcpServers": {"sea": entry}}))
    old.write(".env", "A=1")
    for words in (("new", "signed"), ("keygen",), ("sign", "signed")):
        sfmd = [sys.executable, "-c", OLD_SFMD, *words]
        subprocess.run(sfmd, cwd=old.workspace, env=old.env, check=True, capture_output=True)
    sources = [
        server.route("/openapi.json", PETS),
        server.route("/linked.md", f"---\nname: linked\ntype: app\n---\n{linked}"),
        *("./paper", ".mcp.json", "./signed", "survey"),
    ]
    for source in sources:
        old(f"/install {source}")
    for app in ("pets", "linked"):
        assert old.run("secret", "set", app, "API_KEY", input="yek-terces").returncode == 0
    webhook = old.webhook()
    (old.root / "policy.toml").write_text(POLICY, encoding="utf-8")
    [question] = re.findall(r"string approve (\w+)", old.run("/tool:sea.fill").stdout)
    at_a_terminal(old, b"action\n", "approve", question)
    at_a_terminal(old, b"app\n", "/tool:pets.addPet")

    assert "POST by secret-key" in new("/tool:pets.addPet")
    assert "version: 0.1.0" not in new("system", "status")
    assert "GET by secret-key" in new("/tool:pets GET /pets")
    assert "GET by secret-key" in new("/tool:linked.get")
    assert "folded" in new("/tool:paper.fold")
    assert "profile coast" in new("/tool:sea.fill")
    assert ".py" in new("/tool:survey.kinds .")
    assert "APPROVAL_REQUIRED" in new.run("/tool:sea.drain").stdout
    for denied in ("/open .env", "/tool:pets.dropPet", "/tool:pets DELETE /pets/3"):
        assert "DENIED" in new.run(denied).stdout
    assert new.post(webhook, b"Still here.") in new("/events")
    assert new.run("doctor").returncode == 0

    (new.root / "policy.toml").unlink()
    (new.workspace / "signed/string.sig").unlink()
    assert "is pinned to key" in new.run("/install ./signed").stdout


def test_the_database_is_not_upgraded_under_a_daemon_that_a_shell_keeps(releases):
    old, new = releases
    old("bash:work", "x=kept")
    for words in (["doctor"], ["approve", "--grants"], ["setup", "claude"], ["--raw", "/ls"]):
        refused = new.run(*words)
        assert refused.returncode == 1 and "string --daemon stop" in refused.stderr
    assert "kept" in new("bash:work", "echo $x")
    assert "APPROVAL_REQUIRED" in new.run("--mode", "ask", "/exec true").stdout

    old("/topics close bash:work")
    assert new.run("doctor").returncode == 0
    assert "version: 0.1.0" not in new("system", "status")
