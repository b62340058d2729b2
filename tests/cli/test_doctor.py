import shutil
import socket
import sqlite3
from contextlib import closing

import pytest

from string_runtime.api.runtime import Runtime
from string_runtime.errors import StringError
from string_runtime.events.notice import inbox
from string_runtime.trust.secrets import Secrets


async def test_each_fault_is_named_with_its_cure(agent, console, monkeypatch):
    await agent.install("fine", "```act.a\nCLI echo\n```\n")
    assert console("doctor")[0] == 0
    await agent.install("needy", "```act.a\nCLI no-such-program\n```\n")
    shutil.rmtree(agent.root / "agents/default/packages/fine")
    (agent.root / "policy.toml").write_bytes(b"mode = 'opne'")
    agent.write(".string/config.json", "{")
    agent.write(
        ".mcp.json", '{"mcpServers": {"a": {"command": "/gone/string", "args": ["--mcp"]}}}'
    )
    agent.root.chmod(0o755)
    usage = shutil.disk_usage(agent.root)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=0))
    with socket.create_server(("127.0.0.1", 0)) as squatter:
        monkeypatch.setenv("STRING_PORT", str(squatter.getsockname()[1]))
        status, report = console("doctor")
    assert status == 1 and report.count("FAULT") == 8
    for cure in (
        "doctor --fix",
        "Free some space",
        "policy.toml: mode must be",
        "config.json",
        "address already in use",
        "/install app:fine",
        "install no-such-program",
        "setup claude --project --write",
    ):
        assert cure in report


def spoil(path, table):
    with closing(sqlite3.connect(path)) as database:
        (page,) = database.execute(
            "SELECT rootpage FROM sqlite_schema WHERE name = ?", [table]
        ).fetchone()
    with path.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)


async def test_a_damaged_database_is_rebuilt_from_what_can_be_read(agent, console):
    await agent.install("tides", "```act.level\nCLI echo key ${#KEY}\n```\n")
    await agent.ok("/set $KEY = secret", "app:tides")
    await agent.ok("/set {x} = 1")
    id = await inbox(agent.runtime.services).add("default", b"hello")
    await agent.runtime.close()
    spoil(agent.root / "state.db", "variables")
    spoil(agent.root / "inbox.db", "open_events")
    damaged = (agent.root / "state.db").read_bytes()
    assert console("doctor")[1].count("is damaged") == 2
    status, report = console("doctor", "--fix")
    assert status == 0 and "lost from: variables." in report and "All were read" in report
    assert next(agent.root.glob("backups/*/state.db")).read_bytes() == damaged
    assert console("doctor")[0] == 0
    agent.runtime = Runtime(agent.root)
    assert "key 6" in await agent.ok("/tool:tides.level")
    assert "tides.level" in await agent.ok("/find level")
    assert (listing := await agent.ok("/events")).startswith("1 unread event") and id in listing


@pytest.mark.parametrize("left", [None, 0, 5000, 40_000])
async def test_a_database_that_was_cut_short_is_never_taken_for_a_new_one(agent, console, left):
    await agent.runtime.close()
    path = agent.root / "state.db"
    path.unlink() if left is None else path.write_bytes(path.read_bytes()[:left])
    with pytest.raises(StringError, match="string doctor"):
        Runtime(agent.root)
    assert console("doctor", "--fix")[0] == 0
    agent.runtime = Runtime(agent.root)
    assert await agent.ok("/topics")


async def test_a_fault_of_strings_own_is_a_reply_and_a_finding(agent, console, monkeypatch):
    def broken(*_):
        raise NameError

    monkeypatch.setattr(Secrets, "masker_for", broken)
    assert (await agent("/help")).code == "INTERNAL_ERROR"
    status, report = console("doctor")
    assert status == 1 and "FAULT  a command: ERROR(INTERNAL_ERROR): String itself" in report


def test_path_rules_without_the_sandbox_are_noted(agent, console):
    (agent.root / "policy.toml").write_bytes(b'[[rule]]\ndecision = "deny"\npath = "~/.ssh"')
    status, report = console("doctor")
    assert status == 0 and "note   policy: Its path rules" in report
    assert console("approve", "--grants") == (0, "There are no lasting approvals.\n")
