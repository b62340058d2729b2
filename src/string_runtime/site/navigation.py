"""The ways out of a page: the menus that it declares or, without any, the site's own pages."""

from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import quote

from string_runtime.documents.markdown import label_of
from string_runtime.errors import StringError
from string_runtime.sfmd.document import Document
from string_runtime.sfmd.scan import events
from string_runtime.site.addresses import folder_of, is_elsewhere, relative, resolve, split_target
from string_runtime.site.site import Site

_WHOLE_SITE = 80
_FOLLOWED = ("http://", "https://", "mailto:", "tel:")


@dataclass(frozen=True, slots=True)
class Entry:
    """`target` is from the site's top, unless it leads elsewhere; `href` is from the page."""

    name: str
    label: str
    target: str
    href: str
    current: bool


@dataclass(frozen=True, slots=True)
class Menu:
    name: str
    title: str
    entries: tuple[Entry, ...]


def declared_menus(site: Site, page: str, route: str) -> list[Menu]:
    """The menus of `page`, for a browser at `route`. `sfmd check` reports any that are missing."""
    menus = []
    with suppress(StringError):
        for directive in site.document(page).directives if site.summary(page).menus else ():
            file = resolve(page, directive.target)
            if directive.kind == "nav" and file in site.routes and directive.target:
                document = site.document(file)
                title = document.title or directive.id.replace("-", " ").capitalize()
                menus.append(Menu(directive.id, title, _entries(site, file, document, route)))
    return [menu for menu in menus if menu.entries]


def _entries(site: Site, file: str, document: Document, route: str) -> tuple[Entry, ...]:
    entries = []
    for link in document.links:
        elsewhere = is_elsewhere(link.target)
        if link.name and (not elsewhere or link.target.lower().startswith(_FOLLOWED)):
            path, rest = resolve(file, link.target), split_target(link.target)[1]
            current = not (elsewhere or rest) and site.page_at(path) == site.pages.get(route, "")
            entries.append(
                Entry(
                    link.name,
                    _plain(label_of(document, link)) or link.name,
                    link.target if elsewhere else f"/{quote(path)}{rest}",
                    site.href(file, link.target, route),
                    current,
                )
            )
    return tuple(entries)


def _plain(markdown: str) -> str:
    found = (event for event, _ in events(f"\u200b{markdown}") if isinstance(event, dict))
    return "".join(str(event.get("Text") or event.get("Code") or "") for event in found)[1:]


def site_menus(site: Site, route: str) -> list[Menu]:
    """One menu a folder. A large site shows only the pages near this one, and the top folders."""
    names, page = site.listed, site.pages.get(route, site.front)
    if len(names) > _WHOLE_SITE:
        near = site.by_folder.get(folder_of(page), [])
        start = max(0, near.index(page) - _WHOLE_SITE // 2) if page in near else 0
        folders = site.top_indexes[:_WHOLE_SITE]
        names = list(dict.fromkeys([site.front, *near[start : start + _WHOLE_SITE], *folders]))
    groups: dict[str, list[Entry]] = {"": []}
    for name in names:
        label = "Overview" if name == site.front else site.summary(name).title
        entry = Entry(
            "", label, name, relative(route, site.routes[name]), site.routes[name] == route
        )
        folder = folder_of(name)
        whole = len(site.listed) <= _WHOLE_SITE or folder == folder_of(page)
        only_index = site.by_folder.get(folder) == [site.pages[folder]]
        groups.setdefault(folder if whole and not only_index else "", []).append(entry)
    menus = [
        Menu("", site.summary(site.pages[folder]).title if folder else "", tuple(entries))
        for folder, entries in groups.items()
        if entries
    ]
    return menus if len(names) > 1 else []
