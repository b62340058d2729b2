"""What the catalogue records of a package: one row for itself, and one for each action."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple
from urllib.parse import quote, urljoin

from string_runtime.packages.importers.inert import first_sentence
from string_runtime.packages.registry import ENTRY
from string_runtime.packages.search.terms import terms
from string_runtime.sfmd.action import Action
from string_runtime.sfmd.document import Document
from string_runtime.store.database import Database

_DETAIL_TERMS = 120
_FENCE = re.compile(r"^(`{3,}|~{3,})[^\n]*\n.*?^\1", re.MULTILINE | re.DOTALL)
# An action that a list item or a table row introduces, with the rest of that item.
_MENTION = re.compile(
    r"^[ \t>*|+\d.`-]*/act\.([\w-]+)(.*(?:\n[ \t]+(?![-*+] )\S.*)*)", re.MULTILINE
)
_AFTER_USAGE = re.compile(r"\s(?:—|–|--?|\|)\s|^[`*]*:\s")


class Fields(NamedTuple):
    """The terms of a row, as the columns of `package_terms`."""

    app: str
    name: str
    summary: str
    path: str
    detail: str


class Row(NamedTuple):
    action: str
    page: str
    verb: str
    summary: str
    fields: Fields


def index_rows(name: str, pages: Mapping[str, Document], link: str = "") -> list[Row]:
    """The package's own row comes first. Of actions with one id, the first page's counts."""
    front = pages[ENTRY]
    about = front.frontmatter.description
    tags = front.frontmatter.fields.get("tags", "")
    app = _joined(name, front.title, unique=True)
    summary = first_sentence(about or front.title)
    own = Fields(app, "", _joined(summary), _joined(str(tags)), _joined(about))
    rows = {"": Row("", link or ENTRY, "", summary, own)}
    for path, page in pages.items():
        mentions = _mentions(page)
        address = path if not link else link if path == ENTRY else urljoin(link, quote(path))
        heading = "" if page is front else page.title
        for action in page.actions.values():
            if action.id not in rows:
                text = action.description or mentions.get(action.id, "")
                rows[action.id] = _row(action, address, app, heading, text)
    return list(rows.values())


def write_index(database: Database, package: int, rows: Sequence[Row]) -> None:
    """Call in a transaction."""
    first = (database.value("SELECT max(id) FROM package_actions") or 0) + 1
    numbered = list(enumerate(rows, first))
    database.execute_many(
        "INSERT INTO package_actions VALUES (?, ?, ?, ?, ?, ?)",
        [(number, package, *row[:4]) for number, row in numbered],
    )
    database.execute_many(
        f"INSERT INTO package_terms (rowid, {', '.join(Fields._fields)}) VALUES (?, ?, ?, ?, ?, ?)",
        [(number, *row.fields) for number, row in numbered],
    )


def _row(action: Action, page: str, app: str, heading: str, text: str) -> Row:
    summary = first_sentence(text)
    route = re.sub(r"^\w+://[^/]*|^\$\w+|\?.*", "", action.target) if action.is_http else ""
    parameters = " ".join(f"{one.name} {' '.join(one.choices[:8])}" for one in action.parameters)
    explained = " ".join(one.description[:80] for one in action.parameters)
    fields = Fields(
        app,
        _joined(action.id),
        _joined(summary),
        _joined(route, heading, unique=True),
        _joined(text, parameters, explained, unique=True),
    )
    return Row(action.id, page, action.verb, summary, fields)


def _joined(*texts: str, unique: bool = False) -> str:
    found = terms(" ".join(texts))
    return " ".join((list(dict.fromkeys(found)) if unique else found)[:_DETAIL_TERMS])


def _mentions(page: Document) -> dict[str, str]:
    """What a page's prose says of each action, for those that do not describe themselves."""
    if all(action.description for action in page.actions.values()):
        return {}
    prose = _FENCE.sub("", page.source.decode(errors="replace").replace("\r\n", "\n"))
    found: dict[str, str] = {}
    for action, rest in _MENTION.findall(prose):
        if len(parts := _AFTER_USAGE.split(rest, maxsplit=1)) == 2:
            found.setdefault(action, re.sub(r"[`*|]", "", parts[1]).strip())
    return found
