"""Menus: the named links of another document, offered as `@MENU.id`."""

from dataclasses import dataclass

from string_runtime.commands.calls.call import Call
from string_runtime.commands.pages.links import Linker
from string_runtime.commands.pages.page import Page, fetch
from string_runtime.documents.markdown import label_of
from string_runtime.errors import StringError
from string_runtime.sfmd.document import Directive

_FIRST_VIEW = 20
_MOST_MENUS = 32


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
    for link in file.document.links if file.document else ():
        if link.name and file.document:
            name, target = f"{directive.id}.{link.name}", linker.absolute(link.target)
            name += str(len(entries) + 1) if name in entries else ""
            name = call.topic.shortcuts.declare(name, target, linker.via(target))
            entries[name] = label_of(file.document, link)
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
