"""Pushing events to an MCP host on stdio, as Claude Code's channels take them.

A host that has no channels drops them unseen, so a push never acknowledges an event.
"""

import asyncio
import json
import re

from string_runtime.commands.hubs.events import inbox
from string_runtime.errors import StringError
from string_runtime.events.event import SOURCE, Event
from string_runtime.phrases import iso_time
from string_runtime.server.daemon import Daemon
from string_runtime.server.log import log
from string_runtime.view.frame import defuse

CAPABILITY = "claude/channel"
_ONE_BY_ONE = 10
_LONGEST = 4000
_TAG = re.compile(r"<(?=\s*/?\s*channel)", re.IGNORECASE)


async def push_events(daemon: Daemon, agent: str, writer: asyncio.StreamWriter) -> None:
    """From the first event that no consumer has had, until cancelled."""
    try:
        box = inbox(await daemon.services())
        *_, last = await box.delivery(agent)
        while await box.wait(agent, last, None):
            events = box.after(agent, last, _ONE_BY_ONE + 1)
            first, last = last + 1, box.newest(agent)
            if events[_ONE_BY_ONE:]:
                writer.write(_line(f"{box.unacked(agent):,} unread events: /events", agent))
            else:
                writer.writelines([_event_line(daemon, event) for event in events])
            await writer.drain()
            await box.mark_delivered(agent, first, last)
    except (StringError, ConnectionError) as error:
        log.warning("Stopped pushing events to a host: %s", error)


def _event_line(daemon: Daemon, event: Event) -> bytes:
    text = daemon.mask(event.text)
    if len(text) > _LONGEST:
        text = f"{text[:_LONGEST]}\n… the rest: /events.read {event.id}"
    content = _TAG.sub(r"<\\", defuse(text))
    return _line(content, event.agent, event_id=event.id, received_at=iso_time(event.received))


def _line(content: str, agent: str, **meta: str) -> bytes:
    meta = {"source": "string", "agent_id": agent, **meta, "event": SOURCE}
    params = {"content": content, "meta": meta}
    message = {"jsonrpc": "2.0", "method": f"notifications/{CAPABILITY}", "params": params}
    return f"{json.dumps(message)}\n".encode()
