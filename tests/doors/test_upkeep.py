"""A quiet daemon gives back the disk that it no longer needs, and loses nothing by it."""

import os
import signal
import sqlite3
from contextlib import closing

import pytest

from tests.waiting import is_gone, until


def stored(string):
    return sum(path.stat().st_size for path in string.root.glob("state.db*"))


def actions(count):
    """Each has words of its own, which make the search index large."""
    return {
        f"get_{number}": f'CLI echo {number}\n  description: "{os.urandom(400).hex(" ", 4)}"'
        for number in range(count)
    }


def rewrite_as_the_first_release_did(string):
    """Its files could not give pages back."""
    string.run("--daemon", "stop")
    with closing(sqlite3.connect(string.root / "state.db")) as database:
        database.executescript("PRAGMA auto_vacuum=NONE; VACUUM")
        assert database.execute("PRAGMA auto_vacuum").fetchone() == (0,)


@pytest.mark.parametrize("is_older", [False, True])
def test_the_database_shrinks_and_keeps_all_that_was_confirmed(fresh, is_older):
    fresh.app("kept", level='CLI echo "${#KEY} {unit}"\n  description: "Water level"')
    fresh("app:kept", "/set $KEY = kept-secret\n/set {unit} = m")
    fresh("/write notes.txt\none")
    fresh("/append notes.txt\ntwo")
    fresh("/exec seq 5000")
    fresh.run("--daemon", "stop")
    at_first = stored(fresh)

    fresh.app("large", **actions(300))
    fresh("busy", "/exec seq 30000")
    if is_older:
        rewrite_as_the_first_release_did(fresh)
    assert stored(fresh) > 4 * at_first
    fresh("/uninstall large")
    fresh("/topics close busy")
    until(lambda: stored(fresh) < 1.5 * at_first)

    daemon = fresh.pid
    os.kill(daemon, signal.SIGKILL)
    until(lambda: is_gone(daemon))
    assert "11 m" in fresh("app:kept", "/level")
    assert "kept.level(" in fresh("/find water level")
    assert "5000" in fresh("/open @out-1 | tail -1")
    fresh("/undo notes.txt")
    assert (fresh.workspace / "notes.txt").read_bytes().split() == [b"one"]
    with closing(sqlite3.connect(fresh.root / "state.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
