"""The runtime's inbox, and the line that tells a session of unread events."""

from contextlib import suppress
from typing import TYPE_CHECKING

from string_runtime.calls.call import Call
from string_runtime.calls.services import Services
from string_runtime.errors import StringError
from string_runtime.phrases import counted

if TYPE_CHECKING:
    from string_runtime.events.inbox import Inbox


def inbox(services: Services) -> "Inbox":
    return services.get(_open)


def unread_notice(call: Call) -> str:
    """A line for the first reply to this session since an event arrived."""
    agent = call.services.agents.find(call.caller.agent)
    if not agent or not agent.webhook or call.topic.name == "event":
        return ""
    # The command has run, so its reply must go out even if the inbox is damaged.
    with suppress(StringError):
        if count := inbox(call.services).news(agent.id, call.caller.session):
            return f"\n[{counted(count, 'unread event', grouped=True)}: /events]"
    return ""


def _open(services: Services) -> "Inbox":
    from string_runtime.events.inbox import Inbox

    return Inbox(services.root)
