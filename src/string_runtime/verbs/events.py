"""`/events` and the `event` hub. An event's text is shown as it is, and is never parsed."""

import re
import time
from collections.abc import Sequence
from dataclasses import replace
from secrets import token_urlsafe

from string_runtime.body import Body
from string_runtime.calls.call import Call
from string_runtime.calls.result import Result, Summary, text_result
from string_runtime.calls.verb import BodyRule, Verb, always, flag, operand, option
from string_runtime.errors import InvalidPayload, InvalidTarget, NotFound, TooLarge
from string_runtime.events.event import LARGEST_BODY, Event
from string_runtime.events.notice import inbox
from string_runtime.phrases import clip, counted, iso_time, sentences, some
from string_runtime.runtime.jobs import Jobs
from string_runtime.sfmd.action import REST_OF_LINE, Parameter
from string_runtime.sfmd.words import unquoted
from string_runtime.store.agents import Agent
from string_runtime.trust.effects import Change
from string_runtime.trust.masking import refuse_masks
from string_runtime.verbs import follow_up

_QUOTED = re.compile(r"'[^']*'|" r'"(?:[^"\\]|\\.)*+"')
_LISTED = 500
_PREVIEW = 80
# Far more than a preview shows, so that a secret which begins in it is masked whole.
_PREVIEWED_BYTES = 8192
_WAIT_SECONDS = 40
_POLL_SECONDS = 0.2


async def list_events(call: Call, every: bool = False, before: str = "") -> Result:
    box, agent = inbox(call.services), call.caller.agent
    number = box.get(agent, before).number if before else None
    found = await box.page(agent, number, _LISTED + 1, acked=every, head=_PREVIEWED_BYTES)
    box.news(agent, call.caller.session)
    if not found:
        hints = ("/events.wait", "/webhook show" if call.topic.name == "event" else "/open event")
        return Result("No events." if every else "No unread events.", hints=hints)
    rows = [_row(call, event) for event in found[:_LISTED]]
    if len(found) > _LISTED:
        command = "/events --all" if every else "/events"
        rows.append(f"Older: {command} --before {found[_LISTED - 1].id}")
    status = counted(box.unacked(agent), "unread event", grouped=True)
    if len(found) > 1:
        status += ", newest first"
    return text_result("\n".join(rows), "/events.read ID", "/events.ack ID…", status=status)


async def read_event(call: Call, id: str) -> Result:
    return _shown(inbox(call.services).get(call.caller.agent, id))


async def ack(call: Call, ids: Sequence[str] = (), every: bool = False) -> Result:
    if every == bool(ids):
        raise InvalidPayload("Name the events, or give --all: /events.ack ID….", "/events")
    await call.gate.check(Change("acknowledging events"))
    box, agent = inbox(call.services), call.caller.agent
    count = await box.ack(agent, list(ids) or None)
    acked = ids[0] if len(ids) == 1 else counted(count, "event", grouped=True)
    if left := box.unacked(agent):
        return Result(f"Acked {acked}. {left:,} left.", hints=("/events", "/events.wait"))
    return Result(f"Acked {acked}.", hints=("/events.wait",))


async def clear(call: Call, every: bool = False) -> Result:
    await call.gate.check(Change("deleting events"))
    count = await inbox(call.services).clear(call.caller.agent, everything=every)
    return Result(f"Cleared {counted(count, 'event', grouped=True)}.", hints=("/events",))


async def wait_for_event(
    call: Call, seconds: str = "", after: str = "", timeout: str = ""
) -> Result:
    digits = (seconds or timeout or str(_WAIT_SECONDS)).removesuffix("s")
    if not digits.isdecimal() or len(digits) > 6:
        raise InvalidPayload("/events.wait takes a whole number of seconds.", "/events.wait")
    box, agent = inbox(call.services), call.caller.agent
    number = box.get(agent, after).number if after else 0
    deadline = time.monotonic() + int(digits)
    # An embedded runtime is not told of what the daemon receives, so it looks again and again.
    is_told = call.services.control is not None
    patience = int(digits) if is_told else min(int(digits), _POLL_SECONDS)
    while not await box.wait(agent, number, patience):
        if is_told or time.monotonic() >= deadline:
            again = sentences("/events.wait", seconds or timeout, after and f"--after {after}")
            return Result(f"No event in {digits} s.", hints=(again,))
    box.news(agent, call.caller.session)
    others = box.unacked(agent) - 1
    return _shown(box.after(agent, number, 1)[0], f"; {others:,} more unread" if others else "")


async def wait_in_hub(call: Call, seconds: str = "", **flags: str) -> Result:
    """A command of the hub that is running comes first."""
    if call.services.get(Jobs).of(call.topic.id):
        return await follow_up.wait(call, seconds.split())
    return await wait_for_event(call, seconds, **flags)


