import json
import os

import pytest

from string_runtime.trust.approvals import Approvals
from tests.bridge import hosting


def policy(agent, text):
    (agent.root / "policy.toml").write_bytes(text.encode())


@pytest.fixture
async def shop(agent, server):
    server.route("*", "done")
    page = f"""```act.list
GET {server.url}/items -H "X-Key: $KEY"
```
```act.search
POST {server.url}/search
  read-only
```
```act.add
POST {server.url}/items -H "X-Key: $KEY"
  name: string
```
```act.wipe
CLI touch wiped {{name}}
  name: string = x
```
"""
    await agent.install("shop", page)
    await agent.ok("/set $KEY = very-secret-key", "app:shop")


async def test_the_stricter_mode_wins_and_only_an_installed_mark_counts(agent, shop):
    policy(agent, 'mode = "read-only"')
    for cmd in ("/list", "/search"):
        await agent.ok(cmd, "app:shop", mode="open")
    assert (await agent("/add", "app:shop", mode="ask")).code == "DENIED"
    assert (await agent("/list > items.txt", "app:shop")).code == "DENIED"
    assert (await agent("/open shop/string.md\n/search")).code == "DENIED"
    assert (await agent("/help", mode="lax")).code == "DENIED"


async def test_a_default_action_that_needs_a_yes_is_only_offered(agent):
    await agent.install("d", "# D\n```act.go\nCLI touch ran\n```", "default: go\n")
    assert "next: /tool:d.go" in await agent.ok("/open app:d", mode="ask")
    assert not (agent.workspace / "ran").exists()


async def test_rules_by_app_action_verb_host_and_path(agent, shop, other_server):
    agent.write("keys/.env", "hidden-value")
    (agent.workspace / "alias").symlink_to("keys/.env")
    policy(agent, f"""\ufeffMode = "Ask"\r
[[rule]]\r
decision = "allow"\r
app = "shop"\r
[[rule]]
decision = "deny"
name = "no wiping"
action = "wi*"
[[rule]]
decision = "deny"
verb = ["/exec", "bash"]
[[rule]]
decision = "deny"
host = "{other_server.url.removeprefix("http://")}"
[[rule]]
decision = "deny"
path = ".env"
[[rule]]
decision = "ask"
path = "docs/**"
effect = "write"
""")  # fmt: skip
    await agent.ok("/tool:shop.add")
    assert "Denied by rule 2 (no wiping) of policy.toml" in (await agent("/tool:shop.wipe")).content
    for cmd in ("/exec id", f"/open {other_server.url}", "/open keys/.env", "/edit alias"):
        assert (await agent(cmd)).code == "DENIED", cmd
    assert (await agent("id", "bash:x")).code == "DENIED"
    assert (await agent("/tool:shop.add --name-file alias")).code == "DENIED"
    assert "hidden-value" not in (await agent("/grep hidden keys")).content
    assert not other_server.requests
    assert (await agent("/write docs/a/b.md hi")).code == "APPROVAL_REQUIRED"
    assert (await agent("/write ~/out.md hi")).code == "APPROVAL_REQUIRED"
    await agent.ok("/write in.md hi")


async def test_a_project_s_policy_can_only_tighten(agent):
    agent.write(".string/policy.toml", 'mode = "open"\n[[rule]]\ndecision = "allow"\n')
    assert (await agent("/exec id", mode="ask")).code == "APPROVAL_REQUIRED"
    agent.write(".string/policy.toml", 'mode = "read-only"')
    policy(agent, '[[rule]]\ndecision = "allow"\n')
    agent.write("sub/a.md", "")
    assert (await agent("/exec id", workspace=agent.workspace / "sub")).code == "DENIED"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("mode = ask", "line 1"),
        ('mod = "ask"', "Did you mean mode?"),
        ('sandbox = "true"', "true or false"),
        ('[[rule]]\napp = "x"', "in rule 1, decision"),
        ('[rule]\ndecision = "deny"', "[[rule]]"),
        ('[[rule]]\ndecision = "deny"\nhost = "https://a.example/"', "not a URL"),
    ],
)
async def test_a_policy_that_cannot_be_understood_stops_everything(agent, text, cause):
    policy(agent, text)
    reply = await agent("/exec touch ran")
    assert (reply.code, cause in reply.content) == ("DENIED", True)


