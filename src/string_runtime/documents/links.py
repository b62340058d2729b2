"""Which links become shortcuts, and menus: the links of another document, as `@MENU.id`."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import unquote, urljoin

from string_runtime.calls.call import Call
from string_runtime.documents.address import WEB
from string_runtime.documents.markdown import label_of
from string_runtime.documents.page import Page, fetch
from string_runtime.errors import StringError
from string_runtime.paths import joined
from string_runtime.sfmd.document import Directive, Document, Link
from string_runtime.sfmd.menu import menu_entries
from string_runtime.store.shortcuts import site_label
from string_runtime.trust.origin import Kind, Origin, encode_origin
from string_runtime.trust.remote import web_origin

_LONGEST_VISIBLE = 40
_join = lru_cache(maxsize=1024)(urljoin)
_SCHEME = re.compile(r"[A-Za-z][\w+.-]*:")
_FIRST_VIEW = 20
_MOST_MENUS = 32


@lru_cache(maxsize=256)
def via_of(origin: Origin) -> str:
    """All of an origin that a link needs, so that one link on two pages is one shortcut."""
    return encode_origin(origin._replace(uri=web_origin(origin.uri)))


def names_in(document: Document) -> set[str]:
    """The names that a document's author uses, which no link may be given first."""
    bound = {step.name for each in document.templates.values() for step in each.all("bind")}
    return bound | set(document.shortcuts)


@dataclass(frozen=True, slots=True)
class Linker:
    """Names the links of a text that came from `origin` and resolves against `base`.

    A short relative link of a local document stays as it is, unless typing it would open something
    else: it is percent-encoded, the text is `included` in another page, or the workspace has a file
    of that name.
    """

    call: Call
    base: str
    origin: Origin
    reserved: Collection[str] = ()
    included: bool = False

    def __call__(self, link: Link, label: str) -> str | None:
        target = self.absolute(link.target)
        # A view has no link definitions, so a link that needs one gets a shortcut in its place.
        undefined = link.by_reference and self.origin.kind is not Kind.DATA
        if not (link.name or undefined or self._hides(link.target, target)):
            return None
        shortcuts, via = self.call.topic.shortcuts, self.via(target)
        if link.name and not (self.included and link.name in self.reserved):
            return shortcuts.declare(link.name, target, via)
        label = label.strip("`*_ ") if link.label else site_label(target)
        return shortcuts.link(label, target, via, self.reserved)

    def via(self, target: str) -> str:
        """An `act:` link needs the very page whose action it names."""
        return encode_origin(self.origin) if target.startswith("act:") else via_of(self.origin)

    def absolute(self, target: str) -> str:
        if _SCHEME.match(target) or not self.base:
            return target
        if target.startswith("~/") and self.origin.local:
            return self.call.path("~").as_uri() + target[1:]
        try:
            return str(_join(self.base, target))
        except ValueError:
            return target

    def _hides(self, written: str, target: str) -> bool:
        if not written or (written.startswith("#") and not self.included):
            return False
        if target.lower().startswith(WEB) or target.startswith("data:"):
            return True
        if target.startswith("act:"):
            return self.origin.kind is not Kind.DATA
        if not self.origin.local:
            return False
        awkward = len(written) > _LONGEST_VISIBLE or "%" in written
        return awkward or self.included or self._shadowed(written, target)

    def _shadowed(self, written: str, target: str) -> bool:
        workspace = self.call.caller.workspace
        if not workspace or self.origin.app or _SCHEME.match(written):
            return False
        typed = os.path.normpath(joined(workspace, unquote(written.partition("#")[0])))
        linked = unquote(target.partition("#")[0]).rstrip("/")
        return linked != f"file://{typed}" and os.path.exists(typed)


@dataclass(frozen=True, slots=True)
class Menu:
    """`entries` pairs each label with its shortcut; `fault` says why there are none."""

    name: str
    uri: str
    entries: tuple[tuple[str, str], ...] = ()
    fault: str = ""

    def rows(self) -> list[str]:
        return [f"[{label}][@{name}]" for label, name in self.entries]


async def declare_links(call: Call, page: Page) -> list[Menu]:
    """Give the topic the shortcuts that a page and its menus name, and return the menus."""
    if not page.document:
        return []
    linker = Linker(call, page.source.uri, page.origin)
    for name, written in page.document.shortcuts.items():
        target = linker.absolute(written)
        call.topic.shortcuts.declare(name, target, linker.via(target))
    directives = [each for each in page.document.directives if each.kind == "nav"]
    menus = [await _load(call, page, linker, each) for each in directives[:_MOST_MENUS]]
    if len(directives) > _MOST_MENUS:
        menus.append(Menu("", "", fault=f"{page.label}: only {_MOST_MENUS} menus are loaded."))
    return menus


async def _load(call: Call, page: Page, linker: Linker, directive: Directive) -> Menu:
    uri = linker.absolute(directive.target)
    try:
        file = await fetch(call, uri, page.origin)
    except StringError as error:
        cause = error.message.partition("\n")[0]
        return Menu(directive.id, uri, fault=f"{page.label}:{directive.line}: no menu. {cause}")
    entries: dict[str, str] = {}
    linker = Linker(call, file.source.uri, file.origin)
    for link in menu_entries(file.document) if file.document else ():
        if file.document:
            name, target = f"{directive.id}.{link.name}", linker.absolute(link.target)
            name += str(len(entries) + 1) if name in entries else ""
            name = call.topic.shortcuts.declare(name, target, linker.via(target))
            entries[name] = label_of(file.document, link) or link.target
    return Menu(directive.id, uri, tuple((label, name) for name, label in entries.items()))


def menu_lines(call: Call, menus: list[Menu]) -> list[str]:
    """A menu unfolds the first time that a topic sees it; after that it is one name in a line."""
    lines, folded = [], []
    for menu in menus:
        if menu.fault:
            lines.append(f"[!] {menu.fault}")
        elif menu.uri in call.topic.menus_seen:
            folded.append(menu.name)
        else:
            call.topic.menus_seen.append(menu.uri)
            lines += (f"[nav] {menu.name}", *menu.rows()[:_FIRST_VIEW])
            if (rest := len(menu.entries) - _FIRST_VIEW) > 0:
                lines.append(f"… {rest} more: /nav {menu.name}")
    if folded:
        lines.append(f"[nav] {', '.join(folded)}: /nav {folded[0] if len(folded) == 1 else 'NAME'}")
    return lines
