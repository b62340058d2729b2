"""Searching the catalogue: FTS5 narrows it to a few hundred candidates, and `rank` orders those.

FTS5's cost grows with the rows that hold a query's terms, so each look-up takes the rarest terms
that fit its allowance of rows. The common ones still count in `rank`.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from functools import partial

from string_runtime.packages.registry import Registry
from string_runtime.packages.search.index import Fields, app_term
from string_runtime.packages.search.query import read_query
from string_runtime.packages.search.rank import App, Candidate, rank
from string_runtime.store.database import Database

_APPS = 6
_WHOLE_APP = 40
_WHOLE_APPS = 3
_FROM_APPS = 80
_FROM_ANYWHERE = 80
_ROWS_SCORED = 2500
_ROWS_READ = 20_000
_KINDRED = 6

_EACH = "(SELECT value FROM json_each(?))"
_LONGER = "SELECT term FROM {}_vocabulary WHERE term >= ?1 || '0' AND term <= ?1 || '{{' LIMIT ?2"
_BEST_APPS = """
SELECT id, actions FROM app_terms CROSS JOIN packages ON id = app_terms.rowid
WHERE app_terms MATCH ? AND agent = ? ORDER BY bm25(app_terms, 4, 1.5, 1) LIMIT ?
"""
_BEST_ACTIONS = """
SELECT action_terms.rowid FROM action_terms
CROSS JOIN package_actions ON package_actions.id = action_terms.rowid
CROSS JOIN packages ON packages.id = package
WHERE action_terms MATCH ? AND agent = ? ORDER BY bm25(action_terms, 0, 2, 2, 1.5, 1) LIMIT ?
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
    counts = _counts(database, "action", query.terms)
    apps: list[tuple[int, int]] = []
    actions: list[tuple[int]] = []
    if named := _rarest(_counts(database, "app", query.terms), _ROWS_SCORED):
        apps = database.execute(_BEST_APPS, named, agent, _APPS).fetchall()
    whole = [app for app, size in apps[:_WHOLE_APPS] if size <= _WHOLE_APP]
    if counts:
        anywhere = _rarest(counts, _ROWS_SCORED)
        actions += database.execute(_BEST_ACTIONS, anywhere, agent, _FROM_ANYWHERE)
        if large := _any(app_term(app) for app, _ in apps if app not in whole):
            within = f"({large}) AND ({_rarest(counts, _ROWS_READ)})"
            actions += database.execute(_BEST_ACTIONS, within, agent, _FROM_APPS)
    found = _candidates(database, [row[0] for row in actions], whole, [row[0] for row in apps])
    total = database.value("SELECT count(*) FROM package_actions")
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


def _counts(database: Database, table: str, terms: set[str]) -> dict[str, int]:
    select = f"SELECT term, doc FROM {table}_vocabulary WHERE term IN {_EACH}"
    return dict(database.execute(select, json.dumps(list(terms))))


def _longer(database: Database, term: str) -> list[str]:
    found = (database.execute(_LONGER.format(table), term, _KINDRED) for table in ("app", "action"))
    return [row[0] for rows in found for row in rows]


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
