"""A whole description as an app."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence

from string_runtime.packages.importers.importer import Draft
from string_runtime.packages.importers.openapi.description import Description
from string_runtime.packages.importers.openapi.operation import Operation, to_action
from string_runtime.packages.importers.openapi.security import Security, Way, chosen_ways
from string_runtime.packages.importers.openapi.servers import UNKNOWN, Servers
from string_runtime.packages.importers.pages import Entry, Names, lay_out
from string_runtime.packages.importers.schema.documents import mapping, sequence, text
from string_runtime.packages.importers.schema.flags import Flags
from string_runtime.packages.summary import flatten
from string_runtime.sfmd.action import HTTP_VERBS
from string_runtime.sfmd.action_writer import without_accents

_FILLER = re.compile(r"(?i)\b(?:swagger|openapi|rest|restful|web|apis?|the|v?\d+(?:\.\d+)*)\b")
_GENERIC = re.compile(
    r"admin|backend|client|core|data|default|defaulttitle|definition|developers?|docs|"
    r"documentation|endpoints?|events|external|fastapi|gateway|http|internal|json|my|open|"
    r"platform|public|reference|server|services?|spec|specification|version"
)
_OWNER = re.compile(
    r"(?:[^.]+\.)*?([a-z0-9-]+)\.(?:(?:ac|com?|edu|gov|net|org)\.[a-z]{2}|[a-z]{2,})(?::\d+)?"
)
_NAME_WORDS = 4
_WAYS_TOLD = 3


def openapi_app(
    data: bytes, uri: str, name: str, read: Callable[[str], bytes], options: Mapping[str, str]
) -> Draft:
    """`name` serves when the description has no title; `read` gives the files that it refers to."""
    description = Description(data, uri, read)
    flags, servers = Flags(description), Servers(description, options.get("--base-url"))
    security, ids = Security(description, servers), Names(separator="_")
    operations = list(_operations(description))
    unassigned = not any(each.node.get("security") for each in operations)
    chosen = chosen_ways(options["--auth"]) if "--auth" in options else ()
    entries = []
    for operation in operations:
        server = servers.of(operation.path_item, operation.node)
        ways = chosen or security.ways(operation.node, unassigned=unassigned)
        action = to_action(description, flags, operation, ids.take(operation.name), server, ways)
        entries.append(Entry(action, _topics(operation)))

    actions = [entry.action for entry in entries]
    counts = Counter(each.auth for each in actions if each.auth)
    usual = max(counts, key=counts.__getitem__, default=())
    requires = _variables(usual[0]) if len(usual) == 1 else []
    notes = list(_unconverted(description, operations))
    if any(action.target.startswith(UNKNOWN) for action in actions):
        requires.insert(0, UNKNOWN[1:])
        notes.insert(0, f"No server is named: /set {UNKNOWN}, or install with --base-url URL.")
    info = mapping(description.root.get("info"))
    title = flatten(text(info.get("title")))[:200]
    name = _name(title, servers.main) or name
    pages = lay_out(
        name,
        title or name,
        text(info.get("description")) or text(info.get("summary")),
        entries,
        fields={"version": text(info.get("version"))[:40], "requires": requires},
        remarks=_remarks(usual),
    )
    pages |= flags.reference.pages()
    return Draft(name, pages, notes=(*notes, *description.notes))


def _operations(description: Description) -> Iterator[Operation]:
    root = description.root
    paths = description.resolve(root.get("paths")) | mapping(root.get("x-ms-paths"))
    for path, declared in paths.items():
        if path.startswith("x-"):
            continue
        item = description.resolve(declared)
        usual = {key: node for key, node in item.items() if key.upper() in HTTP_VERBS}
        for method, node in (usual | mapping(item.get("additionalOperations"))).items():
            method = method.upper()
            if re.fullmatch("[A-Z][A-Z-]*", method) and method not in ("CLI", "MCP", "CONNECT"):
                yield Operation(method, path, item, description.resolve(node))
            else:
                description.note(f"{method} {path} is left out: that method cannot be sent.")


def _topics(operation: Operation) -> tuple[str, ...]:
    tag = next(map(text, sequence(operation.node.get("tags"))), "")
    segments = [each for each in operation.path.split("/") if each and "{" not in each]
    return (tag, *segments)


def _name(title: str, server: str) -> str:
    """From the title, or from the server's domain where the title could be any API's."""
    words = re.findall(
        r"[a-z0-9]+", _FILLER.sub(" ", without_accents(title)).lower().replace("'", "")
    )
    owner = _OWNER.fullmatch(server.lower().partition("//")[2].partition("/")[0])
    if owner and all(map(_GENERIC.fullmatch, words)):
        return owner[1]
    return "-".join(words[:_NAME_WORDS])


def _variables(way: Way) -> list[str]:
    # A Basic password may be empty.
    needed = (each.variables[: 1 if each.kind == "basic" else None] for each in way)
    return list(dict.fromkeys(name for names in needed for name in names))


def _remarks(usual: tuple[Way, ...]) -> str:
    options = [
        " and ".join(f"`${name}`" for each in way for name in each.variables)
        for way in usual[:_WAYS_TOLD]
        if way
    ]
    return f"To sign in, `/set` {', or '.join(options)}." if options else ""


def _unconverted(description: Description, operations: Sequence[Operation]) -> Iterator[str]:
    if not operations:
        yield "The description has no operations to call."
    if hooks := mapping(description.root.get("webhooks") or description.root.get("x-webhooks")):
        yield f"Webhooks are calls to you, so are no actions: {flatten(', '.join(hooks))[:150]}"
    if callers := [str(each) for each in operations if each.node.get("callbacks")]:
        yield f"Callbacks are calls to you, so are no actions: {flatten(', '.join(callers))[:150]}"
