"""The runtime behind every door: one message in, one bounded reply out."""

import asyncio
import sqlite3
import time
from pathlib import Path
from types import TracebackType
from typing import Self

from string_runtime.body import off_loop
from string_runtime.commands.calls.call import Call
from string_runtime.commands.calls.caller import Caller
from string_runtime.commands.calls.command import Verbs
from string_runtime.commands.calls.services import Control, Services
from string_runtime.commands.calls.writing import editor, mark_whole
from string_runtime.commands.hubs.events import unread_notice
from string_runtime.commands.hubs.topics import close_topic
from string_runtime.commands.pages.results import budget, error_view
from string_runtime.commands.replies.audit import record
from string_runtime.commands.replies.batch import count, run_batch
from string_runtime.commands.replies.bounding import RUNNING, fit, hint_room
from string_runtime.commands.replies.jobs import Jobs
from string_runtime.commands.replies.message import Step, parse_message
from string_runtime.commands.replies.pipeline import explain, logged, prepare, run_step
from string_runtime.commands.replies.recording import record_turn
from string_runtime.commands.table import COMMANDS
from string_runtime.errors import StringError
from string_runtime.paths import joined
from string_runtime.reply import Reply
from string_runtime.store.database import store_error
from string_runtime.store.topics import topic_name
from string_runtime.trust.approvals import Approvals
from string_runtime.trust.guard import Guard
from string_runtime.trust.policy import load_policy
from string_runtime.view.frame import next_line
from string_runtime.view.refusal import refusal
from string_runtime.view.view import View
from string_runtime.wire import state_root


class Runtime:
    """Runs commands against the state under `root`, on one event loop."""

    def __init__(self, root: Path | str | None = None, *, control: Control | None = None) -> None:
        self.services = Services(Path(root or state_root()).absolute(), Verbs(COMMANDS), control)
        self._jobs = self.services.get(Jobs)
        editor(self.services)

    async def execute(self, topic: str, cmd: str, caller: Caller | None = None) -> Reply:
        """Whatever goes wrong is in the reply. Cancelling this kills the command."""
        name = "main"
        try:
            name = topic_name(topic)
            return await self._execute(self._call(name, caller or Caller()), cmd)
        except StringError as error:
            return refusal(error, name)
        except sqlite3.Error as error:
            return refusal(store_error(error, self.services.database.path), name)
        except Exception as error:
            return refusal(logged(self.services, error), name)

    async def end_session(self, agent: str, session: str) -> None:
        """Drop a session's topics, and end their commands and shells."""
        for topic in self.services.topics.of(agent, session):
            await close_topic(self.services, topic)
        await self.services.notify("end_session", agent, session)

    def busy(self) -> bool:
        """Whether stopping now would end a command or a shell."""
        return self.services.busy()

    async def close(self) -> None:
        await self._jobs.close()
        await self.services.notify("close")
        self.services.database.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        await self.close()

    def _call(self, name: str, caller: Caller) -> Call:
        services = self.services
        services.refresh()
        services.agents.enrol(caller.agent)
        topic = services.topics.get(caller.agent, caller.session, name)
        home = joined(caller.env.get("HOME") or Path.home())
        policy = load_policy(
            services.root, services.home(caller.agent), home, caller.workspace, caller.mode
        )
        if homes := services.agents.outside_homes:
            policy = policy._replace(outside_homes=homes)
        guard = Guard(
            policy, Approvals(services.database), caller.agent, services.secrets.mask, caller.ask
        )
        return Call(services, caller, topic, guard, "")

    async def _execute(self, call: Call, cmd: str) -> Reply:
        steps: list[Step] = []
        try:
            verbs = self.services.verbs
            steps = await off_loop(len(cmd), lambda: parse_message(cmd, call.topic, verbs))
            view = await self._run(call, steps)
        except asyncio.CancelledError:
            self._commit(call)
            raise
        except Exception as error:
            view = await prepare(call, error_view(call, explain(call, error)))
            # What was not understood may hold a secret that nothing can yet recognise.
            record(call, steps[0].label if steps else "(not understood)", view.code, time.time())
        try:
            content = await self._bound(call, view)
        except OSError as error:
            raise explain(call, error) from error
        if len(steps) == 1:
            count(call, steps[0].command.name or call.topic.kind, content)
        # A file's name or a server's JSON can hold what is not text, which no door could send.
        content = content.encode(errors="replace").decode()
        reply = Reply(call.topic.name, content, view.code, view.images)
        record_turn(call, steps, cmd, reply)
        self._commit(call)
        return reply

    async def _run(self, call: Call, steps: list[Step]) -> View:
        first = steps[0]
        call.verb, call.args, call.body = first.verb, first.args, first.body

        async def work() -> View:
            view = await (run_batch(call, steps) if steps[1:] else run_step(call, first))
            if any(job.detached and job.call is call for job in self._jobs.of(call.topic.id)):
                self._commit(call)
            return view

        if all(step.command.immediate for step in steps):
            return await work()
        view = await self._jobs.run(call, first.label, work)
        return await prepare(call, view) if view.code in (RUNNING, "KILLED") else view

    async def _bound(self, call: Call, view: View) -> str:
        if any(job.detached for job in self._jobs.of(call.topic.id)):
            view = view._replace(hints=("/wait", *view.hints))
        room = budget(call) * (3 if view.roomy else 1) - len(Reply(call.topic.name, "").text)
        notice = unread_notice(call)
        room -= len(notice)
        fitted = await fit(call, view, room)
        for token in (fitted.read or "").splitlines():
            mark_whole(call, token)
        if fitted.rest or view.rest:
            call.topic.rest = fitted.rest
        elif call.topic.rest and "/more" not in fitted.hints:
            call.topic.rest = call.topic.rest._replace(interrupted=True)
        return f"{fitted.text}{notice}\n{next_line(fitted.hints, hint_room(room))}".lstrip("\n")

    def _commit(self, call: Call) -> None:
        self.services.topics.save(call.topic)
        self.services.database.flush()
