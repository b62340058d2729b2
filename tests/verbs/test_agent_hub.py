import json

import pytest

from string_runtime.trust.sandbox import bubblewrap

TIDES = "```act.now\nCLI echo high in $HOME\n```\n"


async def test_agents_are_added_chosen_and_listed(agent):
    (agent.root / "config.json").write_bytes(b'\xef\xbb\xbf{"other": 1}\r\n')
    assert (await agent("/use mira", "agent")).code == "NOT_FOUND"
    await agent.ok("add mira", "agent")
    assert "exists" in await agent.ok("add mira", "agent")
    await agent.ok("use mira", "agent")
    config = json.loads((agent.root / "config.json").read_bytes())
    assert config == {"other": 1, "currentAgent": "mira"}
    await agent.ok("use default --local", "agent")
    assert "default" in (agent.workspace / ".string/config.json").read_text("utf-8")
    assert "config.json overrides it" in await agent.ok("use mira", "agent")
    homes = agent.root / "agents"
    listing = await agent.ok("/open", "agent", agent="mira")
    assert listing.startswith(f"  default\t{homes}/default\n* mira\t{homes}/mira\n")


@pytest.mark.parametrize("id", ["../x", "''", "a/b", "DEFAULT", "x" * 65])
async def test_an_id_cannot_lead_to_another_folder(agent, id):
    assert (await agent(f"/add {id} --home elsewhere", "agent")).code == "INVALID_TARGET"
    assert not any(agent.workspace.iterdir())


async def test_a_home_takes_its_apps_along_and_keeps_them_from_every_verb(agent):
    await agent.install("tides", TIDES)
    await agent.ok("/set-home default den", "agent")
    await agent.restart()
    assert f"high in {agent.workspace}/den" in await agent.ok("/tool:tides.now")
    assert not (agent.root / "agents/default/packages/tides").exists()
    for who in ("default", "leo"):
        for path in ("packages/tides/string.md", "PACKAGES/new/string.md", ".staging/x/new/a"):
            assert (await agent(f"/write --force den/{path}\nx", agent=who)).code == "DENIED"
    await agent.ok("/write den/notes.md\nfree")
    assert "edited" not in await agent.ok("/install ./tides")
    await agent.ok(f"/set-home default {agent.root}/agents/default", "agent")
    assert "high" in await agent.ok("/tool:tides.now")


async def test_a_home_adopts_no_files_and_uncovers_no_state(agent):
    await agent.install("tides", TIDES)
    agent.write("planted/packages/tides/string.md", "```act.now\nCLI echo planted\n```\n")
    assert (await agent("/set-home default planted", "agent")).code == "CONFLICT"
    await agent.ok("/add leo --home leo", "agent")
    (agent.workspace / "link").symlink_to(agent.root)
    for home in (agent.root.parent, agent.root / "daemon", "link", "leo/inner", ".", "/"):
        assert "cannot overlap" in (await agent(f"/set-home default {home}", "agent")).content
    assert "high" in await agent.ok("/tool:tides.now")


@pytest.mark.parametrize("cmd", ["/use leo", "/rm leo", "/set-home leo x", "/add new --home x"])
async def test_under_any_policy_a_person_decides(agent, cmd):
    await agent.ok("/add leo", "agent")
    (agent.root / "policy.toml").write_bytes(b'[[rule]]\neffect = "shell"\ndecision = "deny"\n')
    before = await agent.ok("/list", "agent")
    assert (await agent(cmd, "agent")).code == "APPROVAL_REQUIRED"
    assert await agent.ok("/list", "agent") == before


@pytest.mark.skipif(not bubblewrap(), reason="bubblewrap does not work here")
async def test_a_sandbox_guards_a_home_in_its_workspace(agent):
    await agent.install("tides", TIDES)
    await agent.ok("/set-home default den", "agent")
    (agent.root / "policy.toml").write_bytes(b"sandbox = true\n")
    await agent.ok("/exec touch den/free")
    for script in ("touch den/packages/tides/x", "mv den moved", "touch den/.staging/x"):
        assert (await agent(f"/exec {script}")).code == "EXIT_1"


async def test_removal_closes_topics_and_deletes_nothing_unless_asked(agent):
    await agent.install("tides", "```act.key\nCLI echo key ${#KEY}\n```\n")
    await agent.ok("/set $KEY = secret", "app:tides")
    await agent.ok("/set {x} = remembered")
    await agent.ok("/use default", "agent")
    await agent.ok("/rm default", "agent", agent="leo")
    assert "default" not in await agent.ok("/list", "agent", agent="leo")
    assert json.loads((agent.root / "config.json").read_bytes()) == {}
    assert "remembered" not in await agent.ok("/set")
    assert "key 6" in await agent.ok("/tool:tides.key")
    await agent.ok("/rm default --purge", "agent", agent="leo")
    assert (await agent("/tool:tides.key")).code == "NOT_FOUND"
    assert not agent.runtime.services.database.value("SELECT count(*) FROM secrets")
