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
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from string_runtime.packages.search.index import Fields, app_term
from string_runtime.packages.search.roles import DEEDS, ActionRole, named_steps, role_of
from string_runtime.store.database import Database
from string_runtime.store.holders import SEEN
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

# What each group of `synonyms.txt` headed `METHOD:` asks for: HTTP methods, and plain deeds.
_METHODS = {
    "GET": ("GET", "QUERY", "get", "list"),
    "LIST": ("GET", "QUERY", "list"),
    "POST": ("POST", "create"),
    "PUT": ("PUT", "PATCH", "edit"),
    "DELETE": ("DELETE", "delete"),
}
_QUESTIONS = frozenset("what which who when where how is are does do did has".split())  # noqa: SIM905

_ACTION_WEIGHTS = (1.0, 1.0, 0.9, 0.6)
_APP_WEIGHTS = (1.3, 0.7, 0.0, 0.6)
_STAND_IN = 0.8  # a synonym or a kindred word, against the word itself
_COVERAGE = 3.0  # for an action whose name or summary says nothing more than the query
_METHOD_BONUS = 2.0
_PLAIN_BONUS = 5.5  # for the plain list, get, create, edit or delete of a noun that was asked for
_BESIDE_THE_NOUN = 0.35  # what is left of that, for each word that asks for something else
_LATER_DEED = 0.1  # for each of those that comes before it
_AT_HOME = 0.3  # for each that the noun has in the same place, which is then its main one
_NOUN_BY_SYNONYM = 0.6
_OTHER_DEED = 2.0  # when the query asks for another of them
_UNASKED_CONTEXT = 0.4  # of the rarity of each step of its route that the query does not name
_SAME_STEP = 10.0  # for each step of a path that a route spells out
_DEPRECATED = "deprec"  # as stemmed
_OUTDATED = 2.0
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
_BEST_APPS = f"""
SELECT id, actions FROM app_terms CROSS JOIN packages ON id = app_terms.rowid
WHERE app_terms MATCH ?3 AND {SEEN} ORDER BY bm25(app_terms, 4, 1.5, 1) LIMIT ?4
"""
_SHARED = "SELECT 1 FROM packages WHERE agent < ?1 OR agent > ?1"
# Null holders save looking up the owner of every row, where there can be no other.
_BEST_ACTIONS = f"""
SELECT rowid FROM action_terms WHERE action_terms MATCH ?3 AND (?1 IS NULL OR EXISTS (
    SELECT 1 FROM package_actions CROSS JOIN packages ON packages.id = package
    WHERE package_actions.id = action_terms.rowid AND {SEEN}
)) ORDER BY bm25(action_terms, 0, 2, 2, 1.5, 1) LIMIT ?4
"""
_ANYBODY = (None, None)
_ACTIONS = f"""
SELECT package, action, verb, package_actions.summary, route,
    name, action_terms.summary, path, detail
FROM package_actions CROSS JOIN action_terms ON action_terms.rowid = id
WHERE id IN {_EACH} OR package IN {_EACH} ORDER BY id
"""
_NAMED_ACTIONS = f"SELECT id FROM package_actions WHERE package IN {_EACH} AND action IN {_EACH}"
_ROUTES = f"""
SELECT package_actions.id, verb, route FROM package_actions JOIN packages ON packages.id = package
WHERE {SEEN} AND ?3 IN ('', name) AND ?4 IN ('', verb) AND route != ''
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
    """`methods` are the HTTP methods and the plain deeds that its first `verb` suggests."""

    words: tuple[str, ...]
    concepts: tuple[Concept, ...]
    methods: tuple[str, ...]
    verb: str

    @property
    def terms(self) -> set[str]:
        return {term for concept in self.concepts for term in (concept.own, *concept.others)}


def _read_query(text: str, database: Database) -> SearchQuery:
    """Each word of a search, with the other terms that could stand for it."""
    written = words(text[:1000])[:_MOST_WORDS]
    plain = [word.lower() for word in written]
    related, methods = _thesaurus()
    others = {term: set(related.get(term, ())) for word in written for term in word_terms(word)}
    # What holds `stargazerCount` as a whole holds its parts too.
    for parts in map(word_terms, written):
        for part in parts[:-1]:
            others[part].add(parts[-1])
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
    verb = next((stem(word) for word in plain if word in methods), "")
    concepts = (
        Concept(term, frozenset(kin - {term}), _LIGHT if term in _LIGHT_TERMS else 1)
        for term, kin in others.items()
    )
    return SearchQuery(tuple(written), tuple(concepts), _METHODS[verbs[0]] if verbs else (), verb)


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


@cache
def _verb_terms() -> frozenset[str]:
    return frozenset(map(stem, _thesaurus()[1]))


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
    action: str = ""
    route: str = ""

    @property
    def role(self) -> ActionRole:
        return role_of(self.action, self.verb, self.route)


class Match(NamedTuple):
    score: float
    candidate: Candidate


class _Ranking:
    """`counts` gives how many of the `total` actions hold each term."""

    def __init__(self, query: SearchQuery, counts: Mapping[str, int], total: int) -> None:
        self._query = query
        verbs = _verb_terms()
        self._subjects = [
            each for each in query.concepts if each.weight == 1 and each.own not in verbs
        ]
        self._deeds: defaultdict[object, set[str]] = defaultdict(set)
        self._counts = counts
        self._total = max(total, _LEAST_TOTAL)
        self._apps: dict[App, tuple[list[float], float]] = {}
        # For each term, the concepts that it matches and what that is worth.
        self._worth: dict[str, list[tuple[int, float]]] = {}
        for index, concept in enumerate(query.concepts):
            own = self._rarity(concept.own)
            worth = {term: _STAND_IN * min(own, self._rarity(term)) for term in concept.others}
            for term, value in (worth | {concept.own: own}).items():
                self._worth.setdefault(term, []).append((index, value * concept.weight))
        self._terms = frozenset(self._worth)

    def _rarity(self, term: str) -> float:
        return math.log(1 + self._total / (1 + self._counts.get(term, 0)))

    def best(self, candidates: Sequence[Candidate]) -> list[Match]:
        """Those with enough evidence, best first."""
        for candidate in candidates:
            deed, noun, context = candidate.role
            self._deeds[candidate.app, noun, context].add(deed)
        scored = [(*self._score(candidate), candidate) for candidate in candidates]
        scored.sort(key=lambda row: -row[0])
        floor = _WEAKEST * max((evidence for _, evidence, _ in scored), default=0)
        seen = Counter[App]()
        spread = []
        for score, evidence, candidate in scored:
            if evidence > floor:
                spread.append(Match(score - _REPEAT * seen[candidate.app], candidate))
                seen[candidate.app] += 1
        return sorted(spread, key=lambda match: -match.score)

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
        role = candidate.role
        # Whatever an API calls its list, `list` finds it.
        called = fields._replace(path=f"{fields.path} {stem(role.deed)}")
        evidence = sum(self._match(called, _ACTION_WEIGHTS, list(best)))
        coverage = max(self._share(fields.name), self._share(fields.summary))
        # A plain action is no further from the query for having a longer name.
        plainness = self._plainness(candidate, fields)
        score = evidence + prior + max(_COVERAGE * coverage, plainness)
        if candidate.verb in self._query.methods or self._is_asked_for(role):
            score += _METHOD_BONUS
        if _DEPRECATED in f"{fields.name} {fields.summary}".split():
            score -= _OUTDATED
        return score, evidence

    def _is_asked_for(self, role: ActionRole) -> bool:
        """By its deed, or by a route that ends in the query's own verb, as `…/close` does."""
        return role.deed in self._query.methods or self._query.verb in role.noun

    def _plainness(self, candidate: Candidate, fields: Fields) -> float:
        """What an action gains by being the usual thing to do with a noun of the query."""
        role = candidate.role
        if not (role.deed and role.noun and role.noun <= self._terms):
            return 0
        gain = _PLAIN_BONUS - _LATER_DEED * DEEDS.index(role.deed)
        gain -= _UNASKED_CONTEXT * sum(map(self._rarity, role.context - self._terms))
        gain += _AT_HOME * len(self._deeds[candidate.app, role.noun, role.context])
        if self._query.methods and not self._is_asked_for(role):
            gain -= _OTHER_DEED
        if not role.noun <= {concept.own for concept in self._query.concepts}:
            gain *= _NOUN_BY_SYNONYM
        # The more else the query says, the less it asks for the usual thing.
        names = f"{candidate.app.fields.name} {fields.name} {fields.summary}"
        said = {*role.noun, *role.context, *names.split()}
        unexplained = sum(said.isdisjoint((each.own, *each.others)) for each in self._subjects)
        return max(gain, 0) * _BESIDE_THE_NOUN**unexplained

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


