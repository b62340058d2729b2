"""An action as a form. The browser sends the request itself, by a plan that is written here.

No server of ours takes part, so a form works on a static host and has no stored value to leak. An
action that needs one, or a shell, is only described.

The response template is rendered here too, with slots where the data will go. The script only ever
puts data into text nodes and checked addresses, so a reply cannot become markup, and the page needs
no Markdown parser.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from textwrap import dedent
from typing import Any

from string_runtime.actions.help import usage
from string_runtime.actions.request import by_place, sends_fields
from string_runtime.actions.scope import Scope
from string_runtime.sfmd.action import TEMPLATE_PART, Action, Parameter
from string_runtime.sfmd.body_template import content_type, encoding_of, fill_json, is_json_template
from string_runtime.sfmd.document import Document
from string_runtime.sfmd.template import PLACEHOLDER, Loop, TemplateStep
from string_runtime.sfmd.values import as_json
from string_runtime.site.code import highlighted
from string_runtime.site.markup import render, to_html
from string_runtime.site.site import Site, is_elsewhere

_LONG_TEXT = re.compile(r"body|comment|content|description|message|notes?|prompt|summary|text")
_PRIVATE = re.compile(r"pass(word|phrase)|secret|token$|api[-_]?key", re.IGNORECASE)
_ONE_LINE = 200
_BEYOND_BROWSERS = ("cookie", "querystring", "label", "matrix")

_TABLE_RULE = re.compile(r"[ \t|:]*-[ \t|:-]*")
_NESTED_ITEM = re.compile(r"[ \t]+(?:[-+*]|\d+[.)]) ")


@dataclass(frozen=True, slots=True)
class FormField:
    """`control` is `select`, `textarea`, or the type of an `<input>`."""

    parameter: Parameter
    label: str
    control: str
    value: str
    required: bool


def action_html(site: Site, page: str, document: Document, action: Action) -> str:
    about = {"action": action, "title": _words(action.id)}
    if reason := _why_no_form(action):
        command = usage(action, f"/act.{action.id}")
        return render("action.html", **about, reason=reason, usage=command)
    fields = [_field(action, parameter) for parameter in action.parameters]
    plan = _plan(action, document)
    default = document.frontmatter.default == action.id
    plan["automatic"] = default and action.verb == "GET" and not any(one.required for one in fields)
    fixed = not action.placeholders and action.body is None and not action.headers
    unscripted = fixed and action.verb == "GET" and "?" not in action.target
    remote = is_elsewhere(action.target) or action.target.startswith("/")
    url = action.target if remote else site.href(page, action.target, site.routes[page])
    return render("action.html", **about, fields=fields, plan=plan, url=url, unscripted=unscripted)


def _why_no_form(action: Action) -> str:
    if not action.is_http:
        return "It runs on the agent's own machine, once the app is installed."
    parts = (part["dollar"] for text in action.templates for part in TEMPLATE_PART.finditer(text))
    if any(name and name.isupper() for name in parts) or (action.auth and all(action.auth)):
        return "It needs a stored value, which only an installed app has."
    ways = {way for each in action.parameters for way in (each.place, each.style)}
    foreign = is_elsewhere(action.target) and not re.match(r"(?i)(https?:)?//", action.target)
    if ways.intersection(_BEYOND_BROWSERS) or action.verb == "TRACE" or foreign or action.graphql:
        return "A browser cannot send this request."
    return ""


def _words(name: str) -> str:
    return re.sub(r"[-_]+|(?<=[a-z])(?=[A-Z])", " ", name).strip().capitalize()


def _field(action: Action, parameter: Parameter) -> FormField:
    """A default that is made of variables is the agent's, so the person gives that value."""
    borrowed = parameter.expands and TEMPLATE_PART.search(parameter.default or "") is not None
    value = "" if borrowed else parameter.default or ""
    required = parameter.needed or (borrowed and parameter.required)
    return FormField(
        parameter, _words(parameter.name), _control(action, parameter), value, required
    )


