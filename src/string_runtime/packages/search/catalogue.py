"""Searching the catalogue: FTS5 narrows it to some candidates, and `rank` orders those."""

import json
from collections.abc import Iterable, Mapping, Sequence

from string_runtime.packages.registry import Registry
from string_runtime.packages.search.index import Fields
from string_runtime.packages.search.query import Query, read_query
from string_runtime.packages.search.rank import Candidate, rank

_CANDIDATES = 150
_ROWS_SCORED = 3000

_COUNTS = "SELECT term, doc FROM package_vocabulary WHERE term IN (SELECT value FROM json_each(?))"
_BEST = """
SELECT package_terms.rowid FROM package_terms
CROSS JOIN package_actions ON package_actions.id = package_terms.rowid
CROSS JOIN packages ON packages.id = package
WHERE package_terms MATCH ? AND agent = ?
ORDER BY bm25(package_terms, 3, 2, 2, 1, 0.5) LIMIT ?
"""
_DETAILS = f"""
SELECT packages.name, kind, action, verb, package_actions.summary,
    {", ".join(f"package_terms.{column}" for column in Fields._fields)}
FROM json_each(?) AS wanted
CROSS JOIN package_actions ON package_actions.id = wanted.value
CROSS JOIN packages ON packages.id = package
CROSS JOIN package_terms ON package_terms.rowid = package_actions.id
"""


def search(
    registry: Registry, text: str, others: Sequence[Candidate], limit: int
) -> list[Candidate]:
    """The best of an agent's apps and actions and of `others`."""
    query, database = read_query(text), registry.database
    counts = dict(database.execute(_COUNTS, json.dumps(sorted(query.terms))))
    rows = []
    if counts:
        best = database.execute(_BEST, _expression(query, counts), registry.agent, _CANDIDATES)
        rows = database.execute(_DETAILS, json.dumps([row[0] for row in best])).fetchall()
    found = [
        Candidate(
            f"/tool:{app}.{action}" if action else f"/open {kind}:{app}",
            summary,
            Fields(*fields),
            app,
            action,
            verb,
        )
        for app, kind, action, verb, summary, *fields in rows
    ]
    total = database.value("SELECT count(*) FROM package_actions")
    return rank(query, [*found, *others], counts, total, limit)


def _expression(query: Query, counts: Mapping[str, int]) -> str:
    chosen, rows = list[str](), 0
    for term in sorted(counts, key=counts.__getitem__):
        rows += counts[term]
        if chosen and rows > _ROWS_SCORED:
            break
        chosen.append(term)
    return _any(chosen)


def _any(terms: Iterable[str]) -> str:
    return " OR ".join(f'"{term}"' for term in terms)
