"""The shell verbs: `/exec`, the text and `//` verbs of a `bash:NAME` topic, and the `bash` hub.

What starts a process is imported on first use, for the libraries behind it.
"""

import asyncio
import os
import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from string_runtime.body import KIB, Body, Spool, off_loop
from string_runtime.calls.call import Call
from string_runtime.calls.result import Form, Result, Verbatim, output_result, text_result
from string_runtime.calls.services import Services
from string_runtime.calls.verb import SHELL, BodyRule, Verb, operand
from string_runtime.effects.gate import Permit
from string_runtime.errors import Conflict, InvalidPayload, NotFound, Unsupported
from string_runtime.formats.terminal import clean
from string_runtime.runtime.jobs import RUNNING, Jobs
from string_runtime.sfmd.action import REST_OF_LINE
from string_runtime.store.topics import Topic
from string_runtime.trust.effects import Spawn
from string_runtime.trust.masking import refuse_masks
from string_runtime.trust.origin import CALLER
from string_runtime.trust.rules import Denied

if TYPE_CHECKING:
    from string_runtime.effects.shell.pool import Shells
    from string_runtime.effects.shell.session import Shell

_LONGEST_ARGUMENT = 100 * KIB
_REPORT_SECONDS = 5
_LOST = "its variables and jobs are gone"
# A command that prints a file or a list, or picks lines: the caller wants to read its output.
_READS = re.compile(
    r"(?:^|[;&(\n]|\bdo )[ \t]*(?:cat(?! *[<>])|head|tail|nl|ls|find|diff|git (?:diff|show|log))\s"
    r"|(?:^|[;&(\n|])[ \t]*(?:[ef]?grep|rg|awk|jq|sort|cut|sed(?! -i))\s"
)
_ASK = re.compile(r"\s*--ask(\s+|\Z)")
_HELP = """\
Each message is run by one bash, which keeps its folder, variables and jobs.
While a program waits for input, a message is its answer."""


async def execute(call: Call, body: str | None, command: str = "") -> Result:
    from string_runtime.effects.shell.process import Process, run_process

    if body is not None:
        command = f"{command}\n{body}" if command else body
    asks = _ASK.match(command)
    if asks:
        command = command[asks.end() :]
    if not command.strip():
        raise Unsupported("/exec needs a command.", "/exec ls")
    _check(command)
    pool, output = _shells(call), Spool()
    mark = pool.job_mark(call.topic)
    process = Process(command, command, call.workspace, call.caller.env, mark=mark, asks=bool(asks))
    if len(command.encode()) > _LONGEST_ARGUMENT:
        process = replace(process, script='eval "$(cat)" </dev/null', stdin=command.encode())
    call.record.output = output.body
    adopt = partial(pool.adopt, call.topic)
    status = await run_process(process, call.gate, CALLER, output, output, adopt)
    return _as_asked(command, _ended(f"exit: {status}", output.body(), status))


async def send(call: Call, text: str) -> Result:
    """A command, or the answer for the one that waits."""
    from string_runtime.effects.shell.syntax import syntax_error

    _check(text)
    effect = _effect(call, text)
    permit = await call.gate.permit(effect)
    if effect != _effect(call, text):
        raise Conflict("Not sent: the shell changed while the user was asked.", "//info")
    shell = _shells(call).of(call.topic)
    if shell and shell.alive and shell.sandbox != permit.sandbox:
        raise Denied("What the sandbox allows has changed since this shell started.", "//close")
    if shell and shell.pending:
        return await _answer(call, shell, permit)
    if error := await syntax_error(text):
        return _ended("exit: 2 | nothing was run", Body.of(error), 2)
    note = ""
    if not (shell and shell.alive):
        shell, note = await _start(call, permit)
    async with shell.turn:
        shell.start(permit)
        result = await _finish_turn(call, shell)
    return _as_asked(text, result._replace(status=result.status + note))


def _effect(call: Call, text: str) -> Spawn:
    shell = _shells(call).of(call.topic)
    is_input = bool(shell and shell.pending)
    after = shell.altered if shell and shell.alive else ()
    return Spawn(text, is_shell=True, is_input=is_input, after=after)