def _control(action: Action, parameter: Parameter) -> str:
    uploads = any(
        part["name"] == parameter.name and "file" in part["modifiers"]
        for text in action.templates
        for part in TEMPLATE_PART.finditer(text)
    )
    if uploads or parameter.item_type == "file":
        return "file"
    if parameter.choices:
        return "select"
    if parameter.type in ("boolean", "number", "integer"):
        return "checkbox" if parameter.type == "boolean" else "number"
    if _PRIVATE.search(parameter.name):
        return "password"
    long = float(parameter.maximum or 0) > _ONE_LINE or _LONG_TEXT.fullmatch(parameter.name)
    return "textarea" if long or parameter.is_list or parameter.takes_json else "text"


def _plan(action: Action, document: Document) -> dict[str, Any]:
    """What `assets/request.js` and `assets/reply.js` read."""
    slots = _Slots()

    def mark(part: re.Match[str], bare: bool = False) -> str:
        if not part["name"]:
            return part["escaped"] or part[0]
        modifiers = part["modifiers"].split("|")[1:]
        index = int(part["index"]) if part["index"] else None
        return slots.add(part[0], name=part["name"], index=index, modifiers=modifiers, bare=bare)

    body = None if action.verb in ("GET", "HEAD") else action.body
    everything = Scope(arguments={each.name: "value" for each in action.parameters})
    placed = by_place(action, everything, body)
    places = {each.name: place for place, fields in placed.items() for each, _ in fields}
    encoding: str = encoding_of(content_type(action))
    if body is not None and is_json_template(action):
        body = as_json(fill_json(body, mark))
    elif body is not None:
        encoding = "text" if TEMPLATE_PART.fullmatch(body) else encoding
        body = TEMPLATE_PART.sub(mark, body)
    template = document.templates.get(action.id)
    return {
        "verb": action.verb,
        "url": TEMPLATE_PART.sub(mark, action.target),
        "headers": [(name, TEMPLATE_PART.sub(mark, value)) for name, value in action.headers],
        "body": body,
        "sendsFields": sends_fields(action),
        "media": content_type(action),
        "encoding": encoding,
        "timeout": action.timeout,
        "parameters": [
            {
                "name": each.name,
                "key": each.key,
                "type": each.type,
                "place": places.get(each.name, ""),
                "style": each.style,
                "reserved": each.reserved,
                "always": each.required or each.default is not None,
            }
            for each in action.parameters
        ],
        "reply": _reply_steps(template.steps, slots) if template else None,
        "slots": slots.all,
    }


class _Slots:
    """The placeholders of one action. Each is written as a word that no encoding changes."""

    def __init__(self) -> None:
        self.all: list[dict[str, Any]] = []

    def add(self, written: str, **slot: object) -> str:
        self.all.append({"written": written, **slot})
        return f"sfmdslot{len(self.all) - 1}x"

    def mark(self, text: str) -> str:
        return PLACEHOLDER.sub(lambda found: self.add(found[0], **found.groupdict()), text)


def _reply_steps(steps: Iterable[TemplateStep | Loop], slots: _Slots) -> list[dict[str, Any]]:
    """Each run of printed lines becomes one piece of HTML. Hints are only for agents."""
    planned: list[dict[str, Any]] = []
    for printed, run in groupby(steps, lambda step: getattr(step, "kind", "") == "print"):
        if printed:
            lines = [slots.mark(step.text) for step in run if isinstance(step, TemplateStep)]
            planned.append(_piece(lines))
            continue
        for step in run:
            if isinstance(step, Loop):
                inner = _reply_steps(step.steps, slots)
                loop = {"name": step.name, "root": step.root, "path": step.path, "steps": inner}
                otherwise = _reply_steps(step.otherwise, slots)
                planned.append({"kind": "loop", **loop, "otherwise": otherwise})
            elif step.kind != "next":
                text = step.text if step.kind == "save" else slots.mark(step.text)
                planned.append({"kind": step.kind, "name": step.name, "text": text})
    return planned


def _piece(lines: list[str]) -> dict[str, Any]:
    """`joins` says how it goes on from the piece before it: as table rows, or as an inner list."""
    joins = "nested" if _NESTED_ITEM.match(lines[0]) else ""
    if lines[0].startswith("|") and not (lines[1:] and _TABLE_RULE.fullmatch(lines[1])):
        cells = len(re.split(r"(?<!\\)\|", lines[0].strip().strip("|")))
        lines, joins = ["| " * cells + "|", "|-" * cells + "|", *lines], "rows"
    return {
        "kind": "print",
        "html": highlighted(to_html(dedent("\n".join(lines)), str)),
        "joins": joins,
    }
