"""Running one action: bind its arguments, cause its one effect, and shape what comes back."""

import re
import sys
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from string_runtime.actions.auth import Tokens
from string_runtime.actions.bind import Unset, bind
from string_runtime.actions.scope import Scope
from string_runtime.body import PAGE_LIMIT, Body, Spool, load_module, off_loop
from string_runtime.commands.acting.named_paths import expand_home, refuse_denied_paths
from string_runtime.commands.acting.shaping import check_destinations, shape
from string_runtime.commands.acting.unlocking import unlock
from string_runtime.commands.calls.call import Call
from string_runtime.commands.calls.services import Services
from string_runtime.commands.pages.banner import how_to_set, setup_hints
from string_runtime.commands.pages.links import via_of
from string_runtime.commands.pages.owners import secrets_for, variables_for
from string_runtime.commands.pages.page import Page
from string_runtime.documents.files import open_file, path_of
from string_runtime.errors import InvalidPayload, StringError, TooLarge
from string_runtime.sfmd.action import Action
from string_runtime.sfmd.values import Value, as_text
from string_runtime.sfmd.words import scan_words
from string_runtime.store.shortcuts import HELD
from string_runtime.trust.effects import Read, Spawn
from string_runtime.trust.guard import DryRun
from string_runtime.trust.masking import refuse_masks
from string_runtime.trust.origin import CALLER, Kind, Origin, decode_origin
from string_runtime.view.view import Form, View


@dataclass(frozen=True, slots=True)
class Resolver:
    """The shortcuts and files that one call may use. `typed`: the caller wrote its arguments."""

    call: Call
    origin: Origin
    typed: bool

    def shortcut(self, name: str) -> Value:
        call = self.call
        if held := HELD.fullmatch(name):
            if not held[1] and not call.topic.results:
                return None
            try:
                return self._held(held).read().decode()
            except UnicodeDecodeError:
                raise InvalidPayload(f"@{name} is not text.", f"/open @{name} > FILE") from None
        if not (found := call.topic.shortcuts.get(name)):
            return None
        if (text := as_text(found.value)).startswith("file://") and decode_origin(found.via).local:
            return str(path_of(text))
        refuse_masks(call.services.secrets.mask(text))
        return found.value

    async def read(self, path: str, typed: bool) -> bytes:
        call, typed = self.call, typed and self.typed
        if typed and (held := HELD.fullmatch(path[1:])) and path[0] == "@" and held[1]:
            body = self._held(held)
            await off_loop(body.size, lambda: refuse_masks(body.read()))
        else:
            file = call.path(path)
            await call.guard.check(Read(file), CALLER if typed else self.origin)
            body = open_file(file, PAGE_LIMIT)
        return await off_loop(body.size, body.read)

    def _held(self, name: re.Match[str]) -> Body:
        call = self.call
        body = call.services.held.get(call.topic, int(name[1]) if name[1] else None).body
        if body.size > PAGE_LIMIT:
            message = f"@{name[0]} is over 50 MiB, too much for a value."
            raise TooLarge(message, f"/open @{name[0]} > FILE")
        return body


class Bound(NamedTuple):
    """An action that is ready to run."""

    call: Call
    page: Page
    action: Action
    scope: Scope
    resolver: Resolver


async def perform(
    call: Call, page: Page, action: Action, args: str, prefix: str, *, typed: bool
) -> View:
    """`typed` says that the caller wrote `args`; `prefix` is how it reaches this app's actions."""
    try:
        return await _perform(call, page, action, args, prefix, typed)
    except Unset as error:
        message = f"{error.message} {how_to_set(call, page, error.names[0])}"
        raise StringError(message, *setup_hints(call, page), code=error.code) from error


async def _perform(
    call: Call, page: Page, action: Action, args: str, prefix: str, typed: bool
) -> View:
    call.app = page.origin.app or ""
    source = page.package.source if page.package else ""
    args, call.guard.dry = _without_dry_run(action, args) if typed else (args, False)
    await call.guard.begin_action(page.origin, source, action.id, action.read_only)
    if not action.is_http and not page.origin.local:
        await call.guard.check(Spawn(action.target), page.origin)
    await unlock(call, page, action)
    resolver = Resolver(call, page.origin, typed)
    scope = Scope(
        variables=variables_for(call, page),
        stored=secrets_for(call, page, action),
        context=_context(call, page, action),
    )
    try:
        scope = await bind(action, args, scope, resolver)
    except InvalidPayload as error:
        error.hints = error.hints or (f"{prefix}{action.id} --help",)
        raise
    template = page.document.templates.get(action.id) if page.document else None
    if template:
        await check_destinations(call, page, template, scope, typed=typed)

    try:
        status, result = await _runner(action)(Bound(call, page, action, scope, resolver))
    except DryRun as planned:
        return View("Dry run: nothing was sent or run.", str(planned), Form.TEXT)
    call.fetched = result.raw.size if result.raw else 0
    call.topic.latest = 0  # `@out` never passes on an older result in place of this one.
    if result.code:
        return result._replace(
            hints=(*result.hints, *setup_hints(call, page), f"{prefix}{action.id} --help")
        )
    if template:
        result = await shape(call, page, template, scope, status, result)
    if not result.status and not result.text and not (result.text is None and call.fetched):
        result = result._replace(status="Done." if not action.is_http else f"Done: HTTP {status}.")
    hints = tuple(re.sub(r"^(\W*)/act\.", rf"\1{prefix}", hint) for hint in result.hints)
    return result._replace(keep=bool(call.fetched), hints=hints)