async def send_event(call: Call, body: str | None, agent: str = "", text: str = "") -> Result:
    # Quotes around all of the line are habit; any others are part of the message.
    line = text.strip()
    text = "\n".join(filter(None, (unquoted(line) if _QUOTED.fullmatch(line) else line, body)))
    if not text.strip():
        raise InvalidPayload("Name an agent, then give the text.", "/events.send AGENT TEXT")
    refuse_masks(text)
    data = f"From agent {call.caller.agent}: {text}".encode()
    if len(data) > LARGEST_BODY:
        raise TooLarge("An event may be 64 KiB at most.")
    agents = call.services.agents
    receiver = agents.find(agent)
    if not receiver:
        known = some([each.id for each in agents.all()])
        raise NotFound(
            f"No agent {agent[:64]}. There are: {known}. In topic agent, /add makes one."
        )
    await call.gate.check(Change(f"sending an event to {receiver.id}"))
    # Only an agent with a webhook is told of unread events.
    if not receiver.webhook:
        _issue_webhook(call, receiver.id)
    await inbox(call.services).add(receiver.id, data)
    return Result(f"Sent to {receiver.id}.", hints=("/events.wait",))


async def webhook(call: Call, what: str = "show") -> Result:
    agent, control = call.services.agents.enrol(call.caller.agent), call.services.control
    if what == "rotate" or not agent.webhook:
        await call.gate.check(Change("issuing a webhook"))
    if control is None:
        raise InvalidTarget("A webhook needs the daemon: run `string event webhook show`.")
    base = await control.http_url()
    agent = call.services.agents.enrol(agent.id)
    if what == "rotate" or not agent.webhook:
        agent = _issue_webhook(call, agent.id)
    status = f"POST text here for agent '{agent.id}'."
    if what == "rotate":
        status += " The old URL is dead."
    return text_result(f"{base}/webhook/{agent.webhook}", "/events.wait", status=status)


def _issue_webhook(call: Call, id: str) -> Agent:
    agents = call.services.agents
    return agents.save(agents.enrol(id)._replace(webhook=f"wh_{token_urlsafe(24)}"))


def _row(call: Call, event: Event) -> str:
    line = call.masker.text(event.text).lstrip().partition("\n")[0].rstrip()
    preview = "".join(c if c.isprintable() else " " for c in clip(line, _PREVIEW))
    state = "acked" if event.acked else ""
    return sentences(event.id, state, iso_time(event.received, "minutes"), preview)


def _shown(event: Event, remark: str = "") -> Result:
    state = "acked" if event.acked else "pending"
    status = f"Event {event.id}, {iso_time(event.received, 'seconds')}, {state}{remark}"
    hint = "/events" if event.acked else f"/events.ack {event.id}"
    return Result(status, Body.of(event.body), Summary(event.text), (hint,), media="text/plain")


_ALL = flag("all", keyword="every")
_LIST = Verb(
    "list",
    list_events,
    "[--all] [--before ID]",
    "Unread events, newest first",
    parameters=(_ALL, option("before")),
)
_READ = Verb("read", read_event, "ID", "Show an event", parameters=(operand("id", required=True),))
_ACK = Verb(
    "ack", ack, "ID…|--all", "Mark events as handled", parameters=(operand("ids", "string[]"), _ALL)
)
_CLEAR = Verb("clear", clear, "[--all]", "Delete the acked events, or all", parameters=(_ALL,))
_WAIT = Verb(
    "wait",
    wait_for_event,
    "[SECONDS] [--after ID]",
    "The oldest unread event, when there is one",
    parameters=(operand("seconds"), option("after"), option("timeout")),
)

VERBS = (
    replace(
        _LIST,
        name="events",
        summary="Unread messages in this agent's inbox",
        detail="Then `/events.read ID` and `/events.ack ID`. `/help event` lists more.",
        aliases=("events.list",),
        in_shell=always,
    ),
    *(
        replace(verb, name=f"events.{verb.name}", in_shell=always)
        for verb in (_READ, _ACK, _CLEAR, _WAIT)
    ),
    Verb(
        "events.send",
        send_event,
        "AGENT TEXT",
        "Send a message to another agent",
        parameters=(operand("agent"), operand("text", REST_OF_LINE)),
        body=BodyRule(lambda line, body: len(line.split()) > 1 and not body.strip()),
        in_shell=always,
    ),
    Verb("", list_events, scope="event"),
    *(replace(verb, scope="event") for verb in (_LIST, _READ, _ACK, _CLEAR)),
    replace(_WAIT, run=wait_in_hub, scope="event", immediate=True),
    Verb(
        "webhook",
        webhook,
        "[show|rotate]",
        "The URL that posts to this inbox",
        parameters=(Parameter("what", choices=("show", "create", "rotate")),),
        scope="event",
        immediate=True,
    ),
)
