"""Where each page is published. Paths are from the site's top, with no slash in front.

Every address that is written into a page is relative, so a site works under any prefix.
"""

import posixpath
import re
from collections.abc import Collection
from urllib.parse import quote, unquote

from string_runtime.documents.files import is_page

INDEX = "index.md"
_INDEXES = (INDEX, "string.md", "readme.md")
_ELSEWHERE = re.compile(r"[A-Za-z][\w+.-]*:|//")


def folder_of(path: str) -> str:
    """With its closing slash; empty at the top."""
    return path[: path.rfind("/") + 1]


def assign_routes(files: Collection[str]) -> dict[str, str]:
    """Each page's address for browsers. A folder that has no page of its own is given an index."""
    pages = [name for name in files if is_page(name)]
    owners: dict[str, str] = {}
    for index in _INDEXES:
        for name in pages:
            if posixpath.basename(name).lower() == index:
                owners.setdefault(folder_of(name), name)
    indexes = set(owners.values())
    for name in pages:
        if name not in indexes:
            stem = posixpath.splitext(name)[0]
            free = f"{stem}/" not in owners and stem not in files
            owners[f"{stem}/" if free else f"{name}.html"] = name
    owners.setdefault("", INDEX)
    for name in pages:
        while name := folder_of(name.rstrip("/")):
            owners.setdefault(name, name + INDEX)
    return {name: route for route, name in owners.items()}


def is_elsewhere(target: str) -> bool:
    return _ELSEWHERE.match(target) is not None


def split_target(target: str) -> tuple[str, str]:
    """The path, and the query and fragment that follow it."""
    path = re.split(r"[?#]", target, maxsplit=1)[0]
    return path, target[len(path) :]


def resolve(page: str, target: str) -> str:
    """The path that a link on `page` names. It begins with `..` when that is outside the site."""
    if not (path := unquote(split_target(target)[0])):
        return page
    path = posixpath.normpath(posixpath.join(folder_of(page), path).lstrip("/"))
    return "" if path == "." else path


def relative(origin: str, path: str) -> str:
    """The URL that leads from what is published at `origin` to `path`."""
    start, steps = origin.split("/")[:-1], path.split("/")
    while start and len(steps) > 1 and start[0] == steps[0]:
        start, steps = start[1:], steps[1:]
    return "../" * len(start) + quote("/".join(steps)) or "./"
