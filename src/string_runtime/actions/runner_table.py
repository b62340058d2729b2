"""The one table of runners, by the first word of an action. Any other word is an HTTP method.

A runner is a module of `runners/` with `async def run(bound: BoundAction) -> Outcome`. It is
imported on its first use, for the libraries behind it.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from string_runtime.actions.binding import Resolver
from string_runtime.actions.paging_trail import Trail
from string_runtime.actions.scope import Scope
from string_runtime.body import load_module
from string_runtime.calls.call import Call
from string_runtime.calls.result import Result
from string_runtime.documents.page import Page
from string_runtime.sfmd.action import Action

_RUNNERS = {"CLI": "program", "MCP": "bridged", "PYTHON": "function"}
_OTHERWISE = "request"


class Outcome(NamedTuple):
    """`status` is what a response template reads: an HTTP status, or an exit status."""

    status: int
    result: Result


@dataclass(frozen=True, slots=True)
class BoundAction:
    """An action that is ready to run. `trail` says which page of a list it asks for."""

    call: Call
    page: Page
    action: Action
    scope: Scope
    resolver: Resolver
    trail: Trail

    @property
    def workspace(self) -> Path:
        """Where a program starts: for a caller with no workspace, in the app's own folder."""
        return self.call.caller.workspace or work_folder(self.call, self.page)


def work_folder(call: Call, page: Page) -> Path:
    shelf = call.packages.shelf_of(page.package)
    return shelf.work_folder(call.with_config(page.origin.app or "local"))


async def run_bound(bound: BoundAction) -> Outcome:
    name = _RUNNERS.get(bound.action.verb, _OTHERWISE)
    if bound.action.graphql:
        name = "graphql"
    runner = await load_module(f"{__package__}.runners.{name}")
    outcome: Outcome = await runner.run(bound)
    return outcome
