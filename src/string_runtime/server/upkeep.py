"""After work, the daemon gives back the memory and the disk that it no longer needs."""

import asyncio
import gc
import time

from string_runtime.body import load_module
from string_runtime.memory import clear_large_caches, trim_heap
from string_runtime.server.daemon import Daemon
from string_runtime.workers import end_idle_workers

# Tidying can stop commands for a tenth of a second, so it waits until the daemon is next to idle.
_QUIET_SECONDS = 2.0
_QUIET_CPU_SECONDS = 0.04
# One that is never quiet is tidied this often all the same.
_MOST_SECONDS = 600.0
# Caches are worth their room until memory has grown by this much since it was last given back.
_GROWTH = 1.15
# Garbage can hold files open too. So all objects are looked at once the young were this often.
_YOUNG_COLLECTIONS = 100


async def keep_up(daemon: Daemon) -> None:
    """Runs until it is cancelled, and sleeps while no command comes."""
    await daemon.worked.wait()
    settled, was_early = await _resident_size(), False
    while True:
        await daemon.worked.wait()
        await _until_quiet()
        daemon.worked.clear()
        if await _resident_size() > _GROWTH * settled or (
            was_early and not daemon.commands_running
        ):
            was_early = daemon.commands_running > 0  # Those still hold what they will let go of.
            for step in (end_idle_workers, clear_large_caches, gc.collect, trim_heap):
                await asyncio.to_thread(step)
            settled = await _resident_size()
        elif gc.get_count()[2] >= _YOUNG_COLLECTIONS:
            gc.collect()
        if daemon.open_runtime:
            await asyncio.to_thread(daemon.open_runtime.shrink_databases)


async def _until_quiet() -> None:
    """A command that only waits, for an event or a program, does not count."""
    deadline = time.monotonic() + _MOST_SECONDS
    while time.monotonic() < deadline:
        used = time.process_time()
        await asyncio.sleep(_QUIET_SECONDS)
        if time.process_time() - used < _QUIET_CPU_SECONDS:
            return


async def _resident_size() -> int:
    psutil = await load_module("psutil")
    return int(psutil.Process().memory_info().rss)
