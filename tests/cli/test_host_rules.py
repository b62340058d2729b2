"""Whatever a host would deny or ask about, String does too after `setup`, or `setup` names it."""

import json
import sys
import tomllib

import pytest

from string_runtime.packages.config_edits import changed
from string_runtime.packages.importers.hosts import config_files, read_config
from tests.cli.sea import SERVER

SEA = {"command": sys.executable, "args": [SERVER]}
ACTIONS = ("now", "drain", "drain_all", "fill")
CODES = {None: "run", "APPROVAL_REQUIRED": "ask", "DENIED": "deny"}
CLAUDE_SETTINGS = "~/.claude/settings.json"


def save(agent, name, content):
    path = agent.home / name[2:] if name.startswith("~/") else agent.workspace / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
    return path


def user_file(agent, host):
    return next(f for f in config_files(agent.home, agent.workspace, {}) if f.host.startswith(host))


def set_in(file, keys, value):
    old = file.path.read_bytes() if file.path.exists() else b""
    file.path.parent.mkdir(parents=True, exist_ok=True)
    file.path.write_bytes(changed(old, file.path.name, {keys: value}))


def listed(file):
    return read_config(file.path.read_bytes(), file.path.name)[file.table]


async def imported(agent, host, own=None, beside=None):
    """The host's file, with the server `sea`, which String has imported."""
    file = user_file(agent, host)
    entry = {"type": "local", "command": [sys.executable, SERVER]} if host == "opencode" else SEA
    set_in(file, (file.table, "sea"), entry)
    await agent.ok(f"/install {file.path}")
    # These come afterwards, so that the import has not already left any tool out.
    for key, value in (own or {}).items():
        set_in(file, (file.table, "sea", key), value)
    for key, value in (beside or {}).items():
        set_in(file, (key,), value)
    return file


async def verdicts(agent, commands):
    return " ".join([CODES.get(code := (await agent(cmd)).code, code) for cmd in commands])


async def tool_verdicts(agent):
    return await verdicts(agent, [f"/tool:sea.{action}" for action in ACTIONS])


def claude(**permissions):
    return {CLAUDE_SETTINGS: {"permissions": permissions}}


def gemini_policy(*rules):
    tables = ("".join(f"{k} = {json.dumps(v)}\n" for k, v in rule.items()) for rule in rules)
    return {"~/.gemini/policies/mine.toml": "".join(f"[[rule]]\n{table}" for table in tables)}


@pytest.mark.parametrize(
    ("host", "own", "beside", "files", "expected"),
    [
        (
            "claude",
            {},
            {},
            claude(deny=["mcp__sea__drain"], ask=["mcp__sea__now"]),
            "ask deny run run",
        ),
        ("claude", {}, {}, claude(deny=["mcp__sea__drain_all", "mcp__seal"]), "run run deny run"),
        ("claude", {}, {}, claude(deny=["mcp__*__dr*"], ask=["mcp__sea"]), "ask deny deny ask"),
        (
            "claude",
            {},
            {},
            {".claude/settings.local.json": {"permissions": {"deny": ["mcp__sea__*"]}}},
            "deny deny deny deny",
        ),
        ("codex", {"default_tools_approval_mode": "writes"}, {}, {}, "run ask ask ask"),
        (
            "codex",
            {
                "default_tools_approval_mode": "prompt",
                "tools": {"fill": {"approval_mode": "approve"}},
            },
            {},
            {},
            "ask ask ask run",
        ),
        (
            "codex",
            {"tools": {"drain.all": {"approval_mode": "prompt"}}, "disabled_tools": ["fill"]},
            {},
            {},
            "run run ask deny",
        ),
        (
            "gemini",
            {"excludeTools": ["drain"]},
            {"tools": {"exclude": ["sea__fill"]}},
            {},
            "run deny run deny",
        ),
        ("gemini", {"includeTools": ["now", "fill"]}, {}, {}, "run deny deny run"),
        (
            "gemini",
            {},
            {},
            gemini_policy(
                {"mcpName": "sea", "toolName": "now", "decision": "allow", "priority": 9},
                {"mcpName": "sea", "decision": "ask_user", "priority": 1},
            ),
            "run ask ask ask",
        ),
        (
            "opencode",
            {},
            {"permission": {"sea_*": "ask", "sea_now": "allow", "sea_drain*": "deny"}},
            {},
            "run deny deny ask",
        ),
        ("opencode", {}, {"tools": {"sea_fill": False}}, {}, "run run run deny"),
        (
            "cursor",
            {},
            {},
            {"~/.cursor/cli-config.json": {"permissions": {"deny": ["Mcp(sea:drain)"]}}},
            "run deny run run",
        ),
    ],
)
async def test_a_moved_server_keeps_the_rules_on_its_tools(
    agent, console, host, own, beside, files, expected
):
    file = await imported(agent, host, own, beside)
    for name, content in files.items():
        save(agent, name, content)
    status, report = console("setup", host, "--move")
    assert status == 0 and list(listed(file)) == ["string"], report
    assert await tool_verdicts(agent) == expected
    assert "Wrote" not in console("setup", host, "--move")[1]
    assert console("doctor")[0] == 0


