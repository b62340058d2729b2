"""Giving memory back after heavy work."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])

_M_ARENA_MAX = -8  # from malloc.h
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


def use_one_heap() -> None:
    """Call this before any thread starts.

    glibc would give each thread a heap of its own, whose free end `trim_heap` cannot give back.
    """
    _call_glibc("mallopt", _M_ARENA_MAX, 1)


def trim_heap() -> None:
    """glibc keeps what was freed until it is told this. Other allocators give it back unasked."""
    _call_glibc("malloc_trim", 0)


def _call_glibc(name: str, *arguments: int) -> None:
    import ctypes

    if function := getattr(ctypes.CDLL(None), name, None):
        function(*arguments)
