"""Running a script in a Python process, with the apps at its call."""

import asyncio
import time
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from string_runtime.actions.methods import installed_apps
from string_runtime.actions.serving import RequestServer
from string_runtime.body import Spool
from string_runtime.calls.call import Call
from string_runtime.calls.result import Printed, Result
from string_runtime.effects.gate import Person
from string_runtime.effects.interpreter import Interpreter, InterpreterEnded
from string_runtime.trust.approvals import LIFETIME, NO, Question

_LOOK_EVERY_SECONDS = 0.2


async def run_script(
    call: Call,
    interpreter: Interpreter,
    order: Mapping[str, Any],
    folder: Path,
    allowed: Collection[str] | None = None,
) -> tuple[Result, str]:
    """What it printed, and what it gave back. The notices count its writes, whatever became of it.

    `order` is as `scripting/child.py` takes it. With `allowed`, it may call only those apps.
    """
    output = interpreter.output = Spool()
    call.record.output, call.record.mark = output.body, interpreter.mark
    server = RequestServer(_pausing(call), allowed)
    try:
        policy = call.gate.guard.policy
        reports_programs = bool(policy and policy.holds_back_commands)
        order = {**order, "apps": installed_apps(call), "reports_programs": reports_programs}
        order["allowed"] = None if allowed is None else list(allowed)
        error, returned = await interpreter.run(order, folder, server.answer)
    except InterpreterEnded as ended:
        error, returned = ended.message, ""
    except asyncio.CancelledError:
        # All that a killed command shows is its output.
        output.write("".join(f"\n{notice}" for notice in server.report()).encode())
        raise
    code_of_error = InterpreterEnded.default_code if error else None
    result = Result(error, output.body(), Printed(), code=code_of_error, notices=server.report())
    return result, returned


def _pausing(call: Call) -> Call:
    """A script is never run twice, so a question that nobody is there to answer holds it up."""
    person = call.gate.person
    if not person:
        return call

    async def ask(question: Question) -> str:
        answer = await person.ask(question) if person.ask else None
        if answer is not None:
            return answer
        call.record.paused = f"have the user run `{question.command}` in a terminal"
        try:
            return await _answer_from_a_terminal(person, question)
        finally:
            call.record.paused = ""

    consent = person.consent and person.consent._replace(in_script=True)
    return call._replace(gate=call.gate._replace(person=person._replace(ask=ask, consent=consent)))


async def _answer_from_a_terminal(person: Person, question: Question) -> str:
    deadline = time.monotonic() + LIFETIME
    while time.monotonic() < deadline:
        if answer := person.approvals.answer_so_far(question):
            return answer.choice
        await asyncio.sleep(_LOOK_EVERY_SECONDS)
    return NO
