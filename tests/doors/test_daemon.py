import os
import shutil
import signal
import socket
import stat
from contextlib import ExitStack
from pathlib import Path

import pytest

from string_runtime import wire
from tests.doors.installation import Installation
from tests.waiting import is_gone, until


def test_fifty_racing_clients_yield_one_daemon(fresh):
    with ExitStack() as stack:
        clients = [stack.enter_context(fresh.spawn("main")) for _ in range(50)]
        for client in clients:
            client.stdin.write(b"/help\n")
            client.stdin.close()
        assert all(client.stdout.read().endswith("</𝒞>\n".encode()) for client in clients)
    assert fresh.log.count("started") == 1


def test_start_and_stop_can_be_repeated_and_state_is_private(fresh):
    assert fresh.run("--daemon", "status").returncode == 1
    assert fresh.run("--daemon").stdout == fresh.run("--daemon", "start").stdout
    pid = fresh.pid
    assert f"pid {pid}," in fresh.run("--daemon", "status").stdout
    assert "already running" in fresh.run("--daemon", "foreground").stderr
    for name in ("", "daemon", "daemon/socket", "daemon/token"):
        assert stat.S_IMODE((fresh.root / name).stat().st_mode) & 0o077 == 0
    assert fresh.run("--daemon", "stop").stdout == "Stopped.\n"
    until(lambda: is_gone(pid))
    assert fresh.run("--daemon", "stop").stdout == "Not running.\n"


def test_a_foreground_daemon_logs_commands_without_their_text(fresh):
    with fresh.spawn("--daemon", "foreground", "0", "--log") as daemon:
        assert b"started" in daemon.stderr.readline()
        fresh("notes", '/set {word} = "confidential"')
        assert fresh.pid == daemon.pid
        daemon.send_signal(signal.SIGTERM)
        assert daemon.wait(timeout=20) == 0
    assert "notes ok" in fresh.log
    assert "confidential" not in fresh.log


def test_state_outlives_a_crash_and_a_lost_command_says_so(fresh):
    command, sleeper = fresh.sleeper()
    fresh.app("slow", nap=f"CLI {command}")
    fresh.write("a.md", "# A\n")
    fresh("notes", "/open a.md")
    with fresh.spawn("/tool:slow.nap") as client:
        sleeper()
        fresh.crash()
        assert b"may have run" in client.communicate()[1]
    assert "a.md" in fresh("notes", "/info")


def test_a_root_too_long_for_a_socket_path_works(tmp_path):
    deep = Installation(tmp_path / ("é" * 60) / "root", tmp_path / "work")
    try:
        assert deep("/help") == deep("/help")
        assert (deep.root / "daemon/socket").is_socket()
    finally:
        deep.stop()


def test_a_root_that_cannot_be_used_is_named(fresh):
    taken = str(fresh.write("file", ""))
    assert f"Cannot use {taken}" in fresh.run("/help", env={"STRING_ROOT": taken}).stderr


def test_a_daemon_that_cannot_start_says_why(fresh):
    broken = fresh.write("site/uvloop.py", "raise ImportError('a library is damaged')").parent
    done = fresh.run("/help", env={"PYTHONPATH": str(broken)})
    assert "did not start. ImportError: a library is damaged" in done.stderr


def test_a_workspace_cannot_supply_the_daemon_s_modules(fresh):
    fresh.write("json.py", "raise SystemExit")
    assert fresh("/help")


def test_a_client_without_standard_input_can_start_the_daemon(fresh):
    assert fresh("/help", preexec_fn=lambda: os.close(0))
    assert "already running" in fresh.run("--daemon", "foreground").stderr


def test_a_newer_client_replaces_the_daemon_once_nothing_runs(fresh):
    older, newer = (_copy(fresh, name, age) for name, age in (("older", -9), ("newer", 9)))
    command, sleeper = fresh.sleeper()
    fresh.app("slow", nap=f"CLI {command}")
    first = fresh.pid
    assert fresh("/help", env=older) and fresh.pid == first
    with fresh.spawn("/tool:slow.nap") as client:
        sleeper()
        assert fresh("other", "/help", env=newer) and fresh.pid == first
        client.kill()
    until(lambda: "slow" in fresh("app", env=newer) and fresh.pid != first)
    assert is_gone(first)
    assert fresh("/help") and fresh.log.count("started") == 2


def _copy(fresh, name, seconds_later):
    """The environment of a client that was installed at another time."""
    package = fresh.workspace / name / "string_runtime"
    shutil.copytree(Path(wire.__file__).parent, package)
    installed = os.stat(wire.__file__).st_mtime + seconds_later
    os.utime(package / "wire.py", (installed, installed))
    return {"PYTHONPATH": str(package.parent)}


def test_an_idle_daemon_exits_unless_it_holds_a_client(fresh):
    fresh.env["STRING_IDLE_SECONDS"] = "0.2"
    with fresh.spawn("notes") as repl:
        repl.stdin.write(b"/help\n")
        repl.stdin.flush()
        assert repl.stdout.readline()
        pid = fresh.pid
        with pytest.raises(AssertionError):
            until(lambda: is_gone(pid), seconds=0.5)
        repl.communicate()
    until(lambda: is_gone(pid))
    assert "Idle" in fresh.log


def test_the_stop_command_is_answered_and_ends_the_shells(fresh):
    shell = int(fresh("bash:dev", "echo pid $$").split("pid ")[1].split()[0])
    daemon = fresh.pid
    assert fresh("system", "stop")
    until(lambda: is_gone(daemon) and is_gone(shell))


def test_a_taken_port_stops_only_http(fresh):
    with socket.create_server(("127.0.0.1", 0)) as squatter:
        port = squatter.getsockname()[1]
        fresh.env["STRING_PORT"] = str(port)
        assert f"port {port}: address already in use" in fresh("system", "status")
        assert fresh("/help")
