"""What the SOURCE of `/install` names: a path, a URL, a place in a repository or a bundled app."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

from string_runtime.effects.gate import UNRULED
from string_runtime.effects.walk import files_like
from string_runtime.errors import InvalidTarget, NotFound
from string_runtime.packages.git import GitPath, is_bare, local_repository, parse_git
from string_runtime.packages.github import GitHubPath, one_spelling, parse_github
from string_runtime.paths import path_of
from string_runtime.sfmd.words import did_you_mean
from string_runtime.store.packages import ENTRY

FOLDER = Path(__file__).parent.parent / "apps"
SCHEME = "bundled:"
# Begins a source that is the command line or the URL of an MCP server, which nothing fetches.
COMMAND = "mcp:"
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
    git: GitPath | None = None

    @classmethod
    def in_git(cls, place: GitPath, part: str = "") -> "Location":
        return cls(place.address, git=place, part=part)

    @property
    def source(self) -> str:
        """A folder and its front page are one source."""
        if self.path and self.path.name in (ENTRY, SKILL):
            return str(self.path.parent)
        return self.git.source if self.git else one_spelling(self.address)

    def at(self, commit: str) -> "Location":
        """The same source, read at a commit of its repository."""
        if commit and self.git:
            return replace(self, git=replace(self.git, ref=commit))
        if commit and self.github:
            return replace(self, github=replace(self.github, ref=commit))
        return self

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
        if self.git:
            return Location.in_git(replace(self.git, path=f"{self.git.path}/{part}".strip("/")))
        return Location(f"{self.address}#{part}")

    @property
    def name(self) -> str:
        """A name for an app that declares none."""
        repository = self.github or self.git
        if repository:
            steps = repository.segments[-2:]
        elif self.path:
            steps = self.source.split("/")[-2:]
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
    if typed.startswith(COMMAND):
        return Location(typed)
    address, _, part = typed.partition("#")
    if github := parse_github(address):
        return Location(github.address, github=github, part=part)
    if git := _in_repository(typed, resolve):
        return Location.in_git(git, "" if part.startswith("subdirectory=") else part)
    if re.match(r"https?://", address, re.IGNORECASE):
        return Location(address, part=part)
    if typed.startswith("file://"):
        address = typed = str(path_of(address))
    elif re.match(r"\w+://", typed):
        raise InvalidTarget("A source is a path, an http(s) or git URL, or gh:OWNER/REPO.")
    elif resolve(typed).exists():
        address, part = typed, ""
    path = Path(os.path.realpath(resolve(address)))
    if not address or not path.exists():
        guess = did_you_mean(typed, bundled_names())
        raise NotFound(f"No file, folder or app named {typed}.{guess}", "/install --help")
    return Location(str(path), path, part=part)


def _in_repository(typed: str, resolve: Callable[[str], Path]) -> GitPath | None:
    """A git URL, or a path that leads into a bare repository."""
    if "://" in typed:
        return parse_git(typed)
    if (remote := parse_git(typed)) and not _is_there(typed, resolve):
        return remote
    repository = re.match(r"[^#]*?\.git(?=[/@#]|$)", typed)
    if repository and is_bare(folder := resolve(repository[0])):
        rest = typed[repository.end() :].partition("#")[0]
        return local_repository(os.path.realpath(folder) + rest)
    return None


def _is_there(typed: str, resolve: Callable[[str], Path]) -> bool:
    with suppress(InvalidTarget):  # A caller may have no workspace.
        return resolve(typed).exists()
    return False


def bundled_address(name: str) -> str | None:
    return SCHEME + name if name in bundled_names() else None


def package_name(wanted: str) -> str:
    """`wanted` as a name that a topic and a folder can have."""
    name = re.sub(r"[^A-Za-z0-9_-]+", "-", wanted).strip("-")[:_NAME_LIMIT].rstrip("-")
    if not name:
        raise InvalidTarget(f"{wanted[:40]!r} cannot be an app's name. Give one with --as NAME.")
    return name
