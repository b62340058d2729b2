"""uvicorn and Starlette, set up to serve the route table behind its guards."""

import hmac
import re
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from string_runtime.errors import StringError
from string_runtime.server.daemon import Daemon
from string_runtime.server.http_routes import ENDPOINTS, Endpoint
from string_runtime.store.database import STATE_FILE, store_error

_LOOPBACK = re.compile(r"(?:127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?", re.IGNORECASE)
_STATUS_OF_CODE = {
    "DENIED": 403,
    "APPROVAL_REQUIRED": 403,
    "CONFLICT": 409,
    "NOT_FOUND": 404,
    "TOO_LARGE": 413,
    "QUEUE_FULL": 429,
    "STORE_ERROR": 503,
}


class HttpServer(uvicorn.Server):
    def __init__(self, daemon: Daemon, token: str) -> None:
        self._daemon = daemon
        self._token = token
        app = Starlette(
            routes=[self._route(endpoint) for endpoint in ENDPOINTS],
            exception_handlers={HTTPException: _http_error, StringError: _string_error},
        )
        # No access log: the URL of a webhook is its token.
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            lifespan="off",
            ws="none",
            proxy_headers=False,
            timeout_graceful_shutdown=1,
        )
        super().__init__(config)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield

    async def main_loop(self) -> None:
        await self._daemon.closing.wait()

    def _route(self, endpoint: Endpoint) -> Route:
        async def guarded(request: Request) -> ASGIApp:
            _check_addressing(request)
            if endpoint.needs_token:
                self._check_token(request)
            self._daemon.last_active = time.monotonic()
            try:
                return await endpoint.handler(self._daemon, request)
            except sqlite3.Error as error:
                raise store_error(error, self._daemon.root / STATE_FILE) from error
            except ClientDisconnect:
                return Response(status_code=400)

        return Route(endpoint.path, guarded, methods=endpoint.methods)

    def _check_token(self, request: Request) -> None:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        matches = hmac.compare_digest(given.strip().encode(), self._token.encode())
        if scheme.lower() != "bearer" or not matches:
            message = "Send the token in STRING_ROOT/daemon/token as `Authorization: Bearer TOKEN`."
            raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})


def _check_addressing(request: Request) -> None:
    """Keeps out web pages: other origins, and names that were made to resolve to loopback."""
    host = _LOOPBACK.fullmatch(request.headers.get("host", ""))
    if not host:
        raise HTTPException(403, "Host must be 127.0.0.1 or localhost.")
    for header in request.headers.getlist("origin"):
        origin = _LOOPBACK.fullmatch(header.removeprefix("http://"))
        if not origin or origin[1] != host[1]:
            raise HTTPException(403, "Requests from other origins are refused.")


async def _http_error(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return JSONResponse({"error": error.detail}, error.status_code, error.headers)


async def _string_error(request: Request, error: Exception) -> Response:
    assert isinstance(error, StringError)
    body = {"error": error.code, "message": error.message}
    return JSONResponse(body, _STATUS_OF_CODE.get(error.code, 400))
