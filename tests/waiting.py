"""Waiting for what another process does and announces to nobody."""

import asyncio
import time

import psutil


def until(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.005)
    return outcome


async def eventually(condition, seconds=20):
    """`until`, for a test whose runtime shares its event loop."""
    async with asyncio.timeout(seconds):
        while not (outcome := condition()):
            await asyncio.sleep(0.01)
    return outcome


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