async def _answer(call: Call, shell: "Shell", permit: Permit) -> Result:
    if any(job.task.done() for job in call.services.get(Jobs).of(call.topic.id)):
        raise Conflict("Not sent: an earlier command now waits for input. See its prompt.")
    async with shell.turn:
        if shell.running:
            shell.answer(permit)
            return await _finish_turn(call, shell)
        ending = await _finish_turn(call, shell)
    cause = f"Not sent, since the program had stopped waiting. {ending.status}"
    return ending._replace(status=cause, code=Conflict.default_code)


async def _finish_turn(call: Call, shell: "Shell") -> Result:
    """Wait for the command to end or to want input. The caller holds the shell's turn."""
    call.record.output = shell.output.body
    try:
        outcome = await shell.settle()
    except asyncio.CancelledError:
        await asyncio.shield(asyncio.create_task(_stop(call, shell)))
        raise
    # A terminal's data is what its screen showed.
    output = await off_loop(outcome.output.size, lambda: clean(outcome.output))
    if outcome.status is None:
        waiting = output_result("Waiting for input: your next message is the answer.", output)
        return waiting._replace(hints=("//eof", "//interrupt"))
    _shells(call).save(call.topic, shell.cwd, running=not outcome.ended)
    facts = [f"exit: {outcome.status}", _describe_folder(shell.cwd)]
    if outcome.ended:
        facts.append(f"the shell ended, so {_LOST}")
    if outcome.replaced:
        facts.append("a new bash took over, and nothing after `exec` was run")
    if outcome.replaced not in ("", "bash"):
        facts.append(f"it has {outcome.replaced}'s environment; to type in that, leave out `exec`")
    if outcome.unread:
        facts.append(f"{outcome.unread} bytes of the input were not read")
    return _ended(" | ".join(facts), output, outcome.status)


async def _stop(call: Call, shell: "Shell") -> None:
    await shell.kill()
    await shell.settle()
    _shells(call).save(call.topic, shell.cwd, running=True)


async def _start(call: Call, permit: Permit) -> tuple["Shell", str]:
    """A new shell where the last one was, and what to say about that one."""
    from string_runtime.effects.shell.session import Shell

    pool = _shells(call)
    record, died = pool.record(call.topic), pool.of(call.topic)
    if record and not os.path.isdir(record.cwd):
        await pool.forget(call.topic)
        raise NotFound(
            f"Not run: the last shell has ended, and its folder {_printable(record.cwd)} is gone. "
            "The next message starts one in the workspace."
        )
    await pool.close_topic(call.topic.id)
    shell = Shell(permit, record.cwd if record else call.workspace, call.caller.env)
    pool.add(call.topic, shell)
    await shell.ready()
    if not record or not record.running:
        return shell, ""
    how = "had ended" if died else "was lost in a restart"
    return shell, f" | new shell: the last {how}, so {_LOST}"


async def _help(call: Call) -> Result:
    verbs = (each for each in VERBS if each.scope == SHELL and each.name not in ("", "help"))
    rows = [f"//{verb.name} — {verb.summary}" for verb in verbs]
    return text_result("\n".join([_HELP, *rows, "Also /wait, /kill, /more, /open @out-N."]))


async def _info(call: Call) -> Result:
    return Result(_describe(call, call.topic))


async def _hub(call: Call) -> Result:
    topics = call.services.topics.of(call.caller.agent, call.caller.session)
    rows = [f"{topic.name}  {_describe(call, topic)}" for topic in topics if topic.kind == "bash"]
    use = "Send a command to topic bash:NAME to use a persistent shell."
    return text_result("\n".join([*rows, use]), "/exec COMMAND")


