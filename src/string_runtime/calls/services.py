"""What all commands share: the store, and long-lived services that start on first use."""

from collections.abc import Awaitable, Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol, TypeVar, cast

from string_runtime.calls.verb import VerbTable
from string_runtime.store.agents import Agents
from string_runtime.store.database import STATE_FILE, Database
from string_runtime.store.held import HeldResults
from string_runtime.store.topics import Topic, Topics
from string_runtime.trust.secrets import Secrets

T = TypeVar("T")


class Control(Protocol):
    """The daemon, as the verbs see it. An embedded runtime has none."""

    def status(self) -> Mapping[str, str]: ...

    def stop(self) -> None: ...

    async def http_url(self) -> str:
        """The base URL of the loopback door. Raises a `StringError` when there is none.

        Later daemons take the same port, so that a URL made from this stays good.
        """


class Services:
    """A service may define `busy() -> bool`, `async end_session(agent, session)`,
    `async close_topic(topic_id)`, `async package_changed(holder, name)`, `async catch_up(app)` and
    `async close()`. The runtime calls those that it has, so no other method may take these names.

    watch_server: Gives the `Watcher` of a package's MCP server, for a call. It installs, so it
                  comes from a layer above the actions that need it.
    """

    def __init__(
        self,
        root: Path,
        verbs: VerbTable,
        control: Control | None,
        watch_server: Callable[..., Awaitable[Any]],
    ) -> None:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)  # String's own
        self.root = root
        self.verbs = verbs
        self.control = control
        self.watch_server = watch_server
        self.database = Database(root / STATE_FILE)
        self.agents = Agents(self.database, root)
        self.topics = Topics(self.database)
        self.held = HeldResults(self.database, root / "held")
        self.secrets = Secrets(self.database)
        self._started: dict[object, object] = {}

    def get(self, factory: Callable[["Services"], T]) -> T:
        """The one object that `factory` makes for this runtime."""
        if factory not in self._started:
            self._started[factory] = factory(self)
        return cast(T, self._started[factory])

    def refresh(self) -> None:
        """Take in what another process or thread has stored."""
        if self.database.changed_elsewhere():
            self.secrets.reload()
            self.agents.reload()
            self.topics.forget()

    def home(self, agent: str) -> Path:
        return self.agents.home(agent)

    async def close_topic(self, topic: Topic) -> None:
        """End what runs in a topic, and drop all that it holds."""
        await self.notify("close_topic", topic.id)
        self.held.release(topic)
        self.topics.drop(topic)

    def commit(self, topic: Topic) -> None:
        self.topics.save(topic)
        self.database.flush()

    def busy(self) -> bool:
        return any(busy() for busy in self._hooks("busy"))

    async def notify(self, hook: str, *arguments: object) -> None:
        for method in self._hooks(hook):
            await method(*arguments)

    def _hooks(self, name: str) -> Iterator[Callable[..., Any]]:
        services = reversed(list(self._started.values()))
        return (getattr(service, name) for service in services if hasattr(service, name))
