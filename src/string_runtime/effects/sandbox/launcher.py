"""The first program in a sandbox that has a network of its own. Standard library only.

    python launcher.py SOCKET EXEMPT PROGRAM [ARGUMENT ...]

A socket belongs for good to the network that it was made in. So this opens a port on the sandbox's
loopback, hands it to String through SOCKET, names it as the proxy, and becomes PROGRAM. String then
answers on that port from outside. EXEMPT lists the hosts that are not to go through the proxy.
"""

import os
import signal
import socket
import sys

_PROXY_VARIABLES = ("http_proxy", "https_proxy", "npm_config_proxy", "npm_config_https_proxy")
_EXEMPT_VARIABLES = ("no_proxy", "npm_config_noproxy")
_DROPPED_VARIABLES = (*_PROXY_VARIABLES, *_EXEMPT_VARIABLES, "all_proxy", "ftp_proxy", "pip_proxy")
_LOOK_EVERY_SECONDS = 0.25
_NOT_FOUND = 127


def main(path: str, exempt: str, *command: str) -> None:
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as channel,
        open("/proc/self/net/snmp", "rb") as counters,
    ):
        env = _environment(f"http://127.0.0.1:{listener.getsockname()[1]}", exempt)
        channel.connect(path)
        socket.send_fds(channel, [b"."], [listener.fileno(), counters.fileno()])
        channel.recv(1)  # String is ready.
        if not exempt:
            _leave_socket_maker(channel)
    # Python ignores these, and a program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(command[0], command, env)
    except OSError as error:
        print(f"{command[0]}: {error.strerror}", file=sys.stderr)
        sys.exit(_NOT_FOUND)


def _environment(proxy: str, exempt: str) -> dict[str, str]:
    # Python may have added a locale to `os.environ`.
    with open("/proc/self/environ", "rb") as file:
        pairs = [entry.partition("=") for entry in os.fsdecode(file.read()).split("\0")]
    env = {name: text for name, _, text in pairs if name and name.lower() not in _DROPPED_VARIABLES}
    env |= dict.fromkeys((*_PROXY_VARIABLES, "HTTP_PROXY", "HTTPS_PROXY"), proxy)
    if exempt:
        env |= dict.fromkeys((*_EXEMPT_VARIABLES, "NO_PROXY"), exempt)
    return env | {"NODE_USE_ENV_PROXY": "1"}


def _leave_socket_maker(channel: socket.socket) -> None:
    """Loopback goes through the proxy, which then needs sockets to reach the sandbox's own servers.

    The maker is a grandchild, so that the program does not find it among its children.
    """
    if child := os.fork():
        os.waitpid(child, 0)
        return
    try:
        if not os.fork():
            os.setsid()
            os.closerange(0, channel.fileno())
            os.closerange(channel.fileno() + 1, os.sysconf("SC_OPEN_MAX"))
            _make_sockets(channel)
    finally:
        os._exit(0)


def _make_sockets(channel: socket.socket) -> None:
    """Answer each address family with a socket, until only bubblewrap is left beside this."""
    channel.settimeout(_LOOK_EVERY_SECONDS)
    while sum(name.isdigit() for name in os.listdir("/proc")) > 2:
        try:
            family = channel.recv(1)
        except TimeoutError:
            continue
        if not family:
            return
        try:
            with socket.socket(family[0]) as made:
                socket.send_fds(channel, [b"."], [made.fileno()])
        except OSError:
            channel.send(b".")


if __name__ == "__main__":
    main(*sys.argv[1:])
