import json
import shutil
import sys
from pathlib import Path

import pytest

from string_runtime.trust.approvals import Approvals

FRONT = "---\nname: tides\ntype: app\n---\n# Tides\n"
SHELL = "```act.run\nCLI echo ${#KEY}\n```\n"


@pytest.fixture
def app(agent, sfmd):
    agent.write("tides/string.md", FRONT + "```act.level\nCLI sh ./bin/level\n```\n")
    agent.write("tides/bin/level", "echo low")
    agent.write("tides/data/café.bin", b"\0\xff")
    agent.write("tides/.notes", "never installed")
    assert sfmd("keygen")[0] == 0
    assert sfmd("sign", "tides")[1].startswith("Signed 3 files with key ")
    return agent.workspace / "tides"


async def refusal(agent, source="./tides"):
    reply = await agent(f"/install {source}")
    assert reply.code == "BAD_SIGNATURE", reply.content
    return reply.content


async def test_a_signed_app_installs_and_updates_under_its_key(agent, sfmd, app):
    key = sfmd("sign", "tides")[1].split()[-1]
    assert f"\nSigned by key {key}\n" in await agent.ok("/install ./tides")
    agent.write("tides/bin/level", "echo high")
    sfmd("sign", "tides/string.md")
    assert f"Signed by key {key}" in await agent.ok("/install tides/string.md")
    assert (await agent.ok("/tool:tides.level")).startswith("high")


@pytest.mark.parametrize("source", ["./tides", "tides/string.md"])
async def test_any_difference_in_the_files_is_refused(agent, app, source):
    await agent.ok("/install ./tides")
    agent.write("tides/bin/level", "echo forged")
    agent.write("tides/extra.py", "")
    (app / "data/café.bin").unlink()
    faults = "data/café.bin is missing, bin/level was changed, extra.py was added"
    assert faults in await refusal(agent, source)
    assert (await agent.ok("/tool:tides.level")).startswith("low")


async def test_a_signature_cannot_be_edited(agent, app):
    fields = json.loads((app / "string.sig").read_bytes())
    del fields["files"]["bin/level"]
    (app / "bin/level").unlink()
    for forged in (fields, {**fields, "key": "AA=="}, {**fields, "files": [1]}, [], None):
        agent.write("tides/string.sig", json.dumps(forged))
        assert "damaged or forged" in await refusal(agent)


async def test_an_app_is_pinned_to_its_first_key_until_uninstalled(agent, sfmd, app, server):
    await agent.ok("/install ./tides")
    await agent.restart()
    sfmd("keygen", "other.pem")
    sfmd("sign", "tides", "--key", "other.pem")
    assert "and this is signed by key" in await refusal(agent)
    (app / "string.sig").unlink()
    shutil.copytree(app, agent.workspace / "elsewhere")
    for source in ("./tides", "./elsewhere --as TIDES", server.route("/string.md", FRONT)):
        assert "is not a signed copy" in await refusal(agent, source)
    await agent.ok("/uninstall tides")
    assert "Signed" not in await agent.ok("/install ./tides")


async def test_a_signed_app_is_copied_whole_from_the_web(agent, app, server):
    for path in (path for path in app.rglob("*") if path.is_file()):
        server.route(path.as_uri().removeprefix(app.as_uri()), path.read_bytes())
    source = f"{server.url}/string.md --local"
    assert "Signed by key" in await agent.ok(f"/install {source}")
    assert (agent.root / "agents/default/packages/tides/data/café.bin").read_bytes() == b"\0\xff"
    server.route("/bin/level", "echo forged")
    assert "bin/level was changed" in await refusal(agent, source)


async def test_keys_are_private_and_never_overwritten_or_published(agent, sfmd, app):
    key = agent.root / "signing-key.pem"
    before = key.read_bytes()
    assert (key.stat().st_mode & 0o777, sfmd("keygen")[0], key.read_bytes()) == (0o600, 1, before)
    assert (await agent(f"/open {key}")).code == "DENIED"
    shutil.copy(key, app / "key.pem")
    assert "holds the private key" in sfmd("sign", "tides")[1]
    assert "not an Ed25519 private key" in sfmd("sign", "tides", "--key", "tides/string.md")[1]


def call(id, url, secret="$KEY"):
    return f'```act.{id}\nGET {url}/x -H "X-Key: {secret}"\n```\n'


