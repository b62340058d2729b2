"""One command at a time in each topic, and slow commands: `RUNNING`, `/wait` and `/kill`."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from string_runtime.body import Body
from string_runtime.commands.calls.call import Call
from string_runtime.commands.calls.command import SHELL, Command
from string_runtime.commands.calls.services import Services
from string_runtime.commands.replies.bounding import RUNNING
from string_runtime.errors import InvalidPayload, NotFound, StringError
from string_runtime.formats.terminal import clean
from string_runtime.view.frame import clip, one_line
from string_runtime.view.view import Form, View

WAIT_SECONDS = 45
MOST_WAITING = 16


@dataclass(eq=False, slots=True)
class Job:
    """`detached` once its caller has been told `RUNNING`; its view then waits for `/wait`.

    It is `in_company` when its topic had other commands meanwhile. `reported` bytes of the output
    of `stage` have been shown.
    """

    call: Call
    label: str
    task: "asyncio.Task[View]" = field(init=False)
    began: float | None = None
    detached: bool = False
    in_company: bool = False
    stage: str = ""
    reported: int = 0

    def output(self) -> Body:
        return self.call.output() if self.call.output else Body.of(b"")


@dataclass(slots=True)
class _Queue:
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    jobs: list[Job] = field(default_factory=list)


class Jobs:
    def __init__(self, services: Services) -> None:
        self._queues: dict[int, _Queue] = {}

    def of(self, topic: int) -> list[Job]:
        """Oldest first: those running, waiting, or finished and not yet reported."""
        return list(queue.jobs) if (queue := self._queues.get(topic)) else []

    async def run(self, call: Call, label: str, work: Callable[[], Awaitable[View]]) -> View:
        """Do `work` in the topic's turn. Cancelling this before it replies kills the work."""
        queue = self._queues.setdefault(call.topic.id, _Queue())
        if sum(not job.task.done() for job in queue.jobs) > MOST_WAITING:
            message = f"Topic {call.topic.name} has {MOST_WAITING} commands waiting. Use another."
            raise StringError(message, "/wait", "/kill", code="QUEUE_FULL")
        for earlier in queue.jobs:
            earlier.in_company = True
        unclaimed = [job for job in queue.jobs if job.detached and job.task.done()]
        for stale in unclaimed[:-MOST_WAITING]:
            self._forget(stale)
        job = Job(call, label, in_company=bool(queue.jobs))

        async def in_turn() -> View:
            async with queue.turn:
                job.began = time.monotonic()
                return await work()

        job.task = asyncio.create_task(in_turn())
        queue.jobs.append(job)
        try:
            return await self.follow(call, job, call.topic.setting("wait_seconds", WAIT_SECONDS))
        except asyncio.CancelledError:
            await self.stop([job])
            raise

    async def follow(self, call: Call, job: Job, seconds: float) -> View:
        """The job's view, or `RUNNING` with what it has produced since the last report."""
        started, progress = time.monotonic(), call.caller.progress
        while not job.task.done() and (left := started + seconds - time.monotonic()) > 0:
            await asyncio.wait([job.task], timeout=min(left, 1) if progress else left)
            if job.call.guard.asking:
                # A person's time is not the command's.
                await asyncio.wait([job.task], timeout=0.1)
                started = time.monotonic()
            elif progress and not job.task.done():
                progress(time.monotonic() - (job.began or started), _last_line(job))
        if not job.task.done():
            job.detached, job.call.guard.ask = True, None
            return self._running(job)
        self._forget(job)
        call.app, call.fetched = job.call.app, job.call.fetched
        if job.task.cancelled():
            return View(f"{_name(job)} was killed.", _unreported(job), Form.OUTPUT, code="KILLED")
        return job.task.result()

    async def stop(self, jobs: list[Job]) -> None:
        # The last first, so that none starts in the turn that an earlier one gives up.
        for job in reversed(jobs):
            job.task.cancel()
            self._forget(job)
        if jobs:
            await asyncio.wait([job.task for job in jobs])

    def busy(self) -> bool:
        return any(not job.task.done() for queue in self._queues.values() for job in queue.jobs)

    async def close_topic(self, topic: int) -> None:
        await self.stop([job for job in self.of(topic) if job.task is not asyncio.current_task()])

    async def close(self) -> None:
        await self.stop([job for queue in self._queues.values() for job in queue.jobs])

    def _running(self, job: Job) -> View:
        if job.began is None:
            ahead = next((each for each in self.of(job.call.topic.id) if not each.task.done()), job)
            status = f"queued behind {_name(ahead)}. Other topics are free."
        else:
            status = f"{_name(job)} is still going after {time.monotonic() - job.began:.0f} s."
        return View(status, _unreported(job), Form.OUTPUT, code=RUNNING, hints=("/wait", "/kill"))

    def _forget(self, job: Job) -> None:
        topic = job.call.topic.id
        if (queue := self._queues.get(topic)) and job in queue.jobs:
            queue.jobs.remove(job)
        # A task that is being cancelled still holds the turn.
        if job.task.done():
            self._tidy(topic)
        else:
            job.task.add_done_callback(lambda _: self._tidy(topic))

    def _tidy(self, topic: int) -> None:
        if (queue := self._queues.get(topic)) and not queue.jobs and not queue.turn.locked():
            del self._queues[topic]


