"""Starting the daemon's process.

A daemon holds `daemon/lock` for as long as it lives. Whoever wins the lock opens the socket and
hands both to the new process, so a race yields one daemon, and its other clients wait in the
socket's backlog with no polling.
"""

import _socket
import fcntl
import os
import sys
from io import FileIO

from string_runtime import wire
from string_runtime.client.failure import ClientError, unusable_root


def start_detached(root: str) -> bool:
    """False when a daemon is running, starting or still stopping."""
    import subprocess

    if (claim := _claim(root)) is None:
        return False
    lock, listener = claim
    try:
        with open(_crash_log(root), "wb") as crash_log:
            # The process forks the daemon off and exits at once.
            subprocess.run(
                _command(root, lock, listener, "detached"),
                stdin=subprocess.DEVNULL,
                stdout=crash_log,
                stderr=crash_log,
                pass_fds=(lock.fileno(), listener.fileno()),
                start_new_session=True,
            )
    finally:
        listener.close()
        lock.close()
    return True


def crash_report(root: str) -> str:
    """Why the last daemon died, as far as it said."""
    with open(_crash_log(root), "a+", encoding="utf-8", errors="replace") as crash_log:
        crash_log.seek(0)
        last_line = crash_log.read().strip().rpartition("\n")[2]
    return f"{last_line} See {_crash_log(root)}".lstrip()


def become_daemon(root: str) -> None:
    if (claim := _claim(root)) is None:
        raise ClientError("A daemon is already running. Stop it with: string --daemon stop")
    for held in claim:
        os.set_inheritable(held.fileno(), True)
    os.execv(sys.executable, _command(root, *claim, "foreground"))


def _claim(root: str) -> tuple[FileIO, _socket.socket] | None:
    # With a standard stream closed, the lock would take its number and be lost to a redirection.
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(spare)
    try:
        for folder in (root, wire.daemon_path(root), wire.daemon_path(root, "logs")):
            os.makedirs(folder, mode=0o700, exist_ok=True)
        os.chmod(wire.daemon_path(root), 0o700)
        lock = FileIO(wire.daemon_path(root, "lock"), "a")
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return lock, wire.listen(root)
        except OSError:
            lock.close()
            raise
    except BlockingIOError:
        return None
    except OSError as error:
        raise unusable_root(root, error) from None


def _command(root: str, lock: FileIO, listener: _socket.socket, mode: str) -> list[str]:
    # -P keeps the caller's workspace, which may hold any `json.py`, off the daemon's import path.
    descriptors = [str(lock.fileno()), str(listener.fileno())]
    return [sys.executable, "-P", "-m", "string_runtime.server", root, mode, *descriptors]


def _crash_log(root: str) -> str:
    return wire.daemon_path(root, "logs/stderr.log")
