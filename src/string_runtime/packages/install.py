"""Verifying, installing and removing. These block, so they run in a thread with its own connection.

An install is: stage the files, verify them, see what the app can do, index it out of sight, commit,
move into place.
"""

import json
import os
import posixpath
import re
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from string_runtime.documents.files import read_page, with_parts
from string_runtime.effects.files import read_unasked
from string_runtime.effects.gate import UNRULED
from string_runtime.effects.staging import package_path, write_files
from string_runtime.errors import FormatError, InvalidTarget, StringError
from string_runtime.formats.table import is_page
from string_runtime.packages.abilities import Abilities, abilities
from string_runtime.packages.contents import fingerprint
from string_runtime.packages.importers.importer import Draft, WrittenPage, as_file
from string_runtime.packages.naming import Plan, check_replaces
from string_runtime.packages.search.index import (
    IndexRow,
    index_rows,
    retire,
    sweep_index,
    write_index,
)
from string_runtime.packages.signed import powers, signer
from string_runtime.sfmd.action import Action
from string_runtime.sfmd.document import Document
from string_runtime.sfmd.frontmatter import read_frontmatter
from string_runtime.sfmd.parse import parse
from string_runtime.store.packages import ENTRY, Package, Registry
from string_runtime.store.shelf import Stage
from string_runtime.trust.updates import Standing, Updates

_ERRORS_SHOWN = 5
NOTES = "import-notes.txt"
_PENDING = "SELECT staged FROM packages WHERE staged != ''"


def verify(folder: Path, draft: Draft, *, imported: bool) -> dict[str, Document]:
    """The package's pages by path, front page first. Raises unless all are fit to install."""
    pages = {}
    for given in sorted(draft.files, key=lambda name: (name != ENTRY, name.count("/"))):
        name = package_path(given)
        # What lies under `page.md.source/` is read as part of that page.
        if is_page(name) and not re.search(r"(^|/)node_modules/|\.md\.source/", name):
            pages[name] = _parse(folder / name)
            _check_includes(name, pages[name])
            if imported:
                meant = draft.files[given]
                _check_meant(
                    name, pages[name], meant if isinstance(meant, WrittenPage) else WrittenPage("")
                )
    _check_format(pages)
    return pages


def _parse(path: Path) -> Document:
    read = partial(read_page, UNRULED)
    return parse(with_parts(path, read(path), read))


def _check_format(pages: Mapping[str, Document]) -> None:
    errors = [error.describe(name) for name, page in pages.items() for error in page.errors]
    if errors:
        rest = [f"… and {len(errors) - _ERRORS_SHOWN} more."] * (len(errors) > _ERRORS_SHOWN)
        raise FormatError("\n".join(["Not installed.", *errors[:_ERRORS_SHOWN], *rest]))


def _check_includes(name: str, page: Document) -> None:
    for directive in page.directives:
        target = posixpath.normpath(posixpath.join(posixpath.dirname(name), directive.target))
        if directive.kind == "include" and target.startswith(("../", "/")):
            raise InvalidTarget(f"{name}:{directive.line}: the include leads out of the package.")


def _check_meant(name: str, page: Document, meant: WrittenPage) -> None:
    """Imported text must have added nothing to what the importer wrote, and hidden none of it."""
    found = {_essence(action) for action in page.actions.values()}
    differing = sorted(each[0] for each in found ^ set(map(_essence, meant.actions)))
    directives = [(each.kind, each.target) for each in page.directives]
    if differing:
        fault = f"the action {differing[0]}"
    elif directives != list(meant.directives):
        fault = "a directive"
    elif page.templates or page.shortcuts or page.frontmatter.default != meant.default:
        fault = "a template, a shortcut or a default action"
    else:
        return
    cause = f" {page.errors[0].describe(name)}" if page.errors else ""
    raise FormatError(f"Not installed: in {name}, {fault} is not as the importer meant it.{cause}")


def _essence(action: Action) -> tuple[str, str, str, tuple[str, ...]]:
    names = tuple(parameter.name for parameter in action.parameters)
    return action.id, action.verb, action.target, names


@dataclass(frozen=True, slots=True)
class Installed:
    """
    replaced: The version that was there before.
    kept:     Where that version's files are now, when somebody had edited them.
    was:      That version's number, if it had one.
    """

    package: Package
    pages: Mapping[str, Document]
    abilities: Abilities
    replaced: Package | None
    kept: Path | None
    standing: Standing
    was: str


class _Verified(NamedTuple):
    """A version that is staged, and fit to be committed."""

    plan: Plan
    stage: Stage | None
    pages: Mapping[str, Document]
    key: bytes
    powers: list[str]
    rows: Sequence[IndexRow]
    fingerprint: str


class _Replaced(NamedTuple):
    """The version that a commit replaces, as `Installed` tells of it."""

    package: Package | None
    kept: Path | None
    version: str


