"""The files of hosts that spell a server in a way of their own."""

import json
import shlex

import pytest

from tests.bridge.hosting import install, plain, result, written

COMMAND, ARGS = plain()["command"], plain()["args"]


async def install_file(agent, name, config):
    agent.write(name, config if isinstance(config, str) else json.dumps(config))
    return await agent.ok(f"/install {name}")


def tools(agent, app="p"):
    page = (agent.root / f"agents/default/packages/{app}/string.md").read_text("utf-8")
    return {name for name in ("about", "echo", "give", "linger") if f"```act.{name}\n" in page}


async def test_gemini(agent):
    agent.env |= {"MY_TOKEN": "from-the-shell", "ZONE": "eu"}
    server = plain("$ZONE", "cost$less", T_A="$MY_TOKEN")
    server |= {"includeTools": ["about", "echo", "give"], "excludeTools": ["echo"], "timeout": 9000}
    config = {
        "mcp": {"excluded": ["off"]},
        "tools": {"exclude": ["mcp_p_give"]},
        "mcpServers": {"p": server, "off": plain()},
    }
    reply = await install_file(agent, ".gemini/settings.json", config)
    assert "Skipped off: it is disabled" in reply and "timeout: 9s" in written(agent)
    assert tools(agent) == {"about"}
    about = await result(agent, "/tool:p.about")
    assert (about["args"], about["env"]) == (["eu", "cost$less"], {"T_A": "[secret:MY_TOKEN]"})


async def test_opencode(agent):
    agent.env["MY_TOKEN"] = "from-the-shell"
    agent.write("api-key", "from-a-file\n")
    environment = {"T_A": "{env:MY_TOKEN}", "T_B": "{file:./api-key}"}
    local = {"type": "local", "command": [COMMAND, *ARGS, "x"], "environment": environment}
    config = {
        "mcp": {
            "p": local,
            "q": local,
            "off": {**local, "enabled": False},
            "ours": {"type": "local", "command": ["string", "--mcp"]},
        },
        "tools": {"p_g*": False, "q*": False, "q_echo": True},
        "permission": {"p_linger": "deny", "bash": {"*": "ask"}},
    }
    reply = await install_file(agent, "opencode.jsonc", f"// mine\n{json.dumps(config)}")
    assert "Skipped off" in reply and "Skipped ours: it is String" in reply
    assert (tools(agent), tools(agent, "q")) == ({"about", "echo"}, {"echo"})
    about = await result(agent, "/tool:p.about")
    assert about["args"] == ["x"]
    assert about["env"] == {"T_A": "[secret:MY_TOKEN]", "T_B": "[secret:API_KEY]"}


async def test_zed(agent):
    servers = {
        "p": {"source": "custom", **plain("new")},
        "old": {"command": {"path": COMMAND, "args": [*ARGS, "old"], "env": None}, "settings": {}},
        "theirs": {"source": "extension", "settings": {}},
    }
    reply = await install_file(agent, ".zed/settings.json", {"context_servers": servers})
    assert "Skipped theirs: it is part of its host" in reply
    assert (await result(agent, "/tool:p.about"))["args"] == ["new"]
    assert (await result(agent, "/tool:old.about"))["args"] == ["old"]


async def test_goose(agent):
    agent.env["T_KEY"] = "from-the-keyring"
    config = f"""GOOSE_PROVIDER: ollama
extensions:
  developer: {{enabled: true, type: builtin, name: developer}}
  p:
    enabled: true
    type: stdio
    cmd: {COMMAND}
    args: {json.dumps(ARGS)}
    envs: {{T_MODE: no}}
    env_keys: [T_KEY]
    available_tools: []
    timeout: 300
"""
    reply = await install_file(agent, "config.yaml", config.replace("\n", "\r\n"))
    assert "Skipped developer" in reply and "timeout: 300s" in written(agent)
    env = (await result(agent, "/tool:p.about"))["env"]
    assert env == {"T_KEY": "[secret:T_KEY]", "T_MODE": "no"}
    agent.write("config.yaml", "extensions:\n  p: [\n")
    assert "config.yaml is not valid YAML" in (await agent("/install config.yaml")).content


@pytest.mark.parametrize(
    "config",
    [
        {"p": plain("x y")},
        {"$schema": "s", "p": plain("x y"), "odd": {"comand": "x"}},
        plain("x y"),
        {"p": {"command": shlex.join([COMMAND, *ARGS, "x y"])}},
        {"p": {"command": "cmd", "args": ["/c", COMMAND, *ARGS, "x y"]}},
    ],
)
async def test_bare_servers_in_a_file_of_any_name(agent, config):
    reply = await install_file(agent, "p.json", config)
    assert ("Not installed: odd" in reply) == ("odd" in config)
    assert (await result(agent, "/tool:p.about"))["args"] == ["x y"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["p.json", "config.yaml"])
async def test_a_file_as_windows_saves_it(agent, name, encoding):
    server = json.dumps(plain())
    text = f'\r\n{{"p": {server}}}\r\n' if name == "p.json" else f"extensions:\r\n  p: {server}\r\n"
    agent.write(name, text.encode(encoding))
    assert "Installed app:p" in await agent.ok(f"/install {name}")


async def test_a_tilde_is_the_home_folder(agent):
    await install(agent, p=plain("~", "~/a", "--dir=~/b", "a~/b", "~x", T_DIR="~/c"))
    about, home = await result(agent, "/tool:p.about"), str(agent.home)
    assert about["args"] == [home, f"{home}/a", f"--dir={home}/b", "a~/b", "~x"]
    assert about["env"] == {"T_DIR": f"{home}/c"}


async def test_zed_holds_tools_back_by_profile_and_by_permission(agent):
    def profile(**switches):
        return {"enable_all_context_servers": True, "context_servers": {"p": {"tools": switches}}}

    choices = {"mcp:p:give": {"default": "deny"}, "mcp:p:about": {"default": "confirm"}}
    settings = {
        "default_profile": "mine",
        "profiles": {"mine": profile(echo=False), "strict": profile(linger=False)},
        "tool_permissions": {"tools": choices},
    }
    config = {"context_servers": {"p": plain()}, "agent": settings}
    assert "agent.profiles.strict" in await install_file(agent, ".zed/settings.json", config)
    assert tools(agent) == {"about", "linger"}
    assert (await agent("/tool:p.about")).code == "APPROVAL_REQUIRED"

    settings["profiles"]["mine"] = profile(echo=True) | {"enable_all_context_servers": False}
    await install_file(agent, ".zed/settings.json", config)
    assert tools(agent) == {"echo"}


async def test_goose_holds_tools_back_in_a_file_of_its_own(agent):
    lists = "user:\n  ask_before: [p__about]\n  never_allow: [p__echo, other__give]\n"
    agent.write("goose/permission.yaml", lists)
    config = f"extensions:\n  p:\n    cmd: {COMMAND}\n    args: {json.dumps(ARGS)}\n"
    await install_file(agent, "goose/config.yaml", config)
    assert tools(agent) == {"about", "give", "linger"}
    assert (await agent("/tool:p.about")).code == "APPROVAL_REQUIRED"
