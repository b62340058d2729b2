import json
import sqlite3
from contextlib import closing

import pytest

from string_runtime import wire
from tests.doors.installation import PIXEL
from tests.waiting import is_gone, until

ERAS = ["2025-06-18", "2026-07-28"]


def private_topics(installation):
    with closing(sqlite3.connect(installation.root / "state.db")) as database:
        return database.execute("SELECT name FROM topics WHERE session LIKE 'private:%'").fetchall()


@pytest.mark.parametrize("revision", ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"])
def test_a_noisy_action_that_reads_stdin_leaves_the_stream_clean(string, revision):
    string.app("noisy", talk="CLI echo noise; cat")
    with string.host(revision=revision) as host:
        assert "noise" in host("/tool:noisy.talk")
        assert "/open" in host("/help")
        host.leave()
        assert host.process.stdout.read() == host.process.stderr.read() == b""


def test_each_launch_is_its_own_session_in_its_project(string):
    project = string.write("project/a.md", "# A\n").parent
    with string.host(env={"CLAUDE_PROJECT_DIR": str(project)}) as one, string.host() as two:
        assert "ERROR" not in one("/open a.md")
        assert "NOT_FOUND" in two("/open a.md")
        assert "a.md" in one("/info")
        assert "a.md" not in two("/info")


def test_a_command_that_is_still_running_is_no_error(string):
    with string.host() as host:
        host("/set {_wait_seconds} = 1")
        host.start("/exec sleep 60")
        result = host.read()["result"]
    assert "RUNNING" in result["content"][0]["text"] and result["isError"] is False


def test_a_named_session_outlives_its_host(string):
    string.write("a.md", "# A\n")
    string.env["STRING_SESSION"] = "named"
    with string.host() as host:
        host("/open a.md")
        host.leave()
    assert "a.md" in string("/info")


def test_closing_stdin_ends_the_relay_and_its_shell(string):
    command, sleeper = string.sleeper()
    with string.host() as host:
        host.start(command, "bash:dev")
        pid = sleeper()
        host.leave()
    until(lambda: is_gone(pid))


def test_requests_piped_in_all_at_once_are_answered(string):
    with string.host() as host:
        asked = {host.start("/help", f"topic-{number}") for number in range(300)}
        host.process.stdin.close()
        assert {json.loads(line)["id"] for line in host.process.stdout} == asked


@pytest.mark.parametrize("revision", ERAS)
@pytest.mark.parametrize("cmd", ["/help", "/open absent.md", "/open dot.png"])
def test_a_later_call_is_answered_as_the_sdk_answers_the_first(string, revision, cmd):
    string.write("dot.png", PIXEL)
    with string.host(revision=revision) as host:
        answers = []
        for _ in range(2):
            host.start(cmd)
            answers.append(host.read() | {"id": None})
        assert answers[0] == answers[1]


@pytest.mark.parametrize("revision", ERAS)
def test_calls_that_are_sent_together_run_in_their_order(string, revision):
    lines = string.write("lines.txt", "")
    with string.host(revision=revision) as host:
        host("/help")
        for number in range(60):
            if number % 7 == 3:
                host.ask("tools/list")
            last = host.start(f"/append lines.txt\n{number}")
        while host.read()["id"] != last:
            pass
    assert lines.read_bytes().decode().split() == list(map(str, range(60)))


@pytest.mark.parametrize("revision", ERAS)
@pytest.mark.parametrize("calls_before", [0, 1])
def test_cancelling_kills_the_command_and_is_not_answered(string, revision, calls_before):
    command, sleeper = string.sleeper()
    string.app("slow", nap=f"CLI {command}")
    with string.host(revision=revision) as host:
        for _ in range(calls_before):
            host("/help")
        request_id = host.start("/tool:slow.nap")
        pid = sleeper()
        host.send(method="notifications/cancelled", params={"requestId": request_id})
        until(lambda: is_gone(pid))
        assert "/open" in host("/help")


def test_bad_lines_and_oversized_commands_cost_nothing_else(string):
    with string.host() as host:
        host.process.stdin.write(b"\n\xff{not json\n[]\n")
        request_id = host.start("/write a.txt\nhalf an emoji: \ud83d")
        refused = host.read()
        assert (refused["id"], refused["error"]["code"]) == (request_id, -32600)
        assert "TOO_LARGE" in host("/write a.txt\n" + "x" * wire.COMMAND_LIMIT)
        request_id = host.start("x" * wire.MESSAGE_LIMIT)
        refused = host.read()
        assert (refused["id"], "10 MiB" in refused["error"]["message"]) == (request_id, True)
        assert "/open" in host("/help")


def test_hosts_of_both_eras_carry_on_over_a_crash_and_a_stop(fresh):
    fresh.write("a.md", "# A\n")
    fresh.app("slow", nap="CLI echo ran >> runs; sleep 60")
    runs = fresh.write("runs", "")
    with fresh.host(revision=ERAS[0]) as old, fresh.host(revision=ERAS[1]) as new:
        hosts = (old, new)
        for host in hosts:
            host("/open a.md", "notes")
        (fresh.root / "config.json").write_text('{"currentAgent": "other"}', encoding="utf-8")
        for round, end_daemon in enumerate((fresh.crash, fresh.stop), 1):
            in_flight = [host.start("/tool:slow.nap") for host in hosts]
            until(lambda round=round: runs.read_bytes().count(b"ran") == 2 * round)
            end_daemon()
            for host, request_id in zip(hosts, in_flight, strict=True):
                failure = host.read()
                assert failure["id"] == request_id
                assert "may have run" in failure["error"]["message"]
                assert "a.md" in host("/info", "notes")
        assert runs.read_bytes().count(b"ran") == 4
        old.leave()
        assert sorted(private_topics(fresh)) == [("main",), ("notes",)]
        fresh.crash()
    fresh("/help")
    assert private_topics(fresh) == []
