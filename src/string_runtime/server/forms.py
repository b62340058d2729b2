"""Passing a bridged server's form on to the person behind a door."""

from collections.abc import Awaitable, Callable
from typing import Any

from string_runtime.errors import InvalidPayload
from string_runtime.sfmd.action import Parameter
from string_runtime.sfmd.conversion import Mismatch, checked, from_text
from string_runtime.sfmd.values import Value
from string_runtime.trust.forms import FormAnswer, ServerForm, describe_field

Prompt = Callable[[str], Awaitable[str | None]]
"""Shows a text and gives the line that was typed; None at the end of the input."""


async def fill_at_terminal(prompt: Prompt, form: ServerForm) -> FormAnswer:
    invitation = "Type yes once you have opened it" if form.url else "Type yes to go on"
    try:
        agreed = await _line(prompt, f"\r\n{form.text}\n\n{invitation}, or no [no]: ")
        if agreed.lower() not in ("y", "yes"):
            return FormAnswer("decline")
        given = {each.name: await _value(prompt, each) for each in form.fields}
        return FormAnswer("accept", None if form.url else form.content(given))
    except (EOFError, InvalidPayload):
        return FormAnswer("cancel")


async def _value(prompt: Prompt, field: Parameter) -> Value:
    """Asks until it fits. An empty line leaves the field to its default."""
    complaint = ""
    while True:
        line = await _line(prompt, f"{complaint}{describe_field(field)}\n> ")
        if not line and (field.default is not None or not field.required):
            return None
        complaint = "It is required.\n"
        if line:
            try:
                return checked(field, from_text(field, line))
            except Mismatch as error:
                complaint = f"It {error}\n"


async def _line(prompt: Prompt, text: str) -> str:
    line = await prompt(text)
    if line is None:
        raise EOFError
    return line.strip()


def shows_forms(capability: Any) -> bool:
    """`capability` is a host's for elicitation. One that names no mode has forms."""
    return capability.form is not None or capability.url is None


async def fill_at_host(
    elicit: Callable[[Any], Awaitable[object]], capability: Any, form: ServerForm
) -> FormAnswer | None:
    """`capability` is the host's for elicitation. One without links shows a link in a form."""
    from mcp import types

    request: types.ElicitRequestParams
    if form.url and capability.url is not None:
        request = types.ElicitRequestURLParams(
            message=form.heading, url=form.url, elicitation_id=form.id or form.url
        )
    elif shows_forms(capability):
        schema = dict(form.schema) or {"type": "object", "properties": {}}
        request = types.ElicitRequestFormParams(message=form.text, requested_schema=schema)
    else:
        return None
    result = await elicit(request)
    if not isinstance(result, types.ElicitResult):
        return None
    return FormAnswer(result.action, None if form.url else result.content)
