"""Which packages an agent has installed, and where their pages are."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from string_runtime.errors import NotFound
from string_runtime.paths import inside, joined, path_of, real_path, uri_of
from string_runtime.sfmd.words import did_you_mean
from string_runtime.store.database import Database
from string_runtime.store.shelf import Shelf

ENTRY = "string.md"
_FRONT_PAGES = (ENTRY, "index.md", "")
_SELECT = (
    "SELECT name, kind, source, address, description, identity, fingerprint, options, link, staged"
    " FROM packages WHERE agent = ?"
)
_DECLARED_AT = f"""{_SELECT} AND link != '' AND EXISTS (
    SELECT 1 FROM package_actions WHERE package = packages.id AND page = ?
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


class Registry:
    """Every look-up is one indexed query, so none slows down as packages are added."""

    def __init__(self, database: Database, agent: str, home: Path) -> None:
        self.database = database
        self.agent = agent
        self.shelf = Shelf(home)

    def get(self, name: str) -> Package | None:
        row = self.database.execute(f"{_SELECT} AND name = ?", self.agent, name).fetchone()
        return self._package(*row) if row else None

    def require(self, name: str) -> Package:
        if package := self.get(name):
            return package
        rows = self.database.execute("SELECT name FROM packages WHERE agent = ?", self.agent)
        guess = did_you_mean(name, [row[0] for row in rows])
        raise NotFound(f"No app named {name!r} is installed.{guess}", "/open app", "/find WORDS")

    def summaries(self, kind: str = "%") -> list[tuple[str, str]]:
        """Each package's name and description."""
        select = "SELECT name, description FROM packages WHERE agent = ? AND kind LIKE ?"
        return self.database.execute(f"{select} ORDER BY name", self.agent, kind).fetchall()

    def all(self) -> list[Package]:
        rows = self.database.execute(f"{_SELECT} ORDER BY name", self.agent).fetchall()
        return [self._package(*row) for row in rows]

    def count(self) -> int:
        return int(self.database.value("SELECT count(*) FROM packages WHERE agent = ?", self.agent))

    def owner_of(self, uri: str) -> Package | None:
        """The package whose own document `uri` is."""
        uri = uri.partition("#")[0]
        if uri.startswith("file:"):
            return self._copy_at(path_of(uri))
        rows = self.database.execute(f"{_SELECT} AND link != ''", self.agent).fetchall()
        held = [row for row in rows if _holds(row[-2], uri)]
        if rows and not held:
            held = self.database.execute(_DECLARED_AT, self.agent, uri).fetchall()
        owners = [self._package(*row) for row in held]
        # The closest wins: a package's own front page, else the deepest folder.
        return max(owners, key=lambda owner: (owner.uri == uri, owner.uri.count("/")), default=None)

    def page_of(self, name: str, action_id: str) -> str | None:
        """The URI of the page that declares an action; the front page when several do."""
        page = self.database.value(
            "SELECT page FROM package_actions JOIN packages ON packages.id = package"
            " WHERE agent = ? AND name = ? AND action = ? ORDER BY package_actions.id",
            self.agent,
            name,
            action_id,
        )
        if page is None or (package := self.get(name)) is None:
            return None
        return _page_uri(package, page)

    def pages(self, package: Package) -> list[str]:
        """The URIs of the pages that declare its actions."""
        rows = self.database.execute(
            "SELECT DISTINCT page FROM package_actions JOIN packages ON packages.id = package"
            " WHERE agent = ? AND name = ? AND action != '' ORDER BY package_actions.id",
            self.agent,
            package.name,
        )
        return [_page_uri(package, row[0]) for row in rows]

    def action_ids(self, name: str) -> list[str]:
        """The actions of every page of a package."""
        rows = self.database.execute(
            "SELECT DISTINCT action FROM package_actions JOIN packages ON packages.id = package"
            " WHERE agent = ? AND name = ? AND action != '' ORDER BY package_actions.id",
            self.agent,
            name,
        )
        return [row[0] for row in rows]

    def settle(self, name: str) -> None:
        """Move a committed install's files into place, whether or not its installer lives."""
        with self.shelf.locked():
            where = "WHERE agent = ? AND name = ?"
            if staged := self.database.value(
                f"SELECT staged FROM packages {where}", self.agent, name
            ):
                self.shelf.place(staged, name)
                self.database.execute(
                    f"UPDATE packages SET staged = '' {where} AND staged = ?",
                    self.agent,
                    name,
                    staged,
                )

    def _copy_at(self, path: Path) -> Package | None:
        real, packages = real_path(path), self.shelf.packages
        name = inside(real, packages)
        if name is None and (f"/{packages.name}/" in real or os.path.islink(packages)):
            name = inside(real, real_path(packages))
        package = self.get(name.partition("/")[0]) if name else None
        return package if package and package.folder else None

    def _package(self, *row: Any) -> Package:
        name, kind, source, address, about, identity, fingerprint, options, link, staged = row
        if staged:
            self.settle(name)
        folder = None if link else joined(self.shelf.packages, name)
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
