"""What is written down of commands: the audit, the statistics and recorded turns."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from string_runtime.body import MIB
from string_runtime.store.database import Database

KEPT_BYTES = 32 * MIB
_ROW_BYTES = 64
_LAST = "(SELECT coalesce(max(id), 0) FROM turns)"


class AuditEntry(NamedTuple):
    """`decision` is the policy's, `outcome` is `ok` or an error code, and `size` counts bytes.

    rule: What denied the command, or asked about it.
    """

    time: float
    agent: str
    session: str
    topic: str
    verb: str
    command: str
    app: str
    action: str
    origin: str
    decision: str
    outcome: str
    ms: float
    size: int
    rule: str


_COLUMNS = ", ".join(AuditEntry._fields)
_INSERT = f"INSERT INTO audit ({_COLUMNS}) VALUES ({', '.join('?' * len(AuditEntry._fields))})"


def add_entry(database: Database, entry: AuditEntry) -> None:
    database.later(_INSERT, entry)


def read_entries(
    database: Database, like: Mapping[str, str], since: float, limit: int
) -> list[AuditEntry]:
    """The last `limit` entries whose columns match the globs in `like`, oldest first."""
    database.flush()
    columns = [column for column in AuditEntry._fields if column in like]
    where = "".join(f" AND lower({column}) GLOB lower(?)" for column in columns)
    rows = database.execute(
        f"SELECT {_COLUMNS} FROM audit WHERE time >= ?{where} ORDER BY id DESC LIMIT ?",
        since,
        *(like[column] for column in columns),
        limit,
    )
    return [AuditEntry(*row) for row in reversed(rows.fetchall())]


def count_call(
    database: Database, agent: str, app: str, verb: str, fetched: int, shown: int
) -> None:
    database.later(
        "INSERT INTO stats VALUES (?1, ?2, ?3, 1, ?4, ?5) ON CONFLICT DO UPDATE "
        "SET calls = calls + 1, fetched = fetched + ?4, shown = shown + ?5",
        (agent, app, verb, fetched, shown),
    )


def read_stats(database: Database, agent: str) -> list[tuple[Any, ...]]:
    """App, verb, calls, fetched and shown, with the most shown first."""
    select = (
        "SELECT app, verb, calls, fetched, shown FROM stats WHERE agent = ? ORDER BY shown DESC"
    )
    return database.execute(select, agent).fetchall()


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
