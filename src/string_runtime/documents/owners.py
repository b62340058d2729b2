"""Whose variables a document may see."""

from urllib.parse import urljoin

from string_runtime.calls.call import Call
from string_runtime.documents.page import Page
from string_runtime.sfmd.action import TEMPLATE_PART, Action
from string_runtime.trust.origin import Kind
from string_runtime.trust.remote import web_origin
from string_runtime.trust.secrets import Owner, Stored

NOBODY = ""


def owner_of(page: Page) -> str:
    """An app, a web origin, or local files at large."""
    if page.package:
        return f"app:{page.package.name}"
    return web_origin(page.source.uri) or "local"


def current_owner(call: Call) -> str:
    """Who a `{variable}` that is set now belongs to."""
    if not (place := call.topic.place):
        if not (app := call.topic.app):
            return NOBODY
        return f"app:{package.name if (package := call.packages.get(app)) else app}"
    package = call.packages.owner_of(place.uri)
    return f"app:{package.name}" if package else web_origin(place.uri) or "local"


def variables_for(call: Call, page: Page) -> dict[str, str]:
    """A local document also sees what the caller set with nothing open."""
    owners = (NOBODY, owner_of(page)) if page.origin.local else (owner_of(page),)
    found = (call.topic.variables.get(owner, {}) for owner in owners)
    return {name: value for each in found for name, value in each.items() if name[0] != "_"}


def stored_for(call: Call, page: Page) -> dict[str, Stored]:
    if not (package := page.package):
        return {}
    owner = Owner.of(package)
    return call.services.secrets.entries(owner, call.config_of(package.name))


def secrets_for(call: Call, page: Page, action: Action) -> dict[str, str]:
    """A linked app's page can change at any time, so its secrets go only where they were pinned."""
    stored = stored_for(call, page)
    if page.origin.kind is not Kind.LINKED:
        return {name: entry.value for name, entry in stored.items()}
    hosts = literal_hosts(action, page.source.uri)
    return {
        name: entry.value
        for name, entry in stored.items()
        if entry.plain or (hosts and hosts <= set(entry.hosts))
    }


def literal_hosts(action: Action, base: str) -> set[str]:
    """The web origins that an action reaches; none when any of them is not fixed."""
    signing = (each.name for way in action.auth for each in way if each.kind == "oauth")
    hosts = set()
    for url in (action.target, *signing):
        try:
            spellings = {
                web_origin(urljoin(base, TEMPLATE_PART.sub(filler, url))) for filler in "12"
            }
        except ValueError:
            return set()
        if len(spellings) > 1 or "" in spellings or TEMPLATE_PART.match(url):
            return set()
        hosts |= spellings
    return hosts
