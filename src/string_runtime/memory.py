"""Giving memory back after heavy work."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])

_clearers: list[Callable[[], None]] = []


def large_cache(maxsize: int) -> Callable[[F], F]:
    """An `lru_cache` whose entries may be large, so that `clear_large_caches` empties it."""

    def decorate(function: F) -> F:
        cached = lru_cache(maxsize)(function)
        _clearers.append(cached.cache_clear)
        return cast(F, cached)

    return decorate


def clear_large_caches() -> None:
    for clear in _clearers:
        clear()


def trim_heap() -> None:
    """glibc keeps what was freed until it is told this. Other allocators give it back unasked."""
    import ctypes

    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