def search(registry: Registry, text: str, others: Sequence[Candidate]) -> list[Match]:
    """The best of an agent's apps and actions, and of `others`."""
    database, holders = registry.database, registry.holders
    query = _read_query(text, database)
    rows = database.execute(_COUNTS, json.dumps(["", *query.terms])).fetchall()
    in_apps = {term: count for term, count, _ in rows if count}
    counts = {term: count for term, _, count in rows if count}
    # Every row is counted under the empty term.
    total = in_apps.pop("", 0) + counts.pop("", 0)
    apps: list[tuple[int, int]] = []
    actions: list[tuple[int]] = []
    if named := _rarest(in_apps, _ROWS_SCORED):
        apps = database.execute(_BEST_APPS, *holders, named, _MOST_APPS).fetchall()
    whole = [app for app, size in apps[:_WHOLE_APPS] if size <= _WHOLE_APP_ACTIONS]
    if counts:
        anywhere = _rarest(counts, _ROWS_SCORED)
        whose = holders if database.value(_SHARED, registry.holder) else _ANYBODY
        actions += database.execute(_BEST_ACTIONS, *whose, anywhere, _FROM_ANYWHERE)
        if large := _any(app_term(app) for app, _ in apps if app not in whole):
            within = f"({large}) AND ({_rarest(counts, _ROWS_READ)})"
            actions += database.execute(_BEST_ACTIONS, *_ANYBODY, within, _FROM_APPS)
    # bm25 passes over a long row, even one whose name is the very word that was asked for.
    asked = json.dumps(query.words)
    actions += database.execute(_NAMED_ACTIONS, json.dumps([app for app, _ in apps]), asked)
    found = _candidates(database, [row[0] for row in actions], whole, [row[0] for row in apps])
    context = {term for candidate in found for term in candidate.role.context}
    rows = database.execute(_COUNTS, json.dumps([*context])).fetchall()
    counts |= {term: count for term, _, count in rows}
    return _Ranking(query, counts, total).best([*found, *others])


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
    for package, action, verb, summary, route, *fields in rows:
        app = apps[package]
        command = f"/tool:{app.name}.{action}"
        found.append(Candidate(command, summary, app, Fields(*fields), verb, action, route))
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


