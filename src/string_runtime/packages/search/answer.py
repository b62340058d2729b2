"""What `/find` shows of its matches: the best as signatures, and further ones by name.

A reply's length follows the doubt. Where one match stands far above the rest, little else is shown.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

from string_runtime.actions.signature import python_name, signature
from string_runtime.calls.call import Call
from string_runtime.documents.page import fetch
from string_runtime.errors import StringError
from string_runtime.packages.search.catalogue import Candidate, Match
from string_runtime.packages.search.queries import Search
from string_runtime.packages.summary import first_sentence
from string_runtime.sfmd.action import Action
from string_runtime.text.terms import terms
from string_runtime.trust.origin import CALLER

# Characters, of which about 3.7 make a token: for a lone search, and for each of several.
_ROOM = 1300
_SHARED_ROOM = 750
_NAMES_SHARE = 0.27
# How far a score may fall below the best, for a signature in full, a brief one, and a name.
_FULL_GAP = 1.0
_BRIEF_GAP = 5.0
_NAME_GAP = 10.0
# Each of several searches is usually a plain one, and needs fewer rivals beside it.
_SHARED_GAPS = 0.4
_MOST_FULL = 2
_SMALL_APP = 25
_ROW_CHARACTERS = 105
_SHORTEST_SUMMARY = 36


class Answer:
    """The rows of one reply. Nothing is in it twice."""

    def __init__(self, call: Call) -> None:
        self.rows: list[str] = []
        self.has_actions = False
        self._call = call
        self._shown: set[str] = set()
        self._sketches: set[str] = set()

    async def add(self, searches: Sequence[Search]) -> None:
        alone = len(searches) == 1
        room, scale = (_ROOM, 1.0) if alone else (_SHARED_ROOM, _SHARED_GAPS)
        # A search's best match is kept for it, or another might show that only in brief.
        leaders = {each.matches[0].candidate.command for each in searches if each.matches}
        spare = []
        for search in searches:
            if not search.matches:
                self.rows.append(f"Nothing matches {first_sentence(search.words, 60)!r}.")
                continue
            first, *others = search.matches
            others = [each for each in others if each.candidate.command not in leaders]
            start = len(self.rows)
            if self._asks_for_app(search):
                await self._add_app(first.candidate)
            else:
                await self._add_signatures([first, *others], search.words, room, scale)
            spare.append(room - sum(map(len, self.rows[start:])))
        names: list[Candidate] = []
        for search, left in zip([each for each in searches if each.matches], spare, strict=True):
            names += self._further(search.matches, min(left, room * _NAMES_SHARE * 1.5))
        self._add_names(names)

    async def _add_signatures(
        self, matches: Sequence[Match], words: str, room: float, scale: float
    ) -> None:
        room *= 1 - _NAMES_SHARE
        for rank, (score, candidate) in enumerate(matches):
            gap = (matches[0].score - score) / scale
            if gap > _BRIEF_GAP:
                return
            if candidate.command in self._shown:
                continue
            brief = gap > _FULL_GAP or rank >= _MOST_FULL
            row = await self._row(candidate, set(terms(words)), brief=brief)
            room -= len(row)
            if room < 0 and rank:
                return
            self._show(candidate, row)

    def _asks_for_app(self, search: Search) -> bool:
        best = search.matches[0].candidate
        return bool(best.app.name) and python_name(search.words.lower()) == python_name(
            best.app.name.lower()
        )

    async def _add_app(self, found: Candidate) -> None:
        """An app's own row and, if it is small, every action."""
        self._show(found, _summarised(found.command, found.summary))
        if found.app.actions > _SMALL_APP:
            self.rows.append(f"{found.app.actions:,} actions: /find {found.app.name} WORDS")
            return
        for action in self._call.packages.action_ids(found.app.name):
            command = f"/tool:{found.app.name}.{action}"
            candidate = Candidate(command, "", found.app, action=action)
            if command not in self._shown:
                self._show(candidate, await self._row(candidate, (), brief=False))

    def _further(self, matches: Sequence[Match], room: float) -> list[Candidate]:
        further = []
        for score, candidate in matches:
            if candidate.action and candidate.command not in self._shown:
                room -= len(f"{candidate.action}, ")
                if not any(each.app is candidate.app for each in further):
                    room -= len(f"More in {candidate.app.name}: ")
                if room < 0 or matches[0].score - score > _NAME_GAP:
                    break
                self._shown.add(candidate.command)
                further.append(candidate)
        return further

    def _add_names(self, candidates: Sequence[Candidate]) -> None:
        by_app: dict[str, list[str]] = {}
        for each in candidates:
            by_app.setdefault(python_name(each.app.name), []).append(python_name(each.action))
            self.has_actions = True
        self.rows += (f"More in {app}: {', '.join(names)}" for app, names in by_app.items())

    def _show(self, candidate: Candidate, row: str) -> None:
        self.rows.append(row)
        self._shown.add(candidate.command)
        self.has_actions |= bool(candidate.action)

    async def _row(self, found: Candidate, wanted: Collection[str], *, brief: bool) -> str:
        if not found.action:
            return _summarised(found.command, found.summary)
        action = await self._declared(found)
        if action is None:
            return _summarised(
                f"{python_name(found.app.name)}.{python_name(found.action)}(…)", found.summary
            )
        # The page's prose may describe an action that does not describe itself.
        action = replace(action, description=action.description or found.summary)
        record = action.returns.strip("[]")
        line = signature(
            found.app.name, action, wanted=wanted, brief=brief, repeats=record in self._sketches
        )
        if not brief:
            self._sketches.add(record)
        return line

    async def _declared(self, found: Candidate) -> Action | None:
        """None if its page cannot be read, or is on the web, where a search never goes."""
        uri = self._call.packages.page_of(found.app.name, found.action)
        if not uri or not uri.startswith("file:"):
            return None
        try:
            return (await fetch(self._call, uri, CALLER)).actions.get(found.action)
        except StringError:
            return None


def _summarised(command: str, summary: str) -> str:
    room = max(_SHORTEST_SUMMARY, _ROW_CHARACTERS - len(command))
    return f"{command} — {first_sentence(summary, room)}".removesuffix(" — ")
