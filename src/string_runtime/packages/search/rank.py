"""Scores candidates for a query. Pure."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from string_runtime.packages.search.index import Fields
from string_runtime.packages.search.query import Query
from string_runtime.packages.search.terms import terms


@dataclass(frozen=True, slots=True)
class Candidate:
    """An action, an app (which has no `action`) or a built-in verb (which has no `app`)."""

    command: str
    summary: str
    fields: Fields
    app: str = ""
    action: str = ""
    verb: str = ""


def built_in(command: str, name: str, summary: str, detail: str) -> Candidate:
    texts = ("", name, summary, "", detail)
    return Candidate(command, summary, Fields(*(" ".join(terms(text)) for text in texts)))


def rank(
    query: Query, candidates: Sequence[Candidate], counts: Mapping[str, int], total: int, limit: int
) -> list[Candidate]:
    def score(each: Candidate) -> float:
        have = set(" ".join(each.fields).split())
        return sum(
            max(
                w * math.log(1 + total / (1 + counts.get(t, 0))) * (t in have)
                for t, w in c.terms.items()
            )
            for c in query.concepts
        )

    return [each for each in sorted(candidates, key=score, reverse=True)[:limit] if score(each)]
