"""One message in an inbox."""

import string
from secrets import token_urlsafe
from typing import NamedTuple

LARGEST_BODY = 64 * 1024
SOURCE = "local-webhook"
_DIGITS = string.digits + string.ascii_lowercase


class Event(NamedTuple):
    """`number` orders events, and `body` is exactly what was posted."""

    number: int
    id: str
    agent: str
    received: float
    delivered: float | None
    acked: float | None
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode("utf-8-sig", errors="replace").rstrip()


def new_id(now: float) -> str:
    milliseconds = int(now * 1000)
    stamp = "".join(_DIGITS[milliseconds // 36**place % 36] for place in range(7, -1, -1))
    return f"evt_{stamp}_{token_urlsafe(6)[:7]}"