@pytest.mark.parametrize(
    ("host", "variable", "passed"),
    [("claude", None, True), ("codex", None, False), ("codex", "AWS_PROFILE", True)],
)
async def test_a_moved_server_gets_the_variables_that_its_host_gave_it(
    agent, console, host, variable, passed
):
    file = user_file(agent, host)
    set_in(file, (file.table, "sea"), SEA | ({"env_vars": [variable]} if variable else {}))
    agent.env["AWS_PROFILE"] = "first"
    await agent.ok(f"/install {file.path}")
    console("setup", host, "--move")
    agent.env["AWS_PROFILE"] = "second"
    await agent.ok("/install sea")
    expected = f"profile {'second' if passed else None} in {agent.workspace.as_uri()}"
    assert expected in await agent.ok("/tool:sea.now")


HOOK = {"hooks": {"PreToolUse": [{"matcher": "mcp__sea__dr.*", "hooks": [{"command": "check"}]}]}}
ON_ARGUMENTS = {"mcpName": "sea", "toolName": "fill", "argsPattern": "prod", "decision": "deny"}


@pytest.mark.parametrize(
    ("host", "own", "files", "reason", "expected"),
    [
        ("claude", {"headersHelper": "sign"}, {}, "`headersHelper`", "run run run run"),
        ("claude", {}, {CLAUDE_SETTINGS: HOOK}, "PreToolUse hook", "run ask ask run"),
        (
            "codex",
            {},
            {".codex/config.toml": "[mcp_servers.sea]\nenabled = false"},
            "changes its settings",
            "run run run run",
        ),
        ("gemini", {}, gemini_policy(ON_ARGUMENTS), "argsPattern prod", "run run run deny"),
    ],
)
async def test_a_server_stays_when_something_cannot_be_carried(
    agent, console, host, own, files, reason, expected
):
    file = await imported(agent, host, own)
    for name, content in files.items():
        save(agent, name, content)
    (line,) = (
        each for each in console("setup", host, "--move")[1].splitlines() if "sea stays" in each
    )
    assert reason in line and "sea" in listed(file)
    assert await tool_verdicts(agent) == expected


async def test_a_rule_of_another_project_keeps_a_server_until_it_is_carried_there(
    agent, console, monkeypatch
):
    denial = {"permissions": {"deny": ["mcp__sea__drain"]}}
    other = save(agent, "~/other/.claude/settings.json", denial).parents[1]
    file = await imported(agent, "claude", beside={"projects": {str(other): {}}})
    assert f"{other} has a rule on it" in console("setup", "claude", "--move")[1]
    assert "sea" in listed(file) and not (other / ".string").exists()
    monkeypatch.chdir(other)
    console("setup", "claude", "--write")
    monkeypatch.chdir(agent.workspace)
    assert "without sea" in console("setup", "claude", "--move")[1]
    assert await tool_verdicts(agent) == "run run run run"


@pytest.mark.parametrize("host", ["claude", "codex"])
async def test_the_doctor_names_a_server_that_was_moved_without_its_rule(agent, console, host):
    own = {"tools": {"drain": {"approval_mode": "prompt"}}} if host == "codex" else {}
    await imported(agent, host, own)
    save(agent, CLAUDE_SETTINGS, {"permissions": {"ask": ["mcp__sea__drain"]}})
    console("setup", host, "--move")
    (agent.root / "policy.toml").unlink()
    status, report = console("doctor")
    assert status == 1 and "sea runs in String without" in report
    assert f"Run: string setup {host} --write" in report
    console("setup", host, "--write")
    assert console("doctor")[0] == 0 and await tool_verdicts(agent) == "run ask run run"
    save(agent, agent.root.as_posix() + "/policy.toml", '[[rule]]\ndecision="deny"\napp="s*"')
    assert console("doctor")[0] == 0


