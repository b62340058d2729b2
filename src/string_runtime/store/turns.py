"""Recorded commands with their replies, newest kept, oldest dropped."""

from typing import NamedTuple

from string_runtime.body import MIB
from string_runtime.store.database import Database

KEPT_BYTES = 32 * MIB
_ROW_BYTES = 64
_LAST = "(SELECT coalesce(max(id), 0) FROM turns)"


class Turn(NamedTuple):
    time: float
    agent: str
    session: str
    topic: str
    command: str
    reply: str


def add_turn(database: Database, turn: Turn) -> None:
    size = _ROW_BYTES + len("".join(turn[1:]).encode())
    database.later(f"INSERT INTO turns VALUES ({_LAST} + ?, ?, ?, ?, ?, ?, ?)", (size, *turn))
    database.later(f"DELETE FROM turns WHERE id <= {_LAST} - ?", (KEPT_BYTES,))


def read_turns(database: Database, agent: str, session: str) -> list[Turn]:
    """Oldest first. `session` is a glob."""
    database.flush()
    where = "agent = ? AND session GLOB ?"
    query = f"SELECT {', '.join(Turn._fields)} FROM turns WHERE {where} ORDER BY id"
    return [Turn(*row) for row in database.execute(query, agent, session)]


def delete_turns(database: Database, agent: str, session: str) -> int:
    database.flush()
    query = "DELETE FROM turns WHERE agent = ? AND session GLOB ?"
    return database.execute(query, agent, session).rowcount
