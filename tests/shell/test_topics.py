"""`bash:NAME` topics, with what a model habitually types."""

import asyncio
import os
import shutil
import sys

import pytest

from string_runtime.trust.sandbox import bubblewrap

WAITING = "Waiting for input: your next message is the answer."


@pytest.fixture
def bash(agent):
    """Sends text to one shell. Gives the code, the status line and the output."""

    async def send(text):
        reply = await agent(text, "bash:dev")
        status, *output, _ = reply.content.split("\n")
        return reply.code, status.replace(str(agent.workspace), "WORK"), "\n".join(output[1:])

    return send


@pytest.fixture
def start(agent):
    """Starts a command, and returns once it has been answered `RUNNING` and printed `up`."""

    async def start(text):
        await agent.ok(":", "bash:dev")
        # Below what `/set` allows, to spare each test a second.
        topic = agent.runtime.services.topics.get("default", "default", "bash:dev")
        topic.variables[""] = {"_wait_seconds": "0"}
        reply = await agent(text, "bash:dev")
        async with asyncio.timeout(20):
            while "\nup" not in reply.content:
                assert reply.code == "RUNNING", reply.content
                await asyncio.sleep(0.01)
                reply = await agent("/wait 0", "bash:dev")
        topic.variables.clear()

    return start


async def test_folder_variables_and_status_carry_over(agent, bash):
    assert await bash("mkdir a; cd a; X=1; f() { echo f; }; alias g=f; (exit 7)") == (
        "EXIT_7",
        "ERROR(EXIT_7): exit: 7 | cwd: WORK/a",
        "",
    )
    assert await bash('echo $? $X "$HOME"\ng') == (
        None,
        "exit: 0 | cwd: WORK/a",
        f"7 1 {agent.home}\nf",
    )
    assert (await agent.ok('echo "<$X>"', "bash:other")).split("\n")[2] == "<>"
    assert "<>" in await agent.ok('echo "<$X>"', "bash:dev", session="another")


@pytest.mark.parametrize(
    ("text", "code", "output"),
    [
        ("cat <<'E'\n\ta!b $x\nE", None, "\ta!b $x"),
        ('echo "hi!!" a!b', None, "hi!! a!b"),
        ("printf %s 'a\tb'", None, "a\tb"),
        (f"printf %s {'x' * 20_000} | wc -c | tr -d ' '", None, "20000"),
        ("/bin/echo a path", None, "a path"),
        ("cd .\r\ncat <<E\r\na\r\nE\r\n", None, "a"),
        ("# only a comment", None, ""),
        ("echo a &&\necho b \\\nc", None, "a\nb c"),
        ("set -e; false; echo no", "EXIT_1", ""),
        ("set -euo pipefail\nf() { (exit 4) | cat; echo no; }\nf\necho no", "EXIT_4", ""),
        ("PS1='$ '; PS2=x; PROMPT_COMMAND='echo noise; false'", None, ""),
        ("exec >/dev/null 2>&1 </dev/null", None, ""),
        ("exec 3>log 9>lock 200>other", None, ""),
        ("stty raw echo", None, ""),
        ("trap 'echo bye' EXIT INT; IFS=x; printf() { :; }; jobs() { :; }", None, ""),
        ("unset PWD; PATH=; set -u", None, ""),
        ("echo ${missing:?is needed}", "EXIT_1", "bash: missing: is needed"),
        ("return 5", "EXIT_5", ""),
        ("printf 'at 10%%\\r\\033[Kat 90%%\\r\\033[K\\033[32mdone\\033[0m\\n'", None, "done"),
    ],
    ids=lambda value: str(value)[:30],
)
async def test_the_same_shell_answers_the_next_command(bash, text, code, output):
    await bash("KEPT=yes")
    got_code, _, got_output = await bash(text)
    assert (got_code, got_output) == (code, output)
    assert await bash("echo $KEPT") == (None, "exit: 0 | cwd: WORK", "yes")


@pytest.mark.parametrize("text", ["echo 'a", "echo \"$(echo 'a", "if true; then", "echo a |"])
async def test_what_bash_cannot_parse_runs_nothing(agent, bash, text):
    await bash("KEPT=yes")
    code, status, output = await bash(f"touch ran\n{text}")
    assert (code, status) == ("EXIT_2", "ERROR(EXIT_2): exit: 2 | nothing was run")
    assert "line" in output
    assert await bash("echo $KEPT; ls") == (None, "exit: 0 | cwd: WORK", "yes")