def by_route(registry: Registry, app: str, method: str, path: str) -> list[Match]:
    """The actions whose route ends as `path` does, of one app or any, and of one method or any."""
    steps = [step for step in path.split("/") if step]
    database, holders = registry.database, registry.holders
    scores = {}
    for action, verb, route in database.execute(_ROUTES, *holders, app, method):
        if fit := _fit(steps, [step for step in route.split("/") if step]):
            scores[action] = fit if verb == "GET" else fit - _LATER_DEED
    best = sorted(scores, key=lambda action: -scores[action])[:_FROM_ANYWHERE]
    matches = []
    for action in best:
        (candidate,) = _candidates(database, [action], [], [])
        matches.append(Match(scores[action], candidate))
    return matches


def _fit(steps: Sequence[str], route: Sequence[str]) -> float:
    """How well a path fits a route, which may begin with more, such as `/api/v1`; 0 for no fit."""
    if len(steps) > len(route):
        return 0
    fit = 0.0
    for step, pattern in zip(steps, route[len(route) - len(steps) :], strict=True):
        if step.lower() == pattern.lower() and "{" not in step:
            fit += _SAME_STEP
        elif "{" not in pattern:
            return 0
    skipped = route[: len(route) - len(steps)]
    if any("{" in pattern for pattern in skipped):
        return fit / 2
    return max(0, fit - len(skipped))


def is_verb(word: str) -> bool:
    """Whether it asks for a list, a get, a create, an edit or a delete."""
    return word.lower() in _thesaurus()[1]


def main_nouns(registry: Registry, app: str, limit: int) -> list[str]:
    """The steps that most of an app's routes share, which say what it is about."""
    routes = [row[2] for row in registry.database.execute(_ROUTES, *registry.holders, app, "")]
    steps = Counter(step for route in routes for step in dict.fromkeys(named_steps(route)))
    return [step for step, _ in steps.most_common(limit)]
