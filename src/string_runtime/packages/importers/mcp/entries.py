"""A server's tools, prompts and resources as actions.

No entry is trusted to be well formed. An odd one is taken as far as it can be, or else named in
`notes`, and never costs the others.
"""

import re
from collections.abc import Callable
from dataclasses import replace

from string_runtime.effects.mcp.server import COMPLETE, LOG, PREFIXES, PROMPT, RESOURCE, TOOL, WATCH
from string_runtime.errors import StringError
from string_runtime.packages.importers.flags import OTHER_FIELDS, Flags
from string_runtime.packages.importers.inert import two_parts
from string_runtime.packages.importers.pages import UniqueNames
from string_runtime.packages.importers.schemas import Documents, Node, mapping, sequence, text
from string_runtime.packages.summary import flatten
from string_runtime.sfmd.action import Action, Parameter
from string_runtime.sfmd.action_writer import format_action, parameter_name, without_accents
from string_runtime.sfmd.parse import parse

_SUMMARY = 100
_NAME_SHOWN = 60
_MOST_CHOICES = 30
_LEVELS = ("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")
_KINDS = {"resourceTemplates": "resource templates"}
_ANY_RESOURCE = {"name": "resource", "description": "Read a resource", "uriTemplate": "{+uri}"}


def identifier(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]+", "_", without_accents(name)).strip("_-")[:64] or "tool"


