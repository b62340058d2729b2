"""The input of a verb: who sent the command, in which topic, and its way to the outside."""

import os
from pathlib import Path
from typing import NamedTuple

from string_runtime.body import Body, off_loop
from string_runtime.calls.caller import Caller
from string_runtime.calls.services import Services
from string_runtime.effects.gate import Gate, StepRecord
from string_runtime.errors import InvalidTarget
from string_runtime.formats.charset import legible
from string_runtime.paths import inside, joined
from string_runtime.store.packages import Registry
from string_runtime.store.topics import Topic
from string_runtime.trust.masking import Masker

DEFAULT_BUDGET = 8000
SMALLEST_BUDGET = 500


class Call(NamedTuple):
    """All that a verb is given beside its arguments.

    project:     The folder whose apps the caller sees beside its own.
    word:        The command word as typed, without its slash: `open`, `act.list`, `tool:git.log`.
    config:      The app config that this one call named, in place of the topic's.
    only_looks:  A page's default action is not to run, as when the page's text is piped.
    in_script:   The result goes to a script, which needs no word on what worked or how to go on.
    depth:       How many Python actions it is inside.
    """

    services: Services
    caller: Caller
    topic: Topic
    gate: Gate
    project: Path | None
    word: str = ""
    config: str | None = None
    only_looks: bool = False
    in_script: bool = False
    depth: int = 0

    @property
    def record(self) -> StepRecord:
        return self.gate.record

    @property
    def home(self) -> Path:
        """The agent's home, which holds its packages."""
        return self.services.home(self.caller.agent)

    @property
    def workspace(self) -> Path:
        if self.caller.workspace is None:
            raise InvalidTarget("This caller sent no workspace, so paths must be absolute.")
        return self.caller.workspace

    @property
    def packages(self) -> Registry:
        return Registry(self.services.database, self.caller.agent, self.home, self.project)

    @property
    def budget(self) -> int:
        """The most characters that a reply may have."""
        return max(SMALLEST_BUDGET, self.topic.setting("view_chars", DEFAULT_BUDGET))

    @property
    def masker(self) -> Masker:
        """Every reply is masked when it is presented. A verb needs this only for text that it
        searches or shortens, since a secret could be guessed at or cut in two."""
        return self.services.secrets.masker_for(self.caller.agent, self.record.app)

    async def legible(self, body: Body) -> tuple[Body, tuple[str, ...]]:
        """Text in UTF-8 with LF, and any notice. Decoding can reveal a secret, so it is masked."""
        text, notices = await off_loop(body.size, lambda: legible(body))
        return (text if text is body else await self.masked(text)), notices

    async def masked(self, body: Body) -> Body:
        """`body` itself when it holds no secret."""
        masker = self.masker
        if not masker:
            return body
        return await off_loop(body.size, lambda: masker.body(body))

    def config_of(self, app: str) -> str:
        return self.config or self.topic.config_of(app)

    def with_config(self, app: str) -> str:
        """`APP`, or `APP:CONFIG` where a config is in force."""
        config = self.config_of(app)
        return f"{app}:{config}" if config else app

    def path(self, typed: str) -> Path:
        """A path as the caller means it: in the workspace, with `~` the user's home."""
        if "\0" in typed:
            raise InvalidTarget("A path cannot hold a NUL character.")
        if typed == "~" or typed.startswith("~/"):
            typed = (self.caller.env.get("HOME") or str(Path.home())) + typed[1:]
        path = joined(typed) if typed.startswith("/") else joined(self.workspace, typed)
        if ".." in path.parts:
            # `link/..` is not `.`, so only the file system can remove those.
            return Path(os.path.realpath(path.parent)) / path.name
        return path

    def exists(self, typed: str) -> bool:
        """Whether `typed` is the path of something that is there."""
        try:
            return os.path.lexists(self.path(typed))
        except InvalidTarget:
            return False

    def label(self, path: Path) -> str:
        """The shortest spelling of `path` that `self.path` reads back."""
        workspace = self.caller.workspace
        if workspace and (name := inside(path, workspace)):
            return name
        name = inside(path, self.path("~"))
        return f"~/{name}".removesuffix("/.") if name else str(path)
