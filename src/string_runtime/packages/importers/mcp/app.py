"""A server as an app: its tools are actions, and each resource is a page that reads it anew."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from string_runtime.effects.mcp.server import FIELD, RESOURCE, Server
from string_runtime.formats.inert import link
from string_runtime.packages.importers.flags import OTHER_FIELDS, Flags
from string_runtime.packages.importers.importer import Draft, WrittenPage
from string_runtime.packages.importers.inert import inert_line, two_parts
from string_runtime.packages.importers.pages import AppAction, UniqueNames, lay_out
from string_runtime.packages.importers.schemas import Documents, Node, mapping, text
from string_runtime.packages.summary import first_sentence, flatten
from string_runtime.phrases import some
from string_runtime.sfmd.action import Action, Parameter
from string_runtime.sfmd.action_writer import format_action, parameter_name
from string_runtime.sfmd.frontmatter import read_frontmatter

_SUMMARY = 100
_RESOURCE_PAGES = 500
_RESOURCES = "resources"


@dataclass(frozen=True, slots=True)
class ServerDraft(Draft):
    """`only`, `without` and `timeout` are the host's choices of tools, and its limit on a call."""

    server: Server = field(kw_only=True)
    only: tuple[str, ...] | None = None
    without: tuple[str, ...] = ()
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
    """The whole app. `offers` is what the server listed, as `list_offers` gives it."""
    tools = [tool for tool in offers["tools"] if draft.takes(tool["name"])]
    ids = UniqueNames(separator="_")
    named = {ids.take(_identifier(tool["name"])): tool for tool in tools}
    # Each schema is a document of its own, against which its `$ref`s resolve.
    schemas = {f"file:///{id}": tool["inputSchema"] for id, tool in named.items()}
    schemas |= {f"file:///{id}/result": tool.get("outputSchema", {}) for id, tool in named.items()}
    flags = Flags(Documents({}, "file:///", schemas.__getitem__))
    actions = [replace(_tool_action(flags, *each), timeout=draft.timeout) for each in named.items()]
    entries = [AppAction(action, tuple(re.split("[-_]", action.id))) for action in actions]

    resources, templates = offers["resources"], offers["resourceTemplates"]
    if resources or templates:
        anything = {"name": "resource", "description": "Read a resource", "uriTemplate": "{+uri}"}
        entries += (
            AppAction(_read_action(each, ids), (_RESOURCES,)) for each in (*templates, anything)
        )
    info = offers["serverInfo"]
    names = ", ".join(action.id for action in actions[:8])
    about = text(offers["instructions"] or info.get("description"))
    pages = lay_out(
        draft.name,
        flatten(text(info.get("title") or info.get("name")))[:200] or draft.name,
        about,
        entries,
        fields={"version": text(info.get("version"))[:40], **draft.fields},
        remarks=f"[Resources]({_RESOURCES}.md) ({len(resources)})" if resources else "",
        taken=(_RESOURCES,),
        description=f"MCP tools: {names}" if names and not about else "",
    )
    pages |= flags.reference.pages() | _resource_pages(resources, ids)
    notes = [*draft.notes, *flags.documents.notes]
    if left := len(offers["tools"]) - len(tools):
        notes.append(f"Left out, as the host's file says: {left} of its tools.")
    if prompts := [each["name"] for each in offers["prompts"]]:
        notes.append(f"Prompts are not converted: {some(prompts)}.")
    return replace(draft, files=pages, notes=tuple(notes))


def _identifier(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]+", "_", name).strip("_-")[:64] or "tool"


def _described(node: Node) -> str:
    written = text(node.get("description") or node.get("title"))
    return "\n".join(two_parts(written, _SUMMARY)).strip()


def _tool_action(flags: Flags, id: str, tool: Node) -> Action:
    schema = flags.schemas.of({"$ref": f"file:///{id}"})
    shapes = flags.schemas.variants(schema) or [schema]
    parameters: dict[str, Parameter] = {}
    for key, field_schema in flags.shared_fields(shapes):
        name = parameter_name(key, parameters)
        required = all(key in shape.required for shape in shapes)
        flag = flags.flag(field_schema, name, required=required, files=False)
        parameters[name] = replace(flag, wire_name="" if name == key else key)
    if schema.other_fields:
        name = parameter_name(OTHER_FIELDS.name, parameters)
        parameters[name] = replace(OTHER_FIELDS, name=name)
    read_only = mapping(tool.get("annotations")).get("readOnlyHint") is True
    return Action(
        id,
        "MCP",
        tool["name"],
        (*parameters.values(),),
        _described(tool),
        read_only=read_only,
        returns=_returned(flags, id, tool),
    )


def _returned(flags: Flags, id: str, tool: Node) -> str:
    """A sketch of its data, which a call gives without the key that an SDK wraps a list in."""
    reference = f"file:///{id}/result"
    keys = list(mapping(mapping(tool.get("outputSchema")).get("properties")))
    if keys in (["result"], ["content"]):
        reference += f"#/properties/{keys[0]}"
    return flags.sketcher.returned({"$ref": reference})


def _read_action(resource: Node, ids: UniqueNames) -> Action:
    """Reads one resource, or a template (RFC 6570), whose query variables are optional."""
    template = text(resource.get("uriTemplate"))
    parameters: dict[str, Parameter] = {}
    for operator, listed in re.findall(r"\{([+#./;?&]?)([^{}]*)\}", template):
        for key in re.findall(r"(?:^|,)([\w.]+)", listed):
            name = parameter_name(key, parameters)
            required = operator not in ("?", "&")
            wire_name = "" if name == key else key
            parameters[name] = Parameter(name, required=required, wire_name=wire_name)
    id = ids.take(f"read_{_identifier(resource['name'])}")
    target, described = RESOURCE + (template or resource["uri"]), _described(resource)
    return Action(id, "MCP", target, (*parameters.values(),), described, read_only=True)


def _resource_pages(resources: Sequence[Node], ids: UniqueNames) -> dict[str, WrittenPage]:
    pages, rows = {}, []
    for resource in resources[:_RESOURCE_PAGES]:
        action = _read_action(resource, ids)
        path = f"{_RESOURCES}/{action.id.removeprefix('read_')}.md"
        title = inert_line(text(resource.get("title") or resource["name"])[:200]) or action.id
        body = f"---\ndefault: {action.id}\n---\n# {title}\n\n{format_action(action)}"
        pages[path] = WrittenPage(body, (action,), default=action.id)
        about = inert_line(first_sentence(text(resource.get("description")), 80))
        rows.append(f"- {link(title, path)} {about}".rstrip())
    if rest := resources[_RESOURCE_PAGES:]:
        rows.append("\nRead the others with `/act.read_resource URI`:\n")
        rows += (f"- {inert_line(each['uri'])}" for each in rest)
    index = WrittenPage("# Resources\n\n" + "\n".join(rows) + "\n")
    return {f"{_RESOURCES}.md": index, **pages} if pages else {}
