"""Keeping an imported app in step with its running MCP server."""

import asyncio
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

from string_runtime.actions.runners.bridged import pool
from string_runtime.calls.call import Call
from string_runtime.calls.services import Services
from string_runtime.documents.files import read_page
from string_runtime.effects.gate import UNRULED
from string_runtime.events.notice import inbox
from string_runtime.packages.contents import fingerprint
from string_runtime.packages.importers.importer import Draft, content_of
from string_runtime.packages.importers.mcp.app import ServerDraft, from_installed, with_offers
from string_runtime.packages.importers.mcp.entries import identifier
from string_runtime.packages.install import install
from string_runtime.packages.installer import in_thread
from string_runtime.packages.location import COMMAND
from string_runtime.packages.naming import Plan
from string_runtime.packages.servers import masked_offers
from string_runtime.phrases import sentences, some
from string_runtime.store.packages import ENTRY, Package
from string_runtime.trust.secrets import Owner

_NAMED = 12


def _turn(_: Services) -> asyncio.Lock:
    """The servers of two sessions may change at once."""
    return asyncio.Lock()


class AppWatcher:
    """Writes an app anew from what its server lists. Pages that somebody wrote or edited stay."""

    def __init__(self, call: Call, package: Package) -> None:
        self._call, self._owner = call, Owner.of(package)

    async def lacks(self, tools: list[str]) -> bool:
        package, draft = self._installed()
        if not package or not draft:
            return False
        wanted = {identifier(tool) for tool in tools if draft.takes(tool)}
        return not wanted <= set(self._action_ids())

    async def offered(self, offers: dict[str, Any]) -> list[str]:
        services = self._call.services
        async with services.get(_turn):
            package, draft = self._installed()
            if not package or not draft:
                return []
            # Each session has a server of its own, and all share the app.
            own = {str(tool.get("name")) for tool in offers["tools"] if isinstance(tool, dict)}
            others = services.get(pool).running_tools(self._owner)
            # A list that failed may be back soon, so only a new tool is worth going without it.
            if offers["failures"] and not await self.lacks(list(others)):
                return []
            tools = [*offers["tools"], *(others[name] for name in others if name not in own)]
            offers = masked_offers({**offers, "tools": tools}, services.secrets.mask)
            whole = await asyncio.to_thread(with_offers, draft, offers)
            return await self._replace(package, whole)

    async def updated(self, uri: str) -> None:
        services = self._call.services
        text = services.secrets.mask(
            f"From app {self._owner.app}: resource {uri[:2000]} has changed."
        )
        await inbox(services).add(self._call.caller.agent, text.encode(errors="replace"))

    def _installed(self) -> tuple[Package | None, ServerDraft | None]:
        """The draft is there only for an app that was imported from its server."""
        package = self._call.packages.held_by(self._owner.holder).get(self._owner.app)
        if not package or not package.folder or Owner.of(package) != self._owner:
            return None, None
        draft = from_installed(package.name, read_page(UNRULED, package.folder / ENTRY))
        return package, draft if draft and _is_imported(package, draft) else None

    def _action_ids(self) -> list[str]:
        return self._call.packages.held_by(self._owner.holder).action_ids(self._owner.app)

    async def _replace(self, package: Package, draft: Draft) -> list[str]:
        folder, before = package.folder, self._action_ids()
        assert folder

        def is_current() -> bool:
            return all(
                (folder / name).is_file() and read_page(UNRULED, folder / name) == content_of(page)
                for name, page in draft.files.items()
            )

        if await asyncio.to_thread(is_current):
            return []
        if await asyncio.to_thread(fingerprint, folder) != package.fingerprint:
            if not await self.lacks(list(self._call.services.get(pool).running_tools(self._owner))):
                return []
            return [f"Its server has new tools, and its pages were edited: /install {package.name}"]
        plan = _same_plan(package, draft)
        await in_thread(self._call, package.holder, lambda own: install(own, [plan]))
        return _news(package.name, before, self._action_ids())


def _is_imported(package: Package, draft: ServerDraft) -> bool:
    """Whether its source is a host's file, a command or the server itself, and not a page."""
    source = urlsplit(package.source)
    if package.source.startswith(COMMAND) or source.fragment:
        return True
    is_web = source.scheme in ("http", "https")
    return is_web and source.path.rstrip("/") == urlsplit(draft.server.url).path.rstrip("/")


def _same_plan(package: Package, draft: Draft) -> Plan:
    return Plan(
        draft=draft,
        name=package.name,
        kind=package.kind,
        source=package.source,
        address=package.address,
        identity=package.identity,
        options=package.options,
        link="",
        imported=True,
        holder=package.holder,
        pin=package.pin,
        only_over=package.fingerprint,
    )


def _news(app: str, before: Sequence[str], after: Sequence[str]) -> list[str]:
    gained = [id for id in after if id not in before]
    lost = [id for id in before if id not in after]
    news = sentences(
        f"app:{app} now has {some(gained, _NAMED)}." if gained else "",
        f"app:{app} no longer has {some(lost, _NAMED)}." if lost else "",
    )
    return [news] if news else []
