"""Heavy modules load when a door first needs them, and off the event loop."""

import gc
from importlib import import_module
from types import ModuleType
from typing import Any

from string_runtime.body import load_module


async def load(name: str) -> Any:
    return await load_module(f"string_runtime.{name}", _import)


def _import(name: str) -> ModuleType:
    # What an import creates lives for good. Collecting would slow it, and later pauses too.
    gc.disable()
    try:
        return import_module(name)
    finally:
        gc.freeze()
        gc.enable()
