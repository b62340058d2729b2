"""Giving a database's unused pages back to the disk, in steps that keep no command waiting."""

import sqlite3
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from string_runtime.body import MIB
from string_runtime.store.database import Database, StoreError

_PAGES_A_TURN = 64
# The first commit to an emptied log waits for the disk, so a little room is not worth having back.
_FEWEST_PAGES = 16
_LARGE_LOG = 1 * MIB
_SEARCH_INDEXES = "SELECT name FROM sqlite_schema WHERE sql LIKE 'CREATE VIRTUAL TABLE%fts5%'"


def shrink(path: Path, migrations: Path) -> None:
    """It blocks, and has a connection of its own.

    It gives up on a full disk or a damaged file, which the commands that meet them report.
    """
    if not path.exists():
        return
    with (
        suppress(sqlite3.Error, StoreError, OSError),
        closing(Database(path, migrations)) as database,
    ):
        for (index,) in database.execute(_SEARCH_INDEXES).fetchall():
            if _is_in_pieces(database, index):
                database.in_turns(partial(_merge_some, database, index))
        if database.value("PRAGMA freelist_count") >= _FEWEST_PAGES:
            database.in_turns(partial(_release_some, database))
        elif Path(f"{path}-wal").stat().st_size < _LARGE_LOG:
            return
        # The first does the slow part beside other writers. The second must not wait for readers.
        database.execute("PRAGMA wal_checkpoint(PASSIVE)")
        database.execute("PRAGMA busy_timeout=0")
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def _is_in_pieces(database: Database, index: str) -> bool:
    """FTS5 notes a deletion as one more entry, in a segment of its own, until they are merged."""
    return bool(database.value(f"SELECT min(segid) != max(segid) FROM {index}_idx"))


def _merge_some(database: Database, index: str) -> bool:
    """By FTS5's manual, a merge that changes fewer than two rows had nothing to do."""
    before = database.value("SELECT total_changes()")
    database.execute(f"INSERT INTO {index} ({index}, rank) VALUES ('merge', ?)", -_PAGES_A_TURN)
    return bool(database.value("SELECT total_changes()") - before >= 2)


def _release_some(database: Database) -> bool:
    before = database.value("PRAGMA freelist_count")
    # Python takes one step of a pragma that gives no columns, and a step releases one page.
    for _ in range(min(before, _PAGES_A_TURN)):
        database.execute("PRAGMA incremental_vacuum(1)").fetchall()
    return bool(0 < database.value("PRAGMA freelist_count") < before)
