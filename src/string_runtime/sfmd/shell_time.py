"""The processor time that reading shell text may take.

A few kilobytes can keep bash's grammar, or a search of its tree, busy for minutes. So each command
has a limit, the commands of one page share another, and the loops that read them look at the clock.
"""

import math
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

from string_runtime.errors import TooLarge

_SECONDS = 0.5
_PAGE_BYTES_A_SECOND = 250_000

_deadline = ContextVar("deadline", default=math.inf)


@contextmanager
def time_limit(seconds: float = _SECONDS) -> Iterator[None]:
    """A limit inside another never extends it."""
    token = _deadline.set(min(_deadline.get(), time.thread_time() + seconds))
    try:
        yield
    finally:
        _deadline.reset(token)


def page_time_limit(size: int) -> AbstractContextManager[None]:
    """Enough for one hard command, and for as many ordinary ones as fit in `size` bytes."""
    return time_limit(_SECONDS + size / _PAGE_BYTES_A_SECOND)


def has_time() -> bool:
    return time.thread_time() < _deadline.get()


def check_time() -> None:
    if not has_time():
        raise TooLarge(
            "The command, or those before it on its page, are too long or too tangled to read."
            " Ship them as scripts."
        )
