"""Writes a package's rows to the catalogue's tables, and takes them out again."""

from collections import Counter
from collections.abc import Iterable, Sequence

from string_runtime.packages.search.index import Row
from string_runtime.store.database import Database

_ADD = """
INSERT INTO term_counts VALUES (?, ?, ?)
ON CONFLICT (term) DO UPDATE SET apps = apps + excluded.apps, actions = actions + excluded.actions
"""
_PRUNE = "DELETE FROM term_counts WHERE term = ? AND apps + actions = 0"


def write_index(database: Database, package: int, rows: Sequence[Row]) -> None:
    """Call in a transaction."""
    first = (database.value("SELECT max(id) FROM package_actions") or 0) + 1
    numbered = list(enumerate(rows, first))
    database.execute_many(
        "INSERT INTO package_actions VALUES (?, ?, ?, ?, ?, ?)",
        [(number, package, *row[:4]) for number, row in numbered],
    )
    name, summary, _, detail = rows[0].fields
    insert = "INSERT INTO app_terms (rowid, name, summary, detail) VALUES (?, ?, ?, ?)"
    database.execute(insert, package, name, summary, detail)
    database.execute_many(
        "INSERT INTO action_terms (rowid, app, name, summary, path, detail)"
        " VALUES (?, ?, ?, ?, ?, ?)",
        [(number, app_term(package), *row.fields) for number, row in numbered[1:]],
    )
    _tally(database, [rows[0].fields], [row.fields for row in rows[1:]], 1)


def forget_index(database: Database, package: int) -> None:
    """Call in the transaction that deletes the package, whose rows go with it."""
    app = database.execute("SELECT name, summary, detail FROM app_terms WHERE rowid = ?", package)
    select = "SELECT name, summary, path, detail FROM action_terms WHERE app MATCH ?"
    _tally(database, app.fetchall(), database.execute(select, f'"{app_term(package)}"'), -1)


def app_term(package: int) -> str:
    """A term that no text gives."""
    return f"§{package}"


def _tally(
    database: Database, apps: Iterable[Iterable[str]], actions: Iterable[Iterable[str]], sign: int
) -> None:
    in_apps, in_actions = (
        Counter(term for fields in rows for term in {"", *" ".join(fields).split()})
        for rows in (apps, actions)
    )
    terms = sorted(in_apps | in_actions)
    database.execute_many(_ADD, [(it, sign * in_apps[it], sign * in_actions[it]) for it in terms])
    if sign < 0:
        database.execute_many(_PRUNE, [(term,) for term in terms])
