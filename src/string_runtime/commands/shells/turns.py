"""Running shell text: `/exec`, and one turn in a `bash:NAME` topic.

What starts a process is imported on first use, for the libraries behind it.
"""

import asyncio
import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from string_runtime.body import KIB, Body, Spool, off_loop
from string_runtime.commands.calls.call import Call
from string_runtime.commands.calls.services import Services
from string_runtime.commands.replies.jobs import Jobs
from string_runtime.errors import Conflict, InvalidPayload, NotFound, Unsupported
from string_runtime.formats.terminal import clean
from string_runtime.trust.effects import Spawn
from string_runtime.trust.masking import refuse_masks
from string_runtime.trust.origin import CALLER
from string_runtime.trust.rules import Denied
from string_runtime.view.view import Form, View

if TYPE_CHECKING:
    from string_runtime.effects.shell.pool import Shells
    from string_runtime.effects.shell.session import Outcome, Shell

_LONGEST_ARGUMENT = 100 * KIB
_LOST = "its variables and jobs are gone"


def shells(call: Call) -> "Shells":
    return call.services.get(_make)


def _make(services: Services) -> "Shells":
    from string_runtime.effects.shell.pool import Shells

    return Shells(services.database)


async def execute(call: Call) -> View:
    from string_runtime.effects.shell.process import Process, run

    command = call.args if call.body is None else f"{call.args}\n{call.body}"
    if not command.strip():
        raise Unsupported("/exec needs a command.", "/exec ls")
    _check(command)
    pool, output = shells(call), Spool()
    process = Process(command, command, call.workspace, call.caller.env)
    process = replace(process, mark=pool.job_mark(call.topic))
    if len(script := command.encode()) > _LONGEST_ARGUMENT:
        process = replace(process, script='eval "$(cat)" </dev/null', stdin=script)
    call.output = output.body
    status = await run(
        process, call.guard, CALLER, output, output, lambda child: pool.adopt(call.topic, child)
    )
    return await _view(f"exit: {status}", output.body(), status)


async def send(call: Call) -> View:
    """A command, or the answer for the one that waits."""
    from string_runtime.effects.shell.syntax import syntax_error

    text, shell = call.args, shells(call).of(call.topic)
    _check(text)
    await call.guard.check(Spawn(text), CALLER)
    if shell and shell.alive and shell.sandbox != call.guard.sandbox():
        raise Denied("The sandbox's policy has changed since this shell started.", "//close")
    if shell and shell.pending:
        if any(job.task.done() for job in call.services.get(Jobs).of(call.topic.id)):
            raise Conflict("Not sent: an earlier command now waits for input. See its prompt.")
        async with shell.turn:
            if not shell.running:
                ending = await finish_turn(call, shell)
                cause = f"Not sent, since the program had stopped waiting. {ending.status}"
                return ending._replace(status=cause, code=Conflict.default_code)
            shell.answer(text.removesuffix("\n") + "\n")
            return await finish_turn(call, shell)
    if error := await syntax_error(text):
        return await _view("exit: 2 | nothing was run", Body.of(error), 2)
    note = ""
    if not (shell and shell.alive):
        shell, note = await _start(call)
    async with shell.turn:
        shell.start(text)
        view = await finish_turn(call, shell)
    return view._replace(status=view.status + note) if note else view


async def finish_turn(call: Call, shell: "Shell") -> View:
    """Wait for the command to end or to want input. The caller holds the shell's turn."""
    call.output = shell.output.body
    try:
        outcome = await shell.settle()
    except asyncio.CancelledError:
        await asyncio.shield(asyncio.create_task(_stop(call, shell)))
        raise
    if outcome.status is None:
        status = "Waiting for input: your next message is the answer."
        return (await _view(status, outcome.output, 0))._replace(hints=("//eof", "//interrupt"))
    shells(call).save(call.topic, shell.cwd, running=not outcome.ended)
    return await _view(_status(shell, outcome), outcome.output, outcome.status)


def describe_folder(folder: Path) -> str:
    return f"cwd: {printable(folder)}" + ("" if os.path.isdir(folder) else " (deleted)")


def printable(folder: Path) -> str:
    name = os.fsencode(folder).decode(errors="replace")
    return name if name.isprintable() else repr(name)


async def _stop(call: Call, shell: "Shell") -> None:
    await shell.kill()
    await shell.settle()
    shells(call).save(call.topic, shell.cwd, running=True)


async def _start(call: Call) -> tuple["Shell", str]:
    """A new shell where the last one was, and what to say about that one."""
    from string_runtime.effects.shell.session import Shell

    pool = shells(call)
    record, died = pool.record(call.topic), pool.of(call.topic)
    if record and not os.path.isdir(record.cwd):
        await pool.forget(call.topic)
        raise NotFound(
            f"Not run: the last shell has ended, and its folder {printable(record.cwd)} is gone. "
            "The next message starts one in the workspace."
        )
    await pool.close_topic(call.topic.id)
    shell = Shell(record.cwd if record else call.workspace, call.caller.env, call.guard.sandbox())
    pool.add(call.topic, shell)
    await shell.ready()
    how = "had ended" if died else "was lost in a restart"
    return shell, f" | new shell: the last {how}, so {_LOST}" if record and record.running else ""


def _check(text: str) -> None:
    refuse_masks(text)
    if "\0" in text:
        raise InvalidPayload("A shell cannot be sent a NUL character. Write it as printf '\\0'.")


def _status(shell: "Shell", outcome: "Outcome") -> str:
    parts = [f"exit: {outcome.status}", describe_folder(shell.cwd)]
    if outcome.ended:
        parts.append(f"the shell ended, so {_LOST}")
    if outcome.unread:
        parts.append(f"{outcome.unread} bytes of the input were not read")
    return " | ".join(parts)


async def _view(status: str, output: Body, exit_status: int) -> View:
    code = f"EXIT_{exit_status}" if exit_status else None
    return View(status, await off_loop(output.size, lambda: clean(output)), Form.OUTPUT, code=code)
