"""`RUN/string`, `RUN/shell` and `RUN/answer`: they hand a call to the run's recorder.

This file also runs as a script without `site`, so that it starts fast, and imports little.
"""

import json
import os
import socket
import sys

SOCKET_NAME = "recorder.sock"


def send(folder: str | os.PathLike[str], tool: str, arguments: dict[str, str]) -> str:
    """The tool's reply."""
    with socket.socket(socket.AF_UNIX) as channel:
        # A socket's whole path may be too long for `connect`.
        previous = os.getcwd()
        os.chdir(folder)
        try:
            channel.connect(SOCKET_NAME)
        finally:
            os.chdir(previous)
        channel.sendall(json.dumps([tool, arguments]).encode() + b"\n")
        with channel.makefile("rb") as reader:
            reply = reader.readline()
    if not reply:
        raise ConnectionError(f"The recorder failed; see {folder}/recorder.log.")
    return json.loads(reply)


def main(folder: str, *words: str) -> None:
    match words:
        case ["string", topic]:
            arguments = {"topic": topic, "cmd": sys.stdin.read().removesuffix("\n")}
        case ["shell"]:
            arguments = {"cmd": sys.stdin.read().removesuffix("\n")}
        case ["answer", task, text]:
            arguments = {"task": task, "text": text}
        case _:
            sys.exit("Usage: string TOPIC <<'EOF', shell <<'EOF', or answer ID 'text'")
    print(send(folder, words[0], arguments))


if __name__ == "__main__":
    main(*sys.argv[1:])
