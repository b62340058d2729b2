"""One `/find` as its searches: one for each comma's part, each noun of a list, or a path."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from string_runtime.actions.signature import python_name
from string_runtime.packages.search.catalogue import Candidate, Match, by_route, is_verb, search
from string_runtime.sfmd.action import HTTP_VERBS
from string_runtime.store.packages import Registry
from string_runtime.text.terms import terms, word_terms, words

MOST_SEARCHES = 12

# The commas of a sentence part its clauses, and not one search from the next.
_SENTENCE = re.compile(r"[.?!]$|(^|,)\s*+([^\s,]++\s++){8}")
_PATH = re.compile(
    rf"(?:(?P<app>[\w-]+) +)??(?:(?P<method>{'|'.join(HTTP_VERBS)}) +)?"
    r"""["']?(?P<path>(?:https?://[^/\s]+)?/[^\s"']*)["']?""",
    re.IGNORECASE,
)
_FEWEST_LISTED_NOUNS = 3
_MATCHES_READ = 60


class RankedSearch(NamedTuple):
    """`whole_app`: its words only name an app, which is its one match."""

    words: str
    matches: list[Match]
    whole_app: bool = False


def searches_of(registry: Registry, text: str, verbs: Sequence[Candidate]) -> list[RankedSearch]:
    """An app that one part names holds for those that name none. `verbs` are String's own."""
    parts = [part.strip() for part in text.split(",") if part.strip()]
    if _SENTENCE.search(text) or not parts:
        return [RankedSearch(text, search(registry, text, verbs))]
    apps = {python_name(name).lower(): name for name, _ in registry.summaries()}
    named = [_named_app(part, apps) for part in parts]
    app = next(filter(None, named), "")
    searches: list[RankedSearch] = []
    for part, own in zip(parts[: MOST_SEARCHES + 1], named, strict=False):
        app = own or app
        asked = part if own else f"{app} {part}".strip()
        matches = _by_path(registry, part, app) or search(registry, asked, verbs)
        app = app or _loosely_named_app(part, matches)
        itself = [
            each for each in matches if each.candidate.app.name == own and not each.candidate.action
        ]
        if own and itself and python_name(part).lower() in apps:
            searches.append(RankedSearch(part, itself, whole_app=True))
        elif nouns := _each_noun(part, matches):
            best = matches[0].candidate.app.name
            searches += (RankedSearch(one, search(registry, f"{best} {one}", ())) for one in nouns)
        else:
            searches.append(RankedSearch(part, matches))
    return searches


def _named_app(part: str, apps: dict[str, str]) -> str:
    """`apps` are the installed names, by their Python spelling in lower case."""
    for word in part.split():
        if name := apps.get(python_name(word.partition(".")[0]).lower()):
            return name
    return ""


def _loosely_named_app(part: str, matches: list[Match]) -> str:
    """The best match's app if `part` begins as its name does, as `github` and `github-rest` do."""
    if not matches:
        return ""
    name = matches[0].candidate.app.name
    return name if terms(part.lower())[:1] == terms(name)[:1] else ""


def names_a_request(text: str) -> bool:
    """Whether it is a method and an address, as `GET https://example.com/items` is."""
    asked = _PATH.fullmatch(text)
    return bool(asked and asked["method"] in HTTP_VERBS)


def _by_path(registry: Registry, part: str, app: str) -> list[Match]:
    asked = _PATH.fullmatch(part)
    if not asked:
        return []
    path = asked["path"].partition("?")[0]
    if not path.startswith("/"):
        path = "/" + "/".join(path.split("/")[3:])
    return by_route(registry, app, (asked["method"] or "").upper(), path)


def _each_noun(part: str, matches: list[Match]) -> list[str]:
    """A search for each noun with each verb, when `part` lists more than one action covers."""
    if not matches:
        return []
    best = matches[0].candidate
    rivals = [each.candidate for each in matches[:_MATCHES_READ] if each.candidate.app is best.app]
    plain = {rival.role.noun for rival in rivals}
    app = set(terms(best.app.name))
    asked = [word for word in dict.fromkeys(words(part)) if not app.issuperset(word_terms(word))]
    verbs = [word for word in asked if is_verb(word)]
    nouns = [word for word in asked if word not in verbs and frozenset(word_terms(word)) in plain]
    if len(nouns) < _FEWEST_LISTED_NOUNS or len(nouns) + len(verbs) < len(asked):
        return []
    wanted = set(terms(" ".join(nouns)))
    if any(wanted <= rival.role.noun | rival.role.context for rival in rivals):
        return []
    if 0 < len(nouns) * len(verbs) <= MOST_SEARCHES:
        return [f"{verb} {noun}" for noun in nouns for verb in verbs]
    return nouns
