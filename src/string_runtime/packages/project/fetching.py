"""Fetching the apps of one entry of a project's list, as the lock pins them."""

import asyncio
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from string_runtime.calls.call import Call
from string_runtime.errors import Conflict, InvalidPayload, LoadError, NotFound, StringError, Unset
from string_runtime.formats.table import is_page
from string_runtime.packages.git import GitPath
from string_runtime.packages.importers.importer import HOW_TO_SIGN_IN, Draft, Importer, content_of
from string_runtime.packages.importers.mcp.app import ServerDraft
from string_runtime.packages.importers.openapi.app import chosen_ways
from string_runtime.packages.importers.table import MCP
from string_runtime.packages.installer import fetcher_for
from string_runtime.packages.location import COMMAND, Location, package_name
from string_runtime.packages.naming import Plan, make_plans
from string_runtime.packages.project.listing import Order, Pin, project_packages
from string_runtime.packages.project.pinning import digest
from string_runtime.packages.project.sharing import (
    filled,
    locate_entry,
    shared_source,
    source_of,
    variables,
    without_secrets,
)
from string_runtime.packages.recognise import Fetched, read_source, recognise
from string_runtime.packages.report import setting_hint
from string_runtime.paths import without_login
from string_runtime.phrases import sentences, some
from string_runtime.sfmd.frontmatter import read_frontmatter
from string_runtime.sfmd.parse import parse
from string_runtime.store.packages import ENTRY
from string_runtime.store.project_files import LOCK_FILE
from string_runtime.trust.secrets import Owner

# The config under which a secret from a source's URL is stored. No topic can name it, so the
# app's own programs never get the key to the place that they came from.
DOWNLOAD = "#download"
_HAS_A_SERVER = re.compile(r"(?i)https?://|[${]")


@dataclass(frozen=True, slots=True)
class Ready:
    """An app that has been fetched.

    entry: What the list has, or is to have.
    taken: The secrets that were taken out of its URLs, and are not the app's own.
    had_secret: A secret was written into the order.
    """

    plan: Plan
    importer: Importer | None
    entry: Order
    pin: Pin
    taken: Mapping[str, str]
    had_secret: bool


async def fetch_entry(
    call: Call, entry: Order, pin: Pin | None, scratch: Path, *, update: bool
) -> Ready:
    """A pin that was made for another source does not count, nor any in an `update`."""
    shared, taken = without_secrets(call, entry)
    if pin and pin.order == entry:
        # It is shared as it stands, even if one person keeps a part of it, such as a host, secret.
        shared, taken = entry, {}
    if update:
        pin = None
    commit_pin = pin if pin and pin.holds_for(shared) else None
    fetched = await _fetch(call, shared, taken, commit_pin, scratch, own={})
    drafts = fetched.found.drafts
    if len(drafts) > 1:
        drafts = [each for each in drafts if package_name(each.name).lower() == entry.name.lower()]
        if len(drafts) != 1:
            parts = some([draft.part for draft in fetched.found.drafts], 12)
            raise InvalidPayload(f"Its source has several apps. End it with one #PART of: {parts}.")
        fetched = fetched._replace(found=replace(fetched.found, drafts=drafts))
    (app,) = await _ready(call, shared, taken, fetched, is_new=False)
    if pin and pin.holds_for(app.pin.order) and pin.sha256 != app.pin.sha256:
        raise Conflict(
            f"Its source no longer holds what {LOCK_FILE} pins. If the change is meant, pin it.",
            f"/install {entry.name} --project --update",
        )
    return replace(app, entry=entry)


async def fetch_new(call: Call, order: Order, scratch: Path) -> list[Ready]:
    """The apps of a source that the caller typed, who may have set values to fetch it with."""
    shared, taken = without_secrets(call, order)
    source = locate_entry(call, shared.source).source
    own = call.services.secrets.values(Owner(call.caller.agent, order.name, source))
    fetched = await _fetch(call, shared, taken, None, scratch, own=own)
    return await _ready(call, shared, taken, fetched, is_new=True)