def install(registry: Registry, plans: Sequence[Plan]) -> list[Installed]:
    """All or none: every app is verified first, and one transaction commits them."""
    with ExitStack() as stack:
        verified = []
        for plan in plans:
            stage = None if plan.in_place else stack.enter_context(registry.shelf.stage())
            folder = _write(plan, stage) if stage else registry.shelf.packages / plan.name
            key = b"" if plan.link or plan.imported else signer(folder, plan.draft)
            Updates(registry.database).check_key(plan.owner, key)
            try:
                pages = verify(folder, plan.draft, imported=plan.imported)
            except StringError as error:
                raise error.about(plan.name) if len(plans) > 1 else error from None
            able = powers(folder, plan.draft, pages, plan.link)
            rows = index_rows(plan.name, plan.source, pages, plan.link)
            digest = fingerprint(stage.files) if stage else ""
            verified.append(_Verified(plan, stage, pages, key, able, rows, digest))
        with registry.shelf.exclusive():
            try:
                return _commit(registry, verified)
            finally:
                _sweep(registry)


def rehearse(registry: Registry, plan: Plan) -> None:
    """Raises if its files would not be fit to install. Nothing of them stays."""
    with registry.shelf.stage() as stage:
        verify(_write(plan, stage), plan.draft, imported=plan.imported)


def uninstall(registry: Registry, name: str, *, purge: bool, keep_values: bool) -> Path | None:
    """Returns the package's folder when it stays, because somebody wrote or edited it."""
    with registry.shelf.exclusive(), registry.shelf.stage() as stage:
        package = registry.require(name)
        keep = not purge and _edited(registry, package.name, package)
        with registry.database.transaction(synced=True):
            retire(registry.database, registry.holder, package.name)
            if not keep_values:
                Updates(registry.database).forget(registry.holder, package.name)
        if not keep:
            with registry.shelf.locked():
                registry.shelf.place(stage.name, package.name)
        _sweep(registry)
    return package.folder if keep else None


def _sweep(registry: Registry) -> None:
    """What a full disk leaves out of sight does no harm, and goes with the next install."""
    with suppress(sqlite3.OperationalError):
        sweep_index(registry.database, registry.holder)


def _write(plan: Plan, stage: Stage) -> Path:
    folder = stage.files
    if plan.link:
        # A linked app's pages are only read, so the version that is placed stays empty.
        folder = folder.with_name("linked")
    files = {name: as_file(content) for name, content in plan.draft.files.items()}
    if plan.imported and plan.draft.notes:
        files[NOTES] = "".join(f"{note}\n" for note in plan.draft.notes).encode(errors="replace")
    write_files(files, folder)
    return folder


def _commit(registry: Registry, verified: Sequence[_Verified]) -> list[Installed]:
    """Call with the shelf exclusive."""
    database = registry.database
    replaced = [_make_way(registry, each) for each in verified]
    indexed = {
        each.plan.name: write_index(database, each.plan.holder, each.rows) for each in verified
    }
    with database.transaction(synced=True):
        standings = [_record(registry, each, indexed[each.plan.name]) for each in verified]
    stages = {each.plan.name: each.stage for each in verified if each.stage}
    for stage in stages.values():
        stage.pending = True
    for name, stage in stages.items():
        registry.settle(name)
        stage.pending = False
    registry.shelf.sweep([row[0] for row in database.execute(_PENDING)])
    installed = []
    for new, old, standing in zip(verified, replaced, standings, strict=True):
        package = registry.require(new.plan.name)
        able = abilities(new.pages.values(), new.plan.link)
        installed.append(
            Installed(package, new.pages, able, old.package, old.kept, standing, old.version)
        )
    return installed


def _make_way(registry: Registry, new: _Verified) -> _Replaced:
    plan, kept = new.plan, None
    old = registry.get(plan.name)
    check_replaces(old, plan)
    Updates(registry.database).check_key(plan.owner, new.key)
    if new.stage and _edited(registry, plan.name, old):
        kept = registry.shelf.set_aside(plan.name)
    return _Replaced(old, kept, _version(old))


def _record(registry: Registry, new: _Verified, package: int) -> Standing:
    """Bring the indexed `package` into sight, in place of any other of its name."""
    database, plan, stage = registry.database, new.plan, new.stage
    record = {
        "agent": plan.holder,
        "name": plan.name,
        "kind": plan.kind,
        "source": plan.source,
        "address": plan.address,
        "link": plan.link,
        "description": new.rows[0].summary,
        "actions": len(new.rows) - 1,
        "identity": plan.identity,
        "options": json.dumps(dict(plan.options)),
        "fingerprint": new.fingerprint,
        "staged": stage.name if stage else "",
        "pin": plan.pin,
    }
    retire(database, registry.holder, plan.name)
    standing = Updates(database).record(plan.owner, new.key, new.powers)
    columns = ", ".join(f"{name} = ?" for name in record)
    database.execute(f"UPDATE packages SET {columns} WHERE id = ?", *record.values(), package)
    return standing


def _version(package: Package | None) -> str:
    front = package.folder / ENTRY if package and package.folder else None
    if not front or not front.is_file():
        return ""
    return read_frontmatter(read_unasked(UNRULED, front).read())[0].version


def _edited(registry: Registry, name: str, package: Package | None) -> bool:
    """Whether the folder holds anything but what an install put there."""
    folder = registry.shelf.packages / name
    return os.path.isdir(folder) and (package is None or fingerprint(folder) != package.fingerprint)
