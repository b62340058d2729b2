"""`/act` and `/tool:`, which run an action or show its help."""

import re

from string_runtime.actions.by_path import describing, run_path
from string_runtime.actions.finding import UnknownAction, explain_unknown, find_action
from string_runtime.actions.help import describe, usage, wants_help
from string_runtime.actions.methods import package_named
from string_runtime.actions.paging import offer_more
from string_runtime.actions.running import run_action
from string_runtime.calls.call import Call
from string_runtime.calls.result import Result, text_result
from string_runtime.calls.verb import Arguments, Verb, operand
from string_runtime.documents.locate import load
from string_runtime.documents.offers import describe_missing, invocation, missing_variables
from string_runtime.documents.page import Page, current_page, fetch
from string_runtime.errors import InvalidPayload, NotFound
from string_runtime.paths import joined
from string_runtime.phrases import clip
from string_runtime.sfmd.action import HTTP_VERBS, REST_OF_LINE, Action
from string_runtime.sfmd.words import scan_words
from string_runtime.trust.origin import CALLER

_APP_AND_CONFIG = re.compile(r"[\w-]+(:[\w-]+)*")
_PATH_CALL = re.compile(r"""([A-Z]+(?=\s+\w)|\w+(?=\s+["']?(?:/|https?://)))""")
_LONGEST_DESCRIPTION = 80
# The action binds these itself, to the parameters that its page declares.
_ARGS = (operand("args", REST_OF_LINE),)


async def act(call: Call, args: str = "") -> Result:
    """`/act.ID`, `/act ID`, `/act PAGE#ID`, and `/ID` where no verb has that name.

    Without an id it lists the actions of the open page.
    """
    word = call.word.lower()
    is_spelled_out = word == "act" or word.startswith("act.")
    name = call.word[len("act.") :] if is_spelled_out else call.word
    if not name and args and not args.startswith("-"):
        first = next(scan_words(args))
        name, args = first.text, args[first.end :].strip()
    address, _, name = name.rpartition("#")
    page = await (load(call, f"{address}#{name}") if address else current_page(call))
    if not name:
        if not page or not page.actions:
            raise NotFound("No actions here.", "/find WORDS", "/open app")
        return _list(call, page, "/act.", in_full=bool(args))
    try:
        page, action = await find_action(call, page, name, in_topic=not address)
    except UnknownAction as error:
        if page and _is_path_call(f"{name} {args}"):
            return await _by_path(call, page, f"{name} {args}")
        prefix = "/act." if is_spelled_out else None
        raise explain_unknown(call, name, args, error.known, prefix) from None
    return await _help_or_run(call, page, action, args)


async def tool(call: Call, args: str = "") -> Result:
    """`/tool:APP[:CONFIG][.ID]` runs an action from any topic, and leaves its document alone."""
    address = call.word.partition(":")[2]
    if not address and args:
        first = next(scan_words(args))
        address, args = first.text, args[first.end :].strip()
    app, _, name = address.partition(".")
    if not _APP_AND_CONFIG.fullmatch(app):
        raise InvalidPayload("Usage: /tool:APP.ID ARGS", "/find WORDS")
    package, _, config = app.partition(":")
    page = await _front_page(call, package)
    call = call._replace(config=config or None)
    if not name and _is_path_call(args):
        name, args = args.split(None, 1)
    name = name or (page.document.frontmatter.default if page.document else "")
    if not name:
        listing = _list(call, page, f"/tool:{app}.", in_full=False)
        if args in ("--help", "-h"):
            return listing
        return listing._replace(status=f"{app} has no default action.", code="INVALID_PAYLOAD")
    try:
        page, action = await find_action(call, page, name, in_topic=False)
    except UnknownAction as error:
        if _is_path_call(f"{name} {args}"):
            return await _by_path(call, page, f"{name} {args}")
        raise explain_unknown(call, name, args, error.known, f"/tool:{app}.") from None
    is_tool = page.document and page.document.frontmatter.type == "tool"
    if is_tool and not wants_help(action, args) and (missing := missing_variables(call, page)):
        raise InvalidPayload(describe_missing(call, page, missing))
    return await _help_or_run(call, page, action, args)


def _is_path_call(line: str) -> bool:
    found = _PATH_CALL.match(line)
    return bool(found and found[1].upper() in HTTP_VERBS)


async def _by_path(call: Call, page: Page, line: str) -> Result:
    """`line` is a method, a path and any flags."""
    words = scan_words(line)
    method, path = next(words), next(words)
    args = line[path.end :].strip()
    if args.split()[:1] in (["--help"], ["-h"]):
        return await _help_or_run(call, *await describing(call, page, method.text, path.text), args)
    result = await run_path(call, page, method.text, path.text, args)
    return await offer_more(call, result)


async def _front_page(call: Call, name: str) -> Page:
    """That of an installed package, or else the file `tools/NAME.md` in the agent's home."""
    package = call.packages.get(name)
    loose = joined(call.home, "tools", f"{name}.md")
    if not package and loose.is_file():
        return await fetch(call, loose.as_uri(), CALLER)
    return await fetch(call, (package or package_named(call, name)).uri, CALLER)


async def _help_or_run(call: Call, page: Page, action: Action, args: str) -> Result:
    if not wants_help(action, args):
        return await offer_more(call, await run_action(call, page, action, args, typed=True))
    call.record.app = page.origin.app or ""
    command = invocation(call, page, action.id)
    return text_result(describe(action, command, args, page.origin.app), usage(action, command))


def _list(call: Call, page: Page, prefix: str, *, in_full: bool) -> Result:
    actions, any_action = page.actions.values(), invocation(call, page, "ID")
    if in_full:
        helps = (describe(action, prefix + action.id) for action in actions)
        return text_result("\n\n".join(helps), f"{any_action} ARGS")
    rows = []
    for action in actions:
        about = clip(action.description, _LONGEST_DESCRIPTION)
        rows.append(f"{prefix}{action.id} — {about}" if about else prefix + action.id)
    return text_result("\n".join(rows), f"{any_action} --help")


def _only_asks_for_help(arguments: Arguments) -> bool:
    return bool(arguments.get("args", "").split()[:1] == ["--help"])


VERBS = (
    Verb(
        "act",
        act,
        "",
        "`/act.ID ARGS` runs an action of the open page; `/act.ID --help` shows its flags",
        "ARGS  `--flag value`, positionals, `@shortcut`, `--flag-file PATH`, or one JSON object\n"
        "/act  list the actions\n"
        "/act PAGE#ID  run an action of any page\n"
        "/ID  short for /act.ID",
        parameters=_ARGS,
        prefix="act.",
        listed=True,
        looks_up=_only_asks_for_help,
    ),
    Verb(
        "tool",
        tool,
        "",
        "`/tool:APP.ID ARGS` runs an installed app's action without opening it",
        "/tool:APP  run its default action\n"
        "/tool:APP GET /path --name value  call its server by method and path",
        parameters=_ARGS,
        prefix="tool:",
        listed=True,
        looks_up=_only_asks_for_help,
    ),
)
