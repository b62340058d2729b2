"""`String`, the handle that an agent loop calls."""

import asyncio
import os
import threading
from collections.abc import Coroutine, Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Self, TypeVar

from string_runtime import wire
from string_runtime.api.backends import Attached, Backend, Embedded, Progress
from string_runtime.client.failure import ClientError
from string_runtime.client.link import introduction
from string_runtime.errors import StringError
from string_runtime.reply import Reply, refusal
from string_runtime.scripting.apps import Apps, ask
from string_runtime.scripting.frames import Frame, to_json
from string_runtime.tool import Shape, read_arguments, tool_definition

T = TypeVar("T")
Arguments = Mapping[str, Any] | str


class String:
    """A session with String, safe to share between threads and event loops.

    Commands run on an event loop in a thread of this object's own, so the blocking methods and
    their `a…` forms are two ways to wait for the same work. A command that fails is a `Reply`
    whose `ok` is false; only a daemon that cannot be reached raises, with `ClientError`.

    `apps` has the installed apps as objects, as a script does: `string.apps.shop.list_orders()`.

    embedded:   Run in this process, with no daemon.
    root:       The state folder; by default `STRING_ROOT`.
    agent:      Whose apps, secrets and inbox to use; by default chosen as the CLI would.
    session:    Names a session that is shared and kept. Without one, topics end with `close`.
    workspace:  Where relative paths and shells start; by default the current directory.
    env:        The environment that commands see; by default this process's.
    mode:       `ask` or `read-only` tightens the user's policy.
    """

    def __init__(
        self,
        *,
        embedded: bool = False,
        root: str | os.PathLike[str] | None = None,
        agent: str | None = None,
        session: str | None = None,
        workspace: str | os.PathLike[str] | None = None,
        env: Mapping[str, str] | None = None,
        mode: str = "open",
    ) -> None:
        hello = introduction(
            "commands", agent=agent, session=session, mode=mode, private=wire.private_session()
        )
        if workspace is not None:
            hello["directory"] = str(Path(workspace).expanduser().resolve(strict=True))
        if env is not None:
            hello["env"] = dict(env)
        folder = wire.state_root() if root is None else os.path.abspath(Path(root).expanduser())
        self._backend: Backend = (Embedded if embedded else Attached)(folder, hello)
        self._loop = asyncio.new_event_loop()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="string", daemon=True)
        self._thread.start()
        self.apps = Apps(self._exchange)

    @staticmethod
    def tool(shape: Shape = "mcp") -> dict[str, Any]:
        """The definition to give a model: `mcp`, `anthropic`, `openai` or `openai-responses`."""
        return tool_definition(shape)

    def instructions(self) -> str:
        """The installed apps' names, to put in a model's prompt beside the tool."""
        return str(ask(self._exchange, {"op": "instructions"}))

    def execute(self, topic: str, cmd: str, progress: Progress | None = None) -> Reply:
        """Runs one command. `progress` is called on this object's thread."""
        return _wait(self._start(self._backend.execute(topic, cmd, progress)))

    async def aexecute(self, topic: str, cmd: str, progress: Progress | None = None) -> Reply:
        """Cancelling it kills the command."""
        return await asyncio.wrap_future(self._start(self._backend.execute(topic, cmd, progress)))

    def call(self, arguments: Arguments) -> Reply:
        """Runs a model's tool call as it came, as an object or as JSON, well-formed or not."""
        return _wait(self._start(self._call(arguments)))

    async def acall(self, arguments: Arguments) -> Reply:
        return await asyncio.wrap_future(self._start(self._call(arguments)))

    def close(self) -> None:
        if not self._closing.is_set():
            self._closing.set()
            self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()

    async def aclose(self) -> None:
        await asyncio.to_thread(self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def _call(self, arguments: Arguments) -> Reply:
        try:
            topic, cmd = read_arguments(arguments)
        except StringError as error:
            return refusal(error)
        return await self._backend.execute(topic, cmd, None)

    def _exchange(self, request: Mapping[str, Any]) -> Frame:
        return _wait(self._start(self._backend.request(to_json(request))))

    def _start(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        if self._closing.is_set():
            work.close()
            raise ClientError("This String has been closed.")
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def _serve(self) -> None:
        # Leaving the runner cancels whatever is still going on, and closes the loop.
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.get_loop().run_forever()
            runner.run(self._backend.close())


def _wait(future: Future[T]) -> T:
    try:
        return future.result()
    finally:
        future.cancel()  # Ctrl-C kills the command