def _name(job: Job) -> str:
    label = job.call.stage or job.label[:1000]
    return f"`{clip(one_line(job.call.services.secrets.mask(label)), 60)}`"


def _unreported(job: Job) -> Body:
    output = job.output()
    if job.stage != job.call.stage:
        job.stage, job.reported = job.call.stage, 0
    # From the start of a line, so that a secret is never split between two reports.
    back = output.read(max(0, job.reported - 4096), min(job.reported, 4096))
    start = min(output.size, job.reported - len(back.rpartition(b"\n")[2]))
    job.reported = output.size
    fresh = output.slice(start, output.size)
    return clean(fresh) if fresh.size < 1 << 20 else fresh


def _last_line(job: Job) -> str:
    output = job.output()
    tail = output.slice(max(0, output.size - 4096), output.size).text()
    lines = job.call.services.secrets.mask(tail).strip().splitlines()
    return clip("".join(filter(str.isprintable, lines[-1])), 100) if lines else ""


async def wait(call: Call) -> View:
    if call.args and not call.args.isdecimal():
        raise InvalidPayload("/wait takes a number of seconds.", "/wait")
    jobs = call.services.get(Jobs)
    if not (pending := jobs.of(call.topic.id)):
        return await _without_a_job(call, "read")
    seconds = int(call.args[:6] or call.topic.setting("wait_seconds", WAIT_SECONDS))
    view = await jobs.follow(call, job := pending[0], seconds)
    if job.in_company and view.code not in (RUNNING, "KILLED"):
        return view._replace(status=f"{_name(job)} ended. {view.status}".rstrip())
    return view


async def kill(call: Call) -> View:
    jobs = call.services.get(Jobs)
    if not (running := [job for job in jobs.of(call.topic.id) if not job.task.done()]):
        return await _without_a_job(call, "interrupt")
    await jobs.stop(running)
    queued = f" Not run: {', '.join(map(_name, running[1:]))}." if running[1:] else ""
    return View(f"Killed {_name(running[0])}.{queued}", _unreported(running[0]), Form.OUTPUT)


async def _without_a_job(call: Call, shell_verb: str) -> View:
    """A shell may still hold a program that waits for input."""
    if call.topic.kind != "bash" or not (command := call.services.verbs.find(shell_verb, SHELL)):
        raise NotFound(f"Nothing is running in topic {call.topic.name}.", "/topics")
    return await call.services.get(Jobs).run(call, f"/{call.verb}", lambda: command.handler(call))


COMMANDS = (
    Command(
        "wait", wait, "[SECONDS]", "Go on waiting for a RUNNING command", immediate=True, alone=True
    ),
    Command(
        "kill",
        kill,
        summary="End a RUNNING command and those queued behind it",
        immediate=True,
        alone=True,
    ),
)
