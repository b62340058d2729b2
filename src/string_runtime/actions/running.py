"""Running one action: bind its arguments, cause its one effect, and apply its response template."""

import json
import re
import sys
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from http import HTTPStatus
from itertools import takewhile

from string_runtime.actions.auth import describe_sent
from string_runtime.actions.binding import JsonString, bind_action, with_stored_defaults
from string_runtime.actions.paging_trail import Trail, is_chosen, largest_size
from string_runtime.actions.runner_table import BoundAction, run_bound, work_folder
from string_runtime.actions.scope import Scope
from string_runtime.actions.templating import TemplateDisplay, check_destinations, through_template
from string_runtime.body import PAGE_LIMIT, Body, off_loop
from string_runtime.calls.call import Call
from string_runtime.calls.result import Result
from string_runtime.documents.locate import held_result
from string_runtime.documents.offers import how_to_set, invocation, setup_hints
from string_runtime.documents.owners import secrets_for, stored_for, variables_for
from string_runtime.documents.page import Page
from string_runtime.effects.files import read_file
from string_runtime.effects.gate import ApprovalRequired, DryRun, Gate
from string_runtime.errors import Conflict, InvalidPayload, NotFound, StringError, TooLarge, Unset
from string_runtime.paths import path_of
from string_runtime.sfmd.action import Action, literal
from string_runtime.sfmd.action_check import HEADER_NAME
from string_runtime.sfmd.values import Value, as_text
from string_runtime.sfmd.words import scan_words
from string_runtime.store.shortcuts import HELD
from string_runtime.trust.effects import Confirm, Spawn, Use
from string_runtime.trust.guard import Guard
from string_runtime.trust.masking import refuse_masks
from string_runtime.trust.origin import CALLER, Kind, Origin, decode_origin
from string_runtime.trust.secrets import Owner
from string_runtime.trust.updates import Updates

# These would change where a request goes, what it does or where it ends, unseen by the policy.
_RESERVED_HEADERS = re.compile(
    r"host|content-length|transfer-encoding|connection|upgrade"
    r"|x-(http-)?method(-override)?|x-(original|rewrite)-ur[il]",
    re.IGNORECASE,
)


async def run_action(
    call: Call,
    page: Page,
    action: Action,
    given: str | Mapping[str, Value],
    *,
    typed: bool,
    headers: Mapping[str, str] | None = None,
    all_rows: bool = False,
    stands_for: tuple[str, ...] = (),
) -> Result:
    """`given` is a line of words, or values by name. `typed` says that the caller wrote them.

    headers:     Sent with this call, in place of the action's own of those names.
    all_rows:    The caller will walk all pages of a list, so they may as well be large.
    stands_for:  For a path that no action describes, all of the app's actions.
    """
    dry = False
    if typed and isinstance(given, str):
        given, dry = _without_dry_run(action, given)
        given, in_line = take_headers(action, given)
        action = with_stored_defaults(action, given)
        headers = {**(headers or {}), **in_line}
    if headers:
        action = _with_headers(action, headers)
    verb = call.gate.guard.intent.verb
    trail = Trail(
        page, action, config=call.config, stands_for=stands_for, verb=verb, all_rows=all_rows
    )
    return await _attempt(await _begin(call, page, trail, dry), page, trail, given, typed)


async def run_trail(call: Call, page: Page, trail: Trail) -> Result:
    """Run an action again, for a later page of its list."""
    call = await _begin(call._replace(config=trail.config), page, trail, dry=False)
    return await _attempt(call, page, trail, trail.values, typed=False)


async def _attempt(
    call: Call, page: Page, trail: Trail, given: str | Mapping[str, Value], typed: bool
) -> Result:
    action = trail.action
    try:
        result = await _run(call, page, trail, given, typed)
    except DryRun as planned:
        return Result("Dry run: nothing was sent or run.", Body.of(str(planned)), dry=True)
    except Unset as error:
        message = f"{error.message} {how_to_set(call, page, error.names[0])}"
        raise StringError(message, *setup_hints(call, page), code=error.code) from error
    if result.code and not call.record.took_effect and not trail.stands_for:
        hints = (*setup_hints(call, page), f"{invocation(call, page, action.id)} --help")
        return result._replace(hints=(*result.hints, *hints))
    return result


