"""Following up a reply: `/more` if it is cut; `/wait`, `/kill` and `/answer` for `RUNNING`."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from string_runtime.actions.paging import follow, offer_more, restored
from string_runtime.body import Body
from string_runtime.calls.call import Call
from string_runtime.calls.result import (
    ByFormat,
    Continuation,
    Form,
    Result,
    Verbatim,
    output_result,
)
from string_runtime.calls.verb import SHELL, Verb, always, operand
from string_runtime.documents.locate import load
from string_runtime.documents.parts import data_of
from string_runtime.errors import Conflict, InvalidPayload, NotFound
from string_runtime.phrases import sentences
from string_runtime.runtime.jobs import KILLED, RUNNING, WAIT_SECONDS, Job, Jobs
from string_runtime.sfmd.action import REST_OF_LINE
from string_runtime.sfmd.values import Value, parse_json
from string_runtime.sfmd.words import unquoted
from string_runtime.store.cursors import beginning_of, find_cursor, find_trail, latest_page
from string_runtime.store.jobs import drop_job, stored_jobs
from string_runtime.trust.effects import Change, Confirm
from string_runtime.trust.forms import FormAnswer
from string_runtime.trust.masking import refuse_masks

_JOB = re.compile(r"@job-(\d{1,12})")


async def more(call: Call, target: str = "") -> Result:
    """The rest of a page's view comes before the list's next page."""
    topic, database = call.topic, call.services.database
    target = target or latest_page(database, topic.id, topic.rest)
    rest = find_cursor(database, topic.id, target) if target else topic.rest
    if not rest and (trail := find_trail(database, topic.id, target)):
        # A request may be slow, so it takes its turn, and can be waited for or killed.
        return await call.services.get(Jobs).run(Job(call), "/more", partial(_rows, call, trail))
    if not rest:
        raise NotFound(
            f"There is no more of {target}." if target else "There is no more: nothing is cut."
        )
    if rest.number:
        body = call.services.held.get(topic, rest.number).body
    else:
        body = (await data_of(call, await load(call, unquoted(rest.address)))).body
        body = await call.masked(body)
        if body.size < rest.end or beginning_of(body) != rest.beginning:
            cause = f"{rest.address} has changed since it was opened."
            raise Conflict(cause, f"/open {rest.address}")
    status = f"More of {rest.address}" if rest.interrupted else ""
    display = Continuation(rest._replace(interrupted=False))
    result = Result(status, body.slice(rest.start, rest.end), display, is_file=True)
    if find_trail(database, topic.id, rest.address):
        return result._replace(notices=("The list goes on.",), hints=(f"/more {rest.address}",))
    return result


async def _rows(call: Call, trail: str) -> Result:
    result = await follow(call, await restored(call, trail))
    if result.paging and not result.paging.following:
        notice = "The last page." if result.paging.count else "There are no more rows."
        result = result._replace(notices=(*result.notices, notice))
    return await offer_more(call, result)


async def wait(call: Call, words: Sequence[str] = ()) -> Result:
    """The oldest job, or the one named."""
    number, others = _job_number(words)
    if len(others) > 1 or not all(word.isdecimal() for word in others):
        raise InvalidPayload("/wait takes a number of seconds.", "/wait")
    seconds = int(others[0][:6]) if others else call.topic.setting("wait_seconds", WAIT_SECONDS)
    jobs = call.services.get(Jobs)
    pending = [job for job in jobs.of(call.topic.id) if not number or job.number == number]
    if not pending:
        return _from_before(call, number) or await _without_a_job(call, "read")
    job = pending[0]
    result = await jobs.follow(call, job, seconds)
    if job.in_company and result.code not in (RUNNING, KILLED):
        return result._replace(status=sentences(f"{job.name} ended.", result.status))
    return result


async def kill(call: Call, words: Sequence[str] = ()) -> Result:
    """All of the topic's jobs, or the one named."""
    number, others = _job_number(words)
    if others:
        raise InvalidPayload("/kill takes only the name that a RUNNING reply gave.", "/kill")
    jobs = call.services.get(Jobs)
    running = [job for job in jobs.unfinished(call.topic.id) if not number or job.number == number]
    if not running:
        return await _without_a_job(call, "" if number else "interrupt")
    await jobs.stop(running)
    first, *queued = running
    status = f"Killed {first.name}."
    if queued:
        status += f" Not run: {', '.join(job.name for job in queued)}."
    call.record.app = first.current.record.app
    return output_result(status, first.fresh_output())


