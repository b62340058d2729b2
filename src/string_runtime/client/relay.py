"""`string --mcp`: passes a host's lines to the daemon and back, and outlives the daemon.

When the daemon goes, the requests in flight fail and are never sent again. The host's next line
brings up a new connection with the same agent and session, on which `initialize` is replayed.

The main thread reads the host and another the daemon, so neither side can block the other.
"""

import _socket
import _thread
import os
import sys
import time

from string_runtime import wire
from string_runtime.client.failure import ClientError
from string_runtime.client.ledger import Ledger, refusal
from string_runtime.client.link import Link, attach, introduction, lost

_INITIALIZED = b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n'
# Hosts give a server two seconds to exit after they close its input.
_PARTING_SECONDS = 0.75


class Relay:
    def __init__(self, root: str, choices: dict[str, str]) -> None:
        self._root = root
        self._hello = introduction("mcp", private=wire.private_session(), **choices)
        if project := os.environ.get("CLAUDE_PROJECT_DIR"):
            self._hello["directory"] = os.path.abspath(project)
        # Unlike `sys.stdout` under PYTHONUNBUFFERED, this keeps each write whole.
        self._output = open(1, "wb", closefd=False)  # noqa: SIM115
        self._link: Link | None = None
        self._ledger = Ledger()
        self._lock = _thread.allocate_lock()  # guards `_link` and `_ledger`

    def run(self) -> None:
        link = self._reconnect()
        for line in sys.stdin.buffer:
            try:
                if len(line) > wire.MESSAGE_LIMIT:
                    raise ClientError(f"A command can be at most {wire.COMMAND_LIMIT >> 20} MiB.")
                while not self._note_outgoing(line):
                    link.close()
                    link = self._reconnect()
                link.channel.sendall(line if line.endswith(b"\n") else line + b"\n")
            except ClientError as error:
                self._write(refusal(line, str(error)))
            except ConnectionError:
                pass  # the other thread sees the loss too, and fails the request
        self._part(link)

    def _note_outgoing(self, line: bytes) -> bool:
        with self._lock:
            if self._link is not None:
                self._ledger.note(line, from_host=True)
            return self._link is not None

    def _reconnect(self) -> Link:
        link = attach(self._root, self._hello)
        self._hello["agent"] = link.facts["agent"]
        if initialize := self._ledger.initialize():
            try:
                link.channel.sendall(initialize + _INITIALIZED)
                link.reader.readline()  # the host has had this answer
            except ConnectionError:
                pass
        self._link = link
        _thread.start_new_thread(self._pass_answers, (link,))
        return link

    def _pass_answers(self, link: Link) -> None:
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

    def _part(self, link: Link) -> None:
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
