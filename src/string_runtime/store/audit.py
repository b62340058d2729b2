"""What is written down of commands: the audit, the statistics and recorded turns."""

from collections.abc import Mapping
from typing import NamedTuple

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


class Usage(NamedTuple):
    """`shown` and `raw` are estimated tokens."""

    app: str
    verb: str
    calls: int
    shown: int
    raw: int


def add_usage(database: Database, agent: str, time: float, usage: Usage) -> None:
    database.later(
        "INSERT INTO usage VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT DO UPDATE "
        "SET calls = calls + ?5, shown = shown + ?6, raw = raw + ?7",
        (int(time), agent, *usage),
    )


def read_usage(database: Database, agent: str, since: float) -> list[Usage]:
    """By app and verb, with the most shown first."""
    database.flush()
    select = (
        "SELECT app, verb, sum(calls), sum(shown), sum(raw) FROM usage "
        "WHERE time >= ? AND agent = ? GROUP BY app, verb ORDER BY sum(shown) DESC"
    )
    return [Usage(*row) for row in database.execute(select, int(since), agent)]


def read_undated_usage(database: Database, agent: str, since: float) -> tuple[int, int]:
    """The calls and the bytes shown under stored format 1, unless they all came before `since`."""
    if database.value("SELECT 1 FROM usage WHERE time < ?", int(since)):
        return 0, 0
    select = "SELECT total(calls), total(shown) FROM stats WHERE agent = ?"
    calls, shown = database.execute(select, agent).fetchone()
    return int(calls), int(shown)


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
