import json
import os
import pty
import signal
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from string_runtime import wire
from string_runtime.client import cli
from string_runtime.sfmd.words import split_words
from string_runtime.wire import HUBS
from tests.doors.installation import BODY
from tests.waiting import is_gone, until


def test_a_reply_is_printed_in_its_envelope(string):
    string.write("app.md", "# Tides\n\nHigh at noon.\n")
    done = string.run("main", "/open app.md")
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("<𝒞=string:main>\n")
    assert "High at noon." in done.stdout
    assert done.stdout.endswith("\n</𝒞>\n")
    assert string.run("/open app.md").stdout == done.stdout


def test_a_failed_command_exits_1_with_its_code(string):
    done = string.run("--json", "lab", "/open absent.md")
    reply = json.loads(done.stdout)
    assert (done.returncode, done.stdout.count("\n")) == (1, 1)
    assert list(reply) == ["ok", "topic", "code", "content"]
    assert (reply["ok"], reply["topic"], reply["code"]) == (False, "lab", "NOT_FOUND")
    assert "code" not in json.loads(string.run("--json", "/help").stdout)


def test_help_and_version_start_no_daemon(fresh):
    assert fresh.run().stdout == fresh.run("-h").stdout == cli.USAGE + "\n"
    assert fresh.run("--version").stdout == f"string {wire.VERSION}\n"
    assert not fresh.root.exists()


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["--jsno", "/help"], "Unknown option --jsno"),
        (["--agent"], "--agent needs a value"),
        (["--agent=", "/help"], "--agent needs a value"),
        (["--mcp", "main"], "--mcp takes no topic"),
        (["--daemon", "dance"], "Usage"),
        (["--daemon", "start", "70000"], "A port is a number"),
    ],
)
def test_a_wrong_command_line_is_reported_on_stderr(fresh, words, complaint):
    done = fresh.run(*words)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith(f"string: {complaint}")


def test_several_words_stay_the_words_that_they_were(string):
    string.app("echo", say="CLI printf '<%s>' {a} {b}\n  a: string\n  b: string")
    assert "<it's><--json x>" in string("app:echo", "/act.say", "--a", "it's", "--b=--json x")


@pytest.mark.parametrize("verb", ["/py", "/python"])
def test_python_given_as_its_own_word_is_run(string, verb):
    assert string.run("--raw", verb, 'print("a b".upper())').stdout.strip() == "A B"


@given(st.lists(st.text(alphabet="ab '\"\\\n\t=-|", max_size=6), max_size=4))
@settings(derandomize=True, max_examples=200, deadline=None)
def test_joined_words_split_back(words):
    assert split_words(cli.join_words(["/verb", *words])) == ["/verb", *words]


def test_hubs_need_no_slash(string):
    assert tuple(sorted(HUBS, key=wire.HUBS.index)) == wire.HUBS
    assert string("app") == string("app", "/open")
    assert f"{string.pid}" in string("system", "status")
    assert string("system", "--help") == string("system", "/help")


def test_a_subcommand_s_name_still_works_as_a_topic(string):
    assert json.loads(string.run("--json", "secret", "/help").stdout)["topic"] == "secret"


def test_a_body_arrives_exactly_from_an_argument_and_from_stdin(string):
    string("main", f"/write argument.txt\n{BODY}")
    string("main", "-", input=f"/write piped.txt\n{BODY}")
    string("-", input=f"\ufeff/write marked.txt\r\n{BODY}")
    for name in ("argument.txt", "piped.txt", "marked.txt"):
        assert (string.workspace / name).read_bytes() == BODY.encode()


def test_input_that_cannot_arrive_exactly_is_refused(string):
    assert "not UTF-8" in string.run("-", input=b"/write a.txt\n\xff").stderr
    assert "UTF-8" in string.run(os.fsdecode(b"/write a.txt\n\xff")).stderr
    assert "10 MiB" in string.run("-", input=b"/write a.txt\n" + b"x" * wire.COMMAND_LIMIT).stderr
    assert not (string.workspace / "a.txt").exists()


def test_the_repl_answers_each_line_until_exit(string):
    string.write("a.md", "# A\n")
    done = string.run("--json", "notes", input="/open a.md\r\n\n  /open b.md\n/exit\n/help\n")
    assert [json.loads(line)["ok"] for line in done.stdout.splitlines()] == [True, False]
    assert (done.returncode, done.stderr) == (0, "")


def test_each_command_brings_its_directory_and_environment(string):
    string.app("where", show='CLI echo "$PWD $TZ"')
    other = string.write("other/.keep", "").parent
    assert f"{other} Mars" in string("/tool:where.show", cwd=other, env={"TZ": "Mars"})
    assert f"{string.workspace} Io" in string("/tool:where.show", env={"TZ": "Io"})


def test_a_project_is_a_session(string):
    one = string.write("one/.git/HEAD", "").parent.parent
    two = string.write("two/.string/.keep", "").parent.parent
    deep = string.write("one/deep/a.md", "# A\n").parent
    string("/open a.md", cwd=deep)
    assert "a.md" in string("/info", cwd=one)
    assert "a.md" not in string("/info", cwd=two)
    assert "a.md" not in string("/info")
    string("/open a.md", cwd=deep, env={"STRING_SESSION": "named"})
    assert "a.md" in string("/info", cwd=two, env={"STRING_SESSION": "named"})


def test_ctrl_c_kills_the_command(string):
    command, sleeper = string.sleeper()
    string.app("slow", nap=f"CLI {command}")
    with string.spawn("/tool:slow.nap") as client:
        pid = sleeper()
        client.send_signal(signal.SIGINT)
        assert client.communicate() == (b"", b"")
    assert client.returncode == 130
    until(lambda: is_gone(pid))


def test_a_terminal_is_shown_progress_which_is_then_erased(string):
    string.app("slow", nap="CLI echo working; until [ -e go ]; do sleep 0.05; done")
    ours, theirs = pty.openpty()
    with (
        open(ours, "rb", buffering=0) as terminal,
        open(theirs, "wb") as far_end,
        string.spawn("/tool:slow.nap", stderr=far_end, env={"TERM": "xterm"}) as client,
    ):
        assert terminal.read(100).startswith(b"\r\x1b[K")
        string.write("go", "")
        assert b"working" in client.communicate()[0]
        assert terminal.read(1000).endswith(b"\r\x1b[K")


def test_a_secret_is_read_from_stdin_and_never_shown(string):
    string.app("vault", length='CLI printf %s "$API_KEY" | wc -c', show='CLI echo "$API_KEY"')
    done = string.run("secret", "set", "vault", "API_KEY", input=" it's $a\nkey \r\n")
    assert done.returncode == 0
    assert (done.stdout, done.stderr) == ("$API_KEY is stored.\n", "")
    assert "13" in string("/tool:vault.length")
    assert "[secret:API_KEY]" in string("/tool:vault.show")
    assert string.run("secret", "set", "no such", "API_KEY", input="value").returncode == 1
    assert "empty" in string.run("secret", "set", "vault", "API_KEY", input="\n").stderr


@pytest.mark.parametrize("words", [["/help"], ["--mcp"]])
def test_a_warm_client_imports_next_to_nothing(string, words):
    def imports(*command):
        python = [sys.executable, "-X", "importtime", *command]
        done = subprocess.run(python, env=string.env, input=b"", capture_output=True, check=True)
        return {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}

    added = imports("-c", "from string_runtime.client.cli import main; main()", *words)
    added -= imports("-c", "pass")
    assert {name for name in added if not name.startswith("string_runtime")} == {"_socket"}
