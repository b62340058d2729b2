"""One message at a time in each topic, and slow ones, which are answered `RUNNING` and go on.

Such a job is written down, and so is its outcome, so that `/wait` can tell of it after a restart.
"""

import asyncio
import math
import sqlite3
import time
from collections.abc import Awaitable, Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from string_runtime.body import EMPTY, Body
from string_runtime.calls.call import Call
from string_runtime.calls.result import Result, Verbatim, output_result
from string_runtime.calls.services import Services
from string_runtime.calls.verb import SHELL
from string_runtime.effects.gate import Gate, StepRecord
from string_runtime.errors import StringError
from string_runtime.phrases import clip, one_line, sentences
from string_runtime.runtime.message import Step
from string_runtime.store.jobs import JobOutcome, drop_job, save_job
from string_runtime.store.shortcuts import held_number
from string_runtime.store.topics import Topic
from string_runtime.trust.approvals import LIFETIME, Question
from string_runtime.trust.effects import Intent
from string_runtime.trust.forms import FormAnswer, ServerForm, describe_field
from string_runtime.trust.guard import Guard
from string_runtime.trust.questions import Consent

RUNNING = "RUNNING"
KILLED = "KILLED"
WAIT_SECONDS = 45
MOST_WAITING = 1000

# The views of more uncollected jobs than this are dropped. Their data stays.
_KEPT_IN_MEMORY = 16
_LOOK_EVERY_SECONDS = 0.25
# Every program that String starts has this in its environment: `effects.shell.family.MARK`.
MARK = "STRING_MARK"
_LAST_BYTES = 4096
_LABEL_SOURCE, _LABEL = 1000, 60


def short_label(call: Call, label: str) -> str:
    return clip(one_line(call.masker.text(label[:_LABEL_SOURCE])), _LABEL)


class Job:
    """One message being run.

    current:     The call of the step that is running, or that ran last.
    stage:       Which of several commands that is.
    number:      Given when its caller is told `RUNNING`. Its result then waits for `/wait`.
    in_company:  Its topic has had other commands meanwhile.
    asking:      A person is being waited for.
    pause_told:  The last reason for a pause that its caller was given.
    forms:       What its servers have asked of the user, and wait for.
    """

    task: "asyncio.Task[Result]"
    _consent: Consent

    def __init__(self, call: Call) -> None:
        self.call = self.current = call
        self.label = self.stage = self.pause_told = ""
        self.began: float | None = None
        self.number = 0
        self.in_company = self.asking = False
        self.forms: list[tuple[ServerForm, asyncio.Future[FormAnswer]]] = []
        self._records: list[StepRecord] = []
        self._reported = 0

    @property
    def name(self) -> str:
        return f"`{short_label(self.current, self.stage or self.label)}`"

    @property
    def took_effect(self) -> bool:
        return any(record.changing for record in self._records)

    @property
    def has_just_paused(self) -> bool:
        return self.current.record.paused not in ("", self.pause_told)

    def started(self, other: "Job") -> bool:
        """Whether `other` was sent by a program that this job is running."""
        mark = self.current.record.mark
        return bool(mark) and other.call.caller.env.get(MARK) == mark and not self.task.done()

    def plan(self, steps: list[Step]) -> None:
        """Take note of all the steps, since one question may be about them all."""
        self._consent = Consent([self._intent(step) for step in steps], set(), set())

    def begin(self, step: Step, at: int = 0, *, only_looks: bool = False) -> Call:
        """The call for the step that is `at` that place of the plan, with a record of its own."""
        call = self.call
        guard = Guard(call.gate.guard.policy, self._consent.commands[at])
        person = call.gate.person
        if person:
            ask = self._ask if person.ask else None
            person = person._replace(
                ask=ask, fill=self._fill, consent=self._consent._replace(at=at)
            )
        gate = Gate(guard, StepRecord(), person)
        only_looks = only_looks or step.pipe is not None
        self.current = Call(
            call.services, call.caller, call.topic, gate, call.project, step.word, None, only_looks
        )
        self._records.append(gate.record)
        self._reported = 0
        return self.current

    def fresh_output(self) -> Body:
        """What the running step has produced since this was last asked."""
        output = self._output()
        # From the start of a line, so that a secret is never split between two reports.
        before = output.read(max(0, self._reported - _LAST_BYTES), min(self._reported, _LAST_BYTES))
        start = min(output.size, self._reported - len(before.rpartition(b"\n")[2]))
        self._reported = output.size
        return output.slice(start, output.size)

    def last_line(self) -> str:
        output = self._output()
        tail = output.slice(max(0, output.size - _LAST_BYTES), output.size).text()
        lines = self.current.masker.text(tail).strip().splitlines()
        return clip("".join(filter(str.isprintable, lines[-1])), 100) if lines else ""

    def _intent(self, step: Step) -> Intent:
        verb, text = step.verb, step.text
        name = "bash" if verb.scope == SHELL else verb.name or self.call.services.verbs.front.name
        if step.pipe and step.pipe.destination:
            line, *body = text.split("\n", 1)
            text = "\n".join([f"{line} > {step.pipe.destination}", *body])
        return Intent(name, text, verb.confidential)

    def _output(self) -> Body:
        output = self.current.record.output
        return output() if output else EMPTY

    def answer(self, form: ServerForm, answer: FormAnswer) -> None:
        """Too late if the server has stopped waiting."""
        for each, answered in self.forms:
            if each is form and not answered.done():
                answered.set_result(answer)
        self.forms = [each for each in self.forms if each[0] is not form]

    async def _fill(self, form: ServerForm) -> FormAnswer:
        """Whoever follows the job puts it to their person, or else is told to use `/answer`."""
        answered: asyncio.Future[FormAnswer] = asyncio.Future()
        self.forms.append((form, answered))
        try:
            await asyncio.wait([answered], timeout=LIFETIME)
        finally:
            self.answer(form, FormAnswer("cancel"))
        return answered.result()

    async def _ask(self, question: Question) -> str | None:
        """Once the caller has had its reply, nobody is there to ask."""
        ask = self.call.caller.ask
        if self.number or not ask:
            return None
        self.asking = True
        try:
            return await ask(question)
        finally:
            self.asking = False


