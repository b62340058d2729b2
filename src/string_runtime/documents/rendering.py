"""The Markdown view of a page: the lines above it, its text, and the blocks that it includes."""

import re
from dataclasses import dataclass, field

from string_runtime.body import PAGE_LIMIT, off_loop
from string_runtime.calls.call import Call
from string_runtime.documents.files import DEEPEST_INCLUDE, MOST_INCLUDES
from string_runtime.documents.links import Linker, Menu, menu_lines, names_in
from string_runtime.documents.markdown import render
from string_runtime.documents.offers import (
    action_names,
    describe_missing,
    invocation,
    missing_variables,
    setup_hints,
)
from string_runtime.documents.page import Page, fetch
from string_runtime.errors import FormatError, StringError, TooLarge
from string_runtime.sfmd.document import Directive, Document, Span
from string_runtime.sfmd.regions import find_region
from string_runtime.trust.origin import Origin

_SHOWN_PROBLEMS = 5
# A longer list of actions is left out where the page's own text has them all.
_REPEATED_CHARACTERS = 200
_SKILL_FOLDER = re.compile(r"\$?\{baseDir\}|\$\{CLAUDE_SKILL_DIR\}|\$CLAUDE_SKILL_DIR\b")
_ACTION_ROW = re.compile(r"^- /act\.([\w-]+)", re.MULTILINE)


async def render_span(call: Call, page: Page, document: Document, span: Span) -> str:
    text = await _Includes(call, names_in(document)).render(page, document, span, ())
    folder = page.package.folder if page.package else None
    # Where a skill is installed differs between machines, so its files do not say.
    if folder and _SKILL_FOLDER.search(text) and (folder / "SKILL.md").exists():
        return _SKILL_FOLDER.sub(lambda _: str(folder), text)
    return text


def banner(call: Call, page: Page, document: Document, menus: list[Menu]) -> str:
    """The page's menus, its actions, and whatever stands in their way."""
    lines = menu_lines(call, menus)
    if document.actions:
        lines.append(f"[actions] {_actions(call, document)}")
    for problem in document.problems[:_SHOWN_PROBLEMS]:
        line = f"[!] {problem.describe(page.label)}"
        if problem.action and not problem.warning:
            line += f" /act.{problem.action} is disabled."
        lines.append(line)
    if len(document.problems) > _SHOWN_PROBLEMS:
        lines.append(f"[!] … {len(document.problems) - _SHOWN_PROBLEMS} more: /info")
    if missing := missing_variables(call, page):
        lines.append(f"[!] {describe_missing(call, page, missing)}")
        lines += (f"Setup: {hint}" for hint in setup_hints(call, page))
    return "\n".join(lines)


def page_hints(call: Call, page: Page, document: Document, text: str) -> tuple[str, ...]:
    if document.actions:
        any_action = invocation(call, page, "ID")
        return (f"{any_action} ARGS", f"{any_action} --help")
    if page.package and ".md)" in text:
        return (f"/open {page.package.kind}:{page.package.name}/PAGE.md",)
    if "][@" in text or document.directives:
        return ("/open @ID",)
    return ()


def _actions(call: Call, document: Document) -> str:
    listed = action_names(call, document)
    if len(listed) > _REPEATED_CHARACTERS:
        first_view = document.source[: call.budget].decode(errors="replace")
        if document.actions.keys() <= set(_ACTION_ROW.findall(first_view)):
            return f"{len(document.actions)}, listed below"
    return listed


@dataclass(slots=True)
class _Includes:
    """Counts what one view has included, since includes can multiply at every level."""

    call: Call
    reserved: set[str]
    pages: dict[tuple[str, Origin], Page] = field(default_factory=dict)
    count: int = 0
    size: int = 0

    async def render(
        self, page: Page, document: Document, span: Span, chain: tuple[str, ...]
    ) -> str:
        """`chain` has the addresses of the blocks that this one is inside."""
        linker = Linker(self.call, page.source.uri, page.origin, self.reserved, bool(chain))
        included = {}
        for include in document.directives:
            if include.kind != "include" or not span.start <= include.start < span.end:
                continue
            try:
                included[include.start] = await self._include(page, linker, include, chain)
            except StringError as error:
                if self._is_too_much():
                    raise
                cause = error.message.partition("\n")[0]
                included[include.start] = f"[!] {page.label}:{include.line}: not included. {cause}"
        size = span.end - span.start
        return await off_loop(size, lambda: render(document, span, linker, included))

    def _is_too_much(self) -> bool:
        return self.count > MOST_INCLUDES or self.size > PAGE_LIMIT

    async def _include(
        self, page: Page, linker: Linker, include: Directive, chain: tuple[str, ...]
    ) -> str:
        self.count += 1
        if self._is_too_much():
            raise TooLarge(f"A page may include {MOST_INCLUDES} blocks and 50 MiB in all.")
        if not include.target:
            raise FormatError("An include without a path needs a .source folder beside the page.")
        if len(chain) >= DEEPEST_INCLUDE:
            raise TooLarge(f"Includes nest at most {DEEPEST_INCLUDE} deep.")
        key = (linker.absolute(include.target), page.origin)
        if key not in self.pages:
            self.pages[key] = await fetch(self.call, *key)
        other = self.pages[key]
        block = other.block or include.id
        address = f"{other.source.uri}#{block}"
        if address in chain:
            raise FormatError(f"Circular include of #{block}.")
        region = other.document and find_region(other.document.regions, block)
        if not other.document or not region:
            raise FormatError(f"{other.label} has no block #{block}.")
        self.size += region.end - region.start
        span = Span(region.start, region.end)
        return await self.render(other, other.document, span, (*chain, address))
