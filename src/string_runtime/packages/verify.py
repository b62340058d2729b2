"""Checks a package's files where they are staged, before anything is installed."""

import posixpath
import re
from collections.abc import Mapping
from pathlib import Path

from string_runtime.body import PAGE_LIMIT
from string_runtime.documents.files import file_source, is_page, open_file
from string_runtime.errors import FormatError, InvalidTarget
from string_runtime.packages.contents import package_path
from string_runtime.packages.importers.importer import Draft, Page
from string_runtime.sfmd.action import Action
from string_runtime.sfmd.document import Document
from string_runtime.sfmd.parse import parse
from string_runtime.store.packages import ENTRY
from string_runtime.trust.origin import Kind, Origin

_ERRORS_SHOWN = 5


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
                _check_meant(name, pages[name], meant if isinstance(meant, Page) else Page(""))
    _check_format(pages)
    return pages


def _parse(path: Path) -> Document:
    open_file(path, PAGE_LIMIT)
    return parse(file_source(path, Origin(Kind.INSTALLED)).body.read())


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


def _check_meant(name: str, page: Document, meant: Page) -> None:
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
