"""Each host's file, as it is saved."""

import json

import pytest

from string_runtime.effects.mcp.server import Server
from string_runtime.packages.importers.mcp.config import Credentials
from tests.bridge.hosting import install, plain, result, written

COMMAND, ARGS = json.dumps(plain()["command"]), json.dumps(plain()["args"])[1:-1]


async def test_claude_code_variables(agent):
    agent.env |= {"MY_TOKEN": "from-the-shell", "ZONE": "eu"}
    agent.write("own.txt", "")
    args = ("${ZONE}", "${UNSET:-usual}", "own.txt", ".", "Auth:${T_OWN}")
    await install(agent, p=plain(*args, T_A="${MY_TOKEN}", T_OWN="x"))
    before = (agent.workspace / ".mcp.json").read_bytes()
    agent.env.pop("MY_TOKEN")
    about = await result(agent, "/tool:p.about")
    assert about["args"] == ["eu", "usual", f"{agent.workspace}/own.txt", ".", "Auth:${T_OWN}"]
    assert about["env"]["T_A"] == "[secret:MY_TOKEN]"
    assert "Reinstalled app:p (MCP): 9 actions" in await agent.ok("/install p")
    assert (agent.workspace / ".mcp.json").read_bytes() == before


async def test_claude_json_with_projects(agent):
    projects = {
        "/a": {"mcpServers": {"p": plain("a"), "off": plain()}, "disabledMcpServers": ["off"]},
        "/b": {"mcpServers": {"p": plain("user")}, "history": []},
    }
    config = {"numStartups": 3, "mcpServers": {"p": plain("user")}, "projects": projects}
    (agent.home / ".claude.json").write_text(json.dumps(config), "utf-8")
    reply = await agent.ok("/install ~/.claude.json")
    assert reply.count("Installed") == 2 and "Skipped /a/off: it is disabled" in reply
    await agent.ok("/install p")
    await agent.ok("/install p-2")
    assert (await result(agent, "/tool:p.about"))["args"] == ["user"]
    assert (await result(agent, "/tool:p-2.about"))["args"] == ["a"]
    assert "Installed app:on" in await agent.ok("/install ~/.claude.json#off --as on")


async def test_choosing_servers(agent):
    reply = await install(agent, "--only a,C", a=plain(), b=plain(), c=plain())
    assert ("app:a" in reply, "app:b" in reply, "app:c" in reply) == (True, False, True)
    assert (await agent.ok("/install a")).count("nstalled") == 1
    assert "It has: a, b, c." in (await agent("/install .mcp.json#d")).content
    assert (await agent("/install .mcp.json --as x")).code == "INVALID_PAYLOAD"


async def test_vs_code_comments_inputs_and_env_file(agent):
    agent.env["LEVEL"] = "debug"
    agent.write(".env", "# keys\r\nexport T_KEY='in the file' # mine\r\nT_EMPTY=\r\nT_N=3\r\n")
    config = f"""\ufeff// See https://code.visualstudio.com
    {{"inputs": [{{"id": "api-key", "password": true}}, {{"id": "size", "default": "big"}}],
      "servers": {{"io.example/p": {{ /* local */ "type": "stdio", "command": {COMMAND},
        "args": [{ARGS}, "${{workspaceFolder}}", "${{env:LEVEL}}", "${{input:size}}", "a//b",],
        "envFile": "${{workspaceFolder}}/.env", "env": {{"T_IN": "${{input:api-key}}"}},
    }}}}}}"""
    agent.write(".vscode/mcp.json", config.replace("\n", "\r\n"))
    reply = await agent.ok("/install .vscode/mcp.json")
    assert "In topic app:p: /set $API_KEY = VALUE. Then: /install p" in reply
    await agent.ok("/set $API_KEY = typed-in", "app:p")
    assert "9 actions" in await agent.ok("/install p")
    about = await result(agent, "/tool:p.about")
    assert about["args"] == [str(agent.workspace), "debug", "big", "a//b"]
    secrets = {"T_KEY": "[secret:T_KEY]", "T_IN": "[secret:API_KEY]"}
    assert about["env"] == {**secrets, "T_EMPTY": "", "T_N": "3"}

    agent.write(".vscode/mcp.json", config.replace(COMMAND, '"other-program"'))
    assert (await agent("/install p")).code == "APPROVAL_REQUIRED"


