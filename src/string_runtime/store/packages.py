"""Which packages an agent has installed, and where their pages are."""

import copy
import json
import os
import sqlite3
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from string_runtime.errors import NotFound
from string_runtime.paths import inside, joined, path_of, real_path, uri_of
from string_runtime.sfmd.words import did_you_mean
from string_runtime.store.database import Database
from string_runtime.store.holders import OF_AGENT, SEEN, folder_of, holder_of
from string_runtime.store.introduction import introduce_apps
from string_runtime.store.project_files import listed_name
from string_runtime.store.shelf import PROJECTS, Shelf

ENTRY = "string.md"
_FRONT_PAGES = (ENTRY, "index.md", "")
_COLUMNS = (
    "agent, name, kind, source, address, description, identity, fingerprint, options, pin, link,"
    " staged"
)
_SELECT = f"SELECT {_COLUMNS} FROM packages WHERE {SEEN}"
_ACTIONS = f"package_actions JOIN packages ON packages.id = package WHERE {SEEN} AND name = ?3"
_IN_ORDER = "ORDER BY package_actions.id"
_DECLARED_AT = f"""{_SELECT} AND link != '' AND EXISTS (
    SELECT 1 FROM package_actions WHERE package = packages.id AND page = ?3
)"""


class Package(NamedTuple):
    """An installed app or tool.

    source:      Where it came from, in one spelling. Its secrets are bound to this.
    address:     What a reinstall reads: the source, or the one file of it that was asked for.
    identity:    `namespace/name` from its frontmatter, or empty when it names no namespace.
    fingerprint: Of its files as installed, to tell when somebody has edited them.
    options:     The flags that it was imported with.
    uri:         Its front page.
    folder:      Its files; None when it is linked.
    holder:      The agent, or the agent within a project, whose it is.
    pin:         For a project's, which entry of the lock it was installed from.
    """

    name: str
    kind: str
    source: str
    address: str
    description: str
    identity: str
    fingerprint: str
    options: Mapping[str, str]
    uri: str
    folder: Path | None
    holder: str
    pin: str


