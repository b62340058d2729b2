"""One command being run: what was typed, by whom, in which topic."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from string_runtime.body import Body
from string_runtime.commands.calls.caller import Caller
from string_runtime.commands.calls.services import Services
from string_runtime.errors import InvalidTarget
from string_runtime.paths import inside, joined
from string_runtime.store.topics import Topic
from string_runtime.trust.guard import Guard


@dataclass(slots=True)
class Call:
    """A handler's whole world.

    verb:    The command word as typed, without its slash: `open`, `act.list`, `tool:git.log`.
    args:    The rest of the line, less any pipes. For text sent to a shell, the whole message.
    body:    For a verb that takes one, exactly what follows the first newline; else None.
    output:  Set by a slow handler, to show what it has produced so far.
    stage:   Which of a message's several commands is running.
    app:     Set by a handler that worked for an app, for the statistics.
    config:  The app config that this one call named, in place of the topic's.
    fetched: The size of what the command got, before anything was left out.
    """

    services: Services
    caller: Caller
    topic: Topic
    guard: Guard
    verb: str
    args: str = ""
    body: str | None = None
    output: Callable[[], Body] | None = None
    stage: str = ""
    app: str = ""
    config: str | None = None
    fetched: int = 0

    @property
    def home(self) -> Path:
        """The agent's home, which holds its packages."""
        return self.services.home(self.caller.agent)

    @property
    def workspace(self) -> Path:
        if self.caller.workspace is None:
            raise InvalidTarget("This caller sent no workspace, so paths must be absolute.")
        return self.caller.workspace

    def config_of(self, app: str) -> str:
        return self.config or self.topic.config_of(app)

    def path(self, typed: str) -> Path:
        """A path as the caller means it: in the workspace, with `~` the user's home."""
        if "\0" in typed:
            raise InvalidTarget("A path cannot hold a NUL character.")
        if typed == "~" or typed.startswith("~/"):
            typed = (self.caller.env.get("HOME") or str(Path.home())) + typed[1:]
        path = joined(typed) if typed.startswith("/") else joined(self.workspace, typed)
        # `link/..` is not `.`, so only the file system can remove those.
        return Path(os.path.realpath(path.parent)) / path.name if ".." in path.parts else path

    def label(self, path: Path) -> str:
        """The shortest spelling of `path` that `self.path` reads back."""
        workspace = self.caller.workspace
        if workspace and (name := inside(path, workspace)):
            return name
        name = inside(path, self.path("~"))
        return f"~/{name}".removesuffix("/.") if name else str(path)