async def _begin(call: Call, page: Page, trail: Trail, dry: bool) -> Call:
    """The call as the action's: the policy's rules for apps and actions apply to it from here."""
    record, action = call.record, trail.action
    record.app, record.action, record.origin = page.origin.app or "", action.id, page.origin.kind
    record.config = call.config_of(record.app)
    intent = call.gate.guard.intent._replace(
        app=record.app,
        source=page.package.source if page.package else "",
        action=action.id,
        # Only an installed copy stays as it was when somebody chose to trust it.
        reads_only=action.read_only and page.origin.kind is Kind.INSTALLED,
        stands_for=trail.stands_for,
    )
    gate = Gate(Guard(call.gate.guard.policy, intent), record, call.gate.person, dry)
    await gate.check(Use())
    if not action.is_http and not page.origin.local:
        gate.refuse_denied(Spawn(action.target), page.origin)
    return call._replace(gate=gate)


async def _run(
    call: Call, page: Page, trail: Trail, given: str | Mapping[str, Value], typed: bool
) -> Result:
    action = trail.action
    await _unlock_secrets(call, page, action)
    stored = secrets_for(call, page, action)
    scope = Scope(
        variables=variables_for(call, page), stored=stored, context=_context(call, page, action)
    )
    resolver = _TopicResolver(call, page.origin, typed, frozenset(stored.values()))
    try:
        scope = await bind_action(action, given, scope, resolver)
    except InvalidPayload as error:
        if not error.hints and not trail.stands_for:
            error.hints = (f"{invocation(call, page, action.id)} --help",)
        raise
    if action.confirm and not trail.progress.pages:
        await call.gate.check_ahead(Confirm(f"{action.id}, which only the user may start"))
    if action.is_http and not trail.progress.pages:
        scope, trail = _first_page(call, scope, trail)
    template = page.document.templates.get(action.id) if page.document else None
    if template:
        await check_destinations(call, page, template, scope, typed=typed)
    status, result = await run_bound(BoundAction(call, page, action, scope, resolver, trail))
    call.record.fetched = result.body.size
    if status == HTTPStatus.UNAUTHORIZED and action.is_http:
        result = result._replace(notices=(*result.notices, describe_sent(action, scope)))
    if result.code:
        return result
    call.record.took_effect = call.record.changing
    result = result._replace(numbered=result.body.size > 0)
    if template:
        result = await through_template(call, page, template, scope, status, result)
    return _acknowledged(call, page, action, status, result)


def _first_page(call: Call, scope: Scope, trail: Trail) -> tuple[Scope, Trail]:
    """The trail keeps the arguments for later pages, but for defaults that may hold a secret."""
    action = trail.action
    defaults = {each.name: each for each in action.parameters if each.default is not None}
    chosen = is_chosen(action, set(scope.given) | (scope.arguments.keys() - defaults.keys()))
    if trail.all_rows and not chosen:
        required = {each.name for each in action.parameters if each.needed}
        sizes = {name: size for name, size in largest_size(action).items() if name not in required}
        scope = replace(scope, arguments={**scope.arguments, **sizes})
    values = {
        name: value
        for name, value in scope.arguments.items()
        if name in scope.given or name not in defaults or "$" not in (defaults[name].default or "")
    }
    config = call.config_of(call.record.app) if call.record.app else None
    return scope, replace(trail, values=values, chosen=chosen, config=config)