class Registry:
    """An agent's packages. In a `project`, that project's too, which hide any of the same name.

    Every look-up is one indexed query, so none slows down as packages are added.

    holders: The nearer and the farther holder whose packages it sees, which may be one.
    holder:  The farther, for whom it installs, on its `shelf`.
    """

    def __init__(
        self, database: Database, agent: str, home: Path, project: Path | None = None
    ) -> None:
        self.database = database
        self.agent = self.holder = agent
        self.holders = (holder_of(agent, project) if project else agent, agent)
        self.shelf = Shelf(home)
        self._project = project

    def held_by(self, holder: str) -> "Registry":
        """The packages of that holder alone."""
        alone = copy.copy(self)
        alone.holder, alone.holders = holder, (holder, holder)
        alone.shelf = Shelf(self.shelf.home, folder_of(holder))
        return alone

    def through(self, database: Database) -> "Registry":
        """The same packages, by another connection."""
        same = copy.copy(self)
        same.database = database
        return same

    def of_project(self) -> "Registry":
        """The project's packages alone; outside any project, the agent's."""
        return self.held_by(self.holders[0])

    def shelf_of(self, package: Package | None) -> Shelf:
        return self.held_by(package.holder).shelf if package else self.shelf

    def listed(self, name: str) -> str | None:
        """The project's spelling of `name`, if it lists such an app, installed or not."""
        return listed_name(self._project, name) if self._project else None

    def get(self, name: str) -> Package | None:
        row = self._query(f"{_SELECT} AND name = ?3", name).fetchone()
        return self._package(*row) if row else None

    def require(self, name: str) -> Package:
        if package := self.get(name):
            return package
        if self.listed(name):
            raise NotFound(f"The project lists {name}, which is not installed yet.", "/install")
        rows = self._query(f"SELECT name FROM packages WHERE {SEEN}")
        guess = did_you_mean(name, [row[0] for row in rows])
        raise NotFound(f"No app named {name!r} is installed.{guess}", "/open app", "/find WORDS")

    def summaries(self, kind: str = "%") -> list[tuple[str, str]]:
        """Each package's name and description."""
        select = f"SELECT name, description FROM packages WHERE {SEEN} AND kind LIKE ?3"
        return self._query(f"{select} ORDER BY name", kind).fetchall()

    def introduction(self) -> str:
        return introduce_apps(self.database.execute, self.holders, self._project)

    def all(self) -> list[Package]:
        rows = self._query(f"{_SELECT} ORDER BY name").fetchall()
        return [self._package(*row) for row in rows]

    def everywhere(self) -> list[Package]:
        """The agent's own packages, and those that it has in any project."""
        select = f"SELECT {_COLUMNS} FROM packages WHERE {OF_AGENT} ORDER BY agent, name"
        return [self._package(*row) for row in self.database.execute(select, self.agent).fetchall()]

    def count(self) -> int:
        return int(self._query(f"SELECT count(*) FROM packages WHERE {SEEN}").fetchone()[0])

    def owner_of(self, uri: str) -> Package | None:
        """The package whose own document `uri` is."""
        uri = uri.partition("#")[0]
        if uri.startswith("file:"):
            return self._copy_at(path_of(uri))
        rows = self._query(f"{_SELECT} AND link != ''").fetchall()
        held = [row for row in rows if _holds(row[-2], uri)]
        if rows and not held:
            held = self._query(_DECLARED_AT, uri).fetchall()
        owners = [self._package(*row) for row in held]
        # The closest wins: a package's own front page, else the deepest folder.
        return max(owners, key=lambda owner: (owner.uri == uri, owner.uri.count("/")), default=None)

    def hides(self, uri: str) -> bool:
        """Whether `uri` is a page of a package that is out of sight here."""
        if self.owner_of(uri):
            return False
        if uri.startswith(f"{uri_of(self.shelf.top)}/{PROJECTS}/"):
            return True
        return self.held_by(self.agent).owner_of(uri) is not None

    def page_of(self, name: str, action_id: str) -> str | None:
        """The URI of the page that declares an action; the front page when several do."""
        page = self.database.value(
            f"SELECT page FROM {_ACTIONS} AND action = ?4 {_IN_ORDER}",
            *self.holders,
            name,
            action_id,
        )
        if page is None or (package := self.get(name)) is None:
            return None
        return _page_uri(package, page)

    def pages(self, package: Package) -> list[str]:
        """The URIs of the pages that declare its actions."""
        select = f"SELECT DISTINCT page FROM {_ACTIONS} AND action != '' {_IN_ORDER}"
        rows = self._query(select, package.name)
        return [_page_uri(package, row[0]) for row in rows]

    def action_ids(self, name: str) -> list[str]:
        """The actions of every page of a package."""
        select = f"SELECT DISTINCT action FROM {_ACTIONS} AND action != '' {_IN_ORDER}"
        return [row[0] for row in self._query(select, name)]

    def settle(self, name: str) -> None:
        """Move a committed install's files into place, whether or not its installer lives."""
        with self.shelf.locked():
            where = "WHERE agent = ? AND name = ?"
            if staged := self.database.value(
                f"SELECT staged FROM packages {where}", self.holder, name
            ):
                self.shelf.place(staged, name)
                self.database.execute(
                    f"UPDATE packages SET staged = '' {where} AND staged = ?",
                    self.holder,
                    name,
                    staged,
                )

    def _query(self, sql: str, *values: object) -> sqlite3.Cursor:
        return self.database.execute(sql, *self.holders, *values)

    def _copy_at(self, path: Path) -> Package | None:
        real, packages = real_path(path), self.shelf.top
        name = inside(real, packages)
        if name is None and (f"/{packages.name}/" in real or os.path.islink(packages)):
            name = inside(real, real_path(packages))
        if not name:
            return None
        steps = name.split("/")
        folder = steps[:3] if steps[0] == PROJECTS else steps[:1]
        package = self.get(folder[-1])
        # Another holder's package may have the same name.
        if package and package.folder and package.folder.parent == joined(packages, *folder[:-1]):
            return package
        return None

    def _package(self, holder: str, *row: Any) -> Package:
        name, kind, source, address, about, identity, fingerprint, options, pin, link, staged = row
        registry = self if holder == self.holder else self.held_by(holder)
        if staged:
            registry.settle(name)
        folder = None if link else joined(registry.shelf.packages, name)
        uri = uri_of(joined(folder, ENTRY)) if folder else link
        return Package(
            name,
            kind,
            source,
            address,
            about,
            identity,
            fingerprint,
            json.loads(options),
            uri,
            folder,
            holder,
            pin,
        )


def _page_uri(package: Package, page: str) -> str:
    return f"{uri_of(package.folder)}/{quote(page)}" if package.folder else page


def _holds(link: str, uri: str) -> bool:
    """A linked front page owns its folder; any other, only the pages that it led to."""
    folder, _, file = link.partition("?")[0].rpartition("/")
    address = uri.partition("?")[0]
    if file not in _FRONT_PAGES:
        return uri == link
    return address.startswith(folder + "/") and ".." not in unquote(address).split("/")
