"""Asking the person at a terminal whether a command may run."""

import os
import sys

# Every program that String starts has this in its environment: `shell.family.MARK`.
_MARK = "STRING_MARK"


def has_person() -> bool:
    """A terminal that String opened is an agent's."""
    return os.isatty(0) and os.isatty(2) and _MARK not in os.environ and not _has_marked_ancestor()


def _has_marked_ancestor() -> bool:
    """A process can drop the mark, but not its parents'. Only Linux shows theirs."""
    pid = os.getppid()
    try:
        while pid:
            with open(f"/proc/{pid}/environ", "rb") as file:
                if f"\0{_MARK}=".encode() in b"\0" + file.read():
                    return True
            with open(f"/proc/{pid}/stat", "rb") as file:
                pid = int(file.read().rpartition(b")")[2].split()[1])
    except OSError:
        pass
    return False


def ask(text: str, choices: dict[str, str]) -> str:
    """One of `choices`, or `no`. `app` must be spelled out, since it allows the most."""
    options = "".join(f"  {name}: {meaning}\n" for name, meaning in choices.items())
    prompt = f"Allow? Type {', '.join(choices)} or no [no]: "
    print(f"\r\n{text}\n\n{options}{prompt}", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline().strip().lower()
    answer = "once" if answer in ("y", "yes") else answer
    return answer if answer in choices else "no"
