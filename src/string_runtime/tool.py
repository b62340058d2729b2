"""The one tool that a model is given, whatever is installed."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from string_runtime.errors import InvalidPayload

NAME = "string"
DESCRIPTION = """\
Apps, web, files, shell. topic: any name. cmd: one or more of
/py CODE: Python; keeps variables. APP.get|post|patch|delete(path,k=v), \
APP.action(k=v) give JSON, all pages. read(FILE), read_rows(sheet)
/find APP words: signatures
/open FILE|URL[#part|#L1-L9]: code, docx, xlsx, pdf in brief
/grep [-C2] REGEX [PATH|SITE]
/replace FILE <<E⏎old⏎---⏎new⏎E
/exec SHELL"""
_ADVICE = (
    "Call APIs by path without /find: a wrong path lists the right ones, and failures raise. "
    "Print little: to check data, a count and one sample."
)
# Names may take this many tokens, which keeps the instructions within 90.
_ROOM_FOR_NAMES = 40
# Rather more of these make a name than tokens do.
_TOKEN = re.compile(r"[A-Za-z]{1,3}|\S")
_PROJECT_WAITS = ". The project lists some: /open app"

Shape = Literal["mcp", "anthropic", "openai", "openai-responses"]


def tool_definition(shape: Shape = "mcp") -> dict[str, Any]:
    """The tool as an API takes it; `openai` is the shape of Chat Completions."""
    head = {"name": NAME, "description": DESCRIPTION}
    schema = {
        "type": "object",
        "properties": {"topic": {"type": "string"}, "cmd": {"type": "string"}},
        "required": ["topic", "cmd"],
    }
    shapes: dict[str, dict[str, Any]] = {
        "mcp": {**head, "inputSchema": schema},
        "anthropic": {**head, "input_schema": schema},
        "openai": {"type": "function", "function": {**head, "parameters": schema}},
        "openai-responses": {"type": "function", **head, "parameters": schema, "strict": False},
    }
    if shape not in shapes:
        raise ValueError(f"Unknown shape {shape!r}; choose one of {', '.join(shapes)}.")
    return shapes[shape]


def listed_tool() -> dict[str, Any]:
    """The tool as `tools/list` gives it. Without the mark, Claude Code would defer it."""
    return {**tool_definition("mcp"), "_meta": {"anthropic/alwaysLoad": True}}


def instructions(apps: Mapping[str, Sequence[str]], *, project_waits: bool = False) -> str:
    """What a model is told beside the tool, whose own definition never changes.

    apps:          Each with the actions to name, if room is left once all apps are named.
    project_waits: The project lists apps, and none of them is installed.
    """
    ending = _PROJECT_WAITS if project_waits else ""
    if not apps and project_waits:
        return f"No app is installed{ending}"
    if not apps:
        return "No app is installed. /install takes an OpenAPI URL, an MCP config or a skill."
    room = _ROOM_FOR_NAMES - _tokens(ending) // 2
    named, room = _as_many_as_fit(list(apps), room)
    if len(named) < len(apps):
        named.append(f"and {len(apps) - len(named)} more")
    else:
        # A small app is often one that a team saved, and no model would think to look for it.
        for app in sorted(apps, key=lambda app: len(apps[app])):
            actions, left = _as_many_as_fit(apps[app], room - _tokens("(…)"))
            if actions:
                cut = "…" if len(actions) < len(apps[app]) else ""
                named[named.index(app)] += f"({' '.join(actions).replace('-', '_')}{cut})"
                room = left
    return f"{_ADVICE} String's apps, signed in: {' '.join(named)}{ending}"


def _as_many_as_fit(names: Sequence[str], room: int) -> tuple[list[str], int]:
    """And the tokens that are then left."""
    fitting = []
    for name in names:
        if _tokens(name) <= room:
            fitting.append(name)
            room -= _tokens(name)
    return fitting, room


def _tokens(text: str) -> int:
    return len(_TOKEN.findall(text))


def read_arguments(arguments: Mapping[str, Any] | str | None) -> tuple[str, str]:
    """The topic and command of a model's call, given as an object or as its JSON."""
    try:
        fields = json.loads(arguments) if isinstance(arguments, str) else arguments
    except (ValueError, RecursionError):
        fields = None
    if isinstance(fields, Mapping):
        # Hosts add switches of their own. Any other extra field is content that would be lost.
        given = {key: value for key, value in fields.items() if not isinstance(value, bool | None)}
        topic, cmd = given.pop("topic", "main"), given.pop("cmd", None)
        if isinstance(topic, str) and isinstance(cmd, str) and not given:
            return topic, cmd
    raise InvalidPayload(
        'Send two strings and nothing else, such as {"topic": "main", "cmd": "/help"}.', "/help"
    )