def _acknowledged(call: Call, page: Page, action: Action, status: int, result: Result) -> Result:
    """A reply is never empty, and one to a write names the app unless the command or topic did."""
    if call.in_script:
        return result
    app = page.origin.app
    writer = f" in app:{app}" if app and call.record.changing else ""
    done = f"Done{writer}: HTTP {status}." if action.is_http else f"Done{writer}."
    if isinstance(result.display, TemplateDisplay):
        is_empty = not result.display.filled.text.strip()
    else:
        is_empty = not result.body.size
    is_told = result.notices and not (action.is_http and not result.body.size)
    if is_empty and not result.status and not is_told:
        return result._replace(notices=(done, *result.notices))
    is_its_topic = (call.topic.app or "").lower() == (app or "").lower()
    if not writer or result.paging or is_its_topic or call.word.lower().startswith("tool"):
        return result
    if action.verb == "CLI":  # It may well have only read, so its output stays first.
        return result._replace(hints=(*result.hints, f"/open app:{app}"))
    return result._replace(notices=(done, *result.notices))


def _without_dry_run(action: Action, line: str) -> tuple[str, bool]:
    """An action's own `--dry-run` is the action's."""
    is_its_own = any(each.name in ("dry-run", "dry_run") for each in action.parameters)
    if "--dry-run" in line and not is_its_own:
        for word in takewhile(lambda word: word.text != "--", scan_words(line)):
            if word.text == "--dry-run" and not word.quoted:
                return line[: word.start] + line[word.end :], True
    return line, False


def take_headers(action: Action, line: str) -> tuple[str, dict[str, str]]:
    """`line` without its `-H "Name: value"` or `--header …`, and those. An action's own flags
    of these names are the action's."""
    own = {f"--{each.name}" for each in action.parameters}
    own |= {f"-{each.alias or each.name}" for each in action.parameters}
    flags = {"-H", "--header"} - own
    if not action.is_http or not any(flag in line for flag in flags):
        return line, {}
    headers, kept, position = {}, [], 0
    words = takewhile(lambda word: word.text != "--", scan_words(line))
    for word in words:
        if word.text not in flags or word.quoted:
            continue
        header = next(words, word)
        name, colon, value = header.text.partition(":")
        if not colon:
            raise InvalidPayload(f'{word.text} takes "Name: value", in quotes.')
        headers[name.strip()] = value.strip()
        kept.append(line[position : word.start])
        position = header.end
    return "".join([*kept, line[position:]]), headers


def _with_headers(action: Action, headers: Mapping[str, str]) -> Action:
    if not action.is_http:
        raise InvalidPayload(f"{action.id} sends no request, so it takes no headers.")
    for name, value in headers.items():
        if not HEADER_NAME.fullmatch(name) or _RESERVED_HEADERS.fullmatch(name.replace("_", "-")):
            raise InvalidPayload(f"A call cannot set the header {name[:60]!r}.")
        refuse_masks(str(value))
    names = {name.lower() for name in headers}
    kept = (pair for pair in action.headers if pair[0].lower() not in names)
    added = ((name, literal(str(value))) for name, value in headers.items())
    action = replace(action, headers=(*kept, *added))
    return replace(action, auth=()) if "authorization" in names else action


async def _unlock_secrets(call: Call, page: Page, action: Action) -> None:
    """Secrets that an update locked take a person's yes. A program gets them all, named or not."""
    package = page.package
    if not package or (action.is_http and not action.dollar_names):
        return
    secrets = {name for name, entry in stored_for(call, page).items() if not entry.plain}
    if action.is_http:
        secrets &= action.dollar_names
    if not secrets:
        return
    updates = Updates(call.services.database)
    owner = Owner.of(package)
    if gained := updates.unaccepted(owner):
        what = f"unlocking the secrets of {package.name}, whose update gained {', '.join(gained)}"
        if call.gate.dry:
            raise ApprovalRequired(f"A dry run cannot ask for {what}. Send it without --dry-run.")
        await call.gate.check_ahead(Confirm(what))
        updates.accept(owner, gained)
    # The verdict above is on the installed version, so the action must be of that version.
    if call.packages.get(package.name) != package:
        raise Conflict(f"{package.name} was updated meanwhile. Send the command again.")