class Entries:
    """`takes` says whether the host's file leaves a tool in. Tools get their ids first."""

    def __init__(self, offers: Node, takes: Callable[[str], bool]) -> None:
        self._offers, self._able = offers, offers["capabilities"]
        self._ids = UniqueNames(separator="_")
        self.notes: dict[str, None] = {
            f"Its {_KINDS.get(key, key)} could not be listed: {cause}": None
            for key, cause in offers["failures"].items()
        }
        listed = {text(tool["name"]): tool for tool in self.listed("tools", "name")}
        self._tools = {
            self._ids.take(identifier(name)): listed[name] for name in filter(takes, listed)
        }
        if left := len(listed) - len(self._tools):
            self.notes[f"Left out, as the host's file says: {left} of its tools."] = None
        # Each schema is a document of its own, against which its `$ref`s resolve.
        schemas = {}
        for id, tool in self._tools.items():
            schemas[f"file:///{id}"] = mapping(tool.get("inputSchema"))
            schemas[f"file:///{id}/result"] = mapping(tool.get("outputSchema"))
        self.flags = Flags(Documents({}, "file:///", schemas.__getitem__))

    def listed(self, kind: str, key: str) -> list[Node]:
        """Those of a kind that have the `key` without which they cannot be asked for."""
        usable = [each for each in map(mapping, self._offers[kind]) if text(each.get(key))]
        if odd := len(self._offers[kind]) - len(usable):
            self.notes[f"Left out: {odd} of its {_KINDS.get(kind, kind)}, with no {key}."] = None
        return usable

    def tools(self) -> list[Action]:
        return list(filter(None, (self._tool(id, tool) for id, tool in self._tools.items())))

    def prompts(self) -> list[Action]:
        return list(filter(None, map(self._prompt, self.listed("prompts", "name"))))

    def readers(self) -> list[Action]:
        """One for each template, and one for any URI."""
        if not self._has_resources():
            return []
        templates = self.listed("resourceTemplates", "uriTemplate")
        return list(filter(None, map(self.read_action, (_ANY_RESOURCE, *templates))))

    def requests(self) -> list[Action]:
        """What else a client can ask for: completions, subscriptions and the log."""
        actions = []
        prompts = [each["name"] for each in self.listed("prompts", "name") if each.get("arguments")]
        templates = [
            each["uriTemplate"] for each in self.listed("resourceTemplates", "uriTemplate")
        ]
        if "completions" in self._able and (completed := tuple(map(text, prompts + templates))):
            choices = completed if len(completed) <= _MOST_CHOICES else ()
            parameters: tuple[Parameter, ...] = (
                Parameter("of", "string", True, "A prompt or a URI template", choices=choices),
                Parameter("argument", required=True),
                Parameter("value", description="Its beginning"),
                Parameter("given", "object", description="The other arguments"),
            )
            about = "Suggest values for an argument of a prompt or a resource"
            actions.append(self._action("complete_argument", COMPLETE, parameters, about))
        if self._has_resources() and mapping(self._able["resources"]).get("subscribe"):
            parameters = (Parameter("uri", required=True), Parameter("stop", "boolean"))
            about = "Subscribe to a resource: each change becomes an event"
            actions.append(self._action("watch_resource", WATCH, parameters, about))
        if "logging" in self._able:
            level = Parameter("level", description="The least to log from now on", choices=_LEVELS)
            actions.append(
                self._action("server_log", LOG, (level,), "The server's latest log messages")
            )
        return list(filter(self._kept, actions))

    def read_action(self, resource: Node) -> Action | None:
        """Reads one resource, or a template (RFC 6570), whose query variables are optional."""
        template = text(resource.get("uriTemplate"))
        parameters: dict[str, Parameter] = {}
        for operator, listed in re.findall(r"\{([+#./;?&]?)([^{}]*)\}", template):
            for key in re.findall(r"(?:^|,)([\w.]+)", listed):
                _add(parameters, key, Parameter(key, required=operator not in ("?", "&")))
        uri = template or text(resource["uri"])
        id = f"read_{identifier(text(resource.get('name')) or uri)}"
        action = self._action(id, RESOURCE + uri, tuple(parameters.values()), _described(resource))
        return self._kept(action)

    def _has_resources(self) -> bool:
        """SDKs declare them for every server. One that lists none may still link to some."""
        listed = self._offers["resources"] or self._offers["resourceTemplates"]
        told = any("resource" in _described(tool).lower() for tool in self._tools.values())
        return "resources" in self._able and bool(listed or told)

    def _prompt(self, prompt: Node) -> Action | None:
        parameters: dict[str, Parameter] = {}
        for argument in map(mapping, sequence(prompt.get("arguments"))):
            if key := text(argument.get("name")):
                required = argument.get("required") is True
                _add(parameters, key, Parameter(key, "string", required, _described(argument)))
        name = text(prompt["name"])
        id = identifier(name)
        if id in self._tools:
            id += "_prompt"
        about = f"Prompt: {_described(prompt)}".removesuffix(": ")
        return self._kept(self._action(id, PROMPT + name, tuple(parameters.values()), about))

    def _tool(self, id: str, tool: Node) -> Action | None:
        name = text(tool["name"])
        target = TOOL + name if name.startswith(PREFIXES) else name
        read_only = mapping(tool.get("annotations")).get("readOnlyHint") is True
        untyped = Action(id, "MCP", target, (OTHER_FIELDS,), _described(tool), read_only=read_only)
        cause = "is no object"
        try:
            if isinstance(tool.get("inputSchema") or {}, dict):
                typed = replace(
                    untyped, parameters=self._parameters(id), returns=self._returned(id, tool)
                )
                if _reads_back(typed):
                    return typed
                cause = "cannot be written as flags"
        except (StringError, RecursionError) as error:
            cause = f"cannot be read ({str(error).rstrip('.')})"
        if self._kept(untyped):
            self.notes[f"{id} takes its arguments as --more JSON: its schema {cause}."] = None
            return untyped
        return None

    def _parameters(self, id: str) -> tuple[Parameter, ...]:
        schema = self.flags.schemas.of({"$ref": f"file:///{id}"})
        shapes = self.flags.schemas.variants(schema) or [schema]
        parameters: dict[str, Parameter] = {}
        for key, field_schema in self.flags.shared_fields(shapes):
            required = all(key in shape.required for shape in shapes)
            name = parameter_name(key, parameters)
            _add(
                parameters, key, self.flags.flag(field_schema, name, required=required, files=False)
            )
        # A schema that says nothing at all allows anything.
        if schema.other_fields or not self._tools[id].get("inputSchema"):
            name = parameter_name(OTHER_FIELDS.name, parameters)
            parameters[name] = replace(OTHER_FIELDS, name=name)
        return tuple(parameters.values())

    def _returned(self, id: str, tool: Node) -> str:
        """A sketch of its data, which a call gives without the key that an SDK wraps a list in."""
        reference = f"file:///{id}/result"
        keys = list(mapping(mapping(tool.get("outputSchema")).get("properties")))
        if keys in (["result"], ["content"]):
            reference += f"#/properties/{keys[0]}"
        return self.flags.sketcher.returned({"$ref": reference})

    def _action(
        self, id: str, target: str, parameters: tuple[Parameter, ...], about: str
    ) -> Action:
        return Action(self._ids.take(id), "MCP", target, parameters, about, read_only=True)

    def _kept(self, action: Action) -> Action | None:
        if _reads_back(action):
            return action
        name = flatten(action.target)[:_NAME_SHOWN]
        self.notes[f"Left out: {name}, which cannot be written as an action."] = None
        return None


def _add(parameters: dict[str, Parameter], key: str, parameter: Parameter) -> None:
    """Under a name that a flag can have, and that no other has."""
    name = parameter_name(key, parameters)
    parameters[name] = replace(parameter, name=name, wire_name="" if name == key else key)


def _described(node: Node) -> str:
    written = text(node.get("description") or node.get("title"))
    return "\n".join(two_parts(written, _SUMMARY)).strip()


def _reads_back(action: Action) -> bool:
    """Whether its fence says what was meant. One that does not would fail the whole install."""
    page = parse(format_action(action).encode(errors="replace"))
    read = page.actions.get(action.id)
    if page.errors or not read or read.target != action.target:
        return False
    return [each.key for each in read.parameters] == [each.key for each in action.parameters]
