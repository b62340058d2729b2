"""What a site publishes: pages with menus for browsers; Markdown and `llms.txt` for agents."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import quote

from string_runtime.documents.markdown import label_of
from string_runtime.errors import StringError
from string_runtime.formats import inert
from string_runtime.sfmd.document import Document
from string_runtime.sfmd.edits import Edit, edited
from string_runtime.sfmd.lines import LineIndex
from string_runtime.sfmd.scan import events
from string_runtime.site.content import content_html
from string_runtime.site.folder import ASSETS
from string_runtime.site.markup import assets, render
from string_runtime.site.site import (
    INDEX,
    Site,
    folder_of,
    is_elsewhere,
    relative,
    resolve,
    split_target,
)

_WHOLE_SITE = 80
_FOLLOWED = ("http://", "https://", "mailto:", "tel:")

Output = Callable[[], bytes | Path]

_OWN_STYLE = "site.css"
_IN_HEADER = 7
_FEWEST_SECTIONS = 3

_INLINE = re.compile(rb"\]\(\s*<?([^\s<>)]+)")
_DECLARED = re.compile(rb"(?:\]\(|^[ \t]*\[[^\]\n]+\]:)\s*<?([^\s<>)]+)", re.MULTILINE)
_CALL = re.compile(rb"^[ \t]*(?:(?i:HTTP) )?[A-Za-z-]+[ \t]+(\S+)", re.MULTILINE)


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


def _declared_menus(site: Site, page: str, route: str) -> list[SiteMenu]:
    """The menus of `page`, for a browser at `route`. `sfmd check` reports any that are missing."""
    menus = []
    with suppress(StringError):
        for directive in site.document(page).directives if site.summary(page).menus else ():
            file = resolve(page, directive.target)
            if directive.kind == "nav" and file in site.routes and directive.target:
                document = site.document(file)
                title = document.title or directive.id.replace("-", " ").capitalize()
                menus.append(SiteMenu(directive.id, title, _entries(site, file, document, route)))
    return [menu for menu in menus if menu.entries]


def _entries(site: Site, file: str, document: Document, route: str) -> tuple[MenuLink, ...]:
    entries = []
    for link in document.links:
        elsewhere = is_elsewhere(link.target)
        if link.name and (not elsewhere or link.target.lower().startswith(_FOLLOWED)):
            path, rest = resolve(file, link.target), split_target(link.target)[1]
            current = not (elsewhere or rest) and site.page_at(path) == site.pages.get(route, "")
            label = _plain(label_of(document, link)) or link.name
            target = link.target if elsewhere else f"/{quote(path)}{rest}"
            href = site.href(file, link.target, route)
            entries.append(MenuLink(link.name, label, target, href, current))
    return tuple(entries)


def _plain(markdown: str) -> str:
    found = (event for event, _ in events(f"\u200b{markdown}") if isinstance(event, dict))
    return "".join(str(event.get("Text") or event.get("Code") or "") for event in found)[1:]


def _site_menus(site: Site, route: str) -> list[SiteMenu]:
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


def outputs(site: Site, *, portable: bool) -> dict[str, Output]:
    """What makes each published file, by path.

    Where an author's file and one of ours have one path, the author's is published.
    """
    found: dict[str, Output] = {path: partial(Path, file) for path, file in assets().items()}
    found["llms.txt"] = partial(_llms_text, site)
    for name, route in site.routes.items():
        if name not in site.menus:
            found[html_path(route)] = partial(page_html, site, name)
        if route == folder_of(name):
            addresses = [route + INDEX, f"{route[:-1]}.md"] if route else [INDEX]
            for address in addresses:
                found[address] = partial(twin, site, name, address, portable=portable)
    for name in site.files:
        own = partial(twin, site, name, name, portable=portable)
        found[name] = own if name in site.routes else partial(site.folder.file, name)
    return found


def html_path(route: str) -> str:
    return route if route.endswith(".html") else f"{route}index.html"


def page_html(site: Site, name: str) -> bytes:
    document, route = site.document(name), site.routes[name]
    menus = _declared_menus(site, name, route)
    regions = document.regions.values()
    sections = [region for region in regions if region.level in (2, 3)]
    summary, language = site.summary(name), document.frontmatter.fields.get("lang")
    return _frame(
        site,
        route,
        menus,
        title=summary.title,
        heading=not any(each.level == 1 or each.title == summary.title for each in regions),
        description=summary.description,
        language=language if isinstance(language, str) else "",
        content=content_html(site, name, document, _citations(menus)),
        listing=name not in site.files,
        sections=sections if len(sections) >= _FEWEST_SECTIONS else (),
        twin=relative(route, name),
        scripted=bool(document.actions),
    )


def error_html(site: Site, route: str, title: str, message: str) -> bytes:
    return _frame(site, route, [], title=title, heading=True, message=message)


def _frame(site: Site, route: str, menus: list[SiteMenu], **page: object) -> bytes:
    """A page without menus has the front page's. A short first menu goes into the header."""
    menus = menus or _declared_menus(site, site.front, route)
    header, sidebar = None, menus or _site_menus(site, route)
    if menus and len(menus[0].entries) <= _IN_HEADER:
        header, sidebar = menus[0], menus[1:]
    order = [entry for menu in sidebar for entry in menu.entries]
    here = next((index for index, entry in enumerate(order) if entry.current), None)
    return render(
        "page.html",
        site=site.summary(site.front).title,
        top=relative(route, ""),
        assets=relative(route, f"{ASSETS}/"),
        style=relative(route, _OWN_STYLE) if _OWN_STYLE in site.files else "",
        header=header,
        sidebar=sidebar,
        previous=order[here - 1] if here else None,
        following=order[here + 1] if here is not None and order[here + 1 :] else None,
        **page,
    ).encode()