async def _interrupt(call: Call) -> Result:
    shell = _shells(call).of(call.topic)
    if not shell or not shell.pending:
        return Result("Nothing is running.")
    if shell.turn.locked():
        jobs = call.services.get(Jobs)
        running = jobs.unfinished(call.topic.id)
        await shell.interrupt(insist=False)
        if not running or not running[0].number:  # Its own caller is still there to be told.
            return Result("Interrupted.")
        result = await jobs.follow(call, running[0], _REPORT_SECONDS)
    else:
        async with shell.turn:
            await shell.interrupt(insist=True)
            result = await _finish_turn(call, shell)
    if result.code == RUNNING:
        return result
    return result._replace(status=f"Interrupted. {result.status}", code=None)


async def _end_input(call: Call) -> Result:
    _waiting(call).end_input()
    return await _read(call)


async def _read(call: Call) -> Result:
    shell = _waiting(call)
    async with shell.turn:
        return await _finish_turn(call, shell)


async def _close(call: Call) -> Result:
    jobs = call.services.get(Jobs)
    queued = sum(job.began is None for job in jobs.of(call.topic.id))
    await jobs.close_topic(call.topic.id)
    await _shells(call).forget(call.topic)
    return Result(
        f"Shell closed. Queued commands not run: {queued}." if queued else "Shell closed."
    )


def _shells(call: Call) -> "Shells":
    return call.services.get(_start_pool)


def _start_pool(services: Services) -> "Shells":
    from string_runtime.effects.shell.pool import Shells

    return Shells(services.database)


def _waiting(call: Call) -> "Shell":
    shell = _shells(call).of(call.topic)
    if not shell or not shell.pending:
        raise NotFound("Nothing is running.", "//info")
    return shell


def _check(text: str) -> None:
    refuse_masks(text)
    if "\0" in text:
        raise InvalidPayload("A shell cannot be sent a NUL character. Write it as printf '\\0'.")


def _is_complete(line: str, body: str) -> bool:
    from string_runtime.sfmd.shell_syntax import command_is_complete

    code = f"{line}\n{body}".replace("\r\n", "\n")
    return bool(code.strip()) and command_is_complete(code)


def _ended(status: str, output: Body, exit_status: int) -> Result:
    return output_result(status, output, f"EXIT_{exit_status}" if exit_status else None)


def _as_asked(command: str, result: Result) -> Result:
    if result.code or not _READS.search(command):
        return result
    return result._replace(display=Verbatim(Form.OUTPUT, asked_for=True))


def _describe(call: Call, topic: Topic) -> str:
    shell, record = _shells(call).of(topic), _shells(call).record(topic)
    if shell and shell.alive:
        state = "idle"
        if shell.running:
            state = "running" if shell.turn.locked() else "waiting for input"
        return f"{state} | {_describe_folder(shell.cwd)} | pid: {shell.pid}"
    if not record:
        return "no shell"
    lost = "lost in a restart" if record.running and not shell else "ended"
    return f"shell {lost} | {_describe_folder(record.cwd)}"


def _describe_folder(folder: Path) -> str:
    return f"cwd: {_printable(folder)}" + ("" if os.path.isdir(folder) else " (deleted)")


def _printable(folder: Path) -> str:
    name = os.fsencode(folder).decode(errors="replace")
    return name if name.isprintable() else repr(name)


VERBS = (
    Verb(
        "exec",
        execute,
        "COMMAND",
        "Run shell text once, in the workspace",
        "It may span lines and has no input. For prompts or lasting state, use topic bash:NAME.\n"
        "--ask  get the user's yes first, to write what the sandbox keeps read-only",
        parameters=(operand("command", REST_OF_LINE),),
        body=BodyRule(_is_complete, is_code=True),
        listed=True,
    ),
    Verb("", _hub, scope="bash"),
    Verb("", send, scope=SHELL),
    Verb("help", _help, summary="List these verbs", scope=SHELL, immediate=True),
    Verb("info", _info, summary="Show the shell's state", scope=SHELL, immediate=True),
    Verb("interrupt", _interrupt, summary="Stop the command", scope=SHELL, immediate=True),
    Verb("eof", _end_input, summary="End the waiting program's input", scope=SHELL),
    Verb("read", _read, summary="Show the waiting program's new output", scope=SHELL),
    Verb("close", _close, summary="End the shell and its jobs", scope=SHELL, immediate=True),
)