async def test_no_spelling_lets_a_verb_change_state_or_policy(agent, shop):
    policy(agent, "# mine\n")
    agent.write(".string/policy.toml", "# the project's\n")
    (agent.workspace / "link").symlink_to(agent.root)
    (agent.workspace / "dots").symlink_to(".string")
    os.link(agent.root / "policy.toml", agent.workspace / "hard")
    paths = [
        "../root/policy.toml",
        "link/policy.toml",
        "hard",
        "link/state.db",
        "link/new",
        "dots/policy.toml",
    ]
    paths += [f"{agent.root}/agents/default/packages/shop/string.md", "new/.String/Policy.toml"]
    paths += ["link/agents/default/apps/../../../policy.toml"]
    for path in paths:
        for cmd in (f"/write --force {path}\nx", f"/append {path}\nx", f"/ls > {path}"):
            assert (await agent(cmd)).code == "DENIED", cmd
    assert (await agent("/open link/state.db")).code == "DENIED"
    assert (agent.root / "policy.toml").read_bytes() == b"# mine\n"


async def test_a_dry_run_shows_the_call_with_secrets_masked(agent, server, shop):
    shown = await agent.ok("/add --dry-run tea > saved", "app:shop", mode="ask")
    assert f"POST {server.url}/items\n" in shown
    assert "X-Key: [secret:KEY]" in shown
    assert '{"name":"tea"}\n(It needs approval: mode ask.)' in shown
    assert "touch wiped 'a b'" in await agent.ok("/wipe 'a b' --dry-run", "app:shop")
    assert not server.requests
    assert [path.name for path in agent.workspace.iterdir()] == ["shop"]


@pytest.mark.parametrize(("answer", "asked"), [("once", 3), ("action", 2), ("app", 1), ("no", 3)])
async def test_a_person_allows_once_or_an_action_or_an_app(agent, server, shop, answer, asked):
    questions = []

    async def ask(question):
        questions.append(question.text)
        return answer

    for cmd in ("/add '\x1b[2Ktea'", "/add milk", "/wipe"):
        reply = await agent(cmd, "app:shop", mode="ask", ask=ask)
        assert reply.code == ("DENIED" if answer == "no" else None)
    assert len(questions) == asked
    assert f"POST {server.url}/items" in questions[0]
    assert "\x1b" not in questions[0]
    assert "very-secret" not in questions[0]
    assert len(server.requests) == (0 if answer == "no" else 2)


async def test_a_waiting_approval_is_for_exactly_one_run_of_one_command(agent, server, shop):
    approvals = Approvals(agent.runtime.services.database)
    first = await agent("/add tea", "app:shop", mode="ask")
    (question,) = approvals.waiting()
    assert f"string approve {question.id[:8]}" in first.content
    approvals.answer(question, "once")
    codes = [
        (await agent(f"/add {name}", "app:shop", mode="ask")).code for name in ("rum", "tea", "tea")
    ]
    assert codes == ["APPROVAL_REQUIRED", None, "APPROVAL_REQUIRED"]
    assert len(server.requests) == 1


async def test_the_audit_filters_and_exports(agent, shop):
    await agent("/add very-secret-key", "app:shop", mode="read-only")
    await agent("/list\n/nope", "app:shop")
    denied = await agent.ok("/audit --decision denied --since 1h", "system")
    assert " app:shop installed denied DENIED " in denied
    assert denied.startswith("time topic origin decision outcome took size command [rule]\n")
    assert denied.endswith(" [mode read-only]\nnext: in topic system: /audit --help")
    assert denied.count("\n") == 2
    await agent.ok("/audit --topic app:* --out audit.jsonl", "system")
    rows = [
        json.loads(line) for line in (agent.workspace / "audit.jsonl").read_bytes().splitlines()
    ]
    assert [(row["command"], row["action"], row["outcome"]) for row in rows] == [
        ("/set $KEY", "", "ok"),
        ("/add [secret:KEY]", "add", "DENIED"),
        ("/list", "list", "ok"),
        ("/nope", "", "COMMAND_UNSUPPORTED"),
    ]
    assert (rows[2]["agent"], rows[2]["size"]) == ("default", 4)


