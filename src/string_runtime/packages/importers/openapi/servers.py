"""Where requests go."""

import re
from typing import Any
from urllib.parse import quote, urljoin, urlsplit

from string_runtime.errors import InvalidPayload
from string_runtime.packages.importers.openapi import swagger
from string_runtime.packages.importers.openapi.description import Description
from string_runtime.packages.importers.schema.documents import Node, mapping, sequence, text
from string_runtime.sfmd.action import literal

UNKNOWN = "$BASE_URL"

_ABSOLUTE = re.compile(r"https?://[^\s/?#]+", re.IGNORECASE)


def url_text(written: str) -> str:
    """Imported text for a URL template, where it stands for itself."""
    return literal(quote(written, safe="/:@!$&'()*+,;=%?[]|", errors="replace"))


class Servers:
    """`main` is the URL template before each path; `UNKNOWN` when the description gives none."""

    def __init__(self, description: Description, base_url: str | None) -> None:
        self._description = description
        self._fixed = base_url is not None
        root = description.root
        if base_url is None:
            declared = (
                swagger.servers(description) if description.is_swagger else root.get("servers")
            )
            self.main = self._first(declared or [{"url": "/"}]) or UNKNOWN
        elif _ABSOLUTE.match(base_url) and not re.search(r"[?#]", base_url):
            self.main = url_text(base_url.rstrip("/"))
        else:
            raise InvalidPayload("--base-url takes a URL such as https://api.example.com/v1.")

    def of(self, path_item: Node, operation: Node) -> str:
        own = operation.get("servers") or path_item.get("servers")
        return self._first(own) or self.main if own and not self._fixed else self.main

    def absolute(self, url: str) -> str:
        """A token URL may be relative to the server. Empty when that is unknown."""
        base = self.main.replace("\\$", "$") + "/"
        return url if _ABSOLUTE.match(url) else "" if self.main == UNKNOWN else urljoin(base, url)

    def _first(self, declared: Any) -> str:
        urls = [*filter(None, (self._url(mapping(server)) for server in sequence(declared)))]
        if not urls:
            return ""
        secure = "https:" + urls[0].removeprefix("http:")
        return url_text(secure if secure in urls else urls[0])

    def _url(self, server: Node) -> str:
        variables = mapping(server.get("variables"))

        def value(found: re.Match[str]) -> str:
            variable = mapping(variables.get(found[1]))
            values = (variable.get("default"), *sequence(variable.get("enum")))
            return next((text(each) for each in values if each is not None), found[0])

        url = re.sub(r"\{([^{}]*)\}", value, text(server.get("url")).strip())
        source = self._description.uri
        if url.startswith("//"):
            url = f"{'http' if source.startswith('http:') else 'https'}:{url}"
        elif re.match(r"[\w-]+(\.[\w-]+)*\.[a-z]{2,}(:\d+)?(/|$)", url):
            url = f"https://{url}"
        try:
            url = urljoin(source, url) if _ABSOLUTE.match(source) else url
            usable = _ABSOLUTE.match(url) and urlsplit(url).hostname and "{" not in url
        except ValueError:
            return ""
        return re.split("[?#]", url)[0].rstrip("/") if usable else ""
