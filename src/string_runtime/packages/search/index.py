"""What the catalogue records of a package: one row for itself, and one for each action."""

import re
from bisect import bisect_left
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple
from urllib.parse import quote, urljoin

from string_runtime.packages.search.terms import terms, words
from string_runtime.packages.summary import first_sentence, flatten
from string_runtime.sfmd.action import Action
from string_runtime.sfmd.document import Document
from string_runtime.store.packages import ENTRY

_FIELD_TERMS = 120
_PARAMETERS = 30
_HOST = re.compile(r"https?://(?:[^/@]*@)?([\w.-]+)\.[a-z]+\b")
_FENCE = re.compile(r"^(`{3,}|~{3,})[^\n]*\n.*?^\1", re.MULTILINE | re.DOTALL)
# An action that a list item or a table row introduces, with the rest of that item.
_MENTION = re.compile(
    r"^[ \t>*|+\d.`-]*/act\.([\w-]+)(.*(?:\n[ \t]+(?![-*+] )\S.*)*)", re.MULTILINE
)
_AFTER_USAGE = re.compile(r"\s(?:—|–|--?|\|)\s|^[`*]*:\s")


class Fields(NamedTuple):
    """The terms of an action or an app, separated by spaces. Only an action has a path."""

    name: str = ""
    summary: str = ""
    path: str = ""
    detail: str = ""


class Row(NamedTuple):
    action: str
    page: str
    verb: str
    summary: str
    fields: Fields


def index_rows(name: str, source: str, pages: Mapping[str, Document], link: str = "") -> list[Row]:
    """The package's own row comes first. Of actions with one id, the first page's counts."""
    front = pages[ENTRY]
    about, tags = front.frontmatter.description, str(front.frontmatter.fields.get("tags", ""))
    summary = first_sentence(about or front.title)
    own = Fields(_app_names(name, source, pages), joined(summary, tags), "", joined(about))
    rows = {"": Row("", link or ENTRY, "", summary, own)}
    for path, page in pages.items():
        mentions = _mentions(page)
        address = path if not link else link if path == ENTRY else urljoin(link, quote(path))
        heading = "" if page is front else page.title
        for action in page.actions.values():
            if action.id not in rows:
                text = action.description or mentions.get(action.id, "")
                rows[action.id] = _row(action, address, heading, text)
    return list(rows.values())


def joined(*texts: str) -> str:
    """The texts as a field."""
    return " ".join(list(dict.fromkeys(terms(" ".join(texts))))[:_FIELD_TERMS])


def _row(action: Action, page: str, heading: str, text: str) -> Row:
    summary = first_sentence(text.partition("\n")[0])
    # Of a command, the plain words that it starts with, such as `gh issue view`.
    route = re.sub(
        r"^\w+://[^/]*|^\$\w+|\?.*" if action.is_http else r"(?s)(^| )\W.*|.*=.*", "", action.target
    )
    parameters = action.parameters[:_PARAMETERS]
    names = (f"{one.name} {' '.join(one.choices[:8])}" for one in parameters)
    detail = joined(text[:1000], *names, *(one.description[:80] for one in parameters))
    fields = Fields(joined(action.id), joined(summary), joined(route, heading), detail)
    return Row(action.id, page, action.verb, summary, fields)


def _app_names(name: str, source: str, pages: Mapping[str, Document]) -> str:
    """A service is often better known by its domain than by the title of its API."""
    title = pages[ENTRY].title
    urls = (action.target for page in pages.values() for action in page.actions.values())
    hosts = {found[1] for url in (source, *urls) if (found := _HOST.match(url))}
    compounds = ("".join(pair).lower() for pair in pairwise(words(title)))
    return joined(name, title, *sorted(hosts), _file_name(source), *compounds)


def _file_name(source: str) -> str:
    """The last step of a source, and the one before it when that is a domain."""
    *_, folder, file = f"/{source}".split("/")
    return f"{folder * ('.' in folder)} {re.sub(r'[.](md|json|ya?ml|toml)|[?].*', '', file)}"


def _mentions(page: Document) -> dict[str, str]:
    """What a page's prose says of each action, for those that do not describe themselves."""
    if all(action.description for action in page.actions.values()):
        return {}
    prose = _FENCE.sub("", page.source.decode(errors="replace").replace("\r\n", "\n"))
    found: dict[str, str] = {}
    for action, rest in _MENTION.findall(prose):
        if len(parts := _AFTER_USAGE.split(rest, maxsplit=1)) == 2:
            found.setdefault(action, flatten(re.sub(r"[`*|]", "", parts[1])))
    # Failing that, the heading of a section that holds no other action.
    starts = sorted((fence.start, action) for action, fence in page.fences.items())
    for region in reversed(list(page.regions.values())):
        first = bisect_left(starts, (region.start, ""))
        if region.level > 1 and bisect_left(starts, (region.end, "")) == first + 1:
            found.setdefault(starts[first][1], region.title)
    return found
