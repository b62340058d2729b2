"""The catalogue's rows for a package: one for itself, and one for each action."""

import json
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple
from urllib.parse import quote, urljoin

from string_runtime.packages.summary import first_sentence, flatten
from string_runtime.sfmd.action import Action
from string_runtime.sfmd.document import Document
from string_runtime.sfmd.frontmatter import is_started_by_user
from string_runtime.sfmd.graphql import SELECT
from string_runtime.store.database import Database
from string_runtime.store.packages import ENTRY
from string_runtime.text.terms import terms, word_terms, words

_FIELD_TERMS = 120
_PARAMETERS = 30
_RETURNS_CHARACTERS = 400
_HOST = re.compile(r"https?://(?:[^/@]*@)?([\w.-]+)\.[a-z]+\b")
_FENCE = re.compile(r"^(`{3,}|~{3,})[^\n]*\n.*?^\1", re.MULTILINE | re.DOTALL)
# An action that a list item or a table row introduces, with the rest of that item.
_MENTION = re.compile(
    r"^[ \t>*|+\d.`-]*/act\.([\w-]+)(.*(?:\n[ \t]+(?![-*+] )\S.*)*)", re.MULTILINE
)
_AFTER_USAGE = re.compile(r"\s(?:—|–|--?|\|)\s|^[`*]*:\s")

_ADD = """
INSERT INTO term_counts VALUES (?, ?, ?)
ON CONFLICT (term) DO UPDATE SET apps = apps + excluded.apps, actions = actions + excluded.actions
"""
_PRUNE = "DELETE FROM term_counts WHERE term = ? AND apps + actions = 0"
_NEW_PACKAGE = """
INSERT INTO packages (
    agent, name, kind, source, address, link, description, actions, identity, options, fingerprint,
    staged
) VALUES (?, hex(randomblob(16)), '', '', '', '', '', 0, '', '{}', '', '')
"""
_RETIRE = """
UPDATE packages SET agent = ?, name = hex(randomblob(16)), staged = '' WHERE agent = ? AND name = ?
"""
_TERMS_OF = """
SELECT name, summary, action_terms.path, detail FROM json_each(?) AS ids
CROSS JOIN action_terms ON action_terms.rowid = ids.value
"""
# Every other command's commit waits for a transaction, and this many rows take a few ms.
_ROWS_A_TURN = 100


class Fields(NamedTuple):
    """The terms of an action or an app, separated by spaces. Only an action has a path."""

    name: str = ""
    summary: str = ""
    path: str = ""
    detail: str = ""


class IndexRow(NamedTuple):
    action: str
    page: str
    verb: str
    summary: str
    route: str
    fields: Fields


def index_rows(name: str, source: str, pages: Mapping[str, Document], link: str) -> list[IndexRow]:
    """The package's own row comes first. Of actions with one id, the first page's counts."""
    front = pages[ENTRY]
    about, tags = front.frontmatter.description, str(front.frontmatter.fields.get("tags", ""))
    summary = first_sentence(about or front.title)
    own = Fields(_app_names(name, source, pages), joined(summary, tags), "", joined(about))
    rows = {"": IndexRow("", link or ENTRY, "", summary, "", own)}
    for path, page in pages.items():
        mentions = _mentions(page)
        address = path
        if link:
            address = link if path == ENTRY else urljoin(link, quote(path))
        heading = "" if page is front else page.title
        for action in page.actions.values():
            if action.id not in rows:
                text = action.description or mentions.get(action.id, "")
                rows[action.id] = _row(action, address, heading, text)
    if is_started_by_user(front.frontmatter):
        return [row._replace(fields=Fields()) for row in rows.values()]
    return list(rows.values())


def joined(*texts: str) -> str:
    """The texts as a field."""
    return " ".join(list(dict.fromkeys(terms(" ".join(texts))))[:_FIELD_TERMS])


def _row(action: Action, page: str, heading: str, text: str) -> IndexRow:
    summary = first_sentence(text.partition("\n")[0])
    # Of a command, the plain words that it starts with, such as `gh issue view`.
    beside_route = r"^\w+://[^/]*|^\$\w+|\?.*" if action.is_http else r"(?s)(^| )\W.*|.*=.*"
    route = re.sub(beside_route, "", action.target)
    parameters = action.parameters[:_PARAMETERS]
    names = (f"{one.name} {' '.join(one.choices[:8])}" for one in parameters)
    about = (one.description[:80] for one in parameters)
    detail = joined(text[:1000], *names, action.returns[:_RETURNS_CHARACTERS], *about)
    if action.graphql:
        return _graphql_row(action, page, summary, detail)
    fields = Fields(joined(action.id), joined(summary), joined(route, heading), detail)
    return IndexRow(action.id, page, action.verb, summary, route if action.is_http else "", fields)


