"""The agents: each one's home and webhook token. Naming an agent is enough to create it."""

import re
import sqlite3
import time
from pathlib import Path
from typing import NamedTuple

from string_runtime.errors import InvalidTarget, NotFound
from string_runtime.paths import joined
from string_runtime.sfmd.words import did_you_mean
from string_runtime.store.database import Database, store_error

_ID = re.compile(r"\w[\w.-]{0,63}", re.ASCII)


class Agent(NamedTuple):
    id: str
    created: float
    home: str = ""
    webhook: str = ""
    removed: bool = False


class Agents:
    """`outside_homes` are the homes that are not under the state root."""

    def __init__(self, database: Database, root: Path) -> None:
        self._database = database
        self._root = root
        try:
            self.reload()
        except sqlite3.Error as error:
            database.close()
            raise store_error(error, database.path) from error

    def reload(self) -> None:
        rows = [Agent(*row) for row in self._database.execute("SELECT * FROM agents ORDER BY id")]
        self._known = {agent.id.lower(): agent for agent in rows}
        self._by_webhook = {agent.webhook: agent for agent in rows if agent.webhook}
        self.outside_homes = tuple(Path(agent.home) for agent in rows if agent.home)

    def all(self) -> list[Agent]:
        return [agent for agent in self._known.values() if not agent.removed]

    def find(self, id: str) -> Agent | None:
        agent = self._known.get(id.lower())
        return agent if agent and agent.id == id and not agent.removed else None

    def require(self, id: str) -> Agent:
        if agent := self.find(id):
            return agent
        guess = did_you_mean(id, [agent.id for agent in self.all()])
        raise NotFound(f"No agent {id[:64]}.{guess}", "/list", "/add ID")

    def enrol(self, id: str) -> Agent:
        """The agent, which is created or brought back if need be."""
        if agent := self.find(id):
            return agent
        if not _ID.fullmatch(id):
            raise InvalidTarget("An agent id is up to 64 letters, digits, `_`, `-` and `.`.")
        agent = self._known.get(id.lower()) or Agent(id, time.time())
        if agent.id != id:
            raise InvalidTarget(f"The agent is spelled {agent.id}; ids cannot differ only in case.")
        return self.save(agent._replace(removed=False), synced=False)

    def with_webhook(self, token: str) -> Agent | None:
        return self._by_webhook.get(token)

    def any_webhook(self) -> bool:
        return bool(self._by_webhook)

    def home(self, id: str) -> Path:
        agent = self._known.get(id.lower())
        return joined(agent.home) if agent and agent.home else self.usual_home(id)

    def usual_home(self, id: str) -> Path:
        return joined(self._root, "agents", id)

    def save(self, agent: Agent, *, synced: bool = True) -> Agent:
        with self._database.transaction(synced=synced):
            self._database.execute("INSERT OR REPLACE INTO agents VALUES (?, ?, ?, ?, ?)", *agent)
        self.reload()
        return agent
