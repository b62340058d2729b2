"""A server as an app: its tools are actions, and each resource is a page that reads it anew."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from string_runtime.effects.mcp.server import FIELD, TASKS_EXTENSION, Server
from string_runtime.formats.inert import link
from string_runtime.packages.importers.importer import Draft, WrittenPage
from string_runtime.packages.importers.inert import inert_line
from string_runtime.packages.importers.mcp.entries import Entries
from string_runtime.packages.importers.pages import AppAction, lay_out
from string_runtime.packages.importers.schemas import Node, mapping, text
from string_runtime.packages.summary import first_sentence, flatten
from string_runtime.phrases import some
from string_runtime.sfmd.action_writer import format_action
from string_runtime.sfmd.frontmatter import read_frontmatter

_CAPABILITIES = (
    "tools",
    "resources",
    "prompts",
    "completions",
    "logging",
    "tasks",
    "experimental",
    "extensions",
)
_VIEWS = {"ui/resourceUri", "openai/outputTemplate"}
_SAMPLING = re.compile(
    r"(?i)sampling(?:/createMessage|[ -]request|[ -]capab)"
    r"|\b(?:LLM|MCP|client)(?:'s|-side)? sampling|\b(?:requires|supports?) sampling"
)
_RESOURCE_PAGES = 500
_RESOURCES = "resources"


@dataclass(frozen=True, slots=True)
class ServerDraft(Draft):
    """`only`, `without` and `timeout` are the host's choices of tools, and its limit on a call.

    `confirm` names the tools about which the host asks a person first.
    """

    server: Server = field(kw_only=True)
    only: tuple[str, ...] | None = None
    without: tuple[str, ...] = ()
    confirm: tuple[str, ...] = ()
    timeout: float | None = None

    def takes(self, tool: str) -> bool:
        """Whether the host's choices, which may hold `*`, leave that tool in."""

        def is_among(patterns: tuple[str, ...]) -> bool:
            return any(tool == each or fnmatchcase(tool, each) for each in patterns)

        return not is_among(self.without) and (self.only is None or is_among(self.only))

    @property
    def fields(self) -> dict[str, object]:
        own = self.server.fields()
        if self.only is not None:
            own["only"] = list(self.only)
        if self.without:
            own["without"] = list(self.without)
        if self.confirm:
            own["confirm"] = list(self.confirm)
        if self.timeout:
            own["timeout"] = str(self.timeout)
        return {"requires": self.server.variables, FIELD: own}


def from_installed(name: str, front_page: bytes) -> ServerDraft | None:
    """The draft whose `fields` an installed app has."""
    if not (own := mapping(read_frontmatter(front_page)[0].fields.get(FIELD))):
        return None
    draft = ServerDraft(
        name,
        {},
        server=Server.read(own),
        only=tuple(own["only"]) if "only" in own else None,
        without=tuple(own.get("without", ())),
        confirm=tuple(own.get("confirm", ())),
        timeout=float(own.get("timeout", 0)) or None,
    )
    return bare_app(draft)


def bare_app(draft: ServerDraft) -> ServerDraft:
    """The app as it is before its server has been asked."""
    remarks = (
        "Its MCP server has not listed its tools yet. In this app's topic, `/install` asks it."
    )
    pages = lay_out(draft.name, draft.name, "", [], fields=draft.fields, remarks=remarks)
    return replace(draft, files=pages)


def with_offers(draft: ServerDraft, offers: Node) -> Draft:
    """The whole app. `offers` is what the server listed, as `Session.list_offers` gives it."""
    entries = Entries(offers, draft.takes)
    tools = [
        replace(action, timeout=draft.timeout, confirm=action.target in draft.confirm)
        for action in entries.tools()
    ]
    grouped = [AppAction(action, tuple(re.split("[-_]", action.id))) for action in tools]
    grouped += (AppAction(action, ("prompts",)) for action in entries.prompts())
    grouped += (AppAction(action, (_RESOURCES,)) for action in entries.readers())
    grouped += (AppAction(action, ("server",)) for action in entries.requests())
    info, resources = offers["serverInfo"], entries.listed("resources", "uri")
    names = ", ".join(action.id for action in tools[:8])
    about = text(offers["instructions"] or info.get("description"))
    pages = lay_out(
        draft.name,
        flatten(text(info.get("title") or info.get("name")))[:200] or draft.name,
        about,
        grouped,
        fields={"version": text(info.get("version"))[:40], **draft.fields},
        remarks=f"[Resources]({_RESOURCES}.md) ({len(resources)})" if resources else "",
        taken=(_RESOURCES,),
        description=f"MCP tools: {names}" if names and not about else "",
    )
    pages |= entries.flags.reference.pages() | _resource_pages(resources, entries)
    notes = (*_unsupported(offers), *entries.notes, *draft.notes, *entries.flags.documents.notes)
    return replace(draft, files=pages, notes=notes)


def _unsupported(offers: Node) -> list[str]:
    """A note on all that the server offers or wants, and String has not."""
    declared, tools = offers["capabilities"], list(map(mapping, offers["tools"]))
    lacking = [name for name in declared if name not in _CAPABILITIES]
    lacking += mapping(declared.get("experimental"))
    lacking += (name for name in mapping(declared.get("extensions")) if name != TASKS_EXTENSION)
    metas = (mapping(tool.get("_meta")) for tool in tools)
    if any(mapping(meta.get("ui")).get("resourceUri") or meta.keys() & _VIEWS for meta in metas):
        lacking.append("the interactive views of its tools")
    # No server can declare that it needs sampling, so only its words tell.
    words = " ".join(
        map(text, (offers["instructions"], *(tool.get("description") for tool in tools)))
    )
    if _SAMPLING.search(words):
        lacking.append("sampling (replies of the host's model)")
    return [f"It uses what String lacks: {some(lacking, 8)}."] if lacking else []


def _resource_pages(resources: Sequence[Node], entries: Entries) -> dict[str, WrittenPage]:
    pages, rows = {}, []
    for resource in resources[:_RESOURCE_PAGES]:
        if not (action := entries.read_action(resource)):
            continue
        path = f"{_RESOURCES}/{action.id.removeprefix('read_')}.md"
        title = inert_line(text(resource.get("title") or resource.get("name"))[:200]) or action.id
        body = f"---\ndefault: {action.id}\n---\n# {title}\n\n{format_action(action)}"
        pages[path] = WrittenPage(body, (action,), default=action.id)
        about = inert_line(first_sentence(text(resource.get("description")), 80))
        rows.append(f"- {link(title, path)} {about}".rstrip())
    if rest := resources[_RESOURCE_PAGES:]:
        rows.append("\nRead the others with `/act.read_resource URI`:\n")
        rows += (f"- {inert_line(each['uri'])}" for each in rest)
    index = WrittenPage("# Resources\n\n" + "\n".join(rows) + "\n")
    return {f"{_RESOURCES}.md": index, **pages} if pages else {}
