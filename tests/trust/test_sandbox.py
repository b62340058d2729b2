import shutil

import pytest

from string_runtime.trust import sandbox

needs_bubblewrap = pytest.mark.skipif(
    not sandbox.bubblewrap(), reason="bubblewrap does not work here"
)
FETCH = "exec 3<>/dev/tcp/127.0.0.1/{} && echo connected"


@pytest.fixture
def confine(agent):
    def write(rules=""):
        (agent.root / "policy.toml").write_bytes(f"sandbox = true\n{rules}".encode())

    write()
    return write


@needs_bubblewrap
@pytest.mark.parametrize("door", ["exec", "shell", "action"])
async def test_a_program_writes_only_to_the_workspace_and_sees_no_state(
    agent, server, confine, door
):
    agent.write("sh/run.sh", 'exec bash -c "$1"')
    await agent.install("sh", "```act.run\nCLI sh ./run.sh {text}\n  text: string\n```")
    agent.write(".string/policy.toml", "# the project's")

    def run(text):
        cmd = {"exec": f"/exec {text}", "shell": f"({text})", "action": f"/tool:sh.run '{text}'"}[
            door
        ]
        return agent(cmd, "bash:x" if door == "shell" else "main")

    assert (await run("echo hi > inside")).ok
    assert (agent.workspace / "inside").read_bytes() == b"hi\n"
    await run(f"echo hi > {agent.home}/outside")
    assert not (agent.home / "outside").exists()
    for text in (
        f"touch {sandbox.__file__}",
        f"cat {agent.root}/state.db",
        f"echo > {agent.root}/policy.toml",
        "echo > .string/policy.toml",
        "mv .string aside",
        FETCH.format(server.url.rpartition(":")[2]),
    ):
        assert (await run(text)).code.startswith("EXIT_"), text


@needs_bubblewrap
async def test_rules_open_the_network_and_hide_paths(agent, server, confine):
    agent.write(".env", "hidden-value")
    confine(
        '[[rule]]\ndecision="allow"\neffect="network"\nverb="exec"\n[[rule]]\ndecision="deny"\npath=".env"'
    )
    fetch = FETCH.format(server.url.rpartition(":")[2])
    assert "connected" in await agent.ok(f"/exec {fetch}")
    assert not (await agent(f"({fetch})", "bash:x")).ok
    assert "hidden-value" not in (await agent("/exec cat .env")).content


@needs_bubblewrap
async def test_a_confined_shell_prompts_and_can_be_interrupted(agent, confine):
    assert "Waiting for input" in await agent.ok(
        "cd /; read -p 'Colour? ' c; echo got $c", "bash:x"
    )
    assert "got teal" in await agent.ok("teal", "bash:x")
    await agent.ok("cat", "bash:x")
    await agent.ok("//interrupt", "bash:x")
    assert "cwd: /\n---\nteal" in await agent.ok("echo $c", "bash:x")


@needs_bubblewrap
async def test_a_shell_from_before_the_sandbox_is_refused(agent):
    await agent.ok("true", "bash:x")
    (agent.root / "policy.toml").write_bytes(b"sandbox = true")
    assert (await agent("true", "bash:x")).code == "DENIED"
    await agent.ok("//close", "bash:x")
    await agent.ok("true", "bash:x")


async def test_without_bubblewrap_nothing_runs(agent, confine, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    sandbox.bubblewrap.cache_clear()
    reply = await agent("/exec touch ran")
    sandbox.bubblewrap.cache_clear()
    assert (reply.code, (agent.workspace / "ran").exists()) == ("DENIED", False)


@needs_bubblewrap
@pytest.mark.parametrize(
    ("command", "notice"),
    [
        (f"/exec touch {sandbox.__file__}", "write only to the workspace"),
        (f"/exec touch {sandbox.__file__}; echo done | cat", "write only to the workspace"),
        (f"/py open({sandbox.__file__!r}, 'a')", "write only to the workspace"),
        ("/exec cat .env | head -1", "hides WORK/.env."),
        ("/exec ls ~/.keys", "hides HOME/.keys."),
        ("/exec cat ~/.keys/a", "hides HOME/.keys."),
        ("/exec echo new > ~/.keys/b", "hides HOME/.keys."),
        ("/py Path('.env').read_text()", "hides WORK/.env."),
        ("/exec echo > 'kept here/a'", "keeps WORK/kept here read-only"),
        ("/exec mv .string aside", "keeps WORK/.string read-only"),
        ("/exec echo > /tmp/first\n/exec cat /tmp/first", "an empty /tmp of its own"),
        ("/exec cat absent", ""),
        ("/exec echo A read-only file system gives EROFS; false", ""),
        ("/exec yes | head -1", ""),
    ],
)
async def test_the_reply_says_when_a_file_was_kept_from_a_program(agent, confine, command, notice):
    for name in (".env", "kept here/a", ".string/policy.toml", "../home/.keys/a"):
        agent.write(name, "# text")
    hidden = '[[rule]]\ndecision="deny"\npath=[".env", "~/.keys"]\n'
    confine(f'{hidden}[[rule]]\ndecision="deny"\neffect="write"\npath="kept here"')
    content = (await agent(command)).content
    content = content.replace(str(agent.workspace), "WORK").replace(str(agent.home), "HOME")
    assert notice in content and content.count("The sandbox") == bool(notice), content
    assert "Broken pipe" not in content
