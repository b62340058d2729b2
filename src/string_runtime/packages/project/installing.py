"""Installing a project's apps: all that were asked for or none, each as its lock pins it."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from string_runtime.body import load_module
from string_runtime.calls.call import Call
from string_runtime.calls.failures import explain
from string_runtime.calls.result import Result, text_result
from string_runtime.effects.gate import ApprovalRequired
from string_runtime.errors import Conflict, FormatError, LoadError, StringError
from string_runtime.packages.importers.table import MCP
from string_runtime.packages.install import Installed, rehearse
from string_runtime.packages.installer import (
    check_installs,
    each_alone,
    in_thread,
    put_in_place,
    remove_package,
)
from string_runtime.packages.naming import Plan
from string_runtime.packages.project.fetching import DOWNLOAD, Ready, fetch_entry, fetch_new
from string_runtime.packages.project.listing import (
    Order,
    Pin,
    project_packages,
    read_list,
    read_lock,
    stamp,
)
from string_runtime.packages.project.sharing import source_of
from string_runtime.packages.project.writing import writing
from string_runtime.packages.report import describe_install, setting_hint, unset_values
from string_runtime.phrases import some
from string_runtime.sfmd.words import quote
from string_runtime.store.packages import Package
from string_runtime.store.project_files import APPS_FILE, LOCK_FILE
from string_runtime.trust.effects import Install
from string_runtime.trust.updates import Updates

_NOTHING = "Nothing was installed."
_MOST_HINTS = 3
_MOST_NAMES = 12


async def install_listed(call: Call, name: str = "", *, update: bool) -> Result:
    """Install the named entry; or all, and remove the project's apps that it lists no more."""
    entries = await read_list(call)
    pins = await _pins(call, may_be_faulty=update and not name)
    wanted = [entries[name.lower()]] if name else list(entries.values())
    present = [] if name else project_packages(call).all()
    dropped = [package for package in present if package.name.lower() not in entries]
    with ExitStack() as scratch:
        ready = await _fetch_all(call, wanted, pins, scratch, update=update)
        for package in dropped:
            await call.gate.check(Install(package.name, package.source))
        moved = [app for app in ready if pins.get(app.entry.name.lower()) != app.pin]
        changes: dict[str, Pin | None] = {app.entry.name: app.pin for app in moved}
        if not name:
            changes |= dict.fromkeys(pins.keys() - entries.keys())
        async with writing(call, {}, changes):
            installed = await _install(call, ready, is_new=False)
    remarks = [await _drop(call, package) for package in dropped]
    if moved:
        names = some([app.entry.name for app in moved], _MOST_NAMES)
        remarks.append(f"Pinned in {LOCK_FILE}: {names}.")
    if exposed := [app.entry.name for app in ready if app.had_secret]:
        remarks.append(
            f"{APPS_FILE} holds a secret for {some(exposed)}. Write that entry as the lock has it."
        )
    if not ready and not remarks:
        return Result(f"{APPS_FILE} lists no apps.", hints=("/install SOURCE --project",))
    return await _report(call, installed, remarks)


async def add_to_project(call: Call, order: Order) -> Result:
    """Install a source, list it and pin it. A path in `order` is as the list would spell it."""
    entries = await read_list(call)
    await read_lock(call)  # To write a faulty one anew would unpin the other apps.
    with project_packages(call).shelf.stage() as scratch:
        fetched = await fetch_new(call, order, scratch.files)
        fit, left_out = await _without_unfit(call, fetched)
        ready = [_as_listed(call, app, entries, is_named=bool(order.name)) for app in fit]
        listed = {app.entry.name: app.entry for app in ready}
        async with writing(call, listed, {app.entry.name: app.pin for app in ready}):
            installed = await _install(call, ready, is_new=True)
    remarks = [*left_out, *(line for app in fetched for line in app.plan.draft.skipped)]
    remarks.append(f"Listed in {APPS_FILE} and pinned in {LOCK_FILE}.")
    if ready[0].entry.source.startswith(("/", "~", "file:")):
        remarks.append("Its source is outside the project, so another machine may lack it.")
    if ready[0].plan.link:
        remarks.append("A link is held to the lock only at an install. --local copies it.")
    used = dict.fromkeys(name for _, each in installed for name in each.abilities.uses)
    packages = call.packages
    unlisted = [name for name in used if packages.get(name) and not packages.listed(name)]
    if unlisted:
        remarks.append(f"A clone will lack {some(unlisted)}: /install {unlisted[0]} --project")
    return await _report(call, installed, remarks)


async def _without_unfit(call: Call, apps: list[Ready]) -> tuple[list[Ready], list[str]]:
    """Of a folder of skills, one that is unfit stops none of the others, and gets a line."""
    if len(apps) == 1 or apps[0].importer in (None, MCP):
        return apps, []

    async def try_out(plan: Plan) -> None:
        await in_thread(call, plan.holder, partial(rehearse, plan=plan))

    unfit = await each_alone(call, [app.plan for app in apps], try_out)
    return [app for app in apps if app.plan.name not in unfit], list(unfit.values())


