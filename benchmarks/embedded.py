"""A runtime in the benchmark's own process, on empty state."""

import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from string_runtime.api.runtime import Runtime
from string_runtime.calls.caller import Caller
from string_runtime.reply import Reply
from string_runtime.store.packages import Registry


@asynccontextmanager
async def scratch_runtime() -> AsyncIterator[Runtime]:
    """Its root has a scratch folder around it, which can serve as a workspace."""
    with tempfile.TemporaryDirectory(prefix="string-") as folder:
        async with Runtime(Path(folder) / "root") as runtime:
            yield runtime


async def run(runtime: Runtime, command: str, topic: str = "main") -> str:
    """What a model is shown. A failed command raises, so that no failure is ever measured."""
    reply = await runtime.execute(topic, command)
    if not reply.ok:
        raise RuntimeError(f"{command}: {reply.content}")
    return reply.text


def registry_of(runtime: Runtime) -> Registry:
    return Registry(runtime.services.database, "default", runtime.services.home("default"))


class Session:
    """A caller with a workspace and no environment, who waits for slow commands."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.workspace = runtime.services.root.parent
        self.registry = registry_of(runtime)

    async def __call__(self, command: str, topic: str = "main") -> Reply:
        reply = await self.runtime.execute(topic, command, Caller(workspace=self.workspace, env={}))
        while reply.code == "RUNNING":
            reply = await self("/wait", topic)
        return reply


@asynccontextmanager
async def session() -> AsyncIterator[Session]:
    async with scratch_runtime() as runtime:
        yield Session(runtime)
