"""The shell verbs: `/exec`, the `//` verbs of a `bash:NAME` topic, and the `bash` hub."""

from typing import TYPE_CHECKING

from string_runtime.commands.calls.call import Call
from string_runtime.commands.calls.command import SHELL, Command
from string_runtime.commands.replies.bounding import RUNNING
from string_runtime.commands.replies.jobs import Jobs
from string_runtime.commands.shells.turns import describe_folder, execute, finish_turn, send, shells
from string_runtime.errors import NotFound
from string_runtime.store.topics import Topic
from string_runtime.view.view import Form, View

if TYPE_CHECKING:
    from string_runtime.effects.shell.session import Shell

_REPORT_SECONDS = 5
_HELP = """\
Each message is run by one bash, which keeps its folder, variables and jobs.
While a program waits for input, a message is its answer."""


async def _help(call: Call) -> View:
    verbs = (each for each in COMMANDS if each.scope == SHELL and each.name not in ("", "help"))
    rows = [f"//{verb.name} — {verb.summary}" for verb in verbs]
    return View(text="\n".join([_HELP, *rows, "Also /wait, /kill, /more, /open @out-N."]))


def _describe(call: Call, topic: Topic) -> str:
    pool = shells(call)
    if (shell := pool.of(topic)) and shell.alive:
        busy = "running" if shell.turn.locked() else "waiting for input"
        return (
            f"{busy if shell.running else 'idle'} | {describe_folder(shell.cwd)} | pid: {shell.pid}"
        )
    if not (record := pool.record(topic)):
        return "no shell"
    lost = "lost in a restart" if record.running and not shell else "ended"
    return f"shell {lost} | {describe_folder(record.cwd)}"


async def _info(call: Call) -> View:
    return View(_describe(call, call.topic))


async def _hub(call: Call) -> View:
    topics = call.services.topics.of(call.caller.agent, call.caller.session)
    rows = [f"{topic.name}  {_describe(call, topic)}" for topic in topics if topic.kind == "bash"]
    use = "Send a command to topic bash:NAME to use a persistent shell."
    return View(text="\n".join([*rows, use]), form=Form.TEXT, hints=("/exec COMMAND",))


def _waiting(call: Call) -> "Shell":
    if (shell := shells(call).of(call.topic)) and shell.pending:
        return shell
    raise NotFound("Nothing is running.", "//info")


async def _interrupt(call: Call) -> View:
    if not ((shell := shells(call).of(call.topic)) and shell.pending):
        return View("Nothing is running.")
    if shell.turn.locked():
        jobs = call.services.get(Jobs)
        job = next((each for each in jobs.of(call.topic.id) if not each.task.done()), None)
        await shell.interrupt(insist=False)
        if not (job and job.detached):
            return View("Interrupted.")
        view = await jobs.follow(call, job, _REPORT_SECONDS)
    else:
        async with shell.turn:
            await shell.interrupt(insist=True)
            view = await finish_turn(call, shell)
    if view.code == RUNNING:
        return view
    return view._replace(status=f"Interrupted. {view.status}", code=None)


async def _end_input(call: Call) -> View:
    _waiting(call).end_input()
    return await _read(call)


async def _read(call: Call) -> View:
    shell = _waiting(call)
    async with shell.turn:
        return await finish_turn(call, shell)


async def _close(call: Call) -> View:
    jobs = call.services.get(Jobs)
    queued = sum(job.began is None for job in jobs.of(call.topic.id))
    await jobs.close_topic(call.topic.id)
    await shells(call).forget(call.topic)
    return View("Shell closed." + (f" Queued commands not run: {queued}." if queued else ""))


COMMANDS = (
    Command(
        "exec",
        execute,
        "COMMAND",
        "Run shell text once, in the workspace",
        "It may span lines and has no input. For prompts or lasting state, use topic bash:NAME.",
        body=True,
        listed=True,
    ),
    Command("", _hub, scope="bash"),
    Command("", send, scope=SHELL),
    Command("help", _help, summary="List these verbs", scope=SHELL, immediate=True),
    Command("info", _info, summary="Show the shell's state", scope=SHELL, immediate=True),
    Command("interrupt", _interrupt, summary="Stop the command", scope=SHELL, immediate=True),
    Command("eof", _end_input, summary="End the waiting program's input", scope=SHELL),
    Command("read", _read, summary="Show the waiting program's new output", scope=SHELL),
    Command("close", _close, summary="End the shell and its jobs", scope=SHELL, immediate=True),
)
