"""`/find`: installed apps, their actions and the built-in verbs, best first."""

import re
from typing import TYPE_CHECKING

from string_runtime.commands.calls.call import Call
from string_runtime.commands.calls.command import SHELL, Command
from string_runtime.commands.calls.registry import registry
from string_runtime.commands.calls.services import Services
from string_runtime.errors import InvalidPayload
from string_runtime.packages.bundled import bundled_names, offer_bundled
from string_runtime.packages.summary import first_sentence
from string_runtime.view.view import Form, View

if TYPE_CHECKING:
    from string_runtime.packages.search.rank import Candidate

_ROWS = 8
_ROW_CHARACTERS = 105
_SHORTEST_SUMMARY = 36
_ON_SITE = re.compile(r"""(.*\S)\s+["']?(https?://[^\s"']+)["']?""", re.DOTALL | re.IGNORECASE)


async def find(call: Call) -> View:
    from string_runtime.packages.search.catalogue import search

    words = call.args.strip()
    if not words:
        raise InvalidPayload("Say what to find: /find WORDS.", "/open app")
    if on_site := _ON_SITE.fullmatch(words):
        from string_runtime.commands.searching.site_search import find_on_site

        return await find_on_site(call, on_site[1], on_site[2])
    packages = registry(call)
    found = search(packages, words, call.services.get(_verbs), _ROWS)
    if not found:
        spare = [name for name in bundled_names() if not packages.get(name)]
        return View("Nothing matches.", offer_bundled(spare), hints=("/open app", "/help"))
    hints = ("/tool:APP.ID --help",) * any(each.fields and each.app.name != "" for each in found)
    named = [name for name in bundled_names() if name in words.lower().split()]
    rows = [*map(_row, found), offer_bundled([name for name in named if not packages.get(name)])]
    return View("", "\n".join(filter(None, rows)), Form.TEXT, hints=hints)


def _row(found: "Candidate") -> str:
    room = max(_SHORTEST_SUMMARY, _ROW_CHARACTERS - len(found.command))
    return f"{found.command} — {first_sentence(found.summary, room)}".removesuffix(" — ")


def _verbs(services: Services) -> list["Candidate"]:
    from string_runtime.packages.search.index import Fields, joined
    from string_runtime.packages.search.rank import App, Candidate

    verbs = [
        verb
        for verb in services.verbs.all
        if verb.summary and not (verb.scope and verb.name) and verb.name != "find"
    ]
    string = App("", Fields(), 0)
    return [
        Candidate(
            _invocation(verb),
            verb.summary,
            string,
            Fields(
                joined(verb.name, verb.scope, *verb.aliases),
                joined(verb.summary),
                joined(verb.usage),
                joined(verb.detail),
            ),
        )
        for verb in verbs
    ]


def _invocation(verb: Command) -> str:
    if verb.scope == SHELL:
        return "topic bash:NAME"
    return f"/open {verb.scope}" if verb.scope else f"/{verb.name} {verb.usage}".strip()


COMMANDS = (
    Command(
        "find",
        find,
        "WORDS [URL]",
        "Search installed apps, actions and verbs",
        "Name the service and what to do: /find github close issue. With a URL, search that site.",
        listed=True,
    ),
)