def _context(call: Call, page: Page, action: Action) -> dict[str, str]:
    """`$HOME`, `$CWD` and the like, which only a local document has."""
    if not page.path or not page.origin.local or (action.is_http and not action.dollar_names):
        return {}
    place = call.topic.place
    uri = place.uri if place else page.source.uri
    keeps_files = page.package and "STRING_WORK_DIR" in action.target
    return {
        "HOME": str(call.packages.shelf_of(page.package).programs_home()),
        "CWD": str(call.caller.workspace or ""),
        "CURRENT_FILE": str(path_of(uri)) if uri.startswith("file:") else "",
        "CURRENT_URI": uri,
        "CURRENT_BLOCK": place.block if place else "",
        "CURRENT_TARGET": call.topic.name,
        "STRING_PYTHON": sys.executable,
        "STRING_APP_DIR": str(page.path.parent),
        "STRING_WORK_DIR": str(work_folder(call, page)) if keeps_files else "",
    }


@dataclass(frozen=True, slots=True)
class _TopicResolver:
    """The shortcuts, results and files that one call may use as values.

    No secret travels in them but the app's `own`, and no mask that stands for one.
    """

    call: Call
    origin: Origin
    typed: bool
    own: frozenset[str]

    async def shortcut(self, name: str) -> Value:
        if HELD.fullmatch(name):
            return _as_argument(f"@{name}", *await self._held(f"@{name}"))
        found = self.call.topic.shortcuts.get(name)
        if not found:
            return None
        text = as_text(found.value)
        if text.startswith("file://") and decode_origin(found.via).local:
            return str(path_of(text))
        refuse_masks(self.call.services.secrets.mask(text))
        return found.value

    async def read(self, path: str, typed: bool) -> bytes:
        typed = typed and self.typed
        if typed and path.startswith("@") and HELD.fullmatch(path[1:]):
            data, _ = await self._held(path)
            return data
        origin = CALLER if typed else self.origin
        body = await read_file(self.call.gate, self.call.path(path), origin, PAGE_LIMIT)
        return await self._without_secrets(path, body)

    async def _held(self, name: str) -> tuple[bytes, str]:
        """Its data and their media type."""
        held = await held_result(self.call, name)
        body = held.body
        if body.size > PAGE_LIMIT:
            raise TooLarge(f"{name} is over 50 MiB, too much for a value.", f"/open {name} > FILE")
        data = await self._without_secrets(name, body)
        await off_loop(body.size, lambda: refuse_masks(data))
        return data, held.media

    async def _without_secrets(self, name: str, body: Body) -> bytes:
        data = await off_loop(body.size, body.read)
        await refuse_foreign_secrets(self.call, name, data, self.own)
        return data


async def refuse_foreign_secrets(call: Call, name: str, data: bytes, own: Collection[str]) -> None:
    """`data`, which the caller knows as `name`, is about to go to the app that has `own`."""
    masker = call.services.secrets.masker
    for secret, value in await off_loop(len(data), lambda: masker.find(data)):
        if value not in own:
            cause = f"{name} holds ${secret}, a secret of another app, so it cannot be sent."
            raise InvalidPayload(cause)


def _as_argument(name: str, data: bytes, media: str) -> str:
    """A result of one line is a value such as an id, without its line end or JSON's quotes."""
    try:
        text = data.decode()
    except UnicodeDecodeError:
        raise InvalidPayload(f"{name} is not text.", f"/open {name} > FILE") from None
    line = text.removesuffix("\n").removesuffix("\r")
    if "\n" in line:
        return text
    if "json" in media and line == "null":
        raise NotFound(f"{name} is null, so there is no value to pass on.")
    if "json" in media and line.startswith('"'):
        with suppress(ValueError):
            return JsonString(json.loads(line))
    return line