async def test_the_audit_is_capped(agent):
    await agent.ok("/help")
    database = agent.runtime.services.database
    database.execute("INSERT INTO audit SELECT 49999, time, agent, session, topic, verb, command, app, action, origin, decision, outcome, ms, size, rule FROM audit")  # noqa: E501  # fmt: skip
    await agent.ok("/help")
    assert database.value("SELECT min(id) FROM audit") == 49999


async def test_a_denied_path_is_refused_as_any_argument(agent):
    (agent.home / ".ssh").mkdir()
    (agent.home / ".ssh/id").write_bytes(b"private")
    agent.write("secrets/key", "private")
    (agent.workspace / "alias").symlink_to("secrets/key")
    await agent.install("f", "```act.cat\nCLI cat {file}\n  read-only\n  file: string\n```\n```act.rm\nCLI rm $ARGS\n```")  # noqa: E501  # fmt: skip
    await hosting.install(agent, p=hosting.plain())
    for cmd in (f"f.cat {agent.root}/state.db", "f.rm ../root/policy.toml"):
        assert "String's own state" in (await agent(f"/tool:{cmd}")).content
    policy(agent, '[[rule]]\ndecision = "deny"\nname = "keys"\npath = ["~/.ssh", "secrets", "*.pem"]')  # noqa: E501  # fmt: skip
    for cmd in (
        f"f.cat {agent.home}/.ssh/id",
        "f.cat ~/.ssh/new",
        "f.cat alias",
        "f.rm --from=secrets/key",
        f"p.echo file://{agent.home}/.ssh/id",
        """p.give --result '{"paths": ["secrets/key"]}'""",
    ):
        assert "DENIED): Denied by rule 1 (keys)" in (await agent(f"/tool:{cmd}")).content
    await agent.ok("/tool:p.echo 'look in docs/a.pem'")


async def test_only_a_path_parameter_has_its_tilde_expanded(agent):
    page = "```act.say\nCLI echo {a} {b} {c}\n  a: path\n  b: string\n  c: path[]\n```"
    await agent.install("f", page)
    said = await agent.ok("/tool:f.say --a ~/x/ --b ~/x --c ~ --c ~x")
    assert said.startswith(f"{agent.home}/x/ ~/x {agent.home} ~x\n")


async def test_ask_mode_asks_before_a_write_that_would_run_later(agent):
    agent.write(".git/hooks/keep", "")
    (agent.workspace / "hooks").symlink_to(".git/hooks")
    for name in (".git/config", "hooks/pre-commit", ".MCP.json", ".cursor/mcp.json", "a/.envrc"):
        assert (await agent(f"/write {name}\nx", mode="ask")).code == "APPROVAL_REQUIRED"
    await agent.ok("/write .gitignore\nx", mode="ask")


async def test_an_install_says_what_it_can_do_and_a_no_is_told_once(agent):
    agent.write("f/string.md", "---\nname: f\ntype: app\n---\n```act.go\nCLI true\n```")
    await agent("/install ./f", mode="ask")
    approvals = Approvals(agent.runtime.services.database)
    (question,) = approvals.waiting()
    assert question.text.endswith(": 1 action; runs shell commands")
    approvals.answer(question, "no")
    assert not approvals.waiting()
    assert "DENIED): The user declined" in (await agent("/install ./f", mode="ask")).content
    assert (await agent("/install ./f", mode="ask")).code == "APPROVAL_REQUIRED"


async def test_status_shows_the_policy_and_a_typo_is_named(agent):
    assert "mode: open\nsandbox: off\npolicy: none\n" in await agent.ok("/status", "system")
    policy(agent, 'mode = "ask"\nsandbox = true')
    status = await agent.ok("/status", "system")
    assert f"mode: ask\nsandbox: on\npolicy: {agent.root}/policy.toml\n" in status
    policy(agent, '[[rule]]\npaht = "x"')
    assert "Did you mean path?\n" in (await agent("/help")).content
