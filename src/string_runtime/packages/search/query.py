"""A search as concepts: each word of it, with the other terms that could stand for that word."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

from string_runtime.packages.search.terms import stem, word_terms, words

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


@dataclass(frozen=True, slots=True)
class Concept:
    """One word: its own term, the terms that may stand for it, and how much it says."""

    own: str
    others: frozenset[str]
    weight: float


@dataclass(frozen=True, slots=True)
class Query:
    """`methods` are the HTTP methods that its first verb suggests."""

    concepts: tuple[Concept, ...]
    methods: tuple[str, ...]

    @property
    def terms(self) -> set[str]:
        return {term for concept in self.concepts for term in (concept.own, *concept.others)}


def read_query(text: str, longer: Callable[[str], Iterable[str]]) -> Query:
    """`longer` gives the indexed terms that start with a term."""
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
            kin.update(longer(term), (term[:end] for end in range(_SHORTEST_ROOT, len(term))))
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
    return Query(tuple(concepts), _METHODS[verbs[0]] if verbs else ())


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
    for line in Path(__file__).with_name("synonyms.txt").read_text(encoding="utf-8").splitlines():
        method, _, entry = line.partition("#")[0].rpartition(":")
        shared, _, leading = entry.partition("<")
        group = {stem(word) for word in shared.split()}
        for term in group | {stem(word) for word in leading.split()}:
            related.setdefault(term, set()).update(group)
        if method:
            methods = dict.fromkeys((*shared.split(), *leading.split()), method) | methods
    return related, methods
