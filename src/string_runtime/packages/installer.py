"""The work of `/install` and `/uninstall`: from what the caller named to what is reported."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from string_runtime.body import load_module
from string_runtime.calls.call import Call
from string_runtime.calls.failures import explain
from string_runtime.calls.result import Result
from string_runtime.documents.files import read_page
from string_runtime.documents.web.fetching import http
from string_runtime.effects.gate import UNRULED
from string_runtime.errors import InvalidPayload, NotFound, StringError
from string_runtime.packages.abilities import drafted_abilities
from string_runtime.packages.fetcher import Fetcher
from string_runtime.packages.importers.importer import Draft
from string_runtime.packages.importers.table import MCP
from string_runtime.packages.install import Installed, install, uninstall
from string_runtime.packages.location import COMMAND, Location, bundled_address, locate
from string_runtime.packages.naming import Plan, make_plans
from string_runtime.packages.recognise import Recognised, read_source
from string_runtime.packages.report import report
from string_runtime.paths import path_of
from string_runtime.phrases import one_line
from string_runtime.store.database import Database
from string_runtime.store.holders import agent_of
from string_runtime.store.packages import ENTRY, Package, Registry
from string_runtime.trust.effects import Install
from string_runtime.trust.secrets import Owner

T = TypeVar("T")


async def install_source(
    call: Call, source: str, options: Mapping[str, str], *, name: str, kind: str, link: bool | None
) -> Result:
    """`options` are the importers' own flags. A reinstall repeats what it is not given anew."""
    location, again = find_source(call, source)
    if again:
        name, kind, options = name or again.name, kind or again.kind, {**again.options, **options}
        link = again.folder is None if link is None else link

    packages = call.packages.held_by(_holder(call, location, name))
    done: dict[str, tuple[Draft, Installed]] = {}
    failures: list[str] = []

    async def put(plans: list[Plan]) -> None:
        for plan, each in zip(plans, await put_in_place(call, plans), strict=True):
            done[plan.name] = plan.draft, each

    # An installed app's values go only to the source that it came from.
    owner = Owner(packages.holder, name, again.source if again else "")
    fetcher = fetcher_for(call, call.services.secrets.values(owner))
    with packages.shelf.stage() as scratch:
        try:
            fetched = await read_source(fetcher, location, options, link, scratch.files)
            location, found = fetched.location, fetched.found
        except NotFound:
            if not (again and location.part and (draft := _moved_server(again))):
                raise
            found, location = Recognised([draft], MCP), Location(again.address)
        plans = make_plans(packages, location, found, options, name=name, kind=kind)
        await check_installs(call, plans)
        if found.importer is MCP:
            bridge = await load_module("string_runtime.packages.servers")
            failures = await bridge.install_servers(call, plans, put)
        elif found.importer and len(plans) > 1:
            failures = list((await each_alone(call, plans, lambda plan: put([plan]))).values())
        else:
            await put(plans)
    skipped = [line for draft in found.drafts for line in draft.skipped]
    in_order = [done[plan.name] for plan in plans if plan.name in done]
    return await report(call, found, in_order, [*failures, *skipped])


def fetcher_for(call: Call, stored: Mapping[str, str]) -> Fetcher:
    return Fetcher(lambda: http(call.services), call.gate, call.caller.env, stored)


async def put_in_place(call: Call, plans: list[Plan]) -> list[Installed]:
    """Install all of one holder's plans or none, once the policy has let each through."""
    installed = await in_thread(call, plans[0].holder, lambda own: install(own, plans))
    for plan in plans:
        for variable, value in plan.draft.secrets.items():
            call.services.secrets.set(plan.owner, variable, value)
        await call.services.notify("package_changed", plan.holder, plan.name)
    return installed


def _holder(call: Call, location: Location, name: str) -> str:
    """The agent, unless the source is the installed folder of one of the project's apps."""
    package = call.packages.owner_of(location.path.as_uri()) if location.path else None
    if package and name in ("", package.name):
        return package.holder
    return call.caller.agent


async def each_alone(
    call: Call, plans: list[Plan], work: Callable[[Plan], Awaitable[None]]
) -> dict[str, str]:
    """An imported app that is unfit stops none of the others. Gives a line on each, by its name."""
    errors = {}
    for plan in plans:
        try:
            await work(plan)
        except (StringError, OSError) as error:
            errors[plan.name] = explain(call.services, error)
    if len(errors) == len(plans):
        raise errors[plans[0].name]
    return {name: f"Left out {name}: {one_line(error.message)}" for name, error in errors.items()}


def _moved_server(package: Package) -> Draft | None:
    """A server that has left its host's file is known only to its app."""
    from string_runtime.packages.importers.mcp.app import from_installed

    folder = package.folder
    return from_installed(package.name, read_page(UNRULED, folder / ENTRY)) if folder else None


async def check_installs(call: Call, plans: Iterable[Plan]) -> None:
    """The policy judges each. All that it asks about are one question."""
    asked = []
    for plan in plans:
        effect = Install(plan.name, plan.source)
        if call.gate.refuse_denied(effect).decision == "ask":
            found = await asyncio.to_thread(drafted_abilities, plan.draft, plan.link)
            # An MCP server has not been asked for its actions yet.
            asked.append(replace(effect, able=found.describe().removeprefix("no actions; ")))
        else:
            await call.gate.check(effect)
    if asked:
        await call.gate.check(replace(asked[0], others=tuple(asked[1:])))


async def remove_package(
    call: Call, package: Package, *, purge: bool, keep_values: bool = False
) -> Path | None:
    """Returns its folder if that stays, because somebody edited it."""
    name, holder = package.name, package.holder
    await call.gate.check(Install(name, package.source))
    kept = await in_thread(
        call, holder, partial(uninstall, name=name, purge=purge, keep_values=keep_values)
    )
    call.services.secrets.reload()
    await call.services.notify("package_changed", holder, name)
    return kept


def find_source(call: Call, typed: str) -> tuple[Location, Package | None]:
    """The source, and the installed package whose recorded source it is, on a reinstall."""
    packages = call.packages
    if not typed:
        place = call.topic.place
        again = packages.owner_of(place.uri) if place else packages.get(call.topic.app or "")
        if again is None and place is None:
            raise InvalidPayload("Give a SOURCE, or open the page to install.", "/install --help")
        typed = place.uri if place else ""
        if typed.startswith("file:"):  # A folder that is open is no git URL.
            typed = str(path_of(typed))
    elif re.fullmatch(r"(app:|tool:)?[\w-]+", typed) and not call.exists(typed):
        again = packages.get(bare_name(typed))
        typed = bundled_address(bare_name(typed)) or typed
    else:
        again = None
    if typed.startswith(COMMAND):
        from string_runtime.packages.importers.mcp.command import anchored

        typed = anchored(typed, call.path)
    return locate(again.address if again else typed, call.path), again


def bare_name(name: str) -> str:
    return name.removeprefix("app:").removeprefix("tool:")


async def in_thread(call: Call, holder: str, work: Callable[[Registry], T]) -> T:
    agent = agent_of(holder)

    def run(path: Path) -> T:
        with closing(Database(path)) as database:
            return work(Registry(database, agent, call.services.home(agent)).held_by(holder))

    task = asyncio.ensure_future(asyncio.to_thread(run, call.services.database.path))
    # A thread cannot be stopped, so a /kill that comes this late lets the command finish.
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError:
            if current := asyncio.current_task():
                current.uncancel()
    return task.result()
