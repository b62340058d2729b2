"""`string --daemon`: starting the daemon by hand, asking after it, and stopping it."""

import os

from string_runtime import wire
from string_runtime.client.failure import ClientError
from string_runtime.client.launch import become_daemon
from string_runtime.client.link import PATIENCE_SECONDS, attach, attach_if_running, introduction


def manage(root: str, words: list[str]) -> int:
    """`string --daemon WORDS`."""
    if "--log" in words:
        os.environ["STRING_LOG"] = "1"
    match [word for word in words if word != "--log"] or ["start"]:
        case ["start" | "foreground" as verb, *port] if len(port) < 2:
            if port:
                os.environ["STRING_PORT"] = _checked_port(port[0])
            if verb == "foreground":
                become_daemon(root)
            facts = attach(root, introduction("start")).facts
            _report(facts)
            asked = os.environ["STRING_PORT"] if port else "0"
            if asked != "0" and not facts["http"].endswith(f":{asked}"):
                raise ClientError(f"It is not on port {asked}. To move it: string --daemon stop")
        case ["status"]:
            if (link := attach_if_running(root, introduction("status"))) is None:
                print("Not running.")
                return 1
            _report(link.facts)
        case ["stop"]:
            print("Stopped." if stop(root) else "Not running.")
        case _:
            usage = "string --daemon [start|foreground [PORT] [--log]|status|stop]"
            raise ClientError(f"Usage: {usage}")
    return 0


def stop(root: str) -> bool:
    if (link := attach_if_running(root, introduction("stop"))) is None:
        return False
    # The daemon leaves this connection open, so it closes only when the process is gone.
    link.channel.settimeout(PATIENCE_SECONDS)
    try:
        link.channel.recv(1)
    except TimeoutError:
        raise ClientError(f"The daemon, process {link.facts['pid']}, has not stopped.") from None
    return True


def _checked_port(text: str) -> str:
    try:
        return str(wire.parse_port(text))
    except ValueError as error:
        raise ClientError(str(error)) from None


def _report(facts: dict[str, object]) -> None:
    print(f"Running: string {facts['version']}, pid {facts['pid']}, HTTP {facts['http']}")
