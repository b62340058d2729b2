"""Saving a script's function as an action: the app's Markdown file, and its install."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from string_runtime.body import PAGE_LIMIT, Body
from string_runtime.calls.call import Call
from string_runtime.calls.result import Result
from string_runtime.editing.writing import write_file
from string_runtime.effects.files import read_file
from string_runtime.errors import Conflict, FormatError, InvalidPayload
from string_runtime.packages.abilities import abilities
from string_runtime.packages.location import Location
from string_runtime.packages.project.listing import Order
from string_runtime.packages.project.routing import install_order
from string_runtime.paths import inside
from string_runtime.sfmd.action import Action, Parameter
from string_runtime.sfmd.action_writer import format_action
from string_runtime.sfmd.document import Document
from string_runtime.sfmd.frontmatter import read_frontmatter
from string_runtime.sfmd.parse import parse
from string_runtime.sfmd.words import quote
from string_runtime.store.packages import ENTRY
from string_runtime.trust.effects import Install
from string_runtime.trust.origin import CALLER

_FOLDER = "string-apps"
_APP_NAME = re.compile(r"[A-Za-z0-9][\w-]{0,63}", re.ASCII)
_USES = re.compile(rb"(?m)^uses:.*\n(?:[ \t-].*\n(?<!---\n)(?<!---\r\n))*")


async def save_action(call: Call, app: str, name: str, exported: Mapping[str, Any]) -> Result:
    """`exported` is from `scripting/exporting.py`. An action of that name is replaced."""
    path = _file_of(call, app)
    old = None
    text = f"---\nname: {app}\ntype: app\n---\n\n# {app}\n".encode()
    if path.exists():
        old = await read_file(call.gate, path, CALLER, PAGE_LIMIT)
        text = old.read()
    parameters = tuple(
        Parameter(**{**each, "choices": tuple(each["choices"])}) for each in exported["parameters"]
    )
    action = Action(
        name, "PYTHON", name, parameters, exported["description"], code=exported["code"]
    )
    if held := call.masker.find(format_action(action).encode()):
        raise InvalidPayload(
            f"Not saved: its code holds the secret ${held[0][0]}, and others will read it. "
            "Call the app that has it."
        )
    text = _with_action(parse(text), action)
    text = _with_uses(text, [used for used in exported["uses"] if used != app])
    document = parse(text)
    if document.errors:
        raise FormatError(f"Not saved: {document.errors[0].describe(call.label(path))}")
    # The file is written only once its install may follow.
    source = Location(str(path), path).source
    await call.gate.check_ahead(Install(app, source, abilities([document]).describe()))
    await write_file(call, path, Body.of(text), made_from=old)
    await install_order(call, Order(str(path), name=app))
    label = call.label(path)
    hints = [f"/tool:{app}.{name} --help"]
    if not call.packages.listed(app):
        hints.append(f"/install {quote(label)} --project")
    return Result(f"Saved {app}.{name} in {label}, and installed it.", hints=tuple(hints))


def _file_of(call: Call, app: str) -> Path:
    """The workspace's file that the app was installed from, or else a new one."""
    if not _APP_NAME.fullmatch(app):
        raise InvalidPayload("An app's name is letters, digits, - and _.")
    package = call.packages.get(app)
    if not package:
        return call.workspace / _FOLDER / f"{app}.md"
    source = Path(package.address)
    if source.is_absolute() and source.is_dir():
        source /= ENTRY
    is_near = inside(source, call.project or call.workspace)
    if not source.is_absolute() or source.suffix != ".md" or not is_near:
        raise Conflict(f"{app} is installed from elsewhere, so choose another name.")
    return source


def _with_action(document: Document, action: Action) -> bytes:
    source, written = document.source, format_action(action).encode()
    if b"\r\n" in source:
        written = written.replace(b"\n", b"\r\n")
    old = sorted(
        each[action.id] for each in (document.fences, document.code_fences) if action.id in each
    )
    if not old:
        ending = b"\r\n" if b"\r\n" in source else b"\n"
        return source.rstrip() + 2 * ending + written
    between = source[old[0].end : old[-1].start]
    kept = between if between.strip() else b""
    return source[: old[0].start] + written + kept + source[old[-1].end :]


def _with_uses(source: bytes, used: list[str]) -> bytes:
    frontmatter, body_start, _ = read_frontmatter(source)
    if set(used) <= set(frontmatter.uses):
        return source
    line = f"uses: [{', '.join(sorted({*frontmatter.uses, *used}))}]".encode()
    line += b"\r\n" if b"\r\n" in source else b"\n"
    if not frontmatter.fields:
        return source[:body_start] + b"---\n" + line + b"---\n" + source[body_start:]
    head = _USES.sub(b"", source[:body_start])
    closing = head.rstrip().rfind(b"\n") + 1
    return head[:closing] + line + head[closing:] + source[body_start:]
