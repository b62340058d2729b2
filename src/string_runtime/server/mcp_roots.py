"""The folders that an MCP host has open, its roots, and the workspace that follows from them."""

import asyncio
import math
import os
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from mcp import MCPError, types
from mcp.server import ServerRequestContext
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from string_runtime.calls.caller import Caller
from string_runtime.paths import holds, is_too_wide, path_of

ASKED_FOR_ROOTS = "roots"
_PATIENCE_SECONDS = 5
# From 2026-07-28 a host no longer says when its roots change, so it is asked again after this.
_FRESH_SECONDS = 30


class HostRoots:
    """One host's roots. They are asked for at its first call, since a greeting must not wait."""

    def __init__(self) -> None:
        self._folders: tuple[Path, ...] = ()
        self._fresh_until = -math.inf
        self._asking = asyncio.Lock()

    def forget(self) -> None:
        self._fresh_until = -math.inf

    async def learn(
        self, context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.InputRequiredResult | None:
        """From 2026-07-28 the call must end with the request, and comes again with the answer."""
        capabilities = context.session.client_capabilities
        if capabilities is None or capabilities.roots is None:
            return None
        if context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            async with self._asking:
                if time.monotonic() > self._fresh_until:
                    self._fresh_until = math.inf
                    self._keep(await _ask(context))
        elif params.request_state == ASKED_FOR_ROOTS:
            self._fresh_until = time.monotonic() + _FRESH_SECONDS
            self._keep((params.input_responses or {}).get(ASKED_FOR_ROOTS))
        elif params.request_state is None and time.monotonic() > self._fresh_until:
            requests: types.InputRequests = {ASKED_FOR_ROOTS: types.ListRootsRequest()}
            return types.InputRequiredResult(input_requests=requests, request_state=ASKED_FOR_ROOTS)
        return None

    def place(self, caller: Caller) -> Caller:
        """The caller, in the innermost root that holds its launch folder, or else in the first."""
        launched = caller.workspace
        if not self._folders and launched != Path("/"):
            return caller
        home = Path(caller.env.get("HOME") or Path.home())
        usable = [folder for folder in self._folders if not is_too_wide(folder, home)]
        around = [folder for folder in usable if launched and holds(folder, launched)]
        if around:
            workspace = max(around, key=lambda folder: len(folder.parts))
        elif usable:
            workspace = usable[0]
        elif launched is None or launched == Path("/"):
            workspace = home  # Paths and shells start there, but the policy takes it for none.
        else:
            workspace = launched
        return replace(caller, workspace=workspace, roots=self._folders)

    def _keep(self, answer: object) -> None:
        """A root that is no folder of this machine, as in a remote editor, is passed over."""
        if isinstance(answer, types.ListRootsResult):
            paths = (path_of(str(root.uri)) for root in answer.roots)
            self._folders = tuple(path for path in paths if os.path.isdir(path))


async def _ask(context: ServerRequestContext[Any]) -> types.ListRootsResult | None:
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            request = types.ListRootsRequest()
            return await context.session.send_request(request, types.ListRootsResult)
    except (TimeoutError, MCPError, ValidationError):
        return None
