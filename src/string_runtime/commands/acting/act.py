"""`/act` and `/tool:`: finding the action that the caller means."""

import json
import re
from dataclasses import replace
from urllib.parse import parse_qsl, urldefrag

from string_runtime.actions.help import describe, usage, wants_help
from string_runtime.body import Body
from string_runtime.commands.acting.perform import perform
from string_runtime.commands.calls.call import Call
from string_runtime.commands.calls.command import Command
from string_runtime.commands.calls.registry import registry
from string_runtime.commands.pages.banner import describe_missing, missing_variables
from string_runtime.commands.pages.owners import literal_hosts
from string_runtime.commands.pages.page import Page, current_page, fetch
from string_runtime.commands.pages.results import as_body, error_view, render_result
from string_runtime.errors import (
    FormatError,
    InvalidPayload,
    NotAllowed,
    NotFound,
    StringError,
    Unsupported,
)
from string_runtime.paths import joined
from string_runtime.sfmd.action import Action
from string_runtime.sfmd.document import Document
from string_runtime.sfmd.words import nearest
from string_runtime.trust.approvals import Question
from string_runtime.trust.origin import CALLER, Kind, Origin
from string_runtime.trust.remote import web_origin
from string_runtime.trust.rules import Denied
from string_runtime.view.frame import clip
from string_runtime.view.view import Form, View

_NAMED_IN_ERRORS = 15
# Offered, never run: the caller may have meant an action of an app that is not open.
_HABITS = {
    **dict.fromkeys(("cat", "read", "view", "show", "get", "fetch", "cd"), "open"),
    **dict.fromkeys(("run", "bash", "sh", "shell"), "exec"),
    **dict.fromkeys(("apps", "tools", "list"), "open app"),
    "search": "find",
}


async def act(call: Call) -> View:
    """`/act`, `/act ID`, `/act.ID`, and `/ID` where no verb has that name."""
    name, args = re.sub(r"(?i)^act(\.|$)", "", call.verb), call.args
    if not name and args and not args.startswith("-"):
        name, args = (*args.split(None, 1), "")[:2]
    page = await current_page(call)
    if name:
        return await _call(call, *await _find(call, page, name), args, "/act.")
    if not page or not page.document or not page.document.actions:
        raise NotFound("No actions here.", "/find WORDS", "/open app")
    return _list(list(page.document.actions.values()), "/act.", in_full=bool(args))


async def tool(call: Call) -> View:
    """`/tool:APP[:CONFIG][.ID]` runs an action from any topic, and leaves its document alone."""
    address, args = call.verb.partition(":")[2], call.args
    if not address:
        address, args = (*args.split(None, 1), "", "")[:2]
    app, _, name = address.partition(".")
    if not re.fullmatch(r"[\w-]+(:[\w-]+)*", app):
        raise InvalidPayload("Usage: /tool:APP.ID ARGS", "/find WORDS")
    package, _, config = app.partition(":")
    found = registry(call).get(package)
    if not found and (loose := joined(call.home, "tools", f"{package}.md")).is_file():
        page = await fetch(call, loose.as_uri(), CALLER)
    else:
        page = await fetch(call, (found or registry(call).require(package)).uri, CALLER)
    call.config = config or None
    prefix = f"/tool:{app}."
    default = page.document.frontmatter.default if page.document else ""
    if not name and not default:
        actions = list(page.document.actions.values()) if page.document else []
        listing = _list(actions, prefix, in_full=False)
        if args.strip() in ("--help", "-h"):
            return listing
        return listing._replace(status=f"{app} has no default action.", code="INVALID_PAYLOAD")
    page, action = await _find(call, page, name or default, prefix)
    is_tool = page.document and page.document.frontmatter.type == "tool"
    if is_tool and not wants_help(action, args) and (missing := missing_variables(call, page)):
        raise InvalidPayload(describe_missing(call, page, missing))
    return await _call(call, page, action, args, prefix)


async def follow_action_link(call: Call, target: str, via: Origin) -> View:
    """`act:ID?name=value` runs an action of the page that wrote the link, on that page's word."""
    if via.kind is Kind.DATA:
        raise NotAllowed("A link in fetched content cannot run an action.")
    name, _, query = urldefrag(target).url.removeprefix("act:").partition("?")
    page = await current_page(call) if call.topic.place else None
    if not page or page.source.uri != via.uri:
        page = await fetch(call, via.uri, via)
    in_prose = page.document and _offers(page.document, target)
    page, action = await _find(call, page, name)
    args = json.dumps(dict(parse_qsl(query, keep_blank_values=True)))
    # In a view it looks like any link, and nobody has yet chosen to run this file.
    if in_prose and page.origin.kind is Kind.LOCAL and not action.is_http:
        raise NotAllowed(
            f"That link runs a program, and {page.label} is not installed. Only /act runs it.",
            f"/source {page.label}",
            f"/act.{action.id} {args}".removesuffix(" {}"),
        )
    return await perform(call, page, action, args, "/act.", typed=False)


def _offers(document: Document, target: str) -> bool:
    return target in (*document.shortcuts.values(), *(link.target for link in document.links))


