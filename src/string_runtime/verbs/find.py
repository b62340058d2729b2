"""`/find`: installed apps, their actions and the built-in verbs, best first."""

import re
from typing import TYPE_CHECKING

from string_runtime.body import load_module
from string_runtime.calls.call import Call
from string_runtime.calls.result import Result, text_result
from string_runtime.calls.services import Services
from string_runtime.calls.verb import SHELL, Verb, always, operand
from string_runtime.errors import InvalidPayload
from string_runtime.packages.location import bundled_names, offer_bundled
from string_runtime.sfmd.action import REST_OF_LINE
from string_runtime.store.database import ThreadReader

if TYPE_CHECKING:
    from string_runtime.packages.search.catalogue import Candidate

_ON_SITE = re.compile(r"""(.*\S)\s+["']?(https?://[^\s"']+)["']?""", re.DOTALL | re.IGNORECASE)
_HOW_TO_CALL = ("/py APP.ID(x=1)", "/tool:APP.ID --help")


async def find(call: Call, words: str = "") -> Result:
    from string_runtime.packages.search.queries import names_a_request

    if not words:
        raise InvalidPayload("Say what to find: /find WORDS.", "/open app")
    on_site = _ON_SITE.fullmatch(words)
    if on_site and not names_a_request(words):
        await load_module("string_runtime.documents.web.search")
        from string_runtime.documents.web.search import find_on_site

        return await find_on_site(call, on_site[1], on_site[2])
    return await _find_installed(call, words)


async def _find_installed(call: Call, words: str) -> Result:
    from string_runtime.packages.search.answer import Answer
    from string_runtime.packages.search.queries import MOST_SEARCHES, searches_of

    verbs, reader = call.services.get(_verbs), call.services.get(_reader)
    searches = await reader.read(lambda own: searches_of(call.packages.through(own), words, verbs))
    found = any(search.matches for search in searches)
    # With nothing found, every bundled app is offered; otherwise only one that was named.
    bundled = [name for name in bundled_names() if not found or name in words.lower().split()]
    offer = offer_bundled([name for name in bundled if not call.packages.get(name)])
    if not found:
        return text_result(offer, "/open app", "/help", status="Nothing matches.")
    answer = Answer(call)
    await answer.add(searches[:MOST_SEARCHES])
    if len(searches) > MOST_SEARCHES:
        answer.rows.append(f"Only the first {MOST_SEARCHES} searches were made.")
    rows = "\n".join(filter(None, [*answer.rows, offer]))
    if answer.has_actions:
        return text_result(rows, *_HOW_TO_CALL)
    return text_result(rows)


def _reader(services: Services) -> ThreadReader:
    return ThreadReader(services.database.path)


def _verbs(services: Services) -> list["Candidate"]:
    from string_runtime.packages.search.catalogue import App, Candidate
    from string_runtime.packages.search.index import Fields, joined

    candidates, string = [], App("", Fields(), 0)
    for verb in services.verbs.all:
        if verb.summary and not (verb.scope and verb.name) and verb.run is not find:
            names = joined(verb.name, verb.scope, *verb.aliases)
            fields = Fields(names, joined(verb.summary), joined(verb.usage), joined(verb.detail))
            candidates.append(Candidate(_invocation(verb), verb.summary, string, fields))
    return candidates


def _invocation(verb: Verb) -> str:
    if verb.scope == SHELL:
        return "topic bash:NAME"
    return f"/open {verb.scope}" if verb.scope else f"/{verb.name} {verb.usage}".strip()


VERBS = (
    Verb(
        "find",
        find,
        "WORDS [URL]",
        "Search installed apps, actions and verbs",
        "Name the service and what to do, with commas between searches: "
        "`/find github list issues, add label`. With a URL, search that site.",
        parameters=(operand("words", REST_OF_LINE),),
        listed=True,
        looks_up=always,
    ),
)
