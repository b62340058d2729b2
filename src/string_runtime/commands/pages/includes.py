"""Rendering a part of a document together with the blocks that it includes."""

from dataclasses import dataclass, field

from string_runtime.body import PAGE_LIMIT, off_loop
from string_runtime.commands.calls.call import Call
from string_runtime.commands.pages.links import Linker, names_in
from string_runtime.commands.pages.page import Page, fetch
from string_runtime.documents.markdown import render
from string_runtime.errors import FormatError, StringError, TooLarge
from string_runtime.sfmd.compile import DEEPEST_INCLUDE, MOST_INCLUDES
from string_runtime.sfmd.document import Directive, Document, Span
from string_runtime.sfmd.regions import find_region
from string_runtime.trust.origin import Origin


async def render_part(call: Call, page: Page, document: Document, span: Span) -> str:
    return await _Expansion(call, names_in(document)).render(page, document, span, ())


@dataclass(slots=True)
class _Expansion:
    """Counts what one view has included, since includes can multiply at every level."""

    call: Call
    reserved: set[str]
    pages: dict[tuple[str, Origin], Page] = field(default_factory=dict)
    count: int = 0
    size: int = 0

    async def render(
        self, page: Page, document: Document, span: Span, chain: tuple[str, ...]
    ) -> str:
        linker = Linker(self.call, page.source.uri, page.origin, self.reserved, bool(chain))
        included = {}
        for include in document.directives:
            if include.kind == "include" and span.start <= include.start < span.end:
                try:
                    included[include.start] = await self._include(page, linker, include, chain)
                except StringError as error:
                    if self.count > MOST_INCLUDES or self.size > PAGE_LIMIT:
                        raise
                    cause = error.message.partition("\n")[0]
                    included[include.start] = (
                        f"[!] {page.label}:{include.line}: not included. {cause}"
                    )
        return await off_loop(
            span.end - span.start, lambda: render(document, span, linker, included)
        )

    async def _include(
        self, page: Page, linker: Linker, include: Directive, chain: tuple[str, ...]
    ) -> str:
        self.count += 1
        if self.count > MOST_INCLUDES or self.size > PAGE_LIMIT:
            raise TooLarge(f"A page may include {MOST_INCLUDES} blocks and 50 MiB in all.")
        if not include.target:
            raise FormatError("An include without a path needs a .source folder beside the page.")
        if len(chain) >= DEEPEST_INCLUDE:
            raise TooLarge(f"Includes nest at most {DEEPEST_INCLUDE} deep.")
        if (key := (linker.absolute(include.target), page.origin)) not in self.pages:
            self.pages[key] = await fetch(self.call, *key)
        other = self.pages[key]
        block = other.block or include.id
        if (address := f"{other.source.uri}#{block}") in chain:
            raise FormatError(f"Circular include of #{block}.")
        if not other.document or not (region := find_region(other.document.regions, block)):
            raise FormatError(f"{other.label} has no block #{block}.")
        self.size += region.end - region.start
        span = Span(region.start, region.end)
        return await self.render(other, other.document, span, (*chain, address))
