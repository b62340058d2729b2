"""Finding the action that a caller means, and running those that a page names itself."""

import json
from collections.abc import Sequence
from dataclasses import replace
from urllib.parse import parse_qsl, urldefrag

from string_runtime.actions.help import usage
from string_runtime.actions.paging import offer_more
from string_runtime.actions.running import run_action
from string_runtime.actions.signature import python_name
from string_runtime.calls.call import Call
from string_runtime.calls.result import Result, error_result
from string_runtime.documents.offers import invocation, missing_variables
from string_runtime.documents.owners import literal_hosts
from string_runtime.documents.page import Page, current_page, fetch
from string_runtime.documents.parts import PageDisplay
from string_runtime.errors import FormatError, NotAllowed, NotFound, StringError, Unsupported
from string_runtime.phrases import sentences, some
from string_runtime.sfmd.action import Action
from string_runtime.sfmd.document import Document
from string_runtime.sfmd.words import nearest
from string_runtime.trust.approvals import Question
from string_runtime.trust.origin import CALLER, Kind, Origin
from string_runtime.trust.remote import web_origin
from string_runtime.trust.rules import Denied

_NAMED_IN_ERRORS = 15
# Offered, never run: the caller may have meant an action of an app that is not open.
_HABITS = {
    **dict.fromkeys(("cat", "read", "view", "show", "get", "fetch", "cd"), "open"),
    **dict.fromkeys(("run", "bash", "sh", "shell"), "exec"),
    **dict.fromkeys(("apps", "tools", "list"), "open app"),
    "search": "find",
}


class UnknownAction(NotFound):
    """`known` are the ids that were there to choose from."""

    def __init__(self, name: str, known: Sequence[str]) -> None:
        super().__init__(f"No action {name[:80]} here.")
        self.known = known


async def find_action(
    call: Call, page: Page | None, name: str, *, in_topic: bool
) -> tuple[Page, Action]:
    """On the page itself, else anywhere in its app, else with `in_topic` in the topic's app."""
    if page and (action := _declared(page, name)):
        return page, action
    candidates = (page.origin.app if page else None, call.topic.app if in_topic else None)
    apps = dict.fromkeys(filter(None, candidates))
    for app in apps:
        if not call.packages.page_of(app, name):
            await call.services.notify("catch_up", app)
        if uri := call.packages.page_of(app, name):
            other = await fetch(call, uri, CALLER)
            if action := _declared(other, name):
                return other, action
    known = dict.fromkeys(page.actions if page else ())
    for app in apps:
        known |= dict.fromkeys(call.packages.action_ids(app))
    # A signature spells `list-items` as `list_items`.
    for action_id in known:
        if action_id != name and python_name(action_id) == name:
            return await find_action(call, page, action_id, in_topic=in_topic)
    raise UnknownAction(name, list(known))


def explain_unknown(
    call: Call, name: str, args: str, known: Sequence[str], prefix: str | None
) -> StringError:
    """What to say of a name that is no action. `prefix` is how the caller asked for one; without
    it they typed `/name`, and may have meant a verb."""
    verbs, word = call.services.verbs, name.lower()
    error = NotFound if prefix else Unsupported
    message = f"No action {name[:80]} here." if prefix else f"Unknown command /{name[:80]}."
    guess = nearest(name, [*known] if prefix else [*known, *verbs.names()])
    habit = _HABITS.get(word)
    if guess in known:
        spelled = f"{prefix or '/act.'}{guess}"
        return error(f"{message} Did you mean {spelled}?", f"{spelled} --help")
    hubs = verbs.hubs_with(word)
    if hubs and not prefix and not habit:
        hints = (f"in topic {hub}: /{name} {args}".rstrip() for hub in hubs)
        return error(f"/{name} is a verb of topic {' and of '.join(hubs)}.", *hints)
    if guess and not habit:
        return error(f"{message} Did you mean /{guess}?", f"/{guess} --help")
    for place in reversed(call.topic.history):
        package = call.packages.owner_of(place.uri)
        if package and call.packages.page_of(package.name, name):
            return error(message, f"/tool:{package.name}.{name} {args}")
    if habit and not prefix:
        return error(message, f"/{habit} {args}".rstrip())
    if known:
        listed = [f"{prefix or '/act.'}{each}" for each in known]
        message += f" Actions here: {some(listed, _NAMED_IN_ERRORS)}"
    return error(message, f"/find {name[:60]}", "/help")


