"""The shells of all topics, and the jobs that `/exec` left running, until their session ends."""

import asyncio
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from string_runtime.effects.shell import watchdog
from string_runtime.effects.shell.child import Child, new_mark
from string_runtime.effects.shell.family import Family, end
from string_runtime.effects.shell.session import Shell
from string_runtime.store.database import Database
from string_runtime.store.topics import Topic


class ShellRecord(NamedTuple):
    cwd: Path
    running: bool


@dataclass(slots=True)
class _Jobs:
    """`everything` covers each `/exec` of a session; `left` are those that still have jobs."""

    everything: Family = field(default_factory=lambda: Family(new_mark()))
    left: dict[Child, Family] = field(default_factory=dict)


class Shells:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._shells: dict[int, Shell] = {}
        self._sessions: dict[int, tuple[str, str]] = {}
        self._saved: dict[int, ShellRecord] = {}
        self._jobs: dict[tuple[str, str], _Jobs] = {}

    def of(self, topic: Topic) -> Shell | None:
        return self._shells.get(topic.id)

    def add(self, topic: Topic, shell: Shell) -> None:
        self._shells[topic.id] = shell
        self._sessions[topic.id] = (topic.agent, topic.session)
        self.save(topic, shell.cwd, running=True)
        self._database.flush()

    def record(self, topic: Topic) -> ShellRecord | None:
        select = "SELECT cwd, running FROM shells WHERE topic = ?"
        row = self._database.execute(select, topic.id).fetchone()
        return ShellRecord(Path(os.fsdecode(row[0])), bool(row[1])) if row else None

    def save(self, topic: Topic, cwd: Path, *, running: bool) -> None:
        record = ShellRecord(cwd, running)
        if topic.id in self._shells and not topic.dropped and self._saved.get(topic.id) != record:
            self._saved[topic.id] = record
            row = (os.fsencode(record.cwd), record.running, topic.id)
            insert = "INSERT OR REPLACE INTO shells SELECT id, ?, ? FROM topics WHERE id = ?"
            self._database.later(insert, row)

    async def forget(self, topic: Topic) -> None:
        """End the topic's shell, so that the next one starts afresh."""
        await self.close_topic(topic.id)
        self._database.later("DELETE FROM shells WHERE topic = ?", (topic.id,))

    def job_mark(self, topic: Topic) -> str:
        """A mark for one `/exec`, by which its session finds whatever it leaves."""
        if (jobs := self._jobs.get((topic.agent, topic.session))) is None:
            jobs = self._jobs[topic.agent, topic.session] = _Jobs()
            watchdog.watch(jobs.everything)
        return f"{jobs.everything.mark}.{new_mark()}"

    def adopt(self, topic: Topic, child: Child) -> None:
        """Keep track of its jobs by their session too, since a server may rewrite its mark."""
        if not (jobs := self._jobs.get((topic.agent, topic.session))):
            return
        for finished in [each for each in jobs.left if not each.left_jobs()]:
            watchdog.release(jobs.left.pop(finished))
        if child.left_jobs():
            jobs.left[child] = child.family._replace(exited=True)
            watchdog.watch(jobs.left[child])

    def busy(self) -> bool:
        left = (child for jobs in self._jobs.values() for child in jobs.left)
        return any(shell.alive for shell in self._shells.values()) or any(
            map(Child.left_jobs, left)
        )

    async def close_topic(self, topic_id: int) -> None:
        self._sessions.pop(topic_id, None)
        self._saved.pop(topic_id, None)
        if shell := self._shells.pop(topic_id, None):
            await shell.close()

    async def end_session(self, agent: str, session: str) -> None:
        topics = [topic for topic, owner in self._sessions.items() if owner == (agent, session)]
        await asyncio.gather(*map(self.close_topic, topics), self._end_jobs(agent, session))

    async def close(self) -> None:
        sessions = {*self._sessions.values(), *self._jobs}
        await asyncio.gather(*(self.end_session(*each) for each in sessions))

    async def _end_jobs(self, agent: str, session: str) -> None:
        if jobs := self._jobs.pop((agent, session), None):
            families = [jobs.everything, *jobs.left.values()]
            await asyncio.to_thread(end, families)
            for family in families:
                watchdog.release(family)
