"""Counting what a model was shown, beside what the raw results would have cost it.

Only replies that reach a model count. A raw result is what would have been printed in the reply's
place: a command's data after its filters, once, and no more of it than a host passes on. Where
there is no such data, as for help, an edit or `> FILE`, the reply stands on both sides.
"""

import asyncio
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from string_runtime.body import Body
from string_runtime.calls.call import Call
from string_runtime.calls.result import Continuation, Result, Summary
from string_runtime.calls.services import Services
from string_runtime.documents.parts import PageDisplay
from string_runtime.formats.data.binary import SAMPLE, is_binary
from string_runtime.reply import Reply
from string_runtime.runtime.jobs import MARK, RUNNING
from string_runtime.runtime.message import Step
from string_runtime.runtime.views import Cost, View
from string_runtime.store.audit import Usage, add_usage
from string_runtime.text.tokens import MOST_RAW_TOKENS, estimate_tokens

_REMEMBERED = 1000
_MOST_UNCOUNTED = 32
_COUNTED_AFTER_SECONDS = 0.25


class _Uncounted(NamedTuple):
    agent: str
    time: float
    text: str
    costs: Sequence[Cost]

    def usages(self) -> Iterator[Usage]:
        """A batch's commands share its reply by their lengths in it."""
        shown = estimate_tokens(Body.of(self.text))
        length = sum(cost.length for cost in self.costs)
        for cost in self.costs:
            raw = share = round(shown * cost.length / length)
            if cost.raw is not None:
                raw = min(MOST_RAW_TOKENS, sum(map(estimate_tokens, cost.raw)))
            yield Usage(cost.app, cost.verb, 1, share, raw)
            shown, length = shown - share, length - cost.length


class Tally:
    """Counts replies a moment after they were sent, so that no caller waits for the statistics.

    No reply confirms a count, and a `kill -9` can lose those of the last moment.
    """

    def __init__(self, services: Services) -> None:
        self._database = services.database
        self._uncounted: list[_Uncounted] = []
        self._timer: asyncio.TimerHandle | None = None

    def add(self, reply: _Uncounted) -> None:
        self._uncounted.append(reply)
        loop = asyncio.get_running_loop()
        if len(self._uncounted) == _MOST_UNCOUNTED:
            loop.call_soon(self.count_waiting)
        elif not self._timer:
            self._timer = loop.call_later(_COUNTED_AFTER_SECONDS, self.count_waiting)

    def count_waiting(self) -> None:
        if self._timer:
            self._timer.cancel()
        uncounted, self._uncounted, self._timer = self._uncounted, [], None
        # The next command reports a disk that has failed.
        with suppress(OSError, sqlite3.Error):
            for reply in uncounted:
                for usage in reply.usages():
                    add_usage(self._database, reply.agent, reply.time, usage)
            self._database.flush()

    async def close(self) -> None:
        self.count_waiting()


def with_cost(call: Call, step: Step, view: View) -> View:
    """The view of a slow command has its cost already when `/wait` hands it over."""
    if view.cost:
        return view
    raw = _raw_texts(call, view.result, is_filtered=step.pipe is not None)
    return view._replace(cost=Cost(call.record.app, call.gate.guard.intent.verb, raw))


def count_reply(call: Call, steps: Sequence[Step], view: View, reply: Reply) -> None:
    # What a program gets is seen, if at all, in the output of the command that ran the program.
    is_for_a_program = call.caller.takes_data or MARK in call.caller.env
    if is_for_a_program or (steps and not any(step.verb.counted for step in steps)):
        return
    parts = view.parts or (view,)
    unfinished = Cost(call.record.app, call.gate.guard.intent.verb, _raw_of_unfinished(reply))
    costs = [part.cost or unfinished for part in parts]
    call.services.get(Tally).add(_Uncounted(call.caller.agent, time.time(), reply.text, costs))


def _raw_of_unfinished(reply: Reply) -> tuple[()] | None:
    """A slow command's output counts when it is whole."""
    return () if reply.code == RUNNING else None


def _raw_texts(call: Call, result: Result, *, is_filtered: bool) -> tuple[Body, ...] | None:
    if _is_own(call, result):
        return () if result.code == RUNNING else None
    if _was_counted(call, result, is_filtered=is_filtered):
        return ()
    text = result.body
    if is_binary(text.read(0, SAMPLE)):
        if not result.converted:
            return None
        text = result.converted
    return text, result.stderr


def _is_own(call: Call, result: Result) -> bool:
    """Whether the reply is String's own words, with no data that anyone would print instead."""
    display, record = result.display, call.record
    if isinstance(display, PageDisplay) and (display.page.package or display.page.actions):
        return True
    is_saved = isinstance(display, Summary) and not (display.text or display.omits)
    return is_saved or not result.body.size or (call.topic.kind == "hub" and not record.action)


def _was_counted(call: Call, result: Result, *, is_filtered: bool) -> bool:
    """Whether it is a further look at a held result, or a part of a document that was opened."""
    if result.code == RUNNING or isinstance(result.display, Continuation):
        return True
    if call.record.action:
        return False
    if call.record.read_held:
        return True
    opened, document = call.services.get(_opened), (call.topic.id, result.origin.uri)
    if is_filtered or "#" in result.address:
        return document in opened
    if result.address and result.origin.uri:
        opened[document] = None
        if len(opened) > _REMEMBERED:
            del opened[next(iter(opened))]
    return False


def _opened(_: Services) -> dict[tuple[int, str], None]:
    """The documents that were counted whole, by topic. The oldest is first."""
    return {}
