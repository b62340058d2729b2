"""Searching the catalogue: FTS5 narrows it to a few hundred candidates, and `rank` orders those.

FTS5's cost grows with the rows that hold a query's terms, so each look-up takes the rarest terms
that fit its allowance of rows. The common ones still count in `rank`.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from functools import partial

from string_runtime.packages.search.index import Fields
from string_runtime.packages.search.query import read_query
from string_runtime.packages.search.rank import App, Candidate, rank
from string_runtime.packages.search.tables import app_term
from string_runtime.store.database import Database
from string_runtime.store.packages import Registry

_APPS = 6
_WHOLE_APP = 40
_WHOLE_APPS = 3
_FROM_APPS = 80
_FROM_ANYWHERE = 80
_ROWS_SCORED = 1500
_ROWS_READ = 20_000
_KINDRED = 8

_EACH = "(SELECT value FROM json_each(?))"
_COUNTS = f"SELECT term, apps, actions FROM term_counts WHERE term IN {_EACH}"
_LONGER = "SELECT term FROM term_counts WHERE term > ?1 AND term < ?1 || '{' LIMIT ?2"
_BEST_APPS = """
SELECT id, actions FROM app_terms CROSS JOIN packages ON id = app_terms.rowid
WHERE app_terms MATCH ? AND agent = ? ORDER BY bm25(app_terms, 4, 1.5, 1) LIMIT ?
"""
_SHARED = "SELECT 1 FROM packages WHERE agent < ?1 OR agent > ?1"
# A null agent saves looking up the owner of every row, where there can be no other.
_BEST_ACTIONS = """
SELECT rowid FROM action_terms WHERE action_terms MATCH ?1 AND (?2 IS NULL OR ?2 = (
    SELECT agent FROM package_actions JOIN packages ON packages.id = package
    WHERE package_actions.id = action_terms.rowid
)) ORDER BY bm25(action_terms, 0, 2, 2, 1.5, 1) LIMIT ?3
"""
_ACTIONS = f"""
SELECT package, action, verb, package_actions.summary, name, action_terms.summary, path, detail
FROM package_actions CROSS JOIN action_terms ON action_terms.rowid = id
WHERE id IN {_EACH} OR package IN {_EACH} ORDER BY id
"""
_PACKAGES = f"""
SELECT id, packages.name, kind, description, actions, app_terms.name, summary, '', detail
FROM packages CROSS JOIN app_terms ON app_terms.rowid = id WHERE id IN {_EACH}
"""


def search(
    registry: Registry, text: str, others: Sequence[Candidate], limit: int
) -> list[Candidate]:
    """The best of an agent's apps and actions, and of `others`."""
    database, agent = registry.database, registry.agent
    query = read_query(text, partial(_longer, database))
    rows = database.execute(_COUNTS, json.dumps(["", *query.terms])).fetchall()
    in_apps, counts = ({row[0]: row[kind] for row in rows if row[kind]} for kind in (1, 2))
    total = in_apps.pop("", 0) + counts.pop("", 0)
    apps: list[tuple[int, int]] = []
    actions: list[tuple[int]] = []
    if named := _rarest(in_apps, _ROWS_SCORED):
        apps = database.execute(_BEST_APPS, named, agent, _APPS).fetchall()
    whole = [app for app, size in apps[:_WHOLE_APPS] if size <= _WHOLE_APP]
    if counts:
        anywhere = _rarest(counts, _ROWS_SCORED)
        owner = agent if database.value(_SHARED, agent) else None
        actions += database.execute(_BEST_ACTIONS, anywhere, owner, _FROM_ANYWHERE)
        if large := _any(app_term(app) for app, _ in apps if app not in whole):
            within = f"({large}) AND ({_rarest(counts, _ROWS_READ)})"
            actions += database.execute(_BEST_ACTIONS, within, None, _FROM_APPS)
    found = _candidates(database, [row[0] for row in actions], whole, [row[0] for row in apps])
    return rank(query, [*found, *others], counts, total, limit)


def _candidates(
    database: Database, actions: list[int], whole: list[int], named: list[int]
) -> list[Candidate]:
    """Some actions, all those of the `whole` apps, and the `named` apps themselves."""
    rows = database.execute(_ACTIONS, json.dumps(actions), json.dumps(whole)).fetchall()
    packages = database.execute(_PACKAGES, json.dumps([*named, *{row[0] for row in rows}]))
    apps, found = {}, []
    for package, name, kind, description, size, *fields in packages:
        apps[package] = App(name, Fields(*fields), size)
        if package in named:
            found.append(Candidate(f"/open {kind}:{name}", description, apps[package]))
    for package, action, verb, summary, *fields in rows:
        app = apps[package]
        found.append(Candidate(f"/tool:{app.name}.{action}", summary, app, Fields(*fields), verb))
    return found


def _longer(database: Database, term: str) -> list[str]:
    return [row[0] for row in database.execute(_LONGER, term, _KINDRED)]


def _rarest(counts: Mapping[str, int], rows: int) -> str:
    chosen: list[str] = []
    for term in sorted(counts, key=counts.__getitem__):
        rows -= counts[term]
        if chosen and rows < 0:
            break
        chosen.append(term)
    return _any(chosen)


def _any(terms: Iterable[str]) -> str:
    return " OR ".join(f'"{term}"' for term in terms)
