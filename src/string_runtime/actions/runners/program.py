"""Running a `CLI` action."""

from string_runtime.actions.process import plan_process
from string_runtime.actions.runner_table import BoundAction, Outcome
from string_runtime.actions.runners.named_paths import expand_home, refuse_denied_paths
from string_runtime.body import Spool
from string_runtime.calls.result import ByFormat, Form, Result
from string_runtime.effects.shell.process import run_process
from string_runtime.errors import StringError


async def run(bound: BoundAction) -> Outcome:
    call, page = bound.call, bound.page
    if not page.path or not page.document:
        raise StringError(f"Cannot run a {bound.action.verb} action here.")
    in_app = page.document.frontmatter.cwd == "app"
    scope = expand_home(call, bound.action, bound.scope)
    refuse_denied_paths(call, bound.action, scope, page.path.parent if in_app else bound.workspace)
    process = plan_process(
        bound.action,
        scope,
        app_dir=page.path.parent,
        workspace=bound.workspace,
        in_app=in_app,
        caller_env=call.caller.env,
    )
    stdout, stderr = Spool(), Spool()
    call.record.output = lambda: (stdout if stdout.size else stderr).body()
    status = await run_process(process, call.gate, page.origin, stdout, stderr)
    result = Result(body=stdout.body(), display=ByFormat(Form.OUTPUT), stderr=stderr.body())
    if status:
        result = result._replace(status=f"Exit status {status}.", code=f"EXIT_{status}")
    return Outcome(status, result)
