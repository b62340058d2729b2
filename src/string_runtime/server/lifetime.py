"""The daemon from start to finish: opening its doors, idling out, and closing in order."""

import asyncio
import os
import signal
import socket
import time
from contextlib import suppress
from functools import partial

from string_runtime import wire
from string_runtime.server.daemon import Daemon
from string_runtime.server.log import log, start_log
from string_runtime.server.socket_door import serve_client
from string_runtime.server.upkeep import keep_up

_IDLE_SECONDS = 3600.0
_CHECK_SECONDS = 5.0
_LAST_REPLIES_SECONDS = 0.5
_CLOSING_SECONDS = 10.0


async def serve(daemon: Daemon, listener: socket.socket) -> None:
    verbose = os.environ.get("STRING_LOG") == "1"
    start_log(daemon.log_path, daemon.mask, commands=verbose, echo=daemon.supervised)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, daemon.stop)
    with suppress(OSError):  # a full disk is reported by the first command
        daemon.path("pid").write_text(f"{os.getpid()}\n", encoding="ascii")
    daemon.http.open()
    on_connect = partial(serve_client, daemon)
    server = await asyncio.start_unix_server(
        on_connect, sock=listener, limit=wire.MESSAGE_LIMIT, backlog=socket.SOMAXCONN
    )
    log.info("String %(version)s started: pid %(pid)s, HTTP %(http)s", daemon.status())
    upkeep = asyncio.create_task(keep_up(daemon))
    await _wait_for_end(daemon)
    upkeep.cancel()
    daemon.stop()
    server.close()
    try:
        async with asyncio.timeout(_CLOSING_SECONDS):
            await _close(daemon)
    except Exception:
        log.exception("Could not close in order.")
    daemon.path("pid").unlink(missing_ok=True)
    log.info("Stopped.")


async def _wait_for_end(daemon: Daemon) -> None:
    idle_limit = _idle_limit(daemon)
    while not daemon.stopping.is_set():
        if not _owns_state(daemon):
            log.info("Its state folder was removed.")
            return
        if daemon.clients or daemon.http.in_use() or daemon.busy():
            daemon.last_active = time.monotonic()
        elif not await _still_wanted(daemon, idle_limit):
            log.info("Idle for %g seconds.", idle_limit)
            return
        daemon.http.open()  # a port that was taken may have come free
        with suppress(TimeoutError):
            await asyncio.wait_for(daemon.stopping.wait(), min(_CHECK_SECONDS, idle_limit / 2))


async def _still_wanted(daemon: Daemon, idle_limit: float) -> bool:
    recent = time.monotonic() - daemon.last_active < idle_limit
    # Looking for a webhook may load the runtime, and a client may come meanwhile.
    return recent or await daemon.has_webhook() or bool(daemon.clients)


def _idle_limit(daemon: Daemon) -> float:
    try:
        seconds = float(os.environ.get("STRING_IDLE_SECONDS") or _IDLE_SECONDS)
    except ValueError:
        log.warning("STRING_IDLE_SECONDS is not a number; using %g.", _IDLE_SECONDS)
        seconds = _IDLE_SECONDS
    return seconds if seconds > 0 and not daemon.supervised else float("inf")


def _owns_state(daemon: Daemon) -> bool:
    try:
        return os.path.samestat(os.fstat(daemon.lock), daemon.path("lock").stat())
    except OSError:
        return False


async def _close(daemon: Daemon) -> None:
    # The command that asked for the stop is among those that get a moment to be answered.
    deadline = time.monotonic() + _LAST_REPLIES_SECONDS
    while daemon.commands_running and time.monotonic() < deadline:
        await asyncio.sleep(0.005)
    await asyncio.sleep(0.005)
    daemon.closing.set()
    for task, writer in daemon.clients.items():
        writer.close()
        task.cancel()
    await asyncio.gather(*daemon.clients, daemon.http.close(), return_exceptions=True)
    await daemon.close_runtime()
