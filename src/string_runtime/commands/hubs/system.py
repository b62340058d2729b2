"""The `system` hub."""

from string_runtime.body import describe_size
from string_runtime.commands.calls.call import Call
from string_runtime.commands.calls.command import Command
from string_runtime.commands.calls.registry import registry
from string_runtime.errors import InvalidTarget
from string_runtime.store.stats import read_stats
from string_runtime.trust.effects import Change
from string_runtime.trust.origin import CALLER
from string_runtime.view.view import Form, View
from string_runtime.wire import VERSION


async def status(call: Call) -> View:
    services, policy = call.services, call.guard.policy
    assert policy
    facts = {
        "version": VERSION,
        "root": services.root,
        "agent": call.caller.agent,
        "session": call.caller.session,
        "mode": policy.mode,
        "sandbox": "on" if policy.sandbox else "off",
        "policy": ", ".join(str(file.path) for file in policy.files if file.path.exists())
        or "none",
        "packages": registry(call).count(),
        "topics": services.topics.count(),
        **(services.control.status() if services.control else {"daemon": "none (embedded)"}),
    }
    text = "\n".join(f"{name}: {value}" for name, value in facts.items())
    return View(text=text, form=Form.TEXT, hints=("in topic system: /stats", "/help system"))


async def stats(call: Call) -> View:
    if not (rows := read_stats(call.services.database, call.caller.agent)):
        return View("No commands yet.")
    rows.append(("all", "", *map(sum, zip(*(row[2:] for row in rows), strict=True))))
    lines = ["|app|verb|calls|fetched|shown|", "|-|-|-|-|-|"]
    for app, verb, calls, fetched, shown in rows:
        lines.append(f"|{app}|{verb}|{calls}|{describe_size(fetched)}|{describe_size(shown)}|")
    return View(text="\n".join(lines))


async def stop(call: Call) -> View:
    await call.guard.check(Change("stopping the daemon"), CALLER)
    if not call.services.control:
        raise InvalidTarget("An embedded runtime has no daemon to stop.")
    call.services.control.stop()
    return View("The daemon is stopping; the next command starts it again.")


COMMANDS = (
    Command("", status, scope="system", immediate=True),
    Command(
        "status", status, summary="Version, folders and the daemon", scope="system", immediate=True
    ),
    Command("stats", stats, summary="Bytes fetched and shown, by app and verb", scope="system"),
    Command(
        "stop",
        stop,
        summary="Stop the daemon",
        scope="system",
        aliases=("restart",),
        immediate=True,
    ),
)
