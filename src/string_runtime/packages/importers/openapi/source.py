"""Recognises an OpenAPI description, without parsing it."""

import asyncio
import re
from urllib.parse import urlsplit

from string_runtime.packages.importers.importer import Draft, Importer, Offer
from string_runtime.packages.manifest import opens_an_object

_JSON_VERSION = re.compile(rb"""(?:openapi|swagger)["']?\s*:\s*["']?\d""")
_YAML_VERSION = re.compile(rb"""[\r\n\xbf] *+["']?(?:openapi|swagger)["']?[ \t]*:[ \t]*["']?\d""")
_YAML_INFO = re.compile(rb"""[\r\n\xbf] *+["']?(?:info|paths)["']?[ \t]*:""")
_PAGES = (".md", ".markdown", ".html", ".htm")


def _recognises(offer: Offer) -> bool:
    if (offer.response and not offer.response.ok) or urlsplit(offer.uri).path.lower().endswith(
        _PAGES
    ):
        return False
    if opens_an_object(offer.data):
        declares = b'"paths"' in offer.data or b'"info"' in offer.data
        return declares and _JSON_VERSION.search(offer.data) is not None
    lines = b"\n" + offer.data
    # A page that shows a description has it in a fence.
    version = _YAML_VERSION.search(lines)
    in_fence = version and b"\n```" in lines[: version.start()]
    return bool(version and not in_fence and _YAML_INFO.search(lines))


async def _convert(offer: Offer) -> list[Draft]:
    from string_runtime.packages.importers.openapi.app import openapi_app

    read = offer.blocking_reader()
    return [
        await asyncio.to_thread(openapi_app, offer.data, offer.uri, offer.name, read, offer.options)
    ]


OPENAPI = Importer("OpenAPI", _recognises, _convert, {"--base-url": "URL", "--auth": "KIND"})
