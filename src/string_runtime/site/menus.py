"""The menus around a page: those that it declares, or else the site's pages by folder."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from urllib.parse import quote

from string_runtime.documents.markdown import label_of
from string_runtime.errors import StringError
from string_runtime.sfmd.document import Document, Link
from string_runtime.sfmd.menu import menu_entries
from string_runtime.sfmd.scan import events
from string_runtime.site.site import Site, folder_of, is_elsewhere, relative, resolve, split_target

_WHOLE_SITE = 80
_FOLLOWED = ("http://", "https://", "//", "mailto:", "tel:")


@dataclass(frozen=True, slots=True)
class MenuLink:
    """`target` is from the site's top, unless it leads elsewhere; `href` is from the page."""

    name: str
    label: str
    target: str
    href: str
    current: bool


@dataclass(frozen=True, slots=True)
class SiteMenu:
    name: str
    title: str
    entries: tuple[MenuLink, ...]


def declared_menus(site: Site, page: str, route: str) -> list[SiteMenu]:
    """The menus of `page`, for a browser at `route`. `sfmd check` reports any that are missing."""
    menus: list[SiteMenu] = []
    with suppress(StringError):
        for directive in site.document(page).directives if site.summary(page).menus else ():
            file = resolve(page, directive.target)
            if directive.kind == "nav" and file in site.routes and directive.target:
                menus += _groups(site, directive.id, file, route)
    return menus


def _groups(site: Site, name: str, file: str, route: str) -> list[SiteMenu]:
    """A menu whose entries stand under several headings is one group for each."""
    document = site.document(file)
    headings = [region for region in document.regions.values() if region.level]

    def heading_above(link: Link) -> str:
        above = (region.title for region in reversed(headings) if region.content <= link.start)
        return next(above, "")

    followed = [
        link
        for link in menu_entries(document)
        if not is_elsewhere(link.target) or link.target.lower().startswith(_FOLLOWED)
    ]
    groups = [
        SiteMenu(name, title, tuple(_entry(site, file, document, link, route) for link in links))
        for title, links in groupby(followed, heading_above)
    ]
    if len(groups) == 1:
        title = document.title or name.replace("-", " ").capitalize()
        return [SiteMenu(name, title, groups[0].entries)]
    return groups


def _entry(site: Site, file: str, document: Document, link: Link, route: str) -> MenuLink:
    name, elsewhere = link.name or "", is_elsewhere(link.target)
    path, rest = resolve(file, link.target), split_target(link.target)[1]
    current = not (elsewhere or rest) and site.page_at(path) == site.pages.get(route, "")
    label = (_plain(label_of(document, link)) or name) if link.label else link.target
    target = link.target if elsewhere else f"/{quote(path)}{rest}"
    return MenuLink(name, label, target, site.href(file, link.target, route), current)


def _plain(markdown: str) -> str:
    found = (event for event, _ in events(f"\u200b{markdown}") if isinstance(event, dict))
    return "".join(str(event.get("Text") or event.get("Code") or "") for event in found)[1:]


def folder_menus(site: Site, route: str) -> list[SiteMenu]:
    """One menu a folder. A large site shows only the pages near this one, and the top folders."""
    names, page = site.listed, site.pages.get(route, site.front)
    if len(names) > _WHOLE_SITE:
        near = site.by_folder.get(folder_of(page), [])
        start = max(0, near.index(page) - _WHOLE_SITE // 2) if page in near else 0
        folders = site.top_indexes[:_WHOLE_SITE]
        names = list(dict.fromkeys([site.front, *near[start : start + _WHOLE_SITE], *folders]))
    groups: dict[str, list[MenuLink]] = {"": []}
    for name in names:
        label = "Overview" if name == site.front else site.summary(name).title
        address = site.routes[name]
        entry = MenuLink("", label, name, relative(route, address), address == route)
        folder = folder_of(name)
        whole = len(site.listed) <= _WHOLE_SITE or folder == folder_of(page)
        only_index = site.by_folder.get(folder) == [site.pages[folder]]
        groups.setdefault(folder if whole and not only_index else "", []).append(entry)
    menus = [
        SiteMenu("", site.summary(site.pages[folder]).title if folder else "", tuple(entries))
        for folder, entries in groups.items()
        if entries
    ]
    return menus if len(names) > 1 else []


def citations(menus: list[SiteMenu]) -> dict[str, str]:
    """The target of each entry, under the names that prose may cite it by."""
    return {
        name: entry.target
        for menu in reversed(menus)
        for entry in menu.entries
        for name in (entry.name, f"{menu.name}.{entry.name}")
    }
