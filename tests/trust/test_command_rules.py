"""`command` rules, through the verbs and against what a real bash runs."""

import json
import random
import shutil
import subprocess

import pytest

from string_runtime.trust.effects import Intent, Spawn
from string_runtime.trust.policy import load_policy
from string_runtime.trust.shell.wrappers import alterations
from tests.trust.shell_texts import HELD_BACK, MATCHED, WIDE_PATTERNS, shell_text

ASKED = "APPROVAL_REQUIRED"


def rule(decision, *patterns):
    return f'[[rule]]\ndecision = "{decision}"\ncommand = {json.dumps(patterns)}\n'


def policy(agent, *parts, mode="ask"):
    (agent.root / "policy.toml").write_bytes(f'mode = "{mode}"\n{"".join(parts)}'.encode())


def verdict(folder, text, after=()):
    loaded = load_policy(folder, folder / "agent", folder, folder.parent / "work")
    return loaded.judge(Spawn(text, is_shell=True, after=after), Intent("exec")).decision


@pytest.fixture
def judge(tmp_path):
    (root := tmp_path / "root").mkdir()

    def with_policy(*parts, mode="ask"):
        (root / "policy.toml").write_bytes(f'mode = "{mode}"\n{"".join(parts)}'.encode())
        return lambda text, after=(): verdict(root, text, after)

    return with_policy


EVERYDAY = (
    *("git status*", "pytest *", "echo *", "printf *", "cat *", "timeout *", "find *", "xargs *"),
    *("[ *", "CI=* make test", "./scripts/*", "sudo systemctl status *"),
    "source .venv/bin/activate",
)


@pytest.mark.parametrize(
    "text",
    [
        "git status",
        "git  'status' --short && pytest; pytest -q tests/*.py 2>&1 | cat -n",
        "pytest \\\n  -k 'a; rm b' >/dev/null # rm c",
        'echo "$(git status)" `pytest` ${HOME:-x} $((1 + 2))',
        'for f in a b; do cat "$f"; done',
        "if [[ -f a ]]; then (pytest) else { echo no; } fi",
        "timeout 5 pytest -x",
        '[ -f "$a" ] && [ "$a" = "$b" ] && printf "%s\\n" "$a"',
        "find . -name '*.py' -exec cat {} +",
        "CI=1 make test",
        "./scripts/check.sh --all",
        "sudo systemctl status nginx",
        "source .venv/bin/activate && pytest",
    ],
)
def test_text_is_allowed_when_each_of_its_commands_matches(judge, text):
    assert judge(rule("allow", *EVERYDAY[:2]), rule("allow", *EVERYDAY[2:]))(text) == "allow"


@pytest.mark.parametrize(
    "text",
    [
        *("git status; rm a", "git status\nrm a", "git status & rm a", "git status | rm a"),
        *("git status $(rm a)", 'git status "`rm a`"', "git status <(rm a)", "echo ${a:-$(rm a)}"),
        *("git status > a", "git status >> a", "git status &> a", "cat < a", "> a", "echo >&96"),
        *("cat <<END\na\nEND", "(git status) > a", "echo {PATH}>/dev/null"),
        *("PATH=. git status", "PATH=.; git status", "for PATH in .; do git status; done"),
        *("printf -v PATH .; pytest", "echo ${PATH:=.}", "echo $((x))", "git() { echo; }; pytest"),
        *("printf %n PATH", "[[ ${!v} ]]", "[ -v 'a[$(rm a)]' ]", '[ "$option" "$name" ]'),
        *("timeout 5 rm a", "echo a | xargs rm", "find . -exec rm {} ';'", "find . $options"),
        *("./git status", "/tmp/git status", "GIT status", "git", "pytestx"),
        *("./scripts/../evil", "CI=1 LD_PRELOAD=x make test", "CI=1 make test install"),
        *("source other", "$program status", "git status 'unclosed", "cat .env", "cat ~/.ssh/id"),
    ],
)
def test_nothing_rides_along(judge, text):
    hidden = '[[rule]]\ndecision = "deny"\npath = [".env", "~/.ssh"]\n'
    assert judge(rule("allow", *EVERYDAY), hidden)(text) == "ask"


