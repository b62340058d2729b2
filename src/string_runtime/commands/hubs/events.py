"""`/events` and the `event` hub. An event's text is shown as it is, and is never parsed."""

import re
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from secrets import token_urlsafe
from typing import TYPE_CHECKING

from string_runtime.body import Body
from string_runtime.commands.calls.call import Call
from string_runtime.commands.calls.command import Command
from string_runtime.commands.calls.services import Services
from string_runtime.commands.pages.locate import one_target
from string_runtime.commands.replies import jobs
from string_runtime.errors import InvalidPayload, InvalidTarget, NotFound, StringError, TooLarge
from string_runtime.events.event import LARGEST_BODY, Event
from string_runtime.phrases import counted, iso_time, some
from string_runtime.sfmd.words import split_flags
from string_runtime.store.agents import Agent
from string_runtime.trust.effects import Change
from string_runtime.trust.masking import refuse_masks
from string_runtime.trust.origin import CALLER
from string_runtime.view.frame import clip
from string_runtime.view.view import Form, View

if TYPE_CHECKING:
    from string_runtime.events.inbox import Inbox

_QUOTED = re.compile(r"'[^']*'|" r'"(?:[^"\\]|\\.)*+"')
_LISTED = 500
_PREVIEW = 80
# Far more than a preview shows, so that a secret which begins in it is masked whole.
_PREVIEWED_BYTES = 8192
_WAIT_SECONDS = 40
_POLL_SECONDS = 0.2


def inbox(services: Services) -> "Inbox":
    return services.get(_open)


def _open(services: Services) -> "Inbox":
    from string_runtime.events.inbox import Inbox

    return Inbox(services.root)


def unread_notice(call: Call) -> str:
    """A line for the first reply to this session since an event arrived."""
    agent = call.services.agents.find(call.caller.agent)
    if not agent or not agent.webhook or call.topic.name == "event":
        return ""
    # The command has run, so its reply must go out even if the inbox is damaged.
    with suppress(StringError):
        if count := inbox(call.services).news(agent.id, call.caller.session):
            return f"\n[{_events(count, 'unread ')}: /events]"
    return ""


async def events(call: Call) -> View:
    """`/events.read ID`, `/events read ID` and, in the hub, `/read ID` are the same."""
    verb = call.verb.lower().removeprefix("events").lstrip(".")
    if verb not in _VERBS:
        first, _, rest = call.args.strip().partition(" ")
        verb, call.args = (first, rest) if first in _VERBS else ("list", call.args)
    view = await _VERBS[verb](call)
    if verb in ("list", "wait"):
        inbox(call.services).news(call.caller.agent, call.caller.session)
    return view


async def _list(call: Call) -> View:
    flags, words = split_flags(call.args, {"--all": False, "--before": True})
    if words:
        raise InvalidPayload(f"/events has {', '.join(_VERBS)}.", "/help events")
    box, agent, acked = inbox(call.services), call.caller.agent, "--all" in flags
    before = box.get(agent, flags["--before"]).number if "--before" in flags else None
    found = await box.page(agent, before, _LISTED + 1, acked=acked, head=_PREVIEWED_BYTES)
    if not found:
        hints = ("/events.wait", "/webhook show" if call.topic.name == "event" else "/open event")
        return View(f"No {'' if acked else 'unread '}events.", hints=hints)
    rows = [_row(call, event) for event in found[:_LISTED]]
    if found[_LISTED:]:
        rows.append(f"Older: /events{' --all' * acked} --before {found[_LISTED - 1].id}")
    status = _events(box.unacked(agent), "unread ") + ", newest first" * bool(found[1:])
    return View(status, "\n".join(rows), Form.TEXT, hints=("/events.read ID", "/events.ack ID…"))


def _row(call: Call, event: Event) -> str:
    line = call.services.secrets.mask(event.text).lstrip().partition("\n")[0].rstrip()
    preview = "".join(c if c.isprintable() else " " for c in clip(line, _PREVIEW))
    return (
        f"{event.id} {'acked ' * bool(event.acked)}{iso_time(event.received, 'minutes')} {preview}"
    )


async def _read(call: Call) -> View:
    if len(ids := split_flags(call.args, {})[1]) != 1:
        raise InvalidPayload("Name one event: /events.read ID.", "/events")
    return _show(inbox(call.services).get(call.caller.agent, ids[0]))


def _show(event: Event, remark: str = "") -> View:
    state = "acked" if event.acked else "pending"
    status = f"Event {event.id}, {iso_time(event.received, 'seconds')}, {state}{remark}"
    hint = "/events" if event.acked else f"/events.ack {event.id}"
    return View(status, event.text, Form.TEXT, Body.of(event.body), "text/plain", hints=(hint,))


async def _ack(call: Call) -> View:
    flags, ids = split_flags(call.args, {"--all": False})
    if bool(flags) == bool(ids):
        raise InvalidPayload("Name the events, or give --all: /events.ack ID….", "/events")
    await call.guard.check(Change("acknowledging events"), CALLER)
    box, agent = inbox(call.services), call.caller.agent
    count = await box.ack(agent, ids or None)
    acked, left = ids[0] if len(ids) == 1 else _events(count), box.unacked(agent)
    if left:
        return View(f"Acked {acked}. {left:,} left.", hints=("/events", "/events.wait"))
    return View(f"Acked {acked}.", hints=("/events.wait",))


