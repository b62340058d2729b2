"""Searches the catalogue: FTS5 narrows it to a few hundred candidates, and a ranking orders them.

FTS5's cost grows with the rows that hold a query's terms, so each look-up takes the rarest terms
that fit its allowance of rows. The common ones still count in the ranking.

There, each word of the query counts once, at its best match: how rare the matching term is, times
the weight of the field that holds it. A word may be matched by the action or by its app, so
`github close issue` needs no action that mentions GitHub.
"""

import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

from string_runtime.packages.search.index import Fields, app_term
from string_runtime.store.database import Database
from string_runtime.store.packages import Registry
from string_runtime.text.terms import stem, terms, word_terms, words

_MOST_WORDS = 40
_SHORTEST_ROOT = 5
_PREFIXED = re.compile(r"(?:un|re|sub|auto|pre|multi)(\w{4,})")
# Words that turn up in any request, whatever it is about.
_LIGHT = 0.4
_LIGHT_TERMS = frozenset(
    """get show give tell list all see view pull look put make take use my me mine up out off one
    not no now new have""".split()  # noqa: SIM905
)
_PARTICLES = ("up", "down", "off", "out", "away", "back")

# The HTTP methods that each group of `synonyms.txt` headed `METHOD:` asks for.
_METHODS = {
    "GET": ("GET", "QUERY"),
    "POST": ("POST",),
    "PUT": ("PUT", "PATCH"),
    "DELETE": ("DELETE",),
}
_QUESTIONS = frozenset("what which who when where how is are does do did has".split())  # noqa: SIM905

_ACTION_WEIGHTS = (1.0, 1.0, 0.9, 0.5)
_APP_WEIGHTS = (1.3, 0.7, 0.0, 0.6)
_STAND_IN = 0.8  # a synonym or a kindred word, against the word itself
_COVERAGE = 3.0  # for an action whose name or summary says nothing more than the query
_METHOD_BONUS = 2.0
_REPEAT = 0.25  # for each better row of the same app
_WEAKEST = 0.35  # of the best row's evidence
_LEAST_TOTAL = 500  # keeps rarities on one scale when little is installed
_SIZE_FLOOR = 3  # keeps the very smallest apps from winning by size alone
_SMALL_APP = 8

_MOST_APPS = 6
_WHOLE_APP_ACTIONS = 40
_WHOLE_APPS = 3
_FROM_APPS = 80
_FROM_ANYWHERE = 80
_ROWS_SCORED = 1500
_ROWS_READ = 20_000
_MOST_LONGER_TERMS = 8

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


@dataclass(frozen=True, slots=True)
class Concept:
    """One word: its own term, the terms that may stand for it, and how much it says."""

    own: str
    others: frozenset[str]
    weight: float


@dataclass(frozen=True, slots=True)
class SearchQuery:
    """`methods` are the HTTP methods that its first verb suggests."""

    concepts: tuple[Concept, ...]
    methods: tuple[str, ...]

    @property
    def terms(self) -> set[str]:
        return {term for concept in self.concepts for term in (concept.own, *concept.others)}


def _read_query(text: str, database: Database) -> SearchQuery:
    """Each word of a search, with the other terms that could stand for it."""
    written = words(text[:1000])[:_MOST_WORDS]
    plain = [word.lower() for word in written]
    related, methods = _thesaurus()
    others = {term: set(related.get(term, ())) for word in written for term in word_terms(word)}
    phrases = list(_phrases(plain))
    for first, second in phrases:
        compound = stem(first + second)
        for term in others.keys() & {stem(first), stem(second)}:
            others[term] |= {compound, *related.get(compound, ())}
    # Stemming misses some kin, such as `relate` and `relationship`, and names run together.
    for term, kin in others.items():
        if len(term) >= _SHORTEST_ROOT:
            kin.update(row[0] for row in database.execute(_LONGER, term, _MOST_LONGER_TERMS))
            kin.update(term[:end] for end in range(_SHORTEST_ROOT, len(term)))
        if prefixed := _PREFIXED.fullmatch(term):
            kin.add(prefixed[1])
    # Only a verb's plain form asks for something: `removed` and `changes` describe.
    verbs = [
        methods[verb]
        for word in plain
        for verb in (*(first + second for first, second in phrases if first == word), word)
        if verb in methods
    ]
    if plain and plain[0] in _QUESTIONS:
        verbs = ["GET"]
    concepts = (
        Concept(term, frozenset(kin - {term}), _LIGHT if term in _LIGHT_TERMS else 1)
        for term, kin in others.items()
    )
    return SearchQuery(tuple(concepts), _METHODS[verbs[0]] if verbs else ())


