"""An open connection to the daemon, which is started if need be."""

import _socket
import os
import time

from string_runtime import wire
from string_runtime.client.failure import ClientError, unusable_root

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

PATIENCE_SECONDS = 30
_RETRY_SECONDS = 0.005


def lost(root: str) -> str:
    log = wire.daemon_path(root, "logs/daemon.log")
    return (
        "The daemon stopped during this command, which may have run in part or in full. "
        f"Its log is {log}."
    )


class DaemonLink:
    """`facts` is what the daemon said of itself and of the caller when it was ready."""

    def __init__(self, channel: _socket.socket) -> None:
        self.channel = channel
        self.reader = open(channel.fileno(), "rb", closefd=False)  # noqa: SIM115
        self.facts: dict[str, Any] = {}

    def send(self, *message: object) -> None:
        self.channel.sendall(wire.pack(message))

    def receive(self) -> "Any":
        return wire.read_frame(self.reader)

    def is_open(self) -> bool:
        """Whether the daemon still listens. Only for a link on which no answer is due."""
        try:
            return bool(self.channel.recv(1, _socket.MSG_PEEK | _socket.MSG_DONTWAIT))
        except OSError as error:
            return isinstance(error, BlockingIOError)

    def is_outdated(self) -> bool:
        """Whether the daemon is of an earlier release. The first did not always say which it is."""
        return wire.release(self.facts.get("version", "0.1.0")) < wire.release(wire.VERSION)

    def refuse_if_outdated(self) -> None:
        """For a client that needs more of the daemon than replies as text."""
        if self.is_outdated():
            self.close()
            raise ClientError(
                "The daemon is of an earlier release, and a command, a shell or a service manager "
                "keeps it running. Run: string --daemon stop"
            )

    def close(self) -> None:
        self.reader.close()
        self.channel.close()


def introduction(door: str, **choices: object) -> "dict[str, Any]":
    """A `hello` frame. The daemon works out whatever `choices` leaves open."""
    try:
        directory = os.getcwd()
    except FileNotFoundError:
        directory = None
    surroundings = {"directory": directory, "env": dict(os.environ)}
    return {"door": door, "build": wire.build(), **surroundings, **choices}


def attach(root: str, hello: "dict[str, Any]") -> DaemonLink:
    """Raises `ClientError` when no daemon can be had."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    launches = 0
    while (link := attach_if_running(root, hello)) is None:
        from string_runtime.client import launch

        if launches == 2 or time.monotonic() > deadline:
            raise ClientError(f"The daemon did not start. {launch.crash_report(root)}")
        if launch.start_detached(root):
            launches += 1
        else:
            time.sleep(_RETRY_SECONDS)
    return link


def attach_if_running(root: str, hello: "dict[str, Any]") -> DaemonLink | None:
    try:
        link = DaemonLink(wire.connect(root))
    except (FileNotFoundError, ConnectionRefusedError):
        return None
    except OSError as error:
        raise unusable_root(root, error) from None
    answer: Any = ("leaving",)
    try:
        link.channel.settimeout(PATIENCE_SECONDS)
        link.channel.sendall(wire.pack(hello))
        link.channel.recv(1, _socket.MSG_PEEK)  # only the socket's own methods heed the timeout
        link.channel.settimeout(None)
        answer = link.receive()
    except (EOFError, ConnectionError):
        pass
    except TimeoutError:
        pid_file = wire.daemon_path(root, "pid")
        raise ClientError(f"The daemon does not answer. Its process id is in {pid_file}.") from None
    finally:
        if answer[0] != "ready":
            link.close()
    if answer[0] == "refused":
        raise ClientError(answer[1])
    if answer[0] != "ready":
        return None
    link.facts = answer[1]
    return link