async def test_tracing_shows_only_the_callers_commands(bash):
    await bash("set -x")
    assert (await bash("false"))[2] == "++ false"


async def test_git_neither_pages_nor_opens_an_editor(agent, bash):
    agent.env |= {"PAGER": "less", "GIT_PAGER": "less", "EDITOR": "vi", "TERM": "xterm"}
    commit = "git -c user.name=a -c user.email=a@example.com commit -q --allow-empty"
    await bash(f"git init -q; for n in {{1..40}}; do {commit} -m $n; done")
    code, _, output = await bash("git log")
    assert (code, output.count("Author:")) == (None, 40)
    assert (await bash(commit))[0] == "EXIT_1"
    assert (await bash("echo next"))[2] == "next"


async def test_a_virtual_environment_stays_active(agent, bash):
    await bash(f"{sys.executable} -m venv --without-pip env && source env/bin/activate")
    assert (await bash("command -v python"))[2] == f"{agent.workspace}/env/bin/python"


@pytest.mark.parametrize("flags", ["", "-s", "-t 60"])
async def test_a_prompt_is_reported_and_answered(bash, flags):
    asked = await bash(f"""read {flags} -p 'Colour? ' c; echo "got $c" """)
    assert (asked[0], asked[1], asked[2].strip()) == (None, WAITING, "Colour?")
    code, status, output = await bash("teal")
    assert (code, status, output.strip()) == (None, "exit: 0 | cwd: WORK", "got teal")


async def test_a_python_session(bash):
    assert (await bash(f"{sys.executable} -q"))[1] == WAITING
    _, status, output = await bash("def f():\n\treturn 6 * 7\n\nf()")
    assert (status, "42" in output) == (WAITING, True)
    assert (await bash("raise SystemExit(3)"))[0] == "EXIT_3"


async def test_wait_and_kill_reach_a_program_that_waits(bash):
    await bash("read -p '> ' a; touch ran")
    assert (await bash("/wait"))[1] == WAITING
    assert (await bash("/kill"))[1] == "Interrupted. exit: 130 | cwd: WORK"
    assert (await bash("/wait"))[0] == "NOT_FOUND"
    assert (await bash("ls"))[2] == ""


async def test_a_nested_shell(bash):
    assert (await bash("bash --norc"))[1] == WAITING
    assert (await bash("cd /; echo inner"))[2].startswith("inner\n")
    assert (await bash("exit"))[:2] == (None, "exit: 0 | cwd: WORK")


linux = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere only a prompt shows a wait")


@linux
async def test_cat_takes_long_lines_until_its_input_ends(agent, bash):
    text = "\tx" * 50_000 + "\nlast\n"
    assert (await bash("cat > file"))[1] == WAITING
    assert (await bash(text))[1] == WAITING
    assert "waiting for input" in (await bash("//info"))[1]
    assert (await bash("//eof"))[1] == "exit: 0 | cwd: WORK"
    assert (agent.workspace / "file").read_text("ascii") == text


@linux
async def test_output_that_looks_like_a_prompt_is_not_one(bash):
    assert (await bash("printf 'Working: '; sleep 0.9; echo done"))[2] == "Working: done"


async def test_surplus_input_is_reported_and_never_run(agent, bash):
    await bash("read -p '> ' a")
    assert (await bash("a\ntouch ran"))[1].endswith("| 10 bytes of the input were not read")
    assert (await bash("ls"))[2] == ""


async def test_an_answer_that_comes_too_late_is_not_run(agent, bash):
    await bash("sh -c 'echo $$ > pid; read -p \"> \" a'")
    os.kill(int((agent.workspace / "pid").read_text("ascii")), 9)
    while "idle" not in (await bash("//info"))[1]:
        await asyncio.sleep(0.01)
    code, status, _ = await bash("touch ran")
    assert (code, "Not sent" in status, "exit: 137" in status) == ("CONFLICT", True, True)
    assert (await bash("ls"))[2] == "pid"


async def test_a_queued_command_is_not_taken_for_an_answer(agent, bash, start):
    await start("mkfifo go; echo up; cat go; read -p 'Sure? ' a; echo got $a")
    queued = asyncio.create_task(bash("ls"))
    await asyncio.to_thread((agent.workspace / "go").write_bytes, b"")
    assert (await queued)[0] == "CONFLICT"
    assert "Sure?" in (await bash("/wait"))[2]
    assert (await bash("y"))[2] == "got y"


