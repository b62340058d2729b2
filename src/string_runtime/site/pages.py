"""What a site publishes: pages with menus for browsers; Markdown and `llms.txt` for agents."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from string_runtime.documents.web.sections import SEARCH_INDEX, SiteSection
from string_runtime.errors import StringError
from string_runtime.formats import inert
from string_runtime.sfmd.document import Document
from string_runtime.sfmd.edits import Edit, edited
from string_runtime.sfmd.lines import LineIndex
from string_runtime.sfmd.values import compact_json
from string_runtime.site.code import highlighted
from string_runtime.site.content import content_html
from string_runtime.site.folder import ASSETS
from string_runtime.site.markup import assets, render, standalone_assets
from string_runtime.site.menus import SiteMenu, citations, declared_menus, folder_menus
from string_runtime.site.sections import headings_of, plain_text
from string_runtime.site.site import (
    INDEX,
    LLMS,
    MISSING,
    Site,
    folder_of,
    is_elsewhere,
    relative,
    resolve,
)

Output = Callable[[], bytes | Path]

NO_PAGE = "There is no page at this address."

_OWN_STYLE = "site.css"
_IN_HEADER = 7
# How many characters of the site's name and its menu fit one row, with three between entries.
_HEADER_ROW, _BETWEEN_ENTRIES = 58, 3
_FEWEST_SECTIONS = 3
# Languages, and then scripts, that are written from right to left.
_RIGHT_TO_LEFT = re.compile(
    r"(?:ar|arc|ckb|dv|fa|he|iw|ks|prs|ps|sd|syr|ug|ur|yi)(?:-\w{2,3})?|\w+-(?:arab|hebr)(?:-.*)?",
    re.IGNORECASE,
)

_INLINE = re.compile(rb"\]\(\s*<?([^\s<>)]+)")
_DECLARED = re.compile(rb"(?:\]\(|^[ \t]*\[[^\]\n]+\]:)\s*<?([^\s<>)]+)", re.MULTILINE)
_CALL = re.compile(rb"^[ \t]*(?:(?i:HTTP) )?[A-Za-z-]+[ \t]+(\S+)", re.MULTILINE)


def outputs(site: Site, *, portable: bool) -> dict[str, Output]:
    """What makes each published file, by path.

    Where an author's file and one of ours have one path, the author's is published.
    """
    found: dict[str, Output] = {path: partial(Path, file) for path, file in assets().items()}
    found[LLMS] = partial(_llms_text, site)
    found[SEARCH_INDEX] = partial(_search_index, site)
    found[MISSING] = partial(error_html, site, MISSING, "Not found", NO_PAGE)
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
    menus = declared_menus(site, name, route)
    content = content_html(site, name, document, citations(menus))
    headings = list(headings_of(content))
    sections = [each for each in headings if each.level in (2, 3)]
    summary = site.summary(name)
    titled = "<h1" in content or any(each.title == summary.title for each in headings)
    return _frame(
        site,
        route,
        menus,
        summary.language,
        title=summary.title,
        heading=not titled,
        description=summary.description,
        content=highlighted(content),
        listing=name not in site.files,
        sections=sections if len(sections) >= _FEWEST_SECTIONS else (),
        twin=relative(route, name),
        scripted=bool(document.actions),
    )


def error_html(site: Site, route: str, title: str, message: str) -> bytes:
    return _frame(site, route, [], "", title=title, heading=True, message=message)


def _frame(site: Site, route: str, menus: list[SiteMenu], language: str, **page: object) -> bytes:
    """A page without menus or a language has the front page's.

    A short first menu goes into the header, unless it is in groups.
    """
    menus = menus or declared_menus(site, site.front, route)
    header, sidebar = None, menus or folder_menus(site, route)
    grouped = len(menus) > 1 and menus[0].name == menus[1].name
    if menus and len(menus[0].entries) <= _IN_HEADER and not grouped:
        header, sidebar = menus[0], menus[1:]
    order = [entry for menu in sidebar for entry in menu.entries]
    here = next((index for index, entry in enumerate(order) if entry.current), None)
    language = (language or site.summary(site.front).language or "en").replace("_", "-")
    name = site.summary(site.front).title
    labels = [entry.label for entry in header.entries] if header else []
    width = len(name) + sum(len(label) + _BETWEEN_ENTRIES for label in labels)
    return render(
        "page.html",
        site=name,
        crowded=width > _HEADER_ROW,
        has_search_page="search/" in site.pages,
        language=language,
        direction="rtl" if _RIGHT_TO_LEFT.fullmatch(language) else "ltr",
        top=relative(route, ""),
        assets=relative(route, f"{ASSETS}/"),
        standalone=standalone_assets() if route == MISSING else None,
        style=relative(route, _OWN_STYLE) if _OWN_STYLE in site.files else "",
        header=header,
        sidebar=sidebar,
        previous=order[here - 1] if here else None,
        following=order[here + 1] if here is not None and order[here + 1 :] else None,
        **page,
    ).encode()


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
        elif portable and site.publishes(resolve(name, target)):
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


def _search_index(site: Site) -> bytes:
    """The text of every section, which `assets/search.js` and `/find` both search."""
    sections: list[SiteSection] = []
    for name in site.listed:
        # A page that cannot be made is reported when it is built.
        with suppress(StringError):
            sections += _sections(site, name)
    rows = [section._asdict() for section in sections]
    return compact_json(rows).encode(errors="replace")


def _sections(site: Site, name: str) -> Iterator[SiteSection]:
    """An included heading has no address in this page's Markdown, so it begins no section."""
    document, route, summary = site.document(name), site.routes[name], site.summary(name)
    content = content_html(site, name, document, citations(declared_menus(site, name, route)))
    headings = [each for each in headings_of(content) if each.id in document.regions]
    opening = 0
    if headings and headings[0].title == summary.title:
        opening = headings.pop(0).end
    ends = [*(each.start for each in headings), len(content)]
    section = partial(SiteSection, relative("", route), relative("", name), summary.title)
    text = plain_text(content[opening : ends[0]])
    if document.frontmatter.description not in text:
        text = f"{text} {document.frontmatter.description}".strip()
    yield section("", "", text)
    for heading, end in zip(headings, ends[1:], strict=True):
        yield section(heading.id, heading.title, plain_text(content[heading.end : end]))