async def test_codex(agent):
    agent.env["T_PASSED_TOKEN"] = "handed-over"
    agent.write("sub/file", "")
    agent.write(
        ".codex/config.toml",
        f"""model = "o3"
        [mcp_servers.p]
        command = {COMMAND}
        args = [{ARGS}]
        cwd = "sub"
        env_vars = ["T_PASSED_TOKEN"]
        disabled_tools = ["give"]
        tool_timeout_sec = 0.05
        [mcp_servers.p.env]
        T_PORT = 80
        [mcp_servers.off]
        command = "x"
        enabled = false
        """,
    )
    reply = await agent.ok("/install .codex/config.toml")
    assert "8 actions" in reply and "Skipped off" in reply and "handed-over" not in written(agent)
    assert (await agent("/tool:p.linger")).code == "TIMEOUT"
    page = agent.root / "agents/default/packages/p/string.md"
    page.write_text(page.read_text("utf-8").replace("0.05s", "60s"), "utf-8")
    about = await result(agent, "/tool:p.about")
    assert about["cwd"] == str(agent.workspace / "sub")
    assert about["env"] == {"T_PASSED_TOKEN": "[secret:T_PASSED_TOKEN]", "T_PORT": "80"}


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("claude_desktop_config.json", "", "lists no MCP server"),
        ("mcp.json", '{"mcpServers": {"a": {"command": ', "mcp.json is not valid JSON"),
        ("mcp.json", "[]", "does not hold a JSON object"),
        ("any.json", '{"mcpServers": {"a": null}}', "either a `command` or a `url`"),
        ("any.json", '{"mcpServers": {"a": {"url": "ws://localhost"}}}', "well-formed http(s)"),
        ("config.toml", "[mcp_servers.a\n", "config.toml is not valid TOML"),
    ],
)
async def test_a_broken_file_names_its_fault(agent, name, text, cause):
    agent.write(name, text)
    reply = await agent(f"/install {name}")
    assert not reply.ok and cause in reply.content


@pytest.mark.parametrize(
    ("settings", "secret"),
    [
        ({"env": {"ANYTHING": "open sesame!"}}, "open sesame!"),
        ({"env": {"PGPASSWORD": "hunter"}}, "hunter"),
        ({"env": {"AWS_SECRET_ACCESS_KEY": "/wJalr/XUtn+FEMI"}}, "/wJalr/XUtn+FEMI"),
        ({"env": {"DATABASE_URL": "postgres://me:p@ss@db:5432/x"}}, "p@ss"),
        ({"headers": {"Authorization": "Bearer abc.def"}}, "abc.def"),
        ({"headers": {"X-Custom": "a-b-c-123"}}, "a-b-c-123"),
        ({"args": ["--api-key", "two words"]}, "two words"),
        ({"args": ["--access-token=a&b;c"]}, "a&b;c"),
        ({"args": ["-e", "SLACK_BOT_TOKEN=abcdef"]}, "abcdef"),
        ({"args": ["--header", "Authorization: Bearer abcdef"]}, "abcdef"),
        ({"args": ["--header", "X-API-Key:abcdef"]}, "abcdef"),
        ({"args": ["--config", '{"apiKey":"abc def","n":1}']}, "abc def"),
        ({"args": ["-c", "cd x && TOKEN=abcdef run"]}, "abcdef"),
        ({"args": ["-c", "run --verbose --password abcdef -q"]}, "abcdef"),
        ({"args": ["redis://:abcdef@localhost:6379"]}, "abcdef"),
        ({"args": ["Server=db;Password=abcdef;"]}, "abcdef"),
        ({"args": ["ghp_abcdefghijklmnop"]}, "ghp_abcdefghijklmnop"),
        ({"url": "https://a.example/mcp?v=2&tavilyApiKey=abc%2Fdef&x=1"}, "abc%2Fdef"),
        ({"url": "https://a.example/mcp?k=a-b-c-123&read_only=true"}, "a-b-c-123"),
        ({"url": "https://abcdef@a.example/mcp"}, "abcdef"),
        ({"url": "https://a.example/s/Zm9vYmFy12345678QUJDRA==/mcp"}, "Zm9vYmFy12345678QUJDRA=="),
    ],
)
def test_a_credential_is_taken_and_put_back(settings, secret):
    server, credentials = (
        Server.read({"command": "url" not in settings and "x", **settings}),
        Credentials(),
    )
    clean = credentials.take_from(server)
    assert list(credentials.found.values()) == [secret]
    assert secret not in str(clean)
    assert clean.filled(credentials.found, "") == server


def test_settings_are_no_secrets():
    server = Server(
        "docker",
        (
            *("-y", "@modelcontextprotocol/server-sequential-thinking@2025.7.1", "--max-tokens=9"),
            *("-e", "GITHUB_TOKEN", "mcp/auth:latest", f"image@sha256:{'a1' * 32}", "--no-auth"),
            *("serve", "--key-file", "id.pem", "/tmp/0123456789abcdef0123", "http://auth:80/mcp"),
        ),
        {"NODE_ENV": "production", "AWS_REGION": "us-east-1", "GOOGLE_CREDENTIALS": "/a/b.json"},
        headers={"Content-Type": "application/json"},
    )
    assert Credentials().take_from(server) == server


async def test_a_server_that_left_its_file_is_refreshed_from_its_app(agent):
    choices = {"disabled_tools": ["echo"], "tool_timeout_sec": 9}
    await install(agent, p=plain("7", T_KEY="a-stored-key") | choices)
    before = written(agent)
    agent.write(".mcp.json", '{"mcpServers": {}}')
    assert "Reinstalled app:p (MCP): 8 actions" in await agent.ok("/install p")
    assert written(agent) == before
    assert (await result(agent, "/tool:p.about"))["env"] == {"T_KEY": "[secret:T_KEY]"}