async def test_a_background_job_holds_no_reply_and_its_output_is_kept(agent, bash):
    text = "mkfifo go done; (cat go; echo late; : > done; exec sleep 99) & echo started"
    assert await bash(text) == (None, "exit: 0 | cwd: WORK", "started")
    await asyncio.to_thread((agent.workspace / "go").write_bytes, b"")
    await asyncio.to_thread((agent.workspace / "done").read_bytes)
    code, _, output = await bash("echo next; false")
    assert (code, output) == ("EXIT_1", "late\n[above: earlier output of background jobs]\nnext")


@pytest.mark.parametrize("verb", ["//interrupt", "/kill"])
@pytest.mark.parametrize(
    "text",
    [
        "sh -c 'echo up; exec sleep 999'",
        "echo up; while :; do :; done",
        "sleep 999 & sh -c 'trap \"\" INT TERM HUP; echo up; sleep 999'",
    ],
)
async def test_stopping_a_command_keeps_the_shell_and_earlier_jobs(bash, start, verb, text):
    await bash("KEPT=yes; sleep 998 &")
    await start(f"{text}\ntouch ran")
    assert (await bash("//info"))[1].startswith("running | cwd: WORK | pid: ")
    assert (await bash(verb))[0] is None
    _, status, output = await bash("echo $KEPT; ls; jobs -r")
    assert status == "exit: 0 | cwd: WORK"
    assert output.split() == ["yes", "[1]+", "Running", "sleep", "998", "&"]


async def test_a_slow_command_is_running_until_it_is_interrupted(bash):
    await bash("/set {_wait_seconds} = 1")
    assert (await bash("sleep 999"))[0] == "RUNNING"
    assert await bash("//interrupt") == (None, "Interrupted. exit: 130 | cwd: WORK", "")
    assert (await bash("exit 3"))[0] == "EXIT_3"


@pytest.mark.skipif(not bubblewrap(), reason="bubblewrap does not work here")
@pytest.mark.parametrize("verb", ["//interrupt", "/kill"])
async def test_a_sandboxed_shell_outlives_its_command_too(agent, bash, start, verb):
    (agent.root / "policy.toml").write_bytes(b"sandbox = true")
    await bash("KEPT=yes; sleep 998 &")
    await start("sleep 999 & sh -c 'trap \"exit 0\" INT; echo up; sleep 999'\ntouch ran")
    await bash(verb)
    assert (await bash("echo $KEPT; ls; jobs -r | grep -c 998"))[2] == "yes\n1"
    assert (await bash("read -t 60 a; echo $a"))[1] == WAITING


async def test_interrupt_spares_a_repl_until_it_waits(bash, start):
    await start(f"""{sys.executable} -ic 'import time; print("up"); time.sleep(999)'""")
    _, status, output = await bash("//interrupt")
    assert (status, "KeyboardInterrupt" in output) == (f"Interrupted. {WAITING}", True)
    assert (await bash("//interrupt"))[1] == "Interrupted. exit: 130 | cwd: WORK"
    assert (await bash("//interrupt"))[1] == "Nothing is running."


@pytest.mark.parametrize(("text", "status"), [("exit 3", 3), ("exec sh -c 'exit 4'", 4)])
async def test_a_shell_that_ends_says_what_is_lost(bash, text, status):
    await bash("mkdir a; cd a; X=1")
    lost = "the shell ended, so its variables and jobs are gone"
    assert (await bash(text))[1] == f"ERROR(EXIT_{status}): exit: {status} | cwd: WORK/a | {lost}"
    assert await bash('echo "<$X>"') == (None, "exit: 0 | cwd: WORK/a", "<>")


async def test_the_folder_is_true_after_exit_a_move_and_a_deletion(agent, bash):
    assert "cwd: WORK/a |" in (await bash("mkdir a; cd a; exit"))[1]
    assert (await bash("mv ../a ../b"))[1] == "exit: 0 | cwd: WORK/b"
    assert (await bash("rmdir ../b"))[1].endswith("(deleted)")
    assert (await bash(f"cd {agent.workspace}"))[1] == "exit: 0 | cwd: WORK"


