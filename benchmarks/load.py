"""Clients that cost the machine little, for putting a scratch daemon under load."""

import json
import socket
from typing import Any, Self
from urllib.parse import urlsplit

from benchmarks.measure import Scratch
from string_runtime.client.link import attach_if_running, introduction


class Client:
    """On the daemon's socket. It never starts a daemon, and raises `OSError` when that goes."""

    def __init__(self, scratch: Scratch) -> None:
        hello = introduction("commands", directory=str(scratch.workspace), env=scratch.env)
        if (link := attach_if_running(str(scratch.root), hello)) is None:
            raise ConnectionRefusedError
        self._link = link

    def send(self, number: int, topic: str, cmd: str) -> None:
        self._link.send("run", number, topic, cmd, "fields")

    def receive(self) -> tuple[int, str]:
        """The next reply's number and content. A failed command raises `RuntimeError`."""
        try:
            while (frame := self._link.receive())[0] != "reply":
                pass
        except EOFError as error:
            raise ConnectionResetError from error
        _, content, code, *_ = frame[2]
        if code:
            raise RuntimeError(content)
        return frame[1], content

    def __call__(self, topic: str, cmd: str) -> str:
        self.send(0, topic, cmd)
        return self.receive()[1]

    def webhook(self) -> str:
        return next(word for word in self("event", "/webhook").split() if "://" in word)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._link.close()


class Poster:
    """One kept-alive connection to a webhook."""

    def __init__(self, url: str) -> None:
        self._url = urlsplit(url)
        self._socket = socket.create_connection((self._url.hostname, self._url.port))
        self._reader = self._socket.makefile("rb")

    def __call__(self, text: str, key: str = "") -> Any:
        """The id of the event."""
        body = text.encode()
        head = f"POST {self._url.path} HTTP/1.1\r\nHost: {self._url.netloc}\r\n"
        head += f"Idempotency-Key: {key}\r\n" * bool(key) + f"Content-Length: {len(body)}\r\n\r\n"
        self._socket.sendall(head.encode() + body)
        status, size = self._reader.readline(), 0
        while line := self._reader.readline().strip():
            if line.startswith(b"content-length:"):
                size = int(line.split()[1])
        answer = self._reader.read(size)
        if not size or len(answer) < size:
            raise ConnectionResetError
        if b" 202 " not in status:
            raise RuntimeError(f"{status!r} {answer!r}")
        return json.loads(answer)["event_id"]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._reader.close()
        self._socket.close()
