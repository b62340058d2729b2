"""Places in git repositories, as people write them: `URL[/PATH][@REF]`.

The URL ends with `.git`, or else `//` parts it from the path. An http(s) URL with neither needs
`git+` before it. The `#subdirectory=PATH` of pip and the `?ref=REF` of Terraform are read too.
"""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from string_runtime.errors import InvalidTarget
from string_runtime.paths import without_login

_URL = re.compile(r"(?i)(git\+)?(?P<server>(?P<scheme>https?|ssh|git|file)://[^/]*)(?P<rest>/.*)")
# As scp has it: `git@host:team/apps`. With no user, only `.git` tells it from a word with a colon.
_SCP = re.compile(
    r"(?P<server>[\w.-]+@[\w.-]+:|[\w.-]+:(?=\S*\.git(?:[/@?]|$)))(?!//)(?P<rest>\S+)", re.ASCII
)
_REF = re.compile(r"(?:(?<!/)@|\?ref=)(?P<ref>.+)$")
_END_OF_URL = re.compile(r"(?<=\.git)(?:/+|$)|//")
FRONT_PAGE = re.compile(r"(?:^|/)(?:string|SKILL)\.md$")
_GITLAB_PAGE = re.compile(r"(?P<url>https?://.+?)/-/tree/(?P<ref>[^/?]+)(?P<path>[^?]*)(\?.*)?")
_SUBDIRECTORY = "#subdirectory="


@dataclass(frozen=True, slots=True)
class GitPath:
    """`url` is what git is given. An empty `ref` is the default branch."""

    url: str
    path: str = ""
    ref: str = ""

    def __post_init__(self) -> None:
        if {".", ".."} & set(self.path.split("/")):
            raise InvalidTarget("A path in a repository cannot hold `.` or `..`.")
        if re.search(r"^[-+]|[\s:*^~\0]", self.ref):
            raise InvalidTarget(f"{self.ref[:80]!r} is no branch, tag or commit.")
        if re.match(r"(\w+://)?([^/]*@)?-", self.url):
            raise InvalidTarget("A repository's host cannot begin with `-`.")

    @property
    def segments(self) -> list[str]:
        return [*filter(None, re.split("[/:]", f"{self.url.removesuffix('.git')}/{self.path}"))]

    @property
    def source(self) -> str:
        """The same for every ref, so that an app keeps its stored values when it is upgraded."""
        return self._spelled(without_login(self.url))

    @property
    def address(self) -> str:
        return self._spelled(self.url) + (f"@{self.ref}" if self.ref else "")

    def _spelled(self, url: str) -> str:
        separator = "/" if url.endswith(".git") else "//"
        place = url + separator + self.path
        # GitHub's own addresses would be read by its API.
        is_plain = url.endswith(".git") and "github.com" not in url.lower()
        if url.lower().startswith("http") and not is_plain:
            place = f"git+{place}"
        return place.rstrip("/")


def parse_git(typed: str) -> GitPath | None:
    """The place that a source names, unless it is no git URL. Its `#PART` is not read."""
    address = typed.partition("#")[0]
    subdirectory = typed.partition(_SUBDIRECTORY)[2]
    if page := _GITLAB_PAGE.fullmatch(address):
        return _place(f"{page['url']}.git", page["path"], unquote(page["ref"]))
    found = _URL.fullmatch(address) or _SCP.fullmatch(address)
    if not found:
        return None
    scheme, rest = found.groupdict().get("scheme", "ssh").lower(), found["rest"]
    is_declared = address.lower().startswith("git+")
    if scheme == "file":
        return local_repository(unquote(rest), subdirectory, is_declared=is_declared)
    rest, ref = _without_ref(rest)
    repository, *path = _END_OF_URL.split(rest, maxsplit=1)
    if scheme.startswith("http") and not (is_declared or repository.endswith(".git")):
        return None
    return _place(found["server"] + repository.rstrip("/"), "/".join([*path, subdirectory]), ref)


def local_repository(typed: str, below: str = "", *, is_declared: bool = False) -> GitPath | None:
    """The place that an absolute path names. A folder in a working tree is only a folder."""
    rest, ref = (typed, "") if os.path.exists(typed) else _without_ref(typed)
    path = Path(rest)
    is_meant = is_declared or ref or "//" in rest
    for folder in (path, *path.parents):
        has_tree = os.path.exists(folder / ".git")
        if is_bare(folder) or (has_tree and (is_meant or folder == path)):
            inner = "/".join([*path.relative_to(folder).parts, below])
            return _place(folder.as_uri(), inner, ref)
    return None


def is_bare(folder: Path) -> bool:
    return os.path.isfile(folder / "HEAD") and os.path.isdir(folder / "objects")


def _without_ref(rest: str) -> tuple[str, str]:
    found = _REF.search(rest)
    return (rest[: found.start()], found["ref"]) if found else (rest, "")


def _place(url: str, path: str, ref: str) -> GitPath:
    """A package's front page stands for its whole folder."""
    steps = "/".join(filter(None, unquote(path).split("/")))
    return GitPath(url, FRONT_PAGE.sub("", steps), "" if ref == "HEAD" else ref)
