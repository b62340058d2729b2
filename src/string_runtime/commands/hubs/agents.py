"""The `agent` hub."""

import os
from pathlib import Path

from string_runtime.commands.calls.call import Call
from string_runtime.commands.calls.command import Command
from string_runtime.commands.calls.identity import (
    config_files,
    configure_agent,
    configured_agent,
    project_of,
)
from string_runtime.commands.calls.registry import registry
from string_runtime.commands.hubs.events import inbox
from string_runtime.commands.hubs.topics import close_topic
from string_runtime.errors import InvalidPayload, InvalidTarget
from string_runtime.packages.moving import moving
from string_runtime.sfmd.words import split_flags
from string_runtime.trust.effects import Change, Confirm, Install, Write
from string_runtime.trust.origin import CALLER
from string_runtime.view.view import Form, View


async def list_agents(call: Call) -> View:
    agents = call.services.agents
    rows = (
        f"{'*' if agent.id == call.caller.agent else ' '} {agent.id}\t{agents.home(agent.id)}"
        for agent in agents.all()
    )
    return View(text="\n".join(rows), form=Form.TEXT, hints=("/add ID", "/use ID", "/help"))


async def current(call: Call) -> View:
    return View(text=f"{call.caller.agent}\t{call.home}", form=Form.TEXT, hints=("/list",))


async def add(call: Call) -> View:
    flags, (id,) = _arguments(call, "ID", {"--home": True, "--allow": True})
    if call.services.secrets.mask(id) != id:
        raise InvalidPayload("An agent id is shown and logged, so it cannot hold a secret.")
    await call.guard.check(Change(f"adding the agent {id}"), CALLER)
    agents = call.services.agents
    known = agents.find(id)
    home = await _allowed_home(call, id, flags["--home"]) if "--home" in flags else None
    agents.enrol(id)
    if home:
        await _move(call, id, home)
    status = f"Agent {id} exists" if known else f"Added agent {id}"
    remark = " --allow has no effect: limit paths in policy.toml." * ("--allow" in flags)
    return View(f"{status}, home {agents.home(id)}.{remark}", hints=(f"/use {id}",))


async def use(call: Call) -> View:
    flags, (id,) = _arguments(call, "ID", {"--local": False})
    root, caller = call.services.root, call.caller
    call.services.agents.require(id)
    files = config_files(root, caller.workspace, caller.env)
    path = files[-1]
    if flags:
        project = project_of(root, call.workspace, caller.env) or call.workspace
        if (path := f"{project}/.string/config.json") not in files[:-1]:
            raise InvalidTarget(f"{path} would not be read from here.", f"/use {id}")
    await _check_reach(call, f"choosing the agent {id} in {path}")
    configure_agent(path, id)
    nearer = [file for file in files[: files.index(path)] if configured_agent(file) not in ("", id)]
    named = caller.env.get("STRING_AGENT_ID", "").strip() not in ("", id)
    winner = "STRING_AGENT_ID" if named else "".join(nearer[:1])
    remark = f"Here {winner} overrides it." if winner else "Attached hosts keep their agent."
    return View(f"{call.label(Path(path))} now chooses {id}. {remark}", hints=("/current",))


async def set_home(call: Call) -> View:
    _, (id, typed) = _arguments(call, "ID PATH", {})
    call.services.agents.require(id)
    await _move(call, id, home := await _allowed_home(call, id, typed))
    return View(f"The home of {id} is {home}.", hints=("/list",))


async def remove(call: Call) -> View:
    flags, (id,) = _arguments(call, "ID", {"--purge": False})
    services, caller = call.services, call.caller
    services.agents.require(id)
    await _check_reach(call, f"removing the agent {id}{', with all it holds' * bool(flags)}")
    if flags:
        await _purge(call, id)
    for path in config_files(services.root, caller.workspace, caller.env):
        if configured_agent(path) == id:
            configure_agent(path, None)
    await _close_topics(call, id)
    services.agents.save(services.agents.require(id)._replace(removed=True, webhook=""))
    kept = "" if flags else " Its apps, secrets and events come back if it is named again."
    return View(f"Removed agent {id}.{kept}", hints=("/list",))