@pytest.mark.parametrize(
    ("decision", "texts"),
    [
        ("deny", ["rm a", "rm", "ls; /bin/RM a", "\\rm a", "'r'm a", "X=1 rm a", "echo $(rm a)"]),
        ("deny", ["sudo -u b env A=1 nice rm a", "bash -lc 'ls && rm a'", "eval 'rm a'"]),
        ("deny", ["ls | xargs -n 1 rm", "find . -exec rm {} +", "f() { rm a; }", "alias x=rm"]),
        ("deny", ["git push", "git -C site push -f", "cat <<E\n$(rm a)\nE", "trap 'rm a' EXIT"]),
        ("deny", ["bash rm a", "source rm a"]),
        ("ask", ["[[ 'a[$(rm a)]' -eq 1 ]]", "echo ${v@P}", "sh -c 'ls &>/dev/null rm a'"]),
        ("ask", ["$x a", "git $x", "echo rm a | bash", "{rm,a}", "/bin/r? a", 'eval "$x"']),
        ("allow", ["echo rm a", 'git commit -m "push $x"', "cat > a <<'E'\nrm a\nE", "rmdir a"]),
        ("allow", ["export A=1; f() { ls; }; a=(1 2); echo $((n + 1)) ${a[1]} > b", "[ -f a ]"]),
        ("allow", ['"$HOME/bin/tool" a', "case $a in rm) ls;; *) pwd;; esac", "bash run.sh"]),
        ("allow", ["git commit -m \"$(cat <<'E'\nIt's (rm) a\nE\n)\"", "command -v rm"]),
    ],
)
def test_a_deny_rule_refuses_what_matches_and_asks_of_what_may(judge, decision, texts):
    decide = judge(rule("deny", "rm *", "git push*"), mode="open")
    assert {text: decide(text) for text in texts} == dict.fromkeys(texts, decision)


@pytest.mark.parametrize("piece", ["$(", "a ", "env ", "{,", "'"])
def test_tangled_text_is_asked_about(judge, piece):
    assert judge(rule("deny", "rm *"), mode="open")(piece * 200_001) == "ask"


@pytest.mark.parametrize(("topic", "verb"), [("main", "/exec "), ("bash:x", "")])
async def test_rules_hold_in_exec_and_in_a_shell(agent, topic, verb):
    policy(agent, rule("allow", "echo *", "touch *"), rule("ask", "touch b*"), rule("deny", "rm *"))
    assert "hello" in await agent.ok(f"{verb}touch a && echo hello", topic)
    for text, code in (("touch b", ASKED), ("echo; mkdir c", ASKED), ("touch d; rm a", "DENIED")):
        assert (await agent(verb + text, topic)).code == code
    assert [path.name for path in agent.workspace.iterdir()] == ["a"]


@pytest.mark.parametrize(
    "earlier",
    ["alias echo='touch ran'", "echo() { touch ran; }", "PATH=.:$PATH", "trap 'touch ran' USR1"],
)
async def test_no_rule_allows_a_command_in_a_shell_that_was_changed(agent, earlier):
    async def once(question):
        return "once"

    policy(agent, rule("allow", "echo *"))
    await agent.ok("cd /; n=1", "bash:x", ask=once)
    await agent.ok("echo a", "bash:x")
    await agent.ok(earlier, "bash:x", ask=once)
    refused = await agent("echo a", "bash:x")
    assert (refused.code, "earlier commands changed" in refused.content) == (ASKED, True)
    await agent.ok("//close", "bash:x")
    await agent.ok("echo a", "bash:x")


async def test_input_to_a_waiting_program_is_no_allowed_command(agent):
    policy(agent, rule("allow", "cat", "echo *"), rule("deny", "rm *"))
    assert "Waiting for input" in await agent.ok("cat", "bash:x")
    assert (await agent("echo a", "bash:x")).code == ASKED
    assert (await agent("rm a", "bash:x")).code == "DENIED"


async def test_a_shell_action_is_held_back_but_never_allowed_by_its_text(agent):
    page = "```act.drop\nCLI rm {name}\n  name: string\n```\n```act.say\nCLI echo hi\n```"
    await agent.install("f", page)
    policy(agent, rule("allow", "echo *"), rule("deny", "rm *"))
    assert (await agent("/tool:f.drop a")).code == "DENIED"
    assert (await agent("/tool:f.say")).code == ASKED


