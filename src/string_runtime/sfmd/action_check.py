"""Faults in an action whose lines are each well formed."""

import re
from collections.abc import Iterator, Sequence

from string_runtime.errors import TooLarge
from string_runtime.sfmd.action import PAGING_PARAMETERS, TEMPLATE_PART, Action, Parameter
from string_runtime.sfmd.body_template import (
    content_type,
    encoding_of,
    fill_json,
    is_json_template,
)
from string_runtime.sfmd.conversion import Mismatch, checked, from_text
from string_runtime.sfmd.problem import Problem
from string_runtime.sfmd.values import Value
from string_runtime.sfmd.words import did_you_mean

HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
MODIFIERS = ("base64", "file", "base64file")


def check_parameters(
    action: Action, declared: Sequence[tuple[int, Parameter]]
) -> Iterator[Problem]:
    seen: set[str] = set()
    for line, parameter in declared:
        marks = [f"--{parameter.name}"]
        if parameter.alias:
            marks.append(f"-{parameter.alias}")
        if parameter.place in ("body", "stdin", "querystring"):
            marks.append(f"in:{parameter.place}")
        for mark in seen.intersection(marks):
            yield Problem(line, f"Two parameters have `{mark}`.", "Change one.")
        seen.update(marks)
        if cause := _misplaced(action, parameter):
            yield Problem(line, cause)
        if parameter.default and not parameter.expands:
            try:
                checked(parameter, from_text(parameter, parameter.default))
            except Mismatch as error:
                cause = f"`{parameter.name}` {error}"
                yield Problem(line, cause, "Change its default or its type.", warning=True)


def _misplaced(action: Action, parameter: Parameter) -> str:
    place = parameter.place
    if place == "stdin":
        return "" if action.verb == "CLI" else "`in:stdin` is for `CLI` actions."
    if place and not action.is_http:
        return f"`in:{place}` is for HTTP actions."
    if place in ("header", "cookie") and not HEADER_NAME.fullmatch(parameter.key):
        return f"`{parameter.key[:40]}` cannot name a {place}."
    if place in ("field", "body") and action.body is not None:
        return f"`in:{place}` cannot add to a body template."
    if place == "body" and any(other.place == "field" for other in action.parameters):
        return "`in:body` is the whole body, so no parameter can be `in:field`."
    return ""


def check_call(action: Action) -> Iterator[Problem]:
    if action.auth and not action.is_http:
        yield Problem(action.line, "`auth:` is for HTTP actions.")
    if action.paging and not action.is_http:
        yield Problem(action.line, "`paging:` is for HTTP actions.")
    if action.graphql and (action.verb != "POST" or action.body is not None):
        yield Problem(action.line, "`graphql:` is for a `POST` that has no body template.")
    for role, name in action.paging:
        if role in PAGING_PARAMETERS and all(each.name != name for each in action.parameters):
            yield Problem(action.line, f"`paging:` names `{name}`, which is not a parameter.")
    if action.verb == "CLI":
        from string_runtime.sfmd.shell_template import check_command

        names = [parameter.name for parameter in action.parameters]
        try:
            for offset, cause, fix in check_command(action.target, names):
                yield Problem(action.line + offset, cause, fix)
        except TooLarge as error:
            yield Problem(action.line, error.message)
    elif action.is_http:
        yield from _check_modifiers(action)
        yield from _check_body(action)


def _check_modifiers(action: Action) -> Iterator[Problem]:
    for part in TEMPLATE_PART.finditer("\n".join(action.templates)):
        if part["modifiers"] and any(each.name == part["name"] for each in action.parameters):
            for modifier in set(part["modifiers"].split("|")[1:]).difference(MODIFIERS):
                fix = did_you_mean(modifier, list(MODIFIERS)).strip()
                cause = f"Unknown modifier `|{modifier}`."
                yield Problem(action.line, cause, fix or f"Use {', '.join(MODIFIERS)}.")


def _check_body(action: Action) -> Iterator[Problem]:
    if action.body is None:
        return
    if action.verb in ("GET", "HEAD"):
        yield Problem(action.line, f"A {action.verb} sends no body template.", warning=True)
    elif encoding_of(content_type(action)) == "multipart":
        fix = "Remove it: each parameter becomes a part."
        yield Problem(action.line, "A multipart body cannot be a template.", fix)
    elif is_json_template(action):
        strings = {each.name for each in action.parameters if each.type == "string"}
        unquoted: set[str] = set()

        def note(part: re.Match[str], bare: bool) -> Value:
            if bare and part["name"] in strings:
                unquoted.add(part["name"])
            return ""

        try:
            fill_json(action.body, note)
        except ValueError as error:
            fix = 'Correct it, or declare another type with -H "Content-Type: …".'
            yield Problem(
                action.line, f"The body is not JSON: {getattr(error, 'msg', error)}.", fix
            )
        for name in sorted(unquoted):
            cause = f"`{{{name}}}` is a string outside quotes, so it cannot be an object or a list."
            yield Problem(action.line, cause, "Quote it, or declare its type.", warning=True)