async def follow_action_link(call: Call, target: str, via: Origin) -> Result:
    """`act:ID?name=value` runs an action of the page that wrote the link, on that page's word."""
    if via.kind is Kind.DATA:
        raise NotAllowed("A link in fetched content cannot run an action.")
    name, _, query = urldefrag(target).url.removeprefix("act:").partition("?")
    page = await current_page(call) if call.topic.place else None
    if not page or page.source.uri != via.uri:
        page = await fetch(call, via.uri, via)
    in_prose = page.document and _links_to(page.document, target)
    page, action = await find_action(call, page, name, in_topic=True)
    values = dict(parse_qsl(query, keep_blank_values=True))
    # In a view it looks like any link, and nobody has yet chosen to run this file.
    if in_prose and page.origin.kind is Kind.LOCAL and not action.is_http:
        raise NotAllowed(
            f"That link runs a program, and {page.label} is not installed. Only /act runs it.",
            f"/source {page.label}",
            sentences(invocation(call, page, action.id), json.dumps(values) if values else ""),
        )
    result = await run_action(call, page, action, json.dumps(values), typed=False)
    return await offer_more(call, result)


async def with_default_action(call: Call, page: Page, opened: Result) -> Result:
    """The result of opening a page, with that of its default action where it may run unasked."""
    action = page.document and page.actions.get(page.document.frontmatter.default)
    if not action or not isinstance(opened.display, PageDisplay):
        return opened
    offered = opened._replace(
        hints=(usage(action, invocation(call, page, action.id)), *opened.hints)
    )
    needs_more = any(each.needed for each in action.parameters) or missing_variables(call, page)
    if needs_more or call.only_looks or not _runs_unasked(page, action):
        return offered
    # Opening a page is no reason to disturb a person.
    person = call.gate.person and call.gate.person._replace(ask=_decline, consent=None)
    unasked = call._replace(gate=call.gate._replace(person=person))
    try:
        result = await offer_more(call, await run_action(unasked, page, action, "", typed=False))
    except Denied:
        call.record.decision, call.record.rule = "allowed", ""
        return offered
    except StringError as error:
        result = error_result(error)
    status = opened.status
    if result.code:
        status += f", but /act.{action.id} failed: {result.status}"
    display = replace(opened.display, default=result._replace(status="", numbered=False))
    if result.paging:
        opened = opened._replace(notices=(*opened.notices, *result.notices))
    return opened._replace(status=status, display=display, code=result.code, stderr=result.stderr)


def _declared(page: Page, name: str) -> Action | None:
    errors = page.document.errors if page.document else []
    if faults := [each.describe(page.label) for each in errors if each.action == name]:
        causes = "\n".join(faults)
        raise FormatError(f"Action {name} is disabled: {causes}", f"/source {page.label}")
    if name in page.actions:
        return page.actions[name]
    alike = [action for action in page.actions.values() if action.id.lower() == name.lower()]
    return alike[0] if len(alike) == 1 else None


def _links_to(document: Document, target: str) -> bool:
    return target in (*document.shortcuts.values(), *(link.target for link in document.links))


async def _decline(question: Question) -> str:
    return "no"


def _runs_unasked(page: Page, action: Action) -> bool:
    if page.origin.local:
        return page.origin.kind is Kind.INSTALLED
    hosts = literal_hosts(action, page.source.uri)
    return action.verb == "GET" and hosts == {web_origin(page.source.uri)}