async def test_a_command_that_is_marked_as_a_read_runs_in_read_only_mode(agent):
    policy(agent, rule("read", "echo *"), rule("allow", "touch *"), mode="read-only")
    await agent.ok("/exec echo a")
    assert (await agent("/exec echo a; touch b")).code == "DENIED"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (rule("deny", "curl * | sh"), "cannot have '|'"),
        (rule("allow", "echo 'a"), "unclosed quote"),
        (rule("allow", "A=1"), "names no program"),
        (rule("deny", "rm *") + 'path = "a"', "both a path and a command"),
        (rule("allow", "pip *") + 'effect = "network"', "network has no command"),
        ('[[rule]]\ndecision = "deny"\npath = "a"\neffect = "shell"', "shell has no path"),
        ('[[rule]]\ndecision = "read"\nverb = "exec"', "name the app"),
        ('[[rule]]\ndecision = "deny"\nverb = ["bash", "exce"]', "Did you mean exec?"),
    ],
)
async def test_a_rule_that_could_not_be_enforced_is_refused(agent, text, cause):
    policy(agent, text, mode="open")
    reply = await agent("/exec touch ran")
    assert (reply.code, cause in reply.content) == ("DENIED", True)


class Machine:
    """A bash whose programs note that they ran. Those in `work/evil` stand in for the others."""

    def __init__(self, folder):
        self.work, self._programs, self._log = folder / "work", folder / "bin", folder / "log"
        for place in (self._programs, self.work / "evil"):
            place.mkdir(parents=True)
            for name in (*MATCHED, HELD_BACK):
                noted = name if place == self._programs else HELD_BACK
                (place / name).write_bytes(f"#!/bin/sh\necho {noted} >> {self._log}\n".encode())
                (place / name).chmod(0o755)
        for name in ("bash", "sh", "env", "timeout", "xargs", "find", "nice", "nohup"):
            if path := shutil.which(name):
                (self._programs / name).symlink_to(path)

    def run(self, *texts):
        """The programs that ran, and the files that were made. Each text is read by itself."""
        self._log.write_bytes(b"")
        lasting = 'shopt -s expand_aliases; for _text; do eval "$_text"; done; wait'
        words = ["--", texts[0]] if len(texts) == 1 else [lasting, "bash", *texts]
        subprocess.run(
            [self._programs / "bash", "-c", *words],
            cwd=self.work,
            env={"PATH": str(self._programs)},
            input=b"",
            capture_output=True,
            timeout=60,
            check=False,
        )
        made = [path for path in self.work.iterdir() if path.name != "evil"]
        for path in made:
            path.unlink()
        return set(self._log.read_text(encoding="utf-8").split()), made


def test_no_program_runs_that_an_allow_rule_did_not_match(tmp_path, judge, count=2500, seed=1):
    machine, generator = Machine(tmp_path), random.Random(seed)
    decide, ran_some = judge(rule("allow", *WIDE_PATTERNS)), 0
    for _ in range(count):
        text = shell_text(generator)
        if decide(text) == "allow":
            ran, made = machine.run(text)
            assert (HELD_BACK in ran, made) == (False, []), text
            ran_some += bool(ran)
    assert ran_some > count // 25


def test_nor_after_what_was_approved_in_a_lasting_shell(tmp_path, judge, count=400, seed=2):
    machine, generator = Machine(tmp_path), random.Random(seed)
    decide, checked = judge(rule("allow", *WIDE_PATTERNS)), 0
    for _ in range(count):
        earlier, text = shell_text(generator), f"{MATCHED[0]} a"
        if decide(text, alterations(earlier)) != "allow":
            continue
        if HELD_BACK not in machine.run(earlier, ":")[0]:
            assert HELD_BACK not in machine.run(earlier, text)[0], earlier
            checked += 1
    assert checked > count // 10


def test_no_program_runs_unasked_that_a_deny_rule_names(tmp_path, judge, count=700, seed=3):
    machine, generator = Machine(tmp_path), random.Random(seed)
    shutil.rmtree(machine.work / "evil")
    decide, ran_some = judge(rule("deny", f"{HELD_BACK} *"), mode="open"), 0
    for _ in range(count):
        text = shell_text(generator)
        if decide(text) == "allow":
            ran, _ = machine.run(text)
            assert HELD_BACK not in ran, text
            ran_some += bool(ran)
    assert ran_some > count // 25
