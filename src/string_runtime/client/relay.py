"""`string --mcp`: passes a host's lines to the daemon and back, and outlives the daemon.

When the daemon goes, the requests in flight fail and are never sent again. The host's next line
brings up a new connection with the same agent and session, on which `initialize` is replayed.

While the daemon starts, the relay answers the host's greeting itself: a host that has to wait
sends its first request without the tool.

The main thread reads the host and another the daemon, so neither side can block the other.
"""

import _socket
import _thread
import os
import sys
import time

from string_runtime import wire
from string_runtime.client.failure import ClientError
from string_runtime.client.link import DaemonLink, attach, introduction, lost

_INITIALIZED = b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n'
# Hosts give a server two seconds to exit after they close its input.
_PARTING_SECONDS = 0.75

# A daemon that is running and has MCP loaded is ready well within this.
_WARM_SECONDS = 0.05

_BATCH_LINES = 32
_BATCH_BYTES = 256 * 1024
_INTERNAL_ERROR = -32603


class Relay:
    def __init__(self, root: str, choices: dict[str, str]) -> None:
        self._root = root
        self._hello = introduction("mcp", private=wire.private_session(), **choices)
        if project := os.environ.get("CLAUDE_PROJECT_DIR"):
            self._hello["directory"] = os.path.abspath(project)
        # Unlike `sys.stdout` under PYTHONUNBUFFERED, this keeps each write whole.
        self._output = open(1, "wb", closefd=False)  # noqa: SIM115
        self._link: DaemonLink | None = None
        self._ledger = Ledger()
        self._lock = _thread.allocate_lock()  # guards `_link`, `_ledger` and `_opening`
        self._starting = _thread.allocate_lock()  # held until the first try to connect has ended
        self._opening = b""  # what a new connection must be sent to take up the host's session
        self._latest: DaemonLink | None = None  # `_link`, also after it was lost
        self._failure: ClientError | None = None

    def run(self) -> None:
        self._starting.acquire()
        _thread.start_new_thread(self._start, ())
        if os.path.exists(wire.daemon_path(self._root, "pid")):
            self._await_start(_WARM_SECONDS)
        for line in sys.stdin.buffer:
            try:
                if len(line) > wire.MESSAGE_LIMIT:
                    raise ClientError(f"A command can be at most {wire.COMMAND_LIMIT >> 20} MiB.")
                if self._starting.locked() and self._stand_in(line):
                    continue
                self._await_start()
                while not (link := self._note_outgoing(line)):
                    self._connect()
                link.channel.sendall(line if line.endswith(b"\n") else line + b"\n")
            except ClientError as error:
                self._write(refusal(line, str(error)))
            except ConnectionError:
                pass  # the other thread sees the loss too, and fails the request
        self._await_start(_PARTING_SECONDS if self._opening else -1)
        if self._latest:
            self._part(self._latest)
        elif self._failure:
            raise self._failure

    def _start(self) -> None:
        try:
            self._connect()
        except ClientError as error:
            self._failure = error  # the host's next request tries again, and is told the cause
        finally:
            self._starting.release()

    def _await_start(self, seconds: float = -1) -> None:
        if self._starting.acquire(timeout=seconds):
            self._starting.release()

    def _stand_in(self, line: bytes) -> bool:
        """Answers a line of the host's greeting. False for any other, or once connected."""
        from string_runtime.client import stand_in

        with self._lock:
            answer = (
                None if self._latest else stand_in.answer(_parse(line), self._root, self._hello)
            )
            if answer is None:
                return False
            self._write(answer.line)
            if answer.method == "initialize":
                self._opening = line + _INITIALIZED
            elif answer.method == "tools/list" and not self._opening:
                self._opening = line  # with no `initialize`, this lets the daemon push events
            return True

    def _note_outgoing(self, line: bytes) -> DaemonLink | None:
        """The link that is to take the line, unless it has been lost."""
        with self._lock:
            if self._link is not None:
                self._ledger.note(line, from_host=True)
            return self._link

    def _connect(self) -> None:
        link = attach(self._root, self._hello)
        with self._lock:
            self._hello["agent"] = link.facts["agent"]
            if initialize := self._ledger.initialize():
                self._opening = initialize + _INITIALIZED
            if self._opening:
                try:
                    link.channel.sendall(self._opening)
                    link.reader.readline()  # the host has had this answer
                except ConnectionError:
                    pass
            if self._latest:
                self._latest.close()
            self._link = self._latest = link
        _thread.start_new_thread(self._pass_answers, (link,))

    def _pass_answers(self, link: DaemonLink) -> None:
        try:
            while (line := link.reader.readline()).endswith(b"\n"):
                self._write(line)
                with self._lock:
                    self._ledger.note(line, from_host=False)
        except ConnectionError:
            pass
        with self._lock:
            reason = f"{lost(self._root)} Check before you repeat it."
            self._write(self._ledger.fail_open_requests(reason))
            self._link = None

    def _part(self, link: DaemonLink) -> None:
        """Lets quick requests finish, then waits for the daemon to end the session."""
        deadline = time.monotonic() + _PARTING_SECONDS
        while self._awaits_answers() and time.monotonic() < deadline:
            time.sleep(0.002)
        try:
            link.channel.shutdown(_socket.SHUT_WR)
        except OSError:
            return
        while self._link is not None and time.monotonic() < deadline + _PARTING_SECONDS:
            time.sleep(0.002)

    def _awaits_answers(self) -> bool:
        with self._lock:
            return self._ledger.awaits_answers()

    def _write(self, data: bytes) -> None:
        try:
            self._output.write(data)
            self._output.flush()
        except BrokenPipeError:
            os._exit(0)  # the host has gone


