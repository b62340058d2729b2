"""What passes the checker, and would still be missing or broken in the built site."""

import os
from collections.abc import Iterator
from contextlib import suppress

from string_runtime.errors import StringError
from string_runtime.packages.checking import Finding
from string_runtime.sfmd.check_links import may_be_absent
from string_runtime.sfmd.document import Document
from string_runtime.sfmd.lines import LineIndex
from string_runtime.sfmd.problem import Problem
from string_runtime.sfmd.raw_html import elements_in, targets_in
from string_runtime.site.markup import is_allowed_address, is_allowed_element
from string_runtime.site.site import Site, is_elsewhere, resolve, split_target

_SHOWN_OF_TARGET = 60


def site_problems(site: Site) -> Iterator[Finding]:
    """All are warnings."""
    documents = {}
    for name in site.routes.keys() & site.files:
        # The checker reports a page that cannot be read.
        with suppress(StringError, OSError):
            documents[name] = site.document(name)
    back_ends = {
        _first_step(resolve(name, action.target))
        for name, document in documents.items()
        for action in document.actions.values()
        if action.is_http and not is_elsewhere(action.target)
    }
    for name, document in sorted(documents.items()):
        lines = LineIndex(document.source)
        found = [*_lost_elements(document), *_lost_targets(site, name, document, back_ends)]
        for start, cause, fix in sorted(found):
            problem = Problem(lines.at(start), cause, fix, warning=True)
            yield Finding(site.folder.root / name, problem)


def _lost_elements(document: Document) -> Iterator[tuple[int, str, str]]:
    """Each tag once. An `<svg>` or a `<form>` stands for what is inside it."""
    seen = set()
    closed_at = 0
    for start, tag, _ in elements_in(document):
        if is_allowed_element(tag) or start < closed_at:
            continue
        closed_at = document.source.find(f"</{tag}>".encode(), start)
        if tag not in seen:
            seen.add(tag)
            fix = "Put it in an .html file and link to that, or in backticks to show it as text."
            yield start, f"<{tag}> is left out of the page.", fix


def _lost_targets(
    site: Site, name: str, document: Document, back_ends: set[str]
) -> Iterator[tuple[int, str, str]]:
    directives = [(each.start, each.target) for each in document.directives]
    for start, target in [*directives, *targets_in(document)]:
        path = resolve(name, target)
        if not is_allowed_address(target):
            cause = f"{target[:_SHOWN_OF_TARGET]} is left out of the page."
            yield start, cause, "Link to a file, or to an http, mailto or tel address."
        elif is_elsewhere(target) or site.publishes(path):
            continue
        elif os.path.exists(site.folder.root / path):
            yield start, f"{target} is not published with the site.", "Link to its URL."
        elif _is_unchecked(target) and _first_step(path) not in back_ends:
            yield start, f"The site has no {target}.", "Correct the path, or give the whole URL."


def _is_unchecked(target: str) -> bool:
    """The checker does not know where a site's top is, so it lets such an address pass."""
    return may_be_absent(split_target(target)[0])


def _first_step(path: str) -> str:
    return path.partition("/")[0]
