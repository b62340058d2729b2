"""The daemon's socket: where to find it, and what is said on it.

A client opens with a `hello` frame, a dictionary whose `door` names what it wants. It sends
nothing more until the daemon answers `("ready", facts)`, so an attempt that breaks before then
has run nothing and can be repeated. The other answers are `("refused", reason)` and
`("leaving",)`, from a daemon that makes way for a newer client.

    door "commands"   ("run", id, topic, cmd, form), ("cancel", id)          to the daemon
                      ("progress", id, seconds, line), ("reply", id, value)  from it
                      ("ask", id, text, choices) from it, if the hello has `can_ask`, and
                      ("answer", id, choice) to it
                      ("prompt", id, text) from it, if the hello has `can_prompt`, and
                      ("answer", id, line) to it, with None for the end of the input
                      ("data", id, bytes) from it, before the reply of the form "raw"
                      ("data", id, earlier id) to it, for the data of a large reply
                      ("request", id, JSON) to it, from an app object
    door "mcp"        JSON-RPC lines, both ways
    door "status", "start", "stop"   nothing more

Every CLI call imports this module, so it and `client` import only what the interpreter has
already loaded, and C modules. That is also why frames are `marshal`, not JSON: only the user's
own processes can reach the socket.
"""

import _socket
import marshal
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from asyncio import StreamReader
    from collections.abc import Callable
    from io import BufferedReader
    from typing import Any

VERSION = "0.2.0"  # numbers and dots only: see `release`
HUBS = ("app", "tool", "bash", "event", "agent", "system")
COMMAND_LIMIT = 10 * 1024 * 1024
# JSON can spell one byte of a command with six.
MESSAGE_LIMIT = 6 * COMMAND_LIMIT + 65536

_HEADER_SIZE = 4
_MARSHAL_FORMAT = 4
_SOCKET_PATH_LIMIT = 103  # `sun_path` on macOS; Linux allows four more


def state_root() -> str:
    return os.path.abspath(os.path.expanduser(os.environ.get("STRING_ROOT") or "~/.string"))


def daemon_path(root: str, name: str = "") -> str:
    return os.path.join(root, "daemon", name)


def parse_port(text: str) -> int:
    """Blank means the default, and 0 any free port."""
    digits = text.strip() or "3923"
    if not (digits.isascii() and digits.isdigit() and len(digits) < 6 and int(digits) < 65536):
        raise ValueError(f"A port is a number up to 65535, not {text!r}.")
    return int(digits)


def http_port(root: str) -> int:
    """`STRING_PORT`; where that leaves the choice open, the port of the webhooks already issued."""
    asked = os.environ.get("STRING_PORT", "")
    if (not asked.strip() or not parse_port(asked)) and os.path.isfile(
        kept := daemon_path(root, "port")
    ):
        with open(kept, encoding="latin-1") as file:
            asked = file.read()
    return parse_port(asked)


def release(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))


def build() -> tuple[tuple[int, ...], int]:
    """Orders installations: by release, then by when they were installed."""
    return release(VERSION), os.stat(__file__).st_mtime_ns


def private_session() -> str:
    """A name for a session that ends with this process."""
    return f"private:{os.getpid()}:{os.urandom(8).hex()}"


def is_abandoned(session: str) -> bool:
    """Whether a private session's process ended while no daemon was there to see it."""
    match session.split(":"):
        case ["private", pid, _] if pid.isdecimal():
            try:
                os.kill(int(pid), 0)
            except (OSError, OverflowError):
                return True
    return False


def pack(message: "Any") -> bytes:
    data = marshal.dumps(message, _MARSHAL_FORMAT)
    return len(data).to_bytes(_HEADER_SIZE) + data


def read_frame(stream: "BufferedReader") -> "Any":
    """Raises `EOFError` when the other side has gone."""
    size = int.from_bytes(stream.read(_HEADER_SIZE))
    return marshal.loads(stream.read(size))


async def receive_frame(stream: "StreamReader") -> "Any":
    """`read_frame` for an event loop."""
    size = int.from_bytes(await stream.readexactly(_HEADER_SIZE))
    return marshal.loads(await stream.readexactly(size))


def connect(root: str) -> _socket.socket:
    return _open(root, _socket.socket.connect)


def listen(root: str) -> _socket.socket:
    """Takes the socket over. Only the holder of the daemon's lock may call this."""
    path = daemon_path(root, "socket")
    if os.path.lexists(path):
        os.unlink(path)
    listener = _open(root, _socket.socket.bind)
    os.chmod(path, 0o600)
    listener.listen(_socket.SOMAXCONN)
    return listener


def _open(root: str, attach: "Callable[[_socket.socket, str], None]") -> _socket.socket:
    path = daemon_path(root, "socket")
    channel = _socket.socket(_socket.AF_UNIX)
    try:
        if len(os.fsencode(path)) <= _SOCKET_PATH_LIMIT:
            attach(channel, path)
            return channel
        # The socket stays in the private folder; only the name by which we reach it is shortened.
        shortcut = f"/tmp/string-{os.urandom(12).hex()}"
        os.symlink(daemon_path(root), shortcut)
        try:
            attach(channel, f"{shortcut}/socket")
        finally:
            os.unlink(shortcut)
    except BaseException:
        channel.close()
        raise
    return channel
