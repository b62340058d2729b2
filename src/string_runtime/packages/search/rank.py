"""Orders the candidates for a query.

Each word of the query counts once, at its best match: how rare the matching term is, times the
weight of the field that holds it. A word may be matched by the action or by its app, so
`github close issue` needs no action that mentions GitHub.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from string_runtime.packages.search.index import Fields
from string_runtime.packages.search.query import Query
from string_runtime.packages.search.terms import terms

_ACTION_WEIGHTS = (1.0, 1.0, 0.9, 0.5)
_APP_WEIGHTS = (1.3, 0.7, 0.0, 0.6)
_STAND_IN = 0.8  # a synonym or a kindred word, against the word itself
_COVERAGE = 3.0  # for an action whose name or summary says nothing more than the query
_METHOD = 2.0
_REPEAT = 0.25  # for each better row of the same app
_WEAKEST = 0.35  # of the best row's evidence
_LEAST_TOTAL = 500  # keeps rarities on one scale when little is installed
_SIZE_FLOOR = 3  # keeps the very smallest apps from winning by size alone
_SMALL_APP = 8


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


def rank(
    query: Query, candidates: Iterable[Candidate], counts: Mapping[str, int], total: int, limit: int
) -> list[Candidate]:
    """`counts` gives how many of the `total` actions hold each term."""
    scorer = _Scorer(query, counts, total)
    scored = [(*scorer.score(candidate), candidate) for candidate in candidates]
    scored.sort(key=lambda row: -row[0])
    floor = _WEAKEST * max((evidence for _, evidence, _ in scored), default=0)
    seen = Counter[App]()
    spread = []
    for score, evidence, candidate in scored:
        if evidence > floor:
            spread.append((score - _REPEAT * seen[candidate.app], candidate))
            seen[candidate.app] += 1
    return [candidate for _, candidate in sorted(spread, key=lambda row: -row[0])[:limit]]


class _Scorer:
    def __init__(self, query: Query, counts: Mapping[str, int], total: int) -> None:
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

    def score(self, candidate: Candidate) -> tuple[float, float]:
        """Its score, and the part of that which comes from matching words."""
        app, fields = candidate.app, candidate.fields
        if app not in self._apps:
            self._apps[app] = self._judge_app(app)
        best, prior = self._apps[app]
        if fields is None:
            # An app is the answer when the query only names it, or when it has little else.
            named = _COVERAGE * (1 + self._share(app.fields.name)) if all(best) else 0
            return sum(best) + prior + (named or -_COVERAGE * (app.actions > _SMALL_APP)), sum(best)
        evidence = sum(self._match(fields, _ACTION_WEIGHTS, list(best)))
        coverage = max(self._share(fields.name), self._share(fields.summary))
        method = _METHOD * (candidate.verb in self._query.methods)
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
