"""The runtime's HTTP client and its memory of the web, as the verbs use them."""

import textwrap
from typing import TYPE_CHECKING
from urllib.parse import urljoin, urlsplit

from string_runtime.body import load_module
from string_runtime.calls.call import Call
from string_runtime.calls.services import Services
from string_runtime.documents.web.manifests import OpenedManifests
from string_runtime.effects.http.request import Request, Response, encode_url
from string_runtime.errors import InvalidTarget, LoadError, NotFound
from string_runtime.formats.source import Source
from string_runtime.sfmd.words import quote
from string_runtime.trust.origin import Origin
from string_runtime.trust.remote import web_origin

if TYPE_CHECKING:
    from string_runtime.documents.web.opening import Get, Web
    from string_runtime.effects.http.client import Http

_PAGE_SECONDS = 20
_SHELL_TEXT = 400


async def http(services: Services) -> "Http":
    await load_module("string_runtime.effects.http.client")
    return services.get(_start_http)


async def web(services: Services) -> "Web":
    await load_module("string_runtime.documents.web.opening")
    return services.get(_start_web)


def browser(call: Call) -> "Get":
    """Sends this call's requests for pages."""
    seconds = call.topic.setting("page_seconds", _PAGE_SECONDS)

    async def get(request: Request, origin: Origin) -> Response:
        timed = request if request.timeout else request._replace(timeout=seconds)
        client = await http(call.services)
        return await client.send(timed, origin, call.gate, call.caller.env, browsing=True)

    return get


async def fetch_page(call: Call, url: str, origin: Origin) -> Source:
    """What `/open` shows for a web address that `origin` asked for."""
    url = web_address(url)
    pages, get = await web(call.services), browser(call)
    from string_runtime.effects.http.errors import Refused, TimedOut

    manifests = call.services.get(OpenedManifests)
    if member := await manifests.member(call.topic.id, url, origin, pages, get):
        return member
    search = f"/find WORDS {urljoin(url, '/')}"
    try:
        served = await pages.open(url, origin, get)
    except TimedOut as error:
        longer = 3 * call.topic.setting("page_seconds", _PAGE_SECONDS)
        raise LoadError(error.message, f"/set {{_page_seconds}} = {longer}") from error
    except Refused as error:
        raise LoadError(error.message, _after_refusal(error.status, url, search)) from error
    except NotFound as error:
        raise NotFound(error.message, search) from error
    source, llms = served.source, pages.site(served.url).llms
    hints = (f"/open {quote(llms)}",) if llms and llms != source.uri else ()
    if served.scripted:
        shown = textwrap.shorten(source.body.text(), _SHELL_TEXT, placeholder="…")
        cause = (
            "This page needs JavaScript, which String does not run. Try the site's API or"
            " another of its pages, or render it with a headless browser in a shell."
        )
        if shown:
            cause += f"\nWithout it, it says: {shown}"
        raise LoadError(cause, *hints, search)
    if entry := await manifests.entry(call.topic.id, source, pages, get):
        return entry
    return source._replace(hints=source.hints + hints) if hints else source


def _after_refusal(status: int, url: str, search: str) -> str:
    if status == 401:
        # `/open` signs in nowhere; an app for the site can hold a key.
        return f"/find {urlsplit(url).hostname}"
    return f"/open {quote(url)}" if status in (408, 429) or status >= 500 else search


def web_address(typed: str) -> str:
    url = encode_url(typed)
    if not web_origin(url):
        raise InvalidTarget("A web address must start with http:// or https:// and a host.")
    return url


def _start_http(_: Services) -> "Http":
    from string_runtime.effects.http.client import Http

    return Http()


def _start_web(_: Services) -> "Web":
    from string_runtime.documents.web.opening import Web

    return Web()