def _arguments(call: Call, usage: str, flags: dict[str, bool]) -> tuple[dict[str, str], list[str]]:
    given, words = split_flags(call.args, flags)
    if len(words) != len(usage.split()):
        raise InvalidPayload(f"Usage: /{call.verb} {usage}.", f"/help {call.verb}")
    return given, words


async def _check_reach(call: Call, what: str) -> None:
    """With no policy at all, a shell could do as much. Under any policy it takes a person."""
    files = call.guard.policy.files if call.guard.policy else ()
    limited = any(file.mode != "open" or file.rules or file.sandbox for file in files)
    await call.guard.check((Confirm if limited else Change)(what), CALLER)


async def _allowed_home(call: Call, id: str, typed: str) -> Path:
    """A home may be read, so it can neither hold nor be inside what is not that agent's."""
    agents = call.services.agents
    home = Path(os.path.realpath(call.path(typed)))
    for allowed in (agents.usual_home(id), agents.home(id)):
        if os.path.realpath(allowed) == str(home):
            await _check_reach(call, f"moving the home of {id} to {allowed}")
            return allowed
    others = (each for each in agents.outside_homes if each != agents.home(id))
    for taken in (call.services.root, *others):
        ours, theirs = (
            f"{os.path.realpath(path).casefold().rstrip('/')}/" for path in (home, taken)
        )
        if ours.startswith(theirs) or theirs.startswith(ours):
            raise InvalidTarget(f"A home cannot overlap {taken}. Choose a folder of its own.")
    await _check_reach(call, f"moving the home of {id} to {home}")
    await call.guard.check(Write(home / "packages"), CALLER)
    return home


async def _move(call: Call, id: str, home: Path) -> None:
    agents, packages = call.services.agents, registry(call, id)
    if home == agents.home(id):
        return
    await _close_topics(call, id)
    names = [package.name for package in packages.all() if package.folder]
    async with moving(packages.shelf, home, names):
        outside = "" if home == agents.usual_home(id) else str(home)
        agents.save(agents.require(id)._replace(home=outside))
    for name in names:
        await call.services.notify("package_changed", id, name)


async def _purge(call: Call, id: str) -> None:
    from string_runtime.commands.installing.work import remove_package

    packages = registry(call, id).all()
    for package in packages:
        await call.guard.check(Install(package.name, package.source), CALLER)
    for package in packages:
        await remove_package(call, id, package.name, purge=False)
    await inbox(call.services).clear(id, everything=True)
    with call.services.database.transaction(synced=True):
        for table in ("secrets", "grants", "approvals", "turns"):
            call.services.database.execute(f"DELETE FROM {table} WHERE agent = ?", id)
    call.services.secrets.reload()


async def _close_topics(call: Call, id: str) -> None:
    topics = call.services.topics
    for session in [session for agent, session in topics.sessions() if agent == id]:
        for topic in topics.of(id, session):
            if topic is not call.topic:
                await close_topic(call.services, topic)


COMMANDS = (
    Command("", list_agents, scope="agent"),
    Command("list", list_agents, summary="Agents and their homes", scope="agent"),
    Command("current", current, summary="The calling agent and its home", scope="agent"),
    Command("add", add, "ID [--home PATH]", "Create an agent", scope="agent"),
    Command(
        "use", use, "ID [--local]", "Choose the agent, everywhere or in this project", scope="agent"
    ),
    Command(
        "set-home", set_home, "ID PATH", "Move an agent's apps; its topics close", scope="agent"
    ),
    Command(
        "rm",
        remove,
        "ID [--purge]",
        "End an agent's topics and webhook",
        "--purge also deletes its apps, secrets and events.",
        scope="agent",
        aliases=("remove",),
    ),
)
