"""The daemon's process. `client.launch` runs it, with the lock taken and the socket open."""

import contextlib
import gc
import logging
import os
import resource
import signal
import socket
import sys
from pathlib import Path

from string_runtime.memory import use_one_heap

_WANTED_DESCRIPTORS = 4096
# Reading one page makes thousands of objects that die with the command, and none needs collecting.
# A collection stops every thread, so each looks at a few batches of them and no more. Old objects
# wait for `upkeep`, which picks a quiet moment.
_YOUNG_OBJECTS = 5_000
_BATCHES = 1
_NEVER = 2**30
# After each system call the event loop may wait this long for a thread to hand over, and a small
# command makes dozens.
_SWITCH_SECONDS = 0.0002


def main(root: str, mode: str, lock: str, listener: str) -> None:
    if mode == "detached" and os.fork():
        os._exit(0)
    for descriptor in (lock, listener):
        os.set_inheritable(int(descriptor), False)
    _forget_launcher()
    gc.set_threshold(_YOUNG_OBJECTS, _BATCHES, _NEVER)
    sys.setswitchinterval(_SWITCH_SECONDS)
    use_one_heap()

    import uvloop

    from string_runtime.server.daemon import Daemon
    from string_runtime.server.lifetime import serve

    daemon = Daemon(Path(root), int(lock), supervised=mode == "foreground")
    uvloop.new_event_loop().run_until_complete(serve(daemon, socket.socket(fileno=int(listener))))
    logging.shutdown()
    # A worker thread that is stuck in a system call must not keep the lock from the next daemon.
    os._exit(0)


def _forget_launcher() -> None:
    """Whatever the first client ignored, blocked or limited would reach every shell."""
    os.chdir("/")
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    for number in (signal.SIGQUIT, signal.SIGCHLD, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU):
        signal.signal(number, signal.SIG_DFL)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _WANTED_DESCRIPTORS:
        with contextlib.suppress(ValueError, OSError):
            wanted = _WANTED_DESCRIPTORS if hard < 0 else min(hard, _WANTED_DESCRIPTORS)
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


if __name__ == "__main__":
    main(*sys.argv[1:])
