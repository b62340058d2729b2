"""How far each answer to a question reaches."""

import time

import pytest

from string_runtime.trust import approvals as stored
from string_runtime.trust.approvals import Approvals

ASKED = "APPROVAL_REQUIRED"
SCRIPTS_RUN = '[[rule]]\ndecision = "allow"\nverb = "py"\n'


class User:
    def __init__(self, choice):
        self.choice = choice
        self.questions = []

    async def __call__(self, question):
        self.questions.append(question)
        return self.choice


def policy(agent, rules="", mode="ask"):
    (agent.root / "policy.toml").write_bytes(f'mode = "{mode}"\n{rules}'.encode())


def made(agent):
    return sorted(path.name for path in agent.workspace.iterdir() if path.name != "shop")


@pytest.fixture
async def shop(agent, server):
    server.route("*", "done")
    methods = {"add": "POST", "search": "POST", "wipe": "DELETE"}
    fences = (f"```act.{name}\n{how} {server.url}/{name}\n```\n" for name, how in methods.items())
    await agent.install("shop", "".join(fences))
    policy(agent)


@pytest.mark.parametrize(("choice", "asked"), [("message", 1), ("once", 4)])
async def test_a_batch_asks_once_and_shows_all_of_itself(agent, shop, choice, asked):
    user, batch = User(choice), "/exec touch a\n/tool:shop.add\n/exec touch b\n/ls > ~/list"
    await agent.ok(batch, ask=user)
    assert len(user.questions) == asked
    assert batch in user.questions[0].text
    assert next(iter(user.questions[0].choices)) == "message"
    assert (await agent(batch)).code == ASKED


async def test_a_waiting_yes_for_a_message_is_for_the_commands_that_were_shown(agent):
    policy(agent)
    await agent("/exec touch a\n/exec touch b")
    approvals = Approvals(agent.runtime.services.database)
    approvals.answer(approvals.waiting()[0], "message")
    reply = await agent("/exec touch a\n/exec touch b\n/exec touch other")
    assert (reply.code, made(agent)) == (ASKED, ["a", "b"])


async def test_a_command_too_long_to_be_shown_is_asked_about_by_itself(agent):
    policy(agent)
    user = User("message")
    await agent.ok(f"/exec true\n/exec true {'x' * 30_000}; touch hidden", ask=user)
    assert ["touch hidden" in each.text for each in user.questions] == [False, True]


@pytest.mark.parametrize("rules", ["", SCRIPTS_RUN])
async def test_a_script_asks_once_for_all_its_writes(agent, server, shop, rules):
    policy(agent, rules)
    user, script = User("message"), "/py for _ in range(3):\n    shop.add()\nshop.wipe()"
    await agent.ok(script, ask=user)
    assert (len(user.questions), len(server.requests)) == (1, 4)
    assert script in user.questions[0].text
    await agent.ok("/py shop.add()", ask=user)
    assert len(user.questions) == 2


async def test_a_yes_for_a_script_does_not_answer_another_rule(agent, server, shop):
    policy(agent, '[[rule]]\ndecision = "ask"\naction = "wipe"\n')
    user = User("message")
    await agent.ok("/py shop.add(); shop.wipe(); shop.wipe()", ask=user)
    assert [f"DELETE {server.url}/wipe" in each.text for each in user.questions] == [False, True]


@pytest.mark.parametrize("cmd", ["/exec touch a", "/tool:shop.add", "/ls > ~/notes.md"])
async def test_a_yes_for_the_session_ends_with_it(agent, shop, cmd, monkeypatch):
    await agent.ok(cmd, ask=User("session"), session="one")
    await agent.ok(cmd, session="one")
    assert (await agent(cmd, session="two")).code == ASKED
    for other in ("/exec touch a; touch b", "/tool:shop.wipe", "/ls > ~/other.md"):
        assert (await agent(other, session="one")).code == ASKED
    with monkeypatch.context() as later:
        now = time.time()
        later.setattr(stored.time, "time", lambda: now + 13 * 3600)
        assert not Approvals(agent.runtime.services.database).grants()
    await agent.runtime.end_session("default", "one")
    assert (await agent(cmd, session="one")).code == ASKED


async def test_a_yes_for_good_is_for_one_text_in_one_workspace(agent):
    policy(agent)
    await agent.ok("/exec touch a", ask=User("always"))
    await agent.ok("/exec touch a", session="another")
    assert (await agent("/exec touch a", workspace=agent.home)).code == ASKED
    policy(agent, '[[rule]]\ndecision = "deny"\ncommand = "touch *"\n')
    assert (await agent("/exec touch a")).code == "DENIED"


@pytest.mark.parametrize("mode", ["ask", "read-only"])
async def test_a_rule_marks_a_post_as_a_read(agent, shop, mode):
    mark = '[[rule]]\ndecision = "read"\napp = "shop"\naction = ["search", "wipe"]\n'
    policy(agent, mark, mode)
    await agent.ok("/tool:shop.search")
    for other in ("add", "wipe"):
        assert not (await agent(f"/tool:shop.{other}")).ok
    policy(agent, mode=mode)
    agent.write(".string/policy.toml", mark)
    assert not (await agent("/tool:shop.search")).ok


async def test_command_rules_hold_for_what_a_script_starts(agent):
    rules = '[[rule]]\ndecision = "{}"\ncommand = "{} *"\n'
    policy(agent, SCRIPTS_RUN + rules.format("deny", "rm") + rules.format("ask", "mkdir"))
    await agent.ok("/py subprocess.run(['touch', 'a'])")
    for code in ("os.system('rm a')", "subprocess.run('true; rm a', shell=True)"):
        assert "Denied by rule 2 (command rm *)" in (await agent(f"/py {code}")).content
    user = User("once")
    await agent.ok("/py subprocess.run(['/bin/mkdir', 'b'], close_fds=False)", ask=user)
    assert (len(user.questions), made(agent)) == (1, ["a", "b"])


async def test_a_rule_for_a_verb_covers_the_later_pages_of_its_list(agent, server):
    server.route("/rows", [{"id": 1}], headers={"Link": f'<{server.url}/rows?page=2>; rel="next"'})
    await agent.install("shop", f"```act.rows\nGET {server.url}/rows\n```")
    assert "/more" in await agent.ok("/tool:shop.rows")
    policy(agent, '[[rule]]\ndecision = "deny"\nverb = "tool"\n', "open")
    assert ((await agent("/more")).code, len(server.requests)) == ("DENIED", 1)
