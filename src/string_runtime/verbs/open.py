"""Moving between documents: `/open`, `/back`, `/refresh`, `/close` and `/ls`."""

import os
from collections.abc import Sequence
from pathlib import Path

from string_runtime.actions.finding import follow_action_link, with_default_action
from string_runtime.actions.paging import offer_more, with_paging_of_page
from string_runtime.body import KIB, describe_size, off_loop
from string_runtime.calls.call import DEFAULT_BUDGET, Call
from string_runtime.calls.result import Result, Summary, text_result
from string_runtime.calls.verb import Arguments, Verb, flag, operand
from string_runtime.documents.address import stands_alone
from string_runtime.documents.locate import load
from string_runtime.documents.page import Page, fetch, keep_open, require_page
from string_runtime.documents.parts import opened_result
from string_runtime.effects.files import list_folder
from string_runtime.errors import InvalidTarget
from string_runtime.sfmd.action import REST_OF_LINE
from string_runtime.sfmd.words import quote, unquoted
from string_runtime.store.topics import Place
from string_runtime.text.globs import has_wildcards
from string_runtime.trust.effects import Read
from string_runtime.trust.origin import decode_origin
from string_runtime.wire import HUBS

TARGET = operand("target", REST_OF_LINE)


def names_its_target(arguments: Arguments) -> bool:
    return stands_alone(arguments.get("target", "").strip("'\""))


def is_about_output(line: str) -> bool:
    return "@out" in line


async def open_target(call: Call, target: str = "") -> Result:
    target, topic = unquoted(target), call.topic
    hub = target or topic.name
    if hub in HUBS and (hub_page := call.services.verbs.find("", hub)):
        return await hub_page.run(call)
    if target.startswith("bash:"):
        raise InvalidTarget(f"A shell is a topic: send shell text to topic {target}.")
    if not target and topic.app:
        target = f"app:{topic.app}:{topic.config}".rstrip(":")
    link = topic.shortcuts.get(target[1:]) if target.startswith("@") else None
    if link and isinstance(link.value, str) and link.value.startswith("act:"):
        return await follow_action_link(call, link.value, decode_origin(link.via))
    page = await load(call, target)
    opened = await _show(call, page, "Opened")
    # A result is read beside the current document, whose actions stay at hand.
    if page.is_held:
        return opened
    topic.visit(page.place)
    return await _arrive(call, page, opened)


async def go_back(call: Call) -> Result:
    if not call.topic.history:
        raise InvalidTarget("There is no earlier document.", "/open TARGET")
    return await _return_to(call, call.topic.history.pop(), "Back to")


async def refresh(call: Call) -> Result:
    return await _return_to(call, call.topic.place or (await require_page(call)).place, "Refreshed")


async def close(call: Call) -> Result:
    """The topic's settings, such as `{_view_chars}`, are not the document's, and stay."""
    topic = call.topic
    if not topic.place:
        raise InvalidTarget(f"Nothing is open in topic {topic.name}.", "/topics")
    topic.history.append(topic.place)
    topic.place = None
    topic.shortcuts.retire()
    for owner, variables in topic.variables.items():
        for name in [name for name in variables if not name.startswith("_")]:
            call.services.topics.set_variable(topic, owner, name, None)
    return Result("Closed, with its variables and shortcuts.", hints=("/open TARGET", "/back"))


async def ls(call: Call, folder: Sequence[str] = (), hidden: bool = False, **flags: bool) -> Result:
    typed = " ".join(folder) or "."
    if flags.get("recursive"):
        folder = [os.path.join(each, "**") for each in folder or ["."]]
    if flags.get("recursive") or (not call.exists(typed) and has_wildcards(typed)):
        _require_tab(call)
        from string_runtime.documents.globbing import list_matching

        return await list_matching(call, folder, hidden=hidden)
    path = call.path(typed)
    if path.is_file():
        await call.gate.check(Read(path))
        raise InvalidTarget(f"{call.label(path)} is a file.", f"/open {quote(call.label(path))}")
    return await _listing(call, path, hidden=hidden)


async def _show(call: Call, page: Page, verb: str) -> Result:
    if page.is_folder and page.path and not page.block:
        return await _listing(call, page.path, hidden=False)
    opened = await opened_result(call, page, verb)
    return await offer_more(call, await with_paging_of_page(page, opened))


async def _arrive(call: Call, page: Page, opened: Result) -> Result:
    await keep_open(call, page)
    return opened if page.block else await with_default_action(call, page, opened)


async def _return_to(call: Call, place: Place, verb: str) -> Result:
    page = (await fetch(call, place.uri, decode_origin(place.via)))._replace(block=place.block)
    return await _arrive(call, page, await _show(call, page, verb))


def _require_tab(call: Call) -> None:
    if call.topic.kind != "tab":
        raise InvalidTarget("Folders are listed only in a tab: use a topic such as main.")


async def _listing(call: Call, folder: Path, *, hidden: bool) -> Result:
    _require_tab(call)
    entries = await list_folder(call.gate, folder)
    shown = [entry for entry in entries if hidden or not entry.name.startswith(".")]
    rows = await off_loop(len(shown) * KIB, lambda: _rows(shown))
    label = call.label(folder).rstrip("/")
    hint = "/open PATH" if label == "." else f"/open {quote(f'{label}/NAME')}"
    listing = text_result("\n".join(rows), hint, status=f"Listing {label}/")
    if len(shown) < len(entries):
        listing = listing._replace(notices=(f"({len(entries) - len(shown)} hidden: /ls -a)",))
    return listing if rows else listing._replace(display=Summary("(empty)"))


def _rows(entries: list[os.DirEntry[str]]) -> list[str]:
    rows = []
    for entry in sorted(entries, key=lambda each: (not os.path.isdir(each), each.name.casefold())):
        name = entry.name if entry.name.isprintable() else repr(entry.name)
        if os.path.isdir(entry):
            name += "/"
        elif os.path.isfile(entry) and entry.stat().st_size > DEFAULT_BUDGET:
            # A size is worth its tokens only where it warns of more than one view.
            name += f" ({describe_size(entry.stat().st_size)})"
        rows.append(name)
    return rows


VERBS = (
    Verb(
        "open",
        open_target,
        "TARGET",
        "Show a file, folder, URL, app:NAME or @shortcut; a part: #block, #symbol, #L10-L40",
        "FILE#Class.method,other  several symbols\n"
        "FOLDER#name  a symbol in any of its files\n"
        "app  the installed apps\n"
        "@out-N  a held result",
        parameters=(TARGET,),
        listed=True,
        looks_up=names_its_target,
        in_shell=is_about_output,
    ),
    Verb("back", go_back, summary="Return to the previous document"),
    Verb("refresh", refresh, summary="Load the current document again"),
    Verb("close", close, summary="Forget the current document, its variables and shortcuts"),
    Verb(
        "ls",
        ls,
        "[-a] [FOLDER|GLOB]",
        "List a folder, or paths like src/**/*.py",
        parameters=(
            operand("folder", "string[]"),
            flag("all", "a", keyword="hidden"),
            flag("long", "l"),
            flag("recursive", "R"),
        ),
        listed=True,
    ),
)
