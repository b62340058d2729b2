"""`/py`, which runs Python in the topic's own process, and `/save`, which keeps a function of it.

What starts that process is imported on first use.
"""

import ast
import json
import re
import textwrap
import warnings
from typing import TYPE_CHECKING

from string_runtime.body import load_module
from string_runtime.calls.call import Call
from string_runtime.calls.result import Result
from string_runtime.calls.services import Services
from string_runtime.calls.verb import BodyRule, Verb, operand, option
from string_runtime.errors import Conflict, InvalidPayload, NotFound, Unsupported
from string_runtime.sfmd.action import REST_OF_LINE
from string_runtime.trust.effects import Spawn
from string_runtime.trust.masking import refuse_masks

if TYPE_CHECKING:
    from string_runtime.effects.interpreter import Interpreter, Interpreters

_FENCED = re.compile(r"\s*```(?:python3?|py)?[ \t]*\n(.*)\n```\s*", re.DOTALL)
_LOST = "Python started afresh, so this topic's earlier variables are gone."


async def py(call: Call, body: str | None, line: str = "") -> Result:
    from string_runtime.actions.scripts import run_script

    code = _code(line, body)
    if not code.strip():
        raise Unsupported("/py needs some Python.", "/py --help")
    refuse_masks(code)
    interpreter, lost_one = await _interpreter(call, code)
    result, _ = await run_script(call, interpreter, {"code": code}, call.workspace)
    if not interpreter.alive:
        await call.services.get(_pool).forget(call.topic)
    return result._replace(notices=(_LOST, *result.notices)) if lost_one else result


async def save(call: Call, function: str, app: str = "") -> Result:
    await load_module("string_runtime.packages.saving")
    from string_runtime.actions.scripts import run_script
    from string_runtime.packages.saving import save_action

    if not app:
        raise InvalidPayload("Name the app to save it in.", f"/save {function} --as APP")
    interpreter = call.services.get(_pool).of(call.topic)
    if not interpreter or not interpreter.alive or interpreter.is_running:
        raise NotFound("This topic has no Python at hand. Define the function with /py first.")
    # Reading annotations can run a script's code, which has no business with apps here.
    order = {"export": function}
    result, exported = await run_script(call, interpreter, order, call.workspace, allowed=())
    if result.code:
        raise InvalidPayload(f"Not saved: {result.status}")
    return await save_action(call, app, function, json.loads(exported))


async def _interpreter(call: Call, code: str) -> tuple["Interpreter", bool]:
    """The topic's, once `code` may run; and whether that replaces one that was lost."""
    from string_runtime.effects.interpreter import Interpreter

    permit = await call.gate.permit(Spawn(code))
    pool = call.services.get(_pool)
    running = pool.of(call.topic)
    if running and running.is_running:
        raise Conflict("This topic's Python is running the script that sent this. Use another.")
    if running and running.alive and running.sandbox == permit.sandbox:
        running.work_for(permit)
        return running, False
    started = Interpreter(permit, call.workspace, call.caller.env)
    return started, await pool.start(call.topic, started)


def _pool(services: Services) -> "Interpreters":
    from string_runtime.effects.interpreter import Interpreters

    return Interpreters(services.database)


def _code(line: str, body: str | None) -> str:
    code = textwrap.dedent(body or "") if not line else f"{line}\n{body or ''}"
    fenced = _FENCED.fullmatch(code)
    return fenced[1] if fenced else code


def _is_complete(line: str, body: str) -> bool:
    code = _code(line, body)
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return bool(code.strip()) and not code.rstrip(" \t\r").endswith("\\")


VERBS = (
    Verb(
        "py",
        py,
        "CODE",
        "Run Python, with each app as an object; the topic keeps its variables",
        "APP.ACTION(name=value)  parsed data, with all pages; or `AppError` (`.status`, `.data`)\n"
        "APP.get|post|put|patch|delete(PATH, name=value)  the same, by path\n"
        "read(TARGET)  any file or page, as text\n"
        "read_rows(TARGET)  a sheet or CSV, as records\n"
        "`json`, `re`, `os`, `csv`, `datetime`, `Counter`, `Path` and the like are imported.\n"
        "The reply is what was printed, and the last value.",
        parameters=(operand("line", REST_OF_LINE),),
        body=BodyRule(_is_complete, is_code=True),
        aliases=("python",),
        listed=True,
    ),
    Verb(
        "save",
        save,
        "FUNCTION --as APP",
        "Make a function of this topic's script an action of an app",
        "Its annotations become typed parameters and its docstring the help. The app is the file "
        "`string-apps/APP.md`, to which later functions are added.",
        parameters=(operand("function", required=True), option("as", keyword="app")),
    ),
)
