"""What has been learnt of one site: where it keeps Markdown, and whether it has an `llms.txt`."""

import re
import time
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from string_runtime.effects.http.request import resolve_url

_FRESH_SECONDS = 3600
_PAGES = 1000
_PAGE_PATH = re.compile(r"(?P<stem>.*?)(?P<end>/|\.html?|)", re.IGNORECASE)
_FILE = re.compile(r"\.[a-z][a-z0-9]{0,8}$", re.IGNORECASE)
_LISTED = re.compile(r"\]\(([^()\s]+\.md)\)")


def twins_of(url: str) -> list[str]:
    """Where static hosts put a page's Markdown, the more usual place first."""
    parts = urlsplit(url)
    path = _PAGE_PATH.fullmatch(parts.path or "/")
    if parts.query or not path or (not path["end"] and _FILE.search(parts.path)):
        return []
    stem, end = path["stem"], path["end"]
    paths = [f"{stem}.md"] if stem else []
    if end:
        paths.append(f"{stem}/index.md" if end == "/" else f"{stem}{end}.md")
    return [parts._replace(path=path).geturl() for path in paths]


@dataclass(slots=True)
class Site:
    """One web origin.

    probed:   Its first page has been seen, and with it a twin and `llms.txt` were looked for.
    twin:     Which of `twins_of` it has been seen to use, as an index; None for neither.
    llms:     The address of its `llms.txt`, if it has one.
    listed:   The Markdown addresses that `llms.txt` links to.
    markdown: For each page seen, the address of its Markdown; empty when it has none.
    """

    expires: float = field(default_factory=lambda: time.monotonic() + _FRESH_SECONDS)
    probed: bool = False
    twin: int | None = None
    llms: str = ""
    listed: frozenset[str] = frozenset()
    markdown: dict[str, str] = field(default_factory=dict)

    def expected(self, url: str) -> list[str]:
        """The addresses that are worth asking before the page itself."""
        if url in self.markdown:
            return [self.markdown[url]] if self.markdown[url] else []
        twins = twins_of(url)
        if listed := [twin for twin in twins if twin in self.listed]:
            return listed
        if self.twin is None:
            return []
        return twins[::-1] if self.twin else twins

    def learn(self, url: str, markdown: str) -> None:
        if len(self.markdown) >= _PAGES:
            self.markdown.clear()
        self.markdown[url] = markdown
        twins = twins_of(url)
        if markdown in twins and (len(twins) > 1 or self.twin is None):
            self.twin = twins.index(markdown)

    def learn_index(self, url: str, text: str) -> None:
        self.llms = url
        self.listed = frozenset(resolve_url(url, target) for target in _LISTED.findall(text))