async def answer(call: Call, reply: str = "") -> Result:
    """Settles the form at which a job is paused, then waits for that job."""
    jobs = call.services.get(Jobs)
    job = next((job for job in jobs.of(call.topic.id) if job.forms), None)
    if not job:
        hints = jobs.wait_hints(call.topic.id)
        raise NotFound(f"No server is waiting for an answer in topic {call.topic.name}.", *hints)
    form, reply = job.forms[0][0], reply.strip()
    if reply.startswith(("'", '"')):
        reply = unquoted(reply)
    if reply.lower() == "no":
        job.answer(form, FormAnswer("decline"))
    else:
        content = form.content(_field_values(reply))
        # The server asked a person. Outside the open mode, a model does not speak for one.
        policy, what = call.gate.guard.policy, f"answering {reply} for the user. {form.text}"
        is_open = not policy or policy.mode == "open"
        await call.gate.check(Change(what) if is_open else Confirm(what))
        job.answer(form, FormAnswer("accept", None if form.url else content))
    return await jobs.follow(call, job, call.topic.setting("wait_seconds", WAIT_SECONDS))


def _field_values(reply: str) -> dict[str, Value]:
    refuse_masks(reply)
    with suppress(ValueError):
        values = {} if reply.lower() == "yes" else parse_json(reply)
        if isinstance(values, dict):
            return values
    raise InvalidPayload("/answer takes yes, no, or the fields as a JSON object.")


def _job_number(words: Sequence[str]) -> tuple[int, Sequence[str]]:
    """That of the job that is named first, or 0; and the other words."""
    named = _JOB.fullmatch(words[0]) if words else None
    return (int(named[1]), words[1:]) if named else (0, words)


def _from_before(call: Call, number: int) -> Result | None:
    """What was written down of a job that is no longer in memory, as after a restart."""
    database, topic = call.services.database, call.topic
    stored = stored_jobs(database, topic.id)
    number = number or min(stored, default=0)
    if number not in stored:
        return None
    label, outcome = stored.pop(number)
    drop_job(database, topic.id, number)
    others = ("/wait",) if stored else ()
    if not outcome:
        cause = (
            f"String stopped before {label} ended. It may have run, or run in part: check first."
        )
        return Result(cause, hints=others, code=KILLED)
    result = Result(
        sentences(f"{label} ended.", outcome.status),
        hints=(*others, *outcome.hints),
        code=outcome.code,
        stderr=Body.of(outcome.stderr),
    )
    if not outcome.held:
        return result
    held = call.services.held.get(topic, outcome.held)
    display = ByFormat() if held.media else Verbatim(Form.OUTPUT)
    address = f"@out-{held.number}"
    return result._replace(body=held.body, display=display, media=held.media, address=address)


async def _without_a_job(call: Call, shell_verb: str) -> Result:
    """A shell may still hold a program that waits for input."""
    verb = call.services.verbs.find(shell_verb, SHELL) if shell_verb else None
    if call.topic.kind != "bash" or not verb:
        raise NotFound(f"Nothing is running in topic {call.topic.name}.", "/topics")
    return await call.services.get(Jobs).run(Job(call), f"/{call.word}", partial(verb.run, call))


_WORDS = (operand("words", "string[]"),)
_FOLLOW_UP = partial(Verb, immediate=True, alone=True, in_shell=always)

VERBS = (
    _FOLLOW_UP(
        "more",
        more,
        "[TARGET]",
        "The next part of a cut reply, or page of a list",
        "Without a target, it continues the topic's last such reply.",
        parameters=(operand("target", REST_OF_LINE),),
        alone=False,
        leads=True,
    ),
    _FOLLOW_UP("wait", wait, "[SECONDS]", "Go on waiting for a RUNNING command", parameters=_WORDS),
    _FOLLOW_UP(
        "kill", kill, summary="End a RUNNING command and those queued behind it", parameters=_WORDS
    ),
    _FOLLOW_UP(
        "answer",
        answer,
        "JSON|yes|no",
        "Give an MCP server the user's answer to its question",
        parameters=(operand("reply", REST_OF_LINE),),
    ),
)
