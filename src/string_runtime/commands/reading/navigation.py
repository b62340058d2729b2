"""Moving between documents: `/open`, `/back`, `/refresh` and `/close`."""

from dataclasses import replace

from string_runtime.commands.acting.act import follow_action_link, with_default_action
from string_runtime.commands.calls.call import Call
from string_runtime.commands.calls.command import Command
from string_runtime.commands.pages.locate import load, one_target
from string_runtime.commands.pages.page import Page, fetch, keep_open, require_page
from string_runtime.commands.pages.showing import show
from string_runtime.errors import InvalidTarget
from string_runtime.store.topics import Place
from string_runtime.trust.origin import decode_origin
from string_runtime.view.view import View
from string_runtime.wire import HUBS


async def open_target(call: Call) -> View:
    target, topic = one_target(call.args), call.topic
    hub = target or (topic.name if topic.kind == "hub" else "")
    if hub in HUBS and (hub_page := call.services.verbs.find("", hub)):
        return await hub_page.handler(replace(call, args=""))
    if target.startswith("bash:"):
        raise InvalidTarget(f"A shell is a topic: send shell text to topic {target}.")
    if not target and topic.app:
        target = f"app:{topic.app}:{topic.config}".rstrip(":")
    link = topic.shortcuts.get(target[1:]) if target.startswith("@") else None
    if link and isinstance(link.value, str) and link.value.startswith("act:"):
        return await follow_action_link(call, link.value, decode_origin(link.via))
    page = await load(call, target)
    view = await show(call, page)
    # A result is read beside the current document, whose actions stay at hand.
    if page.is_held:
        return view
    topic.visit(page.place)
    return await _arrive(call, page, view)


async def _arrive(call: Call, page: Page, view: View) -> View:
    call.topic.place = page.place
    keep_open(call, page)
    return view if page.block else await with_default_action(call, page, view)


async def _return_to(call: Call, place: Place, verb: str) -> View:
    page = (await fetch(call, place.uri, decode_origin(place.via)))._replace(block=place.block)
    return await _arrive(call, page, await show(call, page, verb))


async def go_back(call: Call) -> View:
    if not call.topic.history:
        raise InvalidTarget("There is no earlier document.", "/open TARGET")
    return await _return_to(call, call.topic.history.pop(), "Back to")


async def refresh(call: Call) -> View:
    return await _return_to(call, call.topic.place or (await require_page(call)).place, "Refreshed")


async def close(call: Call) -> View:
    topic = call.topic
    if not (place := topic.place):
        raise InvalidTarget(f"Nothing is open in topic {topic.name}.", "/topics")
    topic.history.append(place)
    topic.place = None
    topic.shortcuts.retire()
    for owner, variables in topic.variables.items():
        for name in list(variables):
            call.services.topics.set_variable(topic, owner, name, None)
    return View("Closed, with its variables and shortcuts.", hints=("/open TARGET", "/back"))


COMMANDS = (
    Command(
        "open",
        open_target,
        "TARGET",
        "Show a file, folder, URL, app:NAME or @shortcut; add #block or #L10-L40 for a part",
        "`/open app` lists the installed apps. `/open @out-N` shows a held result.",
        listed=True,
    ),
    Command("back", go_back, summary="Return to the previous document"),
    Command("refresh", refresh, summary="Load the current document again"),
    Command("close", close, summary="Forget the current document, its variables and shortcuts"),
)
