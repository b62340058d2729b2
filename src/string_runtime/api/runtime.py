"""The runtime behind every door: the pipeline, the verbs and the state that they share."""

import sqlite3
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from string_runtime.body import load_module
from string_runtime.calls.call import Call
from string_runtime.calls.caller import Caller, project_with_apps
from string_runtime.calls.failures import explain
from string_runtime.calls.services import Control, Services
from string_runtime.documents.reads import editor
from string_runtime.effects.gate import Gate, Person, StepRecord
from string_runtime.events import inbox
from string_runtime.paths import joined
from string_runtime.reply import Reply, refusal
from string_runtime.runtime.jobs import Jobs
from string_runtime.runtime.pipeline import answer
from string_runtime.scripting.frames import Frame
from string_runtime.store.database import MIGRATIONS, STATE_FILE
from string_runtime.store.packages import Package
from string_runtime.store.shrinking import shrink
from string_runtime.store.topics import topic_name
from string_runtime.trust.approvals import Approvals
from string_runtime.trust.guard import Guard
from string_runtime.trust.policy import load_policy
from string_runtime.verbs.table import VERBS
from string_runtime.wire import is_abandoned, state_root


async def _watch_server(call: Call, package: Package) -> object:
    refreshing = await load_module("string_runtime.packages.refreshing")
    return refreshing.AppWatcher(call, package)


class Runtime:
    """Runs commands against the state under `root`, on one event loop."""

    def __init__(self, root: Path | str | None = None, *, control: Control | None = None) -> None:
        self.services = Services(
            Path(root or state_root()).absolute(), VERBS, control, _watch_server
        )
        self._jobs = self.services.get(Jobs)
        editor(self.services)

    async def execute(self, topic: str, cmd: str, caller: Caller | None = None) -> Reply:
        """Whatever goes wrong is in the reply. Cancelling this kills the command."""
        name = "main"
        try:
            name = topic_name(topic)
            return await answer(self.call_for(name, caller or Caller()), cmd)
        except Exception as error:
            return refusal(explain(self.services, error), name)

    async def request(self, request: Mapping[str, Any], caller: Caller) -> Frame:
        """Answer an app object's request, in the caller's topic `main`."""
        from string_runtime.actions.serving import RequestServer

        try:
            call = self.call_for("main", caller)
            answered = await RequestServer(call).answer(request)
            self.services.commit(call.topic)
        except Exception as error:
            explained = explain(self.services, error)
            return Frame({"error": explained.message, "code": explained.code})
        return answered

    def call_for(self, topic: str, caller: Caller) -> Call:
        """A call in a topic of the caller's, under the policy as it is now."""
        services = self.services
        services.refresh()
        services.agents.enrol(caller.agent)
        home = joined(caller.env.get("HOME") or Path.home())
        policy = load_policy(
            services.root, services.home(caller.agent), home, caller.workspace, caller.mode
        )
        policy.check_verbs(services.verbs.ruled_names)
        if services.agents.outside_homes:
            policy = policy._replace(outside_homes=services.agents.outside_homes)
        approvals = Approvals(services.database)
        person = Person(
            caller.agent, caller.session, approvals, services.secrets, caller.ask, caller.fill
        )
        gate = Gate(Guard(policy), StepRecord(), person)
        place = services.topics.get(caller.agent, caller.session, topic)
        return Call(services, caller, place, gate, project_with_apps(services.root, caller))

    async def end_session(self, agent: str, session: str) -> None:
        """Drop a session's topics, and end their commands and shells."""
        for topic in self.services.topics.of(agent, session):
            await self.services.close_topic(topic)
        Approvals(self.services.database).end_session(agent, session)
        await self.services.notify("end_session", agent, session)

    async def end_abandoned_sessions(self) -> None:
        """End the private sessions whose process left without saying so."""
        with suppress(sqlite3.Error):  # the next command reports a damaged store
            for agent, session in self.services.topics.sessions():
                if is_abandoned(session):
                    await self.end_session(agent, session)

    def busy(self) -> bool:
        """Whether stopping now would end a command or a shell."""
        return self.services.busy()

    def shrink_databases(self) -> None:
        """Give back the pages that they no longer use. While commands run, call it in a thread."""
        shrink(self.services.root / STATE_FILE, MIGRATIONS)
        shrink(self.services.root / inbox.FILE, inbox.MIGRATIONS)

    async def close(self) -> None:
        await self._jobs.close()
        await self.services.notify("close")
        self.services.database.close()
        # A daemon does this whenever it is quiet.
        if not self.services.control:
            self.shrink_databases()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
