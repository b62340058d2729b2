"""Config files for the bridge's tests, and looks at what was installed from them."""

import json
import sys

from tests.bridge import odd_server, plain_server


def plain(*args, **env):
    return {"command": sys.executable, "args": ["-S", plain_server.__file__, *args], "env": env}


def odd(**env):
    return {"command": sys.executable, "args": ["-S", odd_server.__file__], "env": env}


async def install(agent, words="", **servers):
    agent.write(".mcp.json", json.dumps({"mcpServers": servers}))
    return await agent.ok(f"/install .mcp.json {words}", "installer")


async def result(agent, cmd, **caller):
    """The raw result, as JSON."""
    content = await agent.ok(f"{cmd} | jq -c .", **caller)
    return json.loads(content.partition("\nnext:")[0])


def written(agent):
    files = (agent.root / "agents" / "default" / "packages").rglob("*")
    return "".join(file.read_text("utf-8") for file in files if file.is_file())
