"""The record of every command, newest kept, oldest dropped."""

from collections.abc import Mapping
from typing import NamedTuple

from string_runtime.store.database import Database


class Entry(NamedTuple):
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


_COLUMNS = ", ".join(Entry._fields)
_INSERT = f"INSERT INTO audit ({_COLUMNS}) VALUES ({', '.join('?' * len(Entry._fields))})"


def add_entry(database: Database, entry: Entry) -> None:
    database.later(_INSERT, entry)


def read_entries(
    database: Database, like: Mapping[str, str], since: float, limit: int
) -> list[Entry]:
    """The last `limit` entries whose columns match the globs in `like`, oldest first."""
    database.flush()
    columns = [column for column in Entry._fields if column in like]
    where = "".join(f" AND lower({column}) GLOB lower(?)" for column in columns)
    rows = database.execute(
        f"SELECT {_COLUMNS} FROM audit WHERE time >= ?{where} ORDER BY id DESC LIMIT ?",
        since,
        *(like[column] for column in columns),
        limit,
    )
    return [Entry(*row) for row in reversed(rows.fetchall())]