def _graphql_row(action: Action, page: str, summary: str, detail: str) -> IndexRow:
    """A query counts as a GET of its fields' path. The fields that it can select find it too."""
    operation, _, dotted = action.graphql.partition(" ")
    others = "".join(each.keys for each in action.parameters if each.name == SELECT)
    names = [word_terms(name) for name in words(f"{action.returns} {others}") if others]
    # `isArchived` as a whole is as telling as a step of a path, and its parts are not.
    compounds = dict.fromkeys(each[-1] for each in names if len(each) > 1)
    plain = dict.fromkeys([*detail.split(), *(each[0] for each in names if len(each) == 1)])
    fields = Fields(joined(action.id), joined(summary), " ".join(compounds), " ".join(plain))
    if operation == "query" and dotted:
        return IndexRow(action.id, page, "GET", summary, f"/{dotted.replace('.', '/')}", fields)
    return IndexRow(action.id, page, "", summary, "", fields)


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
    name = re.sub(r"[.](md|json|ya?ml|toml)|[?].*", "", file)
    return f"{folder} {name}" if "." in folder else name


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


def write_index(database: Database, holder: str, rows: Sequence[IndexRow]) -> int:
    """Index a new package, a few rows to a transaction, and give its id. It is out of sight."""
    package = 0
    starts = list(reversed(range(0, len(rows), _ROWS_A_TURN)))

    def write_some() -> bool:
        nonlocal package
        start = starts.pop()
        if not package:
            package = _write_app(database, holder, rows[0])
        _write_actions(database, package, rows[start : start + _ROWS_A_TURN])
        return bool(starts)

    database.in_turns(write_some)
    return package


def _write_app(database: Database, holder: str, row: IndexRow) -> int:
    package = database.execute(_NEW_PACKAGE, _out_of_sight(holder)).lastrowid or 0
    name, summary, _, detail = row.fields
    insert = "INSERT INTO app_terms (rowid, name, summary, detail) VALUES (?, ?, ?, ?)"
    database.execute(insert, package, name, summary, detail)
    _tally(database, [row.fields], [], 1)
    return package


def _write_actions(database: Database, package: int, rows: Sequence[IndexRow]) -> None:
    first = (database.value("SELECT max(id) FROM package_actions") or 0) + 1
    numbered = list(enumerate(rows, first))
    database.execute_many(
        "INSERT INTO package_actions (id, package, action, page, verb, summary, route)"
        " VALUES (?, ?, ?, ?, ?, ?, ?)",
        [(number, package, *row[:5]) for number, row in numbered],
    )
    database.execute_many(
        "INSERT INTO action_terms (rowid, app, name, summary, path, detail)"
        " VALUES (?, ?, ?, ?, ?, ?)",
        [(number, app_term(package), *row.fields) for number, row in numbered if row.action],
    )
    _tally(database, [], [row.fields for row in rows if row.action], 1)


def retire(database: Database, holder: str, name: str) -> None:
    """Take a package out of sight at once. `sweep_index` deletes its rows."""
    database.execute(_RETIRE, _out_of_sight(holder), holder, name)


def sweep_index(database: Database, holder: str) -> None:
    """Delete what is out of sight, which may be from before a crash. Hold the shelf exclusive."""
    select = "SELECT id FROM packages WHERE agent = ?"
    for (package,) in database.execute(select, _out_of_sight(holder)).fetchall():
        database.in_turns(partial(_forget_some, database, package))


def _forget_some(database: Database, package: int) -> bool:
    """Whether some of it is left. Triggers delete the terms of each row that goes."""
    select = "SELECT id FROM package_actions WHERE package = ? LIMIT ?"
    ids = database.execute(select, package, _ROWS_A_TURN).fetchall()
    listed = json.dumps([row[0] for row in ids])
    _tally(database, [], database.execute(_TERMS_OF, listed).fetchall(), -1)
    database.execute(
        "DELETE FROM package_actions WHERE id IN (SELECT value FROM json_each(?))", listed
    )
    if len(ids) == _ROWS_A_TURN:
        return True
    app = database.execute("SELECT name, summary, detail FROM app_terms WHERE rowid = ?", package)
    _tally(database, app.fetchall(), [], -1)
    database.execute("DELETE FROM packages WHERE id = ?", package)
    return False


def _out_of_sight(holder: str) -> str:
    """The holder of a package while its rows are written or deleted. No agent's id has a space."""
    return f" {holder}"


def app_term(package: int) -> str:
    """A term that no text gives."""
    return f"§{package}"


def _tally(
    database: Database, apps: Iterable[Iterable[str]], actions: Iterable[Iterable[str]], sign: int
) -> None:
    in_apps, in_actions = (
        Counter(term for fields in rows for term in {"", *" ".join(fields).split()})
        for rows in (apps, actions)
    )
    terms = sorted(in_apps | in_actions)
    database.execute_many(_ADD, [(it, sign * in_apps[it], sign * in_actions[it]) for it in terms])
    if sign < 0:
        database.execute_many(_PRUNE, [(term,) for term in terms])
