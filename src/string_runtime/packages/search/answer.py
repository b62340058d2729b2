"""What `/find` shows of its matches: the best as signatures, and further ones by name.

A reply's length follows the doubt. Where one match stands far above the rest, little else is shown.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from string_runtime.actions.signature import python_name, signature
from string_runtime.calls.call import Call
from string_runtime.documents.page import fetch
from string_runtime.errors import StringError
from string_runtime.packages.search.catalogue import Candidate, Match, is_verb, main_nouns
from string_runtime.packages.search.queries import RankedSearch
from string_runtime.packages.summary import first_sentence
from string_runtime.sfmd.action import Action
from string_runtime.text.terms import terms
from string_runtime.trust.origin import CALLER


class _Allowance(NamedTuple):
    """What one search may show.

    characters: About 3.6 of them make a token. Signatures leave `for_names` of them unused.
    signatures: Of which only the first `full` may be more than brief.
    gap:        How far a signature's score may fall below the best. A name's may fall twice as far.
    """

    characters: int
    for_names: int
    signatures: int
    full: int
    names: int
    gap: float


_ALONE = _Allowance(1170, 220, signatures=10, full=2, names=12, gap=6.5)
# Each of several searches is usually a plain one, and needs fewer rivals beside it.
_AMONG_OTHERS = _Allowance(1000, 150, signatures=2, full=1, names=4, gap=2.5)
_FULL_GAP = 1.0
_NAMES_IN_ALL = 8
_NOUNS = 30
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

    async def add(self, searches: Sequence[RankedSearch]) -> None:
        is_doubtful = len(searches) == 1 and not _names_its_best(searches[0])
        allowance = _ALONE if is_doubtful else _AMONG_OTHERS
        # A search's best match is kept for it, or another might show that only in brief.
        leaders = {each.matches[0].candidate.command for each in searches if each.matches}
        spare: list[tuple[RankedSearch, int]] = []
        for search in searches:
            if not search.matches:
                self.rows.append(f"Nothing matches {first_sentence(search.words, 60)!r}.")
            elif search.whole_app:
                await self._add_app(search.matches[0].candidate)
            else:
                first, *others = search.matches
                others = [each for each in others if each.candidate.command not in leaders]
                used = await self._add_signatures([first, *others], search.words, allowance)
                spare.append((search, allowance.characters - used))
        names: list[Candidate] = []
        for search, room in spare:
            names += self._further(search.matches, room, allowance)
        self._add_names(names[: max(allowance.names, _NAMES_IN_ALL)])

    async def _add_signatures(
        self, matches: Sequence[Match], words: str, allowance: _Allowance
    ) -> int:
        """Gives the number of characters that they took."""
        used = 0
        for rank, (score, candidate) in enumerate(matches[: allowance.signatures]):
            gap = matches[0].score - score
            if gap > allowance.gap or candidate.command in self._shown:
                continue
            brief = gap > _FULL_GAP or rank >= allowance.full or used > allowance.characters / 3
            row = await self._row(candidate, set(terms(words)), brief=brief)
            if rank and used + len(row) > allowance.characters - allowance.for_names:
                break
            used += len(row)
            self._show(candidate, row)
        return used

    async def _add_app(self, found: Candidate) -> None:
        """An app's own row and, if it is small, every action."""
        self._show(found, _summarised(found.command, found.summary))
        if found.app.actions > _SMALL_APP:
            name, count = found.app.name, found.app.actions
            nouns = main_nouns(self._call.packages, name, _NOUNS)
            some = nouns or self._call.packages.action_ids(name)[:_NOUNS]
            self.rows.append(f"{count:,} actions ({', '.join(some)}, …): /find {name} WORDS")
            return
        for action in self._call.packages.action_ids(found.app.name):
            command = f"/tool:{found.app.name}.{action}"
            candidate = Candidate(command, "", found.app, action=action)
            if command not in self._shown:
                self._show(candidate, await self._row(candidate, (), brief=False))

    def _further(
        self, matches: Sequence[Match], room: int, allowance: _Allowance
    ) -> list[Candidate]:
        further: list[Candidate] = []
        for score, candidate in matches:
            if not candidate.action or candidate.command in self._shown:
                continue
            room -= len(f"{candidate.action}, ")
            if all(each.app is not candidate.app for each in further):
                room -= len(f"More in {candidate.app.name}: ")
            if room < 0 or matches[0].score - score > 2 * allowance.gap:
                break
            further.append(candidate)
        further = further[: allowance.names]
        self._shown.update(each.command for each in further)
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


def _names_its_best(search: RankedSearch) -> bool:
    """Whether its words are those of the best match's own name, and say what is to be done."""
    if not search.matches:
        return False
    best = search.matches[0].candidate
    asked = set(terms(search.words)) - set(terms(best.app.name))
    says_what = any(map(is_verb, search.words.split()))
    return says_what and bool(best.role.noun) and best.role.noun <= asked <= set(terms(best.action))


def _summarised(command: str, summary: str) -> str:
    room = max(_SHORTEST_SUMMARY, _ROW_CHARACTERS - len(command))
    return f"{command} — {first_sentence(summary, room)}".removesuffix(" — ")
