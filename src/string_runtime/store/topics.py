"""Topics: what each one has open, remembers and has named."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple
from weakref import WeakValueDictionary

from string_runtime.body import Body, Stretch
from string_runtime.errors import InvalidTarget
from string_runtime.store.cursors import Rest
from string_runtime.store.database import Database
from string_runtime.store.shortcuts import Shortcut, Shortcuts
from string_runtime.wire import HUBS

_NAME = re.compile(r"[\w-]+|(app|bash)(?::[\w-]+)+", re.ASCII)
_LONGEST_NAME = 128
UNNUMBERED = -1
_HISTORY = 50
_SHORTCUTS_A_COMMIT = 1000
_KEPT_IN_MEMORY = 128


class Place(NamedTuple):
    """An address, a block of it, and the origin that led there."""

    uri: str
    block: str
    via: str


class Held(NamedTuple):
    """A kept result. `base` is what its links resolve against, and `via` their encoded origin."""

    number: int
    body: Body
    media: str
    base: str
    via: str


@dataclass(eq=False)
class Topic:
    """One line of work: its page, its history, and the names that it has given.

    variables:  For each owner (an app, a web origin, or nobody), its names and values.
    results:    How many results were held. `jobs` is how many commands were answered RUNNING.
    latest:     The number that `@out` stands for; 0 for nothing, or `UNNUMBERED`.
    latest_at:  For an unnumbered `@out` that is a file or a page, its address and checksum.
    unnumbered: An unnumbered `@out` itself, while it is in memory.
    rest:       Where a bare `/more` goes on.
    """

    id: int
    agent: str
    session: str
    name: str
    place: Place | None = None
    history: list[Place] = field(default_factory=list)
    menus_seen: list[str] = field(default_factory=list)
    configs: dict[str, str] = field(default_factory=dict)
    results: int = 0
    jobs: int = 0
    latest: int = 0
    latest_at: Sequence[str] = ()
    unnumbered: Held | None = None
    rest: Rest | None = None
    variables: dict[str, dict[str, str]] = field(default_factory=dict)
    shortcuts: Shortcuts = field(default_factory=Shortcuts)
    saved: str = "{}"
    dropped: bool = False

    @property
    def kind(self) -> Literal["tab", "app", "bash", "hub"]:
        if ":" in self.name:
            return "app" if self.name.startswith("app:") else "bash"
        return "hub" if self.name in HUBS else "tab"

    @property
    def app(self) -> str | None:
        return self.name.split(":")[1] if self.kind == "app" else None

    @property
    def config(self) -> str:
        return ":".join(self.name.split(":")[2:]) if self.kind == "app" else ""

    def config_of(self, app: str) -> str:
        own = app.lower() == (self.app or "").lower()
        return self.configs.get(app, self.config if own else "")

    def setting(self, name: str, default: int) -> int:
        """The number in `{_name}`."""
        value = self.variables.get("", {}).get("_" + name.lstrip("_"), "")
        return int(value) if value.isdecimal() else default

    def visit(self, place: Place) -> None:
        if self.place and self.place[:2] != place[:2]:
            self.history = [*self.history[1 - _HISTORY :], self.place]
        self.place = place


def topic_name(typed: str) -> str:
    name = typed.strip() or "main"
    if len(name) > _LONGEST_NAME or not _NAME.fullmatch(name):
        raise InvalidTarget(
            f"Invalid topic: {name[:80]}. Use a name of letters, digits, - and _, such as main; "
            "or app:NAME, or bash:NAME."
        )
    return name


class Topics:
    """Recent topics stay in memory. A topic in use is always one object, recent or not."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._live: WeakValueDictionary[tuple[str, str, str], Topic] = WeakValueDictionary()
        self._recent: dict[tuple[str, str, str], Topic] = {}

    def get(self, agent: str, session: str, name: str) -> Topic:
        key = (agent, session, name)
        topic = self._recent.pop(key, None) or self._live.get(key) or self._load(*key)
        self._recent[key] = self._live[key] = topic
        if len(self._recent) > _KEPT_IN_MEMORY:
            del self._recent[next(iter(self._recent))]
        return topic

    def of(self, agent: str, session: str) -> list[Topic]:
        rows = self._database.execute(
            "SELECT name FROM topics WHERE agent = ? AND session = ? ORDER BY name", agent, session
        )
        return [self.get(agent, session, name) for (name,) in rows.fetchall()]

    def find(self, agent: str, session: str, name: str) -> Topic | None:
        """Like `get`, but creates nothing."""
        select = "SELECT 1 FROM topics WHERE agent = ? AND session = ? AND name = ?"
        exists = self._database.value(select, agent, session, name)
        return self.get(agent, session, name) if exists else None

    def sessions(self) -> list[tuple[str, str]]:
        """Each agent and session that has a topic."""
        return self._database.execute("SELECT DISTINCT agent, session FROM topics").fetchall()

    def count(self) -> int:
        return int(self._database.value("SELECT count(*) FROM topics"))

    def set_variable(self, topic: Topic, owner: str, name: str, value: str | None) -> None:
        if topic.dropped:
            return
        variables = topic.variables.setdefault(owner, {})
        if value is None:
            del variables[name]
            sql = "DELETE FROM variables WHERE topic = ? AND owner = ? AND name = ?"
            self._database.later(sql, (topic.id, owner, name))
        elif variables.get(name) != value:
            variables[name] = value
            sql = "INSERT OR REPLACE INTO variables VALUES (?, ?, ?, ?)"
            self._database.later(sql, (topic.id, owner, name, value))

    def save(self, topic: Topic) -> None:
        """Add what changed to the command's commit."""
        if topic.dropped:
            return
        state = json.dumps(
            {
                "place": topic.place,
                "history": topic.history,
                "menus_seen": topic.menus_seen,
                "configs": topic.configs,
                "results": topic.results,
                "jobs": topic.jobs,
                "latest": topic.latest,
                "latest_at": topic.latest_at,
                "rest": topic.rest,
            }
        )
        if state != topic.saved:
            topic.saved = state
            self._database.later("UPDATE topics SET state = ? WHERE id = ?", (state, topic.id))
        self._save_shortcuts(topic, len(topic.shortcuts.changed))

    async def save_ahead(self, topic: Topic) -> None:
        """Commit most of the names of a page with very many links, while other commands go on."""
        stretch = Stretch()
        while len(topic.shortcuts.changed) > _SHORTCUTS_A_COMMIT and not topic.dropped:
            self._save_shortcuts(topic, _SHORTCUTS_A_COMMIT)
            self._database.flush()
            await stretch.give_way()

    def _save_shortcuts(self, topic: Topic, count: int) -> None:
        if count:
            # A worker thread may still be naming links, so the set is drained, not iterated.
            names = [topic.shortcuts.changed.pop() for _ in range(count)]
            entries = ((name, topic.shortcuts.entries[name]) for name in names)
            rows = [(topic.id, name, json.dumps(entry[0]), *entry[1:]) for name, entry in entries]
            self._database.later("INSERT OR REPLACE INTO shortcuts VALUES (?, ?, ?, ?, ?)", *rows)

    def drop(self, topic: Topic) -> None:
        self._database.flush()
        self._database.execute("DELETE FROM topics WHERE id = ?", topic.id)
        topic.dropped = True
        self._recent.pop(key := (topic.agent, topic.session, topic.name), None)
        self._live.pop(key, None)

    def forget(self) -> None:
        """Read topics from the database again, but for those that a command is using."""
        self._recent.clear()

    def _load(self, agent: str, session: str, name: str) -> Topic:
        database, key = self._database, (agent, session, name)
        select = "SELECT id, state FROM topics WHERE agent = ? AND session = ? AND name = ?"
        if not (row := database.execute(select, *key).fetchone()):
            insert = "INSERT OR IGNORE INTO topics (agent, session, name) VALUES (?, ?, ?)"
            database.execute(insert, *key)
            row = database.execute(select, *key).fetchone()
        state: dict[str, Any] = json.loads(row[1])
        place, rest = state.pop("place", None), state.pop("rest", None)
        topic = Topic(
            row[0],
            *key,
            place=place and Place(*place),
            history=[Place(*visited) for visited in state.pop("history", ())],
            rest=rest and Rest(*rest),
            shortcuts=self._shortcuts(row[0]),
            saved=row[1],
            **state,
        )
        variables = "SELECT owner, name, value FROM variables WHERE topic = ?"
        for owner, variable, value in database.execute(variables, topic.id):
            topic.variables.setdefault(owner, {})[variable] = value
        return topic

    def _shortcuts(self, topic: int) -> Shortcuts:
        select = "SELECT name, value, via, series FROM shortcuts WHERE topic = ?"
        entries = []
        for name, encoded, via, series in self._database.execute(select, topic):
            value = json.loads(encoded)
            entries.append(
                (name, Shortcut(tuple(value) if isinstance(value, list) else value, via, series))
            )
        return Shortcuts(entries)


def keep_page(database: Database, topic: Topic, about: dict[str, Any], body: bytes) -> None:
    database.later(
        "INSERT OR REPLACE INTO open_pages SELECT id, ?, ? FROM topics WHERE id = ?",
        (json.dumps(about), body, topic.id),
    )


def kept_page(database: Database, topic: Topic) -> tuple[dict[str, Any], bytes] | None:
    database.flush()
    select = "SELECT about, body FROM open_pages WHERE topic = ?"
    row = database.execute(select, topic.id).fetchone()
    return (json.loads(row[0]), row[1]) if row else None