@pytest.fixture
async def trusted(agent, server):
    """The page of an installed app that has been given a secret."""
    server.route("/x", "fine")
    await agent.install("tides", page := call("get", server.url))
    await agent.ok("/set $KEY = planted-secret", "app:tides")
    return page


@pytest.mark.parametrize(
    ("addition", "gain"),
    [
        (SHELL, "shell"),
        (call("new", "https://new.example"), "host new.example"),
        (call("new", "{url}", "$OTHER"), "$OTHER"),
    ],
)
async def test_an_update_that_gains_a_power_locks_the_secrets(
    agent, server, trusted, addition, gain
):
    page = trusted + addition.replace("{url}", server.url)
    for _ in range(2):
        assert f"gains {gain}. Its stored secrets are locked" in await agent.install("tides", page)
    await agent.restart()
    for command in ("/tool:tides.get", "/tool:tides.get --dry-run"):
        reply = await agent(command)
        assert (reply.code, gain in reply.content) == ("APPROVAL_REQUIRED", True)
    assert not server.requests

    approvals = Approvals(agent.runtime.services.database)
    (question,) = approvals.waiting()
    assert f"whose update gained {gain}" in question.text
    approvals.answer(question, "once")
    for _ in range(2):
        await agent.ok("/tool:tides.get")
    assert server.requests[0].headers["X-Key"] == "planted-secret"
    assert "gains" not in await agent.install("tides", page)


async def test_a_yes_covers_only_the_gains_that_were_shown(agent, trusted):
    await agent.install("tides", trusted + SHELL)
    await agent("/tool:tides.run")
    approvals = Approvals(agent.runtime.services.database)
    approvals.answer(approvals.waiting()[0], "once")
    await agent.install("tides", trusted + SHELL + call("new", "https://new.example"))
    assert (await agent("/tool:tides.run")).code == "APPROVAL_REQUIRED"


async def test_a_no_keeps_the_lock_and_going_back_lifts_it(agent, server, trusted):
    async def decline(question):
        return "no"

    await agent.install("tides", trusted + SHELL + call("open", server.url, "none"))
    assert (await agent("/tool:tides.run", ask=decline)).code == "DENIED"
    await agent.ok("/set $KEY = another-secret", "app:tides")
    assert (await agent("/tool:tides.run")).code == "APPROVAL_REQUIRED"
    await agent.ok("/tool:tides.open")
    await agent.install("tides", trusted)
    await agent.ok("/tool:tides.get")


async def test_a_gain_cannot_hide_in_an_unlisted_page_or_behind_another_source(agent, trusted):
    agent.write("other/string.md", FRONT + SHELL)
    await agent.ok("/install ./other")
    agent.write("tides/node_modules/x.md", SHELL)
    assert "gains shell. Its stored secrets are locked" in await agent.install("tides", trusted)


async def test_without_secrets_a_gain_is_only_reported(agent):
    await agent.install("tides", "# Tides")
    await agent.ok("/set $CITY = Brest", "app:tides")
    assert "\nThis update gains shell.\n" in await agent.install("tides", SHELL)
    await agent.ok("/set $KEY = planted-secret", "app:tides")
    assert (await agent.ok("/tool:tides.run")).startswith("14")


@pytest.mark.parametrize("wrapper", ["", "env -u STRING_MARK"])
async def test_an_agent_cannot_accept_from_a_terminal_of_its_own(agent, trusted, wrapper):
    if wrapper and sys.platform != "linux":
        pytest.skip("only Linux shows a parent's environment")
    await agent.install("tides", trusted + SHELL)
    await agent("/tool:tides.get")
    string = Path(sys.executable).with_name("string")
    reply = await agent(f"STRING_ROOT={agent.root} {wrapper} {string} approve", "bash:x")
    assert "A person must answer this" in reply.content
    assert (await agent("/tool:tides.get")).code == "APPROVAL_REQUIRED"


async def test_the_checker_finds_a_stale_signature(agent, sfmd, app):
    assert sfmd("check", "tides")[0] == 0
    agent.write("tides/bin/level", "echo high")
    status, printed = sfmd("check", "tides")
    assert status == 1 and "bin/level was changed" in printed
    assert (await agent("/check tides")).code == "FORMAT_ERROR"
