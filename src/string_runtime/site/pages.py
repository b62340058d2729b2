"""Whole pages for browsers, and the table of everything that a site publishes."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from string_runtime.sfmd.document import Document
from string_runtime.site import theme
from string_runtime.site.addresses import INDEX, folder_of, relative
from string_runtime.site.content import content_html
from string_runtime.site.folder import ASSETS
from string_runtime.site.navigation import Menu, declared_menus, site_menus
from string_runtime.site.site import Site
from string_runtime.site.twin import llms_text, twin

Output = Callable[[], bytes | Path]

_OWN_STYLE = "site.css"
_IN_HEADER = 7
_FEWEST_SECTIONS = 3


def outputs(site: Site, *, portable: bool) -> dict[str, Output]:
    """By path. Where an author's file and one of ours have one path, the author's is published."""
    found: dict[str, Output] = {path: partial(Path, file) for path, file in theme.assets().items()}
    found["llms.txt"] = partial(llms_text, site)
    for name, route in site.routes.items():
        if name not in site.menus:
            found[html_path(route)] = partial(page_html, site, name)
        if route == folder_of(name):
            for address in (route + INDEX, f"{route[:-1]}.md")[: 2 if route else 1]:
                found[address] = partial(twin, site, name, address, portable=portable)
    for name in site.files:
        own = partial(twin, site, name, name, portable=portable)
        found[name] = own if name in site.routes else partial(site.folder.file, name)
    return found


def html_path(route: str) -> str:
    return route if route.endswith(".html") else f"{route}index.html"


def page_html(site: Site, name: str) -> bytes:
    document, route = site.document(name), site.routes[name]
    menus = declared_menus(site, name, route)
    regions = document.regions.values()
    sections = [region for region in regions if region.level in (2, 3)]
    summary = site.summary(name)
    return _frame(
        site,
        route,
        menus,
        title=summary.title,
        heading=not any(each.level == 1 or each.title == summary.title for each in regions),
        description=summary.description,
        language=_language(document),
        content=content_html(site, name, document, _citations(menus)),
        listing=name not in site.files,
        sections=sections if len(sections) >= _FEWEST_SECTIONS else (),
        twin=relative(route, name),
        scripted=bool(document.actions),
    )


def error_html(site: Site, route: str, title: str, message: str) -> bytes:
    return _frame(site, route, [], title=title, heading=True, message=message)


def _frame(site: Site, route: str, menus: list[Menu], **page: object) -> bytes:
    """A page without menus has the front page's. A short first menu goes into the header."""
    menus = menus or declared_menus(site, site.front, route)
    header = menus[0] if menus and len(menus[0].entries) <= _IN_HEADER else None
    sidebar = menus[bool(header) :] if menus else site_menus(site, route)
    order = [entry for menu in sidebar for entry in menu.entries]
    here = next((index for index, entry in enumerate(order) if entry.current), None)
    return theme.render(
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


def _citations(menus: list[Menu]) -> dict[str, str]:
    return {
        name: entry.target
        for menu in reversed(menus)
        for entry in menu.entries
        for name in (entry.name, f"{menu.name}.{entry.name}")
    }


def _language(document: Document) -> str:
    language = document.frontmatter.fields.get("lang")
    return language if isinstance(language, str) else ""
