"""`/install --mcp`, with no config file."""

import shlex
import shutil
import sys

import pytest

from string_runtime.packages.importers.mcp.command import from_command
from tests.bridge import plain_server
from tests.bridge.hosting import result, written
from tests.bridge.test_urls import answer

PYTHON = shlex.quote(sys.executable)


@pytest.fixture(autouse=True)
def script(agent):
    shutil.copy(plain_server.__file__, agent.workspace / "notes_server.py")


async def test_a_command_line_is_a_source(agent, tmp_path):
    agent.env |= {"ZONE": "eu", "MY_KEY": "from-the-shell"}
    line = f"T_TOKEN=typed-secret T_B=$MY_KEY {PYTHON} -S notes_server.py 'a b#c' ${{ZONE}} ~/x"
    replies = await agent.ok(f'/install --mcp "{line}"')
    assert "Installed app:notes (MCP): 9 actions" in replies
    agent.env.pop("MY_KEY")
    replies += await agent.ok("/install notes", workspace=tmp_path)
    about = await result(agent, "/tool:notes.about", workspace=tmp_path)
    assert about["args"] == ["a b#c", "eu", f"{agent.home}/x"]
    assert about["env"] == {"T_TOKEN": "[secret:T_TOKEN]", "T_B": "[secret:MY_KEY]"}
    replies += await agent.ok("/audit", "system")
    stored = agent.runtime.services.database.execute("SELECT * FROM packages").fetchall()
    assert "typed-secret" not in f"{replies}{written(agent)}{stored}"


async def test_a_url_of_any_shape_is_taken_for_a_server(agent, server):
    await agent.ok(f"/install --mcp {server.route('/api.json', answer)} --as p")
    assert await result(agent, "/tool:p.echo hi") == {"text": "hi"}


async def test_a_project_shares_the_line_without_its_secret(agent):
    (agent.workspace / ".git").mkdir()
    await agent.ok(
        f'/install --mcp "{PYTHON} notes_server.py --token typed-secret" --as p --project'
    )
    listed = (agent.workspace / ".string/apps.toml").read_text("utf-8")
    assert "./notes_server.py --token ${TOKEN}" in listed
    assert (await result(agent, "/tool:p.about"))["args"] == ["--token", "[secret:TOKEN]"]
    agent.write(".string/apps.toml", f'{listed}\n[apps.q]\nmcp = "{PYTHON} notes_server.py"\n')
    await agent.ok("/install")
    assert await result(agent, "/tool:q.echo hi") == await result(agent, "/tool:p.echo hi")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ('--mcp ""', "takes a command or a URL"),
        ("--mcp python3 notes_server.py", "in quotes"),
        ('''--mcp "python3 'a"''', "No closing quotation"),
        ('--mcp "cd x && python3 a.py"', "sh -c"),
        ('--mcp "no-such-program"', "is not installed"),
        ('--mcp "python3 a.py" --client-id c', "a server at a URL"),
    ],
)
async def test_a_bad_line_installs_nothing(agent, words, cause):
    assert cause in (await agent(f"/install {words}")).content
    assert written(agent) == ""


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("npx -y @playwright/mcp@latest", "playwright"),
        ("npx -y @modelcontextprotocol/server-everything", "everything"),
        ("uvx mcp-server-git --repository .", "git"),
        ("docker run -i --rm -e TOKEN ghcr.io/github/github-mcp-server", "github"),
        ("node /srv/tides/dist/index.js", "tides"),
    ],
)
def test_a_name_comes_from_the_package(line, name):
    assert from_command(f"mcp:{line}", {}).name == name