async def _fetch(
    call: Call,
    shared: Order,
    taken: Mapping[str, str],
    pin: Pin | None,
    scratch: Path,
    *,
    own: Mapping[str, str],
) -> Fetched:
    secrets, holder = call.services.secrets, project_packages(call).holder
    owner = Owner(holder, shared.name, locate_entry(call, shared.source).source)
    values = {**own, **secrets.values(owner, DOWNLOAD), **secrets.values(owner), **taken}
    for name, value in taken.items():  # They are not stored yet, and a failure may repeat them.
        secrets.conceal(name, value, owner)
    order = filled(shared, values)
    location = _as_pinned(locate_entry(call, order.source), pin)
    lacking = [name for name in _needed_to_fetch(shared) if name not in values]
    try:
        fetched = await read_source(
            fetcher_for(call, values), location, order.options, order.link, scratch
        )
    except (LoadError, NotFound) as error:
        cause = error.message.removesuffix(HOW_TO_SIGN_IN).strip()
        wants_login = cause != error.message or variables(shared.source)
        if not (lacking and wants_login):
            raise
        raise _unset(call, shared, lacking, cause) from error
    offer, found = fetched.offer, fetched.found
    unfilled = variables(order.source, *order.options.values())
    if found.importer is MCP and variables(shared.source, *shared.options.values()):
        # A server's values are filled in at each use, so its app keeps their names.
        uri = shared.source if offer.response else offer.uri
        found = await recognise(replace(offer, uri=uri, options=shared.options), order.link)
    elif found.importer is not MCP and unfilled:
        raise _unset(call, shared, unfilled)
    elif found.link and order.link is None and _works_as_a_copy(found.drafts[0]):
        found = await recognise(offer, link=False)  # Only a copy stays as it was pinned.
    return fetched._replace(found=found)


def _as_pinned(location: Location, pin: Pin | None) -> Location:
    if pin is None or not pin.commit or location.path:
        return location
    if not location.github and (location.part or not location.git):
        # What such an address means was found out when it was pinned.
        git = location.git or GitPath(location.address.rstrip("/"))
        location = Location.in_git(replace(git, path=pin.folder))
    return location.at(pin.commit)


def _needed_to_fetch(order: Order) -> list[str]:
    """The values that a source behind a login may ask for."""
    names = variables(order.source)
    if "--auth" in order.options and order.source.lower().startswith("http"):
        ways = chosen_ways(order.options["--auth"])
        names += (name for credential in ways[0] for name in credential.variables)
    return names


def _unset(call: Call, order: Order, names: list[str], cause: str = "") -> StringError:
    app, message = order.name, sentences(cause, Unset(*names).message)
    if not app:
        return StringError(message, "/install SOURCE --project --as NAME", code=Unset.default_code)
    # A plain /set would go to whichever other app has the name now.
    own = call.packages.held_by(call.caller.agent).get(app)
    hints = [setting_hint(app, names[0], "--project " if own and call.packages.listed(app) else "")]
    old = project_packages(call).get(app)
    if old and old.source != source_of(call, order):
        hints.insert(0, f"/uninstall {app}")
    return StringError(message, *hints, code=Unset.default_code)


def _works_as_a_copy(draft: Draft) -> bool:
    """A copy could run programs, which a link cannot, and has no server for relative URLs."""
    pages = (parse(content_of(file)) for name, file in draft.files.items() if is_page(name))
    actions = (action for page in pages for action in page.actions.values())
    return all(action.is_http and _HAS_A_SERVER.match(action.target) for action in actions)


async def _ready(
    call: Call, shared: Order, taken: Mapping[str, str], fetched: Fetched, *, is_new: bool
) -> list[Ready]:
    found, first = fetched.found, fetched.found.drafts[0]
    had_secret = bool(taken)
    if isinstance(first, ServerDraft) and first.secrets and fetched.offer.response:
        had_secret = True
        shared = replace(shared, source=first.server.url)  # Its importer has found more secrets.
    location = locate_entry(call, shared.source)
    if git := fetched.location.git:
        git = replace(git, url=without_login(git.url))
        location = Location.in_git(git, fetched.location.part)
    plans = make_plans(
        project_packages(call), location, found, shared.options, name=shared.name, kind=shared.kind
    )
    ready = []
    for plan in plans:
        own, entry = location.within(plan.draft.part), shared
        if is_new:
            declared = read_frontmatter(content_of(plan.draft.files[ENTRY]))[0].type.lower()
            entry = replace(entry, name=plan.name, kind="" if plan.kind == declared else plan.kind)
        if is_new and not variables(shared.source):
            entry = replace(entry, source=shared_source(call, own))
        sha256 = await asyncio.to_thread(digest, fetched, plan.draft, entry.source)
        pin = Pin(entry, sha256, fetched.offer.commit, own.git.path if own.git else "")
        if found.importer is MCP:
            secrets = {**plan.draft.secrets, **taken}
            if not is_new and shared.source.startswith(COMMAND):
                # A list's `${TOKEN}` is not the environment's, but the app's.
                secrets = dict(taken)
            draft = replace(plan.draft, secrets=secrets)
            ready.append(Ready(replace(plan, draft=draft), MCP, entry, pin, {}, had_secret))
        else:
            ready.append(Ready(plan, found.importer, entry, pin, taken, had_secret))
    return ready