def _citations(menus: list[SiteMenu]) -> dict[str, str]:
    return {
        name: entry.target
        for menu in reversed(menus)
        for entry in menu.entries
        for name in (entry.name, f"{menu.name}.{entry.name}")
    }


def twin(site: Site, name: str, address: str, *, portable: bool) -> bytes:
    """The page's source, changed only as far as its links need to mean the same at `address`.

    A `portable` twin also reaches the site's own `/path`s when the site is under a prefix.
    """
    document = site.document(name)
    home = folder_of(name)
    prefix = relative(address, home) if folder_of(address) != home else ""
    edits: list[Edit] = []
    for start, written in sorted(set(_targets(document))):
        target = written.decode(errors="replace")
        if is_elsewhere(target) or target.startswith(("#", "?", "{", "$", "@")):
            continue
        if not target.startswith("/"):
            edits.append((start, start, prefix.encode()))
        elif portable and ((path := resolve(name, target)) in site.files or site.page_at(path)):
            edits.append((start, start + 1, relative(address, "").encode()))
    return edited(document.source, edits)


def _targets(document: Document) -> Iterator[tuple[int, bytes]]:
    """Each address that resolves against the page, and where it is written."""
    source = document.source
    for link in document.links:
        if link.label and (found := _INLINE.match(source, link.label.end, link.end)):
            yield found.start(1), found[1]
    actions = set(document.fences.values())
    for span in document.hidden:
        if span not in actions:
            yield from ((found.start(1), found[1]) for found in _DECLARED.finditer(source, *span))
    lines = LineIndex(source)
    for name, action in document.actions.items():
        calls = _CALL.finditer(source, *document.fences[name]) if action.is_http else ()
        yield from ((one.start(1), one[1]) for one in calls if lines.at(one.end()) == action.line)


def _llms_text(site: Site) -> bytes:
    """The index of https://llmstxt.org: a title, a summary, and a list of links a section."""
    front = site.summary(site.front)
    lines = [f"# {inert.escape(front.title)}"]
    if front.description:
        lines += ("", f"> {inert.escape(front.description)}")
    for folder, names in site.by_folder.items():
        title = site.summary(site.pages[folder]).title if folder else "Pages"
        lines += ("", f"## {inert.escape(title)}", "", *(site.row(name, "") for name in names))
    return "\n".join([*lines, ""]).encode()
