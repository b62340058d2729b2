"""Places on GitHub, and the REST requests that download them.

A folder comes as the repository's tarball: one request, with binaries and modes intact.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from urllib.parse import quote, unquote

from string_runtime.effects.http.request import Request
from string_runtime.errors import InvalidTarget

_REPOSITORY = r"(?P<owner>[\w-]+)/(?P<repo>[\w.-]+?)(?:\.git)?"
_PATH = r"(?:/(?P<path>[^?]*))?(?:\?.*)?"
_SHORT = re.compile(rf"gh:{_REPOSITORY}(?:/(?P<path>.*?))?(?:(?<!/)@(?P<ref>.+))?", re.ASCII)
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
_SECONDS = 300
_FILE = re.compile(r"\.(md|json|ya?ml|toml)$", re.IGNORECASE)
_FRONT_PAGE = re.compile(r"(?:^|/)(?:string|SKILL)\.md$")


@dataclass(frozen=True, slots=True)
class GitHubPath:
    """An empty `ref` is the default branch."""

    owner: str
    repo: str
    path: str = ""
    ref: str = ""

    @property
    def segments(self) -> list[str]:
        return [self.owner, self.repo, *filter(None, self.path.split("/"))]

    @property
    def address(self) -> str:
        return "gh:" + "/".join(self.segments) + (f"@{self.ref}" if self.ref else "")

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

    def _request(self, route: str, form: str, env: Mapping[str, str], limit: int) -> Request:
        headers = [("Accept", f"application/vnd.github.{form}")]
        if token := env.get("GITHUB_TOKEN") or env.get("GH_TOKEN"):
            headers.append(("Authorization", f"Bearer {token}"))
        url = f"{_api(env)}/repos/{self.owner}/{self.repo}/{route}"
        return Request("GET", url, tuple(headers), None, _SECONDS, limit, credentials=bool(token))


def parse_github(address: str) -> GitHubPath | None:
    """The place that a source names. A package's front page stands for its whole folder."""
    place = parse_github_file(address)
    return place and replace(place, path=_FRONT_PAGE.sub("", place.path))


def parse_github_file(address: str) -> GitHubPath | None:
    if address.startswith("gh:"):
        if not (found := _SHORT.fullmatch(address)):
            raise InvalidTarget("A GitHub source is written gh:OWNER/REPO[/PATH][@REF].")
        path, ref = found["path"] or "", found["ref"] or ""
    elif found := next(filter(None, (form.fullmatch(address) for form in _URLS)), None):
        path, ref = unquote(found["path"] or ""), unquote(found["ref"] or "")
    else:
        return None
    if {".", ".."} & {found["repo"], *path.split("/"), *ref.split("/")}:
        raise InvalidTarget("A GitHub source cannot hold `.` or `..`.")
    # GitHub ignores the case of owners and repositories, and a source has one spelling.
    owner, repo = found["owner"].lower(), found["repo"].lower()
    return GitHubPath(owner, repo, path.strip("/"), "" if ref == "HEAD" else ref)


def _api(env: Mapping[str, str]) -> str:
    """The variables of GitHub Actions and of the `gh` command."""
    if url := env.get("GITHUB_API_URL"):
        return url.rstrip("/")
    host = env.get("GH_HOST") or "github.com"
    return "https://api.github.com" if host == "github.com" else f"https://{host}/api/v3"
