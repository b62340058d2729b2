"""Finding damage in a database, and copying whatever can still be read into a new one."""

import os
import shutil
import sqlite3
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

from string_runtime.store.database import LOST, Database, witness

_COMPANIONS = ("", "-wal", "-shm")
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def damage(path: Path) -> str:
    """What is wrong with its content, or nothing. A fault that is not damage is raised."""
    lost = LOST if witness(path).exists() else ""
    if not path.exists():
        return lost
    try:
        with closing(sqlite3.connect(path, timeout=10)) as connection:
            if not connection.execute("PRAGMA user_version").fetchone()[0]:
                return lost
            (verdict,) = connection.execute("PRAGMA integrity_check(1)").fetchone()
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode & 0xFF not in _DAMAGE:
            raise
        return str(error)
    return "" if verdict == "ok" else str(verdict).splitlines()[-1]


def backup_folder(root: Path) -> Path:
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    (root / "backups").mkdir(mode=0o700, exist_ok=True)
    return Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=root / "backups"))


def salvage(path: Path, migrations: Path, folder: Path) -> tuple[int, list[str]]:
    """Replaces the database, whose files are first copied to `folder`. Nobody may have it open.

    Returns the number of rows kept, and the tables that could not be read to the end.
    """
    for suffix in _COMPANIONS:
        with suppress(FileNotFoundError):
            shutil.copy2(f"{path}{suffix}", folder)
    kept, incomplete = 0, []
    rebuilt = folder / f"new-{path.name}"
    with closing(Database(rebuilt, migrations)) as new, closing(sqlite3.connect(path)) as old:
        with suppress(sqlite3.DatabaseError):  # lets a file that was cut short be read
            old.execute("PRAGMA writable_schema=ON")
        new.execute("PRAGMA foreign_keys=OFF")
        with new.transaction(synced=True):
            for table, is_index in _tables(new):
                count, whole = _copy(old, new, table, is_index)
                kept += count
                incomplete += [] if whole else [table]
            for table in {row[0] for row in new.execute("PRAGMA foreign_key_check")}:
                for _, _, parent, column, key, *_ in new.execute(
                    f"PRAGMA foreign_key_list({table})"
                ):
                    new.execute(
                        f"DELETE FROM {table} WHERE {column} NOT IN (SELECT {key} FROM {parent})"
                    )
    for suffix in _COMPANIONS[1:]:
        Path(f"{path}{suffix}").unlink(missing_ok=True)
    os.replace(rebuilt, path)
    witness(rebuilt).replace(witness(path))
    return kept, incomplete


def _tables(database: Database) -> list[tuple[str, bool]]:
    """In the order of their making, and whether each is a search index, which fills its own."""
    select = "SELECT name, sql LIKE 'CREATE VIRTUAL%' FROM sqlite_schema WHERE type = 'table'"
    tables = database.execute(select).fetchall()
    inner = ("sqlite_", *(f"{name}_" for name, is_index in tables if is_index))
    return [table for table in tables if not table[0].startswith(inner)]


def _copy(old: sqlite3.Connection, new: Database, table: str, is_index: bool) -> tuple[int, bool]:
    """From the first row on and, if that meets the damage, from the last row back."""
    columns = new.execute(f"PRAGMA table_info({table})").fetchall()
    names = ["rowid"] * is_index + [f'"{column[1]}"' for column in columns]
    keys = [f'"{column[1]}"' for column in sorted(columns, key=lambda each: each[5]) if column[5]]
    backwards = ", ".join(f"{key} DESC" for key in keys or ["rowid"])
    insert = (
        f"INSERT OR IGNORE INTO {table} ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})"
    )
    whole = False
    for order in ("", f"ORDER BY {backwards}"):
        with suppress(sqlite3.DatabaseError):
            for row in old.execute(f"SELECT {', '.join(names)} FROM {table} {order}"):
                try:
                    new.execute(insert, *row)
                except sqlite3.OperationalError as error:  # a full disk must not pass for damage
                    raise OSError(str(error)) from error
            whole = not order
            break
    return new.value(f"SELECT count(*) FROM {table}"), whole