async def test_a_restart_is_reported_once(agent, bash):
    await bash("mkdir a; cd a; X=1")
    await agent.restart()
    assert "bash:dev  shell lost in a restart" in await agent.ok("", "bash")
    _, status, output = await bash('echo "<$X>"')
    assert (status.split(" | ")[1], "lost in a restart" in status) == ("cwd: WORK/a", True)
    assert (output, (await bash(":"))[1]) == ("<>", "exit: 0 | cwd: WORK/a")


async def test_nothing_runs_in_another_folder_than_the_one_meant(agent, bash):
    await bash("mkdir a; cd a")
    await agent.restart()
    shutil.rmtree(agent.workspace / "a")
    assert (await bash("touch ran"))[0] == "NOT_FOUND"
    assert await bash("ls") == (None, "exit: 0 | cwd: WORK", "")


async def test_close_starts_afresh(agent, bash, start):
    await start("cd /; echo up; sleep 999")
    assert await bash("//close") == (None, "Shell closed.", "")
    assert not agent.runtime.busy()
    assert (await bash("//info"))[1] == "no shell"
    assert (await bash(":"))[1] == "exit: 0 | cwd: WORK"


async def test_help_names_every_verb(agent):
    text = await agent.ok("//help", "bash:dev")
    assert all(f"//{verb}" in text for verb in ("info", "interrupt", "eof", "close"))
    assert (await agent("//nope", "bash:dev")).code == "COMMAND_UNSUPPORTED"


async def test_a_huge_line_is_bounded_and_held(agent):
    text = await agent.ok("head -c 20000000 /dev/zero | tr '\\0' x; echo; echo END", "bash:dev")
    assert len(text) < 8000
    assert "\nEND\n" in text
    assert "@out-1" in text
    await agent.ok("/open @out-1 > all.txt", "bash:dev")
    assert (agent.workspace / "all.txt").read_bytes() == b"x" * 20_000_000 + b"\nEND\n"


async def test_statuses_stay_true_after_exec_bash(bash):
    for command in ("export A=1; exec bash --norc", "exec env B=2 bash --norc -i"):
        code, status, _ = await bash(command)
        assert code is None
        assert "a new bash took over" in status
        assert (await bash("(exit 4)"))[0] == "EXIT_4"
    assert await bash("echo $A$B") == (None, "exit: 0 | cwd: WORK", "12")
    assert (await bash("read line"))[1] == WAITING


@pytest.fixture(params=["bash", "bash-3.2"])
def each_bash(request, agent, tmp_path, monkeypatch):
    """The shell is this system's bash, or the version of macOS if that is on `PATH`."""
    program = shutil.which(request.param) or pytest.skip(f"{request.param} is not installed")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/bash").symlink_to(program)
    monkeypatch.setattr("string_runtime.effects.shell.watchdog.BASH", program)
    agent.env["PATH"] = f"{tmp_path / 'bin'}:{os.environ['PATH']}"


@pytest.mark.usefixtures("each_bash")
async def test_errexit_stops_nested_calls_and_an_interrupt_is_130(bash):
    for command in ("set -e; f() { (exit 0); false; echo on; }; f", "eval 'f; echo on'", "false"):
        assert await bash(f"{command}; echo deployed") == (
            "EXIT_1",
            "ERROR(EXIT_1): exit: 1 | cwd: WORK",
            "",
        )
    assert (await bash("set +e; cat"))[1] == WAITING
    assert "exit: 130" in (await bash("//interrupt"))[1]


@pytest.mark.usefixtures("each_bash")
@pytest.mark.parametrize("other", ["sh", "zsh -f"])
async def test_another_shell_hands_its_environment_back_to_bash(bash, other):
    shutil.which(other.split()[0]) or pytest.skip(f"{other} is not installed")
    code, status, _ = await bash(f"export A=1; exec {other}")
    assert code is None
    assert f"it has {other.split()[0]}'s environment" in status
    assert (await bash("echo $A; (exit 4)"))[::2] == ("EXIT_4", "1")


@pytest.mark.usefixtures("each_bash")
@pytest.mark.parametrize("command", ["cat", "read line", "f() { cat; }; f", "x=$(cat)"])
async def test_an_interrupt_under_errexit_keeps_the_shell(bash, command):
    assert (await bash(f"KEPT=yes; set -e; {command}; echo deployed"))[1] == WAITING
    _, status, output = await bash("//interrupt")
    assert (status, output.strip()) == ("Interrupted. exit: 130 | cwd: WORK", "")
    assert (await bash("echo $KEPT; false; echo on"))[::2] == ("EXIT_1", "yes")
