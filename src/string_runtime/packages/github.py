"""Places on GitHub, and the REST requests that download them.

A folder comes as the repository's tarball: one request, with binaries and modes intact.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from urllib.parse import quote, unquote, urlsplit

from string_runtime.effects.http.request import Request
from string_runtime.errors import InvalidTarget
from string_runtime.packages.git import FRONT_PAGE

_REPOSITORY = r"(?P<owner>[\w-]+)/(?P<repo>[\w.-]+?)(?:\.git)?"
_PATH = r"(?:/(?P<path>[^?]*))?(?:\?.*)?"
_SHORT = re.compile(
    rf"gh:(?P<host>github\.com/)?{_REPOSITORY}(?:/(?P<path>.*?))?(?:(?<!/)@(?P<ref>.+))?", re.ASCII
)
_URLS = (
    re.compile(
        rf"(?:https?://)?(?:www\.)?github\.com/{_REPOSITORY}"
        rf"(?:/?|/(?:tree|blob|raw)/(?:refs/(?:heads|tags)/)?(?P<ref>[^/?]+){_PATH})"
    ),
    re.compile(
        rf"(?:https?://)?raw\.githubusercontent\.com/{_REPOSITORY}"
        rf"/(?:refs/(?:heads|tags)/)?(?P<ref>[^/]+){_PATH}"
    ),
)
_PUBLIC = "github.com"
_SECONDS = 300
_FILE = re.compile(r"\.(md|json|ya?ml|toml)$", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class GitHubPath:
    """An empty `ref` is the default branch.

    names_host: The address said github.com, so `GH_HOST` has no say, as with the `gh` command.
    """

    owner: str
    repo: str
    path: str = ""
    ref: str = ""
    names_host: bool = False

    @property
    def segments(self) -> list[str]:
        return [self.owner, self.repo, *filter(None, self.path.split("/"))]

    @property
    def address(self) -> str:
        steps = [_PUBLIC, *self.segments] if self.names_host else self.segments
        return "gh:" + "/".join(steps) + (f"@{self.ref}" if self.ref else "")

    @property
    def url(self) -> str:
        """An address against which its files' relative references resolve."""
        ref = quote(self.ref or "HEAD", safe="")
        return f"https://github.com/{self.owner}/{self.repo}/blob/{ref}/{quote(self.path)}"

    @property
    def is_file(self) -> bool:
        return bool(_FILE.search(self.path))

    def tarball(self, env: Mapping[str, str], limit: int) -> Request:
        return self._request(f"tarball/{quote(self.ref)}".rstrip("/"), "json", env, limit)

    def contents(self, env: Mapping[str, str], limit: int) -> Request:
        query = f"?ref={quote(self.ref, safe='')}" if self.ref else ""
        return self._request(f"contents/{quote(self.path)}{query}", "raw+json", env, limit)

    def server(self, env: Mapping[str, str]) -> tuple[str, tuple[str, ...]]:
        """The API's address, and the variables whose token is meant for that server."""
        usual = ("GITHUB_TOKEN", "GH_TOKEN")
        if url := env.get("GITHUB_API_URL"):
            # In GitHub Actions the token is for the server that runs the job.
            job_host = urlsplit(env.get("GITHUB_SERVER_URL", "")).hostname or _PUBLIC
            if self.names_host and job_host != _PUBLIC:
                return f"https://api.{_PUBLIC}", ("GH_TOKEN",)
            return url.rstrip("/"), usual
        host = _PUBLIC if self.names_host else env.get("GH_HOST", "").strip().lower() or _PUBLIC
        if host == _PUBLIC or host.endswith(".ghe.com"):
            return f"https://api.{host}", usual
        return f"https://{host}/api/v3", ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")

    def _request(self, route: str, form: str, env: Mapping[str, str], limit: int) -> Request:
        headers = [("Accept", f"application/vnd.github.{form}")]
        api, token_names = self.server(env)
        if token := next(filter(None, map(env.get, token_names)), None):
            headers.append(("Authorization", f"Bearer {token}"))
        url = f"{api}/repos/{self.owner}/{self.repo}/{route}"
        return Request("GET", url, tuple(headers), None, _SECONDS, limit, credentials=bool(token))


def one_spelling(address: str) -> str:
    """A URL and the short form are one source, to which the same secrets are bound."""
    return re.sub(r"^gh:github\.com/", "gh:", address)


def parse_github(address: str) -> GitHubPath | None:
    """The place that a source names. A package's front page stands for its whole folder."""
    place = parse_github_file(address)
    return place and replace(place, path=FRONT_PAGE.sub("", place.path))


def parse_github_file(address: str) -> GitHubPath | None:
    if address.startswith("gh:"):
        if not (found := _SHORT.fullmatch(address)):
            raise InvalidTarget("A GitHub source is written gh:OWNER/REPO[/PATH][@REF].")
        path, ref = found["path"] or "", found["ref"] or ""
        names_host = bool(found["host"])
    elif found := next(filter(None, (form.fullmatch(address) for form in _URLS)), None):
        path, ref = unquote(found["path"] or ""), unquote(found["ref"] or "")
        names_host = True
    else:
        return None
    if {".", ".."} & {found["repo"], *path.split("/"), *ref.split("/")}:
        raise InvalidTarget("A GitHub source cannot hold `.` or `..`.")
    # GitHub ignores the case of owners and repositories, and a source has one spelling.
    owner, repo = found["owner"].lower(), found["repo"].lower()
    return GitHubPath(owner, repo, path.strip("/"), "" if ref == "HEAD" else ref, names_host)