@dataclass(slots=True)
class _Queue:
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    jobs: list[Job] = field(default_factory=list)


class Jobs:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._queues: dict[int, _Queue] = {}
        self._entrances: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()

    def entrance(self, topic: int) -> asyncio.Lock:
        """Held while a message is parsed, so that one which is read sooner cannot overtake it."""
        return self._entrances.setdefault(topic, asyncio.Lock())

    def of(self, topic: int) -> list[Job]:
        """Oldest first: those running, waiting, or finished and not yet collected."""
        queue = self._queues.get(topic)
        return list(queue.jobs) if queue else []

    def unfinished(self, topic: int) -> list[Job]:
        return [job for job in self.of(topic) if not job.task.done()]

    def is_running(self, topic: int) -> bool:
        return topic in self._queues and bool(self.unfinished(topic))

    def wait_hints(self, topic: int) -> tuple[str, ...]:
        return ("/wait",) if any(job.number for job in self.of(topic)) else ()

    async def run(self, job: Job, label: str, work: Callable[[], Awaitable[Result]]) -> Result:
        """Do `work` in the topic's turn. Cancelling this before it answers kills the work."""
        topic = job.call.topic
        queue = self._queues.setdefault(topic.id, _Queue())
        if any(each.task is asyncio.current_task() for each in queue.jobs):
            return await work()  # A command of a batch, which has the turn already.
        if queue.jobs:
            self._make_room(topic)
            job.in_company = queue.jobs[-1].in_company = True

        # The job that holds the turn may be waiting for this one, which then shares that turn.
        is_nested = any(each.started(job) for each in queue.jobs)

        async def in_turn() -> Result:
            async with nullcontext() if is_nested else queue.turn:
                job.began = time.monotonic()
                result = await work()
                if job.number:
                    await self._write_outcome(job, result)
                return result

        job.label, job.task = label, asyncio.create_task(in_turn())
        queue.jobs.append(job)
        try:
            return await self.follow(job.call, job, topic.setting("wait_seconds", WAIT_SECONDS))
        except asyncio.CancelledError:
            await self.stop([job])
            raise

    async def follow(self, call: Call, job: Job, seconds: float) -> Result:
        """The job's result, or `RUNNING` with what it has produced since the last report."""
        started, progress = time.monotonic(), call.caller.progress
        next_report = started + 1
        if call.caller.takes_data:
            seconds = math.inf
        while not job.task.done() and not job.has_just_paused:
            left = started + seconds - time.monotonic()
            if left <= 0:
                break
            await _until_done(job.task, min(left, _LOOK_EVERY_SECONDS))
            if job.forms:
                if not await _put_to_a_person(call, job):
                    break
                started = time.monotonic()
            elif job.asking:
                # A person's time is not the command's.
                started = time.monotonic()
            elif progress and not job.task.done() and time.monotonic() >= next_report:
                next_report = time.monotonic() + 1
                progress(time.monotonic() - (job.began or started), job.last_line())
        # What it gave is masked and counted as its app's, whoever collects it.
        call.record.app, call.record.fetched = job.current.record.app, job.current.record.fetched
        if not job.task.done():
            return self._detach(job)
        self._collect(job)
        if job.task.cancelled():
            return output_result(f"{job.name} was killed.", job.fresh_output(), KILLED)
        return job.task.result()

    async def stop(self, jobs: list[Job]) -> None:
        # The last first, so that none starts in the turn that an earlier one gives up.
        for job in reversed(jobs):
            job.task.cancel()
            self._collect(job)
        if jobs:
            await asyncio.wait([job.task for job in jobs])

    def busy(self) -> bool:
        return any(map(self.is_running, self._queues))

    async def close_topic(self, topic: int) -> None:
        await self.stop([job for job in self.of(topic) if job.task is not asyncio.current_task()])

    async def close(self) -> None:
        """What was written down of them stays, for the next runtime."""
        tasks = [job.task for queue in self._queues.values() for job in reversed(queue.jobs)]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _make_room(self, topic: Topic) -> None:
        if len(self.unfinished(topic.id)) > MOST_WAITING:
            message = f"Topic {topic.name} has {MOST_WAITING:,} commands waiting. Use another."
            raise StringError(message, "/wait", "/kill", code="QUEUE_FULL")
        uncollected = [each for each in self.of(topic.id) if each.number and each.task.done()]
        for old in uncollected[:-_KEPT_IN_MEMORY]:
            self._forget(old)

    def _detach(self, job: Job) -> Result:
        topic = job.call.topic
        if not job.number:
            topic.jobs += 1
            job.number = topic.jobs
            save_job(self._services.database, topic.id, job.number, job.name, None)
        if job.forms:
            return _asking_for(job, job.forms[0][0])
        job.pause_told = job.current.record.paused
        if job.pause_told:
            status = f"{job.name} is paused: {job.pause_told}. Do not send it again."
        elif job.began is None:
            status = f"queued behind {self.unfinished(topic.id)[0].name}. Other topics are free."
        else:
            status = f"{job.name} is still going after {time.monotonic() - job.began:.0f} s."
        # A bare `/wait` or `/kill` means the oldest, which may be another caller's.
        target = "" if self.of(topic.id)[0] is job else f" @job-{job.number}"
        running = output_result(status, job.fresh_output(), RUNNING)
        return running._replace(hints=(f"/wait{target}", f"/kill{target}"))

    async def _write_outcome(self, job: Job, result: Result) -> None:
        """If the disk fails here, the result is still in memory for `/wait`."""
        services, topic = self._services, job.call.topic
        with suppress(OSError, sqlite3.Error):
            number = held_number(result.address)
            if result.body.size and not number:
                body = await job.current.masked(result.body)
                number = await services.held.hold(topic, body, result.media)
            stderr = result.stderr.read(max(0, result.stderr.size - _LAST_BYTES))
            status = job.current.masker.text(sentences(result.status, *result.notices))
            outcome = JobOutcome(
                status, result.code, result.hints, number, stderr.decode(errors="replace")
            )
            save_job(services.database, topic.id, job.number, job.name, outcome)
            services.commit(topic)

    def _collect(self, job: Job) -> None:
        if job.number:
            drop_job(self._services.database, job.call.topic.id, job.number)
        self._forget(job)

    def _forget(self, job: Job) -> None:
        topic = job.call.topic.id
        queue = self._queues.get(topic)
        if queue and job in queue.jobs:
            queue.jobs.remove(job)
        # A task that is being cancelled still holds the turn.
        if job.task.done():
            self._tidy(topic)
        else:
            job.task.add_done_callback(lambda _: self._tidy(topic))

    def _tidy(self, topic: int) -> None:
        queue = self._queues.get(topic)
        if queue and not queue.jobs and not queue.turn.locked():
            del self._queues[topic]


async def _put_to_a_person(call: Call, job: Job) -> bool:
    """Whether anybody was there to answer the job's first form."""
    form = job.forms[0][0]
    answer = await call.caller.fill(form) if call.caller.fill else None
    if answer:
        job.answer(form, answer)
    return answer is not None


def _asking_for(job: Job, form: ServerForm) -> Result:
    fields = [describe_field(each) for each in form.fields]
    need = "Have the user open the link" if form.url else "Get the user's answer"
    status = f"{job.name} is paused. {need}; do not send it again."
    asking = output_result(status, Body.of("\n".join([form.text, *fields, ""])), RUNNING)
    accept = '/answer {"FIELD": VALUE}' if fields else "/answer yes"
    return asking._replace(display=Verbatim(), hints=(accept, "/answer no"))


async def _until_done(task: "asyncio.Task[Result]", seconds: float) -> None:
    """Most commands never wait for anything, and are done in the loop's next turn."""
    await asyncio.sleep(0)
    if not task.done():
        await asyncio.wait([task], timeout=seconds)