async def _clear(call: Call) -> View:
    flags, words = split_flags(call.args, {"--all": False})
    if words:
        raise InvalidPayload("/events.clear takes only --all.", "/events.ack ID")
    await call.guard.check(Change("deleting events"), CALLER)
    count = await inbox(call.services).clear(call.caller.agent, everything=bool(flags))
    return View(f"Cleared {_events(count)}.", hints=("/events",))


async def _wait(call: Call) -> View:
    flags, words = split_flags(call.args, {"--after": True, "--timeout": True})
    given = " ".join(words) or flags.get("--timeout", str(_WAIT_SECONDS))
    if not (digits := given.removesuffix("s")).isdecimal() or len(digits) > 6:
        raise InvalidPayload("/events.wait takes a whole number of seconds.", "/events.wait")
    box, agent = inbox(call.services), call.caller.agent
    after = box.get(agent, flags["--after"]).number if "--after" in flags else 0
    # An embedded runtime is not told of what the daemon receives.
    patience = int(digits) if call.services.control else min(int(digits), _POLL_SECONDS)
    deadline = time.monotonic() + int(digits)
    while not await box.wait(agent, after, patience):
        if patience == int(digits) or time.monotonic() >= deadline:
            return View(f"No event in {digits} s.", hints=(f"/events.wait {call.args}".rstrip(),))
    others = box.unacked(agent) - 1
    return _show(box.after(agent, after, 1)[0], f"; {others:,} more unread" * bool(others))


async def _wait_in_hub(call: Call) -> View:
    running = call.services.get(jobs.Jobs).of(call.topic.id)
    return await (jobs.wait if running else events)(call)


async def send(call: Call) -> View:
    name, _, line = call.args.strip().partition(" ")
    # Quotes around all of the line are habit; any others are part of the message.
    quoted = _QUOTED.fullmatch(line := line.strip())
    text = "\n".join(filter(None, (one_target(line) if quoted else line, call.body)))
    if not text.strip():
        raise InvalidPayload("Name an agent, then give the text.", "/events.send AGENT TEXT")
    refuse_masks(text)
    if len(body := f"From agent {call.caller.agent}: {text}".encode()) > LARGEST_BODY:
        raise TooLarge("An event may be 64 KiB at most.")
    agents = call.services.agents
    if not (agent := agents.find(name)):
        known = some([each.id for each in agents.all()])
        raise NotFound(f"No agent {name[:64]}. There are: {known}. In topic agent, /add makes one.")
    await call.guard.check(Change(f"sending an event to {agent.id}"), CALLER)
    # Only an agent with a webhook is told of unread events.
    if not agent.webhook:
        _issue_webhook(call, agent.id)
    await inbox(call.services).add(agent.id, body)
    return View(f"Sent to {agent.id}.", hints=("/events.wait",))


def _issue_webhook(call: Call, id: str) -> Agent:
    agents = call.services.agents
    return agents.save(agents.enrol(id)._replace(webhook=f"wh_{token_urlsafe(24)}"))


async def webhook(call: Call) -> View:
    if (verb := call.args.strip() or "show") not in ("show", "create", "rotate"):
        raise InvalidPayload("/webhook takes show or rotate.", "/webhook show")
    agents, control = call.services.agents, call.services.control
    renew = verb == "rotate" or not agents.enrol(call.caller.agent).webhook
    if renew:
        await call.guard.check(Change("issuing a webhook"), CALLER)
    if control is None:
        raise InvalidTarget("A webhook needs the daemon: run `string event webhook show`.")
    base = await control.http_url()
    agent = agents.enrol(call.caller.agent)
    if verb == "rotate" or not agent.webhook:
        agent = _issue_webhook(call, agent.id)
    status = f"POST text here for agent {agent.id}." + " The old URL is dead." * (verb == "rotate")
    return View(status, f"{base}/webhook/{agent.webhook}", Form.TEXT, hints=("/events.wait",))


def _events(count: int, kind: str = "") -> str:
    return counted(count, f"{kind}event", grouped=True)


_VERBS: dict[str, Callable[[Call], Awaitable[View]]] = {
    "list": _list,
    "read": _read,
    "ack": _ack,
    "clear": _clear,
    "wait": _wait,
}
_WAIT_USAGE = "[SECONDS] [--after ID]"

COMMANDS = (
    Command(
        "events",
        events,
        "[--all] [--before ID]",
        "Unread messages in this agent's inbox",
        "/events.read ID shows one. /events.ack ID… or --all marks them as handled. "
        f"/events.wait {_WAIT_USAGE} shows the oldest unread one, waiting for it if need be. "
        "/events.clear deletes the acked ones, or with --all every one. "
        "In topic event, /webhook gives the URL that others post to.",
        aliases=tuple(f"events.{verb}" for verb in _VERBS),
    ),
    Command("events.send", send, "AGENT TEXT", "Send a message to another agent", body=True),
    Command("", _list, scope="event"),
    Command("list", events, "[--all] [--before ID]", "Unread events, newest first", scope="event"),
    Command("read", events, "ID", "Show an event", scope="event"),
    Command("ack", events, "ID…|--all", "Mark events as handled", scope="event"),
    Command("clear", events, "[--all]", "Delete the acked events, or all", scope="event"),
    Command(
        "wait",
        _wait_in_hub,
        _WAIT_USAGE,
        "The oldest unread event, when there is one",
        scope="event",
        immediate=True,
    ),
    Command(
        "webhook",
        webhook,
        "[show|rotate]",
        "The URL that posts to this inbox",
        scope="event",
        immediate=True,
    ),
)