async def _pins(call: Call, *, may_be_faulty: bool) -> dict[str, Pin]:
    try:
        return await read_lock(call)
    except FormatError:
        if not may_be_faulty:
            raise
        return {}


async def _fetch_all(
    call: Call,
    entries: Sequence[Order],
    pins: Mapping[str, Pin],
    scratch: ExitStack,
    *,
    update: bool,
) -> list[Ready]:
    """A failure names every entry that is at fault, so that one turn can mend them all."""
    ready, failures = [], []
    for entry in entries:
        folder = scratch.enter_context(call.packages.shelf.stage()).files
        try:
            pin = pins.get(entry.name.lower())
            ready.append(await fetch_entry(call, entry, pin, folder, update=update))
        except ApprovalRequired:
            raise
        except (StringError, OSError) as error:
            failures.append(explain(call.services, error).about(entry.name))
    if failures:
        lines = [_NOTHING, *(each.message for each in failures)]
        hints = list(dict.fromkeys(hint for each in failures for hint in each.hints))
        raise StringError("\n".join(lines), *hints[:_MOST_HINTS], code=failures[0].code)
    return ready


def _as_listed(call: Call, app: Ready, entries: Mapping[str, Order], *, is_named: bool) -> Ready:
    """An entry gives way to its own source, and to any for which the caller gave its name."""
    old = entries.get(app.entry.name.lower())
    if old is None:
        return app
    if not is_named and source_of(call, old) != app.plan.source:
        raise Conflict(
            f"The project has another app named {old.name}. To replace it, give --as {old.name}.",
            f"/install {quote(app.entry.source)} --project --as {old.name}-2",
        )
    entry = replace(app.entry, name=old.name)
    return replace(app, entry=entry, pin=replace(app.pin, order=entry))


async def _install(
    call: Call, ready: Sequence[Ready], *, is_new: bool
) -> list[tuple[Ready, Installed]]:
    if not ready:
        return []
    plans = {app.plan.name: replace(app.plan, pin=stamp(app.entry, app.pin)) for app in ready}
    await check_installs(call, plans.values())
    if is_new:
        for plan in plans.values():
            _hand_over(call, plan)
    if servers := [plans[app.plan.name] for app in ready if app.importer is MCP]:
        plans |= await _ask_servers(call, servers)
    installed = await put_in_place(call, list(plans.values()))
    done = []
    for app, plan, each in zip(ready, plans.values(), installed, strict=True):
        for name, value in app.taken.items():
            call.services.secrets.set(plan.owner, name, value, DOWNLOAD, plain=False)
        done.append((replace(app, plan=plan), each))
    return done


def _hand_over(call: Call, plan: Plan) -> None:
    """An app that the caller has set up and now shares goes on working.

    Only a source that the caller typed gets this: a cloned list never reaches their own secrets.
    """
    if project_packages(call).get(plan.name):
        return
    own = call.packages.held_by(call.caller.agent).get(plan.name)
    if own is None or own.source == plan.source:
        owner = plan.owner._replace(holder=call.caller.agent)
        Updates(call.services.database).hand_over(owner, plan.holder)
        call.services.secrets.reload()


async def _ask_servers(call: Call, plans: Sequence[Plan]) -> dict[str, Plan]:
    """The plans with their servers' tools. One server that fails stops them all."""
    complete: dict[str, Plan] = {}

    async def keep(answered: list[Plan]) -> None:
        complete.update({plan.name: plan for plan in answered})

    bridge = await load_module("string_runtime.packages.servers")
    try:
        failures = await bridge.install_servers(call, plans, keep)
    except ApprovalRequired:
        raise
    except StringError as error:
        cause = error.about(plans[0].name) if len(plans) == 1 else error
        raise StringError(f"{_NOTHING}\n{cause.message}", *error.hints, code=error.code) from error
    if failures:
        raise LoadError("\n".join([_NOTHING, *failures]))
    return complete


async def _drop(call: Call, package: Package) -> str:
    """Its stored values stay, since another branch may list it."""
    kept = await remove_package(call, package, purge=False, keep_values=True)
    remark = f" Its edited files stay in {call.label(kept)}." if kept else ""
    return f"Removed {package.name}, which the project lists no more.{remark}"


async def _report(
    call: Call, installed: Sequence[tuple[Ready, Installed]], remarks: Sequence[str]
) -> Result:
    lines, to_set = [], {}
    for app, each in installed:
        lines += await describe_install(call, app.importer, app.plan.draft, each)
        if names := unset_values(call, each):
            to_set[each.package.name] = names
    hints = [f"/open app:{installed[0][1].package.name}" if len(installed) == 1 else "/open app"]
    if to_set:
        wanted = [f"{name} ${', $'.join(names)}" for name, names in to_set.items()]
        lines.append(f"Still to set: {'; '.join(wanted)}.")
        name, names = next(iter(to_set.items()))
        hints.insert(0, setting_hint(name, names[0]))
    return text_result("\n".join([*lines, *remarks]), *hints)
