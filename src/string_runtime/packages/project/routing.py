"""Whether an `/install` or an `/uninstall` is about the project's apps or the agent's own."""

import re
from contextlib import suppress
from dataclasses import replace

from string_runtime.calls.call import Call
from string_runtime.calls.result import Result
from string_runtime.documents.page import current_page
from string_runtime.errors import NotFound, StringError
from string_runtime.packages.installer import bare_name, find_source, install_source, remove_package
from string_runtime.packages.location import Location, bundled_address
from string_runtime.packages.project.installing import add_to_project, install_listed
from string_runtime.packages.project.listing import Order, project_packages, read_list
from string_runtime.packages.project.sharing import shared_source, source_of
from string_runtime.packages.project.writing import writing
from string_runtime.phrases import sentences
from string_runtime.store.holders import folder_of
from string_runtime.store.project_files import APPS_FILE
from string_runtime.store.surroundings import lists_apps


async def install_order(
    call: Call, order: Order, *, project: bool = False, update: bool = False
) -> Result:
    if await _means_all(call, order, project=project or (update and not call.topic.app)):
        if not lists_apps(call.project):
            raise NotFound(f"This project has no {APPS_FILE}.", "/install SOURCE --project")
        return await install_listed(call, update=update)
    if entry := await _named_entry(call, order, project=project):
        if not order.has_flags:
            return await install_listed(call, entry.name, update=update)
        return await add_to_project(call, _repeating(order, entry))
    location, again = find_source(call, order.source)
    if entry := await _entry_at(call, location, order.name):
        return await add_to_project(call, _repeating(order, entry))
    if not project:
        return await install_source(
            call, order.source, order.options, name=order.name, kind=order.kind, link=order.link
        )
    if again:
        link = True if again.folder is None else None
        order = _repeating(order, Order("", again.options, again.name, again.kind, link))
    return await add_to_project(call, replace(order, source=shared_source(call, location)))


async def uninstall_named(call: Call, typed: str, *, purge: bool, project: bool) -> Result:
    name = bare_name(typed)
    if not project:
        package = call.packages.require(name)
        kept = await remove_package(call, package, purge=purge)
        said = [f"Uninstalled {package.kind}:{package.name}."]
        if kept:
            said.append(f"Its edited files stay in {call.label(kept)}.")
        if folder_of(package.holder) and call.packages.listed(name):
            said.append(f"{APPS_FILE} still lists it; --project takes it off.")
        return Result(sentences(*said))
    entry = (await read_list(call)).get(name.lower())
    if entry is None:
        raise NotFound(f"{APPS_FILE} does not list {name}.", "/open app")
    said = [f"Took {entry.name} off {APPS_FILE}."]
    async with writing(call, {entry.name: None}, {entry.name: None}):
        if project_packages(call).get(name):
            said.insert(0, (await uninstall_named(call, name, purge=purge, project=False)).status)
    return Result(sentences(*said))


async def _means_all(call: Call, order: Order, *, project: bool) -> bool:
    """With no source, an app's topic means that app, and an open app that is new means itself."""
    if order.source or order.has_flags:
        return False
    if project or not lists_apps(call.project):
        return project
    if call.topic.app:
        return call.packages.get(call.topic.app) is None
    page = None
    with suppress(StringError):
        page = await current_page(call)
    if not page or page.package or not page.document or not page.document.frontmatter.type:
        return True
    is_app = page.document.frontmatter.type.lower() in ("app", "tool")
    return not is_app or await _entry_at(call, find_source(call, "")[0], "") is not None


async def _named_entry(call: Call, order: Order, *, project: bool) -> Order | None:
    """The entry that a name stands for. A cloned list takes over no name that has a meaning."""
    word = order.source or call.topic.app or ""
    name = bare_name(word)
    if not re.fullmatch(r"[\w-]+", name) or order.name.lower() not in ("", name.lower()):
        return None
    package = call.packages.get(name)
    is_projects = package is not None and bool(folder_of(package.holder))
    is_taken = package or bundled_address(name) or call.exists(word)
    if not lists_apps(call.project) or (is_taken and not (is_projects or project)):
        return None
    if not is_projects and not call.packages.listed(name):
        return None
    entry = (await read_list(call)).get(name.lower())
    if entry is None and not project:
        raise NotFound(f"{APPS_FILE} lists {name} no more.", f"/install {name} --project")
    return entry


async def _entry_at(call: Call, location: Location, name: str) -> Order | None:
    """The entry whose source is the file or folder that is being installed."""
    if not location.path or location.part:
        return None
    with suppress(StringError):  # A faulty list does not stop the agent's own installs.
        for entry in (await read_list(call)).values():
            is_named = name.lower() in ("", entry.name.lower())
            if is_named and source_of(call, entry) == location.source:
                return entry
    return None


def _repeating(order: Order, earlier: Order) -> Order:
    """`earlier`, but for the flags that `order` gives anew."""
    return Order(
        earlier.source,
        {**earlier.options, **order.options},
        order.name or earlier.name,
        order.kind or earlier.kind,
        earlier.link if order.link is None else order.link,
    )