def _phrases(plain: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Two words that may be one: `log in` is `login`, and so is `log me in`."""
    yield from pairwise(plain)
    for start, verb in enumerate(plain):
        yield from ((verb, word) for word in plain[start + 2 : start + 7] if word in _PARTICLES)


@cache
def _thesaurus() -> tuple[dict[str, set[str]], dict[str, str]]:
    """Each term's related terms, and the method of each verb."""
    related: dict[str, set[str]] = {}
    methods: dict[str, str] = {}
    text = Path(__file__).with_name("synonyms.txt").read_text("utf-8")  # String's own
    for line in text.splitlines():
        method, _, entry = line.partition("#")[0].rpartition(":")
        shared, _, leading = entry.partition("<")
        group = {stem(word) for word in shared.split()}
        for term in group | {stem(word) for word in leading.split()}:
            related.setdefault(term, set()).update(group)
        if method:
            methods = dict.fromkeys((*shared.split(), *leading.split()), method) | methods
    return related, methods


@dataclass(frozen=True, slots=True, eq=False)
class App:
    name: str
    fields: Fields
    actions: int


@dataclass(frozen=True, slots=True)
class Candidate:
    """An action or, when it has no `fields` of its own, its app."""

    command: str
    summary: str
    app: App
    fields: Fields | None = None
    verb: str = ""


class _Ranking:
    """`counts` gives how many of the `total` actions hold each term."""

    def __init__(self, query: SearchQuery, counts: Mapping[str, int], total: int) -> None:
        def rarity(term: str) -> float:
            return math.log(1 + max(total, _LEAST_TOTAL) / (1 + counts.get(term, 0)))

        self._query = query
        self._apps: dict[App, tuple[list[float], float]] = {}
        # For each term, the concepts that it matches and what that is worth.
        self._worth: dict[str, list[tuple[int, float]]] = {}
        for index, concept in enumerate(query.concepts):
            own = rarity(concept.own)
            worth = {term: _STAND_IN * min(own, rarity(term)) for term in concept.others}
            for term, value in (worth | {concept.own: own}).items():
                self._worth.setdefault(term, []).append((index, value * concept.weight))
        self._terms = frozenset(self._worth)

    def best(self, candidates: Iterable[Candidate]) -> list[Candidate]:
        """Those with enough evidence, best first."""
        scored = [(*self._score(candidate), candidate) for candidate in candidates]
        scored.sort(key=lambda row: -row[0])
        floor = _WEAKEST * max((evidence for _, evidence, _ in scored), default=0)
        seen = Counter[App]()
        spread = []
        for score, evidence, candidate in scored:
            if evidence > floor:
                spread.append((score - _REPEAT * seen[candidate.app], candidate))
                seen[candidate.app] += 1
        return [candidate for _, candidate in sorted(spread, key=lambda row: -row[0])]

    def _score(self, candidate: Candidate) -> tuple[float, float]:
        """Its score, and the part of that which comes from matching words."""
        app, fields = candidate.app, candidate.fields
        if app not in self._apps:
            self._apps[app] = self._judge_app(app)
        best, prior = self._apps[app]
        if fields is None:
            # An app is the answer when the query only names it, or when it has little else.
            score = sum(best) + prior
            if all(best):
                score += _COVERAGE * (1 + self._share(app.fields.name))
            elif app.actions > _SMALL_APP:
                score -= _COVERAGE
            return score, sum(best)
        evidence = sum(self._match(fields, _ACTION_WEIGHTS, list(best)))
        coverage = max(self._share(fields.name), self._share(fields.summary))
        method = _METHOD_BONUS if candidate.verb in self._query.methods else 0
        return evidence + prior + _COVERAGE * coverage + method, evidence

    def _judge_app(self, app: App) -> tuple[list[float], float]:
        """What it matches of each concept, and the head start of each of its rows."""
        best = self._match(app.fields, _APP_WEIGHTS, [0] * len(self._query.concepts))
        name = set(terms(app.name))
        if name and name <= {concept.own for concept in self._query.concepts}:
            return best, 0
        # The same evidence says less for any one action of a large app that was not asked for.
        return best, -math.log(_SIZE_FLOOR + app.actions)

    def _match(self, fields: Fields, weights: Iterable[float], best: list[float]) -> list[float]:
        for field, weight in zip(fields, weights, strict=True):
            for term in self._terms.intersection(field.split()):
                for index, value in self._worth[term]:
                    best[index] = max(best[index], value * weight)
        return best

    def _share(self, field: str) -> float:
        held = field.split()
        return len(self._terms.intersection(held)) / (len(held) + 0.5)


def search(
    registry: Registry, text: str, others: Sequence[Candidate], limit: int
) -> list[Candidate]:
    """The best of an agent's apps and actions, and of `others`."""
    database, agent = registry.database, registry.agent
    query = _read_query(text, database)
    rows = database.execute(_COUNTS, json.dumps(["", *query.terms])).fetchall()
    in_apps = {term: count for term, count, _ in rows if count}
    counts = {term: count for term, _, count in rows if count}
    # Every row is counted under the empty term.
    total = in_apps.pop("", 0) + counts.pop("", 0)
    apps: list[tuple[int, int]] = []
    actions: list[tuple[int]] = []
    if named := _rarest(in_apps, _ROWS_SCORED):
        apps = database.execute(_BEST_APPS, named, agent, _MOST_APPS).fetchall()
    whole = [app for app, size in apps[:_WHOLE_APPS] if size <= _WHOLE_APP_ACTIONS]
    if counts:
        anywhere = _rarest(counts, _ROWS_SCORED)
        owner = agent if database.value(_SHARED, agent) else None
        actions += database.execute(_BEST_ACTIONS, anywhere, owner, _FROM_ANYWHERE)
        if large := _any(app_term(app) for app, _ in apps if app not in whole):
            within = f"({large}) AND ({_rarest(counts, _ROWS_READ)})"
            actions += database.execute(_BEST_ACTIONS, within, None, _FROM_APPS)
    found = _candidates(database, [row[0] for row in actions], whole, [row[0] for row in apps])
    return _Ranking(query, counts, total).best([*found, *others])[:limit]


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
