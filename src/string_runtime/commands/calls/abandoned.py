"""Private sessions whose process left without saying so."""

import sqlite3
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from string_runtime.wire import is_abandoned

if TYPE_CHECKING:
    from string_runtime.store.topics import Topics


async def end_abandoned(
    topics: "Topics", end_session: Callable[[str, str], Awaitable[None]]
) -> None:
    with suppress(sqlite3.Error):  # the next command reports a damaged store
        for agent, session in topics.sessions():
            if is_abandoned(session):
                await end_session(agent, session)
