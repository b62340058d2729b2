"""What the SOURCE of `/install` names: a path, a URL, a place on GitHub or a bundled app."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

from string_runtime.effects.gate import UNRULED
from string_runtime.effects.walk import files_like
from string_runtime.errors import InvalidTarget, NotFound
from string_runtime.packages.github import GitHubPath, parse_github
from string_runtime.paths import path_of
from string_runtime.sfmd.words import did_you_mean
from string_runtime.store.packages import ENTRY

FOLDER = Path(__file__).parent.parent / "apps"
SCHEME = "bundled:"
SKILL = "SKILL.md"
_NAME_LIMIT = 64


def bundled_names() -> list[str]:
    return [page.partition("/")[0] for page in files_like(UNRULED, FOLDER, [f"*/{ENTRY}"])]


def offer_bundled(names: list[str]) -> str:
    return f"Ready to /install by name: {', '.join(names)}" if names else ""


@dataclass(frozen=True, slots=True)
class Location:
    """
    address: A spelling that means the same from any workspace.
    part:    Which one of the source's several apps is wanted.
    """

    address: str
    path: Path | None = None
    github: GitHubPath | None = None
    part: str = ""

    @property
    def source(self) -> str:
        """A folder and its front page are one source."""
        if self.path and self.path.name in (ENTRY, SKILL):
            return str(self.path.parent)
        return self.address

    def within(self, part: str) -> "Location":
        """One of its apps. A subfolder is a source of its own, however it was reached."""
        if not part:
            return self
        if self.path and self.path.is_dir():
            folder = Path(os.path.realpath(self.path / part))
            return Location(str(folder), folder)
        if self.github and not self.github.is_file:
            place = replace(self.github, path=f"{self.github.path}/{part}".strip("/"))
            return Location(place.address, github=place)
        return Location(f"{self.address}#{part}")

    @property
    def name(self) -> str:
        """A name for an app that declares none."""
        if self.path or self.github:
            steps = (self.github.segments if self.github else self.source.split("/"))[-2:]
        else:
            url = urlsplit(self.address)
            steps = [url.hostname or "", *filter(None, unquote(url.path).split("/"))][-2:]
        last = steps[0] if steps[-1] in (ENTRY, SKILL, "index.md") else steps[-1]
        return re.sub(r"\.(md|json|ya?ml|toml)$", "", last, flags=re.IGNORECASE)


def locate(typed: str, resolve: Callable[[str], Path]) -> Location:
    """`resolve` gives the path that the caller means by a word."""
    if typed.startswith(SCHEME):
        name = typed.removeprefix(SCHEME)
        if name not in bundled_names():
            raise NotFound(f"No app named {name!r} comes with String.", "/open app")
        return Location(typed, FOLDER / name)
    address, _, part = typed.partition("#")
    if github := parse_github(address):
        return Location(github.address, github=github, part=part)
    if re.match(r"https?://", address, re.IGNORECASE):
        return Location(address, part=part)
    if typed.startswith("file://"):
        address = typed = str(path_of(address))
    elif re.match(r"\w+://", typed):
        raise InvalidTarget("A source is a path, an http(s) URL or gh:OWNER/REPO.")
    elif resolve(typed).exists():
        address, part = typed, ""
    path = Path(os.path.realpath(resolve(address)))
    if not address or not path.exists():
        guess = did_you_mean(typed, bundled_names())
        raise NotFound(f"No file, folder or app named {typed}.{guess}", "/install --help")
    return Location(str(path), path, part=part)


def bundled_address(name: str) -> str | None:
    return SCHEME + name if name in bundled_names() else None


def package_name(wanted: str) -> str:
    """`wanted` as a name that a topic and a folder can have."""
    name = re.sub(r"[^A-Za-z0-9_-]+", "-", wanted).strip("-")[:_NAME_LIMIT].rstrip("-")
    if not name:
        raise InvalidTarget(f"{wanted[:40]!r} cannot be an app's name. Give one with --as NAME.")
    return name
