"""Asking the person at a terminal whether a command may run."""

import os
import sys


def has_person() -> bool:
    return os.isatty(0) and os.isatty(2)


def ask(text: str, choices: dict[str, str]) -> str:
    """One of `choices`, or `no`. `app` must be spelled out, since it allows the most."""
    options = "".join(f"  {name}: {meaning}\n" for name, meaning in choices.items())
    print(f"\r\n{text}\n\n{options}Allow? [no] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline().strip().lower()
    answer = "once" if answer in ("y", "yes") else answer
    return answer if answer in choices else "no"
