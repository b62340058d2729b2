"""A search as concepts: each word of it, with the other terms that could stand for that word."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

from string_runtime.packages.search.terms import stem, word_terms, words

_MOST_WORDS = 40
_SYNONYM = 0.6

# The HTTP methods that each group of `synonyms.txt` headed `METHOD:` asks for.
_METHODS = {
    "GET": ("GET", "HEAD", "QUERY"),
    "POST": ("POST",),
    "PUT": ("PUT", "PATCH"),
    "DELETE": ("DELETE",),
}
_QUESTIONS = frozenset("what which who when where how is are does do did has have".split())  # noqa: SIM905


@dataclass(frozen=True, slots=True)
class Concept:
    """`terms` gives how well each stands for the word: 1 for `own`, the word itself."""

    own: str
    terms: Mapping[str, float]


@dataclass(frozen=True, slots=True)
class Query:
    """`methods` are those that its first verb suggests; `pairs` its neighbouring terms."""

    concepts: tuple[Concept, ...]
    methods: tuple[str, ...]
    pairs: tuple[str, ...]

    @property
    def terms(self) -> set[str]:
        return {term for concept in self.concepts for term in concept.terms}


def read_query(text: str) -> Query:
    written = words(text[:1000])[:_MOST_WORDS]
    related, methods = _thesaurus()
    alternatives: dict[str, dict[str, float]] = {}
    sequence = [term for word in written for term in word_terms(word)]
    for term in sequence:
        alternatives[term] = dict.fromkeys(related.get(term, ()), _SYNONYM) | {term: 1}
    verbs = [methods[term] for term in sequence if term in methods]
    for first, second in pairwise(word.lower() for word in written):
        # `log in` may be written `login`, and `turn off` means more than either word.
        joined = stem(first + second)
        for term in (*word_terms(first), *word_terms(second)):
            if term in alternatives:
                more = dict.fromkeys(related.get(joined, ()), _SYNONYM) | {joined: 0.8}
                alternatives[term] = more | alternatives[term]
        if joined in methods:
            verbs.insert(0, methods[joined])
    asks = bool(written) and written[0].lower() in _QUESTIONS
    return Query(
        tuple(Concept(term, terms) for term, terms in alternatives.items()),
        _METHODS["GET" if asks else verbs[0]] if asks or verbs else (),
        tuple(f" {first} {second} " for first, second in pairwise(sequence)),
    )


@cache
def _thesaurus() -> tuple[dict[str, set[str]], dict[str, str]]:
    """Each term's related terms, and the method of each verb."""
    related: dict[str, set[str]] = {}
    methods: dict[str, str] = {}
    for line in Path(__file__).with_name("synonyms.txt").read_text(encoding="utf-8").splitlines():
        method, _, entry = line.partition("#")[0].rpartition(":")
        shared, _, leading = entry.partition("<")
        group = {stem(word) for word in shared.split()}
        for term in group | {stem(word) for word in leading.split()}:
            related.setdefault(term, set()).update(group)
            if method:
                methods.setdefault(term, method)
    return related, methods
