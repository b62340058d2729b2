"""A message's way from a door to its envelope.

parse     the text becomes steps, with bound arguments and pipes       message.py
queue     one message runs at a time in a topic                        jobs.py
run       a verb takes a `Call` and gives a `Result`                   verbs/
filter    the pipe takes the result's data, and gives a `Result`       filters.py
present   the result is masked, rendered, linked and held              present.py
bound     the view is cut to the budget, with an address for the rest  bounding.py
commit    audit and state go to disk, and only then is there a reply   recording.py
"""

import asyncio
import time
from functools import partial

from string_runtime.body import off_loop
from string_runtime.calls.audit import audit
from string_runtime.calls.call import Call
from string_runtime.calls.failures import failure, unsaved_reply
from string_runtime.calls.obstacles import with_obstacles
from string_runtime.calls.result import Result
from string_runtime.errors import Conflict
from string_runtime.reply import Reply
from string_runtime.runtime.batch import run_batch
from string_runtime.runtime.bounding import bound
from string_runtime.runtime.jobs import KILLED, Job, Jobs
from string_runtime.runtime.message import Step, parse_message
from string_runtime.runtime.pipes import apply_pipe, check_pipe
from string_runtime.runtime.present import (
    as_reply,
    forget_output,
    masked_and_held,
    present,
    remember_output,
)
from string_runtime.runtime.recording import record_reply
from string_runtime.runtime.secret_pipe import pipe_to_secret
from string_runtime.runtime.usage import count_reply, with_cost
from string_runtime.runtime.views import View
from string_runtime.trust.effects import Use


async def answer(call: Call, message: str) -> Reply:
    """The reply to `message`. Cancelling this kills what it started."""
    job = Job(call)
    steps: list[Step] = []
    try:
        verbs, jobs = call.services.verbs, call.services.get(Jobs)
        async with jobs.entrance(call.topic.id):
            steps = await off_loop(len(message), lambda: parse_message(message, call.topic, verbs))
        if all(step.verb.immediate for step in steps):
            result = await _run_steps(job, steps)
        else:
            result = await jobs.run(job, steps[0].label, partial(_run_steps, job, steps))
    except asyncio.CancelledError:
        call.services.commit(call.topic)
        raise
    except Exception as error:
        result = failure(call, error)
        forget_output(call)
        # What was not understood may hold a secret that nothing can yet recognise.
        audit(call, steps[0].label if steps else "(not understood)", result.code, time.time())
    content = ""
    try:
        view = await present(job.current, result)
        content = await bound(job.current, view)
        await call.services.topics.save_ahead(call.topic)
        reply = as_reply(job.current, view, content)
        count_reply(job.current, steps, view, reply)
        record_reply(job.current, steps, message, reply)
        call.services.commit(call.topic)
    except Exception as error:
        return unsaved_reply(call, error, content, took_effect=job.took_effect)
    return reply


async def _run_steps(job: Job, steps: list[Step]) -> Result:
    job.plan(steps)
    if len(steps) > 1:
        return await run_batch(job, steps, _run_step)
    return (await _run_step(job.begin(steps[0]), steps[0])).as_result()


async def _run_step(call: Call, step: Step) -> View:
    """A failure has a view too."""
    began, outcome = time.time(), KILLED
    try:
        try:
            view = await present(call, await _result_of(call, step))
        except Exception as error:
            view = await present(call, failure(call, error))
        outcome = view.result.code or ""
        await remember_output(call, step.verb, view.result)
        return with_cost(call, step, view)
    except asyncio.CancelledError:
        forget_output(call)
        raise
    finally:
        audit(call, step.label, outcome, began)


async def _result_of(call: Call, step: Step) -> Result:
    """All that can be checked is checked before the verb runs."""
    if step.fault:
        raise step.fault
    await call.gate.check(Use())
    if call.topic.dropped:
        raise Conflict("The topic was closed, so nothing ran. Send this again.", "/topics")
    # A look-up can do no harm first, and may be filtering a file into itself.
    if step.pipe and not step.verb.looks_up(step.arguments):
        await check_pipe(call, step.pipe)
    result = with_obstacles(call, await step.verb.run(call, **step.arguments))
    call.record.fetched = call.record.fetched or result.body.size
    if not result.code:
        call.record.took_effect = call.record.changing
    if step.pipe and step.pipe.secret and not result.dry and not result.code:
        return await pipe_to_secret(call, step.pipe.secret, step.pipe.filters, result)
    if step.pipe and not result.dry:
        # A filter could respell a secret or cut it in two, so it sees only masked data.
        result = await apply_pipe(call, step.pipe, await masked_and_held(call, result))
    return result
