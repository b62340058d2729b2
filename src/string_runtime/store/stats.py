"""How many bytes each app and verb fetched, and how many of them were shown."""

from typing import Any

from string_runtime.store.database import Database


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