def _without_dry_run(action: Action, args: str) -> tuple[str, bool]:
    """An action's own `--dry-run` is the action's."""
    if "--dry-run" in args and not any(
        each.name in ("dry-run", "dry_run") for each in action.parameters
    ):
        for word in takewhile(lambda word: word.text != "--", scan_words(args)):
            if word.text == "--dry-run" and not word.quoted:
                return args[: word.start] + args[word.end :], True
    return args, False


def _runner(action: Action) -> Callable[[Bound], Awaitable[tuple[int, View]]]:
    return {"CLI": _run_program, "MCP": _call_server}.get(action.verb, _send_request)


def _tokens(services: Services) -> Tokens:
    return Tokens(services.secrets)


async def _send_request(bound: Bound) -> tuple[int, View]:
    from string_runtime.actions.http import plan_request
    from string_runtime.commands.pages.network import http
    from string_runtime.documents.web.served import as_utf8
    from string_runtime.effects.http.errors import status_error

    call, page = bound.call, bound.page
    base = "" if page.path else page.source.uri
    request = await plan_request(bound.action, bound.scope, base, bound.resolver)
    client = http(call.services)
    send = partial(client.send, origin=page.origin, guard=call.guard, env=call.caller.env)
    response = await call.services.get(_tokens).send(request, bound.action, bound.scope, send)
    if not response.ok:
        error = status_error(response, call.services.secrets.mask)
        failure = View(error.message, code=error.code, hints=error.hints)
        if response.body.size > len(error.message):
            failure = failure._replace(raw=as_utf8(response), media=response.media, omits=True)
        return response.status, failure
    # Links resolve against the reply's address, but its query may hold a key.
    base = response.url.partition("?")[0]
    via = via_of(Origin(Kind.DATA, base, private=response.private))
    return response.status, View(
        text=None, raw=as_utf8(response), media=response.media, base=base, via=via
    )


async def _run_program(bound: Bound) -> tuple[int, View]:
    from string_runtime.actions.shell import plan_process
    from string_runtime.effects.shell.process import run

    call, page = bound.call, bound.page
    if not page.path or not page.document:
        raise StringError(f"Cannot run a {bound.action.verb} action here.")
    in_app = page.document.frontmatter.cwd == "app"
    workspace = call.caller.workspace or _work_folder(call, page)
    scope = expand_home(call, bound.action, bound.scope)
    refuse_denied_paths(call, bound.action, scope, page.path.parent if in_app else workspace)
    process = plan_process(
        bound.action,
        scope,
        app_dir=page.path.parent,
        workspace=workspace,
        in_app=in_app,
        caller_env=call.caller.env,
    )
    stdout, stderr = Spool(), Spool()
    call.output = lambda: (stdout if stdout.size else stderr).body()
    status = await run(process, call.guard, page.origin, stdout, stderr)
    via = via_of(Origin(Kind.DATA))
    view = View(text=None, form=Form.OUTPUT, raw=stdout.body(), after=stderr.body(), via=via)
    return status, view._replace(
        status=f"Exit status {status}.", code=f"EXIT_{status}"
    ) if status else view


async def _call_server(bound: Bound) -> tuple[int, View]:
    bridging = await load_module("string_runtime.commands.acting.bridging")
    call, page = bound.call, bound.page
    workspace = call.caller.workspace or _work_folder(call, page)
    refuse_denied_paths(call, bound.action, bound.scope, workspace)
    view = await bridging.run_action(call, page, bound.action, bound.scope, workspace)
    return int(bool(view.code)), view


def _work_folder(call: Call, page: Page) -> Path:
    app = page.origin.app or "local"
    folder = call.home / ".string-work" / ":".join(filter(None, (app, call.config_of(app))))
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _context(call: Call, page: Page, action: Action) -> dict[str, str]:
    if not page.path or not page.origin.local or (action.is_http and not action.dollar_names):
        return {}
    place = call.topic.place
    uri = place.uri if place else page.source.uri
    works = page.package and "STRING_WORK_DIR" in action.target
    return {
        "HOME": str(call.home),
        "CWD": str(call.caller.workspace or ""),
        "CURRENT_FILE": str(path_of(uri)) if uri.startswith("file:") else "",
        "CURRENT_URI": uri,
        "CURRENT_BLOCK": place.block if place else "",
        "CURRENT_TARGET": call.topic.name,
        "STRING_PYTHON": sys.executable,
        "STRING_APP_DIR": str(page.path.parent),
        "STRING_WORK_DIR": str(_work_folder(call, page)) if works else "",
    }
