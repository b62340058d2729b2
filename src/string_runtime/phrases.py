"""Counts, lists and times, as every message words them."""

from collections.abc import Sequence
from datetime import UTC, datetime


def counted(number: int, noun: str, *, grouped: bool = False) -> str:
    """`1 file`, `2 matches`. `grouped` writes 1,000 for 1000."""
    ending = "" if number == 1 else "es" if noun.endswith("ch") else "s"
    return f"{number:{',' if grouped else ''}} {noun}{ending}"


def some(names: Sequence[str], shown: int = 4) -> str:
    """A bounded list for a sentence."""
    rest = f" and {len(names) - shown} more" if len(names) > shown else ""
    return ", ".join(names[:shown]) + rest


def iso_time(seconds: float, timespec: str = "milliseconds") -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec=timespec)[:-6] + "Z"


def one_line(text: str) -> str:
    return " ".join(text.splitlines())


def clip(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def sentences(*parts: str) -> str:
    """The parts that are not empty, on one line."""
    return " ".join(filter(None, parts))
