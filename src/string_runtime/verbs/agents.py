"""The `agent` hub."""

import os
from functools import partial
from pathlib import Path

from string_runtime.calls.call import Call
from string_runtime.calls.result import Result, text_result
from string_runtime.calls.verb import Verb, flag, operand, option
from string_runtime.effects.homes import choose_agent, moving
from string_runtime.errors import InvalidPayload, InvalidTarget
from string_runtime.events.notice import inbox
from string_runtime.paths import inside
from string_runtime.store.holders import OF_AGENT
from string_runtime.store.packages import Registry
from string_runtime.store.shelf import PROJECTS
from string_runtime.store.surroundings import config_files, configured_agent, project_of
from string_runtime.trust.effects import Change, Confirm, Install, Write

_ID = operand("id", required=True)


async def list_agents(call: Call) -> Result:
    agents = call.services.agents
    rows = (
        f"{'*' if agent.id == call.caller.agent else ' '} {agent.id}\t{agents.home(agent.id)}"
        for agent in agents.all()
    )
    return text_result("\n".join(rows), "/add ID", "/use ID", "/help")


async def current(call: Call) -> Result:
    return text_result(f"{call.caller.agent}\t{call.home}", "/list")


async def add(call: Call, id: str, home: str = "") -> Result:
    if call.masker.text(id) != id:
        raise InvalidPayload("An agent id is shown and logged, so it cannot hold a secret.")
    await call.gate.check(Change(f"adding the agent {id}"))
    agents = call.services.agents
    status = f"Agent {id} exists" if agents.find(id) else f"Added agent {id}"
    folder = await _allowed_home(call, id, home) if home else None
    agents.enrol(id)
    if folder:
        await _move(call, id, folder)
    return Result(f"{status}, home {agents.home(id)}.", hints=(f"/use {id}",))


async def use(call: Call, id: str, local: bool = False) -> Result:
    root, caller = call.services.root, call.caller
    call.services.agents.require(id)
    files = config_files(root, caller.workspace, caller.env)
    path = files[-1]
    if local:
        project = project_of(root, call.workspace, caller.env) or call.workspace
        path = f"{project}/.string/config.json"
        if path not in files[:-1]:
            raise InvalidTarget(f"{path} would not be read from here.", f"/use {id}")
    await choose_agent(
        call.gate, _far_reaching(call, f"choosing the agent {id} in {path}"), path, id
    )
    winners = [
        file for file in files[: files.index(path)] if configured_agent(file) not in ("", id)
    ]
    if caller.env.get("STRING_AGENT_ID", "").strip() not in ("", id):
        winners.insert(0, "STRING_AGENT_ID")
    remark = f"Here {winners[0]} overrides it." if winners else "Attached hosts keep their agent."
    return Result(f"{call.label(Path(path))} now chooses {id}. {remark}", hints=("/current",))


async def set_home(call: Call, id: str, path: str) -> Result:
    call.services.agents.require(id)
    home = await _allowed_home(call, id, path)
    await _move(call, id, home)
    return Result(f"The home of {id} is {home}.", hints=("/list",))


async def remove(call: Call, id: str, purge: bool = False) -> Result:
    services, caller = call.services, call.caller
    services.agents.require(id)
    change = _far_reaching(call, f"removing the agent {id}{', with all it holds' if purge else ''}")
    await call.gate.check(change)
    if purge:
        await _purge(call, id)
    for path in config_files(services.root, caller.workspace, caller.env):
        if configured_agent(path) == id:
            await choose_agent(call.gate, change, path, None)
    await _close_topics(call, id)
    services.agents.save(services.agents.require(id)._replace(removed=True, webhook=""))
    kept = "" if purge else " Its apps, secrets and events come back if it is named again."
    return Result(f"Removed agent {id}.{kept}", hints=("/list",))


def _far_reaching(call: Call, what: str) -> Change | Confirm:
    """With no policy at all, a shell could do as much. Under any policy it takes a person."""
    policy = call.gate.guard.policy
    return Confirm(what) if policy and (policy.restricts or policy.sandbox) else Change(what)


def _move_to(call: Call, id: str, home: Path) -> Change | Confirm:
    return _far_reaching(call, f"moving the home of {id} to {home}")


async def _allowed_home(call: Call, id: str, typed: str) -> Path:
    """A home may be read, so it can neither hold nor be inside what is not that agent's."""
    agents = call.services.agents
    home = Path(os.path.realpath(call.path(typed)))
    for own in (agents.usual_home(id), agents.home(id)):
        if os.path.realpath(own) == str(home):
            await call.gate.check(_move_to(call, id, own))
            return own
    others = (each for each in agents.outside_homes if each != agents.home(id))
    for taken in (call.services.root, *others):
        ours, theirs = str(home).casefold(), os.path.realpath(taken).casefold()
        if inside(ours, theirs) or inside(theirs, ours):
            raise InvalidTarget(f"A home cannot overlap {taken}. Choose a folder of its own.")
    await call.gate.check(_move_to(call, id, home))
    await call.gate.check(Write(home / "packages"))
    return home


async def _move(call: Call, id: str, home: Path) -> None:
    agents = call.services.agents
    if home == agents.home(id):
        return
    await _close_topics(call, id)
    packages = Registry(call.services.database, id, agents.home(id))
    copies = [package for package in packages.everywhere() if package.folder]
    names = [PROJECTS, *(package.name for package in copies if package.holder == id)]
    async with moving(call.gate, _move_to(call, id, home), packages.shelf, home, names):
        outside = "" if home == agents.usual_home(id) else str(home)
        agents.save(agents.require(id)._replace(home=outside))
    for package in copies:
        await call.services.notify("package_changed", package.holder, package.name)


async def _purge(call: Call, id: str) -> None:
    from string_runtime.packages.installer import remove_package

    services = call.services
    packages = Registry(services.database, id, services.home(id)).everywhere()
    for package in packages:
        await call.gate.check(Install(package.name, package.source))
    for package in packages:
        await remove_package(call, package, purge=False)
    await inbox(services).clear(id, everything=True)
    with services.database.transaction(synced=True):
        for table in ("secrets", "grants", "approvals", "turns"):
            services.database.execute(f"DELETE FROM {table} WHERE {OF_AGENT}", id)
    services.secrets.reload()


async def _close_topics(call: Call, id: str) -> None:
    topics = call.services.topics
    for session in [session for agent, session in topics.sessions() if agent == id]:
        for topic in topics.of(id, session):
            if topic is not call.topic:
                await call.services.close_topic(topic)


_IN_HUB = partial(Verb, scope="agent")

VERBS = (
    _IN_HUB("", list_agents),
    _IN_HUB("list", list_agents, summary="Agents and their homes"),
    _IN_HUB("current", current, summary="The calling agent and its home"),
    _IN_HUB("add", add, "ID [--home PATH]", "Create an agent", parameters=(_ID, option("home"))),
    _IN_HUB(
        "use",
        use,
        "ID [--local]",
        "Choose the agent, everywhere or in this project",
        parameters=(_ID, flag("local")),
    ),
    _IN_HUB(
        "set-home",
        set_home,
        "ID PATH",
        "Move an agent's apps; its topics close",
        parameters=(_ID, operand("path", required=True)),
    ),
    _IN_HUB(
        "rm",
        remove,
        "ID [--purge]",
        "End an agent's topics and webhook",
        "--purge  also delete its apps, secrets and events",
        parameters=(_ID, flag("purge")),
        aliases=("remove",),
    ),
)
