"""After work, the daemon gives back the memory and the disk that it no longer needs."""

import asyncio
import gc
import time

from string_runtime.body import load_module
from string_runtime.memory import clear_large_caches, trim_heap
from string_runtime.server.daemon import Daemon
from string_runtime.workers import end_idle_workers

_QUIET_SECONDS = 2.0
# A daemon that is never quiet is tidied this often all the same.
_MOST_SECONDS = 60.0
# Caches are worth their room until memory has grown by this much since it was last given back.
# Giving it back stops commands for a moment, so while they keep coming it takes more.
_GROWTH_WHEN_QUIET = 1.15
_GROWTH_WHEN_BUSY = 2.0
# Garbage can hold files open too. So all objects are looked at once the young were this often.
_YOUNG_COLLECTIONS = 100


async def keep_up(daemon: Daemon) -> None:
    """Runs until it is cancelled, and sleeps while no command comes."""
    await daemon.worked.wait()
    settled = await _resident_size()
    while True:
        await daemon.worked.wait()
        is_quiet = await _becomes_quiet(daemon)
        growth = _GROWTH_WHEN_QUIET if is_quiet else _GROWTH_WHEN_BUSY
        if await _resident_size() > growth * settled:
            for step in (end_idle_workers, clear_large_caches, trim_heap):
                await asyncio.to_thread(step)
            if is_quiet or await _resident_size() > growth * settled:
                gc.collect()
                await asyncio.to_thread(trim_heap)
            settled = await _resident_size()
        elif is_quiet and gc.get_count()[2] >= _YOUNG_COLLECTIONS:
            gc.collect()
        if daemon.open_runtime:
            await asyncio.to_thread(daemon.open_runtime.shrink_databases)


async def _becomes_quiet(daemon: Daemon) -> bool:
    deadline = time.monotonic() + _MOST_SECONDS
    while daemon.worked.is_set() or daemon.commands_running:
        if time.monotonic() > deadline:
            return False
        daemon.worked.clear()
        await asyncio.sleep(_QUIET_SECONDS)
    return True


async def _resident_size() -> int:
    psutil = await load_module("psutil")
    return int(psutil.Process().memory_info().rss)
