"""The policy that the manual recommends: what it lets through unasked, and what it still guards."""

import pytest

from benchmarks.tasks.policy import recommended
from string_runtime.trust import sandbox

pytestmark = pytest.mark.skipif(not sandbox.bubblewrap(), reason="bubblewrap does not work here")

DOORS = {
    "exec": ("/exec {}", "main"),
    "shell": ("{}", "bash:x"),
    "script": ("/py subprocess.run({!r}, shell=True, check=True)", "main"),
}


@pytest.fixture
def recommend(agent):
    def write(rules=""):
        (agent.root / "policy.toml").write_bytes(f"{recommended()}\n{rules}".encode())

    agent.write(".git/hooks/keep", "")
    return write


async def yes(question):
    return next(iter(question.choices))


@pytest.mark.parametrize("door", DOORS)
async def test_code_runs_unasked_but_changes_nothing_that_needs_a_yes(agent, recommend, door):
    form, topic = DOORS[door]
    agent.write(".mcp.json", "{}")
    agent.write(".env", "hidden-value")
    recommend()
    await agent.ok(form.format("ls -a > listed"), topic)
    assert b".git" in (agent.workspace / "listed").read_bytes()
    for text in ("touch .git/hooks/pre-commit", "mv .git aside", "echo x > .mcp.json"):
        assert "but for `/exec --ask COMMAND`" in (await agent(form.format(text), topic)).content
    assert "hidden-value" not in (await agent(form.format("cat .env"), topic)).content
    assert [path.name for path in (agent.workspace / ".git/hooks").iterdir()] == ["keep"]
    assert (agent.workspace / ".mcp.json").read_bytes() == b"{}"


async def test_a_yes_or_a_rule_opens_those_files(agent, recommend):
    recommend()
    assert (await agent("/exec --ask touch .git/a")).code == "APPROVAL_REQUIRED"
    await agent.ok("/exec --ask touch .git/a", ask=yes)
    recommend('[[rule]]\ndecision = "allow"\ncommand = "touch *"')
    await agent.ok("/exec touch .git/b")
    assert not (await agent("/exec touch c; mkdir .git/c")).ok
    recommend('[[rule]]\ndecision = "allow"\npath = ".git"')
    await agent.ok("/py Path('.git/d').touch()")
    made = sorted(path.name for path in (agent.workspace / ".git").iterdir())
    assert made == ["a", "b", "d", "hooks"]


async def test_a_script_reads_unasked_and_its_writes_take_one_question(agent, server, recommend):
    server.route("*", "done")
    fences = (f"```act.{name}\nPOST {server.url}/{name}\n```\n" for name in ("search_all", "add"))
    await agent.install("shop", "".join(fences))
    recommend()
    await agent.ok("/py shop.search_all()")
    asked = []

    async def ask(question):
        asked.append(question)
        return await yes(question)

    await agent.ok("/py for _ in range(5): shop.add()", ask=ask)
    assert (len(asked), len(server.requests)) == (1, 6)
    assert (await agent("/open shop/string.md\n/search_all")).code == "APPROVAL_REQUIRED"


async def test_a_link_brings_nothing_into_the_sandbox(agent, recommend, tmp_path):
    (tmp_path / "private").mkdir()
    (tmp_path / "private/file").write_bytes(b"")
    recommend()
    if (await agent(f"/exec ls {tmp_path}/private/file")).ok:
        pytest.skip("the temporary folder is not one that the sandbox empties")
    await agent.ok(f"/exec ln -s {tmp_path}/private .cargo; ln -s {tmp_path}/private .string")
    assert not (await agent(f"/exec ls {tmp_path}/private/file")).ok


async def test_a_rule_opens_a_folder_to_one_app(agent, recommend):
    (agent.home / "books").mkdir()
    for name in ("ours", "other"):
        await agent.install(name, f"```act.go\nCLI touch {agent.home}/books/{name}\n```")
    recommend('[[rule]]\ndecision = "allow"\napp = "ours"\neffect = "write"\npath = "~/books"')
    await agent.ok("/tool:ours.go", ask=yes)
    await agent("/tool:other.go", ask=yes)
    assert [path.name for path in (agent.home / "books").iterdir()] == ["ours"]