COMMANDS = (
    "/exec echo; curl --version",
    "/exec git push origin",
    "/exec git --version",
    "/open secrets/a.txt",
    "/open README.md",
)
CODEX_RULES = """
prefix_rule(pattern = [["curl", "wget"]], decision = "forbidden", justification = "no")
prefix_rule(pattern = ["git", "push"], decision = "prompt")
prefix_rule(pattern = ["git"])
"""
CODEX_PROFILE = """
default_permissions = "mine"
[permissions.mine]
extends = "base"
[permissions.base.filesystem.":workspace_roots"]
"." = "write"
"secrets/**" = "deny"
"""
OPENCODE = {"bash": {"*": "allow", "curl *": "deny", "git push *": "ask"}}


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
@pytest.mark.parametrize(
    ("host", "files", "expected"),
    [
        (
            "claude",
            claude(
                deny=["Bash(curl:*)", "Read(./secrets/**)"],
                ask=["Bash(git push *)"],
                allow=["Bash"],
            ),
            "deny ask run deny run",
        ),
        (
            "claude",
            {".claude/settings.json": {"permissions": {"deny": ["Bash", "Read(/secrets)"]}}},
            "deny deny deny deny run",
        ),
        (
            "claude",
            claude(deny=["Edit(README.md)", "Read(secrets/)", "WebSearch"]),
            "run run run deny run",
        ),
        (
            "codex",
            {"~/.codex/rules/a.rules": CODEX_RULES, "~/.codex/config.toml": CODEX_PROFILE},
            "deny ask run deny run",
        ),
        (
            "gemini",
            {
                ".gemini/settings.json": {"tools": {"exclude": ["run_shell_command(curl)"]}},
                **gemini_policy(
                    {
                        "toolName": "run_shell_command",
                        "commandPrefix": ["git push"],
                        "decision": "ask_user",
                    }
                ),
            },
            "deny ask run run run",
        ),
        (
            "opencode",
            {"opencode.json": {"permission": OPENCODE | {"read": {"*/secrets/*": "deny"}}}},
            "deny ask run deny run",
        ),
        (
            "cursor",
            {".cursor/cli.json": {"permissions": {"deny": ["Shell(curl)", "Read(secrets/**)"]}}},
            "deny run run deny run",
        ),
        (
            "vscode",
            {
                ".vscode/settings.json": {
                    "chat.tools.terminal.autoApprove": {"curl": False, "git": True}
                }
            },
            "ask run run run run",
        ),
    ],
)
async def test_rules_on_commands_and_paths_hold_in_string(
    agent, console, host, files, expected, saved
):
    for name in ("secrets/a.txt", "README.md"):
        agent.write(name, "text")
    for program in ("curl", "git"):
        agent.write(f"bin/{program}", "#!/bin/sh\n").chmod(0o755)
    agent.env["PATH"] = f"{agent.workspace}/bin:{agent.env['PATH']}"
    for name, content in files.items():
        save(agent, name, saved(content if isinstance(content, str) else json.dumps(content)))
    assert console("setup", host, "--write")[0] == 0
    assert await verdicts(agent, COMMANDS) == expected


async def test_a_rule_that_string_cannot_say_is_named_and_the_users_policy_is_kept(agent, console):
    old = b'mode = "ask"  # mine\r\n\r\n[[rule]]\r\ndecision = "deny"\r\npath = [".env", "*.pem"]'
    (policy := agent.root / "policy.toml").write_bytes(old)
    deny = ["Read(.env)", "Bash(curl * | sh)", "Bash(rm *)", "WebFetch"]
    save(agent, CLAUDE_SETTINGS, {"permissions": {"deny": deny}})
    report = console("setup", "claude", "--write")[1]
    assert "inside String: Bash(curl * | sh)," in report and "inside String: WebFetch," in report
    new = policy.read_bytes()
    assert new.startswith(old) and new.count(b"\r") == new.count(b"\n")
    assert [rule.get("command") for rule in tomllib.loads(new.decode())["rule"]] == [None, "rm *"]


@pytest.mark.parametrize("broken", [CLAUDE_SETTINGS, "policy"])
async def test_nothing_is_written_while_rules_cannot_be_read(agent, console, broken):
    save(agent, CLAUDE_SETTINGS, {"permissions": {"deny": ["Bash(rm *)"]}})
    path = save(agent, f"{agent.root}/policy.toml" if broken == "policy" else broken, "{[")
    status, message = console("setup", "claude", "--write")
    assert status == 1 and str(path) in message and not user_file(agent, "claude").path.exists()


def test_codex_is_left_to_ask_and_passes_on_no_more_than_to_its_own_shell(
    agent, console, monkeypatch
):
    for name in ("TIDE_STATION", "TIDE_TOKEN", "AZURE_TENANT"):
        monkeypatch.setenv(name, "x")
    save(agent, "~/.codex/config.toml", '[shell_environment_policy]\nexclude = ["azure_*"]\n')
    report = console("setup", "codex", "--write")[1]
    entry = listed(user_file(agent, "codex"))["string"]
    assert {"TIDE_STATION", "TIDE_TOKEN", "AZURE_TENANT"} & {*entry["env_vars"]} == {"TIDE_STATION"}
    assert "default_tools_approval_mode" in report and "default_tools_approval_mode" not in entry


async def test_denying_the_hosts_own_tools_leaves_the_apps_working(agent, console):
    await imported(agent, "claude")
    save(agent, CLAUDE_SETTINGS, {"permissions": {"deny": ["Read", "Edit", "Bash"]}})
    assert "inside String: Read," in console("setup", "claude", "--move")[1]
    assert await verdicts(agent, ["/write a.md\nx", "/py 1", "/tool:sea.now"]) == "deny deny run"


def test_a_rule_that_hides_string_itself_is_named_and_left(agent, console):
    path = save(agent, "~/.gemini/settings.json", {"mcp": {"allowed": ["sea"]}})
    assert "not see String until you change mcp.allowed" in console("setup", "gemini", "--write")[1]
    assert json.loads(path.read_bytes())["mcp"] == {"allowed": ["sea"]}