class Ledger:
    """What the relay must know of the MCP messages that it has passed on.

    Lines are noted as they are and parsed later, in batches: importing `json` would be a third of
    the relay's start-up, and parsing would sit between a request and its answer.
    """

    def __init__(self) -> None:
        self._unread: list[tuple[bool, bytes]] = []
        self._unread_bytes = 0
        self._open: dict[str | int, bytes | None] = {}  # the line is kept for `initialize` only
        self._initialize: bytes | None = None

    def note(self, line: bytes, *, from_host: bool) -> None:
        self._unread.append((from_host, line))
        self._unread_bytes += len(line)
        batch_is_full = len(self._unread) > _BATCH_LINES or self._unread_bytes > _BATCH_BYTES
        if batch_is_full and not from_host:
            self._catch_up()

    def initialize(self) -> bytes | None:
        """The `initialize` request that the daemon accepted, in the revisions that have one."""
        self._catch_up()
        return self._initialize

    def awaits_answers(self) -> bool:
        self._catch_up()
        return bool(self._open)

    def fail_open_requests(self, reason: str) -> bytes:
        self._catch_up()
        failures = b"".join(_failure(request_id, reason) for request_id in self._open)
        self._open.clear()
        return failures

    def _catch_up(self) -> None:
        for from_host, line in self._unread:
            match from_host, _parse(line):
                case True, {"id": str() | int() as request_id, "method": method}:
                    self._open[request_id] = line if method == "initialize" else None
                case True, {
                    "method": "notifications/cancelled",
                    "params": {"requestId": str() | int() as request_id},
                }:
                    self._open.pop(request_id, None)
                case False, {"id": request_id, "result": _}:
                    self._initialize = self._open.pop(request_id, None) or self._initialize
                case False, {"id": request_id, "error": _}:
                    self._open.pop(request_id, None)
        self._unread.clear()
        self._unread_bytes = 0


def refusal(line: bytes, reason: str, code: int = _INTERNAL_ERROR) -> bytes:
    """The answer to a line that will not be passed on; nothing, unless it is a request."""
    match _parse(line):
        case {"id": request_id, "method": _}:
            return _failure(request_id, reason, code)
    return b""


def _parse(line: bytes) -> object:
    import json

    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None


def _failure(request_id: object, reason: str, code: int = _INTERNAL_ERROR) -> bytes:
    import json

    error = {"code": code, "message": reason}
    return json.dumps({"jsonrpc": "2.0", "id": request_id, "error": error}).encode() + b"\n"
