"""Running a `PYTHON` action: one call of a function, in a process of its own.

It reaches its own app and those that its app `uses`, as a script does.
"""

import asyncio

from string_runtime.actions.runner_table import BoundAction, Outcome
from string_runtime.actions.scope import json_arguments
from string_runtime.actions.scripts import run_script
from string_runtime.body import Body
from string_runtime.calls.result import Printed
from string_runtime.documents.page import fetch
from string_runtime.effects.interpreter import Interpreter
from string_runtime.effects.shell.process import inherited_environment
from string_runtime.errors import NotFound, StringError, TooLarge
from string_runtime.scripting.frames import to_json
from string_runtime.trust.effects import Spawn
from string_runtime.trust.origin import CALLER

_DEEPEST = 8


async def run(bound: BoundAction) -> Outcome:
    call, page, action = bound.call, bound.page, bound.action
    if call.depth >= _DEEPEST:
        raise TooLarge(f"Python actions may call each other {_DEEPEST} deep at most.")
    allowed = await _apps_of(bound)
    arguments = {
        name.replace("-", "_"): value for name, value in json_arguments(action, bound.scope).items()
    }
    shown = f"{action.code.rstrip()}\n\n{action.target}(**{to_json(arguments)})"
    effect, guard = Spawn(shown), call.gate.guard
    if guard.policy:
        guard = guard._replace(intent=guard.policy.as_script(effect, guard.intent))
    permit = await call.gate._replace(guard=guard).permit(effect, page.origin)
    interpreter = Interpreter(permit, bound.workspace, inherited_environment(call.caller.env))
    order = {"code": action.code, "function": action.target, "arguments": arguments}
    try:
        async with asyncio.timeout(action.timeout):
            inner = call._replace(depth=call.depth + 1)
            result, returned = await run_script(inner, interpreter, order, bound.workspace, allowed)
    except TimeoutError:
        cause = f"Stopped at its timeout of {action.timeout:g} s. It may have written: check first."
        raise StringError(cause, code="TIMEOUT") from None
    finally:
        await interpreter.close()
    if returned:
        # What it returns is its data, and what it printed on the way is then a remark.
        result = result._replace(body=Body.of(returned), stderr=result.body, display=Printed())
    return Outcome(1 if result.code else 0, result)


async def _apps_of(bound: BoundAction) -> frozenset[str]:
    """Its own, and those that its page or its app's front page names. All must be installed."""
    call, page = bound.call, bound.page
    pages = [page]
    if page.package and page.package.uri != page.source.uri:
        pages.append(await fetch(call, page.package.uri, CALLER))
    used = {name for each in pages if each.document for name in each.document.frontmatter.uses}
    if missing := sorted(name for name in used if not call.packages.get(name)):
        cause = f"Not run: it uses apps that are not installed: {', '.join(missing)}."
        raise NotFound(cause, f"/install SOURCE --as {missing[0]}")
    if page.package:
        used.add(page.package.name)
    return frozenset(name.lower() for name in used)
