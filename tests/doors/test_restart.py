import resource
import sys

import psutil
import pytest

from benchmarks import crash, daemon
from benchmarks.measure import Scratch
from tests.doors.installation import PROGRAM


def test_what_was_confirmed_outlives_kills_at_random_moments():
    assert all(work.confirmed >= 3 for work in crash.crash(rounds=3))


@pytest.mark.parametrize("end", ["crash", "stop"])
def test_an_attached_host_finds_everything_as_it_was(fresh, end):
    fresh.write("a.md", "# A\n\n[@next-page Next](b.md)\n")
    fresh.write("b.md", "# B\n")
    notes = fresh.write("notes.txt", "one\n")
    fresh.write("inner/x", "")
    with fresh.host() as host:
        assert "ERROR" not in (shown := host("/open a.md\n/open @next-page")), shown
        host("/set {colour} = teal")
        host("/append notes.txt\ntwo")
        host("/exec seq 100000", "long")
        host("cd inner; KEPT=no", "bash:dev")
        getattr(fresh, end)()
        host.ask("ping")  # whichever side of the loss this falls on, the relay has now seen it
        host.read()

        assert "teal" in host("/set")
        assert "# A" in host("/back") and "# B" in host("/open @next-page")
        assert "ERROR" not in host("/undo") and notes.read_bytes() == b"one\n"
        assert "ERROR" not in host("/more", "long")
        assert "\n54321\n" in host("/open @out-1 | grep ^54321$", "long").replace("54321:", "")
        shell = host("echo [$KEPT] $(basename $PWD)", "bash:dev")
        assert "[] inner" in shell and "lost" in shell


@pytest.mark.skipif(sys.platform != "linux", reason="limits another process")
def test_a_disk_that_takes_no_more_is_an_error_and_confirms_nothing(fresh):
    url = fresh.webhook()
    kept = fresh.post(url, b"kept")
    fresh("/set {x} = before")
    process = psutil.Process(fresh.pid)
    limits = process.rlimit(resource.RLIMIT_FSIZE)
    process.rlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    assert "ERROR(STORE_ERROR)" in fresh.run("/set {x} = refused").stdout
    assert fresh.request(url, b"refused").status == 503
    process.rlimit(resource.RLIMIT_FSIZE, limits)
    later = fresh.post(url, b"later")
    fresh("/set {x} = after")
    fresh.crash()
    assert "after" in fresh("/set")
    assert [word for word in fresh("event").split() if "evt_" in word] == [later, kept]


def test_topics_keep_their_order_and_commands_leak_no_descriptor(fresh):
    fresh("/topics")
    scratch = Scratch(PROGRAM, fresh.root, fresh.workspace, fresh.env)
    first, *_, last = (count for *_, count in daemon.endurance(scratch, 600, 3))
    assert last <= first + 1
    daemon.topics(scratch, with_a_slow_one=True)


def test_a_damaged_database_is_an_error_until_the_doctor_mends_it(fresh):
    fresh.root.mkdir(mode=0o700)
    (fresh.root / "state.db").write_bytes(b"not a database" * 100)
    assert "ERROR(STORE_ERROR)" in fresh.run("/help").stdout
    assert "Rebuilt it" in fresh.run("doctor", "--fix").stdout
    assert fresh("/help")
