"""Heavy modules load when a door first needs them, and off the event loop."""

import asyncio
import gc
from importlib import import_module
from types import ModuleType

_loaded: dict[str, ModuleType] = {}


async def load(name: str) -> ModuleType:
    if name not in _loaded:
        _loaded[name] = await asyncio.to_thread(_import, f"string_runtime.{name}")
    return _loaded[name]


def _import(name: str) -> ModuleType:
    # What an import creates lives for good. Collecting would slow it, and later pauses too.
    gc.disable()
    try:
        return import_module(name)
    finally:
        gc.freeze()
        gc.enable()