async def with_default_action(call: Call, page: Page, view: View) -> View:
    """The view of a page, followed by its default action's result where its origin allows that."""
    document = page.document
    if not document or not (action := document.actions.get(document.frontmatter.default)):
        return view
    needs_more = any(each.needed for each in action.parameters) or missing_variables(call, page)
    offered = view._replace(hints=(usage(action, f"/act.{action.id}"), *view.hints[1:]))
    if needs_more or not _runs_unasked(page, action):
        return offered
    # Opening a page is no reason to disturb a person.
    unasked = replace(call, guard=replace(call.guard, ask=_decline))
    call.output = lambda: unasked.output() if unasked.output else Body.of(b"")
    try:
        result = await perform(unasked, page, action, "", "/act.", typed=False)
    except Denied:
        return offered
    except StringError as error:
        result = error_view(call, error)
    call.guard.intent, call.guard.origin = unasked.guard.intent, unasked.guard.origin
    result = await render_result(call, result) if result.text is None else result
    parts = (as_body(view.text), Body.of("\n\n---\n\n"), as_body(result.text))
    failure = f"{view.status}, but /act.{action.id} failed: {result.status}"
    return view._replace(
        status=failure if result.code else view.status,
        text=Body.joined(chunk for part in parts for chunk in part.chunks())
        if parts[2].size
        else view.text,
        code=result.code,
        after=result.after,
        images=result.images,
        hints=result.hints or view.hints,
        read=None,
    )


async def _decline(question: Question) -> str:
    return "no"


def _runs_unasked(page: Page, action: Action) -> bool:
    if page.origin.local:
        return page.origin.kind is Kind.INSTALLED
    hosts = literal_hosts(action, page.source.uri)
    return action.verb == "GET" and hosts == {web_origin(page.source.uri)}


async def _call(call: Call, page: Page, action: Action, args: str, prefix: str) -> View:
    invocation = prefix + action.id
    if wants_help(action, args):
        call.app = page.origin.app or ""
        text = describe(action, invocation, args, page.origin.app)
        return View(text=text, form=Form.TEXT, hints=(usage(action, invocation),))
    return await perform(call, page, action, args, prefix, typed=True)


def _list(actions: list[Action], prefix: str, *, in_full: bool) -> View:
    if in_full:
        text = "\n\n".join(describe(action, prefix + action.id) for action in actions)
    else:
        rows = ((prefix + action.id, clip(action.description, 80)) for action in actions)
        text = "\n".join(" — ".join(filter(None, row)) for row in rows)
    return View(text=text, hints=(f"{prefix}ID {'ARGS' if in_full else '--help'}",))


async def _find(
    call: Call, page: Page | None, name: str, prefix: str = "/act."
) -> tuple[Page, Action]:
    """On the page itself, else anywhere in its app, else anywhere in the topic's app."""
    apps = [app for app in (page and page.origin.app, prefix == "/act." and call.topic.app) if app]
    if page and (action := _declared(page, name)):
        return page, action
    for app in dict.fromkeys(apps):
        if uri := registry(call).page_of(app, name):
            other = await fetch(call, uri, CALLER)
            if action := _declared(other, name):
                return other, action
    known = list(page.document.actions) if page and page.document else []
    known += (each for app in apps for each in registry(call).action_ids(app))
    raise _unknown(call, name, list(dict.fromkeys(known)), prefix)


def _declared(page: Page, name: str) -> Action | None:
    if not (document := page.document):
        return None
    if faults := [each for each in document.errors if each.action == name]:
        causes = "\n".join(fault.describe(page.label) for fault in faults)
        raise FormatError(f"Action {name} is disabled: {causes}", f"/source {page.label}")
    alike = [each for each in document.actions if each.lower() == name.lower()]
    return document.actions.get(name) or (document.actions[alike[0]] if len(alike) == 1 else None)


def _unknown(call: Call, name: str, known: list[str], prefix: str) -> StringError:
    explicit = re.match(r"(?i)(act|tool)\b|open$", call.verb)
    choices = [prefix + each for each in known]
    guess = (
        nearest(name, known) if explicit else nearest(name, [*known, *call.services.verbs.names()])
    )
    listed = ", ".join(choices[:_NAMED_IN_ERRORS]) + ", …" * (len(choices) > _NAMED_IN_ERRORS)
    message = f"No action {name[:80]} here." if explicit else f"Unknown command /{name[:80]}."
    hubs = call.services.verbs.hubs_with(name.lower())
    if hubs and not (explicit or guess in known or name.lower() in _HABITS):
        hints = (f"in topic {hub}: /{name} {call.args}".rstrip() for hub in hubs)
        return Unsupported(f"/{name} is a verb of topic {' and of '.join(hubs)}.", *hints)
    if guess and (guess in known or name.lower() not in _HABITS):
        spelled = prefix + guess if guess in known else f"/{guess}"
        return _refusal(explicit, f"{message} Did you mean {spelled}?", f"{spelled} --help")
    for place in reversed(call.topic.history):
        package = registry(call).owner_of(place.uri)
        if package and registry(call).page_of(package.name, name):
            return _refusal(explicit, message, f"/tool:{package.name}.{name} {call.args}")
    if not explicit and (verb := _HABITS.get(name.lower())):
        return Unsupported(message, f"/{verb} {call.args}".rstrip())
    message += f" Actions here: {listed}" if known else ""
    return _refusal(explicit, message, f"/find {name[:60]}", "/help")


def _refusal(explicit: object, message: str, *hints: str) -> StringError:
    return (NotFound if explicit else Unsupported)(message, *hints)


COMMANDS = (
    Command(
        "act",
        act,
        "",
        "`/act.ID ARGS` runs an action of the open page; `/act.ID --help` shows its flags",
        "Bare /act lists the actions. ARGS: `--flag value`, positionals, `@shortcut`, "
        "`--flag-file PATH`, or one JSON object. `/ID` is short for `/act.ID`.",
        listed=True,
    ),
    Command(
        "tool",
        tool,
        "",
        "`/tool:APP.ID ARGS` runs an installed app's action without opening it",
        "Without `.ID` it runs the app's default action.",
        listed=True,
    ),
)
